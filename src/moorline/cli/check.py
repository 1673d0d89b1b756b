"""`moorline check`, and the merge driver that git calls."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from moorline.base.findings import Finding
from moorline.cli.common import Reply, Styled, command, counted
from moorline.cli.findings import JSON_FORMATS, finding_lines, findings_format
from moorline.gate.check import CheckReport, Flagged
from moorline.memory.merging import merge_files
from moorline.memory.model import short_id
from moorline.memory.settling import MANY_STALE
from moorline.memory.verdicts import UNUSABLE
from moorline.project import Project


@command()
@click.option("--base", metavar="REF", help="Check only what changed since this branch left REF.")
@click.option("--staged", is_flag=True, help="Check the files as they are staged.")
@click.option("--fix", is_flag=True, help="Record the new place of code that moved.")
@click.option("--strict", is_flag=True, help="Fail on architecture findings, whatever the policy's mode.")
@click.option("--warn-stale", is_flag=True, help="Only warn of the memories that this change makes stale.")
@click.option(
    "--summary",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Append a Markdown summary for a pull request to this file.",
)
@findings_format
def check(project: Project, format: str, warn_stale: bool, summary: Path | None, **options: Any) -> Reply:
    """Check memories, guards, architecture and instruction files against the code."""
    project.code.keep_more_trees()
    report = project.gate.check(warn_stale=warn_stale, **options)
    if summary:
        markdown = project.gate.summary(report, base=options["base"])
        with summary.open("a", encoding="utf-8") as file:
            file.write(markdown)
    return Reply(report, _lines(report, format, warn_stale), report.ok)


def _lines(report: CheckReport, format: str, warn_stale: bool) -> Iterator[str | Styled]:
    findings = [*(_as_finding(row, warn_stale) for row in report.memories), *report.findings]
    yield from finding_lines(findings, format)
    if format in JSON_FORMATS or (warn_stale and not findings):
        return
    verdicts = [row.verdict for row in report.memories]
    counts = [f"{verdicts.count(verdict)} {verdict}" for verdict in dict.fromkeys(verdicts)]
    if report.earlier:
        counts.append(f"{report.earlier} flagged before this change")
    if report.fixed:
        counts.append(f"{report.fixed} moved and recorded")
    if report.upgraded:
        counts.append(f"{report.upgraded} brought up to date")
    detail = f" ({', '.join(counts)})" if counts else ""
    others = counted(len(report.findings), "other finding")
    summary = f"{counted(report.judged, 'memory', 'memories')} checked{detail}, {others}."
    if report.ok and not report.judged:
        yield f"No memories to check yet; {others}."
    else:
        yield Styled(f"{'Passed' if report.ok else 'Failed'}: {summary}", "green" if report.ok else "red")
    if verdicts.count("stale") >= MANY_STALE:
        yield "To settle them all at once: moorline reverify --agent NAME"


def _as_finding(row: Flagged, warn_stale: bool) -> Finding:
    shown_id = short_id(row.id)
    hint = f"See the change with `moorline get {shown_id}`, then `verify` or `forget` it."
    if row.verdict == "moved":
        hint = "Record it with `moorline check --fix`."
    elif row.reason.startswith(UNUSABLE):
        hint = ""  # The reason has it, and `verify` would refuse.
    named = f'{shown_id} ("{row.title}")' if row.title else shown_id
    state = "is withheld" if row.verdict == "stale" else "is still served"
    state = "is still in force" if row.in_force else state
    severity = "error" if row.verdict == "stale" and not warn_stale else "warning"
    return Finding(row.verdict, row.path, row.line, f"Memory {named} {state}: {row.reason}.", hint, severity)


@command()
@click.argument(
    "sides", nargs=3, type=click.Path(exists=True, dir_okay=False, path_type=Path, resolve_path=True)
)
def merge_driver(project: Project, sides: tuple[Path, Path, Path]) -> Reply:
    """Merge a memory file for git: BASE OURS THEIRS."""
    clean = merge_files(project.workspace.git, *sides)
    return Reply({"clean": clean}, ok=clean)
