"""Google Antigravity, as an editor and as `agy`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from moorline.agents import hook_commands
from moorline.agents.client import SERVER, ConfigEntry, HookLaunch, RuleFiles, in_system_shell
from moorline.agents.events import Answer, Event, Kind, Moment, Output, first_text, table, text
from moorline.agents.protocol import HookedClient, as_json, blocking_reason
from moorline.agents.tools import with_result

_FILE_TOOLS = ("write_file", "edit_file", "notebook_edit", "sed_file")
_FILE_TOOLS_BEFORE_1_4 = ("write_to_file", "replace_file_content", "multi_replace_file_content")
# Words in the `terminationReason` of a turn that did not end by the model's own choice.
_INTERRUPTIONS = ("error", "cancel", "max_")


class Antigravity(HookedClient):
    name = "antigravity"
    title = "Antigravity"
    signs = (".agents/rules", ".agents/workflows", ".agent/rules")
    programs = ("antigravity", "agy")
    mcp_names = ("antigravity",)
    instructions_limit = 12_000
    rule_files = RuleFiles(".agents/rules/{name}.md", "trigger: always_on", "trigger: glob\nglobs: {quoted}")
    moments: ClassVar[dict[str, Moment]] = {
        "SessionStart": "start",
        "PreInvocation": "prompt",
        "PreToolUse": "before_tool",
        "PostToolUse": "after_tool",
        "Stop": "stop",
    }
    injecting_events = ("SessionStart", "PreInvocation")
    tool_kinds: ClassVar[dict[str, Kind]] = {
        **dict.fromkeys(("read_file", "view_file"), "read"),
        **dict.fromkeys((*_FILE_TOOLS, *_FILE_TOOLS_BEFORE_1_4), "edit"),
        **dict.fromkeys(("run_command", "manage_task", "send_command_input"), "shell"),
    }

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        given = dict(payload)
        call = table(given, "toolCall")
        renamed = {
            "session_id": given.get("conversationId"),
            "cwd": text(given, "cwd") or first_text(given.get("workspacePaths")),
            "prompt": given.get("lastUserInput"),
            "stop_hook_active": given.get("continuationActive"),
            "tool_name": call.get("name"),
            "tool_input": call.get("args"),
        }
        event = super().parse({**given, **renamed})
        if event is None or (event.moment == "stop" and _was_interrupted(given)):
            return None
        if event.moment != "prompt":
            return event
        if given.get("invocationNum"):
            return None  # This event fires before every model call. Only a turn's first follows a prompt.
        # Older versions send no prompt, and the oldest no SessionStart either.
        return event if "lastUserInput" in given else event._replace(moment="start", source="startup")

    def event_name(self, payload: dict[str, Any]) -> str:
        """Older versions do not name the event, so its fields must tell."""
        if "hookEventName" in payload:
            return text(payload, "hookEventName")
        if "toolCall" in payload:
            return "PostToolUse" if "error" in payload else "PreToolUse"
        if "terminationReason" in payload:
            return "Stop"
        return "PreInvocation" if "invocationNum" in payload else ""

    def with_result(self, event: Event, payload: dict[str, Any]) -> Event:
        # A command that exits with another code than 0 sets no error.
        error = text(payload, "error")
        return with_result(event, error, failed=True if error else None)

    def render(self, event: Event, answer: Answer) -> Output:
        reason = blocking_reason(event, answer)
        if reason:
            return as_json({"decision": "continue" if event.moment == "stop" else "deny", "reason": reason})
        if answer.context and event.can_inject:
            return as_json({"injectSteps": [{"systemMessage": {"systemMessage": answer.context}}]})
        return Output()  # Even `{}` would deny a tool.

    def sample_call(self, command: str, session: str, cwd: str) -> dict[str, Any]:
        call = {"name": "run_command", "args": {"CommandLine": command}}
        return {"hookEventName": "PreToolUse", "conversationId": session, "cwd": cwd, "toolCall": call}

    @property
    def hook_command(self) -> str:
        """Any exit code but 0 denies the tool, even that of a missing program."""
        return hook_commands.for_posix_and_cmd(self.name)

    def hook_launch(self, payload: str) -> HookLaunch:
        return HookLaunch(in_system_shell(self.hook_command, cmd_on_windows=True), payload)

    def matcher(self, moment: Moment) -> str:
        return "*"

    def entries(self) -> list[ConfigEntry]:
        items = {name: self.hook_item(name, self.hook_command) for name in self.moments}
        # Events without a matcher take their handlers in a flat list.
        hooks = {name: [item] if "matcher" in item else item["hooks"] for name, item in items.items()}
        return [
            ConfigEntry(".agents/mcp_config.json", ("mcpServers", SERVER), self.server),
            ConfigEntry(".agents/hooks.json", (SERVER,), hooks),
        ]

    def personal_rules_file(self) -> Path:
        return Path.home() / ".gemini" / "GEMINI.md"


def _was_interrupted(stop: dict[str, Any]) -> bool:
    reason = text(stop, "terminationReason").lower()
    return bool(text(stop, "error")) or any(word in reason for word in _INTERRUPTIONS)


CLIENT = Antigravity()
