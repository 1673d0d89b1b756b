"""Checks the code against the policy, its baseline and its exceptions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moorline.architecture.baseline import Baseline, BaselineComparison, compare_with_baseline, read_baseline
from moorline.architecture.coverage import IDLE, NAMESPACE_NOTE, governed_files, idle_findings
from moorline.architecture.exceptions import ParsedException, read_exceptions
from moorline.architecture.policy import (
    BASELINE_FILE,
    EXCEPTIONS_FILE,
    MAX_FILES,
    NEEDS_TESTS,
    PACKAGES,
    UNRESOLVED,
    Policy,
    read_policy,
)
from moorline.architecture.report import ArchitectureReport
from moorline.architecture.report_cache import ReportCache
from moorline.architecture.unchecked import unchecked_violations
from moorline.architecture.violations import Violation, ViolationKey, file_violations, graph_violations
from moorline.base.findings import Finding
from moorline.base.progress import Progress
from moorline.base.toml_schema import Malformed
from moorline.code.graph_cache import GraphCache
from moorline.code.index import CodeIndex
from moorline.code.read_log import RecordingSource
from moorline.code.sources import Commit, Source
from moorline.core.changes import Change
from moorline.core.workspace import POLICY_FILE, TEAM_FOLDER, Workspace

_MAX_FIXED_SHOWN = 10


class PolicyFiles(NamedTuple):
    """The contents of the three files that together say what is allowed."""

    policy: Policy
    baseline: Baseline
    exceptions: list[ParsedException]

    def is_excepted(self, violation: Violation) -> bool:
        return any(exception.covers(violation.key) for exception in self.exceptions)


def read_policy_files(source: Source) -> PolicyFiles | None:
    """Read the policy, baseline and exceptions, or return None if there is no policy. Raises `Malformed`."""
    data = source.read(POLICY_FILE)
    if data is None:
        return None
    return PolicyFiles(
        read_policy(data),
        read_baseline(source.read(BASELINE_FILE)),
        read_exceptions(source.read(EXCEPTIONS_FILE)),
    )


def has_no_errors(findings: Sequence[Finding]) -> bool:
    return all(finding.severity != "error" for finding in findings)


def check_policy(
    workspace: Workspace,
    code: CodeIndex,
    change: Change,
    source: Source,
    *,
    strict: bool,
    progress: Progress | None,
) -> ArchitectureReport | None:
    """Check `source`, or return None if there is no policy.

    A change with a base is checked by the base's policy, so that it cannot loosen its own rules.
    """
    if not change.has_base and source.read(POLICY_FILE) is None:
        return None
    graphs = GraphCache(workspace, code, source)
    reports = None if change.has_base else ReportCache(workspace, source, graphs, strict=strict)
    stored = reports.find(change) if reports else None
    if stored is not None:
        return stored
    recorder = RecordingSource(source)
    try:
        policy_files = read_policy_files(recorder)
    except Malformed as error:
        return ArchitectureReport(ok=False, findings=error.mistakes)
    edited: list[str] = []
    if change.has_base:
        base = Commit(workspace, change.before)
        edited = _edited_policy_files(base, source)
        if edited:
            policy_files = _base_policy_files(base, fallback=policy_files)
    if policy_files is None:
        return None
    check = PolicyCheck(workspace, graphs, policy_files, recorder, strict=strict, progress=progress)
    report = check.report(change, edited)
    if reports:
        reports.keep(report, recorder.log, change if check.depends_on_change() else None)
    return report


def _edited_policy_files(base: Source, source: Source) -> list[str]:
    def lines(data: bytes | None) -> list[bytes] | None:
        return None if data is None else data.splitlines()

    paths = (POLICY_FILE, BASELINE_FILE, EXCEPTIONS_FILE)
    return [path for path in paths if lines(base.read(path)) != lines(source.read(path))]


def _base_policy_files(base: Source, fallback: PolicyFiles | None) -> PolicyFiles | None:
    """Return the base's files, or `fallback` if the change adds the policy or fixes a malformed one."""
    try:
        return read_policy_files(base) or fallback
    except Malformed:
        if fallback is None:
            raise
        return fallback


