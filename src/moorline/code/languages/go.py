"""Go."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moorline.code import go_mod
from moorline.code.language import Binding, Definition, Language, Preceding, Statement
from moorline.code.nodes import (
    Node,
    descendants,
    field,
    field_text,
    fields,
    leading,
    line,
    operands,
    raw,
    text,
)
from moorline.code.resolver import UNRESOLVED, Resolution, Resolver, internal, outside
from moorline.code.snapshot import join, tracked_cache
from moorline.code.sources import parents
from moorline.code.tokens import BINDS, IGNORED, Part, Syntax, kinds, nest, number, verbatim, with_punctuation

_DIRECTIVES = (b"//go:", b"//export ")


def _with_directives(node: Node, preceding: Preceding) -> list[Node]:
    return [*(above for above in leading(preceding, ["comment"]) if raw(above).startswith(_DIRECTIVES)), node]


def _type_name(node: Node | None) -> str:
    """`pkg.T` of `*pkg.T[K]`."""
    return text(node).partition("[")[0].strip("*() \n\t")


def _function(node: Node, preceding: Preceding) -> list[Definition]:
    name, kind, receiver = field_text(node, "name"), "function", ""
    for parameter in operands(node.child_by_field_name("receiver")):
        name = f"{_type_name(parameter.child_by_field_name('type'))}.{name}"
        kind, receiver = "method", field_text(parameter, "name")
    body = node.child_by_field_name("body")
    found = [Definition(name, kind, _with_directives(node, preceding), body, receiver=receiver)]
    for statement in descendants(node, ["assignment_statement"]) if name == "init" else ():
        targets = (re.split(r"[.[]", text(target))[0] for target in operands(statement.child(0)))
        found += [Definition(target, "update", (statement,), value=(statement,)) for target in targets]
    return found


def _specs(declaration: Node, preceding: Preceding) -> Iterator[tuple[Node, list[Node]]]:
    """Each entry of a `const`, `var` or `type` declaration, and the nodes to hash for it."""
    last = declaration.children[-1]
    entries = (last if last.type == "var_spec_list" else declaration).named_children
    before = list(leading(preceding, ["comment"]))
    for entry in entries:
        if not entry.is_extra:
            yield entry, _with_directives(entry, before)
            before = []
        else:
            before.append(entry)


def _types(node: Node, preceding: Preceding) -> Iterator[Definition]:
    for spec, nodes in _specs(node, preceding):
        body = spec.child_by_field_name("type")
        if body and body.type == "struct_type":
            body = body.children[-1]
        elif body and body.type != "interface_type":
            body = None
        embedded = [f for f in operands(body) if f.type == "field_declaration" and not field_text(f, "name")]
        bases = [_type_name(entry.child_by_field_name("type")) for entry in embedded]
        yield Definition(field_text(spec, "name"), "class", nodes, body, bases=bases)


def _names(node: Node) -> list[str]:
    return [text(name) for name in node.children_by_field_name("name") if name.is_named]


def _values(node: Node, preceding: Preceding) -> Iterator[Definition]:
    values: list[Node] = []
    for ordinal, (spec, nodes) in enumerate(_specs(node, preceding)):
        given = operands(spec.child_by_field_name("value"))
        # A constant with no value repeats the one before it, with `iota` one higher.
        values = given if given or spec.type == "var_spec" else values
        counts = spec.type == "const_spec" and any(b"iota" in raw(value) for value in values)
        names, place = _names(spec), ordinal if counts else None
        for position, name in enumerate(names):
            own = values[position : position + 1] if len(values) == len(names) else nodes if values else []
            own = [*spec.children_by_field_name("type"), *own] if own else own
            if name != "_":  # A directive such as `//go:embed` supplies the value.
                yield Definition(name, "constant", nodes, None, own or nodes[:-1], place)


def _constants_of_type(source: bytes, type_name: str) -> list[str]:
    code = re.sub(r"//.*", "", source.decode(errors="replace"))
    has_type = rf"{re.escape(type_name)}\s*=|=\s*{re.escape(type_name)}\("
    found = []
    for block, single in re.findall(r"(?m)^const\s*(?:\(((?s:.*?))^\)|(.+))", code):
        is_of_type = False
        for name, rest in re.findall(r"(?m)^\s*(\w+)[ \t]*(.*)", block or single):
            # A constant with no value repeats the one before it.
            is_of_type = bool(re.match(has_type, rest)) if rest else is_of_type
            if is_of_type:
                found.append(name)
    return found


def _imports(root: Node, _: bytes) -> Iterator[Statement | Binding]:
    for declaration in root.named_children:
        if declaration.type == "import_declaration":
            last = declaration.children[-1]
            for spec in operands(last) if last.type == "import_spec_list" else [last]:
                if path := field_text(spec, "path")[1:-1]:
                    yield Statement(line(spec), path)
                    usual = re.sub(r"[/.]v\d+$", "", path).rpartition("/")[2].removeprefix("go-")
                    name = field_text(spec, "name") or usual.replace("-", "")
                    yield Binding("*" if name == "." else name, path)


class _Module(NamedTuple):
    folders: dict[str, str]  # Of each module in the repository that this one can import, itself included.
    required: list[str]


class GoResolver(Resolver):
    def resolve(self, path: str, statement: Statement) -> Resolution:
        spec = statement.spec
        folder = self._folder(path, spec)
        if folder is not None and (files := self._files(folder)):
            return internal(*files)
        module = _longest_owner(self._module(path).required, spec)
        if folder is not None and (not module or module in self._module(path).folders):
            return UNRESOLVED
        if not module and "." not in spec.partition("/")[0]:
            return outside(spec, is_standard=True)
        return outside(module or "/".join(spec.split("/")[:3]))

    def follow(self, path: str, spec: str, parts: Sequence[str]) -> list[tuple[str, Sequence[str]]]:
        folder = self._folder(path, spec)
        # Any one file will do, since the rest are its neighbours.
        return [] if folder is None else [(file, parts) for file in self._files(folder)[:1]]

    def neighbours(self, path: str) -> list[str]:
        files = self._files(path.rpartition("/")[0], path.endswith("_test.go"))
        return [file for file in files if file != path]

    @tracked_cache
    def _files(self, folder: str, with_tests: bool = False) -> list[str]:
        return [
            join(folder, name)
            for name in self.snapshot.names_in(folder, folders=False)
            if name.endswith(".go") and name[0] not in "._"
            if with_tests or not name.endswith("_test.go")
        ]

    def _folder(self, path: str, spec: str) -> str | None:
        if spec.startswith("."):
            return join(path.rpartition("/")[0], spec)
        folders = self._module(path).folders
        module = _longest_owner(list(folders), spec)
        return join(folders[module], spec[len(module) :]) if module else None

    def _module(self, path: str) -> _Module:
        return self._module_at(self.home(path, "go.mod"))

    @tracked_cache
    def _module_at(self, home: str) -> _Module:
        folders: dict[str, str] = {}
        for above in parents(join(home, "go.mod")):
            for used, *_ in self._directives(above, "go.work", "use"):
                folders |= self._named(join(above, used))
        for name, *_, target in self._directives(home, "go.mod", "replace"):
            if target.startswith(".") and self.snapshot.is_folder(join(home, target)):
                folders[name] = join(home, target)
        required = [words[0] for words in self._directives(home, "go.mod", "require")]
        return _Module(folders | self._named(home), required)

    def _named(self, folder: str) -> dict[str, str]:
        return {words[0]: folder for words in self._directives(folder, "go.mod", "module")}

    def _directives(self, folder: str, file: str, verb: str) -> list[list[str]]:
        return go_mod.directives(self.snapshot.text(join(folder, file)), verb)


def _longest_owner(modules: list[str], spec: str) -> str:
    return max((module for module in modules if f"{spec}/".startswith(f"{module}/")), key=len, default="")


def _signature(node: Node) -> list[Part]:
    """A lone result needs no parentheses."""
    result = node.child_by_field_name("result")
    listed = operands(result) if result and result.type == "parameter_list" else None
    parts: list[Part] = []
    for child in node.children:
        if child != result or listed is None or len(listed) > 1 or (listed and _names(listed[0])):
            parts.append(child)
        elif listed:
            parts += listed[0].children
    return nest(node.type, parts)


def _for(node: Node) -> list[Part]:
    """`for ; x; {` is `for x {`."""
    parts: list[Part] = []
    for child in node.children:
        plain = child.type == "for_clause" and not any(fields("initializer", "update")(child))
        parts += operands(child) if plain else [child]
    return nest(node.type, parts)


_SIGNATURES = ("function_declaration", "method_declaration", "func_literal", "function_type", "method_elem")
_SYNTAX = Syntax(
    drop=frozenset({"empty_statement", ",", ";", "(", ")", "\n", "\0"}),
    transparent=kinds("parenthesized_expression parenthesized_type"),
    rewrites={
        **dict.fromkeys(_SIGNATURES, _signature),
        **dict.fromkeys(("interpreted_string_literal", "raw_string_literal", "rune_literal"), verbatim),
        **dict.fromkeys(("int_literal", "float_literal", "imaginary_literal"), number),
        "comment": lambda node: [raw(node).rstrip()] if raw(node).startswith(_DIRECTIVES) else [],
        "statement_list": lambda node: node.children,
        "import_spec_list": lambda node: sorted(operands(node), key=lambda spec: field_text(spec, "path")),
        "for_statement": _for,
        "for_clause": with_punctuation,
    },
    names=kinds("identifier"),
    members={"selector_expression": fields("operand", "field")},
    calls={"call_expression": field("function")},
    roles={
        "function_declaration": {"name": IGNORED},
        "parameter_declaration": {"name": BINDS},
        "variadic_parameter_declaration": {"name": BINDS},
        "short_var_declaration": {"left": BINDS},
        "range_clause": {"left": BINDS},
        "var_spec": {"name": BINDS},
        "const_spec": {"name": BINDS},
    },
    patterns=kinds("expression_list"),
    scopes=kinds(
        """block if_statement for_statement expression_switch_statement type_switch_statement
        expression_case type_case default_case communication_case""",
        *_SIGNATURES,
    ),
)

LANGUAGE = Language(
    grammar="tree_sitter_go.language",
    syntax=_SYNTAX,
    definitions={
        "function_declaration": _function,
        "method_declaration": _function,
        "type_declaration": _types,
        "const_declaration": _values,
        "var_declaration": _values,
        "method_elem": lambda node, _: [Definition(field_text(node, "name"), "method", (node,))],
        "field_declaration": lambda node, _: [Definition(name, "constant", (node,)) for name in _names(node)],
    },
    containers=kinds("source_file"),
    imports=_imports,
    resolver=GoResolver,
    constants_of_type=_constants_of_type,
    restart=rb"(?:func|type|var|const|import) ",
)
