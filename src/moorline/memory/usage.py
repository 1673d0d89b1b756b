"""How often each memory was served or withheld. Use keeps working memory alive."""

from collections.abc import Iterable
from typing import NamedTuple

from moorline.base import clock
from moorline.core.workspace import Workspace
from moorline.memory.model import WORKING, Memory, lifetime, short_id
from moorline.storage import tables
from moorline.storage.database import Database


class Use(NamedTuple):
    served: int = 0
    withheld: int = 0
    last_used: str = ""


class Totals(NamedTuple):
    served: int
    withheld: int
    used: frozenset[str]  # Hash endings of the memories that were ever served.


class Usage:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @property
    def _state(self) -> Database:
        return self._workspace.database(tables.USES)

    def served(self, ids: Iterable[str]) -> None:
        if rows := [(short_id(id), clock.now()) for id in ids]:
            sql = "INSERT INTO uses VALUES (?1, 1, 0, ?2) ON CONFLICT DO UPDATE SET served = served + 1, last_used = ?2"
            self._state.try_write(sql, rows)

    def withheld(self, ids: Iterable[str]) -> None:
        if rows := [(short_id(id),) for id in ids]:
            sql = "INSERT INTO uses VALUES (?, 0, 1, '') ON CONFLICT DO UPDATE SET withheld = withheld + 1"
            self._state.try_write(sql, rows)

    def of(self, id: str) -> Use:
        sql = "SELECT served, withheld, last_used FROM uses WHERE handle = ?"
        return Use(*self._state.execute(sql, [short_id(id)]).fetchone() or ())

    def totals(self) -> Totals:
        rows = self._state.execute("SELECT handle, served, withheld FROM uses").fetchall()
        used = frozenset(handle for handle, served, _ in rows if served)
        return Totals(sum(row[1] for row in rows), sum(row[2] for row in rows), used)

    def has_expired(self, memory: Memory) -> bool:
        if memory.tier != WORKING:
            return False
        use = self.of(memory.id)
        last = max(memory.created, use.last_used)
        return bool(last) and clock.seconds_since(last) > lifetime(memory.type, use.served)
