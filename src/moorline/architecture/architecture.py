"""The operations on a project's import policy.

The pre-tool hook imports this module at every write, so what only a full check needs is imported there.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from moorline.architecture.policy import BASELINE_FILE, EXCEPTIONS_FILE, Policy, describe, read_policy
from moorline.base.errors import NotFound, Refused
from moorline.base.files import read_bytes, write_atomically
from moorline.base.findings import Finding
from moorline.base.toml_schema import VERSION, Malformed
from moorline.core.workspace import POLICY_FILE

if TYPE_CHECKING:
    from moorline.architecture.checking import ArchitectureReport, Standard
    from moorline.architecture.exceptions import Exceptions
    from moorline.architecture.mapping import Map
    from moorline.architecture.parts import Parts
    from moorline.base.progress import Progress
    from moorline.code.sources import Source
    from moorline.core.changes import Change

_NO_POLICY = f"There is no {POLICY_FILE}, so there is nothing to check against. Run `moorline arch init`."


class PolicyDraft(NamedTuple):
    path: str
    text: str


class PolicyValidation(NamedTuple):
    ok: bool
    findings: list[Finding]


class Recorded(NamedTuple):
    path: str
    entries: int
    added: int
    fixed: int


class Architecture:
    def __init__(self, parts: "Parts") -> None:
        self._parts = parts
        self._workspace = parts.workspace
        # A command that deletes a folder asks once for each file.
        self._read = lru_cache(1)(partial(read_policy, parts.workspace))

    @cached_property
    def exceptions(self) -> "Exceptions":
        from moorline.architecture.exceptions import Exceptions

        return Exceptions(self._parts)

    def policy(self) -> Policy | None:
        """Raises `Broken` for a malformed one."""
        data = read_bytes(self._workspace.root / POLICY_FILE)
        return None if data is None else self._read(data)

    def summary(self, paths: Sequence[str] = ()) -> list[str]:
        """A line for each rule that bears on `paths`, or for every rule."""
        try:
            policy = self.policy()
        except Malformed as error:
            return [str(error)]
        return describe(policy, list(paths)) if policy else []

    def map(self, progress: "Progress | None" = None) -> "Map":
        from moorline.architecture.mapping import map_of

        return map_of(self._parts.code.view().graph(progress=progress))

    def init(self, *, dry_run: bool = False, progress: "Progress | None" = None) -> PolicyDraft:
        """Write a commented policy that the code passes as it is."""
        from moorline.architecture.drafting import draft

        if not dry_run:
            self._require_first_policy()
        text = draft(self._parts.code.view().graph(progress=progress))
        return PolicyDraft(POLICY_FILE, text) if dry_run else self._write_policy(text)

    def adopt(self, document: Mapping[str, Any]) -> PolicyDraft:
        """Write a policy that was given as data, in the shape of the file."""
        import tomlkit

        from moorline.base.redaction import redact_all

        self._require_first_policy()
        return self._write_policy(tomlkit.dumps(redact_all({"version": VERSION, **document})))

    def _require_first_policy(self) -> None:
        self._parts.actor.require_person("write the architecture policy")
        if (self._workspace.root / POLICY_FILE).exists():
            raise Refused(
                f"{POLICY_FILE} exists. Edit it, or see a new draft with `moorline arch init --dry-run`."
            )

    def _write_policy(self, text: str) -> PolicyDraft:
        self._read(text.encode())
        write_atomically(self._workspace.root / POLICY_FILE, text)
        self._parts.audit.record("policy-written", POLICY_FILE)
        return PolicyDraft(POLICY_FILE, text)

    def validate(self) -> PolicyValidation:
        """The mistakes in the policy, baseline, exceptions and contract, and the parts that judge nothing."""
        from moorline.architecture.checking import upkeep_findings
        from moorline.code.sources import WorkingTree

        source = WorkingTree(self._workspace)
        try:
            findings = upkeep_findings(self._standard(source), source.files())
            self._parts.contracts.show()
        except Malformed as error:
            findings = error.mistakes
        return PolicyValidation(all(finding.severity != "error" for finding in findings), findings)

    def _standard(self, source: "Source") -> "Standard":
        from moorline.architecture.checking import read_standard

        if (standard := read_standard(self._workspace, source)) is None:
            raise NotFound(_NO_POLICY)
        return standard

    def check(
        self,
        base: str | None = None,
        *,
        strict: bool = False,
        staged: bool = False,
        progress: "Progress | None" = None,
    ) -> "ArchitectureReport":
        """Judge the code by the policy, and the change by the active contract.

        With `base`, the policy, baseline and exceptions of that commit judge.
        """
        from moorline.code.sources import Staged, WorkingTree
        from moorline.core.changes import Change

        change = Change(self._workspace, base, staged=staged)
        source = Staged(self._workspace) if staged else WorkingTree(self._workspace)
        if (report := self._report(change, source, strict, progress)) is None:
            raise NotFound(_NO_POLICY)
        return report

    def findings(self, change: "Change", source: "Source", *, strict: bool = False) -> list[Finding]:
        """As `check`, for the one gate: nothing where there is neither a policy nor a contract."""
        if (report := self._report(change, source, strict, self._workspace.progress)) is None:
            return []
        notes = [Finding("not-checked", POLICY_FILE, 1, note, severity="warning") for note in report.notes]
        # Grammars reject some valid code, which must not warn at every commit.
        kept = (
            found for found in report.findings if found.rule != "unparsable" or found.path in change.paths
        )
        return [*kept, *notes]

    def _report(
        self, change: "Change", source: "Source", strict: bool, progress: "Progress | None"
    ) -> "ArchitectureReport | None":
        contracts = self._parts.contracts
        if not (change.has_base or contracts.is_active() or source.read(POLICY_FILE) is not None):
            return None
        from moorline.architecture.checking import ArchitectureReport, judge

        report = judge(self._parts, change, source, strict, progress)
        if not contracts.is_active():
            return report
        report = report or ArchitectureReport(True, [])
        findings = [*contracts.findings(change, source), *report.findings]
        return report._replace(ok=all(finding.severity != "error" for finding in findings), findings=findings)

    def baseline(self, *, prune: bool = False, progress: "Progress | None" = None) -> Recorded:
        """Record today's violations as old debt. With `prune`, only drop the entries that are fixed."""
        from moorline.architecture.baseline import render
        from moorline.architecture.checking import PolicyCheck
        from moorline.code.sources import WorkingTree

        self._parts.actor.require_person("change the architecture baseline")
        source = WorkingTree(self._workspace)
        new, old, fixed = PolicyCheck(self._parts, self._standard(source), source, False, progress).violations
        added = [] if prune else new
        write_atomically(self._workspace.root / BASELINE_FILE, render(old + added, source))
        counts = [len({violation.key for violation in group}) for group in (old + added, added)]
        self._parts.audit.record("baseline-written", BASELINE_FILE, f"{counts[1]} added, {len(fixed)} fixed")
        return Recorded(BASELINE_FILE, counts[0], counts[1], len(fixed))

    def guards(self, path: str) -> bool:
        """Whether `denial` has any use for the new content of `path`."""
        try:
            policy = self.policy()
        except Malformed:
            return True
        return policy is not None and policy.stops_edits_to(path)

    def denial(self, path: str, content: str | bytes | None) -> str | None:
        """Why `path` must not get this content: in strict mode, it would add a forbidden import."""
        if path in (POLICY_FILE, EXCEPTIONS_FILE):
            return None  # Guarded elsewhere. A merge conflict in one must stay resolvable.
        try:
            policy = self.policy()
            if policy is None or content is None or not policy.stops_edits_to(path):
                return None
            from moorline.architecture.edits import added_violation

            data = content.encode(errors="replace") if isinstance(content, str) else content
            found = added_violation(self._parts, policy, path, data)
        except Malformed as error:
            return f"Writes are denied until a person mends {error}"
        if found is None:
            return None
        return (
            f"{path}:{found.line} would break the architecture [{found.rule}]. {found.message} {found.cure}"
        )
