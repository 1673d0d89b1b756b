"""The one check, the same for a person, a git hook, CI and a delegated run."""

from contextlib import nullcontext
from typing import NamedTuple

from moorline.agents.wiring import Wiring
from moorline.architecture.architecture import Architecture
from moorline.base.errors import Refused
from moorline.base.findings import Finding
from moorline.base.progress import Progress
from moorline.code.index import CodeIndex
from moorline.code.sources import Commit, Source, Staged, WorkingTree
from moorline.core.changes import Change
from moorline.core.core import Core
from moorline.core.workspace import MEMORY_FOLDER
from moorline.gate.backups import added_backups
from moorline.gate.commit_all import stage_verification_records
from moorline.gate.impact import Impact, impact
from moorline.gate.instructions import outdated_instructions
from moorline.gate.summary import markdown_summary
from moorline.memory.memories import Memories
from moorline.memory.model import DEPRECATED, PRIVATE, PROJECT, STABLE, STANDING, Anchor, Memory
from moorline.memory.paths import RECORDS_FOLDER, memory_paths_of, project_path
from moorline.memory.verdicts import MOVED, STALE, SUSPECT, CheckedMemory, MemorySurvey, Verifier
from moorline.memory.verification_records import memory_in
from moorline.reuse.reuse import Reuse
from moorline.rules.guards import Guards
from moorline.shared.shared import hand_edits
from moorline.storage.recovery import only_reads


class Flagged(NamedTuple):
    """A memory that is stale or suspect, or whose code has moved."""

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
    judged: int  # How many memories were checked.
    earlier: int  # Flagged before this change too, and so left out.
    fixed: int  # How many had the new place of their code recorded.
    upgraded: int = 0  # How many had facts added that they were saved without.


