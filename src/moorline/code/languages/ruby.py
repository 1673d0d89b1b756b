"""Ruby."""

import re
from collections.abc import Iterator

from moorline.code.language import Definition, Language, Preceding
from moorline.code.languages import common
from moorline.code.languages.common import type_name
from moorline.code.languages.ruby_imports import RubyResolver, imports
from moorline.code.nodes import Node, children, field_text, fields, operands, raw, text
from moorline.code.tokens import (
    Part,
    Syntax,
    UnparsedName,
    kinds,
    nest,
    plain_quotes,
    split_at,
    with_punctuation,
)

_METHODS = ("method", "singleton_method")
_ACCESSORS = ("attr", "attr_reader", "attr_writer", "attr_accessor")
_VISIBILITY = ("public", "protected", "private", "module_function")
_WHOLE_OPERANDS = {
    *("if", "elsif", "unless", "while", "until", "if_modifier", "unless_modifier", "case"),
    *("assignment", "parenthesized_statements"),
}
_MAGIC_COMMENT = rb"#\s*(?:frozen_string_literal|(?:en)?coding):"


def _heredocs(node: Node) -> list[Node]:
    """A heredoc's text comes after the line that opens it, and so may lie outside its definition."""
    found: list[Node] = []
    at: Node | None = node if b"<<" in raw(node).rpartition(b"\n")[2] else None
    while at:
        after = at.next_sibling
        if after and after.type == "heredoc_body":
            found.append(after)
        elif after and after.start_point[0] > node.end_point[0]:
            break
        at = after or at.parent
    return found


def _type(node: Node, _: Preceding) -> list[Definition]:
    body = node.child_by_field_name("body")
    bases = operands(node.child_by_field_name("superclass"))
    for call in children(body, "call"):
        if field_text(call, "method") in ("include", "prepend", "extend"):
            bases = operands(call.child_by_field_name("arguments")) + bases
    name = type_name(node.child_by_field_name("name"))
    return [Definition(name, "class", (node,), body, bases=[type_name(base) for base in bases])]


def _method(node: Node, _: Preceding) -> list[Definition]:
    body = node.child_by_field_name("body")
    return [Definition(field_text(node, "name"), "function", (node, *_heredocs(node)), body)]


def _call(node: Node, preceding: Preceding) -> Iterator[Definition]:
    """`attr_reader :a`, `private def a`, and the blocks of a Rails concern."""
    if field_text(node, "method") in ("class_methods", "included"):
        yield Definition("", "extension", (node,), node.child_by_field_name("block"))
    for argument in operands(node.child_by_field_name("arguments")):
        if argument.type in _METHODS:
            yield _method(argument, preceding)[0]._replace(nodes=(node, *_heredocs(node)))
        elif argument.type == "simple_symbol" and field_text(node, "method") in _ACCESSORS:
            yield Definition(text(argument)[1:], "function", (node,))


def _visibility(node: Node) -> list[Node]:
    """A bare `private` applies to the instance methods that follow it."""
    if node.type not in ("method", "call"):
        return []
    word = common.last_before(node, lambda other: other.type == "identifier" and text(other) in _VISIBILITY)
    return [word] if word and text(word) != "public" else []


def _constants(node: Node, _: Preceding) -> Iterator[Definition]:
    """The block of `Point = Struct.new(:x) do ... end` holds methods."""
    left, right = fields("left", "right")(node)
    for target in operands(left) if left and left.type == "left_assignment_list" else filter(None, [left]):
        if target.type in ("constant", "scope_resolution", "class_variable", "global_variable"):
            nodes = (node, *_heredocs(node))
            name = text(target).replace("::", ".").strip(".")
            yield Definition(name, "constant", nodes, right and right.child_by_field_name("block"), nodes)


def _string(node: Node) -> list[Part]:
    """`'a'` is `"a"`, unless the quotes decide what a backslash or `#{` means."""
    literal = raw(node)
    if literal[:1] in (b"'", b'"') and not re.search(rb"""\\[^'"]|#[{@$]""", literal):
        other_quote = b'\\"' if literal.startswith(b"'") else b"\0"
        if other_quote not in literal:
            return nest("plain string", [plain_quotes(literal[1:-1])])
    return _literal(node)


def _literal(node: Node) -> list[Part]:
    return nest(node.type, split_at(node, ["interpolation"]))


def _pair(node: Node) -> list[Part]:
    """`:a => 1` is `a: 1`."""
    key, value = fields("key", "value")(node)
    if key and not children(node, "heredoc_body") and key.type in ("simple_symbol", "hash_key_symbol"):
        name = raw(key).removeprefix(b":")
        return nest(node.type, [b":" + name, value or UnparsedName(name)])
    return nest(node.type, node.children)


def _inside(node: Node | None) -> list[Node]:
    """The named children less comments. The grammar counts a heredoc's text among the comments."""
    return [part for part in node.named_children if part.type != "comment"] if node else []


def _block(node: Node) -> list[Part]:
    """`do ... end` is `{ ... }`. The tree shows which call each belongs to."""
    body = node.child_by_field_name("body")
    return nest(
        "block", [inner for part in _inside(node) for inner in (_inside(part) if part == body else [part])]
    )


def _name(node: Node) -> list[Part]:
    """A bare name may be a call."""
    above = node.parent
    is_member = above is not None and above.type == "call" and above.child_by_field_name("method") == node
    return [raw(node)] if is_member else [raw(node), UnparsedName(raw(node))]


def _without_keywords(node: Node) -> list[Part]:
    return nest(node.type, _inside(node)) if _inside(node) else []


def _optional_parentheses(node: Node) -> list[Part]:
    inner = _inside(node)
    # Bare `super` passes the method's arguments on, and `Name()` is no constant.
    before = node.prev_sibling
    matters = before is not None and before.type in ("super", "constant")
    return nest(node.type, inner) if inner or matters else []


def _callee(node: Node) -> Node | None:
    receiver = node.child_by_field_name("receiver")
    return receiver if receiver and field_text(node, "method") == "new" else node


LANGUAGE = Language(
    grammar="tree_sitter_ruby.language",
    syntax=Syntax(
        drop=kinds(", ; empty_statement"),
        rewrites={
            **dict.fromkeys(
                ("regex", "subshell", "delimited_symbol", "bare_string", "bare_symbol", "heredoc_body"),
                _literal,
            ),
            **dict.fromkeys(("block", "do_block"), _block),
            **dict.fromkeys(("argument_list", "method_parameters"), _optional_parentheses),
            **dict.fromkeys(("then", "do"), _without_keywords),
            **dict.fromkeys(
                ("block_parameters", "destructured_parameter", "array_pattern"), with_punctuation
            ),
            "comment": lambda node: raw(node)[1:].split() if re.match(_MAGIC_COMMENT, raw(node)) else [],
            "string": _string,
            "pair": _pair,
            "identifier": _name,
            "parenthesized_statements": common.redundant_in(_WHOLE_OPERANDS),
        },
        names=kinds("constant identifier self class_variable global_variable"),
        members={"call": fields("receiver", "method"), "scope_resolution": fields("scope", "name")},
        calls={"call": _callee},
        selves=kinds("self"),
    ),
    definitions={
        **dict.fromkeys(("class", "module"), _type),
        **dict.fromkeys(_METHODS, _method),
        **dict.fromkeys(("assignment", "operator_assignment"), _constants),
        "call": _call,
    },
    containers=kinds("program singleton_class body_statement if unless elsif else then begin rescue"),
    imports=imports,
    enclosure=_visibility,
    resolver=RubyResolver,
    implicit_members=True,
    function_values=False,
    constructor="initialize",
)
