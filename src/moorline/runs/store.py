"""The stored record of each run and goal, its event log, and which process is driving it.

The driver holds a file lock, which the system frees however the process ends. So no process id is stored,
and a record that says `running` while its lock is free was interrupted.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

from filelock import FileLock, Timeout

from moorline.base import clock
from moorline.base.errors import NotFound, Refused
from moorline.base.redaction import redact
from moorline.base.to_json import plain
from moorline.core.workspace import Workspace
from moorline.runs.process import OWN_SESSION, Reporter
from moorline.runs.records import ACTIVE, CheckResult, Goal, MemoryAnswer, Report, Run, RunEvent, RunLog, Task
from moorline.storage import tables
from moorline.storage.database import Database

_START_SECONDS = 20  # How long a new driver may take to claim its record.
_MAX_EVENT_CHARS = 4000
_PAGE_BYTES = 1_000_000
# A goal's threads share its log, and Windows appends in two steps.
_LOGGING = threading.Lock()

Record = TypeVar("Record", Run, Goal)


class RunStore(Generic[Record]):
    def __init__(self, workspace: Workspace, kind: type[Record]) -> None:
        self._workspace = workspace
        self._kind: type[Record] = kind
        self.noun = kind.__name__.lower()

    @property
    def state(self) -> Database:
        return self._workspace.database(tables.RUNS)

    def folder(self, id: str) -> Path:
        return self._workspace.state_dir / "runs" / id

    def _made_folder(self, id: str) -> Path:
        self.folder(id).mkdir(parents=True, exist_ok=True, mode=0o700)
        return self.folder(id)

    def new_id(self) -> str:
        return self.noun[0] + os.urandom(4).hex()[:7]

    def save(self, record: Record, **changes: Any) -> Record:
        now = clock.now()
        saved = record._replace(**changes, created=record.created or now, updated=now)
        self.state.require_durable()
        self.state.execute(
            f"INSERT INTO {self.noun}s VALUES (?, ?) ON CONFLICT DO UPDATE SET record = excluded.record",
            [saved.id, json.dumps(plain(saved))],
        )
        return saved

    def stored(self, id: str) -> Record | None:
        """Return the record exactly as it was last saved. Unlike `get`, this does not detect an interruption."""
        text = self.state.value(f"SELECT record FROM {self.noun}s WHERE id = ?", [id])
        if text is None:
            return None
        fields = json.loads(text)
        fields["checks"] = [CheckResult(**check) for check in fields["checks"]]
        if "answers" in fields:
            fields["answers"] = [MemoryAnswer(**answer) for answer in fields["answers"]]
        if "tasks" in fields:
            fields["tasks"] = [Task(**task) for task in fields["tasks"]]
        return self._kind(**fields)

    def get(self, id: str) -> Record:
        """Find a record by its id, or by any unique prefix of it."""
        given = id.strip().lower()
        if self.noun == "run" and re.fullmatch(r"g[0-9a-f]+", given):
            raise NotFound(f"{given} is the id of a goal, not of a run. See `moorline goal status {given}`.")
        sql = (
            f"SELECT id FROM {self.noun}s WHERE id BETWEEN ?1 AND ?1 || '~' AND ?1 != '' ORDER BY id LIMIT 5"
        )
        known = [known for (known,) in self.state.execute(sql, [given])]
        if len(known) > 1 and given not in known:
            raise Refused(f"{id} could mean {' or '.join(known)}. Give more of the id.")
        record = self.stored(known[0]) if known else None
        if record is None:
            listing = "runs list" if self.noun == "run" else "goal status"
            raise NotFound(f"There is no {self.noun} {id!r}. See `moorline {listing}`.")
        if record.state not in ACTIVE or self._is_driven(record):
            return record
        # Its driver may have finished since the first reading.
        latest = self.stored(record.id) or record
        return self.as_interrupted(record) if latest == record else latest

    def as_interrupted(self, record: Record) -> Record:
        """Correct the state of a record that no process is driving: if it was active, it was interrupted."""
        if record.state not in ACTIVE:
            return record
        return record._replace(state="interrupted", reason="The process that drove it ended.")

    def ids(self) -> list[str]:
        """List the ids, newest first."""
        return [id for (id,) in self.state.execute(f"SELECT id FROM {self.noun}s ORDER BY rowid DESC")]

    def states(self) -> dict[str, str]:
        """Map each id to its state, newest first. A goal's tasks are left out."""
        sql = f"""SELECT id, json_extract(record, '$.state') FROM {self.noun}s
            WHERE coalesce(json_extract(record, '$.goal'), '') = '' ORDER BY rowid DESC"""
        rows = self.state.execute(sql).fetchall()
        return {id: self.get(id).state if state in ACTIVE else state for id, state in rows}

    def _is_driven(self, record: Record) -> bool:
        if record.state == "queued" and clock.seconds_since(record.updated) < _START_SECONDS:
            return True
        try:
            with self._lock(record.id).acquire(timeout=0.02, poll_interval=0.005):
                return False
        except Timeout:
            return True

    def _lock(self, id: str) -> FileLock:
        return FileLock(self._made_folder(id) / "lock")

    @contextmanager
    def claim(self, id: str) -> Iterator[Record]:
        """Lock a record, so that only this process changes it."""
        found = self.get(id)
        try:
            held = self._lock(found.id).acquire(timeout=1, poll_interval=0.02)
        except Timeout:
            raise Refused(
                f"{self.noun.title()} {found.id} is in progress. Wait for it, or cancel it."
            ) from None
        with held:
            yield self.stored(found.id) or found

    def queue(self, record: Record, **changes: Any) -> Record:
        (self.folder(record.id) / "cancel").unlink(missing_ok=True)
        return self.save(record, state="queued", reason="", **changes)

    def ask_to_stop(self, id: str) -> None:
        (self.folder(id) / "cancel").touch()

    def reporter(self, id: str, report: Report | None = None) -> Reporter:
        """Return a reporter that appends to the record's log, and also calls `report`."""
        folder = self._made_folder(id)

        def say(kind: str, text: str) -> None:
            event = RunEvent(clock.now(), kind, redact(text)[:_MAX_EVENT_CHARS])
            with _LOGGING, open(folder / "events.jsonl", "ab") as log:
                log.write(json.dumps(plain(event)).encode() + b"\n")
            if report:
                report(event)

        return Reporter(say, (folder / "cancel").exists)

    def log(self, id: str, offset: int) -> RunLog:
        # The state comes first, so that an inactive log is also complete.
        record = self.get(id)
        path = self.folder(record.id) / "events.jsonl"
        if offset < 0:
            raise Refused("An offset cannot be negative. Start from 0.")
        page = b""
        if path.exists():
            with open(path, "rb") as log:
                log.seek(offset)
                page = log.read(_PAGE_BYTES)
        whole = page[: page.rfind(b"\n") + 1]
        events = []
        for line in whole.splitlines():
            try:
                events.append(RunEvent(**json.loads(line)))
            except (ValueError, TypeError):
                continue  # A writer was killed in this line, or the offset fell inside it.
        return RunLog(events, offset + len(whole), record.state in ACTIVE or len(page) == _PAGE_BYTES)

    def detach(self, id: str, agent: str | None) -> None:
        """Drive a queued record in a process that outlives this one."""
        group = "runs" if self.noun == "run" else "goal"
        with open(self._made_folder(id) / "driver.log", "ab") as error_log:
            subprocess.Popen(
                [sys.executable, "-P", "-m", "moorline", group, "drive", id],
                cwd=self._workspace.root,
                env=os.environ | ({"MOORLINE_AGENT": agent} if agent else {}),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=error_log,
                **OWN_SESSION,
            )

    def hand_over(self, owner: str, new_owner: str) -> None:
        """Pass the rows that a run saved on to its goal, or to everyone if `new_owner` is empty."""
        for schema in tables.SCHEMAS:
            for table in schema.run_scoped:
                sql = f"UPDATE OR IGNORE {table} SET run = ? WHERE run = ?"
                self.state.apply(schema).execute(sql, [new_owner, owner])

    def prune(self, older_than: float, dry_run: bool) -> list[str]:
        over = (record for record in map(self.get, self.ids()) if record.state in ("merged", "discarded"))
        ids = [record.id for record in over if clock.seconds_since(record.updated) >= older_than]
        if dry_run:
            return ids
        for id in ids:
            self.delete(id)
        return ids

    def delete(self, id: str) -> None:
        self.state.execute(f"DELETE FROM {self.noun}s WHERE id = ?", [id])
        shutil.rmtree(self.folder(id), ignore_errors=True)
