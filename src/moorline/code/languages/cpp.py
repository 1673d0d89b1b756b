"""C++, and every `.h` file: this grammar reads C headers too."""

import re

from moorline.code.languages import c
from moorline.code.nodes import Node, fields, raw
from moorline.code.tokens import Part, UnparsedName, kinds, nest


def _plain(name: Node | None) -> Node | None:
    return name.child_by_field_name("name") if name and name.type.startswith("template_") else name


def _member(node: Node) -> tuple[Node | None, Node | None]:
    owner, member = fields("argument", "field")(node)
    return owner, _plain(member)


def _qualified(node: Node) -> list[Part]:
    """Symbols carry no namespace, so `a::B::c` may be `B.c`. Its last name is read as any other."""
    path = re.findall(rb"\w+", re.sub(rb"<[^()]*>", b"", raw(node)))
    endings = [UnparsedName(b".".join(path[start:])) for start in range(len(path)) if path[0] != b"std"]
    return [*nest(node.type, node.children), *endings]


def _callee(node: Node) -> Node | None:
    return _plain(node.child_by_field_name("function") or node.child_by_field_name("type"))


LANGUAGE = c.LANGUAGE._replace(
    grammar="tree_sitter_cpp.language",
    syntax=c.SYNTAX._replace(
        rewrites={**c.SYNTAX.rewrites, "qualified_identifier": _qualified},
        names=c.SYNTAX.names | {"this"},
        members={"field_expression": _member},
        calls=dict.fromkeys(("call_expression", "new_expression"), _callee),
        selves=kinds("this"),
    ),
    definitions={
        **c.LANGUAGE.definitions,
        **dict.fromkeys(("template_declaration", "alias_declaration"), c.declaration),
    },
    containers=c.LANGUAGE.containers | {"namespace_definition"},
    implicit_members=True,
)
