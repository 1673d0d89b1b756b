"""Cuts a document into passages: Markdown by heading, code by symbol, and long parts by paragraph."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from moorline.code.values import Symbol

PASSAGE_CHARS = 1200
_COMMENTS = ("#", "//", "/*", "*")


class Passage(NamedTuple):
    text: str
    heading: str  # The heading or symbol that it is under, if any.
    start: int
    end: int
    path: str = ""  # The file whose lines these are; nothing where they are those of the memory's text.
    number: int = 0  # What an answer cites it by.
    score: float | None = None

    @property
    def labelled(self) -> str:
        return f"{self.heading}\n{self.text}" if self.heading else self.text


def split(text: str, symbols: list[Symbol]) -> list[Passage]:
    lines = text.split("\n")
    passages = []
    first = 0
    for heading, run in groupby(_owners(lines, symbols)):
        last = first + sum(1 for _ in run)
        for start, end in pairwise([first, *_cuts(lines, first, last), last]):
            passages += _passages(lines, start, end, heading)
        first = last
    return passages


def _owners(lines: list[str], symbols: list[Symbol]) -> list[str]:
    """For each line, the name of the innermost symbol around it."""
    owners = [""] * len(lines)
    for symbol in sorted(symbols, key=lambda symbol: symbol.start - symbol.end):
        start, end = symbol.start - 1, min(symbol.end, len(lines))
        if symbol.kind in ("constant", "key") and end - start < 3:
            continue  # Too short to be understood without its neighbours.
        while symbol.kind != "heading" and start and lines[start - 1].lstrip().startswith(_COMMENTS):
            start -= 1
        owners[start:end] = [symbol.name] * (end - start)
    return owners


def _cuts(lines: list[str], first: int, last: int) -> Iterator[int]:
    """Where to begin a new passage: at the latest blank line, or else at the line that does not fit."""
    start, blank, size = first, first, 0
    for place in range(first, last):
        if not lines[place].strip():
            blank = place
        size += len(lines[place]) + 1
        while size > PASSAGE_CHARS and place > start:
            start = blank if blank > start else place
            size = sum(len(line) + 1 for line in lines[start : place + 1])
            yield start


def _passages(lines: list[str], start: int, end: int, heading: str) -> list[Passage]:
    filled = [place for place in range(start, end) if lines[place].strip()]
    if not filled:
        return []
    text = "\n".join(lines[filled[0] : filled[-1] + 1])
    # Only a single line can still be too long.
    pieces = []
    done = 0
    while len(text) - done > PASSAGE_CHARS:
        cut = text.rfind(" ", done + PASSAGE_CHARS // 2, done + PASSAGE_CHARS) + 1 or done + PASSAGE_CHARS
        pieces.append(text[done:cut])
        done = cut
    return [Passage(piece, heading, filled[0] + 1, filled[-1] + 1) for piece in (*pieces, text[done:])]
