"""Scala 2 and 3."""

import re
from collections.abc import Iterator

from moorline.code.language import Definition, Language, Preceding, Statement
from moorline.code.languages import common, jvm
from moorline.code.languages.common import type_name
from moorline.code.nodes import (
    Node,
    child,
    children,
    descendants,
    field,
    field_text,
    fields,
    keywords,
    line,
    operands,
    text,
)
from moorline.code.resolver import UNRESOLVED, Resolution, internal, nearest, outside
from moorline.code.snapshot import tracked_cache
from moorline.code.tokens import Part, Syntax, kinds, nest, split_at, verbatim

_TYPES = ("class_definition", "object_definition", "trait_definition", "enum_definition", "package_object")
_VALUES = ("val_definition", "var_definition", "val_declaration", "var_declaration")
_WHOLE_OPERANDS = {
    *("arguments", "val_definition", "var_definition", "function_definition", "return_expression"),
    *("if_expression", "while_expression", "guard", "parenthesized_expression"),
}
# Inside these, braces group as parentheses do, and the grammar may not show it in another way.
_OPERATIONS = ("infix_expression", "prefix_expression", "postfix_expression")
# The packages inside `scala` are in scope in every file.
_STANDARD_ROOTS = kinds(
    "scala annotation collection compiletime concurrent language math quoted reflect sys util"
)
_LOCAL = "local"  # The form of an import inside a definition, which often starts at a value.


def _name(node: Node) -> str:
    return field_text(node, "name").strip("`")


def _type(node: Node, _: Preceding) -> Iterator[Definition]:
    """A class and its companion object are one symbol."""
    name, body = _name(node), node.child_by_field_name("body")
    bases = [type_name(base) for base in operands(child(node, "extends_clause")) if base.type != "arguments"]
    yield Definition(name, "class", (node,), body, bases=bases)
    for parameters in children(node, "class_parameters"):
        for parameter in children(parameters, "class_parameter"):
            if child(node, "case") or child(parameter, "val", "var"):
                yield Definition(f"{name}.{_name(parameter)}", "constant", (parameter,))
    cases = [
        case
        for group in children(body, "enum_case_definitions")
        for case in children(group, "simple_enum_case", "full_enum_case")
    ]
    yield from common.enumerators(f"{name}.", [(_name(case), [case]) for case in cases])


def _function(node: Node, _: Preceding) -> list[Definition]:
    return [Definition(_name(node), "function", (node,), node.child_by_field_name("body"))]


def _values(node: Node, _: Preceding) -> Iterator[Definition]:
    pattern = node.child_by_field_name("pattern")
    names = descendants(pattern, ["identifier"]) if pattern else node.children_by_field_name("name")
    for name in names:
        if text(name) not in ("", "_"):
            value = node.children_by_field_name("value")
            yield Definition(text(name).strip("`"), "constant", (node,), value=value)


def _extension_header(node: Node) -> list[Node]:
    """The receiver of an extension method is written outside it."""
    around = node.parent
    is_extension = around is not None and around.type == "extension_definition"
    return children(around, "type_parameters", "parameters") if is_extension else []


def _block(node: Node) -> list[Part]:
    """Braces or an indented line around one expression change nothing."""
    inner = [part for part in operands(node) if part.type != "end_marker"]
    is_operand = node.type == "block" and node.parent is not None and node.parent.type in _OPERATIONS
    return list(inner) if len(inner) == 1 and not is_operand else nest("block", inner)


def _imports(root: Node, source: bytes) -> Iterator[Statement]:
    imported: dict[str, list[str]] = {}  # An import may go on from a name that an earlier one brought in.
    for word in keywords(root, source, b"import"):
        declaration = word.parent
        if not declaration or declaration.type != "import_declaration":
            continue
        is_top_level = declaration.parent is not None and declaration.parent.type == "compilation_unit"
        for path in _imported_paths(declaration):
            start = imported.get(path[0], [] if path[0] == "_root_" else path[:1])
            full = [*start, *path[1:]]
            imported.setdefault(path[-1], full)
            yield Statement(line(word), ".".join(full), form="" if is_top_level else _LOCAL)


