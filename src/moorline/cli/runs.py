"""`run`, `merge` and `runs`: delegate a task, follow it, and take or drop its result."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click

from moorline.cli.common import Reply, Styled, command, group, show, table, text_or_input, wants_json
from moorline.project import Project
from moorline.runs.memory_answers import summary_of
from moorline.runs.operations import RunOperations
from moorline.runs.records import ACTIVE, CheckResult, Report, Run, RunEvent, RunLog, first_line
from moorline.runs.verification import NO_COMMANDS

_MAX_ANSWERS = 25

runs = group("runs", "List, follow, retry and discard delegated runs.")

detach_option = click.option("--detach", is_flag=True, help="Return at once, and continue in the background.")
cluster_option = click.option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")

commit_option = click.option(
    "--commit",
    metavar="HASH",
    help="The commit that you reviewed. If there is a newer one, nothing is merged.",
)


def allowance_options(function: Callable[..., Reply]) -> Callable[..., Reply]:
    for name, what in (
        ("--allow-policy-changes", "edits to .moorline/ and to the settings of the checks"),
        ("--allow-test-changes", "deleted, skipped or changed tests"),
    ):
        function = click.option(name, is_flag=True, help=f"Accept {what}. For people only.")(function)
    return function


def progress_printer() -> Report | None:
    """Return a function that prints events to standard error, where they do not mix with the result."""
    return None if wants_json() else _show_progress


def _show_progress(event: RunEvent) -> None:
    try:
        show(_event_lines(event), err=True)
    except OSError:
        # The reader has left, as `head` does; Windows calls that an invalid argument.
        # The work goes on, and its log has the rest.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stderr.fileno())


def _event_lines(event: RunEvent) -> list[str | Styled]:
    if event.kind in ("agent", "output"):
        return [f"  | {line}" for line in event.text.splitlines()]
    if event.kind == "check":
        return [Styled(f"  {event.text}", "red" if event.text.startswith("FAILED") else "green")]
    return [event.text]


def add_shared_commands(
    parent: click.Group,
    noun: str,
    operations: Callable[[Project], RunOperations[Any]],
    described: Callable[[Any], Iterable[str | Styled]],
) -> None:
    """Add the subcommands that are the same for a run and a goal."""
    with_id = click.argument("id")

    @command(parent=parent, help=f"Print what happened in a {noun}.")
    @with_id
    @click.option("--follow", "-f", is_flag=True, help="Keep printing until it ends.")
    def log(project: Project, id: str, follow: bool) -> Reply:
        events: list[RunEvent] = []
        offset = 0
        while True:
            page = operations(project).log(id, offset)
            events += page.events if wants_json() else []
            show(() if wants_json() else (line for event in page.events for line in _event_lines(event)))
            if not page.active or (page.offset == offset and not follow):
                return Reply(RunLog(events, page.offset, page.active))
            time.sleep(0.2 if page.offset == offset else 0)
            offset = page.offset

    @command(parent=parent, help=f"Print what a {noun} changed.")
    @with_id
    def diff(project: Project, id: str) -> Reply:
        record = operations(project).with_saved_work(id)
        patch = operations(project).diff(id, commit=record.commit)
        return Reply({"diff": patch, "commit": record.commit}, [patch] if patch else [])

    @command(parent=parent, help=f"Stop a {noun}, keeping its work.")
    @with_id
    def cancel(project: Project, id: str) -> Reply:
        stopped = operations(project).cancel(id)
        return Reply(stopped, described(stopped))

    @command(parent=parent, help=f"Discard a {noun}, keeping its work under a ref.")
    @with_id
    def discard(project: Project, id: str) -> Reply:
        gone = operations(project).discard(id)
        return Reply(gone, [f"{gone.id} is discarded.", *(f"Kept: {place}" for place in gone.kept)])

    @command(parent=parent, hidden=True, help="Drive queued work. --detach starts this.")
    @with_id
    def drive(project: Project, id: str) -> Reply:
        return Reply(operations(project).drive(id))


def check_lines(checks: Iterable[CheckResult]) -> Iterator[str | Styled]:
    for check in checks:
        yield Styled(f"  {check.headline}", "green" if check.ok else "red")
        yield from (f"         {line}" for line in check.detail.strip().splitlines()[1:])


def run_lines(run: Run, *, every_check: bool = False) -> Iterator[str | Styled]:
    """Describe a run. Checks that passed were printed as they ran, so only `every_check` repeats them."""
    cost = "" if run.cost is None else f", ${run.cost:.2f}"
    yield f"Run {run.id}, {run.state}: {first_line(run.intent)}"
    progress = f"{run.attempt} of {run.attempts} attempts used"
    if run.job:
        progress = (
            f"{len(run.subjects) - len(run.pending)} of {len(run.subjects)} done ({summary_of(run.answers)})"
        )
    yield f"  {run.agent}, {progress}{cost}; {run.branch} at {run.commit[:10]}"
    if every_check or len(run.answers) <= _MAX_ANSWERS:
        yield from table((f"  {each.id}", each.outcome, each.reason) for each in run.answers)
    else:
        yield f"  Each answer and its reason: moorline runs show {run.id}"
    yield from check_lines(c for c in run.checks if run.state not in ACTIVE and (every_check or not c.ok))
    if run.reason and not run.reason.startswith(tuple(f"{check.name}:" for check in run.checks)):
        yield run.reason
    yield from (f"Kept: {place}" for place in run.kept)
    if run.state in ACTIVE:
        yield f"Follow it: moorline runs log {run.id} --follow"
    elif run.state == "verified" and not run.reason:
        then = f"goal resume {run.goal}" if run.goal else f"merge {run.id} --commit {run.commit[:10]}"
        yield f"Read it: moorline runs diff {run.id}. Then: moorline {then}"
    elif run.state == "failed" and any(check.name == NO_COMMANDS for check in run.checks):
        yield f"Read its work: moorline runs diff {run.id}"  # A retry would use the same settings.
    elif run.state in ("failed", "cancelled", "interrupted"):
        yield f"Its work is in {run.worktree}. Continue: moorline runs retry {run.id} [MESSAGE]"


def _verdict(run: Run, detach: bool) -> Reply:
    return Reply(run, run_lines(run), detach or run.state == "verified")


@command()
@click.argument("intent")
@click.option(
    "--agent",
    metavar="NAME",
    help="claude, codex, gemini, opencode, or one in the settings. By default the project's.",
)
@click.option("--allow", multiple=True, metavar="GLOB", help="A path that it may change. By default, any.")
@allowance_options
@click.option("--attempts", type=int, help="The maximum number of attempts, in place of run.attempts.")
@click.option("--timeout", metavar="DURATION", help="Time limit of an attempt, in place of run.timeout.")
@cluster_option
@detach_option
def run(project: Project, intent: str, cluster: str | None, **options: Any) -> Reply:
    """Have an agent do a task on a new branch, and verify the result.

    INTENT is the task, or - to read it from standard input. Exits with 1 unless the run is verified.
    """
    started = project.runs.start(
        text_or_input(intent), cluster=cluster or "", report=progress_printer(), **options
    )
    return _verdict(started, options["detach"])


@command()
@click.argument("id")
@commit_option
def merge(project: Project, id: str, commit: str | None) -> Reply:
    """Merge a verified run into the current branch, and confirm its drafts.

    The checks run again on the merged result. If they fail, nothing changes.
    """
    merged = project.runs.merge(id, progress_printer(), commit=commit)
    return Reply(merged, run_lines(merged), merged.state == "merged")


@command(parent=runs)
@click.option("--limit", type=click.IntRange(min=1), help="Show only this many.")
def list_(project: Project, limit: int | None) -> Reply:
    """List runs, newest first."""
    found = project.runs.list(limit)
    rows = [(run.id, run.state, run.agent, run.created, first_line(run.intent)[:60]) for run in found]
    return Reply({"runs": found}, table(rows) or ["No runs. Start one: moorline run INTENT --agent NAME"])


@command("show", parent=runs)
@click.argument("id")
def show_(project: Project, id: str) -> Reply:
    """Show a run's state, and what each check found."""
    found = project.runs.get(id)
    return Reply(found, run_lines(found, every_check=True))


@command(parent=runs)
@click.argument("id")
@click.argument("message", default="")
@click.option("--update", is_flag=True, help="First merge in what its target branch gained since.")
@allowance_options
@detach_option
def retry(project: Project, id: str, message: str, **options: Any) -> Reply:
    """Continue a run. A MESSAGE tells the agent what else to do."""
    return _verdict(
        project.runs.retry(id, text_or_input(message), report=progress_printer(), **options),
        options["detach"],
    )


add_shared_commands(runs, "run", lambda project: project.runs, run_lines)
