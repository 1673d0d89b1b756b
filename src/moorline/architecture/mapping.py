"""Presents the import graph for people and other tools: by file, by folder, or as a Mermaid diagram."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from moorline.architecture.coverage import NAMESPACE_NOTE
from moorline.code.naming import is_test
from moorline.code.values import ImportGraph

# A folder that holds this share of the code, such as `src`, is too large to be one component.
_TRUNK_SHARE = 0.6
# By convention these folders only hold other projects or packages.
_CONTAINER_FOLDERS = ("packages", "apps", "libs", "services", "crates", "cmd", "internal", "pkg")


class MapEdge(NamedTuple):
    from_: str
    to: str
    line: int
    type_only: bool


class UnresolvedImport(NamedTuple):
    path: str
    line: int
    spec: str


class ImportMap(NamedTuple):
    files: list[str]
    edges: list[MapEdge]
    packages: dict[str, int]  # External packages, each with the number of files that import it.
    standard: dict[str, int]  # The same for the standard library.
    unresolved: list[UnresolvedImport]
    unparsable: list[str]
    notes: list[str]


class FolderSummary(NamedTuple):
    path: str
    files: int
    imports: dict[str, int]  # The other folders, each with the number of imports that lead there.


def map_of(graph: ImportGraph) -> ImportMap:
    edges = (
        MapEdge(found.path, target, found.line, found.type_only)
        for found in graph.imports
        for target in found.targets
        if target != found.path
    )
    unresolved = [found for found in graph.imports if found.kind == "unresolved"]
    return ImportMap(
        files=graph.files,
        edges=list(dict.fromkeys(edges)),
        packages=_count_importers(graph, "external"),
        standard=_count_importers(graph, "standard"),
        unresolved=[UnresolvedImport(found.path, found.line, found.spec) for found in unresolved],
        unparsable=graph.unparsable,
        notes=[NAMESPACE_NOTE.format(len(graph.namespace_only))] if graph.namespace_only else [],
    )


def _count_importers(graph: ImportGraph, kind: str) -> dict[str, int]:
    pairs = sorted({(found.package, found.path) for found in graph.imports if found.kind == kind})
    return dict(Counter(package for package, _ in pairs).most_common())


def components(files: Iterable[str], depth: int | None = None) -> dict[str, str]:
    """Map each file to the folder that it is grouped under. The root is "".

    `depth` gives the number of folder levels to keep. By default a file is grouped under the first folder
    that leaves the trunk, or under the one below that in a monorepo's `packages` and similar folders.
    """
    folders_of = {path: path.split("/")[:-1] for path in files}
    if depth is not None:
        return {path: "/".join(names[:depth]) for path, names in folders_of.items()}
    trunk = _trunk([names for path, names in folders_of.items() if not is_test(path)])
    return {path: _component(names, trunk) for path, names in folders_of.items()}


def _trunk(folders_of_files: list[list[str]]) -> list[str]:
    """Return the names of the deepest folder that holds most of the code, such as `["src", "shop"]`."""
    trunk: list[str] = []
    inside = folders_of_files
    while True:
        below = Counter(names[len(trunk)] for names in inside if len(names) > len(trunk))
        if not below:
            return trunk
        [(name, count)] = below.most_common(1)
        if count < _TRUNK_SHARE * len(folders_of_files):
            return trunk
        trunk.append(name)
        inside = [names for names in inside if names[: len(trunk)] == trunk]


def _component(names: list[str], trunk: list[str]) -> str:
    shared = 0
    while shared < min(len(names), len(trunk)) and names[shared] == trunk[shared]:
        shared += 1
    is_container = shared < len(names) and names[shared] in _CONTAINER_FOLDERS
    return "/".join(names[: shared + (2 if is_container else 1)])


def folder_summaries(found: ImportMap, depth: int | None = None) -> list[FolderSummary]:
    """Sum the map up by folder."""
    folder_of = components(found.files, depth)
    sizes = Counter(folder_of.values())
    imports: dict[str, Counter[str]] = {folder: Counter() for folder in sizes}
    counted = set()
    for edge in found.edges:
        folder = folder_of[edge.from_]
        imported = folder_of.get(edge.to, folder)
        # One statement can lead to every file of a package, and counts once.
        statement = (edge.from_, edge.line, imported)
        if imported != folder and statement not in counted:
            counted.add(statement)
            imports[folder][imported] += 1
    return [
        FolderSummary(folder, sizes[folder], dict(imports[folder].most_common())) for folder in sorted(sizes)
    ]


def mermaid(found: ImportMap, depth: int | None = None) -> Iterator[str]:
    """Yield the lines of a Mermaid flowchart of the folders."""
    summaries = folder_summaries(found, depth)
    node = {folder.path: f"n{number}" for number, folder in enumerate(summaries)}
    yield "flowchart TD"
    yield f"  %% {len(found.unresolved)} unresolved imports, {len(found.unparsable)} unparsable files"
    for folder in summaries:
        yield f'  {node[folder.path]}["{_mermaid_text(folder.path or ".")} ({folder.files})"]'
    for folder in summaries:
        for other, count in folder.imports.items():
            yield f"  {node[folder.path]} -->|{count}| {node[other]}"


def _mermaid_text(text: str) -> str:
    return "".join(char if char.isalnum() or char in "/._- " else f"#{ord(char)};" for char in text)
