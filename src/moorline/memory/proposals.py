"""Changes to memory that wait for a person, and what became of them."""

import json
from typing import NamedTuple

from moorline.base import clock
from moorline.core.workspace import Workspace
from moorline.storage import tables
from moorline.storage.database import Database

PENDING, APPROVED, REJECTED = "pending", "approved", "rejected"
# Not a proposal, but what an agent's draft replaced: rejecting the draft puts it back.
_REPLACED = "replaced"


class Revision(NamedTuple):
    """One document's change."""

    tier: str
    id: str
    before: str  # The digest of the document that it was made from; nothing for a new one.
    after: str | None  # The whole new document; None deletes it.


class Proposal(NamedTuple):
    id: str
    action: str
    title: str
    reason: str
    author: str
    created: str
    revisions: list[Revision]  # The first is the memory that the proposal is about.
    verbatim: bool = False  # Approval must leave its bytes as they are.
    state: str = PENDING
    decided_by: str = ""
    decided: str = ""
    note: str = ""
    # In place of revisions: a bundle's files that are not memories, as path and Base64.
    files: tuple[tuple[str, str], ...] = ()


class Proposals:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @property
    def _state(self) -> Database:
        return self._workspace.database(tables.PROPOSALS)

    def add(self, proposal: Proposal) -> None:
        """One with the same id that is still pending gives way to it."""
        self._state.require_durable()
        run, revisions, files = self._workspace.run, *map(json.dumps, (proposal.revisions, proposal.files))
        row = [*proposal[:6], revisions, *proposal[7:-1], run, files]
        with self._state.transaction():
            # The plus keeps SQLite off the index of states, which an import fills with one value.
            sql = "DELETE FROM proposals WHERE id = ? AND +state = ? AND run = ?"
            self._state.execute(sql, [proposal.id, PENDING, run])
            self._state.execute(f"INSERT INTO proposals VALUES ({', '.join('?' * len(row))})", row)

    def decide(self, proposal: Proposal, state: str, by: str, note: str = "") -> None:
        names = tuple((name, "") for name, _ in proposal.files)
        self.add(proposal._replace(state=state, decided_by=by, decided=clock.now(), note=note, files=names))

    def named(self, id: str) -> list[Proposal]:
        """The pending one with this whole id."""
        return self._select("id = ?2 AND +state = ?3", id, PENDING)

    def pending(self, ending: str = "", limit: int = -1, offset: int = 0) -> list[Proposal]:
        """Oldest first; with `ending`, those whose id ends so."""
        condition = (
            "state = ?2 AND (?3 = '' OR substr(id, -length(?3)) = ?3) ORDER BY rowid LIMIT ?4 OFFSET ?5"
        )
        return self._select(condition, PENDING, ending, limit, offset)

    def history(self, limit: int = -1) -> list[Proposal]:
        """Latest decision first."""
        return self._select("+state IN (?2, ?3) ORDER BY rowid DESC LIMIT ?4", APPROVED, REJECTED, limit)

    def authors(self, state: str, since: str = "") -> dict[str, str]:
        """Who wrote each proposal in this state, by id, oldest first."""
        sql = "SELECT id, author FROM proposals WHERE run IN ('', ?) AND state = ? AND created >= ? ORDER BY rowid"
        return dict(self._state.execute(sql, [self._workspace.run, state, since]))

    def count(self, state: str) -> int:
        sql = "SELECT count(*) FROM proposals WHERE run IN ('', ?) AND state = ?"
        return int(self._state.value(sql, [self._workspace.run, state]))

    def keep_replaced(self, draft_id: str, originals: list[Revision]) -> None:
        if self._state.durable:
            self.add(Proposal(draft_id, "restore", "", "", "", clock.now(), originals, state=_REPLACED))

    def take_replaced(self, draft_id: str) -> list[Revision]:
        """The latest original of each document that this draft replaced."""
        kept = self._select("state = ?2 AND id = ?3 ORDER BY rowid", _REPLACED, draft_id)
        self._state.execute("DELETE FROM proposals WHERE state = ? AND id = ?", [_REPLACED, draft_id])
        return list({revision.id: revision for entry in kept for revision in entry.revisions}.values())

    def _select(self, condition: str, *values: str | int) -> list[Proposal]:
        sql = f"SELECT {', '.join(Proposal._fields)} FROM proposals WHERE run IN ('', ?1) AND {condition}"
        rows = map(Proposal._make, self._state.execute(sql, [self._workspace.run, *values]))
        return [
            row._replace(
                revisions=list(map(Revision._make, json.loads(str(row.revisions)))),
                verbatim=bool(row.verbatim),
                files=tuple(map(tuple, json.loads(str(row.files)))),
            )
            for row in rows
        ]
