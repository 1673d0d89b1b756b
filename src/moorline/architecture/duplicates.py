"""New functions that nearly repeat another, whatever they and their variables are called.

Each function is indexed by a few hashes of its shape. Those that share hashes are then compared in full.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple
from zlib import crc32

from moorline.architecture.ledger import refresh
from moorline.architecture.naming import is_test
from moorline.base.changes import Change
from moorline.base.errors import Broken
from moorline.base.findings import Finding
from moorline.code.index import CodeView
from moorline.code.language import is_code, language_name
from moorline.code.sources import Commit, Source

if TYPE_CHECKING:
    from moorline.architecture.parts import Parts

_SCHEMA = [
    """CREATE TABLE shapes (hash INTEGER NOT NULL, path TEXT NOT NULL, name TEXT NOT NULL);
    CREATE INDEX shapes_by_hash ON shapes (hash);
    CREATE INDEX shapes_by_path ON shapes (path)""",
    "DELETE FROM shapes",
]
_LIKENESS = 0.85
_FEWEST_TOKENS = 30  # Shorter functions are alike by chance.
_SHORT = 70  # Up to here, two that use different names or operators are siblings, such as `min` and `max`.
_MOST_TOKENS = 2000  # Only so many are compared.
_RUN = 4
_HASHES = 10
_FEWEST_SHARED = 3
_CANDIDATES = 6
_MOST_SHARERS = 200
_MINIFIED_LINE = 2000

_HASH_COMMENTS = ("python", "ruby", "shell")
_STRING = r'''"""(?s:.*?)"""|\'\'\'(?s:.*?)\'\'\'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`'''
# A Rust string may span lines, and `'a` is a lifetime.
_RUST_STRING = r""""(?s:\\.|[^"\\])*"|'(?:\\.|[^'\\])'"""
_RUST_TEST = r"#\[(?:\w+::)?test\b"
_KEYWORDS = frozenset(
    """
    and as assert async await break case catch const continue def default defer del do elif else elsif end
    except false finally fn for func function go if in instanceof is lambda let loop match new nil not null
    or pass raise range rescue return self switch this throw true try typeof unless until val var when while
    with yield
    """.split()  # noqa: SIM905
)


class Function(NamedTuple):
    path: str
    name: str
    line: int
    shape: list[str]


def duplicates(parts: Parts, change: Change, source: Source) -> list[Finding]:
    view = parts.code.view(source)
    functions = cache(lambda path: {function.name: function for function in _functions(view, path)})
    before = parts.code.view(Commit(parts.workspace, change.before))
    added = []
    for path in filter(_is_compared, _not_ignored(parts, change.paths)):
        old = {symbol.name for symbol in before.symbols(change.renames.get(path, path))}
        if any(symbol.name not in old for symbol in view.symbols(path)):
            added += [function for name, function in functions(path).items() if name not in old]
    if not added:
        return []
    index = _Shapes(parts)
    pending = {(function.path, function.name) for function in added}
    findings = []
    for function in added:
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


def _not_ignored(parts: Parts, paths: list[str]) -> list[str]:
    try:
        policy = parts.architecture.policy()
    except Broken:  # The policy's own check reports it.
        return paths
    return [path for path in paths if not (policy and policy.ignore.match(path))]


def _is_compared(path: str) -> bool:
    """Tests repeat each other on purpose."""
    return is_code(path) and not is_test(path)


class _Shapes:
    def __init__(self, parts: Parts) -> None:
        self._db = parts.workspace.index.migrate("shapes", _SCHEMA)
        refresh(parts.workspace, parts.code, "shapes-2", _is_compared, self._rows, self._store)

    @staticmethod
    def _rows(view: CodeView, path: str) -> list[tuple[int, str, str]]:
        return [(value, path, found.name) for found in _functions(view, path) for value in _hashes(found)]

    def _store(self, path: str, rows: list[tuple[int, str, str]]) -> None:
        self._db.execute("DELETE FROM shapes WHERE path = ?", [path])
        self._db.executemany("INSERT INTO shapes VALUES (?, ?, ?)", rows)

    def like(self, function: Function) -> list[tuple[str, str]]:
        """The path and name of functions that share hashes with it, most first."""
        shared: Counter[tuple[str, str]] = Counter()
        for value in _hashes(function):
            query = "SELECT path, name FROM shapes WHERE hash = ? LIMIT ?"
            shared.update(self._db.execute(query, [value, _MOST_SHARERS]))
        return [ref for ref, count in shared.most_common() if count >= _FEWEST_SHARED]


