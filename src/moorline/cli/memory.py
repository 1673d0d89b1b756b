"""Writing memory: `remember`, `edit`, `verify`, `forget`, `promote`, `consolidate` and `index`."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from moorline.base.errors import Refused
from moorline.base.redaction import Redaction, describe
from moorline.cli.common import Reply, Styled, command, counted, edited, progress_bar, show, text_or_input
from moorline.memory.model import DRAFT, FACTS, KNOWLEDGE, TYPES, short_id
from moorline.memory.results import Saved
from moorline.memory.store import FORGOTTEN, PROPOSED
from moorline.memory.verdicts import STALE
from moorline.project import Project

_ANCHOR_HELP = "Code it describes: path::Name, Name, path:10-20, path or folder/. Repeatable."
_DESCRIPTION_HELP = "A summary for recall to show in place of the text. An empty one removes it."

version_option = click.option(
    "--version", help="The version that you were shown. Refuse if it has changed since."
)


def _claim_options(function: Callable[..., Reply]) -> Callable[..., Reply]:
    """Add the options that say what a claim depends on besides its anchors."""
    options = (
        click.option(
            "--absent", multiple=True, metavar="NAME_OR_PATH", help="Stale once this exists. Repeatable."
        ),
        click.option(
            "--users",
            multiple=True,
            metavar="SYMBOL",
            help="Stale once other non-test files use this. Repeatable.",
        ),
        click.option(
            "--proof", multiple=True, metavar="TEST", help="A test that shows it, given like an anchor."
        ),
        click.option("--until", metavar="DATE", help="Stale from this day on."),
    )
    for option in reversed(options):
        function = option(function)
    return function


def notice_lines(redactions: Sequence[Redaction], warnings: Sequence[str]) -> list[Styled]:
    """Return the lines that say what was taken out of a text, and what to look at next."""
    return [Styled(f"  {line}", "yellow") for line in (*describe(redactions), *warnings)]


def saved_reply(saved: Saved, done: str) -> Reply:
    """Describe a write. `done` is its verb in the past tense, such as "Saved"."""
    return Reply(saved, _saved_lines(saved, done))


def _saved_lines(saved: Saved, done: str) -> Iterator[str | Styled]:
    if saved.status == PROPOSED:
        yield f"Proposed {saved.id}. It takes effect once a person approves it."
    else:
        verb = "Already there:" if saved.existed else done
        yield f"{verb} {saved.id} as a draft" if saved.status == DRAFT else f"{verb} {saved.id}"
    yield from notice_lines(saved.redactions, saved.warnings)
    if done == "Forgot":
        yield from (f"  Restored {id}, which it had superseded." for id in saved.restored)
        return
    yield from (f"  anchored to {ref}" for ref in saved.anchors)
    yield from (f"  depends on {assumption}" for assumption in saved.depends_on)
    yield from (f"  proved by {ref}" for ref in saved.proof)
    if saved.verdict == STALE:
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
@_claim_options
def remember(
    project: Project, text: str | None, type: str | None, file: Path | None, **options: Any
) -> Reply:
    """Save what you learned. What it mentions is checked too. TEXT may be - for standard input."""
    if file:
        if type not in (None, "document"):
            raise click.UsageError(
                "--file saves a document. For another type, give the text, or - and a pipe."
            )
        claim_options = [options.pop(name) for name in ("absent", "users", "proof", "until")]
        if any(claim_options):
            raise click.UsageError(
                "A document is a copy of a file. It takes no --absent, --users, --proof or --until."
            )
        return saved_reply(project.documents.remember_file(file.absolute(), summary=text, **options), "Saved")
    if text is None:
        raise click.UsageError("Give the text to remember.")
    type = type or "fact"
    saved = project.memory.remember(text_or_input(text), type=type, **options)
    headline, *details = _saved_lines(saved, "Saved")
    is_checked = saved.anchors or saved.depends_on
    if not is_checked and type.lower() in FACTS and (options["tier"] or "").lower() != KNOWLEDGE:
        hint = "Run this again with one of:" if saved.choices else "Add --anchor path::name."
        details = [
            f"  not anchored, so no change in the code will withhold it. {hint}",
            *(f"    --anchor {ref}" for ref in saved.choices),
            *details,
        ]
    elif saved.choices:
        details += [
            "  several symbols have a name in the text. If it is about one of them, run this again with:",
            *(f"    --anchor {ref}" for ref in saved.choices),
        ]
    return Reply(saved, [headline, *details])


@command()
@click.argument("id")
@click.argument("new_text", metavar="[TEXT]", required=False)
@click.option("--text", help="The new text, or - for standard input.")
@click.option("--title")
@click.option("--description", help=_DESCRIPTION_HELP)
@click.option("--type")
@click.option("--tag", "tags", multiple=True, help="Replaces its tags. Repeatable.")
@click.option("--anchor", "anchors", multiple=True, metavar="REF", help="Replaces its anchors. Repeatable.")
@click.option("--importance", type=float, help="From 0 to 1.")
@click.option("--reason", help="Why, for the reviewer.")
@_claim_options
@version_option
def edit(project: Project, id: str, new_text: str | None, text: str | None, **options: Any) -> Reply:
    """Change a memory. With nothing else given, its text opens in your editor."""
    changes = {name: value for name, value in options.items() if value not in (None, ())}
    given = new_text if text is None else text
    if given is not None:
        changes["text"] = text_or_input(given)
    if not changes and sys.stdin.isatty():
        return saved_reply(_edit_in_editor(project, id), "Edited")
    return saved_reply(project.memory.edit(id, **changes), "Edited")


def _edit_in_editor(project: Project, id: str) -> Saved:
    """Save what the person types, unless the memory has changed meanwhile. Text that is refused is printed."""
    shown = project.memory.get(id)
    text = edited(shown.text)
    try:
        return project.memory.edit(id, text=text, version=shown.version)
    except Refused:
        show(["Your text was not saved:", text], err=True)
        raise


@command()
@click.argument("id", required=False)
@click.option("--text", help="What is true now, or - for standard input.")
@click.option("--title", help="A new title. One that was cut from the text follows the text by itself.")
@click.option("--description", help=_DESCRIPTION_HELP)
@click.option("--anchor", "anchors", multiple=True, metavar="REF", help="Replaces its anchors. Repeatable.")
@click.option("--token", help="From `moorline get`. Agents need it.")
@click.option("--path", help="In place of ID: all in doubt about this file or folder.")
@click.option("--all", "everything", is_flag=True, help="In place of ID: all that are stale or suspect.")
@click.option(
    "--decisions",
    metavar="JSON",
    help="In place of ID: a list of objects with id, token, and perhaps text, anchors, or forget and reason. "
    "May be - for standard input.",
)
@_claim_options
@version_option
def verify(
    project: Project,
    id: str | None,
    path: str | None,
    everything: bool,
    decisions: str | None,
    **options: Any,
) -> Reply:
    """Confirm that a memory is true of today's code."""
    given = {name: value for name, value in options.items() if value not in (None, ())}
    ways = [way for way in (id, path or everything, decisions) if way]
    if len(ways) != 1 or (given and not id):
        raise click.UsageError("Give one memory's ID, or else --path, --all or --decisions alone.")
    if decisions:
        return _settle(project, text_or_input(decisions))
    if not id:
        return _verify_in_bulk(project, path)
    if "text" in given:
        given["text"] = text_or_input(given["text"])
    return saved_reply(project.memory.verify(id, **given), "Verified")


