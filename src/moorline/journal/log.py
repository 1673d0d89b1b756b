"""The stored sessions and their raw logs. Callers check permission and scrub what they add."""

from typing import NamedTuple

from moorline.base import caller, clock
from moorline.base.files import digest
from moorline.core.workspace import Workspace
from moorline.storage import tables
from moorline.storage.database import Database

MAX_ENTRIES = 2000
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


class LogEntry(NamedTuple):
    at: str
    kind: str  # prompt, read, edit, command, failure, commit, note or insight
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
            f"SELECT * FROM sessions WHERE run IN ('', ?) AND ({condition})"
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
                    " ORDER BY kind NOT IN ('read', 'command'), id LIMIT 1)",
                    [id, MAX_ENTRIES // 4],
                )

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
        return kinds.fetchall() == [("prompt",)]

    def entries(self, id: str) -> list[LogEntry]:
        rows = self.state.execute(
            "SELECT at, kind, subject, detail FROM session_log WHERE session = ? ORDER BY id", [id]
        )
        return [LogEntry(*row) for row in rows]
