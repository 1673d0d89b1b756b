"""SQLite as Moorline uses it: WAL, many processes at once, and a version for each group of tables."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from moorline.base import clock
from moorline.base.errors import Broken, Refused, has_no_room, is_busy, sqlite_code
from moorline.storage.tables import Schema

WAIT_SECONDS = 30.0
# A copy of `state.db` in memory is used for this long, since other processes may be changing the file.
_COPY_SECONDS = 2.0
# After a write has timed out, later writes do not wait for this long. One call then waits only once.
_NO_WAIT_SECONDS = 1.0
_MAX_LOG_BYTES = 4_000_000
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

# Open the file, a copy of it in memory, or an empty database in memory.
OpenMode = Literal["disk", "copy", "blank"]


class Damaged(Broken):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged. Run `moorline doctor --fix`.")


def is_damage(error: BaseException) -> bool:
    """Return True if this error can mean that a database file is damaged."""
    # SQLite checks the structure of its pages, not the values in them: those fail when they are decoded.
    garbled = isinstance(error, sqlite3.OperationalError) and str(error).startswith("Could not decode")
    return garbled or sqlite_code(error) in _DAMAGE or isinstance(error, Damaged | json.JSONDecodeError)


def open_read_only(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True))


def is_damaged(path: Path) -> bool:
    """Return True if SQLite's own check finds damage in this file."""
    try:
        with open_read_only(path) as connection:
            return bool(connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok")
    except sqlite3.DatabaseError as error:
        return is_damage(error)


class Database:
    """One connection, for one thread at a time. Statements commit at once unless in `transaction()`.

    Where the folder cannot be written, as in an agent's sandbox, it works on a copy in memory, so
    reading goes on; `require_durable` guards the writes that must last.
    """

    def __init__(
        self, path: Path, *, disposable: bool, wait: float = WAIT_SECONDS, mode: OpenMode = "disk"
    ) -> None:
        self.path = path
        self.disposable = disposable
        self._wait = wait
        self._no_wait_until = 0.0
        self._steps: dict[str, Sequence[str]] = {}
        self.reopen(mode)

    def reopen(self, mode: OpenMode = "disk") -> None:
        """Connect again, with the same tables, so that code which holds this object can go on using it."""
        self.close()
        try:
            self._open(mode)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            if not self.disposable:
                self.close()
                raise Damaged(self.path) from error
            self._open("disk" if self._delete() else "blank")

    def renew(self) -> None:
        """Delete the database, and open an empty one."""
        self.reopen("disk" if self._delete() else "blank")

    def _delete(self) -> bool:
        """Return False if the folder is read-only, or on Windows if another process has the file open."""
        self.close()
        try:
            for ending in ("", "-wal", "-shm"):
                Path(f"{self.path}{ending}").unlink(missing_ok=True)
        except OSError:
            return False
        return True

    def _open(self, mode: OpenMode) -> None:
        self._expires = time.monotonic() + (_COPY_SECONDS if mode == "disk" else float("inf"))
        self.durable = mode == "disk" and self._open_file()
        if not self.durable:
            self.close()
            self.connection = self._connect(":memory:")
            if mode != "blank":
                self._copy_file()
            self._prepare()

    def _open_file(self) -> bool:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)  # It holds private memories; SQLite's log takes the same mode.
            if not os.access(self.path, os.W_OK):
                return False
            self._inode = self.path.stat().st_ino
            self.connection = self._connect(self.path)
            self._prepare()
        except (OSError, sqlite3.OperationalError) as error:
            if not isinstance(error, OSError) and not has_no_room(error):
                raise
            return False
        return True

    def _connect(self, target: Path | str) -> sqlite3.Connection:
        return sqlite3.connect(
            target,
            timeout=self._wait,
            isolation_level=None,
            check_same_thread=False,
            uri=isinstance(target, str),
        )

    def _copy_file(self) -> None:
        # `ro` also sees a running writer's log; `immutable` serves where no log can be opened.
        for access in ("mode=ro", "immutable=1"):
            try:
                with closing(self._connect(f"{self.path.as_uri()}?{access}")) as original:
                    original.execute("SELECT count(*) FROM sqlite_master")
                    original.backup(self.connection)
                return
            except sqlite3.OperationalError:
                continue

    def _prepare(self) -> None:
        deadline = time.monotonic() + self._wait
        while True:
            try:
                self.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                # SQLite does not wait for this one lock, which racing first users compete for.
                if not is_busy(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        self.execute("PRAGMA synchronous = NORMAL")
        if not self.disposable:
            self.execute("PRAGMA wal_autocheckpoint = 0")  # See `_checkpoint`.
            self.execute("PRAGMA journal_size_limit = 0")
        self.execute("CREATE TABLE IF NOT EXISTS schema_versions (part TEXT PRIMARY KEY, version INTEGER)")
        self._versions: dict[str, int] = dict(self.execute("SELECT part, version FROM schema_versions"))
        for part, steps in self._steps.items():
            self.migrate(part, steps)

    def execute(self, sql: str, parameters: Sequence[Any] | dict[str, Any] = ()) -> sqlite3.Cursor:
        if self._no_wait_until and time.monotonic() > self._no_wait_until:
            self._no_wait_until = 0.0
            self.connection.execute(f"PRAGMA busy_timeout = {self._wait * 1000:.0f}")
        return self.connection.execute(sql, parameters)

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.transaction():
            self.connection.executemany(sql, rows)

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        rows = self.execute(sql, parameters).fetchmany(1)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock, and commit everything or nothing. A nested transaction joins the outer one."""
        if self.connection.in_transaction:
            yield
            return
        versions = dict(self._versions)
        if self.durable and not self.disposable:
            self._checkpoint()
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.connection.commit()
        except BaseException:
            self.connection.rollback()
            self._versions = versions
            raise

    def _checkpoint(self) -> None:
        """Copy a long log into the database file. The next write then starts a new log.

        In SQLite before 3.51.3, a checkpoint that starts while another connection commits can lose that
        commit and corrupt the file (sqlite.org/wal.html, "The WAL-Reset Bug"). SQLite's automatic checkpoints
        take no write lock, so they are off, and this one runs while nobody else can commit. A second
        connection holds the lock, as SQLite refuses a checkpoint inside a transaction.
        """
        with suppress(sqlite3.Error):  # The next transaction tries again.
            if self.log_bytes() > _MAX_LOG_BYTES:
                with closing(sqlite3.connect(self.path, timeout=0, isolation_level=None)) as lock:
                    lock.execute("BEGIN IMMEDIATE")
                    self.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def log_bytes(self) -> int:
        """Return the size of the write-ahead log."""
        try:
            return os.stat(f"{self.path}-wal").st_size
        except OSError:
            return 0

    def try_write(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Write counts or cache entries. A full, read-only or busy disk must not fail the caller's work."""
        self.try_transaction(lambda: self.executemany(sql, rows))

    def try_transaction(self, write: Callable[[], None]) -> None:
        """Call `write` in a transaction, or do without it if the disk is full, read-only or busy."""
        joined = self.connection.in_transaction
        try:
            with self.transaction():
                write()
        except sqlite3.OperationalError as error:
            # A full disk can make SQLite undo the caller's whole transaction, which the caller must hear of.
            if not (has_no_room(error) or is_busy(error)) or joined != self.connection.in_transaction:
                raise
            if is_busy(error):
                self.execute("PRAGMA busy_timeout = 0")
                self._no_wait_until = time.monotonic() + _NO_WAIT_SECONDS

    def apply(self, schema: Schema) -> "Database":
        """Create or upgrade the tables of `schema`, and return this database."""
        return self.migrate(schema.part, schema.steps)

    def migrate(self, part: str, steps: Sequence[str]) -> "Database":
        """Bring a group of tables up to date. `steps` are SQL scripts, and are only ever appended to."""
        self._steps[part] = steps
        if self._versions.get(part) == len(steps):
            return self
        with self.transaction():
            version = self.value("SELECT version FROM schema_versions WHERE part = ?", [part]) or 0
            if version > len(steps):
                raise Refused(f"{self.path} was written by a newer Moorline. Upgrade Moorline to open it.")
            for step in steps[version:]:
                for statement in _statements(step):
                    self.execute(statement)
            self.execute("INSERT OR REPLACE INTO schema_versions VALUES (?, ?)", [part, len(steps)])
            self._versions[part] = len(steps)
        return self

    def prune(self, table: str, column: str, older_than: float, dry_run: bool) -> int:
        """Delete the rows whose time in `column` is over `older_than` seconds ago, and return their number."""
        if older_than < 0:
            raise Refused("An age cannot be negative.")
        old, cutoff = f"FROM {table} WHERE {column} <= ?", [clock.now(-min(older_than, time.time()))]
        if dry_run:
            return int(self.value(f"SELECT count(*) {old}", cutoff))
        self.require_durable()
        return self.execute(f"DELETE {old}", cutoff).rowcount

    def is_detached(self) -> bool:
        """Return True if the file was deleted or replaced, or if this is an old copy in memory."""
        if not self.durable:
            return not self.disposable and time.monotonic() > self._expires
        try:
            return self.path.stat().st_ino != self._inode
        except OSError:
            return True

    def require_durable(self) -> None:
        """Refuse a write that would only reach a copy in memory."""
        if not self.durable:
            raise Refused(f"Cannot write in {self.path.parent}: it is read-only or full. Nothing was saved.")

    def close(self) -> None:
        if hasattr(self, "connection"):
            self.connection.close()


def _statements(script: str) -> Iterator[str]:
    # `executescript` would commit the migration's transaction halfway.
    statement = ""
    for piece in script.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
