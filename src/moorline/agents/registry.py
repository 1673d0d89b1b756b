"""Finds clients by name. Every module in `clients/` is one, and is imported only when it is asked for."""

import os
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path

from moorline.agents.client import EXPLICIT_FLAG, EXPLICIT_VARIABLE, Client
from moorline.base import caller
from moorline.base.errors import Refused, one_of
from moorline.core.actors import AGENT_ALIASES


@cache
def client_names() -> tuple[str, ...]:
    files = os.listdir(Path(__file__).with_name("clients"))
    modules = [file.removesuffix(".py") for file in files if file.endswith(".py")]
    return tuple(sorted(module.replace("_", "-") for module in modules if not module.startswith("_")))


def client_named(name: str) -> Client:
    module = one_of(AGENT_ALIASES.get(name, name), client_names(), "client").replace("-", "_")
    found: Client = import_module(f"moorline.agents.clients.{module}").CLIENT
    return found


def all_clients() -> list[Client]:
    return [client_named(name) for name in client_names()]


@cache
def client_with_mcp_name(mcp_name: str) -> Client | None:
    """Return the client that introduces itself to MCP servers by this name."""
    return next((client for client in all_clients() if mcp_name.lower().startswith(client.mcp_names)), None)


def hook_client(arguments: Sequence[str]) -> Client | None:
    """Return the client that `moorline-hook ARGUMENTS` serves, or None where another hook will answer."""
    if not arguments or arguments[0].startswith("-"):
        raise Refused(
            "Agents run `moorline-hook CLIENT`, with an event on standard input. `moorline init` sets that up."
        )
    client = client_named(arguments[0])
    superseded = caller.environ().get(EXPLICIT_VARIABLE) == client.name and EXPLICIT_FLAG not in arguments
    return None if superseded else client
