"""`episode`: past conversations with Claude Code, Codex, Copilot CLI and Gemini CLI."""

import click

from moorline.base.text import one_line
from moorline.cli.common import Reply, command, counted, group, progress_bar
from moorline.journal.episodes import Episode
from moorline.journal.transcripts import FORMATS
from moorline.project import Project

episode = group("episode", "Import and search this project's past conversations. They stay on this machine.")


@command(parent=episode)
@click.option("--client", "clients", multiple=True, metavar="|".join(FORMATS), help="By default, all.")
def import_(project: Project, clients: tuple[str, ...]) -> Reply:
    """Import what is new in this project's transcripts: prompts and final replies, redacted."""
    with progress_bar("Embedding") as progress:
        done = project.episodes.import_(clients, progress)
    lines = [f"Imported {counted(done.episodes, 'episode')} from {counted(done.transcripts, 'transcript')}."]
    return Reply(done, lines + [f"Cannot read {path}." for path in done.unreadable])


@command(parent=episode)
@click.argument("query")
@click.option("--limit", type=int, default=10, show_default=True, help="Maximum number of episodes to show.")
def search(project: Project, query: str, limit: int) -> Reply:
    """Search the imported episodes. Unlike memories, they are not checked against the code."""
    return _listed(project.episodes.search(query, limit=limit), "No episode matches.")


@command(parent=episode)
@click.option("--limit", type=int, help="Maximum number of episodes to list.")
def list_(project: Project, limit: int | None) -> Reply:
    """List episodes, the latest first."""
    return _listed(project.episodes.list(limit=limit), "No episodes.")


@command(parent=episode)
@click.argument("id")
def show(project: Project, id: str) -> Reply:
    """Show one episode in full."""
    found = project.episodes.get(id)
    return Reply(
        found, [f"{found.client} session {found.session}, {found.at}", "", found.prompt, "", found.reply]
    )


def _listed(found: list[Episode], none: str) -> Reply:
    lines = [
        f"{e.id}  {e.at[:10]}  {e.client}\n  > {one_line(e.prompt, 160)}\n  {one_line(e.reply, 240)}"
        for e in found
    ]
    return Reply({"episodes": found}, lines or [f"{none} `moorline episode import` reads new ones."])
