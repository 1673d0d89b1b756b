"""Delegated runs and goals: an agent does the work, and Moorline verifies it."""
