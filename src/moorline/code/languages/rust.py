"""Rust."""

import re
from collections.abc import Iterator, Sequence

from moorline.code.language import Definer, Definition, Language, Preceding
from moorline.code.languages.common import enumerators, header_around, mentions, type_name
from moorline.code.languages.rust_imports import RustResolver, imports
from moorline.code.nodes import Node, child, field, field_text, fields, leading, operands, raw, text
from moorline.code.tokens import IGNORED, Part, Syntax, UnparsedName, kinds, nest, split_at, verbatim

_COMMENTS = ("line_comment", "block_comment")
_MACRO_TREES = ("token_tree", "token_tree_pattern", "token_repetition", "token_repetition_pattern")
STRINGS = ("string_literal", "raw_string_literal")


def _attributed(node: Node, preceding: Preceding) -> list[Node]:
    return [*leading(preceding, ["attribute_item"]), node]


def _item(kind: str) -> Definer:
    def define(node: Node, preceding: Preceding) -> list[Definition]:
        nodes = _attributed(node, preceding)
        value = nodes if node.child_by_field_name("value") else ()
        return [Definition(field_text(node, "name"), kind, nodes, node.child_by_field_name("body"), value)]

    return define


def _enum(node: Node, preceding: Preceding) -> Iterator[Definition]:
    yield from _item("class")(node, preceding)
    variants = []
    before: list[Node] = []
    for entry in operands(node.child_by_field_name("body")):
        if entry.type == "enum_variant":
            variants.append((field_text(entry, "name"), _attributed(entry, before)))
        before.append(entry)
    # Only an enum whose variants hold no data can be cast to a number.
    holds_data = any(nodes[-1].child_by_field_name("body") for _, nodes in variants)
    for variant in enumerators(field_text(node, "name") + ".", variants):
        yield variant._replace(ordinal=None) if holds_data else variant


def _impl(node: Node, _: Preceding) -> list[Definition]:
    target = node.child_by_field_name("type")
    while target and (inner := target.child_by_field_name("type") or target.child_by_field_name("trait")):
        target = inner
    name = type_name(target).rpartition(".")[2] or type_name(node.child_by_field_name("trait"))
    return [Definition(name, "extension", (node,), node.child_by_field_name("body"))]


def _path(node: Node) -> tuple[Node | None, Node | None]:
    """Names are looked up outwards, module by module, so `super::f` is found as `f`."""
    owner, name = fields("path", "name")(node)
    while owner and owner.type == "generic_type":
        owner = owner.child_by_field_name("type")
    return (None if raw(owner) in (b"self", b"super", b"crate") else owner), name


def _callee(node: Node) -> Node | None:
    callee = node.child_by_field_name("function")
    return callee.child_by_field_name("function") if callee and callee.type == "generic_function" else callee


def plain_string(node: Node) -> list[Part]:
    literal = raw(node)
    if node.type == "string_literal" and b"\\\n" in literal:  # The compiler skips the blanks that follow.
        literal = re.sub(rb"\\\n[ \t\n]*|(\\.)", lambda match: match[1] or b"", literal)
    return [*nest(node.type, [literal]), *mentions(rb"\{([A-Z_]\w*)[:}]", literal)]


def _string_with_widths(node: Node) -> list[Part]:
    """`{x:WIDTH$.DIGITS$}` reads two constants."""
    formats = b" ".join(re.findall(rb"\{\w*:([^{}]{1,200})\}", raw(node)))
    return [*plain_string(node), *mentions(rb"([A-Z_]\w*)\$", formats)]


def _macro_tokens(node: Node) -> list[Part]:
    """Every token, the separators that the grammar hides included."""
    parts: list[Part] = []
    for part in split_at(node, {found.type for found in node.children}):
        if isinstance(part, bytes):
            parts += part.split()
        elif part.type not in _COMMENTS:
            parts.append(part if part.is_named else raw(part))
    if parts[-2:-1] == [b","] and _may_end_in_comma(node, parts):
        del parts[-2]
    paths = re.findall(rb"(?<![\w.:])\w+(?:\s*(?:::|\.)\s*\w+)+", b" ".join(map(_spelled, parts)))
    dotted = (re.sub(rb"\s*(?:::|\.)\s*", b".", path) for path in paths)
    return [*nest(node.type, parts), *(UnparsedName(re.sub(rb"^[sS]elf\.", b".", path)) for path in dotted)]


