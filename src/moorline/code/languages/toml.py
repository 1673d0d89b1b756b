"""TOML. A key has one name however it is written: under a header, dotted, or in an inline table."""

import tomllib
from collections.abc import Iterator

from moorline.code.language import Definition, Language, Preceding
from moorline.code.nodes import Node, operands, text
from moorline.code.tokens import Part, Syntax, flatten, kinds, nest

_DEEPEST_PARENT = 32


def _content(node: Node) -> str:
    spelled = text(node)
    if node.type == "bare_key":
        return spelled
    if "\\" not in spelled and not spelled.startswith(('"""', "'''")):
        return spelled[1:-1]
    try:
        return str(tomllib.loads(f"value = {spelled}")["value"])
    except tomllib.TOMLDecodeError:
        return spelled


def _entry(node: Node, _: Preceding) -> Iterator[Definition]:
    """`[a.b]` and `a.b = 1` are also a part of `a`."""
    key, *rest = operands(node)
    parts = [_content(part) for part in flatten(key, lambda part: part.type == "dotted_key")]
    for count in range(1, min(len(parts), _DEEPEST_PARENT)):
        yield Definition(".".join(parts[:count]), "key", (node,))
    body = node if node.type != "pair" else next((n for n in rest if n.type == "inline_table"), None)
    yield Definition(".".join(parts), "key", (node,), body)


def _string(node: Node) -> list[Part]:
    return nest("string", [_content(node).encode()])


LANGUAGE = Language(
    grammar="tree_sitter_toml.language",
    syntax=Syntax(
        drop=kinds("comment ,"), rewrites=dict.fromkeys(("string", "quoted_key", "bare_key"), _string)
    ),
    definitions=dict.fromkeys(("pair", "table", "table_array_element"), _entry),
    containers=kinds("document"),
)
