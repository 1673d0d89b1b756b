"""Puts memories in order for a query: the search index, then plugins' retrievers, then small boosts."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from moorline.base import clock
from moorline.base.errors import one_of
from moorline.core.plugins import Plugins
from moorline.memory._index import MemoryIndex
from moorline.memory.model import Memory

if TYPE_CHECKING:
    from moorline.search.index import Hit

_EMBEDDED_PER_RECALL = 8
# Boosts may reorder this many hits beyond the limit.
_LOOKAHEAD = 10
_FIRST_DEPTH = 50
# A retriever's first choice counts as much as that of either built-in signal.
_RETRIEVER_WEIGHT = 0.5
_HALF_LIFE_SECONDS = 90 * 86400


class Intent(NamedTuple):
    words: str  # A pattern for the words of a query that suggest this intent.
    types: tuple[str, ...]  # The types of memory that serve it.


INTENTS = {
    "debugging": Intent(
        r"error|fail\w*|bug|crash\w*|broken|exception|traceback|flaky|debug\w*", ("failure", "gotcha")
    ),
    "architecture": Intent(
        r"architecture|design|layers?|trade-?offs?|decided?|decision", ("decision", "convention")
    ),
    "onboarding": Intent(
        r"overview|onboard\w*|set ?up|install\w*|getting started", ("procedure", "document", "decision")
    ),
    "implementation": Intent(
        r"implement\w*|add|write|build|create|refactor\w*", ("convention", "code", "procedure")
    ),
    "review": Intent(r"review\w*|audit|pull request", ("convention", "rule", "gotcha")),
}


class RecallQuery(NamedTuple):
    """The arguments of one search. `Memories.recall` explains the fields."""

    text: str
    limit: int
    keyword: bool
    unasked: bool
    intent: str | None
    near: Sequence[str]


class Candidate(NamedTuple):
    """A match that has not been checked against the code yet."""

    memory: Memory
    score: float
    confidence: float
    explain: dict[str, float | None]


class ByImportance:
    """The candidates when there is no query: the given rows in their order, loaded a few at a time."""

    def __init__(self, index: MemoryIndex, rows: list[int], batch_size: int) -> None:
        self._index = index
        self._rows = rows
        self._batch_size = batch_size

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Candidate]:
        for start in range(0, len(self._rows), self._batch_size):
            batch = self._rows[start : start + self._batch_size]
            for memory in self._index.load(batch, reread=True).values():
                yield Candidate(memory, score=memory.importance, confidence=1.0, explain={})


class ByRelevance:
    """The candidates for a query, best first. It searches deeper for as long as the caller asks for more."""

    def __init__(
        self, index: MemoryIndex, plugins: Plugins, query: RecallQuery, among: list[int] | None
    ) -> None:
        """Search the rows in `among`, or all rows if it is None."""
        self._index = index
        self._plugins = plugins
        self._query = query
        self._intent = intent_of(query.text, query.intent)
        self._among = among
        self._seen: set[int] = set()

    def __len__(self) -> int:
        """Count the matches that have been found so far."""
        return len(self._seen)

    def __iter__(self) -> Iterator[Candidate]:
        query = self._query
        depth = max(_FIRST_DEPTH, 2 * query.limit)
        # A retriever cannot vouch that a memory is close enough to inject unasked.
        retrieved = {} if query.unasked else self._retriever_scores(depth)
        found = self._first_search(depth)
        while True:
            hits = [hit for hit in _fused(found, retrieved) if hit.injectable or not query.unasked]
            # Once hits begin to fall below the bar for injection, deeper ones will not clear it.
            is_last_search = len(found) < depth or len(hits) < len(found)
            new_hits = [hit for hit in hits if hit.key not in self._seen]
            self._seen.update(hit.key for hit in new_hits)
            step = query.limit + _LOOKAHEAD
            for start in range(0, len(new_hits), step):
                yield from self._boosted(new_hits[start : start + step])
            if is_last_search or not new_hits:
                return
            depth *= 4
            found = self._search(depth)

    def _search(self, depth: int) -> list["Hit"]:
        query = self._query
        return self._index.search.search(query.text, keyword=query.keyword, among=self._among, limit=depth)

    def _first_search(self, depth: int) -> list["Hit"]:
        """Search, and on the way compute vectors for a few memories that have none yet."""
        if self._query.keyword:
            return self._search(depth)
        # A hook is waiting for an unasked search, so that one leaves the backlog alone.
        if not self._query.unasked:
            self._index.search.embed_backlog(_EMBEDDED_PER_RECALL)
        found = self._search(depth)
        # A match that was just saved or pulled must not wait for its turn in the backlog.
        return self._search(depth) if self._index.search.embed_hits(found) else found

    def _boosted(self, hits: list["Hit"]) -> list[Candidate]:
        """Load the hits' memories, and order them by their scores with the boosts added."""
        memories = self._index.load((hit.key for hit in hits), reread=True)
        candidates = []
        for hit in hits:
            if hit.key in memories:
                shares = boosts(memories[hit.key], self._intent, self._query.near)
                score = hit.score * (1 + sum(shares.values()))
                explain = {"keyword": hit.keyword, "cosine": hit.cosine, "coverage": hit.coverage, **shares}
                candidates.append(Candidate(memories[hit.key], score, hit.confidence, explain))
        return sorted(candidates, key=lambda candidate: -candidate.score)

    def _retriever_scores(self, depth: int) -> dict[int, float]:
        """Ask the plugins' retrievers for their rankings, and return the score that they add to each row."""
        rankings = self._plugins.call(
            "moorline_retrieve",
            lambda ids: list(map(str, islice(ids, depth))),
            query=self._query.text,
            limit=depth,
        )
        scores: dict[int, float] = {}
        for ids in rankings:
            rows = filter(None, map(self._index.row_of, ids))
            for rank, row in enumerate(rows, 1):
                if self._among is None or row in self._among:
                    scores[row] = scores.get(row, 0) + _RETRIEVER_WEIGHT / rank**0.5
        return scores


