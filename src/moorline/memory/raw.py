"""Reads memories as they are stored, stale ones included."""

import builtins
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Unpack

from moorline.base.errors import NotFound
from moorline.base.files import digest
from moorline.code.sources import Source, WorkingTree
from moorline.core.workspace import Workspace
from moorline.memory import _fresh_files
from moorline.memory._backends import FolderBackend
from moorline.memory._index import MemoryIndex
from moorline.memory._lookup import rows_following_moves
from moorline.memory.model import STATUSES, Anchor, Memory, MemoryFilters, MemoryKey
from moorline.memory.proposals import Proposals
from moorline.memory.usage import Usage
from moorline.memory.verdicts import (
    FRESH,
    MENTIONED,
    MOVED,
    STALE,
    SUSPECT,
    UNANCHORED,
    AnchorRow,
    CheckedMemory,
    MemorySurvey,
    Verifier,
    by_file,
)
from moorline.mentions.file_index import FileIndex

if TYPE_CHECKING:
    from moorline.code.index import CodeIndex

# Up to this many memories, picking out the anchors in their files is quicker than reading all anchors.
_FEW_MEMORIES = 3000


class CitedCode(NamedTuple):
    """A file, or a symbol in it, that a memory is anchored to."""

    memory: MemoryKey
    path: str
    name: str


