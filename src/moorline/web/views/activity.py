"""The Activity page, the list of sessions, and the story of one session."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from moorline.core.audit import AuditEntry
from moorline.journal.log import ACTED_ON, DENIED, INJECTED, UNVERIFIED, WITHHELD
from moorline.journal.origins import Origin
from moorline.project import Project
from moorline.rules.defaults import DEFAULTS
from moorline.web.calls import Values
from moorline.web.rendering import url
from moorline.web.views.memory import titles_of
from moorline.web.views.paging import ROWS, fetch_page, page_of

_LATEST_SESSIONS = 8
_STORY_ENTRIES = 200
_SESSION_CAPTURES = ("session started", "note", "insight", "checkpoint")


class ActivityRow(NamedTuple):
    entry: AuditEntry
    label: str
    link: str  # The page of its subject, if there is one.
    session: str
    reason: str  # Why an action was denied.


def activity(project: Project, action: str = "", start: int = 0) -> Values:
    audit, only = project.audit, action or None
    entries, paging = fetch_page(
        lambda offset: (audit.entries(ROWS, action=only, offset=offset), audit.count(only)), start, ROWS
    )
    origins = project.sessions.origins(entries)
    titles = titles_of(project, [entry.subject for entry in entries])
    all_sessions = project.sessions.list()
    return {
        "rows": [_row(entry, origins.get(entry.id), titles) for entry in entries],
        "paging": paging,
        "action": action,
        "sessions": all_sessions[:_LATEST_SESSIONS],
        "session_count": len(all_sessions),
        "unverified": sum(each.verification == UNVERIFIED for each in all_sessions),
        "trusted": project.trust.list(),
    }


def _row(entry: AuditEntry, origin: Origin | None, titles: Mapping[str, str]) -> ActivityRow:
    session, reason = origin or ("", "")
    kind = entry.action.partition(" ")[0]
    if entry.action == DENIED:
        link, reason = rule_link(entry.subject), reason or DEFAULTS.get(entry.subject, "")
    elif kind in ("run", "goal") and entry.action not in ("goal plan", "goal planned"):
        # A goal is cancelled and merged by the code for runs, and a task's id has a hyphen.
        is_goal = entry.subject.startswith("g") and "-" not in entry.subject
        link = url("goal" if is_goal else "run", id=entry.subject)
    elif entry.action == "captured" and entry.detail in _SESSION_CAPTURES:
        link = url("session", id=entry.subject)
    else:
        link = url("memory", id=entry.subject) if entry.subject in titles else ""
    return ActivityRow(entry, titles.get(entry.subject, ""), link, session, reason)


def rule_link(rule: str) -> str:
    """Return the page that explains what denied an action. It is empty for a command that was too complex."""
    if rule in ("architecture", "contract"):
        return "architecture"
    return "" if rule == "too-complex" else url("rules", id=rule)


def sessions(project: Project, unverified: bool = False, start: int = 0) -> Values:
    found = [each for each in project.sessions.list() if each.verification == UNVERIFIED or not unverified]
    shown, paging = page_of(found, start, ROWS)
    return {"sessions": shown, "paging": paging, "unverified": unverified}


def session(project: Project, id: str, kind: str = "", start: int = 0) -> Values:
    detail = project.sessions.show(id)
    story, paging = page_of(
        [entry for entry in detail.story if kind in ("", entry.kind)], start, _STORY_ENTRIES
    )
    about_memories = [
        entry.subject for entry in story if entry.kind in (INJECTED, WITHHELD, ACTED_ON, "insight")
    ]
    return {
        "detail": detail,
        "story": story,
        "paging": paging,
        "kind": kind,
        "counts": Counter(entry.kind for entry in detail.story),
        "titles": titles_of(project, about_memories),
        "rule_link": rule_link,
    }
