"""A change contract says what one task in one worktree may touch, and what it must deliver."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from moorline.base import clock
from moorline.base.errors import NotAllowed, NotFound, Refused
from moorline.base.files import digest, read_bytes, write_atomically
from moorline.base.findings import Finding
from moorline.base.patterns import PathPatterns, has_loose_comma
from moorline.base.redaction import redact_all
from moorline.base.toml_schema import VERSION, Malformed, TomlTable, read_checked
from moorline.code.index import CodeIndex, CodeView
from moorline.code.language import is_code
from moorline.code.manifests import declared_in
from moorline.code.naming import is_listed, is_test
from moorline.code.sources import Commit, Source, WorkingTree
from moorline.core.actors import CAPTURE
from moorline.core.changes import Change
from moorline.core.core import Core
from moorline.core.workspace import MEMORY_FOLDER
from moorline.search.words import terms

_KEYS = [
    *("task", "owner", "allow", "forbid", "expect", "dependencies", "tests"),
    *("set_by", "started", "base", "already_changed"),
]
_MAX_TASK_SHOWN = 80


class Contract(NamedTuple):
    """A contract as it is shown to users."""

    task: str
    owner: str
    allow: list[str]  # Empty allows any file.
    forbid: list[str]
    expect: list[str]  # Each must match a changed file.
    dependencies: list[str] | None  # The packages that may be added. None allows any.
    tests: list[str]
    set_by: str
    started: str
    base: str  # The commit at its start.

    def lines(self) -> list[str]:
        listed = {
            "May change": self.allow,
            "Must not change": self.forbid,
            "Must change": self.expect,
            "New dependencies": [] if self.dependencies is None else self.dependencies or ["none"],
            "Required tests": self.tests,
        }
        details = [f"{label}: {', '.join(items)}" for label, items in listed.items() if items]
        return [f"Contract: {self.task} (owner: {self.owner})", *details]


class ParsedContract(NamedTuple):
    """A contract with its patterns ready to match."""

    contract: Contract
    allow: PathPatterns
    forbid: PathPatterns
    expect: PathPatterns
    already_changed: list[str]  # The `_file_state` of each file that was uncommitted at the start.

    def objection(self, path: str) -> str | None:
        """Return a sentence that says why `path` must not change, or None if it may."""
        task = self.contract.task.partition("\n")[0][:_MAX_TASK_SHOWN]
        if self.forbid.match(path, on_disk=True):
            return f'{path} is forbidden by the contract "{task}" ({self.forbid}).'
        is_allowed = not self.allow or self.allow.match(path) or self.expect.match(path)
        if is_allowed or path.startswith(f"{MEMORY_FOLDER}/"):
            return None
        return f'{path} is outside the contract "{task}", which allows {self.allow}.'


class ClosedContract(NamedTuple):
    contract: Contract | None  # None if the file was malformed.
    findings: list[Finding]  # The ways in which the work does not meet it.


class Contracts:
    """Starts, enforces and closes the contract of this worktree."""

    def __init__(self, core: Core, code: CodeIndex) -> None:
        self._core = core
        self._code = code
        self._workspace = core.workspace
        self._file = core.workspace.contract_file
        self._shown_path = core.workspace.relative(self._file) or str(self._file)

    def is_active(self) -> bool:
        return self._file.exists()

    def show(self) -> Contract | None:
        """Return the active contract, if any. Raises `Broken` if it is malformed."""
        parsed = self._active()
        return parsed.contract if parsed else None

    def summary(self) -> list[str]:
        """Describe the active contract in a few lines."""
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
        """Start a contract. By default any file that is not forbidden may change, and any package be added."""
        import tomlkit

        actor = self._core.actor
        actor.require(CAPTURE, "start a contract")
        if not task.strip():
            raise Refused("A contract needs a task. Say in a few words what the change is for.")
        given: dict[str, object] = {
            "task": task.strip(),
            "owner": (owner or "").strip() or actor.agent or actor.name.removeprefix("human:"),
            "allow": self._from_root(allow),
            "forbid": self._from_root(forbid),
            "expect": self._from_root(expect),
            "tests": self._from_root(tests),
        }
        if dependencies is not None:
            given["dependencies"] = list(dependencies)
        # The transaction is a lock: of two that start at once, one must see the other.
        with self._workspace.state.transaction():
            document = {
                "version": VERSION,
                **redact_all(given),
                "set_by": actor.name,
                "started": clock.now(),
                **self._starting_point(replace),
            }
            data = tomlkit.dumps(document).encode(errors="replace")
            try:
                contract = self._parse(data).contract
            except Malformed as error:
                first = error.mistakes[0]
                raise Refused(first.message_with_hint) from None
            write_atomically(self._file, data)
        self._core.audit.record("contract-started", detail=task)
        return contract

    def close(self) -> ClosedContract:
        """End the contract, and report the ways in which the work does not meet it."""
        if not self.is_active():
            raise NotFound("This worktree has no contract. Start one with `moorline arch contract start`.")
        parsed = self._require_may_end("close")
        findings = []
        if parsed:
            findings = self._check(
                parsed, Change(self._workspace), WorkingTree(self._workspace), finished=True
            )
        self._file.unlink(missing_ok=True)
        self._core.audit.record("contract-closed", detail=f"{len(findings)} findings")
        return ClosedContract(parsed.contract if parsed else None, findings)

    def denial(self, path: str) -> str | None:
        """Return why the active contract does not let `path` be written or deleted, or None if it does."""
        try:
            parsed = self._active()
        except Malformed as error:
            return f"Writes are denied until a person fixes or closes the contract. {error}"
        objection = parsed.objection(path) if parsed else None
        return f"{objection} If the task needs it, ask the user." if objection else None

    def findings(self, change: Change, source: Source) -> list[Finding]:
        """Check a change against the active contract. Missing work only warns, unless the change has a base."""
        try:
            parsed = self._active()
        except Malformed as error:
            return error.mistakes
        return self._check(parsed, change, source, finished=change.has_base) if parsed else []

    def _active(self) -> ParsedContract | None:
        data = read_bytes(self._file)
        return None if data is None else self._parse(data)

    def _parse(self, data: bytes) -> ParsedContract:
        return read_checked(data, _build_contract, path=self._shown_path, rule="contract", keys=_KEYS)

    def _from_root(self, patterns: Sequence[str]) -> list[str]:
        """Make absolute paths relative. Agents give them, and as patterns they would match nothing."""
        result = []
        for typed in patterns:
            pattern = typed.strip().replace("\\", "/")
            relative = self._workspace.relative(pattern) if os.path.isabs(pattern) else None
            result.append("**" if relative == "." else relative or pattern)
        return result

    def _starting_point(self, replace: bool) -> dict[str, object]:
        """Return the keys that say where the contract's work begins."""
        if self.is_active():
            replaced = self._require_may_end("replace")
            if not replace:
                raise Refused("This worktree has a contract. Close it first, or replace it with --replace.")
            if replaced:  # The work done so far stays under contract.
                return {"base": replaced.contract.base, "already_changed": replaced.already_changed}
        # Uncommitted files are not the contract's work, unless they change again.
        tree = WorkingTree(self._workspace)
        uncommitted = [_file_state(tree, path) for path in Change(self._workspace).paths]
        return {"base": self._workspace.refs.head(), "already_changed": uncommitted}

    def _require_may_end(self, verb: str) -> ParsedContract | None:
        """Return the active contract if this actor may end it. A person may end a malformed one: None."""
        actor = self._core.actor
        try:
            parsed = self._active()
        except Malformed:
            if actor.is_person:
                return None
            raise
        if parsed is None or actor.is_person:
            return parsed
        set_by = parsed.contract.set_by
        if self._workspace.run or set_by.partition("/")[0] != actor.agent:
            who = "the run" if self._workspace.run else set_by.removeprefix("human:") or "a person"
            raise NotAllowed(f"This contract was set by {who}, so an agent may not {verb} it. Ask the user.")
        return parsed

    def _check(
        self, parsed: ParsedContract, change: Change, source: Source, *, finished: bool
    ) -> list[Finding]:
        """Check everything since the contract began, committed or not."""
        contract = parsed.contract
        if contract.base:
            with suppress(Refused):  # That commit is gone, so the given change is all there is.
                change = Change(self._workspace, contract.base, staged=change.staged)
        earlier = set(parsed.already_changed)
        paths = [path for path in change.paths if not earlier or _file_state(source, path) not in earlier]
        findings = list(_scope_findings(parsed, paths))
        if contract.dependencies is not None:
            findings += self._dependency_findings(contract.dependencies, paths, change, source)
        findings += self._missing_work(parsed, paths, source, "error" if finished else "warning")
        return findings

    def _missing_work(
        self, parsed: ParsedContract, paths: list[str], source: Source, severity: str
    ) -> Iterator[Finding]:
        for pattern in parsed.expect:
            # Outside git there is no way to tell what changed.
            if self._workspace.is_git and not pattern.is_negated and not pattern.among(paths):
                message = f"The contract expects a change to {pattern.text}, and there is none."
                yield Finding(
                    "contract-expected", self._shown_path, pattern.line, message, "Make it.", severity
                )
        for wanted in parsed.contract.tests:
            if not _has_test(wanted, paths, source):
                message = f"The contract requires the test {wanted!r}, and there is none."
                yield Finding("contract-tests", self._shown_path, 1, message, "Write it.", severity)

    def _dependency_findings(
        self, allowed: Sequence[str], paths: list[str], change: Change, source: Source
    ) -> Iterator[Finding]:
        """Report packages that changed files import or declare, and that no file used before."""
        first_uses: dict[str, _PackageUse] = {}
        for use in _package_uses(self._code.view(source), paths):
            if not is_listed(use.package, use.spec, allowed):
                first_uses.setdefault(use.package, use)
        added = list(first_uses.values())
        if added and change.before:
            before = self._code.view(Commit(self._workspace, change.before))
            # The changed files' own past usually settles it, which saves reading the whole commit.
            added = _not_used_in(before, paths, added)
            if added:
                added = _not_used_in(before, before.source.files(), added)
        hint = "Do without it, or have a person allow it in the contract."
        for use in added:
            message = (
                f"{use.package} is a new dependency, and the contract allows {', '.join(allowed) or 'none'}."
            )
            yield Finding("contract-dependency", use.path, use.line, message, hint)


