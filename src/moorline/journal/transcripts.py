"""Reads the conversation, and nothing else, from the transcripts of Claude Code, Codex, Copilot and Gemini CLI.

Tool calls and their results are left out: that is where files, secrets and recalled memories are.
"""

import json
import os
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from moorline.base.files import read_bytes

# This many lines are searched for the folder that a session ran in.
_OPENING_LINES = 50
# Claude Code writes these in the user's name.
_CLAUDE_NOTICES = ("<command-", "<local-command-", "<bash-", "<task-notification", "[Request interrupted")
# Gemini CLI adds these to the user's words.
_GEMINI_ADDITIONS = (
    r"(?s)<(session_context|hook_context|state_snapshot)>.*?</\1>|--- Content from referenced files.*"
)
_COPILOT_FILE = "events.jsonl"


class TranscriptMessage(NamedTuple):
    by_user: bool
    text: str


class TranscriptOrigin(NamedTuple):
    session: str
    folder: Path


class Turn(NamedTuple):
    offset: int  # Where its prompt starts in the file.
    at: str
    prompt: str
    reply: str


class TranscriptFormat(NamedTuple):
    variable: str  # The environment variable that moves the client's folder.
    folder: str
    patterns: tuple[str, ...]
    read_message: Callable[[dict[str, Any]], TranscriptMessage | None]
    read_origin: Callable[[dict[str, Any], Path], TranscriptOrigin | None]
    subfolder: str = ""  # For a variable that stands for the home folder, the client's folder inside that.

    def files(self) -> list[Path]:
        home = Path(os.environ.get(self.variable) or Path.home() / self.folder) / self.subfolder
        return sorted(path for pattern in self.patterns for path in home.glob(pattern))


def _claude_message(record: dict[str, Any]) -> TranscriptMessage | None:
    synthetic = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
    if record.get("type") not in ("user", "assistant") or any(map(record.get, synthetic)):
        return None
    text = _text(_object_at(record, "message").get("content"))
    text = re.sub(r"(?s)<(system-reminder|ide_\w+)>.*?</\1>", "", text).strip()
    return None if text.startswith(_CLAUDE_NOTICES) else TranscriptMessage(record["type"] == "user", text)


def _codex_message(record: dict[str, Any]) -> TranscriptMessage | None:
    # Events are what the user saw. `response_item` records repeat them, mixed with injected instructions.
    payload = _object_at(record, "payload") if record.get("type") == "event_msg" else {}
    if payload.get("type") in ("user_message", "agent_message"):
        return TranscriptMessage(payload["type"] == "user_message", _text(payload.get("message")))
    item = _object_at(payload, "item") if payload.get("type") == "item_completed" else {}
    if item.get("type") in ("UserMessage", "AgentMessage"):
        return TranscriptMessage(item["type"] == "UserMessage", _text(item.get("content")))
    return None


def _copilot_message(record: dict[str, Any]) -> TranscriptMessage | None:
    data = _object_at(record, "data")
    # A subagent's records have an id of their own, and a prompt that nobody typed names another source.
    if record.get("agentId") or data.get("source", "user") != "user":
        return None
    if record.get("type") not in ("user.message", "assistant.message"):
        return None
    return TranscriptMessage(record["type"] == "user.message", _text(data.get("content")))


def _gemini_message(record: dict[str, Any]) -> TranscriptMessage | None:
    if record.get("type") not in ("user", "gemini"):
        return None
    content = record.get("displayContent") or record.get("content")
    if isinstance(content, list):
        parts = [part for part in content if isinstance(part, dict)]
        if any("functionResponse" in part for part in parts):
            return None
        content = "\n".join(_text(part.get("text")) for part in parts if not part.get("thought"))
    return TranscriptMessage(record["type"] == "user", re.sub(_GEMINI_ADDITIONS, "", _text(content)).strip())


def _claude_origin(record: dict[str, Any], path: Path) -> TranscriptOrigin | None:
    return _origin(record.get("sessionId") or path.stem, record.get("cwd"))


