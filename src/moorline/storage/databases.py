"""The databases of one worktree: where they are, and how an operation goes on when one of them fails."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from moorline.base.errors import has_no_room
from moorline.storage import tables
from moorline.storage.database import Damaged, Database, OpenMode, is_damage, is_damaged, open_read_only

_INDEX_FILE = f"cache/index-{tables.INDEX_VERSION}.db"
# The next process reads the whole log when it opens the database, at about a millisecond for each megabyte.
_MAX_LOG_BYTES_LEFT = 500_000

T = TypeVar("T")


class Databases:
    """Opens each database on first use, and keeps it open."""

    def __init__(self, state_dir: Path, local_dir: Path, wait: float) -> None:
        """All worktrees share `state_dir`. `local_dir` belongs to this one."""
        self.state_file = state_dir / "state.db"
        self._state_dir = state_dir
        self._local_dir = local_dir
        self._wait = wait
        self._open: dict[Path, Database] = {}
        self._mode: OpenMode = "disk"

    @property
    def state(self) -> Database:
        return self._database(self.state_file, disposable=False)

    @property
    def index(self) -> Database:
        return self._database(self._index_file, disposable=True)

    def cache(self, name: str) -> Database:
        path = self._state_dir / "cache" / f"{name}-{tables.CACHE_VERSION}.db"
        return self._database(path, disposable=True)

    def holding(self, schema: tables.Schema) -> Database:
        """Return the database that holds `schema`, with its tables up to date."""
        if schema.database == tables.STATE_DB:
            return self.state.apply(schema)
        if schema.database == tables.INDEX_DB:
            return self.index.apply(schema)
        return self.cache(schema.database).apply(schema)

    @cached_property
    def _index_file(self) -> Path:
        path = self._local_dir / _INDEX_FILE
        if not path.exists():
            _copy_index(self._state_dir / _INDEX_FILE, path)
            _delete_other_indexes(path)
        return path

    def _database(self, path: Path, *, disposable: bool) -> Database:
        if path not in self._open:
            self._open[path] = Database(path, disposable=disposable, wait=self._wait, mode=self._mode)
        return self._open[path]

    def attempt(self, operation: Callable[[], T], *, reading: bool = False) -> T:
        """Run an operation. If a derived database turns out to be damaged, rebuild it and run it again.

        An operation that is only `reading` also goes on when the disk is full or `state.db` is damaged.
        It then works in memory, and records nothing.
        """
        databases = list(self._open.values())
        if any(database.connection.in_transaction for database in databases):
            return operation()  # Only whoever began the transaction can begin it again.
        try:
            for database in databases:
                if database.is_detached():
                    self._reconnect(database)
            return operation()
        except Exception as error:
            if is_damage(error):
                return self._after_damage(operation, error, reading)
            if reading and has_no_room(error) and self._mode == "disk":
                return self._in_memory(operation, with_state=True)
            raise

    def _after_damage(self, operation: Callable[[], T], error: Exception, reading: bool) -> T:
        # SQLite does not say which file it found damaged.
        if not (isinstance(error, Damaged) or is_damaged(self.state_file)):
            self.discard_caches()
            return operation()
        damaged = Damaged(self.state_file)
        if not reading:
            raise damaged from error
        import logging

        logging.getLogger("moorline").warning("moorline: %s Until then, working memory is left out.", damaged)
        return self._in_memory(operation, with_state=False)

    def _reconnect(self, database: Database) -> None:
        # If it fails to open, the next use must try again and not find a closed connection.
        self._open.pop(database.path).reopen(self._mode)
        self._open[database.path] = database

    def _in_memory(self, operation: Callable[[], T], *, with_state: bool) -> T:
        """Run an operation on copies of the databases in memory, or else with an empty `state.db`."""
        on_disk = self._open.pop(self.state_file, None)
        try:
            if with_state:
                self._mode = "copy"
                for database in list(self._open.values()):
                    self._reconnect(database)
            else:
                self._open[self.state_file] = Database(self.state_file, disposable=False, mode="blank")
            return self.attempt(operation)
        finally:
            self._mode = "disk"
            self.close_state()
            if on_disk:
                self._open[self.state_file] = on_disk

    def cache_files(self, pattern: str = "*.db") -> list[Path]:
        """Return the files of the derived databases."""
        folders = {self._local_dir / "cache", self._state_dir / "cache"}
        return sorted(path for folder in folders for path in folder.glob(pattern))

    def discard_caches(self) -> None:
        """Delete every derived database."""
        for path in self.cache_files("*.db*"):
            with suppress(OSError):
                path.unlink()
        for database in self._open.values():
            if database.disposable:
                database.renew()

    def close_state(self) -> None:
        """Close `state.db`. The next use opens it again."""
        if state := self._open.pop(self.state_file, None):
            state.close()

    def close(self, *, before_exit: bool = False) -> None:
        """Close the databases. `before_exit` says that the process is about to end with `os._exit`.

        A database whose write-ahead log is still short then stays open. Closing the last connection would copy
        the log into the file and wait for the disk, and the next process would wait again to start a new log.
        SQLite reads a log that was left behind, so no commit is lost.
        """
        for path, database in list(self._open.items()):
            if not before_exit or database.log_bytes() > _MAX_LOG_BYTES_LEFT:
                self._open.pop(path).close()


def _copy_index(source: Path, target: Path) -> None:
    """Start a linked worktree with the main worktree's index, as if that one had switched branch."""
    temporary = target.with_suffix(f".{os.getpid()}.db")
    with suppress(OSError, sqlite3.Error):
        if source.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            temporary.touch(mode=0o600)
            with open_read_only(source) as original, closing(sqlite3.connect(temporary)) as copy:
                copy.execute("PRAGMA synchronous = OFF")
                original.backup(copy)
            os.link(temporary, target)  # Unlike a rename, this keeps one that another process has just made.


def _delete_other_indexes(current: Path) -> None:
    """Delete the indexes of other versions of Moorline, and temporary copies."""
    for other in current.parent.glob("index-*"):
        if not other.name.startswith(current.name):
            with suppress(OSError):
                other.unlink()
