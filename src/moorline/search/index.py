"""Hybrid search over texts that the caller names by integer keys."""

from collections.abc import Callable, Collection, Iterable
from itertools import islice

from moorline.base.progress import Progress
from moorline.search import duplicates
from moorline.search.chunks import chunks, titled
from moorline.search.keywords import Keywords
from moorline.search.model import Model
from moorline.search.query import read_query
from moorline.search.ranking import Hit, rank
from moorline.search.vectors import Vectors
from moorline.storage.database import Database

__all__ = ["Hit", "SearchIndex"]

# From keywords and from vectors each; all of them are then scored on both.
_CANDIDATES = 50
# How many matches FTS5 may rank for one query, at about a microsecond each.
_RANKED, _ONE_MORE_RANKED_IN = 1200, 25
_HITS_EMBEDDED = 3


class SearchIndex:
    """Keeps its tables, prefixed by `name`, in the caller's disposable database.

    `vector_cache` gives the database in which vectors are kept by content, for all worktrees.
    """

    def __init__(self, db: Database, name: str, model: Model, vector_cache: Callable[[], Database]) -> None:
        self._db = db
        self._model = model
        self._keywords = Keywords(db, name)
        self._vectors = Vectors(db, name, model, vector_cache)

    def put(self, key: int, title: str, text: str) -> None:
        """Add or replace a text, inside the caller's transaction. Its vectors join the backlog."""
        whole = titled(title, text)
        with self._db.transaction():
            self._keywords.put(key, whole)
            self._vectors.put(key, chunks(whole))

    def remove(self, key: int) -> None:
        with self._db.transaction():
            self._keywords.remove(key)
            self._vectors.remove(key)

    def search(
        self, query: str, *, keyword: bool = False, among: Collection[int] | None = None, limit: int = 50
    ) -> list[Hit]:
        """The relevant texts, best first."""
        asked = read_query(query, self._keywords)
        if not asked.weights or not asked.size or (among is not None and not among):
            return []
        wanted = max(limit, _CANDIDATES)
        if among is not None and len(among) <= 2 * wanted:
            keys = set(among)
        else:
            budget = _RANKED + asked.size // _ONE_MORE_RANKED_IN
            if among is not None:
                budget = budget * asked.size // len(among)  # Only what passes the filter is ranked.
            keys = set(self._keywords.candidates(asked.frequencies, among, budget, wanted))
        meanings = {}
        if not keyword and self._model.reads(asked.text) and (matrix := self._vectors.matrix()):
            from moorline.search.meaning import QueryVector

            vector = QueryVector(asked, *self._model.encoder.tokens(asked.text))
            keys.update(vector.nearest(matrix, among, wanted))
            meanings = vector.meanings(matrix, keys)
        return rank(asked, self._keywords.stored(keys), meanings)[:limit]

    def backlog(self) -> int:
        """How many texts wait for their vectors; none do without a model."""
        return len(self._vectors.waiting())

    def embed_backlog(
        self, limit: int | None = None, progress: Progress | None = None, among: Collection[int] | None = None
    ) -> int:
        """Embed waiting texts, newest first, and say how many. No lock is held while the model runs."""
        keys = [key for key in self._vectors.waiting() if among is None or key in among][:limit]
        self._vectors.embed(keys, progress)
        return len(keys)

    def embed_hits(self, hits: Iterable[Hit]) -> int:
        """Embed the best few that wait, and say how many. Long texts are left, so a hook can afford it."""
        bare = [hit.key for hit in hits if hit.cosine is None]
        if not bare or not (waiting := set(self._vectors.waiting())):
            return 0
        short = (key for key in bare if key in waiting and self._vectors.is_short(key))
        keys = list(islice(short, _HITS_EMBEDDED))
        self._vectors.embed(keys, None)
        return len(keys)

    def similar(self, text: str, limit: int = 3) -> list[tuple[int, float]]:
        """Keys of the texts that share at least half their terms with this one, and that share."""
        return duplicates.similar(self._keywords, text)[:limit]

    def near_pairs(self, threshold: float) -> list[tuple[int, int, float]]:
        """Pairs of texts at least this alike, closest first: by vectors where both have sound ones, else by words."""
        matrix = self._vectors.matrix()
        pairs = matrix.near_pairs(threshold, duplicates.MAX_PARTNERS) if matrix else []
        by_words = None
        if matrix:
            by_words = {
                key
                for key, _, terms in self._keywords.stored()
                if not (terms.isascii() or self._model.reads(terms))
            }
            pairs = [pair for pair in pairs if by_words.isdisjoint(pair[:2])]
            by_words.update(self._vectors.waiting())
        if by_words is None or by_words:
            pairs += duplicates.near_pairs(self._keywords, threshold, by_words)
        return sorted(((min(a, b), max(a, b), alike) for a, b, alike in pairs), key=lambda pair: -pair[2])
