"""Finds new functions that nearly repeat another, whatever they and their variables are called.

Each function is indexed by a few hashes of its shape. Those that share hashes are then compared in full.
"""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

from moorline.base.findings import Finding
from moorline.code.index import CodeIndex, CodeView
from moorline.code.language import is_code
from moorline.code.naming import is_test
from moorline.code.sources import Commit, Source
from moorline.core.changes import Change
from moorline.core.workspace import Workspace
from moorline.reuse.file_index import refresh
from moorline.reuse.shapes import FunctionShape, functions_in
from moorline.storage import tables

_MIN_SIMILARITY = 0.85
# Up to this length, two functions that use different names or operators are siblings, like `min` and `max`.
_SHORT_TOKENS = 70
_ASYNC = frozenset({"async", "await"})
_TOKENS_PER_HASH = 4
_HASHES_PER_FUNCTION = 10
_MIN_SHARED_HASHES = 3
_MAX_CANDIDATES = 6
_MAX_FUNCTIONS_PER_HASH = 200
# Change this name when the same code gets another shape, so that every file is indexed again.
_INDEX_OWNER = "shapes-3"


class _FunctionRef(NamedTuple):
    path: str
    name: str


class _HashRow(NamedTuple):
    hash: int
    path: str
    name: str


class DuplicateSearch:
    """Compares the functions that one change adds with all others."""

    def __init__(self, workspace: Workspace, code: CodeIndex, change: Change, source: Source) -> None:
        self._workspace = workspace
        self._code = code
        self._change = change
        self._view = code.view(source)
        self._functions_by_path: dict[str, dict[str, FunctionShape]] = {}

    def findings(self, paths: list[str]) -> list[Finding]:
        """Return a warning for each new function in `paths` that is nearly the same as another."""
        added = list(self._added_functions(paths))
        if not added:
            return []
        index = _ShapeIndex(self._workspace, self._code)
        # Of two new functions the later one is the copy, so each is compared only with earlier ones.
        later = {_FunctionRef(function.path, function.name) for function in added}
        findings = []
        for done, function in enumerate(added, 1):
            self._workspace.progress(done, len(added))
            candidates = [ref for ref in index.candidates(function) if ref not in later]
            later.remove(_FunctionRef(function.path, function.name))
            finding = self._compare(function, candidates[:_MAX_CANDIDATES])
            if finding:
                findings.append(finding)
        return findings

    def _functions(self, path: str) -> dict[str, FunctionShape]:
        if path not in self._functions_by_path:
            self._functions_by_path[path] = {found.name: found for found in functions_in(self._view, path)}
        return self._functions_by_path[path]

    def _added_functions(self, paths: list[str]) -> Iterator[FunctionShape]:
        before = self._code.view(Commit(self._workspace, self._change.before))
        for path in filter(_is_compared, paths):
            old_names = {symbol.name for symbol in before.symbols(self._change.renames.get(path, path))}
            # Symbols are cached, so this spares parsing a file that has no new name.
            if any(symbol.name not in old_names for symbol in self._view.symbols(path)):
                yield from (found for name, found in self._functions(path).items() if name not in old_names)

    def _compare(self, function: FunctionShape, candidates: list[_FunctionRef]) -> Finding | None:
        others = filter(None, (self._functions(ref.path).get(ref.name) for ref in candidates))
        scored = ((_similarity(function.shape, other.shape), other) for other in others)
        similarity, closest = max(scored, default=(0.0, function))
        if similarity < _MIN_SIMILARITY:
            return None
        message = f"{function.name} is {similarity:.0%} like {closest.name} ({closest.path}:{closest.line})."
        hint = f"Call {closest.name}, or move what they share into one function."
        return Finding("duplicate", function.path, function.line, message, hint, "warning")


def _is_compared(path: str) -> bool:
    # Tests repeat each other on purpose.
    return is_code(path) and not is_test(path)


class _ShapeIndex:
    """The hashes of every function in the working tree. Creating it brings them up to date."""

    def __init__(self, workspace: Workspace, code: CodeIndex) -> None:
        self._db = workspace.database(tables.SHAPES)
        refresh(workspace, code, _INDEX_OWNER, _is_compared, _hash_rows, self._store, workspace.progress)

    def _store(self, path: str, rows: list[_HashRow]) -> None:
        self._db.execute("DELETE FROM shapes WHERE path = ?", [path])
        self._db.executemany("INSERT INTO shapes VALUES (?, ?, ?)", rows)

    def candidates(self, function: FunctionShape) -> list[_FunctionRef]:
        """Return the functions that share hashes with this one, those that share most first."""
        query = "SELECT path, name FROM shapes WHERE hash = ? LIMIT ?"
        shared: Counter[tuple[str, str]] = Counter()
        for value in _hashes(function.shape):
            shared.update(self._db.execute(query, [value, _MAX_FUNCTIONS_PER_HASH]))
        return [_FunctionRef(*row) for row, count in shared.most_common() if count >= _MIN_SHARED_HASHES]


def _hash_rows(view: CodeView, path: str) -> list[_HashRow]:
    functions = functions_in(view, path)
    return [
        _HashRow(value, path, function.name) for function in functions for value in _hashes(function.shape)
    ]


def _hashes(shape: list[str]) -> list[int]:
    """Hash every run of a few tokens and keep the smallest, which similar shapes tend to share."""
    runs = zip(*(shape[offset:] for offset in range(_TOKENS_PER_HASH)), strict=False)
    return sorted({crc32(" ".join(run).encode()) for run in runs})[:_HASHES_PER_FUNCTION]


def _has_own_token(shape: list[str], other: list[str]) -> bool:
    """Return whether `shape` has a name or an operator that `other` lacks. Literals do not count."""
    return any(not token.startswith('"') and not token[0].isdigit() for token in set(shape) - set(other))


def _similarity(one: list[str], other: list[str]) -> float:
    if one == other:
        return 1.0
    if _ASYNC.isdisjoint(one) != _ASYNC.isdisjoint(other):
        return 0.0  # An asynchronous twin cannot call its original.
    are_short = max(len(one), len(other)) <= _SHORT_TOKENS
    if are_short and _has_own_token(one, other) and _has_own_token(other, one):
        return 0.0
    # Pairs of tokens are matched, since single ones recur so often that it would take quadratic time.
    matcher = SequenceMatcher(None, list(pairwise(one)), list(pairwise(other)), autojunk=False)
    return matcher.ratio() if matcher.quick_ratio() >= _MIN_SIMILARITY else 0.0
