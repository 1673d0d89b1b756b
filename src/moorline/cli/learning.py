"""`learn` and `reverify`."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

import click

from moorline.cli.common import Reply, Styled, command, counted, table
from moorline.cli.exchange import left_out_lines
from moorline.learning.learning import DEFAULT_LIMIT, Learned
from moorline.memory.model import PRIVATE, short_id
from moorline.project import Project


@command()
@click.option("--limit", type=int, default=DEFAULT_LIMIT, show_default=True, help="The maximum to review.")
@click.option("--dry-run", is_flag=True, help="List what would be proposed, and save nothing.")
def learn(project: Project, **options: Any) -> Reply:
    """Propose memories from this repository's commands, decision records, notes and history."""
    learned = project.learning.learn(**options)
    return Reply(learned, _learned_lines(learned))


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
    if learned.checks:
        value = shlex.quote(json.dumps(learned.checks, ensure_ascii=False))
        yield f"To verify delegated runs with these commands: moorline config set run.checks {value}"
