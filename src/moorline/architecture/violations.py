"""The imports that break a policy."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from moorline.architecture.policy import CYCLES, FORBIDDEN, LAYERS, PACKAGES, ImportRule, Layer, Policy
from moorline.base.findings import Finding
from moorline.code.graph import chain, cycles, routes_to
from moorline.code.naming import is_listed
from moorline.code.values import Import
from moorline.core.workspace import POLICY_FILE


class Violation(NamedTuple):
    rule: str
    path: str
    target: str  # The file or package that is imported.
    line: int
    message: str
    cure: str
    # Of an import in a cycle: who imports whom among the files that all reach each other.
    tangle: Mapping[str, Sequence[str]] | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        """What stays the same when lines move."""
        return self.rule, self.path, self.target

    def finding(self, severity: str) -> Finding:
        message = self.message
        if self.tangle:
            route = chain(self.target, routes_to([self.path], self.tangle))
            message = f"Import cycle: {self.path} -> {route} ({len(self.tangle)} files are tangled).{message}"
        return Finding(self.rule, self.path, self.line, message, self.cure, severity)


def file_violations(policy: Policy, imports: Sequence[Import]) -> list[Violation]:
    """Those that a file's own imports show."""
    imports = _judged(policy, imports)
    found = list(_across_layers(policy, imports)) if policy.layers else []
    for rule in policy.of_kind(FORBIDDEN):
        found += _forbidden(rule, imports, indirect=False)
    for rule in policy.of_kind(PACKAGES):
        found += _packages(rule, imports)
    return found


def graph_violations(
    policy: Policy, imports: Sequence[Import], waived: Callable[[Violation], bool]
) -> list[Violation]:
    """Those that only the whole graph shows."""
    imports = _judged(policy, imports)
    found: list[Violation] = []
    for rule in policy.of_kind(FORBIDDEN):
        found += _forbidden(rule, imports, indirect=True) if rule.indirect else ()
    for rule in policy.of_kind(CYCLES):
        found += _cycles(rule, imports, waived)
    return found


def _judged(policy: Policy, imports: Sequence[Import]) -> Sequence[Import]:
    if not policy.type_imports:
        imports = [found for found in imports if not found.type_only]
    if ignored := policy.ignore and policy.ignore.among({to for found in imports for to in found.targets}):
        imports = [
            found._replace(targets=tuple(target for target in found.targets if target not in ignored))
            for found in imports
        ]
    return imports


def _edges(imports: Sequence[Import]) -> Iterator[tuple[str, str, int]]:
    return ((i.path, target, i.line) for i in imports for target in i.targets if target != i.path)


def _because(reason: str) -> str:
    return f" {reason}" if reason else ""


def _across_layers(policy: Policy, imports: Sequence[Import]) -> Iterator[Violation]:
    edges = list(_edges(imports))
    left = {edge[0] for edge in edges} | {edge[1] for edge in edges}
    homes: dict[str, Layer] = {}
    for layer in policy.layers:
        left -= (members := layer.paths.among(left))
        homes.update(dict.fromkeys(members, layer))
    for path, target, line in edges:
        home = homes.get(path)
        if home is None or home.may_import is None:
            continue
        other = homes.get(target)
        if other is not home and (other is None or other.name not in home.may_import):
            yield Violation(LAYERS, path, target, line, *_layer_words(home, other, target))


def _layer_words(home: Layer, other: Layer | None, target: str) -> tuple[str, str]:
    place = f"is in layer {other.name}" if other else "is in no layer"
    allowed = ", ".join(home.may_import or ["only itself"])
    return (
        f"Layer {home.name} imports {target}, which {place}. It may import {allowed}.{_because(home.reason)}",
        f"Move what it needs into a layer that {home.name} may import, or have the caller pass it in.",
    )


