"""Finds the code, tests and memories that a change to a file or folder may affect."""

import posixpath
import re
from collections import defaultdict
from typing import NamedTuple

from moorline.base.errors import NotFound, suggest
from moorline.base.progress import Progress
from moorline.code.graph import routes_to
from moorline.code.graph_cache import whole_graph
from moorline.code.index import CodeIndex
from moorline.code.naming import is_test
from moorline.code.sources import WorkingTree
from moorline.core.workspace import Workspace
from moorline.memory.memories import Memories


class Dependant(NamedTuple):
    path: str
    distance: int  # 1: it imports the path itself.
    via: str  # The file that it imports on the way there.


class AtStake(NamedTuple):
    """A memory that the change could make stale or suspect."""

    id: str
    title: str
    verdict: str
    anchors: list[str]


class Impact(NamedTuple):
    path: str
    dependants: list[Dependant]  # Nearest first.
    tests: list[str]
    memories: list[AtStake]
    withheld: int  # Memories that are stale already, which are only counted.


def impact(
    workspace: Workspace, code: CodeIndex, memories: Memories, path: str, progress: Progress | None
) -> Impact:
    """Follow the import graph backwards from `path`, which starts at the repository's root."""
    path = path.rstrip("/")
    tree = WorkingTree(workspace)
    files = tree.files()
    changed = [file for file in files if path in (file, "", ".") or file.startswith(f"{path}/")]
    if not changed:
        raise NotFound(f"The repository has no file or folder {path}.{suggest(path, files)}")
    graph = whole_graph(workspace, code, tree, progress)
    importers = defaultdict(list)
    for found in graph.imports:
        for target in found.targets:
            importers[target].append(found.path)
    steps = routes_to(changed, importers)
    reached = [Dependant(file, step.distance, step.next) for file, step in steps.items() if step.distance]
    reached.sort(key=lambda dependant: (dependant.distance, dependant.path))
    dependants = [dependant for dependant in reached if not is_test(dependant.path)]
    subjects = {_subject(file) for file in steps if not is_test(file)} - {""}
    unimported = [file for file in graph.files if is_test(file) and _subject(file) in subjects]
    tests = list(dict.fromkeys([*filter(is_test, steps), *unimported]))
    # A memory of a direct dependant turns suspect when a function that it calls changes.
    near = [path, *(dependant.path for dependant in reached if dependant.distance == 1)]
    selection = memories.select(paths=near)
    at_stake = [
        AtStake(memory.id, memory.title, verdict.verdict, verdict.places)
        for memory, verdict in selection.usable
    ]
    return Impact(path, dependants, tests, at_stake, withheld=len(selection.withheld))


def _subject(path: str) -> str:
    """Return the key that links a test to the code it tests, in languages where it need not import it.

    That is the folder in Go, and the class name in Java and its like. Other languages give "".
    """
    if path.endswith(".go"):
        return f"{posixpath.dirname(path)}/"
    named = re.search(r"(\w+?)(?:Tests?)?\.(?:java|kt|cs|swift|php)$", path)
    return named[1] if named else ""
