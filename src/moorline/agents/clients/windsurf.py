"""Windsurf, also called Devin Desktop. Its hooks can deny, but cannot inject."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from moorline.agents.client import SERVER, ConfigEntry, RuleFiles
from moorline.agents.events import Answer, Event, Kind, Moment, Output, text
from moorline.agents.protocol import HookedClient, deny_by_exit_code


class Windsurf(HookedClient):
    name = "windsurf"
    title = "Windsurf"
    signs = (".windsurf", ".windsurfrules", ".devin")
    programs = ("windsurf",)
    instructions_limit = 12_000
    rule_files = RuleFiles(
        ".windsurf/rules/{name}.md", "trigger: always_on", "trigger: glob\nglobs: {joined}"
    )
    skill_folders = (".windsurf/skills",)
    ignore_file = ".codeiumignore"
    moments: ClassVar[dict[str, Moment]] = {
        "pre_write_code": "before_tool",
        "pre_run_command": "before_tool",
        "post_write_code": "after_tool",
    }
    injects = ()
    kinds: ClassVar[dict[str, Kind]] = {"write_code": "edit", "run_command": "shell"}

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        action = text(dict(payload), "agent_action_name")
        renamed = {
            "hook_event_name": action,
            "session_id": payload.get("trajectory_id"),
            "tool_name": action.partition("_")[2],
            "tool_input": payload.get("tool_info"),
        }
        return super().parse(renamed)

    def render(self, event: Event, answer: Answer) -> Output:
        return deny_by_exit_code(event, answer)

    def group(self, name: str, command: str) -> dict[str, Any]:
        return {"command": command}

    def entries(self) -> list[ConfigEntry]:
        server = ConfigEntry(".devin/mcp_config.json", ("mcpServers", SERVER), self.server)
        return [server, *self.hook_entries(".windsurf/hooks.json")]

    def user_entries(self, root: Path) -> list[ConfigEntry]:
        from moorline.agents.launching import user_server

        return [user_server(self, Path.home() / ".codeium" / "windsurf" / "mcp_config.json", root)]


CLIENT = Windsurf()
