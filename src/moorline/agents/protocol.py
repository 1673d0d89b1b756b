"""The hook protocol that Claude Code began and that Codex, Gemini CLI and others vary."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from moorline.agents.client import HOOK_SECONDS, Client, ConfigEntry
from moorline.agents.events import Answer, Event, Kind, Moment, Output, text
from moorline.agents.tools import with_call

_MOMENTS: dict[str, Moment] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "PostToolUseFailure": "after_tool",
    "PreCompact": "compact",
    "Stop": "stop",
    "SessionEnd": "end",
}


def usual_moments(*, lacking: Sequence[str] = ()) -> dict[str, Moment]:
    """Map event names to moments, for a client that names its events as Claude Code does."""
    return {name: moment for name, moment in _MOMENTS.items() if name not in lacking}


class HookedClient(Client):
    moments: ClassVar[dict[str, Moment]]
    injects: tuple[str, ...]
    kinds: ClassVar[dict[str, Kind]]
    timeout = HOOK_SECONDS

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        given = dict(payload)
        name = self.event_name(given)
        moment = self.moments.get(name)
        if not moment:
            return None
        event = Event(
            self.name,
            moment,
            name,
            session=text(given, "session_id", "conversation_id", "sessionId"),
            cwd=text(given, "cwd"),
            can_inject=name in self.injects,
            subagent=text(given, "agent_id"),
            source=(text(given, "source") or "startup") if moment == "start" else "",
            prompt=text(given, "prompt") if moment == "prompt" else "",
            stop_hook_active=bool(given.get("stop_hook_active") or given.get("loop_count")),
        )
        if moment in ("before_tool", "after_tool"):
            tool = text(given, "tool_name")
            event = with_call(event, tool, self.kinds.get(tool, "other"), given.get("tool_input"))
        return self.with_result(event, given) if moment == "after_tool" else event

    def event_name(self, payload: dict[str, Any]) -> str:
        return text(payload, "hook_event_name")

    def with_result(self, event: Event, payload: dict[str, Any]) -> Event:
        return event._replace(output=text(payload, "tool_response"))

    def render(self, event: Event, answer: Answer) -> Output:
        reason = blocking_reason(event, answer)
        if reason:
            return as_json({"decision": "block", "reason": reason})
        if answer.context and event.can_inject:
            specific = {"hookEventName": event.name, "additionalContext": answer.context}
            return as_json({"hookSpecificOutput": specific})
        return as_json({"systemMessage": answer.notice}) if answer.notice else Output()

    def hooks(self, command: str) -> dict[str, list[dict[str, Any]]]:
        """Return each event's groups of handlers."""
        return {name: [self.group(name, command)] for name in self.moments}

    def group(self, name: str, command: str) -> dict[str, Any]:
        # Tools that neither read, write nor run are not worth a process, nor is a read before it is done:
        # it is never denied, and the model hears nothing until it has the tool's result.
        moment = self.moments[name]
        tools = [tool for tool, kind in self.kinds.items() if (moment, kind) != ("before_tool", "read")]
        matcher = {"matcher": "|".join(tools)} if moment.endswith("_tool") else {}
        return {**matcher, "hooks": [{"type": "command", "command": command, "timeout": self.timeout}]}

    def hook_entries(self, file: str) -> list[ConfigEntry]:
        return [
            ConfigEntry(file, ("hooks", name), self.group(name, self.hook_command), "item")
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
