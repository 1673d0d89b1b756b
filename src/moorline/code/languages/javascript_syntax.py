"""Defines which tokens count in a fingerprint of JavaScript, TypeScript or JSX."""

import re
from itertools import pairwise

from moorline.code.languages.common import unless_empty
from moorline.code.nodes import Node, child, field, field_text, fields, first_operand, operands, raw
from moorline.code.tokens import (
    BINDS,
    IGNORED,
    READS,
    Part,
    Syntax,
    UnparsedName,
    flatten,
    kinds,
    nest,
    number,
    plain_quotes,
    split_at,
)

_PARENTHESES = ("parenthesized_expression", "parenthesized_type")
_OPTIONAL = ("optional_chain", "?.")
_CHAIN_LINKS = ("member_expression", "subscript_expression", "call_expression", "non_null_expression")
_FUNCTIONS = (
    *("function_declaration", "generator_function_declaration", "function_expression"),
    *("generator_function", "arrow_function", "method_definition"),
)
_KEYED = (
    *("pair", "pair_pattern", "method_definition", "field_definition", "public_field_definition"),
    *("property_signature", "method_signature", "enum_assignment"),
)
_TYPES = ("type_annotation", "type_arguments", "type_parameters", "type_alias_declaration", "interface_body")


def unwrap(node: Node) -> Node:
    while node.type in _PARENTHESES and (inner := first_operand(node)):
        node = inner
    return node


def _string(node: Node) -> list[Part]:
    return nest("string", [plain_quotes(raw(node)[1:-1])])


def _chain_link(node: Node) -> list[Part]:
    """`(a?.b).c` throws where `a?.b.c` does not, so those parentheses stay."""
    owner, *rest = node.children
    if owner.type == "parenthesized_expression" and not child(node, *_OPTIONAL):
        link = unwrap(owner)
        while link.type in _CHAIN_LINKS:
            if child(link, *_OPTIONAL):
                return nest(node.type, [*nest("closed_chain", [owner]), *rest])
            link = link.children[0]
    return nest(node.type, node.children)


def _keyed(node: Node) -> list[Part]:
    key = next(filter(None, map(node.child_by_field_name, ("key", "name", "property"))), None)
    if key is None or key.type not in ("string", "number"):
        return nest(node.type, node.children)
    bare = plain_quotes(raw(key)[1:-1]) if key.type == "string" else raw(key)
    return nest(node.type, [bare if part == key else part for part in node.children])


def _array(node: Node) -> list[Part]:
    """A comma counts only where it leaves a hole."""
    parts = [part for part in node.children if not part.is_extra]
    holes = (b"hole" if b.type == "," and a.type in "[," else b for a, b in pairwise(parts))
    return nest(node.type, holes)


def _arrow(node: Node) -> list[Part]:
    bare = node.child_by_field_name("parameter")
    parts: list[Part] = []
    for part in node.children:
        parts += nest("formal_parameters", [part]) if part == bare else [part]
    return nest(node.type, parts)


def _for(node: Node) -> list[Part]:
    parts: list[Part] = []
    for name in ("initializer", "condition", "increment", "body"):
        parts += nest(name, node.children_by_field_name(name))
    return nest(node.type, parts)


def _binary(node: Node) -> list[Part]:
    operator = field_text(node, "operator")
    if operator not in ("&&", "||", "??"):
        return nest(node.type, node.children)

    def joins(part: Node) -> bool:
        return part.type in _PARENTHESES or (
            part.type == node.type and field_text(part, "operator") == operator
        )

    return nest(operator, flatten(node, joins))


def _type_list(node: Node) -> list[Part]:
    """A union or intersection, with or without its leading bar."""
    members: list[Part] = [*flatten(node, lambda part: part.type in (node.type, "parenthesized_type"))]
    return nest(node.type, members) if len(members) > 1 else members


