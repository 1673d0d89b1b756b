"""Keeps the result of a verification in a record file of its own, beside the memory's file.

Two branches that rewrote the stamps of one file would conflict wherever Moorline's merge driver does not run.
Two new files never conflict. The rest of Moorline sees one document, with the records laid over the file.
"""

import hashlib
import os
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from moorline.base.errors import Refused
from moorline.base.files import digest, read_bytes, write_atomically
from moorline.code.sources import Source
from moorline.memory import frontmatter
from moorline.memory.file_format import as_list, latest_by_actor, memory_at, read_memory
from moorline.memory.model import (
    ANCHORS_KEY,
    ASSUMES_KEY,
    CONCURRENT_KEY,
    DRAFT,
    PROJECT,
    PROOF_KEY,
    STABLE,
    Memory,
)
from moorline.memory.paths import (
    RECORDS_FOLDER,
    RECORDS_SUBFOLDER,
    id_at,
    id_of_record,
    is_memory_path,
    record_name,
    record_prefix,
)

_STAMP_KEYS = (ANCHORS_KEY, ASSUMES_KEY, PROOF_KEY)
# A record holds these keys in place of the memory's file.
_RECORDED_KEYS = (*_STAMP_KEYS, CONCURRENT_KEY, "verified")
_WORDING_KEY = "wording"  # A hash of the words that were verified.
_REPLACES_KEY = "replaces"  # A hash of the stamps that the memory's file had.
_PADDING_NOTE = "The next line stops git from taking this file for a renamed record, which could conflict."
_HASH_LENGTH = 12
_MAX_NAME_BYTES = 200


class _StoredForm(NamedTuple):
    """A document as it is divided between the memory's file and a record."""

    file: bytes
    record: bytes | None = None


def combined(file: bytes, records: Sequence[bytes]) -> bytes:
    """Return the document that a memory's file and its records make together.

    A record counts only for the words that it verified. After a merge several may count. The latest then
    gives the stamps, and the anchors of the others are listed under `CONCURRENT_KEY`.
    """
    return _combined(file, tuple(records)) if records else file


@lru_cache(maxsize=2048)
def _combined(file: bytes, records: tuple[bytes, ...]) -> bytes:
    memory = read_memory("", PROJECT, file)
    if memory.problem:
        return file
    wording = _wording_hash(memory)
    sides = [fields for fields in map(_fields_of, records) if fields.get(_WORDING_KEY) == wording]
    if not sides:
        return file
    is_draft = any(side.get("status") == DRAFT for side in sides)
    sides.sort(key=_last_verified, reverse=True)
    if all(side.get(_REPLACES_KEY) != _stamps_hash(memory) for side in sides):
        # The file's own stamps changed meanwhile: by hand, on another branch, or through an older Moorline.
        sides.insert(0, memory.fields)

    changes = {key: sides[0].get(key) for key in _RECORDED_KEYS}
    if len(sides) > 1:
        others = [as_list(side.get(ANCHORS_KEY)) for side in sides[1:]]
        earlier = [stamps for side in sides for stamps in as_list(side.get(CONCURRENT_KEY))]
        changes[CONCURRENT_KEY] = list(filter(None, [*others, *earlier])) or None
        changes[ASSUMES_KEY] = _merged_assumptions(memory, sides) or None
        events = [event for side in sides for event in as_list(side.get("verified"))]
        changes["verified"] = latest_by_actor(events) or None
    if is_draft and memory.status == STABLE:
        changes["status"] = DRAFT
    return _with_values(file, memory, changes)


def save(folder: Path, id: str, document: str, *, is_verification: bool) -> None:
    """Write a document into a project's memory folder, in place of the memory's file and records."""
    if (folder / RECORDS_SUBFOLDER).is_symlink():
        raise Refused(f"{RECORDS_FOLDER} is a link. Make it a plain folder.")
    path = folder / f"{id}.md"
    old_records = _records_on_disk(folder, id)
    stored = None if path.is_symlink() else read_bytes(path)
    form = _StoredForm(document.encode())
    if stored and (is_verification or old_records) and len(record_prefix(id).encode()) <= _MAX_NAME_BYTES:
        form = _divided(stored, form.file)
    # In this order, a process that is killed leaves the old verification, the new one, or both.
    new_record = None
    if form.record:
        new_record = folder / RECORDS_SUBFOLDER / record_name(id, digest(form.record, _HASH_LENGTH))
        write_atomically(new_record, form.record)
    if form.file != stored:
        write_atomically(path, form.file)
    for old_record in old_records:
        if old_record != new_record:
            old_record.unlink(missing_ok=True)


def read_from_disk(folder: Path, id: str) -> bytes | None:
    """Return a document of a project's memory folder, or None if its file is absent or is a link."""
    path = folder / f"{id}.md"
    file = None if path.is_symlink() else read_bytes(path)
    return file and combined(file, [read_bytes(record) or b"" for record in _records_on_disk(folder, id)])


def delete_records(folder: Path, id: str) -> None:
    for record in _records_on_disk(folder, id):
        record.unlink(missing_ok=True)


def names_on_disk(folder: Path) -> list[str]:
    """List the records' folder inside a memory folder. A link in its place is not followed."""
    records = folder / RECORDS_SUBFOLDER
    try:
        return [] if records.is_symlink() else os.listdir(records)
    except (FileNotFoundError, NotADirectoryError):
        return []


