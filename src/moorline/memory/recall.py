"""From a query to memories in order: the search index, plugins' retrievers, then the nudges."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from moorline.core.plugins import Plugins
from moorline.memory._index import MemoryIndex
from moorline.memory.ranking import intent_of, nudges
from moorline.memory.results import Candidate
from moorline.search.index import Hit

_EMBEDDED_PER_RECALL = 8
_LOOKAHEAD = 10
_FIRST_DEPTH = 50
# A retriever's first choice counts as much as either built-in signal's.
_RETRIEVER_WEIGHT = 0.5


class RecallQuery(NamedTuple):
    text: str
    limit: int
    keyword: bool
    unasked: bool
    intent: str | None
    near: Sequence[str]


class Matches:
    """Best first, searching deeper for as long as the caller asks for more."""

    def __init__(
        self, catalog: MemoryIndex, plugins: Plugins, query: RecallQuery, among: list[int] | None
    ) -> None:
        self._catalog = catalog
        self._plugins = plugins
        self._query = query._replace(intent=intent_of(query.text, query.intent))
        self._among = among
        self._seen: set[int] = set()

    def __len__(self) -> int:
        """How many have been found so far."""
        return len(self._seen)

    def __iter__(self) -> Iterator[Candidate]:
        query, search = self._query, self._catalog.search
        if not (query.keyword or query.unasked):
            search.embed_backlog(_EMBEDDED_PER_RECALL)
        depth, step = max(_FIRST_DEPTH, 2 * query.limit), query.limit + _LOOKAHEAD
        # A retriever cannot vouch that a memory is close enough to inject unasked.
        retrieved = {} if query.unasked else self._retrieved(depth)
        find = partial(search.search, query.text, keyword=query.keyword, among=self._among)
        found = find(limit=depth)
        # What was just saved or pulled must not wait for its turn in the backlog.
        if not query.keyword and search.embed_hits(found):
            found = find(limit=depth)
        while True:
            hits = [hit for hit in _fused(found, retrieved) if hit.injectable or not query.unasked]
            # Once hits begin to fall below the bar for injection, deeper ones will not clear it.
            is_last = len(found) < depth or len(hits) < len(found)
            hits = [hit for hit in hits if hit.key not in self._seen]
            self._seen.update(hit.key for hit in hits)
            for start in range(0, len(hits), step):
                yield from sorted(self._candidates(hits[start : start + step]), key=lambda each: -each.score)
            if is_last or not hits:
                return
            depth *= 4
            found = find(limit=depth)

    def _candidates(self, hits: list[Hit]) -> Iterator[Candidate]:
        memories = self._catalog.load((hit.key for hit in hits), reread=True)
        for hit in hits:
            if memory := memories.get(hit.key):
                extra = nudges(memory, self._query.intent, self._query.near)
                explain = {"keyword": hit.keyword, "cosine": hit.cosine, "coverage": hit.coverage, **extra}
                yield Candidate(memory, hit.score * (1 + sum(extra.values())), hit.confidence, explain)

    def _retrieved(self, depth: int) -> dict[int, float]:
        rankings = self._plugins.call(
            "moorline_retrieve",
            lambda ids: list(map(str, islice(ids, depth))),
            query=self._query.text,
            limit=depth,
        )
        scores: dict[int, float] = {}
        for ids in rankings:
            for rank, key in enumerate(filter(None, map(self._catalog.key_of, ids)), 1):
                if self._among is None or key in self._among:
                    scores[key] = scores.get(key, 0) + _RETRIEVER_WEIGHT / rank**0.5
        return scores


def _fused(hits: list[Hit], retrieved: dict[int, float]) -> list[Hit]:
    if not retrieved:
        return hits
    unscored = {key: Hit(key, 0, 0, None, 0, min(score, 1), False) for key, score in retrieved.items()}
    both = (unscored | {hit.key: hit for hit in hits}).values()
    return sorted(
        (hit._replace(score=hit.score + retrieved.get(hit.key, 0)) for hit in both), key=lambda h: -h.score
    )
