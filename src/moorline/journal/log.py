"""The stored sessions and their raw logs. Callers check permission and scrub what they add."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from moorline.base import caller, clock
from moorline.base.files import digest
from moorline.core.workspace import Workspace
from moorline.storage import tables
from moorline.storage.database import Database

MAX_ENTRIES = 2000
MAX_STORY_ENTRIES = 500  # Of each kind.
# These kinds of entry say what Moorline did in a session. They are not counted among its events.
INJECTED, WITHHELD, ACTED_ON, ASKED, DENIED = STORY_KINDS = (
    "injected",
    "withheld",
    "acted on",
    "asked",
    "denied",
)
# The subject of such an entry is one of the three states below, or empty if there is nothing to verify any more.
VERIFICATION = "verification"
VERIFIED, UNCONFIRMED, UNVERIFIED = "verified", "unconfirmed", "unverified"
_IN_LIST = "IN (SELECT value FROM json_each(?))"
_MAX_ID_CHARS = 100
# Each client sets one of these, in the shells and servers that it starts, to the id that its hooks report.
_SESSION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "GEMINI_SESSION_ID")


class Session(NamedTuple):
    id: str
    agent: str
    goal: str
    started: str
    last_seen: str
    ended: str | None
    branch: str
    run: str
    events: int
    worktree: str
    head: str  # The commit that it started from.
    summary: str
    checkpoint: str  # The short id of the memory that holds its last checkpoint.
    verification: str = (
        ""  # Whether its edits had evidence when its last turn ended. Empty if none was needed.
    )


class LogEntry(NamedTuple):
    at: str
    kind: str  # prompt, read, edit, command, failure, commit, note, insight, verification, or one of STORY_KINDS
    subject: str
    detail: str


def session_key(given: str) -> str:
    """Return a client's session id, or a hash of it if it is not safe to store and print."""
    is_plain = given.isascii() and given.replace("-", "").replace("_", "").isalnum()
    return given if is_plain and len(given) <= _MAX_ID_CHARS else digest(given, 16)


def session_in_environment() -> str:
    """Return the id of the agent session that started the calling process, or an empty string."""
    environ = caller.environ()
    return next((session_key(environ[name]) for name in _SESSION_VARIABLES if environ.get(name)), "")


