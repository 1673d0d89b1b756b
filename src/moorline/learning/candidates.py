"""The lessons that the sources of `learn` find, before they are ranked and proposed."""

from collections.abc import Sequence
from typing import NamedTuple

from moorline.memory.model import PROJECT


class LessonCandidate(NamedTuple):
    """Something that may be worth remembering, with the place that it is quoted from."""

    key: str  # Identifies it across runs, even after a person has reworded it.
    kind: str  # command, decision, note, revert or fix
    source: str  # A path, or `commit HASH`.
    score: float  # From 0 to 1. The highest are proposed first.
    type: str
    title: str
    text: str
    anchors: Sequence[str] = ()
    tier: str = PROJECT


def excerpt(paragraphs: Sequence[str], max_chars: int) -> str:
    """Join as many whole paragraphs as fit. If the first does not, cut it after a sentence."""
    kept: list[str] = []
    for paragraph in paragraphs:
        if sum(map(len, kept)) + len(paragraph) > max_chars:
            break
        kept.append(paragraph)
    # A paragraph that ends in a colon makes no sense without the one that it introduces.
    while len(kept) > 1 and kept[-1].endswith(":"):
        kept.pop()
    if kept or not paragraphs:
        return "\n\n".join(kept)
    start = paragraphs[0][:max_chars]
    sentences, stop, _ = start.rpartition(". ")
    return f"{sentences}." if stop else f"{start.rpartition(' ')[0]} …"
