"""Counts how often each memory was served or withheld. Being served keeps working memory alive."""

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
    used: frozenset[str]  # The short ids of the memories that were ever served.


class Usage:
    """`project.memory.usage`. Its methods take whole ids or short ids."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @property
    def _state(self) -> Database:
        return self._workspace.database(tables.USES)

    def served(self, ids: Iterable[str]) -> None:
        """Count one use of each memory. The count is dropped if the database is busy."""
        rows = [(short_id(id), clock.now()) for id in ids]
        if rows:
            sql = """INSERT INTO uses VALUES (?1, 1, 0, ?2)
                ON CONFLICT DO UPDATE SET served = served + 1, last_used = ?2"""
            self._state.try_write(sql, rows)

    def withheld(self, ids: Iterable[str]) -> None:
        """Count that each memory was withheld once. The count is dropped if the database is busy."""
        rows = [(short_id(id),) for id in ids]
        if rows:
            sql = "INSERT INTO uses VALUES (?, 0, 1, '') ON CONFLICT DO UPDATE SET withheld = withheld + 1"
            self._state.try_write(sql, rows)

    def of(self, id: str) -> Use:
        sql = "SELECT served, withheld, last_used FROM uses WHERE handle = ?"
        row = self._state.execute(sql, [short_id(id)]).fetchone()
        return Use(*row) if row else Use()

    def totals(self) -> Totals:
        rows = self._state.execute("SELECT handle, served, withheld FROM uses").fetchall()
        return Totals(
            served=sum(served for _, served, _ in rows),
            withheld=sum(withheld for _, _, withheld in rows),
            used=frozenset(id for id, served, _ in rows if served),
        )

    def has_expired(self, memory: Memory) -> bool:
        """Return True for a working memory that has gone unused for longer than its lifetime."""
        if memory.tier != WORKING:
            return False
        use = self.of(memory.id)
        last_touched = max(memory.created, use.last_used)
        return bool(last_touched) and clock.seconds_since(last_touched) > lifetime(memory.type, use.served)
