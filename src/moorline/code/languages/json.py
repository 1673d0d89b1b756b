"""JSON, also with comments and trailing commas."""

import json
import re

from moorline.code.language import Definition, Language, Preceding
from moorline.code.nodes import Node, text
from moorline.code.tokens import Syntax, kinds, nest, number


def _content(string: Node | None) -> str:
    spelled = text(string)
    try:
        # Half a surrogate pair is valid JSON, but no text that can be stored.
        return str(json.loads(spelled)).encode(errors="backslashreplace").decode()
    except ValueError:
        return spelled


def _pair(node: Node, _: Preceding) -> list[Definition]:
    value = node.child_by_field_name("value")
    body = value if value and value.type == "object" else None
    return [Definition(_content(node.child_by_field_name("key")), "key", (node,), body)]


def _without_trailing_commas(source: bytes) -> bytes:
    comment = rb"//[^\n]*+|/\*(?:[^*]|\*(?!/))*+(?:\*/)?"
    return re.sub(
        rb'("(?:[^"\\\n]|\\.)*+"?|%s)|,(?=(?:\s|%s)*+[]}])' % (comment, comment),
        lambda match: match[1] or b" ",
        source,
    )


LANGUAGE = Language(
    grammar="tree_sitter_json.language",
    syntax=Syntax(
        drop=kinds("comment ,"),
        rewrites={
            "string": lambda node: nest("string", [_content(node).encode()]),
            # Many readers take `1.0` for another type than `1`.
            "number": lambda node: [*number(node), b"%d" % text(node).lstrip("-").isdigit()],
        },
    ),
    definitions={"pair": _pair},
    containers=kinds("document object"),
    respell=_without_trailing_commas,
)
