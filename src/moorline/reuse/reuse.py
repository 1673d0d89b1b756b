"""Finds code that exists already, before and after someone writes it again."""

import json
import re
from functools import cached_property
from typing import NamedTuple

from moorline.architecture.architecture import Architecture
from moorline.base.errors import Broken, Refused
from moorline.base.findings import Finding
from moorline.base.progress import Progress
from moorline.base.redaction import redact
from moorline.code.index import CodeIndex, CodeView
from moorline.code.language import is_code
from moorline.code.naming import is_test
from moorline.code.sources import Source
from moorline.code.values import Symbol
from moorline.core.changes import Change
from moorline.core.core import Core
from moorline.reuse.duplicates import DuplicateSearch
from moorline.reuse.file_index import refresh
from moorline.search.index import SearchIndex
from moorline.search.model import Model
from moorline.search.words import terms
from moorline.storage import tables
from moorline.storage.database import Database

# A backlog this short is embedded during a search. A longer one is left to `embed_backlog`.
_MAX_EMBEDDED_IN_SEARCH = 48
_CANDIDATES = 100
_MAX_QUERY_CHARS = 4000
# These are added to a relevance of at most 1, so that a name which is the query comes first.
_SAME_SPELLING_BONUS = 3.0
_SAME_WORDS_BONUS = 2.0
_NAME_WEIGHT = 0.4


class Match(NamedTuple):
    ref: str  # In the form of an anchor: `path::name`.
    path: str
    name: str
    kind: str
    line: int
    signature: str
    doc: str
    score: float


class ReuseMatches(NamedTuple):
    results: list[Match]


class _SymbolRow(NamedTuple):
    key: int
    path: str
    name: str
    kind: str
    line: int
    signature: str
    doc: str


class Reuse:
    """Searches the project's symbols, and warns of new functions that repeat old ones."""

    def __init__(self, core: Core, code: CodeIndex, model: Model, architecture: Architecture) -> None:
        self._workspace = core.workspace
        self._code = code
        self._model = model
        self._architecture = architecture

    @cached_property
    def _db(self) -> Database:
        return self._workspace.database(tables.REUSE_SYMBOLS)

    @cached_property
    def _search(self) -> SearchIndex:
        return SearchIndex(self._db, "reuse", self._model, lambda: self._workspace.cache("vectors"))

    def find(self, query: str, limit: int = 10, *, progress: Progress | None = None) -> ReuseMatches:
        """Find functions, classes and constants that may already do what `query` names or describes."""
        query = query.strip()
        if not query or len(query) > _MAX_QUERY_CHARS:
            raise Refused(
                f"Give a name or a few words on what the code does, in {_MAX_QUERY_CHARS} characters at most."
            )
        if limit < 1:
            raise Refused("The limit must be 1 or more.")
        self._refresh(progress)
        if self._search.backlog() <= _MAX_EMBEDDED_IN_SEARCH:
            self._search.embed_backlog()
        relevance = {hit.key: hit.score for hit in self._search.search(query, limit=max(limit, _CANDIDATES))}
        query_as_name = query.strip("`").removesuffix("()").replace("::", ".")
        query_terms = set(terms(query))
        rows = self._rows(
            "bare = ? OR key IN (SELECT value FROM json_each(?))",
            [_bare_name(query_as_name), json.dumps(list(relevance))],
        )
        matches = []
        for row in rows:
            bonus = _name_bonus(query_as_name, row.name)
            if bonus or row.key in relevance:
                score = round(_score(row, query_terms, relevance.get(row.key, 0)) + bonus, 4)
                ref = f"{row.path}::{row.name}"
                matches.append(
                    Match(ref, row.path, row.name, row.kind, row.line, row.signature, row.doc, score)
                )
        return ReuseMatches(sorted(matches, key=lambda match: (-match.score, match.ref))[:limit])

    def embed_backlog(self, limit: int | None = None, progress: Progress | None = None) -> int:
        """Index the code as it is now, embed the symbols that have no vector, and return how many."""
        self._refresh(progress)
        return self._search.embed_backlog(limit, progress)

    def findings(self, change: Change, source: Source) -> list[Finding]:
        """Return a warning for each new function that nearly duplicates another."""
        if not change.before or not any(map(is_code, change.paths)):
            return []
        search = DuplicateSearch(self._workspace, self._code, change, source)
        return search.findings(self._not_ignored(change.paths))

    def _not_ignored(self, paths: list[str]) -> list[str]:
        try:
            policy = self._architecture.policy()
        except Broken:  # The policy's own check reports it.
            return paths
        return [path for path in paths if not (policy and policy.ignore.match(path))]

    def _rows(self, condition: str, values: list[str]) -> list[_SymbolRow]:
        query = f"SELECT {', '.join(_SymbolRow._fields)} FROM reuse_symbols WHERE {condition}"
        return [_SymbolRow(*row) for row in self._db.execute(query, values)]

    def _refresh(self, progress: Progress | None) -> None:
        search = self._search  # Creates its tables now, outside the transactions of the refresh.

        def store(path: str, symbols: list[Symbol]) -> None:
            self._store(search, path, symbols)

        refresh(self._workspace, self._code, "reuse", is_code, _redacted_symbols, store, progress)

    def _store(self, search: SearchIndex, path: str, symbols: list[Symbol]) -> None:
        """Replace a file's symbols. Those that read as before keep their rows, and so their vectors."""
        old_keys = {
            (row.name, row.kind, row.signature, row.doc): row.key for row in self._rows("path = ?", [path])
        }
        for symbol in symbols:
            key = old_keys.pop((symbol.name, symbol.kind, symbol.signature, symbol.doc), None)
            if key is not None:
                self._db.execute("UPDATE reuse_symbols SET line = ? WHERE key = ?", [symbol.start, key])
                continue
            values = [path, symbol.name, symbol.kind, symbol.start, symbol.signature, symbol.doc]
            insert = "INSERT INTO reuse_symbols VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
            key = self._db.execute(insert, [*values, _bare_name(symbol.name)]).lastrowid
            if key and _is_reusable(path, symbol.name):
                text = f"{symbol.doc}\n{symbol.signature}\n{path.rpartition('.')[0]}"
                search.put(key, _as_words(symbol.name), text.strip())
        for key in old_keys.values():
            search.remove(key)
            self._db.execute("DELETE FROM reuse_symbols WHERE key = ?", [key])


