"""Reads `.moorline/architecture.toml`, and describes its rules in sentences."""

from collections.abc import Collection
from typing import NamedTuple

from moorline.base.errors import suggest
from moorline.base.patterns import PathPatterns
from moorline.base.toml_schema import TomlTable, read_checked
from moorline.core.workspace import POLICY_FILE, TEAM_FOLDER

BASELINE_FILE = f"{TEAM_FOLDER}/architecture-baseline.json"
EXCEPTIONS_FILE = f"{TEAM_FOLDER}/architecture-exceptions.toml"

# The kinds of rule. Findings carry these names unless a rule has its own.
LAYERS = "layers"
FORBIDDEN = "forbidden"
CYCLES = "cycles"
PACKAGES = "packages"
NEEDS_TESTS = "needs-tests"
MAX_FILES = "max-files"
# Every policy has these findings, for code that it applies to and that could not be checked.
UNREADABLE, UNPARSABLE, UNRESOLVED = UNCHECKED = ("unreadable", "unparsable", "unresolved")


class _RuleTable(NamedTuple):
    """The table in which one kind of rule is written, and its keys."""

    name: str
    required: list[str]
    optional: list[str]


_RULE_TABLES = {
    FORBIDDEN: _RuleTable("forbidden", required=["from", "to"], optional=["indirect"]),
    CYCLES: _RuleTable("cycles", required=[], optional=["paths", "include_type_imports"]),
    PACKAGES: _RuleTable("packages", required=[], optional=["paths", "allowed", "denied"]),
    NEEDS_TESTS: _RuleTable("needs_tests", required=["paths", "tests"], optional=[]),
}
_TOP_KEYS = ["mode", "ignore", "type_imports", "max_files", "layers"]
_TOP_KEYS += [table.name for table in _RULE_TABLES.values()]


class Layer(NamedTuple):
    name: str
    paths: PathPatterns
    may_import: list[str] | None  # None allows any import.
    reason: str
    line: int


class ImportRule(NamedTuple):
    kind: str
    name: str  # The name of its findings: the kind, unless the rule was given a name.
    paths: PathPatterns  # The files that it applies to.
    to: PathPatterns  # For `forbidden`, what they must not import. For `needs-tests`, their tests.
    indirect: bool  # For `forbidden`: imports through other files count too.
    include_type_imports: bool  # For `cycles`: type-only imports can close a cycle too.
    allowed: list[str] | None  # For `packages`. None allows any package that is not denied.
    denied: list[str]  # For `packages`.
    reason: str
    line: int


class Policy(NamedTuple):
    mode: str
    ignore: PathPatterns
    type_imports: bool  # True if type-only imports are checked.
    max_files: int  # Zero means no limit.
    layers: list[Layer]
    rules: list[ImportRule]

    def of_kind(self, kind: str) -> list[ImportRule]:
        return [rule for rule in self.rules if rule.kind == kind]

    def layer_of(self, path: str) -> Layer | None:
        return next((layer for layer in self.layers if layer.paths.match(path)), None)

    def guards_edits_to(self, path: str) -> bool:
        """Return whether an edit of this file is checked before it is written."""
        if self.mode != "strict" or self.ignore.match(path):
            return False
        layer = self.layer_of(path)
        if layer is not None and layer.may_import is not None:
            return True
        return any(rule.kind in (FORBIDDEN, PACKAGES) and rule.paths.match(path) for rule in self.rules)

    def rule_names(self) -> list[str]:
        """Return the names that this policy's findings can have."""
        names = {rule.name for rule in self.rules}
        if self.layers:
            names.add(LAYERS)
        if self.max_files:
            names.add(MAX_FILES)
        return sorted(names.union(UNCHECKED)) if names else []


def read_policy(data: bytes) -> Policy:
    """Parse the content of a policy file. Raises `Malformed`."""
    return read_checked(data, _build_policy, path=POLICY_FILE, rule="policy", keys=_TOP_KEYS)


