"""Reading memory: `recall`, `get` and `list`."""

import shlex
from collections.abc import Callable, Iterator
from typing import Any

import click

from moorline.cli.common import Reply, Styled, command, counted, table
from moorline.memory.file_format import as_list
from moorline.memory.model import DRAFT, PROJECT, STATUSES, TIERS, short_id
from moorline.memory.results import Recalled, Shown
from moorline.memory.verdicts import STALE, VERDICTS
from moorline.project import Project

_COLOURS = {"fresh": "green", "moved": "cyan", "suspect": "yellow", "stale": "red", "unanchored": "blue"}


def _filter_options(function: Callable[..., Reply]) -> Callable[..., Reply]:
    function = click.option("--tag", multiple=True, help="Only with this tag. Repeatable.")(function)
    function = click.option("--tier", help=f"Only this tier: {', '.join(TIERS)}.")(function)
    function = click.option("--type", multiple=True, help="Only this type. Repeatable.")(function)
    return click.option("--path", help="Only about this file or folder.")(function)


@command()
@click.argument("query", nargs=-1)
@_filter_options
@click.option("--limit", default=10, show_default=True, help="Maximum number of results.")
@click.option(
    "--intent", help="debugging, architecture, onboarding, implementation or review. Else inferred."
)
@click.option("--keyword", is_flag=True, help="Match words only, without the model.")
@click.option("--explain", is_flag=True, help="Show what each score is made of.")
def recall(project: Project, query: tuple[str, ...], explain: bool, **options: Any) -> Reply:
    """Find memories that are still true. Stale ones are withheld, and named."""
    found = project.memory.recall(" ".join(query), **options)
    return Reply(found, _recall_lines(found, explain))


def _recall_lines(found: Recalled, explain: bool) -> Iterator[str | Styled]:
    for result in found.results:
        labels = [result.verdict, result.type]
        if result.status == DRAFT:
            labels.append("agent-written")
        if result.tier != PROJECT:
            labels.append(result.tier)
        yield Styled(f"{result.id}  [{', '.join(labels)}]", _COLOURS[result.verdict])
        if not result.preview.startswith(result.title.rstrip("…")):
            yield f"  {result.title}"
        yield f"  {result.preview}"
        if result.anchors:
            yield f"  at {', '.join(result.anchors)}"
        if result.note:
            yield f"  note: {result.note}"
        if explain:
            signals = "".join(
                f", {name} {value:.2f}" for name, value in result.explain.items() if value is not None
            )
            yield f"  score {result.score:.2f}, confidence {result.confidence:.2f}{signals}"
    for entry in found.withheld:
        yield Styled(f"Withheld {short_id(entry.id)}: {entry.reason}.", "red")
    if found.withheld:
        yield "`moorline get ID` shows a withheld memory beside the change in its code."
    elif not found.results:
        yield "Nothing found."


@command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--path", help="In place of IDs: those in doubt about this file or folder.")
@click.option("--limit", default=10, show_default=True, help="Maximum number of memories for --path.")
def get(project: Project, ids: tuple[str, ...], path: str | None, limit: int) -> Reply:
    """Show one memory or several. A stale one is marked, with the change in its code."""
    for_person = project.actor.is_person
    if len(ids) == 1 and not path:
        shown = project.memory.get(ids[0])
        return Reply(shown, _memory_lines(shown, for_person))
    found = project.memory.get_many(ids, path=path, limit=limit)
    lines = [line for shown in found.memories for line in (*_memory_lines(shown, for_person), "")]
    lines += [f"No memory has the id {id}." for id in found.missing]
    if found.more:
        lines.append(f"{found.more} more are in doubt.")
    if any(shown.token for shown in found.memories):
        lines.append("`moorline verify --decisions` settles several at once.")
    return Reply(found, lines or ["Nothing is in doubt."], ok=not found.missing)


def _memory_lines(shown: Shown, for_person: bool) -> Iterator[str | Styled]:
    warning = "STALE, do not rely on it" if shown.verdict == STALE else shown.verdict
    yield Styled(f"{warning}: {shown.reason}" if shown.reason else warning, _COLOURS[shown.verdict])
    checks = [check for check in as_list(shown.fields.get("verified")) if isinstance(check, dict)]
    facts = {
        "id": shown.id,
        "title": shown.title,
        "description": shown.fields.get("description"),
        "type": f"{shown.type}, {shown.tier}, {shown.status}",
        "tags": ", ".join(shown.tags),
        "anchors": ", ".join(shown.anchors),
        "depends on": "; ".join(shown.depends_on),
        "proof": ", ".join(shown.proof),
        "until": shown.fields.get("stale_after", ""),
        "written": f"{shown.created} by {shown.author}" if shown.author else shown.created,
        "verified": ", ".join(f"{check.get('at')} by {check.get('by')}" for check in checks),
        "file": shown.path,
        "version": shown.version,
    }
    yield from table((name, value) for name, value in facts.items() if value)
    yield from ("", shown.text)
    for evidence in shown.evidence:
        yield from ("", f"{evidence.ref} {evidence.reason}", *diff_lines(evidence.diff))
    if shown.token:
        yield f"\nStill true: {_verify_command(shown, for_person)}"
        yield "Now different: add --text 'what is true'. No longer needed: moorline forget."


def _verify_command(shown: Shown, for_person: bool) -> str:
    """Return the command that verifies this version of a memory, following any symbol that was renamed."""
    words = ["moorline", "verify", short_id(shown.id)]
    words += ["--version", shown.version] if for_person else ["--token", shown.token]
    renamed = {evidence.ref: evidence.likely_at for evidence in shown.evidence if evidence.likely_at}
    if renamed:
        for ref in shown.anchors:
            words += ["--anchor", renamed.get(ref, ref)]
    return shlex.join(words)


def diff_lines(diff: str) -> Iterator[str | Styled]:
    for line in diff.splitlines():
        colour = {"+": "green", "-": "red"}.get(line[:1])
        yield Styled(line, colour) if colour else line


@command()
@_filter_options
@click.option("--status", help=f"Only this status: {', '.join(STATUSES)} (superseded).")
@click.option("--verdict", help=f"Only this verdict: {', '.join(VERDICTS)}.")
@click.option("--limit", type=int, help="Maximum number of memories.")
def list_(project: Project, **options: Any) -> Reply:
    """List memories with their verdicts, most important and newest first."""
    listing = project.memory.list(**options)
    rows = [
        (short_id(row.id), row.verdict, row.type, row.tier, row.status, row.title or row.reason)
        for row in listing.memories
    ]
    total = counted(listing.total, "memory", "memories")
    return Reply(
        listing, [*table(rows), f"{total}." if rows else "No memories. Save one with `moorline remember`."]
    )
