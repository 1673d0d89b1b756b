"""`context`, `brief` and `status`."""

import click

from moorline.cli.common import Reply, command, counted, show, table, text_or_input, wants_json
from moorline.context.briefing import ContextReply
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
    """Print what an agent should know before a task, and the checks that will judge it."""
    return _reply(project.briefing.brief(text_or_input(intent), paths=paths, budget=budget))


@command()
def status(project: Project) -> Reply:
    """Count the memories, and how they were used."""
    found = project.briefing.status()
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in found.verdicts.items() if count)
    rows = [
        ("Memories", f"{found.memories} ({verdicts})" if verdicts else 0),
        ("Awaiting review", f"{counted(found.drafts, 'draft')}, {counted(found.proposals, 'proposal')}"),
        ("Served", counted(found.served, "time")),
        ("Withheld", counted(found.withheld, "time")),
        ("Never used", found.never_used),
        ("Injected", f"{found.characters_injected:,} characters in {counted(found.injections, 'injection')}"),
        ("Sessions", found.sessions),
        ("Locks", found.locks),
    ]
    return Reply(found, table(rows))


def _reply(found: ContextReply) -> Reply:
    if not found.text and not wants_json():
        show(["An agent would be given nothing."], err=True)  # Standard output may be piped into a prompt.
    return Reply(found, [found.text] if found.text else [])
