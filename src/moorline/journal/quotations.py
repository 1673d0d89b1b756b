"""Keeps what memories say out of the journal: a copy would still be served after the memory went stale."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from moorline.memory.kinds import WORKING

if TYPE_CHECKING:
    from moorline.memory._index import MemoryIndex
    from moorline.memory.model import Memory

# A shorter sentence is as likely to be a coincidence as a quotation.
_QUOTATION_CHARS = 24
_QUOTED_CHARS = 20_000
_SOURCES = 8  # Memories to compare each sentence with.
_ID = r"(?<![\w-])[\w-]+-([0-9a-f]{10})\b"


def unquoted(text: str, catalog: MemoryIndex, given: Iterable[Memory] = ()) -> str:
    """A short text without what it quotes from lasting memories, or from those that its writer was `given`."""
    catalog.refresh()
    long_enough = (sentence for sentence in _sentences(text) if len(sentence) >= _QUOTATION_CHARS)
    keys = {
        hit.key for each in long_enough for hit in catalog.search.search(each, keyword=True, limit=_SOURCES)
    }
    keys.update(filter(None, map(catalog.key_of, re.findall(_ID, text))))
    found = (memory for memory in catalog.load(keys).values() if memory.tier != WORKING)
    return Quotations([*given, *found]).removed_from(text)


class Quotations:
    """Removes the sentences that stored memories already say, and the words of their ids."""

    def __init__(self, memories: Iterable[Memory]) -> None:
        self._ids: set[str] = set()
        # Looked up by how they begin, so that a quotation is found inside a longer sentence too.
        self._known: dict[str, set[str]] = {}
        for memory in memories:
            self._ids.add(memory.id)
            for sentence in map(_bare, _sentences(f"{memory.title}\n{memory.text[:_QUOTED_CHARS]}")):
                if len(sentence) >= _QUOTATION_CHARS:
                    self._known.setdefault(sentence[:_QUOTATION_CHARS], set()).add(sentence)

    def removed_from(self, text: str) -> str:
        if not self._ids:
            return text
        text = re.sub(_ID, lambda id: id[1] if id[0] in self._ids else id[0], text)
        return "".join(s for s in _sentences(text) if not self._quotes(_bare(s))).strip()

    def _quotes(self, sentence: str) -> bool:
        return any(
            sentence.startswith(known, start)
            for start in range(len(sentence) - _QUOTATION_CHARS + 1)
            for known in self._known.get(sentence[start : start + _QUOTATION_CHARS], ())
        )


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?] )|(?<=[\n。])|(?=\n)", text)


def _bare(sentence: str) -> str:
    return " ".join(re.findall(r"\w+", sentence.casefold()))
