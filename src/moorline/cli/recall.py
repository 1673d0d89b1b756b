"""Reading memory: `recall`, `get` and `list`."""

import shlex
from collections.abc import Callable, Iterator
from typing import Any

import click

from moorline.cli.common import Reply, Styled, command, counted, table
from moorline.memory.model import STATUSES, TIERS, short_id
from moorline.memory.results import Recalled, Shown
from moorline.memory.verdicts import STALE, VERDICTS
from moorline.project import Project

_COLOURS = {"fresh": "green", "moved": "cyan", "suspect": "yellow", "stale": "red", "unanchored": "blue"}


def _filters(function: Callable[..., Reply]) -> Callable[..., Reply]:
    function = click.option("--tag", multiple=True, help="Only with this tag. Repeatable.")(function)
    function = click.option("--tier", help=f"Only this tier: {', '.join(TIERS)}.")(function)
    function = click.option("--type", multiple=True, help="Only this type. Repeatable.")(function)
    return click.option("--path", help="Only about this file or folder.")(function)


@command()
@click.argument("query", nargs=-1)
@_filters
@click.option("--limit", default=10, show_default=True, help="Most results.")
@click.option(
    "--intent", help="debugging, architecture, onboarding, implementation or review. Else inferred."
)
@click.option("--keyword", is_flag=True, help="Match words only, without the model.")
@click.option("--explain", is_flag=True, help="Show what each score is made of.")
def recall(project: Project, query: tuple[str, ...], explain: bool, **options: Any) -> Reply:
    """Find memories that are still true. Stale ones are withheld, and named."""
    found = project.memory.recall(" ".join(query), **options)
    return Reply(found, _recalled(found, explain))


def _recalled(found: Recalled, explain: bool) -> Iterator[str | Styled]:
    for result in found.results:
        labels = [result.verdict, result.type, *["agent-written"] * (result.status == "draft")]
        labels += [result.tier] * (result.tier != "project")
        yield Styled(f"{result.id}  [{', '.join(labels)}]", _COLOURS[result.verdict])
        if not result.preview.startswith(result.title.rstrip("…")):
            yield f"  {result.title}"
        yield f"  {result.preview}"
        if result.anchors:
            yield f"  at {', '.join(result.anchors)}"
        if result.note:
            yield f"  note: {result.note}"
        if explain:
            parts = "".join(
                f", {name} {value:.2f}" for name, value in result.explain.items() if value is not None
            )
            yield f"  score {result.score:.2f}, confidence {result.confidence:.2f}{parts}"
    for entry in found.withheld:
        yield Styled(f"Withheld {short_id(entry.id)}: {entry.reason}.", "red")
    if found.withheld:
        yield "`moorline get ID` shows a withheld memory beside the change in its code."
    elif not found.results:
        yield "Nothing found."


@command()
@click.argument("id")
def get(project: Project, id: str) -> Reply:
    """Show one memory. A stale one is marked, with the change in its code."""
    shown = project.memory.get(id)
    return Reply(shown, _shown(shown, project.actor.is_person))


def _shown(shown: Shown, for_person: bool) -> Iterator[str | Styled]:
    warning = "STALE, do not rely on it" if shown.verdict == STALE else shown.verdict
    yield Styled(f"{warning}: {shown.reason}" if shown.reason else warning, _COLOURS[shown.verdict])
    checks = given if isinstance(given := shown.fields.get("verified"), list) else [given]
    facts = {
        "id": shown.id,
        "title": shown.title,
        "type": f"{shown.type}, {shown.tier}, {shown.status}",
        "tags": ", ".join(shown.tags),
        "anchors": ", ".join(shown.anchors),
        "written": f"{shown.created} by {shown.author}" if shown.author else shown.created,
        "verified": ", ".join(f"{c.get('at')} by {c.get('by')}" for c in checks if isinstance(c, dict)),
        "file": shown.path,
    }
    yield from table((name, value) for name, value in facts.items() if value)
    yield from ("", shown.text)
    for evidence in shown.evidence:
        yield from ("", f"{evidence.ref} {evidence.reason}", *diff_lines(evidence.diff))
    if shown.token:
        verify = f"moorline verify {short_id(shown.id)}" + ("" if for_person else f" --token {shown.token}")
        if renamed := {item.ref: item.likely_at for item in shown.evidence if item.likely_at}:
            verify += "".join(f" --anchor {shlex.quote(renamed.get(ref, ref))}" for ref in shown.anchors)
        yield f"\nStill true: {verify}\nNow different: add --text 'what is true'. No longer needed: moorline forget."


def diff_lines(diff: str) -> Iterator[str | Styled]:
    for line in diff.splitlines():
        colour = {"+": "green", "-": "red"}.get(line[:1])
        yield Styled(line, colour) if colour else line


@command()
@_filters
@click.option("--status", help=f"Only this status: {', '.join(STATUSES)} (superseded).")
@click.option("--verdict", help=f"Only this verdict: {', '.join(VERDICTS)}.")
@click.option("--limit", type=int, help="Most memories.")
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
