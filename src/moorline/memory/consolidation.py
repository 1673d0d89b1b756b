"""Tidying: what has expired, what deserves to last, and what says the same or the opposite."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from moorline.memory.model import WORKING, short_id
from moorline.memory.proposals import Revision
from moorline.memory.verdicts import STALE
from moorline.search.words import terms

if TYPE_CHECKING:
    from moorline.memory.memories import Memories

_USES_TO_LAST = 3
_IMPORTANCE_TO_LAST = 0.8
_ALIKE = 0.7
_SAME = 0.85
_NEGATION = r"\b(?:no|not|never|without|avoid|cannot|disabled?|forbidden|deprecated|rather than|instead of|\w+n['’]t)\b"
_NUMBER_WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]


class ConsolidationCandidate(NamedTuple):
    id: str
    title: str
    uses: int


class Pair(NamedTuple):
    """The older first."""

    ids: tuple[str, str]
    titles: tuple[str, str]
    similarity: float
    reason: str


class _Statement(NamedTuple):
    stated: tuple[str, ...]
    denied: tuple[str, ...]
    numbers: tuple[str, ...]


class Consolidation(NamedTuple):
    expired: list[str]  # Hash endings.
    candidates: list[ConsolidationCandidate]
    duplicates: list[Pair]
    contradictions: list[Pair]


def expire(memories: Memories, dry_run: bool) -> list[str]:
    """The ids of the working memories whose time is up."""
    expired = list(filter(memories.usage.has_expired, memories.catalog.select(tier=WORKING)))
    if expired and not dry_run:
        revisions = [Revision(WORKING, memory.id, memory.digest, None) for memory in expired]
        memories.store.submit(revisions, action="expire", reason=f"{len(expired)} working memories")
    return [memory.id for memory in expired]


def consolidate(memories: Memories, dry_run: bool) -> Consolidation:
    catalog, expired = memories.catalog, expire(memories, dry_run)
    live = {key for key, verdict in memories.survey().verdicts.items() if verdict != STALE}
    live.difference_update(catalog.keys(type="checkpoint"))
    candidates = [
        ConsolidationCandidate(memory.id, memory.title, uses)
        for memory in catalog.load(filter(live.__contains__, catalog.keys(tier=WORKING))).values()
        if (uses := memories.usage.of(memory.id).served) >= _USES_TO_LAST
        or memory.importance >= _IMPORTANCE_TO_LAST
    ]
    duplicates, contradictions = [], []
    near = [pair for pair in catalog.search.near_pairs(_ALIKE) if live.issuperset(pair[:2])]
    loaded = catalog.load({key for pair in near for key in pair[:2]})
    statement = cache(_statement)  # A text is in many pairs.
    for first, second, similarity in near:
        both = sorted(
            (loaded[key] for key in sorted((first, second)) if key in loaded), key=lambda m: m.created
        )
        if len(both) < 2 or (both[0].text == both[1].text and both[0].tier != both[1].tier):
            continue
        old, new = both
        reason = _disagreement(statement(old.text), statement(new.text))
        pair = Pair((old.id, new.id), (old.title, new.title), round(similarity, 2), reason)
        if pair.reason:
            contradictions.append(pair)
        elif similarity >= _SAME:
            duplicates.append(pair._replace(reason="they say nearly the same"))
    return Consolidation(sorted(map(short_id, expired)), candidates, duplicates, contradictions)


def _disagreement(first: _Statement, second: _Statement) -> str:
    """Why two texts on one subject may not both be true."""
    (we_state, we_deny, ours), (they_state, they_deny, theirs) = (map(set, each) for each in (first, second))
    if we_deny & they_state - we_state or they_deny & we_state - they_state:
        return "one denies what the other states"
    if ours - theirs and theirs - ours:
        return f"they give different numbers: {min(ours - theirs)} and {min(theirs - ours)}"
    return ""


def _statement(text: str) -> _Statement:
    """What is denied is what follows a negation, or else what led up to it."""
    stated, denied = set(), set()
    for clause in re.split(r"[.,;:!?]\s|\n| (?:because|since|so|but) ", text):
        before, *after = map(terms, re.split(_NEGATION, clause, maxsplit=1, flags=re.IGNORECASE))
        if after and not after[0]:
            denied.update(before)
        else:
            stated.update(before)
            denied.update(*after)
    return _Statement(tuple(stated), tuple(denied), tuple(_numbers(text)))


def _numbers(text: str) -> set[str]:
    words = re.findall(r"\b\d+(?:\.\d+)*|[a-z]+", text.lower())
    return {
        str(_NUMBER_WORDS.index(w)) if w in _NUMBER_WORDS else w
        for w in words
        if w[0].isdigit() or w in _NUMBER_WORDS
    }
