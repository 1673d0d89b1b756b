"""GitHub Copilot, in VS Code and on the command line. Both read one hooks file."""

from typing import Any, ClassVar

from moorline.agents.client import SERVER, ConfigEntry, RuleFiles
from moorline.agents.events import Answer, Event, Kind, Output, table, text
from moorline.agents.protocol import HookedClient, as_json, blocking_reason, usual_moments
from moorline.agents.tools import with_result

_HOOKS = ".github/hooks/moorline.json"
_EDITS = ("Write", "Edit", "create_file", "apply_patch", "insert_edit_into_file", "edit_notebook_file")
_REPLACEMENTS = ("replace_string_in_file", "multi_replace_string_in_file")


class Copilot(HookedClient):
    name = "copilot"
    title = "GitHub Copilot"
    signs = (".github/copilot-instructions.md", ".github/instructions", ".vscode/mcp.json")
    programs = ("copilot",)
    rule_files = RuleFiles(
        ".github/instructions/{name}.instructions.md", 'applyTo: "**"', "applyTo: {quoted}"
    )
    steps = ("In VS Code or `copilot`, trust this folder and start the moorline MCP server.",)
    # With these spellings the command line sends the same fields as VS Code.
    moments = usual_moments(lacking=["PostToolUseFailure", "SessionEnd"])
    injects = ("SessionStart", "PostToolUse")
    kinds: ClassVar[dict[str, Kind]] = {
        **dict.fromkeys(("Read", "view", "read_file"), "read"),
        **dict.fromkeys(("create", "edit", *_EDITS, *_REPLACEMENTS), "edit"),
        **dict.fromkeys(("Bash", "bash", "powershell", "run_in_terminal"), "shell"),
    }

    def with_result(self, event: Event, payload: dict[str, Any]) -> Event:
        output = text(table(payload, "tool_result"), "text_result_for_llm") or text(payload, "tool_response")
        return with_result(event, output, failed=None)

    def render(self, event: Event, answer: Answer) -> Output:
        """The command line reads the top level, and VS Code the nested copy."""
        reason = blocking_reason(event, answer)
        if reason and event.moment == "stop":
            said = {"decision": "block", "reason": reason}
        elif reason:
            said = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        elif answer.context and event.can_inject:
            said = {"additionalContext": answer.context}
        else:
            return Output()
        return as_json({**said, "hookSpecificOutput": {"hookEventName": event.name, **said}})

    def group(self, name: str, command: str) -> dict[str, Any]:
        return {"type": "command", "command": command, "timeout": self.timeout}

    def entries(self) -> list[ConfigEntry]:
        return [
            ConfigEntry(".vscode/mcp.json", ("servers", SERVER), {"type": "stdio", **self.server}),
            ConfigEntry(".github/mcp.json", ("mcpServers", SERVER), {**self.server, "tools": ["*"]}),
            ConfigEntry(_HOOKS, ("version",), 1, "default"),
            *self.hook_entries(_HOOKS),
        ]


CLIENT = Copilot()
