"""Recognises the paths, names, commands and versions that a text mentions, and checks them against the repository."""
