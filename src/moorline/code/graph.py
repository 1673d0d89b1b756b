"""The import graph: its edges, routes and cycles.

Each walk takes linear time and none recurses, so a graph may be of any depth.
"""

from collections import deque
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from moorline.code.values import Import, ImportGraph

Neighbours = Mapping[str, Collection[str]]

_MAX_HOPS_SHOWN = 8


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


def merge_graphs(first: ImportGraph, second: ImportGraph) -> ImportGraph:
    """Join the graphs of two separate sets of files."""
    return ImportGraph(
        imports=sorted(first.imports + second.imports, key=lambda found: found.path),
        files=sorted({*first.files, *second.files}),
        unparsable=sorted({*first.unparsable, *second.unparsable}),
        namespace_only=sorted({*first.namespace_only, *second.namespace_only}),
    )
