"""The behaviour that every command shares: `--json`, `--project`, the actor, and printing a result."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from moorline.base.errors import Refused
from moorline.base.files import decode
from moorline.base.progress import Progress
from moorline.base.to_json import plain
from moorline.core.actors import agent_in_environment
from moorline.core.nested_projects import HOW_TO_MOVE, NOT_READ, nested_above
from moorline.project import open_project

# Stored text must not be able to move the cursor or recolour a reviewer's terminal.
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
_QUICK_SECONDS = 0.3


class Styled(NamedTuple):
    """A line that is printed in colour when the output is a terminal."""

    text: str
    colour: str


class Reply(NamedTuple):
    data: object  # Printed under --json.
    lines: Iterable[str | Styled] = ()  # Printed otherwise.
    ok: bool = True  # False exits with 1.


def _store_in_context(context: click.Context, option: click.Parameter, value: object) -> None:
    # `meta` is shared by a command and its parents, so these options work on either side of its name.
    if value:
        context.meta[str(option.name)] = value


def shared_options() -> list[click.Parameter]:
    kept: dict[str, Any] = {"expose_value": False, "callback": _store_in_context}
    return [
        click.Option(["--json"], is_flag=True, help="Print the result as JSON.", **kept),
        click.Option(["--project"], metavar="DIR", help="Work in this folder's project.", **kept),
    ]


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def project_folder() -> str:
    return str(click.get_current_context().meta.get("project", "."))


def group(name: str, summary: str) -> click.Group:
    return click.Group(name, help=summary, params=shared_options())


def command(
    name: str | None = None, parent: click.Group | None = None, **settings: Any
) -> Callable[[Callable[..., Reply]], click.Command]:
    """Make a command of a function that takes the project and its options, and returns a `Reply`."""

    def build(function: Callable[..., Reply]) -> click.Command:
        @wraps(function)
        def run(**options: Any) -> None:
            with open_project(project_folder(), agent=agent_in_environment()) as project:
                for nested in nested_above(project.workspace, Path(project_folder())):
                    show([Styled(f"{nested}: {NOT_READ} {HOW_TO_MOVE}", "yellow")], err=True)
                with progress_bar("Working") as project.workspace.progress:
                    reply = project.attempt(lambda: function(project, **options))
                if wants_json():
                    click.echo(json.dumps(plain(reply.data)))
                else:
                    show(reply.lines)
            if not reply.ok:
                raise click.exceptions.Exit(1)

        built: click.Command = click.command(
            name or function.__name__.rstrip("_").replace("_", "-"), **settings
        )(run)
        built.params += shared_options()
        if parent:
            parent.add_command(built)
        return built

    return build


def show(lines: Iterable[str | Styled], *, err: bool = False) -> None:
    if isinstance(lines, list) and all(isinstance(line, str) for line in lines):
        lines = ["\n".join(lines)] if lines else []  # A long table is one write.
    for line in lines:
        text, colour = line if isinstance(line, Styled) else (line, None)
        safe = re.sub(_CONTROLS, "\ufffd", text.replace("\r", ""))
        click.echo(click.style(safe, fg=colour) if colour else safe, err=err)


def table(rows: Iterable[Iterable[object]]) -> list[str]:
    """Format rows as aligned columns."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def text_or_input(text: str) -> str:
    """Return `text`, or standard input if `text` is `-`."""
    return decode(sys.stdin.buffer.read(), "Standard input") if text == "-" else text


def edited(text: str, extension: str = ".md", *, must_save: bool = True) -> str:
    """Open `text` in the user's editor, and return what was saved. With `must_save`, refuse if nothing was."""
    result = click.edit(text.rstrip("\n") + "\n", extension=extension, require_save=must_save)
    if result is None:
        raise Refused("The editor saved nothing, so nothing changed.")
    return result


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """Show a progress bar on standard error, if that is a terminal and the work takes a noticeable time."""
    with ExitStack() as stack:
        bars: list[Any] = []
        shown_from = time.monotonic() + _QUICK_SECONDS

        def report(done: int, total: int) -> None:
            if done >= total:
                bars.clear()
                stack.close()
            elif bars:
                bars[0].update(bars[0].task_ids[0], completed=done, total=total)
            elif time.monotonic() > shown_from and sys.stderr.isatty():
                from rich.console import Console
                from rich.progress import Progress as Bar

                bars.append(stack.enter_context(Bar(console=Console(stderr=True), transient=True)))
                bars[0].add_task(label, completed=done, total=total)

        yield report