class SessionLog:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @property
    def state(self) -> Database:
        return self._workspace.database(tables.SESSIONS)

    def select(self, condition: str = "1", *values: object, limit: int | None = None) -> list[Session]:
        """Return the sessions that this worktree may see and that meet an SQL condition, latest first."""
        rows = self.state.execute(
            f"SELECT *, coalesce((SELECT subject FROM session_log WHERE session = sessions.id"
            f" AND kind = '{VERIFICATION}' ORDER BY session_log.id DESC LIMIT 1), '')"
            f" FROM sessions WHERE run IN ('', ?) AND ({condition})"
            " ORDER BY last_seen DESC, rowid DESC LIMIT ?",
            [self._workspace.run, *values, -1 if limit is None else limit],
        )
        return [Session(*row) for row in rows]

    def get(self, id: str) -> Session | None:
        return next(iter(self.select("id = ?", id)), None)

    def open(self, id: str, agent: str) -> None:
        """Begin the session, or resume it."""
        workspace, now = self._workspace, clock.now()
        resumed = self.state.execute(
            "UPDATE sessions SET last_seen = ?, ended = NULL, run = max(run, ?) WHERE id = ?",
            [now, workspace.run, id],
        ).rowcount
        if not resumed:
            self.state.execute(
                "INSERT OR IGNORE INTO sessions (id, agent, goal, started, last_seen, branch, run, worktree, head)"
                " VALUES (?1, ?2, '', ?3, ?3, ?4, ?5, ?6, ?7)",
                [
                    id,
                    agent,
                    now,
                    workspace.refs.branch(),
                    workspace.run,
                    self.worktree,
                    workspace.refs.head(),
                ],
            )

    @property
    def worktree(self) -> str:
        """Git's name for this linked worktree. The main worktree's is empty."""
        git_dir = self._workspace.git_dir
        return git_dir.name if git_dir and git_dir != self._workspace.common_dir else ""

    def set(self, id: str, **columns: str) -> None:
        changes = ", ".join(f"{name} = ?" for name in columns)
        self.state.execute(f"UPDATE sessions SET {changes} WHERE id = ?", [*columns.values(), id])

    def set_goal_if_empty(self, id: str, goal: str) -> None:
        self.state.execute("UPDATE sessions SET goal = ? WHERE id = ? AND goal = ''", [goal, id])

    def add(self, id: str, kind: str, subject: str, detail: str = "") -> None:
        state = self.state
        with state.transaction():
            state.execute(
                "INSERT INTO session_log VALUES (NULL, ?, ?, ?, ?, ?)",
                [id, clock.now(), kind, subject, detail],
            )
            state.execute("UPDATE sessions SET events = events + 1 WHERE id = ?", [id])
            if (state.value("SELECT events FROM sessions WHERE id = ?", [id]) or 0) > MAX_ENTRIES:
                # The oldest routine entry goes first: edits, commits and notes are what is asked for later.
                state.execute(
                    "DELETE FROM session_log WHERE id = (SELECT id FROM session_log WHERE session = ?1"
                    " AND id < (SELECT max(id) - ?2 FROM session_log WHERE session = ?1)"
                    f" AND kind NOT {_IN_LIST} ORDER BY kind NOT IN ('read', 'command'), id LIMIT 1)",
                    [id, MAX_ENTRIES // 4, json.dumps(STORY_KINDS)],
                )

    def add_to_story(self, id: str, kind: str, subjects: Sequence[str], detail: str) -> None:
        """Add entries of one of `STORY_KINDS`. They are dropped if the database is busy."""
        if not subjects:
            return
        rows = [(id, clock.now(), kind, subject, detail) for subject in subjects]
        self.state.try_write("INSERT INTO session_log VALUES (NULL, ?, ?, ?, ?, ?)", rows)
        self.state.try_write(
            "DELETE FROM session_log WHERE id IN (SELECT id FROM session_log WHERE session = ? AND kind = ?"
            " ORDER BY id DESC LIMIT -1 OFFSET ?)",
            [(id, kind, MAX_STORY_ENTRIES)],
        )

    def story_between(self, first: str, last: str) -> list[tuple[Session, LogEntry]]:
        """Return what was injected, withheld and denied in any session between two moments."""
        sql = f"""SELECT at, kind, subject, detail FROM session_log
            WHERE session = ? AND kind {_IN_LIST} AND at BETWEEN ? AND ?"""
        kinds = json.dumps([INJECTED, WITHHELD, DENIED])
        return [
            (session, LogEntry(*row))
            for session in self.select("started <= ?2 AND last_seen >= date(?3, '-1 day')", last, first)
            for row in self.state.execute(sql, [session.id, kinds, first, last])
        ]

    def latest(self, id: str, kinds: Sequence[str], limit: int = -1) -> list[str]:
        """Return the distinct subjects of the entries of these kinds, latest first."""
        sql = f"""SELECT subject FROM session_log WHERE session = ? AND kind {_IN_LIST}
            GROUP BY subject ORDER BY max(id) DESC LIMIT ?"""
        return [subject for (subject,) in self.state.execute(sql, [id, json.dumps(kinds), limit])]

    def has(self, id: str, kind: str, subject: str) -> bool:
        sql = "SELECT 1 FROM session_log WHERE session = ? AND kind = ? AND subject = ?"
        return bool(self.state.value(sql, [id, kind, subject]))

    def knows_commit(self, id: str, commit: str) -> bool:
        """Return True if this session started from the commit, or if any session has logged it."""
        sql = (
            "SELECT 1 FROM sessions WHERE id = ?2 AND head = ?1"
            " UNION ALL SELECT 1 FROM session_log WHERE kind = 'commit' AND subject = ?1"
        )
        return bool(self.state.value(sql, [commit, id]))

    def has_only_prompts(self, id: str) -> bool:
        kinds = self.state.execute("SELECT DISTINCT kind FROM session_log WHERE session = ?", [id])
        return {kind for (kind,) in kinds}.difference(STORY_KINDS) == {"prompt"}

    def entries(self, id: str, *, with_story: bool = False) -> list[LogEntry]:
        sql = f"SELECT at, kind, subject, detail FROM session_log WHERE session = ? AND kind NOT {_IN_LIST} ORDER BY id"
        rows = self.state.execute(sql, [id, json.dumps(() if with_story else STORY_KINDS)])
        return [LogEntry(*row) for row in rows]
