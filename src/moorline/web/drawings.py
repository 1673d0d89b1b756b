"""Lays out the memory graph and the architecture drawing as rows and lines. Templates turn rows into pixels."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from moorline.architecture.exceptions import PolicyException
from moorline.architecture.mapping import ImportMap, MapEdge, UnresolvedImport, components
from moorline.architecture.policy import Layer
from moorline.architecture.report import ArchitectureReport
from moorline.architecture.violations import Violation, ViolationKey
from moorline.base.toml_schema import Malformed
from moorline.memory.model import MemoryKey
from moorline.memory.raw import CitedCode
from moorline.memory.verdicts import STALE, SUSPECT, VERDICTS
from moorline.project import Project

MAX_NODES = 24
VIOLATION, BASELINED, ALLOWED = "violation", "baselined", "import"


class DrawnLine(NamedTuple):
    start: int
    end: int
    kind: str
    weight: int


class CodeNode(NamedTuple):
    label: str
    path: str  # The folder or file that a click opens. Empty for a symbol, and for a file within itself.
    verdicts: dict[str, int]


class MemoryGraph(NamedTuple):
    path: str
    places: list[CodeNode]
    total: int  # The number of places on all pages.
    memories: list[MemoryKey]  # Empty if there are too many. `groups` then counts them by verdict.
    groups: dict[str, int]
    lines: list[DrawnLine]


def memory_graph(
    cited: Sequence[CitedCode], verdicts: Mapping[MemoryKey, str], path: str, start: int
) -> MemoryGraph:
    """Connect the entries of a folder, or the symbols of a file, to their memories. Stale places come first."""
    files = {code.path for code in cited if not path or f"{code.path}/".startswith(f"{path}/")}
    # Folders that hold only one thing are passed through.
    path = posixpath.commonpath([file.lstrip("/") for file in files]) if files else path
    entries = {file: _first_step(file.removeprefix(path)) for file in files}
    about: dict[str, set[MemoryKey]] = defaultdict(set)
    for code in cited:
        if code.path in files:
            about[entries[code.path] or code.name or code.path].add(code.memory)
    links = {entry: posixpath.join(path, entry.rstrip("/")) for entry in set(entries.values())}
    places = [CodeNode(label, links.get(label, ""), _tally(keys, verdicts)) for label, keys in about.items()]
    places.sort(
        key=lambda p: (-p.verdicts.get(STALE, 0), -p.verdicts.get(SUSPECT, 0), -len(about[p.label]), p.label)
    )
    shown = places[start : start + MAX_NODES]
    if len(set[MemoryKey]().union(*(about[place.label] for place in shown))) <= MAX_NODES:
        keys = list(dict.fromkeys(key for place in shown for key in sorted(about[place.label])))
        lines = [
            DrawnLine(row, keys.index(key), verdicts[key], 1)
            for row, place in enumerate(shown)
            for key in about[place.label]
        ]
        return MemoryGraph(path, shown, len(places), memories=keys, groups={}, lines=lines)
    groups = _tally(set().union(*about.values()), verdicts)
    lines = [
        DrawnLine(row, list(groups).index(verdict), verdict, count)
        for row, place in enumerate(shown)
        for verdict, count in place.verdicts.items()
    ]
    return MemoryGraph(path, shown, len(places), memories=[], groups=groups, lines=lines)


def _first_step(relative: str) -> str:
    """Return the first name in a path. The name of a folder keeps its slash."""
    name, slash, _rest = relative.lstrip("/").partition("/")
    return name + slash


def _tally(keys: Collection[MemoryKey], verdicts: Mapping[MemoryKey, str]) -> dict[str, int]:
    counts = Counter(map(verdicts.__getitem__, keys))
    return {verdict: counts[verdict] for verdict in reversed(VERDICTS) if counts[verdict]}


class LayerBox(NamedTuple):
    name: str
    files: int
    note: str


class LayerDrawing(NamedTuple):
    # The policy's layers, or else folders. Those that import come above those that are imported.
    boxes: list[LayerBox]
    lines: list[DrawnLine]
    report: ArchitectureReport | None  # None where there is no policy.
    is_policy_broken: bool  # The report's findings are then the policy's mistakes.
    rules: list[str]
    baseline: list[ViolationKey]  # Its entries that are not fixed.
    unresolved: list[UnresolvedImport]
    exceptions: Sequence[PolicyException]


def architecture_of(project: Project) -> LayerDrawing:
    try:
        found, report, violations = project.architecture.overview()
    except Malformed as error:
        report = ArchitectureReport(ok=False, findings=error.mistakes)
        return _without_policy(project.architecture.map())._replace(report=report, is_policy_broken=True)
    policy = project.architecture.policy()
    if policy is None:
        return _without_policy(found)
    kept = set(found.files) - policy.ignore.among(found.files)
    home = dict.fromkeys(kept, "no layer") if policy.layers else _folders(kept)
    for layer in reversed(policy.layers):  # A file belongs to the first layer that names it.
        home |= dict.fromkeys(layer.paths.among(kept), layer.name)
    edges = [edge for edge in found.edges if policy.type_imports or not edge.type_only]
    kinds = dict.fromkeys(_edges_of(violations.old, edges), BASELINED)
    kinds |= dict.fromkeys(_edges_of(violations.new, edges), VIOLATION)
    boxes, lines = _laid_out(home, edges, kinds, policy.layers)
    return LayerDrawing(
        boxes,
        lines,
        report=report,
        is_policy_broken=False,
        rules=project.architecture.summary(),
        baseline=sorted({violation.key for violation in violations.old}),
        unresolved=[each for each in found.unresolved if each.path in kept],
        exceptions=project.architecture.exceptions.list(),
    )


def _without_policy(found: ImportMap) -> LayerDrawing:
    boxes, lines = _laid_out(_folders(found.files), found.edges, kinds={}, layers=())
    return LayerDrawing(
        boxes,
        lines,
        report=None,
        is_policy_broken=False,
        rules=[],
        baseline=[],
        unresolved=found.unresolved,
        exceptions=[],
    )


def _folders(files: Collection[str]) -> dict[str, str]:
    return {path: f"{folder or '.'}/" for path, folder in components(files).items()}


def _edges_of(violations: Sequence[Violation], edges: Sequence[MapEdge]) -> list[MapEdge]:
    """Return the imports that are these violations. Another import may share a violation's line.

    A chain of imports is shown by its first step, and a violation about a package has no edge.
    """
    if not violations:
        return []
    direct = {(edge.from_, edge.to) for edge in edges}
    imported = {edge.to for edge in edges}
    broken = {(each.path, each.target) for each in violations}
    chains = {
        (each.path, each.line)
        for each in violations
        if each.target in imported and (each.path, each.target) not in direct
    }
    return [edge for edge in edges if (edge.from_, edge.to) in broken or (edge.from_, edge.line) in chains]


def _laid_out(
    home: Mapping[str, str], edges: Sequence[MapEdge], kinds: Mapping[MapEdge, str], layers: Sequence[Layer]
) -> tuple[list[LayerBox], list[DrawnLine]]:
    """Order the boxes that `home` puts files in, and sum up the imports between them by kind."""
    between = (edge for edge in edges if edge.from_ in home and edge.to in home)
    weights = Counter(
        (home[edge.from_], home[edge.to], kinds.get(edge, ALLOWED))
        for edge in between
        if home[edge.from_] != home[edge.to]
    )
    sizes = Counter(home.values())
    notes = {layer.name: str(layer.paths) for layer in layers}
    # What a layer may import goes below it, even where it does not import it yet.
    pulls = {(layer.name, below): 1 for layer in layers for below in layer.may_import or ()}
    pulls |= {
        (source, target): weight for (source, target, kind), weight in weights.items() if kind == ALLOWED
    }
    names = _top_down([*(notes | dict(sizes))], pulls)
    boxes = [LayerBox(name, sizes[name], notes.get(name, "")) for name in names]
    lines = [
        DrawnLine(names.index(source), names.index(target), kind, weight)
        for (source, target, kind), weight in weights.items()
    ]
    return boxes, lines


def _top_down(names: list[str], weights: dict[tuple[str, str], int]) -> list[str]:
    """Order layers so that imports point down: next is always the one imported least for what it imports."""
    ordered: list[str] = []
    while names:
        incoming: Counter[str] = Counter()
        outgoing: Counter[str] = Counter()
        for (source, target), weight in weights.items():
            if source not in ordered and target not in ordered:
                incoming[target] += weight
                outgoing[source] += weight
        ordered.append(
            min((incoming[name] / (outgoing[name] + 1), -outgoing[name], name) for name in names)[2]
        )
        names.remove(ordered[-1])
    return ordered