def _fused(hits: list["Hit"], retrieved: dict[int, float]) -> list["Hit"]:
    """Add the retrievers' scores to the search hits, with a new hit for each row that only they found."""
    if not retrieved:
        return hits
    from moorline.search.index import Hit  # Heavy, and guards do not need it.

    by_row = {
        row: Hit(
            key=row, score=0, keyword=0, cosine=None, coverage=0, confidence=min(score, 1), injectable=False
        )
        for row, score in retrieved.items()
    }
    by_row |= {hit.key: hit for hit in hits}
    scored = [hit._replace(score=hit.score + retrieved.get(row, 0)) for row, hit in by_row.items()]
    return sorted(scored, key=lambda hit: -hit.score)


def intent_of(query: str, given: str | None) -> str | None:
    """Return the intent that was given, or else the first one whose words occur in the query."""
    if given:
        return one_of(given, INTENTS, "intent")
    start = query[:500].lower()
    return next(
        (name for name, intent in INTENTS.items() if re.search(rf"\b(?:{intent.words})\b", start)), None
    )


def boosts(memory: Memory, intent: str | None, near: Sequence[str]) -> dict[str, float]:
    """Return the shares of its score to add to a hit, by cause.

    They are small, so that together they cannot lift a weak match over a strong one.
    """
    return {
        "importance": 0.1 * (memory.importance - 0.5),
        "recency": round(0.03 * 0.5 ** (_age_in_seconds(memory) / _HALF_LIFE_SECONDS), 4),
        "intent": 0.06 if intent and memory.type in INTENTS[intent].types else 0,
        "nearness": _nearness(memory, near),
    }


def _nearness(memory: Memory, near: Sequence[str]) -> float:
    """Favour a memory about one of the files in hand or, less so, about a file beside one."""
    paths = {anchor.path for anchor in memory.anchors}
    if paths.intersection(near):
        return 0.08
    folders = {path.rpartition("/")[0] for path in paths}
    return 0.03 if any(path.rpartition("/")[0] in folders for path in near) else 0


def _age_in_seconds(memory: Memory) -> float:
    try:
        return max(0, clock.seconds_since(memory.created))
    except ValueError:  # A file that a person wrote need not say when.
        return _HALF_LIFE_SECONDS
