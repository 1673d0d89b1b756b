"""A function's shape: the tokens of its body, with its variables blanked."""

import re
from collections.abc import Iterator
from itertools import pairwise, zip_longest
from typing import NamedTuple

from moorline.code.index import CodeView
from moorline.code.language import language_name

_FEWEST_TOKENS = 30  # Shorter functions are alike by chance.
_MAX_TOKENS = 2000  # Only so many are compared.
_MINIFIED_LINE = 2000

_HASH_COMMENTS = ("python", "ruby", "shell")
_STRING = r'''"""(?s:.*?)"""|\'\'\'(?s:.*?)\'\'\'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`'''
# A Rust string may span lines, and `'a` is a lifetime.
_RUST_STRING = r""""(?s:\\.|[^"\\])*"|'(?:\\.|[^'\\])'"""
_RUST_TEST = r"#\[(?:\w+::)?test\b"
_BEFORE_MEMBER = (".", "->")
_KEYWORDS = frozenset(
    """
    and as assert async await break case catch const continue def default defer del do elif else elsif end
    except false finally fn for func function go if in instanceof is lambda let loop match new nil not null
    or pass raise range rescue return self switch this throw true try typeof unless until val var when while
    with yield
    """.split()  # noqa: SIM905
)


class Function(NamedTuple):
    path: str
    name: str
    line: int
    shape: list[str]


def functions_in(view: CodeView, path: str) -> Iterator[Function]:
    """Those that are worth comparing. Of overloads, the longest."""
    lines = (view.text(path) or "").split("\n")
    if max(map(len, lines)) > _MINIFIED_LINE:
        return
    language = language_name(path)
    comment = r"#.*" if language in _HASH_COMMENTS else r"//.*|/\*(?s:.*?)\*/"
    token = re.compile(rf"{comment}|({_RUST_STRING if language == 'rust' else _STRING}|\w+|->|[^\s;$])")
    symbols = sorted(view.symbols(path), key=lambda symbol: symbol.start)
    for symbol, following in zip_longest(symbols, symbols[1:]):
        if symbol.kind not in ("function", "method"):
            continue
        text = "\n".join(lines[symbol.start - 1 : symbol.end])
        if following and symbol.start < following.start < symbol.end:
            text = view.text(path, symbol.name) or ""  # Others lie between its declaration and its body.
        if language == "rust" and (symbol.name.startswith("tests.") or re.search(_RUST_TEST, text)):
            continue
        tokens, name = list(filter(None, token.findall(text))), symbol.name.rpartition(".")[2]
        starts = _definitions(tokens, name, language)
        shape = max((_shape(tokens[a:b], name, language) for a, b in pairwise([*starts, None])), key=len)
        # One that only passes its arguments on has nothing to share.
        only_forwards = shape.count("(") == 1 and not {"if", "for", "while", "?"}.intersection(shape)
        if len(shape) >= _FEWEST_TOKENS and not only_forwards:
            yield Function(path, symbol.name, symbol.start, shape[:_MAX_TOKENS])


def _definitions(tokens: list[str], name: str, language: str | None) -> list[int]:
    """Where the name stands in each definition of it."""
    depth, found = 0, []
    for position, (previous, token) in enumerate(pairwise(["", *tokens])):
        depth += (token in "({") - (token in ")}")
        if token == name and (previous == "def" if language in ("python", "ruby") else not depth):
            found.append(position)
    return found or [tokens.index(name) if name in tokens else 0]


def _body_start(tokens: list[str], language: str | None) -> int:
    """After the name, the parameters and the return type. A mere signature has no body."""
    if language == "ruby":
        return tokens.index(")") + 1 if tokens[1:2] == ["("] and ")" in tokens else 1
    depth, has_parameters = 0, False
    for position, token in enumerate(tokens):
        opens = token == ":" if language == "python" else token == "{" or (has_parameters and token == "=")
        if opens and not depth:
            return position
        depth += (token in "([") - (token in ")]")
        has_parameters = has_parameters or token == ")"
    return len(tokens) if has_parameters else 1


def _shape(tokens: list[str], name: str, language: str | None) -> list[str]:
    """What it calls, its members, types and literals are kept."""
    triples = list(zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False))
    # A variable stays one where it is called, and so does an inner function.
    variables = {name} | {
        token
        for previous, token, following in triples
        if previous in ("def", "function", "const")
        or (previous not in _BEFORE_MEMBER and following != "(" and not token[0].isupper())
    }
    shape = []
    for previous, token, _ in triples[_body_start(tokens, language) :]:
        if token[0] in "\"'`":
            is_docstring = len(token) > 5 and token[:3] == token[0] * 3 and previous in (":", "r")
            shape += [] if is_docstring else [re.sub(r"\{\w+", "{", token.replace("'", '"'))]
        elif token.isidentifier() and token not in _KEYWORDS:
            shape.append("_" if token in variables and previous not in _BEFORE_MEMBER else token)
        elif token != ",":
            shape.append(token)
    return shape
