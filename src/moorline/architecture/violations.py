"""Finds the imports that break a policy."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from moorline.architecture.policy import CYCLES, FORBIDDEN, LAYERS, PACKAGES, ImportRule, Layer, Policy
from moorline.base.findings import Finding
from moorline.code.graph import ImportEdge, chain, cycles, edges_of, routes_to
from moorline.code.naming import is_listed
from moorline.code.values import Import
from moorline.core.workspace import POLICY_FILE


class ViolationKey(NamedTuple):
    """Identifies a violation. It stays the same when lines move."""

    rule: str
    path: str
    target: str


class Violation(NamedTuple):
    rule: str
    path: str
    target: str  # The file or package that is imported.
    line: int
    message: str
    hint: str
    # Set for an import in a cycle. It maps each file of the group to its importers in the group.
    # The violations of one group share one object.
    cycle_group: Mapping[str, Sequence[str]] | None = None

    @property
    def key(self) -> ViolationKey:
        return ViolationKey(self.rule, self.path, self.target)

    def finding(self, severity: str) -> Finding:
        message = self.message
        if self.cycle_group:
            # The route is worked out only here, because most imports of a group are never shown.
            route = chain(self.target, routes_to([self.path], self.cycle_group))
            size = len(self.cycle_group)
            message = f"Import cycle: {self.path} -> {route} ({size} files reach each other).{message}"
        return Finding(self.rule, self.path, self.line, message, self.hint, severity)


def file_violations(policy: Policy, imports: Sequence[Import]) -> list[Violation]:
    """Return the violations that can be seen in each file's own imports."""
    imports = _without_ignored(policy, imports, keep_type_imports=policy.type_imports)
    found = list(_layer_violations(policy, imports)) if policy.layers else []
    for rule in policy.of_kind(FORBIDDEN):
        found += _direct_violations(rule, imports)
    for rule in policy.of_kind(PACKAGES):
        found += _package_violations(rule, imports)
    return found


def graph_violations(
    policy: Policy, imports: Sequence[Import], is_excepted: Callable[[Violation], bool]
) -> list[Violation]:
    """Return the violations that take the whole graph to see: indirect imports and cycles."""
    found: list[Violation] = []
    for rule in policy.of_kind(FORBIDDEN):
        if rule.indirect:
            checked = _without_ignored(policy, imports, keep_type_imports=policy.type_imports)
            found += _indirect_violations(rule, checked)
    for rule in policy.of_kind(CYCLES):
        checked = _without_ignored(policy, imports, keep_type_imports=rule.include_type_imports)
        found += _cycle_violations(rule, checked, is_excepted)
    return found


def _without_ignored(
    policy: Policy, imports: Sequence[Import], *, keep_type_imports: bool
) -> Sequence[Import]:
    if not keep_type_imports:
        imports = [found for found in imports if not found.type_only]
    if not policy.ignore:
        return imports
    ignored = policy.ignore.among({target for found in imports for target in found.targets})
    if not ignored:
        return imports
    return [
        found._replace(targets=tuple(target for target in found.targets if target not in ignored))
        for found in imports
    ]


def _reason_suffix(reason: str) -> str:
    return f" {reason}" if reason else ""


def _layer_violations(policy: Policy, imports: Sequence[Import]) -> Iterator[Violation]:
    targets = {target for found in imports for target in found.targets}
    layer_of = _assign_layers(policy, targets.union(found.path for found in imports))
    for found in imports:
        layer = layer_of.get(found.path)
        if layer is None or layer.may_import is None:
            continue
        for target in found.targets:
            imported = layer_of.get(target)
            if imported is not layer and (imported is None or imported.name not in layer.may_import):
                yield _layer_violation(ImportEdge(found.path, target, found.line), layer, imported)


def _layer_violation(edge: ImportEdge, layer: Layer, imported: Layer | None) -> Violation:
    place = f"is in layer {imported.name}" if imported else "is in no layer"
    allowed = ", ".join(layer.may_import or ()) or "only itself"
    message = f"Layer {layer.name} imports {edge.target}, which {place}. It may import {allowed}."
    hint = f"Move what it needs into a layer that {layer.name} may import, or have the caller pass it in."
    return Violation(LAYERS, edge.path, edge.target, edge.line, message + _reason_suffix(layer.reason), hint)


def _assign_layers(policy: Policy, paths: Iterable[str]) -> dict[str, Layer]:
    """Map each path to the first layer that matches it. Paths in no layer are left out."""
    unassigned = set(paths)
    layer_of: dict[str, Layer] = {}
    for layer in policy.layers:
        members = layer.paths.among(unassigned)
        unassigned -= members
        layer_of.update(dict.fromkeys(members, layer))
    return layer_of


def _imports_under(rule: ImportRule, imports: Sequence[Import]) -> list[Import]:
    """Return the imports of the files that the rule applies to."""
    paths = rule.paths.among({found.path for found in imports})
    return [found for found in imports if found.path in paths]


