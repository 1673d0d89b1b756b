"""The tools on the official SDK: plain schemas, readable refusals, and indexing while idle."""

import json
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import wraps
from importlib.metadata import version
from typing import Any

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.mcpserver.tools import Tool
from mcp_types import CallToolResult, TextContent, ToolAnnotations

from moorline.base.errors import explain, suggest
from moorline.base.to_json import plain
from moorline.mcp.tools import DEFAULT, FURTHER, READ_ONLY, Tools
from moorline.project import Project

# Codex passes on no more than 320 characters of this.
_INSTRUCTIONS = (
    "Project memory, checked against the code. recall before you explore; find_code before you write a helper; "
    "remember what you learned that the code does not show. A withheld memory is not to be relied on: "
    "get it, then verify or forget it."
)
_IDLE_SECONDS = 1.0
_EMBEDDED_AT_ONCE = 8


class Server(MCPServer[None]):
    """Tools run on the event loop, one at a time: they take milliseconds, and a project is for one thread."""

    def __init__(self, project: Project, *, all_tools: bool = False) -> None:
        self._project = project
        self._last_call = time.monotonic()
        self._searches_code = False
        tools = Tools(project)
        self._tools = {name: self._tool(getattr(tools, name)) for name in DEFAULT + FURTHER * all_tools}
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
                data = plain(self._project.attempt(lambda: operation(**arguments)))
            except Exception as error:
                # The SDK hides the text of ordinary exceptions from the agent.
                if message := explain(error):
                    raise ToolError(message) from None
                raise
            finally:
                self._last_call = time.monotonic()
            text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
            return CallToolResult(content=[TextContent(type="text", text=text)], structured_content=data)

        name = operation.__name__
        hints = ToolAnnotations(read_only_hint=name in READ_ONLY, open_world_hint=False)
        if name not in READ_ONLY:
            hints.destructive_hint = name == "forget"
        description = " ".join((operation.__doc__ or "").split())
        tool = Tool.from_function(call, description=description, annotations=hints, structured_output=False)
        tool.parameters["properties"] = {
            key: _simple(value) for key, value in tool.parameters["properties"].items()
        }
        return tool

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[None, Any] | None = None
    ) -> Any:
        # The SDK drops unknown arguments, and a mistyped `anchors` would then save a memory that never goes stale.
        known = self._tools[name].parameters["properties"] if name in self._tools else arguments
        if unknown := next((key for key in arguments if key not in known), None):
            raise ToolError(f"{name} has no parameter {unknown}.{suggest(unknown, known)}")
        self._searches_code |= name == "find_code"
        given = {key: value for key, value in arguments.items() if value is not None}
        return await super().call_tool(name, given, context)

    @asynccontextmanager
    async def _indexing_while_idle(self, _: object) -> AsyncIterator[None]:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._index_backlog)
            if check := self._project.updates.due_check():
                threading.Thread(target=check, daemon=True).start()
            yield
            tasks.cancel_scope.cancel()

    async def _index_backlog(self) -> None:
        pause = _IDLE_SECONDS
        while True:
            await anyio.sleep(pause)
            pause = _IDLE_SECONDS
            if time.monotonic() - self._last_call >= _IDLE_SECONDS:
                try:
                    pause = 0.01 if self._project.attempt(self._index_a_few) else 5 * _IDLE_SECONDS
                except Exception as error:  # The next tool call reports it, if it matters to the agent.
                    logging.getLogger(__name__).warning("Indexing paused: %s", explain(error) or repr(error))
                    pause = 60

    def _index_a_few(self) -> int:
        catalog = self._project.memory.catalog
        catalog.refresh()
        embedded = catalog.search.embed_backlog(_EMBEDDED_AT_ONCE)
        return embedded or (
            self._project.reuse.embed_backlog(_EMBEDDED_AT_ONCE) if self._searches_code else 0
        )


def _simple(schema: dict[str, Any]) -> dict[str, Any]:
    """One type and no empty default: Gemini rejects `anyOf`, and each byte costs the agent context."""
    merged = {**schema, **schema.get("anyOf", [{}])[0]}
    return {key: value for key, value in merged.items() if key != "anyOf" and (key != "default" or value)}
