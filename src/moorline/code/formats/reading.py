"""Splits a declarative format into tokens, and cuts those into statements at brackets.

These formats have many dialects, which a grammar would reject. Their names can be found without one.
"""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import NamedTuple

QUOTED = r"""  "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)*+'?  """
SLASH_COMMENT = r"  //[^\n]* | /\*(?:[^*]|\*(?!/))*+(?:\*/)?  "
# A member's name grows with its depth, and each level reads its tokens again.
MAX_DEPTH = 8
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")


class Token(NamedTuple):
    text: str
    line: int
    last_line: int
    follows_blank: bool = False  # White space or a comment comes just before it.


class Declaration(NamedTuple):
    """One place that declares a name. All those of one name in a file make one symbol."""

    name: str
    tokens: Sequence[Token]
    reads: Sequence[str] = ()  # The names of the variables that it uses.
    context: Sequence[Token] = ()  # What surrounds it and decides when it applies, such as `@media`.


class Format(NamedTuple):
    tokens: Callable[[str], list[Token]]
    declarations: Callable[[list[Token]], Iterable[Declaration]]
    # Gives one spelling to the tokens that a formatter may spell in several ways.
    spelling: Callable[[str], str] = str


def lexer(comment: str, token: str) -> Callable[[str], list[Token]]:
    """Make a function that splits text into tokens. Both patterns are verbose; any other character is a token."""
    pattern = re.compile(rf"(?P<skipped>\s+|{comment})|{token}|\w+|.", re.VERBOSE | re.DOTALL)

    def tokens(text: str) -> list[Token]:
        found = []
        line, follows_blank = 1, False
        for match in pattern.finditer(text):
            last_line = line + match[0].count("\n")
            is_skipped = match["skipped"] is not None
            if not is_skipped:
                found.append(Token(match[0], line, last_line, follows_blank))
            line, follows_blank = last_line, is_skipped
        return found

    return tokens


def with_depth(tokens: Sequence[Token]) -> Iterator[tuple[int, Token]]:
    """Yield each token with the number of brackets around it. A bracket is outside itself."""
    depth = 0
    for token in tokens:
        if token.text in _CLOSING:
            depth = max(depth - 1, 0)
        yield depth, token
        if token.text in _OPENING:
            depth += 1


def statements(
    tokens: Sequence[Token], *, ends: Container[str] = (), by_line: bool = False
) -> list[list[Token]]:
    """Cut tokens, outside all brackets, after each of `ends`, and with `by_line` at the end of each line."""
    found: list[list[Token]] = [[]]
    for depth, token in with_depth(tokens):
        starts_line = bool(found[-1]) and token.line > found[-1][-1].last_line
        if by_line and starts_line and depth == 0 and token.text not in _CLOSING:
            found.append([])
        found[-1].append(token)
        if depth == 0 and token.text in ends:
            found.append([])
    return [statement for statement in found if statement]


def head_and_body(statement: Sequence[Token], bracket: str = "{") -> tuple[list[str], list[Token]]:
    """Return the texts before a statement's first such bracket, and the tokens inside that bracket."""
    head: list[str] = []
    body: list[Token] = []
    is_inside = False
    for depth, token in with_depth(statement):
        if is_inside and depth == 0:
            break
        if is_inside:
            body.append(token)
        elif depth == 0 and token.text == bracket:
            is_inside = True
        else:
            head.append(token.text)
    return head, body


def without_trailing_commas(tokens: list[Token]) -> list[Token]:
    following = [token.text for token in tokens[1:]] + [""]
    pairs = zip(tokens, following, strict=False)
    return [token for token, after in pairs if not (token.text == "," and after in _CLOSING)]


def found_in(tokens: Sequence[Token], pattern: str) -> list[str]:
    """Return what a pattern's one group matches in the tokens, for finding the variables that they use."""
    text = "".join(f" {token.text}" if token.follows_blank else token.text for token in tokens)
    return re.findall(pattern, text)


def double_quoted(text: str) -> str:
    return f'"{text[1:-1]}"' if len(text) > 1 and text[0] == text[-1] == "'" else text


def logical_lines(text: str, *, comments_inside: bool = False) -> Iterator[Token]:
    """Yield each line, joined with those that a final backslash continues.

    With `comments_inside`, comment lines and blank lines within a continued line are passed over.
    """
    pieces: list[str] = []
    first = 1
    for number, line in enumerate([*text.split("\n"), ""], 1):
        is_comment = comments_inside and line.lstrip().startswith("#")
        if pieces and comments_inside and (is_comment or not line.strip()):
            continue
        first = first if pieces else number
        is_continued = line.rstrip().endswith("\\") and not is_comment
        pieces.append(line.rstrip()[:-1] if is_continued else line)
        if not is_continued:
            yield Token(" ".join(pieces), first, number, follows_blank=True)
            pieces = []
    if pieces:
        yield Token(" ".join(pieces), first, text.count("\n") + 1, follows_blank=True)
