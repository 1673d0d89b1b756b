"""Compares the clients' files with what `init` writes, and lists the hooks and servers for `doctor` to launch."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from moorline.agents import entries
from moorline.agents.client import SERVER, Client, ConfigEntry
from moorline.agents.events import table
from moorline.agents.formatting import same_code
from moorline.agents.hook_commands import HOOK_PROGRAM
from moorline.base.errors import Broken
from moorline.base.files import read_text

RUN_INIT = "Run `moorline init` again."


class Probe(NamedTuple):
    """The hooks, or the MCP server, that one file gives a client."""

    client: Client
    kind: str  # hook or mcp
    file: str
    problem: str = ""  # Why it cannot work. It is not launched then.
    is_outdated: bool = False  # It can be launched, but `init` would write it differently.
    server_argv: tuple[str, ...] = ()


def probes(client: Client, root: Path) -> list[Probe]:
    """Return one probe for each of the client's files and kinds, with the worst that was found in it.

    A repository chooses what is in these files, so only a command that Moorline itself writes is ever launched.
    """
    worst: dict[tuple[str, str], Probe] = {}
    for probe in _probes(client, root):
        known = worst.setdefault((probe.kind, probe.file), probe)
        if not known.problem and (probe.problem or probe.is_outdated):
            worst[probe.kind, probe.file] = probe
    return list(worst.values())


def _probes(client: Client, root: Path) -> Iterator[Probe]:
    for file, wanted in client.own_files().items():
        present = read_text(root / file)
        if present is None:
            yield Probe(client, "hook", file, f"It is missing. {RUN_INIT}")
        else:
            yield Probe(client, "hook", file, is_outdated=not same_code(present, wanted))
    for entry in client.entries():
        is_hook = HOOK_PROGRAM in json.dumps(entry.value)
        if not is_hook and entry.keys[-1] != SERVER:
            continue
        probe = Probe(client, "hook" if is_hook else "mcp", entry.file)
        try:
            yield _compared(probe, entry, entries.load(entry.file, read_text(root / entry.file) or ""))
        except Broken as problem:
            yield probe._replace(problem=str(problem))


def _compared(probe: Probe, entry: ConfigEntry, data: dict[str, Any]) -> Probe:
    """Compare an entry in a file with the one that `init` writes."""
    present, place = entries.found(entry, data), ".".join(entry.keys)
    if present is None:
        return probe._replace(problem=f"{place} has no entry for Moorline. {RUN_INIT}")
    if probe.kind == "hook":
        has_command = json.dumps(probe.client.hook_command) in json.dumps(present)
    else:
        has_command = all(table(present).get(key) == entry.value.get(key) for key in ("command", "args"))
        command = entry.value["command"]
        probe = probe._replace(
            server_argv=(command, *entry.value["args"]) if "args" in entry.value else (*command,)
        )
    if not has_command:
        return probe._replace(problem=f"The command under {place} is out of date or was changed. {RUN_INIT}")
    # Fields of a server's entry, such as `trust`, are the user's to change.
    return probe._replace(is_outdated=probe.kind == "hook" and not entries.is_current(entry, data))
