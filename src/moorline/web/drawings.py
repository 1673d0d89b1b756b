"""The two drawings, as rows and the lines between them. Templates turn row numbers into pixels."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from moorline.architecture.baseline import Key
from moorline.architecture.checking import ArchitectureReport, read_standard
from moorline.architecture.exceptions import Exemption
from moorline.architecture.mapping import Link, components
from moorline.code.sources import WorkingTree
from moorline.memory.model import Anchor
from moorline.memory.verdicts import STALE, SUSPECT, VERDICTS
from moorline.project import Project

MAX_NODES = 24
VIOLATION, BASELINED, ALLOWED = "violation", "baselined", "import"

Citation = tuple[int, str, str]  # A memory's key, and the path and the name of one of its anchors.


class Line(NamedTuple):
    start: int
    end: int
    kind: str
    weight: int


class Place(NamedTuple):
    label: str
    path: str  # Where a click leads; nothing for a symbol.
    verdicts: dict[str, int]


class MemoryGraph(NamedTuple):
    path: str
    places: list[Place]
    total: int  # Of places, with those on other pages.
    memories: list[int]  # Their keys. Nothing where there are too many; `groups` then counts them by verdict.
    groups: dict[str, int]
    lines: list[Line]


def cited_code(project: Project, path: str) -> tuple[list[Citation], dict[int, str]]:
    """Where the memories about `path` point today, and their verdicts by key. No memory that holds is read."""
    catalog = project.memory.catalog
    verdicts, doubtful, _ = project.memory.survey(path=path)
    moved = {
        key: list(map(Anchor, judgement.places))
        for memory, judgement in doubtful
        if any(anchor.now_at for anchor in judgement.anchors) and (key := catalog.key_of(memory.id))
    }
    claims = catalog.claims(list(verdicts) if path else None)
    cited = [claim[:3] for claim in claims if claim[0] in verdicts and claim[0] not in moved]
    return cited + [(key, a.path, a.name) for key, anchors in moved.items() for a in anchors], verdicts


def memory_graph(
    cited: Sequence[Citation], verdicts: Mapping[int, str], path: str, start: int
) -> MemoryGraph:
    """What is directly in a folder or a file, troubled places first, tied to the memories about it."""
    files = {file for _, file, _ in cited if not path or f"{file}/".startswith(f"{path}/")}
    # Folders that hold only one thing are passed through.
    path = posixpath.commonpath([file.lstrip("/") for file in files]) if files else path
    steps = {file: "".join(file.removeprefix(path).lstrip("/").partition("/")[:2]) for file in files}
    about: dict[str, set[int]] = defaultdict(set)
    for key, file, name in cited:
        if file in files:
            about[steps[file] or name or file].add(key)
    inside = {step: posixpath.join(path, step.rstrip("/")) for step in set(steps.values())}
    places = [Place(label, inside.get(label, ""), _tally(keys, verdicts)) for label, keys in about.items()]
    places.sort(
        key=lambda p: (-p.verdicts.get(STALE, 0), -p.verdicts.get(SUSPECT, 0), -len(about[p.label]), p.label)
    )
    shown = list(enumerate(places[start : start + MAX_NODES]))
    keys = list(dict.fromkeys(key for _, place in shown for key in sorted(about[place.label])))
    if len(keys) <= MAX_NODES:
        groups = {}
        lines = [Line(row, keys.index(key), verdicts[key], 1) for row, p in shown for key in about[p.label]]
    else:
        keys, groups = [], _tally(set().union(*about.values()), verdicts)
        lines = [Line(row, [*groups].index(v), v, n) for row, p in shown for v, n in p.verdicts.items()]
    return MemoryGraph(path, [place for _, place in shown], len(places), keys, groups, lines)


def _tally(keys: Collection[int], verdicts: Mapping[int, str]) -> dict[str, int]:
    counts = Counter(map(verdicts.__getitem__, keys))
    return {verdict: counts[verdict] for verdict in reversed(VERDICTS) if counts[verdict]}


class Box(NamedTuple):
    name: str
    files: int
    note: str


class LayerDrawing(NamedTuple):
    boxes: list[Box]  # The policy's layers, or else folders; those that import come above those imported.
    lines: list[Line]
    report: ArchitectureReport | None  # None where there is no policy.
    rules: list[str]
    baseline: list[Key]
    exceptions: Sequence[Exemption]


def architecture_of(project: Project) -> LayerDrawing:
    standard = read_standard(project.workspace, WorkingTree(project.workspace))
    found = project.architecture.map()
    files = [path for path in found.files if not (standard and standard.policy.ignore.match(path))]
    layers = standard.policy.layers if standard else []
    notes = {layer.name: str(layer.paths) for layer in layers}
    if standard and layers:
        home = {
            path: layer.name if (layer := standard.policy.layer_of(path)) else "no layer" for path in files
        }
    else:
        home = {path: f"{folder or '.'}/" for path, folder in components(files).items()}
    report = project.architecture.check() if standard else None
    baseline = list(standard.baseline.entries) if standard else []
    broken = {(finding.path, finding.line) for finding in report.findings} if report else set()
    old = {(path, target) for _rule, path, target in baseline}

    def kind(edge: Link) -> str:
        return VIOLATION if (edge.from_, edge.line) in broken else BASELINED if edge[:2] in old else ALLOWED

    judged = (
        edge for edge in found.edges if not edge.type_only or not standard or standard.policy.type_imports
    )
    between = (edge for edge in judged if edge.from_ in home and edge.to in home)
    weights = Counter((home[e.from_], home[e.to], kind(e)) for e in between if home[e.from_] != home[e.to])
    sizes = Counter(home.values())
    # What a layer may import goes below it, even where it does not import it yet.
    pulls = {(layer.name, below): 1 for layer in layers for below in layer.may_import or ()}
    pulls |= {(a, b): weight for (a, b, how), weight in weights.items() if how == ALLOWED}
    names = _top_down([*(notes | dict(sizes))], pulls)
    return LayerDrawing(
        [Box(name, sizes[name], notes.get(name, "")) for name in names],
        [Line(names.index(a), names.index(b), how, weight) for (a, b, how), weight in weights.items()],
        report,
        project.architecture.summary(),
        baseline,
        project.architecture.exceptions.list(),
    )


def _top_down(names: list[str], weights: dict[tuple[str, str], int]) -> list[str]:
    """Next comes whichever the rest import least for its own imports. Without cycles, all then point down."""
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
