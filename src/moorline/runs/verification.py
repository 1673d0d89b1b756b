"""Verifies a commit in a clean checkout. The agent's own account of its work is never used."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from moorline.base.errors import Refused
from moorline.base.findings import Finding
from moorline.base.git import Git
from moorline.base.patterns import PathPatterns
from moorline.base.redaction import redact
from moorline.code.sources import Commit
from moorline.code.weakening import weakened_tests
from moorline.core.actors import AGENT_MARKERS
from moorline.core.changes import Change
from moorline.core.workspace import CONFIG_FILE, MEMORY_FOLDER, TEAM_FOLDER
from moorline.memory.file_format import has_conflict
from moorline.memory.model import short_id
from moorline.memory.paths import id_at, memory_path_of, memory_paths_of
from moorline.memory.verdicts import STALE
from moorline.rules.defaults import POLICY
from moorline.runs import drafts
from moorline.runs.check_settings import edited_settings
from moorline.runs.process import Reporter, execute
from moorline.runs.python_path import importing_from
from moorline.runs.quiet_git import QuietGit
from moorline.runs.records import CheckResult, Run
from moorline.runs.settings import RunSettings
from moorline.runs.worktrees import Worktree
from moorline.services import Services

SETUP, NO_COMMANDS, DIFF, MEMORIES = "setup", "check commands", "diff", "memories"
UNVERIFIABLE = (
    f"With no check command, no run is verified. Set run.checks in {CONFIG_FILE}, commit it and start again."
)
_MAX_LISTED = 20
_POLICY_RULES = (POLICY, "policy-changed")


class Requirements(NamedTuple):
    """The conditions that a change must meet to be verified."""

    settings: RunSettings
    agent: str
    allow: Sequence[str]
    allow_test_changes: bool
    allow_policy_changes: bool
    # For a run that works on memory alone, the short ids of the memories that it changed through Moorline.
    answered: Sequence[str] | None = None


def requirements_for(run_settings: RunSettings, runs: Sequence[Run]) -> Requirements:
    """Return the requirements for one run, or for all the runs of a goal together."""
    # A run's negated patterns were checked with that run. Here they would narrow another run's scope.
    joined = [pattern for run in runs for pattern in run.allow if len(runs) == 1 or pattern[0] != "!"]
    return Requirements(
        run_settings._replace(max_changed_lines=run_settings.max_changed_lines * len(runs)),
        runs[0].agent,
        joined if all(run.allow for run in runs) else (),
        any(run.allow_test_changes for run in runs),
        any(run.allow_policy_changes for run in runs),
        [answer.id for answer in runs[0].answers] if runs[0].job else None,
    )


def environment(agent: str, folder: Path) -> dict[str, str]:
    """Build the environment for an agent and any code it wrote, so that neither can act as a person."""
    dropped = {*AGENT_MARKERS, "GIT_INDEX_FILE"}
    inherited = {name: value for name, value in Git(folder).environment().items() if name not in dropped}
    return inherited | {"MOORLINE_AGENT": agent, "PWD": str(folder)}


def set_up(folder: Path, requirements: Requirements, reporter: Reporter) -> CheckResult | None:
    """Run the setup commands, and return the failure, if any."""
    for command in requirements.settings.setup:
        reporter.say("stage", f"Setting up: {command}")
        evidence = _failure_of(command, folder, requirements, reporter)
        if evidence:
            return CheckResult(SETUP, False, f"`{redact(command)}` failed. {evidence}")
    return None


def _failure_of(command: str, folder: Path, requirements: Requirements, reporter: Reporter) -> str:
    ended = execute(
        command,
        folder,
        importing_from(folder, environment(requirements.agent, folder)),
        requirements.settings.check_timeout,
        reporter,
    )
    return ended.evidence if ended.problem else ""


def verify(
    services: Services,
    checkout: Worktree,
    base: str,
    commit: str,
    requirements: Requirements,
    reporter: Reporter,
) -> list[CheckResult]:
    """Run every check on the change from `base` to `commit`.

    `checkout` must hold `commit`, possibly with its drafts confirmed.
    """
    # These come first: the commands run the agent's code, which could change the checkout.
    with services.open_checkout(checkout.path, agent=requirements.agent) as project:
        change = _Inspection(project, base, commit, requirements)
        checks = [_reported(check, reporter) for check in change.checks()]
    if change.work or not requirements.settings.checks:
        checks += run_commands(checkout, requirements, reporter)
    return checks


def run_commands(checkout: Worktree, requirements: Requirements, reporter: Reporter) -> list[CheckResult]:
    if requirements.answered is not None:
        return []  # No code may change, so the commands could show nothing.
    if not requirements.settings.checks:
        return [_reported(CheckResult(NO_COMMANDS, False, UNVERIFIABLE), reporter)]
    checkout.include()
    failure = set_up(checkout.path, requirements, reporter)
    if failure:
        return [_reported(failure, reporter)]
    checks = []
    for command in requirements.settings.checks:
        reporter.say("stage", f"Checking: {command}")
        evidence = _failure_of(command, checkout.path, requirements, reporter)
        checks.append(_reported(CheckResult(command, not evidence, evidence), reporter))
    return checks


def _reported(check: CheckResult, reporter: Reporter) -> CheckResult:
    check = check._replace(name=redact(check.name), detail=redact(check.detail))
    reporter.say("check", check.headline)
    return check


def size_of(services: Services, base: str, commit: str, requirements: Requirements) -> CheckResult:
    return _Inspection(services, base, commit, requirements).size()


class _Inspection:
    """Runs the checks that only read the change, and need no command."""

    def __init__(self, project: Services, base: str, commit: str, requirements: Requirements) -> None:
        self._project = project
        self._base = base
        self._commit = commit
        self._requirements = requirements
        self._git = QuietGit(project.workspace.root)
        self._before, self._after = Commit(project.workspace, base), Commit(project.workspace, commit)
        changed = self._git.changed(base, commit)
        self._memories = memory_paths_of(changed)
        self.work = [path for path in changed if not memory_path_of(path)]

    def checks(self) -> Iterable[CheckResult]:
        requirements = self._requirements
        yield from self._code_checks() if requirements.answered is None else self._memory_checks()
        try:
            yield _unless_allowed(
                "policy kept", self._policy(), requirements.allow_policy_changes, "--allow-policy-changes"
            )
            yield from self._gate()
        except Refused as refusal:
            yield CheckResult("moorline check", False, str(refusal))

    def _code_checks(self) -> Iterable[CheckResult]:
        yield self.size()
        yield self._scope()
        tests = weakened_tests(self._before, self._after, self.work)
        yield _unless_allowed(
            "tests kept", tests, self._requirements.allow_test_changes, "--allow-test-changes"
        )

    def _memory_checks(self) -> Iterable[CheckResult]:
        ids = [short_id(id_at(path)) for path in self._memories]
        yield CheckResult(
            DIFF, bool(ids), f"Memories changed: {len(ids)}." if ids else "No memory was settled or saved."
        )
        yield _listed(
            "scope", [f"{path} changed, and this run may change only memories" for path in self.work]
        )
        by_hand = [id for id in ids if id not in (self._requirements.answered or ())]
        yield _listed("answers", [f"memory {id} was changed by hand, or without its token" for id in by_hand])

    def size(self) -> CheckResult:
        if not self.work:
            return CheckResult(DIFF, False, "Nothing was changed, memories aside.")
        marked = [
            path
            for path in self.work
            if _conflicted(self._after, path) and not _conflicted(self._before, path)
        ]
        if marked:
            return _listed(DIFF, [f"{path} still has conflict markers" for path in marked])
        counted, work = 0, set(self.work)
        rows = iter(self._git.paths("diff-tree", "-r", "-M", "--numstat", self._base, self._commit))
        for row in rows:
            added, removed, path = row.split("\t", 2)
            # For a rename, git leaves the path empty and gives the two names next.
            old, new = (path, path) if path else (next(rows), next(rows))
            if new in work and added != "-":
                counted += int(added) + int(removed)
            elif new in work and any(p.endswith(".gitattributes") for p in work):
                # It may be text that the change itself marked as binary.
                counted += abs(_lines(self._after.read(new)) - _lines(self._before.read(old)))
        limit = self._requirements.settings.max_changed_lines
        if counted > limit:
            return CheckResult(DIFF, False, f"{counted} lines changed, and run.max_changed_lines is {limit}.")
        return CheckResult(DIFF, True, f"Files changed: {len(work)}. Lines: {counted}.")

    def _scope(self) -> CheckResult:
        allow = PathPatterns(self._requirements.allow)
        outside = [path for path in self.work if allow and not allow.match(path)]
        return _listed("scope", [f"{path} is outside {allow}" for path in outside])

    def _policy(self) -> list[Finding]:
        run_settings = self._requirements.settings
        own = [path for path in self.work if path.lower().partition("/")[0] == TEAM_FOLDER]
        return [
            *(Finding(POLICY, path, 0, "changed Moorline's policy") for path in own),
            *edited_settings(
                self._before, self._after, self.work, [*run_settings.checks, *run_settings.setup]
            ),
            *drafts.edits_needing_a_person(self._project, self._before, self._after, self._memories),
        ]

    def _new_violations(self) -> list[Finding]:
        """Return the architecture violations that this change adds. They fail a run even in review mode."""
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
        if len(errors) < len(report.findings):  # In review mode, a violation is only a warning.
            errors += self._new_violations()
        # Edits to policy were checked above, where a person may have allowed them.
        broken = [
            f for f in errors if not (f.rule in _POLICY_RULES and f.path in (*self.work, *self._memories))
        ]
        yield _listed("moorline check", [f"{_place(f)}{f.message_with_hint}" for f in broken])
        stale = [memory for memory in report.memories if memory.verdict == STALE]
        hint = "Read it with `get`, then `verify` it, with new text if needed, or `forget` it."
        yield _listed(
            MEMORIES, [f"{short_id(memory.id)} is stale: {memory.reason}. {hint}" for memory in stale]
        )


def _conflicted(source: Commit, path: str) -> bool:
    return has_conflict((source.read(path) or b"").decode(errors="replace"))


def _lines(data: bytes | None) -> int:
    return 0 if not data or b"\0" in data else data.count(b"\n")


def _place(finding: Finding) -> str:
    if not finding.path or finding.path == MEMORY_FOLDER:
        return ""
    return f"{finding.path}:{finding.line}: " if finding.line else f"{finding.path}: "


def _unless_allowed(name: str, findings: Sequence[Finding], allowed: bool, flag: str) -> CheckResult:
    """Turn findings into a failed check, unless a person allowed them with `flag`."""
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
