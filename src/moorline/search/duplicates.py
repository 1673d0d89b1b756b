"""Finds near duplicates by words alone. Similarity is the Dice coefficient of two texts' sets of terms."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection
from itertools import chain
from operator import itemgetter

from moorline.search.keywords import Keywords, running_terms
from moorline.search.words import terms

# A thousand copies of one note would otherwise make half a million pairs.
MAX_PARTNERS = 5
_MIN_SIMILARITY = 0.5
_MAX_LOOKED_UP_TERMS = 12
_COMPARED_CHARS = 20_000


def similar(keywords: Keywords, text: str) -> list[tuple[int, float]]:
    """Return the key and similarity of each text that is like this one, closest first."""
    own = set(terms(text[:_COMPARED_CHARS]))
    keywords.totals()
    # Long words tend to be rare, which spares counting them all.
    probes = keywords.frequencies(sorted(own, key=lambda term: (-len(term), term))[:_MAX_LOOKED_UP_TERMS])
    candidates = keywords.stored(keywords.candidates(probes, None, budget=200, limit=10))
    scored = [(key, _dice(own, _term_set(stored))) for key, _, stored in candidates]
    close = [(key, similarity) for key, similarity in scored if similarity >= _MIN_SIMILARITY]
    return sorted(close, key=itemgetter(1), reverse=True)


def near_pairs(
    keywords: Keywords, threshold: float, involving: Collection[int] | None
) -> list[tuple[int, int, float]]:
    """Return two keys and their similarity for each close pair. `involving` limits it to pairs with those keys.

    Two texts that reach the threshold share one of their rarest terms, so only those are looked up.
    """
    sets = {key: _term_set(stored) for key, _, stored in keywords.stored()}
    frequency = Counter(chain.from_iterable(sets.values()))
    rarity = {
        term: rank for rank, term in enumerate(sorted(frequency, key=lambda term: (frequency[term], term)))
    }
    holders: dict[str, deque[int]] = defaultdict(lambda: deque(maxlen=50))
    pairs = []
    involved_terms: set[str] = set()
    for key, own in sets.items():
        may_differ = int(len(own) * (1 - threshold / (2 - threshold)))
        rarest = sorted(own, key=rarity.__getitem__)[: may_differ + 1]
        if involving is None or key in involving:
            involved_terms.update(rarest)
        may_pair = not involved_terms.isdisjoint(rarest)
        shared = Counter(chain.from_iterable(holders[term] for term in rarest) if may_pair else ())
        for term in rarest:
            holders[term].append(key)
        others = [other for other, _ in shared.most_common(4 * MAX_PARTNERS)]
        if involving is not None and key not in involving:
            others = [other for other in others if other in involving]
        scored = sorted(((_dice(own, sets[other]), other) for other in others), reverse=True)
        pairs += [
            (other, key, similarity) for similarity, other in scored[:MAX_PARTNERS] if similarity >= threshold
        ]
    return pairs


def _term_set(stored: str) -> set[str]:
    return set(running_terms(stored[:_COMPARED_CHARS]))


def _dice(one: set[str], other: set[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)
