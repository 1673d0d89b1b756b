"""Cuts a definition into statements, in every language, from the same tokens that its fingerprint hashes."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moorline.code.claims import node_types
from moorline.code.claims.locals import declared_names
from moorline.code.nodes import Node, first_operand, operands, raw, text
from moorline.code.parsing import Parsed
from moorline.code.tokens import CLOSE, OPEN, Part, UnparsedName, kinds, tokenize

HEADER, PARAMETER, STATEMENT, ALTERNATIVE = "header", "parameter", "statement", "alternative"
MAX_STATEMENTS = 300
_MAX_SOURCE_BYTES = 400
_MIN_TABLE_ROWS = 4

# An assertion is not among these: it states what is already taken to be true.
_LEAVES_FUNCTION = {"return", "raise", "throw", "goto"}
_CALLS_THAT_LEAVE = kinds(
    "exit _exit abort die panic bail Exit Fatal Fatalf Fatalln Panic Panicf Panicln fatalError"
)
# By grammar, the ways out whose names are ordinary words in other languages.
_OWN_WAYS_OUT = {"ruby": kinds("fail"), "rust": kinds("todo unimplemented unreachable ensure")}
# Which of these declares a local says nothing about what the code computes.
_DECLARING_WORDS = {"var", "let", "const", "val", "final"}
_CAST_FUNCTIONS = (b"cast", b"t.cast", b"typing.cast")
BEFORE_A_MEMBER = frozenset([".", "?.", "->", "::", "&."])


class CodeStatement(NamedTuple):
    """One statement without those nested in it. A function's header and each parameter count as one too."""

    role: str
    parent: int  # The position of the statement that it is nested in.
    in_else: bool  # It follows its parent's `else`, in a grammar that has no node for that branch.
    line: int
    source: str  # Its start, as it is written.
    tokens: list[str]
    annotations: list[str]
    variables: list[int]  # The positions in `tokens` of the names that may be variables.
    declares: list[str]
    mentions: list[str]  # Names used inside text that the grammar does not take apart, such as a macro.
    exits: list[int]  # For each way out, the position of the statement that it leaves.


class _Place(NamedTuple):
    """The walk's position in the definition."""

    statement: int
    node_type: str = ""
    function: int = 0
    loop: int = 0
    breakable: int = 0

    def inside(self, node_type: str) -> "_Place":
        """This runs for every node, and `_replace` takes three times as long."""
        return _Place(self.statement, node_type, self.function, self.loop, self.breakable)


class _Frame(NamedTuple):
    parts: Iterator[Part]
    place: _Place
    needs_close: bool


class _Cast(NamedTuple):
    type: Node
    value: Node


def statements_of(parsed: Parsed, name: str) -> list[CodeStatement]:
    """Return a symbol's statements in source order. The first is its header.

    The list is empty if the symbol has a syntax error or more than `MAX_STATEMENTS`.
    """
    occurrences = parsed.occurrences[name]
    if any(map(parsed.broken_text, occurrences)):
        return []
    reader = _StatementReader(parsed, occurrences[-1].definition.nodes)
    for definition in (occurrence.definition for occurrence in occurrences):
        if len(occurrences) > 1 and _is_overload(definition.nodes):
            reader.annotate(0, definition.nodes)
        else:
            ordinal = [] if definition.ordinal is None else [b"%d" % definition.ordinal]
            reader.read([*parsed.surroundings(definition), *ordinal, *definition.nodes])
    return reader.statements if len(reader.statements) <= MAX_STATEMENTS else []


def is_structure(token: str) -> bool:
    """Return True for a token that only opens or closes a node."""
    return token.startswith(("\x01", "\x02"))


def _is_overload(nodes: Sequence[Node]) -> bool:
    """Return True for a signature that exists only for the type checker."""
    last = nodes[-1]
    declared = last.child_by_field_name("declaration") or last
    is_decorated = any(node.type == "decorator" and raw(node).endswith(b"overload") for node in nodes)
    return is_decorated or declared.type in ("function_signature", "method_signature")


