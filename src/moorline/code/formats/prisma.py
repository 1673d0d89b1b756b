"""Prisma schemas: models, enums and the other blocks, and the field or setting on each of their lines."""

from collections.abc import Iterator

from moorline.code.formats.reading import (
    QUOTED,
    SLASH_COMMENT,
    Declaration,
    Format,
    Token,
    head_and_body,
    lexer,
    statements,
)
from moorline.code.language import declarative

_lex = lexer(SLASH_COMMENT, rf"{QUOTED} | @@?[\w.]+")


def _tokens(text: str) -> list[Token]:
    """Sort the attributes of each field, and of each block, since `prisma format` reorders them."""
    tokens = []
    for block in statements(_lex(text), ends="}"):
        head, body = head_and_body(block)
        lines = [_with_sorted_attributes(line) for line in statements(body, by_line=True)]
        lines.sort(key=lambda line: _text_of(line) if line[0].text.startswith("@@") else [])
        opening = len(head) + 1
        tokens += [
            *block[:opening],
            *(token for line in lines for token in line),
            *block[opening + len(body) :],
        ]
    return tokens


def _with_sorted_attributes(line: list[Token]) -> list[Token]:
    pieces: list[list[Token]] = [[]]
    for token in line:
        if token.text.startswith("@"):
            pieces.append([])
        pieces[-1].append(token)
    return [token for piece in (pieces[0], *sorted(pieces[1:], key=_text_of)) for token in piece]


def _text_of(tokens: list[Token]) -> list[str]:
    return [token.text for token in tokens]


def _declarations(tokens: list[Token]) -> Iterator[Declaration]:
    for block in statements(tokens, ends="}"):
        head, body = head_and_body(block)
        if len(head) == 2:
            yield Declaration(head[1], block)
            attribute_lines = {token.line for token in body if token.text.startswith("@@")}
            fields = [token for token in body if token.line not in attribute_lines]
            for line in statements(fields, by_line=True):
                yield Declaration(f"{head[1]}.{line[0].text}", line)


LANGUAGE = declarative(Format(_tokens, _declarations))
