"""What a change to a file or folder may affect."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple, Protocol

from moorline.base.errors import NotFound, suggest
from moorline.code.graph import routes_to
from moorline.code.naming import is_test
from moorline.memory.verdicts import STALE

if TYPE_CHECKING:
    from moorline.base.progress import Progress
    from moorline.code.index import CodeIndex
    from moorline.core.workspace import Workspace
    from moorline.memory.memories import Memories


class Parts(Protocol):
    workspace: Workspace
    code: CodeIndex
    memory: Memories


class Dependant(NamedTuple):
    path: str
    distance: int  # 1: it imports the path itself.
    via: str  # The file that it imports on the way there.


class AtStake(NamedTuple):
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


def impact(parts: Parts, path: str, progress: Progress | None = None) -> Impact:
    path = parts.workspace.typed_path(path).rstrip("/")
    view = parts.code.view()
    files = view.source.files()
    changed = [file for file in files if path in (file, "", ".") or file.startswith(f"{path}/")]
    if not changed:
        raise NotFound(f"The repository has no file or folder {path}.{suggest(path, files)}")
    graph = view.graph(progress=progress)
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
    return Impact(path, dependants, tests, *_memories(parts.memory, near))


def _subject(path: str) -> str:
    """What a test shares with its subject, in the languages where it need not import it."""
    if path.endswith(".go"):
        return f"{posixpath.dirname(path)}/"
    named = re.search(r"(\w+?)(?:Tests?)?\.(?:java|kt|cs|swift|php)$", path)
    return named[1] if named else ""


def _memories(memory: Memories, paths: list[str]) -> tuple[list[AtStake], int]:
    memory.catalog.refresh(thorough=True)
    keys = dict.fromkeys(key for path in paths for key in memory.catalog.keys(path=path))
    judge = memory.verifier()
    judged = [(found, judge.verdict(found)) for found in memory.catalog.load(keys).values()]
    served = [AtStake(m.id, m.title, j.verdict, j.places) for m, j in judged if j.verdict != STALE]
    return served, len(judged) - len(served)
