"""How a change falls short of its contract."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from moorline.architecture.paths import Paths, matched_by
from moorline.architecture.terms import ParsedContract
from moorline.base.errors import Refused
from moorline.base.files import digest
from moorline.base.findings import Finding
from moorline.code.index import CodeView
from moorline.code.language import is_code
from moorline.code.manifests import declared_in
from moorline.code.naming import is_listed, is_test
from moorline.code.sources import Commit, Source, WorkingTree
from moorline.core.changes import Change
from moorline.core.workspace import Workspace
from moorline.search.words import terms as words_of

if TYPE_CHECKING:
    from moorline.architecture.parts import Parts


class _Use(NamedTuple):
    package: str
    spec: str
    path: str
    line: int


def already_changed(workspace: Workspace) -> list[str]:
    """What is uncommitted now. It is not the contract's work, unless it changes again."""
    tree = WorkingTree(workspace)
    return [_state(tree, path) for path in Change(workspace).paths]


def _state(source: Source, path: str) -> str:
    data = source.read(path)
    return f"{'gone' if data is None else digest(b''.join(data.splitlines()), 16)} {path}"


def breaches(
    parts: Parts, terms: ParsedContract, change: Change, source: Source, *, finished: bool
) -> list[Finding]:
    """Judges all since the contract began, committed or not. Until `finished`, what is missing warns."""
    if terms.contract.base:
        with suppress(Refused):  # That commit is gone, so the given change is all there is.
            change = Change(parts.workspace, terms.contract.base, staged=change.staged)
    earlier = set(terms.already_changed)
    paths = [path for path in change.paths if not earlier or _state(source, path) not in earlier]
    undo = "Undo the change, or have a person widen the contract."
    findings = [
        Finding("contract-scope", path, 1, f"{path} {objection}", undo)
        for path in paths
        if (objection := terms.objection(path))
    ]
    if terms.contract.dependencies is not None:
        findings += _new_dependencies(parts, terms.contract.dependencies, paths, change, source)
    severity = "error" if finished else "warning"
    for pattern in terms.expect if parts.workspace.is_git else ():
        text, _, _, line = pattern
        if not text.startswith("!") and not any(matched_by(pattern, paths)):
            message = f"The contract expects a change to {text}, and there is none."
            findings.append(Finding("contract-expected", terms.file, line, message, "Make it.", severity))
    for wanted in terms.contract.tests:
        if not _has_test(wanted, paths, source):
            message = f"The contract requires the test {wanted!r}, and there is none."
            findings.append(Finding("contract-tests", terms.file, 1, message, "Write it.", severity))
    return findings


def _new_dependencies(
    parts: Parts, allowed: Sequence[str], paths: list[str], change: Change, source: Source
) -> Iterator[Finding]:
    """The packages that changed files import or declare, and that no file imported or declared before."""
    view = parts.code.view(source)
    added: dict[str, _Use] = {}
    for use in _uses(view, paths):
        if not is_listed(use.package, use.spec, allowed):
            added.setdefault(use.package, use)
    if added and change.before:
        before = parts.code.view(Commit(parts.workspace, change.before))
        for scope in (paths, before.source.files()):  # The changed files' own past usually settles it.
            known = {use.package for use in _uses(before, scope)} if added else set()
            added = {name: use for name, use in added.items() if not is_listed(name, use.spec, known)}
    cure = "Do without it, or have a person allow it in the contract."
    for package, _, path, line in added.values():
        message = f"{package} is a new dependency, and the contract allows {', '.join(allowed) or 'none'}."
        yield Finding("contract-dependency", path, line, message, cure)


def _uses(view: CodeView, paths: list[str]) -> Iterator[_Use]:
    for path in paths:
        text = view.text(path) or ""
        for package in sorted(declared_in(path, text)):
            yield _Use(package, package, path, text.count("\n", 0, max(text.find(package), 0)) + 1)
    for found in view.graph(paths).imports:
        if found.kind == "external":
            yield _Use(found.package, found.spec, found.path, found.line)


def _has_test(wanted: str, changed: list[str], source: Source) -> bool:
    """`wanted` is a path pattern, `path::name`, or words that one line of a test file holds."""
    pattern, _, name = wanted.partition("::")
    if re.fullmatch(r"\S*(/\S*|\.\w+)", pattern):
        files = Paths.of([pattern]).among(source.files())
        named = rb"(?<!\w)%s(?!\w)" % re.escape(name.rpartition("::")[2].encode())
        return any(not name or re.search(named, source.read(path) or b"") for path in files)
    words = set(words_of(wanted))
    start = max(words, key=len, default="")[:3]
    # Rust keeps tests beside the code.
    for path in dict.fromkeys([*changed, *source.files()]) if words else ():
        if is_code(path) and (is_test(path) or path.endswith(".rs")):
            lines = (source.read(path) or b"").decode(errors="replace").splitlines()
            likely = (line for line in lines if start in line.lower() or not line.isascii())
            if any(words <= set(words_of(line)) for line in likely):
                return True
    return False
