"""Turns syntax trees into a hash that formatting cannot change, and finds the names that they use."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from moorline.base.files import digest
from moorline.code.nodes import Node, first_operand, raw, text

Part: TypeAlias = Node | bytes
Rewrite: TypeAlias = Callable[[Node], Sequence[Part]]

# What a name means where it stands.
READS = 0
BINDS = 1  # Declares a local, which hides an outer name from there to the end of its scope.
IGNORED = 2  # Neither it nor anything inside it is a use: annotations, labels, keyword arguments.
OUTER = 3  # Is looked up outside the function, whatever its locals are.
_OWNER = 4  # The `a` of `a.b`, which is already noted as a whole.

_CLOSE = b"\x02"
_LONGEST_CHAIN = 8


class Syntax(NamedTuple):
    """A language's rules, by node type. With no rule, a leaf is its text and a node its type and children."""

    drop: frozenset[str]  # Comments, and the punctuation that nesting makes redundant.
    transparent: frozenset[str] = frozenset()  # Nodes that count only as their children: parentheses.
    rewrites: Mapping[str, Rewrite] = {}  # What is hashed in place of a named node.
    names: frozenset[str] = frozenset()  # Nodes that may name a constant or a function.
    members: Mapping[str, Callable[[Node], tuple[Node | None, Node | None]]] = {}  # `a.b` as (a, b).
    calls: Mapping[str, Callable[[Node], Node | None]] = {}  # What a call calls.
    selves: frozenset[str] = frozenset()  # Words for a method's own object.
    supers: frozenset[bytes] = frozenset()
    roles: Mapping[str, Mapping[str, int]] = {}  # The role of each field; of every child under "".
    patterns: frozenset[str] = frozenset()  # Nodes that hand BINDS on to their children.
    scopes: frozenset[str] = frozenset()  # Nodes at whose end their locals end.
    class_scopes: frozenset[str] = frozenset()  # Nodes whose declarations hide nothing.


class Mention(bytes):
    """A dotted name that a rewrite found in text that has no nodes, such as a macro. A use, and no token."""


class Scan(NamedTuple):
    """A use is a dotted name; `.name` is a member of the own class, and `..name` of one that it inherits."""

    hash: str
    reads: list[str]
    calls: list[str]


def kinds(names: str, *more: str) -> frozenset[str]:
    """Node types, with blanks between them."""
    return frozenset((*names.split(), *more))


def scan(parts: Sequence[Part], syntax: Syntax, *, skip: Container[int] = (), receiver: str = "") -> Scan:
    """Hash `parts`, leaving out the nodes whose ids are in `skip`. A first check spends half its time here."""
    uses = _Uses(syntax, receiver)
    drop, transparent, rewrites, names = syntax.drop, syntax.transparent, syntax.rewrites, syntax.names
    watched = {*syntax.members, *syntax.calls, *syntax.roles, *syntax.scopes, *syntax.class_scopes}
    tokens: list[bytes] = []
    rewritten_at = 0
    # A stack of our own: generated code nests deeper than Python may recurse. Each entry is the rest of a
    # node's parts, their role, the exceptions to it by id, their scope's end, and whether `_CLOSE` follows.
    stack: list[tuple[Iterator[Part], int, dict[int, int] | None, int, bool]] = []
    siblings, usual, special, scope_end, closes = iter(parts), READS, None, 0, False
    while True:
        for node in siblings:
            if isinstance(node, bytes):
                if type(node) is Mention and node:
                    uses.mention(node.decode(errors="replace"), rewritten_at)
                else:
                    tokens.append(node)
                continue
            kind = node.type
            if kind in drop or (skip and node.id in skip):
                continue
            role = special.get(node.id, usual) if special else usual
            if kind in names and role != IGNORED:
                if role != _OWNER:
                    uses.name(node, role, scope_end)
                role = IGNORED
            if kind in rewrites and node.is_named:
                inside, rewritten_at, opens = rewrites[kind](node), node.start_byte, False
            elif not node.child_count:
                tokens.append(node.text or b"")
                continue
            else:
                inside = node.children
                if opens := kind not in transparent:
                    tokens.append(b"\x01" + kind.encode())
            stack.append((siblings, usual, special, scope_end, closes))
            siblings, special, closes = iter(inside), None, opens
            usual = READS if role == BINDS and kind not in syntax.patterns else role
            if usual != IGNORED and kind in watched:
                usual, special, scope_end = uses.enter(node, kind, usual, scope_end)
            break
        else:
            if closes:
                tokens.append(_CLOSE)
            if not stack:
                return Scan(digest(b"\0".join(tokens), 16), sorted(uses.reads), sorted(uses.calls))
            siblings, usual, special, scope_end, closes = stack.pop()