def _redacted_symbols(view: CodeView, path: str) -> list[Symbol]:
    # A constant's signature shows its value, which may be a secret.
    return [
        symbol._replace(signature=redact(symbol.signature), doc=redact(symbol.doc) if symbol.doc else "")
        for symbol in view.symbols(path)
    ]


def _is_reusable(path: str, name: str) -> bool:
    """Return False for test cases and members of a test's classes, which only their exact name finds."""
    return not is_test(path) or not ("." in name or "test" in name.lower())


def _score(row: _SymbolRow, query_terms: set[str], relevance: float) -> float:
    """Mix search relevance with the words shared by query and name, and demote what is seldom reused."""
    own_name = row.name.rpartition(".")[2]
    name_terms = set(terms(own_name))
    overlap = 2 * len(query_terms & name_terms) / max(len(query_terms) + len(name_terms), 1)
    score = (1 - _NAME_WEIGHT) * relevance + _NAME_WEIGHT * overlap
    if is_test(row.path):
        score *= 0.6
    if row.kind == "constant":
        score *= 0.8
    if own_name.startswith("_"):
        score *= 0.9
    return score


def _as_words(name: str) -> str:
    """Turn `Cart.addItem` into `Cart add Item (Cart.addItem)`, which the model reads better."""
    return f"{re.sub(r'[._]+|(?<=[a-z0-9])(?=[A-Z])', ' ', name).strip()} ({name})"


def _squeezed(name: str) -> str:
    """Remove letter case and separators, so that `addItem` and `add_item` are equal."""
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())


def _bare_name(name: str) -> str:
    return _squeezed(name.rpartition(".")[2]).encode(errors="replace").decode()


def _name_bonus(query: str, name: str) -> float:
    if f".{name}".endswith(f".{query}"):
        return _SAME_SPELLING_BONUS
    return _SAME_WORDS_BONUS if f".{_squeezed(name)}".endswith(f".{_squeezed(query)}") else 0
