"""`moorline arch`: the import graph, its policy, change contracts and reuse."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from moorline.cli.common import Reply, command, counted, group, progress_bar, table
from moorline.cli.findings import JSON_FORMATS, finding_lines, findings_format

if TYPE_CHECKING:
    from moorline.architecture.mapping import ImportMap
    from moorline.architecture.report import ArchitectureReport
    from moorline.project import Project

_MAX_SHOWN = 20

arch = group("arch", "Map the imports, and keep them within a policy.")
exception = group("exception", "Turn a rule off for some files, until a date.")
contract = group("contract", "Limit what one task may change in this worktree.")
arch.add_command(exception)
arch.add_command(contract)


def _section(title: str, items: Sequence[str]) -> Iterator[str]:
    """Yield a title and the first items, or nothing if there are none."""
    if items:
        yield f"{title} ({len(items)}):"
        yield from (f"  {item}" for item in items[:_MAX_SHOWN])
    if len(items) > _MAX_SHOWN:
        yield f"  and {len(items) - _MAX_SHOWN} more, which --json lists"


@command(parent=arch)
@click.option(
    "--format", "style", type=click.Choice(["text", "mermaid"], case_sensitive=False), default="text"
)
@click.option("--depth", type=click.IntRange(min=1), help="Group files by this many folder levels.")
def map_(project: Project, style: str, depth: int | None) -> Reply:
    """Show what imports what. --json lists every import with its line."""
    from moorline.architecture.mapping import mermaid

    with progress_bar("Reading imports") as progress:
        found = project.architecture.map(progress)
    return Reply(found, mermaid(found, depth) if style == "mermaid" else _map_lines(found, depth))


def _map_lines(found: ImportMap, depth: int | None) -> Iterator[str]:
    from moorline.architecture.mapping import folder_summaries

    for folder in folder_summaries(found, depth):
        yield f"{folder.path or '.'} ({counted(folder.files, 'file')})"
        yield from (f"  -> {other or '.'} ({count})" for other, count in folder.imports.items())
    yield from _section("External packages", [f"{name} ({count})" for name, count in found.packages.items()])
    if found.standard:
        yield f"Standard library: {counted(len(found.standard), 'module')}"
    yield from _section(
        "Unresolved imports", [f"{path}:{line} {spec}" for path, line, spec in found.unresolved]
    )
    yield from _section("Unparsable files", found.unparsable)
    yield from found.notes
    yield (
        f"{counted(len(found.files), 'file')}, {counted(len(found.edges), 'import')} between them, "
        f"{len(found.unresolved)} unresolved, {len(found.unparsable)} unparsable."
    )


@command(parent=arch)
@click.option("--dry-run", is_flag=True, help="Print the draft, and write nothing.")
def init(project: Project, dry_run: bool) -> Reply:
    """Draft a policy from the imports as they are."""
    with progress_bar("Reading imports") as progress:
        draft = project.architecture.init(dry_run=dry_run, progress=progress)
    written = (
        f"Wrote {draft.path}. Take out the imports that you do not want, then run `moorline arch check`."
    )
    return Reply(draft, [draft.text.rstrip() if dry_run else written])


@command(parent=arch)
def validate(project: Project) -> Reply:
    """Explain mistakes in the policy, and patterns that match nothing."""
    result = project.architecture.validate()
    verdict = ["The policy is valid."] if result.ok else []
    return Reply(result, [*finding_lines(result.findings, "text"), *verdict], result.ok)


@command(parent=arch)
@click.option("--base", metavar="REF", help="Check the change since REF, against REF's policy.")
@click.option("--staged", is_flag=True, help="Check the staged files.")
@click.option("--strict", is_flag=True, help="Fail on a broken rule, whatever the policy's mode.")
@findings_format
def check(project: Project, base: str | None, staged: bool, strict: bool, format: str) -> Reply:
    """Check the imports against the policy, and the change against its contract."""
    with progress_bar("Reading imports") as progress:
        report = project.architecture.check(base, strict=strict, staged=staged, progress=progress)
    summary = [] if format in JSON_FORMATS else _summary_lines(report)
    return Reply(report, [*finding_lines(report.findings, format), *summary], report.ok)


def _summary_lines(report: ArchitectureReport) -> list[str]:
    counts = {
        "unresolved": report.unresolved,
        "unparsable": report.unparsable,
        "in the baseline": report.baselined,
        "excepted": report.excepted,
        "fixed": report.fixed,
    }
    extra = "".join(f", {count} {label}" for label, count in counts.items() if count)
    mode = "review mode, where broken rules only warn" if report.mode == "review" else "strict mode"
    verdict = f"Passed in {mode}" if report.ok else "Failed"
    checked = f"{counted(report.files, 'file')}, {counted(report.imports, 'import')} with external ones"
    return [*report.notes, f"{verdict}: {checked}{extra}."]


@command(parent=arch)
@click.option("--prune", is_flag=True, help="Only drop the entries that are fixed.")
def baseline(project: Project, prune: bool) -> Reply:
    """Record today's violations, so that only new ones count."""
    with progress_bar("Reading imports") as progress:
        done = project.architecture.baseline(prune=prune, progress=progress)
    entries = counted(done.entries, "entry", "entries")
    return Reply(done, [f"Wrote {done.path}: {entries}, {done.added} added, {done.fixed} fixed."])


