"""Claude Code."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

from moorline.agents import launching
from moorline.agents.client import SERVER, AgentReport, ConfigEntry, HeadlessJob, Launch, RuleFiles
from moorline.agents.events import Event, Kind, Moment, table, tables, text
from moorline.agents.protocol import HookedClient, claude_moments
from moorline.agents.tools import number_after, with_result
from moorline.base import caller

_SETTINGS = ".claude/settings.json"
_CURSOR_AND_COPILOT_FIELDS = ("cursor_version", "conversation_id", "timestamp")
_HARMLESS_TOOLS = ("Glob", "Grep", "TodoWrite", "ToolSearch", "WebFetch", "WebSearch")


class ClaudeCode(HookedClient):
    name = "claude"
    title = "Claude Code"
    signs = (".claude", "CLAUDE.md")
    programs = ("claude",)
    mcp_names = ("claude-code",)
    instructions = "CLAUDE.md"
    import_line = "@AGENTS.md"
    instructions_limit = 40_000
    rule_files = RuleFiles(".claude/rules/{name}.md", "", "paths: {list}")
    skill_folders = (".claude/skills",)
    steps = ("Start `claude` here once and trust the folder.",)
    silence = "{}"  # For Cursor, which runs these hooks too.
    moments = claude_moments()
    injecting_events = tuple(claude_moments(lacking=["PreCompact", "Stop", "SessionEnd"]))
    tool_kinds: ClassVar[dict[str, Kind]] = {
        "Read": "read",
        "Edit": "edit",
        "MultiEdit": "edit",
        "Write": "edit",
        "NotebookEdit": "edit",
        "Bash": "shell",
        "PowerShell": "shell",
        **dict.fromkeys(_HARMLESS_TOOLS, "other"),
    }

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        return None if _is_from_another_client(payload) else super().parse(payload)

    def gives_instructions_to(self, subagent_type: str) -> bool:
        return subagent_type not in ("Explore", "Plan")

    def matcher(self, moment: Moment) -> str:
        return self.all_but_harmless_tools(moment, f"mcp__{SERVER}__")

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
        allowed_commands = [
            f"Bash({command}{rest})" for command in launching.simple_commands(job) for rest in ("", " *")
        ]
        settings = {
            "hooks": self.hooks(launching.hook_command(self)),
            "permissions": {"allow": ["Edit(./**)", f"mcp__{SERVER}", *allowed_commands]},
        }
        servers = {"mcpServers": {SERVER: {**launching.server(self, job.worktree), "alwaysLoad": True}}}
        settings_file, servers_file = job.scratch / "claude-settings.json", job.scratch / "claude-mcp.json"
        argv = ["claude", "-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "dontAsk"]
        argv += ["--settings", str(settings_file), "--mcp-config", str(servers_file), "--strict-mcp-config"]
        files = {settings_file: json.dumps(settings), servers_file: json.dumps(servers)}
        return Launch([*argv, *job.arguments], launching.environment(self), files)

    def read_record(self, record: dict[str, Any]) -> AgentReport:
        if record.get("type") == "assistant":
            lines = (
                text(block, "text") or launching.describe_call(text(block, "name"), table(block, "input"))
                for block in tables(table(record, "message").get("content"))
            )
            return AgentReport("\n".join(filter(None, lines)))
        if record.get("type") == "result":
            counts = table(record, "usage")
            tokens = launching.token_total(
                counts,
                "input_tokens",
                "cache_creation_input_tokens",
                "cache_read_input_tokens",
                "output_tokens",
            )
            error = (text(record, "result", "subtype") or "failed") if record.get("is_error") else ""
            return AgentReport("", launching.dollars(record.get("total_cost_usd")), tokens, error)
        return AgentReport()


def _is_from_another_client(payload: Mapping[str, Any]) -> bool:
    """Cursor, Copilot and Devin run Claude Code's hooks as well as their own, which do the work."""
    is_devin = "DEVIN_PROJECT_DIR" in caller.environ() and "transcript_path" not in payload
    return is_devin or any(field in payload for field in _CURSOR_AND_COPILOT_FIELDS)


CLIENT = ClaudeCode()
