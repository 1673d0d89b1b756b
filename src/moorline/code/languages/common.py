"""Rules that several languages spell alike."""

import re
from collections.abc import Callable, Container, Iterable, Iterator

from moorline.code.language import Definition, Preceding
from moorline.code.nodes import Node, field_text, operands, raw, text
from moorline.code.tokens import Part, Rewrite, UnparsedName, nest

COMMENT = rb"//[^\n]*|/\*.*?(?:\*/|\Z)"
_TOKEN = (
    rb"""\w*"(?:[^"\\]|\\.)*+"|\w*'(?:[^'\\]|\\.)*+'|\.?\d(?:[eEpP][-+]|[\w.'])*|[\w\x80-\xff]+"""
    rb"|\.\.\.|<<=|>>=|<=>|->\*?|\+\+|--|<<|>>|&&|\|\||##|::|[-+*/%&|^<>=!]=|\S"
)
# Those of C++ and C#. An interpolated string that holds further ones takes the rest of its line.
_RAW_STRING = (
    rb"""\w*R"(?P<mark>[^(\s]*)\(.*?\)(?P=mark)"|\$*(?P<quotes>"{3,}).*?(?P=quotes)"""
    rb"""|\$?@\$?"(?:[^"]|"")*+"|\$"(?:[^"\\{]|\\.|\{[^"{}]*\})*+"|\$"[^\n]*"""
)


def type_name(node: Node | None) -> str:
    """`a.B` of `a::B<T>` or `a.B(x)`."""
    return ".".join(re.findall(r"[\w$]+", re.split(r"[<(]", text(node), maxsplit=1)[0]))


def function(node: Node, _: Preceding) -> list[Definition]:
    return [Definition(field_text(node, "name"), "function", (node,), node.child_by_field_name("body"))]


def enumerators(prefix: str, entries: Iterable[tuple[str, list[Node]]]) -> Iterator[Definition]:
    """An entry with no value of its own counts on from the last that has one."""
    base: list[Node] = []
    distance = 0
    for name, nodes in entries:
        if value := nodes[-1].child_by_field_name("value"):
            base, distance = [value], 0
        yield Definition(prefix + name, "constant", nodes, value=base or nodes, ordinal=distance)
        distance += 1


def header_around(node: Node, is_extension: Callable[[Node], bool]) -> list[Node]:
    """The header of the extension whose body holds `node`."""
    body = node.parent
    outer = body and body.parent
    return [part for part in outer.children if part != body] if outer and is_extension(outer) else []


def last_before(node: Node, is_wanted: Callable[[Node], bool]) -> Node | None:
    """The nearest such node among the earlier siblings."""
    siblings = node.parent.named_children if node.parent else []
    earlier = (other for other in reversed(siblings) if other.start_byte < node.start_byte)
    return next(filter(is_wanted, earlier), None)


def parameters_in_header(node: Node) -> list[Part]:
    """Parameters that are also fields stay in their class's header, which leaves members out."""
    return nest(node.type, [part for entry in operands(node) for part in nest("parameter", entry.children)])


def unless_empty(optional: str) -> Rewrite:
    """`new A` is `new A()`."""
    return lambda node: nest(node.type, [p for p in node.children if p.type != optional or operands(p)])


def margin(node: Node) -> bytes:
    """A line end and the indentation of a string's last line, which the compiler takes off every line."""
    last = raw(node).rpartition(b"\n")[2]
    return b"\n" + last[: len(last) - len(last.lstrip())]


def redundant_in(parents: Container[str]) -> Rewrite:
    """Drops parentheses only around a whole operand of `parents`.

    Elsewhere the tree cannot be trusted to show what they do: macros and user-defined operators have a say.
    """

    def rewrite(node: Node) -> list[Part]:
        inner = [part for part in node.named_children if "comment" not in part.type]
        if len(inner) == 1 and node.parent and node.parent.type in parents:
            return list(inner)
        return nest(node.type, node.children)

    return rewrite


def mentions(pattern: bytes, source: bytes) -> list[Part]:
    return [UnparsedName(name) for name in re.findall(pattern, source)]


def directive_tokens(node: Node) -> list[Part]:
    """The tokens of a line for the preprocessor, which grammars leave as plain text."""
    tokens = re.findall(rb"(?s)%s|(%s)" % (COMMENT, _TOKEN), raw(node).replace(b"\\\n", b""))
    names = [UnparsedName(token) for token in tokens if re.fullmatch(rb"[A-Za-z_]\w*", token)]
    return [*filter(None, tokens), *names]


def lex(source: bytes) -> list[bytes]:
    """The tokens of C, C++ or C#, with the end of each directive."""
    tokens: list[bytes] = []
    in_directive = False
    for match in re.finditer(rb"(?s)%s|\\\n|(\n|%s|%s)" % (COMMENT, _RAW_STRING, _TOKEN), source):
        token = match[1]
        if token == b"\n":
            if in_directive:
                tokens.append(token)
            in_directive = False
        elif token and token[:1] == b'"' and tokens and _is_joinable(tokens[-1]):
            tokens[-1] = tokens[-1][:-1] + token[1:]  # Formatters split a long string into several.
        elif token:
            # Whether a blank follows a macro's name decides whether it has parameters.
            is_open = in_directive and tokens[-1] == b"define" and source.startswith(b"(", match.end())
            tokens.append(token + b"(" if is_open else token)
            in_directive = in_directive or token == b"#"
    return tokens


def _is_joinable(token: bytes) -> bool:
    r"""`"\1" "2"` is not `"\12"`."""
    return len(token) > 1 and token[:1] == b'"' and not re.search(rb'\\(?:x\w+|\d+)"\Z', token[-12:])
