"""The import graph as people and other tools read it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from moorline.architecture.coverage import NAMESPACE_NOTE
from moorline.code.naming import is_test
from moorline.code.values import ImportGraph

_MAX_OF_THE_CODE = 0.6
# Folders that by convention only hold other projects or packages.
_SHELVES = ("packages", "apps", "libs", "services", "crates", "cmd", "internal", "pkg")


class Link(NamedTuple):
    from_: str
    to: str
    line: int
    type_only: bool


class Unresolved(NamedTuple):
    path: str
    line: int
    spec: str


class Map(NamedTuple):
    files: list[str]
    edges: list[Link]
    packages: dict[str, int]  # External ones, each with the number of files that import it.
    standard: dict[str, int]
    unresolved: list[Unresolved]
    unparsable: list[str]
    notes: list[str]


def map_of(graph: ImportGraph) -> Map:
    def users(kind: str) -> dict[str, int]:
        pairs = sorted({(found.package, found.path) for found in graph.imports if found.kind == kind})
        return dict(Counter(package for package, _ in pairs).most_common())

    links = (Link(i.path, to, i.line, i.type_only) for i in graph.imports for to in i.targets if to != i.path)
    return Map(
        graph.files,
        list(dict.fromkeys(links)),
        users("external"),
        users("standard"),
        [Unresolved(i.path, i.line, i.spec) for i in graph.imports if i.kind == "unresolved"],
        graph.unparsable,
        [NAMESPACE_NOTE.format(len(graph.namespace_only))] if graph.namespace_only else [],
    )


def components(files: Iterable[str], depth: int | None = None) -> dict[str, str]:
    """Each file's folder, cut to `depth` names; the root is "".

    With no depth, it is the first folder below the trunk, which is the path that holds most of the code,
    or the folder below that in a monorepo's `packages` and its like.
    """
    folders = {path: path.split("/")[:-1] for path in files}
    if depth is not None:
        return {path: "/".join(names[:depth]) for path, names in folders.items()}
    trunk: list[str] = []
    inside = [names for path, names in folders.items() if not is_test(path)]
    total = len(inside)
    while below := Counter(names[len(trunk)] for names in inside if len(names) > len(trunk)):
        name, count = below.most_common(1)[0]
        if count < _MAX_OF_THE_CODE * total:
            break
        trunk.append(name)
        inside = [names for names in inside if names[: len(trunk)] == trunk]

    def component(names: list[str]) -> str:
        shared = next((n for n, (a, b) in enumerate(zip(names, trunk, strict=False)) if a != b), len(trunk))
        is_shelf = shared < len(names) and names[shared] in _SHELVES
        return "/".join(names[: shared + 1 + is_shelf])

    return {path: component(names) for path, names in folders.items()}


class Folder(NamedTuple):
    path: str
    files: int
    imports: dict[str, int]  # The other folders, each with the number of imports that lead there.


def folders(found: Map, depth: int | None = None) -> list[Folder]:
    """The map, summed up by folder."""
    home = components(found.files, depth)
    sizes = Counter(home.values())
    links: dict[str, Counter[str]] = {folder: Counter() for folder in sizes}
    # One statement can lead to every file of a package.
    statements = ((path, line, home.get(target, home[path])) for path, target, line, _ in found.edges)
    for path, _, other in dict.fromkeys(statements):
        if other != home[path]:
            links[home[path]][other] += 1
    return [Folder(folder, sizes[folder], dict(links[folder].most_common())) for folder in sorted(sizes)]


def mermaid(found: Map, depth: int | None = None) -> Iterator[str]:
    summary = folders(found, depth)
    node = {folder.path: f"n{number}" for number, folder in enumerate(summary)}
    yield "flowchart TD"
    yield f"  %% {len(found.unresolved)} unresolved imports, {len(found.unparsable)} unparsable files"
    for folder in summary:
        label = "".join(c if c.isalnum() or c in "/._- " else f"#{ord(c)};" for c in folder.path or ".")
        yield f'  {node[folder.path]}["{label} ({folder.files})"]'
    for folder in summary:
        for other, count in folder.imports.items():
            yield f"  {node[folder.path]} -->|{count}| {node[other]}"