class Gate:
    def __init__(
        self,
        core: Core,
        *,
        code: CodeIndex,
        memory: Memories,
        guards: Guards,
        architecture: Architecture,
        reuse: Reuse,
        wiring: Wiring,
    ) -> None:
        self._workspace = core.workspace
        self._actor = core.actor
        self._code = code
        self._memory = memory
        self._guards = guards
        self._architecture = architecture
        self._reuse = reuse
        self._wiring = wiring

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
        """Check the working tree or the staged files. With `base`, report only what changed since then.

        `fix` records moved anchors. `strict` makes architecture findings errors. `warn_stale` lets memories
        that this change made stale pass. `by_agent` checks a person's call as if an agent made the change.
        """
        if fix and staged:
            raise Refused("--fix writes to the working tree. Run it without --staged, then stage the result.")
        if staged:
            stage_verification_records(self._workspace.git)
        change = Change(self._workspace, base, staged=staged)
        # A fix may add files, so its changes must not be listed early.
        untracked = None if fix else lambda: change.untracked
        source = Staged(self._workspace) if staged else WorkingTree(self._workspace, untracked)
        if staged:
            self._memory.commits.before_commit(source, change.paths)
        tiers = [PROJECT] if staged or change.has_base else [PROJECT, PRIVATE]
        with nullcontext() if fix else change.listed_meanwhile():
            survey = self._memory.raw.survey(source, tier=tiers)
        checked, doubtful = self._as_staged(survey) if staged else (len(survey.verdicts), survey.doubtful)
        fixed = self._record_moves(doubtful) if fix else 0
        holding = [key for key, verdict in survey.verdicts.items() if verdict != STALE] if fix else []
        upgraded = len(self._memory.add_missing_facts(holding)) if holding else 0
        only_new = change.has_base or warn_stale
        flagged = self._new_since(change, survey.verifier, doubtful) if only_new else doubtful

        unusable = [each.memory for each in flagged if each.memory.problem and each.memory.tier == PROJECT]
        findings = [
            *(_unusable_finding(memory, warn_stale) for memory in unusable),
            *self._guards.findings(change, source, by_agent=by_agent),
            *added_backups(change, source),
            *hand_edits(source),
            *self._architecture.findings(change, source, strict=strict),
            *self._reuse.findings(change, source),
            *self._wiring.findings(source),
            *outdated_instructions(self._workspace, survey.verifier.repository),
        ]
        rows = [self._row(each, survey.verifier) for each in flagged]
        rows = [row for row in rows if not (fix and row.verdict == MOVED)]
        rows.sort(key=lambda row: (row.verdict != STALE, row.path, row.line))
        fails_on_stale = not warn_stale and any(row.verdict == STALE for row in rows)
        return CheckReport(
            ok=not fails_on_stale and all(finding.severity != "error" for finding in findings),
            memories=rows,
            findings=findings,
            judged=checked,
            earlier=len(doubtful) - len(flagged),
            fixed=fixed,
            upgraded=upgraded,
        )

    @only_reads
    def summary(self, report: CheckReport, *, base: str | None = None) -> str:
        """Write a check's report as Markdown, for people who review the change and may not have Moorline."""
        self._actor.require_person("write a summary, which quotes withheld memories")
        change = Change(self._workspace, base)
        stale_ids = [row.id for row in report.memories if row.verdict == STALE]
        return markdown_summary(report.ok, stale_ids, report.findings, change, self._memory)

    def impact(self, path: str, progress: Progress | None = None) -> Impact:
        """Return the code, tests and memories that depend on a file or folder."""
        return impact(self._workspace, self._code, self._memory, self._workspace.typed_path(path), progress)

    def _record_moves(self, doubtful: list[CheckedMemory]) -> int:
        """Write the new place of each anchor whose code moved, and return how many memories changed."""
        moved = [each for each in doubtful if any(anchor.now_at for anchor in each.verdict.anchors)]
        if moved:
            self._memory.record_moves(moved)
        return len(moved)

    def _as_staged(self, survey: MemorySurvey) -> tuple[int, list[CheckedMemory]]:
        """Return how many memories the commit would hold, and the doubtful ones among them.

        The survey read the memory files on disk. Where one differs from its staged version, the staged
        version counts: a memory that was verified but not staged is still stale in the commit.
        """
        verifier = survey.verifier
        differing = self._workspace.git.paths("ls-files", "--modified", "--others", "--", MEMORY_FOLDER)
        unstaged = set(memory_paths_of(differing))
        with_unstaged_record = memory_paths_of(
            path for path in differing if path.startswith(f"{RECORDS_FOLDER}/")
        )
        same_as_staged = sum(project_path(key.id) not in unstaged for key in survey.verdicts)
        doubtful = [each for each in survey.doubtful if project_path(each.memory.id) not in unstaged]
        staged_versions = (memory_in(verifier.view.source, path) for path in sorted(unstaged))
        rechecked = [
            CheckedMemory(memory, verifier.verdict(memory))
            for memory in staged_versions
            if memory and memory.status != DEPRECATED
        ]
        for memory, verdict in rechecked:
            if verdict.needs_verifying and project_path(memory.id) in with_unstaged_record:
                hint = f"its verification is not staged, so run `git add {RECORDS_FOLDER}`"
                verdict = verdict._replace(reason=f"{verdict.reason}; {hint}")
            if verdict.verdict in (MOVED, SUSPECT, STALE):
                doubtful.append(CheckedMemory(memory, verdict))
        return same_as_staged + len(rechecked), doubtful

    def _new_since(
        self, change: Change, verifier: Verifier, doubtful: list[CheckedMemory]
    ) -> list[CheckedMemory]:
        """Leave out the memories that had the same verdict before the change."""
        view_before = verifier.view_at(change.before) if doubtful else None
        if view_before is None:
            return doubtful
        verifier_before = self._memory.raw.verifier(view_before.source)

        def is_new(now: CheckedMemory) -> bool:
            before = memory_in(view_before.source, project_path(now.memory.id))
            if before is None or bool(before.problem) != bool(now.memory.problem):
                return True
            if _is_in_unknown_submodule(now.memory, change, view_before.source):
                return True
            return verifier_before.verdict(before).verdict != now.verdict.verdict

        return [each for each in doubtful if is_new(each)]

    def _row(self, checked: CheckedMemory, verifier: Verifier) -> Flagged:
        """Describe a doubtful memory, at the place of the first anchor that earned it the verdict."""
        memory, verdict = checked.memory, checked.verdict.verdict
        deciding = [anchor for anchor in checked.verdict.anchors if anchor.verdict == verdict]
        refs = [anchor.now_at or anchor.ref for anchor in deciding]
        refs += [broken.assumption.at.removeprefix("**/") for broken in checked.verdict.broken]
        anchor = Anchor(refs[0] if refs else "")
        symbols = verifier.view.symbols(anchor.path) if anchor.name else []
        lines = [symbol.start for symbol in symbols if symbol.name == anchor.name] or anchor.lines or [1]
        return Flagged(
            id=self._memory.shown_id(memory, verdict),
            verdict=verdict,
            reason=checked.verdict.reason,
            title=self._memory.shown_title(memory, verdict),
            path=anchor.path,
            line=deciding[0].line if deciding and deciding[0].line else lines[0],
            in_force=memory.type in STANDING and memory.status == STABLE and not memory.problem,
        )


def _is_in_unknown_submodule(memory: Memory, change: Change, before: Source) -> bool:
    """Return True if the change moves an anchor's submodule on from a commit that this clone lacks."""
    return isinstance(before, Commit) and any(
        before.lacks_submodule_of(anchor.path)
        and any(anchor.path.startswith(f"{path}/") for path in change.paths)
        for anchor in memory.anchors
    )


def _unusable_finding(memory: Memory, only_warn: bool) -> Finding:
    message = f"This memory cannot be used: {memory.problem}."
    severity = "warning" if only_warn else "error"
    return Finding("memory-file", project_path(memory.id), 1, message, severity=severity)
