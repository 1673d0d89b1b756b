"""Finds code that exists already, before and after someone writes it again."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from moorline.base.errors import Refused
from moorline.code.language import is_code
from moorline.code.naming import is_test
from moorline.reuse.file_index import refresh
from moorline.storage import tables

if TYPE_CHECKING:
    from moorline.architecture.architecture import Architecture
    from moorline.base.findings import Finding
    from moorline.base.progress import Progress
    from moorline.code.index import CodeIndex, CodeView
    from moorline.code.sources import Source
    from moorline.code.values import Symbol
    from moorline.core.changes import Change
    from moorline.core.core import Core
    from moorline.search.index import SearchIndex
    from moorline.search.model import Model
    from moorline.storage.database import Database

_COLUMNS = "key, path, name, kind, line, signature, doc"
# A backlog this short is embedded on the spot; a longer one is left to `embed_backlog`.
_BACKLOG_WORTH_A_WAIT = 48
_CANDIDATES = 100
_LONGEST_QUERY = 4000
# Added to a relevance of at most 1, so that a name which is the query comes first.
_SAME_SPELLING, _SAME_WORDS = 3.0, 2.0
_NAME_WEIGHT = 0.4


class Match(NamedTuple):
    ref: str  # As an anchor.
    path: str
    name: str
    kind: str
    line: int
    signature: str
    doc: str
    score: float


class ReuseMatches(NamedTuple):
    results: list[Match]


class Reuse:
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
        from moorline.search.index import SearchIndex

        workspace = self._workspace
        return SearchIndex(self._db, "reuse", self._model, lambda: workspace.cache("vectors"))

    def find(self, query: str, limit: int = 10, *, progress: Progress | None = None) -> ReuseMatches:
        """Functions, classes and constants that may already do what `query` names or describes."""
        from moorline.search.words import terms

        if not (query := query.strip()) or len(query) > _LONGEST_QUERY:
            raise Refused(
                f"Give a name or a few words on what the code does, in {_LONGEST_QUERY} characters at most."
            )
        if limit < 1:
            raise Refused("The limit must be 1 or more.")
        self._refresh(progress)
        if self._search.backlog() <= _BACKLOG_WORTH_A_WAIT:
            self._search.embed_backlog()
        relevance = {hit.key: hit.score for hit in self._search.search(query, limit=max(limit, _CANDIDATES))}
        spelled = query.strip("`").removesuffix("()").replace("::", ".")
        rows = self._db.execute(
            f"SELECT {_COLUMNS} FROM reuse_symbols WHERE bare = ? OR key IN (SELECT value FROM json_each(?))",
            [_bare(spelled), str(list(relevance))],
        )
        asked = set(terms(query))
        matches = []
        for key, path, name, kind, line, signature, doc in rows:
            own = set(terms(name.rpartition(".")[2]))
            overlap = 2 * len(asked & own) / max(len(asked) + len(own), 1)
            score = ((1 - _NAME_WEIGHT) * relevance.get(key, 0) + _NAME_WEIGHT * overlap) * _usefulness(
                path, name, kind
            )
            if bonus := _name_bonus(spelled, name):
                score += bonus
            if bonus or key in relevance:
                matches.append(
                    Match(f"{path}::{name}", path, name, kind, line, signature, doc, round(score, 4))
                )
        return ReuseMatches(sorted(matches, key=lambda match: (-match.score, match.ref))[:limit])

    def embed_backlog(self, limit: int | None = None, progress: Progress | None = None) -> int:
        """Index today's code, give vectors to symbols that have none, and say to how many."""
        self._refresh(progress)
        return self._search.embed_backlog(limit, progress)

    def findings(self, change: Change, source: Source) -> list[Finding]:
        """A warning for each new function that nearly duplicates another."""
        if not change.before or not any(map(is_code, change.paths)):
            return []
        from moorline.reuse.duplicates import duplicates

        return duplicates(self._workspace, self._code, self._architecture, change, source)

    def _refresh(self, progress: Progress | None) -> None:
        search, db = self._search, self._db

        def store(path: str, symbols: list[Symbol]) -> None:
            # Symbols that read as before keep their rows, and so their vectors.
            rows = db.execute(f"SELECT {_COLUMNS} FROM reuse_symbols WHERE path = ?", [path])
            stored = {(name, kind, *texts): key for key, _, name, kind, _, *texts in rows}
            for _, name, kind, line, _, signature, doc in symbols:
                if (key := stored.pop((name, kind, signature, doc), None)) is not None:
                    db.execute("UPDATE reuse_symbols SET line = ? WHERE key = ?", [line, key])
                    continue
                row = [path, name, kind, line, signature, doc, _bare(name)]
                key = db.execute(
                    "INSERT INTO reuse_symbols VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row
                ).lastrowid
                if key and _is_reusable(path, name):
                    search.put(key, _as_words(name), f"{doc}\n{signature}\n{path.rpartition('.')[0]}".strip())
            for key in stored.values():
                search.remove(key)
                db.execute("DELETE FROM reuse_symbols WHERE key = ?", [key])

        refresh(self._workspace, self._code, "reuse", is_code, _symbols, store, progress)


def _symbols(view: CodeView, path: str) -> list[Symbol]:
    from moorline.base.redaction import redact

    # A constant's signature shows its value.
    return [
        s._replace(signature=redact(s.signature), doc=s.doc and redact(s.doc)) for s in view.symbols(path)
    ]


def _is_reusable(path: str, name: str) -> bool:
    """Test cases and what is inside a test's classes are found by their exact names only."""
    return not is_test(path) or not ("." in name or "test" in name.lower())


def _usefulness(path: str, name: str, kind: str) -> float:
    is_private = name.rpartition(".")[2].startswith("_")
    return (0.6 if is_test(path) else 1) * (0.8 if kind == "constant" else 1) * (0.9 if is_private else 1)


def _as_words(name: str) -> str:
    """`Cart.addItem` as `Cart add Item`, which the model reads better, then as it is written."""
    return f"{re.sub(r'[._]+|(?<=[a-z0-9])(?=[A-Z])', ' ', name).strip()} ({name})"


def _squeezed(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())


def _bare(name: str) -> str:
    return _squeezed(name.rpartition(".")[2]).encode(errors="replace").decode()


def _name_bonus(query: str, name: str) -> float:
    if f".{name}".endswith(f".{query}"):
        return _SAME_SPELLING
    return _SAME_WORDS if f".{_squeezed(name)}".endswith(f".{_squeezed(query)}") else 0
