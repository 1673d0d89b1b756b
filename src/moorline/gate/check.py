"""The one check, the same for a person, a git hook, CI and a delegated run."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol

from moorline.base.errors import Refused
from moorline.base.findings import Finding
from moorline.code.sources import Source, Staged, WorkingTree
from moorline.core.changes import Change
from moorline.core.workspace import MEMORY_FOLDER
from moorline.gate.backups import added_backups
from moorline.gate.instructions import outdated_instructions
from moorline.memory.backends import id_at
from moorline.memory.kinds import DEPRECATED, PRIVATE, PROJECT, STABLE, STANDING
from moorline.memory.model import Anchor, Memory
from moorline.memory.verdicts import MOVED, STALE, SUSPECT, Verdict, VerdictSet, Verifier
from moorline.storage.recovery import only_reads

if TYPE_CHECKING:
    from moorline.agents.wiring import Wiring
    from moorline.architecture.architecture import Architecture
    from moorline.base.progress import Progress
    from moorline.code.index import CodeIndex
    from moorline.core.actors import Actor
    from moorline.core.workspace import Workspace
    from moorline.gate.impact import Impact
    from moorline.memory.memories import Memories
    from moorline.reuse.reuse import Reuse
    from moorline.rules.guards import Guards


class Parts(Protocol):
    workspace: Workspace
    actor: Actor
    code: CodeIndex
    memory: Memories
    architecture: Architecture
    reuse: Reuse
    guards: Guards
    wiring: Wiring


class Flagged(NamedTuple):
    id: str
    verdict: str
    reason: str
    title: str
    path: str  # With `line`, where the code in question is.
    line: int
    in_force: bool = False  # A rule, preference or skill, which holds whatever became of its code.


class CheckReport(NamedTuple):
    ok: bool
    memories: list[Flagged]
    findings: list[Finding]
    judged: int
    earlier: int  # Flagged before this change too, and so left out.
    fixed: int


class Gate:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    @only_reads
    def check(
        self,
        *,
        base: str | None = None,
        staged: bool = False,
        fix: bool = False,
        strict: bool = False,
        warn_stale: bool = False,
        by_agent: bool = False,
    ) -> CheckReport:
        """Judge the working tree or the staged files; with `base`, only what changed since.

        `fix` records moved anchors. `strict` makes architecture findings errors. `warn_stale` lets memories
        that this change made stale pass. `by_agent` judges a person's call as if an agent made the change.
        """
        if fix and staged:
            raise Refused("--fix writes to the working tree. Run it without --staged, then stage the result.")
        parts = self._parts
        change = Change(parts.workspace, base, staged=staged)
        source = Staged(parts.workspace) if staged else WorkingTree(parts.workspace)
        tiers = [PROJECT] if staged or change.has_base else [PROJECT, PRIVATE]
        verdicts, doubtful, judge = survey = parts.memory.survey(source, tier=tiers)
        judged, doubtful = self._as_staged(survey) if staged else (len(verdicts), doubtful)
        moved = [pair for pair in doubtful if fix and any(anchor.now_at for anchor in pair[1].anchors)]
        if moved:
            parts.memory.record_moves(moved)
        flagged = self._new_since(change, judge, doubtful) if change.has_base or warn_stale else doubtful
        findings = [
            *(
                _unusable(memory, warn_stale)
                for memory, _ in flagged
                if memory.problem and memory.tier == PROJECT
            ),
            *parts.guards.findings(change, source, by_agent=by_agent),
            *added_backups(change, source),
            *parts.architecture.findings(change, source, strict=strict),
            *parts.reuse.findings(change, source),
            *parts.wiring.findings(source),
            *outdated_instructions(parts.workspace, judge.view),
        ]
        rows = [self._row(*pair, judge) for pair in flagged if not (fix and pair[1].verdict == MOVED)]
        rows.sort(key=lambda row: (row.verdict != STALE, row.path, row.line))
        stale = not warn_stale and any(row.verdict == STALE for row in rows)
        ok = not stale and all(finding.severity != "error" for finding in findings)
        return CheckReport(ok, rows, findings, judged, len(doubtful) - len(flagged), len(moved))

    def impact(self, path: str, progress: Progress | None = None) -> Impact:
        """What depends on a file: code, tests and memories."""
        from moorline.gate.impact import impact

        return impact(self._parts, path, progress)

    def _as_staged(self, survey: VerdictSet) -> tuple[int, list[tuple[Memory, Verdict]]]:
        """How many the commit holds, and the doubtful. One that was verified but not staged is still stale."""
        catalog, judge = self._parts.memory.catalog, survey.judge
        unstaged = set(
            self._parts.workspace.git.paths("ls-files", "--modified", "--others", "--", MEMORY_FOLDER)
        )
        replaced = sum(catalog.key_of(id_at(path)) in survey.verdicts for path in unstaged)
        staged = (_memory_in(judge.view.source, path) for path in sorted(unstaged))
        judged = [
            (memory, judge.verdict(memory)) for memory in staged if memory and memory.status != DEPRECATED
        ]
        doubtful = [pair for pair in survey.doubtful if _path(pair[0]) not in unstaged]
        doubtful += [pair for pair in judged if pair[1].verdict in (MOVED, SUSPECT, STALE)]
        return len(survey.verdicts) - replaced + len(judged), doubtful

    def _new_since(
        self, change: Change, judge: Verifier, doubtful: list[tuple[Memory, Verdict]]
    ) -> list[tuple[Memory, Verdict]]:
        if not doubtful or not (view := judge.view_at(change.before)):
            return doubtful
        earlier = self._parts.memory.verifier(view.source)

        def is_new(memory: Memory, judgement: Verdict) -> bool:
            then = _memory_in(view.source, _path(memory))
            if then is None or bool(then.problem) != bool(memory.problem):
                return True
            return earlier.verdict(then).verdict != judgement.verdict

        return [pair for pair in doubtful if is_new(*pair)]

    def _row(self, memory: Memory, judgement: Verdict, judge: Verifier) -> Flagged:
        verdict = judgement.verdict
        place = Anchor(next((a.now_at or a.ref for a in judgement.anchors if a.verdict == verdict), ""))
        starts = (
            [s.start for s in judge.view.symbols(place.path) if s.name == place.name] if place.name else []
        )
        memories = self._parts.memory
        id, title = memories.shown_id(memory, verdict), memories.shown_title(memory, verdict)
        line = (starts or place.lines or [1])[0]
        in_force = memory.type in STANDING and memory.status == STABLE and not memory.problem
        return Flagged(id, verdict, judgement.reason, title, place.path, line, in_force)


def _path(memory: Memory) -> str:
    return f"{MEMORY_FOLDER}/{memory.id}.md"


def _memory_in(source: Source, path: str) -> Memory | None:
    from moorline.memory.file_format import memory_at

    return memory_at(path, source.read(path))


def _unusable(memory: Memory, only_warn: bool) -> Finding:
    message = f"This memory cannot be used: {memory.problem}."
    return Finding("memory-file", _path(memory), 1, message, severity="warning" if only_warn else "error")
