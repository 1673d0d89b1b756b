"""One check of the code against a policy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from moorline.architecture.baseline import Baseline, Key, Sorted, read_baseline, sort_out
from moorline.architecture.coverage import IDLE, NAMESPACE_NOTE, governed, idle_parts
from moorline.architecture.exceptions import Waiver, read_waivers
from moorline.architecture.graphs import graph_of
from moorline.architecture.policy import (
    BASELINE_FILE,
    EXCEPTIONS_FILE,
    MAX_FILES,
    NEEDS_TESTS,
    PACKAGES,
    Policy,
    read_policy,
)
from moorline.architecture.violations import Violation, file_violations, graph_violations
from moorline.base.findings import Finding
from moorline.base.progress import Progress
from moorline.base.toml_schema import Malformed
from moorline.code.sources import Commit, Source
from moorline.core.changes import Change
from moorline.core.workspace import POLICY_FILE, TEAM_FOLDER, Workspace

if TYPE_CHECKING:
    from moorline.architecture.parts import Parts

_FILES = (POLICY_FILE, BASELINE_FILE, EXCEPTIONS_FILE)
_MAX_FIXED_SHOWN = 10


class ArchitectureReport(NamedTuple):
    ok: bool
    findings: Sequence[Finding]
    mode: str = "review"
    files: int = 0  # Those whose imports were judged.
    imports: int = 0
    unresolved: int = 0
    unparsable: int = 0
    baselined: int = 0
    excepted: int = 0
    fixed: int = 0
    notes: Sequence[str] = ()


class Standard(NamedTuple):
    """All that people have decided about the architecture."""

    policy: Policy
    baseline: Baseline
    waivers: list[Waiver]

    def waives(self, violation: Violation) -> bool:
        return any(waiver.covers(*violation.key) for waiver in self.waivers)


def read_standard(workspace: Workspace, source: Source) -> Standard | None:
    """Raises `Malformed`."""
    if (data := source.read(POLICY_FILE)) is None:
        return None
    policy, baseline = read_policy(workspace, data), read_baseline(source.read(BASELINE_FILE))
    return Standard(policy, baseline, read_waivers(workspace, source.read(EXCEPTIONS_FILE)))


def judge(
    parts: Parts, change: Change, source: Source, strict: bool, progress: Progress | None
) -> ArchitectureReport | None:
    """None where there is no policy."""
    try:
        standard = read_standard(parts.workspace, source)
    except Malformed as error:
        return ArchitectureReport(False, error.mistakes)
    edited: list[str] = []
    if change.has_base:
        base = Commit(parts.workspace, change.before)
        edited = [path for path in _FILES if _lines(base.read(path)) != _lines(source.read(path))]
        try:
            standard = (edited and read_standard(parts.workspace, base)) or standard
        except Malformed:
            if standard is None:
                raise
            # This change mends the base's files, which could judge nothing.
    if standard is None:
        return None
    check = PolicyCheck(parts, standard, source, strict, progress)
    return check.report(change, edited)


def _lines(data: bytes | None) -> list[bytes] | None:
    return None if data is None else data.splitlines()


class PolicyCheck:
    def __init__(
        self, parts: Parts, standard: Standard, source: Source, strict: bool, progress: Progress | None
    ) -> None:
        self._standard = standard
        self._policy = policy = standard.policy
        self._source = source
        self._is_git = parts.workspace.is_git
        self._mode = "strict" if strict else policy.mode
        self._severity = "error" if self._mode == "strict" else "warning"
        self._files = source.files()
        self._governed = set(paths := governed(policy, self._files))
        if any(rule.indirect for rule in policy.rules):
            paths = sorted(set(self._files) - policy.ignore.among(self._files))
        self._graph = graph_of(parts, source, paths, progress)
        imports = self._graph.imports
        found = file_violations(policy, imports) + graph_violations(policy, imports, self._standard.waives)
        standing = [v for v in found if not self._standard.waives(v)] if self._standard.waivers else found
        self._excepted = len(found) - len(standing)
        new, old, fixed = sort_out(standard.baseline, standing, source)
        waived_keys = {violation.key for violation in found} if self._excepted else set()
        self.violations = Sorted(new, old, [key for key in fixed if key not in waived_keys])

    def report(self, change: Change, edited: Sequence[str]) -> ArchitectureReport:
        """`edited` are the policy's files that differ from the base's."""
        graph = self._graph
        new, old, fixed = self.violations
        broken = [v for v in self._change_violations(change) if not self._standard.waives(v)]
        findings = [violation.finding(self._severity) for violation in _one_each(new, change) + broken]
        # A change that removes a folder together with its rule leaves the base's rule idle.
        findings += idle_parts(
            self._policy, self._files, "warning" if POLICY_FILE in edited else self._severity
        )
        findings += self._blind_spots()
        findings += self._upkeep([] if BASELINE_FILE in edited else fixed, edited)
        findings.sort(key=lambda finding: (finding.severity, finding.path, finding.line, finding.rule))
        blind = self._governed.intersection(graph.namespace_only)
        return ArchitectureReport(
            ok=all(finding.severity != "error" for finding in findings),
            findings=findings,
            mode=self._mode,
            files=len(graph.files),
            imports=len(graph.imports),
            unresolved=sum(found.kind == "unresolved" for found in graph.imports),
            unparsable=len(graph.unparsable),
            baselined=len({violation.key for violation in old}),
            excepted=self._excepted,
            fixed=len(fixed),
            notes=[NAMESPACE_NOTE.format(len(blind))] if blind else [],
        )

    def _change_violations(self, change: Change) -> Iterator[Violation]:
        policy = self._policy
        rules = policy.of_kind(NEEDS_TESTS)
        if not rules and not policy.max_files:
            return
        old_names = set(change.renames.values())
        touched = [path for path in change.paths if path not in old_names]
        paths = [p for p in touched if not p.startswith(f"{TEAM_FOLDER}/") and not policy.ignore.match(p)]
        counted = [p for p in paths if not any(w.covers(MAX_FILES, p, "") for w in self._standard.waivers)]
        if 0 < policy.max_files < len(counted):
            message = f"This change touches {len(counted)} files, and the most allowed is {policy.max_files}."
            yield Violation(MAX_FILES, counted[0], "", 1, message, "Split it into smaller changes.")
        for rule in rules:
            if not rule.to.among(touched):
                message = f"Changed, and nothing in {rule.to} changed with it. {rule.reason}".rstrip()
                for path in sorted(rule.paths.among(paths).intersection(self._files)):
                    yield Violation(rule.name, path, "", 1, message, "Add or update a test of the change.")

    def _blind_spots(self) -> Iterator[Finding]:
        policy, graph = self._policy, self._graph
        for path in graph.unparsable:
            message = "Could not be parsed in full, so some imports may have gone unchecked."
            cure = "If it is valid code, the parser is at fault. If it is no source file, add it to ignore."
            yield Finding("unparsable", path, 1, message, cure, "warning")
        seen = self._governed.intersection(graph.files).difference(graph.namespace_only)
        by_package = any(rule.paths.among(graph.namespace_only) for rule in policy.of_kind(PACKAGES))
        by_change = policy.max_files or any(r.paths.among(self._files) for r in policy.of_kind(NEEDS_TESTS))
        if not (seen or by_package or (by_change and self._is_git)):
            message = "No rule of the policy applies to any file, so nothing was checked."
            cure = "Add a rule, or correct the patterns that `moorline arch validate` lists."
            yield Finding("nothing-checked", POLICY_FILE, 1, message, cure)

    def _upkeep(self, fixed: Sequence[Key], edited: Sequence[str]) -> Iterator[Finding]:
        for path in edited:
            message = "This change edits it. If the base has a valid policy, the base's version applies here."
            yield Finding("policy-changed", path, 1, message, "Have a person review the edit.", "warning")
        yield from _idle_waivers(self._standard, self._files)
        cure = "A person can drop fixed entries with `moorline arch baseline --prune`."
        for position, key in enumerate(fixed[:_MAX_FIXED_SHOWN], 1):
            more = len(fixed) - position if position == _MAX_FIXED_SHOWN else 0
            message = f"Fixed: {key[1]} -> {key[2]} ({key[0]}){f', and {more} more' if more else ''}."
            line = self._standard.baseline.entries[key]
            yield Finding("baseline-fixed", BASELINE_FILE, line, message, cure, "warning")


def upkeep_findings(standard: Standard, files: Sequence[str]) -> list[Finding]:
    """The parts of well-formed files that have no effect."""
    findings = list(idle_parts(standard.policy, files, "error"))
    if not standard.policy.names():
        findings.append(
            Finding(IDLE, POLICY_FILE, 1, "The policy has no rule.", "Add one, or delete the file.")
        )
    return [*findings, *_idle_waivers(standard, files)]


def _idle_waivers(standard: Standard, files: Sequence[str]) -> Iterator[Finding]:
    names = {name.casefold() for name in standard.policy.names()}
    for shown, paths, _, line in standard.waivers:
        revoke = f"run `moorline arch exception revoke {shown.id}`"
        if shown.expired:
            message = f"{shown.owner}'s exception to {shown.rule} for {paths} expired on {shown.expires}."
            cure = f"Add it again with a later date, or {revoke}."
            yield Finding("exception-expired", EXCEPTIONS_FILE, line, message, cure, "warning")
        elif not (is_known := shown.rule.casefold() in names) or not paths.among(files):
            lacks = f"matches no file with {paths}" if is_known else "names no rule"
            message = f"The exception to {shown.rule} {lacks}."
            yield Finding(IDLE, EXCEPTIONS_FILE, line, message, f"Correct it, or {revoke}.", "warning")


def _one_each(violations: list[Violation], change: Change) -> list[Violation]:
    """One for each import statement, and one for each tangle: in a changed file, where there is one."""
    changed = set(change.paths) if any(violation.tangle for violation in violations) else set()
    chosen: dict[object, Violation] = {}
    for violation in sorted(violations, key=lambda violation: violation.path not in changed):
        place = id(violation.tangle) if violation.tangle else (violation.path, violation.line)
        chosen.setdefault((violation.rule, place), violation)
    return list(chosen.values())
