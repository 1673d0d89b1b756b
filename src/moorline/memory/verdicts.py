"""Whether a memory still matches the code. Judged from the bytes at each use, and never stored."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

from moorline.base import clock
from moorline.base.errors import Refused
from moorline.memory.line_ranges import find_lines, lines_fingerprint, plain_lines
from moorline.memory.model import Anchor, Memory, MemoryKey

if TYPE_CHECKING:
    from moorline.code.index import CodeView
    from moorline.code.sources import Source
    from moorline.memory.parts import Parts

# From best to worst: a memory gets the worst verdict of its anchors.
UNANCHORED, FRESH, MOVED, SUSPECT, STALE = VERDICTS = ("unanchored", "fresh", "moved", "suspect", "stale")
UNUSABLE = "its file cannot be used"


class AnchorVerdict(NamedTuple):
    ref: str
    verdict: str
    reason: str = ""
    now_at: str = ""  # The ref of its new place, if it moved.


class Verdict(NamedTuple):
    verdict: str
    reason: str = ""
    anchors: tuple[AnchorVerdict, ...] = ()

    @property
    def places(self) -> list[str]:
        """Where the anchored code is now."""
        return [anchor.now_at or anchor.ref for anchor in self.anchors]


class CheckedMemory(NamedTuple):
    memory: Memory
    verdict: Verdict


class AnchorRow(NamedTuple):
    """An anchor as the index holds it, which is enough to compare it with the code."""

    row: int  # The memory's row in the index.
    path: str
    name: str
    fingerprint: str  # Empty for a line range.
    members: str
    calls: str


class MemorySurvey(NamedTuple):
    """The verdicts of many memories."""

    verdicts: dict[MemoryKey, str]  # Most important first.
    doubtful: list[CheckedMemory]  # Those that are moved, suspect or stale.
    verifier: "Verifier"


class VerdictSet(NamedTuple):
    verdicts: dict[int, str]  # By the catalog's key, most important first.
    doubtful: list[tuple[Memory, Verdict]]  # Those that are moved, suspect or stale.
    judge: "Verifier"


class Verifier:
    """For one operation: it reads each file once."""

    def __init__(self, parts: "Parts", source: "Source | None" = None, *, left: str = "") -> None:
        """Code that has `left` this file is not looked for elsewhere, which would take a git process."""
        self._left = left
        self._parts = parts
        self._source = source
        self._known: dict[Anchor, AnchorVerdict] = {}
        self._past: dict[str, CodeView | None] = {}

    @cached_property
    def view(self) -> "CodeView":
        return self._parts.code.view(self._source)

    def verdict(self, memory: Memory) -> Verdict:
        if memory.problem:
            return Verdict(STALE, f"{UNUSABLE}: {memory.problem}")
        anchors = tuple(map(self.anchor, memory.anchors))
        verdict = max((anchor.verdict for anchor in anchors), key=VERDICTS.index, default=UNANCHORED)
        shown = (STALE,) if verdict == STALE else (MOVED, SUSPECT)
        reasons = [f"{anchor.ref} {anchor.reason}" for anchor in anchors if anchor.verdict in shown]
        if memory.stale_after and clock.today() >= memory.stale_after:
            verdict, reasons = STALE, [f"it was good until {memory.stale_after}", *reasons]
        more = [f"and {len(reasons) - 3} more"] if len(reasons) > 3 else []
        return Verdict(verdict, "; ".join(reasons[:3] + more), anchors)

    def possibly_changed(self, claims: Sequence[AnchorRow]) -> tuple[set[int], set[int]]:
        """The keys of the memories that make these claims, and of those that may be less than fresh.

        This asks once for each file, so most of a large store is never loaded.
        """
        from moorline.code.values import SCHEMES

        unsure, done = set[int](), 0
        for path, group in groupby(claims, itemgetter(1)):
            by_scheme: dict[str, list[AnchorRow]] = {scheme: [] for scheme in SCHEMES}
            for claim in group:
                done += 1
                if (stamped := by_scheme.get(claim[3][:2])) is None:
                    unsure.add(claim[0])
                else:
                    stamped.append(claim)
            for stamped in filter(None, by_scheme.values()):
                differing = self.view.compare_all(path, [claim[2:] for claim in stamped])
                unsure.update(stamped[place][0] for place in differing)
            self._parts.workspace.progress(done, len(claims))
        return set(map(itemgetter(0), claims)), unsure

    def anchor(self, anchor: Anchor) -> AnchorVerdict:
        if anchor not in self._known:
            self._known[anchor] = AnchorVerdict(anchor.ref, *self._rule_for(anchor)(anchor))
        return self._known[anchor]

    def _rule_for(self, anchor: Anchor) -> Callable[[Anchor], tuple[str, ...]]:
        if anchor.ref.endswith("/") and not anchor.name:
            return self._folder
        if not anchor.fingerprint:
            return lambda _: (STALE, "has not been verified against this code")
        return self._lines if anchor.lines else self._code

    def _folder(self, anchor: Anchor) -> tuple[str, ...]:
        return (FRESH,) if self.view.source.is_folder(anchor.ref.rstrip("/")) else (STALE, "is gone")

    def _lines(self, anchor: Anchor) -> tuple[str, ...]:
        first, last = anchor.lines or (0, 0)
        if (data := self.view.source.read(anchor.path)) is None:
            return STALE, "is gone"
        lines = plain_lines(data)
        if lines_fingerprint(lines[first - 1 : last]) == anchor.fingerprint:
            return (FRESH,)
        if len(starts := find_lines(lines, last - first + 1, anchor.fingerprint, anchor.members)) != 1:
            return STALE, "changed"
        place = f"{anchor.path}:{starts[0]}-{starts[0] + last - first}"
        return MOVED, f"is now at {place}", place

    def _code(self, anchor: Anchor) -> tuple[str, ...]:
        from moorline.code.values import SCHEMES, Stamp

        path, name = anchor.path, anchor.name
        stamp: Stamp | None = Stamp(anchor.fingerprint, anchor.members, anchor.calls)
        if not anchor.fingerprint.startswith(SCHEMES):
            past = self.view_at(anchor.commit)
            stamp = past.stamp(path, name) if past else None
        if stamp is None:
            return STALE, "is unverifiable: its fingerprint is of another scheme, and its commit is not here"
        state, detail = self.view.compare(path, name, stamp)
        if state == "gone" and path == self._left:
            return STALE, "is gone from this file"
        if state == "gone" and (new_path := self.view.moved_to(path, name, stamp)):
            place = f"{new_path}::{name}" if name else new_path
            state, detail = self.view.compare(new_path, name, stamp)
            if state == "suspect":
                return SUSPECT, f"is now at {place} and {detail}", place
            return MOVED, f"is now at {place}", place
        return {"same": FRESH, "suspect": SUSPECT}.get(state, STALE), detail

    def view_at(self, commit: str) -> "CodeView | None":
        """The code at a commit, if this clone has it."""
        from moorline.code.sources import Commit

        if commit not in self._past:
            workspace = self._parts.workspace
            try:
                self._past[commit] = self._parts.code.view(Commit(workspace, workspace.git.commit(commit)))
            except Refused:
                self._past[commit] = None
        return self._past[commit]
