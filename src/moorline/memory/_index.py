"""The disposable index of the memories of all tiers, kept in step with their documents.

A memory's row is its number in the index (the column `key`). It gets a new one whenever its bytes change.
"""

import json
import time
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from moorline.base.errors import NotFound, Refused
from moorline.base.files import digest
from moorline.core.workspace import MEMORY_FOLDER, Workspace
from moorline.memory._backends import TierVersion, backends_of
from moorline.memory._promoted import stands_for
from moorline.memory._queries import select_rows
from moorline.memory.file_format import read_memory
from moorline.memory.model import (
    DEPRECATED,
    GUARD_KEY,
    KNOWLEDGE,
    PROJECT,
    PROMOTED_KEY,
    TIERS,
    WORKING,
    Anchor,
    Memory,
    MemoryFilters,
    MemoryKey,
    content_hash,
    short_id,
    unusable,
)
from moorline.memory.verdicts import MENTIONED, AnchorRow
from moorline.mentions.assumptions import Assumption
from moorline.storage import tables
from moorline.storage.database import Database

if TYPE_CHECKING:
    from moorline.search.index import SearchIndex
    from moorline.search.model import Model

_DOCUMENTS_PER_TRANSACTION = 250
_PAUSE_SECONDS = 2
_MAX_SCANNED_UNDER_DEADLINE = 30_000  # About a tenth of a second.
# Stands in for the bytes of a file that we may not read. It could hold a guard, so it counts as one.
_UNREADABLE = f"{GUARD_KEY}: (unreadable)".encode()
_RECORDS = "SELECT key, stamp, record FROM memories JOIN memory_records USING (key)"


