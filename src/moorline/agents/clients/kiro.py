"""Kiro, from IDE 1.0 and CLI 3.0."""

from pathlib import Path
from typing import Any, ClassVar

from moorline.agents import hook_commands
from moorline.agents.client import SERVER, ConfigEntry, HookLaunch, RuleFiles, in_system_shell
from moorline.agents.events import Answer, Event, Kind, Output, text
from moorline.agents.protocol import SUBAGENT_START, HookedClient, claude_moments, deny_by_exit_code

_HOOKS = ".kiro/hooks/moorline.json"
_EDIT_TOOLS = (
    "write",
    "fs_write",
    "fs_append",
    "str_replace",
    "delete_file",
    "smart_relocate",
    "semantic_rename",
)
_SHELL_TOOLS = ("execute_bash", "execute_pwsh", "shell", "control_bash_process", "control_pwsh_process")


class Kiro(HookedClient):
    name = "kiro"
    title = "Kiro"
    signs = (".kiro",)
    programs = ("kiro", "kiro-cli")
    mcp_names = ("kiro",)
    rule_files = RuleFiles(
        ".kiro/steering/{name}.md", "inclusion: always", "inclusion: fileMatch\nfileMatchPattern: {list}"
    )
    skill_folders = (".kiro/skills",)
    moments = claude_moments(
        lacking=[SUBAGENT_START, "PostToolUseFailure", "PreCompact", "Stop", "SessionEnd"]
    )
    injecting_events = ("SessionStart", "UserPromptSubmit")
    tool_kinds: ClassVar[dict[str, Kind]] = {
        **dict.fromkeys(("read", "fs_read", "read_file"), "read"),
        **dict.fromkeys(_EDIT_TOOLS, "edit"),
        **dict.fromkeys(_SHELL_TOOLS, "shell"),
    }

    def event_name(self, payload: dict[str, Any]) -> str:
        """The command line names its events in camel case, and has its own name for the start."""
        name = text(payload, "hook_event_name")
        return "SessionStart" if name == "agentSpawn" else name[:1].upper() + name[1:]

    def render(self, event: Event, answer: Answer) -> Output:
        return Output(answer.context) if event.can_inject else deny_by_exit_code(event, answer)

    @property
    def hook_command(self) -> str:
        """On Windows, reports differ on whether Kiro uses cmd.exe or PowerShell. Only exit code 2 denies."""
        return hook_commands.for_every_shell(self.name)

    def hook_launch(self, payload: str) -> HookLaunch:
        return HookLaunch(in_system_shell(self.hook_command, cmd_on_windows=True), payload)

    def entries(self) -> list[ConfigEntry]:
        action = {"type": "command", "command": self.hook_command}
        hooks = [
            {"name": f"{SERVER}-{moment}", "trigger": name, "action": action, "timeout": self.timeout}
            for name, moment in self.moments.items()
        ]
        return [
            ConfigEntry(".kiro/settings/mcp.json", ("mcpServers", SERVER), self.server),
            ConfigEntry(_HOOKS, ("version",), "v1", "default"),
            ConfigEntry(_HOOKS, ("hooks",), hooks),
        ]

    def personal_rules_file(self) -> Path:
        return Path.home() / ".kiro" / "steering" / "moorline.md"


CLIENT = Kiro()
