"""Writes one session's log as its events arrive."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from moorline.base.text import clean_line, one_line
from moorline.core.actors import CAPTURE
from moorline.core.core import Core
from moorline.core.workspace import TEAM_FOLDER
from moorline.journal import commands, commits, quotations, signatures, summary
from moorline.journal.log import (
    ACTED_ON,
    ASKED,
    DENIED,
    INJECTED,
    VERIFICATION,
    WITHHELD,
    LogEntry,
    Session,
    SessionLog,
    session_key,
)
from moorline.journal.shell_edits import TimeWindow, shell_edits
from moorline.memory.memories import Memories
from moorline.memory.model import Memory, short_id

if TYPE_CHECKING:
    from moorline.journal.checks import CommandResult
    from moorline.journal.failures import Failures
    from moorline.journal.locks import Locks

_MAX_PROMPT_CHARS = 500
_MAX_PATH_CHARS = 300
_MAX_REASON_CHARS = 500
_RECENT_PROMPTS = 3
_MIN_SENTENCE_WORDS = 7


class Recorder:
    """Records the events of one session. It stores nothing for an agent that may not capture."""

    def __init__(self, core: Core, memory: Memories, failures: Failures, locks: Locks, session: str) -> None:
        """Begin or resume the session that the client calls `session`."""
        self._workspace = core.workspace
        self._memory = memory
        self._failures = failures
        self._locks = locks
        self._log = SessionLog(core.workspace)
        self.agent = core.actor.agent or core.actor.name
        self.session_id = self._own_id(session_key(session or "unnamed"))
        self.is_active = core.actor.may(CAPTURE)
        if self.is_active:
            self._log.open(self.session_id, self.agent)

    def session(self) -> Session | None:
        return self._log.get(self.session_id)

    def entries(self) -> list[LogEntry]:
        return self._log.entries(self.session_id)

    def edited(self) -> list[str]:
        """Return the files that the session edited, latest first."""
        return self._log.latest(self.session_id, ["edit"])

    def recent_files(self, limit: int) -> list[str]:
        return self._log.latest(self.session_id, ["edit", "read"], limit)

    def recent_prompts(self) -> str:
        return "\n".join(self._log.latest(self.session_id, ["prompt"], _RECENT_PROMPTS))

    def has_edited(self, path: str) -> bool:
        return self._log.has(self.session_id, "edit", path)

    def record_prompt(self, text: str, delivered: Iterable[Memory]) -> None:
        """Log a prompt that is already scrubbed, without what it quotes from memories."""
        if not self.is_active:
            return
        # Quotations are removed before the cut, so more is read than will be kept.
        own_words = quotations.unquoted(text[: 4 * _MAX_PROMPT_CHARS], self._memory, delivered)
        if line := one_line(own_words, _MAX_PROMPT_CHARS):
            self._log.add(self.session_id, "prompt", line)
            self._log.set_goal_if_empty(self.session_id, line)

    def record_files(self, kind: str, paths: Iterable[str]) -> None:
        """Log repository paths as `read` or `edit`. A file's reads are logged once."""
        if not self.is_active:
            return
        for path in paths:
            # A memory's file name gives its title away.
            if path.startswith((f"{TEAM_FOLDER}/", ".git/")):
                continue
            name = clean_line(path, _MAX_PATH_CHARS)
            if kind == "edit" or not self._log.has(self.session_id, kind, name):
                self._log.add(self.session_id, kind, name)

    def record_named_edits(self, files: Iterable[Path], window: TimeWindow) -> list[str]:
        """Log as edits the files that a command names and that changed while it ran, and return their paths."""
        written = (file for file in files if window.includes(os.path.getmtime(file)))
        paths = [path for path in map(self._workspace.relative, written) if path]
        self.record_files("edit", paths)
        return paths

    def record_shell_edits(self, windows: Sequence[TimeWindow]) -> None:
        """Ask git which other files changed while the session's commands ran, and log them as edits."""
        entries = self.entries()
        known = set(summary.subjects(entries, "edit"))
        found = shell_edits(self._workspace, windows, summary.subjects(entries, "commit"))
        self.record_files("edit", [path for path in found if path not in known])

    def record_command(self, result: CommandResult, window: TimeWindow) -> list[signatures.ErrorLine]:
        """Log a shell command with its commits and its failure, and return the errors in its output."""
        if self.is_active:
            commits.link_commits(self._workspace, self.session_id, window.start)
        own_command = commands.moorline_command(result.command)
        if own_command == commands.LOCK_ACQUIRE and not result.failed:
            self._locks.claim(self.session_id, result.output)
        if commands.hides_exit_code(result.command):
            result = result._replace(failed=None, exit_code=None)
        errors = [] if own_command else _errors_in(result)
        if self.is_active:
            self._log_command(result.command, errors)
            if errors:
                with_lesson = (error for error in errors if self._failures.has_lesson(error.signature))
                self._failures.record(result.command, next(with_lesson, errors[0]), result.exit_code)
        return errors

    def record_delivery(self, served: Iterable[str], withheld: Iterable[str], moment: str) -> None:
        """Log the memories that the session was given or denied, by short id."""
        self._add_to_story(INJECTED, map(short_id, served), moment)
        self._add_to_story(WITHHELD, map(short_id, withheld), moment)

    def record_acted_on(self, ids: Iterable[str]) -> None:
        """Log, once for each, the memories whose code the session edits after it was given them."""
        self._add_to_story(ACTED_ON, [id for id in ids if not self._log.has(self.session_id, ACTED_ON, id)])

    def record_request(self, lines: Iterable[str]) -> None:
        """Log what the agent was asked before it could stop."""
        self._add_to_story(ASKED, lines)

    def record_denial(self, rule: str, reason: str, command: str, paths: Iterable[str]) -> None:
        """Log the command, or else the paths, that a rule denied."""
        attempt = self._logged_command(command) if command else clean_line(" ".join(paths), _MAX_PATH_CHARS)
        self._add_to_story(DENIED, [attempt], f"{rule}: {clean_line(reason, _MAX_REASON_CHARS)}")

    def record_verification(self, state: str, reason: str = "") -> None:
        """Log whether the session's work has evidence, if that has changed."""
        last = next((entry for entry in reversed(self.entries()) if entry.kind == VERIFICATION), None)
        if (state, reason) != ((last.subject, last.detail) if last else ("", "")):
            self._log.add(self.session_id, VERIFICATION, state, reason)

    def _add_to_story(self, kind: str, subjects: Iterable[str], detail: str = "") -> None:
        if self.is_active:
            self._log.add_to_story(self.session_id, kind, list(subjects), detail)

    def release_locks(self) -> None:
        self._locks.release_session(self.session_id)

    def _logged_command(self, command: str) -> str:
        line = commands.loggable(command)
        # Only a quoted argument or a here-document holds a sentence, and looking for one takes a search.
        if len(line.split(" ")) >= _MIN_SENTENCE_WORDS and any(mark in line for mark in ("'", '"', "<<")):
            line = quotations.unquoted(line, self._memory) or "(a command that quotes a memory)"
        return line

    def _log_command(self, command: str, errors: list[signatures.ErrorLine]) -> None:
        line = self._logged_command(command)
        if errors:
            self._log.add(self.session_id, "failure", line, errors[0].line)
        else:
            self._log.add(self.session_id, "command", line)

    def _own_id(self, key: str) -> str:
        """Keep two agents apart that use the same session id."""
        known = self._log.get(key)
        return session_key(f"{self.agent}-{key}") if known and known.agent != self.agent else key


def _errors_in(result: CommandResult) -> list[signatures.ErrorLine]:
    """If neither the client nor the exit code says whether the command failed, its output decides."""
    if result.failed is False or commands.only_views(result.command, result.failed):
        return []
    return signatures.error_lines(result.command, result.output, failed=bool(result.failed))