def _spelled(part: Part) -> bytes:
    if isinstance(part, bytes):
        return part
    return raw(part) if part.type in ("identifier", "self") else b"?"


def _may_end_in_comma(tree: Node, parts: list[Part]) -> bool:
    """Not in a macro's own rules, nor in `(x,)`."""
    above = tree.parent
    while above and above.type in _MACRO_TREES:
        above = above.parent
    if not above or above.type == "macro_rule":
        return False
    before = tree.prev_sibling
    is_call = before is not None and before.type in ("identifier", "!")
    return is_call or parts[0] != b"(" or parts.count(b",") > 1


def _parentheses(node: Node) -> Sequence[Part]:
    """`(s.g)()` calls a field, and `s.g()` a method."""
    above = node.parent
    is_callee = above is not None and above.type == "call_expression"
    return nest(node.type, operands(node)) if is_callee else operands(node)


def _tuple(node: Node) -> list[Part]:
    inner = operands(node)
    return [*inner] if len(inner) == 1 and not child(node, ",") else nest(node.type, node.children)


def _statement(node: Node) -> list[Part]:
    """A `;` decides a block's value, except after a jump."""
    inner = operands(node)
    jumps = bool(inner) and inner[0].type in ("return_expression", "break_expression", "continue_expression")
    return [*inner] if jumps or not child(node, ";") else nest(node.type, inner)


def _without_braces(node: Node) -> list[Part]:
    """`=> { x }` is `=> x`, and `|a| { x }` is `|a| x`."""
    parts: list[Part] = []
    for part in node.children:
        while part.type == "block" and len(inner := operands(part)) == 1:
            part = inner[0]
        parts.append(part)
    return nest(node.type, parts)


def _or_pattern(node: Node) -> list[Part]:
    inner = [part for part in node.children if part.type not in ("|", *_COMMENTS)]
    return [*inner] if len(inner) == 1 else nest(node.type, inner)


def _use_list(node: Node) -> list[Part]:
    return nest(node.type, sorted(operands(node), key=lambda entry: sorted(re.findall(r"\w+", text(entry)))))


_SYNTAX = Syntax(
    drop=frozenset({*_COMMENTS, ","}),
    rewrites={
        **dict.fromkeys(STRINGS, _string_with_widths),
        **dict.fromkeys(_MACRO_TREES, _macro_tokens),
        **dict.fromkeys(("tuple_type", "tuple_pattern"), _tuple),
        **dict.fromkeys(("match_arm", "closure_expression"), _without_braces),
        "char_literal": verbatim,
        "parenthesized_expression": _parentheses,
        "expression_statement": _statement,
        "or_pattern": _or_pattern,
        "use_list": _use_list,
    },
    names=kinds("identifier type_identifier self"),
    members={"field_expression": fields("value", "field"), "scoped_identifier": _path},
    calls={"call_expression": _callee, "macro_invocation": field("macro")},
    selves=kinds("self Self"),
    roles={"function_item": {"name": IGNORED}},
)


def _without_simple_attributes(source: bytes) -> bytes:
    """The grammar rejects a parameter with two attributes. Those that name no path have no part in imports."""
    return re.sub(rb"#\[(?!path\b|cfg_attr\b)[\w(), =]*\]", b"", source)


LANGUAGE = Language(
    grammar="tree_sitter_rust.language",
    syntax=_SYNTAX,
    definitions={
        **dict.fromkeys(("function_item", "function_signature_item", "macro_definition"), _item("function")),
        **dict.fromkeys(("struct_item", "union_item", "trait_item"), _item("class")),
        **dict.fromkeys(("type_item", "associated_type"), _item("class")),
        **dict.fromkeys(("const_item", "static_item", "field_declaration"), _item("constant")),
        **dict.fromkeys(("mod_item", "foreign_mod_item"), _item("namespace")),
        "enum_item": _enum,
        "impl_item": _impl,
    },
    containers=kinds("source_file"),
    imports=imports,
    enclosure=lambda node: header_around(node, lambda outer: outer.type == "impl_item"),
    resolver=RustResolver,
    respell_imports=_without_simple_attributes,
    # Only after a blank line, so that an item keeps its attributes.
    restart=rb"(?<=\n\n)(?:#\[|///|(?:pub|fn|impl|struct|enum|trait|const|static|mod|use)\b)",
)