class MemoryIndex:
    def __init__(self, workspace: Workspace, model: Callable[[], "Model"]) -> None:
        self._workspace = workspace
        self._model = model
        self.backends = backends_of(workspace)
        self._next_scan = 0.0
        self._paused_until: dict[str, float] = {}

    @property
    def db(self) -> Database:
        return self._workspace.database(tables.MEMORY_INDEX)

    @cached_property
    def search(self) -> "SearchIndex":
        from moorline.search.index import SearchIndex  # Heavy, and guards do not need it.

        return SearchIndex(self.db, "memory", self._model(), lambda: self._workspace.cache("vectors"))

    # Keeping up with the documents.

    def refresh(self, scan: bool = False, *, thorough: bool = False) -> None:
        """Index the documents that were added, replaced or removed.

        With `scan`, also look at every file for edits made in place, unless that was done a moment ago.
        In a server the operating system says which files those are, unless the scan is `thorough`.
        """
        started = time.monotonic()
        scan = scan and started >= self._next_scan and self._has_time_to_scan()
        recorded = self._recorded_versions()
        for tier, backend in self.backends.items():
            if started < self._paused_until.get(tier, 0):
                continue
            version = recorded.get(tier)
            if version is None or scan or backend.has_changed(version):
                self._scan(tier, version, thorough)
        if scan:
            # A large store is scanned less often, so that scanning stays a small share of the time.
            took = time.monotonic() - started
            self._next_scan = time.monotonic() + max(1, min(10, 20 * took))

    def rescan(self) -> None:
        """Look at every file now, however recent the last scan was."""
        self._next_scan = 0
        self.refresh(scan=True, thorough=True)

    def _has_time_to_scan(self) -> bool:
        if not self._workspace.has_deadline:
            return True
        return bool(self.db.value("SELECT count(*) FROM memories") <= _MAX_SCANNED_UNDER_DEADLINE)

    def _scan(self, tier: str, recorded: TierVersion | None, thorough: bool) -> None:
        found = self.backends[tier].scan(thorough=thorough)
        indexed_sum = self.db.value("SELECT coalesce(sum(stamp), 0) FROM memories WHERE tier = ?", [tier])
        # If no name has changed, equal sums show that no document has either.
        if found.version == recorded and sum(found.documents.values()) == indexed_sum:
            return
        indexed = dict(self.db.execute("SELECT id, stamp FROM memories WHERE tier = ?", [tier]))
        changed = [id for id in indexed | found.documents if found.documents.get(id) != indexed.get(id)]
        if not self._reindex_all(tier, changed):
            self._paused_until[tier] = time.monotonic() + _PAUSE_SECONDS
        elif found.version != recorded:
            self.record_version(tier, found.version)

    def _reindex_all(self, tier: str, ids: list[str]) -> bool:
        """Index these documents. Return False if the workspace's deadline came first.

        Documents that may hold a guard go first and are always finished, so no guard is missed for lack of time.
        """
        deadline = time.monotonic() + self._workspace.wait
        required = len(ids)
        if self._workspace.has_deadline and len(ids) > _DOCUMENTS_PER_TRANSACTION:
            guarded = {id for id in ids if GUARD_KEY.encode() in (self._read(tier, id) or b"").lower()}
            ids = sorted(ids, key=lambda id: id not in guarded)
            required = max(1, len(guarded))
        for start in range(0, len(ids), _DOCUMENTS_PER_TRANSACTION):
            if start >= required and time.monotonic() > deadline:
                return False
            batch = ids[start : start + _DOCUMENTS_PER_TRANSACTION]
            with self.db.transaction():
                for id in batch:
                    self.reindex(tier, id)
            self._workspace.progress(start + len(batch), len(ids))
        return True

    def _recorded_versions(self) -> dict[str, TierVersion]:
        rows = self.db.execute("SELECT tier, version, subfolders FROM shelves")
        return {tier: TierVersion(value, tuple(json.loads(subfolders))) for tier, value, subfolders in rows}

    def record_version(self, tier: str, version: TierVersion) -> None:
        """Note that the index holds this version of a tier, so that `refresh` need not scan it."""
        # Until working memory is committed, another process finds it absent and takes it out of the index.
        if tier == WORKING and self._workspace.state.connection.in_transaction:
            return
        row = (tier, version.value, json.dumps(version.subfolders))
        self.db.try_write("INSERT OR REPLACE INTO shelves VALUES (?, ?, ?)", [row])

    def current_versions(self, tiers: Collection[str]) -> dict[str, TierVersion]:
        """Return the recorded version of each of these tiers that the index is up to date with."""
        return {
            tier: version
            for tier, version in self._recorded_versions().items()
            if tier in tiers and not self.backends[tier].has_changed(version.settled())
        }

    def reindex(self, tier: str, id: str, written: Memory | None = None) -> Memory | None:
        """Index one document as it is now and return it, or None if it is gone.

        Pass `written` to skip parsing a file that was just saved.
        """
        db = self.db
        with db.transaction():
            # The version is taken first: should the file change in between, the next scan reads it again.
            version = self.backends[tier].document_version(id)
            data = self._read(tier, id)
            for row, _, record in db.execute(f"{_RECORDS} WHERE id = ? AND tier = ?", [id, tier]).fetchall():
                indexed = _from_record(record)
                if data is not None and indexed.digest == digest(data):
                    db.execute("UPDATE memories SET stamp = ? WHERE key = ?", [version, row])
                    return indexed
                self._remove(row)
            if data is None:
                return None
            if written and written.digest == digest(data):
                memory = written
            elif data is _UNREADABLE:
                memory = unusable(id, tier, data, "you have no permission to read it. Change its permissions")
            else:
                memory = read_memory(id, tier, data)
            self._add(memory, version)
        return memory

    def _read(self, tier: str, id: str) -> bytes | None:
        try:
            return self.backends[tier].read(id)
        except PermissionError:
            return _UNREADABLE

    def _add(self, memory: Memory, version: int) -> None:
        db = self.db
        columns = {
            "tier": memory.tier,
            "id": memory.id,
            "stamp": version,
            "handle": short_id(memory.id),
            "content": content_hash(memory.type, memory.text),
            "type": memory.type,
            "status": memory.status,
            "importance": memory.importance,
            "created": memory.created,
            "broken": bool(memory.problem),
            "conditional": _is_conditional(memory),
            "guarded": GUARD_KEY in memory.fields,
        }
        sql = f"INSERT INTO memories ({', '.join(columns)}) VALUES ({', '.join('?' for _ in columns)})"
        row = db.execute(sql, list(columns.values())).lastrowid
        assert row is not None
        db.execute("INSERT INTO memory_records VALUES (?, ?)", [row, json.dumps(memory)])
        for anchor in memory.anchors:
            fingerprint = "" if anchor.lines else anchor.fingerprint
            anchor_row = AnchorRow(
                row, anchor.path, anchor.name, fingerprint, anchor.members, anchor.calls, anchor.reads
            )
            db.execute("INSERT INTO memory_anchors VALUES (?, ?, ?, ?, ?, ?, ?)", anchor_row)
        for assumption in memory.assumptions:
            db.execute("INSERT INTO memory_assumptions VALUES (?, ?)", [row, json.dumps(assumption)])
        mentioned = dict.fromkeys(path for each in memory.assumptions for path in each.subjects)
        for path in (path for path in mentioned if all(path != anchor.path for anchor in memory.anchors)):
            sql = "INSERT INTO memory_anchors (key, path, name, fingerprint) VALUES (?, ?, '', ?)"
            db.execute(sql, [row, path, MENTIONED])
        for tag in memory.tags:
            db.execute("INSERT OR IGNORE INTO memory_tags VALUES (?, ?)", [row, tag.casefold()])
        if memory.status != DEPRECATED:
            self.search.put(row, *searchable(memory))

    def _remove(self, row: int) -> None:
        for table in ("memories", "memory_records", "memory_anchors", "memory_assumptions", "memory_tags"):
            self.db.execute(f"DELETE FROM {table} WHERE key = ?", [row])
        self.search.remove(row)

    # Looking memories up. Call `refresh` first.

    def rows(self, filters: MemoryFilters) -> list[int]:
        """Return the rows that pass the filters: most important first, then newest."""
        return [row for (row,) in self.db.execute(*select_rows(filters))]

    def row_of(self, id: str) -> int | None:
        """Return the row of the memory with this whole id or short id."""
        row: int | None = self.db.value("SELECT key FROM memories WHERE id = ?1 OR handle = ?1", [id])
        return row

    def keys_of(self, rows: Iterable[int]) -> dict[int, MemoryKey]:
        """Return the tier and id of each row, in the order given, without loading the memories."""
        sql = """SELECT memories.key, tier, memories.id
            FROM json_each(?) CROSS JOIN memories ON memories.key = value"""
        return {row: MemoryKey(tier, id) for row, tier, id in self.db.execute(sql, [json.dumps(list(rows))])}

    def load(self, rows: Iterable[int], *, reread: bool = False) -> dict[int, Memory]:
        """Return the memories in these rows as their documents are now, in the order given.

        A changed document is noticed by its file version or, with `reread`, by its bytes.
        """
        wanted = list(rows)
        sql = f"{_RECORDS} WHERE key IN (SELECT value FROM json_each(?))"
        loaded = {}
        for row, version, record in self.db.execute(sql, [json.dumps(wanted)]).fetchall():
            memory = _from_record(record)
            if reread:
                data = self._read(memory.tier, memory.id)
                is_unchanged = data is not None and digest(data) == memory.digest
            else:
                is_unchanged = self.backends[memory.tier].document_version(memory.id) == version
            current = memory if is_unchanged else self.reindex(memory.tier, memory.id)
            if current:
                loaded[row] = current
        return {row: loaded[row] for row in wanted if row in loaded}

    def _load_where(self, condition: str, *values: str) -> list[Memory]:
        rows = [row for (row,) in self.db.execute(f"SELECT key FROM memories WHERE {condition}", values)]
        return sorted(self.load(rows, reread=True).values(), key=lambda memory: TIERS.index(memory.tier))

    def find(self, id: str) -> Memory:
        """Return the memory with this id, file path or short id, or with an id that alone ends this way."""
        given = id.strip().replace("\\", "/").removesuffix(".md").rpartition(f"{MEMORY_FOLDER}/")[2]
        if not given or not given.isprintable():
            raise NotFound("That is not a memory's id. `moorline list` shows the ids.")
        found = self._load_where("id = ?1 OR handle = ?1", given) or self._load_where(
            "key IN (SELECT key FROM memories WHERE substr(id, -length(?1)) = ?1 LIMIT 6)", given
        )
        if not found:
            raise NotFound(f"No memory has an id that ends in {given!r}. `moorline list` shows the ids.")
        if len({memory.id for memory in found}) > 1:
            short_ids = ", ".join(short_id(memory.id) for memory in found)
            raise Refused(f"More than one id ends in {given!r}. Give more of it: {short_ids}.")
        return found[0]

    def original(self, memory: Memory) -> Memory:
        """Return the project memory that this knowledge was promoted from, or else the memory itself.

        Knowledge has no anchors, so within its own project it takes the verdict of its original.
        """
        steps = memory.fields.get(PROMOTED_KEY) if memory.tier == KNOWLEDGE else None
        for step in steps if isinstance(steps, list) else ():
            if isinstance(step, dict) and self.row_of(str(step.get("original"))):
                original = self.find(str(step.get("original")))
                return original if original.tier == PROJECT and stands_for(original, memory) else memory
        return memory

    def with_same_text(self, type: str, text: str) -> list[Memory]:
        """Return the memories of any tier that have this type and text."""
        content = content_hash(type, text)
        found = self._load_where("content = ?", content)
        return [memory for memory in found if content_hash(memory.type, memory.text) == content]

    def problems(self) -> list[Memory]:
        return [memory for memory in self._load_where("broken") if memory.problem]

    def with_guards(self) -> list[Memory]:
        return self._load_where("guarded")

    def conditional_rows(self) -> set[int]:
        """Return the rows of the memories whose verdict depends on more than their own anchors."""
        return {row for (row,) in self.db.execute("SELECT key FROM memories WHERE conditional")}

    def counts(self) -> dict[str, int]:
        sql = "SELECT tier, count(*) FROM memories WHERE status != ? GROUP BY tier"
        return dict.fromkeys(TIERS, 0) | dict(self.db.execute(sql, [DEPRECATED]))

    def version(self) -> str:
        """Return a string that changes whenever a memory is indexed or removed."""
        return str(self.db.value("SELECT count(*) || ':' || coalesce(max(key), 0) FROM memories"))

    def document(self, tier: str, id: str) -> str:
        """Return a document's exact text, or an empty string if there is none."""
        return (self.backends[tier].read(id) or b"").decode(errors="replace")

    # Looking anchors up.

    def anchors(self, rows: Collection[int] | None = None) -> list[AnchorRow]:
        """Return every anchor, ordered by file. With `rows`, only look in the files that those memories cite."""
        if rows is None:
            found = self.db.execute("SELECT * FROM memory_anchors ORDER BY path")
        else:
            sql = """SELECT * FROM memory_anchors WHERE path IN (
                SELECT path FROM memory_anchors WHERE key IN (SELECT value FROM json_each(?))) ORDER BY path"""
            found = self.db.execute(sql, [json.dumps(list(rows))])
        return list(map(AnchorRow._make, found))

    def assumptions(self, rows: Collection[int]) -> dict[Assumption, list[int]]:
        """Map each assumption of these memories to the rows of those that make it."""
        rows_by_record: dict[str, list[int]] = {}
        for row, record in self.db.execute("SELECT key, assumption FROM memory_assumptions"):
            if row in rows:
                rows_by_record.setdefault(record, []).append(row)
        return {_assumption(json.loads(record)): making for record, making in rows_by_record.items()}

    def has_symbol_anchors(self) -> bool:
        return bool(self.db.value("SELECT 1 FROM memory_anchors WHERE name != '' LIMIT 1"))

    def anchored_elsewhere(self, names: Collection[str], path: str) -> list[AnchorRow]:
        """Return some of the anchors that are on symbols with these names, in files other than `path`."""
        sql = """SELECT * FROM memory_anchors
            WHERE name IN (SELECT value FROM json_each(?)) AND path != ? LIMIT 40"""
        return list(map(AnchorRow._make, self.db.execute(sql, [json.dumps(list(names)), path])))


