"""Lists the commands that the clients' files really hold, for `doctor` to launch."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from moorline.agents import entries
from moorline.agents.client import HOOK_PROGRAM, SERVER, Client
from moorline.agents.events import table
from moorline.base.errors import Broken
from moorline.base.files import read_text


class Probe(NamedTuple):
    client: str
    kind: str  # hook or mcp
    file: str
    argv: list[str]  # Empty where there is a problem.
    stdin: str = ""
    problem: str = ""


def probes(client: Client, root: Path) -> list[Probe]:
    """Return a probe for the server and one for the hooks, with a problem if `init` would write it otherwise.

    A repository chooses what is in these files, so only a command that Moorline itself writes is offered.
    """
    found: dict[tuple[str, str], Probe] = {}
    for probe in _probes(client, root):
        if probe.problem or (probe.kind, probe.file) not in found:
            found[probe.kind, probe.file] = probe
    return list(found.values())


def _probes(client: Client, root: Path) -> Iterator[Probe]:
    hook = [HOOK_PROGRAM, client.name]
    for file in client.own_files():
        there = (root / file).is_file()
        yield Probe(client.name, "hook", file, hook if there else [], "{}", "" if there else "It is missing.")
    for entry in client.entries():
        is_hook = HOOK_PROGRAM in json.dumps(entry.value)
        if not is_hook and entry.keys[-1] != SERVER:
            continue
        probe = Probe(client.name, "hook" if is_hook else "mcp", entry.file, [])
        try:
            value = entries.found(entry, entries.load(entry.file, read_text(root / entry.file) or ""))
        except Broken as problem:
            yield probe._replace(problem=str(problem))
            continue
        if value is None:
            yield probe._replace(problem=f"{'.'.join(entry.keys)} has no entry for Moorline.")
        elif is_hook and json.dumps(client.hook_command) in json.dumps(value):
            # The shell's form is silent where the program is absent, which is what a probe must notice.
            through_shell = shutil.which("sh") and shutil.which(HOOK_PROGRAM)
            yield probe._replace(
                argv=["sh", "-c", client.hook_command] if through_shell else hook, stdin="{}"
            )
        elif not is_hook and all(
            table(value).get(key) == entry.value.get(key) for key in ("command", "args")
        ):
            yield probe._replace(argv=[client.server["command"], *client.server["args"]])
        else:
            yield probe._replace(problem=f"The command under {'.'.join(entry.keys)} was changed by hand.")
