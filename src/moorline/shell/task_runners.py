"""Finds the commands of the tasks that a call of make, just or another task runner would run."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from moorline.shell.commands import UNKNOWN, Call, Script, locate, read_options
from moorline.shell.makefiles import make_scripts
from moorline.shell.script_files import (
    as_list,
    as_table,
    nearest_file,
    read_json_file,
    read_script_file,
    scripts_from,
)
from moorline.shell.toml_tasks import toml_task_scripts

_JUST_RECIPE = re.compile(
    r"(?m)^@?(?P<name>[\w-]+)(?P<parameters>[^:\n]*):(?!=)(?P<dependencies>.*)\n(?P<body>(?:[ \t].*\n?|\n)*)"
)
_JUST_ALIAS = re.compile(r"(?m)^alias +([\w-]+) *:= *([\w-]+)")
_JUST_VARIABLE = re.compile(r"""(?m)^(?:export +)?(?P<name>[\w-]+) *:= *(["'])(?P<value>[^"'\n]*)\2 *$""")
_TEMPLATE = re.compile(r"\{\{([^{}]*)\}\}")


def task_scripts(call: Call) -> list[Script]:
    """Return the commands that a task runner would run. The list is empty for any other program."""
    if call.program in ("make", "gmake"):
        return make_scripts(call)
    if call.program == "just":
        return _just_scripts(call)
    if call.program == "task":
        return _taskfile_scripts(call) or toml_task_scripts(call)
    if call.program in ("composer", "deno"):
        return _json_scripts(call)
    return toml_task_scripts(call)


def _just_scripts(call: Call) -> list[Script]:
    options = read_options(call.arguments, "-f --justfile -d --working-directory", mixed=False)
    named = [locate(path, call.cwd) for path in options.values("-f", "--justfile")]
    file = named[-1] if named else nearest_file(("justfile", "Justfile", ".justfile"), call.cwd)
    if file is None or options.has("-l", "-n", "-s", "--list", "--dry-run", "--show", "--summary"):
        return []
    text = read_script_file(file)
    recipes = {found["name"]: found for found in _JUST_RECIPE.finditer(text)}
    aliases = dict(_JUST_ALIAS.findall(text))
    variables = {found["name"]: found["value"] for found in _JUST_VARIABLE.finditer(text)}
    words = [word for word in options.operands if "=" not in word]
    names = [] if words else list(recipes)[:1]
    for word in words:
        names.append(aliases.get(word, word))
        if names[-1] not in recipes or recipes[names[-1]]["parameters"].strip():
            break  # The words after it are its arguments, and not more recipes.
    lines: list[str] = []
    for name in names:
        if name in recipes:
            dependencies = recipes[name]["dependencies"].partition("#")[0]
            names += [other for other in re.findall(r"[\w-]+", dependencies) if other not in names]
            body = _TEMPLATE.sub(
                lambda found: variables.get(found[1].strip(), UNKNOWN), recipes[name]["body"]
            )
            lines.append(re.sub(r"(?m)^[ \t]+[@-]*", "", body))
    return scripts_from(file, lines, call)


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
    return scripts_from(file, [_TEMPLATE.sub(UNKNOWN, step) for step in steps], call)


def _task_steps(task: Any) -> Iterator[str]:
    """Yield the commands of a task in a Taskfile. Another task that it needs becomes a call of `task`."""
    fields = task if isinstance(task, dict) else {"cmds": task}
    for dependency in as_list(fields.get("deps")):
        yield f"task {dependency if isinstance(dependency, str) else as_table(dependency).get('task')}"
    for step in as_list(fields.get("cmds") or fields.get("cmd")):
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
    texts = [text for text in as_list(bodies.get(names[0])) if isinstance(text, str)]
    # For Composer, `@php` is PHP and any other `@name` is another script.
    texts = [re.sub(r"^@", "composer ", re.sub(r"^@(?=php |composer )", "", text)) for text in texts]
    return scripts_from(file, [f"{text} {shlex.join(names[1:])}" for text in texts], call)
