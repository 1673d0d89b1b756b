"""YAML. A key covers whatever its aliases stand for."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator

from moorline.code.language import Definition, Language, Preceding
from moorline.code.nodes import Node, operands, raw
from moorline.code.tokens import Part, Rewrite, Syntax, kinds, nest, plain_quotes

_WRAPPERS = ("block_node", "flow_node")
_PAIRS = ("block_mapping_pair", "flow_pair")
_DEEPEST_KEY = 32
# Past this many anchored values, a key is taken to depend on its whole document.
_MAX_ANCHORS = 64
# The grammar counts rows in a signed 16-bit number.
_FIRST_OVERFLOW, _OVERFLOW_PERIOD = 1 << 15, 1 << 16


class _Aliases:
    """The aliases of one document, each with the value that it stands for."""

    def __init__(self, document: Node) -> None:
        self._document = document
        self._positions: list[int] = []
        self._values: list[Node] = []
        anchored: dict[bytes, Node] = {}
        for match in re.finditer(rb"(?<![^\s\[{,:])[&*]", raw(document)):
            at = document.start_byte + match.start()
            sign = document.descendant_for_byte_range(at, at + 1)
            if not sign or sign.type not in ("&", "*") or not (node := sign.parent) or not node.parent:
                continue
            name = raw(node)[1:]
            if sign.type == "&":
                anchored[name] = node.parent
            elif name in anchored:
                self._positions.append(at)
                self._values.append(anchored[name])

    def reached(self, node: Node) -> list[Node]:
        found = [node]
        for value in found:
            first, last = (bisect_left(self._positions, edge) for edge in value.byte_range)
            found += [other for other in dict.fromkeys(self._values[first:last]) if other not in found]
            if len(found) > _MAX_ANCHORS:
                return [self._document]
        return found[1:]


def _keys(document: Node, _: Preceding) -> Iterator[Definition]:
    aliases = _Aliases(document)

    def under(node: Node, prefix: str, depth: int) -> Iterator[Definition]:
        for child in node.named_children:
            if child.type in (*_WRAPPERS, "block_mapping", "flow_mapping"):
                yield from under(child, prefix, depth)
            elif child.type in _PAIRS and (key := operands(child.child_by_field_name("key"))):
                name = prefix + _content(key[-1]).decode(errors="replace")
                yield Definition(name, "key", (child,), value=aliases.reached(child))
                if depth < _DEEPEST_KEY and (value := child.child_by_field_name("value")):
                    yield from under(value, f"{name}.", depth + 1)

    return under(document, "", 0)


def _content(scalar: Node) -> bytes:
    """On one line, with backslashes doubled as between double quotes."""
    content = raw(scalar)
    if scalar.type == "single_quote_scalar":
        content = content[1:-1].replace(b"''", b"'").replace(b"\\", b"\\\\")
    elif scalar.type == "double_quote_scalar":
        content = plain_quotes(content[1:-1])
        if re.search(rb"\\\s", content):  # An escaped blank or line end is not folded.
            return content
    return re.sub(
        rb"\s+", lambda gap: b"\n" * (gap[0].count(b"\n") - 1) or b" " if b"\n" in gap[0] else gap[0], content
    )


def _block_scalar(node: Node) -> list[Part]:
    """Every byte, less the indentation that is only layout."""
    header, *lines = raw(node).split(b"\n")
    header = header.partition(b"#")[0].strip()
    first = next((line for line in lines if line.strip(b" ")), b"")
    indent = len(first) - len(first.lstrip(b" "))
    if header.strip(b"|>+-") and node.parent and (owner := node.parent.parent):
        indent = min(indent, owner.start_point[1])  # A number in the header counts from the key.
    lines = [line[indent:] for line in lines]
    while lines and not lines[-1]:
        lines.pop()
    if header.startswith(b">"):  # Lines of plain text that follow each other are one line.
        lines = [re.sub(rb"(?m)^\S.*(?:\n\S.*)+", lambda run: run[0].replace(b"\n", b" "), b"\n".join(lines))]
    if b"+" in header:
        root = node
        while root.parent:
            root = root.parent
        after = raw(root)[node.start_byte + len(raw(node).rstrip()) - root.start_byte :]
        lines += [b""] * after[: len(after) - len(after.lstrip())].count(b"\n")
    return nest(node.type, [header, *lines])


def _pair(node: Node) -> list[Part]:
    sides = [node.child_by_field_name(side) or b"" for side in ("key", "value")]
    return nest("pair", sides)


def _collection(kind: str) -> Rewrite:
    return lambda node: nest(kind, operands(node))


def _sequence(node: Node) -> list[Part]:
    items = (operands(item) if item.type == "block_sequence_item" else [item] for item in operands(node))
    return nest("sequence", [part for item in items for part in nest("item", item)])


def _pad(source: bytes, parse: Callable[[bytes], Node]) -> tuple[bytes, list[int]]:
    """Insert comments, so that one is on each row where the grammar's row counter overflows.

    The grammar misses the line break before that row. That matters to a key, but not to a comment.
    """
    if source.count(b"\n") < _FIRST_OVERFLOW:
        return source, []
    lines = source.split(b"\n")
    inserted: list[int] = []
    row = _FIRST_OVERFLOW
    while row < len(lines):
        # The row may be inside a value of several lines, so the comments go before the last entry above it.
        first = _last_entry_row(parse(b"\n".join(lines[:row]).rstrip()), default=row)
        lines[first:first] = [b"#"] * (row - first + 1)
        inserted += range(first, row + 1)
        row += _OVERFLOW_PERIOD
    return b"\n".join(lines), inserted


def _last_entry_row(node: Node, default: int) -> int:
    row = default
    while inner := operands(node):
        node = inner[-1]
        if node.type in ("block_mapping_pair", "block_sequence_item"):
            row = node.start_point.row
    # An entry that starts before the previous overflow cannot be moved past this one.
    return row if default - row < _FIRST_OVERFLOW else default


LANGUAGE = Language(
    grammar="tree_sitter_yaml.language",
    syntax=Syntax(
        drop=kinds("comment --- ..."),
        transparent=frozenset(_WRAPPERS),
        rewrites={
            **dict.fromkeys(_PAIRS, _pair),
            **dict.fromkeys(("block_mapping", "flow_mapping"), _collection("mapping")),
            **dict.fromkeys(("block_sequence", "flow_sequence"), _sequence),
            **dict.fromkeys(
                ("single_quote_scalar", "double_quote_scalar"), lambda node: nest("quoted", [_content(node)])
            ),
            # Not the same as a quoted one: some readers take `no` for false.
            "plain_scalar": lambda node: nest("plain", [_content(node)]),
            "block_scalar": _block_scalar,
        },
    ),
    definitions={"document": _keys},
    containers=kinds("stream"),
    pad=_pad,
)
