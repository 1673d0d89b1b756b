"""A person's search of the memories. Unlike recall, it withholds nothing and also finds ids."""

import re
from contextlib import suppress
from itertools import islice

from moorline.base.errors import Refused
from moorline.core.plugins import Plugins
from moorline.memory._index import MemoryIndex
from moorline.memory._lookup import rows_following_moves
from moorline.memory._recall import ByRelevance, RecallQuery
from moorline.memory.model import DEPRECATED, SHORT_ID_LENGTH, MemoryFilters
from moorline.memory.raw import RawMemories

MAX_MATCHES = 200
_ID_ENDING = r"[0-9a-f]{6,}"


def matching_ids(
    index: MemoryIndex,
    raw: RawMemories,
    plugins: Plugins,
    query: str,
    filters: MemoryFilters,
    verdict: str | None,
) -> list[str]:
    """Return the ids of the best matches. The filters and the verdict apply before the matches are cut off."""
    rows = rows_following_moves(index, raw.verifier(), filters)
    if verdict:
        verdicts = raw.survey(overview=True, **filters).verdicts
        rows = [row for row, key in index.keys_of(rows).items() if verdicts.get(key) == verdict]
    named = _named(index, query)
    is_filtered = bool(filters or verdict)
    ids = [named] if named and (not is_filtered or index.row_of(named) in rows) else []
    if filters.get("status") == DEPRECATED:
        return list(dict.fromkeys(ids + _with_all_words(index, rows, query)))[:MAX_MATCHES]
    asked = RecallQuery(query, limit=MAX_MATCHES // 2, keyword=False, unasked=False, intent=None, near=())
    candidates = ByRelevance(index, plugins, asked, rows if is_filtered else None)
    ids += (candidate.memory.id for candidate in islice(candidates, MAX_MATCHES))
    return list(dict.fromkeys(ids))[:MAX_MATCHES]


def _named(index: MemoryIndex, query: str) -> str:
    """Return the id of the memory whose id, short id or file the query is, or an empty string."""
    pasted = query.strip("`\"'()[]:,").rstrip(".").removeprefix("moorline:")
    for spelling in dict.fromkeys((query, pasted, pasted.lower())):
        with suppress(Refused):
            id = index.find(spelling).id
            # A short word or number may happen to be the ending of an id.
            if len(spelling) >= SHORT_ID_LENGTH or spelling == id or re.fullmatch(_ID_ENDING, spelling):
                return id
    return ""


def _with_all_words(index: MemoryIndex, rows: list[int], query: str) -> list[str]:
    """Search superseded memories, which are not in the search index."""
    words = query.casefold().split()
    return [
        memory.id
        for memory in index.load(rows).values()
        if all(word in f"{memory.title} {memory.text}".casefold() for word in words)
    ]