def _prohibition(rule: ImportRule) -> str:
    return f"{rule.paths} must not import {rule.to}.{_reason_suffix(rule.reason)}"


def _direct_violations(rule: ImportRule, imports: Sequence[Import]) -> Iterator[Violation]:
    edges = edges_of(_imports_under(rule, imports))
    forbidden = rule.to.among({edge.target for edge in edges})
    hint = "Move what it needs to a place that it may import, or have the caller pass it in."
    for edge in edges:
        if edge.target in forbidden:
            message = f"Imports {edge.target}. {_prohibition(rule)}"
            yield Violation(rule.name, edge.path, edge.target, edge.line, message, hint)


def _indirect_violations(rule: ImportRule, imports: Sequence[Import]) -> Iterator[Violation]:
    own_imports = _imports_under(rule, imports)
    importers = defaultdict(list)
    for edge in edges_of(imports):
        importers[edge.target].append(edge.path)
    # A route through another of the rule's files is reported there, once.
    steps = routes_to(rule.to.among(importers), importers, avoid={found.path for found in own_imports})
    hint = "Remove any one import of that chain."
    for edge in edges_of(own_imports):
        step = steps.get(edge.target)
        if step is not None and step.distance > 0:
            message = f"Reaches {step.goal}: {edge.path} -> {chain(edge.target, steps)}. {_prohibition(rule)}"
            yield Violation(rule.name, edge.path, edge.target, edge.line, message, hint)


def _package_violations(rule: ImportRule, imports: Sequence[Import]) -> Iterator[Violation]:
    @cache
    def objection(package: str, spec: str, kind: str) -> str:
        if is_listed(package, spec, rule.denied):
            return "is denied"
        if kind == "external" and rule.allowed is not None and not is_listed(package, spec, rule.allowed):
            return "is not among the allowed packages"
        return ""

    hint = f"Do without it, or ask a person to allow it in {POLICY_FILE}."
    for found in _imports_under(rule, imports):
        if not found.package:
            continue
        for module in _imported_modules(found):
            why = objection(found.package, module, found.kind)
            if why:
                # Name the import as it is written, unless only one of its members is at fault.
                shown = found.spec if objection(found.package, found.spec, found.kind) == why else module
                message = f"Imports {shown}, which {why} in {rule.paths}.{_reason_suffix(rule.reason)}"
                yield Violation(rule.name, found.path, found.package, found.line, message, hint)
                break


def _imported_modules(found: Import) -> list[str]:
    """Return the full names that a statement may import: `from django import db` gives `django.db`."""
    separator = "::" if found.path.endswith(".rs") else "."
    return [found.spec + separator + name for name in found.names] or [found.spec]


def cycle_edges(imports: Iterable[Import]) -> list[ImportEdge]:
    """Return the edges that can close a cycle."""
    return [edge for edge in edges_of(imports) if not _is_rust_submodule(edge)]


def _is_rust_submodule(edge: ImportEdge) -> bool:
    """Return whether a Rust module names a module inside it. It has to, and that one may use it in turn."""
    if not edge.path.endswith(".rs"):
        return False
    folder, slash, name = edge.path.rpartition("/")
    if name in ("lib.rs", "main.rs", "mod.rs"):
        return edge.target.startswith(folder + slash)
    return edge.target.startswith(f"{edge.path.removesuffix('.rs')}/")


def _cycle_violations(
    rule: ImportRule, imports: Sequence[Import], is_excepted: Callable[[Violation], bool]
) -> list[Violation]:
    # A file outside the rule keeps no edge of its own, so no cycle passes through it.
    edges = cycle_edges(_imports_under(rule, imports))
    found = _edges_in_cycles(rule, edges)
    excepted = [violation for violation in found if is_excepted(violation)]
    if not excepted:
        return found
    # An exception for one import covers its cycle, but not another cycle among the same files.
    removed = {(violation.path, violation.target) for violation in excepted}
    remaining = [edge for edge in edges if (edge.path, edge.target) not in removed]
    return excepted + _edges_in_cycles(rule, remaining)


def _edges_in_cycles(rule: ImportRule, edges: list[ImportEdge]) -> list[Violation]:
    """Return a violation for every import inside a cycle, so that a baseline notices a cycle that grows."""
    targets = defaultdict(list)
    for edge in edges:
        targets[edge.path].append(edge.target)
    group_of: dict[str, dict[str, list[str]]] = {}
    for members in cycles(targets):
        importers: dict[str, list[str]] = {path: [] for path in members}
        group_of.update(dict.fromkeys(members, importers))
    message = _reason_suffix(rule.reason)
    hint = "Move what these files share into one that imports none of them."
    found = []
    for edge in edges:
        group = group_of.get(edge.path)
        if group and edge.target in group:
            group[edge.target].append(edge.path)
            found.append(Violation(rule.name, edge.path, edge.target, edge.line, message, hint, group))
    return found
