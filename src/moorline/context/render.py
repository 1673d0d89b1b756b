"""Fits lines into a budget, inside a frame that none of them can close."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from moorline.base.text import FRAME

# The value of an item that reports a memory as withheld.
STALE = "stale"
# Tags that the clients and Moorline put around text that a model trusts.
_TAGS = (FRAME, "system", "hook_context", "untrusted_context", "user_instructions", "environment_context")
_FOOTER_CHARS = 60


class ContextItem(NamedTuple):
    """One line. A listener hears it again only when its `value` has changed."""

    heading: str
    line: str
    key: str
    value: str = ""
    memory: str = ""  # The id of the memory that it serves or withholds.


class Gathered(NamedTuple):
    items: list[ContextItem]
    more: int = 0  # Memories that match too, and were not looked at.


class Page(NamedTuple):
    text: str
    items: list[ContextItem]
    left_out: int


def fit(items: Sequence[ContextItem], budget: int, *, more: int = 0, in_bytes: bool = False) -> Page:
    """As many items as fit, the earlier first. `more` were left out before they came here."""

    def size(text: str) -> int:
        return len(text.encode()) if in_bytes else len(text)

    lines = [f"- {inert(item.line)}\n" for item in items]
    headings = {item.heading: f"## {inert(item.heading)}\n" for item in items}
    opening, closing = f"<{FRAME}>\n", f"</{FRAME}>"
    room = budget - len(opening + closing)
    if more or sum(map(size, (*lines, *headings.values()))) > room:
        room -= _FOOTER_CHARS
    sections: dict[str, list[str]] = {}
    chosen = []
    for item, line in zip(items, lines, strict=True):
        cost = size(line) + (0 if item.heading in sections else size(headings[item.heading]))
        if cost <= room:
            room -= cost
            sections.setdefault(item.heading, []).append(line)
            chosen.append(item)
    left_out = len(items) - len(chosen) + more
    if not items or room < 0:
        return Page("", [], left_out)
    body = "".join(headings[heading] + "".join(section) for heading, section in sections.items())
    footer = f"{left_out} more left out for space; `recall` finds memories.\n" if left_out else ""
    return Page(opening + body + footer + closing, chosen, left_out)


def inert(text: str) -> str:
    """One visible line, which can start no heading, list item or frame of its own."""
    line = " ".join(text.split())
    if not line.isprintable():
        line = "".join(filter(str.isprintable, line))
    if ("<" in line or "&" in line) and any(tag in line.lower() for tag in _TAGS):
        line = re.sub(rf"(?i)(?:<|&lt;)(?= ?/? ?(?:{'|'.join(_TAGS)}))", "‹", line)
    return line
