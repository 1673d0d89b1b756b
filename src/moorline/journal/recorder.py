"""Writes one session's log as its events arrive."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from moorline.base.text import clean_line, one_line
from moorline.core.actors import CAPTURE
from moorline.core.core import Core
from moorline.core.workspace import TEAM_FOLDER
from moorline.journal.commands import LOCK_ACQUIRE, hides_exit_code, loggable, moorline_command, only_views
from moorline.journal.commits import link_commits
from moorline.journal.failures import Failures
from moorline.journal.locks import Locks
from moorline.journal.log import LogEntry, Session, SessionLog, session_key
from moorline.journal.quotations import unquoted
from moorline.journal.shell_edits import TimeWindow, shell_edits
from moorline.journal.signatures import ErrorLine, error_lines
from moorline.journal.summary import subjects
from moorline.memory.memories import Memories
from moorline.memory.model import Memory

_MAX_PROMPT_CHARS = 500
_MAX_PATH_CHARS = 300
_MIN_SENTENCE_WORDS = 7


class CommandResult(NamedTuple):
    command: str
    output: str
    exit_code: int | None
    failed: bool | None  # None if the client does not say.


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

    def has_edited(self, path: str) -> bool:
        return self._log.has(self.session_id, "edit", path)

    def record_prompt(self, text: str, delivered: Iterable[Memory]) -> None:
        """Log a prompt that is already scrubbed, without what it quotes from memories."""
        if not self.is_active:
            return
        # Quotations are removed before the cut, so more is read than will be kept.
        own_words = unquoted(text[: 4 * _MAX_PROMPT_CHARS], self._memory, delivered)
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
        known = set(subjects(entries, "edit"))
        found = shell_edits(self._workspace, windows, subjects(entries, "commit"))
        self.record_files("edit", [path for path in found if path not in known])

    def record_command(self, result: CommandResult, window: TimeWindow) -> list[ErrorLine]:
        """Log a shell command with its commits and its failure, and return the errors in its output."""
        if self.is_active:
            link_commits(self._workspace, self.session_id, window.start)
        own_command = moorline_command(result.command)
        if own_command == LOCK_ACQUIRE and not result.failed:
            self._locks.claim(self.session_id, result.output)
        if hides_exit_code(result.command):
            result = result._replace(failed=None, exit_code=None)
        errors = [] if own_command else _errors_in(result)
        if self.is_active:
            self._log_command(result.command, errors)
            if errors:
                with_lesson = (error for error in errors if self._failures.has_lesson(error.signature))
                self._failures.record(result.command, next(with_lesson, errors[0]), result.exit_code)
        return errors

    def release_locks(self) -> None:
        self._locks.release_session(self.session_id)

    def _log_command(self, command: str, errors: list[ErrorLine]) -> None:
        line = loggable(command)
        # Only a quoted argument or a here-document holds a sentence, and looking for one takes a search.
        if len(line.split(" ")) >= _MIN_SENTENCE_WORDS and any(mark in line for mark in ("'", '"', "<<")):
            line = unquoted(line, self._memory) or "(a command that quotes a memory)"
        if errors:
            self._log.add(self.session_id, "failure", line, errors[0].line)
        else:
            self._log.add(self.session_id, "command", line)

    def _own_id(self, key: str) -> str:
        """Keep two agents apart that use the same session id."""
        known = self._log.get(key)
        return session_key(f"{self.agent}-{key}") if known and known.agent != self.agent else key


def _errors_in(result: CommandResult) -> list[ErrorLine]:
    """If neither the client nor the exit code says whether the command failed, its output decides."""
    if result.failed is False or only_views(result.command, result.failed):
        return []
    return error_lines(result.command, result.output, failed=bool(result.failed))
