"""Gemini CLI."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from moorline.agents import entries, launching
from moorline.agents.client import (
    EXPLICIT_VARIABLE,
    HOOK_SECONDS,
    SERVER,
    AgentReport,
    ConfigEntry,
    HeadlessJob,
    Launch,
)
from moorline.agents.events import Event, Kind, Moment, table, text
from moorline.agents.protocol import HookedClient
from moorline.agents.tools import number_after, with_result
from moorline.base.errors import Broken, Refused
from moorline.base.files import read_text

_SETTINGS = ".gemini/settings.json"


class GeminiCli(HookedClient):
    name = "gemini"
    title = "Gemini CLI"
    signs = (".gemini", "GEMINI.md")
    programs = ("gemini",)
    mcp_names = ("gemini-cli",)
    instructions = "GEMINI.md"
    import_line = "@./AGENTS.md"
    ignore_file = ".geminiignore"
    steps = ("Start `gemini` here once and trust the folder.",)
    timeout = HOOK_SECONDS * 1000
    # PreCompress is left out: it fires before every model call, not only before a compaction.
    moments: ClassVar[dict[str, Moment]] = {
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "BeforeTool": "before_tool",
        "AfterTool": "after_tool",
        "AfterAgent": "stop",
        "SessionEnd": "end",
    }
    injecting_events = ("SessionStart", "BeforeAgent", "AfterTool")
    tool_kinds: ClassVar[dict[str, Kind]] = {
        "read_file": "read",
        "replace": "edit",
        "write_file": "edit",
        "run_shell_command": "shell",
        **dict.fromkeys(("glob", "grep_search", "list_directory", "write_todos"), "other"),
    }

    def matcher(self, moment: Moment) -> str:
        return self.all_but_harmless_tools(moment, f"mcp_{SERVER}_")

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        event = super().parse(payload)
        # The prompt comes with what was injected at the start, which the user did not say.
        if event and event.prompt.startswith("<hook_context>"):
            return event._replace(prompt=event.prompt.partition("</hook_context>")[2].lstrip())
        return event

    def with_result(self, event: Event, payload: dict[str, Any]) -> Event:
        response = table(payload, "tool_response")
        error = table(response, "error")
        if error:
            return with_result(event._replace(can_inject=False), text(error, "message"), failed=True)
        output = text(response, "llmContent", "returnDisplay")
        if event.kind != "shell":
            return with_result(event, output, failed=False)
        output = output.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
        output = output.partition("\nProcess Group PGID:")[0].removeprefix("Output: ")
        return with_result(event, output, failed=False, code=number_after("Exit Code:", output) or 0)

    def instruction_file(self, read: Callable[[str], str]) -> str:
        try:
            named = table(entries.load(_SETTINGS, read(_SETTINGS)), "context").get("fileName")
        except Broken:  # `init` names the damage when it comes to that file.
            named = None
        names = [name for name in (named if isinstance(named, list) else [named]) if isinstance(name, str)]
        preferred = [name for name in ("AGENTS.md", self.instructions) if name in names]
        plain = [name for name in names if name.endswith(".md") and not os.path.isabs(name)]
        return [*preferred, *plain, self.instructions][0]

    def entries(self) -> list[ConfigEntry]:
        # Without `trust`, a headless Gemini hides the server's tools.
        server = ConfigEntry(_SETTINGS, ("mcpServers", SERVER), {**self.server, "trust": True})
        return [server, *self.hook_entries(_SETTINGS)]

    def headless(self, job: HeadlessJob) -> Launch:
        allow = '[[rule]]\ndecision = "allow"\npriority = 100\n'
        policy = f'{allow}toolName = "*"\nmcpName = "{SERVER}"\n'
        commands = launching.simple_commands(job)
        if commands:
            prefixes = json.dumps(commands, ensure_ascii=False)
            policy += f'{allow}toolName = "run_shell_command"\ncommandPrefix = {prefixes}\n'
        policy_file = job.scratch / "gemini-policy.toml"
        argv = ["gemini", "--output-format", "stream-json", "--approval-mode", "auto_edit"]
        argv += ["--policy", str(policy_file), "--allowed-mcp-server-names", SERVER]
        environment = launching.environment(self, GEMINI_CLI_TRUST_WORKSPACE="true")
        del environment[EXPLICIT_VARIABLE]
        return Launch(
            [*argv, *job.arguments],
            environment,
            {policy_file: policy, **self._settings_for_run(job.worktree)},
        )

    def _settings_for_run(self, worktree: Path) -> dict[Path, str]:
        """Gemini takes hooks from no flag, so a worktree that lacks them gets settings that git ignores."""
        settings, ignore = worktree / _SETTINGS, worktree / ".gemini" / ".gitignore"
        present = read_text(settings)
        if present is not None:
            data = entries.load(_SETTINGS, present)
            if all(entries.found(entry, data) for entry in self.entries()):
                return {}
        if present is not None or ignore.exists() or settings.resolve() != worktree.resolve() / _SETTINGS:
            raise Refused(
                "Gemini would run without Moorline's hooks. Run `moorline init --agents gemini`; commit."
            )
        # With no .geminiignore, its listing would name every memory.
        unlisted = {"context": {"includeDirectoryTree": False}}
        return {
            ignore: "/.gitignore\n/settings.json\n",
            settings: entries.add(json.dumps(unlisted), self.entries()),
        }

    def read_record(self, record: dict[str, Any]) -> AgentReport:
        if record.get("type") == "tool_use":
            return AgentReport(
                launching.describe_call(text(record, "tool_name"), table(record, "parameters"))
            )
        if record.get("type") == "result":
            failed = record.get("status") == "error"
            error = (text(table(record, "error"), "message") or "failed") if failed else ""
            return AgentReport(
                tokens=launching.token_total(table(record, "stats"), "total_tokens"), error=error
            )
        return AgentReport(text(record, "content" if record.get("role") == "assistant" else "message"))


CLIENT = GeminiCli()
