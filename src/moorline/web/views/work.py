"""The Room, the board of runs, and the page of one run or goal."""

from collections.abc import Sequence
from typing import NamedTuple

from moorline.base.errors import NotFound, one_of
from moorline.core.workspace import CONFIG_FILE
from moorline.project import Project
from moorline.runs.goals import Goals
from moorline.runs.memory_answers import summary_of
from moorline.runs.plans import next_wave
from moorline.runs.records import ACTIVE, CLOSED, Goal, Run, Task
from moorline.runs.runs import Runs
from moorline.web import diffs
from moorline.web.calls import Values
from moorline.web.views.memory import titles_of
from moorline.web.views.paging import ROWS, Paging, page_of

_RECENT = 6
_PER_COLUMN = 10
_COLUMNS = {
    "working": ACTIVE,
    "needs you": ("planned", "failed", "interrupted", "cancelled"),
    "ready to merge": ("verified",),
    "done": CLOSED,
}


class BoardColumn(NamedTuple):
    name: str
    work: Sequence[Run | Goal]
    paging: Paging


def operations_for(project: Project, kind: str) -> Runs | Goals:
    return project.goals if kind == "goal" else project.runs


def room(project: Project) -> Values:
    ids = list(project.runs.states())
    recent: list[Run | Goal] = [*map(project.runs.get, ids[:_RECENT]), *project.goals.list(_RECENT)]
    return {
        "agents": project.runs.agents(),
        "default_agent": project.runs.default_agent(),
        "recent": sorted(recent, key=lambda work: work.created, reverse=True)[:_RECENT],
        "is_new": not (project.root / CONFIG_FILE).exists(),
        "has_checks": any(command.strip() for command in project.settings.lookup("run.checks").value),
    }


def runs(project: Project, column: str = "", start: int = 0) -> Values:
    """Show the newest work of each column or, with `column`, a page of all the work in that one."""
    chosen = one_of(column, _COLUMNS, "column") if column else ""
    goal_states = project.goals.states()
    states = goal_states | project.runs.states()
    columns = []
    for name in [chosen] if chosen else _COLUMNS:
        ids = [id for id, state in states.items() if state in _COLUMNS[name]]
        shown, paging = page_of(ids, start, ROWS) if chosen else page_of(ids, 0, _PER_COLUMN)
        work = [project.goals.get(id) if id in goal_states else project.runs.get(id) for id in shown]
        columns.append(BoardColumn(name, work, paging))
    goals = [work for each in columns for work in each.work if isinstance(work, Goal)]
    return {
        "columns": columns,
        "chosen": chosen,
        "open_goals": [(goal, _waves(goal)) for goal in goals if goal.tasks and goal.state not in CLOSED],
    }


def working(project: Project) -> Values:
    states = project.goals.states() | project.runs.states()
    return {"count": sum(state in (*ACTIVE, "planned") for state in states.values())}


def plans(project: Project) -> Values:
    ids = [id for id, state in project.goals.states().items() if state in (*ACTIVE, "planned")]
    return {"plans": [goal for goal in map(project.goals.get, ids) if goal.planner]}


def _waves(goal: Goal) -> list[list[Task]]:
    waves: list[list[Task]] = []
    done: set[str] = set()
    while ready := [task for task in goal.tasks if task.id not in done and done.issuperset(task.after)]:
        waves.append(next_wave(ready, ()))
        done.update(task.id for task in waves[-1])
    return waves


def run(project: Project, id: str) -> Values:
    found = project.runs.with_saved_work(id)
    return {
        "work": found,
        "kind": "run",
        "into": _destination(project, found),
        "titles": titles_of(project, [answer.id for answer in found.answers]) if found.answers else {},
        "summary": summary_of(found.answers),
    }


def goal(project: Project, id: str) -> Values:
    found = project.goals.get(id)
    return {
        "work": found,
        "kind": "goal",
        "into": _destination(project, found),
        "waves": _waves(found),
        "failed_runs": [project.runs.get(task.run) for task in found.tasks if task.state == "failed"],
        "plan": project.goals.planned(found.id) if found.state == "planned" else None,
    }


def _destination(project: Project, work: Run | Goal) -> str:
    """Return the branch that the work went into, or that Merge would put it in now."""
    if work.state == "discarded":
        return ""
    is_task = isinstance(work, Run) and work.goal
    return work.target if is_task or work.state in CLOSED else project.workspace.refs.branch()


def log(project: Project, kind: str, id: str, offset: int = 0) -> Values:
    return {"log": operations_for(project, kind).log(id, offset), "kind": kind, "id": id}


def changes(project: Project, kind: str, id: str, commit: str | None = None) -> Values:
    """List every changed file. Those that fit in `MAX_LINES` are unfolded, and the rest load on request."""
    files = diffs.files_of(operations_for(project, kind).diff(id, commit=commit))
    room, unfolded = diffs.MAX_LINES, set()
    for file in files:
        if len(file.lines) <= room:
            room -= len(file.lines)
            unfolded.add(file.path)
    return {"files": files, "unfolded": unfolded, "which": {"kind": kind, "id": id, "commit": commit}}


def file_diff(
    project: Project, kind: str, id: str, path: str, commit: str | None = None, start: int = 0
) -> Values:
    files = diffs.files_of(operations_for(project, kind).diff(id, commit=commit))
    lines = [line for file in files if file.path == path for line in file.lines]
    if not lines:
        raise NotFound(f"{path} is not part of this change.")
    shown, paging = page_of(lines, start, diffs.MAX_LINES)
    return {
        "lines": shown,
        "paging": paging,
        "which": {"kind": kind, "id": id, "commit": commit, "path": path},
    }
