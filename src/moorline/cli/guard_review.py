"""The parts of `inbox` and `approve` that show and change a proposed rule's guard."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from moorline.base.errors import Refused
from moorline.cli.common import Reply, Styled, counted, project_folder
from moorline.gate.previews import GuardPreview
from moorline.project import Project
from moorline.rules.rule import CHECK_KEYS, PATH_CHECKS
from moorline.rules.typed_paths import patterns_from_root

_Function = Callable[..., Reply]

# For each check, its option and what the option takes. `approve --by` already names an author.
_OPTIONS = {
    "commands": ("--deny-command", "COMMAND"),
    "protected": ("--protect", "GLOB"),
    "needs-person": ("--needs-person", "GLOB"),
    "content": ("--forbid-content", "TEXT"),
    "text": ("--forbid-text", "TEXT"),
    "dependencies": ("--forbid-dependency", "NAME"),
    "generated": ("--generated", "GLOB"),
    "by": ("--generated-by", "COMMAND"),
    "when-changed": ("--when-changed", "GLOB"),
    "require-change": ("--require-change", "GLOB"),
}


def guard_options(function: _Function) -> _Function:
    """Add an option for each check. `take_guard_options` reads them."""
    for check, (flag, metavar) in reversed(_OPTIONS.items()):
        help = f"Sets the `{check}` of a rule's guard. Repeatable."
        function = click.option(flag, _parameter(check), multiple=True, metavar=metavar, help=help)(function)
    return function


def take_guard_options(project: Project, options: dict[str, Any]) -> dict[str, list[str]]:
    """Remove the guard's options from `options`, and return the checks that were given."""
    folder = Path(project_folder()).absolute()
    given = {check: options.pop(_parameter(check)) for check in _OPTIONS}
    return {
        check: list(
            patterns_from_root(entries, project.workspace, folder) if check in PATH_CHECKS else entries
        )
        for check, entries in given.items()
        if entries
    }


def _parameter(check: str) -> str:
    return f"guard_{check.replace('-', '_')}"


def guard_as_text(guard: dict[str, list[str]]) -> str:
    """Return a guard as lines for an editor. They are not YAML, so patterns need no quotes."""
    advice = ["# Write one `check: entry` on each line, as in `commands: pip install`."]
    advice.append(f"# The checks are: {', '.join(CHECK_KEYS)}.")
    return "\n".join(
        [*advice, *(f"{check}: {entry}" for check, entries in guard.items() for entry in entries)]
    )


def guard_from_text(text: str) -> dict[str, list[str]]:
    guard: dict[str, list[str]] = {}
    for line in map(str.strip, text.removeprefix("\ufeff").splitlines()):
        if line and not line.startswith("#"):
            check, _, entry = line.partition(":")
            if not entry.strip():
                raise Refused(f"{line!r} is not a `check: entry` line.")
            guard.setdefault(check.strip(), []).append(entry.strip())
    return guard


def preview_lines(preview: GuardPreview | None) -> Iterator[str | Styled]:
    if preview is None:
        return
    if not preview.guard:
        yield Styled("It has no guard, so nothing enforces it.", "yellow")
        yield from preview.notes
        return
    yield Styled("Its guard:", "cyan")
    yield from (f"  {check}: {', '.join(entries)}" for check, entries in preview.guard.items())
    sessions, actions = counted(preview.sessions, "recent session"), counted(preview.denied_total, "action")
    yield Styled(f"In {sessions} it would have stopped {actions}.", "cyan")
    yield from (f"  {each.at[:10]} {each.agent}: {each.action}  ({each.reason})" for each in preview.denied)
    yield Styled(f"In the code today it has {counted(preview.matches_total, 'match', 'matches')}.", "cyan")
    yield from (f"  {each.path}:{each.line}  {each.text}" for each in preview.matches)
    yield from preview.notes
