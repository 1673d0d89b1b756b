"""What each listener has been told, so that nothing is said twice. Kept for read-only agents too."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from moorline.storage import tables

if TYPE_CHECKING:
    from moorline.core.workspace import Workspace
    from moorline.storage.database import Database

# The first kind is forgotten at a compaction, as the agent forgets it. The others last for the session.
TOLD = "told"  # An item's key, and its value then.
FIRST_VERDICT = "first"  # A memory's hash ending, and whether it was stale when the session first met it.
WINDOW = "window"  # When a shell command started, and when it ended.
MARK = "mark"


def ledger_state(workspace: Workspace) -> Database:
    return workspace.database(tables.SESSION_STATE)


def count_injection(workspace: Workspace, characters: int) -> None:
    ledger_state(workspace).try_write(
        "INSERT INTO injections VALUES (1, 1, ?1)"
        " ON CONFLICT DO UPDATE SET times = times + 1, characters = characters + ?1",
        [(characters,)],
    )


def injection_totals(workspace: Workspace) -> tuple[int, int]:
    """How often context was injected, and how many characters in all."""
    return ledger_state(workspace).execute("SELECT times, characters FROM injections").fetchone() or (0, 0)


class SessionState:
    """A subagent has a context of its own, and so is told things that its parent has heard."""

    def __init__(self, workspace: Workspace, session: str, subagent: str = "") -> None:
        self.state = ledger_state(workspace)
        self._session = session
        self._listener = f"{session}/{subagent}" if subagent else session

    def read(self, kind: str) -> dict[str, str]:
        """The oldest first."""
        sql = "SELECT key, value FROM ledger WHERE session = ? AND kind = ? ORDER BY id"
        return dict(self.state.execute(sql, [self._owner(kind), kind]))

    def write(self, kind: str, values: Mapping[str, str], *, keep: bool = False) -> None:
        """With `keep`, a key that has a value already keeps it."""
        if values:
            self.state.try_write(
                f"INSERT OR {'IGNORE' if keep else 'REPLACE'} INTO ledger VALUES (NULL, ?, ?, ?, ?)",
                [(self._owner(kind), kind, key, value) for key, value in values.items()],
            )

    def forget_told(self) -> None:
        self.state.try_write("DELETE FROM ledger WHERE session = ? AND kind = ?", [(self._listener, TOLD)])

    def _owner(self, kind: str) -> str:
        return self._listener if kind == TOLD else self._session
