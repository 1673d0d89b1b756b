"""OpenCode, whose hooks are a JavaScript plugin that hands each call on to `moorline-hook`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from moorline.agents import launching
from moorline.agents.client import SERVER, AgentReport, Client, ConfigEntry, HeadlessJob, HookLaunch, Launch
from moorline.agents.events import Answer, Event, Kind, Moment, Output, table, tables, text
from moorline.agents.hook_commands import HOOK_PROGRAM
from moorline.agents.protocol import as_json, blocking_reason
from moorline.agents.tools import with_call, with_result

_TOOL_KINDS: dict[str, Kind] = {
    "read": "read",
    "edit": "edit",
    "multiedit": "edit",
    "write": "edit",
    "apply_patch": "edit",
    "bash": "shell",
}
_HARMLESS_TOOLS = ("glob", "grep", "list", "skill", "todowrite", "webfetch")
# The moment of each event on OpenCode's bus, and the source of a start.
_BUS_EVENTS: dict[str, tuple[Moment, str]] = {
    "session.created": ("start", "startup"),
    "session.compacted": ("start", "compact"),
    "session.idle": ("stop", ""),
    "dispose": ("end", ""),
}


class OpenCode(Client):
    name = "opencode"
    title = "OpenCode"
    signs = (".opencode", "opencode.json", "opencode.jsonc")
    programs = ("opencode",)
    mcp_names = ("opencode",)
    fallback = "CLAUDE.md"
    skill_folders = (".agents/skills", ".claude/skills")

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        event = self._event_of(payload)
        is_of_no_use = event and event.moment.endswith("_tool") and event.kind == "other"
        return None if is_of_no_use else event

    def _event_of(self, payload: Mapping[str, Any]) -> Event | None:
        """Translate a handler's `input` and `output`, or an event of the bus. The plugin adds `cwd`."""
        given = dict(payload)
        called, output = table(given, "input"), table(given, "output")
        session = text(called, "sessionID") or text(table(given, "properties"), "sessionID")
        event = Event(self.name, "prompt", "chat.message", session, text(given, "cwd"), can_inject=True)
        if "type" in given:
            return _from_bus(event._replace(name=text(given, "type")), given)
        if "parts" in output:
            typed = [text(part, "text") for part in tables(output["parts"]) if not part.get("synthetic")]
            return event._replace(prompt="\n".join(filter(None, typed)))
        if "context" in output:
            return event._replace(moment="compact", name="experimental.session.compacting", can_inject=False)
        if "tool" not in called:
            return None
        if "args" not in called:
            before = event._replace(moment="before_tool", name="tool.execute.before", can_inject=False)
            return _with_call(before, called, output.get("args"))
        after = _with_call(
            event._replace(moment="after_tool", name="tool.execute.after"), called, called["args"]
        )
        code = table(output, "metadata").get("exit")
        return with_result(after, text(output, "output"), failed=bool(output.get("isError")), code=code)

    def render(self, event: Event, answer: Answer) -> Output:
        reason = blocking_reason(event, answer)
        if reason:
            return as_json({"decision": "block", "reason": reason})
        if answer.context and event.can_inject:
            return as_json({"context": answer.context})
        return as_json({"notice": answer.notice}) if answer.notice else Output()

    def sample_call(self, command: str, session: str, cwd: str) -> dict[str, Any]:
        return {
            "input": {"tool": "bash", "sessionID": session},
            "output": {"args": {"command": command}},
            "cwd": cwd,
        }

    def hook_launch(self, payload: str) -> HookLaunch:
        return HookLaunch([HOOK_PROGRAM, self.name], payload)

    def entries(self) -> list[ConfigEntry]:
        return [
            # OpenCode writes this line into a file that lacks it.
            ConfigEntry("opencode.json", ("$schema",), "https://opencode.ai/config.json", "default"),
            ConfigEntry("opencode.json", ("mcp", SERVER), _server_entry(self.server)),
        ]

    def own_files(self) -> dict[str, str]:
        return {".opencode/plugins/moorline.js": _plugin_source([HOOK_PROGRAM, self.name])}

    def headless(self, job: HeadlessJob) -> Launch:
        allowed_commands = {
            f"{command}{rest}": "allow" for command in launching.simple_commands(job) for rest in ("", " *")
        }
        tools = ("read", "edit", "glob", "grep", "list", "skill", "todowrite", f"{SERVER}_*")
        plugin = job.scratch / "moorline-run.js"
        config = {
            "permission": {
                "*": "deny",
                **dict.fromkeys(tools, "allow"),
                "bash": {"*": "deny", **allowed_commands},
            },
            "mcp": {SERVER: _server_entry(launching.server(self, job.worktree))},
            "plugin": [plugin.absolute().as_uri()],
        }
        # OpenCode takes its folder from PWD, not from the process.
        environment = launching.environment(
            self, OPENCODE_CONFIG_CONTENT=json.dumps(config), PWD=str(job.worktree)
        )
        files = {plugin: _plugin_source(launching.hook_argv(self))}
        return Launch(["opencode", "run", "--format", "json", *job.arguments], environment, files)

    def read_record(self, record: dict[str, Any]) -> AgentReport:
        part = table(record, "part")
        if record.get("type") == "error":
            return AgentReport(error=text(table(record, "error", "data"), "message") or "failed")
        if record.get("type") == "step_finish":
            return AgentReport(
                "",
                launching.dollars(part.get("cost")),
                launching.token_total(table(part, "tokens"), "input", "output"),
            )
        return AgentReport(
            text(part, "text") or launching.describe_call(text(part, "tool"), table(part, "state", "input"))
        )


def _from_bus(event: Event, payload: dict[str, Any]) -> Event | None:
    if event.name in _BUS_EVENTS:
        moment, source = _BUS_EVENTS[event.name]
        forced = bool(payload.get("stop_hook_active"))
        return event._replace(moment=moment, source=source, can_inject=bool(source), stop_hook_active=forced)
    part = table(payload, "properties", "part")
    state = table(part, "state")
    if state.get("status") != "error":
        return None
    failed = _with_call(event._replace(moment="after_tool", can_inject=False), part, state.get("input"))
    return with_result(failed, text(state, "error"), failed=True)


def _with_call(event: Event, call: dict[str, Any], arguments: object) -> Event:
    tool = text(call, "tool")
    return with_call(event, tool, _TOOL_KINDS.get(tool), arguments)


def _server_entry(server: dict[str, Any]) -> dict[str, Any]:
    return {"type": "local", "command": [server["command"], *server["args"]]}


def _plugin_source(argv: Sequence[str]) -> str:
    source = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    return source.replace("[/* command */]", json.dumps(list(argv))).replace(
        "[/* harmless tools */]", json.dumps(_HARMLESS_TOOLS)
    )


CLIENT = OpenCode()