def searchable(memory: Memory) -> tuple[str, str]:
    """Return the title and the text that the search index holds for a memory."""
    # A title that was cut from the text would count its words twice.
    title = "" if memory.title.rstrip("…") in memory.text[:400] else memory.title
    names = (anchor.name or anchor.path for anchor in memory.anchors)
    extras = " ".join([*memory.tags, *(name for name in names if name not in memory.text)])
    return title, "\n".join(filter(None, (memory.description, memory.text, extras)))


def _is_conditional(memory: Memory) -> bool:
    is_promoted = memory.tier == KNOWLEDGE and PROMOTED_KEY in memory.fields
    has_link = any(anchor.link for anchor in memory.anchors)
    return bool(memory.problem or memory.stale_after or memory.tier == WORKING or is_promoted or has_link)


def _from_record(record: str) -> Memory:
    """Rebuild a memory from JSON, in which its tuples became lists."""
    memory = Memory._make(json.loads(record))
    return memory._replace(
        tags=tuple(memory.tags),
        anchors=tuple(map(Anchor._make, memory.anchors)),
        assumptions=tuple(map(_assumption, memory.assumptions)),
        proofs=tuple(map(Anchor._make, memory.proofs)),
    )


def _assumption(fields: Iterable[object]) -> Assumption:
    assumption = Assumption._make(fields)
    return assumption._replace(values=tuple(assumption.values))
