"""The `if` statements around a definition, which are part of its fingerprint."""

from typing import NamedTuple

from moorline.base.files import digest
from moorline.code.nodes import Node
from moorline.code.tokens import Syntax, tokenize

# Each branch of a chain covers the conditions before it. Past this size they are covered by one hash instead,
# so that the work grows linearly with the chain.
_MAX_SPELLED_BYTES = 64 * 1024


class _Chain(NamedTuple):
    """One `if` statement. Each token here is followed by a NUL."""

    condition: bytes
    later_conditions: bytes  # Those of its `elif` branches.
    later_hash: bytes
    offsets: dict[int, int]  # By a branch's node id, how much of `later_conditions` comes before the branch.


class _Surroundings(NamedTuple):
    tokens: bytes
    is_hashed: bool


class Conditions:
    """Serves one syntax tree, and reads each of its conditions once."""

    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self._chains: dict[int, _Chain | None] = {}
        self._around: dict[int, _Surroundings] = {}

    def around(self, node: Node) -> list[bytes]:
        """Return the tokens of each condition around a node, innermost first, and which branch holds it."""
        path = []
        while node.id not in self._around and (parent := node.parent):
            path.append((parent, node))
            node = parent
        found = self._around.get(node.id, _Surroundings(b"", is_hashed=False))
        for parent, inner in reversed(path):
            if own := self._branch_tokens(parent, inner):
                found = _joined(own, found)
            self._around[inner.id] = found
        return [found.tokens[:-1]] if found.tokens else []

    def _branch_tokens(self, statement: Node, branch: Node) -> bytes:
        if statement.id not in self._chains:
            self._chains[statement.id] = self._read_chain(statement)
        chain = self._chains[statement.id]
        if chain is None:
            return b""
        offset = chain.offsets.get(branch.id)
        if offset is None:
            return chain.condition + b"then\0"
        if offset > _MAX_SPELLED_BYTES:
            return chain.condition + b"else\0%s %d\0" % (chain.later_hash, offset)
        return chain.condition + b"else\0" + chain.later_conditions[:offset]

    def _read_chain(self, statement: Node) -> _Chain | None:
        condition = statement.child_by_field_name("condition")
        if not condition:
            return None
        later = bytearray()
        offsets = {}
        for branch in statement.children_by_field_name("alternative"):
            offsets[branch.id] = len(later)
            later += self._spelled(branch.children_by_field_name("condition"))
        return _Chain(self._spelled([condition]), bytes(later), digest(bytes(later)).encode(), offsets)

    def _spelled(self, nodes: list[Node]) -> bytes:
        return b"".join(token + b"\0" for token in tokenize(nodes, self._syntax))


def _joined(own: bytes, outer: _Surroundings) -> _Surroundings:
    if outer.is_hashed or len(outer.tokens) > 2 * _MAX_SPELLED_BYTES:
        return _Surroundings(digest(own + outer.tokens).encode() + b"\0", is_hashed=True)
    return _Surroundings(own + outer.tokens, is_hashed=False)
