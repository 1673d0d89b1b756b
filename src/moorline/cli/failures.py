"""`failure`: lessons from commands that failed."""

from collections.abc import Iterator
from typing import Any

import click

from moorline.base.redaction import describe
from moorline.cli.common import Reply, Styled, command, group, text_or_input
from moorline.journal.failures import PROPOSAL_TYPES, FoundLesson
from moorline.project import Project

failure = group("failure", "Save why a command failed and what fixed it; an agent is told when it recurs.")


@command(parent=failure)
@click.argument("failed", metavar="COMMAND")
@click.option("--error", required=True, help="Its output or its error line; - reads standard input.")
@click.option("--exit-code", type=int, help="What it exited with.")
@click.option("--root-cause", default="", help="Why it failed.")
@click.option("--fix", default="", help="What fixes it. Without one, the failure is only counted.")
@click.option("--evidence", default="", help="What shows that the fix works.")
@click.option("--anchor", "anchors", multiple=True, metavar="REF", help="Code that the lesson depends on.")
def capture(project: Project, failed: str, error: str, **lesson: Any) -> Reply:
    """Count a failure and, with --fix, save its lesson."""
    found = project.failures.capture(failed, text_or_input(error), **lesson)
    lines = [f"Signature {found.signature}; times seen: {found.count}."]
    if found.id:
        lines.append(f"Lesson {found.id} is {found.status}.")
    return Reply(found, lines + describe(found.redactions))


@command(parent=failure)
@click.argument("query", default="")
@click.option("--limit", type=int, default=10, show_default=True, help="Maximum number of lessons to show.")
def search(project: Project, query: str, limit: int) -> Reply:
    """Find lessons by words, a signature or a whole output (- reads it), and failures that have none."""
    found = project.failures.search(text_or_input(query), limit=limit)
    return Reply(found, list(_lines(found)) or ["No failure matches."])


@command(parent=failure)
@click.argument("id")
@click.option("--text", help="Its words. By default, they come from the lesson.")
@click.option("--as", "as_", default="rule", metavar="|".join(PROPOSAL_TYPES), help="By default, a rule.")
def propose(project: Project, id: str, text: str | None, as_: str) -> Reply:
    """Propose a rule, skill or procedure from the lesson with this id or signature, for a person to approve."""
    saved = project.failures.propose(id, text=text, as_=as_)
    return Reply(saved, [f"{as_.strip().capitalize()} {saved.id} is {saved.status}. See `moorline inbox`."])


def _lines(found: FoundLesson) -> Iterator[str | Styled]:
    for lesson in found.lessons:
        labels = [
            lesson.verdict,
            lesson.note,
            "agent-written" if lesson.status == "draft" else "",
            f"seen: {lesson.count}",
        ]
        yield Styled(f"{lesson.id} ({', '.join(filter(None, labels))})", "cyan")
        yield from (f"  {line}" for line in lesson.text.splitlines() if line)
    for held in found.withheld:
        yield Styled(f"Withheld {held.id}: {held.reason}", "yellow")
    for repeat in found.unsolved:
        yield f"No lesson for {repeat.signature} (seen: {repeat.count}): {repeat.command}: {repeat.error}"