@command(parent=exception)
@click.argument("rule")
@click.argument("paths", nargs=-1, required=True)
@click.option("--to", multiple=True, metavar="GLOB", help="Only imports of these files or packages.")
@click.option("--reason", required=True, help="Why the rule cannot hold here.")
@click.option("--expires", required=True, metavar="WHEN", help="A date, or a time from now such as 30d.")
@click.option("--owner", help="Who will remove it. By default you.")
def add(project: Project, rule: str, paths: Sequence[str], **details: Any) -> Reply:
    """Turn off RULE, as findings name it, for the files that match PATHS."""
    added = project.architecture.exceptions.add(rule, paths, **details)
    return Reply(added, [f"Added exception {added.id}, which holds through {added.expires}."])


@command(parent=exception)
def list_(project: Project) -> Reply:
    """List the exceptions."""
    found = project.architecture.exceptions.list()
    rows = [
        (
            entry.id,
            entry.rule,
            " -> ".join(", ".join(side) for side in (entry.paths, entry.to) if side),
            f"{'expired' if entry.expired else 'until'} {entry.expires}",
            entry.owner,
            entry.reason,
        )
        for entry in found
    ]
    return Reply({"exceptions": found}, table(rows) or ["There are no exceptions."])


@command(parent=exception)
@click.argument("id")
def revoke(project: Project, id: str) -> Reply:
    """Remove an exception."""
    revoked = project.architecture.exceptions.revoke(id)
    return Reply(revoked, [f"Revoked exception {revoked.id} to {revoked.rule}."])


@command(parent=contract)
@click.argument("task")
@click.option("--owner", help="Who is responsible for the task. By default you.")
@click.option("--allow", multiple=True, metavar="GLOB", help="Files that may change. By default all.")
@click.option("--forbid", multiple=True, metavar="GLOB", help="Files that must not change.")
@click.option("--expect", multiple=True, metavar="GLOB", help="Files that must change.")
@click.option("--dependency", multiple=True, metavar="NAME", help="The only packages that may be added.")
@click.option("--no-dependencies", is_flag=True, help="No package may be added.")
@click.option("--test", "tests", multiple=True, metavar="TEST", help="A path, path::name, or a test's words.")
@click.option("--replace", is_flag=True, help="Replace the active contract.")
def start(
    project: Project, task: str, dependency: Sequence[str], no_dependencies: bool, **options: Any
) -> Reply:
    """Start a contract for TASK. Options that take a value can be repeated."""
    if dependency and no_dependencies:
        raise click.UsageError("Give --dependency or --no-dependencies, not both.")
    started = project.contracts.start(
        task, dependencies=dependency or ([] if no_dependencies else None), **options
    )
    return Reply(started, started.lines())


@command(parent=contract)
def show(project: Project) -> Reply:
    """Show the active contract."""
    active = project.contracts.show()
    return Reply({"contract": active}, active.lines() if active else ["This worktree has no contract."])


@command(parent=contract)
def close(project: Project) -> Reply:
    """End the contract. Exits with 1 if the work does not meet it."""
    closed = project.contracts.close()
    verdict = "Closed the contract, which was not met." if closed.findings else "Closed the contract."
    return Reply(closed, [*finding_lines(closed.findings, "text"), verdict], not closed.findings)


@command(parent=arch)
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=int, default=10, show_default=True)
def reuse(project: Project, query: Sequence[str], limit: int) -> Reply:
    """Find code that already does what QUERY names or describes."""
    with progress_bar("Indexing symbols") as progress:
        found = project.reuse.find(" ".join(query), limit, progress=progress)
    lines = [
        line
        for match in found.results
        for line in (f"{match.path}:{match.line}  {match.name}", f"  {match.signature}", f"  {match.doc}")
        if line.strip()
    ]
    return Reply(found, lines or ["Nothing like it was found."])


@command(parent=arch)
@click.argument("path")
def impact(project: Project, path: str) -> Reply:
    """List what depends on PATH, the tests to run and the memories at stake."""
    with progress_bar("Reading imports") as progress:
        found = project.gate.impact(path, progress)
    dependants = [
        file.path if file.distance == 1 else f"{file.path} (through {file.via})" for file in found.dependants
    ]
    lines = [
        *(_section("Dependants", dependants) if dependants else [f"No source file imports {found.path}."]),
        *_section("Tests", found.tests),
        *_section("Memories at stake", [f"{memory.id}  {memory.title}" for memory in found.memories]),
        *([f"Stale already: {found.withheld}. See `moorline check`."] if found.withheld else []),
    ]
    return Reply(found, lines)
