"""Java."""

import re
from collections.abc import Iterator

from moorline.code.language import Binding, Definition, Language, Preceding, Statement
from moorline.code.languages import common, jvm
from moorline.code.languages.common import type_name
from moorline.code.nodes import (
    Node,
    child,
    children,
    descendants,
    field_text,
    fields,
    line,
    operands,
    raw,
    text,
)
from moorline.code.tokens import IGNORED, Part, Syntax, kinds, nest, verbatim, with_punctuation

_TYPES = ("class", "interface", "enum", "record", "annotation_type")
_METHODS = ("method", "constructor", "compact_constructor", "annotation_type_element")


def _type(node: Node, _: Preceding) -> Iterator[Definition]:
    name, body = field_text(node, "name"), node.child_by_field_name("body")
    yield Definition(name, "class", (node,), body, bases=[type_name(base) for base in _bases(node)])
    for component in children(node.child_by_field_name("parameters"), "formal_parameter"):
        yield Definition(f"{name}.{field_text(component, 'name')}", "constant", (component,))
    entries = children(body, "enum_constant")
    yield from common.enumerators(f"{name}.", [(field_text(entry, "name"), [entry]) for entry in entries])


def _bases(node: Node) -> list[Node]:
    interfaces = child(child(node, "super_interfaces", "extends_interfaces"), "type_list")
    return operands(child(node, "superclass")) + operands(interfaces)


def _imports(root: Node, source: bytes) -> Iterator[Statement | Binding]:
    yield from jvm.imports(root, source)
    for node in root.named_children:
        yield from (Statement(line(base), type_name(base), form=jvm.BASE) for base in _bases(node))


def _fields(node: Node, _: Preceding) -> Iterator[Definition]:
    for declarator in node.children_by_field_name("declarator"):
        value = declarator.children_by_field_name("value")
        yield Definition(field_text(declarator, "name"), "constant", (node,), value=value)


def _static_block(node: Node, _: Preceding) -> Iterator[Definition]:
    for statement in descendants(node, ["expression_statement"]):
        yield Definition(re.split(r"[^\w$]", text(statement))[0], "update", (statement,), value=(statement,))


def _string(node: Node) -> list[Part]:
    """The compiler takes away the indentation that all lines of a text block share."""
    first, *lines = raw(node).split(b"\n")
    indent = min((len(each) - len(each.lstrip()) for each in lines if each.strip()), default=0)
    return nest(node.type, [first, *(each[indent:] for each in lines)])


def _created(node: Node) -> Node | None:
    created = node.child_by_field_name("type")
    return child(created, "type_identifier") if created and created.type == "generic_type" else created


def _reference(node: Node) -> tuple[Node | None, Node | None]:
    return node.children[0], node.children[-1]


_CALLS = ("method_invocation", "method_reference")

LANGUAGE = Language(
    grammar="tree_sitter_java.language",
    syntax=Syntax(
        drop=kinds("line_comment block_comment , ; ( )"),
        transparent=kinds("parenthesized_expression inferred_parameters"),
        rewrites={
            "string_literal": _string,
            "character_literal": verbatim,
            "for_statement": with_punctuation,
            "formal_parameters": common.parameters_in_header,
            "enum_body_declarations": operands,
            "modifiers": lambda node: nest(
                node.type, sorted(node.children, key=lambda part: b"" if part.is_named else raw(part))
            ),
        },
        names=kinds("identifier type_identifier this"),
        members={
            "field_access": fields("object", "field"),
            "method_invocation": fields("object", "name"),
            "method_reference": _reference,
        },
        calls={**dict.fromkeys(_CALLS, lambda node: node), "object_creation_expression": _created},
        selves=kinds("this"),
        supers=frozenset({b"super"}),
        roles={"method_declaration": {"name": IGNORED}},
    ),
    definitions={
        **{f"{kind}_declaration": _type for kind in _TYPES},
        **{f"{kind}_declaration": common.function for kind in _METHODS},
        **dict.fromkeys(("field_declaration", "constant_declaration"), _fields),
        "static_initializer": _static_block,
    },
    containers=kinds("program enum_body_declarations"),
    imports=_imports,
    resolver=jvm.JvmResolver,
    implicit_members=True,
    function_values=False,
)
