"""Fits context items into a budget, inside a frame that no item's text can close."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from moorline.base.text import FRAME
from moorline.context.items import RETRACTED, TITLE_PREFIX, ContextItem

# The clients and Moorline put these tags around text that a model trusts.
_TRUSTED_TAGS = (
    FRAME,
    "system",
    "hook_context",
    "untrusted_context",
    "user_instructions",
    "environment_context",
)
MAX_HOOK_BYTES = 9_500  # Claude Code and Codex cut an injection of 10,000.
_FOOTER_CHARS = 60
# A file with many stale memories must not fill the budget with their ids.
_MAX_WITHHELD = 3


class ItemGroup(NamedTuple):
    """Items in order of importance."""

    items: list[ContextItem]
    more: int = 0  # The number of further memories that match, and were not looked at.


class Page(NamedTuple):
    """The text for an agent, and the items that it holds."""

    text: str
    items: list[ContextItem]
    left_out: int

    @property
    def served(self) -> list[str]:
        return [item.memory_id for item in self.items if item.memory_id and not item.is_withheld]

    @property
    def withheld(self) -> list[str]:
        return [item.memory_id for item in self.items if item.is_withheld]


def merge(groups: Sequence[ItemGroup]) -> ItemGroup:
    return ItemGroup([item for group in groups for item in group.items], sum(group.more for group in groups))


def render(group: ItemGroup, budget: int, delivered: Mapping[str, str], max_bytes: int | None = None) -> Page:
    """Render the items that are new to an agent. `delivered` has the version of each key that it was given.

    A memory that was delivered and has gone stale since comes first. Other withheld memories come last.
    """
    delivered_ids = {key.removeprefix(TITLE_PREFIX) for key in delivered}
    retracted, served, withheld = [], [], []
    for item in _first_of_each_key(group.items):
        if delivered.get(item.key) == item.version:
            continue
        if not item.is_withheld:
            served.append(item)
        elif item.key in delivered_ids:
            retracted.append(item._replace(heading=RETRACTED))
        else:
            withheld.append(item)

    items = retracted + served + withheld[:_MAX_WITHHELD]
    more = group.more + len(withheld[_MAX_WITHHELD:])
    page = fit(items, budget, more=more)
    if max_bytes and len(page.text.encode()) > max_bytes:
        return fit(items, min(budget, max_bytes), more=more, in_bytes=True)
    return page


def fit(items: Sequence[ContextItem], budget: int, *, more: int = 0, in_bytes: bool = False) -> Page:
    """Render as many items as fit, preferring earlier ones. `more` counts those that were left out before."""

    def size(text: str) -> int:
        return len(text.encode()) if in_bytes else len(text)

    lines = [_rendered(item) for item in items]
    headings = {item.heading: f"## {_defused(item.heading)}\n" for item in items}
    opening, closing = f"<{FRAME}>\n", f"</{FRAME}>"
    room = budget - len(opening + closing)
    needs_footer = more or sum(map(size, (*lines, *headings.values()))) > room
    if needs_footer:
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


def item_size(item: ContextItem) -> int:
    """Return the bytes that an item takes, without its heading."""
    return len(_rendered(item).encode())


def _rendered(item: ContextItem) -> str:
    # A block keeps its blanks, since indentation is part of code.
    block = "".join(f"    {_harmless(line.expandtabs(4))}\n" for line in item.block)
    return f"- {_defused(item.line)}\n{block}"


def _defused(text: str) -> str:
    """Return `text` as one visible line, which can start no heading, list item or frame of its own."""
    return _harmless(" ".join(text.split()))


def _harmless(line: str) -> str:
    if not line.isprintable():
        line = "".join(filter(str.isprintable, line))
    return re.sub(rf"(?i)(?:<|&lt;)(?= *+/? *+(?:{'|'.join(_TRUSTED_TAGS)}))", "‹", line)


def _first_of_each_key(items: Iterable[ContextItem]) -> list[ContextItem]:
    first: dict[str, ContextItem] = {}
    for item in items:
        first.setdefault(item.key, item)
    return list(first.values())