def _build_policy(top: TomlTable) -> Policy:
    return Policy(
        mode=top.choice("mode", ["review", "strict"]),
        ignore=top.paths("ignore"),
        type_imports=top.choice("type_imports", ["check", "ignore"]) == "check",
        max_files=top.count("max_files"),
        layers=_build_layers(list(top.tables("layers"))),
        rules=[
            _build_rule(kind, table) for kind, form in _RULE_TABLES.items() for table in top.tables(form.name)
        ],
    )


def _build_layers(tables: list[TomlTable]) -> list[Layer]:
    names = [table.text("name") for table in tables]
    layers: list[Layer] = []
    for name, table in zip(names, tables, strict=True):
        table.expect(["name", "paths"], ["may_import", "reason"])
        if name and any(name.lower() == earlier.name.lower() for earlier in layers):
            table.add_error("name", f"Two layers are named {name}.", "Rename one, or join their paths.")
        may_import = _may_import(table, names)
        layers.append(Layer(name, table.paths("paths"), may_import, table.text("reason"), table.line()))
    return layers


def _may_import(table: TomlTable, layer_names: list[str]) -> list[str] | None:
    """Return the listed layers, each spelled as in its own table."""
    if "may_import" not in table:
        return None
    spelling = {name.lower(): name for name in layer_names}
    listed = table.words("may_import")
    for name in listed:
        if name.lower() not in spelling:
            hint = suggest(name, layer_names).strip() or f"The layers are: {', '.join(layer_names)}."
            table.add_error("may_import", f"There is no layer {name}.", hint, name)
    return [spelling.get(name.lower(), name) for name in listed]


def _build_rule(kind: str, table: TomlTable) -> ImportRule:
    form = _RULE_TABLES[kind]
    table.expect(form.required, [*form.optional, "name", "reason"])
    denied = table.words("denied")
    if kind == PACKAGES and "allowed" not in table and not denied:
        table.add_error("", "This rule neither allows nor denies a package.", "Add allowed or denied.")
    return ImportRule(
        kind=kind,
        name=table.text("name") or kind,
        paths=table.paths("from" if kind == FORBIDDEN else "paths", default=["**"]),
        to=table.paths("tests" if kind == NEEDS_TESTS else "to"),
        indirect=table.flag("indirect"),
        include_type_imports=table.flag("include_type_imports"),
        allowed=table.words("allowed") if "allowed" in table else None,
        denied=denied,
        reason=table.text("reason"),
        line=table.line(),
    )


def describe(policy: Policy, paths: Collection[str]) -> list[str]:
    """Return a sentence for each rule that applies to `paths`, or for every rule if there are no paths."""
    layers_of_paths = [policy.layer_of(path) for path in paths]
    lines = []
    for layer in policy.layers:
        if layer.may_import is not None and (not paths or layer in layers_of_paths):
            allowed = ", ".join(layer.may_import) or "only itself"
            lines.append(f"Layer {layer.name} ({layer.paths}) may import {allowed}.")
    for rule in policy.rules:
        if not paths or rule.paths.among(paths):
            lines.append(f"{_describe_rule(rule)} {rule.reason}".rstrip())
    if policy.max_files:
        lines.append(f"A change touches at most {policy.max_files} files.")
    return lines


def _describe_rule(rule: ImportRule) -> str:
    if rule.kind == FORBIDDEN:
        return f"{rule.paths} must not import {rule.to}{', even indirectly' if rule.indirect else ''}."
    if rule.kind == CYCLES:
        return f"No import cycles in {rule.paths}{', even type-only' if rule.include_type_imports else ''}."
    if rule.kind == NEEDS_TESTS:
        return f"A change to {rule.paths} needs a change to {rule.to}."
    limits = [f"must not use {', '.join(rule.denied)}"] if rule.denied else []
    if rule.allowed is not None:
        limits.append(f"may use only these packages: {', '.join(rule.allowed) or 'none'}")
    return f"{rule.paths} {' and '.join(limits)}."
