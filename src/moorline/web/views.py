"""The pages of the app. A view returns the values for the template of its name.

A page opens quickly at any size. Anything that needs every verdict, the import graph or git's history is a fragment,
which the page then asks for.
"""

from collections.abc import Sequence
from typing import Any

from moorline.core.workspace import CONFIG_FILE
from moorline.memory.model import DRAFT
from moorline.memory.results import Listed
from moorline.memory.verdicts import STALE
from moorline.project import Project
from moorline.runs.goals import Goals
from moorline.runs.plans import next_wave
from moorline.runs.records import Goal, Task
from moorline.runs.runs import Runs
from moorline.web import drawings
from moorline.web.calls import Handler

Values = dict[str, Any]
CARDS = 20  # On one page.
ROWS = 50


def by_name(*handlers: Handler) -> dict[str, Handler]:
    return {handler.__name__.replace("_", "-"): handler for handler in handlers}


def operations_for(project: Project, kind: str) -> Runs | Goals:
    return project.goals if kind == "goal" else project.runs


def room(project: Project) -> Values:
    recent = [run for run in project.runs.list(ROWS) if not run.goal][:6]
    is_new = not (project.root / CONFIG_FILE).exists()
    return {"agents": project.runs.agents(), "recent": recent, "is_new": is_new}


def runs(project: Project) -> Values:
    return {
        "runs": [run for run in project.runs.list(2 * ROWS) if not run.goal],
        "goals": [(goal, _waves(goal)) for goal in project.goals.list(CARDS)],
    }


def _waves(goal: Goal) -> list[list[Task]]:
    waves: list[list[Task]] = []
    done: set[str] = set()
    while ready := [task for task in goal.tasks if task.id not in done and done.issuperset(task.after)]:
        waves.append(next_wave(ready, ()))
        done.update(task.id for task in waves[-1])
    return waves


def run(project: Project, id: str) -> Values:
    return {"work": project.runs.get(id), "kind": "run"}


def goal(project: Project, id: str) -> Values:
    found = project.goals.get(id)
    return {"work": found, "kind": "goal", "waves": _waves(found)}


def log(project: Project, kind: str, id: str, offset: int = 0, live: bool = False) -> Values:
    return {"log": operations_for(project, kind).log(id, offset), "kind": kind, "id": id, "live": live}


def changes(project: Project, kind: str, id: str, commit: str | None = None) -> Values:
    return {"diff": operations_for(project, kind).diff(id, commit=commit)}


def inbox(project: Project, start: int = 0) -> Values:
    items, total = project.review.inbox(CARDS, start)
    return {"items": items, "total": total, "start": start, "size": CARDS}


def waiting(project: Project) -> Values:
    return {"total": project.review.inbox(0).total}


def proposal(project: Project, id: str) -> Values:
    return {"detail": project.review.show(id)}


def stale_list(project: Project, start: int = 0) -> Values:
    items, total = project.memory.list(verdict=STALE, limit=CARDS, offset=start)
    return {"items": items, "total": total, "start": start, "size": CARDS}


def stale(project: Project, id: str) -> Values:
    return {"memory": project.memory.get(id)}


def memories(
    project: Project,
    query: str = "",
    type: str = "",
    tier: str = "",
    verdict: str = "",
    status: str = "",
    tag: str = "",
    path: str = "",
    start: int = 0,
) -> Values:
    narrowed: Values = {"type": type, "tier": tier, "tag": tag, "path": path}
    query = query.strip()
    chosen = {"query": query, "verdict": verdict, "status": status, **narrowed}
    rows: Sequence[Any]
    if query:
        found = project.memory.recall(query, limit=ROWS, count=False, **narrowed)
        rows = [*found.results, *(_withheld(project, id, reason) for id, reason in found.withheld)]
        rows = [row for row in rows if verdict in ("", row.verdict) and status in ("", row.status)]
        total = min(len(rows), ROWS)
    else:
        rows, total = project.memory.list(
            verdict=verdict, status=status, limit=ROWS, offset=start, **narrowed
        )
    return {"rows": rows, "total": total, "start": start, "size": ROWS, "chosen": chosen}


def _withheld(project: Project, id: str, reason: str) -> Listed:
    m = project.memory.raw.find(id)
    return Listed(id, m.title, m.type, m.tier, m.status, STALE, reason, m.tags, m.refs, m.created)


def memory(project: Project, id: str) -> Values:
    found = project.memory.get(id)
    replaces = project.review.show(found.id).item.replaces if found.status == DRAFT else ()
    return {"memory": found, "replaces": replaces, "use": project.memory.usage.of(found.id)}


def graph(project: Project, path: str = "", start: int = 0) -> Values:
    return {"path": path, "start": start}


def graph_drawing(project: Project, path: str = "", start: int = 0) -> Values:
    survey = project.memory.raw.survey(paths=[path] if path else None)
    verdicts = survey.verdicts
    drawn = drawings.memory_graph(project.memory.raw.cited_code(survey), verdicts, path, start)
    shown = [(found, verdicts[found.key]) for found in project.memory.raw.load(drawn.memories)]
    return {"graph": drawn, "memories": shown, "start": start, "size": drawings.MAX_NODES}


def layers(project: Project) -> Values:
    return {"architecture": drawings.architecture_of(project)}


def activity(project: Project, action: str = "") -> Values:
    return {
        **events(project, action=action),
        "sessions": project.sessions.list(limit=12),
        "trusted": project.trust.list(),
    }


def events(project: Project, after: int = 0, action: str = "") -> Values:
    entries = project.audit.entries(2 * ROWS, after=after, action=action or None)
    return {"entries": entries, "after": entries[0].id if entries else after, "action": action}


def session(project: Project, id: str) -> Values:
    return {"detail": project.sessions.show(id)}


def _frame_only(project: Project) -> Values:
    return {}


PAGES = by_name(room, runs, run, goal, memories, memory, graph, activity, session)
PAGES |= dict.fromkeys(("review", "architecture", "projects"), _frame_only)
FRAGMENTS = by_name(log, changes, inbox, waiting, proposal, stale_list, stale, graph_drawing, layers, events)
FRAGMENTS |= {"board": runs, "waves": goal}
