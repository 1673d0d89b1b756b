"""The disposable index of all tiers, kept in step with their documents."""

from __future__ import annotations

import json
import time
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moorline.base.errors import NotFound, Refused
from moorline.base.files import digest
from moorline.memory.backends import FolderBackend, shelves_of
from moorline.memory.model import (
    DEPRECATED,
    GUARD_KEY,
    KNOWLEDGE,
    PROMOTED_KEY,
    TIERS,
    WORKING,
    Anchor,
    Memory,
    MemoryKey,
    content_hash,
    short_id,
    unusable,
)
from moorline.memory.verdicts import AnchorRow
from moorline.storage import tables
from moorline.storage.database import Database

if TYPE_CHECKING:
    from moorline.memory.parts import Parts
    from moorline.search.index import SearchIndex

_BATCH = 250
_REST_SECONDS = 2
_MAX_SCANNED_IN_A_HOOK = 30_000  # About a tenth of a second.
# Stands for a file that may not be read. It could hold a guard, so it counts as one.
_FORBIDDEN = f"{GUARD_KEY}: (unreadable)".encode()
_ROWS = "SELECT key, stamp, record FROM memories JOIN memory_records USING (key)"


class MemoryIndex:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._workspace = parts.workspace
        self.shelves = shelves_of(parts.workspace)
        self._next_scan = 0.0
        self._resting_until: dict[str, float] = {}

    @property
    def db(self) -> Database:
        return self._workspace.database(tables.MEMORY_INDEX)

    @cached_property
    def search(self) -> SearchIndex:
        from moorline.search.index import SearchIndex

        return SearchIndex(self.db, "memory", self._parts.model, lambda: self._workspace.cache("vectors"))

    def refresh(self, thorough: bool = False) -> None:
        """Take in added, replaced and removed documents. `thorough` also looks for edits made in place."""
        started = time.monotonic()
        scan = thorough and started >= self._next_scan and self._has_time_to_scan()
        known = {
            tier: (version, folders) for tier, version, folders in self.db.execute("SELECT * FROM shelves")
        }
        for tier, shelf in self.shelves.items():
            if started < self._resting_until.get(tier, 0):
                continue
            version, subfolders = known.get(tier, (None, "[]"))
            if isinstance(shelf, FolderBackend):
                shelf.subfolders = json.loads(subfolders)
            if (current := shelf.version()) != version or scan:
                self._scan(tier, None if current == version else current)
        if scan:
            # A large store is scanned less often, so that scanning stays a small share of the time.
            self._next_scan = time.monotonic() + max(1, min(10, 20 * (time.monotonic() - started)))

    def _has_time_to_scan(self) -> bool:
        is_hook = self._workspace.has_deadline
        return not is_hook or self.db.value("SELECT count(*) FROM memories") <= _MAX_SCANNED_IN_A_HOOK

    def rescan(self) -> None:
        """A thorough refresh, however recent the last: for work that goes through every memory anyway."""
        self._next_scan = 0
        self.refresh(thorough=True)

    def _scan(self, tier: str, new_version: str | None) -> None:
        stamps = self.shelves[tier].stamps()
        # No name has changed, so the sum of the stamps says whether any document has.
        total = "SELECT coalesce(sum(stamp), 0) FROM memories WHERE tier = ?"
        if new_version is None and sum(stamps.values()) == self.db.value(total, [tier]):
            return
        indexed = dict(self.db.execute("SELECT id, stamp FROM memories WHERE tier = ?", [tier]))
        changed = [id for id in indexed | stamps if stamps.get(id) != indexed.get(id)]
        deadline, essential = time.monotonic() + self._workspace.wait, len(changed)
        if self._workspace.has_deadline and len(changed) > _BATCH:
            # A hook stops when its time is up, and must have the guards by then. The next one goes on.
            guards = {id for id in changed if GUARD_KEY.encode() in (self._read(tier, id) or b"").lower()}
            changed.sort(key=lambda id: id not in guards)
            essential = max(1, len(guards))
        for start in range(0, len(changed), _BATCH):
            if start >= essential and time.monotonic() > deadline:
                self._resting_until[tier] = time.monotonic() + _REST_SECONDS
                return
            with self.db.transaction():
                for id in changed[start : start + _BATCH]:
                    self.reindex(tier, id)
            self._workspace.progress(min(start + _BATCH, len(changed)), len(changed))
        if new_version is not None:
            self.record_version(tier, new_version)

    def record_version(self, tier: str, version: str) -> None:
        # Until rows are committed, another process finds them absent and takes them out of the index.
        if tier == WORKING and self._workspace.state.connection.in_transaction:
            return
        subfolders = json.dumps(getattr(self.shelves[tier], "subfolders", []))
        self.db.try_write("INSERT OR REPLACE INTO shelves VALUES (?, ?, ?)", [(tier, version, subfolders)])

    def is_current(self, tier: str) -> bool:
        return bool(
            self.db.value("SELECT version FROM shelves WHERE tier = ?", [tier])
            == self.shelves[tier].version()
        )

    def reindex(self, tier: str, id: str, written: Memory | None = None) -> Memory | None:
        """Index a document as it is now. If that is as it was `written`, it is not parsed again."""
        db = self.db
        with db.transaction():
            # The stamp comes first: should the file change in between, the next scan reads it again.
            stamp, data = self.shelves[tier].stamp(id), self._read(tier, id)
            for key, _, record in db.execute(f"{_ROWS} WHERE id = ? AND tier = ?", [id, tier]).fetchall():
                if data is not None and (memory := _from_record(record)).digest == digest(data):
                    db.execute("UPDATE memories SET stamp = ? WHERE key = ?", [stamp, key])
                    return memory
                self._remove(key)
            if data is None:
                return None
            if written and written.digest == digest(data):
                memory = written
            elif data is _FORBIDDEN:
                memory = unusable(id, tier, data, "you have no permission to read it. Change its permissions")
            else:
                from moorline.memory.file_format import read_memory

                memory = read_memory(id, tier, data)
            self._add(memory, stamp)
        return memory

    def _read(self, tier: str, id: str) -> bytes | None:
        try:
            return self.shelves[tier].read(id)
        except PermissionError:
            return _FORBIDDEN

    def _add(self, memory: Memory, stamp: int) -> None:
        db, content = self.db, content_hash(memory.type, memory.text)
        row = (memory.tier, memory.id, stamp, short_id(memory.id), content, memory.type, memory.status)
        flags = (bool(memory.problem), _is_conditional(memory), GUARD_KEY in memory.fields)
        key = db.execute(
            f"INSERT INTO memories VALUES (NULL{', ?' * 12})",
            (*row, memory.importance, memory.created, *flags),
        ).lastrowid
        assert key is not None
        db.execute("INSERT INTO memory_records VALUES (?, ?)", [key, json.dumps(memory)])
        for anchor in memory.anchors:
            fingerprint = "" if anchor.lines else anchor.fingerprint
            claim = (key, anchor.path, anchor.name, fingerprint, anchor.members, anchor.calls)
            db.execute("INSERT INTO memory_anchors VALUES (?, ?, ?, ?, ?, ?)", claim)
        for tag in memory.tags:
            db.execute("INSERT OR IGNORE INTO memory_tags VALUES (?, ?)", [key, tag.casefold()])
        if memory.status != DEPRECATED:
            self.search.put(key, *searchable(memory))

    def _remove(self, key: int) -> None:
        for table in ("memories", "memory_records", "memory_anchors", "memory_tags"):
            self.db.execute(f"DELETE FROM {table} WHERE key = ?", [key])
        self.search.remove(key)

    def keys(
        self,
        *,
        type: str | Collection[str] | None = None,
        tier: str | Collection[str] | None = None,
        tag: str | Collection[str] | None = None,
        path: str | None = None,
        paths: Collection[str] | None = None,
        ids: Collection[str] | None = None,
        status: str | Collection[str] | None = None,
        since: str | None = None,
        limit: int | None = None,
    ) -> list[int]:
        """Most important first, then newest. Superseded memories are left out unless `status` asks."""
        values = list(_several(status or DEPRECATED))
        conditions = [f"status IN ({', '.join('?' * len(values))})" if status else "status != ?"]
        if ids is not None:
            conditions.append(
                """key IN (SELECT key FROM memories WHERE id IN (SELECT value FROM json_each(?))
                UNION SELECT key FROM memories WHERE handle IN (SELECT value FROM json_each(?)))"""
            )
            values += [json.dumps(list(ids))] * 2
        if path is not None:
            paths = [path]
        if type:
            conditions.append("type IN (SELECT value FROM json_each(?))")
            values.append(json.dumps([name.strip().lower() for name in _several(type)]))
        if tier:
            values += (tiers := list(_several(tier)))
            conditions.append(f"tier IN ({', '.join('?' * len(tiers))})")
        if since:
            conditions.append("key IN (SELECT key FROM memories WHERE created >= ?)")
            values.append(since)
        for name in _several(tag or ()):
            conditions.append("key IN (SELECT key FROM memory_tags WHERE tag = ?)")
            values.append(name.strip().casefold())
        if paths is not None:
            # The path itself, all below it, and each anchored folder above it. "0" sorts right after "/".
            conditions.append(
                """key IN (SELECT key FROM memory_anchors WHERE path IN (SELECT value FROM json_each(?))
                UNION SELECT anchor.key FROM json_each(?) AS given CROSS JOIN memory_anchors AS anchor
                WHERE anchor.path >= json_extract(given.value, '$[0]')
                AND anchor.path < json_extract(given.value, '$[1]'))"""
            )
            above = [path[: end + 1] for path in paths for end, char in enumerate(path) if char == "/"]
            below = [(f"{path}/", f"{path}0") if path != "." else ("", "\U0010ffff") for path in paths]
            values += [json.dumps([*paths, *above]), json.dumps(below)]
        sql = f"""SELECT key FROM memories WHERE {" AND ".join(conditions)}
            ORDER BY importance DESC, created DESC, key DESC LIMIT ?"""
        return [key for (key,) in self.db.execute(sql, [*values, -1 if limit is None else limit])]

    def select(self, **filters: Any) -> list[Memory]:
        """The memories that `keys` finds with these filters, as their files are now."""
        self.refresh()
        return list(self.load(self.keys(**filters)).values())

    def load(self, keys: Iterable[int], *, reread: bool = False) -> dict[int, Memory]:
        """In the order given. A changed document is indexed anew; `reread` compares bytes, not file times."""
        wanted = list(keys)
        sql = f"{_ROWS} WHERE key IN (SELECT value FROM json_each(?))"
        loaded = {}
        for key, stamp, record in self.db.execute(sql, [json.dumps(wanted)]).fetchall():
            memory = _from_record(record)
            if reread:
                same = digest(self._read(memory.tier, memory.id) or b"?") == memory.digest
            else:
                same = self.shelves[memory.tier].stamp(memory.id) == stamp
            if current := memory if same else self.reindex(memory.tier, memory.id):
                loaded[key] = current
        return {key: loaded[key] for key in wanted if key in loaded}

    def claims(self, keys: Collection[int] | None) -> list[AnchorRow]:
        """By file, every anchor in the files that these memories cite; with None, in all files."""
        cited = "SELECT path FROM memory_anchors WHERE key IN (SELECT value FROM json_each(?))"
        where, values = ("", []) if keys is None else (f"WHERE path IN ({cited})", [json.dumps(list(keys))])
        return list(
            map(
                AnchorRow._make,
                self.db.execute(f"SELECT * FROM memory_anchors {where} ORDER BY path", values),
            )
        )

    def conditional(self) -> set[int]:
        """The memories that depend on more than their own anchors."""
        return {key for (key,) in self.db.execute("SELECT key FROM memories WHERE conditional")}

    def places(self, keys: list[int]) -> dict[int, MemoryKey]:
        """The tier and id of each."""
        sql = "SELECT memories.key, tier, memories.id FROM json_each(?) JOIN memories ON memories.key = value"
        return {key: MemoryKey(tier, id) for key, tier, id in self.db.execute(sql, [json.dumps(keys)])}

    def _where(self, condition: str, values: list[str]) -> list[Memory]:
        keys = [key for (key,) in self.db.execute(f"SELECT key FROM memories WHERE {condition}", values)]
        return sorted(self.load(keys, reread=True).values(), key=lambda memory: TIERS.index(memory.tier))

    def find(self, id: str) -> Memory:
        """By its id, or by any ending of it that no other has."""
        self.refresh()
        given = id.strip().replace("\\", "/").removesuffix(".md").rpartition(".moorline/memory/")[2]
        if not given or not given.isprintable():
            raise NotFound("That is not a memory's id. `moorline list` shows the ids.")
        found = self._where("id = ?1 OR handle = ?1", [given]) or self._where(
            "key IN (SELECT key FROM memories WHERE substr(id, -length(?1)) = ?1 LIMIT 6)", [given]
        )
        if not found:
            raise NotFound(f"No memory has an id that ends in {given!r}. `moorline list` shows the ids.")
        if len({memory.id for memory in found}) > 1:
            handles = ", ".join(short_id(memory.id) for memory in found)
            raise Refused(f"More than one id ends in {given!r}. Give more of it: {handles}.")
        return found[0]

    def key_of(self, id: str) -> int | None:
        """By a whole id or hash ending."""
        key: int | None = self.db.value("SELECT key FROM memories WHERE id = ?1 OR handle = ?1", [id])
        return key

    def with_same_text(self, type: str, text: str) -> list[Memory]:
        """The memories with this type and text, in any tier."""
        content = content_hash(type, text)
        return [m for m in self._where("content = ?", [content]) if content_hash(m.type, m.text) == content]

    def anchored_elsewhere(self, names: Collection[str], path: str) -> list[tuple[int, str, str]]:
        """The key, path and name of anchors on these names in other files."""
        sql = """SELECT key, path, name FROM memory_anchors
            WHERE name IN (SELECT value FROM json_each(?)) AND path != ? LIMIT 40"""
        return self.db.execute(sql, [json.dumps(list(names)), path]).fetchall()

    def problems(self) -> list[Memory]:
        """The documents that cannot be used."""
        self.refresh()
        return [memory for memory in self._where("broken", []) if memory.problem]

    def with_guards(self) -> list[Memory]:
        """Of any type, though only a rule's guard is enforced."""
        self.refresh()
        return self._where("guarded", [])

    def counts(self) -> dict[str, int]:
        """Current memories by tier."""
        self.refresh()
        sql = "SELECT tier, count(*) FROM memories WHERE status != ? GROUP BY tier"
        return dict.fromkeys(TIERS, 0) | dict(self.db.execute(sql, [DEPRECATED]))

    def path_of(self, memory: Memory) -> Path | None:
        shelf = self.shelves[memory.tier]
        return shelf.path(memory.id) if isinstance(shelf, FolderBackend) else None

    def source_of(self, memory: Memory) -> str:
        """The document's exact text."""
        return (self.shelves[memory.tier].read(memory.id) or b"").decode(errors="replace")


def searchable(memory: Memory) -> tuple[str, str]:
    """A title and a text to index. A title cut from the text would count its words twice."""
    title = "" if memory.title.rstrip("…") in memory.text[:400] else memory.title
    names = (anchor.name or anchor.path for anchor in memory.anchors)
    extras = " ".join([*memory.tags, *(name for name in names if name not in memory.text)])
    return title, "\n".join(filter(None, (memory.description, memory.text, extras)))


def _is_conditional(memory: Memory) -> bool:
    promoted = memory.tier == KNOWLEDGE and PROMOTED_KEY in memory.fields
    return bool(memory.problem or memory.stale_after or memory.tier == WORKING or promoted)


def _several(given: str | Collection[str]) -> Iterator[str]:
    return iter([given] if isinstance(given, str) else given)


def _from_record(record: str) -> Memory:
    values = json.loads(record)
    values[6], values[9] = tuple(values[6]), tuple(map(Anchor._make, values[9]))
    return Memory._make(values)
