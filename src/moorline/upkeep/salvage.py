"""Replaces a damaged `state.db` with a new one that holds every row that can still be read."""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from moorline.base.errors import Refused
from moorline.storage import tables
from moorline.storage.database import Database

_SCHEMAS = {schema.part: schema for schema in tables.SCHEMAS if schema.database == tables.STATE_DB}
_HEADER_BYTES = 100
# A table is given up after this many row numbers in a row lead to damaged pages.
_MAX_SKIPPED_ROWS = 50_000
# The text keys are short ids, so a search can start again at each of these.
_KEY_PREFIXES = [f"{number:02x}" for number in range(0x100)]
# Python cannot decode an error message that quotes damaged text.
_UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError)


_Key = int | str


class _Row(NamedTuple):
    key: _Key
    values: dict[str, Any]


class Salvaged(NamedTuple):
    damaged_file: Path
    rows: dict[str, int]  # How many rows were recovered, for each table that has some.
    incomplete: list[str]  # The tables that could not be read in full.
    tables_lost: bool  # The list of tables is damaged too, so whole tables may be missing.


def salvage(path: Path) -> Salvaged:
    """Replace the database at `path`, and keep the damaged file beside it. An error changes nothing."""
    kept = path.with_name(f"{path.name}.damaged-{time.time_ns() // 1_000_000}")
    with TemporaryDirectory(dir=path.parent, prefix="salvage-") as folder:
        # Reading a database can write to it, so read a copy.
        copy, new_file = Path(folder, "old.db"), Path(folder, "new.db")
        _copy_database(path, copy)
        with closing(Database(new_file, disposable=False)) as new:
            with closing(_open_damaged(copy)) as old, new.transaction():
                result = _Recovery(old, new).run(kept)
            for schema in _SCHEMAS.values():
                new.apply(schema)
        _copy_database(path, kept)
        for ending in ("-wal", "-shm"):
            Path(f"{path}{ending}").unlink(missing_ok=True)
        os.replace(new_file, path)
    return result


def _copy_database(source: Path, target: Path) -> None:
    shutil.copy(source, target)
    with suppress(FileNotFoundError):
        shutil.copy(f"{source}-wal", f"{target}-wal")


def _open_damaged(path: Path) -> sqlite3.Connection:
    """Open a damaged database. If SQLite refuses it, try again with a new header."""
    connection = _connect(path)
    try:
        connection.execute("SELECT name FROM sqlite_master LIMIT 1").fetchall()
        return connection
    except _UNREADABLE:
        connection.close()
    template = path.with_name("empty.db")
    Database(template, disposable=True).close()
    header = bytearray(template.read_bytes()[:_HEADER_BYTES])
    header[28:32] = bytes(4)  # Without a page count, SQLite goes by the size of the file.
    with path.open("r+b") as file:
        file.write(header)
    return _connect(path)


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path)
    with suppress(*_UNREADABLE):
        # Otherwise SQLite reads nothing at all from a file that is cut short, or whose schema is damaged.
        connection.execute("PRAGMA writable_schema = ON")
    return connection


