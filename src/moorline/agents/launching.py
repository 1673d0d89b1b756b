"""Builds the commands that name this machine's paths, for headless runs and for files in the user's home."""

import os
import re
import shlex
import sysconfig
from pathlib import Path
from typing import Any

from moorline.agents.client import (
    EXPLICIT_FLAG,
    EXPLICIT_VARIABLE,
    SERVER,
    Client,
    ConfigEntry,
    HeadlessJob,
)
from moorline.agents.events import text
from moorline.agents.hook_commands import HOOK_PROGRAM
from moorline.base.errors import NotFound
from moorline.base.files import digest
from moorline.base.programs import on_path
from moorline.base.running_copy import installed_program, is_temporary, path_hint
from moorline.shell import pipelines_in


def own_program(name: str) -> str:
    """Return the full path of one of Moorline's programs, from this installation if it has one."""
    found = on_path(name, path=sysconfig.get_path("scripts")) or on_path(name)
    if found:
        return found.replace(os.sep, "/")
    raise NotFound(f"{name} is not on PATH. {path_hint()}")


def hook_argv(client: Client) -> list[str]:
    return [own_program(HOOK_PROGRAM), client.name, EXPLICIT_FLAG]


def hook_command(client: Client) -> str:
    """Return the line of a run's own hooks, which are not committed."""
    # PowerShell takes a quoted path for text, so on Windows the program is found on PATH.
    return shlex.join([HOOK_PROGRAM, client.name, EXPLICIT_FLAG] if os.name == "nt" else hook_argv(client))


def server(client: Client, root: Path) -> dict[str, Any]:
    arguments = [*client.server["args"], "--project", str(root)]
    return {"command": own_program("moorline"), "args": arguments}


def environment(client: Client, **more: str) -> dict[str, str]:
    """Return the variables of a headless run. They put Moorline on PATH, for its shell and its hooks."""
    path = os.pathsep.join([*os.get_exec_path(), os.path.dirname(own_program("moorline"))])
    return {EXPLICIT_VARIABLE: client.name, "MOORLINE_AGENT": client.name, "PATH": path, **more}


def simple_commands(job: HeadlessJob) -> list[str]:
    """Split the allowed commands. Clients check each side of `a && b` by itself, so each must be allowed."""
    pipelines = (pipeline for command in job.commands for pipeline in pipelines_in(command))
    return list(dict.fromkeys(simple.text for pipeline in pipelines for simple in pipeline))


def describe_call(tool: str, arguments: dict[str, Any]) -> str:
    subject = text(arguments, "command", "file_path", "filePath", "path", "pattern", "query")
    return f"{tool} {subject}".strip()


def token_total(counts: dict[str, Any], *names: str) -> int | None:
    values = (counts.get(name) for name in names)
    return sum(value for value in values if isinstance(value, int)) or None


def dollars(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) else None


def user_server(client: Client, file: Path, root: Path) -> ConfigEntry:
    """Return this project's entry in a list of servers that all projects share.

    It names the program by its full path, because desktop programs do not get the shell's PATH.
    """
    label = re.sub(r"[^a-z0-9]+", "-", root.name.lower())[:20]
    entry = server(client, root)
    if is_temporary():  # Its path stops working when the cache is cleaned.
        entry["command"] = installed_program("moorline") or "moorline"
    return ConfigEntry(str(file), ("mcpServers", f"{SERVER}-{label}-{digest(str(root), 4)}"), entry)
