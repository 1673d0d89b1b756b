"""Writes the stored state as one read-only HTML file that is safe to pass on."""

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
from moorline.exchange.private_exports import keep_out_of_git
from moorline.memory.model import DEPRECATED, PROJECT, STANDING, TIERS, WORKING, Memory, short_id
from moorline.memory.verdicts import STALE, Verdict
from moorline.project import Project
from moorline.rules.defaults import DEFAULTS
from moorline.shell import calls_in
from moorline.web.drawings import architecture_of
from moorline.web.rendering import content_policy, render

LATEST = 500  # The entries shown of each log: audit entries, sessions, episodes, failures, decisions.
_BATCH = 1000  # Memories are loaded in batches, since one takes several times the space of its row.
_HIDDEN = "(not shown)"
# The subject of these audit actions is a run's id or the name of an agent, setting, format or extension.
_ACTIONS_ON_NAMES = ("run", "goal", "trust", "config", "update", "import", "export", "workflow", "plugin")
_PROGRAM_NAME = re.compile(r"[\w.+-]{1,40}")
_ABSOLUTE = re.compile(
    r"(?:(?<![\w.~/<*)}\]-])(?!(?<=:)//)|(?<=file://))(/[^\s/\\]+|[A-Za-z]:)((?:[/\\]+[\w.@+~-]+)+)"
)


class WrittenDashboard(NamedTuple):
    path: Path
    sections: list[str]


class MemoryRow(NamedTuple):
    """The fields of a memory that are shown. Only these have to be scrubbed."""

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
) -> WrittenDashboard:
    """Write the dashboard to `out`, or by default into the git folder.

    Unless `private` is set, it leaves out personal memories (the private and knowledge tiers), prompts,
    command arguments and other projects.
    """
    project.actor.require_person("write the dashboard, which holds withheld and proposed text")
    if out and os.path.expanduser(out).startswith("~") and len(out.parts) > 1:
        raise Refused(f"{out.parts[0]} is no user's home folder. Give the whole path with --out.")
    path = (
        Path(os.path.abspath(os.path.expanduser(out)))
        if out
        else project.workspace.state_dir / "dashboard.html"
    )
    # A link in the repository may have come with a clone; those above it are the user's own.
    inside = [folder for folder in path.parents if folder.parent.resolve().is_relative_to(project.root)]
    link = next((place for place in (path, *inside) if place.is_symlink()), None)
    if link:
        raise Refused(f"{link} is a symbolic link. Name the real place with --out.")
    if path.is_dir():
        raise Refused(f"{path} is a folder. Name a file, such as {path / 'dashboard.html'}.")
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise Refused(f"{path} exists, and is no HTML file. Name another with --out.")
    if private and out:
        keep_out_of_git(path.resolve(), dry_run=False)
    gathered = _gather(project, private)
    sections = {name: content for name, content in gathered.items() if content}
    page = render(
        "dashboard",
        sections=_each_text(sections, lru_cache(1000)(partial(_scrubbed, _known_places(project, private)))),
        name=project.root.name,
        written=clock.now(),
        private=private,
        script=script,
        policy=content_policy("dashboard" if script else None),
        latest=LATEST,
    )
    write_atomically(path, page, mode=0o600)
    return WrittenDashboard(path, list(sections))


def _gather(project: Project, private: bool) -> dict[str, Any]:
    """Collect the content of each section, in the order of the page."""
    tiers = TIERS if private else (PROJECT, WORKING)
    waiting = [
        item for item in project.review.inbox().items if private or _is_shareable(item.tier, item.type)
    ]
    decided = [
        item
        for item in project.review.history(LATEST).items
        if private or _is_shareable(item.tier, item.type)
    ]
    rows = [*_memory_rows(project, tiers, None, private), *_memory_rows(project, tiers, DEPRECATED, private)]
    rules = project.rules.list(tier=[tier for tier in tiers if tier != WORKING])
    sessions = [project.sessions.show(found.id) for found in project.sessions.list(limit=LATEST)]
    failures = project.failures.unsolved(LATEST)
    audit = project.audit.entries(LATEST)
    retention = project.retention.status()
    if not private:
        # Any free text in a log may repeat a personal memory or name its code, so none of it is kept.
        sessions = [
            detail._replace(session=detail.session._replace(goal=""), summary="") for detail in sessions
        ]
        failures = [failure._replace(command=_programs_of(failure.command), error="") for failure in failures]
        shown = {
            *(row.id for row in rows),
            *(rule.id for rule in rules),
            *(item.id for item in (*waiting, *decided)),
        }
        # A shared draft may replace a personal memory, whose old text must not come along.
        waiting = [
            item._replace(replaces=[old for old in item.replaces if old.id in shown]) for item in waiting
        ]
        subjects = {*shown, *map(short_id, shown), *DEFAULTS, *(detail.session.id for detail in sessions)}
        audit = [_without_free_text(entry, subjects) for entry in audit]
    return {
        "proposals": waiting,
        "stale": [row for row in rows if row.verdict == STALE],
        "memories": [row for row in rows if row.verdict != STALE],
        "rules": [rule for rule in rules if rule.type != "skill"],
        "skills": [rule for rule in rules if rule.type == "skill"],
        "guards": [rule for rule in rules if any(rule.guard)],
        "architecture": _architecture(project),
        "failures": failures,
        "episodes": project.episodes.list(limit=LATEST) if private else [],
        "sessions": [(detail.session, detail.summary) for detail in sessions],
        "commits": [(commit, detail.session) for detail in sessions for commit in detail.commits],
        "agents": project.trust.list().agents,
        "history": decided,
        "audit": audit,
        "projects": project.projects.list() if private else [],
        "retention": retention if any(store.rows for store in retention.stores) else None,
        "updates": project.updates.status(),
    }


