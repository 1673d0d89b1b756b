"""Finds the session behind an audit entry. One event writes both, but the entry does not name its session."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from moorline.core.audit import AuditEntry
from moorline.journal.log import DENIED, INJECTED, WITHHELD, LogEntry, SessionLog
from moorline.memory.model import short_id

_MAX_GAP = timedelta(seconds=2)
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


class Origin(NamedTuple):
    session: str
    reason: str  # For a denial, what the agent was told.


class _EventKey(NamedTuple):
    agent: str
    kind: str
    about: str  # The short id of a memory, or the rule that denied.


def origins_of(entries: Sequence[AuditEntry], log: SessionLog) -> dict[int, Origin]:
    """Map the id of each entry to the session that logged the same event at the same time, if only one did."""
    entries = [entry for entry in entries if entry.action in (INJECTED, WITHHELD, DENIED)]
    if not entries:
        return {}
    moments = [datetime.fromisoformat(entry.at) for entry in entries]
    first, last = min(moments) - _MAX_GAP, max(moments) + _MAX_GAP
    logged: dict[_EventKey, list[tuple[str, LogEntry]]] = defaultdict(list)
    for session, event in log.story_between(first.strftime(_TIME_FORMAT), last.strftime(_TIME_FORMAT)):
        about = event.detail.partition(": ")[0] if event.kind == DENIED else event.subject
        logged[_EventKey(session.agent, event.kind, about)].append((session.id, event))
    origins = {}
    for entry in entries:
        about = entry.subject if entry.action == DENIED else short_id(entry.subject)
        origin = _origin(entry, logged[_EventKey(entry.actor.partition("/")[0], entry.action, about)])
        if origin:
            origins[entry.id] = origin
    return origins


def _origin(entry: AuditEntry, candidates: Sequence[tuple[str, LogEntry]]) -> Origin | None:
    moment = datetime.fromisoformat(entry.at)
    near = [
        (id, event) for id, event in candidates if abs(datetime.fromisoformat(event.at) - moment) <= _MAX_GAP
    ]
    near = [(id, event) for id, event in near if event.subject == entry.detail] or near
    near = [(id, event) for id, event in near if event.at == entry.at] or near
    if len({id for id, _event in near}) != 1:
        return None
    id, event = near[0]
    return Origin(id, event.detail.partition(": ")[2] if event.kind == DENIED else "")
