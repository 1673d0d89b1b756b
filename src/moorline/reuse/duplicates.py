"""New functions that nearly repeat another, whatever they and their variables are called.

Each function is indexed by a few hashes of its shape. Those that share hashes are then compared in full.
"""

from __future__ import annotations

from collections import Counter
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING
from zlib import crc32

from moorline.base.errors import Broken
from moorline.base.findings import Finding
from moorline.code.index import CodeView
from moorline.code.language import is_code
from moorline.code.naming import is_test
from moorline.code.sources import Commit, Source
from moorline.core.changes import Change
from moorline.reuse.file_index import refresh
from moorline.reuse.shapes import Function, functions_in
from moorline.storage import tables

if TYPE_CHECKING:
    from moorline.architecture.architecture import Architecture
    from moorline.code.index import CodeIndex
    from moorline.core.workspace import Workspace

_LIKENESS = 0.85
_SHORT = 70  # Up to here, two that use different names or operators are siblings, such as `min` and `max`.
_ASYNC = frozenset({"async", "await"})
_RUN = 4
_HASHES = 10
_FEWEST_SHARED = 3
_CANDIDATES = 6
_MAX_SHARERS = 200


def duplicates(
    workspace: Workspace, code: CodeIndex, architecture: Architecture, change: Change, source: Source
) -> list[Finding]:
    view = code.view(source)
    functions = cache(lambda path: {function.name: function for function in functions_in(view, path)})
    before = code.view(Commit(workspace, change.before))
    added = []
    for path in filter(_is_compared, _not_ignored(architecture, change.paths)):
        old = {symbol.name for symbol in before.symbols(change.renames.get(path, path))}
        if any(symbol.name not in old for symbol in view.symbols(path)):
            added += [function for name, function in functions(path).items() if name not in old]
    if not added:
        return []
    index = _Shapes(workspace, code)
    pending = {(function.path, function.name) for function in added}
    findings = []
    for done, function in enumerate(added, 1):
        workspace.progress(done, len(added))
        # Of two new functions, the later one is the copy.
        candidates = [ref for ref in index.like(function) if ref not in pending][:_CANDIDATES]
        pending.remove((function.path, function.name))
        others = filter(None, (functions(path).get(name) for path, name in candidates))
        likeness, other = max(((_likeness(function, o), o) for o in others), default=(0.0, function))
        if likeness >= _LIKENESS:
            message = f"{function.name} is {likeness:.0%} like {other.name} ({other.path}:{other.line})."
            cure = f"Call {other.name}, or move what they share into one function."
            findings.append(Finding("duplicate", function.path, function.line, message, cure, "warning"))
    return findings


def _not_ignored(architecture: Architecture, paths: list[str]) -> list[str]:
    try:
        policy = architecture.policy()
    except Broken:  # The policy's own check reports it.
        return paths
    return [path for path in paths if not (policy and policy.ignore.match(path))]


def _is_compared(path: str) -> bool:
    """Tests repeat each other on purpose."""
    return is_code(path) and not is_test(path)


class _Shapes:
    def __init__(self, workspace: Workspace, code: CodeIndex) -> None:
        self._db = workspace.database(tables.SHAPES)
        progress = workspace.progress
        refresh(workspace, code, "shapes-2", _is_compared, self._rows, self._store, progress)

    @staticmethod
    def _rows(view: CodeView, path: str) -> list[tuple[int, str, str]]:
        return [(value, path, found.name) for found in functions_in(view, path) for value in _hashes(found)]

    def _store(self, path: str, rows: list[tuple[int, str, str]]) -> None:
        self._db.execute("DELETE FROM shapes WHERE path = ?", [path])
        self._db.executemany("INSERT INTO shapes VALUES (?, ?, ?)", rows)

    def like(self, function: Function) -> list[tuple[str, str]]:
        """The path and name of functions that share hashes with it, most first."""
        shared: Counter[tuple[str, str]] = Counter()
        for value in _hashes(function):
            query = "SELECT path, name FROM shapes WHERE hash = ? LIMIT ?"
            shared.update(self._db.execute(query, [value, _MAX_SHARERS]))
        return [ref for ref, count in shared.most_common() if count >= _FEWEST_SHARED]


def _hashes(function: Function) -> list[int]:
    runs = zip(*(function.shape[offset:] for offset in range(_RUN)), strict=False)
    return sorted({crc32(" ".join(run).encode()) for run in runs})[:_HASHES]


def _own_words(one: Function, other: Function) -> bool:
    """Whether it has a name or an operator that the other lacks. Literals do not count."""
    return any(token[0] not in '"`0123456789' for token in set(one.shape) - set(other.shape))


def _likeness(one: Function, other: Function) -> float:
    if one.shape == other.shape:
        return 1.0
    if _ASYNC.isdisjoint(one.shape) != _ASYNC.isdisjoint(other.shape):
        return 0.0  # An asynchronous twin cannot call its original.
    if max(len(one.shape), len(other.shape)) <= _SHORT and _own_words(one, other) and _own_words(other, one):
        return 0.0
    # Pairs of tokens, since single ones recur so often that matching them takes quadratic time.
    matcher = SequenceMatcher(None, list(pairwise(one.shape)), list(pairwise(other.shape)), autojunk=False)
    return matcher.ratio() if matcher.quick_ratio() >= _LIKENESS else 0.0
