"""JavaScript and JSX. The rules also name TypeScript's nodes wherever the two differ only by them."""

import re
from collections.abc import Iterator, Mapping

from moorline.code.language import Definer, Definition, Language, Preceding
from moorline.code.languages.javascript_imports import read_imports, required
from moorline.code.languages.javascript_modules import NodeResolver
from moorline.code.languages.javascript_syntax import SYNTAX, unwrap
from moorline.code.nodes import (
    Node,
    child,
    children,
    descendants,
    field_text,
    first_operand,
    leading,
    operands,
    text,
)
from moorline.code.tokens import flatten, kinds

_FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
_UPDATES = ("add", "delete", "push", "set", "unshift")
_DOTTED = r"[\w$]+(?:\.[\w$]+)*"


def name_of(node: Node) -> str:
    name = node.child_by_field_name("name") or node.child_by_field_name("property")
    return "".join(text(name or node).split()).replace('"', "").replace("'", "")


def function(node: Node, preceding: Preceding) -> list[Definition]:
    nodes = [*leading(preceding, ["decorator"]), node]
    return [Definition(name_of(node), "function", nodes, node.child_by_field_name("body"))]


def class_(node: Node, _: Preceding) -> list[Definition]:
    return [_class(name_of(node), node, node)]


def _class(name: str, whole: Node, node: Node) -> Definition:
    bases = re.findall(rf"^extends\s+({_DOTTED})", text(child(node, "class_heritage")))
    return Definition(name, "class", (whole,), node.child_by_field_name("body"), bases=bases)


def _assigned(name: str, whole: Node, value: Node | None, function_kind: str = "function") -> Definition:
    inner = value and unwrap(value)
    if inner and inner.type in _FUNCTIONS:
        return Definition(name, function_kind, (whole,), inner.child_by_field_name("body"))
    if inner and inner.type == "class":
        return _class(name, whole, inner)
    return Definition(name, "constant", (whole,), value=(value,) if value else ())


def class_field(node: Node, _: Preceding) -> list[Definition]:
    return [_assigned(name_of(node), node, node.child_by_field_name("value"))]


def _variables(node: Node, _: Preceding) -> Iterator[Definition]:
    declarators = children(node, "variable_declarator")
    for declarator in declarators:
        target, value = declarator.children[0], declarator.child_by_field_name("value")
        whole = node if len(declarators) == 1 else declarator
        if required(value):
            continue
        if target.type == "identifier":
            yield _assigned(text(target), whole, value)
        else:
            for name in _pattern_names(target):
                yield Definition(name, "constant", (whole,), value=(declarator,))


def _pattern_names(pattern: Node) -> Iterator[str]:
    for part in flatten(pattern, lambda node: node.type in SYNTAX.patterns):
        parent = part.parent
        is_default = parent is not None and parent.child_by_field_name("right") == part
        if part.type in ("identifier", "shorthand_property_identifier_pattern") and not is_default:
            yield text(part)


def _assignment(node: Node, _: Preceding) -> Iterator[Definition]:
    """How code defined things before `class` and `export`, and how it sets a variable a second time."""
    yield from _update(node)
    assignment = first_operand(node)
    if assignment is None or not assignment.type.endswith("assignment_expression"):
        return
    target = "".join(field_text(assignment, "left").split())
    value = assignment.child_by_field_name("right")
    name = "default" if target == "module.exports" else re.sub(r"^(module\.)?exports\.", "", target)
    if value is None or not re.fullmatch(_DOTTED, name) or required(value):
        return
    if assignment.type != "assignment_expression":
        value = assignment
    if "." in name:
        if unwrap(value).type in _FUNCTIONS:
            yield _assigned(name.replace(".prototype.", "."), node, value, "method")
    elif name == target or value.type != "identifier":  # Exporting a name binds it, and defines nothing.
        if name == "default" and value.type == "object":
            yield Definition("", "namespace", (node,), value)
        else:
            yield _assigned(name, node, value)


def _update(statement: Node) -> Iterator[Definition]:
    """`a.b = 1`, `a[k] = 1` and `a.push(1)`."""
    if not (inner := first_operand(statement)):
        return
    if inner.type == "call_expression":
        owner, _, method = field_text(inner, "function").rpartition(".")
        if method in _UPDATES:
            yield Definition(owner.strip(), "update", (statement,), value=(statement,))
    elif inner.type.endswith("assignment_expression") and unwrap(inner.children[-1]).type not in _FUNCTIONS:
        name, subscript, _ = "".join(field_text(inner, "left").split()).partition("[")
        if subscript or "." in name:
            yield Definition(name, "update" if subscript else "attribute", (statement,), value=(statement,))


def _branches(node: Node, _: Preceding) -> Iterator[Definition]:
    """Find what an `if` or `try` assigns to the file's variables. What it declares is its own."""
    for statement in descendants(
        node, ["expression_statement"], outside=(*_FUNCTIONS, "function_declaration", "class_body")
    ):
        yield from _update(statement)
        inner = first_operand(statement)
        if inner and inner.type.endswith("assignment_expression") and inner.children[0].type == "identifier":
            yield Definition(text(inner.children[0]), "update", (statement,), value=(statement,))


def _exported_pair(node: Node, _: Preceding) -> Iterator[Definition]:
    """An entry of `module.exports = {...}`."""
    value = node.child_by_field_name("value")
    if value and value.type != "identifier":
        yield _assigned(field_text(node, "key").strip("\"'"), node, value)


def wrapper(definers: Mapping[str, Definer]) -> Definer:
    """`export` and `declare`, which belong to the definition that they enclose."""

    def define(node: Node, preceding: Preceding) -> Iterator[Definition]:
        if value := node.child_by_field_name("value"):
            if value.type != "identifier":
                yield _assigned("default", node, value)
            return
        for inner in operands(node):
            for found in definers[inner.type](inner, preceding) if inner.type in definers else ():
                yield found._replace(nodes=(node,)) if found.nodes[-1] == inner else found

    return define


DEFINITIONS: dict[str, Definer] = {
    "function_declaration": function,
    "generator_function_declaration": function,
    "method_definition": function,
    "class_declaration": class_,
    "field_definition": class_field,
    "lexical_declaration": _variables,
    "variable_declaration": _variables,
    "expression_statement": _assignment,
    "pair": _exported_pair,
    **dict.fromkeys(("if_statement", "try_statement", "switch_statement"), _branches),
}
DEFINITIONS["export_statement"] = wrapper(DEFINITIONS)


def without_bare_ampersands(source: bytes) -> bytes:
    """The grammars reject an `&` that starts no entity in JSX: in an attribute's string, or in text."""
    in_jsx = rb"""(?<=\w=)(?:"[^"\n]*"|'[^'\n]*')|(?<=[>}])[^<>{}]*+(?=</)"""
    return re.sub(in_jsx, lambda found: re.sub(rb"&(?!#?\w+;)", b"\x1a", found[0]), source)


LANGUAGE = Language(
    grammar="tree_sitter_javascript.language",
    syntax=SYNTAX,
    definitions=DEFINITIONS,
    containers=kinds("program"),
    imports=read_imports,
    resolver=NodeResolver,
    constructor="constructor",
    conditional_definitions=True,
    respell=without_bare_ampersands,
    restart=rb"@|(?:export|import|function|async function|class|const|let|var|interface|type|enum) ",
)
