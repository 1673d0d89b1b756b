"""Keeps the import graph between checks, and resolves only the changed files again."""

import json
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from moorline.base.files import digest
from moorline.base.progress import Progress
from moorline.code.index import CodeIndex
from moorline.code.read_log import LogComparison, ReadLog, RecordingSource
from moorline.code.snapshot import REVISION
from moorline.code.sources import Source
from moorline.code.values import Import, ImportGraph
from moorline.core.workspace import Workspace
from moorline.storage import tables

_FORMAT = "2"
_MAX_CHANGED_SHARE = 0.2  # When more of the files have changed, the graph is built and stored anew.
# Files that were touched but not changed are read at each check, until this many make it worth a write.
_MAX_TOUCHED = 50
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class _StoredGraph(NamedTuple):
    selection: str  # A hash of the paths that were asked for.
    reads: ReadLog
    consulted: list[str]  # The files that were read to resolve another file's imports.
    broken: list[str]  # Build files that could not be understood.
    # Each source file's part of the graph, as one line of JSON. Many checks need not decode these.
    lines: dict[str, str]


class GraphCache:
    """The stored graph of one source. Like the source, an instance lives for one operation.

    A graph depends on the list of files and on the bytes that were read. Both are compared before it is used.
    One graph is stored for each kind of source and each `slot`.
    """

    def __init__(self, workspace: Workspace, code: CodeIndex, source: Source, slot: str = "") -> None:
        self._database = workspace.database(tables.GRAPHS)
        self._code = code
        self._source = source
        self._row = type(source).__name__ + slot

    def graph(self, paths: list[str], progress: Progress | None = None) -> ImportGraph:
        """Return the same as `CodeView.graph` for the sorted `paths`."""
        selection = digest("\0".join(paths))
        if self._current and self._current.selection == selection:
            return _decode(self._current)
        recorder = RecordingSource(self._source)
        graph = self._code.view(recorder).graph(paths, progress)
        lines = _lines_of(graph)
        # Each source file is read once for its own imports. Any other read was to resolve another's.
        consulted = list(recorder.read_counts - Counter(graph.files))
        self._current = _StoredGraph(selection, recorder.log, consulted, _broken_files(graph), lines)
        self._save(self._current)
        return graph

    def fingerprint(self) -> str | None:
        """Return a hash of the list of files and of the graph that was last asked for, as that is today.

        An edit that leaves a file's imports on their lines does not change it. It is None if there is no
        stored graph, or if that has to be built anew.
        """
        stored = self._current
        if stored is None:
            return None
        return digest("\n".join([self._listing, stored.selection, *stored.broken, *stored.lines.values()]))

    @cached_property
    def _listing(self) -> str:
        return digest("\0".join([_FORMAT, REVISION, *self._code.roots, "", *self._source.files()]))

    @cached_property
    def _current(self) -> _StoredGraph | None:
        """The stored graph, brought up to date."""
        sql = "SELECT value FROM graphs WHERE source = ? AND question = ?"
        text = self._database.value(sql, [self._row, self._listing])
        if not text:
            return None
        header, *lines = text.split("\n")
        selection, reads, consulted, broken, files = json.loads(header)
        stored = _StoredGraph(selection, reads, consulted, broken, dict(zip(files, lines, strict=True)))
        compared = LogComparison(stored.reads, self._source)
        if len(compared.touched) > _MAX_TOUCHED:
            self._save(stored._replace(reads={**stored.reads, **compared.touched}))
        return self._updated(stored, compared.changed) if compared.changed else stored

    def _updated(self, stored: _StoredGraph, changed: set[str]) -> _StoredGraph | None:
        if not changed.isdisjoint(stored.consulted) or len(changed) > _MAX_CHANGED_SHARE * len(stored.reads):
            return None
        # A broken build file is listed only while some file needs it, and which files do is not stored.
        if stored.broken:
            return None
        part = self._code.view(self._source).graph(sorted(changed))
        if not changed == set(part.files) <= stored.lines.keys():
            return None
        return stored._replace(broken=_broken_files(part), lines=stored.lines | _lines_of(part))

    def _save(self, stored: _StoredGraph) -> None:
        header = [stored.selection, stored.reads, stored.consulted, stored.broken, list(stored.lines)]
        text = "\n".join([_encode(header), *stored.lines.values()])
        sql = "INSERT OR REPLACE INTO graphs VALUES (?, ?, ?)"
        self._database.try_write(sql, [(self._row, self._listing, text)])


def whole_graph(
    workspace: Workspace, code: CodeIndex, source: Source, progress: Progress | None
) -> ImportGraph:
    """Return the graph of all source files."""
    return GraphCache(workspace, code, source, slot="whole").graph(source.files(), progress)


def _broken_files(graph: ImportGraph) -> list[str]:
    source_files = set(graph.files)
    return [path for path in graph.unparsable if path not in source_files]


def _lines_of(graph: ImportGraph) -> dict[str, str]:
    rows: dict[str, list[object]] = {path: [] for path in graph.files}
    for found in graph.imports:
        rows[found.path].append(found[1:])
    unparsable, namespace_only = set(graph.unparsable), set(graph.namespace_only)
    return {path: _encode([path in unparsable, path in namespace_only, rows[path]]) for path in rows}


def _decode(stored: _StoredGraph) -> ImportGraph:
    graph = ImportGraph([], list(stored.lines), [], [])
    parts = json.loads(f"[{','.join(stored.lines.values())}]")
    for path, (is_unparsable, is_namespace_only, rows) in zip(graph.files, parts, strict=True):
        graph.imports.extend(
            Import(path, line, spec, tuple(targets), package, kind, type_only, tuple(names))
            for line, spec, targets, package, kind, type_only, names in rows
        )
        if is_unparsable:
            graph.unparsable.append(path)
        if is_namespace_only:
            graph.namespace_only.append(path)
    graph.unparsable.extend(stored.broken)
    return graph
