"""Ranks a list of passages that are in no index."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from moorline.search.index import SearchIndex
from moorline.search.model import Model
from moorline.search.ranking import Hit
from moorline.storage.database import Database

# About a second of embedding. Of more passages, only the best by keywords get vectors.
_MAX_EMBEDDED = 120


def rank_passages(
    query: str, passages: Sequence[str], model: Model, vector_cache: Callable[[], Database], limit: int = 5
) -> list[Hit]:
    """Return the relevant passages, best first. A hit's key is its place in `passages`."""
    with TemporaryDirectory() as folder, closing(Database(Path(folder, "p.db"), disposable=True)) as db:
        index = SearchIndex(db, "passages", model, vector_cache)
        with db.transaction():
            for place, passage in enumerate(passages):
                index.put(place, "", passage)
        chosen = [hit.key for hit in index.search(query, keyword=True, limit=max(limit, _MAX_EMBEDDED))]
        among = list(dict.fromkeys([*chosen, *range(len(passages))]))[: max(limit, _MAX_EMBEDDED)]
        index.embed_backlog(among=among)
        return index.search(query, among=among, limit=limit)
