"""PHP."""

import re
from collections.abc import Iterator

from moorline.code.language import Definition, Language, Preceding
from moorline.code.languages import common
from moorline.code.languages.common import type_name
from moorline.code.languages.php_imports import PhpResolver, imports
from moorline.code.nodes import (
    Node,
    child,
    children,
    field,
    field_text,
    fields,
    first_operand,
    operands,
    raw,
    text,
)
from moorline.code.tokens import Part, Syntax, UnparsedName, kinds, nest, split_at, with_punctuation

_METHOD_CALLS = ("member_call_expression", "nullsafe_member_call_expression")
_CALLS = (*_METHOD_CALLS, "scoped_call_expression")
_INTERPOLATED = ("member_access_expression", "subscript_expression", *_METHOD_CALLS)


def _type(node: Node, _: Preceding) -> list[Definition]:
    body = node.child_by_field_name("body")
    clauses = [*children(body, "use_declaration"), *children(node, "base_clause", "class_interface_clause")]
    bases = [base for clause in clauses for base in children(clause, "name", "qualified_name")]
    names = [type_name(base).rpartition(".")[2] for base in bases]
    return [Definition(field_text(node, "name"), "class", (node,), body, bases=names)]


def _method(node: Node, preceding: Preceding) -> Iterator[Definition]:
    yield from common.function(node, preceding)
    for promoted in children(node.child_by_field_name("parameters"), "property_promotion_parameter"):
        yield Definition(field_text(promoted, "name").lstrip("&$"), "constant", (promoted,))


def _values(node: Node, _: Preceding) -> Iterator[Definition]:
    for element in children(node, "const_element", "property_element") or [node]:
        name = text(child(element, "name", "variable_name")).lstrip("$")
        yield Definition(name, "constant", (node,), value=[element] if child(element, "=") else [])


def _define(node: Node, _: Preceding) -> Iterator[Definition]:
    call = child(node, "function_call_expression")
    if call and field_text(call, "function").lstrip("\\").lower() == "define":
        arguments = operands(call.child_by_field_name("arguments"))
        if len(arguments) > 1 and re.fullmatch(r"""["']\w+["']""", name := text(arguments[0])):
            yield Definition(name[1:-1], "constant", (node,), value=arguments[1:])


def _string(node: Node) -> list[Part]:
    """Its value, where that needs no more than taking backslashes away."""
    content = raw(node).lstrip(b"bB")[1:-1]
    escaped = rb"\\([\\'])" if node.type == "string" else rb'\\([\\"$])'
    is_plain = node.type == "string" or not (
        any(part.type not in ("string_content", "escape_sequence") for part in node.named_children)
        or re.search(rb"\\[nrtvefxu0-7]", re.sub(escaped, b"", content))
    )
    if is_plain:
        return nest("plain string", [re.sub(escaped, rb"\1", content)])
    return nest(node.type, split_at(node, _INTERPOLATED))


def _heredoc(node: Node) -> list[Part]:
    content = raw(node).replace(common.margin(node), b"\n")
    return [
        *nest(node.type, [content]),
        *(UnparsedName(b"." + n) for n in re.findall(rb"\$this->(\w+)", content)),
    ]


def _array(node: Node) -> list[Part]:
    """`array(1)` is `[1]`. Only a last comma is optional: `[, $b] = $pair` skips a value."""
    inner = [part for part in node.children if part.type not in ("array", "list", "comment", *"()[]")]
    while inner and inner[-1].type == ",":
        inner.pop()
    return nest(node.type, [part if part.is_named else raw(part) for part in inner])


def _parentheses(node: Node) -> list[Part]:
    """`(A)()` calls what the constant holds, and `A()` a function."""
    inner = operands(node)
    return nest(node.type, inner) if child(node, "name", "qualified_name") else [*inner]


def _class_constant(node: Node) -> tuple[Node | None, Node | None]:
    return first_operand(node), node.children[-1]


def _static_property(node: Node) -> tuple[Node | None, Node | None]:
    return node.child_by_field_name("scope"), child(node.child_by_field_name("name"), "name")


_MEMBERS = {
    **dict.fromkeys(
        (*_METHOD_CALLS, "member_access_expression", "nullsafe_member_access_expression"),
        fields("object", "name"),
    ),
    "scoped_call_expression": fields("scope", "name"),
    "class_constant_access_expression": _class_constant,
    "scoped_property_access_expression": _static_property,
    "qualified_name": lambda node: (None, node.children[-1]),
}

LANGUAGE = Language(
    grammar="tree_sitter_php.language_php",
    syntax=Syntax(
        drop=kinds("comment , ;"),
        rewrites={
            **dict.fromkeys(("string", "encapsed_string"), _string),
            **dict.fromkeys(("heredoc", "nowdoc", "shell_command_expression"), _heredoc),
            **dict.fromkeys(("array_creation_expression", "list_literal"), _array),
            **dict.fromkeys(("boolean", "null"), lambda node: [raw(node).lower()]),
            "for_statement": with_punctuation,
            "parenthesized_expression": _parentheses,
            "object_creation_expression": common.unless_empty("arguments"),
        },
        names=kinds("name variable_name relative_scope"),
        members=_MEMBERS,
        calls={
            **dict.fromkeys(_CALLS, lambda node: node),
            "function_call_expression": field("function"),
            "object_creation_expression": first_operand,
        },
        selves=kinds("$this self static"),
        supers=frozenset({b"parent"}),
    ),
    definitions={
        **{f"{kind}_declaration": _type for kind in ("class", "interface", "trait", "enum")},
        **dict.fromkeys(("const_declaration", "property_declaration", "enum_case"), _values),
        "function_definition": common.function,
        "method_declaration": _method,
        "expression_statement": _define,
    },
    containers=kinds(
        "program namespace_definition compound_statement if_statement else_clause else_if_clause"
    ),
    imports=imports,
    resolver=PhpResolver,
    function_values=False,
    constructor="__construct",
)
