"""Changes to memory that wait for a person, the decisions on them, and what is known about drafts."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from moorline.base import clock
from moorline.core.workspace import Workspace
from moorline.storage import tables
from moorline.storage.database import Database

PENDING, APPROVED, REJECTED = "pending", "approved", "rejected"
# Rows in these two states are not proposals, but records about the draft that has their id.
_REPLACED = "replaced"
_COMMITTED_BY_AGENT = "committed-by-agent"


class Revision(NamedTuple):
    """A change to one document."""

    tier: str
    id: str
    before: str  # The digest of the document that the change was made from. It is empty for a new one.
    after: str | None  # The whole new document, or None to delete it.


class Proposal(NamedTuple):
    id: str
    action: str
    title: str
    reason: str
    author: str
    created: str
    revisions: list[Revision]  # The first is the memory that the proposal is about.
    verbatim: bool = False  # If True, approval leaves the documents' bytes as they are.
    state: str = PENDING
    decided_by: str = ""
    decided: str = ""
    note: str = ""
    # In place of revisions: the files of an imported bundle that are not memories, as path and Base64.
    files: tuple[tuple[str, str], ...] = ()


class Proposals:
    """The table of proposals. A run sees its own rows, and those that belong to no run."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @property
    def _state(self) -> Database:
        return self._workspace.database(tables.PROPOSALS)

    def add(self, proposal: Proposal) -> None:
        """Store a proposal, in place of any pending one with the same id."""
        self._state.require_durable()
        columns = proposal._asdict() | {
            "revisions": json.dumps(proposal.revisions),
            "files": json.dumps(proposal.files),
            "run": self._workspace.run,
        }
        with self._state.transaction():
            # The plus keeps SQLite off the index of states, which an import fills with one value.
            sql = "DELETE FROM proposals WHERE id = ? AND +state = ? AND run = ?"
            self._state.execute(sql, [proposal.id, PENDING, self._workspace.run])
            sql = f"INSERT INTO proposals ({', '.join(columns)}) VALUES ({', '.join('?' for _ in columns)})"
            self._state.execute(sql, list(columns.values()))

    def decide(self, proposal: Proposal, state: str, by: str, note: str = "") -> None:
        """Move a proposal to the history, which keeps only the names of its files."""
        names = tuple((name, "") for name, _ in proposal.files)
        self.add(proposal._replace(state=state, decided_by=by, decided=clock.now(), note=note, files=names))

    def undecided(self, id: str) -> list[Proposal]:
        """Return the pending proposal with this id, and the records about the draft that has it."""
        return self._select("id = ?2 AND +state NOT IN (?3, ?4) ORDER BY rowid", id, APPROVED, REJECTED)

    def reopen(self, id: str, records: list[Proposal]) -> None:
        """Put back what `undecided` returned, and take the item's latest rejection out of the history."""
        latest = "SELECT max(rowid) FROM proposals WHERE id = ?"
        self._state.execute(f"DELETE FROM proposals WHERE rowid = ({latest}) AND +state = ?", [id, REJECTED])
        present = self.undecided(id)
        for record in records:
            if record not in present:
                self.add(record)

    def named(self, id: str) -> list[Proposal]:
        """Return the pending proposals that have exactly this id."""
        return self._select("id = ?2 AND +state = ?3", id, PENDING)

    def pending(self, ending: str = "", limit: int = -1, offset: int = 0) -> list[Proposal]:
        """Return the pending proposals whose id ends with `ending`, oldest first."""
        condition = "state = ?2 AND (?3 = '' OR substr(id, -length(?3)) = ?3)"
        return self._select(f"{condition} ORDER BY rowid LIMIT ?4 OFFSET ?5", PENDING, ending, limit, offset)

    def history(self, limit: int = -1) -> list[Proposal]:
        """Return the decided proposals, latest first."""
        return self._select("+state IN (?2, ?3) ORDER BY rowid DESC LIMIT ?4", APPROVED, REJECTED, limit)

    def authors(self, state: str, since: str = "") -> dict[str, str]:
        """Return the author of each proposal in this state, by id, oldest first."""
        sql = "SELECT id, author FROM proposals WHERE run IN ('', ?) AND state = ? AND created >= ? ORDER BY rowid"
        return dict(self._state.execute(sql, [self._workspace.run, state, since]))

    def count(self, state: str) -> int:
        sql = "SELECT count(*) FROM proposals WHERE run IN ('', ?) AND state = ?"
        return int(self._state.value(sql, [self._workspace.run, state]))

    def keep_replaced(self, draft_id: str, originals: list[Revision]) -> None:
        """Keep the documents that a draft overwrites, so that they can be shown beside it and put back."""
        self._record(draft_id, _REPLACED, originals)

    def replaced_by(self, draft_id: str) -> dict[str, str]:
        """Return the latest kept original of each document that this draft overwrote, by id."""
        records = self._select("id = ?2 AND +state = ?3 ORDER BY rowid", draft_id, _REPLACED)
        return {revision.id: revision.after or "" for record in records for revision in record.revisions}

    def mark_committed_by_agent(self, draft: Revision) -> None:
        """Record that an agent itself put this text of a draft on the default branch."""
        self._record(draft.id, _COMMITTED_BY_AGENT, [draft])

    def unmark_committed_by_agent(self, draft_id: str) -> None:
        self._delete(draft_id, _COMMITTED_BY_AGENT)

    def committed_by_agent(self) -> list[Revision]:
        """Return the drafts that agents put on the default branch, with their text at the time."""
        return [record.revisions[0] for record in self._select("state = ?2", _COMMITTED_BY_AGENT)]

    def drop_draft_records(self, draft_id: str) -> None:
        """Delete the records about a draft, once it has been approved, rejected or forgotten."""
        self._delete(draft_id, _REPLACED)
        self._delete(draft_id, _COMMITTED_BY_AGENT)

    def _record(self, draft_id: str, state: str, revisions: list[Revision]) -> None:
        if self._state.durable:
            self.add(
                Proposal(
                    id=draft_id,
                    action="restore",
                    title="",
                    reason="",
                    author="",
                    created=clock.now(),
                    revisions=revisions,
                    state=state,
                )
            )

    def _delete(self, id: str, state: str) -> None:
        self._state.execute("DELETE FROM proposals WHERE id = ? AND +state = ?", [id, state])

    def _select(self, condition: str, *values: str | int) -> list[Proposal]:
        """Run a query whose `condition` numbers its parameters from ?2."""
        sql = f"SELECT {', '.join(Proposal._fields)} FROM proposals WHERE run IN ('', ?1) AND {condition}"
        return [_from_row(row) for row in self._state.execute(sql, [self._workspace.run, *values])]


def _from_row(row: Sequence[Any]) -> Proposal:
    columns = dict(zip(Proposal._fields, row, strict=True))
    columns["revisions"] = [Revision(*revision) for revision in json.loads(columns["revisions"])]
    columns["files"] = tuple(tuple(file) for file in json.loads(columns["files"]))
    columns["verbatim"] = bool(columns["verbatim"])
    return Proposal(**columns)
