"""The operations on a project's architecture policy."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from moorline.architecture.baseline import BaselineComparison, render_baseline
from moorline.architecture.checking import (
    PolicyCheck,
    PolicyFiles,
    check_policy,
    has_no_errors,
    read_policy_files,
    validation_findings,
)
from moorline.architecture.contracts import Contracts
from moorline.architecture.drafting import draft_policy
from moorline.architecture.edits import added_violation
from moorline.architecture.exceptions import PolicyExceptions
from moorline.architecture.mapping import ImportMap, map_of
from moorline.architecture.policy import (
    BASELINE_FILE,
    EXCEPTIONS_FILE,
    UNCHECKED,
    Policy,
    describe,
    read_policy,
)
from moorline.architecture.report import ArchitectureReport
from moorline.base.errors import NotFound, Refused
from moorline.base.files import read_bytes, write_atomically
from moorline.base.findings import Finding
from moorline.base.progress import Progress
from moorline.base.redaction import redact_all
from moorline.base.toml_schema import VERSION, Malformed
from moorline.code.graph import merge_graphs
from moorline.code.graph_cache import GraphCache, whole_graph
from moorline.code.index import CodeIndex
from moorline.code.sources import Source, Staged, WorkingTree
from moorline.core.changes import Change
from moorline.core.core import Core
from moorline.core.workspace import POLICY_FILE

_NO_POLICY = f"There is no {POLICY_FILE}, so there is nothing to check against. Run `moorline arch init`."


class PolicyDraft(NamedTuple):
    path: str
    text: str


class PolicyValidation(NamedTuple):
    ok: bool
    findings: list[Finding]


class WrittenBaseline(NamedTuple):
    path: str
    entries: int
    added: int
    fixed: int


class ArchitectureOverview(NamedTuple):
    imports: ImportMap
    report: ArchitectureReport | None  # None where there is no policy.
    violations: BaselineComparison


class Architecture:
    """Maps the imports, drafts and validates the policy, and checks code and edits against it."""

    def __init__(self, core: Core, code: CodeIndex, contracts: Contracts) -> None:
        self._core = core
        self._code = code
        self._contracts = contracts
        self._workspace = core.workspace
        self._policy_path = core.workspace.root / POLICY_FILE
        # A command that deletes a folder asks for the policy once for each file.
        self._parse_policy = lru_cache(maxsize=1)(read_policy)
        self.exceptions = PolicyExceptions(core, self.policy)

    def policy(self) -> Policy | None:
        """Return the policy, or None if there is none. Raises `Broken` if it is malformed."""
        data = read_bytes(self._policy_path)
        if data is None:  # A sparse checkout may have left the file out.
            data = WorkingTree(self._workspace).read(POLICY_FILE)
        return None if data is None else self._parse_policy(data)

    def summary(self, paths: Sequence[str] = ()) -> list[str]:
        """Return a sentence for each rule that applies to `paths`, or for every rule if none are given."""
        try:
            policy = self.policy()
        except Malformed as error:
            return [str(error)]
        return describe(policy, paths) if policy else []

    def map(self, progress: Progress | None = None) -> ImportMap:
        """Return the imports between all source files, and the packages that they use."""
        return map_of(whole_graph(self._workspace, self._code, WorkingTree(self._workspace), progress))

    def init(self, *, dry_run: bool = False, progress: Progress | None = None) -> PolicyDraft:
        """Write a commented policy that the code passes as it is."""
        if not dry_run:
            self._require_first_policy()
        text = draft_policy(self._code.view().graph(progress=progress))
        return PolicyDraft(POLICY_FILE, text) if dry_run else self._write_policy(text)

    def adopt(self, document: Mapping[str, Any]) -> PolicyDraft:
        """Write a policy that was given as data, in the shape of the file."""
        import tomlkit

        self._require_first_policy()
        return self._write_policy(tomlkit.dumps(redact_all({"version": VERSION, **document})))

    def _require_first_policy(self) -> None:
        self._core.actor.require_person("write the architecture policy")
        if self._policy_path.exists():
            raise Refused(
                f"{POLICY_FILE} exists. Edit it, or see a new draft with `moorline arch init --dry-run`."
            )

    def _write_policy(self, text: str) -> PolicyDraft:
        self._parse_policy(text.encode())  # Raises before a malformed policy is written.
        write_atomically(self._policy_path, text)
        self._core.audit.record("policy-written", POLICY_FILE)
        return PolicyDraft(POLICY_FILE, text)

    def validate(self) -> PolicyValidation:
        """Report mistakes in the policy, baseline, exceptions and contract, and rules that have no effect."""
        source = WorkingTree(self._workspace)
        try:
            findings = validation_findings(_require_policy_files(source), source.files())
            self._contracts.show()
        except Malformed as error:
            findings = error.mistakes
        return PolicyValidation(has_no_errors(findings), findings)

    def check(
        self,
        base: str | None = None,
        *,
        strict: bool = False,
        staged: bool = False,
        progress: Progress | None = None,
    ) -> ArchitectureReport:
        """Check the code against the policy, and the change against the active contract.

        If `base` is given, the policy, baseline and exceptions of that commit apply.
        """
        change = Change(self._workspace, base, staged=staged)
        source = Staged(self._workspace) if staged else WorkingTree(self._workspace)
        report = self._report(change, source, strict, progress)
        if report is None:
            raise NotFound(_NO_POLICY)
        return report

    def overview(self) -> ArchitectureOverview:
        """Return what `check` reports, with the imports and violations behind it. Raises `Malformed`."""
        source = WorkingTree(self._workspace)
        source.take_listing(self._code.watch.files(source))  # The app asks again and again.
        policy_files = read_policy_files(source)
        if policy_files is None:
            graph = whole_graph(self._workspace, self._code, source, progress=None)
            return ArchitectureOverview(map_of(graph), None, BaselineComparison([], [], []))
        graphs = GraphCache(self._workspace, self._code, source)
        check = PolicyCheck(self._workspace, graphs, policy_files, source)
        change = Change(self._workspace, None)
        report = self._with_contract(check.report(change, edited=[]), change, source)
        # The check has read most imports already, and reading them again would double the time.
        unread = sorted(set(source.files()).difference(check.graph.files))
        rest = GraphCache(self._workspace, self._code, source, slot="outside the policy").graph(unread)
        imports = map_of(merge_graphs(check.graph, rest))
        return ArchitectureOverview(imports, report, check.violations)

    def findings(self, change: Change, source: Source, *, strict: bool = False) -> list[Finding]:
        """Return the findings for `moorline check`. There are none without a policy or a contract."""
        report = self._report(change, source, strict, self._workspace.progress)
        if report is None:
            return []
        notes = [Finding("not-checked", POLICY_FILE, 1, note, severity="warning") for note in report.notes]
        # Code that cannot be checked stays so, and must not warn again at every commit.
        kept = (
            found
            for found in report.findings
            if found.rule not in UNCHECKED or found.severity == "error" or found.path in change.paths
        )
        return [*kept, *notes]

    def _report(
        self, change: Change, source: Source, strict: bool, progress: Progress | None
    ) -> ArchitectureReport | None:
        report = check_policy(self._workspace, self._code, change, source, strict=strict, progress=progress)
        return self._with_contract(report, change, source)

    def _with_contract(
        self, report: ArchitectureReport | None, change: Change, source: Source
    ) -> ArchitectureReport | None:
        if not self._contracts.is_active():
            return report
        report = report or ArchitectureReport(ok=True, findings=[])
        findings = [*self._contracts.findings(change, source), *report.findings]
        return report._replace(ok=has_no_errors(findings), findings=findings)

    def baseline(self, *, prune: bool = False, progress: Progress | None = None) -> WrittenBaseline:
        """Record today's violations as old debt. Pass `prune` to only drop the entries that are fixed."""
        self._core.actor.require_person("change the architecture baseline")
        source = WorkingTree(self._workspace)
        policy_files = _require_policy_files(source)
        graphs = GraphCache(self._workspace, self._code, source)
        found = PolicyCheck(self._workspace, graphs, policy_files, source, progress=progress).violations
        added = [] if prune else found.new
        recorded = found.old + added
        write_atomically(self._workspace.root / BASELINE_FILE, render_baseline(recorded, source))
        written = WrittenBaseline(
            BASELINE_FILE,
            entries=len({violation.key for violation in recorded}),
            added=len({violation.key for violation in added}),
            fixed=len(found.fixed),
        )
        self._core.audit.record(
            "baseline-written", BASELINE_FILE, f"{written.added} added, {written.fixed} fixed"
        )
        return written

    def guards(self, path: str) -> bool:
        """Return whether `denial` could deny an edit of `path`, so that its new content is worth working out."""
        try:
            policy = self.policy()
        except Malformed:
            return True
        return policy is not None and policy.guards_edits_to(path)

    def denial(self, path: str, content: str | bytes | None) -> str | None:
        """Return why `path` must not get this content: in strict mode, it would add a forbidden import."""
        if path in (POLICY_FILE, EXCEPTIONS_FILE):
            return None  # A default guard covers these. A merge conflict in one must stay resolvable.
        try:
            policy = self.policy()
            if policy is None or content is None or not policy.guards_edits_to(path):
                return None
            data = content.encode(errors="replace") if isinstance(content, str) else content
            found = added_violation(self._code, WorkingTree(self._workspace), policy, path, data)
        except Malformed as error:
            return f"Writes are denied until a person fixes {error}"
        if found is None:
            return None
        return (
            f"{path}:{found.line} would break the architecture [{found.rule}]. {found.message} {found.hint}"
        )


def _require_policy_files(source: Source) -> PolicyFiles:
    policy_files = read_policy_files(source)
    if policy_files is None:
        raise NotFound(_NO_POLICY)
    return policy_files
