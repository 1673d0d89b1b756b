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
from moorline.project import Project

_MAX_SHOWN = 20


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
    done = project.exchange.import_(path, **options)
    return Reply(done, _import_lines(done))


def _import_lines(done: Imported) -> Iterator[str | Styled]:
    # Items that instruct or restrain agents are never cut from the list.
    binding = [item for item in done.items if item.standing or item.guard]
    others = [item for item in done.items if not (item.standing or item.guard)]
    others.sort(key=lambda item: item.note != REMOVED)
    shown = others if done.inspected else others[:_MAX_SHOWN]
    yield from table((item.type, item.tier, item.title, item.note) for item in shown)
    if len(shown) < len(others):
        yield f"and {len(others) - len(shown):,} more"
    if binding:
        yield Styled("These become instructions or guards for your agents:", "yellow")
        yield from (Styled(line, "yellow") for item in binding for line in _binding_lines(item))
    yield from _left_out(done.left_out, done.inspected)
    yield from describe(done.redactions)
    verb = "Would import" if done.inspected else "Imported"
    place = "the inbox" if done.to == "inbox" else "memory"
    yield f"{verb} {counted(len(done.items), 'item')} from {done.format} to {place}; {done.known:,} here already."
    if done.backup:
        yield f"What was here is in {done.backup}."
    elif done.items and done.to == "inbox" and not done.inspected:
        yield "Next: moorline inbox, or moorline approve --all."


def _binding_lines(item: ImportOutcome) -> Iterator[str]:
    yield f"  {item.type} ({item.tier}): {item.title}" + (f" [{item.note}]" if item.note else "")
    yield from (f"    guard, {check}: {', '.join(values)}" for check, values in (item.guard or {}).items())


def _left_out(left_out: list[LeftOut], every: bool) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for one in left_out:
        names.setdefault(one.reason, []).append(one.name)
    for reason, alike in names.items():
        shown = alike if every else alike[:_MAX_SHOWN]
        more = f" and {len(alike) - len(shown):,} more" if len(shown) < len(alike) else ""
        yield f"Left out {', '.join(shown)}{more}: {reason}."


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
        *_left_out(done.left_out, done.dry_run),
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
