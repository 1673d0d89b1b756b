"""`learn` and `reverify`."""

import json
import shlex
import sys
from collections.abc import Iterator
from typing import Any

import click

from moorline.cli.common import Reply, Styled, command, counted, show, table, wants_json
from moorline.cli.exchange import left_out_lines
from moorline.cli.runs import detach_option, progress_printer, run_lines
from moorline.core.workspace import CONFIG_FILE
from moorline.learning.learning import DEFAULT_LIMIT, Learned, Reverified
from moorline.memory.model import PRIVATE, short_id
from moorline.project import Project
from moorline.runs.records import ACTIVE, Run

_MAX_NAMED = 5


@command()
@click.option(
    "--agent", metavar="NAME", help="Also have this agent study the most often fixed code, in a run."
)
@click.option("--limit", type=int, default=DEFAULT_LIMIT, show_default=True, help="The maximum to review.")
@click.option("--dry-run", is_flag=True, help="List what would be proposed, and save nothing.")
@detach_option
def learn(project: Project, **options: Any) -> Reply:
    """Propose memories from this repository's commands, decision records, notes and history."""
    learned = project.learning.learn(report=progress_printer(), **options)
    lines = list(_learned_lines(learned))
    if learned.run:
        lines += run_lines(learned.run)
    elif options["agent"]:
        lines.append("No agent was started: the history has no fixed code that was not studied before.")
    if learned.checks and _can_ask(project) and not learned.dry_run:
        show(lines)
        lines = [_offer_checks(project, learned.checks)]
    elif learned.checks:
        lines.append(_how_to_set(learned.checks))
    return Reply(learned, lines, _went_well(learned.run))


def _can_ask(project: Project) -> bool:
    return project.actor.is_person and sys.stdin.isatty() and sys.stdout.isatty() and not wants_json()


def _offer_checks(project: Project, checks: list[str]) -> str:
    """Set `run.checks` if the person agrees, since runs will execute these commands. Return what to say."""
    show(["", "These commands can verify an agent's work:", *(f"  {check}" for check in checks)])
    if not click.confirm("Save them as run.checks?"):
        return _how_to_set(checks)
    project.config.set("run.checks", checks)
    return f"Saved in {CONFIG_FILE}. Commit it."


def _how_to_set(checks: list[str]) -> str:
    value = shlex.quote(json.dumps(checks, ensure_ascii=False))
    return f"To verify agents' work with these commands: moorline config set run.checks {value}"


def _went_well(run: Run | None) -> bool:
    return run is None or run.state in (*ACTIVE, "verified")


def _learned_lines(learned: Learned) -> Iterator[str | Styled]:
    yield from table(
        (
            short_id(item.id) if item.id else "",
            f"{item.kind}, private" if item.tier == PRIVATE else item.kind,
            f"{item.title}  ({item.source})",
        )
        for item in learned.items
    )
    yield from left_out_lines(learned.left_out, every=learned.dry_run)
    if learned.items:
        verb = "Would propose" if learned.dry_run else "Proposed"
        yield f"{verb} {counted(len(learned.items), 'memory', 'memories')}, the best first."
    elif learned.waiting:
        yield f"Nothing new was proposed. Still in the inbox from last time: {learned.waiting}."
    else:
        yield "Found nothing new that could be quoted and anchored."
    if learned.waiting or (learned.items and not learned.dry_run):
        yield "Nothing is served until you approve it: moorline inbox"


@command()
@click.option("--agent", metavar="NAME", help="Give what no proof settles to this agent, in a run.")
@click.option("--path", help="Only the memories about this file or folder.")
@click.option("--limit", type=int, help="Only this many, the most important first.")
@detach_option
def reverify(project: Project, **options: Any) -> Reply:
    """Settle stale memories: by running their proofs, then by asking an agent.

    Exits with 1 if the agent's run is not verified.
    """
    done = project.learning.reverify(report=progress_printer(), **options)
    return Reply(done, _reverified_lines(done, has_agent=bool(options["agent"])), _went_well(done.run))


def _reverified_lines(done: Reverified, has_agent: bool) -> Iterator[str | Styled]:
    by_reason: dict[str, list[str]] = {}
    for each in done.left:
        by_reason.setdefault(each.reason, []).append(each.id)
    for reason, ids in by_reason.items():
        named = ", ".join(ids) if len(ids) <= _MAX_NAMED else counted(len(ids), "memory", "memories")
        yield f"Still stale, {named}: {reason}."
    if done.run:
        yield from run_lines(done.run)
    elif not done.left and not done.restamped:
        yield "No memory is stale."
    elif has_agent:
        yield "No agent was started, as it could settle none of these."
    else:
        yield f"Restamped {counted(len(done.restamped), 'memory', 'memories')} by proof."
        if done.left:
            yield "To have an agent settle the rest: moorline reverify --agent NAME"
