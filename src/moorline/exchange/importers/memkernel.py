"""MemKernel's store: a Chroma database, of which only the metadata table is read."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import Any

from moorline.base.errors import Broken
from moorline.exchange.source import ImportSource
from moorline.exchange.values import Found, ImportedEntry, LeftOut
from moorline.memory.file_format import clean_tags
from moorline.memory.model import FACTS, IMPORTANCE_KEY, LIFETIMES

_TEXT = "chroma:document"


def _database(source: ImportSource) -> Path:
    return source.path / "chroma.sqlite3" if source.path.is_dir() else source.path


def recognises(source: ImportSource) -> bool:
    return _database(source).suffix == ".sqlite3" and _database(source).is_file()


def read(source: ImportSource) -> Iterator[Found]:
    records = _records(_database(source))
    ours = source.workspace.root.name
    projects = {record.get("project_id") for record in records.values()}
    bodies = defaultdict(list)
    for record in records.values():
        if record.get("document_part") and not record.get("parent_ref"):
            bodies[record["document_id"]].append((record["document_part"], record[_TEXT]))
    skipped: Counter[str] = Counter()
    for number, record in records.items():
        if ours in projects and record.get("project_id") != ours:
            skipped["they belong to other projects"] += 1
        elif record.get("parent_ref") or record.get("document_part"):
            skipped["they are chunks of other records"] += 1
        elif record.get("superseded_by"):
            skipped["they are superseded"] += 1
        else:
            whole = "".join(text for _, text in sorted(bodies[record.get("document_id")]))
            tags = [record.get("project_id", "")] if len(projects) > 1 and ours not in projects else []
            yield _entry(source, f"record {number}", record, whole or record.get(_TEXT, ""), tags)
    yield from (LeftOut(f"{count:,} of the records", reason) for reason, count in skipped.items())


def _entry(
    source: ImportSource, name: str, record: dict[str, Any], text: str, tags: list[str]
) -> ImportedEntry:
    type, path = record.get("type", ""), record.get("source", "")
    code = source.code(path) if type in ("code", "document") else None
    # These hold a copy of their file, which shows whether that has changed.
    is_same = " ".join(text.split()) in " ".join((code or b"").decode(errors="replace").split())
    return ImportedEntry(
        name,
        type if type in (*FACTS, *LIFETIMES) else "fact",
        text,
        tags=[*clean_tags(record.get("tags", "")), *tags],
        created=record.get("timestamp", ""),
        fields={IMPORTANCE_KEY: record.get("importance"), "sources": path and [{"resource": path}]},
        cites=[path] if is_same else [],
        hashes={path: sha256(code or b"").hexdigest()} if is_same else {},
        changed=[path] if code is not None and not is_same else [],
    )


def _records(path: Path) -> dict[int, dict[str, Any]]:
    records: dict[int, dict[str, Any]] = defaultdict(dict)
    if path.is_symlink():
        raise Broken(f"{path} is a link. Name the store itself.")
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as store:
            # A view of that name could run any query.
            if not store.execute(
                "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'embedding_metadata'"
            ).fetchone():
                raise sqlite3.DatabaseError("it has no table of records")
            value = "coalesce(string_value, int_value, float_value, bool_value)"
            for number, key, given in store.execute(
                f"SELECT id, key, {value} FROM embedding_metadata ORDER BY id"
            ):
                records[number][key] = given
    except sqlite3.DatabaseError as error:
        raise Broken(
            f"{path} is not a MemKernel store: {error}. Name the folder that holds chroma.sqlite3."
        ) from None
    return records
