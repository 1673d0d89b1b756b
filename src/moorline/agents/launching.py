"""Commands that name this machine's paths: those of headless runs and of user-level files."""

import os
import re
import shlex
import sysconfig
from pathlib import Path
from typing import Any

from moorline.agents.client import (
    EXPLICIT_FLAG,
    EXPLICIT_VARIABLE,
    HOOK_PROGRAM,
    SERVER,
    Client,
    ConfigEntry,
    HeadlessJob,
)
from moorline.agents.events import text
from moorline.base.errors import NotFound
from moorline.base.files import digest
from moorline.base.programs import on_path


def own_program(name: str) -> str:
    """The full path of one of Moorline's programs, from this installation if it has one."""
    if found := on_path(name, path=sysconfig.get_path("scripts")) or on_path(name):
        return found.replace(os.sep, "/")
    raise NotFound(f"{name} is not on PATH. Install Moorline with pipx or `uv tool`.")


def hook_argv(client: Client) -> list[str]:
    return [own_program(HOOK_PROGRAM), client.name, EXPLICIT_FLAG]


def hook_command(client: Client) -> str:
    # PowerShell takes a quoted path for text, so on Windows the program is found on PATH.
    return shlex.join([HOOK_PROGRAM, client.name, EXPLICIT_FLAG] if os.name == "nt" else hook_argv(client))


def server(client: Client, root: Path) -> dict[str, Any]:
    arguments = [*client.server["args"], "--project", str(root)]
    return {"command": own_program("moorline"), "args": arguments}


def environment(client: Client, **more: str) -> dict[str, str]:
    """With Moorline on PATH, for the agent's shell and for the committed entries."""
    path = os.pathsep.join([*os.get_exec_path(), os.path.dirname(own_program("moorline"))])
    return {EXPLICIT_VARIABLE: client.name, "MOORLINE_AGENT": client.name, "PATH": path, **more}


def simple_commands(job: HeadlessJob) -> list[str]:
    """Clients judge each part of `a && b` by itself, so each part must be allowed."""
    parts = (part.strip() for command in job.commands for part in re.split(r"&&|\|\|?|;|\n", command))
    return list(dict.fromkeys(filter(None, parts)))


def describe_call(tool: str, arguments: dict[str, Any]) -> str:
    subject = text(arguments, "command", "file_path", "filePath", "pattern", "query")
    return f"{tool} {subject}".strip()


def total(counts: dict[str, Any], *names: str) -> int | None:
    return sum(count for name in names if isinstance(count := counts.get(name), int)) or None


def dollars(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) else None


def user_server(client: Client, file: Path, root: Path) -> ConfigEntry:
    """A server for one project in a list that all projects share. Desktop programs do not get the shell's PATH."""
    label = re.sub(r"[^a-z0-9]+", "-", root.name.lower())[:20]
    return ConfigEntry(
        str(file), ("mcpServers", f"{SERVER}-{label}-{digest(str(root), 4)}"), server(client, root)
    )
