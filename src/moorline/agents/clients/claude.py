"""Claude Code."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

from moorline.agents.client import SERVER, AgentReport, ConfigEntry, HeadlessJob, Launch, RuleFiles
from moorline.agents.events import Event, Kind, table, tables, text
from moorline.agents.protocol import HookedClient, usual_moments
from moorline.agents.tools import number_after, with_result

_SETTINGS = ".claude/settings.json"
# Cursor and Copilot run Claude Code's hooks as well as their own. Only their payloads have these fields.
_FOREIGN = ("cursor_version", "conversation_id", "timestamp")


class Claude(HookedClient):
    name = "claude"
    title = "Claude Code"
    signs = (".claude", "CLAUDE.md")
    programs = ("claude",)
    instructions = "CLAUDE.md"
    import_line = "@AGENTS.md"
    instructions_limit = 40_000
    rule_files = RuleFiles(".claude/rules/{name}.md", "", "paths: {list}")
    skill_folders = (".claude/skills",)
    steps = ("Start `claude` here once and trust the folder.",)
    silence = "{}"  # For Cursor, which runs these hooks too.
    moments = usual_moments()
    injects = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure")
    kinds: ClassVar[dict[str, Kind]] = {
        "Read": "read",
        "Edit": "edit",
        "MultiEdit": "edit",
        "Write": "edit",
        "NotebookEdit": "edit",
        "Bash": "shell",
        "PowerShell": "shell",
    }

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        return None if any(field in payload for field in _FOREIGN) else super().parse(payload)

    def with_result(self, event: Event, payload: dict[str, Any]) -> Event:
        if event.name == "PostToolUseFailure":
            error = text(payload, "error")
            failed = None if payload.get("is_interrupt") else True
            return with_result(event, error, failed=failed, code=number_after("Exit code", error))
        response = table(payload, "tool_response")
        streams = filter(None, (text(response, "stdout"), text(response, "stderr")))
        if response.get("interrupted") or response.get("backgroundTaskId"):
            return with_result(event, "\n".join(streams), failed=None)
        output = "\n".join(streams) or text(payload, "tool_response")
        return with_result(event, output, failed=False, code=0 if event.kind == "shell" else None)

    def entries(self) -> list[ConfigEntry]:
        return [
            ConfigEntry(".mcp.json", ("mcpServers", SERVER), {**self.server, "alwaysLoad": True}),
            ConfigEntry(_SETTINGS, ("enabledMcpjsonServers",), SERVER, "item"),
            ConfigEntry(_SETTINGS, ("permissions", "allow"), f"mcp__{SERVER}", "item"),
            *self.hook_entries(_SETTINGS),
        ]

    def headless(self, job: HeadlessJob) -> Launch:
        from moorline.agents import launching

        shell = [
            f"Bash({command}{rest})" for command in launching.simple_commands(job) for rest in ("", " *")
        ]
        settings = {
            "hooks": self.hooks(launching.hook_command(self)),
            "permissions": {"allow": ["Edit(./**)", f"mcp__{SERVER}", *shell]},
        }
        servers = {"mcpServers": {SERVER: {**launching.server(self, job.worktree), "alwaysLoad": True}}}
        settings_file, servers_file = job.scratch / "claude-settings.json", job.scratch / "claude-mcp.json"
        argv = ["claude", "-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "dontAsk"]
        argv += ["--settings", str(settings_file), "--mcp-config", str(servers_file), "--strict-mcp-config"]
        files = {settings_file: json.dumps(settings), servers_file: json.dumps(servers)}
        return Launch([*argv, *job.arguments], launching.environment(self), files)

    def read_record(self, record: dict[str, Any]) -> AgentReport:
        from moorline.agents.launching import describe_call, dollars, total

        if record.get("type") == "assistant":
            said = (
                text(block, "text") or describe_call(text(block, "name"), table(block, "input"))
                for block in tables(table(record, "message").get("content"))
            )
            return AgentReport("\n".join(filter(None, said)))
        if record.get("type") == "result":
            counts = table(record, "usage")
            tokens = total(
                counts,
                "input_tokens",
                "cache_creation_input_tokens",
                "cache_read_input_tokens",
                "output_tokens",
            )
            error = (text(record, "result", "subtype") or "failed") if record.get("is_error") else ""
            return AgentReport("", dollars(record.get("total_cost_usd")), tokens, error)
        return AgentReport()


CLIENT = Claude()
