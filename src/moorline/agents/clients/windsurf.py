"""Devin Desktop and Devin's command line. The editor was called Windsurf, and settings keep that name."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from moorline.agents import hook_commands
from moorline.agents.client import SERVER, ConfigEntry, RuleFiles
from moorline.agents.events import Answer, Event, Kind, Moment, Output, table, text
from moorline.agents.launching import user_server
from moorline.agents.protocol import SUBAGENT_START, HookedClient, claude_moments, deny_by_exit_code
from moorline.agents.tools import number_after, with_result
from moorline.base import caller

# Windsurf's own agent, Cascade, had other hooks. Each is given with the event and tool that replaced it.
_CASCADE_HOOKS = {
    "pre_write_code": {"hook_event_name": "PreToolUse", "tool_name": "edit"},
    "pre_run_command": {"hook_event_name": "PreToolUse", "tool_name": "exec"},
    "post_write_code": {"hook_event_name": "PostToolUse", "tool_name": "edit"},
}


class Devin(HookedClient):
    name = "windsurf"
    title = "Devin Desktop"
    signs = (".windsurf", ".windsurfrules", ".devin")
    programs = ("windsurf", "devin")
    mcp_names = ("devin", "windsurf")
    instructions_limit = 12_000
    rule_files = RuleFiles(
        ".windsurf/rules/{name}.md", "trigger: always_on", "trigger: glob\nglobs: {joined}"
    )
    skill_folders = (".windsurf/skills",)
    ignore_file = ".codeiumignore"
    steps = ("In Devin Desktop, trust this folder: Restricted Mode skips hooks in silence.",)
    moments: ClassVar[dict[str, Moment]] = {
        **claude_moments(lacking=[SUBAGENT_START, "PostToolUseFailure", "PreCompact"]),
        "PostCompaction": "start",
    }
    injecting_events = ("SessionStart", "PostCompaction", "UserPromptSubmit", "PostToolUse")
    tool_kinds: ClassVar[dict[str, Kind]] = {
        **dict.fromkeys(("read", "notebook_read"), "read"),
        **dict.fromkeys(("edit", "write", "apply_patch", "notebook_edit"), "edit"),
        **dict.fromkeys(("exec", "write_to_process"), "shell"),
    }

    @property
    def hook_command(self) -> str:
        # Given the name `windsurf`, Moorline 0.2.0 would let Devin's calls pass in silence. This one it refuses.
        return hook_commands.for_posix_and_powershell("devin", self.silence)

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        given = dict(payload)
        cascade_hook = _CASCADE_HOOKS.get(text(given, "agent_action_name"))
        if cascade_hook:
            # Until `init` has run again, an older editor must keep its guards.
            call = {"session_id": given.get("trajectory_id"), "tool_input": given.get("tool_info")}
            event = super().parse({**cascade_hook, **call})
            return event._replace(can_inject=False) if event else None
        given["cwd"] = text(given, "cwd") or caller.environ().get("DEVIN_PROJECT_DIR", "")
        if self.event_name(given) == "PostCompaction":
            given["source"] = "compact"
        return super().parse(given)

    def with_result(self, event: Event, payload: dict[str, Any]) -> Event:
        response = table(payload, "tool_response")
        output = text(response, "error", "output")
        failed = response.get("success") is False
        if event.kind != "shell":
            return with_result(event, output, failed=failed)
        # A command that is still running has no exit code yet.
        return with_result(event, output, failed=failed or None, code=number_after("Exit code:", output))

    def render(self, event: Event, answer: Answer) -> Output:
        if event.moment == "before_tool":
            return deny_by_exit_code(event, answer)
        return super().render(event, answer._replace(notice=""))

    def matcher(self, moment: Moment) -> str:
        return ""

    def entries(self) -> list[ConfigEntry]:
        server = ConfigEntry(".devin/mcp_config.json", ("mcpServers", SERVER), self.server)
        return [server, *self.hook_entries(".devin/hooks.v1.json", under=())]

    def retired_entries(self) -> list[ConfigEntry]:
        item = {"command": self.hook_command}
        return [ConfigEntry(".windsurf/hooks.json", ("hooks", name), item, "item") for name in _CASCADE_HOOKS]

    def retired_user_entries(self, root: Path) -> list[ConfigEntry]:
        return [user_server(self, Path.home() / ".codeium" / "windsurf" / "mcp_config.json", root)]

    def personal_rules_file(self) -> Path:
        variable = "APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME"
        return Path(os.environ.get(variable) or Path.home() / ".config") / "devin" / "AGENTS.md"


CLIENT = Devin()
