"""Protocol Buffers: messages, enums and services, and their fields, values and calls."""

from collections.abc import Iterator, Sequence

from moorline.code.formats.reading import (
    MAX_DEPTH,
    QUOTED,
    SLASH_COMMENT,
    Declaration,
    Format,
    Token,
    double_quoted,
    head_and_body,
    lexer,
    statements,
)
from moorline.code.language import declarative

_BLOCKS = ("message", "enum", "service", "oneof")


def _declarations(tokens: Sequence[Token], owner: str = "", depth: int = 0) -> Iterator[Declaration]:
    for statement in statements(tokens, ends=(";", "}")):
        head, body = head_and_body(statement)
        if len(head) < 2 or head[0] == "option":
            continue
        if head[0] in _BLOCKS and len(head) == 2:
            yield Declaration(owner + head[1], statement)
            # The fields of a `oneof` belong to the message around it.
            inner = owner if head[0] == "oneof" else f"{owner}{head[1]}."
            if depth < MAX_DEPTH:
                yield from _declarations(body, inner, depth + 1)
        elif head[0] == "rpc":
            yield Declaration(owner + head[1], statement)
        elif owner and "=" in head[1:]:
            yield Declaration(owner + head[head.index("=") - 1], statement)


def _spelling(text: str) -> str:
    """`buf format` drops a needless `;` and the optional commas of an option."""
    return "" if text in (";", ",") else double_quoted(text)


LANGUAGE = declarative(Format(lexer(SLASH_COMMENT, QUOTED), _declarations, _spelling))
