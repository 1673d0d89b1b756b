"""A session's edits, the code as it was before them, and the memories that they put in doubt."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from moorline.base.errors import Refused
from moorline.base.files import digest
from moorline.code.sources import Commit, Overlay, Source, WorkingTree
from moorline.context.session_state import path_key
from moorline.core.workspace import Workspace
from moorline.journal.log import Session
from moorline.journal.shell_edits import MAX_EDITED_FILES
from moorline.memory.file_format import as_list
from moorline.memory.memories import Memories
from moorline.memory.model import STANDING, WORKING, Memory, short_id
from moorline.memory.verdicts import STALE, SUSPECT, CheckedMemory, Verdict

_DOUBT = {SUSPECT: 1, STALE: 2}
_MAX_HASHED_BYTES = 5_000_000


class SessionEdits:
    """The files that a session edited, apart from those that git ignores."""

    def __init__(
        self, workspace: Workspace, session: Session, paths: list[str], bases: Mapping[str, str]
    ) -> None:
        """`bases` has the commit that was checked out when a file was first edited, by `path_key`."""
        self._workspace = workspace
        self._bases = bases
        self._tree = WorkingTree(workspace)
        self.session = session
        self._all_paths = paths[:MAX_EDITED_FILES]

    @cached_property
    def paths(self) -> list[str]:
        return [
            path
            for path in self._all_paths
            if self._old_contents.get(path) is not None or not self._tree.ignores(path)
        ]

    @cached_property
    def hashes(self) -> dict[str, str]:
        return content_hashes(self._workspace, self.paths)

    @cached_property
    def before(self) -> Source | None:
        """Return the working tree without the session's edits, or None if there is no commit to take that from."""
        return _WithoutEdits(self._tree, self._old_contents) if self._old_contents else None

    def has_changed(self, path: str) -> bool:
        """Return False for a file whose edits were all taken back."""
        return path not in self._old_contents or self._old_contents[path] != self._tree.read(path)

    @cached_property
    def _old_contents(self) -> dict[str, bytes | None]:
        by_commit = defaultdict(list)
        for path in self._all_paths:
            by_commit[self._bases.get(path_key(path)) or self.session.head].append(path)
        by_commit.pop("", None)
        contents: dict[str, bytes | None] = {}
        for commit, paths in by_commit.items():
            try:
                source = Commit(self._workspace, commit, paths)
            except Refused:  # It was rewritten and pruned since.
                continue
            contents |= {path: source.read(path) for path in paths}
        return contents


class _WithoutEdits(Overlay):
    """A source with the earlier contents of some files. None stands for a file that did not exist."""

    def __init__(self, source: Source, contents: Mapping[str, bytes | None]) -> None:
        super().__init__(source, {path: data or b"" for path, data in contents.items()})
        self._created = {path for path, data in contents.items() if data is None}

    def read(self, path: str) -> bytes | None:
        return None if path in self._created else super().read(path)

    def entries(self, folder: str) -> Mapping[str, bool]:
        found = super().entries(folder).items()
        return {
            name: is_folder for name, is_folder in found if posixpath.join(folder, name) not in self._created
        }

    def files(self) -> list[str]:
        return [path for path in super().files() if path not in self._created]


def content_hashes(workspace: Workspace, paths: Iterable[str]) -> dict[str, str]:
    tree = WorkingTree(workspace)
    hashes = {}
    for path in list(paths)[:MAX_EDITED_FILES]:
        size = tree.size(path)
        hashes[path] = str(size) if size > _MAX_HASHED_BYTES else digest(tree.read(path) or b"", 8)
    return hashes


def put_in_doubt(
    memory: Memories, edits: SessionEdits, first_verdicts: Mapping[str, str]
) -> list[CheckedMemory]:
    """Return the memories that are stale or suspect because of the edits, the stale ones first.

    `first_verdicts` has, by short id, the verdict of each memory when the session first met it.
    """
    verifier_before = memory.raw.verifier(edits.before) if edits.before else None

    def doubt_before(each: Memory, verdict: Verdict) -> int:
        in_edited_file = _is_doubted_in(edits.paths, each, verdict)
        # One that was saved or verified on uncommitted code does not fit any commit.
        if in_edited_file and _was_stamped_since(each, edits.session.started):
            return 0
        first = first_verdicts.get(short_id(each.id))
        if in_edited_file and (first is not None or not verifier_before):
            return _DOUBT.get(first or "", 0)
        earlier = verifier_before.verdict(each).verdict if verifier_before else STALE
        return max(_DOUBT.get(earlier, 0), _DOUBT.get(first or "", 0))

    # An edit can reach a memory in any file: through a constant, a callee or a name that its text mentions.
    found = [
        CheckedMemory(each, verdict)
        for each, verdict in memory.raw.in_doubt()
        if _is_lasting_fact(each) and _DOUBT[verdict.verdict] > doubt_before(each, verdict)
    ]
    return sorted(found, key=lambda checked: -_DOUBT[checked.verdict.verdict])


def _is_lasting_fact(memory: Memory) -> bool:
    return memory.tier != WORKING and memory.type not in STANDING and not memory.problem


def _was_stamped_since(memory: Memory, time: str) -> bool:
    verifications = [each for each in as_list(memory.fields.get("verified")) if isinstance(each, dict)]
    return memory.created > time or any(str(each.get("at", "")) >= time for each in verifications)


def _is_doubted_in(paths: list[str], memory: Memory, verdict: Verdict) -> bool:
    refs = {anchor.ref for anchor in verdict.anchors if anchor.verdict in _DOUBT}
    in_anchor = any(anchor.path in paths for anchor in memory.anchors if anchor.ref in refs)
    return in_anchor or any(path in paths for broken in verdict.broken for path in broken.assumption.subjects)
