"""Writing memory: `remember`, `edit`, `verify`, `forget`, `promote`, `consolidate` and `index`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from moorline.cli.common import Reply, Styled, command, counted, edited, progress_bar, text_or_input
from moorline.memory.model import FACTS, KNOWLEDGE, TYPES, short_id
from moorline.memory.results import Saved
from moorline.project import Project

_ANCHOR_HELP = "Code it describes: path::Name, Name, path:10-20, path or folder/. Repeatable."


def saved_reply(saved: Saved, done: str) -> Reply:
    return Reply(saved, _saved_lines(saved, done))


def _saved_lines(saved: Saved, done: str) -> Iterator[str | Styled]:
    if saved.status == "proposed":
        yield f"Proposed {saved.id}. It takes effect once a person approves it."
    else:
        yield f"{'Already there:' if saved.existed else done} {saved.id}{' as a draft' * (saved.status == 'draft')}"
    if done == "Forgot":
        return
    yield from (f"  anchored to {ref}" for ref in saved.anchors)
    if saved.verdict == "stale":
        yield Styled(
            f"  It is stale. If it is true of today's code: moorline verify {short_id(saved.id)}", "red"
        )
    for similar in saved.similar:
        yield Styled(f"  Close to {similar.id} ({similar.verdict}) {similar.title}".rstrip(), "yellow")
    if saved.similar:
        yield "  If this replaces it, run this again with --supersedes ID."


@command()
@click.argument("text", required=False)
@click.option("--type", help=f"One of {', '.join(TYPES)}. The default is fact.")
@click.option("--anchor", "anchors", multiple=True, metavar="REF", help=_ANCHOR_HELP)
@click.option("--title", help="By default, the first sentence.")
@click.option(
    "--tier", help="project (shared through git), private (this clone) or knowledge (all your projects)."
)
@click.option("--supersedes", multiple=True, metavar="ID", help="A memory that this one replaces.")
@click.option("--tag", "tags", multiple=True, help="Repeatable.")
@click.option("--importance", type=float, help="From 0 to 1. The default is 0.5.")
@click.option("--reason", default="", help="Why it is worth keeping, for the reviewer.")
@click.option("--file", type=Path, help="Save this file as a document, with TEXT as its summary.")
def remember(
    project: Project, text: str | None, type: str | None, file: Path | None, **options: Any
) -> Reply:
    """Save what you learned. Symbols in `backticks` are anchored too. TEXT may be - for standard input."""
    if file:
        if type not in (None, "document"):
            raise click.UsageError(
                "--file saves a document. For another type, give the text, or - and a pipe."
            )
        return saved_reply(project.documents.remember_file(file.absolute(), summary=text, **options), "Saved")
    if text is None:
        raise click.UsageError("Give the text to remember.")
    saved = project.memory.remember(text_or_input(text), type=(type := type or "fact"), **options)
    lines = list(_saved_lines(saved, "Saved"))
    if not saved.anchors and type.lower() in FACTS and (options["tier"] or "").lower() != KNOWLEDGE:
        cure = "Run this again with one of:" if saved.choices else "Add --anchor path::name."
        lines[1:1] = [
            f"  not anchored, so no change in the code will withhold it. {cure}",
            *(f"    --anchor {ref}" for ref in saved.choices),
        ]
    return Reply(saved, lines)


@command()
@click.argument("id")
@click.argument("new_text", metavar="[TEXT]", required=False)
@click.option("--text", help="The new text, or - for standard input.")
@click.option("--title")
@click.option("--type")
@click.option("--tag", "tags", multiple=True, help="Replaces its tags. Repeatable.")
@click.option("--anchor", "anchors", multiple=True, metavar="REF", help="Replaces its anchors. Repeatable.")
@click.option("--importance", type=float, help="From 0 to 1.")
@click.option("--reason", help="Why, for the reviewer.")
def edit(project: Project, id: str, new_text: str | None, text: str | None, **options: Any) -> Reply:
    """Change a memory. With nothing else given, its text opens in your editor."""
    changes = {name: value for name, value in options.items() if value not in (None, ())}
    if (given := new_text if text is None else text) is not None:
        changes["text"] = text_or_input(given)
    elif not changes and sys.stdin.isatty():
        changes["text"] = edited(project.memory.get(id).text)
    return saved_reply(project.memory.edit(id, **changes), "Edited")


@command()
@click.argument("id", required=False)
@click.option("--text", help="What is true now, or - for standard input.")
@click.option("--title", help="A new title. One that repeats dropped words is replaced anyway.")
@click.option("--anchor", "anchors", multiple=True, metavar="REF", help="Replaces its anchors. Repeatable.")
@click.option("--token", help="From `moorline get`. Agents need it.")
@click.option("--path", help="In place of ID: all in doubt about this file or folder.")
@click.option("--all", "everything", is_flag=True, help="In place of ID: all that are stale or suspect.")
def verify(
    project: Project,
    id: str | None,
    text: str | None,
    title: str | None,
    anchors: tuple[str, ...],
    token: str | None,
    path: str | None,
    everything: bool,
) -> Reply:
    """Confirm that a memory is true of today's code."""
    in_bulk = bool(path or everything)
    if bool(id) == in_bulk or (in_bulk and (text or title or anchors)):
        raise click.UsageError("Give one memory's ID, or else --path or --all alone.")
    if id:
        saved = project.memory.verify(
            id, text=text and text_or_input(text), title=title, anchors=anchors or None, token=token
        )
        return saved_reply(saved, "Verified")
    groups = project.memory.verify_all(path)
    lines = [
        line
        for group in groups
        for line in (
            f"{group.reason}:",
            *(f"  {'left stale' if group.refused else 'verified'} {id}" for id in group.ids),
            *([f"  {group.refused}"] if group.refused else []),
        )
    ]
    return Reply(
        {"groups": groups}, lines or ["Nothing is in doubt."], not any(group.refused for group in groups)
    )


