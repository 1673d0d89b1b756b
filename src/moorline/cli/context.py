"""`context`, `brief` and `status`."""

from collections.abc import Iterator

import click

from moorline.cli.common import Reply, command, counted, show, table, text_or_input, wants_json
from moorline.context.briefing import ContextReply
from moorline.context.usefulness import Usefulness
from moorline.project import Project

_BUDGET = click.option("--budget", type=int, metavar="N", help="Maximum number of characters to print.")


@command()
@click.argument("query", default="")
@click.option("--path", help="Give this file's rules, memories, failures and recent commits.")
@_BUDGET
def context(project: Project, query: str, path: str | None, budget: int | None) -> Reply:
    """Print what an agent would be given with this prompt or file; with neither, at its start."""
    return _reply(project.briefing.context(text_or_input(query), path=path, budget=budget))


@command()
@click.argument("intent")
@click.option(
    "--allow", "--path", "paths", multiple=True, metavar="GLOB", help="Files that the task is about."
)
@_BUDGET
def brief(project: Project, intent: str, paths: tuple[str, ...], budget: int | None) -> Reply:
    """Print what an agent should know before a task, and the checks that will verify it."""
    return _reply(project.briefing.brief(text_or_input(intent), paths=paths, budget=budget))


@command()
def status(project: Project) -> Reply:
    """Count the memories, and how they were used."""
    found = project.briefing.status()
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in found.verdicts.items() if count)
    unverified = f" ({found.unverified_sessions} unverified)" if found.unverified_sessions else ""
    rows = [
        ("Memories", f"{found.memories} ({verdicts})" if verdicts else 0),
        ("Awaiting review", f"{counted(found.drafts, 'draft')}, {counted(found.proposals, 'proposal')}"),
        ("Served", counted(found.served, "time")),
        ("Withheld", counted(found.withheld, "time")),
        ("Never used", found.never_used),
        ("Injected", f"{found.characters_injected:,} characters in {counted(found.injections, 'injection')}"),
        ("Injected memories", _outcomes(found.usefulness)),
        ("Sessions", f"{found.sessions}{unverified}"),
        ("Locks", found.locks),
    ]
    return Reply(found, [*table(rows), *_worth_a_look(found.usefulness)])


def _outcomes(found: Usefulness) -> str:
    if not found.injected:
        return "0"
    return f"{found.injected} ({found.acted_on} acted on, {found.corrected} corrected, {found.unused} unused)"


def _worth_a_look(found: Usefulness) -> Iterator[str]:
    if found.often_unused:
        yield "\nOften injected, and no session then edited their code:"
        for each in found.often_unused:
            yield f"  {each.id} on {each.anchors[0]}, in {counted(each.sessions, 'session')}"
    if found.noisy_anchors:
        yield "\nAnchors that keep raising false alarms. Narrow them with `moorline edit ID --anchor`:"
        for anchor in found.noisy_anchors:
            yield f"  {anchor.ref}: {anchor.false_alarms} false, {anchor.true_alarms} true"


def _reply(found: ContextReply) -> Reply:
    if not found.text and not wants_json():
        show(["An agent would be given nothing."], err=True)  # Standard output may be piped into a prompt.
    return Reply(found, [found.text] if found.text else [])
