"""Codex."""

import json
import os
import re
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from moorline.agents import hook_commands, launching
from moorline.agents.client import (
    SERVER,
    AgentReport,
    ConfigEntry,
    HeadlessJob,
    HookLaunch,
    Launch,
    in_system_shell,
)
from moorline.agents.events import Event, Kind, table, tables, text
from moorline.agents.protocol import SUBAGENT_START, HookedClient, claude_moments
from moorline.agents.tools import number_after, with_result
from moorline.base.errors import Refused
from moorline.base.programs import on_path

_CONFIG = ".codex/config.toml"
_SESSION_END_SECONDS = 3  # Codex warns of a longer timeout.
_LIST_HOOKS_SECONDS = 60
# Text that Codex types into a running shell fires no hook. Without terminals, a command's input is closed.
_TERMINALS_FEATURE = ("features", "unified_exec_tty")


class Codex(HookedClient):
    name = "codex"
    title = "Codex"
    signs = (".codex",)
    programs = ("codex",)
    mcp_names = ("codex",)
    steps = (
        "Start `codex` here once and trust the folder.",
        "In Codex, open /hooks and trust Moorline's hooks: it skips them in silence until then.",
    )
    moments = claude_moments(lacking=["PostToolUseFailure", SUBAGENT_START])
    injecting_events = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse")
    tool_kinds: ClassVar[dict[str, Kind]] = {"apply_patch": "edit", "Bash": "shell"}

    def with_result(self, event: Event, payload: dict[str, Any]) -> Event:
        output = text(payload, "tool_response")
        # Only a patch reports how it ended.
        code = number_after("Exit code:", output) if event.kind == "edit" else None
        return with_result(event, output, failed=None, code=code)

    @property
    def server(self) -> dict[str, Any]:
        # Codex starts a server with few variables, and without approval runs only its read-only tools.
        return {
            **super().server,
            "env_vars": ["MOORLINE_HOME", "XDG_DATA_HOME"],
            "default_tools_approval_mode": "approve",
        }

    @property
    def hook_command(self) -> str:
        return hook_commands.for_posix(self.name)

    def hook_launch(self, payload: str) -> HookLaunch:
        command = hook_commands.for_powershell(self.name) if os.name == "nt" else self.hook_command
        return HookLaunch(in_system_shell(command), payload)

    def hook_item(self, name: str, command: str) -> dict[str, Any]:
        item = super().hook_item(name, command)
        [handler] = item["hooks"]
        if name == "SessionEnd":
            handler["timeout"] = _SESSION_END_SECONDS
        if command == self.hook_command:
            handler["commandWindows"] = hook_commands.for_powershell(self.name)
        return item

    def entries(self) -> list[ConfigEntry]:
        return [
            ConfigEntry(_CONFIG, ("mcp_servers", SERVER), self.server),
            ConfigEntry(_CONFIG, _TERMINALS_FEATURE, False, "option"),
            *self.hook_entries(".codex/hooks.json"),
        ]

    def headless(self, job: HeadlessJob) -> Launch:
        """Return the headless command. The sandbox, not a list of commands, bounds what the shell can do."""
        # Codex skips a hook that nobody trusted. This trusts Moorline's, for one run, and no others.
        hooks = self.hooks(launching.hook_command(self))
        listed = list_hooks(job.worktree, ["-c", f"hooks={inline_toml(hooks)}"])
        state = {
            each["key"]: {"trusted_hash": each["currentHash"]}
            for each in listed
            if each["source"] == "sessionFlags"
        }
        if len(state) != len(hooks):
            raise Refused(
                "Codex would run without Moorline's hooks. Upgrade Codex, and leave its hooks turned on."
            )
        settings = {
            "approval_policy": "never",
            ".".join(_TERMINALS_FEATURE): False,
            f"mcp_servers.{SERVER}": {
                **self.server,
                **launching.server(self, job.worktree),
                "required": True,
            },
            "hooks": {**hooks, "state": state},
        }
        argv = ["codex", "exec", "--json", "--sandbox", "workspace-write"]
        argv += [part for key, value in settings.items() for part in ("-c", f"{key}={inline_toml(value)}")]
        return Launch([*argv, *job.arguments, "-"], launching.environment(self), {})

    def read_record(self, record: dict[str, Any]) -> AgentReport:
        item = table(record, "item")
        if record.get("type") == "item.completed":
            changed = " ".join(text(change, "path") for change in tables(item.get("changes")))
            return AgentReport(
                text(item, "text", "command", "tool", "message") or (changed and f"edit {changed}")
            )
        if record.get("type") == "turn.failed":
            return AgentReport(error=text(table(record, "error"), "message") or "failed")
        return AgentReport(
            tokens=launching.token_total(table(record, "usage"), "input_tokens", "output_tokens")
        )


def list_hooks(folder: Path, arguments: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Return the hooks that Codex finds there, each with the key and hash that trusting it takes."""
    program = on_path("codex")
    if not program:
        raise Refused("codex is not on PATH. Install Codex, or choose another agent.")
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": SERVER, "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
    ]
    with subprocess.Popen(
        [program, "app-server", *arguments],
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as server:
        assert server.stdin and server.stdout
        watchdog = threading.Timer(_LIST_HOOKS_SECONDS, server.terminate)
        watchdog.start()
        try:
            server.stdin.write("".join(f"{json.dumps(request)}\n" for request in requests).encode())
            server.stdin.flush()
            replies = (json.loads(line) for line in server.stdout if line.startswith(b"{"))
            reply = next((reply for reply in replies if reply.get("id") == 2), None)
        finally:
            watchdog.cancel()
    return [hook for each in tables(table(reply, "result").get("data")) for hook in tables(each.get("hooks"))]


def inline_toml(value: object) -> str:
    """Write a TOML value on one line."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{inline_toml(key)}={inline_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(inline_toml, value)) + "]"
    # On Windows npm installs Codex as a batch file, and cmd.exe acts on these characters in its arguments.
    return re.sub(
        r"[&|<>^%!()]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False)
    )


CLIENT = Codex()
