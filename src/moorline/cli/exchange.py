"""`import`, `export` and `okf validate`."""

from collections.abc import Iterator
from typing import Any

import click

from moorline.base.redaction import describe
from moorline.cli.common import Reply, Styled, command, counted, group, table
from moorline.cli.findings import finding_lines
from moorline.exchange.exchange import EXPORTS, IMPORTERS
from moorline.exchange.restore import REMOVED
from moorline.exchange.values import Imported, ImportOutcome, LeftOut
from moorline.memory.settling import MANY_STALE
from moorline.memory.verdicts import STALE
from moorline.project import Project

_MAX_LISTED = 10
_MAX_REMOVED = 20
_MAX_NAMED = 3


@command()
@click.argument("path")
@click.option("--inspect", is_flag=True, help="Show what would be imported, and change nothing.")
@click.option("--to", default="inbox", metavar="inbox|memory", help="By default the inbox.")
@click.option("--format", metavar="FORMAT", help=f"Detected by default: {', '.join(IMPORTERS)}.")
@click.option(
    "--replace", is_flag=True, help="Put a backup in place of all that is here, after backing that up."
)
def import_(project: Project, path: str, **options: Any) -> Reply:
    """Bring in a bundle, a wiki, a backup, or another tool's memory."""
    project.code.keep_more_trees()
    done = project.exchange.import_(path, **options)
    return Reply(done, _import_lines(done))


def _import_lines(done: Imported) -> Iterator[str | Styled]:
    # Items that instruct or restrain agents are never cut from the list.
    binding = [item for item in done.items if item.standing or item.guard]
    others = [item for item in done.items if not (item.standing or item.guard)]
    others.sort(key=lambda item: item.note != REMOVED)
    is_long = len(others) > _MAX_LISTED and not done.inspected
    # A summary stands for a long list, but what a restore removes is still named.
    removed = [item for item in others if item.note == REMOVED]
    shown = removed[:_MAX_REMOVED] if is_long else others
    yield from table((item.type, item.tier, item.title, item.note) for item in shown)
    if len(shown) < len(removed):
        yield f"and {len(removed) - len(shown):,} more removed"
    if binding:
        yield Styled("These become instructions or guards for your agents:", "yellow")
        yield from (Styled(line, "yellow") for item in binding for line in _binding_lines(item))
    yield from left_out_lines(done.left_out, done.inspected)
    yield from describe(done.redactions)
    verb = "Would import" if done.inspected else "Imported"
    place = "the inbox" if done.to == "inbox" else "memory"
    yield f"{verb} {counted(len(done.items), 'item')} from {done.format} to {place}; {done.known:,} here already."
    stale = sum(item.verdict == STALE for item in done.items)
    if stale:
        hint = " Once they are committed, `moorline reverify --agent NAME` settles them."
        withheld = f"Withheld, because their code has changed since they were written: {stale:,}."
        yield withheld + (hint if stale >= MANY_STALE else "")
    if done.backup:
        yield f"What was here is in {done.backup}."
    elif done.items and done.to == "inbox" and not done.inspected:
        yield "Next: moorline inbox, or moorline approve --all."


def _binding_lines(item: ImportOutcome) -> Iterator[str]:
    yield f"  {item.type} ({item.tier}): {item.title}" + (f" [{item.note}]" if item.note else "")
    yield from (f"    guard, {check}: {', '.join(values)}" for check, values in (item.guard or {}).items())


def left_out_lines(left_out: list[LeftOut], every: bool) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for one in left_out:
        names.setdefault(one.reason, []).append(one.name)
    for reason, alike in names.items():
        named = ", ".join(alike) if every or len(alike) <= _MAX_NAMED else counted(len(alike), "item")
        yield f"Left out {named}: {reason}."


@command()
@click.argument("path")
@click.option("--format", default="backup", metavar="|".join(EXPORTS), help="By default a backup.")
@click.option("--dry-run", is_flag=True, help="List the files, and write none.")
@click.option("--private", is_flag=True, help="Put private memories in an OKF bundle too.")
@click.option("--no-observations", is_flag=True, help="Leave session logs and observations out of a backup.")
def export(project: Project, path: str, no_observations: bool, **options: Any) -> Reply:
    """Write a backup file, an OKF bundle or a wiki. A PATH that ends in .zip, .tar or .tgz is an archive."""
    done = project.exchange.export(path, observations=not no_observations, **options)
    kept = f"; {done.unchanged:,} there already" if done.unchanged else ""
    verb = "Would write" if done.dry_run else "Wrote"
    lines = [
        *(done.files if done.dry_run else ()),
        *left_out_lines(done.left_out, done.dry_run),
        *describe(done.redactions),
    ]
    lines.append(f"{verb} {counted(len(done.files), 'file')} to {done.path}{kept}.")
    if options["private"] or done.format == "backup":
        lines.append("It holds private memory, so do not commit or share it.")
    return Reply(done, lines)


okf = group("okf", "Work with Open Knowledge Format bundles.")


@command(parent=okf)
@click.argument("path", required=False)
def validate(project: Project, path: str | None) -> Reply:
    """Check a folder, zip or tar file against OKF 0.2; by default this project's memory."""
    found = project.exchange.validate(path)
    lines = finding_lines(found.findings, "text")
    verdict = "conformant" if found.ok else "not conformant"
    return Reply(found, [*lines, f"{counted(found.concepts, 'concept')}: {verdict}."], found.ok)
