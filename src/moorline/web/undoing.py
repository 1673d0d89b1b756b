"""Holds what is needed to undo the latest decisions, for as long as the server runs."""

import secrets
import threading
from collections.abc import Sequence
from pathlib import Path

from moorline.base.errors import Refused
from moorline.memory.undo import Undo

_MAX_KEPT = 500


class UndoHistory:
    def __init__(self) -> None:
        self._kept: dict[tuple[Path, str], Sequence[Undo]] = {}
        self._lock = threading.Lock()

    def keep(self, root: Path, undos: Sequence[Undo]) -> str:
        """Return the token with which `take` finds these again in the same project."""
        token = secrets.token_hex(8)
        with self._lock:
            self._kept[root, token] = undos
            if len(self._kept) > _MAX_KEPT:
                del self._kept[next(iter(self._kept))]
        return token

    def take(self, root: Path, token: str) -> Sequence[Undo]:
        with self._lock:
            undos = self._kept.pop((root, token), None)
        if undos is None:
            raise Refused("This can no longer be undone: it was undone already, or the app has restarted.")
        return undos
