"""A hook event and Moorline's answer, in one form for all clients, and helpers for reading payloads."""

from typing import Any, Literal, NamedTuple

from moorline.agents.edits import Edit

Moment = Literal["start", "prompt", "before_tool", "after_tool", "compact", "stop", "end"]
Kind = Literal["read", "edit", "shell", "other"]


class Event(NamedTuple):
    client: str
    moment: Moment
    name: str  # The client's own name for the event.
    session: str = ""
    cwd: str = ""  # Relative paths start here. Empty: the hook's own folder.
    can_inject: bool = False
    subagent: str = ""
    source: str = ""  # At a start: startup, resume, clear, compact or subagent.
    has_instructions: bool = True  # False at the start of a subagent that loads no instruction file.
    prompt: str = ""
    stop_hook_active: bool = False  # This turn was itself forced by a stop hook.
    kind: Kind = "other"
    paths: tuple[str, ...] = ()  # Files read or edited. What is written is in `edits`.
    lines: tuple[int, int] | None = None  # The first and last line of a read, if it is not of the whole file.
    edits: tuple[Edit, ...] = ()  # A shell command has some too, when it carries a patch.
    command: str = ""
    in_background: bool = False  # The tool returns while the command is still running.
    hides_typed_input: bool = False  # No hook will see what the agent types into the running command.
    output: str = ""
    exit_code: int | None = None
    failed: bool | None = None  # None: the client does not say.


class Answer(NamedTuple):
    """The answer to an event. It cannot allow a call, because that would skip the user's own permission rules."""

    context: str = ""
    deny: str = ""  # Before a tool: why it must not run.
    continue_with: str = ""  # At a stop: what the agent is to do first.
    notice: str = ""  # At a stop that goes ahead: what the person should know.


class Output(NamedTuple):
    stdout: str = ""
    stderr: str = ""
    code: int = 0


def table(value: object, *keys: str) -> dict[str, Any]:
    """Return the object under `keys`. Payloads change between versions, so any other shape reads as empty."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def first_text(value: object) -> str:
    return value[0] if isinstance(value, list) and value and isinstance(value[0], str) else ""


def tables(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(source: dict[str, Any], *names: str) -> str:
    """Return the first of these fields that holds text."""
    values = (source.get(name) for name in names)
    return next((value for value in values if isinstance(value, str) and value), "")
