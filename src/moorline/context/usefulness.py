"""Shows whether injected memories help: what agents did with them, and which anchors raise false alarms."""

from collections import Counter
from typing import NamedTuple

from moorline.core.core import Core
from moorline.journal.log import ACTED_ON, INJECTED
from moorline.memory.memories import Memories
from moorline.memory.model import STATUSES, short_id
from moorline.memory.settling import CORRECTED, STILL_TRUE
from moorline.storage import tables

# One false alarm is no pattern, and neither is being passed over in a session or two.
_MIN_FALSE_ALARMS = 2
_MIN_SESSIONS_UNUSED = 3


class MemoryOutcome(NamedTuple):
    """The outcome of injecting one memory."""

    id: str  # The short id.
    anchors: list[str]  # Empty if it has none, or has been forgotten.
    sessions: int  # The number of sessions that were given it.
    acted_on: int  # The number of those that then edited its code.
    corrected: bool  # It was reworded, superseded or forgotten after its first injection.

    @property
    def is_unused(self) -> bool:
        """Return True if it went unused. That cannot be known of a memory with no anchor, and so no code to edit."""
        return bool(self.anchors) and not self.acted_on and not self.corrected


class NoisyAnchor(NamedTuple):
    ref: str
    false_alarms: int  # How often a memory was in doubt because of it, and was then verified unchanged.
    true_alarms: int  # How often the memory had to be corrected.


class Usefulness(NamedTuple):
    """The counts are of memories. They cover the sessions and audit entries that are still kept."""

    injected: int
    acted_on: int
    corrected: int
    unused: int
    often_unused: list[MemoryOutcome]  # Those that most sessions were given come first.
    noisy_anchors: list[NoisyAnchor]  # Those with the most false alarms come first.


def outcomes(core: Core, memory: Memories) -> list[MemoryOutcome]:
    """Return the outcome of each memory that a session was given, the most often given first."""
    sql = """SELECT subject, min(at), count(DISTINCT session) FILTER (WHERE kind = ?1) AS given,
            count(DISTINCT session) FILTER (WHERE kind = ?2)
        FROM session_log WHERE kind IN (?1, ?2) GROUP BY subject HAVING given ORDER BY given DESC, subject"""
    rows = core.workspace.database(tables.SESSIONS).execute(sql, [INJECTED, ACTED_ON]).fetchall()
    stored = {
        short_id(each.id): each for each in memory.raw.list(ids=[row[0] for row in rows], status=STATUSES)
    }
    current = {short_id(key.id) for key in memory.raw.keys(ids=list(stored))}
    last_corrected = _last_corrections(core)
    found = []
    for id, first_injected, sessions, acted_on in rows:
        if id in stored and stored[id].type == "checkpoint":
            continue
        is_superseded = id in stored and id not in current
        corrected = is_superseded or last_corrected.get(id, "") >= first_injected
        found.append(
            MemoryOutcome(id, stored[id].refs if id in stored else [], sessions, acted_on, corrected)
        )
    return found


def usefulness(core: Core, memory: Memories, limit: int) -> Usefulness:
    found = outcomes(core, memory)
    unused = [each for each in found if each.is_unused]
    return Usefulness(
        injected=len(found),
        acted_on=sum(each.acted_on > 0 for each in found),
        corrected=sum(each.corrected for each in found),
        unused=len(unused),
        often_unused=[each for each in unused if each.sessions >= _MIN_SESSIONS_UNUSED][:limit],
        noisy_anchors=_noisy_anchors(core)[:limit],
    )


def _last_corrections(core: Core) -> dict[str, str]:
    sql = """SELECT subject, max(at) FROM audit
        WHERE action IN ('edit', 'forget') OR (action = 'verify' AND detail LIKE ?) GROUP BY subject"""
    rows = core.workspace.database(tables.AUDIT).execute(sql, [f"{CORRECTED}%"])
    return {short_id(id): at for id, at in rows}


def _noisy_anchors(core: Core) -> list[NoisyAnchor]:
    alarms = {STILL_TRUE: Counter[str](), CORRECTED: Counter[str]()}
    for (detail,) in core.workspace.database(tables.AUDIT).execute(
        "SELECT detail FROM audit WHERE action = 'verify'"
    ):
        finding, *refs = detail.split("\n")
        alarms.get(finding.partition(":")[0], Counter()).update(refs)
    return [
        NoisyAnchor(ref, count, alarms[CORRECTED][ref])
        for ref, count in alarms[STILL_TRUE].most_common()
        if count >= _MIN_FALSE_ALARMS and count > alarms[CORRECTED][ref]
    ]
