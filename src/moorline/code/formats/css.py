"""CSS, SCSS and Less: selectors, variables, and named at-rules such as `@keyframes` and `@mixin`."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from moorline.code.formats.reading import (
    MAX_DEPTH,
    QUOTED,
    Declaration,
    Format,
    Token,
    double_quoted,
    found_in,
    head_and_body,
    lexer,
    statements,
    without_trailing_commas,
)
from moorline.code.language import declarative

_COMMENT = r" /\*(?:[^*]|\*(?!/))*+(?:\*/)? | (?<!:)//[^\n]* "
_NUMBER = r"[-+]?(?:\d++(?:\.\d*+)?|\.\d++)(?:[a-zA-Z]++|%)?(?![\w-])"
_WORD = r" url\([^'\"()]*+\) | [\#@]\{[^{}]*+\} | [\#$@]?(?:[\w-]|\\.)+ "
_NAMED_AT_RULE = re.compile(r"@(?:(?:-\w+-)?keyframes|mixin|function|property|utility) ([^ (]+)")
# A custom property in `var()`, a variable of SCSS or Less, or an included mixin.
_VARIABLE = r"(--[\w-]+|[$@][\w-]+|(?<=@include )[\w-]+)"
_MAX_SELECTORS = 64
_lex = lexer(_COMMENT, rf"{QUOTED} | {_NUMBER} | {_WORD}")


def _tokens(text: str) -> list[Token]:
    """Join what stands before each `{` into one token, since a blank counts in a selector and nowhere else."""
    tokens: list[Token] = []
    start = 0
    for token in without_trailing_commas(_lex(text)):
        if token.text == "{" and tokens[start:]:
            first, last = tokens[start], tokens[-1]
            tokens[start:] = [
                Token(_selector(tokens[start:]), first.line, last.last_line, follows_blank=True)
            ]
        tokens.append(token)
        if token.text in ("{", "}", ";"):
            start = len(tokens)
    return tokens


def _selector(tokens: Sequence[Token]) -> str:
    spelled = "".join(
        (" " if token.follows_blank else "") + double_quoted(token.text) for token in tokens
    ).strip()
    spelled = re.sub(r" ?([>+~]) ?(?!=)", r" \1 ", spelled)
    spelled = re.sub(r"(?<=[(\[]) | (?=[)\],])", "", re.sub(r", ?", ", ", spelled))
    spelled = re.sub(r"""\[([\w-]+) ?([~|^$*]?=) ?([\w-]+)\]""", r'[\1\2"\3"]', spelled)
    if spelled.startswith("@"):
        spelled = re.sub(r" ?([:(/]) ?", r"\1", spelled)
    return spelled.strip()


def _spelling(text: str) -> str:
    """Formatters add a last `;` and a leading zero, drop trailing zeros, and write colours in lower case."""
    if text.startswith("#{") and text.endswith("}"):  # An interpolation of SCSS, which may be wrapped.
        return " ".join(["#{", *(_spelling(token.text) for token in _lex(text[2:]))])
    number = re.fullmatch(r"([-+]?)(\d*+)\.?(\d*+)([a-zA-Z%]*)", text)
    if number:
        sign, whole, fraction, unit = number.groups()
        if whole or fraction:
            return f"{sign}{whole or 0}.{fraction.rstrip('0')}{unit.lower()}"
    if re.fullmatch(r"#[0-9a-fA-F]{3,8}", text):
        return text.lower()
    return "" if text == ";" else double_quoted(text)


def _declarations(
    tokens: Sequence[Token], parents: Sequence[str] = (), context: Sequence[Token] = ()
) -> Iterator[Declaration]:
    for statement in statements(tokens, ends=(";", "}")):
        first = statement[0].text
        reads = found_in(statement, _VARIABLE)
        if [token.text for token in statement[1:2]] != ["{"]:
            if first.startswith(("--", "$", "@")) and [token.text for token in statement[1:2]] == [":"]:
                yield Declaration(first, statement, reads, context)
            continue
        if at_rule := _NAMED_AT_RULE.match(first):
            yield Declaration(at_rule[1], statement, reads, context)
            continue
        # An at-rule such as `@media` only says when the rules inside it apply.
        selectors = parents if first.startswith("@") else _nested(parents, first)
        for selector in () if first.startswith("@") else selectors:
            yield Declaration(selector, statement, reads, context)
        if len(context) < MAX_DEPTH:
            yield from _declarations(head_and_body(statement)[1], selectors, [*context, statement[0]])


def _nested(parents: Sequence[str], selector_list: str) -> list[str]:
    """Spell out each selector of a list under each of the selectors around it."""
    own = [
        "".join(" " * token.follows_blank + token.text for token in selector).strip(" ,")
        for selector in statements(_lex(selector_list), ends=",")
    ]
    if not parents:
        return own
    joined = (
        inner.replace("&", parent) if "&" in inner else f"{parent} {inner}"
        for parent in parents
        for inner in own
    )
    return list(islice(joined, _MAX_SELECTORS))


FORMAT = Format(_tokens, _declarations, _spelling)
LANGUAGE = declarative(FORMAT)
