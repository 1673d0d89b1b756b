"""Reduces a function to its shape: the tokens of its body, with its variables blanked.

Two functions that differ only in their names, comments and layout have the same shape.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moorline.code.index import CodeView
from moorline.code.language import Definition, language_name, load_language
from moorline.code.nodes import Node, raw
from moorline.code.parsing import Parsed
from moorline.code.snapshot import MAX_PARSED_BYTES

_MIN_TOKENS = 30  # Shorter functions are alike by chance.
_MAX_TOKENS = 2000  # Only so many are compared.
_MINIFIED_LINE_CHARS = 2000
_BLANK = "_"

_RUST_TEST = re.compile(rb"#\[(?:\w+::)?test\b")
_STRING_NODE = re.compile(r"(?<!concatenated_)string(?:_literal)?$|^(?:char|character|rune)_literal$")
_NAME_NODE = re.compile(r"identifier$|^(?:variable_)?name$")
_IGNORED_TOKENS = ("", ";", "$")
_BEFORE_MEMBER = (".", "->", "?.", "&.", "?->")
_BEFORE_LOCAL_FUNCTION = ("def", "function", "const")
_BRANCHES = frozenset({"if", "for", "while", "?"})


class FunctionShape(NamedTuple):
    path: str
    name: str
    line: int
    shape: list[str]


class _ShapeToken(NamedTuple):
    text: str
    is_name: bool
    in_body: bool


def functions_in(view: CodeView, path: str) -> Iterator[FunctionShape]:
    """Yield the functions that are worth comparing. Of several overloads, the longest is taken."""
    language = language_name(path)
    source = (view.text(path) or "").encode()
    is_minified = max(map(len, source.split(b"\n"))) > _MINIFIED_LINE_CHARS
    if language is None or is_minified or len(source) > MAX_PARSED_BYTES:
        return
    rules = load_language(language)
    parsed = Parsed(rules.extract(source) if rules.extract else source, rules)
    for name, occurrences in parsed.occurrences.items():
        definitions = [found.definition for found in occurrences if found.kind in ("function", "method")]
        if not definitions or (language == "rust" and _is_rust_test(name, definitions)):
            continue
        shape = max((_shape(definition) for definition in definitions), key=len)
        # A function that only passes its arguments on has nothing to share.
        only_forwards = shape.count("(") == 1 and _BRANCHES.isdisjoint(shape)
        if len(shape) >= _MIN_TOKENS and not only_forwards:
            line = parsed.line_number(definitions[0].nodes[0].start_point.row)
            yield FunctionShape(path, name, line, shape[:_MAX_TOKENS])


def _is_rust_test(name: str, definitions: Sequence[Definition]) -> bool:
    nodes = (node for definition in definitions for node in definition.nodes)
    return name.startswith("tests.") or any(_RUST_TEST.search(raw(node)) for node in nodes)


def _shape(definition: Definition) -> list[str]:
    """Blank the variables. Called functions, members, types and literals are kept."""
    tokens = list(_tokens(definition))
    texts = ["", *(token.text for token in tokens), ""]
    with_neighbours = list(zip(texts, tokens, texts[2:], strict=False))
    # Once a name is known to be a variable, it is blanked even where it is called.
    variables = {definition.name.rpartition(".")[2]}
    for previous, token, following in with_neighbours:
        if token.is_name and _looks_like_variable(previous, token.text, following):
            variables.add(token.text)
    shape = []
    for previous, token, _ in with_neighbours:
        if token.in_body and token.text != ",":
            is_variable = token.is_name and token.text in variables and previous not in _BEFORE_MEMBER
            shape.append(_BLANK if is_variable else token.text)
    return shape


def _looks_like_variable(previous: str, name: str, following: str) -> bool:
    if previous in _BEFORE_LOCAL_FUNCTION:
        return True
    return previous not in _BEFORE_MEMBER and following != "(" and not name[0].isupper() and name != "self"


def _tokens(definition: Definition) -> Iterator[_ShapeToken]:
    """Yield the leaves of the syntax tree, without comments. A string is one token."""
    if definition.body is None:  # A mere signature.
        return
    body_start = definition.body.start_byte
    pending = list(reversed(definition.nodes))
    while pending:
        node = pending.pop()
        in_body = node.start_byte >= body_start
        if "comment" in node.type:
            continue
        if node.is_named and _STRING_NODE.search(node.type):
            if not _is_docstring(node):
                yield _ShapeToken(_string_shape(node), is_name=False, in_body=in_body)
        elif node.child_count:
            pending.extend(reversed(node.children))
        else:
            text = raw(node).decode(errors="replace").strip()
            if text not in _IGNORED_TOKENS:
                yield _ShapeToken(text, is_name=bool(_NAME_NODE.search(node.type)), in_body=in_body)


def _is_docstring(node: Node) -> bool:
    return node.parent is not None and node.parent.type == "expression_statement"


def _string_shape(node: Node) -> str:
    """Drop a string's prefix, its style of quotes, and the variables that it interpolates."""
    text = raw(node).decode(errors="replace").replace("'", '"')
    return '"' + re.sub(r"\{\w+", "{", re.sub(r'^\w*["`]', "", text))
