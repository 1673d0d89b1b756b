"""Kiro, from IDE 1.0 and CLI 3.0."""

from typing import Any, ClassVar

from moorline.agents.client import SERVER, ConfigEntry, RuleFiles
from moorline.agents.events import Answer, Event, Kind, Output, text
from moorline.agents.protocol import HookedClient, deny_by_exit_code, usual_moments

_HOOKS = ".kiro/hooks/moorline.json"


class Kiro(HookedClient):
    name = "kiro"
    title = "Kiro"
    signs = (".kiro",)
    programs = ("kiro", "kiro-cli")
    rule_files = RuleFiles(
        ".kiro/steering/{name}.md", "inclusion: always", "inclusion: fileMatch\nfileMatchPattern: {list}"
    )
    skill_folders = (".kiro/skills",)
    moments = usual_moments(lacking=["PostToolUseFailure", "PreCompact", "Stop", "SessionEnd"])
    injects = ("SessionStart", "UserPromptSubmit")
    kinds: ClassVar[dict[str, Kind]] = {
        **dict.fromkeys(("read", "fs_read", "read_file"), "read"),
        **dict.fromkeys(("write", "fs_write", "fs_append", "str_replace", "delete_file"), "edit"),
        **dict.fromkeys(("shell", "execute_bash", "execute_pwsh"), "shell"),
    }

    def event_name(self, payload: dict[str, Any]) -> str:
        name = text(payload, "hook_event_name")
        return "SessionStart" if name == "agentSpawn" else name[:1].upper() + name[1:]

    def render(self, event: Event, answer: Answer) -> Output:
        return Output(answer.context) if event.can_inject else deny_by_exit_code(event, answer)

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


CLIENT = Kiro()
