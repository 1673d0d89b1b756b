"""Shortens a long memory to the sentences that matter for the work in hand."""

import re

from moorline.base.text import one_line
from moorline.memory.model import PREVIEW_CHARS, Memory

_MAX_READ_CHARS = 20_000
_MAX_OPENING_CHARS = 200
_SENTENCE_END = r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?])\s+|(?<=[。！？])|\n\s*\n|\n\s*(?:[-*]|\d+\.) "
# A sentence that warns or gives a reason is what the code cannot show.
_WARNING = r"(?i)\b(?:must|never|always|not|don't|only|because|otherwise|unless|instead|beware)\b"
_WARNING_WEIGHT = 0.5
_GAP = "…"


def repeats(summary: str, text: str) -> bool:
    """Return True if a title or a description was only cut from the text, perhaps in the middle of a word."""
    return _letters(summary) in _letters(text[: 4 * PREVIEW_CHARS])


def shortened(memory: Memory, topic: str) -> str:
    """Return the opening and the sentences that share the most words with `topic`, in their own order."""
    from moorline.search.words import terms  # Most tool hooks deliver nothing long, and need no stemmer.

    has_summary = bool(memory.description) and not repeats(memory.description, memory.text)
    body = re.sub(r"(?m)^#+ .*$", "", memory.text[:_MAX_READ_CHARS])
    pieces = [memory.description] if has_summary else []
    pieces += re.split(_SENTENCE_END, body)
    sentences = list(dict.fromkeys(" ".join(piece.split()) for piece in pieces if piece.strip()))
    if len(sentences) < 2:
        return memory.preview

    wanted = set(terms(topic))
    shared = [wanted.intersection(terms(sentence)) for sentence in sentences]
    counts = {term: sum(term in each for each in shared) for term in wanted}
    # A word that is in most sentences does not tell them apart.
    scores = [sum(1 / counts[term] for term in each) for each in shared]
    if has_summary and not any(scores[1:]):
        return memory.preview
    for number, sentence in enumerate(sentences):
        if re.search(_WARNING, sentence):
            scores[number] += _WARNING_WEIGHT

    candidates = sorted(range(1, len(sentences)), key=lambda number: -scores[number])
    candidates = [number for number in candidates if scores[number]]
    if not candidates:
        return memory.preview
    chosen = {0: one_line(sentences[0], _MAX_OPENING_CHARS)}
    for number in candidates:
        room = PREVIEW_CHARS - sum(len(sentence) + len(f" {_GAP} ") for sentence in chosen.values())
        if len(sentences[number]) <= room or len(chosen) == 1:
            chosen[number] = one_line(sentences[number], room)

    parts = []
    for number, sentence in sorted(chosen.items()):
        is_before_a_gap = number + 1 not in chosen and number + 1 < len(sentences)
        parts.append(f"{sentence} {_GAP}" if is_before_a_gap and not sentence.endswith(_GAP) else sentence)
    return " ".join(parts)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()
