"""The disposable index of the memories of all tiers, kept in step with their documents.

A memory's row is its number in the index (the column `key`). It gets a new one whenever its bytes change.
"""

import json
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from moorline.base.errors import NotFound, Refused
from moorline.base.files import digest
from moorline.core.workspace import MEMORY_FOLDER, Workspace
from moorline.memory import _index_rows
from moorline.memory._backends import TierScan, TierVersion, backends_of
from moorline.memory._index_rows import DOCUMENTS_PER_TRANSACTION, assumption_from, memory_from
from moorline.memory._promoted import stands_for
from moorline.memory._queries import select_rows
from moorline.memory.model import (
    DEPRECATED,
    GUARD_KEY,
    KNOWLEDGE,
    PROJECT,
    PROMOTED_KEY,
    TIERS,
    WORKING,
    Memory,
    MemoryFilters,
    MemoryKey,
    content_hash,
    short_id,
)
from moorline.memory.verdicts import MENTIONED, AnchorRow
from moorline.mentions.assumptions import Assumption
from moorline.storage import tables
from moorline.storage.database import Database

if TYPE_CHECKING:
    from moorline.search.index import SearchIndex
    from moorline.search.model import Model

_PAUSE_SECONDS = 2
_MAX_SCANNED_UNDER_DEADLINE = 30_000  # About a tenth of a second.
_MIN_DOCUMENTS_FOR_WORKERS = 2000
_RECORDS = "SELECT key, stamp, record FROM memories JOIN memory_records USING (key)"


