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

_FLOOR_COSINE, _FLOOR_COSINE_WITH_A_TERM = 0.25, 0.15
_FLOOR_COVERAGE, _FLOOR_COVERAGE_AT_ANY_COSINE = 0.1, 0.4
_INJECT_COSINE, _INJECT_COVERAGE, _INJECT_COVERAGE_AMONG_FEW = 0.45, 0.5, 0.7
_INJECT_COSINE_ALONE = 0.5  # With no two shared terms to back it.
# Among many texts one is close to any prompt by chance, so between these sizes the bar rises to these cosines.
_FEW, _MANY = 100, 3000
_INJECT_COSINE_AMONG_MANY, _INJECT_COSINE_AMONG_MANY_WITH_TERMS = 0.6, 0.5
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
    closeness: float  # What it is ranked by; on the scale of a cosine.


class _Match(NamedTuple):
    bm25: float
    together: float
    weight: float
    terms: int


def rank(query: Query, texts: Iterable[tuple[int, int, str]], meanings: Mapping[int, Meaning]) -> list[Hit]:
    """`texts` are the candidates' keys, lengths and stored terms."""
    patterns = [
        (f" {term} ", f" {term[:_PREFIX]}" if len(term) >= _PREFIX - 1 else f" {term} ", query.weights[term])
        for term in query.frequencies
    ]
    matches = {key: _match(patterns, stored, length / query.mean_length) for key, length, stored in texts}
    most_bm25 = max((match.bm25 for match in matches.values()), default=0) or 1
    findable = sum(query.weights[term] for term, frequency in query.frequencies.items() if frequency) or 1
    closest = max([_CLOSE, *(meaning.closeness for meaning in meanings.values())])
    total = sum(query.weights.values()) or 1
    crowding = min(max(log(query.size / _FEW) / log(_MANY / _FEW), 0), 1)
    sure_cosine, telling_cosine = (
        _INJECT_COSINE + crowding * (highest - _INJECT_COSINE)
        for highest in (_INJECT_COSINE_AMONG_MANY, _INJECT_COSINE_AMONG_MANY_WITH_TERMS)
    )
    telling_weight = _BEYOND_CHANCE * log(query.size)
    hits = []
    for key, match in matches.items():
        coverage = min(match.weight / total, 1.0)
        share = _TOGETHER if key in meanings else _TOGETHER_WITHOUT_VECTOR
        keyword = min((1 - share) * match.bm25 / most_bm25 + share * match.together / findable, 1.0)
        # One word is all of "continue" or "thanks", and says too little.
        telling = match.terms > 1 and match.weight >= telling_weight
        # Terms that most texts hold are what the store is about, and no chance meeting either.
        on_subject = match.terms > 1 and match.weight <= match.terms * log(2)
        if meaning := meanings.get(key):
            cosine = meaning.cosine
            floor = _FLOOR_COSINE_WITH_A_TERM if match.terms else _FLOOR_COSINE
            relevant = cosine >= floor or coverage >= _FLOOR_COVERAGE_AT_ANY_COSINE
            score = (keyword + max(1 - (closest - meaning.closeness) / _SPAN, 0)) / 2
            confidence = (coverage + 2 * min(max(cosine - 0.1, 0) / 0.6, 1)) / 3
            bar = _INJECT_COSINE if on_subject else telling_cosine if telling else sure_cosine
            injectable = cosine >= (bar if match.terms > 1 else max(bar, _INJECT_COSINE_ALONE))
        else:
            relevant = coverage >= _FLOOR_COVERAGE or match.terms > 1
            cosine, score, confidence = None, keyword, coverage
            # A small store may be all on one subject, and then none of its words is rare.
            any_terms_do = on_subject or (not crowding and match.terms > 1)
            injectable = any_terms_do and coverage >= _INJECT_COVERAGE_AMONG_FEW
            injectable |= telling and coverage > _INJECT_COVERAGE
        if relevant:
            hits.append(
                Hit(key, score, keyword, cosine, coverage, confidence, injectable and not query.is_vague)
            )
    return sorted(hits, key=lambda hit: (-hit.score, -hit.confidence, -hit.key))


def _match(patterns: list[tuple[str, str, float]], stored: str, relative_length: float) -> _Match:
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
    return _Match(bm25, together, whole, len(held))


def _best_window(held: list[tuple[str, float]], stored: str) -> float:
    """The greatest weight of distinct terms within one window."""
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
