"""`shared`: rules, skills and knowledge from another git repository."""

from collections.abc import Iterator
from typing import Any

import click

from moorline.cli.common import Reply, Styled, command, counted, group
from moorline.project import Project
from moorline.shared.shared import SourceUpdate

shared = group("shared", "Take rules, skills and knowledge from another git repository.")
_EXCLUDE = click.option("--exclude", multiple=True, metavar="ITEM", help="Leave this item out. Repeatable.")
_FORCE = click.option("--force", is_flag=True, help="Discard hand edits to the copy.")


@command(parent=shared)
@click.argument("url")
@click.option("--rev", required=True, help="The branch, tag or commit to copy.")
@click.option("--name", help="The source's name here. By default, the repository's name.")
@_EXCLUDE
def add(project: Project, url: str, **options: Any) -> Reply:
    """Copy a repository's rules, skills and knowledge into this project."""
    added = project.shared.add(url, **options)
    return Reply(
        added, [*_update_lines(added), "Commit the result. Clones and CI then need no network for it."]
    )


@command(parent=shared)
@click.argument("name", required=False)
@click.option("--rev", help="Follow this branch, tag or commit from now on.")
@_EXCLUDE
@click.option("--include", multiple=True, metavar="ITEM", help="Take back an excluded item. Repeatable.")
@_FORCE
def update(project: Project, name: str | None, **options: Any) -> Reply:
    """Copy one source, or all of them, again."""
    updates = project.shared.update(name, **options)
    lines = [line for each in updates for line in _update_lines(each)] or ["No shared sources."]
    return Reply({"sources": updates}, lines, ok=not any(each.error for each in updates))


@command("list", parent=shared)
def list_(project: Project) -> Reply:
    """List the sources, the age of their pins, and their items."""
    sources = project.shared.list()
    lines = []
    for source in sources:
        age = counted(source.age_days, "day")
        lines.append(f"{source.name}: {source.url} at {source.rev} ({source.commit[:10]}, {age} old)")
        notes = dict.fromkeys(source.items, "") | dict.fromkeys(source.exclude, " (excluded)")
        notes |= {edit.item: f" ({edit.change} by hand)" for edit in source.edits}
        lines += [f"  {item}{note}" for item, note in sorted(notes.items())]
    return Reply({"sources": sources}, lines or ["No shared sources."])


@command(parent=shared)
@click.argument("name")
@_FORCE
def remove(project: Project, name: str, force: bool) -> Reply:
    """Delete a source's copy and its pin."""
    removed = project.shared.remove(name, force=force)
    return Reply(
        removed, [f"Removed {name} and its {counted(len(removed.changes), 'item')}.", *removed.warnings]
    )


def _update_lines(update: SourceUpdate) -> Iterator[str | Styled]:
    if update.error:
        yield Styled(f"{update.name}: {update.error}", "red")
        return
    yield f"{update.name} is at {update.commit[:10]}: {counted(len(update.changes), 'change')}."
    for change in update.changes:
        guard = ", with its guard" if change.changes_guard else ""
        yield f"  {change.change} {change.item}{guard}: {change.title}"
    if update.skipped:
        yield f"  Not copied: {counted(len(update.skipped), 'memory', 'memories')}, such as {update.skipped[0]}."
    yield from (Styled(warning, "yellow") for warning in update.warnings)
