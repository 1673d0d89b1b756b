"""Makefiles: targets with their recipes, and variables. Each token is one logical line."""

import re
from collections.abc import Iterator

from moorline.code.formats.reading import QUOTED, Declaration, Format, Token, found_in, logical_lines
from moorline.code.language import declarative

_ASSIGNMENT = re.compile(r"(?:(?:export|override|private) )*([^\s:=?+!]+) ?(:{0,3}=|[?+!]=) ?(.*)", re.DOTALL)
_DEFINE = re.compile(r"(?:(?:export|override) )*define (\S+)")
_RULE = re.compile(r"([^:=\t][^:=]*?) ?(&?::?) ?(.*)", re.DOTALL)
_CONDITIONAL = re.compile(r"\s*(if(?:n?eq|n?def)|else|endif)\b")
_VARIABLE = r"\$[({](?:call )?([\w.-]+)"


def _tokens(text: str) -> list[Token]:
    """A recipe line keeps one tab at its start. Blanks count only as one, except inside quotes."""
    tokens = []
    for line in logical_lines(text):
        is_recipe = line.text.startswith("\t")
        content = line.text if is_recipe else re.sub(r"(?s)(?<!\\)#.*", "", line.text)
        words = " ".join(re.findall(rf"(?x)(?:{QUOTED}|\S)+", content))
        if not words or words.removeprefix("@").startswith("#"):
            continue
        parts = None if is_recipe else _ASSIGNMENT.fullmatch(words) or _RULE.fullmatch(words)
        if parts:
            _, operator, rest = parts.groups()
            words = words[: parts.end(1)] + operator + rest
        tokens.append(line._replace(text=f"\t{words}" if is_recipe else words))
    return tokens


def _declarations(lines: list[Token]) -> Iterator[Declaration]:
    conditions: list[
        list[Token]
    ] = []  # For each open conditional, its `if` line and the `else` lines so far.
    position = 0
    while position < len(lines):
        line = lines[position]
        context = [token for condition in conditions for token in condition]
        names, end = _declared_at(lines, position)
        for name in names:
            tokens = lines[position:end]
            yield Declaration(name, tokens, found_in([*context, *tokens], _VARIABLE), context)
        conditional = _CONDITIONAL.match(line.text)
        if conditional and conditional[1].startswith("if"):
            conditions.append([line])
        elif conditional and conditions and conditional[1] == "else":
            conditions[-1].append(line)
        elif conditional and conditions:
            conditions.pop()
        position = end if _DEFINE.match(line.text) else position + 1


def _declared_at(lines: list[Token], start: int) -> tuple[list[str], int]:
    """Return the names that the line at `start` declares, and the position after their last line."""
    text = lines[start].text
    following = range(start + 1, len(lines))
    if define := _DEFINE.match(text):
        end = next((at + 1 for at in following if lines[at].text.strip() == "endef"), len(lines))
        return [define[1].rstrip("=:?+")], end
    if assignment := _ASSIGNMENT.fullmatch(text):
        return [assignment[1]], start + 1
    rule = _RULE.fullmatch(text)
    if not rule or _CONDITIONAL.match(text):
        return [], start + 1
    end = start + 1
    for at in following:  # A conditional may choose among recipe lines.
        if lines[at].text.startswith("\t"):
            end = at + 1
        elif not _CONDITIONAL.match(lines[at].text):
            break
    return [name for name in rule[1].split() if name != ".PHONY"], end


LANGUAGE = declarative(Format(_tokens, _declarations))
