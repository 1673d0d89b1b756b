"""Cuts a text into the short pieces that get a vector each."""

import re
from collections.abc import Iterator

# About 110 tokens, near the length of the sentence pairs that such models are trained on.
CHUNK_CHARS = 500
# A long text gets one vector for this many characters, within the bounds below. Keywords cover all of it.
_CHARS_PER_VECTOR = 4000
_MIN_VECTORS = 12
_MAX_VECTORS = 64
# A Markdown heading, or a paragraph that opens with a label, as the turns of a transcript do.
_SECTION = re.compile(r"\n(?=#{1,6} )|\n\n(?=\w{1,20}: \S)")


def titled(title: str, text: str) -> str:
    """Return the text under its title, unless the title only repeats how the text begins."""
    text = text.replace("\r\n", "\n").strip()
    opening = " ".join(text[:CHUNK_CHARS].split()).lstrip("# ")
    return text if opening.startswith(" ".join(title.rstrip("….").split())) else f"{title}\n{text}".strip()


def chunks(text: str) -> list[str]:
    """Split a text into chunks. If it is too long to cover wholly, the openings of sections come first."""
    if len(text) <= CHUNK_CHARS:
        return [" ".join(text.split())] if text else []
    room = min(max(len(text) // _CHARS_PER_VECTOR, _MIN_VECTORS), _MAX_VECTORS)
    sections = [list(_pieces(section)) for section in _spread(_SECTION.split(text), room)]
    openings = [pieces[0] for pieces in sections if pieces]
    rest = [piece for pieces in sections for piece in pieces[1:]]
    return openings + _spread(rest, room - len(openings))


def _pieces(section: str) -> Iterator[str]:
    text = " ".join(section.split())
    start = 0
    while start < len(text):
        end = start + CHUNK_CHARS
        if end < len(text):
            half = start + CHUNK_CHARS // 2
            sentence_end, word_end = text.rfind(". ", half, end), text.rfind(" ", half, end)
            if sentence_end > 0:
                end = sentence_end + 2
            elif word_end > 0:
                end = word_end + 1
        yield text[start:end].strip()
        start = end


def _spread(items: list[str], count: int) -> list[str]:
    """Return at most `count` items, evenly spaced."""
    if len(items) <= count:
        return items
    return [items[place * len(items) // count] for place in range(count)]
