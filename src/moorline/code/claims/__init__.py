"""Decides whether a change to anchored code can touch what a memory says about it."""
