"""Reads unified diffs for display: the role of each line, and the files of a patch."""

import re
from collections.abc import Sequence
from typing import NamedTuple

MAX_LINES = 3000  # Shown at once.
_KIND_BY_MARK = {"+": "added", "-": "removed", "@": "hunk"}
_GIT_HEADER = re.compile(
    r"diff |index |(?:new|old|deleted) (?:file )?mode |similarity |rename |Binary files "
)
_NEW_NAME = re.compile(r'(?m)^(?:\+\+\+ "?b/|rename to "?)(.+?)"?\t?$')


class DiffLine(NamedTuple):
    kind: str  # A CSS class: file, hunk, added, removed, or empty.
    text: str


class FileDiff(NamedTuple):
    path: str
    lines: list[DiffLine]
    added: int
    removed: int


def diff_lines(text: str) -> list[DiffLine]:
    """Classify each line. Text that is not a diff gets no classes."""
    lines = text.rstrip("\n").split("\n")
    if not text.startswith(("--- ", "+++ ", "diff ")):
        return [DiffLine("", line) for line in lines]
    headers = _header_positions(lines)
    return [
        DiffLine("file" if position in headers else _KIND_BY_MARK.get(line[:1], ""), line)
        for position, line in enumerate(lines)
    ]


def _header_positions(lines: Sequence[str]) -> set[int]:
    """Find the lines that name a file. A removed `-- comment` starts in the same way, but no hunk follows it."""
    found = set()
    has_hunks = any(line.startswith("@@") for line in lines)
    for position, line in enumerate(lines):
        if line.startswith("@@") and position >= 2:
            if lines[position - 2].startswith("--- ") and lines[position - 1].startswith("+++ "):
                found |= {position - 2, position - 1}
        elif _GIT_HEADER.match(line) or (not has_hunks and line.startswith("+++ ")):
            found.add(position)
    return found


def files_of(patch: str) -> list[FileDiff]:
    """Split a patch from git into its files."""
    return [_file_diff(part) for part in re.split(r"(?m)^(?=diff --git )", patch) if part]


def _file_diff(text: str) -> FileDiff:
    header = text.partition("\n@@")[0]
    named = _NEW_NAME.search(header)
    # A deleted or binary file is named only in the first line, as `diff --git a/PATH b/PATH`.
    path = named[1] if named else re.split(r' "?b/', header.partition("\n")[0])[-1].rstrip('"')
    lines = diff_lines(text)
    kinds = [line.kind for line in lines]
    return FileDiff(path, lines, added=kinds.count("added"), removed=kinds.count("removed"))
