"""Keyword search: FTS5 finds the candidates, and `ranking` scores them from their stored terms."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from moorline.search.words import words
from moorline.storage import tables
from moorline.storage.database import Database

# Past this many characters a text's terms are stored once each, so scoring it takes bounded time.
_RUNNING_CHARS = 200_000
_MAX_LATE_TERMS = 100_000
# Counting a common term walks all its documents, and a few more or fewer do not change its weight.
_COMMON = 200
_RECOUNT_AFTER = 0.02
_MIN_PREFIX_CHARS = 4


class StoredText(NamedTuple):
    key: int
    length: int  # In terms.
    terms: str  # In the form that `Keywords.put` describes.


class Keywords:
    def __init__(self, db: Database, name: str) -> None:
        self._db = db.apply(tables.keyword_index(name))
        self._name = name
        self._common: dict[str, int] = {}
        self._counted_at = 0

    def put(self, key: int, text: str) -> None:
        terms, wholes, minor = words(text[:_RUNNING_CHARS])
        late = [*wholes, *minor]
        if len(text) > _RUNNING_CHARS:
            # From a little earlier, for the word that the cut went through.
            rest = dict.fromkeys(word[0] for word in re.finditer(r"\S+", text[_RUNNING_CHARS - 200 :]))
            late += [term for kind in words(" ".join(rest)) for term in kind]
        late = list(dict.fromkeys(late))[:_MAX_LATE_TERMS]
        # Two spaces between terms, so that counting " term " sees neighbours; a bar ends the running text.
        stored = f" {'  '.join([*terms, '|', *late])} "
        self.remove(key)
        self._db.execute(f"INSERT INTO {self._name}_terms VALUES (?, ?, ?)", [key, len(terms), stored])
        self._db.execute(f"INSERT INTO {self._name}_fts (rowid, terms) VALUES (?, ?)", [key, stored])
        self._add_to_totals(1, len(terms))

    def remove(self, key: int) -> None:
        name = self._name
        old = self._db.execute(f"SELECT length, terms FROM {name}_terms WHERE key = ?", [key]).fetchone()
        if old:
            old_length, old_terms = old
            forget = f"INSERT INTO {name}_fts ({name}_fts, rowid, terms) VALUES ('delete', ?, ?)"
            self._db.execute(forget, [key, old_terms])
            self._db.execute(f"DELETE FROM {name}_terms WHERE key = ?", [key])
            self._add_to_totals(-1, -old_length)

    def _add_to_totals(self, count: int, length: int) -> None:
        update = f"UPDATE {self._name}_totals SET count = count + ?, length = length + ?"
        self._db.execute(update, [count, length])

    def totals(self) -> tuple[int, float]:
        """Return the number of texts, and their mean length in terms."""
        count, length = self._db.execute(f"SELECT count, length FROM {self._name}_totals").fetchall()[0]
        if abs(count - self._counted_at) > _RECOUNT_AFTER * count:
            self._common, self._counted_at = {}, count
        return count, length / count if length else 1.0

    def frequencies(self, terms: Iterable[str]) -> dict[str, int]:
        """Count the texts in which each term occurs."""
        found = {}
        count = f"SELECT doc FROM {self._name}_vocabulary WHERE term = ?"
        for term in terms:
            found[term] = self._common.get(term) or self._db.value(count, [term]) or 0
            if found[term] >= _COMMON:
                self._common[term] = found[term]
        return found

    def completion(self, term: str) -> str | None:
        """Return the first indexed term that begins with this one, as "authent" does with "auth"."""
        if len(term) < _MIN_PREFIX_CHARS or not term.isalpha():
            return None
        first = f"SELECT term FROM {self._name}_vocabulary WHERE term >= ? AND term <= ? LIMIT 1"
        longer: str | None = self._db.value(first, [term, f"{term}\U0010ffff"])
        return longer

    def candidates(
        self, frequencies: dict[str, int], among: Collection[int] | None, budget: int, limit: int
    ) -> list[int]:
        """Return the keys of the likeliest texts, after ranking about `budget` of them.

        The rarest terms say the most, so they are served first. Terms too common for what is left of the
        budget must then occur together.
        """
        rare: list[str] = []
        common: list[str] = []
        left = budget
        for term in sorted(filter(frequencies.get, frequencies), key=frequencies.__getitem__):
            left -= frequencies[term]
            if left >= 0:
                rare.append(term)
            else:
                common.append(term)
        found = self._match(" OR ", rare, among, budget, limit) if rare else []
        if len(common) > 1 and found:
            found += self._match(" AND ", common[:3], among, budget // 4, limit // 2)
        del common[6:]
        while common and len(found) < limit // 2:
            found += self._match(" AND ", common, among, budget // 2, limit)
            common.pop()
        return found

    def _match(
        self, operator: str, terms: Sequence[str], among: Collection[int] | None, budget: int, limit: int
    ) -> list[int]:
        # The plus keeps SQLite from running the match once for each key.
        only = "" if among is None else "AND +rowid IN (SELECT value FROM json_each(:among))"
        rows = self._db.execute(
            f"""SELECT rowid FROM (
                SELECT rowid, bm25({self._name}_fts) AS score FROM {self._name}_fts(:match) WHERE 1 {only}
                ORDER BY rowid DESC LIMIT :budget
            ) ORDER BY score LIMIT :limit""",
            {
                "match": operator.join(f'"{term}"' for term in terms),
                "among": among is not None and json.dumps(list(among)),
                "budget": budget,
                "limit": limit,
            },
        )
        return [key for (key,) in rows]

    def stored(self, keys: Iterable[int] | None = None) -> list[StoredText]:
        """Return the stored form of these texts, or of all."""
        select = f"SELECT key, length, terms FROM {self._name}_terms"
        if keys is None:
            return [StoredText(*row) for row in self._db.execute(select)]
        chosen = f"{select} WHERE key IN (SELECT value FROM json_each(?))"
        return [StoredText(*row) for row in self._db.execute(chosen, [json.dumps(list(keys))])]


def running_terms(stored: str) -> list[str]:
    """Return the terms of a stored text in their order, without the extra ones after the bar."""
    return stored.partition("|")[0].split()
