"""Keeps what memories say out of the journal: a copy would still be served after the memory went stale."""

import re
from collections.abc import Iterable

from moorline.memory.memories import Memories
from moorline.memory.model import STATUSES, WORKING, Memory

# A shorter sentence is as likely to be a coincidence as a quotation.
_MIN_QUOTATION_CHARS = 24
_MAX_MEMORY_CHARS = 20_000
_MEMORIES_PER_SENTENCE = 8
# A memory's whole id: words from its title, then its short id.
_MEMORY_ID = r"(?<![\w-])[\w-]+-(?P<short_id>[0-9a-f]{10})\b"


def unquoted(text: str, memory: Memories, delivered: Iterable[Memory] = ()) -> str:
    """Return a short text without what it quotes from lasting memories, or from those in `delivered`."""
    candidates: list[Memory] = []
    for sentence in _sentences(text):
        if len(sentence) >= _MIN_QUOTATION_CHARS:
            candidates += memory.raw.with_words(sentence, _MEMORIES_PER_SENTENCE)
    if named := re.findall(_MEMORY_ID, text):
        candidates += memory.raw.list(ids=named, status=STATUSES)
    lasting = {each.key: each for each in candidates if each.tier != WORKING}
    return Quotations([*delivered, *lasting.values()]).removed_from(text)


class Quotations:
    """Removes from a text the sentences that these memories say, and the title words in their ids."""

    def __init__(self, memories: Iterable[Memory]) -> None:
        self._ids: set[str] = set()
        # Sentences are looked up by how they begin, so that one is found inside a longer sentence too.
        self._by_beginning: dict[str, set[str]] = {}
        for memory in memories:
            self._ids.add(memory.id)
            for sentence in map(_words_of, _sentences(f"{memory.title}\n{memory.text[:_MAX_MEMORY_CHARS]}")):
                if len(sentence) >= _MIN_QUOTATION_CHARS:
                    self._by_beginning.setdefault(sentence[:_MIN_QUOTATION_CHARS], set()).add(sentence)

    def removed_from(self, text: str) -> str:
        if not self._ids:
            return text
        text = re.sub(_MEMORY_ID, self._shorten_id, text)
        kept = (sentence for sentence in _sentences(text) if not self._has_quotation(_words_of(sentence)))
        return "".join(kept).strip()

    def _shorten_id(self, match: re.Match[str]) -> str:
        return match["short_id"] if match[0] in self._ids else match[0]

    def _has_quotation(self, sentence: str) -> bool:
        return any(
            sentence.startswith(known, start)
            for start in range(len(sentence) - _MIN_QUOTATION_CHARS + 1)
            for known in self._by_beginning.get(sentence[start : start + _MIN_QUOTATION_CHARS], ())
        )


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?] )|(?<=[\n。])|(?=\n)", text)


def _words_of(sentence: str) -> str:
    return " ".join(re.findall(r"\w+", sentence.casefold()))
