"""SQLite databases, every table in them, recovery, and noticing that a file changed."""
