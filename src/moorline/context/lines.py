"""Works out which lines of a file a shell command prints, and which lines an edit changes."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from moorline import shell
from moorline.agents.edits import Edit
from moorline.base.errors import Refused
from moorline.base.line_changes import changed_stretch

_MAX_COMMAND_CHARS = 4000
# Between its first and last change, a longer stretch is taken as changed throughout.
_MAX_COMPARED_LINES = 1500
_DEFAULT_COUNT = 10  # What `head` and `tail` print without an option.
_PASS_ALL_LINES = ("cat", "nl", "bat", "less")
_SED_PRINT = r"(\d{1,9})(?:,(\+?\d{1,9}|\$))? *p"


class LineRange(NamedTuple):
    """Lines are counted from 1, and both ends are included."""

    first: int
    last: int

    def overlaps(self, first: int, last: int) -> bool:
        return self.first <= last and first <= self.last


class ChangedLines(NamedTuple):
    before: list[LineRange]
    after: list[LineRange]


def text_at(text: str, lines: Sequence[LineRange]) -> str:
    all_lines = text.split("\n")
    return "\n".join(line for each in lines for line in all_lines[max(each.first - 1, 0) : each.last])


def lines_printed(command: str, folder: Path, file: Path, line_count: int) -> list[LineRange] | None:
    """Return the lines of `file` that `sed -n`, `head` and `tail` print, or None if it may be all of them."""
    printed: list[LineRange] = []
    for pipeline in shell.pipelines_in(command[:_MAX_COMMAND_CHARS]):
        try:
            stages = [shell.split_words(simple.text) for simple in pipeline]
        except Refused:
            return None
        if not any(folder / word == file for word in stages[0][1:]):
            continue
        parts = [range(1, line_count + 1)]
        for words in filter(None, stages):
            slices = _slices_kept(words[0], words[1:])
            if slices is None or len(parts) > 1:
                break
            parts = [parts[0][kept] for kept in slices]
        printed += [LineRange(part[0], part[-1]) for part in parts if part]
    return printed or None


def _slices_kept(program: str, arguments: list[str]) -> list[slice] | None:
    """Return the parts of its input that a program prints, or None if that is not known."""
    if program in _PASS_ALL_LINES:
        return [slice(None)]
    if program == "sed":
        return _sed_slices(arguments)
    if program not in ("head", "tail"):
        return None
    spelled_out = [re.sub(r"^-(\d+)$", r"-n\1", word) for word in arguments]
    options = shell.read_options(spelled_out, "-n --lines -c --bytes")
    count = [str(_DEFAULT_COUNT), *options.values("-n", "--lines")][-1]
    if options.has("-c", "--bytes") or not re.fullmatch(r"\+?\d{1,9}", count):
        return None
    if program == "head":
        return [slice(int(count))]
    return [slice(max(int(count) - 1, 0) if count.startswith("+") else -int(count), None)]


def _sed_slices(arguments: list[str]) -> list[slice] | None:
    options = shell.read_options(arguments, "-e --expression")
    if not options.has("-n", "--quiet"):
        return None
    scripts = options.values("-e", "--expression") or options.operands[:1]
    slices = []
    for step in filter(None, map(str.strip, ";".join(scripts).split(";"))):
        if re.fullmatch(r"\d+q", step):
            continue
        found = re.fullmatch(_SED_PRINT, step)
        if not found:
            return None
        first, end = max(int(found[1]), 1), found[2] or found[1]
        last = None if end == "$" else int(end) + (first if end.startswith("+") else 0)
        slices.append(slice(first - 1, last))
    return slices or None


def lines_to_change(edits: Sequence[Edit], text: str) -> ChangedLines | None:
    """Return the lines that these edits of one file will change, or None if they cannot be applied."""
    result: str | None = text
    for edit in edits:
        result = edit.apply(result)
        if result is None:
            return None
    old, new = text.split("\n"), (result or "").replace("\r\n", "\n").split("\n")
    if old == new:
        return None
    start, old, new = changed_stretch(old, new)
    if max(len(old), len(new)) > _MAX_COMPARED_LINES:
        return ChangedLines([_stretch(start, 0, len(old))], [_stretch(start, 0, len(new))])
    changed = ChangedLines([], [])
    for kind, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            changed.before.append(_stretch(start, old_start, old_end))
            changed.after.append(_stretch(start, new_start, new_end))
    return changed


def lines_written(edits: Sequence[Edit], text: str) -> list[LineRange] | None:
    """Find the new text of edits that were already made. Return None if no piece of it is at just one place."""
    pieces = [each.new for edit in edits for each in edit.replacements]
    pieces += [line[1:] for edit in edits for line in edit.hunks if line.startswith("+")]
    found = []
    for piece in filter(str.strip, pieces):
        if text.count(piece) == 1:
            first = text.count("\n", 0, text.index(piece)) + 1
            found.append(LineRange(first, first + piece.rstrip("\n").count("\n")))
    return found or None


def _stretch(offset: int, start: int, end: int) -> LineRange:
    """Turn a slice of lines into a range. An insertion has no lines, so it gets the two around it."""
    if start == end:
        return LineRange(offset + start, offset + start + 1)
    return LineRange(offset + start + 1, offset + end)
