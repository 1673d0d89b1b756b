"""All stored state as one read-only HTML file, fit to be passed on."""

import os
import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from moorline.base import clock
from moorline.base.errors import Broken, Refused
from moorline.base.files import write_atomically
from moorline.base.redaction import redact
from moorline.core.audit import AuditEntry
from moorline.memory.kinds import DEPRECATED, PROJECT, STANDING, TIERS, WORKING
from moorline.memory.model import short_id
from moorline.memory.verdicts import STALE
from moorline.project import Project
from moorline.web.drawings import architecture_of
from moorline.web.rendering import content_policy, render

LATEST = 500  # Of each log: audit entries, sessions, episodes, failures, decisions.
_BATCH = 1000  # A whole memory takes several times the room of its row.
_ABSOLUTE = re.compile(
    r"(?:(?<![\w.~/<*)}\]-])(?!(?<=:)//)|(?<=file://))(/[^\s/\\]+|[A-Za-z]:)((?:[/\\]+[\w.@+~-]+)+)"
)


class Written(NamedTuple):
    path: Path
    sections: list[str]


class Row(NamedTuple):
    """What is shown of a memory, and so all that has to be scrubbed."""

    id: str
    title: str
    text: str
    verdict: str
    reason: str
    anchors: list[str]
    status: str
    facts: list[str]


def write_dashboard(
    project: Project, out: Path | None = None, *, private: bool = False, script: bool = True
) -> Written:
    """`private` also takes in personal memories: the private and the knowledge tier."""
    project.actor.require_person("write the dashboard, which holds withheld and proposed text")
    path = Path(os.path.abspath(out.expanduser())) if out else project.workspace.state_dir / "dashboard.html"
    # A link in the repository may have come with a clone; those above it are the user's own.
    inside = [folder for folder in path.parents if folder.parent.resolve().is_relative_to(project.root)]
    if link := next((place for place in (path, *inside) if place.is_symlink()), None):
        raise Refused(f"{link} is a symbolic link. Name the real place with --out.")
    if path.is_dir():
        raise Refused(f"{path} is a folder. Name a file, such as {path / 'dashboard.html'}.")
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise Refused(f"{path} exists, and is no HTML file. Name another with --out.")
    gathered = _gather(project, TIERS if private else (PROJECT, WORKING))
    sections = {name: content for name, content in gathered.items() if content}
    page = render(
        "dashboard",
        sections=_each_text(sections, lru_cache(1000)(partial(_scrubbed, _known_places(project)))),
        name=project.root.name,
        written=clock.now(),
        private=private,
        script=script,
        policy=content_policy(script=script),
        latest=LATEST,
    )
    write_atomically(path, page, mode=0o600)
    return Written(path, list(sections))


def _gather(project: Project, tiers: Sequence[str]) -> dict[str, Any]:
    waiting, decided = project.review.inbox().items, project.review.history(LATEST).items
    stored, rows = _memories(project, tiers)
    rules = project.rules.list(tier=[tier for tier in tiers if tier != WORKING])
    sessions = [project.sessions.show(found.id) for found in project.sessions.list(limit=LATEST)]
    audit, kept = project.audit.entries(LATEST), project.retention.status()
    if tiers != TIERS:
        known = [*stored, *((item.tier, item.id) for item in (*waiting, *decided))]
        public = {id for tier, id in known if tier in tiers}
        personal = {id for _, id in known} - public
        audit = [_discreet(entry, public, personal) for entry in audit]
    return {
        "proposals": [item for item in waiting if item.tier in tiers],
        "stale": [row for row in rows if row.verdict == STALE],
        "memories": [row for row in rows if row.verdict != STALE],
        "rules": [rule for rule in rules if rule.type != "skill"],
        "skills": [rule for rule in rules if rule.type == "skill"],
        "guards": [rule for rule in rules if any(rule.guard)],
        "architecture": _architecture(project),
        "failures": project.failures.unsolved(LATEST),
        "episodes": project.episodes.list(limit=LATEST),
        "sessions": [(detail.session, detail.summary) for detail in sessions],
        "commits": [(commit, detail.session) for detail in sessions for commit in detail.commits],
        "agents": project.trust.list().agents,
        "history": [item for item in decided if item.tier in tiers],
        "audit": audit,
        "projects": project.projects.list(),
        "retention": kept if any(store.rows for store in kept.stores) else None,
        "updates": project.updates.status(),
    }


def _memories(project: Project, tiers: Sequence[str]) -> tuple[list[tuple[str, str]], list[Row]]:
    """The tier and id of every memory, and the rows of those in `tiers`. Rules have a section of their own."""
    catalog, rows = project.memory.catalog, []
    for status in (None, DEPRECATED):
        verdicts, doubtful, _ = project.memory.survey(tier=tiers, status=status)
        doubts = {(memory.tier, memory.id): (why.reason, why.places) for memory, why in doubtful}
        keys = list(verdicts)
        for start in range(0, len(keys), _BATCH):
            for key, m in catalog.load(keys[start : start + _BATCH]).items():
                if m.type not in STANDING or verdicts[key] == STALE:
                    reason, places = doubts.get((m.tier, m.id), ("", m.refs))
                    facts = [
                        m.type,
                        m.tier,
                        m.author,
                        m.created[:16].replace("T", " "),
                        *(f"#{t}" for t in m.tags),
                    ]
                    rows.append(Row(m.id, m.title, m.text, verdicts[key], reason, places, m.status, facts))
    return list(catalog.places([*catalog.keys(), *catalog.keys(status=DEPRECATED)]).values()), rows


def _architecture(project: Project) -> object:
    try:
        return project.architecture.policy() and architecture_of(project)
    except Broken as broken:
        return str(broken)


def _discreet(entry: AuditEntry, public: set[str], personal: set[str]) -> AuditEntry:
    """An id spells out a title. One that names nothing now may have been a personal memory's."""
    words = {entry.subject, *re.split(r"[\s,]+", entry.detail)}
    if any(word in personal or word.endswith(f"-{short_id(word)}") for word in words - public):
        return entry._replace(subject="(not shown)", detail="")
    return entry


def _known_places(project: Project) -> dict[str, str]:
    workspace = project.workspace
    places = {Path.home(): "~", workspace.home: "$MOORLINE_HOME"}
    places |= {Path(entry.path): f"…/{entry.name}" for entry in project.projects.list()} | {project.root: "."}
    longest_first = sorted(places, key=lambda place: -len(str(place)))
    return {str(place): places[place] for place in longest_first if place.name}


def _scrubbed(places: dict[str, str], text: str) -> str:
    def shortened(match: re.Match[str]) -> str:
        # `/api/orders` is a route, not a place on a disk.
        on_disk = match[1] in ("/home", "/Users") or match[1].endswith(":") or os.path.isdir(match[1])
        return "…/" + re.split(r"[/\\]", match[2])[-1] if on_disk else match[0]

    text = redact(text)
    if "/" not in text and "\\" not in text:
        return text
    for place, short in places.items():
        if place in text:
            text = short.join(re.split(rf"(?<![\w.-]){re.escape(place)}(?![\w-])", text))
    return _ABSOLUTE.sub(shortened, text)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    """Before rendering, so that no filter can cut a secret into pieces that pass."""
    if isinstance(value, str | Path):
        return change(str(value))
    if isinstance(value, dict):
        return {_each_text(key, change): _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return getattr(value, "_make", list)(_each_text(item, change) for item in value)
    return value
