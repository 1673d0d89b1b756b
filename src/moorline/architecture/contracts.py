"""A change contract: what one task in one worktree may touch, and must deliver."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from moorline.architecture.terms import Contract, ParsedContract, read_terms
from moorline.base import clock
from moorline.base.errors import NotAllowed, NotFound, Refused
from moorline.base.files import read_bytes, write_atomically
from moorline.base.findings import Finding
from moorline.base.toml_schema import VERSION, Malformed

if TYPE_CHECKING:
    from moorline.architecture.parts import Parts
    from moorline.code.sources import Source
    from moorline.core.changes import Change


class Closed(NamedTuple):
    contract: Contract | None  # None where it was malformed.
    findings: list[Finding]  # How the work falls short of it.


class Contracts:
    def __init__(self, parts: "Parts") -> None:
        self._parts = parts
        self._workspace = parts.workspace
        self._file = parts.workspace.contract_file

    def is_active(self) -> bool:
        return self._file.exists()

    def _terms(self) -> ParsedContract | None:
        data = read_bytes(self._file)
        return None if data is None else self._read(data)

    def _read(self, data: bytes) -> ParsedContract:
        return read_terms(self._workspace, self._workspace.relative(self._file) or str(self._file), data)

    def show(self) -> Contract | None:
        """Raises `Broken` for a malformed one."""
        terms = self._terms()
        return terms.contract if terms else None

    def summary(self) -> list[str]:
        """The active contract in a few lines."""
        try:
            contract = self.show()
        except Malformed as error:
            return [str(error)]
        return contract.lines() if contract else []

    def start(
        self,
        task: str,
        *,
        owner: str | None = None,
        allow: Sequence[str] = (),
        forbid: Sequence[str] = (),
        expect: Sequence[str] = (),
        dependencies: Sequence[str] | None = None,
        tests: Sequence[str] = (),
        replace: bool = False,
    ) -> Contract:
        """With no `allow`, all that is not forbidden may change; with no `dependencies`, any may be added."""
        import tomlkit

        from moorline.architecture.breaches import already_changed
        from moorline.base.redaction import redact_all
        from moorline.core.actors import CAPTURE

        actor = self._parts.actor
        actor.require(CAPTURE, "start a contract")
        lists = {"allow": allow, "forbid": forbid, "expect": expect, "tests": tests}
        given = {
            "task": task.strip(),
            "owner": (owner or "").strip() or actor.agent or actor.name.removeprefix("human:"),
            **{key: [self._from_root(item) for item in items] for key, items in lists.items()},
            **({} if dependencies is None else {"dependencies": list(dependencies)}),
        }
        if not task.strip():
            raise Refused("A contract needs a task. Say in a few words what the change is for.")
        with self._workspace.state.transaction():  # Of two that start at once, one must see the other.
            origin = {
                "base": self._workspace.refs.head(),
                "already_changed": already_changed(self._workspace),
            }
            if self.is_active():
                replaced = self._own_terms("replace")
                if not replace:
                    raise Refused(
                        "This worktree has a contract. Close it first, or replace it with --replace."
                    )
                if replaced:  # The work done so far stays under contract.
                    origin = {"base": replaced.contract.base, "already_changed": replaced.already_changed}
            stamp = {"set_by": actor.name, "started": clock.now(), **origin}
            data = tomlkit.dumps({"version": VERSION, **redact_all(given), **stamp}).encode(errors="replace")
            try:
                contract = self._read(data).contract
            except Malformed as error:
                raise Refused(f"{error.mistakes[0].message} {error.mistakes[0].cure}".strip()) from None
            write_atomically(self._file, data)
        self._parts.audit.record("contract-started", detail=task)
        return contract

    def _from_root(self, pattern: str) -> str:
        """Agents give absolute paths, which as patterns would match nothing."""
        pattern = pattern.strip().replace("\\", "/")
        inside = os.path.isabs(pattern) and self._workspace.relative(pattern)
        return "**" if inside == "." else inside or pattern

    def _own_terms(self, verb: str) -> ParsedContract | None:
        """The active terms, where this actor may end them. None for a malformed file, which a person may."""
        actor = self._parts.actor
        try:
            terms = self._terms()
        except Malformed:
            if actor.is_person:
                return None
            raise
        if terms and not actor.is_person:
            setter = terms.contract.set_by
            if self._workspace.run or setter.partition("/")[0] != actor.agent:
                who = "the run" if self._workspace.run else setter.removeprefix("human:") or "a person"
                raise NotAllowed(
                    f"This contract was set by {who}, so an agent may not {verb} it. Ask the user."
                )
        return terms

    def close(self) -> Closed:
        """End the contract, and say how the work falls short of it."""
        from moorline.architecture.breaches import breaches
        from moorline.code.sources import WorkingTree
        from moorline.core.changes import Change

        if not self.is_active():
            raise NotFound("This worktree has no contract. Start one with `moorline arch contract start`.")
        terms = self._own_terms("close")
        change, source = Change(self._workspace), WorkingTree(self._workspace)
        findings = breaches(self._parts, terms, change, source, finished=True) if terms else []
        self._file.unlink(missing_ok=True)
        self._parts.audit.record("contract-closed", detail=f"{len(findings)} findings")
        return Closed(terms.contract if terms else None, findings)

    def denial(self, path: str) -> str | None:
        """Why the active contract does not let `path` be written or deleted."""
        try:
            terms = self._terms()
        except Malformed as error:
            return f"Writes are denied until a person mends or closes the contract. {error}"
        objection = terms and terms.objection(path)
        return f"{path} {objection} If the task needs it, ask the user." if objection else None

    def findings(self, change: "Change", source: "Source") -> list[Finding]:
        """Breaches are errors. What is still missing is a warning, unless the change has a base."""
        try:
            terms = self._terms()
        except Malformed as error:
            return error.mistakes
        if terms is None:
            return []
        from moorline.architecture.breaches import breaches

        return breaches(self._parts, terms, change, source, finished=change.has_base)
