"""Finds the commands of the tasks that a call of make, just or another task runner would run."""

import os
import re
import shlex
from collections.abc import Iterator
from typing import Any

from moorline.shell.commands import UNKNOWN, Call, Script, read_options
from moorline.shell.makefiles import make_scripts
from moorline.shell.script_files import as_table, nearest_file, read_json_file, read_script_file

_JUST_RECIPE = re.compile(
    r"(?m)^@?(?P<name>[\w-]+)[^:\n]*:(?!=)(?P<dependencies>.*)\n(?P<body>(?:[ \t].*\n?|\n)*)"
)
_TEMPLATE = re.compile(r"\{\{[^{}]*\}\}")


def task_scripts(call: Call) -> list[Script]:
    """Return the commands that a task runner would run. The list is empty for any other program."""
    if call.program in ("make", "gmake"):
        return make_scripts(call)
    if call.program == "just":
        return _just_scripts(call)
    if call.program == "task":
        return _taskfile_scripts(call)
    if call.program in ("composer", "deno"):
        return _json_scripts(call)
    return []


def _scripts_from(file: str, texts: list[str], call: Call) -> list[Script]:
    caller = call._replace(cwd=os.path.dirname(file), indirect=True, script_file=file)
    return [Script(text, caller) for text in texts]


def _just_scripts(call: Call) -> list[Script]:
    options = read_options(call.arguments, mixed=False)
    file = nearest_file(("justfile", "Justfile", ".justfile"), call.cwd)
    if file is None or options.has("-l", "-n", "-s", "--list", "--dry-run", "--show", "--summary"):
        return []
    recipes = {found["name"]: found for found in _JUST_RECIPE.finditer(read_script_file(file))}
    names = [word for word in options.operands if "=" not in word][:1] or list(recipes)[:1]
    lines: list[str] = []
    for name in names:
        if name in recipes:
            dependencies, body = recipes[name]["dependencies"].partition("#")[0], recipes[name]["body"]
            names += [other for other in re.findall(r"[\w-]+", dependencies) if other not in names]
            lines.append(re.sub(r"(?m)^[ \t]+[@-]*", "", _TEMPLATE.sub(UNKNOWN, body)))
    return _scripts_from(file, lines, call)


def _taskfile_scripts(call: Call) -> list[Script]:
    import yaml  # Slow to import, and needed for this one tool.

    options = read_options(call.arguments)
    file = nearest_file(("Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "taskfile.yaml"), call.cwd)
    if file is None or options.has("-l", "-a", "-n", "--list", "--list-all", "--dry", "--summary"):
        return []
    try:
        tasks = as_table(as_table(yaml.safe_load(read_script_file(file))).get("tasks"))
    except (yaml.YAMLError, RecursionError):
        return []
    steps = [step for name in options.operands or ["default"] for step in _task_steps(tasks.get(name))]
    return _scripts_from(file, [_TEMPLATE.sub(UNKNOWN, step) for step in steps], call)


def _task_steps(task: Any) -> Iterator[str]:
    """Yield the commands of a task in a Taskfile. Another task that it needs becomes a call of `task`."""
    fields = task if isinstance(task, dict) else {"cmds": task}
    for dependency in _as_list(fields.get("deps")):
        yield f"task {dependency if isinstance(dependency, str) else as_table(dependency).get('task')}"
    for step in _as_list(fields.get("cmds") or fields.get("cmd")):
        if isinstance(step, str):
            yield step
        elif isinstance(step, dict):
            yield f"task {step['task']}" if "task" in step else str(step.get("cmd", ""))


def _json_scripts(call: Call) -> list[Script]:
    """Read a script of composer.json or a task of deno.json."""
    words = read_options(call.arguments).operands
    if call.program == "deno" and words[:1] != ["task"]:
        return []
    names = [word for word in words if word not in ("run", "run-script", "task")]
    file = nearest_file((f"{call.program}.json",), call.cwd)
    if file is None or not names:
        return []
    bodies = as_table(read_json_file(file).get("tasks" if call.program == "deno" else "scripts"))
    texts = [text for text in _as_list(bodies.get(names[0])) if isinstance(text, str)]
    # For Composer, `@php` is PHP and any other `@name` is another script.
    texts = [re.sub(r"^@", "composer ", re.sub(r"^@(?=php |composer )", "", text)) for text in texts]
    return _scripts_from(file, [f"{text} {shlex.join(names[1:])}" for text in texts], call)


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []
