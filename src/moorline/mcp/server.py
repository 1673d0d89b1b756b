"""Serves the tools through the official SDK, indexes while idle, and answers hooks."""

import gc
import json
import logging
import signal
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import wraps
from importlib.metadata import version
from typing import Any

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.mcpserver.tools import Tool
from mcp_types import CallToolResult, TextContent, ToolAnnotations

from moorline.agents.registry import client_names, client_with_mcp_name
from moorline.base.errors import explain, suggest
from moorline.base.to_json import plain
from moorline.hooks.listener import HookListener
from moorline.mcp import warm_up
from moorline.mcp.tools import DEFAULT_TOOLS, FURTHER_TOOLS, READ_ONLY_TOOLS, Tools
from moorline.project import Project
from moorline.storage import folder_watch

# Codex passes on no more than 320 characters of this.
_INSTRUCTIONS = (
    "Project memory, checked against the code. recall before you explore; find_code before you write a helper; "
    "remember what you learned that the code does not show. A withheld memory is not to be relied on: "
    "get it, then verify or forget it."
)
# Indexing begins this long after a call. With nothing to do, it looks for new memories now and then.
_QUIET_SECONDS = 0.5
_POLL_SECONDS = 5.0
_BATCH_GAP_SECONDS = 0.01
_RETRY_SECONDS = 60.0
_EMBEDDED_AT_ONCE = 8
# After each query, a hook's thread must win the interpreter back from a busy tool. By default that takes 5 ms.
_SWITCH_SECONDS = 0.00002


class Server(MCPServer[None]):
    """Tools run on the event loop, one at a time: they take milliseconds, and a project is for one thread."""

    def __init__(self, project: Project, *, all_tools: bool = False) -> None:
        self._project = project
        self._launched_for = project.actor.agent or ""
        self._last_call = time.monotonic()
        self._called: anyio.Event | None = None
        self._searches_code = False
        self._has_written = False
        self._warm_up = warm_up.steps(project)
        folder_watch.enable()
        tools = Tools(project)
        names = DEFAULT_TOOLS + FURTHER_TOOLS if all_tools else DEFAULT_TOOLS
        self._tools = {name: self._tool(getattr(tools, name)) for name in names}
        super().__init__(
            "moorline",
            instructions=_INSTRUCTIONS,
            version=version("moorline"),
            tools=list(self._tools.values()),
            log_level="WARNING",
            lifespan=self._indexing_while_idle,
        )

    def _tool(self, operation: Callable[..., object]) -> Tool:
        @wraps(operation)
        async def call(**arguments: Any) -> CallToolResult:
            try:
                data = plain(operation(**arguments))
            except Exception as error:
                # The SDK hides the text of ordinary exceptions from the agent.
                message = explain(error)
                if message:
                    raise ToolError(message) from None
                raise
            finally:
                self._last_call = time.monotonic()
                if self._called:
                    self._called.set()
            text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
            return CallToolResult(content=[TextContent(type="text", text=text)], structured_content=data)

        name = operation.__name__
        hints = ToolAnnotations(read_only_hint=name in READ_ONLY_TOOLS, open_world_hint=False)
        if name not in READ_ONLY_TOOLS:
            hints.destructive_hint = name == "forget"
        description = " ".join((operation.__doc__ or "").split())
        tool = Tool.from_function(call, description=description, annotations=hints, structured_output=False)
        tool.parameters["properties"] = {
            key: _simplified(value) for key, value in tool.parameters["properties"].items()
        }
        return tool

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[None, Any] | None = None
    ) -> Any:
        # The SDK drops unknown arguments, and a mistyped `anchors` would then save a memory that never goes stale.
        known = self._tools[name].parameters["properties"] if name in self._tools else arguments
        for key in arguments:
            if key not in known:
                raise ToolError(f"{name} has no parameter {key}.{suggest(key, known)}")
        if name == "find_code":
            self._searches_code = True
        if name not in READ_ONLY_TOOLS:
            self._has_written = True
        given = {key: value for key, value in arguments.items() if value is not None}
        if context:
            self._identify_client(context)
        return await super().call_tool(name, given, context)

    def _identify_client(self, context: Context[None, Any]) -> None:
        """Clients start each other's servers: Copilot, for one, prefers Claude Code's entry to its own.

        A name that the user made up, as in `--agent reviewer`, stays.
        """
        if self._launched_for not in client_names():
            return
        introduction = context.session.client_params
        client = client_with_mcp_name(introduction.client_info.name) if introduction else None
        self._project.actor.identify_as(client.name if client else self._launched_for)

    @asynccontextmanager
    async def _indexing_while_idle(self, _: object) -> AsyncIterator[None]:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._index_backlog)
            check_for_update = self._project.updates.due_check()
            if check_for_update:
                threading.Thread(target=check_for_update, daemon=True).start()
            yield
            tasks.cancel_scope.cancel()

    async def _index_backlog(self) -> None:
        """Index in the pauses between calls, so that the call after a write need not."""
        while True:
            self._called = anyio.Event()
            quiet_for = time.monotonic() - self._last_call
            if quiet_for < _QUIET_SECONDS:
                await anyio.sleep(_QUIET_SECONDS - quiet_for)
                continue
            try:
                has_more = self._index_a_few()
            except Exception as error:  # The next tool call reports it, if it matters to the agent.
                logging.getLogger(__name__).warning("Indexing paused: %s", explain(error) or repr(error))
                await anyio.sleep(_RETRY_SECONDS)
                continue
            if not has_more:
                gc.collect(1)  # Otherwise the garbage of many calls is collected in the middle of one.
            with anyio.move_on_after(_BATCH_GAP_SECONDS if has_more else _POLL_SECONDS):
                await self._called.wait()

    def _index_a_few(self) -> bool:
        """Do a little of the most urgent indexing, and return True if there may be more."""
        if self._has_written:
            self._has_written = False
            self._project.memory.raw.scan_ahead()
            return True
        if self._project.memory.embed_backlog(_EMBEDDED_AT_ONCE):
            return True
        for _ in self._warm_up:  # A failure, such as an unreadable file, ends it.
            return True
        return self._searches_code and self._project.reuse.embed_backlog(_EMBEDDED_AT_ONCE) > 0


@contextmanager
def answering_hooks(project: Project) -> Iterator[None]:
    """Answer the hooks of the project's worktree meanwhile. Call this on the main thread."""
    listener = HookListener(project.root, project.actor.agent or "")

    def stop_and_exit(number: int, _: object) -> None:
        listener.stop()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    # Many clients end their server with a signal, which would leave its registration behind.
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGINT") if hasattr(signal, name)]
    previous_handlers = {
        number: signal.signal(number, stop_and_exit)
        for number in endings
        if signal.getsignal(number) != signal.SIG_IGN
    }
    sys.setswitchinterval(_SWITCH_SECONDS)
    listener.start()
    try:
        yield
    finally:
        listener.stop()
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def _simplified(schema: dict[str, Any]) -> dict[str, Any]:
    """Keep one type and drop an empty default. Gemini rejects `anyOf`, and each byte costs the agent context."""
    merged = {**schema, **schema.get("anyOf", [{}])[0]}
    return {key: value for key, value in merged.items() if key != "anyOf" and (key != "default" or value)}
