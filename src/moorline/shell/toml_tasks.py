"""Finds the commands of tasks that are kept in TOML, as mise and most of Python's task runners keep them."""

import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from moorline.shell.commands import Call, Script, read_options
from moorline.shell.script_files import as_list, as_table, nearest_file, read_toml_file, scripts_from


class _TaskTable(NamedTuple):
    file: str
    keys: str  # The dotted path to the table of tasks.


_PYPROJECT = "pyproject.toml"
_TABLES = {
    "mise": [_TaskTable(file, "tasks") for file in ("mise.toml", ".mise.toml", "mise.local.toml")],
    "pixi": [_TaskTable("pixi.toml", "tasks"), _TaskTable(_PYPROJECT, "tool.pixi.tasks")],
    "poe": [_TaskTable(_PYPROJECT, "tool.poe.tasks")],
    "pdm": [_TaskTable(_PYPROJECT, "tool.pdm.scripts")],
    "rye": [_TaskTable(_PYPROJECT, "tool.rye.scripts")],
    "task": [_TaskTable(_PYPROJECT, "tool.taskipy.tasks")],
    "pipenv": [_TaskTable("Pipfile", "scripts")],
    "hatch": [
        _TaskTable(_PYPROJECT, "tool.hatch.envs.{environment}.scripts"),
        _TaskTable("hatch.toml", "envs.{environment}.scripts"),
    ],
}
# The fields of a task that hold its commands, or the names of other tasks that it runs.
_STEP_FIELDS = (
    "depends",
    "depends-on",
    "deps",
    "run",
    "cmd",
    "shell",
    "sequence",
    "composite",
    "chain",
    "ref",
)


def toml_task_scripts(call: Call) -> list[Script]:
    """Return the commands of the task that a call names. The list is empty for any other call."""
    if call.program not in _TABLES:
        return []
    words = read_options(call.arguments, "-e --environment").operands
    name, *arguments = (words[1:] if words[:1] in (["run"], ["r"]) else words) or [""]
    environment = ""
    if call.program == "hatch":
        environment, _, name = name.rpartition(":")
    for table in _TABLES[call.program]:
        file = nearest_file((table.file,), call.cwd)
        tasks = read_toml_file(file) if file else {}
        for key in table.keys.format(environment=environment or "default").split("."):
            tasks = as_table(tasks.get(key))
        if file and name in tasks:
            commands = _commands(tasks[name], tasks, seen={name})
            return scripts_from(file, [f"{text.strip()} {shlex.join(arguments)}" for text in commands], call)
    return []


def _commands(step: Any, tasks: dict[str, Any], seen: set[str]) -> Iterator[str]:
    """Yield the commands of a step, which is a command, another task's name, a table or a list of these."""
    if isinstance(step, dict):
        for field in _STEP_FIELDS:
            value = step.get(field)
            is_one_command = field == "cmd" and isinstance(value, list)
            yield from _commands(
                shlex.join(map(str, as_list(value))) if is_one_command else value, tasks, seen
            )
    elif isinstance(step, list):
        for each in step:
            yield from _commands(each, tasks, seen)
    elif isinstance(step, str) and step in tasks and step not in seen:
        seen.add(step)
        yield from _commands(tasks[step], tasks, seen)
    elif isinstance(step, str):
        yield step
