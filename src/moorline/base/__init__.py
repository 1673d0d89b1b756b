"""Helpers that know nothing of a project: errors, files, text, git, path patterns and redaction."""
