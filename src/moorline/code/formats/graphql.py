"""GraphQL: types, operations and fragments, and the fields and values of a type."""

from collections.abc import Iterator

from moorline.code.formats.reading import QUOTED, Declaration, Format, Token, head_and_body, lexer, with_depth
from moorline.code.language import declarative

_TYPES = ("type", "interface", "input", "enum")
_KEYWORDS = (
    *_TYPES,
    "union",
    "scalar",
    "directive",
    "schema",
    "query",
    "mutation",
    "subscription",
    "fragment",
)
# After one of these, a word or a string continues what came before and starts nothing new.
_CONTINUED_BY = (":", "=", "@", "|", "&", "[", "on", "implements")
_lex = lexer(r"\#[^\n]* | ,", rf' """.*?(?:"""|\Z) | {QUOTED} ')


def _tokens(text: str) -> list[Token]:
    """Leave out descriptions, which are comments in the form of strings, and the optional first `|` of a union."""
    tokens: list[Token] = []
    open_lists = 0
    for token in _lex(text):
        open_lists += {"[": 1, "]": -1}.get(token.text, 0)
        before = tokens[-1].text if tokens else ""
        is_description = token.text.startswith('"') and before not in (":", "=") and open_lists <= 0
        if not is_description and not (token.text == "|" and before in ("=", "on")):
            tokens.append(token)
    return tokens


def _cut_before(tokens: list[Token], starts: tuple[str, ...] | None) -> list[list[Token]]:
    """Cut outside all brackets, before each of `starts` or, if that is None, before each name that starts a field."""
    pieces: list[list[Token]] = [[]]
    before = ""
    for depth, token in with_depth(tokens):
        is_start = token.text.isidentifier() if starts is None else token.text in starts
        is_name = starts is not None and len(pieces[-1]) == 1 and pieces[-1][0].text in ("extend", *starts)
        if depth == 0 and is_start and not is_name and before not in _CONTINUED_BY:
            pieces.append([])
        pieces[-1].append(token)
        before = token.text
    return [piece for piece in pieces if piece]


def _declarations(tokens: list[Token]) -> Iterator[Declaration]:
    for definition in _cut_before(tokens, ("extend", *_KEYWORDS)):
        head, body = head_and_body(definition)
        words = [word for word in head if word not in ("extend", "@")]
        if words == ["schema"]:
            yield Declaration("schema", definition)
        elif len(words) > 1 and words[1].isidentifier():
            yield Declaration(words[1], definition)
            for field in _cut_before(body, None) if words[0] in _TYPES else ():
                yield Declaration(f"{words[1]}.{field[0].text}", field)


LANGUAGE = declarative(Format(_tokens, _declarations))