class MemoryIndex:
    def __init__(self, workspace: Workspace, model: Callable[[], "Model"]) -> None:
        self._workspace = workspace
        self._model = model
        self.backends = backends_of(workspace)
        self._next_scan = 0.0
        self._paused_until: dict[str, float] = {}
        self._search_paused_until = 0.0

    @property
    def db(self) -> Database:
        return self._workspace.database(tables.MEMORY_INDEX)

    @property
    def search(self) -> "SearchIndex":
        """Return the search index, once it holds every memory or the workspace's deadline has come."""
        if time.monotonic() >= self._search_paused_until:
            self._catch_up_search()
        return self._search

    @cached_property
    def _search(self) -> "SearchIndex":
        from moorline.search.index import SearchIndex  # Heavy, and guards do not need it.

        return SearchIndex(self.db, "memory", self._model(), lambda: self._workspace.cache("vectors"))

    def _catch_up_search(self) -> None:
        deadline = time.monotonic() + self._workspace.wait
        sql = "SELECT key, record FROM unsearched_memories CROSS JOIN memory_records USING (key) LIMIT ?"
        while self.db.value("SELECT 1 FROM unsearched_memories LIMIT 1"):
            with self.db.transaction():
                for row, record in self.db.execute(sql, [DOCUMENTS_PER_TRANSACTION]).fetchall():
                    self._make_searchable(row, memory_from(record))
                    self.db.execute("DELETE FROM unsearched_memories WHERE key = ?", [row])
            if self._workspace.has_deadline and time.monotonic() > deadline:
                self._search_paused_until = time.monotonic() + _PAUSE_SECONDS
                return

    def _make_searchable(self, row: int, memory: Memory) -> None:
        if memory.status != DEPRECATED:
            self._search.put(row, *searchable(memory))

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

    def rescan(self, *, thorough: bool) -> None:
        """Scan now, however recent the last scan was."""
        self._next_scan = 0
        self.refresh(scan=True, thorough=thorough)

    def scan_ahead(self) -> None:
        """Index the edits made so far, so that the next scan finds less to do. That scan is not put off."""
        recorded = self._recorded_versions()
        for tier in self.backends:
            self._scan(tier, recorded.get(tier), thorough=False)

    def _has_time_to_scan(self) -> bool:
        if not self._workspace.has_deadline:
            return True
        return bool(self.db.value("SELECT count(*) FROM memories") <= _MAX_SCANNED_UNDER_DEADLINE)

    def _scan(self, tier: str, recorded: TierVersion | None, thorough: bool) -> None:
        found = self.backends[tier].scan(thorough=thorough)
        # If no name has changed, equal sums show that no document has either.
        if found.version == recorded and self._has_same_sum(tier, found):
            return
        indexed = self._indexed_versions(tier)
        changed = _differing(indexed, found.documents)
        if len(changed) > DOCUMENTS_PER_TRANSACTION and not self._workspace.has_deadline:
            self._add_all(tier, {id: found.documents[id] for id in changed if id not in indexed})
            changed = [id for id in changed if id in indexed]
        if not self._reindex_all(tier, changed):
            self._paused_until[tier] = time.monotonic() + _PAUSE_SECONDS
        elif found.version != recorded and tier == WORKING:
            self.db.try_transaction(lambda: self._finish_working_scan(found))
        elif found.version != recorded:
            self.record_version(tier, found.version)

    def _finish_working_scan(self, found: TierScan) -> None:
        """Compare once more, now that the caller holds the write lock, and record the version.

        A memory is indexed before its writer commits it to `state.db`. In between, another process finds it
        absent and removes it from the index, and our scan may have come just before that removal.
        """
        if not self._has_same_sum(WORKING, found):
            self._reindex_batch(WORKING, _differing(self._indexed_versions(WORKING), found.documents))
        self.record_version(WORKING, found.version)

    def _has_same_sum(self, tier: str, found: TierScan) -> bool:
        """Return True if the versions of the scanned documents add up to those of the indexed ones."""
        indexed_sum = self.db.value("SELECT coalesce(sum(stamp), 0) FROM memories WHERE tier = ?", [tier])
        return bool(sum(found.documents.values()) == indexed_sum)

    def _indexed_versions(self, tier: str) -> dict[str, int]:
        return dict(self.db.execute("SELECT id, stamp FROM memories WHERE tier = ?", [tier]))

    def _add_all(self, tier: str, versions: dict[str, int]) -> None:
        """Index many new documents. Their words wait until `search` is used, since `check` needs none."""
        documents = list(versions.items())
        with ExitStack() as workers:
            # A worker would wait for our own lock, and could not see working memory that is not committed.
            is_shareable = tier != WORKING and self.db.durable and not self.db.connection.in_transaction
            if is_shareable and len(documents) >= _MIN_DOCUMENTS_FOR_WORKERS:
                from moorline.memory.workers import indexing_ahead  # Imports `tempfile`, which is slow.

                workers.enter_context(indexing_ahead(self._workspace.root, tier, documents))
            for start in range(0, len(documents), DOCUMENTS_PER_TRANSACTION):
                batch = dict(documents[start : start + DOCUMENTS_PER_TRANSACTION])
                _index_rows.add_new(self.db, self.backends[tier], tier, batch)
                self._workspace.progress(start + len(batch), len(documents))
        # Another process may have indexed a document as it was before our scan.
        indexed = self._indexed_versions(tier)
        self._reindex_batch(tier, [id for id, version in documents if indexed.get(id) != version])

    def _reindex_batch(self, tier: str, ids: list[str]) -> None:
        with self.db.transaction():
            for id in _index_rows.renew_versions(self.db, self.backends[tier], tier, ids):
                self.reindex(tier, id)

    def _reindex_all(self, tier: str, ids: list[str]) -> bool:
        """Index these documents. Return False if the workspace's deadline came first.

        Documents that may hold a guard go first and are always finished, so no guard is missed for lack of time.
        """
        deadline = time.monotonic() + self._workspace.wait
        required = len(ids)
        if self._workspace.has_deadline and len(ids) > DOCUMENTS_PER_TRANSACTION:
            guarded = {id for id in ids if GUARD_KEY.encode() in (self._read(tier, id) or b"").lower()}
            ids = sorted(ids, key=lambda id: id not in guarded)
            required = max(1, len(guarded))
        for start in range(0, len(ids), DOCUMENTS_PER_TRANSACTION):
            if start >= required and time.monotonic() > deadline:
                return False
            batch = ids[start : start + DOCUMENTS_PER_TRANSACTION]
            self._reindex_batch(tier, batch)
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
                indexed = memory_from(record)
                if data is not None and indexed.digest == digest(data):
                    db.execute("UPDATE memories SET stamp = ? WHERE key = ?", [version, row])
                    return indexed
                self._remove(row)
            if data is None:
                return None
            memory = (
                written if written and written.digest == digest(data) else _index_rows.parsed(tier, id, data)
            )
            (row,) = _index_rows.insert(db, [_index_rows.rows_of(memory, version)])
            self._make_searchable(row, memory)
        return memory

    def _read(self, tier: str, id: str) -> bytes | None:
        return _index_rows.read(self.backends[tier], id)

    def _remove(self, row: int) -> None:
        _index_rows.delete(self.db, row)
        self._search.remove(row)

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
            memory = memory_from(record)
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
        return f"{self.db.value('SELECT count(*) FROM memories')}:{self.last_row()}"

    def last_row(self) -> int:
        """Return the highest row. A memory that is indexed later gets a higher one."""
        return self.db.value("SELECT max(key) FROM memories") or 0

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

    def anchored_rows(self) -> set[int]:
        """Return the rows of the memories that have an anchor with a stamp."""
        sql = "SELECT key FROM memory_anchors WHERE fingerprint != ?"
        return {row for (row,) in self.db.execute(sql, [MENTIONED])}

    def anchored_files(self, after_row: int = 0) -> set[str]:
        """Return the paths that memories are anchored to or mention, by default those of all rows."""
        newer = f"INDEXED BY anchors_by_key WHERE key > {after_row:d}" if after_row else ""
        return {path for (path,) in self.db.execute(f"SELECT DISTINCT path FROM memory_anchors {newer}")}

    def anchors_in(self, paths: Collection[str]) -> list[AnchorRow]:
        """Return the anchors on these paths, ordered by file."""
        sql = "SELECT * FROM memory_anchors WHERE path IN (SELECT value FROM json_each(?)) ORDER BY path"
        return list(map(AnchorRow._make, self.db.execute(sql, [json.dumps(list(paths))])))

    def assumptions(self, rows: Collection[int]) -> dict[Assumption, list[int]]:
        """Map each assumption of these memories to the rows of those that make it."""
        rows_by_record: dict[str, list[int]] = {}
        for row, record in self.db.execute("SELECT key, assumption FROM memory_assumptions"):
            if row in rows:
                rows_by_record.setdefault(record, []).append(row)
        return {assumption_from(json.loads(record)): making for record, making in rows_by_record.items()}

    def has_symbol_anchors(self) -> bool:
        return bool(self.db.value("SELECT 1 FROM memory_anchors WHERE name != '' LIMIT 1"))

    def anchored_elsewhere(self, names: Collection[str], path: str) -> list[AnchorRow]:
        """Return some of the anchors that are on symbols with these names, in files other than `path`."""
        sql = """SELECT * FROM memory_anchors
            WHERE name IN (SELECT value FROM json_each(?)) AND path != ? LIMIT 40"""
        return list(map(AnchorRow._make, self.db.execute(sql, [json.dumps(list(names)), path])))


def _differing(indexed: dict[str, int], found: dict[str, int]) -> list[str]:
    """Return the ids whose versions differ, or that only one side has."""
    return [id for id in indexed | found if found.get(id) != indexed.get(id)]


def searchable(memory: Memory) -> tuple[str, str]:
    """Return the title and the text that the search index holds for a memory."""
    # A title that was cut from the text would count its words twice.
    title = "" if memory.title.rstrip("…") in memory.text[:400] else memory.title
    names = (anchor.name or anchor.path for anchor in memory.anchors)
    extras = " ".join([*memory.tags, *(name for name in names if name not in memory.text)])
    return title, "\n".join(filter(None, (memory.description, memory.text, extras)))