def _build_contract(top: TomlTable) -> ParsedContract:
    allow, forbid, expect = top.paths("allow"), top.paths("forbid"), top.paths("expect")
    if not top.text("task"):
        top.add_error("task", "The contract has no task.", 'Add task = "...".')
    for key, paths in (("allow", allow), ("forbid", forbid), ("expect", expect)):
        # A contract may name files that do not exist yet, so nothing else would notice these.
        for pattern in filter(has_loose_comma, paths.patterns):
            hint = "Give each pattern by itself, or write {a,b}."
            top.add_error(key, f"{pattern} looks like several patterns.", hint, pattern)
    for pattern in filter(forbid.match, expect.patterns):
        top.add_error("expect", f"{pattern} is both expected and forbidden.", "Take it out of one.", pattern)
    contract = Contract(
        task=top.text("task"),
        owner=top.text("owner"),
        allow=allow.patterns,
        forbid=forbid.patterns,
        expect=expect.patterns,
        dependencies=top.words("dependencies") if "dependencies" in top else None,
        tests=top.words("tests"),
        set_by=top.text("set_by"),
        started=top.text("started"),
        base=top.text("base"),
    )
    return ParsedContract(contract, allow, forbid, expect, top.words("already_changed"))


def _file_state(source: Source, path: str) -> str:
    """Return "HASH PATH" for a file, ignoring its line ends. Contract files store this form."""
    data = source.read(path)
    content_hash = "gone" if data is None else digest(b"".join(data.splitlines()), 16)
    return f"{content_hash} {path}"


