"""Hybrid search over texts that the caller names by integer keys."""

from collections.abc import Callable, Collection, Iterable
from itertools import islice
from operator import itemgetter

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

# Keywords and vectors each give this many candidates. All of them are then scored on both.
_CANDIDATES = 50
# How many matches FTS5 may rank for one query, at about a microsecond each.
_RANKED = 1200
_TEXTS_PER_EXTRA_RANKED = 25
_MAX_HITS_EMBEDDED = 3


class SearchIndex:
    """A search index. It keeps its tables, prefixed by `name`, in the caller's disposable database.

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
        """Return the relevant texts, best first. Pass `keyword` to search without the model."""
        parsed = read_query(query, self._keywords)
        if not parsed.weights or not parsed.size or (among is not None and not among):
            return []
        wanted = max(limit, _CANDIDATES)
        if among is not None and len(among) <= 2 * wanted:
            keys = set(among)
        else:
            budget = _RANKED + parsed.size // _TEXTS_PER_EXTRA_RANKED
            if among is not None:
                budget = budget * parsed.size // len(among)  # Only what passes the filter is ranked.
            keys = set(self._keywords.candidates(parsed.frequencies, among, budget, wanted))
        meanings = {}
        matrix = self._vectors.matrix() if not keyword and self._model.reads(parsed.text) else None
        if matrix:
            from moorline.search.meaning import QueryVector  # Imports numpy.

            vector = QueryVector(parsed, *self._model.encoder.tokens(parsed.text))
            keys.update(vector.nearest(matrix, among, wanted))
            meanings = vector.meanings(matrix, keys)
        return rank(parsed, self._keywords.stored(keys), meanings)[:limit]

    def backlog(self) -> int:
        """Count the texts that wait for their vectors. Without a model, none do."""
        return len(self._vectors.waiting())

    def embed_backlog(
        self, limit: int | None = None, progress: Progress | None = None, among: Collection[int] | None = None
    ) -> int:
        """Embed waiting texts, newest first, and return how many. No lock is held while the model runs."""
        keys = [key for key in self._vectors.waiting() if among is None or key in among][:limit]
        self._vectors.embed(keys, progress)
        return len(keys)

    def embed_hits(self, hits: Iterable[Hit]) -> int:
        """Embed the best few that wait, and return how many. Long texts are left, so a hook can afford it."""
        without_vector = [hit.key for hit in hits if hit.cosine is None]
        waiting = set(self._vectors.waiting()) if without_vector else set()
        if not waiting:
            return 0
        short = (key for key in without_vector if key in waiting and self._vectors.is_short(key))
        keys = list(islice(short, _MAX_HITS_EMBEDDED))
        self._vectors.embed(keys, None)
        return len(keys)

    def similar(self, text: str, limit: int = 3) -> list[tuple[int, float]]:
        """Return the key and similarity of texts that share at least half their terms with this one."""
        return duplicates.similar(self._keywords, text)[:limit]

    def near_pairs(self, threshold: float) -> list[tuple[int, int, float]]:
        """Return two keys and their similarity for each pair that reaches `threshold`, closest first.

        Texts are compared by vectors if both have a usable one, and otherwise by words.
        """
        matrix = self._vectors.matrix()
        if matrix is None:
            pairs = duplicates.near_pairs(self._keywords, threshold, involving=None)
        else:
            # The model gives vectors for scripts that it does not know, but they mean nothing.
            unreadable = {
                text.key
                for text in self._keywords.stored()
                if not (text.terms.isascii() or self._model.reads(text.terms))
            }
            pairs = [
                (one, other, similarity)
                for one, other, similarity in matrix.near_pairs(threshold, duplicates.MAX_PARTNERS)
                if one not in unreadable and other not in unreadable
            ]
            by_words = unreadable.union(self._vectors.waiting())
            if by_words:
                pairs += duplicates.near_pairs(self._keywords, threshold, involving=by_words)
        ordered = ((min(one, other), max(one, other), similarity) for one, other, similarity in pairs)
        return sorted(ordered, key=itemgetter(2), reverse=True)
