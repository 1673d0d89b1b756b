"""Small tools for reading syntax trees, shared by the languages."""

import re
from collections.abc import Callable, Container, Iterator, Sequence

from tree_sitter import Node as Node


def raw(node: Node | None) -> bytes:
    return (node and node.text) or b""


def text(node: Node | None) -> str:
    return (node.text or b"").decode("utf-8", "replace") if node else ""


def line(node: Node) -> int:
    return node.start_point[0] + 1


def field_text(node: Node, name: str) -> str:
    return text(node.child_by_field_name(name))


def operands(node: Node | None) -> list[Node]:
    """Return the named children, without comments."""
    return [part for part in node.named_children if not part.is_extra] if node else []


def first_operand(node: Node | None) -> Node | None:
    return next(iter(operands(node)), None)


def child(node: Node | None, *kinds: str) -> Node | None:
    return next(iter(children(node, *kinds)), None)


def children(node: Node | None, *kinds: str) -> list[Node]:
    return [found for found in node.children if found.type in kinds] if node else []


def field(name: str) -> Callable[[Node], Node | None]:
    return lambda node: node.child_by_field_name(name)


def fields(first: str, second: str) -> Callable[[Node], tuple[Node | None, Node | None]]:
    return lambda node: (node.child_by_field_name(first), node.child_by_field_name(second))


def leading(preceding: Sequence[Node], kinds: Container[str]) -> list[Node]:
    """Return the unbroken run of such nodes just before a definition: its decorators or attributes."""
    start = len(preceding)
    while start and (preceding[start - 1].type in kinds or preceding[start - 1].is_extra):
        start -= 1
    return [node for node in preceding[start:] if node.type in kinds]


def descendants(
    node: Node, kinds: Container[str], *, outside: Container[str] = (), before: int | None = None
) -> Iterator[Node]:
    """Yield the outermost such nodes in source order, or only those that start `before` this byte.

    Nodes of a kind in `outside` are not searched.
    """
    stack = [node]
    while stack and (before is None or stack[-1].start_byte < before):
        if (inner := stack.pop()).type in kinds:
            yield inner
        elif inner.type not in outside:
            stack += reversed(inner.named_children)


def keywords(root: Node, source: bytes, word: bytes) -> Iterator[Node]:
    """Yield each token that is exactly `word`. Searching the bytes is far quicker than visiting every node."""
    for match in re.compile(word).finditer(source, root.start_byte, root.end_byte):
        node = root.descendant_for_byte_range(*match.span())
        if node and node.byte_range == match.span():
            yield node
