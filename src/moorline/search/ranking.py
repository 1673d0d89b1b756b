"""Scores candidates on words, joins that with their scores on meaning, and drops the irrelevant."""

from collections.abc import Iterable, Mapping
from math import log
from typing import NamedTuple

from moorline.search.query import Query

_K1, _B = 1.2, 0.75
# A word that only begins alike ("authorize", "authorship") counts as half an occurrence.
_PREFIX = 5
# Terms count as together within this many characters of stored terms: a sentence or two.
_WINDOW = 200
_MAX_PLACES = 40
# Share of the keyword score that is for having the query's terms together; the rest is BM25. A vector
# already favours a text that is about little else, which without one is left to BM25.
_TOGETHER, _TOGETHER_WITHOUT_VECTOR = 0.77, 0.4
# The meaning score falls from 1 to 0 over this distance below the closest text's.
_SPAN = 0.256
# Where even the closest text is further than this, none gets the full meaning score.
_CLOSE = 0.3

# A text below these floors is not returned at all.
_FLOOR_COSINE = 0.25
_FLOOR_COSINE_WITH_A_TERM = 0.15
_FLOOR_COVERAGE = 0.1
_FLOOR_COVERAGE_AT_ANY_COSINE = 0.4
# A text above these may be given to an agent that did not ask.
_INJECT_COSINE = 0.45
_INJECT_COVERAGE = 0.5
_INJECT_COVERAGE_AMONG_FEW = 0.7
_INJECT_COSINE_ALONE = 0.5  # With no two shared terms to back it.
# Among many texts one is close to any prompt by chance, so between these sizes the bar rises to these cosines.
_FEW = 100
_MANY = 3000
_INJECT_COSINE_AMONG_MANY = 0.6
_INJECT_COSINE_AMONG_MANY_WITH_TERMS = 0.5
# Terms that weigh log(size) together meet in one text by chance. This many times as much is no accident.
_BEYOND_CHANCE = 1.55


class Hit(NamedTuple):
    key: int
    score: float  # 0 to 1, relative to the other candidates of this search.
    keyword: float  # The keyword half of it, 0 to 1.
    cosine: float | None  # Of the nearest chunk; None for a text that has no vector.
    coverage: float  # Share of the query's terms that the text holds, weighted by their rarity.
    confidence: float  # 0 to 1, comparable between searches.
    injectable: bool  # Relevant enough to be given to an agent that did not ask.


class Meaning(NamedTuple):
    cosine: float
    closeness: float  # The text is ranked by this. It is on the scale of a cosine.


class _TermPattern(NamedTuple):
    """One term of the query, in the forms to look for in a text's stored terms."""

    exact: str
    prefix: str
    weight: float


class _TermMatch(NamedTuple):
    """The measures of how well one text matches the query's terms."""

    bm25: float
    together: float  # The weight of the terms that it holds close together.
    weight: float  # The weight of all the terms that it holds.
    terms: int

    @property
    def is_on_subject(self) -> bool:
        """Terms that most texts hold are what the store is about, so sharing them is no accident."""
        return self.terms > 1 and self.weight <= self.terms * log(2)


def rank(query: Query, texts: Iterable[tuple[int, int, str]], meanings: Mapping[int, Meaning]) -> list[Hit]:
    """Return the relevant candidates, best first. `texts` holds their keys, lengths and stored terms."""
    patterns = [_term_pattern(term, query.weights[term]) for term in query.frequencies]
    matches = {key: _match(patterns, stored, length / query.mean_length) for key, length, stored in texts}
    scorer = _Scorer(query, matches.values(), meanings.values())
    hits = []
    for key, match in matches.items():
        meaning = meanings.get(key)
        hit = scorer.with_vector(key, match, meaning) if meaning else scorer.without_vector(key, match)
        if hit:
            hits.append(hit._replace(injectable=False) if query.is_vague else hit)
    return sorted(hits, key=lambda hit: (-hit.score, -hit.confidence, -hit.key))


