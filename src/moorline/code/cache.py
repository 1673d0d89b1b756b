"""Facts about file contents, kept by content hash: in this process, and on disk for the next one."""

import json
from collections.abc import Callable
from typing import Any

from moorline.core.workspace import Workspace
from moorline.storage import tables
from moorline.storage.database import Database

_CHARACTERS_IN_MEMORY = 800_000  # As objects they take some ten times the room.
_ROWS_IN_A_WRITE = 3000


class FactCache:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._known: dict[str, Any] = {}
        self._characters = 0
        self._unsaved: dict[str, str] = {}
        self._encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
        self._decode = json.JSONDecoder().raw_decode
        self._open: Database | None = None

    def _database(self) -> Database:
        if self._open is None:
            self._open = self._workspace.database(tables.FACTS)
        return self._open

    def get(self, key: str, build: Callable[[], Any]) -> Any:
        """Return the JSON data under `key`, built if it is new. Sequences may come back as lists or tuples."""
        if (value := self.find(key)) is None:
            self.put(key, value := build())
        return value

    def find(self, key: str) -> Any:
        if (value := self._known.get(key)) is None:
            row = self._database().execute("SELECT value FROM facts WHERE key = ?", (key,)).fetchone()
            if row:
                self._hold(key, value := self._decode(row[0])[0], len(row[0]))
        return value

    def put(self, key: str, value: Any) -> None:
        self._unsaved[key] = encoded = self._encode(value)
        self._hold(key, value, len(encoded))
        if len(self._unsaved) >= _ROWS_IN_A_WRITE:
            self.save()

    def _hold(self, key: str, value: Any, size: int) -> None:
        self._characters += len(key) + size
        if self._characters > _CHARACTERS_IN_MEMORY:
            self.save()
            self._known.clear()
            self._characters = 0
        self._known[key] = value

    def save(self, at_least: int = 0) -> int:
        """Write what is new, if that is at least so many facts. Returns how many were written."""
        if not self._unsaved or len(self._unsaved) < at_least:
            return 0
        rows, self._unsaved = self._unsaved, {}
        self._database().try_write("INSERT OR REPLACE INTO facts VALUES (?, ?)", rows.items())
        return len(rows)
