"""The hook protocol that Claude Code began and that Codex, Gemini CLI and others vary."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from moorline.agents.client import HOOK_SECONDS, Client, ConfigEntry
from moorline.agents.events import Answer, Event, Kind, Moment, Output, text
from moorline.agents.tools import with_call

SUBAGENT_START = "SubagentStart"
_TOOL_MOMENTS = ("before_tool", "after_tool")
_MOMENTS: dict[str, Moment] = {
    "SessionStart": "start",
    SUBAGENT_START: "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "PostToolUseFailure": "after_tool",
    "PreCompact": "compact",
    "Stop": "stop",
    "SessionEnd": "end",
}


def claude_moments(*, lacking: Sequence[str] = ()) -> dict[str, Moment]:
    """Map event names to moments, for a client that names its events as Claude Code does."""
    return {name: moment for name, moment in _MOMENTS.items() if name not in lacking}


class HookedClient(Client):
    """A client that runs a command at each event, with a JSON payload on standard input."""

    moments: ClassVar[dict[str, Moment]]  # By the client's name for the event.
    injecting_events: tuple[str, ...]  # Events whose answer can add to the model's context.
    tool_kinds: ClassVar[dict[str, Kind]]  # A tool that is not listed is known by its arguments.
    timeout = HOOK_SECONDS

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        given = dict(payload)
        name = self.event_name(given)
        moment = self.moments.get(name)
        if not moment:
            return None
        source = "subagent" if name == SUBAGENT_START else text(given, "source") or "startup"
        event = Event(
            self.name,
            moment,
            name,
            session=text(given, "session_id", "conversation_id", "sessionId"),
            cwd=text(given, "cwd"),
            can_inject=name in self.injecting_events,
            subagent=text(given, "agent_id"),
            source=source if moment == "start" else "",
            has_instructions=source != "subagent" or self.gives_instructions_to(text(given, "agent_type")),
            prompt=text(given, "prompt") if moment == "prompt" else "",
            stop_hook_active=bool(given.get("stop_hook_active") or given.get("loop_count")),
        )
        if moment not in _TOOL_MOMENTS:
            return event
        tool = text(given, "tool_name")
        event = with_call(event, tool, self.tool_kinds.get(tool), given.get("tool_input"))
        if event.kind == "other":
            return None
        return self.with_result(event, given) if moment == "after_tool" else event

    def event_name(self, payload: dict[str, Any]) -> str:
        return text(payload, "hook_event_name")

    def gives_instructions_to(self, subagent_type: str) -> bool:
        """Return whether subagents of this type load the files that rules are compiled into."""
        return True

    def with_result(self, event: Event, payload: dict[str, Any]) -> Event:
        """Return `event` with the output of the tool, and whether it failed."""
        return event._replace(output=text(payload, "tool_response"))

    def render(self, event: Event, answer: Answer) -> Output:
        reason = blocking_reason(event, answer)
        if reason:
            return as_json({"decision": "block", "reason": reason})
        if answer.context and event.can_inject:
            specific = {"hookEventName": event.name, "additionalContext": answer.context}
            return as_json({"hookSpecificOutput": specific})
        return as_json({"systemMessage": answer.notice}) if answer.notice else Output()

    def sample_call(self, command: str, session: str, cwd: str) -> dict[str, Any]:
        return {
            "hook_event_name": next(name for name, moment in self.moments.items() if moment == "before_tool"),
            "session_id": session,
            "cwd": cwd,
            "tool_name": next(tool for tool, kind in self.tool_kinds.items() if kind == "shell"),
            "tool_input": {"command": command},
        }

    def hooks(self, command: str) -> dict[str, list[dict[str, Any]]]:
        """Return the hook configuration that runs `command` at every event."""
        return {name: [self.hook_item(name, command)] for name in self.moments}

    def hook_item(self, name: str, command: str) -> dict[str, Any]:
        """Return Moorline's item in the list of hooks for one event."""
        moment = self.moments[name]
        matcher = self.matcher(moment) if moment in _TOOL_MOMENTS else None
        handlers = [{"type": "command", "command": command, "timeout": self.timeout}]
        return {"hooks": handlers} if matcher is None else {"matcher": matcher, "hooks": handlers}

    def matcher(self, moment: Moment) -> str | None:
        """Return the pattern of tools that start the hook, or None for all. It must let unknown tools through."""
        return None

    def all_but_harmless_tools(self, moment: Moment, own_prefix: str) -> str:
        """Return a JavaScript pattern that spares a process for Moorline's own tools and those of kind `other`.

        A read is spared before it is done too: it is never denied, and the model hears nothing until its result.
        The pattern has no `|`, because Cursor splits Claude Code's matchers there.
        """
        harmless = ("other", "read") if moment == "before_tool" else ("other",)
        spared = [f"{re.escape(tool)}$" for tool, kind in self.tool_kinds.items() if kind in harmless]
        return "^" + "".join(f"(?!{start})" for start in (*spared, own_prefix)) + ".*"

    def hook_entries(self, file: str, under: tuple[str, ...] = ("hooks",)) -> list[ConfigEntry]:
        return [
            ConfigEntry(file, (*under, name), self.hook_item(name, self.hook_command), "item")
            for name in self.moments
        ]


def blocking_reason(event: Event, answer: Answer) -> str:
    """Return why the event is blocked, if it is. Only a tool can be denied, and a stop is never blocked twice."""
    if event.moment == "stop" and not event.stop_hook_active:
        return answer.continue_with
    return answer.deny if event.moment == "before_tool" else ""


def as_json(value: object) -> Output:
    return Output(json.dumps(value))


def deny_by_exit_code(event: Event, answer: Answer) -> Output:
    return Output(stderr=answer.deny, code=2) if answer.deny and event.moment == "before_tool" else Output()
