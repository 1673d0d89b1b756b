"""Finds working memory that deserves to last, and pairs of memories that say the same or the opposite."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from moorline.memory._index import MemoryIndex
from moorline.memory.model import WORKING, Memory, short_id
from moorline.memory.usage import Usage
from moorline.memory.verdicts import STALE, MemorySurvey
from moorline.search.words import terms

_USES_TO_LAST = 3
_IMPORTANCE_TO_LAST = 0.8
_SAME_SUBJECT_SIMILARITY = 0.7
_DUPLICATE_SIMILARITY = 0.85
_CLAUSE_END = r"[.,;:!?]\s|\n| (?:because|since|so|but) "
_NEGATION = r"\b(?:no|not|never|without|avoid|cannot|disabled?|forbidden|deprecated|rather than|instead of|\w+n['’]t)\b"
_NUMBER_WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]


class ConsolidationCandidate(NamedTuple):
    """A working memory that is worth promoting."""

    id: str
    title: str
    uses: int


class Pair(NamedTuple):
    """Two similar memories, the older one first."""

    ids: tuple[str, str]
    titles: tuple[str, str]
    similarity: float
    reason: str


class Consolidation(NamedTuple):
    expired: list[str]  # Short ids.
    candidates: list[ConsolidationCandidate]
    duplicates: list[Pair]
    contradictions: list[Pair]


class _Assertions(NamedTuple):
    """The word stems that a text states and denies, and the numbers that it gives."""

    stated: frozenset[str]
    denied: frozenset[str]
    numbers: frozenset[str]


def consolidate(
    index: MemoryIndex, usage: Usage, survey: MemorySurvey, expired: Sequence[str]
) -> Consolidation:
    """Report on the surveyed memories, leaving out stale ones and checkpoints."""
    keys = index.keys_of(index.rows({}))
    live = {row for row, key in keys.items() if survey.verdicts.get(key, STALE) != STALE}
    live.difference_update(index.rows({"type": "checkpoint"}))
    report = Consolidation(sorted(map(short_id, expired)), [], [], [])

    for memory in index.load(row for row in index.rows({"tier": WORKING}) if row in live).values():
        uses = usage.of(memory.id).served
        if uses >= _USES_TO_LAST or memory.importance >= _IMPORTANCE_TO_LAST:
            report.candidates.append(ConsolidationCandidate(memory.id, memory.title, uses))

    assertions = cache(_assertions)  # One text can be in many pairs.
    for old, new, similarity in _similar_pairs(index, live):
        reason = _disagreement(assertions(old.text), assertions(new.text))
        pair = Pair((old.id, new.id), (old.title, new.title), round(similarity, 2), reason)
        if reason:
            report.contradictions.append(pair)
        elif similarity >= _DUPLICATE_SIMILARITY:
            report.duplicates.append(pair._replace(reason="they say nearly the same"))
    return report


def _similar_pairs(index: MemoryIndex, rows: set[int]) -> Iterator[tuple[Memory, Memory, float]]:
    """Yield each two memories among `rows` that are on one subject, the older first, with their similarity."""
    pairs = [
        (min(first, second), max(first, second), similarity)
        for first, second, similarity in index.search.near_pairs(_SAME_SUBJECT_SIMILARITY)
        if first in rows and second in rows
    ]
    loaded = index.load({row for first, second, _ in pairs for row in (first, second)})
    for first, second, similarity in pairs:
        if first in loaded and second in loaded:
            old, new = sorted((loaded[first], loaded[second]), key=lambda memory: memory.created)
            is_promoted_copy = old.text == new.text and old.tier != new.tier
            if not is_promoted_copy:
                yield old, new, similarity


def _disagreement(first: _Assertions, second: _Assertions) -> str:
    """Say why two texts on one subject may not both be true, or return an empty string."""
    only_first_states, only_second_states = first.stated - second.stated, second.stated - first.stated
    if first.denied & only_second_states or second.denied & only_first_states:
        return "one denies what the other states"
    only_first, only_second = first.numbers - second.numbers, second.numbers - first.numbers
    if only_first and only_second:
        return f"they give different numbers: {min(only_first)} and {min(only_second)}"
    return ""


def _assertions(text: str) -> _Assertions:
    """Return the words that a text states, the words that it denies, and its numbers.

    In each clause, the words after a negation are denied. If none follow it, those before it are.
    """
    stated, denied = set[str](), set[str]()
    for clause in re.split(_CLAUSE_END, text):
        parts = re.split(_NEGATION, clause, maxsplit=1, flags=re.IGNORECASE)
        is_negated = len(parts) == 2
        before = terms(parts[0])
        after = terms(parts[1]) if is_negated else []
        if is_negated and not after:  # As in "retries are disabled".
            denied.update(before)
        else:
            stated.update(before)
            denied.update(after)
    return _Assertions(frozenset(stated), frozenset(denied), _numbers(text))


def _numbers(text: str) -> frozenset[str]:
    """Return the numbers in a text, with "zero" to "ten" as digits."""
    found = set(re.findall(r"\b\d+(?:\.\d+)*|[a-z]+", text.lower()))
    spelled = (str(number) for number, word in enumerate(_NUMBER_WORDS) if word in found)
    return frozenset([*spelled, *(word for word in found if word[0].isdigit())])
