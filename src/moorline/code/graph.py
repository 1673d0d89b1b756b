"""Walks over an import graph. Each takes linear time and none recurses, so depth is no limit."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

Neighbours = Mapping[str, Collection[str]]

_SHOWN_HOPS = 8


class ImportStep(NamedTuple):
    """How a file reaches the nearest goal."""

    distance: int
    next: str
    goal: str


def routes_to(
    goals: Iterable[str], importers: Neighbours, avoid: Collection[str] = ()
) -> dict[str, ImportStep]:
    """Every file that reaches a goal without passing through `avoid`, nearest first."""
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
    """The route from `start`, with the middle of a long one counted and not listed."""
    hops = [start]
    while steps[hops[-1]].distance and len(hops) < _SHOWN_HOPS:
        hops.append(steps[hops[-1]].next)
    left, _, goal = steps[hops[-1]]
    if left > 1:
        hops.append(f"({left - 1} more)")
    return " -> ".join([*hops, goal] if left else hops)


def cycles(imports: Neighbours) -> list[list[str]]:
    """The groups of two or more files that all reach each other (Tarjan's algorithm)."""
    order: dict[str, int] = {}
    lowest: dict[str, int] = {}  # Only for files that are not yet in a finished group.
    open_files: list[str] = []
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
            else:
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