def names_by_id(names: Iterable[str]) -> dict[str, list[str]]:
    """Group the names of records, in order, by the id of their memory. Other names are left out."""
    grouped: dict[str, list[str]] = {}
    for name in sorted(names):
        id = id_of_record(name)
        if id:
            grouped.setdefault(id, []).append(name)
    return grouped


def document_in(source: Source, path: str) -> bytes | None:
    """Return the document of the project memory at this path in a commit, the staged files or a checkout."""
    file = source.read(path)
    if file is None or not is_memory_path(path):
        return None
    names = _names_of(id_at(path), source.entries(RECORDS_FOLDER))
    return combined(file, [source.read(f"{RECORDS_FOLDER}/{name}") or b"" for name in names])


def memory_in(source: Source, path: str) -> Memory | None:
    """Parse `document_in`. Return None if there is no project memory at this path."""
    return memory_at(path, document_in(source, path))


def folded(files: Mapping[str, bytes], prefix: str = "") -> dict[str, bytes]:
    """Return a copy of a memory folder, whose names start with `prefix`, with each record put into its memory."""
    records_prefix = f"{prefix}{RECORDS_SUBFOLDER}/"
    names = (name.removeprefix(records_prefix) for name in files if name.startswith(records_prefix))
    result = dict(files)
    for id, own_names in names_by_id(names).items():
        records = [result.pop(records_prefix + name) for name in own_names]
        path = f"{prefix}{id}.md"
        if path in result:
            result[path] = combined(result[path], records)
    return result


def _records_on_disk(folder: Path, id: str) -> list[Path]:
    return [folder / RECORDS_SUBFOLDER / name for name in _names_of(id, names_on_disk(folder))]


def _names_of(id: str, names: Iterable[str]) -> list[str]:
    start = record_prefix(id)
    return names_by_id(name for name in names if name.startswith(start)).get(id, [])


def _divided(stored: bytes, document: bytes) -> _StoredForm:
    """Put a document's stamps in a record, unless it says something else than the stored file, or of other code."""
    old, new = read_memory("", PROJECT, stored), read_memory("", PROJECT, document)
    if old.problem or _wording_hash(old) != _wording_hash(new) or _subjects(old) != _subjects(new):
        return _StoredForm(document)
    keys = [*_RECORDED_KEYS]
    if all(old.fields.get(key) == new.fields.get(key) for key in keys):
        return _StoredForm(document)
    if (old.status, new.status) == (STABLE, DRAFT):
        keys.append("status")  # Only the verification waits for review.

    def without_recorded(memory: Memory) -> tuple[str, dict[str, Any]]:
        return memory.text, {key: value for key, value in memory.fields.items() if key not in keys}

    file = stored
    if without_recorded(old) != without_recorded(new):
        file = _with_values(document, new, {key: old.fields.get(key) for key in keys})
    fields = {_WORDING_KEY: _wording_hash(new), _REPLACES_KEY: _stamps_hash(old)}
    return _StoredForm(file, _padded(fields | {key: new.fields[key] for key in keys if key in new.fields}))


def _padded(fields: dict[str, Any]) -> bytes:
    """Write a record so that less than half of it can be the same as any other.

    Each verification deletes the record before it. If git took the new one for that record under another
    name, two branches would have renamed one file in two ways, which is a conflict.
    """
    content = frontmatter.render(fields, _PADDING_NOTE).encode()
    return content + hashlib.shake_128(content).hexdigest(len(content) * 5 // 8).encode() + b"\n"


def _fields_of(record: bytes) -> dict[str, Any]:
    """Return a record's keys. A damaged record has none, which leaves its memory with the older stamps."""
    try:
        return frontmatter.parse(record.decode(errors="replace"))[0]
    except Refused:
        return {}


def _with_values(document: bytes, memory: Memory, values: dict[str, Any]) -> bytes:
    changes = {key: value for key, value in values.items() if value != memory.fields.get(key)}
    return frontmatter.rewrite(document.decode(), changes).encode()


def _wording_hash(memory: Memory) -> str:
    """Hash what a memory claims, without the white space, emphasis and escapes that a formatter changes."""
    return digest(re.sub(r"[\s*_\\]", "", memory.claim_text), _HASH_LENGTH)


def _stamps_hash(memory: Memory) -> str:
    return digest(repr([memory.fields.get(key) for key in _STAMP_KEYS]), _HASH_LENGTH)


def _subjects(memory: Memory) -> list[str]:
    """Name the anchors and the conditions that a writer gave, in a way that stays the same when code moves."""
    anchors = (*memory.anchors, *memory.proofs)
    places = [anchor.name or posixpath.basename(anchor.path.rstrip("/")) for anchor in anchors]
    return places + [assumption.name for assumption in memory.assumptions if assumption.given]


def _merged_assumptions(memory: Memory, sides: list[dict[str, Any]]) -> list[Any]:
    """Return the first side's assumptions, with those that only another side has added or renewed."""
    in_file = as_list(memory.fields.get(ASSUMES_KEY))
    merged: dict[str, Any] = {}
    for side in sides:
        for entry in as_list(side.get(ASSUMES_KEY)):
            key = repr([entry.get("kind"), entry.get("name")] if isinstance(entry, dict) else entry)
            is_unclaimed = key not in merged or merged[key] in in_file
            if side is sides[0]:
                merged[key if key not in merged else repr(entry)] = entry
            elif is_unclaimed and entry not in in_file:
                merged[key] = entry
    return list(merged.values())


def _last_verified(fields: dict[str, Any]) -> str:
    events = latest_by_actor(as_list(fields.get("verified")))
    return max((str(event.get("at")) for event in events), default="")