class _Scorer:
    """Scores the candidates of one search against each other. An irrelevant one gets None."""

    def __init__(self, query: Query, matches: Iterable[_TermMatch], meanings: Iterable[Meaning]) -> None:
        self._best_bm25 = max((match.bm25 for match in matches), default=0) or 1
        self._best_closeness = max([_CLOSE, *(meaning.closeness for meaning in meanings)])
        self._total_weight = sum(query.weights.values()) or 1
        findable = (term for term, frequency in query.frequencies.items() if frequency)
        self._findable_weight = sum(query.weights[term] for term in findable) or 1
        self._weight_beyond_chance = _BEYOND_CHANCE * log(query.size)
        # This goes from 0 in an index of few texts to 1 in an index of many.
        self._crowding = min(max(log(query.size / _FEW) / log(_MANY / _FEW), 0), 1)

    def with_vector(self, key: int, match: _TermMatch, meaning: Meaning) -> Hit | None:
        coverage = self._coverage(match)
        floor = _FLOOR_COSINE_WITH_A_TERM if match.terms else _FLOOR_COSINE
        if meaning.cosine < floor and coverage < _FLOOR_COVERAGE_AT_ANY_COSINE:
            return None
        keyword = self._keyword_score(match, _TOGETHER)
        meaning_score = max(1 - (self._best_closeness - meaning.closeness) / _SPAN, 0)
        cosine_confidence = min(max(meaning.cosine - 0.1, 0) / 0.6, 1)
        return Hit(
            key=key,
            score=(keyword + meaning_score) / 2,
            keyword=keyword,
            cosine=meaning.cosine,
            coverage=coverage,
            confidence=(coverage + 2 * cosine_confidence) / 3,
            injectable=meaning.cosine >= self._cosine_to_inject(match),
        )

    def without_vector(self, key: int, match: _TermMatch) -> Hit | None:
        coverage = self._coverage(match)
        if coverage < _FLOOR_COVERAGE and match.terms <= 1:
            return None
        keyword = self._keyword_score(match, _TOGETHER_WITHOUT_VECTOR)
        # A small store may be all on one subject, and then none of its words is rare.
        common_terms_count = match.is_on_subject or (self._crowding == 0 and match.terms > 1)
        by_common_terms = common_terms_count and coverage >= _INJECT_COVERAGE_AMONG_FEW
        by_rare_terms = self._is_beyond_chance(match) and coverage > _INJECT_COVERAGE
        return Hit(
            key=key,
            score=keyword,
            keyword=keyword,
            cosine=None,
            coverage=coverage,
            confidence=coverage,
            injectable=by_common_terms or by_rare_terms,
        )

    def _coverage(self, match: _TermMatch) -> float:
        return min(match.weight / self._total_weight, 1.0)

    def _keyword_score(self, match: _TermMatch, together_share: float) -> float:
        bm25 = (1 - together_share) * match.bm25 / self._best_bm25
        together = together_share * match.together / self._findable_weight
        return min(bm25 + together, 1.0)

    def _is_beyond_chance(self, match: _TermMatch) -> bool:
        # One word is all of "continue" or "thanks", and says too little.
        return match.terms > 1 and match.weight >= self._weight_beyond_chance

    def _cosine_to_inject(self, match: _TermMatch) -> float:
        if match.is_on_subject:
            return _INJECT_COSINE
        highest = (
            _INJECT_COSINE_AMONG_MANY_WITH_TERMS
            if self._is_beyond_chance(match)
            else _INJECT_COSINE_AMONG_MANY
        )
        cosine = _INJECT_COSINE + self._crowding * (highest - _INJECT_COSINE)
        return cosine if match.terms > 1 else max(cosine, _INJECT_COSINE_ALONE)


def _term_pattern(term: str, weight: float) -> _TermPattern:
    exact = f" {term} "
    prefix = f" {term[:_PREFIX]}" if len(term) >= _PREFIX - 1 else exact
    return _TermPattern(exact, prefix, weight)


def _match(patterns: list[_TermPattern], stored: str, relative_length: float) -> _TermMatch:
    damping = _K1 * (1 - _B + _B * relative_length)
    bm25 = 0.0
    held = []
    for exact, prefix, weight in patterns:
        if prefix in stored:
            count = stored.count(exact)
            bm25 += weight * (count or 0.5) / ((count or 0.5) + damping)
            if count:
                held.append((exact, weight))
    whole = sum(weight for _, weight in held)
    together = _best_window(held, stored) if len(held) > 1 and len(stored) > _WINDOW else whole
    return _TermMatch(bm25, together, whole, len(held))


def _best_window(held: list[tuple[str, float]], stored: str) -> float:
    """Return the greatest weight of distinct terms within one window."""
    # A term is in each window that starts up to `_WINDOW` before it. Sweep over those stretches.
    edges = []
    for exact, weight in held:
        place, covered = stored.find(exact), -_WINDOW - 1
        for _ in range(_MAX_PLACES):
            edges += [(max(place - _WINDOW, covered), weight), (place, -weight)]
            covered, place = place, stored.find(exact, place + 1)
            if place < 0:
                break
    best = running = 0.0
    for _, change in sorted(edges):
        running += change
        if running > best:
            best = running
    return best