def _codex_origin(record: dict[str, Any], path: Path) -> TranscriptOrigin | None:
    header = _object_at(record, "payload") if record.get("type") == "session_meta" else record
    return _origin(header.get("id") or path.stem, header.get("cwd"))


def _copilot_origin(record: dict[str, Any], path: Path) -> TranscriptOrigin | None:
    return _origin(path.parent.name, _object_at(_object_at(record, "data"), "context").get("cwd"))


def _gemini_origin(record: dict[str, Any], path: Path) -> TranscriptOrigin | None:
    """Read the project's path from a file beside its chats, since a transcript holds only its hash."""
    folder = read_bytes(path.parents[1] / ".project_root")
    if folder is None:
        return None
    return _origin(record.get("sessionId") or path.stem, os.fsdecode(folder).strip())


def _origin(session: object, folder: object) -> TranscriptOrigin | None:
    return TranscriptOrigin(str(session), Path(folder)) if isinstance(folder, str) else None


FORMATS = {
    "claude": TranscriptFormat(
        "CLAUDE_CONFIG_DIR", ".claude", ("projects/*/*.jsonl",), _claude_message, _claude_origin
    ),
    "codex": TranscriptFormat(
        "CODEX_HOME",
        ".codex",
        ("sessions/**/*.jsonl", "archived_sessions/*.jsonl"),
        _codex_message,
        _codex_origin,
    ),
    "copilot": TranscriptFormat(
        "COPILOT_HOME", ".copilot", (f"session-state/*/{_COPILOT_FILE}",), _copilot_message, _copilot_origin
    ),
    "gemini": TranscriptFormat(
        "GEMINI_CLI_HOME", "", ("tmp/*/chats/session-*.jsonl",), _gemini_message, _gemini_origin, ".gemini"
    ),
}


def origin(path: Path, format: TranscriptFormat) -> TranscriptOrigin | None:
    """Return the transcript's session id and working folder, if its opening lines name them."""
    opening = islice(_records(path, 0), _OPENING_LINES)
    return next(filter(None, (format.read_origin(record, path) for _, record in opening)), None)


def lasting_name(path: Path) -> str:
    """Return the part of a path that identifies a transcript. Codex moves one when it is archived."""
    return path.parent.name if path.name == _COPILOT_FILE else path.name


def turns(path: Path, format: TranscriptFormat, start: int) -> Iterator[Turn]:
    """Yield each prompt from byte `start` on, with the agent's last reply to it."""
    turn = None
    # Gemini CLI appends a message again when it changes. Only a reply in the current turn may be read twice.
    closed_ids: set[str] = set()
    ids_of_turn: set[str] = set()
    for offset, record in _records(path, start):
        message, id = format.read_message(record), _text(record.get("id"))
        if not message or not message.text or (id and id in closed_ids):
            continue
        ids_of_turn.add(id)
        if message.by_user:
            closed_ids |= ids_of_turn
            ids_of_turn.clear()
        if not message.by_user:
            if turn:
                turn = turn._replace(reply=message.text)
        # An unanswered prompt that comes again is the same turn.
        elif not turn or turn.reply or turn.prompt != message.text:
            if turn:
                yield turn
            turn = Turn(offset, str(record.get("timestamp", "")), message.text, "")
    if turn:
        yield turn


def _records(path: Path, offset: int) -> Iterator[tuple[int, dict[str, Any]]]:
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None  # The client may be halfway through writing this line.
            if isinstance(record, dict):
                yield offset, record
            offset += len(line)


def _object_at(record: dict[str, Any], key: str) -> dict[str, Any]:
    value = record.get(key)
    return value if isinstance(value, dict) else {}


def _text(content: object) -> str:
    if isinstance(content, list):
        blocks = [block for block in content if isinstance(block, dict)]
        return "\n".join(
            _text(block.get("text")) for block in blocks if block.get("type") in ("text", "Text")
        )
    return content.strip() if isinstance(content, str) else ""