def _functions(view: CodeView, path: str) -> Iterator[Function]:
    lines = (view.text(path) or "").split("\n")
    if max(map(len, lines)) > _MINIFIED_LINE:
        return
    language = language_name(path)
    comment = r"#.*" if language in _HASH_COMMENTS else r"//.*|/\*(?s:.*?)\*/"
    token = re.compile(rf"{comment}|({_RUST_STRING if language == 'rust' else _STRING}|\w+|[^\s;$])")
    for symbol in view.symbols(path):
        if symbol.kind not in ("function", "method"):
            continue
        text = "\n".join(lines[symbol.start - 1 : symbol.end])
        if language == "rust" and (symbol.name.startswith("tests.") or re.search(_RUST_TEST, text)):
            continue
        tokens, name = list(filter(None, token.findall(text))), symbol.name.rpartition(".")[2]
        shape = _shape(tokens, _body_start(tokens, name, language), name)
        if len(shape) >= _FEWEST_TOKENS:
            yield Function(path, symbol.name, symbol.start, shape[:_MOST_TOKENS])


def _shape(tokens: list[str], start: int, name: str) -> list[str]:
    """The body's tokens, with variables blanked. What it calls, its members, types and literals are kept."""
    triples = list(zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False))
    # A variable stays one where it is called, and so does an inner function.
    variables = {name} | {
        token
        for previous, token, following in triples
        if previous in ("def", "function", "const")
        or (previous != "." and following != "(" and not token[0].isupper())
    }
    shape = []
    for previous, token, _ in triples[start:]:
        if token[0] in "\"'`":
            is_docstring = len(token) > 5 and token[:3] == token[0] * 3 and previous in ":r"
            shape += [] if is_docstring else [re.sub(r"\{\w+", "{", token.replace("'", '"'))]
        elif token.isidentifier() and token not in _KEYWORDS:
            is_member = previous == "." and token != name
            shape.append("_" if token in variables and not is_member else token)
        elif token != ",":
            shape.append(token)
    return shape


def _body_start(tokens: list[str], name: str, language: str | None) -> int:
    """After the parameters and the return type."""
    start = tokens.index(name) + 1 if name in tokens else 0
    if language == "ruby":
        return (
            tokens.index(")", start) + 1
            if tokens[start : start + 1] == ["("] and ")" in tokens[start:]
            else start
        )
    depth, has_parameters = 0, False
    for position, token in enumerate(tokens[start:], start):
        if not depth and (
            token == ":" if language == "python" else token == "{" or (has_parameters and token == "=")
        ):
            return position
        depth += (token in "([") - (token in ")]")
        has_parameters = has_parameters or token == ")"
    return start


def _hashes(function: Function) -> list[int]:
    runs = zip(*(function.shape[offset:] for offset in range(_RUN)), strict=False)
    return sorted({crc32(" ".join(run).encode()) for run in runs})[:_HASHES]


def _own_words(one: Function, other: Function) -> bool:
    """Whether it has a name or an operator that the other lacks. Literals do not count."""
    return any(token[0] not in '"`0123456789' for token in set(one.shape) - set(other.shape))


def _likeness(one: Function, other: Function) -> float:
    if one.shape == other.shape:
        return 1.0
    if ("await" in one.shape) != ("await" in other.shape):
        return 0.0  # An asynchronous twin cannot call its original.
    if max(len(one.shape), len(other.shape)) <= _SHORT and _own_words(one, other) and _own_words(other, one):
        return 0.0
    # Pairs of tokens, since single ones recur so often that matching them takes quadratic time.
    matcher = SequenceMatcher(None, list(pairwise(one.shape)), list(pairwise(other.shape)), autojunk=False)
    return matcher.ratio() if matcher.quick_ratio() >= _LIKENESS else 0.0
