"""Fills the store from what a repository already records (`learn`), and settles stale memories (`reverify`)."""
