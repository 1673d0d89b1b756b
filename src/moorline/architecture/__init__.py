"""The import policy, its baseline and exceptions, and change contracts."""