class _StatementReader:
    def __init__(self, parsed: Parsed, nodes: Sequence[Node]) -> None:
        self._parsed = parsed
        self._syntax = parsed.language.syntax
        self._is_typescript = "typescript" in parsed.language.grammar
        self._is_rust = "rust" in parsed.language.grammar
        self._is_shell = "bash" in parsed.language.grammar
        own_ways_out = (
            names for grammar, names in _OWN_WAYS_OUT.items() if grammar in parsed.language.grammar
        )
        self._calls_that_leave = _CALLS_THAT_LEAVE.union(*own_ways_out)
        self._annotation_ids: set[int] = set()
        self._label_ids: set[int] = set()
        self._skipped_ids: set[int] = set()
        self._returned_ids: set[int] = set()
        self._parameter_ids: set[int] = set()
        self._row_ids: set[int] = set()
        self.statements: list[CodeStatement] = []
        self._start(HEADER, nodes[0], parent=0)
        # The decorators come first, and the change may be in any of them or in the signature.
        self.statements[0] = self.statements[0]._replace(source=" ".join(map(_start_of, nodes)))

    def annotate(self, position: int, nodes: Sequence[Node]) -> None:
        self.statements[position].annotations.extend(map(_decoded, tokenize(nodes, self._syntax)))

    def read(self, parts: Sequence[Part]) -> None:
        # Generated code nests deeper than Python may recurse.
        stack = [_Frame(iter(parts), _Place(0), needs_close=False)]
        while stack and len(self.statements) <= MAX_STATEMENTS:
            remaining, place, needs_close = stack[-1]
            for part in remaining:
                if isinstance(part, UnparsedName):
                    self.statements[place.statement].mentions.extend(_decoded(part).split("."))
                elif isinstance(part, bytes):
                    self._add_token(part, place)
                elif inner := self._enter(part, place):
                    stack.append(inner)
                    break
            else:
                stack.pop()
                if needs_close:
                    self._add_token(CLOSE, place)

    def _enter(self, node: Node, outer: _Place) -> _Frame | None:
        """Record a node. Returns the frame of its parts, or None if it has none to walk."""
        kind, syntax = node.type, self._syntax
        if kind in syntax.drop or node.id in self._skipped_ids:
            return None
        if not node.is_named and not node.child_count:  # Punctuation, an operator or a keyword.
            self._add_leaf(node, outer)
            return None
        if self._is_annotation(node, outer):
            self.annotate(outer.statement, [node])
            return None
        # Some rewrites flatten a list of parameters, and each is needed whole here.
        is_rewritten = kind in syntax.rewrites and node.is_named and kind not in node_types.PARAMETER_LISTS
        parts = syntax.rewrites[kind](node) if is_rewritten else node.children
        if is_rewritten and not parts:  # A docstring, or a comment.
            return None
        place = self._place_of(node, outer)
        if self._is_rust and _is_borrow(node):
            return _Frame(iter(operands(node)[-1:]), place, needs_close=False)
        self._note_children(node, place)
        is_plain_name = kind in node_types.NAMES and not node.child_count and b"*" not in raw(node)
        if is_plain_name or not parts:
            self._add_leaf(node, place.inside(outer.node_type))
            return None
        if self._is_typescript and kind in node_types.ASSERTIONS:
            value, *types = operands(node)
            self.annotate(place.statement, types)
            return _Frame(iter([value]), place, needs_close=False)
        if kind == "interface_type" and not operands(node):  # Go's `interface{}` is another name for `any`.
            self._add_token(b"any", place)
            return None
        if kind == "call" and (cast := _parts_of_cast(node)):
            self.annotate(place.statement, [cast.type])
            return _Frame(iter([cast.value]), place, needs_close=False)
        if is_rewritten or kind in syntax.transparent:
            return _Frame(iter(parts), place, needs_close=False)
        self._add_token(OPEN + kind.encode(), place)
        return _Frame(iter(parts), place, needs_close=True)

    def _is_annotation(self, node: Node, outer: _Place) -> bool:
        if node.type == "type_arguments" and not self._is_typescript:
            return outer.statement == 0  # In a body, `parse::<u8>()` chooses the code that runs.
        if node.type == "modifier":  # C# has one type of node for visibility, `static` and `async`.
            return raw(node) in (b"public", b"protected", b"internal", b"private")
        return node.is_named and (node.type in node_types.ANNOTATIONS or node.id in self._annotation_ids)

    def _place_of(self, node: Node, outer: _Place) -> _Place:
        """Start a new statement if the node is one, and note the function or loop that it opens."""
        if not node.is_named:
            return outer
        kind = node.type
        place = outer.inside(kind)
        if node.id in self._returned_ids:
            place = place._replace(statement=self._start(STATEMENT, node, outer.statement))
            self.statements[place.statement].tokens.append("return")
        elif role := self._role(node, outer):
            place = place._replace(statement=self._start(role, node, outer.statement))
        if kind in node_types.FUNCTION_BODIES:
            return place._replace(function=place.statement)
        if kind in node_types.LOOPS:
            return place._replace(loop=place.statement, breakable=place.statement)
        return place._replace(breakable=place.statement) if kind in node_types.SWITCHES else place

    def _role(self, node: Node, outer: _Place) -> str:
        kind = node.type
        if kind in node_types.BLOCKS or kind == "function_body" or not outer.node_type:
            return ""
        if kind in node_types.ALTERNATIVES and node.child_count:
            return ALTERNATIVE
        is_parameter = outer.node_type in node_types.PARAMETER_LISTS or kind == "parameter"
        is_parameter = is_parameter or node.id in self._parameter_ids
        if is_parameter and outer.statement == 0:
            return PARAMETER
        if kind == outer.node_type == "token_tree" and raw(node)[:1] in (
            b"[",
            b"{",
        ):  # A list inside a Rust macro.
            return STATEMENT
        if node.id in self._row_ids:
            return STATEMENT
        in_block = outer.node_type in node_types.BLOCKS
        in_branch = outer.node_type in node_types.SHELL_BRANCHES and kind in node_types.SHELL_COMMANDS
        if in_block or kind in node_types.STATEMENTS or kind.endswith("_statement"):
            return STATEMENT
        # A command before `then` is the condition.
        opens_branch = self._is_shell and {"then", "else", ")"} & set(self.statements[outer.statement].tokens)
        return STATEMENT if in_branch and (opens_branch or outer.node_type == "else_clause") else ""

    def _start(self, role: str, node: Node, parent: int) -> int:
        in_else = bool(self.statements) and "else" in self.statements[parent].tokens
        line = self._parsed.line_number(node.start_point.row)
        self.statements.append(
            CodeStatement(role, parent, in_else, line, _start_of(node), [], [], [], [], [], [])
        )
        return len(self.statements) - 1

    def _note_children(self, node: Node, place: _Place) -> None:
        """Find the children that are annotations, labels, rows or declared names, before the walk reaches them."""
        kind = node.type
        for field in node_types.ANNOTATED_FIELDS.get(kind, ()):
            self._annotation_ids.update(part.id for part in node.children_by_field_name(field))
        if kind in node_types.ANNOTATED_BY_CHILD:
            self._annotation_ids.update(part.id for part in node.children if part.type.endswith("_type"))
        if kind == "function_expression":  # The name in `a.b = function b() {}` is only for stack traces.
            self._skipped_ids.update(part.id for part in node.children_by_field_name("name"))
        if kind == "arrow_function":  # `() => x` is short for `() => { return x }`.
            self._parameter_ids.update(part.id for part in node.children_by_field_name("parameter"))
            bodies = node.children_by_field_name("body")
            self._returned_ids.update(body.id for body in bodies if body.type not in node_types.BLOCKS)
        if kind in node_types.COLLECTIONS and _is_table(node):
            self._row_ids.update(row.id for row in operands(node))
        if kind in node_types.LABELLED:
            self._label_ids.add(_first_leaf(node).id)
        if place.statement:
            self.statements[place.statement].declares.extend(declared_names(node))
        if kind == "try_expression" and raw(node).endswith(b"?"):
            self.statements[place.statement].exits.append(place.function)

    def _add_leaf(self, node: Node, place: _Place) -> None:
        statement, token = self.statements[place.statement], text(node)
        is_member = bool(statement.tokens) and statement.tokens[-1] in BEFORE_A_MEMBER
        if node.type in node_types.NAMES and not is_member and node.id not in self._label_ids:
            statement.variables.append(len(statement.tokens))
        if token in _LEAVES_FUNCTION or token in self._calls_that_leave:
            statement.exits.append(place.function if token in _LEAVES_FUNCTION else 0)
        elif token == "break":
            statement.exits.append(place.breakable)
        elif token == "continue" or node.type == "next":
            statement.exits.append(place.loop)
        if token == ":" and not node.is_named and place.node_type in node_types.ANNOTATED_FIELDS:
            return
        if token in _DECLARING_WORDS and not node.is_named:
            return
        if token == "->" and place.node_type in node_types.FUNCTION_BODIES:
            return
        self._add_token(raw(node), place)

    def _add_token(self, token: bytes, place: _Place) -> None:
        """Blocks leave no tokens, so a statement is the same whether or not its body needs braces."""
        is_wrapper = place.node_type in node_types.BLOCKS or place.node_type in node_types.WRAPPERS
        if is_wrapper and (token.startswith((OPEN, CLOSE)) or token in (b"{", b"}")):
            return
        self.statements[place.statement].tokens.append(_decoded(token))