def _scope_findings(parsed: ParsedContract, paths: list[str]) -> Iterator[Finding]:
    hint = "Undo the change, or have a person widen the contract."
    for path in paths:
        objection = parsed.objection(path)
        if objection:
            yield Finding("contract-scope", path, 1, objection, hint)


class _PackageUse(NamedTuple):
    package: str
    spec: str
    path: str
    line: int


def _package_uses(view: CodeView, paths: list[str]) -> Iterator[_PackageUse]:
    """Yield the external packages that these files declare in a manifest or import."""
    for path in paths:
        text = view.text(path) or ""
        for package in sorted(declared_in(path, text)):
            offset = max(text.find(package), 0)
            yield _PackageUse(package, package, path, line=text.count("\n", 0, offset) + 1)
    for found in view.graph(paths).imports:
        if found.kind == "external":
            yield _PackageUse(found.package, found.spec, found.path, found.line)


def _not_used_in(view: CodeView, paths: list[str], uses: list[_PackageUse]) -> list[_PackageUse]:
    known = {use.package for use in _package_uses(view, paths)}
    return [use for use in uses if not is_listed(use.package, use.spec, known)]


def _has_test(wanted: str, changed: list[str], source: Source) -> bool:
    """Look for a test given as a path pattern, as `path::name`, or as words on one line of a test file."""
    pattern, _, name = wanted.partition("::")
    looks_like_path = re.fullmatch(r"\S*(/\S*|\.\w+)", pattern)
    if not looks_like_path:
        return _has_test_with_words(set(terms(wanted)), changed, source)
    files = PathPatterns([pattern]).among(source.files())
    if not name:
        return bool(files)
    whole_word = rb"(?<!\w)%s(?!\w)" % re.escape(name.rpartition("::")[2].encode())
    return any(re.search(whole_word, source.read(path) or b"") for path in files)


def _has_test_with_words(words: set[str], changed: list[str], source: Source) -> bool:
    if not words:
        return False
    # Stemming every line is slow, so only lines that hold the start of the longest word are stemmed.
    start = max(words, key=len)[:3]
    for path in dict.fromkeys([*changed, *source.files()]):
        # Rust keeps tests beside the code.
        if is_code(path) and (is_test(path) or path.endswith(".rs")):
            lines = (source.read(path) or b"").decode(errors="replace").splitlines()
            likely = (line for line in lines if start in line.lower() or not line.isascii())
            if any(words <= set(terms(line)) for line in likely):
                return True
    return False
