"""For people: `inbox`, `approve`, `reject`, `trust` and `audit`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from textwrap import indent
from typing import Any

import click

from moorline.base.errors import Refused
from moorline.cli.common import (
    Reply,
    Styled,
    command,
    counted,
    edited,
    group,
    progress_bar,
    show,
    table,
    wants_json,
)
from moorline.cli.recall import diff_lines
from moorline.core.trust import Trusted
from moorline.memory.model import GUARD_KEY, STANDING, short_id
from moorline.memory.review import InboxItem, ReviewDetail
from moorline.memory.store import Outcome
from moorline.project import Project


@command()
@click.argument("id", required=False)
@click.option("--list", "only_list", is_flag=True, help="List them, and ask nothing.")
@click.option("--history", is_flag=True, help="List past decisions.")
@click.option("--limit", type=click.IntRange(1), help="Most items.")
def inbox(project: Project, id: str | None, only_list: bool, history: bool, limit: int | None) -> Reply:
    """Review proposals and drafts, one by one on a terminal. With ID, show that one."""
    if id:
        return Reply(detail := project.review.show(id), _detail_lines(detail))
    found = project.review.history(limit) if history else project.review.inbox(limit)
    if not found.items:
        return Reply(found, ["No decisions yet." if history else "The inbox is empty."])
    if sys.stdin.isatty() and sys.stdout.isatty() and not (only_list or history or wants_json()):
        _walk_through(project, found.items)
        return Reply(found)
    rows = [
        (short_id(i.id), i.status, "" if i.action == i.status else i.action, i.type, i.author, i.title)
        for i in found.items
    ]
    hint = f"{counted(found.total, 'item')}. Next: moorline inbox ID, approve ID or reject ID."
    return Reply(found, table(rows) if history else [*table(rows), hint])


def _walk_through(project: Project, items: list[InboxItem]) -> None:
    for position, item in enumerate(items, 1):
        show(["", Styled(f"── {position} of {len(items)} ──", "blue")])
        show(_detail_lines(project.review.show(item.id)))
        click.echo("[a]pprove  [e]dit and approve  [r]eject  [s]kip  [q]uit ", nl=False)
        while (key := click.getchar().lower()) not in ("a", "e", "r", "s", "q"):
            pass
        click.echo(key)
        try:
            if key in "ae":
                text = edited(item.text) if key == "e" else None
                show([f"Approved {project.review.approve(item.id, text).id}"])
            elif key == "r":
                reason = click.prompt("Why (optional)", default="", show_default=False)
                show([f"Rejected {project.review.reject(item.id, reason).id}"])
            elif key == "q":
                return
        except Refused as refusal:
            show([Styled(str(refusal), "red")])


def _detail_lines(detail: ReviewDetail) -> Iterator[str | Styled]:
    item = detail.item
    yield f"{item.id}  [{item.action}, {item.type}, {item.tier}, {item.verdict}]"
    yield f"By {item.author or 'an unknown author'} at {item.created}" + (
        f": {item.reason}" if item.reason else ""
    )
    # Of a new note the words are all there is to decide; of anything else, every changed line matters.
    is_new_note = item.type not in STANDING and detail.diff.count("+++ ") == 1 and "\n@@ -0,0 " in detail.diff
    if is_new_note and item.text and GUARD_KEY not in detail.diff.lower():
        yield from (
            "",
            *([] if item.text.startswith(item.title.rstrip("…")) else [item.title]),
            item.text,
            "",
        )
    else:
        yield from diff_lines(detail.diff)
    for ref, code in detail.code.items():
        yield from (Styled(ref, "cyan"), indent(code, "  "))


def _decide(
    project: Project,
    decision: Callable[[str], Outcome],
    done: str,
    ids: Sequence[str],
    everything: bool,
    author: str | None,
) -> Reply:
    if bool(ids) == bool(everything or author):
        raise click.UsageError("Give one or more IDs, or else --all or --by.")
    ids, outcomes = ids or project.review.waiting(author), []
    with progress_bar(done) as progress, project.memory.store.compiling_once():
        for id in ids:
            outcomes.append(decision(id))
            progress(len(outcomes), len(ids))
    data = {"decided": outcomes, **(outcomes[0]._asdict() if len(outcomes) == 1 else {})}
    return Reply(data, [f"{done} {outcome.id}" for outcome in outcomes] or ["Nothing was waiting."])


_ids = click.argument("ids", metavar="[ID]...", nargs=-1)
_all = click.option("--all", "everything", is_flag=True, help="All that is in the inbox.")
_by = click.option("--by", "author", metavar="AGENT", help="All that this agent wrote.")


@command()
@_ids
@_all
@_by
@click.option("--text", help="Approve it with this text in place of its own.")
def approve(project: Project, text: str | None, **chosen: Any) -> Reply:
    """Accept proposals, or confirm drafts. An approved rule is compiled at once."""
    if text is not None and len(chosen["ids"]) != 1:
        raise click.UsageError("--text goes with one ID.")
    return _decide(project, lambda id: project.review.approve(id, text), "Approved", **chosen)


@command()
@_ids
@_all
@_by
@click.option("--reason", default="", help="Kept in the history.")
def reject(project: Project, reason: str, **chosen: Any) -> Reply:
    """Drop proposals, or undo drafts."""
    return _decide(project, lambda id: project.review.reject(id, reason), "Rejected", **chosen)


trust = group("trust", "Set what agents may write, and let this repository's commands run.")


def _trust_reply(trusted: Trusted, agents: bool, content: bool) -> Reply:
    lines = (
        (table(trusted.agents.items()) or ["No agent has a level, so all are read-only."]) if agents else []
    )
    if content and trusted.executable:
        lines.append("Trusted to run:" if trusted.project else "Not trusted until `moorline trust project`:")
        lines += [f"  {name} = {value}" for name, value in trusted.executable.items()]
    return Reply(trusted, lines or ["This repository sets nothing that would run."])


@command("agent", trust)
@click.argument("name")
@click.argument("level")
def trust_agent(project: Project, name: str, level: str) -> Reply:
    """Set an agent's LEVEL: read-only, capture-only, propose-only or trusted-local."""
    return _trust_reply(project.trust.agent(name, level), agents=True, content=False)


@command("project", trust)
def trust_project(project: Project) -> Reply:
    """Let this repository's commands, endpoints, plugins and workflows run, until they change."""
    return _trust_reply(project.trust.project(), agents=False, content=True)


@command("list", trust)
def trust_list(project: Project) -> Reply:
    """Show each agent's level, and what the repository would run."""
    return _trust_reply(project.trust.list(), agents=True, content=True)


@command()
@click.option("--action", help="Only this action, such as approve, denied or injected.")
@click.option("--limit", type=click.IntRange(1), help="Most entries. Text shows the latest 50 by default.")
def audit(project: Project, action: str | None, limit: int | None) -> Reply:
    """Show who did what, newest first."""
    entries = project.audit.entries(limit or (None if wants_json() else 50), action=action)
    return Reply({"entries": entries}, table(entry[1:] for entry in entries) or ["Nothing has happened yet."])