def _is_table(node: Node) -> bool:
    """Return True for a list of several tuples, lists or objects. A claim about one row leaves out the others."""
    rows = operands(node)
    return len(rows) >= _MIN_TABLE_ROWS and all(row.type in node_types.COLLECTIONS for row in rows)


def _is_borrow(node: Node) -> bool:
    """Return True for Rust's `&x` and `*x`. The types decide where they stand, so they change along with those."""
    is_dereference = node.type == "unary_expression" and node.children[0].type == "*"
    return is_dereference or node.type == "reference_expression"


def _parts_of_cast(call: Node) -> _Cast | None:
    """Take apart Python's `typing.cast(T, x)`, which only tells the type checker about `x`."""
    function, arguments = call.child_by_field_name("function"), call.child_by_field_name("arguments")
    if not function or not arguments or raw(function) not in _CAST_FUNCTIONS:
        return None
    parts = operands(arguments)
    return _Cast(*parts) if len(parts) == len(_Cast._fields) else None


def _start_of(node: Node) -> str:
    """Return a statement on one line, up to where a block opens."""
    source = raw(node)[:_MAX_SOURCE_BYTES].decode(errors="replace")
    opening = re.split(r"(?:(?<=[)\w>])(?<!return) \{|(?<=\))\{|:)[ \t]*\n", source, maxsplit=1)[0]
    return " ".join(opening.split()).rstrip(";,")


def _first_leaf(node: Node) -> Node:
    while inner := first_operand(node):
        node = inner
    return node


def _decoded(token: bytes) -> str:
    return token.decode(errors="backslashreplace")
