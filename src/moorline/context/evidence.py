"""Decides whether a session has evidence that its work is done: checks that passed, and tests left whole.

No check is run here. The evidence is what the agent's own commands showed.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from moorline.base.files import digest
from moorline.base.findings import Finding
from moorline.base.git import GitFailed
from moorline.base.text import clean_line
from moorline.code.manifests import is_requirements_file
from moorline.code.sources import WorkingTree
from moorline.context.own_edits import SessionEdits, content_hashes
from moorline.context.session_state import CheckRun, SessionState, path_key
from moorline.core.core import Core
from moorline.journal.checks import CommandResult, outcomes, steps_of
from moorline.journal.recorder import Recorder
from moorline.journal.shell_edits import last_written

_NOT_CODE = (
    r"(?i)\.(?:mdc?|markdown|rst|txt|adoc|png|jpe?g|gif|svg|webp|ico|pdf|log)$"
    r"|(?:^|/)(?:licen[cs]e|notice|authors|readme|changelog|codeowners|\.gitignore|\.(?:cursor|windsurf|cline)rules)$"
)
# A hosting service reads these, so no check that runs on this machine can show that they work.
_HOSTED_SETTINGS = (
    r"^(?:\.github/(?:workflows/[^/]+|ISSUE_TEMPLATE/[^/]+|dependabot|FUNDING)|\.circleci/config"
    r"|\.gitlab-ci|\.travis|\.readthedocs)\.ya?ml$"
)
_MAX_NAMED_FILES = 3
_KNOWN_PREFIX = "weakened-before:"


class Shortfalls(NamedTuple):
    """The gaps in the evidence, as sentences."""

    checks: list[str]
    tests: dict[str, str]  # By a key that stays the same while lines move.
    is_unconfirmed: bool = False  # A check ran, but neither the client nor its output said how it ended.


class SessionEvidence:
    def __init__(self, core: Core, state: SessionState, recorder: Recorder) -> None:
        self._workspace = core.workspace
        self._settings = core.settings
        self._state = state
        self._recorder = recorder

    @property
    def is_wanted(self) -> bool:
        # A delegated run is verified by its supervisor.
        return (
            self._recorder.is_active
            and not self._workspace.run
            and bool(self._settings.get("context.stop_checks"))
        )

    @property
    def checks(self) -> list[str]:
        # The commands are named, not run, so the setting needs no trust.
        return list(self._settings.lookup("run.checks").value)

    def note_command(self, result: CommandResult, folder: str, ended: float) -> None:
        """If a command ran one of the checks, note its outcome and the code that it ran on."""
        found = outcomes(self.checks, result, str(self._workspace.root), folder) if self.is_wanted else {}
        if found:
            files = _by_hashed_path(content_hashes(self._workspace, self._recorder.edited()))
            runs = {digest(step, 12): CheckRun(outcome, ended, files) for step, outcome in found.items()}
            self._state.note_check_runs(runs)

    def note_earlier_weakening(self) -> None:
        """At a session's start, note the tests that uncommitted changes have already weakened."""
        if not self.is_wanted or not self._workspace.is_git or self._recorder.edited():
            return
        session = self._recorder.session()
        if not session or not session.head:
            return
        try:
            changed = [change.old for change in self._workspace.git.changes(session.head, renames=False)]
        except GitFailed:  # The rest of the opening context does not need git.
            return
        if changed:
            found = self._weakened(SessionEdits(self._workspace, session, changed, {}))
            self._state.mark_asked({_KNOWN_PREFIX + _key(finding): "" for finding in found})

    def shortfalls(self, edits: SessionEdits) -> Shortfalls | None:
        """Return what the session's edits lack, or None if there is nothing to show evidence for."""
        known = self._state.asked()
        tests = {
            _key(finding): clean_line(f"{finding.path}:{finding.line}: {finding.message}", 300)
            for finding in self._weakened(edits)
            if _KNOWN_PREFIX + _key(finding) not in known
        }
        code = self.code_files(edits)
        if not self.checks or not any(map(edits.has_changed, code)):
            return Shortfalls([], tests) if tests else None

        runs = self._state.check_runs()
        problems, is_unconfirmed = [], False
        for check in self.checks:
            steps = [runs.get(digest(step.name, 12)) for step in steps_of(check, str(self._workspace.root))]
            problem = next(filter(None, (self._problem(run, code) for run in steps)), "")
            if problem:
                problems.append(f"`{clean_line(check, 300)}` {problem}")
            is_unconfirmed |= not steps or any(run and run.outcome == "unreported" for run in steps)
        return Shortfalls(problems, tests, is_unconfirmed)

    def code_files(self, edits: SessionEdits) -> dict[str, str]:
        """Return the content hash of each edited file that a check may depend on."""
        return {path: hashed for path, hashed in edits.hashes.items() if _needs_checks(path)}

    def _problem(self, run: CheckRun | None, code: Mapping[str, str]) -> str:
        if run is None:
            return "has not been run in full"
        later = [path for path, hashed in code.items() if self._changed_since(run, path, hashed)]
        if run.outcome == "failed":
            return "failed the last time it ran"
        if later:
            rest = f" and {len(later) - _MAX_NAMED_FILES} more" if len(later) > _MAX_NAMED_FILES else ""
            return f"last ran before the edits to {', '.join(later[:_MAX_NAMED_FILES])}{rest}"
        return "ran in a way that hid its exit code" if run.outcome == "hidden" else ""

    def _changed_since(self, run: CheckRun, path: str, hashed: str) -> bool:
        then = run.files.get(path_key(path))
        # An edit through a script is only found at the end of the turn, so its time has to tell.
        return last_written(self._workspace.root / path) > run.ended if then is None else then != hashed

    def _weakened(self, edits: SessionEdits) -> list[Finding]:
        from moorline.code.weakening import (
            weakened_tests,
        )  # It loads the parsers, which most events do not need.

        if edits.before is None:
            return []
        return weakened_tests(edits.before, WorkingTree(self._workspace), edits.paths)


def _needs_checks(path: str) -> bool:
    if is_requirements_file(path) or path.endswith("CMakeLists.txt"):
        return True
    return not re.search(_NOT_CODE, path) and not re.search(_HOSTED_SETTINGS, path)


def _by_hashed_path(hashes: Mapping[str, str]) -> dict[str, str]:
    return {path_key(path): hashed for path, hashed in hashes.items()}


def _key(finding: Finding) -> str:
    return digest(f"{finding.path} {finding.message}", 12)
