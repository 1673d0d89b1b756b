"""The policy file: what it may say, and what it says."""

from typing import Any, NamedTuple

from moorline.architecture.paths import Paths
from moorline.base.errors import suggest
from moorline.base.toml_schema import TomlTable, compiled
from moorline.core.workspace import POLICY_FILE, TEAM_FOLDER, Workspace

BASELINE_FILE = f"{TEAM_FOLDER}/architecture-baseline.json"
EXCEPTIONS_FILE = f"{TEAM_FOLDER}/architecture-exceptions.toml"

LAYERS, FORBIDDEN, CYCLES, PACKAGES = "layers", "forbidden", "cycles", "packages"
NEEDS_TESTS, MAX_FILES = "needs-tests", "max-files"

# Each kind of rule: its table, its required keys and its optional ones.
_TABLES = {
    FORBIDDEN: ("forbidden", ["from", "to"], ["indirect"]),
    CYCLES: ("cycles", [], ["paths"]),
    PACKAGES: ("packages", [], ["paths", "allowed", "denied"]),
    NEEDS_TESTS: ("needs_tests", ["paths", "tests"], []),
}
_KEYS = [
    "mode",
    "ignore",
    "type_imports",
    "max_files",
    "layers",
    *(table for table, _, _ in _TABLES.values()),
]


class Layer(NamedTuple):
    name: str
    paths: Paths
    may_import: list[str] | None  # None: anything.
    reason: str
    line: int


class ImportRule(NamedTuple):
    kind: str
    name: str  # What its findings are called: its kind, unless it was given a name.
    paths: Paths  # The files that it judges.
    to: Paths  # What they must not import; for `needs-tests`, their tests.
    indirect: bool
    allowed: list[str] | None  # None: any package that is not denied.
    denied: list[str]
    reason: str
    line: int


class Policy(NamedTuple):
    mode: str
    ignore: Paths
    type_imports: bool  # Whether they are judged.
    max_files: int  # Zero: no limit.
    layers: list[Layer]
    rules: list[ImportRule]

    def of_kind(self, kind: str) -> list[ImportRule]:
        return [rule for rule in self.rules if rule.kind == kind]

    def layer_of(self, path: str) -> Layer | None:
        return next((layer for layer in self.layers if layer.paths.match(path)), None)

    def stops_edits_to(self, path: str) -> bool:
        """Whether an edit of this file is judged before it lands."""
        if self.mode != "strict" or self.ignore.match(path):
            return False
        layer = self.layer_of(path)
        return (layer is not None and layer.may_import is not None) or any(
            rule.kind in (FORBIDDEN, PACKAGES) and rule.paths.match(path) for rule in self.rules
        )

    def names(self) -> list[str]:
        """What its findings can be called."""
        built_in = [name for name, used in ((LAYERS, self.layers), (MAX_FILES, self.max_files)) if used]
        return sorted({*built_in, *(rule.name for rule in self.rules)})


def read_policy(workspace: Workspace, data: bytes) -> Policy:
    """Raises `Malformed`."""
    mode, ignore, type_imports, max_files, layers, rules = compiled(
        workspace, POLICY_FILE, data, "policy", _KEYS, _policy
    )
    return Policy(
        mode,
        Paths(ignore),
        type_imports,
        max_files,
        [Layer(name, Paths(paths), *rest) for name, paths, *rest in layers],
        [ImportRule(kind, name, Paths(paths), Paths(to), *rest) for kind, name, paths, to, *rest in rules],
    )


def _policy(top: TomlTable) -> Any:
    return Policy(
        top.choice("mode", ["review", "strict"]),
        top.paths("ignore"),
        top.choice("type_imports", ["check", "ignore"]) == "check",
        top.count("max_files"),
        _layers(list(top.tables("layers"))),
        [_rule(kind, table) for kind, (name, _, _) in _TABLES.items() for table in top.tables(name)],
    )


def _layers(tables: list[TomlTable]) -> list[Layer]:
    names = [table.text("name") for table in tables]
    spelling = {name.lower(): name for name in names}
    layers = []
    for position, (name, table) in enumerate(zip(names, tables, strict=True)):
        table.expect(["name", "paths"], ["may_import", "reason"])
        if name and name.lower() in map(str.lower, names[:position]):
            table.add_error("name", f"Two layers are named {name}.", "Rename one, or join their paths.")
        given = table.words("may_import")
        for other in given:
            if other.lower() not in spelling:
                cure = suggest(other, names).strip() or f"The layers are: {', '.join(names)}."
                table.add_error("may_import", f"There is no layer {other}.", cure, other)
        allowed = [spelling.get(other.lower(), other) for other in given] if "may_import" in table else None
        layers.append(Layer(name, table.paths("paths"), allowed, table.text("reason"), table.line()))
    return layers


def _rule(kind: str, table: TomlTable) -> ImportRule:
    _, required, optional = _TABLES[kind]
    table.expect(required, [*optional, "name", "reason"])
    denied = table.words("denied")
    if kind == PACKAGES and "allowed" not in table and not denied:
        table.add_error("", "This rule neither allows nor denies a package.", "Add allowed or denied.")
    return ImportRule(
        kind,
        table.text("name") or kind,
        table.paths("from" if kind == FORBIDDEN else "paths", default=["**"]),
        table.paths("tests" if kind == NEEDS_TESTS else "to"),
        table.flag("indirect"),
        table.words("allowed") if "allowed" in table else None,
        denied,
        table.text("reason"),
        table.line(),
    )


def describe(policy: Policy, paths: list[str]) -> list[str]:
    """A line for each rule that bears on `paths`, or for every rule."""
    homes = [policy.layer_of(path) for path in paths]
    lines = [
        f"Layer {layer.name} ({layer.paths}) may import {', '.join(layer.may_import) or 'only itself'}."
        for layer in policy.layers
        if layer.may_import is not None and (not paths or layer in homes)
    ]
    lines += [
        f"{_sentence(rule)} {rule.reason}".rstrip()
        for rule in policy.rules
        if not paths or rule.paths.among(paths)
    ]
    return lines + ([f"A change touches at most {policy.max_files} files."] if policy.max_files else [])


def _sentence(rule: ImportRule) -> str:
    if rule.kind == FORBIDDEN:
        return f"{rule.paths} must not import {rule.to}{', even indirectly' if rule.indirect else ''}."
    if rule.kind == CYCLES:
        return f"No import cycles in {rule.paths}."
    if rule.kind == NEEDS_TESTS:
        return f"A change to {rule.paths} needs a change to {rule.to}."
    limits = [f"must not use {', '.join(rule.denied)}"] if rule.denied else []
    if rule.allowed is not None:
        limits.append(f"may use only these packages: {', '.join(rule.allowed) or 'none'}")
    return f"{rule.paths} {' and '.join(limits)}."
