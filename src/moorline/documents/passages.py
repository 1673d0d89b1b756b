"""Cuts a document into passages: Markdown by heading, code by symbol, and long parts by paragraph."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from moorline.code.values import Symbol

PASSAGE_CHARS = 1200
_COMMENT_STARTS = ("#", "//", "/*", "*")


class Passage(NamedTuple):
    text: str
    heading: str  # The heading or symbol that it is under, if any.
    start: int
    end: int
    path: str = (
        ""  # The file that `start` and `end` are lines of. If empty, they are lines of the memory's text.
    )
    number: int = 0  # An answer cites it by this.
    score: float | None = None

    @property
    def labelled(self) -> str:
        return f"{self.heading}\n{self.text}" if self.heading else self.text


def split(text: str, symbols: list[Symbol]) -> list[Passage]:
    """Cut a text wherever its innermost symbol changes, and again wherever a part is too long."""
    lines = text.split("\n")
    passages = []
    section_start = 0
    for heading, section in groupby(_heading_of_each_line(lines, symbols)):
        section_end = section_start + len(list(section))
        for start, end in pairwise([section_start, *_cuts(lines, section_start, section_end), section_end]):
            passages += _passages(lines, start, end, heading)
        section_start = section_end
    return passages


def _heading_of_each_line(lines: list[str], symbols: list[Symbol]) -> list[str]:
    """Return the name of the innermost symbol around each line. The comment above a symbol belongs to it."""
    headings = [""] * len(lines)
    for symbol in sorted(symbols, key=lambda symbol: symbol.end - symbol.start, reverse=True):
        start, end = symbol.start - 1, min(symbol.end, len(lines))
        if symbol.kind in ("constant", "key") and end - start < 3:
            continue  # It is too short to be understood without its neighbours.
        while symbol.kind != "heading" and start and lines[start - 1].lstrip().startswith(_COMMENT_STARTS):
            start -= 1
        headings[start:end] = [symbol.name] * (end - start)
    return headings


def _cuts(lines: list[str], first: int, last: int) -> Iterator[int]:
    """Yield where each further passage begins: at the latest blank line, or else at the line that does not fit."""
    start = latest_blank = first
    size = 0
    for position in range(first, last):
        if not lines[position].strip():
            latest_blank = position
        size += len(lines[position]) + 1
        while size > PASSAGE_CHARS and position > start:
            start = latest_blank if latest_blank > start else position
            size = sum(len(line) + 1 for line in lines[start : position + 1])
            yield start


def _passages(lines: list[str], start: int, end: int, heading: str) -> list[Passage]:
    """Make a passage of these lines without the blank ones around them, or several if one line is too long."""
    filled = [position for position in range(start, end) if lines[position].strip()]
    if not filled:
        return []
    first, last = filled[0], filled[-1]
    text = "\n".join(lines[first : last + 1])
    return [Passage(piece, heading, first + 1, last + 1) for piece in _pieces(text)]


def _pieces(text: str) -> Iterator[str]:
    """Cut a text into pieces that fit a passage, after a space where there is one."""
    start = 0
    while len(text) - start > PASSAGE_CHARS:
        space = text.rfind(" ", start + PASSAGE_CHARS // 2, start + PASSAGE_CHARS)
        end = space + 1 if space >= 0 else start + PASSAGE_CHARS
        yield text[start:end]
        start = end
    yield text[start:]


def located_in_file(passages: list[Passage], saved_text: str, path: str, file_text: str) -> list[Passage]:
    """Give passages their lines in today's file, which redaction or reformatting may have shifted.

    A passage that the file does not hold word for word is returned as it is, with no path.
    """
    file_text = file_text.replace("\r\n", "\n")
    saved_lines = saved_text.replace("\r\n", "\n").split("\n")
    located = []
    for passage in passages:
        # The same words may occur more than once, so take the occurrence that this is in the saved copy.
        earlier_occurrences = "\n".join(saved_lines[: passage.start - 1]).count(passage.text)
        *before, _ = file_text.split(passage.text, earlier_occurrences + 1)
        if len(before) > earlier_occurrences:
            start = passage.text.join(before).count("\n") + 1
            passage = passage._replace(path=path, start=start, end=start + passage.end - passage.start)
        located.append(passage)
    return located
