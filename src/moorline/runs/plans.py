"""Parses a goal's plan file, and decides which of its tasks may run at the same time."""

import posixpath
import re
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from moorline.base.errors import Refused, suggest
from moorline.base.files import decode, read_bytes
from moorline.base.patterns import PathPatterns, expand_braces
from moorline.base.toml import require_size
from moorline.base.toml_schema import Malformed, TomlReader, TomlTable
from moorline.runs.operations import checked_scope, checked_text
from moorline.runs.records import Task

MAX_TASKS = 100
MAX_PLAN_BYTES = 1_000_000
EXAMPLE = """\
version = 1
intent = "The whole goal, in one line"

[[tasks]]
id = "model"                      # Lower-case letters, digits and -
intent = "What to do, complete enough for an agent that sees nothing else of the plan"
scope = ["shop/orders/**", "tests/test_orders.py"]   # All that it may change, as in .gitignore

[[tasks]]
id = "api"
intent = "..."
after = ["model"]                 # The tasks whose work it needs
scope = ["shop/web/**", "tests/test_web.py"]
"""


class Plan(NamedTuple):
    intent: str
    tasks: list[Task]


def read_plan(path: Path) -> str | None:
    """Return the text of a plan file, or None if there is no such file."""
    data = read_bytes(path, MAX_PLAN_BYTES)
    if data is None:
        return None
    require_size(data, path, MAX_PLAN_BYTES)
    return decode(data, path)


def parse_plan(text: str, name: str = "plan") -> Plan:
    if len(text) > MAX_PLAN_BYTES:
        raise Refused("The plan is over 1 MB. Split it into several goals.")
    reader = TomlReader(name, "plan")
    plan: Plan = reader.read(text.encode(errors="replace"), _plan, ("intent", "agent", "tasks"))
    if reader.mistakes:
        raise Malformed(reader.mistakes)
    return plan


def _plan(top: TomlTable) -> Plan | None:
    tables = list(top.tables("tasks"))
    if not 0 < len(tables) <= MAX_TASKS:
        top.add_error("tasks", f"A plan needs 1 to {MAX_TASKS} tasks.", "Write each as a [[tasks]] table.")
        return None
    tasks = [_task(table, top.text("agent")) for table in tables]
    ids = [task.id for task in tasks]
    for table, task in zip(tables, tasks, strict=True):
        if ids.count(task.id) > 1:
            table.add_error("id", f"Two tasks have the id {task.id}.", "Rename one.")
        for name in set(task.after) - set(ids):
            table.add_error(
                "after", f"There is no task {name!r}.", suggest(name, ids).strip() or "Remove it."
            )
    try:
        TopologicalSorter({task.id: task.after for task in tasks}).prepare()
    except CycleError as cycle:
        top.add_error(
            "tasks", f"These tasks wait for each other: {' -> '.join(cycle.args[1])}.", "Drop one `after`."
        )
    return Plan(checked_text(top.text("intent"), "intent") if top.text("intent") else tasks[0].intent, tasks)


def _task(table: TomlTable, agent: str) -> Task:
    table.expect(("id", "intent"), ("after", "scope", "agent"))
    id, scope = table.text("id").lower(), table.words("scope")
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", id):
        table.add_error("id", f"{id!r} cannot be a task's id.", "Use up to 40 letters, digits, - and _.")
    table.parsed("scope", lambda _: str(checked_scope(scope)))
    intent = table.text("intent") and table.parsed("intent", lambda text: checked_text(text, "intent"))
    return Task(
        id, intent, [name.lower() for name in table.words("after")], scope, table.text("agent") or agent
    )


def next_wave(ready: Sequence[Task], files: Sequence[str]) -> list[Task]:
    """Choose ready tasks whose scopes do not overlap, in the plan's order."""
    patterns = [choice for task in ready for pattern in task.scope for choice in expand_braces(pattern)]
    paths = [*files, *_examples(patterns)]
    wave: list[Task] = []
    taken: set[str] = set()
    for task in ready:
        if not task.scope:  # It may change anything.
            if not wave:
                return [task]
            continue
        covered = PathPatterns(task.scope).among(paths)
        if taken.isdisjoint(covered):
            wave.append(task)
            taken |= covered
    return wave


def _examples(patterns: Sequence[str]) -> set[str]:
    """Invent paths that the patterns would match, to find overlaps in files that do not exist yet.

    There is one for each pattern, and one for each wildcard file name in each folder.
    """
    own, names = set(), set()
    for pattern in patterns:
        path = pattern.replace("\\", "/").removeprefix("./").lstrip("!/")
        filled = re.sub(r"\*+|\?|(?<=/)$", "x", re.sub(r"\[(\w)[^\]]*\]", r"\1", path))
        own.add(filled)
        if "*" in posixpath.basename(path):
            names.add(posixpath.basename(filled))
    return own | {posixpath.join(posixpath.dirname(path), name) for path in own for name in names}
