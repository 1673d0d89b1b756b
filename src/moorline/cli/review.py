"""The commands that only people use: `inbox`, `approve`, `reject`, `trust` and `audit`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from textwrap import indent
from typing import Any

import click

from moorline.base.errors import Refused, VersionConflict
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
from moorline.cli.guard_review import (
    guard_as_text,
    guard_from_text,
    guard_options,
    preview_lines,
    take_guard_options,
)
from moorline.cli.memory import notice_lines, version_option
from moorline.cli.recall import diff_lines
from moorline.core.trust import Trusted
from moorline.memory.model import DRAFT, GUARD_KEY, STANDING, short_id
from moorline.memory.review import InboxItem, ReviewDetail
from moorline.memory.store import Outcome
from moorline.project import Project
from moorline.rules.rule import checks_of, guard_from


@command()
@click.argument("id", required=False)
@click.option("--list", "only_list", is_flag=True, help="List them, and ask nothing.")
@click.option("--history", is_flag=True, help="List past decisions.")
@click.option("--limit", type=click.IntRange(1), help="Maximum number of items.")
def inbox(project: Project, id: str | None, only_list: bool, history: bool, limit: int | None) -> Reply:
    """Review proposals and drafts, one by one on a terminal. With ID, show that one."""
    if id:
        detail = project.review.show(id)
        next_step = f"moorline approve {short_id(detail.item.id)} --version {detail.item.version}"
        preview = project.previews.guard(id)
        lines = [*_detail_lines(detail), *preview_lines(preview), f"To approve exactly this: {next_step}"]
        return Reply({**detail._asdict(), "guard_preview": preview}, lines)
    found = project.review.history(limit) if history else project.review.inbox(limit)
    if not found.items:
        return Reply(found, ["No decisions yet." if history else "The inbox is empty."])
    if sys.stdin.isatty() and sys.stdout.isatty() and not (only_list or history or wants_json()):
        for position, item in enumerate(found.items, 1):
            show(["", Styled(f"── {position} of {len(found.items)} ──", "blue")])
            if not _review_one(project, item.id):
                break
        return Reply(found)
    rows = table(map(_row, found.items))
    hint = f"{counted(found.total, 'item')}. Next: moorline inbox ID, approve ID or reject ID."
    return Reply(found, rows if history else [*rows, hint])


def _row(item: InboxItem) -> tuple[str, ...]:
    action = "" if item.action == item.status else item.action
    if item.replaces and item.action in (DRAFT, "remember"):
        action = item.replaces[0].how
    return short_id(item.id), item.status, action, item.type, item.author, item.title


def _review_one(project: Project, id: str) -> bool:
    """Show one item and carry out the person's decision on it. Return False if they quit.

    A decision that is refused is asked for again, on the item as it is then, with what they typed kept.
    """
    text: str | None = None
    guard: dict[str, list[str]] | None = None
    typed_guard = reason = ""
    while True:
        try:
            detail = project.review.show(id)
            preview = project.previews.guard(id, guard)
        except Refused as refusal:  # It was decided or deleted elsewhere.
            show([Styled(str(refusal), "red")])
            key = "s"
        else:
            show([*_detail_lines(detail), *preview_lines(preview)])
            key = _ask_for_key(can_guard=preview is not None)
        if key in "sq":
            if text:
                show(["Your text was not saved:", text])
            return key == "s"
        version = detail.item.version
        try:
            if key == "g" and preview:
                typed_guard = edited(typed_guard or guard_as_text(preview.guard), ".txt", must_save=False)
                guard = checks_of(guard_from(guard_from_text(typed_guard)))
                continue
            if key == "r":
                reason = click.prompt("Why (optional)", default=reason, show_default=bool(reason))
                show(_outcome_lines(project.review.reject(id, reason, version=version), "Rejected"))
            elif key == "e":
                text = edited(text or detail.item.text, must_save=text is None)
                show(
                    _outcome_lines(project.review.approve(id, text, guard=guard, version=version), "Approved")
                )
            else:
                show(_outcome_lines(project.review.approve(id, guard=guard, version=version), "Approved"))
            return True
        except Refused as refusal:
            show([Styled(str(refusal), "red")])
            if isinstance(refusal, VersionConflict):
                show(diff_lines(refusal.diff))
            show(["Your text is kept: [e] opens it again.", ""] if text else [""])


def _ask_for_key(*, can_guard: bool) -> str:
    choices = ["[a]pprove", "[e]dit and approve", "[g]uard", "[r]eject", "[s]kip", "[q]uit"]
    if not can_guard:
        choices.remove("[g]uard")
    click.echo(f"{'  '.join(choices)} ", nl=False)
    key = ""
    while key not in [choice[1] for choice in choices]:
        key = click.getchar().lower()
    click.echo(key)
    return key


def _detail_lines(detail: ReviewDetail) -> Iterator[str | Styled]:
    item = detail.item
    yield f"{item.id}  [{item.action}, {item.type}, {item.tier}, {item.verdict}]"
    byline = f"By {item.author or 'an unknown author'} at {item.created}"
    yield f"{byline}: {item.reason}" if item.reason else byline
    for old in item.replaces:
        yield Styled(
            f"It {old.how} {short_id(old.id)} by {old.author or 'an unknown author'}, which said:", "yellow"
        )
        yield indent(old.text, "  ")
    if _is_plain_new_note(detail):
        yield ""
        if not item.text.startswith(item.title.rstrip("…")):
            yield item.title
        yield from (item.text, "")
    else:
        yield from diff_lines(detail.diff)
    for ref, code in detail.code.items():
        yield from (Styled(ref, "cyan"), indent(code, "  "))


def _is_plain_new_note(detail: ReviewDetail) -> bool:
    """Return True if the title and text are all there is to decide on. Of anything else, every line matters."""
    adds_one_file = detail.diff.count("+++ ") == 1 and "\n@@ -0,0 " in detail.diff
    diff = detail.diff.lower()
    has_more = detail.item.type in STANDING or GUARD_KEY in diff or "description" in diff
    return adds_one_file and bool(detail.item.text) and not has_more


def _outcome_lines(outcome: Outcome, done: str) -> list[str | Styled]:
    """Report a decision. `done` is said only if the decision has taken its full effect."""
    if not outcome.compiled:
        headline: str | Styled = Styled(
            f"Saved the decision on {outcome.id}, but agents do not have it yet.", "red"
        )
    elif outcome.is_withheld:
        headline = Styled(f"Saved the decision on {outcome.id}, but agents are not given it.", "red")
    else:
        headline = f"{done} {outcome.id}"
    return [headline, *notice_lines(outcome.redactions, outcome.warnings)]


def _decide(
    project: Project,
    decision: Callable[[str], Outcome],
    done: str,
    ids: Sequence[str],
    everything: bool,
    author: str | None,
) -> Reply:
    """Make one decision on each chosen item. Of several, one that is refused does not stop the rest."""
    if bool(ids) == bool(everything or author):
        raise click.UsageError("Give one or more IDs, or else --all or --by.")
    is_single = len(ids) == 1
    project.actor.require_person("approve or reject")
    outcomes, refusals = [], {}
    with progress_bar(done) as progress, project.memory.store.compiling_once() as compile_warnings:
        chosen = ids or project.review.waiting(author)
        for position, id in enumerate(chosen, 1):
            try:
                outcomes.append(decision(id))
            except Refused as refusal:
                if is_single:
                    raise
                refusals[id] = str(refusal)
            progress(position, len(chosen))
    outcomes = [outcome.after_compiling(compile_warnings) for outcome in outcomes]
    lines = [line for outcome in outcomes for line in _outcome_lines(outcome, done)]
    lines += [Styled(f"Left {short_id(id)} undecided: {why}", "red") for id, why in refusals.items()]
    data = {"decided": outcomes, "refused": refusals, **(outcomes[0]._asdict() if len(outcomes) == 1 else {})}
    return Reply(data, lines or ["Nothing was waiting."], ok=not (refusals or compile_warnings))


_ids = click.argument("ids", metavar="[ID]...", nargs=-1)
_all = click.option("--all", "everything", is_flag=True, help="All that is in the inbox.")
_by = click.option("--by", "author", metavar="AGENT", help="All that this agent wrote.")


@command()
@_ids
@_all
@_by
@click.option("--text", help="Correct its text first, and vouch for that against today's code.")
@click.option("--anchor", "anchors", multiple=True, metavar="REF", help="Replaces its anchors. Repeatable.")
@guard_options
@click.option("--no-guard", is_flag=True, help="Drop the checks that were proposed with the rule.")
@version_option
def approve(
    project: Project,
    text: str | None,
    anchors: tuple[str, ...],
    no_guard: bool,
    version: str | None,
    **chosen: Any,
) -> Reply:
    """Accept proposals, or confirm drafts. An approved rule is compiled at once."""
    checks = take_guard_options(project, chosen)
    if (text is not None or anchors or checks or no_guard or version is not None) and len(chosen["ids"]) != 1:
        raise click.UsageError("--text, --anchor, --version and the options of a guard go with one ID.")

    def approve_one(id: str) -> Outcome:
        guard = None
        if checks or no_guard:
            guard = checks if no_guard else project.previews.checks(id) | checks
        return project.review.approve(id, text, anchors=anchors or None, guard=guard, version=version)

    return _decide(project, approve_one, "Approved", **chosen)


@command()
@_ids
@_all
@_by
@click.option("--reason", default="", help="Kept in the history.")
@version_option
def reject(project: Project, reason: str, version: str | None, **chosen: Any) -> Reply:
    """Drop proposals, or undo drafts."""
    if version is not None and len(chosen["ids"]) != 1:
        raise click.UsageError("--version goes with one ID.")
    return _decide(
        project, lambda id: project.review.reject(id, reason, version=version), "Rejected", **chosen
    )


trust = group("trust", "Set what agents may write, and let this repository's commands run.")


def _trust_reply(trusted: Trusted, agents: bool, content: bool) -> Reply:
    lines = []
    if agents:
        lines += table(trusted.agents.items()) or ["No agent has a level, so all are read-only."]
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
@click.option(
    "--limit", type=click.IntRange(1), help="Maximum number of entries. Text shows the latest 50 by default."
)
def audit(project: Project, action: str | None, limit: int | None) -> Reply:
    """Show who did what, newest first."""
    entries = project.audit.entries(limit or (None if wants_json() else 50), action=action)
    return Reply({"entries": entries}, table(entry[1:] for entry in entries) or ["Nothing has happened yet."])
