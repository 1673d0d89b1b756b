"""`init`, `sync` and `uninstall`."""

from collections.abc import Iterator
from pathlib import Path

import click

from moorline.agents.registry import client_names
from moorline.agents.wiring import Wired
from moorline.cli.common import (
    Reply,
    Styled,
    command,
    counted,
    progress_bar,
    project_folder,
    show,
    wants_json,
)
from moorline.core.settings_schema import TRUST_LEVELS
from moorline.project import Project

_DIFF_COLOURS = {"+": "green", "-": "red"}
_dry_run = click.option("--dry-run", is_flag=True, help="Show the changes as a diff, and write nothing.")
_global = click.option("--global", "global_", is_flag=True, help="Also change files outside the repository.")


@command()
@click.option(
    "--agents",
    "--agent",
    multiple=True,
    metavar="NAMES",
    help=f"Any of {', '.join(client_names())}; or none.",
)
@click.option("--trust", metavar="LEVEL", help=f"What they may write: {', '.join(TRUST_LEVELS)} (default).")
@_global
@_dry_run
def init(project: Project, agents: tuple[str, ...], trust: str | None, global_: bool, dry_run: bool) -> Reply:
    """Set up this repository and wire its agents: those named, or else those found in use."""
    if Path(project_folder()).resolve() != project.root:
        notice = f"This sets up the whole repository, {project.root}, and not only this folder."
        show([Styled(notice, "yellow")], err=wants_json())
    wired = project.wiring.init(agents or None, trust=trust, global_=global_, dry_run=dry_run)
    if dry_run:
        return Reply(wired, [*_changes(wired), *_left_to_user(wired)], not wired.skipped)
    if not wants_json():
        show(_changes(wired))  # Before the slow part.
    with progress_bar("Indexing") as progress:
        indexed = project.memory.index(progress, show_download=not wants_json())
    lines: list[str | Styled] = [
        f"Wired: {', '.join(wired.clients) or 'no agent'}.",
        f"Indexed {counted(indexed.symbols, 'symbol')} in {counted(indexed.files, 'file')}. {indexed.search}",
    ]
    lines += _left_to_user(wired)
    if not indexed.memories:
        lines.append("Next: `moorline learn` proposes first memories from this repository and its history.")
    return Reply({**wired._asdict(), "index": indexed}, lines, not wired.skipped)


@command()
@click.option("--import", "import_", is_flag=True, help="Propose the rules in hand-written FILES, or in all.")
@_dry_run
@click.argument("files", nargs=-1)
def sync(project: Project, import_: bool, dry_run: bool, files: tuple[str, ...]) -> Reply:
    """Compile the approved rules and skills into each agent's own files."""
    if not import_:
        if files:
            raise click.UsageError("Files are named only with --import.")
        wired = project.wiring.sync(dry_run=dry_run)
        return Reply(wired, [*_changes(wired), *_left_to_user(wired)], not wired.skipped)
    imported = project.wiring.import_instructions(files, dry_run=dry_run)
    lines = [f"{each.path}:{each.line}  {' '.join(each.text.split())[:80]}" for each in imported]
    if imported and not dry_run:
        lines.append(f"Proposed {len(imported)}. Review them in `moorline inbox`, then delete the originals.")
    return Reply({"proposals": imported}, lines or ["No new instructions were found."])


@command()
@click.option("--agents", "--agent", multiple=True, metavar="NAMES", help="Take out only these agents.")
@_global
@_dry_run
def uninstall(project: Project, agents: tuple[str, ...], global_: bool, dry_run: bool) -> Reply:
    """Take out what `init` wrote. The memories stay."""
    wired = project.wiring.uninstall(agents or None, global_=global_, dry_run=dry_run)
    kept = ["Memories, rules and runs are kept."] if wired.changes and not agents else []
    return Reply(wired, [*_changes(wired), *kept, *_left_to_user(wired)], not wired.skipped)


def _changes(wired: Wired) -> Iterator[str | Styled]:
    for change in wired.changes:
        yield f"{'would be ' if wired.dry_run else ''}{change.action}  {change.path}"
        for line in change.diff.splitlines() if wired.dry_run else ():
            yield Styled(line, _DIFF_COLOURS[line[0]]) if line[:1] in _DIFF_COLOURS else line
    if not wired.changes:
        yield "Nothing to change."


def _left_to_user(wired: Wired) -> Iterator[str | Styled]:
    yield from (Styled(f"Left {each.path} alone: {each.reason}", "red") for each in wired.skipped)
    yield from (Styled(line, "yellow") for line in wired.left_out)
    if wired.steps:
        yield "Left for you to do:"
        yield from (f"  - {step}" for step in wired.steps)
