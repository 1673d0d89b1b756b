"""Decisions on several stale or suspect memories, made in one call."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from moorline.base.errors import Refused, suggest
from moorline.memory.results import Saved, Shown

MAX_AT_ONCE = 50
# From this many stale memories on, it is worth pointing to `reverify`.
MANY_STALE = 5
# While a worktree's own state folder has a file of this name, an agent needs the token to forget a memory too.
TOKEN_REQUIRED_MARKER = "token-required"
# How the audit log begins the detail of a `verify`. The anchors that were in doubt follow, one on each line.
STILL_TRUE, CORRECTED = "Still true", "Corrected"


class Decision(NamedTuple):
    """The decision on one memory. If it has only `id` and `token`, the memory is confirmed as it is."""

    id: str
    token: str = ""
    text: str = ""  # The corrected text.
    anchors: Sequence[str] = ()  # New anchors, if the code was renamed.
    forget: bool = False
    reason: str = ""  # Why it is kept, corrected or forgotten, for the audit log.


class Settled(NamedTuple):
    """The result of one decision. Either `saved` or `refused` is set."""

    id: str  # As the decision gave it.
    saved: Saved | None
    refused: str = ""


class ShownMany(NamedTuple):
    memories: list[Shown]
    missing: list[str]  # The ids that name no memory.
    more: int  # The number of further memories in doubt, past the limit.


def read_decisions(given: object) -> list[Decision]:
    """Check decisions, which may be parsed JSON. All are refused if one is malformed."""
    if not isinstance(given, list | tuple) or not given:
        raise Refused('Give a list of decisions, such as [{"id": "ID", "token": "TOKEN"}].')
    if len(given) > MAX_AT_ONCE:
        raise Refused(f"One call takes at most {MAX_AT_ONCE} decisions. Send the rest in another.")
    return [_read_decision(each, f"Decision {number}") for number, each in enumerate(given, 1)]


def _read_decision(given: object, label: str) -> Decision:
    fields = given._asdict() if isinstance(given, Decision) else given
    if not isinstance(fields, Mapping) or not fields.get("id"):
        raise Refused(f"{label} must be an object with an id.")
    fields = {key: value for key, value in fields.items() if value is not None}
    for key, value in fields.items():
        if key not in Decision._fields:
            raise Refused(f"{label} has no field {key}.{suggest(str(key), Decision._fields)}")
        if key == "anchors":
            if not isinstance(value, list | tuple) or not all(isinstance(ref, str) for ref in value):
                raise Refused(f"{label}: anchors must be a list of strings.")
        elif not isinstance(value, bool if key == "forget" else str):
            raise Refused(f"{label}: {key} must be {'true or false' if key == 'forget' else 'a string'}.")
    decision = Decision(**fields)
    if decision.forget and (decision.text or decision.anchors):
        raise Refused(f"{label} both forgets and corrects the memory. Choose one.")
    return decision
