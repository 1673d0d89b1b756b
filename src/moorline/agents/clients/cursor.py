"""Cursor."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

from moorline.agents.client import SERVER, ConfigEntry, RuleFiles
from moorline.agents.events import Answer, Event, Kind, Moment, Output, first_text, table, text
from moorline.agents.protocol import HookedClient, as_json, blocking_reason
from moorline.agents.tools import with_result

_HOOKS = ".cursor/hooks.json"


class Cursor(HookedClient):
    name = "cursor"
    title = "Cursor"
    signs = (".cursor", ".cursorrules")
    programs = ("cursor", "cursor-agent")
    rule_files = RuleFiles(
        ".cursor/rules/{name}.mdc", "alwaysApply: true", "globs: {joined}\nalwaysApply: false"
    )
    skill_folders = (".agents/skills", ".claude/skills")
    ignore_file = ".cursorindexingignore"
    steps = ("In Cursor's MCP settings, turn on the moorline server.",)
    silence = "{}"  # Some versions take no output for invalid JSON, and block the tool.
    moments: ClassVar[dict[str, Moment]] = {
        "sessionStart": "start",
        "beforeSubmitPrompt": "prompt",
        "preToolUse": "before_tool",
        "postToolUse": "after_tool",
        "postToolUseFailure": "after_tool",
        "preCompact": "compact",
        "stop": "stop",
        "sessionEnd": "end",
    }
    injects = ("sessionStart", "postToolUse")
    kinds: ClassVar[dict[str, Kind]] = {
        "Read": "read",
        # The documentation names the first two. Users report the others.
        **dict.fromkeys(("Write", "Delete", "Edit", "StrReplace", "ApplyPatch"), "edit"),
        "Shell": "shell",
    }

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        given = dict(payload)
        given["cwd"] = text(given, "cwd") or first_text(given.get("workspace_roots"))
        given["session_id"] = text(given, "conversation_id", "session_id")
        return super().parse(given)

    def with_result(self, event: Event, payload: dict[str, Any]) -> Event:
        if event.name == "postToolUseFailure":
            return with_result(event, text(payload, "error_message"), failed=True)
        output = text(payload, "tool_output")
        try:
            result = table(json.loads(output)) if event.kind == "shell" else {}
        except ValueError:
            result = {}
        output = text(result, "output", "stdout") + text(result, "stderr") or output
        return with_result(event, output, failed=False, code=result.get("exitCode"))

    def render(self, event: Event, answer: Answer) -> Output:
        reason = blocking_reason(event, answer)
        if reason:
            denial = {"permission": "deny", "user_message": reason, "agent_message": reason}
            return as_json({"followup_message": reason} if event.moment == "stop" else denial)
        if answer.context and event.can_inject:
            return as_json({"additional_context": answer.context})
        return Output(self.silence)

    def group(self, name: str, command: str) -> dict[str, Any]:
        return {"command": command, "timeout": self.timeout}

    def entries(self) -> list[ConfigEntry]:
        # Cursor does not start a server in the project's folder.
        server = {**self.server, "args": [*self.server["args"], "--project", "${workspaceFolder}"]}
        return [
            ConfigEntry(".cursor/mcp.json", ("mcpServers", SERVER), server),
            ConfigEntry(_HOOKS, ("version",), 1, "default"),
            *self.hook_entries(_HOOKS),
        ]


CLIENT = Cursor()