class RawMemories:
    """`project.memory.raw`, for import, export, review, rules and `check`.

    Nothing is withheld here, so text from this class must not be passed to an agent: use `Memories.select`.
    Each lookup first notices files that were added or removed, and each memory is returned as it is now.
    """

    def __init__(
        self, workspace: Workspace, index: MemoryIndex, usage: Usage, code: Callable[[], "CodeIndex"]
    ) -> None:
        self._workspace = workspace
        self._index = index
        self._usage = usage
        self._code = code
        self._files = FileIndex(workspace, lambda: code().watch)
        self._unprepared: builtins.list[builtins.list[AnchorRow]] | None = None
        self._has_surveyed = False
        self.proposals = Proposals(workspace)

    def scan(self) -> None:
        """Look at every file, so that filters also see the edits that were made in place."""
        self._index.refresh(scan=True)

    def scan_ahead(self) -> None:
        """Do the part of the next scan that a recent write causes: a new file's version changes once more."""
        self._index.scan_ahead()

    def list(self, **filters: Unpack[MemoryFilters]) -> builtins.list[Memory]:
        """Return the unexpired memories that pass the filters: most important first, then newest."""
        self._index.refresh()
        found = self._index.load(self._index.rows(filters))
        return [memory for memory in found.values() if not self._usage.has_expired(memory)]

    def keys(self, **filters: Unpack[MemoryFilters]) -> builtins.list[MemoryKey]:
        """Return the tier and id of each memory that passes the filters, expired or not, without loading it."""
        self._index.refresh()
        return list(self._index.keys_of(self._index.rows(filters)).values())

    def load(self, keys: Iterable[MemoryKey]) -> builtins.list[Memory]:
        """Return these memories in the order given, leaving out any that are gone or have expired."""
        wanted = list(keys)
        found = {memory.key: memory for memory in self.list(ids=[key.id for key in wanted], status=STATUSES)}
        return [found[key] for key in wanted if key in found]

    def get(self, id: str) -> Memory | None:
        """Return the memory with this whole id or short id, or None if it is gone or has expired."""
        return next(iter(self.list(ids=[id], status=STATUSES)), None)

    def find(self, id: str) -> Memory:
        """Return the memory that someone means by an id or any unique ending of one. Raise if there is none."""
        self._index.refresh()
        try:
            return self._index.find(id)
        except NotFound:
            if id.strip() and id.isprintable() and self.proposals.pending(id.strip()):
                raise NotFound(f"{id} is a proposal that waits for a person. See `moorline inbox`.") from None
            raise

    def counts(self) -> dict[str, int]:
        """Count the memories of each tier, leaving out superseded ones."""
        self._index.refresh()
        return self._index.counts()

    def with_same_text(self, type: str, text: str) -> builtins.list[Memory]:
        """Return the memories of any tier and status that have this type and text."""
        self._index.refresh()
        return self._index.with_same_text(type, text)

    def with_words(self, text: str, limit: int) -> builtins.list[Memory]:
        """Return the memories that best match the words of a text."""
        self._index.refresh()
        hits = self._index.search.search(text, keyword=True, limit=limit)
        return list(self._index.load(hit.key for hit in hits).values())

    def with_guards(self) -> builtins.list[Memory]:
        """Return the memories of any type that have a guard. Only a rule's guard is enforced."""
        self._index.refresh()
        return self._index.with_guards()

    def problems(self) -> builtins.list[Memory]:
        """Return the files that cannot be used as memories."""
        self._index.refresh()
        return self._index.problems()

    def version(self, **filters: Unpack[MemoryFilters]) -> str:
        """Return a cache key that changes when a memory that passes the filters is added, edited or removed.

        Without filters, an edit made in place counts only once that memory has been loaded or scanned.
        """
        self._index.refresh()
        if not filters:
            return self._index.version()
        keys = self._index.keys_of(self._index.rows(filters))
        backends = self._index.backends
        return digest(
            " ".join(f"{row}:{backends[tier].document_version(id)}" for row, (tier, id) in keys.items())
        )

    def stored_ids(self, tier: str) -> builtins.list[str]:
        """Return the id of every document in a tier, straight from its files or table."""
        return sorted(self._index.backends[tier].scan().documents)

    def read(self, tier: str, id: str) -> bytes | None:
        """Return a document's bytes, or None if there is no such document."""
        return self._index.backends[tier].read(id)

    def document(self, memory: Memory) -> str:
        """Return the exact text of a memory's document, frontmatter included."""
        return self._index.document(memory.tier, memory.id)

    def path(self, tier: str, id: str) -> Path | None:
        """Return the file of a memory, or None for working memory, which has no files."""
        backend = self._index.backends[tier]
        return backend.path(id) if isinstance(backend, FolderBackend) else None

    def verifier(self, source: Source | None = None) -> Verifier:
        """Return a verifier for one operation. It checks against the working tree unless `source` is given."""
        return Verifier(self._workspace, self._code, self._files, source)

    def prepare(self, limit: int) -> bool:
        """Do for `limit` files the work that first calls would wait for, and return True if there may be more.

        A server calls this while idle. It caches the facts that verdicts need, and then builds the indexes
        that anchoring searches, if they can be kept current cheaply.
        """
        if self._unprepared is None:
            self._index.refresh()
            anchors = (anchor for anchor in self._index.anchors() if anchor.fingerprint != MENTIONED)
            self._unprepared = by_file(anchors)
        if self._unprepared:
            files, self._unprepared = self._unprepared[:limit], self._unprepared[limit:]
            self.verifier().possibly_changed([anchor for in_file in files for anchor in in_file])
            return True
        code = self._code()
        if not code.watch.start():
            return False
        return self._files.index_backlog(WorkingTree(self._workspace), limit) or code.index_names(limit)

    def survey(
        self, source: Source | None = None, *, overview: bool = False, **filters: Unpack[MemoryFilters]
    ) -> MemorySurvey:
        """Return the verdict of every unexpired memory that passes the filters.

        Only the memories that may be less than fresh are loaded, so this is quick on a large store.
        Pass `overview` if the verdicts are only counted or sorted by. A process that surveys a large store again
        and again, such as the app, then takes an unchanged file version for unchanged code. A server also relies
        on the operating system to say which memory files were edited.
        """
        index = self._index
        index.rescan(thorough=not overview)
        verifier = self.verifier(source)
        keys = index.keys_of(rows_following_moves(index, verifier, filters))
        is_large = len(keys) >= _FEW_MEMORIES
        # The first survey may meet an empty cache, and only the full comparison shares that among the cores.
        if overview and is_large and self._has_surveyed and source is None:
            anchored = index.anchored_rows()
            unsure = self._possibly_changed_by_versions(verifier)
        else:
            anchors = index.anchors(None if is_large else keys)
            anchors = [anchor for anchor in anchors if anchor.fingerprint != MENTIONED]
            anchored = {anchor.row for anchor in anchors}
            unsure = verifier.possibly_changed(anchors)
            self._has_surveyed |= is_large
        unsure |= index.conditional_rows()
        for assumption, rows in index.assumptions(keys).items():
            anchored.update(rows)
            if verifier.problem_with(assumption):
                unsure.update(rows)
        checked = self._checked([row for row in keys if row in unsure], verifier)

        survey = MemorySurvey({}, [], verifier)
        for row, key in keys.items():
            if row not in unsure:
                survey.verdicts[key] = FRESH if row in anchored else UNANCHORED
            elif row in checked:
                survey.verdicts[key] = checked[row].verdict.verdict
                if checked[row].verdict.verdict in (MOVED, SUSPECT, STALE):
                    survey.doubtful.append(checked[row])
        return survey

    def in_doubt(self) -> builtins.list[CheckedMemory]:
        """Return the stale and suspect memories, most important first.

        Unlike `survey`, this takes an unchanged file version for an unchanged file, so its time depends on what
        changed since the last call. It can miss a memory whose own file was edited in place since the last scan.
        """
        index, verifier = self._index, self.verifier()
        index.refresh()
        rows = index.rows({})
        unsure = index.conditional_rows()
        if index.anchored_files():
            unsure |= self._possibly_changed_by_versions(verifier)
        for assumption, making in index.assumptions(set(rows)).items():
            if verifier.problem_with(assumption):
                unsure.update(making)
        checked = self._checked([row for row in rows if row in unsure], verifier)
        return [each for each in checked.values() if each.verdict.needs_verifying]

    def check_ahead(self, is_interrupted: Callable[[], bool]) -> None:
        """Compare the code that changed since the last `in_doubt`, so that the next one need not.

        `is_interrupted` is asked before each file. The work that was done until then is kept.
        """
        self._index.refresh()
        if self._index.anchored_files():
            self._fresh_files(self.verifier()).possibly_changed(is_interrupted)

    def _possibly_changed_by_versions(self, verifier: Verifier) -> set[int]:
        return self._fresh_files(verifier).possibly_changed()

    def _fresh_files(self, verifier: Verifier) -> _fresh_files.FreshFiles:
        return _fresh_files.FreshFiles(self._workspace, self._index, verifier, self.verifier)

    def _checked(self, rows: Iterable[int], verifier: Verifier) -> dict[int, CheckedMemory]:
        """Load and check the memories in these rows, leaving out any that are gone or have expired."""
        return {
            row: CheckedMemory(memory, verifier.verdict(self._index.original(memory)))
            for row, memory in self._index.load(rows).items()
            if not self._usage.has_expired(memory)
        }

    def cited_code(self, survey: MemorySurvey) -> builtins.list[CitedCode]:
        """Return the places that the surveyed memories are anchored to, following code that has moved."""
        moved = {
            memory.key: [Anchor(place) for place in verdict.places]
            for memory, verdict in survey.doubtful
            if any(anchor.now_at for anchor in verdict.anchors)
        }
        sql = "SELECT tier, id, path, name FROM memory_anchors CROSS JOIN memories USING (key)"
        # A plain tuple finds the key that equals it, which spares making one for each anchor.
        in_place: dict[tuple[str, str], MemoryKey] = {key: key for key in survey.verdicts if key not in moved}
        cited = [
            CitedCode(in_place[tier, id], path, name)
            for tier, id, path, name in self._index.db.execute(sql)
            if (tier, id) in in_place
        ]
        for key, places in moved.items():
            cited += [CitedCode(key, place.path, place.name) for place in places]
        return cited
