"""Dropping old logs and expired working memory. Durable memory and the inbox are never pruned."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from moorline.base import clock
from moorline.memory.consolidation import expire
from moorline.memory.kinds import WORKING
from moorline.upkeep.parts import Parts

DEFAULT_AGE = "30d"

# Given an age in seconds and whether it is a dry run, says how many are that old.
Pruner = Callable[[float, bool], int]


class RetainedStore(NamedTuple):
    name: str
    rows: int
    older: int


class Kept(NamedTuple):
    stores: list[RetainedStore]
    older_than: str
    state_bytes: int
    cache_bytes: int
    pruned: bool = False


class Retention:
    def __init__(self, parts: Parts, prune_runs: Pruner) -> None:
        self._parts = parts
        self._prune_runs = prune_runs

    def status(self, older_than: str = DEFAULT_AGE) -> Kept:
        return self.prune(older_than)

    def prune(self, older_than: str = DEFAULT_AGE, *, force: bool = False) -> Kept:
        """Count what is older; only with `force`, delete it."""
        parts, age = self._parts, clock.duration(older_than)
        parts.actor.require_person("see or prune what is kept")
        pruners: dict[str, Pruner] = {
            "sessions": parts.sessions.prune,
            "failure occurrences": parts.failures.prune,
            "episodes": parts.episodes.prune,
            "expired locks": parts.locks.prune,
            "finished runs": self._prune_runs,
            "audit entries": parts.audit.prune,
        }
        stores = [
            RetainedStore(name, prune(0, True), prune(age, not force)) for name, prune in pruners.items()
        ]
        # Working memory has lifetimes of its own, which use extends.
        working = parts.memory.catalog.counts()[WORKING]
        stores.append(RetainedStore("working memories", working, len(expire(parts.memory, not force))))
        if force:
            parts.audit.record("prune", older_than, f"{sum(store.older for store in stores)} deleted")
            parts.workspace.state.execute("VACUUM")
        folder = parts.workspace.state_dir
        cache = _size(folder / "cache")
        return Kept(stores, older_than, _size(folder) - cache, cache, force)


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # SQLite's log comes and goes as other processes work.
                total += os.lstat(os.path.join(parent, name)).st_size
    return total
