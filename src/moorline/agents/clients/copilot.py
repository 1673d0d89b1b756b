"""GitHub Copilot, in VS Code and on the command line. Both read one hooks file."""

import json
import re
from collections.abc import Mapping
from itertools import dropwhile
from typing import Any, ClassVar

from moorline.agents import launching
from moorline.agents.client import SERVER, AgentReport, ConfigEntry, HeadlessJob, Launch, RuleFiles
from moorline.agents.events import Answer, Event, Kind, Output, table, text
from moorline.agents.protocol import SUBAGENT_START, HookedClient, as_json, blocking_reason, claude_moments
from moorline.agents.tools import with_result

_HOOKS = ".github/hooks/moorline.json"
_CLI_EDIT_TOOLS = ("Write", "Edit", "create", "edit", "apply_patch")
_CLI_SHELL_TOOLS = ("Bash", "bash", "powershell", "write_bash", "write_powershell")
_VS_CODE_EDIT_TOOLS = (
    "create_file",
    "insert_edit_into_file",
    "edit_notebook_file",
    "replace_string_in_file",
    "multi_replace_string_in_file",
)
_VS_CODE_SHELL_TOOLS = ("run_in_terminal", "send_to_terminal", "create_and_run_task")
_EXIT_CODE = r"\n?<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,10})>\s*\Z"


class Copilot(HookedClient):
    name = "copilot"
    title = "GitHub Copilot"
    signs = (".github/copilot-instructions.md", ".github/instructions", ".vscode/mcp.json")
    programs = ("copilot",)
    mcp_names = ("copilot", "github-copilot", "visual studio code")
    rule_files = RuleFiles(
        ".github/instructions/{name}.instructions.md", 'applyTo: "**"', "applyTo: {quoted}"
    )
    steps = ("In VS Code or `copilot`, trust this folder and start the moorline MCP server.",)
    # With these spellings the command line sends the same fields as VS Code.
    moments = claude_moments()
    injecting_events = tuple(claude_moments(lacking=["PreCompact", "Stop", "SessionEnd"]))
    tool_kinds: ClassVar[dict[str, Kind]] = {
        **dict.fromkeys(("Read", "view", "read_file"), "read"),
        **dict.fromkeys((*_CLI_EDIT_TOOLS, *_VS_CODE_EDIT_TOOLS), "edit"),
        **dict.fromkeys((*_CLI_SHELL_TOOLS, *_VS_CODE_SHELL_TOOLS), "shell"),
    }

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        event = super().parse(payload)
        parent = text(dict(payload), "parent_agent_id")
        if event and event.source == "new":
            return event._replace(source="startup")
        if event is None or not parent:
            return event
        # The command line gives a subagent a session of its own, whose prompt and stop are not the user's.
        return None if event.moment in ("prompt", "stop", "end") else event._replace(session=parent)

    def event_name(self, payload: dict[str, Any]) -> str:
        # The command line leaves the name out of this one event.
        return super().event_name(payload) or (SUBAGENT_START if "agentName" in payload else "")

    def gives_instructions_to(self, subagent_type: str) -> bool:
        return subagent_type == "general-purpose"

    def with_result(self, event: Event, payload: dict[str, Any]) -> Event:
        if event.name == "PostToolUseFailure":
            return with_result(event, text(payload, "error"), failed=True)
        output = text(table(payload, "tool_result"), "text_result_for_llm") or text(payload, "tool_response")
        ending = re.search(_EXIT_CODE, output) if event.kind == "shell" else None
        if ending:
            return with_result(event, output[: ending.start()], failed=False, code=int(ending[1]))
        return with_result(event, output, failed=None)

    def render(self, event: Event, answer: Answer) -> Output:
        """Give the answer twice: the command line reads the top level, and VS Code the nested copy."""
        reason = blocking_reason(event, answer)
        if reason and event.moment == "stop":
            fields = {"decision": "block", "reason": reason}
        elif reason:
            fields = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        elif answer.context and event.can_inject:
            fields = {"additionalContext": answer.context}
        else:
            return as_json({"systemMessage": answer.notice}) if answer.notice else Output()
        return as_json({**fields, "hookSpecificOutput": {"hookEventName": event.name, **fields}})

    def hook_item(self, name: str, command: str) -> dict[str, Any]:
        return {"type": "command", "command": command, "timeout": self.timeout}

    def entries(self) -> list[ConfigEntry]:
        return [
            ConfigEntry(".vscode/mcp.json", ("servers", SERVER), {"type": "stdio", **self.server}),
            ConfigEntry(".github/mcp.json", ("mcpServers", SERVER), {**self.server, "tools": ["*"]}),
            ConfigEntry(_HOOKS, ("version",), 1, "default"),
            *self.hook_entries(_HOOKS),
        ]

    def headless(self, job: HeadlessJob) -> Launch:
        """Pass the hooks as a plugin, since the repository's own are loaded only in a trusted folder."""
        plugin, servers_file = job.scratch / "copilot-plugin", job.scratch / "copilot-mcp.json"
        server = {**launching.server(self, job.worktree), "tools": ["*"]}
        # Left in the plugin's folder, a hook would not find the worktree's server.
        item = {**self.hook_item("", launching.hook_command(self)), "cwd": str(job.worktree)}
        files = {
            plugin / "plugin.json": {"name": SERVER, "hooks": "hooks.json"},
            plugin / "hooks.json": {"version": 1, "hooks": {name: [item] for name in self.moments}},
            servers_file: {"mcpServers": {SERVER: server}},
        }
        allowed = ["write", SERVER, *_shell_permissions(job)]
        argv = ["copilot", "--output-format", "json", "--no-ask-user", "--disable-builtin-mcps"]
        argv += ["--plugin-dir", str(plugin), "--additional-mcp-config", f"@{servers_file}"]
        argv += [f"--allow-tool={tool}" for tool in allowed]
        texts = {path: json.dumps(content) for path, content in files.items()}
        return Launch([*argv, *job.arguments], launching.environment(self), texts)

    def read_record(self, record: dict[str, Any]) -> AgentReport:
        data = table(record, "data")
        match record.get("type"):
            case "assistant.message":
                return AgentReport(text(data, "content"))
            case "tool.execution_start":
                return AgentReport(launching.describe_call(text(data, "toolName"), table(data, "arguments")))
            case "session.error":
                return AgentReport(error=text(data, "message") or "failed")
        return AgentReport()


def _shell_permissions(job: HeadlessJob) -> list[str]:
    """Copilot knows a command by its program, or for some, such as git and npm, by program and subcommand."""
    names = []
    for command in launching.simple_commands(job):
        words = list(dropwhile(lambda word: "=" in word, command.split()))
        names += [" ".join(words[:1]), " ".join(words[:2]), " ".join(words[:3])]
    return [f"shell({name})" for name in dict.fromkeys(names) if name and not set(name) & set("(),")]


CLIENT = Copilot()