class _Recovery:
    def __init__(self, old: sqlite3.Connection, new: Database) -> None:
        self._old = old
        self._new = new
        self._incomplete: set[str] = set()

    def run(self, damaged_file: Path) -> Salvaged:
        definitions = {
            row["name"]: row["sql"]
            for row in self._rows("sqlite_master")
            if row["type"] == "table" and not str(row["name"]).startswith("sqlite_")
        }
        self._create_tables(definitions)
        counts = {table: self._copy(table) for table in definitions if table != "schema_versions"}
        return Salvaged(
            damaged_file,
            rows={table: count for table, count in counts.items() if count},
            incomplete=sorted(self._incomplete - {"sqlite_master", "schema_versions"}),
            tables_lost="sqlite_master" in self._incomplete,
        )

    def _create_tables(self, definitions: dict[str, str]) -> None:
        """Create Moorline's tables in the version that the old file has, and any others as they were."""
        versions = {row["part"]: row["version"] for row in self._rows("schema_versions")}
        for part, schema in _SCHEMAS.items():
            version = versions.pop(part, None)
            if isinstance(version, int) and version > len(schema.steps):
                raise Refused("The damaged database is from a newer Moorline. Upgrade Moorline to repair it.")
            self._new.migrate(part, schema.steps[:version] if isinstance(version, int) else schema.steps)
        for sql in definitions.values():
            with suppress(sqlite3.OperationalError):  # It exists already, or its definition is damaged.
                self._new.execute(sql)
        self._new.executemany("INSERT OR IGNORE INTO schema_versions VALUES (?, ?)", versions.items())

    def _copy(self, table: str) -> int:
        copied = 0
        for row in self._rows(table):
            columns, marks = ", ".join(map(_quoted, row)), ", ".join("?" * len(row))
            try:
                self._new.execute(
                    f"INSERT INTO {_quoted(table)} ({columns}) VALUES ({marks})", [*row.values()]
                )
                copied += 1
            except sqlite3.IntegrityError:
                self._incomplete.add(table)
        return copied

    def _rows(self, table: str) -> Iterator[dict[str, Any]]:
        """Yield each readable row. A scan would end at the first damaged page, so each row is looked up."""
        key = self._key_column(table)
        if key is None:
            self._incomplete.add(table)
            return
        start: _Key | None = 0 if key == "rowid" else ""
        last: _Key | None = None
        skipped = 0
        while start is not None and skipped < _MAX_SKIPPED_ROWS:
            try:
                row = self._neighbour(table, key, ">=", start)
            except _UNREADABLE:
                self._incomplete.add(table)
                start, skipped = _next_start(start), skipped + 1
                continue
            if row is None:
                return
            if skipped:
                yield from self._rows_between(table, key, last, row.key)
            yield row.values
            last, skipped = row.key, 0
            start = last + 1 if isinstance(last, int) else f"{last}\0"

    def _rows_between(self, table: str, key: str, low: _Key | None, high: _Key) -> Iterator[dict[str, Any]]:
        """Walk back from `high` to the damage, since the search may have jumped over readable rows."""
        with suppress(*_UNREADABLE):
            row = self._neighbour(table, key, "<", high)
            while row and row.key != low:
                yield row.values
                row = self._neighbour(table, key, "<", row.key)

    def _neighbour(self, table: str, key: str, operator: str, bound: Any) -> _Row | None:
        """Return the nearest row whose key is `>=` or `<` the bound."""
        is_forward = operator == ">="
        order = key if is_forward else f"{key} DESC"
        sql = f"SELECT {key}, * FROM {_quoted(table)} WHERE {key} {operator} ? ORDER BY {order} LIMIT 1"
        cursor = self._old.execute(sql, [bound])
        found = cursor.fetchone()
        if found is None:
            return None
        found_key, *values = found
        if type(found_key) is not type(bound) or (found_key >= bound) != is_forward:
            raise sqlite3.DatabaseError("The rows are out of order.")
        columns = [name for name, *_ in cursor.description[1:]]
        return _Row(found_key, dict(zip(columns, values, strict=True)))

    def _key_column(self, table: str) -> str | None:
        """Return the column that orders the table on disk, or None if the table cannot be opened."""
        with suppress(*_UNREADABLE):
            self._old.execute(f"SELECT rowid FROM {_quoted(table)} LIMIT 0")
            return "rowid"
        with suppress(*_UNREADABLE):
            for (name,) in self._old.execute("SELECT name FROM pragma_table_info(?) WHERE pk = 1", [table]):
                return _quoted(name)
        return None


def _next_start(start: _Key) -> _Key | None:
    if isinstance(start, int):
        return start + 1
    return next((prefix for prefix in _KEY_PREFIXES if prefix > start), None)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
