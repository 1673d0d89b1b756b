"""`goal`: plan a larger piece of work, run its tasks in waves, and merge them as one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from moorline.base.errors import NotFound
from moorline.cli.common import Reply, Styled, command, group, table, text_or_input
from moorline.cli.runs import (
    add_shared_commands,
    allowance_options,
    check_lines,
    cluster_option,
    commit_option,
    detach_option,
    progress_printer,
)
from moorline.project import Project
from moorline.runs.plans import read_plan
from moorline.runs.records import ACTIVE, CLOSED, Goal, first_line

goal = group("goal", "Plan a goal, run its tasks in waves, and merge them as one.")


def _described(found: Goal) -> Iterator[str | Styled]:
    yield f"Goal {found.id}, {found.state}: {first_line(found.intent)}"
    yield from (f"  {row}" for row in table((t.run or t.id, t.state, t.agent, t.reason) for t in found.tasks))
    yield from check_lines(check for check in found.checks if not check.ok)
    yield from filter(None, [found.reason])
    yield from (f"Kept: {place}" for place in found.kept)
    if found.state in ACTIVE:
        yield f"Follow it: moorline goal log {found.id} --follow"
    elif found.state == "verified" and not found.reason:
        merge = f"moorline goal merge {found.id} --commit {found.commit[:10]}"
        yield f"Read it: moorline goal diff {found.id}. Then: {merge}"
    elif found.state == "planned":
        yield "Edit and start its plan in the app: moorline app"
    elif found.state not in ("verified", *CLOSED):
        yield f"Continue: moorline goal resume {found.id}"


def _verdict(found: Goal, detach: bool) -> Reply:
    return Reply(found, _described(found), detach or found.state == "verified")


@command(parent=goal)
@click.argument("intent")
@click.option("--agent", metavar="NAME", help="The agent that drafts the plan. By default the project's.")
@click.option("--out", type=click.Path(path_type=Path), help="Write the plan to this new file.")
def plan(project: Project, intent: str, agent: str | None, out: Path | None) -> Reply:
    """Have an agent draft a plan of tasks, for you to edit."""
    draft = project.goals.plan(text_or_input(intent), agent=agent, out=out, report=progress_printer())
    return Reply(draft, [draft.text, f'Edit it, then: moorline goal run "{draft.path}"'])


@command(parent=goal)
@click.argument("plan")
@click.option("--agent", metavar="NAME", help="Do every task with this agent.")
@click.option(
    "--jobs", "-j", type=int, default=2, show_default=True, help="The maximum number of tasks at once."
)
@allowance_options
@cluster_option
@detach_option
def run(project: Project, plan: str, cluster: str | None, **options: Any) -> Reply:
    """Run the plan in the file PLAN. Exits with 1 unless every task is verified."""
    text = text_or_input(plan) if plan == "-" else read_plan(Path(plan))
    if text is None:
        raise NotFound(f"There is no file {plan}. Draft a plan with `moorline goal plan`.")
    return _verdict(
        project.goals.start(text, cluster=cluster or "", report=progress_printer(), **options),
        options["detach"],
    )


@command(parent=goal)
@click.argument("id", required=False)
def status(project: Project, id: str | None) -> Reply:
    """Show a goal's tasks, or list the goals."""
    if id:
        found = project.goals.get(id)
        return Reply(found, _described(found))
    goals = project.goals.list()
    rows = [(found.id, found.state, found.created, first_line(found.intent)[:60]) for found in goals]
    return Reply(
        {"goals": goals}, table(rows) or ["No goals. Draft one: moorline goal plan INTENT --agent NAME"]
    )


@command(parent=goal)
@click.argument("id")
@click.argument("message", default="")
@click.option("--jobs", "-j", type=int, help="The maximum number of tasks at once. By default, as before.")
@cluster_option
@detach_option
def resume(project: Project, id: str, message: str, **options: Any) -> Reply:
    """Continue after an interruption, and give failed tasks new attempts. MESSAGE adds a last task."""
    resumed = project.goals.resume(id, text_or_input(message), report=progress_printer(), **options)
    return _verdict(resumed, options["detach"])


@command(parent=goal)
@click.argument("id")
@commit_option
def merge(project: Project, id: str, commit: str | None) -> Reply:
    """Merge a verified goal into the current branch, and confirm its drafts."""
    merged = project.goals.merge(id, progress_printer(), commit=commit)
    return Reply(merged, _described(merged), merged.state == "merged")


add_shared_commands(goal, "goal", lambda project: project.goals, _described)
