"""Turns a query into its terms, each weighted by how rare it is in the index."""

from math import log
from typing import NamedTuple

from moorline.search.keywords import Keywords
from moorline.search.words import words

# In a long prompt the request is at one end or the other, and the middle is pasted text.
_END_CHARS = 500
_MAX_TERMS = 24


class Query(NamedTuple):
    text: str
    weights: dict[str, float]  # For every term, whether or not a text holds it.
    frequencies: dict[str, int]  # For each term to look for, the number of texts that hold it.
    size: int  # Texts in the index.
    mean_length: float
    is_vague: bool  # True if it has only stop words.


def read_query(text: str, keywords: Keywords) -> Query:
    if len(text) > 2 * _END_CHARS:
        text = f"{text[:_END_CHARS]} {text[-_END_CHARS:]}"
    found = words(text)
    count, mean_length = keywords.totals()
    frequencies = keywords.frequencies(dict.fromkeys(found.terms or found.wholes or found.minor))
    for term in [term for term, frequency in frequencies.items() if not frequency]:
        longer = keywords.completion(term)
        if longer:
            del frequencies[term]
            frequencies.update(keywords.frequencies([longer]))
    # A joined identifier is a bonus where it occurs, and no loss where only its parts do.
    for term, frequency in keywords.frequencies(found.wholes).items():
        if frequency:
            frequencies[term] = frequency
    weights = {term: _rarity(frequency, count) for term, frequency in frequencies.items()}
    wanted = sorted(frequencies, key=lambda term: frequencies[term] or count + 1)[:_MAX_TERMS]
    sought = {term: frequencies[term] for term in wanted}
    return Query(text, weights, sought, count, mean_length, is_vague=not found.terms)


def _rarity(frequency: int, count: int) -> float:
    """Return BM25's inverse document frequency. An absent term counts as the rarest present one could."""
    frequency = max(frequency, 1)
    return log(1 + (max(count - frequency, 0) + 0.5) / (frequency + 0.5))