def _jsx_element(node: Node) -> list[Part]:
    """The text as it renders, however its lines are wrapped."""
    source, start = raw(node), node.start_byte
    opening, *children = node.children
    parts: list[Part] = [opening]
    done, rendered = opening.end_byte - start, b""
    for part in children:
        if part.type in ("jsx_text", "html_character_reference"):
            continue
        between = source[done : part.start_byte - start]
        rendered += re.sub(rb"\A\s*\n\s*|\s*\n\s*\Z", b"", between)
        done = part.end_byte - start
        if re.fullmatch(rb"""\{\s*(" +"|' +')\s*\}""", raw(part)[:40]):
            rendered += b" "
        elif part.type != "jsx_expression" or operands(part):  # Braces may hold only a comment.
            parts += [re.sub(rb"\s+", b" ", rendered), part]
            rendered = b""
    return nest(node.type, parts)


def _jsx_attribute(node: Node) -> list[Part]:
    *name, value = node.children
    if value.type != "string":
        return nest(node.type, node.children)
    content = raw(value)[1:-1].replace(b"&quot;", b'"').replace(b"&apos;", b"'")
    return nest(node.type, [*name, *nest("string", [content])])


def _declarator(node: Node) -> list[Part]:
    """`const {a} = b` reads `b.a`."""
    target, value = node.children[0], node.children[-1]
    if target.type != "object_pattern" or value.type not in ("identifier", "this"):
        return nest(node.type, node.children)
    keys = (entry.child(0) if entry.child_count else entry for entry in operands(target))
    owner = b"" if value.type == "this" else raw(value)
    return nest(node.type, [*(UnparsedName(owner + b"." + raw(key)) for key in keys), *node.children])


def _regex(node: Node) -> list[Part]:
    pattern, _, flags = raw(node).rpartition(b"/")
    return nest(node.type, [pattern, bytes(sorted(flags))])


SYNTAX = Syntax(
    drop=kinds("comment html_comment empty_statement , ; ( )"),
    transparent=frozenset({*_PARENTHESES, "required_parameter"}),
    rewrites={
        **dict.fromkeys(_CHAIN_LINKS, _chain_link),
        **dict.fromkeys(_KEYED, _keyed),
        "string": _string,
        "template_string": lambda node: nest(node.type, split_at(node, ["template_substitution"])),
        "template_literal_type": lambda node: nest(node.type, split_at(node, ["template_type"])),
        "number": number,
        "regex": _regex,
        "variable_declarator": _declarator,
        "array": _array,
        "array_pattern": _array,
        "arrow_function": _arrow,
        "new_expression": unless_empty("arguments"),
        "for_statement": _for,
        "binary_expression": _binary,
        "union_type": _type_list,
        "intersection_type": _type_list,
        "jsx_element": _jsx_element,
        "jsx_attribute": _jsx_attribute,
    },
    names=kinds("identifier this shorthand_property_identifier shorthand_property_identifier_pattern"),
    members={"member_expression": fields("object", "property")},
    calls={
        "call_expression": field("function"),
        "new_expression": field("constructor"),
        "jsx_opening_element": field("name"),
        "jsx_self_closing_element": field("name"),
        "decorator": first_operand,
    },
    selves=kinds("this"),
    supers=frozenset({b"super"}),
    roles={
        **{kind: {"": IGNORED} for kind in _TYPES},
        **{kind: {"name": IGNORED, "parameters": BINDS, "parameter": BINDS} for kind in _FUNCTIONS},
        "variable_declarator": {"name": BINDS},
        "catch_clause": {"parameter": BINDS},
        "for_in_statement": {"left": BINDS},
        "required_parameter": {"value": READS},
        "optional_parameter": {"value": READS},
        "assignment_pattern": {"right": READS},
        "object_assignment_pattern": {"right": READS},
    },
    patterns=kinds("""formal_parameters required_parameter optional_parameter rest_pattern pair_pattern
        object_pattern array_pattern assignment_pattern object_assignment_pattern"""),
    scopes=kinds("statement_block switch_body for_statement for_in_statement catch_clause", *_FUNCTIONS),
)
