"""Nudges to the order of search hits. Together they cannot lift a weak match over a strong one."""

import re
from collections.abc import Sequence

from moorline.base import clock
from moorline.base.errors import one_of
from moorline.memory.model import Memory

# Each intent: the words that give it away, and the types that serve it.
INTENTS = {
    "debugging": (
        r"error|fail\w*|bug|crash\w*|broken|exception|traceback|flaky|debug\w*",
        ("failure", "gotcha"),
    ),
    "architecture": (
        r"architecture|design|layers?|trade-?offs?|decided?|decision",
        ("decision", "convention"),
    ),
    "onboarding": (
        r"overview|onboard\w*|set ?up|install\w*|getting started",
        ("procedure", "document", "decision"),
    ),
    "implementation": (
        r"implement\w*|add|write|build|create|refactor\w*",
        ("convention", "code", "procedure"),
    ),
    "review": (r"review\w*|audit|pull request", ("convention", "rule", "gotcha")),
}
_HALF_LIFE = 90 * 86400


def intent_of(query: str, given: str | None) -> str | None:
    if given:
        return one_of(given, INTENTS, "intent")
    start = query[:500].lower()
    return next((name for name, (cues, _) in INTENTS.items() if re.search(rf"\b(?:{cues})\b", start)), None)


def nudges(memory: Memory, intent: str | None, near: Sequence[str]) -> dict[str, float]:
    """Shares of the score to add, by cause."""
    paths = {anchor.path for anchor in memory.anchors}
    folders = {path.rpartition("/")[0] for path in paths}
    close = max(
        (0.08 if path in paths else 0.03 * (path.rpartition("/")[0] in folders) for path in near), default=0
    )
    return {
        "importance": 0.1 * (memory.importance - 0.5),
        "recency": round(0.03 * 0.5 ** (_age(memory) / _HALF_LIFE), 4),
        "intent": 0.06 if intent and memory.type in INTENTS[intent][1] else 0,
        "nearness": close,
    }


def _age(memory: Memory) -> float:
    try:
        return max(0, clock.seconds_since(memory.created))
    except ValueError:  # A file that a person wrote need not say when.
        return _HALF_LIFE
