"""SQL, in any dialect. A table, view, index, routine or type covers each statement that creates or alters it."""

import re
from collections.abc import Iterator

from moorline.code.formats.reading import (
    Declaration,
    Format,
    Token,
    head_and_body,
    lexer,
    statements,
    with_depth,
)
from moorline.code.language import declarative

_COMMENT = r" --[^\n]* | /\*(?:[^*]|\*(?!/))*+(?:\*/)? "
_QUOTED = r""" '(?:[^'\\]|''|\\[^']|\\(?='))*+'? | "[^"\n]*+"? | `[^`\n]*+`? | \$\w*\$ """
_NAME_PART = r"""(?:\w+|"[^"]+"|`[^`]+`|\[ [\w ]+ \])"""
_OBJECT = re.compile(
    r"(?i)(?P<verb>create|alter|drop) (?:\S+ ){0,8}?"
    r"(?P<kind>table|view|index|function|procedure|proc|trigger|type|sequence|domain|policy|schema) "
    rf"(?:concurrently |if not exists |if exists |only )*(?!on )(?P<name>{_NAME_PART}(?: \. {_NAME_PART})*)"
)
_ROUTINES = ("function", "procedure", "proc", "trigger")
_CONSTRAINTS = ("constraint", "primary", "foreign", "unique", "check", "key", "index", "exclude", "like")
_WORDS_IN_A_HEAD = 30


def _object_of(statement: list[Token]) -> re.Match[str] | None:
    return _OBJECT.match(" ".join(token.text for token in statement[:_WORDS_IN_A_HEAD]))


def _statements(tokens: list[Token]) -> Iterator[list[Token]]:
    """Cut at each `;` that is not inside the body of a routine, and where a script leaves the `;` out."""
    statement: list[Token] = []
    open_blocks, dollar_quote = 0, ""
    for position, (depth, token) in enumerate(with_depth(tokens)):
        word = token.text.lower()
        is_outside = not (depth or open_blocks or dollar_quote)
        if word == "create" and is_outside and statement:
            yield statement
            statement = []
        statement.append(token)
        if re.fullmatch(r"\$\w*\$", word) and dollar_quote in ("", word):
            dollar_quote = "" if dollar_quote else word
        elif word in ("begin", "case", "end") and not dollar_quote:
            found = _object_of(statement)
            if found and found["kind"].lower() in _ROUTINES:
                open_blocks = max(open_blocks + _blocks_opened(tokens, position), 0)
        elif word == ";" and is_outside:
            yield statement
            statement = []
    yield statement


def _blocks_opened(tokens: list[Token], position: int) -> int:
    """Return 1 for a `BEGIN` or `CASE` that opens a block, -1 for the `END` that closes one, and else 0."""
    before, word, after = (
        tokens[at].text.lower() if at < len(tokens) else "" for at in range(position - 1, position + 2)
    )
    if word == "end":
        return 0 if after in ("if", "loop", "while", "repeat") else -1
    return 0 if before == "end" or after in ("tran", "transaction") else 1


def _declarations(tokens: list[Token]) -> Iterator[Declaration]:
    for statement in _statements(tokens):
        found = _object_of(statement)
        if not found:
            continue
        name = ".".join(part.strip('"`[] ') for part in found["name"].split(" . "))
        yield Declaration(name, statement)
        if found["kind"].lower() != "table":
            continue
        head, body = head_and_body(statement, "(")
        is_listing_columns = found["verb"].lower() == "create" and "as" not in map(str.lower, head)
        for column in statements(body, ends=",") if is_listing_columns else ():
            if column[0].text.lower() not in _CONSTRAINTS:
                column_name = column[1].text if column[0].text == "[" and column[1:] else column[0].text
                definition = column[:-1] if column[-1].text == "," else column
                yield Declaration(f"{name}." + column_name.strip('"`'), definition)
        changed = re.findall(
            r'(?i)\b(?:add|alter|drop|rename|modify) (?:column )?(?:if (?:not )?exists )?["`]?(\w+)',
            " ".join(token.text for token in statement)[found.end() :],
        )
        for column_name in changed if found["verb"].lower() == "alter" else ():
            if column_name.lower() not in (*_CONSTRAINTS, "to", "default", "not"):
                yield Declaration(f"{name}.{column_name}", statement)


def _spelling(text: str) -> str:
    """Letter case counts only inside quotes."""
    return text if text[0] in "'\"`" else text.lower()


LANGUAGE = declarative(Format(lexer(_COMMENT, _QUOTED), _declarations, _spelling))
