"""Declarative formats that are read from their tokens, with no grammar: one module for each."""