@command()
@click.argument("id")
@click.option("--reason", default="", help="Why, for the reviewer and the audit log.")
def forget(project: Project, id: str, reason: str) -> Reply:
    """Delete a memory."""
    return saved_reply(project.memory.forget(id, reason), "Forgot")


@command()
@click.argument("id")
@click.option("--to", metavar="TIER", help="private, project or knowledge. By default, the next shared tier.")
@click.option("--type", help="Its lasting type. Working memory becomes a fact by default.")
def promote(project: Project, id: str, to: str | None, type: str | None) -> Reply:
    """Make working memory last, or share a project's memory with all your projects."""
    return saved_reply(project.memory.promote(id, to, type), "Promoted")


@command()
@click.option("--dry-run", is_flag=True, help="Drop nothing.")
def consolidate(project: Project, dry_run: bool) -> Reply:
    """Drop expired working memory, and list what to promote, merge or reconcile."""
    found = project.memory.consolidate(dry_run=dry_run)
    lines = [
        f"{'Would drop' if dry_run else 'Dropped'} {counted(len(found.expired), 'expired memory', 'expired memories')}."
    ]
    lines += [
        f"Worth promoting, used {counted(c.uses, 'time')}: {short_id(c.id)} {c.title}"
        for c in found.candidates
    ]
    for label, pairs in (
        ("Near duplicates", found.duplicates),
        ("Likely contradiction", found.contradictions),
    ):
        for pair in pairs:
            lines.append(f"{label}: {pair.reason}")
            lines += [f"  {short_id(id)} {title}" for id, title in zip(pair.ids, pair.titles, strict=True)]
    return Reply(found, lines)


@command()
def index(project: Project) -> Reply:
    """Index the code and all memories now. Downloads the search model the first time."""
    with progress_bar("Indexing") as progress:
        done = project.memory.index(progress, show_download=sys.stderr.isatty())
        project.reuse.embed_backlog(progress=progress)
    code = f"{counted(done.symbols, 'symbol')} in {counted(done.files, 'file')}"
    return Reply(done, [f"Indexed {code}, and {counted(done.memories, 'memory', 'memories')}.", done.search])