class _Uses:
    """Collects the names that code takes from outside itself. Nodes must arrive in source order."""

    def __init__(self, syntax: Syntax, receiver: str) -> None:
        self.reads: set[str] = set()
        self.calls: set[str] = set()
        self._syntax = syntax
        self._selves = syntax.selves | {receiver}
        self._locals: dict[str, range] = {}
        self._declared_at = 0
        self._callee: tuple[Node | None, list[str]] = None, []

    def name(self, node: Node, role: int, scope_end: int) -> None:
        name = (node.text or b"").decode("utf-8", "replace")
        if role == OUTER:
            self._record(self.reads, [name], node, role)
        elif node.start_byte in self._locals.get(name, ()):
            return
        elif role == BINDS:
            self._locals[name] = range(max(self._declared_at, node.start_byte), scope_end)
        elif name and name not in self._selves:
            self.reads.add(name)

    def mention(self, dotted: str, position: int) -> None:
        if position not in self._locals.get(dotted.partition(".")[0], ()):
            self.reads.add(dotted)
            self.calls.add(dotted)

    def enter(self, node: Node, kind: str, role: int, scope_end: int) -> tuple[int, dict[int, int], int]:
        """Note what `node` uses. Returns its parts' role, the exceptions to that, and their scope's end."""
        syntax = self._syntax
        if kind in syntax.scopes:
            scope_end = node.end_byte
        elif kind in syntax.class_scopes:
            scope_end = 0
        if kind in syntax.calls:
            callee = syntax.calls[kind](node)
            self._callee = callee, self._chain(callee)
            self._record(self.calls, self._callee[1], node, role)
        special: dict[int, int] = {}
        if kind in syntax.members:
            owner, member = syntax.members[kind](node)
            if not (is_noted := role == _OWNER):
                chain = self._callee[1] if node == self._callee[0] else self._chain(node)
                self._record(self.reads, chain, node, role)
                is_noted = bool(chain)
            if owner and is_noted:
                special[owner.id] = _OWNER
            if member:
                special[member.id] = IGNORED
        role = READS if role == _OWNER else role
        for name, given in syntax.roles[kind].items() if kind in syntax.roles else ():
            if given == BINDS:  # In `x := x + 1`, the second `x` is still the outer one.
                value = node.child_by_field_name("right") or node.child_by_field_name("value")
                self._declared_at = value.end_byte if value else 0
            if not name:
                role = given
            else:
                for part in node.children_by_field_name(name):
                    special[part.id] = given
        return role, special, scope_end

    def _chain(self, node: Node | None) -> list[str]:
        """`a.b.c` as its three names; nothing for what does not start with a name."""
        syntax = self._syntax
        chain: list[str] = []
        while node and len(chain) < _LONGEST_CHAIN:
            if (kind := node.type) in syntax.members:
                node, member = syntax.members[kind](node)
                chain.insert(0, text(member))
                if node is None:
                    return chain
            elif node.end_byte - node.start_byte < 10 and node.text in syntax.supers:
                return [".", *chain] if chain else []
            elif kind in syntax.names:
                return [text(node), *chain]
            else:
                node = first_operand(node) if kind in syntax.transparent else None
        return []

    def _record(self, uses: set[str], chain: list[str], node: Node, role: int) -> None:
        if not chain or not all(chain):  # The parser makes up empty names where some are missing.
            return
        dotted = ".".join(chain)
        if chain[0] in self._selves:
            if len(chain) > 1:
                uses.add(dotted[len(chain[0]) :])
        elif role == OUTER:
            uses.update((dotted, f".{dotted}"))
        elif node.start_byte not in self._locals.get(chain[0], ()):
            uses.add(dotted)


def nest(kind: str, parts: Iterable[Part]) -> list[Part]:
    """`parts` as the children of a node of type `kind`."""
    return [b"\x01" + kind.encode(), *parts, _CLOSE]


def renamed(kind: str) -> Rewrite:
    return lambda node: nest(kind, node.children)


def verbatim(node: Node) -> list[Part]:
    """A literal's exact bytes."""
    return nest(node.type, [raw(node)])


def with_punctuation(node: Node) -> list[Part]:
    """Keeps the tokens that `drop` would take, for the nodes where they carry meaning."""
    return nest(node.type, [child if child.is_named else raw(child) for child in node.children])


def split_at(node: Node, kinds: Container[str]) -> list[Part]:
    """A literal's exact bytes, around the children that are code. Leaves alone would miss some of them."""
    source, start, done = raw(node), node.start_byte, 0
    parts: list[Part] = []
    for child in node.children:
        if child.type in kinds:
            parts += [source[done : child.start_byte - start], child]
            done = child.end_byte - start
    return [*parts, source[done:]]


def flatten(node: Node, joins: Callable[[Node], bool]) -> list[Node]:
    """The operands of a chain such as `a | b | c`, however it is nested."""
    found, stack = [], [node]
    while stack:
        if joins(part := stack.pop()):
            stack += [child for child in reversed(part.named_children) if not child.is_extra]
        else:
            found.append(part)
    return found


def number(node: Node) -> list[Part]:
    """One spelling for `1.50`, `1.5` and `1.5E+0`. Only the node's type tells `1.0` from `1`."""
    spelled = raw(node).lower()
    if match := re.fullmatch(rb"([\d_]*)(?:\.([\d_]*))?(?:e\+?(-?)0*(\d+))?([a-z]*)", spelled):
        whole, fraction, sign, exponent, suffix = match.groups(b"")
        spelled = b"%s.%se%s%s %s" % (whole or b"0", fraction.rstrip(b"0"), sign, exponent or b"0", suffix)
    return nest(node.type, [spelled])


def plain_quotes(content: bytes) -> bytes:
    """A string's content without the escapes that depend on which quote encloses it."""
    if b"\\" not in content:
        return content
    return re.sub(rb"""\\(['"])|(\\.)""", rb"\1\2", content, flags=re.DOTALL)
