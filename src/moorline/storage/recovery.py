"""Going on when a database is missing or has failed: what is derived is built again, and reading needs no state."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Protocol, TypeVar

from moorline.storage.database import Damaged, is_damage

T = TypeVar("T")


class _Workspace(Protocol):
    @property
    def state_file(self) -> Path: ...
    def discard_caches(self) -> None: ...
    def off_disk(self, operation: Callable[[], T], *, with_state: bool) -> T: ...


def start_index(path: Path, main: Path) -> None:
    """Clear other versions away. A linked worktree begins with the main one's index, as if it switched branch."""
    aside = path.with_suffix(f".{os.getpid()}.db")
    with suppress(OSError, sqlite3.Error):
        if main.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            aside.touch(mode=0o600)
            with _reading(main) as original, closing(sqlite3.connect(aside)) as copy:
                copy.execute("PRAGMA synchronous = OFF")
                original.backup(copy)
            os.link(aside, path)  # Unlike a rename, this leaves one that another process has just made.
    # Also any copy that a hook was ended in the middle of.
    for other in path.parent.glob("index-*"):
        if not other.name.startswith(path.name):
            with suppress(OSError):
                other.unlink()


def _reading(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True))


def retry(workspace: _Workspace, operation: Callable[[], T], error: Exception, reading: bool) -> T:
    if not is_damage(error):
        return workspace.off_disk(operation, with_state=True)
    # SQLite does not say which file it found damaged.
    if not (isinstance(error, Damaged) or is_damaged(workspace.state_file)):
        workspace.discard_caches()
        return operation()
    damaged = Damaged(workspace.state_file)
    if not reading:
        raise damaged from error
    import logging

    logging.getLogger("moorline").warning("moorline: %s Until then, working memory is left out.", damaged)
    return workspace.off_disk(operation, with_state=False)


def is_damaged(path: Path) -> bool:
    try:
        with _reading(path) as db:
            return bool(db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok")
    except sqlite3.DatabaseError as error:
        return is_damage(error)
