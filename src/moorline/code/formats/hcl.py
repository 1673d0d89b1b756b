"""Terraform and other HCL. A block goes by its address: `aws_s3_bucket.logs`, `var.region`, `module.network`."""

import re
from collections.abc import Iterator, Sequence

from moorline.code.formats.reading import (
    MAX_DEPTH,
    SLASH_COMMENT,
    Declaration,
    Format,
    Token,
    found_in,
    head_and_body,
    lexer,
    statements,
    without_trailing_commas,
)
from moorline.code.language import declarative
from moorline.code.resolver import Resolver
from moorline.code.snapshot import join

_PLAIN_STRING = r' "(?:[^"\\\n]|\\.)*+" '
# An interpolation may hold strings of its own.
_INTERPOLATION = rf' \$\{{(?:[^{{}}"]|{_PLAIN_STRING}|\{{[^{{}}]*+\}})*+\}} '
_STRING = rf' "(?:{_INTERPOLATION}|[^"\\\n]|\\.)*+"? '
_HEREDOC = r" <<-?(?P<mark>\w+)\n.*?(?:(?<=\n)[ \t]*(?P=mark)(?=\n|\Z)|\Z) "
_ADDRESS_STARTS = {"resource": [], "variable": ["var"], "locals": ["local"]}
_lex = lexer(rf"\#[^\n]* | {SLASH_COMMENT}", rf"{_HEREDOC} | {_STRING} | [A-Za-z_][\w-]*")


def _tokens(text: str) -> list[Token]:
    """`terraform fmt` writes `a = x` for `a = "${x}"`, and changes the blanks inside an interpolation."""
    tokens: list[Token] = []
    for token in _lex(text):
        if not (token.text.startswith('"') and "${" in token.text):
            tokens.append(token)
        elif tokens and tokens[-1].text == "=" and re.fullmatch(rf'(?x)"{_INTERPOLATION}"', token.text):
            inside = _tokens(token.text[3:-2])
            tokens += (each._replace(line=token.line, last_line=token.last_line) for each in inside)
        else:
            tokens.append(token._replace(text=re.sub(rf"(?x)(?<!\$){_INTERPOLATION}", _respaced, token.text)))
    return without_trailing_commas(tokens)


def _respaced(interpolation: re.Match[str]) -> str:
    return " ".join(token.text for token in _lex(interpolation[0])).replace(" . ", ".")


def _declarations(
    tokens: Sequence[Token], owner: Sequence[str] = (), depth: int = 0
) -> Iterator[Declaration]:
    for statement in statements(tokens, by_line=True):
        head, body = head_and_body(statement)
        is_attribute = head[1:2] == ["="]
        words = [word.strip('"') for word in (head[:1] if is_attribute else head)]
        if words and not owner and not is_attribute:
            words = _ADDRESS_STARTS.get(words[0], words[:1]) + words[1:]
        name = [*owner, *words]
        if words and name != ["local"]:
            reads = found_in(statement, r"\b((?:var|local)\.[\w-]+)")
            yield Declaration(".".join(name), statement, reads)
        if not is_attribute and depth < MAX_DEPTH:
            yield from _declarations(body, name, depth + 1)


class TerraformResolver(Resolver):
    def neighbours(self, path: str) -> Sequence[str]:
        """The files of one folder are one module, and share their variables."""
        folder = path.rpartition("/")[0]
        files = (join(folder, name) for name in self.snapshot.names_in(folder, folders=False))
        return [other for other in files if other.endswith(".tf") and other != path]


LANGUAGE = declarative(Format(_tokens, _declarations), resolver=TerraformResolver)
