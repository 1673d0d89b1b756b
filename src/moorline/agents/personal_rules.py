"""Keeps the user's rules for all projects in the user-level files of clients that no start hook is sure to reach."""

from collections.abc import Iterable, Sequence

from moorline.agents import managed_files
from moorline.agents.client import Client
from moorline.agents.compiler import list_item
from moorline.agents.managed_files import ManagedFile
from moorline.base.files import read_bytes
from moorline.rules.rule import Rule


def personal_rule_files(clients: Iterable[Client], rules: Sequence[Rule]) -> list[ManagedFile]:
    """Return a block for each client that has such a file. It is written even when empty, to be filled later."""
    files = []
    for client in clients:
        path = client.personal_rules_file()
        if path is None:
            continue
        items = [
            list_item(rule, [client]) for rule in rules if rule.is_for(client.name) and rule.type != "skill"
        ]
        body = "## The user's own rules\n\n" + ("\n".join(items) or "None yet.")
        files.append(managed_files.block(str(path), body))
    return files


def has_personal_rules_block(client: Client) -> bool:
    """Return whether an earlier `init --global` gave Moorline leave to write this client's file."""
    path = client.personal_rules_file()
    try:
        return path is not None and b"moorline:begin" in (read_bytes(path) or b"")
    except OSError:
        return False
