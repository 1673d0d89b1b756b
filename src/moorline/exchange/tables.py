"""The tables of `state.db` as plain rows. A backup holds no SQL: its rows go into tables that we make."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from moorline.base.errors import Broken, Refused
from moorline.base.redaction import redact
from moorline.exchange.source import cleaned
from moorline.memory import proposals
from moorline.memory.file_format import read_memory
from moorline.memory.model import STANDING, TIERS
from moorline.memory.paths import is_plain_path
from moorline.storage.database import Database
from moorline.storage.tables import BACKED_UP

_SCHEMAS = {schema.part: schema for schema in BACKED_UP}
_IDENTITY = {table: columns for schema in BACKED_UP for table, columns in schema.identity.items()}
VERSIONS = {schema.part: len(schema.steps) for schema in BACKED_UP}

Rows = list[dict[str, Any]]
Tables = dict[str, Rows]


def dump(state: Database) -> Tables:
    """Return the rows of every table that is backed up."""
    with _scratch(VERSIONS) as scratch, _with_tables(state).transaction():
        return {table: _rows(state, table) for table in _table_names(scratch)}


def upgraded(tables: Tables, versions: Mapping[str, int]) -> Tables:
    """Return a backup's rows in the current tables' form, by running the usual migrations on them."""
    if any(version > VERSIONS.get(part, 0) for part, version in versions.items()):
        raise Refused("That backup was written by a newer Moorline. Upgrade Moorline to open it.")
    try:
        with _scratch(versions) as scratch, scratch.transaction():
            for table in _table_names(scratch):
                _insert(scratch, table, tables.get(table, []), "ABORT")
            return redacted({table: _rows(scratch, table) for table in _table_names(_with_tables(scratch))})
    except (sqlite3.Error, OverflowError) as error:
        raise Broken(f"That backup's state is damaged: {error}. Use another backup.") from None


def missing(state: Database, tables: Tables) -> Tables:
    """Return the rows that are not here yet. A row that is here under the same key is kept."""
    absent = {}
    _with_tables(state)
    for table, rows in tables.items():
        key = _IDENTITY.get(table) or _key(state, table)
        here = set(state.execute(f"SELECT {', '.join(key)} FROM {table}"))
        absent[table] = [row for row in rows if tuple(row[column] for column in key) not in here]
    return {table: rows for table, rows in absent.items() if rows}


def count(state: Database, table: str) -> int:
    return int(_with_tables(state).value(f"SELECT count(*) FROM {table}"))


def load(state: Database, tables: Tables, *, replace: bool = False) -> None:
    state.require_durable()
    with _with_tables(state).transaction():
        for table in tables if replace else ():
            state.execute(f"DELETE FROM {table}")
        for table, rows in tables.items():
            _insert(state, table, rows, "IGNORE")


@contextmanager
def _scratch(versions: Mapping[str, int]) -> Iterator[Database]:
    """Open a temporary database whose tables have the given versions."""
    with (
        TemporaryDirectory() as folder,
        closing(Database(Path(folder, "state.db"), disposable=True)) as scratch,
    ):
        for part, version in versions.items():
            scratch.migrate(part, _SCHEMAS[part].steps[:version])
        yield scratch


def _with_tables(database: Database) -> Database:
    for schema in BACKED_UP:
        database.apply(schema)
    return database


def _table_names(database: Database) -> list[str]:
    sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY rowid"
    return [name for (name,) in database.execute(sql) if name != "schema_versions"]


def _columns(database: Database, table: str, condition: str = "1") -> list[str]:
    """Return a table's columns, except a row number, which means nothing in another database."""
    sql = f"SELECT name FROM pragma_table_info(?) WHERE NOT (pk AND type = 'INTEGER') AND {condition}"
    return [name for (name,) in database.execute(sql, [table])]


def _key(database: Database, table: str) -> list[str]:
    return _columns(database, table, "pk") or _columns(database, table)


def _insert(database: Database, table: str, rows: Rows, on_conflict: str) -> None:
    columns = _columns(database, table)
    sql = f"INSERT OR {on_conflict} INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    database.executemany(sql, ([row[column] for column in columns] for row in rows))


def _rows(database: Database, table: str) -> Rows:
    columns = _columns(database, table)
    rows = database.execute(f"SELECT {', '.join(columns)} FROM {table} NOT INDEXED")
    return [dict(zip(columns, row, strict=True)) for row in rows]


def redacted(tables: Tables) -> Tables:
    redacted_value = lru_cache(maxsize=None, typed=True)(_redacted_value)  # A log repeats most of its values.
    return {
        table: [{column: redacted_value(column, value) for column, value in row.items()} for row in rows]
        for table, rows in tables.items()
    }


def _redacted_value(column: str, value: Any) -> Any:
    if column == "revisions":
        revisions = map(proposals.Revision._make, json.loads(value))
        return json.dumps([_redacted_revision(revision) for revision in revisions])
    if column == "document":
        if read_memory("", "", value.encode()).type in STANDING:
            raise Broken(
                "The backup has a rule in working memory, where no preview shows it. Use another backup."
            )
        return _redacted_document(value)
    if column == "files":
        return json.dumps([(str(name), str(encoded)) for name, encoded in json.loads(value)])
    return redact(value) if isinstance(value, str) else value


def _redacted_revision(revision: proposals.Revision) -> proposals.Revision:
    if revision.tier not in TIERS or not is_plain_path(revision.id):
        raise Broken(
            f"A proposal names {redact(revision.id)!r}, which is outside memory. Use another backup."
        )
    return revision._replace(after=revision.after and _redacted_document(revision.after))


def _redacted_document(text: str) -> str:
    return cleaned("document.md", text.encode()).decode()
