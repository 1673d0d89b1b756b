"""The import graph: its edges, routes and cycles, and a cache that keeps it between checks.

Each walk takes linear time and none recurses, so a graph may be of any depth.
"""

import json
from collections import Counter, deque
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from moorline.base.files import digest
from moorline.base.progress import Progress
from moorline.code.index import CodeIndex
from moorline.code.snapshot import REVISION
from moorline.code.sources import Overlay, Source
from moorline.code.values import Import, ImportGraph
from moorline.core.workspace import Workspace
from moorline.storage import tables

Neighbours = Mapping[str, Collection[str]]

_MAX_HOPS_SHOWN = 8
_MAX_CHANGED_SHARE = 0.2  # When more of the files have changed, the graph is built and stored anew.


class ImportEdge(NamedTuple):
    path: str
    target: str
    line: int


class ImportStep(NamedTuple):
    """The first step from a file towards the nearest goal."""

    distance: int
    next: str
    goal: str


def edges_of(imports: Iterable[Import]) -> list[ImportEdge]:
    """Return one edge for each other file that each statement imports."""
    return [
        ImportEdge(found.path, target, found.line)
        for found in imports
        for target in found.targets
        if target != found.path
    ]


def routes_to(
    goals: Iterable[str], importers: Neighbours, avoid: Collection[str] = ()
) -> dict[str, ImportStep]:
    """Return every file that reaches a goal without passing through `avoid`, nearest first."""
    steps = {goal: ImportStep(0, goal, goal) for goal in sorted(goals)}
    queue = deque(steps)
    while queue:
        reached = queue.popleft()
        step = steps[reached]
        for path in importers.get(reached, ()):
            if path not in steps and path not in avoid:
                steps[path] = ImportStep(step.distance + 1, reached, step.goal)
                queue.append(path)
    return steps


def chain(start: str, steps: Mapping[str, ImportStep]) -> str:
    """Describe the route from `start`. The middle of a long route is counted and not listed."""
    hops = [start]
    while steps[hops[-1]].distance and len(hops) < _MAX_HOPS_SHOWN:
        hops.append(steps[hops[-1]].next)
    last = steps[hops[-1]]
    if last.distance > 1:
        hops.append(f"({last.distance - 1} more)")
    if last.distance > 0:
        hops.append(last.goal)
    return " -> ".join(hops)


def cycles(imports: Neighbours) -> list[list[str]]:
    """Return the groups of two or more files that all reach each other (Tarjan's algorithm)."""
    order: dict[str, int] = {}  # Numbers the files in the order of their first visit.
    lowest: dict[str, int] = {}  # The lowest number that each open file is known to reach.
    open_files: list[str] = []  # Visited, and not yet in a finished group.
    groups = []
    for root in imports:
        walk = [] if root in order else [(root, iter(imports[root]))]
        while walk:
            path, targets = walk[-1]
            if path not in order:
                order[path] = lowest[path] = len(order)
                open_files.append(path)
            for target in targets:
                if target not in order:
                    walk.append((target, iter(imports.get(target, ()))))
                    break
                if target in lowest:
                    lowest[path] = min(lowest[path], lowest[target])
            else:  # Every import of this file has been followed.
                walk.pop()
                if lowest[path] < order[path]:
                    parent = walk[-1][0]
                    lowest[parent] = min(lowest[parent], lowest[path])
                    continue
                group = []
                while path in lowest:
                    group.append(open_files.pop())
                    del lowest[group[-1]]
                if len(group) > 1:
                    groups.append(sorted(group))
    return groups


class _StoredGraph(NamedTuple):
    graph: ImportGraph
    hashes: dict[str, str]  # The content hash of every file that was read to build it.
    consulted: list[str]  # The files that were read to resolve another file's imports.


def cached_graph(
    workspace: Workspace,
    code: CodeIndex,
    source: Source,
    paths: list[str],
    progress: Progress | None = None,
    slot: str = "",
) -> ImportGraph:
    """Return the same as `CodeView.graph` for the sorted `paths`, resolving only changed files again.

    A graph depends on the list of files and on the bytes that were read. Both are compared at each use.
    One graph is stored for each kind of source and each `slot`.
    """
    database = workspace.database(tables.GRAPHS)
    source_kind = type(source).__name__ + slot
    inputs = digest("\0".join([REVISION, *code.roots, "", *source.files(), "", *paths]))
    text = database.value("SELECT value FROM graphs WHERE source = ? AND question = ?", [source_kind, inputs])
    updated = _update(_from_json(text), code, source) if text else None
    if updated is not None:
        return updated
    recorder = _RecordingSource(source)
    graph = code.view(recorder).graph(paths, progress)
    # Each source file is read once for its own imports. Any other read was to resolve another's.
    consulted = list(recorder.read_counts - Counter(graph.files))
    text = json.dumps([recorder.hashes, consulted, graph], separators=(",", ":"))
    database.try_write("INSERT OR REPLACE INTO graphs VALUES (?, ?, ?)", [(source_kind, inputs, text)])
    return graph


def _from_json(text: str) -> _StoredGraph:
    hashes, consulted, (rows, files, unparsable, namespace_only) = json.loads(text)
    imports = [
        Import(path, line, spec, tuple(targets), package, kind, type_only, tuple(names))
        for path, line, spec, targets, package, kind, type_only, names in rows
    ]
    return _StoredGraph(ImportGraph(imports, files, unparsable, namespace_only), hashes, consulted)


def _update(stored: _StoredGraph, code: CodeIndex, source: Source) -> ImportGraph | None:
    """Bring a stored graph up to date, or return None if it has to be built anew."""
    changed = {path for path, old in stored.hashes.items() if _content_hash(source.read(path)) != old}
    if not changed:
        return stored.graph
    if not changed.isdisjoint(stored.consulted) or len(changed) > _MAX_CHANGED_SHARE * len(stored.hashes):
        return None
    # A broken build file is listed only while some file needs it, and which files do is not stored.
    if not set(stored.graph.unparsable) <= stored.hashes.keys() - stored.consulted:
        return None
    return merge_graphs(stored.graph, changed, code.view(source).graph(sorted(changed)))


def merge_graphs(old: ImportGraph, changed: set[str], new: ImportGraph) -> ImportGraph:
    """Return `old` without the imports of the `changed` files, together with `new`."""

    def merge_paths(before: list[str], now: list[str]) -> list[str]:
        return sorted(set(before).difference(changed).union(now))

    imports = [found for found in old.imports if found.path not in changed] + new.imports
    return ImportGraph(
        imports=sorted(imports, key=lambda found: found.path),
        files=merge_paths(old.files, new.files),
        unparsable=merge_paths(old.unparsable, new.unparsable),
        namespace_only=merge_paths(old.namespace_only, new.namespace_only),
    )


class _RecordingSource(Overlay):
    """Passes reads on to another source, and records what was read."""

    def __init__(self, source: Source) -> None:
        super().__init__(source, {})
        self.hashes: dict[str, str] = {}
        self.read_counts: Counter[str] = Counter()

    def read(self, path: str) -> bytes | None:
        data = super().read(path)
        self.hashes[path] = _content_hash(data)
        self.read_counts[path] += 1
        return data


def _content_hash(data: bytes | None) -> str:
    return "" if data is None else digest(data, 16)
