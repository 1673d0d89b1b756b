"""`session`: the log of an agent's or a person's work, and its checkpoints."""

import click

from moorline.base.redaction import Redactor, describe
from moorline.base.text import one_line
from moorline.cli.common import Reply, command, group, table, text_or_input
from moorline.journal.log import Session
from moorline.journal.sessions import OBSERVATIONS, Insight
from moorline.project import Project

session = group("session", "Keep track of work, so that the next session starts where it stopped.")
_SESSION = click.option("--session", "id", metavar="ID", help="By default, your latest session here.")
_ID = click.argument("id", required=False)


@command(parent=session)
@click.argument("goal", default="")
@click.option("--session", "id", metavar="ID", help="Name the session, or resume this one.")
def start(project: Project, goal: str, id: str | None) -> Reply:
    """Begin a session. Hooks do this for an agent."""
    redactor = Redactor()
    started = project.sessions.start(text_or_input(goal), id=id, redactor=redactor)
    data = {**started._asdict(), "redactions": redactor.redactions}
    return Reply(data, [f"Started session {started.id}.", *describe(redactor.redactions)])


@command(parent=session)
@click.argument("text", default="")
@click.option(
    "--kind",
    default="note",
    metavar="|".join(OBSERVATIONS),
    help="An insight can be promoted. A decision is proposed when the session ends.",
)
@click.option("--command", "ran", default="", help="A command that ran. TEXT then says how it went.")
@click.option("--exit-code", type=int, help="What --command exited with. Any but 0 is an open failure.")
@_SESSION
def observe(project: Project, text: str, kind: str, ran: str, exit_code: int | None, id: str | None) -> Reply:
    """Add a note for the checkpoint, an insight, a decision, or a command that ran."""
    entry = project.sessions.observe(text_or_input(text), kind=kind, id=id, command=ran, exit_code=exit_code)
    return Reply(entry, [f"Added the {entry.kind}.", *describe(entry.redactions)])


@command(parent=session)
@click.argument("note", default="")
@_SESSION
def checkpoint(project: Project, note: str, id: str | None) -> Reply:
    """Save the goal, notes, files and open failures for the next start."""
    saved = project.sessions.checkpoint(text_or_input(note), id=id)
    lines = ["Saved a checkpoint:", saved.text] if saved.text else ["The session has nothing to save yet."]
    return Reply(saved, lines + describe(saved.redactions))


@command(parent=session)
@_ID
def end(project: Project, id: str | None) -> Reply:
    """Save a checkpoint, propose the noted decisions, and list the insights worth keeping."""
    ended = project.sessions.end(id)
    proposed = [f"Proposed decision {each.id}: {one_line(each.text, 100)}" for each in ended.decisions]
    return Reply(ended, [f"Ended session {ended.session.id}.", *proposed, *_offered(ended.insights)])


@command(parent=session)
@click.option("--limit", type=int, help="Maximum number of sessions to list.")
@click.option("--commit", metavar="REV", help="Only the session that made this commit.")
def list_(project: Project, limit: int | None, commit: str | None) -> Reply:
    """List sessions, the latest first."""
    found = project.sessions.list(limit=limit, commit=commit)
    rows = [(each.id, each.agent, each.last_seen, _state(each), one_line(each.goal, 60)) for each in found]
    return Reply({"sessions": found}, table(rows) or ["No sessions."])


@command(parent=session)
@_ID
def show(project: Project, id: str | None) -> Reply:
    """Show a session's summary and its log."""
    found = project.sessions.show(id)
    about = found.session
    header = f"Session {about.id} of {about.agent}, from {about.started} to {about.ended or 'now'}"
    log = table(
        (at, kind, one_line(f"{subject}  {detail}", 160)) for at, kind, subject, detail in found.story
    )
    return Reply(found, filter(None, [header, found.summary, *_offered(found.insights), *log]))


@command(parent=session)
@_ID
@click.option("--dry-run", is_flag=True, help="Show the summary, and store nothing.")
def compact(project: Project, id: str | None, dry_run: bool) -> Reply:
    """Sum up a session's log in a few lines. The log stays."""
    text = project.sessions.compact(id, dry_run=dry_run)
    return Reply({"summary": text}, [text or "The session's log is empty."])


def _state(session: Session) -> str:
    return ", ".join(filter(None, ("ended" if session.ended else "open", session.verification)))


def _offered(insights: list[Insight]) -> list[str]:
    return [f"Insight: {one_line(text, 100)}\n  Keep it: moorline promote {id}" for id, text in insights]
