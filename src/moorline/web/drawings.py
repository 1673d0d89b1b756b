"""Lays out the memory graph and the architecture drawing as rows and lines. Templates turn rows into pixels."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from moorline.architecture.checking import ArchitectureReport, read_policy_files
from moorline.architecture.exceptions import PolicyException
from moorline.architecture.mapping import MapEdge, components
from moorline.architecture.violations import ViolationKey
from moorline.code.sources import WorkingTree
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
    path: str  # The folder or file that a click opens. Empty for a symbol.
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
    keys = list(dict.fromkeys(key for place in shown for key in sorted(about[place.label])))
    if len(keys) <= MAX_NODES:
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
    boxes: list[
        LayerBox
    ]  # The policy's layers, or else folders; those that import come above those imported.
    lines: list[DrawnLine]
    report: ArchitectureReport | None  # None where there is no policy.
    rules: list[str]
    baseline: list[ViolationKey]
    exceptions: Sequence[PolicyException]


def architecture_of(project: Project) -> LayerDrawing:
    policy_files = read_policy_files(WorkingTree(project.workspace))
    found = project.architecture.map()
    files = [path for path in found.files if not (policy_files and policy_files.policy.ignore.match(path))]
    layers = policy_files.policy.layers if policy_files else []
    notes = {layer.name: str(layer.paths) for layer in layers}
    if policy_files and layers:
        home = {
            path: layer.name if (layer := policy_files.policy.layer_of(path)) else "no layer"
            for path in files
        }
    else:
        home = {path: f"{folder or '.'}/" for path, folder in components(files).items()}
    report = project.architecture.check() if policy_files else None
    baseline = list(policy_files.baseline.entries) if policy_files else []
    broken = {(finding.path, finding.line) for finding in report.findings} if report else set()
    old = {(path, target) for _rule, path, target in baseline}

    def kind(edge: MapEdge) -> str:
        return VIOLATION if (edge.from_, edge.line) in broken else BASELINED if edge[:2] in old else ALLOWED

    counted = (
        edge
        for edge in found.edges
        if not edge.type_only or not policy_files or policy_files.policy.type_imports
    )
    between = (edge for edge in counted if edge.from_ in home and edge.to in home)
    weights = Counter((home[e.from_], home[e.to], kind(e)) for e in between if home[e.from_] != home[e.to])
    sizes = Counter(home.values())
    # What a layer may import goes below it, even where it does not import it yet.
    pulls = {(layer.name, below): 1 for layer in layers for below in layer.may_import or ()}
    pulls |= {(a, b): weight for (a, b, how), weight in weights.items() if how == ALLOWED}
    names = _top_down([*(notes | dict(sizes))], pulls)
    return LayerDrawing(
        [LayerBox(name, sizes[name], notes.get(name, "")) for name in names],
        [DrawnLine(names.index(a), names.index(b), how, weight) for (a, b, how), weight in weights.items()],
        report,
        project.architecture.summary(),
        baseline,
        project.architecture.exceptions.list(),
    )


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
