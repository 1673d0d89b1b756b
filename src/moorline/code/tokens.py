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

# A node is hashed as OPEN with its type, then its children, then CLOSE.
OPEN, CLOSE = b"\x01", b"\x02"
_MAX_CHAIN = 8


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


class UnparsedName(bytes):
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
    """Hash `parts` and list the names that they use. Nodes whose ids are in `skip` are left out."""
    uses = _Uses(syntax, receiver)
    tokens = _tokens(parts, syntax, skip, uses, READS)
    return Scan(_hash(tokens), sorted(uses.reads), sorted(uses.calls))


def token_hash(parts: Sequence[Part], syntax: Syntax) -> str:
    """Return the hash that `scan` would, without the work of finding the names."""
    return _hash(tokenize(parts, syntax))


def tokenize(parts: Sequence[Part], syntax: Syntax) -> list[bytes]:
    """Return the tokens that `scan` would hash."""
    return _tokens(parts, syntax, (), _Uses(syntax, ""), IGNORED)


def _hash(tokens: list[bytes]) -> str:
    return digest(b"\0".join(tokens), 16)


def _tokens(
    parts: Sequence[Part], syntax: Syntax, skip: Container[int], uses: "_Uses", outer_role: int
) -> list[bytes]:
    """Walk the nodes in source order. A first check spends half its time here, so the state is in locals."""
    drop, transparent, rewrites, names = syntax.drop, syntax.transparent, syntax.rewrites, syntax.names
    watched = {*syntax.members, *syntax.calls, *syntax.roles, *syntax.scopes, *syntax.class_scopes}
    tokens: list[bytes] = []
    rewritten_at = 0
    # The state of the node whose parts are being walked:
    siblings = iter(parts)  # The parts that are left.
    usual_role = outer_role  # The role of a name among them.
    role_by_id: dict[int, int] | None = None  # The exceptions to that role.
    scope_end = 0  # The byte at which a local that they declare ends.
    needs_close = False
    # The same for each node around it. Generated code nests deeper than Python may recurse.
    stack: list[tuple[Iterator[Part], int, dict[int, int] | None, int, bool]] = []
    while True:
        for node in siblings:
            if isinstance(node, bytes):
                if type(node) is UnparsedName and node:
                    uses.mention(node.decode(errors="replace"), rewritten_at)
                else:
                    tokens.append(node)
                continue
            kind = node.type
            if kind in drop or (skip and node.id in skip):
                continue
            role = role_by_id.get(node.id, usual_role) if role_by_id else usual_role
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
                inside, opens = node.children, kind not in transparent
                if opens:
                    tokens.append(OPEN + kind.encode())
            stack.append((siblings, usual_role, role_by_id, scope_end, needs_close))
            siblings, role_by_id, needs_close = iter(inside), None, opens
            usual_role = READS if role == BINDS and kind not in syntax.patterns else role
            if usual_role != IGNORED and kind in watched:
                usual_role, role_by_id, scope_end = uses.enter(node, kind, usual_role, scope_end)
            break
        else:
            if needs_close:
                tokens.append(CLOSE)
            if not stack:
                return tokens
            siblings, usual_role, role_by_id, scope_end, needs_close = stack.pop()


class _Uses:
    """Collects the names that code takes from outside itself. Nodes must arrive in source order."""

    def __init__(self, syntax: Syntax, receiver: str) -> None:
        self.reads: set[str] = set()
        self.calls: set[str] = set()
        self._syntax = syntax
        self._selves = syntax.selves | {receiver}
        self._locals: dict[str, range] = {}
        self._declared_at = 0
        self._callee: Node | None = None
        self._callee_chain: list[str] = []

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
            self._callee = syntax.calls[kind](node)
            self._callee_chain = self._chain(self._callee)
            self._record(self.calls, self._callee_chain, node, role)
        role_by_id: dict[int, int] = {}
        if kind in syntax.members:
            owner, member = syntax.members[kind](node)
            is_noted = role == _OWNER
            if not is_noted:
                chain = self._callee_chain if node == self._callee else self._chain(node)
                self._record(self.reads, chain, node, role)
                is_noted = bool(chain)
            if owner and is_noted:
                role_by_id[owner.id] = _OWNER
            if member:
                role_by_id[member.id] = IGNORED
        role = READS if role == _OWNER else role
        for name, given in syntax.roles[kind].items() if kind in syntax.roles else ():
            if given == BINDS:  # In `x := x + 1`, the second `x` is still the outer one.
                value = node.child_by_field_name("right") or node.child_by_field_name("value")
                self._declared_at = value.end_byte if value else 0
            if not name:
                role = given
            else:
                for part in node.children_by_field_name(name):
                    role_by_id[part.id] = given
        return role, role_by_id, scope_end

    def _chain(self, node: Node | None) -> list[str]:
        """Split `a.b.c` into its three names. The list is empty if the node does not start with a name."""
        syntax = self._syntax
        chain: list[str] = []
        while node and len(chain) < _MAX_CHAIN:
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
    """Return `parts` as the children of a node of type `kind`."""
    return [OPEN + kind.encode(), *parts, CLOSE]


def renamed(kind: str) -> Rewrite:
    return lambda node: nest(kind, node.children)


def verbatim(node: Node) -> list[Part]:
    """Return a literal's exact bytes."""
    return nest(node.type, [raw(node)])


def with_punctuation(node: Node) -> list[Part]:
    """Keep the tokens that `drop` would take, for the nodes where they carry meaning."""
    return nest(node.type, [child if child.is_named else raw(child) for child in node.children])


def split_at(node: Node, kinds: Container[str]) -> list[Part]:
    """Return a literal's exact bytes around the children that are code. Its leaves would miss some bytes."""
    source, start, done = raw(node), node.start_byte, 0
    parts: list[Part] = []
    for child in node.children:
        if child.type in kinds:
            parts += [source[done : child.start_byte - start], child]
            done = child.end_byte - start
    return [*parts, source[done:]]


def flatten(node: Node, joins: Callable[[Node], bool]) -> list[Node]:
    """Return the operands of a chain such as `a | b | c`, however it is nested."""
    found, stack = [], [node]
    while stack:
        if joins(part := stack.pop()):
            stack += [child for child in reversed(part.named_children) if not child.is_extra]
        else:
            found.append(part)
    return found


def number(node: Node) -> list[Part]:
    """Give one spelling to `1.50`, `1.5` and `1.5E+0`. Only the node's type tells `1.0` from `1`."""
    spelled = raw(node).lower()
    if match := re.fullmatch(rb"([\d_]*)(?:\.([\d_]*))?(?:e\+?(-?)0*(\d+))?([a-z]*)", spelled):
        whole, fraction, sign, exponent, suffix = match.groups(b"")
        spelled = b"%s.%se%s%s %s" % (whole or b"0", fraction.rstrip(b"0"), sign, exponent or b"0", suffix)
    return nest(node.type, [spelled])


def plain_quotes(content: bytes) -> bytes:
    """Return a string's content without the escapes that depend on which quote encloses it."""
    if b"\\" not in content:
        return content
    return re.sub(rb"""\\(['"])|(\\.)""", rb"\1\2", content, flags=re.DOTALL)
