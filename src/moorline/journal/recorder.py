"""Writes one session's log as its events arrive."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from moorline.base.text import clean_line, one_line
from moorline.core.actors import CAPTURE
from moorline.core.workspace import TEAM_FOLDER
from moorline.journal.commands import COMMAND_CHARS, command_line
from moorline.journal.log import SessionLog

if TYPE_CHECKING:
    from moorline.journal.parts import Parts
    from moorline.memory.model import Memory

_PROMPT_CHARS = 500
_PATH_CHARS = 300
_PROSE_WORDS = 6


class Recorder:
    """Keeps nothing for an agent that may not capture."""

    def __init__(self, parts: Parts, session: str) -> None:
        self._parts = parts
        self._id = session
        self.log = SessionLog(parts.workspace)
        self.active = parts.actor.may(CAPTURE)
        if self.active:
            self.log.open(session, parts.actor.agent or parts.actor.name)

    def prompt(self, text: str, given: Iterable[Memory]) -> None:
        """`text` is scrubbed already. What it quotes from memories is left out."""
        if not self.active:
            return
        if line := one_line(self._unquoted(text[: 4 * _PROMPT_CHARS], given), _PROMPT_CHARS):
            self.log.add(self._id, "prompt", line)
            self.log.state.execute(
                "UPDATE sessions SET goal = ? WHERE id = ? AND goal = ''", [line, self._id]
            )

    def files(self, kind: str, paths: Iterable[str]) -> None:
        for path in paths if self.active else ():
            # A memory's file name gives its title away.
            if not path.startswith((f"{TEAM_FOLDER}/", ".git/")):
                name = clean_line(path, _PATH_CHARS)
                if kind == "edit" or not self.log.has(self._id, kind, name):
                    self.log.add(self._id, kind, name)

    def command(self, command: str, error: str | None = None) -> None:
        if not self.active:
            return
        line = command_line(command)
        # Only a quoted argument or a here-document holds a sentence, and looking for one takes a search.
        if line.count(" ") >= _PROSE_WORDS and any(mark in line for mark in ("'", '"', "<<")):
            line = self._unquoted(line) or "(a command that quotes a memory)"
        self.log.add(self._id, "failure" if error else "command", line, error or "")

    def commits(self, since: float) -> None:
        """Link the commits made from that time on, but for the one it started from and those of other sessions."""
        from moorline.journal.commits import commits_since

        for commit in commits_since(self._parts.workspace, since) if self.active else ():
            if not self.log.state.value(
                "SELECT 1 FROM sessions WHERE id = ?2 AND head = ?1"
                " UNION ALL SELECT 1 FROM session_log WHERE kind = 'commit' AND subject = ?1",
                [commit.hash, self._id],
            ):
                self.log.add(self._id, "commit", commit.hash, clean_line(commit.subject, COMMAND_CHARS))

    def _unquoted(self, text: str, given: Iterable[Memory] = ()) -> str:
        from moorline.journal.quotations import unquoted

        return unquoted(text, self._parts.memory.catalog, given)
