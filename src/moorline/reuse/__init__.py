"""Finds existing code to reuse, and new code that duplicates it."""
