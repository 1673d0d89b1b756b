"""Reads shell commands without running them: which programs they start and which files they change."""
