"""Finds memories by the place in the code that they are anchored to, without loading or checking any."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from moorline.memory._index import MemoryIndex
from moorline.memory._lookup import rows_following_moves
from moorline.memory._reading import MemoryReader
from moorline.memory._recall import RecallQuery
from moorline.memory.model import DEPRECATED, STANDING, Anchor
from moorline.memory.results import Recalled
from moorline.memory.verdicts import Verifier

_IN_LIST = "IN (SELECT value FROM json_each(?))"
_NOT_INJECTED = json.dumps([*STANDING, "checkpoint"])
# These types have a section of their own at a start, and a lesson comes when its failure does.
UNLISTED_TYPES = ("failure", "task", "observation", "episode")


class Place(NamedTuple):
    """One anchor of one memory."""

    id: str  # The memory's short id.
    path: str
    name: str  # Empty unless the anchor is on a symbol.
    is_first: bool  # A memory is mainly about its first anchor. The others are often only named in its text.
    lines: tuple[int, int] | None = None


class AnchorNames:
    """The anchored symbols and paths by their last part. It is kept until a memory changes."""

    def __init__(self, index: MemoryIndex) -> None:
        self._index = index
        self._version = ""
        self._symbols: dict[str, list[str]] = {}
        self._paths: dict[str, list[str]] = {}

    def symbols(self, last_parts: Iterable[str]) -> list[str]:
        """Return the full names of the anchored symbols whose own name is one of these."""
        return [name for part in last_parts for name in self._symbols.get(part, ())]

    def paths(self, ending: str) -> list[str]:
        """Return the anchored files and folders whose path ends in these whole parts."""
        found = self._paths.get(ending.rpartition("/")[2], ())
        return [path for path in found if f"/{path.rstrip('/')}".endswith(f"/{ending}")]

    def refresh(self) -> None:
        """Catch up with the index. Call this once before a series of lookups."""
        version = self._index.version()
        if version == self._version:
            return
        symbols, paths = defaultdict(list), defaultdict(list)
        for (name,) in self._index.db.execute("SELECT DISTINCT name FROM memory_anchors WHERE name != ''"):
            symbols[name.rpartition(".")[2].removeprefix("#")].append(name)
        for (path,) in self._index.db.execute("SELECT DISTINCT path FROM memory_anchors"):
            paths[path.rstrip("/").rpartition("/")[2]].append(path)
        self._symbols, self._paths, self._version = symbols, paths, version


class Places:
    """The lookups of one operation, which share one view of the code. Each lists important memories first."""

    def __init__(
        self, index: MemoryIndex, reader: MemoryReader, verifier: Verifier, names: AnchorNames
    ) -> None:
        self._index = index
        self._reader = reader
        self.verifier = verifier
        self.names = names

    def of_memories_on(self, path: str) -> list[Place]:
        """Return every anchor of the memories about a file, a folder above it, or code that has moved to it."""
        rows = rows_following_moves(self._index, self.verifier, {"paths": [path]})
        return self._select(f"anchor.key {_IN_LIST}", rows) if rows else []

    def has_symbol_anchors(self) -> bool:
        return self._index.has_symbol_anchors()

    def keyword_scores(self, text: str, ids: Collection[str]) -> dict[str, float]:
        """Score these memories by the words that they share with a text. Those that share none are left out."""
        if len(ids) < 2 or not text:
            return {}
        by_row = self._ids_by_row(ids)
        hits = self._index.search.search(text, keyword=True, among=by_row)
        return {by_row[hit.key]: hit.score for hit in hits}

    def previews(self, ids: Collection[str]) -> dict[str, str]:
        """Return the opening of each of these memories, for ranking only: it may be stale."""
        by_row = self._ids_by_row(ids)
        return {by_row[row]: memory.preview for row, memory in self._index.load(list(by_row)).items()}

    def for_any_task(self, limit: int) -> list[str]:
        """Return the lasting memories to list before a task is known, the most important first.

        Among equally important ones, conventions and procedures come first, since they hold for all work. Next come
        those without an anchor, which no file will bring.
        """
        sql = f"""SELECT handle FROM memories WHERE status != ? AND type NOT {_IN_LIST}
            ORDER BY importance DESC, type IN ('convention', 'procedure') DESC,
                EXISTS (SELECT 1 FROM memory_anchors WHERE key = memories.key AND fingerprint != ''),
                created DESC, key DESC
            LIMIT ?"""
        unlisted = json.dumps([*STANDING, "checkpoint", *UNLISTED_TYPES])
        return [id for (id,) in self._index.db.execute(sql, [DEPRECATED, unlisted, limit])]

    def on_symbols(self, names: Collection[str]) -> list[Place]:
        """Return the anchors on symbols with these full names, in any file."""
        return self._select(f"anchor.name {_IN_LIST}", list(names)) if names else []

    def recall(self, ids: Sequence[str], limit: int) -> Recalled:
        """Check these memories in the order given, until `limit` of them hold. No use is recorded."""
        if not ids:
            return Recalled([], [], more=0)
        query = RecallQuery("", limit=limit, keyword=False, unasked=True, intent=None, near=())
        return self._reader.recall_in_order(ids, query, self.verifier)

    def _ids_by_row(self, ids: Collection[str]) -> dict[int, str]:
        sql = f"SELECT key, handle FROM memories WHERE handle {_IN_LIST}"
        return dict(self._index.db.execute(sql, [json.dumps(list(ids))]))

    def _select(self, condition: str, values: Sequence[object]) -> list[Place]:
        sql = f"""SELECT anchor.key, handle, anchor.path, anchor.name, anchor.fingerprint = '',
                (SELECT count(*) FROM memory_anchors WHERE key = anchor.key AND rowid < anchor.rowid)
            FROM memory_anchors AS anchor CROSS JOIN memories USING (key)
            WHERE {condition} AND status != ? AND type NOT {_IN_LIST}
            ORDER BY importance DESC, created DESC, anchor.key DESC, anchor.rowid"""
        found = self._index.db.execute(sql, [json.dumps(values), DEPRECATED, _NOT_INJECTED]).fetchall()
        places = []
        for row, id, path, name, has_no_fingerprint, position in found:
            may_be_lines = has_no_fingerprint and not name and not path.endswith("/")
            lines = self._lines_now(row, position) if may_be_lines else None
            places.append(Place(id, path, name, is_first=position == 0, lines=lines))
        return places

    def _lines_now(self, row: int, position: int) -> tuple[int, int] | None:
        """Return where an anchor's line range is today. The index does not hold line numbers."""
        memory = self._index.load([row]).get(row)
        if not memory or position >= len(memory.anchors) or not memory.anchors[position].lines:
            return None
        checked = self.verifier.anchor(memory.anchors[position])
        return Anchor(checked.now_at or checked.ref).lines