def _settle(project: Project, decisions: str) -> Reply:
    try:
        parsed = json.loads(decisions)
    except (ValueError, RecursionError) as error:
        raise Refused(f"The decisions are not JSON: {error}.") from None
    settled = project.memory.settle(parsed)
    lines: list[str | Styled] = []
    for each in settled:
        if each.saved:
            lines += _saved_lines(each.saved, "Forgot" if each.saved.status == FORGOTTEN else "Verified")
        else:
            lines.append(Styled(f"Not settled, {each.id}: {each.refused}", "red"))
    return Reply({"settled": settled}, lines, ok=not any(each.refused for each in settled))


def _verify_in_bulk(project: Project, path: str | None) -> Reply:
    groups = project.memory.verify_all(path)
    lines = []
    for group in groups:
        lines.append(f"{group.reason}:")
        lines += [f"  {'left stale' if group.refused else 'verified'} {id}" for id in group.ids]
        if group.refused:
            lines.append(f"  {group.refused}")
    all_verified = not any(group.refused for group in groups)
    return Reply({"groups": groups}, lines or ["Nothing is in doubt."], ok=all_verified)


@command()
@click.argument("id")
@click.option("--reason", default="", help="Why, for the reviewer and the audit log.")
@version_option
def forget(project: Project, id: str, reason: str, version: str | None) -> Reply:
    """Delete a memory. Forgetting a draft brings back what it superseded."""
    return saved_reply(project.memory.forget(id, reason, version=version), "Forgot")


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
    expired = counted(len(found.expired), "expired memory", "expired memories")
    lines = [f"Would drop {expired}." if dry_run else f"Dropped {expired}."]
    for candidate in found.candidates:
        uses = counted(candidate.uses, "time")
        lines.append(f"Worth promoting, used {uses}: {short_id(candidate.id)} {candidate.title}")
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
