"""Memories, their anchors and verdicts, and the review of what agents write.

Other packages read memories in one of two ways. `Memories.select`, `recall`, `get` and `list` check each
memory against the code. `RawMemories` withholds nothing, and is for import, export, rules and `check`.
Modules whose names start with an underscore are private to this package.
"""
