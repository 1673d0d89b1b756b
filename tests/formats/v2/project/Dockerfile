FROM scratch AS base
ENV WORKERS=3
