"""A bounded log of who did what, and of what agents were given, refused and denied."""

from typing import NamedTuple

from moorline.base import clock
from moorline.base.redaction import redact
from moorline.core.actors import Actor
from moorline.core.workspace import Workspace
from moorline.storage import tables
from moorline.storage.database import Database

_DETAIL_CHARS = 500


class AuditEntry(NamedTuple):
    id: int
    at: str
    actor: str
    action: str
    subject: str
    detail: str


class Audit:
    def __init__(self, workspace: Workspace, actor: Actor) -> None:
        self._workspace = workspace
        self._actor = actor

    @property
    def _state(self) -> Database:
        return self._workspace.database(tables.AUDIT)

    def record(self, action: str, subject: str = "", detail: str = "") -> None:
        """Add an entry. `subject` is an id or name that Moorline made. Only `detail`, for typed text, is redacted."""
        row = (clock.now(), self._actor.name, action, subject, detail and redact(detail)[:_DETAIL_CHARS])
        self._state.try_write("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?)", [row])

    def prune(self, older_than: float, dry_run: bool = False) -> int:
        self._actor.require_person("prune the audit log")
        return self._state.prune("audit", "at", older_than, dry_run)

    def count(self, action: str | None = None) -> int:
        return int(
            self._state.value("SELECT count(*) FROM audit WHERE action = coalesce(?, action)", [action])
        )

    def entries(
        self, limit: int | None = None, *, after: int = 0, action: str | None = None, offset: int = 0
    ) -> list[AuditEntry]:
        """Return entries, newest first. They name memories that may be withheld by now, so agents get none."""
        self._actor.require_person("read the audit log")
        rows = self._state.execute(
            "SELECT * FROM audit WHERE id > ? AND action = coalesce(?, action) ORDER BY id DESC LIMIT ? OFFSET ?",
            [after, action, -1 if limit is None else limit, offset],
        )
        return [AuditEntry(*row) for row in rows]
