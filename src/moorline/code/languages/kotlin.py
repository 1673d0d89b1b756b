"""Kotlin."""

import re
from collections.abc import Iterator

from moorline.code.language import Definition, Language, Preceding
from moorline.code.languages import common, jvm
from moorline.code.languages.common import type_name
from moorline.code.nodes import Node, child, children, first_operand, leading, operands, raw, text
from moorline.code.tokens import Part, Syntax, kinds, nest, split_at, verbatim

_WHOLE_OPERANDS = {
    *("value_argument", "property_declaration", "return_expression", "function_body", "if_expression"),
    *("when_subject", "while_statement", "parenthesized_expression"),
}


def _name(node: Node | None) -> str:
    return text(child(node, "identifier")).strip("`")


def _annotated(node: Node, preceding: Preceding) -> list[Node]:
    """The grammar often takes `@Name(x)` above a declaration for an expression of its own."""
    above = leading(preceding, ["annotated_expression"])
    return [*(annotation for annotation in above if not _misread_class(annotation)), node]


def _misread_class(node: Node) -> str:
    """It also takes an annotated `annotation class Name` for an expression."""
    match = re.search(r"\bannotation\s+class\s+(\w+)", text(node))
    return match[1] if match else ""


def _constructor_beside_class(source: bytes) -> bytes:
    """The grammar misses some constructors that start a line. The line end moves, to keep the count."""
    return re.sub(rb"(\bclass [^\n{(/]+)\n((?:\w+ )+constructor\(\n) ", rb"\1 \2\n", source)


def _type(node: Node, preceding: Preceding) -> Iterator[Definition]:
    name, body = _name(node), child(node, "class_body", "enum_class_body")
    bases = [type_name(base) for base in operands(child(node, "delegation_specifiers"))]
    yield Definition(name, "class", _annotated(node, preceding), body, bases=bases)
    for parameter in operands(child(child(node, "primary_constructor"), "class_parameters")):
        if child(parameter, "val", "var"):
            yield Definition(f"{name}.{_name(parameter)}", "constant", (parameter,))
    yield from common.enumerators(f"{name}.", [(_name(e), [e]) for e in children(body, "enum_entry")])


def _function(node: Node, preceding: Preceding) -> list[Definition]:
    name = _name(node) or "constructor"
    return [Definition(name, "function", _annotated(node, preceding), child(node, "function_body", "block"))]


def _property(node: Node, preceding: Preceding) -> Iterator[Definition]:
    nodes = _annotated(node, preceding)
    value = [node] if child(node, "=", "property_delegate", "getter") else []
    for variable in children(child(node, "multi_variable_declaration") or node, "variable_declaration"):
        yield Definition(_name(variable), "constant", nodes, value=value)


def _string(node: Node) -> list[Part]:
    read = common.mentions(rb"(?<!\\)\$([A-Za-z_]\w*)", raw(node))
    return [*nest(node.type, split_at(node, ["interpolation"])), *read]


def _navigation(node: Node) -> tuple[Node | None, Node | None]:
    parts = operands(node)
    return (parts[0], parts[-1]) if len(parts) > 1 else (None, first_operand(node))


LANGUAGE = Language(
    grammar="tree_sitter_kotlin.language",
    syntax=Syntax(
        drop=kinds("line_comment block_comment , ;"),
        rewrites={
            **dict.fromkeys(("string_literal", "multiline_string_literal"), _string),
            "character_literal": verbatim,
            "parenthesized_expression": common.redundant_in(_WHOLE_OPERANDS),
            "class_parameters": common.parameters_in_header,
        },
        names=kinds("identifier this_expression"),
        members={"navigation_expression": _navigation},
        calls={"call_expression": first_operand, "callable_reference": lambda node: node.children[-1]},
        selves=kinds("this"),
        supers=frozenset({b"super"}),
    ),
    definitions={
        **dict.fromkeys(("class_declaration", "object_declaration", "type_alias"), _type),
        **dict.fromkeys(("function_declaration", "secondary_constructor"), _function),
        "property_declaration": _property,
        "annotated_expression": lambda node, _: [Definition(_misread_class(node), "class", (node,))],
        # Its members are used as the class's own.
        "companion_object": lambda node, _: [Definition("", "extension", (node,), child(node, "class_body"))],
    },
    containers=kinds("source_file"),
    imports=jvm.imports,
    resolver=jvm.JvmResolver,
    implicit_members=True,
    function_values=False,
    constructor="constructor",
    respell=_constructor_beside_class,
    restart=rb"(?<=\n\n)(?:@|/\*\*|(?:fun|class|object|interface|private|internal|public|data|enum|val) )",
)
