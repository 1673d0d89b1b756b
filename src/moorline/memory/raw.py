"""Reads memories as they are stored, stale ones included."""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from moorline.base.files import digest
from moorline.code.sources import Source
from moorline.memory.backends import FolderBackend
from moorline.memory.model import STATUSES, Anchor, Memory, MemoryFilters, MemoryKey
from moorline.memory.proposals import Proposals
from moorline.memory.verdicts import CheckedMemory, MemorySurvey, Verifier


class CitedCode(NamedTuple):
    """A file, or a symbol in it, that a memory is anchored to."""

    memory: MemoryKey
    path: str
    name: str


class RawMemories:
    """`project.memory.raw`, for import, export, review, rules and `check`.

    Nothing is withheld here, so text from this class must not be passed to an agent: use `Memories.select`.
    """

    def __init__(self, reading: Any) -> None:
        self._reading = reading
        self._index = reading.catalog

    @property
    def proposals(self) -> Proposals:
        return self._reading.proposals  # type: ignore[no-any-return]

    def scan(self) -> None:
        self._index.refresh(thorough=True)

    def list(self, **filters: Unpack[MemoryFilters]) -> builtins.list[Memory]:
        return [m for m in self._index.select(**filters) if not self._reading.usage.has_expired(m)]

    def keys(self, **filters: Unpack[MemoryFilters]) -> builtins.list[MemoryKey]:
        self._index.refresh()
        return list(self._index.places(self._index.keys(**filters)).values())

    def load(self, keys: Iterable[MemoryKey]) -> builtins.list[Memory]:
        wanted = list(keys)
        found = {m.key: m for m in self.list(ids=[key.id for key in wanted], status=STATUSES)}
        return [found[key] for key in wanted if key in found]

    def get(self, id: str) -> Memory | None:
        return next(iter(self.list(ids=[id], status=STATUSES)), None)

    def find(self, id: str) -> Memory:
        return self._reading.find(id)  # type: ignore[no-any-return]

    def counts(self) -> dict[str, int]:
        return dict(self._index.counts())

    def with_same_text(self, type: str, text: str) -> builtins.list[Memory]:
        return list(self._index.with_same_text(type, text))

    def with_words(self, text: str, limit: int) -> builtins.list[Memory]:
        self._index.refresh()
        hits = self._index.search.search(text, keyword=True, limit=limit)
        return list(self._index.load(hit.key for hit in hits).values())

    def with_guards(self) -> builtins.list[Memory]:
        return list(self._index.with_guards())

    def problems(self) -> builtins.list[Memory]:
        return list(self._index.problems())

    def version(self, **filters: Unpack[MemoryFilters]) -> str:
        if not filters:
            return digest(" ".join(shelf.version() for shelf in self._index.shelves.values()))
        self._index.refresh()
        places = self._index.places(self._index.keys(**filters)).items()
        return digest(" ".join(f"{row}:{self._index.shelves[tier].stamp(id)}" for row, (tier, id) in places))

    def stored_ids(self, tier: str) -> builtins.list[str]:
        return sorted(self._index.shelves[tier].stamps())

    def read(self, tier: str, id: str) -> bytes | None:
        return self._index.shelves[tier].read(id)  # type: ignore[no-any-return]

    def document(self, memory: Memory) -> str:
        return str(self._index.source_of(memory))

    def path(self, tier: str, id: str) -> Path | None:
        backend = self._index.shelves[tier]
        return backend.path(id) if isinstance(backend, FolderBackend) else None

    def verifier(self, source: Source | None = None) -> Verifier:
        return self._reading.verifier(source)  # type: ignore[no-any-return]

    def survey(self, source: Source | None = None, **filters: Unpack[MemoryFilters]) -> MemorySurvey:
        verdicts, doubtful, verifier = self._reading.survey(source, **filters)
        keys = self._index.places(list(verdicts))
        return MemorySurvey(
            {keys[row]: verdict for row, verdict in verdicts.items() if row in keys},
            [CheckedMemory(*pair) for pair in doubtful],
            verifier,
        )

    def cited_code(self, survey: MemorySurvey) -> builtins.list[CitedCode]:
        moved = {
            memory.key: [Anchor(place) for place in verdict.places]
            for memory, verdict in survey.doubtful
            if any(anchor.now_at for anchor in verdict.anchors)
        }
        anchors = self._index.claims(None)
        keys = self._index.places(list({anchor.row for anchor in anchors}))
        cited = [CitedCode(keys[a.row], a.path, a.name) for a in anchors if a.row in keys]
        return [each for each in cited if each.memory in survey.verdicts and each.memory not in moved] + [
            CitedCode(key, anchor.path, anchor.name) for key, places in moved.items() for anchor in places
        ]
