"""Answers kept with a trace of what was looked at to reach them, and served while all of that is unchanged."""

from collections.abc import Callable, Sequence
from typing import Any

from moorline.base.files import digest
from moorline.code.cache import FactCache
from moorline.code.snapshot import REVISION, Snapshot


class Traces:
    def __init__(self, layout: Snapshot, cache: FactCache) -> None:
        self._layout = layout
        self._cache = cache
        self._states: dict[str, str] = {}

    def answer(self, question: Sequence[str], work_out: Callable[[], Any]) -> Any:
        """What `work_out` would return today. It must learn all that it knows from the layout."""
        key = digest("\0".join((REVISION, *question, *self._layout.roots)))
        kept = self._cache.find(key)
        if kept and self._state(kept[1]) == kept[2]:
            return kept[0]
        answer, probes = self._layout.traced(work_out)
        # Many answers rest on the same probes, which are then stored once and checked once.
        trace = digest("\0".join(listed := sorted(probes)))
        self._cache.get(trace, lambda: listed)
        self._cache.put(key, [answer, trace, self._state(trace)])
        return answer

    def _state(self, trace: str) -> str | None:
        """A hash of what the probes find today. None once the cache has dropped them."""
        if trace not in self._states:
            if (probes := self._cache.find(trace)) is None:
                return None
            self._states[trace] = digest(" ".join(map(self._layout.finding, probes)))
        return self._states[trace]
