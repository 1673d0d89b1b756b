"""Cursor."""

import json
import os
from collections.abc import Mapping
from typing import Any, ClassVar

from moorline.agents import hook_commands
from moorline.agents.client import SERVER, ConfigEntry, HookLaunch, RuleFiles, in_system_shell
from moorline.agents.events import Answer, Event, Kind, Moment, Output, first_text, table, text
from moorline.agents.protocol import HookedClient, as_json, blocking_reason
from moorline.agents.tools import with_result

# Cursor's editor replaces this with the project's folder. Its SDK does not, and starts the server there instead.
WORKSPACE_PLACEHOLDER = "${workspaceFolder}"
_HOOKS = ".cursor/hooks.json"


class Cursor(HookedClient):
    name = "cursor"
    title = "Cursor"
    signs = (".cursor", ".cursorrules")
    programs = ("cursor", "cursor-agent")
    mcp_names = ("cursor",)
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
    injecting_events = (
        "sessionStart",
        "beforeSubmitPrompt",
        "preToolUse",
        "postToolUse",
        "postToolUseFailure",
    )
    tool_kinds: ClassVar[dict[str, Kind]] = {
        "Read": "read",
        # The documentation names the first two. Users report the others.
        **dict.fromkeys(("Write", "Delete", "Edit", "StrReplace", "ApplyPatch"), "edit"),
        "Shell": "shell",
    }

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        given = dict(payload)
        if given.get("failure_type") == "permission_denied":
            return None  # A hook or the user denied the call, so it never ran.
        given["cwd"] = text(given, "cwd") or first_text(given.get("workspace_roots"))
        given["session_id"] = text(given, "conversation_id", "session_id")
        event = super().parse(given)
        # Of a `WriteShellStdin` call, Cursor reports only the number of characters.
        return event._replace(hides_typed_input=True) if event else None

    def with_result(self, event: Event, payload: dict[str, Any]) -> Event:
        if event.name == "postToolUseFailure":
            failed = None if payload.get("is_interrupt") else True
            return with_result(event, text(payload, "error_message"), failed=failed)
        output = text(payload, "tool_output")
        try:
            result = table(json.loads(output)) if event.kind == "shell" else {}
        except ValueError:
            result = {}
        output = text(result, "output", "stdout") + text(result, "stderr") or output
        return with_result(event, output, failed=False, code=result.get("exitCode"))

    def render(self, event: Event, answer: Answer) -> Output:
        reason = blocking_reason(event, answer)
        if reason and event.moment == "stop":
            return as_json({"followup_message": reason})
        if reason:
            return as_json({"permission": "deny", "user_message": reason, "agent_message": reason})
        if answer.context and event.can_inject:
            return as_json({"additional_context": answer.context})
        return Output(self.silence)

    @property
    def hook_command(self) -> str:
        """Cursor wraps the text in more shell code, so it must be one simple command. See `hook_launch`."""
        return hook_commands.bare(self.name)

    def hook_launch(self, payload: str) -> HookLaunch:
        if os.name == "nt":
            script = f"@'\n{payload}\n'@ | & {self.hook_command}"
        else:
            script = f"{self.hook_command} <<'CURSOR_HOOK_EOF'\n{payload}\nCURSOR_HOOK_EOF"
        return HookLaunch(in_system_shell(script), "")

    def hook_item(self, name: str, command: str) -> dict[str, Any]:
        return {"command": command, "timeout": self.timeout}

    def entries(self) -> list[ConfigEntry]:
        server = {**self.server, "args": [*self.server["args"], "--project", WORKSPACE_PLACEHOLDER]}
        return [
            ConfigEntry(".cursor/mcp.json", ("mcpServers", SERVER), server),
            ConfigEntry(_HOOKS, ("version",), 1, "default"),
            *self.hook_entries(_HOOKS),
        ]


CLIENT = Cursor()
