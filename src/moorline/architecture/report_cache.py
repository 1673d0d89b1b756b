"""Keeps the last report of a check. Most edits change no import, and so cannot change the report."""

import json
from pathlib import Path

from moorline.architecture.report import ArchitectureReport
from moorline.base import clock
from moorline.base.files import digest
from moorline.base.findings import Finding
from moorline.code.graph_cache import GraphCache
from moorline.code.read_log import LogComparison, ReadLog
from moorline.code.sources import Source
from moorline.core.changes import Change
from moorline.core.workspace import Workspace
from moorline.storage import tables
from moorline.storage.file_tracker import file_version


class ReportCache:
    """The stored report of one source.

    A report depends on the graph and the list of files, on the other files that the check read, such as the
    policy, on the date, and for some rules on which files the change touches. All are compared at each use.
    """

    def __init__(self, workspace: Workspace, source: Source, graphs: GraphCache, *, strict: bool) -> None:
        self._database = workspace.database(tables.GRAPHS)
        self._source = source
        self._graphs = graphs
        self._row = f"report of {type(source).__name__}{', strict' if strict else ''}"
        # Other code, as after an upgrade, may have other rules and messages.
        own_code = map(file_version, sorted(Path(__file__).parent.glob("*.py")))
        self._conditions = [clock.today(), str(workspace.is_git), *own_code]

    def find(self, change: Change) -> ArchitectureReport | None:
        """Return the stored report if a new check would give the same."""
        row = self._database.execute("SELECT question, value FROM graphs WHERE source = ?", [self._row])
        question, text = row.fetchone() or (None, None)
        if text is None:
            return None
        reads, change_hash, fields = json.loads(text)
        if LogComparison(reads, self._source).changed or question != self._question():
            return None
        if change_hash and change_hash != _hash_of(change):
            return None
        report = ArchitectureReport(*fields)
        findings = [Finding(*finding) for finding in report.findings]
        return report._replace(findings=findings)

    def keep(self, report: ArchitectureReport, reads: ReadLog, change: Change | None) -> None:
        """Store a report. Pass `change` if the report depends on it."""
        text = json.dumps([reads, _hash_of(change) if change else "", report])
        sql = "INSERT OR REPLACE INTO graphs VALUES (?, ?, ?)"
        self._database.try_write(sql, [(self._row, self._question(), text)])

    def _question(self) -> str | None:
        fingerprint = self._graphs.fingerprint()
        return fingerprint and digest("\0".join([fingerprint, *self._conditions]))


def _hash_of(change: Change) -> str:
    return digest(json.dumps([change.paths, change.renames]))
