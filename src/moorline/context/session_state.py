"""Remembers, between the events of a session, what its agent already has, so that nothing is said twice.

This is not the session log: it holds only hashes, times and line numbers, and is kept for read-only agents too.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

from moorline.base.files import digest
from moorline.context.lines import LineRange
from moorline.core.workspace import Workspace
from moorline.journal.shell_edits import TimeWindow
from moorline.storage import tables

# The kinds of row. The first is deleted at a compaction, when the agent forgets it too.
_DELIVERED = "told"
_FIRST_VERDICT = "first"
_COMMAND_WINDOW = "window"
_BASE_COMMIT = "base"
_ANNOUNCED_EDIT = "announced"
_CHECK_RUN = "check"
_ASKED = "asked"
_MARK = "mark"

# The keys of marks.
_TIMES_HELD = "held"
_EDITS_SEARCHED = "searched"
# Prefixes of keys among the delivered items.
_SKIPPED_PREFIX = "passed:"
_FILE_PREFIX = "file:"


class PreviousEvent(NamedTuple):
    time: float
    answered_read: bool  # It announced a read of the same files, and their context was given then.


class CheckRun(NamedTuple):
    outcome: str
    ended: float
    files: dict[str, str]  # The content hash of each file that the session had edited by then, by `path_key`.


def path_key(path: str) -> str:
    return digest(path, 12)


class DeliveryUndo:
    """Collects what one event marks as delivered, in case its answer never reaches the agent."""

    def __init__(self) -> None:
        self._steps: list[Callable[[], None]] = []

    def add(self, step: Callable[[], None]) -> None:
        self._steps.append(step)

    def apply(self) -> None:
        """Put the marks back as they were, so that a later event delivers the same context."""
        while self._steps:
            self._steps.pop()()


class SessionState:
    """The stored state of one session.

    A subagent has its own context window, so what was delivered to it is kept apart from its parent's.
    """

    def __init__(
        self, workspace: Workspace, session: str, subagent: str = "", undo: DeliveryUndo | None = None
    ) -> None:
        self._database = workspace.database(tables.SESSION_STATE)
        self._session = session
        self._recipient = f"{session}/{subagent}" if subagent else session
        self._clock_key = f"clock{subagent}"
        self._read_key = f"opened{subagent}"
        self._undo = undo

    @property
    def is_durable(self) -> bool:
        """False if the database cannot be written, so that nothing here outlasts the event."""
        return self._database.durable

    def transaction(self) -> AbstractContextManager[None]:
        return self._database.transaction()

    def begin_event(self, now: float, paths: Sequence[str]) -> PreviousEvent:
        """Note the time of a new event about `paths`, and return what is known of the one before it."""
        marks = self._read(_MARK)
        self._write(_MARK, {self._clock_key: repr(now), self._read_key: ""})
        return PreviousEvent(
            time=float(marks.get(self._clock_key, now)),
            answered_read=marks.get(self._read_key) == digest(str(paths)),
        )

    def mark_read_answered(self, paths: Sequence[str]) -> None:
        self._write_delivery(_MARK, {self._read_key: digest(str(paths))})

    def delivered(self) -> dict[str, str]:
        """Return the key and version of each item that was delivered, oldest first."""
        return self._read(_DELIVERED)

    def mark_delivered(self, versions: Mapping[str, str]) -> None:
        self._write_delivery(_DELIVERED, versions)

    def forget_delivered(self) -> None:
        self._database.try_write(
            "DELETE FROM ledger WHERE session = ? AND kind = ?", [(self._recipient, _DELIVERED)]
        )

    def skipped(self) -> set[str]:
        """Return the keys of the items that did not fit into a file's context."""
        keys = self.delivered()
        return {key.removeprefix(_SKIPPED_PREFIX) for key in keys if key.startswith(_SKIPPED_PREFIX)}

    def mark_skipped(self, keys: Iterable[str]) -> None:
        self.mark_delivered({_SKIPPED_PREFIX + key: "" for key in keys})

    def has_file_context(self, path: str, version: str) -> bool:
        """Return True if this version of a file's context was delivered."""
        return self.delivered().get(_FILE_PREFIX + path_key(path)) == version

    def mark_file_context(self, versions: Mapping[str, str]) -> None:
        self.mark_delivered({_FILE_PREFIX + path_key(path): version for path, version in versions.items()})

    def first_verdicts(self) -> dict[str, str]:
        """Return, by short id, the verdict that each memory had when the session first met it."""
        return self._read(_FIRST_VERDICT)

    def note_first_verdicts(self, verdicts: Mapping[str, str]) -> None:
        """Note the memories that the session meets. One that it has met before keeps its first verdict."""
        self._write(_FIRST_VERDICT, verdicts, on_conflict="IGNORE")

    def base_commits(self) -> dict[str, str]:
        """Return the commit that was checked out when each file was first edited, by the file's `path_key`."""
        return self._read(_BASE_COMMIT)

    def note_base_commit(self, paths: Iterable[str], commit: str) -> None:
        self._write(_BASE_COMMIT, dict.fromkeys(map(path_key, paths), commit), on_conflict="IGNORE")

    def announce_lines(self, path: str, edit_key: str, lines: Sequence[LineRange]) -> None:
        """Before an edit, note the lines that it will have changed."""
        self._write(_ANNOUNCED_EDIT, {path_key(path): json.dumps([edit_key, lines])})

    def announced_lines(self, path: str, edit_key: str) -> list[LineRange] | None:
        """Return the lines that were noted for this edit, or None if it was not announced."""
        noted_key, lines = json.loads(self._read(_ANNOUNCED_EDIT).get(path_key(path), '["", []]'))
        return [LineRange(*each) for each in lines] if noted_key == edit_key else None

    def check_runs(self) -> dict[str, CheckRun]:
        """Return the last run of each step of the checks."""
        return {key: CheckRun(*json.loads(value)) for key, value in self._read(_CHECK_RUN).items()}

    def note_check_runs(self, runs: Mapping[str, CheckRun]) -> None:
        self._write(_CHECK_RUN, {key: json.dumps(run) for key, run in runs.items()})

    def add_command_window(self, window: TimeWindow) -> None:
        self._write(_COMMAND_WINDOW, {repr(window.start): repr(window.end)})

    def command_windows(self) -> list[TimeWindow]:
        """Return when each of the session's shell commands ran, oldest first."""
        return [TimeWindow(float(start), float(end)) for start, end in self._read(_COMMAND_WINDOW).items()]

    def edits_searched_at(self) -> float:
        """Return when git was last asked which files the session's commands changed."""
        return float(self._read(_MARK).get(_EDITS_SEARCHED, 0))

    def mark_edits_searched(self, now: float) -> None:
        self._write(_MARK, {_EDITS_SEARCHED: repr(now)})

    def asked(self) -> dict[str, str]:
        """Return the key and version of each request that was made at the end of a turn. They outlast a compaction."""
        return self._read(_ASKED)

    def mark_asked(self, versions: Mapping[str, str]) -> None:
        self._write_delivery(_ASKED, versions)

    def times_held(self) -> int:
        """Count the stops in a row at which the agent was held back, with no prompt in between."""
        return int(self._read(_MARK).get(_TIMES_HELD, 0))

    def mark_held(self, is_held: bool) -> None:
        times = self.times_held()
        if is_held or times:
            self._write(_MARK, {_TIMES_HELD: str(times + 1 if is_held else 0)})

    def _read(self, kind: str) -> dict[str, str]:
        sql = "SELECT key, value FROM ledger WHERE session = ? AND kind = ? ORDER BY id"
        return dict(self._database.execute(sql, [self._owner(kind), kind]))

    def _write(self, kind: str, values: Mapping[str, str], on_conflict: str = "REPLACE") -> None:
        if values:
            self._database.try_write(
                f"INSERT OR {on_conflict} INTO ledger VALUES (NULL, ?, ?, ?, ?)",
                [(self._owner(kind), kind, key, value) for key, value in values.items()],
            )

    def _write_delivery(self, kind: str, values: Mapping[str, str]) -> None:
        """Write something that is only true if the agent receives this event's answer."""
        if self._undo and values:
            before = self._read(kind)
            self._undo.add(partial(self._restore, kind, {key: before.get(key) for key in values}))
        self._write(kind, values)

    def _restore(self, kind: str, values: Mapping[str, str | None]) -> None:
        self._database.try_write(
            "DELETE FROM ledger WHERE session = ? AND kind = ? AND key = ?",
            [(self._owner(kind), kind, key) for key in values],
        )
        self._write(kind, {key: value for key, value in values.items() if value is not None})

    def _owner(self, kind: str) -> str:
        return self._recipient if kind == _DELIVERED else self._session