def _forbidden(rule: ImportRule, imports: Sequence[Import], *, indirect: bool) -> Iterator[Violation]:
    sources = rule.paths.among({found.path for found in imports})
    outgoing = list(_edges([found for found in imports if found.path in sources]))
    importers = defaultdict(list)
    for path, target, _ in _edges(imports) if indirect else outgoing:
        importers[target].append(path)
    # A route through another of the rule's files is reported there, once.
    steps = routes_to(rule.to.among(importers), importers if indirect else {}, avoid=sources)
    ban = f"{rule.paths} must not import {rule.to}.{_because(rule.reason)}"
    for path, target, line in outgoing:
        if target not in steps or bool(steps[target].distance) != indirect:
            continue
        if indirect:
            message = f"Reaches {steps[target].goal}: {path} -> {chain(target, steps)}. {ban}"
            cure = "Remove any one import of that chain."
        else:
            message = f"Imports {target}. {ban}"
            cure = "Move what it needs to a place that it may import, or have the caller pass it in."
        yield Violation(rule.name, path, target, line, message, cure)


def _packages(rule: ImportRule, imports: Sequence[Import]) -> Iterator[Violation]:
    @cache
    def objection(package: str, spec: str, kind: str) -> str:
        if is_listed(package, spec, rule.denied):
            return "is denied"
        if kind == "external" and rule.allowed is not None and not is_listed(package, spec, rule.allowed):
            return "is not among the allowed packages"
        return ""

    cure = f"Do without it, or ask a person to allow it in {POLICY_FILE}."
    judged = rule.paths.among({found.path for found in imports})
    for found in imports:
        if not found.package or found.path not in judged:
            continue
        # `from django import db` imports `django.db`.
        joint = "::" if found.path.endswith(".rs") else "."
        specs = [found.spec + joint + name for name in found.names] or [found.spec]
        if spec := next((spec for spec in specs if objection(found.package, spec, found.kind)), None):
            why = objection(found.package, spec, found.kind)
            shown = found.spec if objection(found.package, found.spec, found.kind) == why else spec
            message = f"Imports {shown}, which {why} in {rule.paths}.{_because(rule.reason)}"
            yield Violation(rule.name, found.path, found.package, found.line, message, cure)


def in_cycles(imports: Sequence[Import]) -> list[tuple[str, str, int]]:
    """The edges that can close a cycle. A type-only import does not run."""
    edges = _edges([found for found in imports if not found.type_only])
    return [edge for edge in edges if not (edge[0].endswith(".rs") and _holds_module(*edge[:2]))]


def _holds_module(path: str, target: str) -> bool:
    """A Rust module must name the modules inside it, and they may use it in turn."""
    folder, slash, name = path.rpartition("/")
    is_folders_own = name in ("lib.rs", "main.rs", "mod.rs")
    return target.startswith(folder + slash if is_folders_own else f"{path.removesuffix('.rs')}/")


def _cycles(
    rule: ImportRule, imports: Sequence[Import], waived: Callable[[Violation], bool]
) -> list[Violation]:
    inside = rule.paths.among({found.path for found in imports})
    edges = [edge for edge in in_cycles(imports) if edge[0] in inside and edge[1] in inside]
    found = _tangled(rule, edges)
    if excused := [violation for violation in found if waived(violation)]:
        # Waiving one import of a cycle waives that cycle, but not another among the same files.
        cut = {(violation.path, violation.target) for violation in excused}
        return excused + _tangled(rule, [edge for edge in edges if edge[:2] not in cut])
    return found


def _tangled(rule: ImportRule, edges: list[tuple[str, str, int]]) -> list[Violation]:
    """One violation for each import inside a tangle, so that a baseline notices a tangle that grows."""
    targets = defaultdict(list)
    for path, target, _ in edges:
        targets[path].append(target)
    tangle_of: dict[str, dict[str, list[str]]] = {}
    for group in cycles(targets):
        importers: dict[str, list[str]] = {path: [] for path in group}
        tangle_of.update(dict.fromkeys(group, importers))
    cure = "Move what these files share into one that imports none of them."
    found = []
    for path, target, line in edges:
        if (tangle := tangle_of.get(path)) and target in tangle:
            tangle[target].append(path)
            found.append(Violation(rule.name, path, target, line, _because(rule.reason), cure, tangle))
    return found
