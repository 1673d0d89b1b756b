"""Reads the conversation, and nothing else, from Claude Code's and Codex's transcripts.

Tool calls and their results are left out: that is where files, secrets and recalled memories are.
"""

import json
import os
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

# This many lines are searched for the folder that a session ran in.
_OPENING_LINES = 50
# Claude Code writes these in the user's name.
_CLAUDE_NOTICES = ("<command-", "<local-command-", "<bash-", "<task-notification", "[Request interrupted")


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

    def files(self) -> list[Path]:
        home = Path(os.environ.get(self.variable) or Path.home() / self.folder)
        return sorted(path for pattern in self.patterns for path in home.glob(pattern))


def _claude(record: dict[str, Any]) -> TranscriptMessage | None:
    synthetic = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
    if record.get("type") not in ("user", "assistant") or any(map(record.get, synthetic)):
        return None
    text = _text(_object_at(record, "message").get("content"))
    text = re.sub(r"(?s)<(system-reminder|ide_\w+)>.*?</\1>", "", text).strip()
    return None if text.startswith(_CLAUDE_NOTICES) else TranscriptMessage(record["type"] == "user", text)


def _codex(record: dict[str, Any]) -> TranscriptMessage | None:
    # Events are what the user saw. `response_item` records repeat them, mixed with injected instructions.
    payload = _object_at(record, "payload") if record.get("type") == "event_msg" else {}
    if payload.get("type") in ("user_message", "agent_message"):
        return TranscriptMessage(payload["type"] == "user_message", _text(payload.get("message")))
    item = _object_at(payload, "item") if payload.get("type") == "item_completed" else {}
    if item.get("type") in ("UserMessage", "AgentMessage"):
        return TranscriptMessage(item["type"] == "UserMessage", _text(item.get("content")))
    return None


FORMATS = {
    "claude": TranscriptFormat("CLAUDE_CONFIG_DIR", ".claude", ("projects/*/*.jsonl",), _claude),
    "codex": TranscriptFormat(
        "CODEX_HOME", ".codex", ("sessions/**/*.jsonl", "archived_sessions/*.jsonl"), _codex
    ),
}


def origin(path: Path) -> TranscriptOrigin | None:
    """Return the transcript's session id and working folder, if its opening lines name them."""
    for _, record in islice(_records(path, 0), _OPENING_LINES):
        header = _object_at(record, "payload") if record.get("type") == "session_meta" else record
        if isinstance(header.get("cwd"), str):
            session = header.get("sessionId") or header.get("id") or path.stem
            return TranscriptOrigin(str(session), Path(header["cwd"]))
    return None


def turns(path: Path, format: TranscriptFormat, start: int) -> Iterator[Turn]:
    """Yield each prompt from byte `start` on, with the agent's last reply to it."""
    turn = None
    for offset, record in _records(path, start):
        message = format.read_message(record)
        if not message or not message.text:
            continue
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
