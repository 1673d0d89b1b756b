"""One way to call Moorline, through the library, the command line or a real MCP client over stdio."""

import os
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from moorline import Refused
from moorline.base.to_json import plain

INTERFACES = ["library", "cli", "mcp"]
_POSITIONAL = {"remember": "text", "recall": "query", "get": "id", "verify": "id", "forget": "id"}
_REPEATED = {
    "anchors": "--anchor",
    "tags": "--tag",
    "absent": "--absent",
    "users": "--users",
    "proof": "--proof",
}


@contextmanager
def mcp_session(target):
    """A connected client, and a function that runs its coroutines."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(target)) as client:
        yield client, portal.call


def stdio_server(repo, *arguments):
    program = str(repo.programs / "moorline")
    return StdioServerParameters(
        command=program, args=["mcp", *arguments], cwd=repo.root, env=dict(os.environ)
    )


def tool_caller(client, run):
    def call(operation, **arguments):
        result = run(client.call_tool, operation, arguments)
        if result.is_error:
            raise Refused(result.content[0].text)
        return result.structured_content

    return call


@contextmanager
def connect(interface, repo, agent):
    """Yields `call(operation, **arguments)`, which returns JSON data or raises `Refused`."""
    if interface == "mcp":
        with mcp_session(stdio_server(repo, "--agent", agent)) as session:
            yield tool_caller(*session)
        return
    project = repo.open(agent)

    def library(operation, **arguments):
        return plain(
            getattr(project.gate if operation == "check" else project.memory, operation)(**arguments)
        )

    def cli(operation, **arguments):
        words = [arguments.pop(_POSITIONAL[operation])] if _POSITIONAL.get(operation) in arguments else []
        for name, value in arguments.items():
            words += (
                [f"{_REPEATED[name]}={item}" for item in value]
                if name in _REPEATED
                else [f"--{name}={value}"]
            )
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MOORLINE_AGENT", agent)
            ran = repo.cli(operation, "--json", *words)
        if ran.code == 2:
            assert ran.err.count("\n") == 1
            raise Refused(ran.err)
        return ran.json

    yield library if interface == "library" else cli
