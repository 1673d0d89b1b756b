"""Judges a commit in a clean checkout. Nothing that the agent said about its work is an input."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from moorline.base.errors import Refused
from moorline.base.findings import Finding
from moorline.base.git import Git
from moorline.base.patterns import glob_regex, matches
from moorline.base.redaction import redact
from moorline.code.sources import Commit
from moorline.core.actors import AGENT_MARKERS
from moorline.core.changes import Change
from moorline.core.workspace import CONFIG_FILE, MEMORY_FOLDER, TEAM_FOLDER
from moorline.memory.backends import is_memory_path
from moorline.memory.file_format import has_conflict
from moorline.memory.model import short_id
from moorline.memory.verdicts import STALE
from moorline.rules.defaults import POLICY
from moorline.runs import drafts
from moorline.runs.check_settings import edited_settings
from moorline.runs.parts import Opener, Parts
from moorline.runs.process import Reporter, execute
from moorline.runs.quiet_git import QuietGit
from moorline.runs.records import CheckResult, Run
from moorline.runs.settings import RunSettings
from moorline.runs.weakening import weakened_tests
from moorline.runs.worktrees import Worktree

SETUP, NO_COMMANDS = "setup", "check commands"
UNVERIFIABLE = (
    f"With no check command, no run is verified. Set run.checks in {CONFIG_FILE}, commit it and start again."
)
_MAX_LISTED = 20
_POLICY_RULES = (POLICY, "policy-changed")


class Requirements(NamedTuple):
    """What a change is held to."""

    terms: RunSettings
    agent: str
    allow: Sequence[str]
    allow_test_changes: bool
    allow_policy_changes: bool


def standard_for(terms: RunSettings, runs: Sequence[Run]) -> Requirements:
    """For the work of one run, or of all the runs of a goal together."""
    # Each run's own exceptions were applied to it; here they would cut into another's scope.
    joined = [pattern for run in runs for pattern in run.allow if len(runs) == 1 or pattern[0] != "!"]
    return Requirements(
        terms._replace(max_changed_lines=terms.max_changed_lines * len(runs)),
        runs[0].agent,
        joined if all(run.allow for run in runs) else (),
        any(run.allow_test_changes for run in runs),
        any(run.allow_policy_changes for run in runs),
    )


def environment(agent: str, folder: Path) -> dict[str, str]:
    """For the agent and for all code that it may have written, so that none of it passes for a person."""
    dropped = {*AGENT_MARKERS, "GIT_INDEX_FILE"}
    inherited = {name: value for name, value in Git(folder).environment().items() if name not in dropped}
    return inherited | {"MOORLINE_AGENT": agent, "PWD": str(folder)}


def set_up(folder: Path, standard: Requirements, watch: Reporter) -> CheckResult | None:
    """Run the setup commands. Returns the failure, if any."""
    for command in standard.terms.setup:
        watch.say("stage", f"Setting up: {command}")
        if evidence := _failure_of(command, folder, standard, watch):
            return CheckResult(SETUP, False, f"`{redact(command)}` failed. {evidence}")
    return None


def _failure_of(command: str, folder: Path, standard: Requirements, watch: Reporter) -> str:
    ended = execute(command, folder, environment(standard.agent, folder), standard.terms.check_timeout, watch)
    return ended.problem and ended.evidence


def verify(
    checkout: Worktree, base: str, commit: str, standard: Requirements, opener: Opener, watch: Reporter
) -> list[CheckResult]:
    """`checkout` holds `commit`, or that with its drafts confirmed."""
    # These come first: the commands run the agent's code, which could change the checkout.
    with opener(checkout.path, agent=standard.agent) as project:
        change = _Inspection(project, base, commit, standard)
        checks = [_told(check, watch) for check in change.checks()]
    return checks + (
        run_commands(checkout, standard, watch) if change.work or not standard.terms.checks else []
    )


def run_commands(checkout: Worktree, standard: Requirements, watch: Reporter) -> list[CheckResult]:
    if not standard.terms.checks:
        return [_told(CheckResult(NO_COMMANDS, False, UNVERIFIABLE), watch)]
    checkout.include()
    if failure := set_up(checkout.path, standard, watch):
        return [_told(failure, watch)]
    checks = []
    for command in standard.terms.checks:
        watch.say("stage", f"Checking: {command}")
        evidence = _failure_of(command, checkout.path, standard, watch)
        checks.append(_told(CheckResult(command, not evidence, evidence), watch))
    return checks


def _told(check: CheckResult, watch: Reporter) -> CheckResult:
    check = check._replace(name=redact(check.name), detail=redact(check.detail))
    watch.say("check", check.headline)
    return check


def size_of(parts: Parts, base: str, commit: str, standard: Requirements) -> CheckResult:
    return _Inspection(parts, base, commit, standard).size()


class _Inspection:
    """The checks that need no command."""

    def __init__(self, project: Parts, base: str, commit: str, standard: Requirements) -> None:
        self._project = project
        self._base = base
        self._commit = commit
        self._standard = standard
        self._git = QuietGit(project.workspace.root)
        self._before, self._after = Commit(project.workspace, base), Commit(project.workspace, commit)
        changed = self._git.changed(base, commit)
        self._memories = [path for path in changed if is_memory_path(path)]
        self.work = [path for path in changed if not is_memory_path(path)]

    def checks(self) -> Iterable[CheckResult]:
        standard = self._standard
        yield self.size()
        yield self._scope()
        tests = weakened_tests(self._before, self._after, self.work)
        yield _judged("tests kept", tests, standard.allow_test_changes, "--allow-test-changes")
        try:
            yield _judged(
                "policy kept", self._policy(), standard.allow_policy_changes, "--allow-policy-changes"
            )
            yield from self._gate()
        except Refused as refusal:
            yield CheckResult("moorline check", False, str(refusal))

    def size(self) -> CheckResult:
        if not self.work:
            return CheckResult("diff", False, "Nothing was changed, memories aside.")
        if marked := [
            path for path in self.work if _conflicted(self._after, path) > _conflicted(self._before, path)
        ]:
            return _listed("diff", [f"{path} still has conflict markers" for path in marked])
        counted, work = 0, set(self.work)
        rows = iter(self._git.paths("diff-tree", "-r", "-M", "--numstat", self._base, self._commit))
        for row in rows:
            added, removed, path = row.split("\t", 2)
            old, new = (path, path) if path else (next(rows), next(rows))
            if new in work and added != "-":
                counted += int(added) + int(removed)
            elif new in work and any(p.endswith(".gitattributes") for p in work):
                # It may be text that the change itself marked as binary.
                counted += abs(_lines(self._after.read(new)) - _lines(self._before.read(old)))
        limit = self._standard.terms.max_changed_lines
        if counted > limit:
            return CheckResult(
                "diff", False, f"{counted} lines changed, and run.max_changed_lines is {limit}."
            )
        return CheckResult("diff", True, f"Files changed: {len(work)}. Lines: {counted}.")

    def _scope(self) -> CheckResult:
        allow = self._standard.allow
        inside = glob_regex(allow)
        outside = [path for path in self.work if allow and not matches(inside, path)]
        return _listed("scope", [f"{path} is outside {', '.join(allow)}" for path in outside])

    def _policy(self) -> list[Finding]:
        terms = self._standard.terms
        own = [path for path in self.work if path.lower().partition("/")[0] == TEAM_FOLDER]
        return [
            *(Finding(POLICY, path, 0, "changed Moorline's policy") for path in own),
            *edited_settings(self._before, self._after, self.work, [*terms.checks, *terms.setup]),
            *drafts.overreach(self._project, self._before, self._after, self._memories),
        ]

    def _new_breaches(self) -> list[Finding]:
        """In review mode a break of the architecture only warns. One that this work adds still fails it."""
        change = Change(self._project.workspace, self._base)
        before, after = (
            self._project.architecture.findings(change, source, strict=True)
            for source in (self._before, self._after)
        )
        known = {(finding.rule, finding.path, finding.message) for finding in before}
        return [f for f in after if f.severity == "error" and (f.rule, f.path, f.message) not in known]

    def _gate(self) -> Iterable[CheckResult]:
        report = self._project.gate.check(base=self._base, by_agent=True)
        errors = [finding for finding in report.findings if finding.severity == "error"]
        errors += self._new_breaches() if len(errors) < len(report.findings) else []
        # Edits to policy were judged above, where a person may have allowed them.
        broken = [
            f for f in errors if not (f.rule in _POLICY_RULES and f.path in (*self.work, *self._memories))
        ]
        yield _listed("moorline check", [f"{_place(f)}{f.message} {f.cure}".strip() for f in broken])
        stale = [memory for memory in report.memories if memory.verdict == STALE]
        cure = "Read it with `get`, then `verify` it, with new text if needed, or `forget` it."
        yield _listed(
            "memories", [f"{short_id(memory.id)} is stale: {memory.reason}. {cure}" for memory in stale]
        )


def _conflicted(source: Commit, path: str) -> bool:
    return has_conflict((source.read(path) or b"").decode(errors="replace"))


def _lines(data: bytes | None) -> int:
    return 0 if not data or b"\0" in data else data.count(b"\n")


def _place(finding: Finding) -> str:
    if not finding.path or finding.path == MEMORY_FOLDER:
        return ""
    return f"{finding.path}:{finding.line}: " if finding.line else f"{finding.path}: "


def _judged(name: str, findings: Sequence[Finding], allowed: bool, flag: str) -> CheckResult:
    check = _listed(name, [_place(finding) + finding.message for finding in findings])
    if check.ok:
        return check
    if allowed:
        return CheckResult(name, True, f"A person allowed this: {check.detail}")
    return check._replace(detail=f"{check.detail}\nUndo this. Only a person can allow it, with {flag}.")


def _listed(name: str, problems: Sequence[str]) -> CheckResult:
    distinct = list(dict.fromkeys(problems))
    more = [f"and {len(distinct) - _MAX_LISTED} more"] if len(distinct) > _MAX_LISTED else []
    lines = "\n".join([*distinct[:_MAX_LISTED], *more])
    return CheckResult(name, not distinct, os.fsencode(lines).decode(errors="replace"))
