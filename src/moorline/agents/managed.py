"""Adds, replaces and removes the marked block that Moorline keeps inside a file that people write."""

import re
from typing import NamedTuple

from moorline.agents.formatting import same_markdown
from moorline.base.errors import Broken
from moorline.base.jsonc import line_end

_MARKER = re.compile(r"\s*(?:<!--|#)\s*moorline:(begin|end)\b.*", re.IGNORECASE)
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")
_NOTICE = "Written by Moorline; edits between these markers are lost."


class Markers(NamedTuple):
    begin: str
    end: str


class _Span(NamedTuple):
    start: int
    stop: int


# The blank lines are those that Markdown formatters would add.
MARKDOWN = Markers(f"<!-- moorline:begin {_NOTICE} -->\n", "\n<!-- moorline:end -->")
HASH = Markers(f"# moorline:begin {_NOTICE}", "# moorline:end")


def same_lines(one: str, other: str) -> bool:
    """Compare texts, ignoring the blank lines and line ends that a formatter or a checkout changes."""
    first, second = ([line.rstrip() for line in each.split("\n") if line.strip()] for each in (one, other))
    return first == second


def block_of(text: str) -> str:
    lines = _lines(text)
    span = _span(lines)
    return "".join(lines[span.start + 1 : span.stop - 1]) if span else ""


def with_block(text: str, body: str, markers: Markers, *, first: bool = False) -> str:
    """Replace the block, or add one at the end. Pass `first` to add it at the top, after any `#!` line."""
    body = re.sub(r"(?i)(moorline):(?=begin|end)", r"\1 ", body).replace("\r\n", "\n")
    end = line_end(text)
    block = f"{markers.begin}\n{body}\n{markers.end}\n".replace("\n", end)
    lines = _lines(text)
    span = _span(lines)
    if span:
        is_same = same_markdown if markers == MARKDOWN else same_lines
        if is_same(block_of(text), body):
            return text
        return "".join([*lines[: span.start], block, *lines[span.stop :]])
    if first and ("\n" in text or not text.startswith("#!")):
        split = 1 if text.startswith("#!") else 0
        return "".join([*lines[:split], block, *lines[split:]])
    # Always one line end, so that removing the block shows whether the text had its own.
    result = f"{text}{end}{block}" if text else block
    if not _span(_lines(result)):
        raise Broken("a code fence is never closed. Close it.")
    return result


def without_block(text: str, *, first: bool = False) -> str:
    lines = _lines(text)
    span = _span(lines)
    if not span:
        return text
    before, after = "".join(lines[: span.start]), "".join(lines[span.stop :])
    if not first and (not after or before.endswith(("\n\n", "\n\r\n"))):
        before = before.removesuffix(line_end(before[-2:]))
    return before + after


def strip_blocks(text: str) -> str:
    """Blank out the block, keeping the line numbers of what people wrote."""
    lines = _lines(text)
    try:
        start, stop = _span(lines) or (0, 0)
    except Broken:
        return text
    return "".join([*lines[:start], "\n" * (stop - start), *lines[stop:]])


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _span(lines: list[str]) -> _Span | None:
    """Find the block's lines, markers included. Markers quoted in a code fence are someone's example."""
    kinds: list[str] = []
    numbers: list[int] = []
    fence = ""
    for number, line in enumerate(lines):
        marker, opening_fence = _MARKER.match(line), _FENCE.match(line)
        is_inside_block = kinds[-1:] == ["begin"]
        if fence:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
        elif marker:
            kinds.append(marker[1].lower())
            numbers.append(number)
        elif opening_fence and not is_inside_block:
            fence = opening_fence[1]
    if not kinds:
        return None
    if kinds != ["begin", "end"]:
        places = [
            f"moorline:{kind} on line {number + 1}" for kind, number in zip(kinds, numbers, strict=True)
        ]
        raise Broken(
            f"its markers are damaged ({', '.join(places[:4])}). Leave one begin and one end, or none."
        )
    begin, end = numbers
    return _Span(begin, end + 1)
