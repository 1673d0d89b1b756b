"""Decides whether a memory still matches the code. A verdict is worked out at each use, and never stored."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from moorline.base import clock
from moorline.base.errors import Refused
from moorline.code.sources import Commit, Source, Staged, WorkingTree
from moorline.code.values import SCHEMES, ClaimComparison, Stamp
from moorline.core.settings import Settings
from moorline.core.workspace import Workspace
from moorline.memory._line_ranges import find_lines, lines_fingerprint, stripped_lines
from moorline.memory._promoted import problem_at_origin
from moorline.memory.file_format import concurrent_anchors
from moorline.memory.model import Anchor, Memory, MemoryKey
from moorline.mentions import checking, repository
from moorline.mentions.assumptions import Assumption
from moorline.mentions.file_index import FileIndex

if TYPE_CHECKING:
    from moorline.code.index import CodeIndex, CodeView

# From best to worst: a memory gets the worst verdict of its anchors.
UNANCHORED, FRESH, MOVED, SUSPECT, STALE = VERDICTS = ("unanchored", "fresh", "moved", "suspect", "stale")
UNUSABLE = "its file cannot be used"
_MAX_REASONS = 3
# After this many comparisons that the cache lacked, a check with many files to go starts workers.
_MISSES_BEFORE_WORKERS = 16
# After an edit to a file that many use, there are many misses but little to parse, and a worker would come too late.
_PARSES_BEFORE_WORKERS = 8
_MIN_FILES_FOR_WORKERS = 100


class AnchorVerdict(NamedTuple):
    ref: str
    verdict: str
    reason: str = ""
    now_at: str = ""  # The ref of its new place, if it moved.
    line: int = 0  # The line of the change that `reason` names, if it names one.


class BrokenAssumption(NamedTuple):
    assumption: Assumption
    reason: str  # It continues a sentence that starts with the assumption's label.


class Verdict(NamedTuple):
    verdict: str
    reason: str = ""
    anchors: tuple[AnchorVerdict, ...] = ()
    broken: tuple[BrokenAssumption, ...] = ()

    @property
    def places(self) -> list[str]:
        """Return the refs at which the anchored code is now."""
        return [anchor.now_at or anchor.ref for anchor in self.anchors]

    @property
    def needs_verifying(self) -> bool:
        return self.verdict in (SUSPECT, STALE)


class CheckedMemory(NamedTuple):
    memory: Memory
    verdict: Verdict


# In place of a fingerprint, this marks a path that a memory only mentions. Its row is for finding the memory by path.
MENTIONED = "mentioned"


class AnchorRow(NamedTuple):
    """An anchor as the index holds it, which is enough to compare it with the code."""

    row: int  # The memory's row in the index.
    path: str
    name: str
    fingerprint: str  # Empty for a line range.
    members: str
    calls: str
    reads: str


def by_file(anchors: Iterable[AnchorRow]) -> list[list[AnchorRow]]:
    """Split anchors that are ordered by file into one list for each file."""
    return [list(group) for _, group in groupby(anchors, attrgetter("path"))]


class Verifier:
    """Gives verdicts against one state of the code. It reads each file once, so use one per operation."""

    def __init__(
        self,
        workspace: Workspace,
        code: Callable[[], CodeIndex],
        files: FileIndex,
        source: Source | None = None,
    ) -> None:
        """Compare with `source`, or with the working tree if it is None."""
        self._workspace = workspace
        self._code = code
        self._files = files
        self._source = source
        self._problems: dict[Assumption, str] = {}
        self._anchor_verdicts: dict[tuple[Anchor, str], AnchorVerdict] = {}
        self._views_by_commit: dict[str, CodeView | None] = {}

    @cached_property
    def view(self) -> CodeView:
        return self._code().view(self._source)

    @cached_property
    def repository(self) -> repository.Repository:
        return repository.Repository(self._workspace, self.view, self._files)

    def of_file_at(self, commit: str, path: str) -> Verifier:
        """Return a verifier that sees one file as a commit has it, and no other."""
        return Verifier(self._workspace, self._code, self._files, Commit(self._workspace, commit, [path]))

    def view_at(self, commit: str) -> CodeView | None:
        """Return the code at a commit, or None if this clone does not have it."""
        if commit not in self._views_by_commit:
            try:
                source = Commit(self._workspace, self._workspace.git.commit(commit))
                self._views_by_commit[commit] = self._code().view(source)
            except Refused:
                self._views_by_commit[commit] = None
        return self._views_by_commit[commit]

    def verdict(self, memory: Memory) -> Verdict:
        """Return the worst verdict of the memory's anchors, or stale if it is past its date or unreadable."""
        if memory.problem:
            return Verdict(STALE, f"{UNUSABLE}: {memory.problem}")
        at_origin = problem_at_origin(memory, self._is_stale_in)
        if at_origin:
            return Verdict(STALE, f"it {at_origin}")
        anchors = self._anchor_verdicts_of(memory)
        worst = max((anchor.verdict for anchor in anchors), key=VERDICTS.index, default=UNANCHORED)
        broken = self._broken(memory.assumptions)
        if memory.assumptions:
            worst = max(worst, STALE if broken else FRESH, key=VERDICTS.index)
        explained = (STALE,) if worst == STALE else (MOVED, SUSPECT)
        reasons = [f"{anchor.ref} {anchor.reason}" for anchor in anchors if anchor.verdict in explained]
        reasons += dict.fromkeys(f"{each.assumption.label} {each.reason}" for each in broken)
        if memory.stale_after and clock.now() >= memory.stale_after:
            worst = STALE
            reasons.insert(0, f"it was good until {memory.stale_after}")
        if len(reasons) > _MAX_REASONS:
            reasons[_MAX_REASONS:] = [f"and {len(reasons) - _MAX_REASONS} more"]
        return Verdict(worst, "; ".join(reasons), anchors, broken)

    def verdicts(self, memories: Sequence[Memory]) -> list[Verdict]:
        """Return the `verdict` of each memory. For many memories, this is much quicker than asking one by one."""
        plain = [
            (anchor, memory.claim_text)
            for memory in memories
            for anchor in memory.anchors
            if anchor.fingerprint.startswith(SCHEMES)
            and not (anchor.lines or anchor.link or anchor.is_folder)
        ]
        rows = [
            AnchorRow(row, each.path, each.name, each.fingerprint, each.members, each.calls, each.reads)
            for row, (each, _) in enumerate(plain)
        ]
        changed = self.possibly_changed(sorted(rows, key=attrgetter("path")))
        for row, (anchor, text) in enumerate(plain):
            if row not in changed:
                self._anchor_verdicts[_question(anchor, text)] = AnchorVerdict(anchor.ref, FRESH)
        # In any other order, each file would be parsed many times.
        in_file_order = sorted(range(len(memories)), key=lambda position: memories[position].refs)
        found = {position: self.verdict(memories[position]) for position in in_file_order}
        return [found[position] for position in range(len(memories))]

    def _is_stale_in(self, root: Path, memory: Memory) -> bool:
        """Check a memory against the project in a folder, which may be another one than this."""
        if root == self._workspace.root:
            return self.verdict(memory).verdict == STALE
        from moorline.code.index import CodeIndex  # Heavy, and a hook may need no code.

        with closing(Workspace(root, wait=self._workspace.wait)) as workspace:
            code = CodeIndex(workspace, lambda: Settings(workspace).get("code.source_roots"))
            verifier = Verifier(workspace, lambda: code, FileIndex(workspace, lambda: code.watch))
            return workspace.attempt(lambda: verifier.verdict(memory), reading=True).verdict == STALE

    def _anchor_verdicts_of(self, memory: Memory) -> tuple[AnchorVerdict, ...]:
        """Check each anchor. After a merge, the stamp of whichever branch saw today's code counts."""
        others = [_by_subject(anchors) for anchors in concurrent_anchors(memory)]
        verdicts = []
        for subject, anchor in _by_subject(memory.anchors).items():
            stamped = [anchor, *(other[subject] for other in others if subject in other)]
            checked = (self.anchor(each, memory.claim_text) for each in stamped)
            best = min(checked, key=lambda each: VERDICTS.index(each.verdict))
            if best.ref != anchor.ref:
                best = best._replace(ref=anchor.ref, now_at=best.now_at or best.ref)
            verdicts.append(best)
        return tuple(verdicts)

    def _broken(self, assumptions: Sequence[Assumption]) -> tuple[BrokenAssumption, ...]:
        checked = (BrokenAssumption(each, self.problem_with(each)) for each in assumptions)
        return tuple(each for each in checked if each.reason)

    def problem_with(self, assumption: Assumption) -> str:
        """Return why an assumption no longer holds, or an empty string if it does."""
        if assumption not in self._problems:
            self._problems[assumption] = checking.problem_with(assumption, self.repository)
        return self._problems[assumption]

    def possibly_changed(self, anchors: Sequence[AnchorRow]) -> set[int]:
        """Return the rows of the memories that need `verdict`, because an anchor differs from its stamp.

        `anchors` must be ordered by file. Each file is asked about once, and no memory is loaded.
        """
        files = by_file(anchors)
        rows = set[int]()
        done = 0
        may_start_workers = not self._workspace.has_deadline
        with ExitStack() as workers:
            for position, in_file in enumerate(files):
                if may_start_workers and self._is_worth_sharing(len(files) - position):
                    from moorline.memory.workers import checking_ahead  # Imports `tempfile`, which is slow.

                    may_start_workers = False
                    workers.enter_context(
                        checking_ahead(self._workspace.root, self._code().roots, files[position:])
                    )
                rows |= self.possibly_changed_in_file(in_file)
                done += len(in_file)
                self._workspace.progress(done, len(anchors))
        if files:
            self.view.save_all()
        return rows

    def _is_worth_sharing(self, files_left: int) -> bool:
        return (
            files_left >= _MIN_FILES_FOR_WORKERS
            and self.view.cache_misses >= _MISSES_BEFORE_WORKERS
            and self.view.parses >= _PARSES_BEFORE_WORKERS
            and isinstance(self.view.source, WorkingTree | Staged)  # Most staged files are as on disk.
        )

    def possibly_changed_in_file(self, anchors: Sequence[AnchorRow]) -> set[int]:
        """Do the same for anchors that are all in one file."""
        path = anchors[0].path
        rows = {anchor.row for anchor in anchors if not anchor.fingerprint.startswith(SCHEMES)}
        for scheme in SCHEMES:
            stamped = [anchor for anchor in anchors if anchor.fingerprint.startswith(scheme)]
            if stamped:
                stamps = [(each.name, each.fingerprint, each.members, each.calls) for each in stamped]
                rows.update(stamped[position].row for position in self.view.compare_all(path, stamps))
        resting = [anchor for anchor in anchors if anchor.reads and anchor.row not in rows]
        if resting:
            differing = self.view.differing_reads(path, [(each.name, each.reads) for each in resting])
            rows.update(resting[position].row for position in differing)
        return rows

    def anchor(self, anchor: Anchor, text: str = "") -> AnchorVerdict:
        """Return the verdict of one anchor. Given its memory's `claim_text`, only changes that touch it count."""
        key = _question(anchor, text)
        if key not in self._anchor_verdicts:
            self._anchor_verdicts[key] = self._check(*key)
        return self._anchor_verdicts[key]

    def _check(self, anchor: Anchor, text: str) -> AnchorVerdict:
        if anchor.is_folder:
            if self.view.source.is_folder(anchor.ref.rstrip("/")):
                return AnchorVerdict(anchor.ref, FRESH)
            return AnchorVerdict(anchor.ref, STALE, "is gone")
        if not anchor.fingerprint:
            return AnchorVerdict(anchor.ref, STALE, "has not been verified against this code")
        target = self.view.source.real_path(anchor.link) if anchor.link else anchor.path
        if target not in (anchor.path, anchor.link):
            return self._check_through_link(anchor, target, text)
        if anchor.lines:
            return self._check_lines(anchor, *anchor.lines)
        return self._check_code(anchor, text)

    def _check_through_link(self, anchor: Anchor, target: str | None, text: str) -> AnchorVerdict:
        """Check the place that an anchor's link leads to now, in place of the one that it led to."""
        if target is None:
            return AnchorVerdict(
                anchor.ref, STALE, f"was reached by {anchor.link}, which now leaves the repository"
            )
        place = target + anchor.ref.removeprefix(anchor.path)
        there = self._check(anchor._replace(ref=place, link=""), text)
        reason = f"was reached by {anchor.link}, which now leads to {target}"
        if there.verdict in (FRESH, MOVED) and there.now_at != anchor.ref:
            return AnchorVerdict(anchor.ref, MOVED, reason, there.now_at or place)
        return AnchorVerdict(anchor.ref, SUSPECT if there.verdict == SUSPECT else STALE, reason, place)

    def _check_lines(self, anchor: Anchor, first: int, last: int) -> AnchorVerdict:
        """Check a line range. It has moved if the same lines are at exactly one other place in the file."""
        data = self.view.source.read(anchor.path)
        if data is None:
            return AnchorVerdict(anchor.ref, STALE, "is gone")
        lines = stripped_lines(data)
        if lines_fingerprint(lines[first - 1 : last]) == anchor.fingerprint:
            return AnchorVerdict(anchor.ref, FRESH)
        starts = find_lines(lines, last - first + 1, anchor.fingerprint, anchor.members)
        if len(starts) != 1:
            return AnchorVerdict(anchor.ref, STALE, "changed")
        place = f"{anchor.path}:{starts[0]}-{starts[0] + last - first}"
        return AnchorVerdict(anchor.ref, MOVED, f"is now at {place}", place)

    def _check_code(self, anchor: Anchor, text: str) -> AnchorVerdict:
        """Check a symbol or a whole file. If it is gone, look for it in another file."""
        stamp = self._stamp_of(anchor)
        if stamp is None:
            reason = "is unverifiable: its fingerprint is of another scheme, and its commit is not here"
            return AnchorVerdict(anchor.ref, STALE, reason)
        state, detail, line = self._compare(anchor.path, anchor, stamp, text)
        new_path = self._new_path(anchor, stamp) if state == "gone" else None
        if not new_path:
            verdict = {"same": FRESH, "suspect": SUSPECT}.get(state, STALE)
            return AnchorVerdict(anchor.ref, verdict, detail, line=line)
        place = f"{new_path}::{anchor.name}" if anchor.name else new_path
        state, detail, line = self._compare(new_path, anchor, stamp, text)
        if state != "same":
            verdict = SUSPECT if state == "suspect" else STALE
            return AnchorVerdict(anchor.ref, verdict, f"is now at {place} and {detail}", place, line)
        return AnchorVerdict(anchor.ref, MOVED, f"is now at {place}", place)

    def _new_path(self, anchor: Anchor, stamp: Stamp) -> str | None:
        """Find where code has gone. If it was edited too, only its claim can tell whether that matters."""
        moves = self.view.moves
        unchanged_at = moves.moved_to(anchor.path, anchor.name, stamp, anchor.copies)
        if unchanged_at or not anchor.claim:
            return unchanged_at
        return moves.moved_and_edited_to(anchor.path, anchor.name, anchor.copies)

    def _compare(self, path: str, anchor: Anchor, stamp: Stamp, text: str) -> ClaimComparison:
        """Compare the anchor's own code in this file, and then what that code rests on."""
        own = self.view.compare_claim(path, anchor.name, stamp, anchor.claim, text)
        if not anchor.reads or own.state in ("changed", "gone"):
            return own
        indirect = self.view.compare_reads(path, anchor.name, anchor.reads, stamp, anchor.claim, text)
        return indirect if indirect.state == "changed" or own.state == "same" else own

    def _stamp_of(self, anchor: Anchor) -> Stamp | None:
        """Return the anchor's stamp. One of an unknown scheme is worked out again from the anchor's commit."""
        if anchor.fingerprint.startswith(SCHEMES):
            return anchor.stamp
        past = self.view_at(anchor.commit)
        return past.stamp(anchor.path, anchor.name) if past else None


def _question(anchor: Anchor, text: str) -> tuple[Anchor, str]:
    """Leave out the text where it cannot affect the anchor's verdict."""
    return anchor, text if anchor.claim or anchor.reads else ""


def _by_subject(anchors: Sequence[Anchor]) -> dict[tuple[str, int], Anchor]:
    """Key anchors so that those of two branches match. Line ranges match by their order in a file's anchors."""
    seen = Counter[str]()
    keyed = {}
    for anchor in anchors:
        subject = f"{anchor.path}:" if anchor.lines else anchor.ref
        keyed[subject, seen[subject]] = anchor
        seen[subject] += 1
    return keyed


class MemorySurvey(NamedTuple):
    """The verdicts of many memories."""

    verdicts: dict[MemoryKey, str]  # Most important first.
    doubtful: list[CheckedMemory]  # Those that are moved, suspect or stale.
    verifier: Verifier
