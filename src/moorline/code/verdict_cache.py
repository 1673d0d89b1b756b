"""Caches each answer with the dependencies that it was worked out from, and serves it while they are unchanged."""

from collections.abc import Callable, Sequence
from typing import Any

from moorline.base.files import digest
from moorline.code.cache import FactCache
from moorline.code.snapshot import REVISION, Dependency, Snapshot

# Stands for the dependencies in a trace that the cache has dropped. No file version vouches for it.
_UNKNOWN = "ignored ."


class VerdictCache:
    """A trace is the sorted list of an answer's dependencies. Answers with the same trace share one copy.

    Each dependency is stored as one string, its aspect and its path, since a large check reads very many.
    """

    def __init__(self, snapshot: Snapshot, cache: FactCache) -> None:
        self._snapshot = snapshot
        self._cache = cache
        self._trace_hashes: dict[str, str] = {}
        self._dependency_hashes: dict[str, str] = {}
        self._traces_used: set[str] = set()
        self.misses = 0

    def answer(self, question: Sequence[str], work_out: Callable[[], Any]) -> Any:
        """Return what `work_out` would return today. It must read files through the snapshot alone."""
        key = digest("\0".join(("answer", REVISION, *question, *self._snapshot.roots)))
        if cached := self._cache.find(key):
            answer, trace_key, trace_hash = cached
            if self._current_hash(trace_key) == trace_hash:
                self._traces_used.add(trace_key)
                return answer
        self.misses += 1
        answer, dependencies = self._snapshot.tracked(work_out)
        trace = sorted(map(" ".join, dependencies))
        trace_key = digest("\0".join(["trace", *trace]))
        self._cache.get(trace_key, lambda: trace)
        self._cache.put(key, [answer, trace_key, self._current_hash(trace_key)])
        self._traces_used.add(trace_key)
        return answer

    def take_dependencies(self) -> set[str]:
        """Return the dependencies of the answers that were given since the last call."""
        used, self._traces_used = self._traces_used, set()
        return {entry for trace_key in used for entry in self._cache.find(trace_key) or [_UNKNOWN]}

    def dependency_hash(self, entry: str) -> str:
        return self._snapshot.current_hash(Dependency._make(entry.split(" ", 1)))

    def _current_hash(self, trace_key: str) -> str | None:
        """Hash the state of a trace's dependencies today. Returns None if the cache has dropped the trace."""
        if trace_key not in self._trace_hashes:
            trace = self._cache.find(trace_key)
            if trace is None:
                return None
            hashes = self._dependency_hashes
            for entry in set(trace).difference(hashes):
                hashes[entry] = self.dependency_hash(entry)
            self._trace_hashes[trace_key] = digest(" ".join(map(hashes.__getitem__, trace)))
        return self._trace_hashes[trace_key]