def _is_shareable(tier: str, type: str) -> bool:
    """Return False for a personal memory, and for a session's checkpoint, which quotes prompts and commands."""
    return tier == PROJECT or (tier == WORKING and type != "checkpoint")


def _programs_of(command: str) -> str:
    """Reduce a shell command to the names of the programs that it starts."""
    try:
        programs = [call.program for call in calls_in(command, os.sep)]
    except Refused:
        programs = []
    return ", ".join(dict.fromkeys(name for name in programs if _PROGRAM_NAME.fullmatch(name))) or _HIDDEN


def _memory_rows(
    project: Project, tiers: Sequence[str], status: str | None, private: bool
) -> list[MemoryRow]:
    """Build the rows of the memories in `tiers`. Rules have their own section, unless they are stale."""
    rows = []
    survey = project.memory.raw.survey(tier=tiers, status=status)
    doubts = {memory.key: verdict for memory, verdict in survey.doubtful}
    keys = list(survey.verdicts)
    for start in range(0, len(keys), _BATCH):
        for memory in project.memory.raw.load(keys[start : start + _BATCH]):
            verdict = survey.verdicts[memory.key]
            if memory.type in STANDING and verdict != STALE:
                continue
            if private or _is_shareable(memory.tier, memory.type):
                rows.append(_memory_row(memory, verdict, doubts.get(memory.key)))
    return rows


def _memory_row(memory: Memory, verdict: str, doubt: Verdict | None) -> MemoryRow:
    created = memory.created[:16].replace("T", " ")
    return MemoryRow(
        id=memory.id,
        title=memory.title,
        text=memory.text,
        verdict=verdict,
        reason=doubt.reason if doubt else "",
        anchors=doubt.places if doubt else memory.refs,
        status=memory.status,
        facts=[memory.type, memory.tier, memory.author, created, *(f"#{tag}" for tag in memory.tags)],
    )


def _architecture(project: Project) -> object:
    try:
        has_policy = project.architecture.policy() is not None
    except Broken:
        has_policy = True  # The section then lists its mistakes.
    try:
        return architecture_of(project) if has_policy else None
    except Broken as broken:
        return str(broken)


def _without_free_text(entry: AuditEntry, shown_subjects: set[str]) -> AuditEntry:
    """Drop an entry's detail, and its subject unless that is known to be harmless.

    A memory's id spells out its title, and an id that names nothing now may have been a personal memory's.
    """
    is_harmless = entry.subject in shown_subjects or entry.action.partition(" ")[0] in _ACTIONS_ON_NAMES
    return entry._replace(subject=entry.subject if is_harmless or not entry.subject else _HIDDEN, detail="")


def _known_places(project: Project, private: bool) -> dict[str, str]:
    """Map folders on this machine to the text that replaces them, the longest first."""
    places = {Path.home(): "~", project.workspace.home: "$MOORLINE_HOME"}
    for entry in project.projects.list():
        places[Path(entry.path)] = f"…/{entry.name}" if private else "…/(another project)"
    places[project.root] = "."
    longest_first = sorted(places, key=lambda place: -len(str(place)))
    return {str(place): places[place] for place in longest_first if place.name}


def _scrubbed(places: dict[str, str], text: str) -> str:
    """Mask the secrets in a text, and shorten its absolute paths."""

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
    """Apply `change` to every string in a value. This precedes rendering, which could split a secret."""
    if isinstance(value, str | Path):
        return change(str(value))
    if isinstance(value, dict):
        return {_each_text(key, change): _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return getattr(value, "_make", list)(_each_text(item, change) for item in value)
    return value