def _imported_paths(declaration: Node) -> Iterator[list[str]]:
    """Spell out `import a.{B, C => D, _}, e.F` as `a.B`, `a.C`, `a.*` and `e.F`."""
    path: list[str] = []
    for part in [*declaration.children[1:], None]:
        if part is None or part.type == ",":
            if path:
                yield path
            path = []
        elif part.type == "namespace_selectors":
            # `C => _` hides a name.
            shown = (selector for selector in operands(part) if field_text(selector, "alias") != "_")
            yield from ([*path, _selected(selector)] for selector in shown)
            path = []
        elif part.is_named and not part.is_extra:
            path.append(_selected(part))


def _selected(selector: Node) -> str:
    if selector.type.endswith("renamed_identifier"):
        return _name(selector)
    return text(selector).strip("`") if selector.type in ("identifier", "operator_identifier") else "*"


class ScalaResolver(jvm.JvmResolver):
    def resolve(self, path: str, statement: Statement) -> Resolution | None:
        """An import may start in a package around the file, and may name a package."""
        found = UNRESOLVED
        for package in self._packages_in_scope(path):
            spec = ".".join([*package, statement.spec])
            spec += ".*" if spec in self.namespaces else ""
            result = super().resolve(path, statement._replace(spec=spec))
            if result == UNRESOLVED:  # A package object may define it, or inherit it.
                result = self._package_object(path, spec.rpartition(".")[0]) or result
            if result is None or result.kind == "internal":
                return result
            found = result
        first = statement.spec.partition(".")[0]
        if found.kind == "external" and first in _STANDARD_ROOTS:
            return outside(found.package if first == "scala" else f"scala.{found.package}", is_standard=True)
        is_member = not first.islower() or (statement.form == _LOCAL and first in self._value_names(path))
        return None if is_member else found

    def _package_object(self, path: str, package: str) -> Resolution | None:
        around, _, name = package.rpartition(".")
        files = self.members(around).get(name)
        return internal(*nearest(path, files)) if files else None

    @tracked_cache
    def _value_names(self, path: str) -> set[str]:
        """List the file's values and parameters. Macros also import from the compiler's `quotes`."""
        declared = r"\b(?:va[lr]|def|object)\s+(\w+)|\b(\w++)\s*+(?::|=>|<-)"
        return {"quotes", *map("".join, re.findall(declared, self.snapshot.text(path)))}

    def _packages_in_scope(self, path: str) -> list[list[str]]:
        """`package a.b` and then `package c` open `a.b.c`, `a.b` and the root, but not `a`."""
        clauses = re.split(r"\s+package\s+", self.package_clauses(path))
        return [re.findall(r"\w+", " ".join(clauses[:count])) for count in range(len(clauses), -1, -1)]


LANGUAGE = Language(
    grammar="tree_sitter_scala.language",
    syntax=Syntax(
        drop=kinds("comment block_comment end_marker , ; { } :"),
        rewrites={
            **dict.fromkeys(("block", "indented_block"), _block),
            **dict.fromkeys(("string", "character_literal"), verbatim),
            "interpolated_string": lambda node: nest(node.type, split_at(node, ["interpolation"])),
            "indented_cases": lambda node: nest("case_block", node.children),
            "parenthesized_expression": common.redundant_in(_WHOLE_OPERANDS),
            "class_parameters": lambda node: [
                *children(node, "implicit", "using"),
                *common.parameters_in_header(node),
            ],
        },
        names=kinds("identifier type_identifier"),
        members={"field_expression": fields("value", "field")},
        calls={"call_expression": field("function"), "generic_function": field("function")},
        selves=kinds("this"),
        supers=frozenset({b"super"}),
    ),
    definitions={
        **dict.fromkeys((*_TYPES, "type_definition", "given_definition"), _type),
        **dict.fromkeys(("function_definition", "function_declaration"), _function),
        **dict.fromkeys(_VALUES, _values),
    },
    containers=kinds("compilation_unit package_clause template_body extension_definition"),
    imports=_imports,
    import_keyword=b"import",
    resolver=ScalaResolver,
    implicit_members=True,
    constructor="this",
    ends_late=True,
    enclosure=_extension_header,
    restart=rb"(?<=\n\n)(?:@|/\*\*|(?:def|class|object|trait|case|sealed|final|abstract|private|enum|val) )",
)
