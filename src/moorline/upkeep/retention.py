"""Dropping old logs and expired working memory. Durable memory and the inbox are never pruned."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from moorline.base import clock
from moorline.memory.model import WORKING
from moorline.services import Services

DEFAULT_AGE = "30d"

# Takes an age in seconds and whether this is a dry run, and returns how many rows are that old.
Pruner = Callable[[float, bool], int]


class RetainedStore(NamedTuple):
    name: str
    rows: int
    older: int  # How many of the rows are older than the limit.


class RetentionReport(NamedTuple):
    stores: list[RetainedStore]
    older_than: str
    state_bytes: int
    cache_bytes: int
    pruned: bool = False


class Retention:
    def __init__(self, services: Services, prune_runs: Callable[[float, bool], Sequence[str]]) -> None:
        """`prune_runs` is `Runs.prune`. It is passed in because `runs` is not below this package."""
        self._services = services
        self._prune_runs = prune_runs

    def status(self, older_than: str = DEFAULT_AGE) -> RetentionReport:
        return self.prune(older_than)

    def prune(self, older_than: str = DEFAULT_AGE, *, force: bool = False) -> RetentionReport:
        """Count the rows that are older than `older_than`. Delete them only if `force` is true."""
        services, age = self._services, clock.duration(older_than)
        services.actor.require_person("see or prune what is kept")
        pruners: dict[str, Pruner] = {
            "sessions": services.sessions.prune,
            "failure occurrences": services.failures.prune,
            "episodes": services.episodes.prune,
            "expired locks": services.locks.prune,
            "finished runs": lambda seconds, dry_run: len(self._prune_runs(seconds, dry_run)),
            "audit entries": services.audit.prune,
        }
        stores = [
            RetainedStore(name, prune(0, True), prune(age, not force)) for name, prune in pruners.items()
        ]
        # Working memory has lifetimes of its own, which use extends.
        working = services.memory.raw.counts()[WORKING]
        stores.append(
            RetainedStore("working memories", working, len(services.memory.expire(dry_run=not force)))
        )
        if force:
            services.audit.record("prune", older_than, f"{sum(store.older for store in stores)} deleted")
            services.workspace.state.execute("VACUUM")
        folder = services.workspace.state_dir
        cache = _size(folder / "cache")
        return RetentionReport(stores, older_than, _size(folder) - cache, cache, force)


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # SQLite's log comes and goes as other processes work.
                total += os.lstat(os.path.join(parent, name)).st_size
    return total
