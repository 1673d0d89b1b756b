"""Google Antigravity."""

from collections.abc import Mapping
from typing import Any, ClassVar

from moorline.agents.client import SERVER, ConfigEntry, RuleFiles
from moorline.agents.events import Answer, Event, Kind, Moment, Output, first_text, table, text
from moorline.agents.protocol import HookedClient, as_json, blocking_reason
from moorline.agents.tools import with_result


class Antigravity(HookedClient):
    name = "antigravity"
    title = "Antigravity"
    signs = (".agents/rules", ".agents/workflows", ".agent/rules")
    programs = ("antigravity", "agy")
    instructions_limit = 12_000
    rule_files = RuleFiles(".agents/rules/{name}.md", "trigger: always_on", "trigger: glob\nglobs: {quoted}")
    moments: ClassVar[dict[str, Moment]] = {
        "PreInvocation": "start",
        "PreToolUse": "before_tool",
        "PostToolUse": "after_tool",
        "Stop": "stop",
    }
    injects = ("PreInvocation",)
    kinds: ClassVar[dict[str, Kind]] = {
        "view_file": "read",
        **dict.fromkeys(("write_to_file", "replace_file_content", "multi_replace_file_content"), "edit"),
        "run_command": "shell",
    }

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        call = table(dict(payload), "toolCall")
        renamed = {
            "session_id": payload.get("conversationId"),
            "cwd": first_text(payload.get("workspacePaths")),
            "tool_name": call.get("name"),
            "tool_input": call.get("args"),
        }
        return super().parse({**payload, **renamed})

    def event_name(self, payload: dict[str, Any]) -> str:
        """A payload does not name its event, so its fields must tell."""
        if "toolCall" in payload:
            return "PostToolUse" if "error" in payload else "PreToolUse"
        if "terminationReason" in payload:
            return "Stop"
        # This one fires before every model call. Only a turn's first is a start.
        return "PreInvocation" if payload.get("invocationNum") == 0 else ""

    def with_result(self, event: Event, payload: dict[str, Any]) -> Event:
        error = text(payload, "error")
        return with_result(event, error, failed=bool(error) or None)

    def render(self, event: Event, answer: Answer) -> Output:
        reason = blocking_reason(event, answer)
        if reason:
            return as_json({"decision": "continue" if event.moment == "stop" else "deny", "reason": reason})
        if answer.context and event.can_inject:
            return as_json({"injectSteps": [{"ephemeralMessage": answer.context}]})
        return Output()  # Even `{}` would deny a tool.

    def entries(self) -> list[ConfigEntry]:
        groups = {name: self.group(name, self.hook_command) for name in self.moments}
        # Events without a matcher take their handlers in a flat list.
        hooks = {name: [group] if "matcher" in group else group["hooks"] for name, group in groups.items()}
        return [
            ConfigEntry(".agents/mcp_config.json", ("mcpServers", SERVER), self.server),
            ConfigEntry(".agents/hooks.json", (SERVER,), hooks),
        ]


CLIENT = Antigravity()
