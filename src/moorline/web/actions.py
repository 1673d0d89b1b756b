"""The actions behind the app's buttons. Each returns `Done`, or the values for the template of its name.

An action that decides on something requires the `version` or `commit` that its page showed.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from moorline.base.errors import Refused
from moorline.base.redaction import describe
from moorline.memory.results import Saved
from moorline.memory.store import Outcome
from moorline.project import Project
from moorline.web.rendering import url
from moorline.web.views import Values, by_name, operations_for


class Done(NamedTuple):
    said: str
    go: str = ""  # The page to show next; by default the same one.
    notes: Sequence[str] = ()  # What was masked in a text, and any warnings.


def _items(text: str, separator: str = ",") -> list[str]:
    return [item.strip() for item in text.split(separator) if item.strip()]


def _lines(text: str | None) -> list[str] | None:
    return None if text is None else _items(text, "\n")


def _notes(result: Saved | Outcome) -> list[str]:
    return [*describe(result.redactions), *result.warnings]


def brief(project: Project, intent: str, scope: str = "", agent: str = "", tests: bool = False) -> Values:
    return {"brief": project.briefing.brief(intent, paths=_items(scope)) if intent.strip() else None}


def start_run(project: Project, intent: str, agent: str, scope: str = "", tests: bool = False) -> Done:
    run = project.runs.start(intent, agent=agent, allow=_items(scope), allow_test_changes=tests, detach=True)
    return Done("The run has started.", url("run", id=run.id))


def plan(project: Project, intent: str, agent: str, scope: str = "", tests: bool = False) -> Values:
    within = f"\n\nChange only: {scope}" if scope.strip() and intent.strip() else ""
    return {"draft": project.goals.plan(intent + within, agent=agent), "tests": tests}


def start_goal(project: Project, plan: str, jobs: int = 2, tests: bool = False) -> Done:
    goal = project.goals.start(plan, jobs=jobs, allow_test_changes=tests, detach=True)
    return Done("The goal has started.", url("goal", id=goal.id))


def follow_up(
    project: Project, id: str, message: str = "", update: bool = False, tests: bool = False
) -> Done:
    project.runs.retry(id, message, update=update, allow_test_changes=tests, detach=True)
    return Done("The run continues.")


def resume(project: Project, id: str) -> Done:
    project.goals.resume(id, detach=True)
    return Done("The goal continues.")


def cancel(project: Project, kind: str, id: str) -> Done:
    return Done(f"It is {operations_for(project, kind).cancel(id).state}. Its work so far is kept.")


def merge(project: Project, kind: str, id: str, commit: str) -> Done:
    work = operations_for(project, kind).merge(id, commit=commit)
    return Done("Merged." if work.state == "merged" else work.reason)


def discard(project: Project, kind: str, id: str) -> Done:
    operations_for(project, kind).discard(id)
    return Done("Discarded.")


def approve(project: Project, id: str, version: str, text: str | None = None) -> Done:
    outcome = project.review.approve(id, text, version=version)
    return Done("Approved" if outcome.compiled else "Approved, but not compiled", notes=_notes(outcome))


def reject(project: Project, id: str, version: str, reason: str = "") -> Done:
    return Done("Rejected", notes=_notes(project.review.reject(id, reason, version=version)))


def verify(
    project: Project,
    id: str,
    version: str,
    text: str | None = None,
    anchors: str | None = None,
    absent: str | None = None,
    users: str | None = None,
    proof: str | None = None,
    until: str | None = None,
) -> Done:
    saved = project.memory.verify(
        id,
        text=text,
        anchors=_lines(anchors),
        absent=_lines(absent),
        users=_lines(users),
        proof=_lines(proof),
        until=until,
        version=version,
    )
    return Done("Verified", url("memory", id=saved.id), _notes(saved))


def edit(
    project: Project,
    id: str,
    version: str,
    title: str | None = None,
    text: str | None = None,
    tags: str | None = None,
    anchors: str | None = None,
    absent: str | None = None,
    users: str | None = None,
    proof: str | None = None,
    until: str | None = None,
) -> Done:
    new_tags = None if tags is None else _items(tags)
    saved = project.memory.edit(
        id,
        title=title,
        text=text,
        tags=new_tags,
        anchors=_lines(anchors),
        absent=_lines(absent),
        users=_lines(users),
        proof=_lines(proof),
        until=until,
        version=version,
    )
    return Done("Saved", url("memory", id=saved.id), _notes(saved))


def forget(project: Project, id: str, version: str) -> Done:
    saved = project.memory.forget(id, version=version)
    restored = [f"Restored {id}, which it had superseded." for id in saved.restored]
    return Done("Forgotten", "memories", [*_notes(saved), *restored])


def trust(project: Project, agent: str, level: str) -> Done:
    project.trust.agent(agent, level)
    return Done(f"{agent} is now {level}.")


def add_project(project: Project, folder: str) -> Done:
    if not folder.strip().startswith("~") and not Path(folder.strip()).is_absolute():
        raise Refused("A page has no current folder. Give the whole path.")
    added = project.projects.add(folder)
    return Done(f"Added {added.name}.", f"/p/{added.id}/room")


def remove_project(project: Project, id: str) -> Done:
    return Done(f"{project.projects.remove(id).name} is off the list. Its files are untouched.")


ACTIONS = by_name(
    *(brief, start_run, plan, start_goal, follow_up, resume, cancel, merge, discard),
    *(approve, reject, verify, edit, forget, trust, add_project, remove_project),
)