class PolicyCheck:
    """One check. Creating it reads the imports and sets `graph` and `violations`."""

    def __init__(
        self,
        workspace: Workspace,
        graphs: GraphCache,
        policy_files: PolicyFiles,
        source: Source,
        *,
        strict: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self._policy_files = policy_files
        self._policy = policy_files.policy
        self._is_git = workspace.is_git
        self._mode = "strict" if strict else self._policy.mode
        self._severity = "error" if self._mode == "strict" else "warning"
        self._files = source.files()
        self._governed = set(governed_files(self._policy, self._files))
        self.graph = graphs.graph(self._paths_to_read(), progress)

        found = file_violations(self._policy, self.graph.imports)
        found += graph_violations(self._policy, self.graph.imports, policy_files.is_excepted)
        found += unchecked_violations(self._policy, self.graph, self._governed, source, self._files)
        remaining = [violation for violation in found if not policy_files.is_excepted(violation)]
        self._excepted_count = len(found) - len(remaining)
        compared = compare_with_baseline(policy_files.baseline, remaining, source)
        # A baseline entry is not fixed just because an exception now covers it.
        present = {violation.key for violation in found}
        fixed = [key for key in compared.fixed if key not in present]
        self.violations = BaselineComparison(compared.new, compared.old, fixed)

    def _paths_to_read(self) -> list[str]:
        if any(rule.indirect for rule in self._policy.rules):  # A chain can pass through any file.
            return sorted(set(self._files) - self._policy.ignore.among(self._files))
        return sorted(self._governed)

    def depends_on_change(self) -> bool:
        """Return whether the report also depends on which files the change touches."""
        return self._limits_changes() or any(violation.cycle_group for violation in self.violations.new)

    def _limits_changes(self) -> bool:
        return bool(self._policy.of_kind(NEEDS_TESTS) or self._policy.max_files)

    def report(self, change: Change, edited: Sequence[str]) -> ArchitectureReport:
        """Build the report. `edited` names the policy files that differ from the base's."""
        graph = self.graph
        violations = _one_per_place(self.violations.new, change) + self._change_violations(change)
        findings = [violation.finding(self._severity) for violation in violations]
        # A change that removes a folder together with its rule leaves the base's rule idle.
        idle_severity = "warning" if POLICY_FILE in edited else self._severity
        findings += idle_findings(self._policy, self._files, idle_severity)
        findings += self._unchecked_findings()
        findings += [_policy_changed(path) for path in edited]
        findings += _idle_exceptions(self._policy_files, self._files)
        if BASELINE_FILE not in edited:
            findings += self._fixed_findings()
        findings.sort(key=lambda finding: (finding.severity, finding.path, finding.line, finding.rule))
        namespace_only = self._governed.intersection(graph.namespace_only)
        return ArchitectureReport(
            ok=has_no_errors(findings),
            findings=findings,
            mode=self._mode,
            files=len(graph.files),
            imports=len(graph.imports),
            unresolved=sum(found.kind == "unresolved" for found in graph.imports),
            unparsable=len(graph.unparsable),
            baselined=len({violation.key for violation in self.violations.old}),
            excepted=self._excepted_count,
            fixed=len(self.violations.fixed),
            notes=[NAMESPACE_NOTE.format(len(namespace_only))] if namespace_only else [],
        )

    def _change_violations(self, change: Change) -> list[Violation]:
        """Apply the rules that are about the change and not about imports."""
        if not self._limits_changes():
            return []
        old_names = set(change.renames.values())
        touched = [path for path in change.paths if path not in old_names]
        checked = [
            path
            for path in touched
            if not path.startswith(f"{TEAM_FOLDER}/") and not self._policy.ignore.match(path)
        ]
        found = [*self._too_many_files(checked), *self._missing_tests(checked, touched)]
        return [violation for violation in found if not self._policy_files.is_excepted(violation)]

    def _too_many_files(self, paths: list[str]) -> Iterator[Violation]:
        maximum, exceptions = self._policy.max_files, self._policy_files.exceptions
        counted = [
            path
            for path in paths
            if not any(exception.covers(ViolationKey(MAX_FILES, path, "")) for exception in exceptions)
        ]
        if 0 < maximum < len(counted):
            message = f"This change touches {len(counted)} files, and the maximum is {maximum}."
            yield Violation(MAX_FILES, counted[0], "", 1, message, "Split it into smaller changes.")

    def _missing_tests(self, paths: list[str], touched: list[str]) -> Iterator[Violation]:
        for rule in self._policy.of_kind(NEEDS_TESTS):
            if rule.to.among(touched):
                continue
            message = f"Changed, and nothing in {rule.to} changed with it. {rule.reason}".rstrip()
            for path in sorted(rule.paths.among(paths).intersection(self._files)):
                yield Violation(rule.name, path, "", 1, message, "Add or update a test of the change.")

    def _unchecked_findings(self) -> Iterator[Finding]:
        if not self._checked_anything():
            message = "No rule of the policy applies to any file, so nothing was checked."
            hint = "Add a rule, or correct the patterns that `moorline arch validate` lists."
            yield Finding("nothing-checked", POLICY_FILE, 1, message, hint)

    def _checked_anything(self) -> bool:
        policy, graph = self._policy, self.graph
        if self._governed.intersection(graph.files).difference(graph.namespace_only):
            return True
        if any(rule.paths.among(graph.namespace_only) for rule in policy.of_kind(PACKAGES)):
            return True
        needs_tests = any(rule.paths.among(self._files) for rule in policy.of_kind(NEEDS_TESTS))
        return self._is_git and (policy.max_files > 0 or needs_tests)

    def _fixed_findings(self) -> Iterator[Finding]:
        shown = self.violations.fixed[:_MAX_FIXED_SHOWN]
        not_shown = len(self.violations.fixed) - len(shown)
        hint = "A person can drop fixed entries with `moorline arch baseline --prune`."
        for key in shown:
            more = f", and {not_shown} more" if not_shown and key == shown[-1] else ""
            message = f"Fixed: {key.path} -> {key.target} ({key.rule}){more}."
            line = self._policy_files.baseline.entries[key]
            yield Finding("baseline-fixed", BASELINE_FILE, line, message, hint, "warning")


def _policy_changed(path: str) -> Finding:
    message = "This change edits it. If the base has a valid policy, the base's version applies here."
    return Finding("policy-changed", path, 1, message, "Have a person review the edit.", "warning")


def validation_findings(policy_files: PolicyFiles, files: Sequence[str]) -> list[Finding]:
    """Report the rules, patterns and exceptions that are well formed but have no effect."""
    findings = idle_findings(policy_files.policy, files, "error")
    if not policy_files.policy.rule_names():
        findings.append(
            Finding(IDLE, POLICY_FILE, 1, "The policy has no rule.", "Add one, or delete the file.")
        )
    return [*findings, *_idle_exceptions(policy_files, files)]


def _idle_exceptions(policy_files: PolicyFiles, files: Sequence[str]) -> Iterator[Finding]:
    rule_names = {name.casefold() for name in policy_files.policy.rule_names()}
    for parsed in policy_files.exceptions:
        exception = parsed.exception
        revoke = f"run `moorline arch exception revoke {exception.id}`"
        name, hint = IDLE, f"Correct it, or {revoke}."
        if exception.expired:
            name, hint = "exception-expired", f"Add it again with a later date, or {revoke}."
            subject = f"{exception.owner}'s exception to {exception.rule} for {parsed.paths}"
            message = f"{subject} expired on {exception.expires}."
        elif exception.rule.casefold() not in rule_names:
            message = f"The exception to {exception.rule} names no rule."
        elif not parsed.paths.among(files):
            message = f"The exception to {exception.rule} matches no file with {parsed.paths}."
        else:
            continue
        yield Finding(name, EXCEPTIONS_FILE, parsed.line, message, hint, "warning")


def _one_per_place(violations: list[Violation], change: Change) -> list[Violation]:
    """Keep one violation for each import statement, and one for each cycle, in a changed file if possible.

    A file's unresolved imports count as one, since a bundled library can have hundreds.
    """
    has_cycles = any(violation.cycle_group for violation in violations)
    changed = set(change.paths) if has_cycles else set()
    chosen: dict[object, Violation] = {}
    for violation in sorted(violations, key=lambda violation: violation.path not in changed):
        place: object = (
            id(violation.cycle_group) if violation.cycle_group else (violation.path, violation.line)
        )
        if violation.rule == UNRESOLVED:
            place = violation.path
        chosen.setdefault((violation.rule, place), violation)
    return list(chosen.values())
