"""Turns documents into the rows that the index holds for them, and rows back into memories."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from moorline.base.files import digest
from moorline.memory._backends import Backend
from moorline.memory.file_format import read_memory
from moorline.memory.model import (
    GUARD_KEY,
    KNOWLEDGE,
    PROMOTED_KEY,
    WORKING,
    Anchor,
    Memory,
    content_hash,
    short_id,
    unusable,
)
from moorline.memory.verdicts import MENTIONED
from moorline.mentions.assumptions import Assumption
from moorline.storage.database import Database

DOCUMENTS_PER_TRANSACTION = 250
# Stands in for the bytes of a file that we may not read. It could hold a guard, so it counts as one.
_UNREADABLE = f"{GUARD_KEY}: (unreadable)".encode()
# The columns of each table that holds a part of a memory, besides `key`.
_COLUMNS = {
    "memories": (
        "tier, id, stamp, handle, content, type, status, importance, created, broken, conditional, guarded, digest"
    ),
    "memory_records": "record",
    "memory_anchors": "path, name, fingerprint, members, calls, reads",
    "memory_assumptions": "assumption",
    "memory_tags": "tag",
}
_to_json = json.JSONEncoder(check_circular=False).encode

# The rows of one memory, by table. They lack the key, which is chosen when they are inserted.
IndexRows = dict[str, list[tuple[Any, ...]]]


def read(backend: Backend, id: str) -> bytes | None:
    """Return a document's bytes for `parsed`, or None if it is gone."""
    try:
        return backend.read(id)
    except PermissionError:
        return _UNREADABLE


def parsed(tier: str, id: str, data: bytes) -> Memory:
    if data is _UNREADABLE:
        return unusable(id, tier, data, "you have no permission to read it. Change its permissions")
    return read_memory(id, tier, data)


def add_new(db: Database, backend: Backend, tier: str, versions: dict[str, int]) -> None:
    """Index those of the documents that the index lacks, and list them as unsearched.

    `versions` are from a scan, by id. Should a file have changed since, the next scan reads it again.
    The documents are parsed before the write lock is taken, so that several processes can share the work.
    """
    new = {}
    for id in _not_indexed(db, tier, list(versions)):
        data = read(backend, id)
        if data is not None:
            new[id] = rows_of(parsed(tier, id, data), versions[id])
    if new:
        with db.transaction():
            keys = insert(db, [new[id] for id in _not_indexed(db, tier, list(new))])
            db.executemany("INSERT INTO unsearched_memories VALUES (?)", ([key] for key in keys))


def renew_versions(db: Database, backend: Backend, tier: str, ids: list[str]) -> list[str]:
    """Record the new version of each document whose bytes are as indexed, and return the ids of the others.

    In a new worktree, whose index is a copy, that is nearly all of them. The caller holds a transaction.
    """
    sql = """SELECT memories.id, memories.key, digest
        FROM json_each(?) CROSS JOIN memories ON memories.id = value AND tier = ?"""
    unchanged = {}
    for id, key, indexed_digest in db.execute(sql, [json.dumps(ids), tier]).fetchall():
        version = backend.document_version(id)
        data = read(backend, id)
        if data is not None and digest(data) == indexed_digest:
            unchanged[id] = (version, key)
    db.executemany("UPDATE memories SET stamp = ? WHERE key = ?", unchanged.values())
    return [id for id in ids if id not in unchanged]


def _not_indexed(db: Database, tier: str, ids: list[str]) -> list[str]:
    sql = "SELECT memories.id FROM json_each(?) CROSS JOIN memories ON memories.id = value AND tier = ?"
    indexed = {id for (id,) in db.execute(sql, [json.dumps(ids), tier])}
    return [id for id in ids if id not in indexed]


def rows_of(memory: Memory, version: int) -> IndexRows:
    """Return the rows for a memory whose document has this version."""
    summary = (
        memory.tier,
        memory.id,
        version,
        short_id(memory.id),
        content_hash(memory.type, memory.text),
        memory.type,
        memory.status,
        memory.importance,
        memory.created,
        bool(memory.problem),
        _is_conditional(memory),
        GUARD_KEY in memory.fields,
        memory.digest,
    )
    return {
        "memories": [summary],
        "memory_records": [(_to_json(memory),)],
        "memory_anchors": _anchor_rows(memory),
        "memory_assumptions": [(_to_json(assumption),) for assumption in memory.assumptions],
        "memory_tags": [(tag,) for tag in {tag.casefold() for tag in memory.tags}],
    }


def insert(db: Database, memories: Sequence[IndexRows]) -> range:
    """Insert the rows of these memories inside the caller's transaction, and return their keys."""
    last_used = db.value("SELECT seq FROM sqlite_sequence WHERE name = 'memories'") or 0
    keys = range(last_used + 1, last_used + 1 + len(memories))
    for table, columns in _COLUMNS.items():
        rows = [(key, *row) for key, memory in zip(keys, memories, strict=True) for row in memory[table]]
        if rows:
            placeholders = ", ".join("?" * len(rows[0]))
            db.executemany(f"INSERT INTO {table} (key, {columns}) VALUES ({placeholders})", rows)
    return keys


def delete(db: Database, key: int) -> None:
    for table in (*_COLUMNS, "unsearched_memories"):
        db.execute(f"DELETE FROM {table} WHERE key = ?", [key])


def memory_from(record: str) -> Memory:
    """Rebuild a memory from JSON, in which its tuples became lists."""
    memory = Memory._make(json.loads(record))
    return memory._replace(
        tags=tuple(memory.tags),
        anchors=tuple(map(Anchor._make, memory.anchors)),
        assumptions=tuple(map(assumption_from, memory.assumptions)),
        proofs=tuple(map(Anchor._make, memory.proofs)),
    )


def assumption_from(fields: Iterable[object]) -> Assumption:
    assumption = Assumption._make(fields)
    return assumption._replace(values=tuple(assumption.values))


def _anchor_rows(memory: Memory) -> list[tuple[Any, ...]]:
    """Return a row for each anchor, and one for each other path that the memory mentions."""
    rows: list[tuple[Any, ...]] = [
        (each.path, each.name, "" if each.lines else each.fingerprint, each.members, each.calls, each.reads)
        for each in memory.anchors
    ]
    for path in dict.fromkeys(path for each in memory.assumptions for path in each.subjects):
        if all(path != anchor.path for anchor in memory.anchors):
            rows.append((path, "", MENTIONED, None, None, None))
    return rows


def _is_conditional(memory: Memory) -> bool:
    is_promoted = memory.tier == KNOWLEDGE and PROMOTED_KEY in memory.fields
    has_link = any(anchor.link for anchor in memory.anchors)
    return bool(memory.problem or memory.stale_after or memory.tier == WORKING or is_promoted or has_link)
