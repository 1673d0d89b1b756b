"""Starting, steering and merging runs and goals."""

from collections import Counter

from moorline.base.errors import Refused
from moorline.base.patterns import split_patterns
from moorline.project import Project
from moorline.web.actions.done import Done
from moorline.web.calls import Values
from moorline.web.rendering import url
from moorline.web.views.work import operations_for


def brief(project: Project, intent: str, scope: str = "", agent: str = "", tests: bool = False) -> Values:
    if not intent.strip():
        return {"preview": None}
    return {"preview": project.runs.preview(intent, agent=agent or None, allow=split_patterns(scope))}


def start_run(project: Project, intent: str, agent: str, scope: str = "", tests: bool = False) -> Done:
    allow = split_patterns(scope)
    run = project.runs.start(intent, agent=agent, allow=allow, allow_test_changes=tests, detach=True)
    return Done("The run has started.", url("run", id=run.id))


def plan(project: Project, intent: str, agent: str, scope: str = "", tests: bool = False) -> Done:
    within = f"\n\nChange only: {scope}" if scope.strip() and intent.strip() else ""
    goal = project.goals.start_planning(intent + within, agent=agent, allow_test_changes=tests)
    return Done("The plan is being drafted.", url("goal", id=goal.id))


def start_goal(project: Project, plan: str, jobs: int = 2, tests: bool = False, replaces: str = "") -> Done:
    goal = project.goals.start(plan, jobs=jobs, allow_test_changes=tests, replaces=replaces, detach=True)
    return Done("The goal has started.", url("goal", id=goal.id))


def learn(project: Project) -> Done:
    learned = project.learning.learn()
    return Done(f"Proposed {len(learned.items)}." if learned.items else "There is nothing new to propose.")


def reverify(project: Project, agent: str) -> Done:
    done = project.learning.reverify(agent=agent, detach=True)
    reasons = Counter(each.reason for each in done.left)
    notes = [f"{count} left out: {reason}." for reason, count in reasons.most_common()]
    if done.run is None:
        return Done("There is nothing for an agent to settle.", notes=notes)
    return Done("The run has started.", url("run", id=done.run.id), notes)


def follow_up(
    project: Project, id: str, message: str = "", update: bool = False, tests: bool = False
) -> Done:
    project.runs.retry(id, message, update=update, allow_test_changes=tests, detach=True)
    return Done("The run continues.")


def resume(project: Project, id: str, message: str = "") -> Done:
    project.goals.resume(id, message, detach=True)
    return Done("The goal continues.")


def cancel(project: Project, kind: str, id: str) -> Done:
    return Done(f"It is {operations_for(project, kind).cancel(id).state}. Its work so far is kept.")


def merge(project: Project, kind: str, id: str, commit: str, into: str | None = None) -> Done:
    operations = operations_for(project, kind)
    try:
        work = operations.merge(id, commit=commit, into=into)
    except Refused as refusal:
        if str(refusal) != operations.get(id).reason:
            raise
        return Done("Not merged.")  # A conflict is on the record, so the page shows it already.
    if work.state == "merged":
        return Done(f"Merged into {work.target}.")
    # The page of failed work gives the reason by itself.
    return Done("Not merged.", notes=[] if work.state == "failed" else [work.reason])


def discard(project: Project, kind: str, id: str) -> Done:
    operations_for(project, kind).discard(id)
    return Done("Discarded.")
