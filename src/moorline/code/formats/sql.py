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

_COMMENT = r" --[^\n]* | (?<![^\n])\#[ ][^\n]* | /\*(?:[^*]|\*(?!/))*+(?:\*/)? "
# MySQL escapes a quote with a backslash and standard SQL does not, so what follows `\'` says if the string ends.
_STRING = r" '\\'(?=\s) | '(?:[^'\\]|''|\\(?='[ ]*+(?:[,;)|\n]|::|\Z))|\\.)*+'? "
_QUOTED = rf""" {_STRING} | "[^"\n]*+"? | `[^`\n]*+`? | \$\w*\$ """
_NAME_PART = r"""(?:\w+|"[^"]+"|`[^`]+`|\[ [\w ]+ \])"""
_OBJECT = re.compile(
    r"(?i)(?P<verb>create|alter|drop) (?!extension |default )(?:\S+ ){0,8}?"
    r"(?P<kind>table|view|index|function|procedure|proc|trigger|type|sequence|domain|policy|schema) "
    rf"(?:concurrently |if not exists |if exists |only )*(?!on )(?P<name>{_NAME_PART}(?: \. {_NAME_PART})*)"
)
_ROUTINES = ("function", "procedure", "proc", "trigger")
_CONSTRAINTS = (
    "constraint",
    "primary",
    "foreign",
    "unique",
    "check",
    "exclude",
    "like",
    "fulltext",
    "spatial",
)
# These start an index in some dialects, and are the name of a column where a type follows.
_INDEXES = ("key", "index", "projection")
_TYPE = re.compile(
    r"(?i)n?(?:var)?char(?:acter)?2?|(?:tiny|small|medium|big|long|ci)?(?:text|int|serial|blob)|u?int\d+|integer|"
    r"uuid|string|jsonb?|bytea|(?:var)?binary|numeric|number|decimal"
)
_ALTERED_COLUMN = re.compile(
    r'(?i)\b(?:add|alter|drop|rename|modify|change) (column )?(?:if (?:not )?exists )?["`]?(\w+)["`]?'
    r'(?: to ["`]?(\w+))?'
)
_NOT_COLUMNS = (*_CONSTRAINTS, *_INDEXES, "to", "default", "not", "order", "ttl", "setting", "partition")
_WORDS_IN_A_HEAD = 30


def _object_of(statement: list[Token]) -> re.Match[str] | None:
    return _OBJECT.match(" ".join(token.text for token in statement[:_WORDS_IN_A_HEAD]))


def _statements(tokens: list[Token]) -> Iterator[list[Token]]:
    """Cut at each `;` that is not inside the body of a routine, and where a script leaves the `;` out."""
    statement: list[Token] = []
    open_blocks, dollar_quote = 0, ""
    delimiter = ";"  # MySQL's `DELIMITER $$` makes `$$` the end of a statement, and no quote.
    for position, (depth, token) in enumerate(with_depth(tokens)):
        word = token.text.lower()
        is_outside = not (depth or open_blocks or dollar_quote)
        if word == "create" and is_outside and statement:
            yield statement
            statement = []
        statement.append(token)
        if word == "$$" and position and tokens[position - 1].text.lower() == "delimiter":
            delimiter = word
        elif word == delimiter == "$$":
            yield statement
            statement, open_blocks = [], 0
        elif re.fullmatch(r"\$\w*\$", word) and dollar_quote in ("", word):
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
        if found["verb"].lower() == "create":
            yield from _columns(name, statement)
        elif found["verb"].lower() == "alter":
            changes = " ".join(token.text for token in statement)[found.end() :]
            yield from (Declaration(altered, statement) for altered in _altered_names(name, changes))


def _columns(table: str, statement: list[Token]) -> Iterator[Declaration]:
    head, body = head_and_body(statement, "(")
    for column in () if "as" in map(str.lower, head) else statements(body, ends=","):
        first, second = column[0].text, column[1].text if column[1:] else ""
        if first.lower() in _CONSTRAINTS or (first.lower() in _INDEXES and not _TYPE.fullmatch(second)):
            continue
        name = second if first == "[" else first.strip('"`')
        yield Declaration(f"{table}.{name}", column[:-1] if column[-1].text == "," else column)


def _altered_names(table: str, changes: str) -> Iterator[str]:
    """Yield the columns that an `ALTER TABLE` names, and the new name that it gives a column or the table."""
    renamed = re.match(rf"(?i) rename to ({_NAME_PART})", changes)
    if renamed:
        yield table[: table.rfind(".") + 1] + renamed[1].strip('"`[] ')
    for column_keyword, column, new_name in _ALTERED_COLUMN.findall(changes):
        if column_keyword or column.lower() not in _NOT_COLUMNS:
            yield from (f"{table}.{name}" for name in (column, new_name) if name)


def _spelling(text: str) -> str:
    """Letter case counts only inside quotes."""
    return text if text[0] in "'\"`" else text.lower()


LANGUAGE = declarative(Format(lexer(_COMMENT, _QUOTED), _declarations, _spelling))
