"""Makefiles: targets with their recipes, and variables. Each token is one logical line."""

import re
from collections.abc import Iterator

from moorline.base.files import digest
from moorline.code.formats.reading import QUOTED, Declaration, Format, Token, found_in, logical_lines
from moorline.code.language import declarative

_ASSIGNMENT = re.compile(r"(?:(?:export|override|private) )*([^\s:=?+!]+) ?(:{0,3}=|[?+!]=) ?(.*)", re.DOTALL)
_DEFINE = re.compile(r"(?:(?:export|override) )*define (\S+)")
_RULE = re.compile(r"([^:=\t][^:=]*?) ?(&?::?) ?(.*)", re.DOTALL)
_CONDITIONAL = re.compile(r"\s*(if(?:n?eq|n?def)|else|endif)\b")
_VARIABLE = r"\$[({](?:call )?([\w.-]+)"
_MAX_CONDITION_CHARS = 1000


def _tokens(text: str) -> list[Token]:
    """A recipe line keeps one tab at its start. Blanks count only as one, except inside quotes."""
    tokens = []
    takes_recipes = False  # Outside a rule or a `define`, a tab only indents.
    for line in logical_lines(text):
        is_recipe = takes_recipes and line.text.startswith("\t")
        content = line.text if is_recipe else re.sub(r"(?s)(?<!\\)#.*", "", line.text)
        words = " ".join(re.findall(rf"(?x)(?:{QUOTED}|\S)+", content))
        if not words or words.removeprefix("@").startswith("#"):
            continue
        if not is_recipe and not _CONDITIONAL.match(words):
            assignment = _ASSIGNMENT.fullmatch(words)
            parts = assignment or _rule(words)
            takes_recipes = bool(_DEFINE.match(words) or (parts and not assignment))
            if parts:
                _, operator, _ = parts.groups()
                words = words[: parts.end(1)] + operator + words[parts.start(3) :]
        tokens.append(line._replace(text=f"\t{words}" if is_recipe else words))
    return tokens


def _rule(text: str) -> re.Match[str] | None:
    """Match a rule. A colon or a blank inside `$(...)` separates nothing, so the match sees `_` there."""
    masked = []
    depth = 0
    for position, character in enumerate(text):
        if character in "({" and (depth or text[position - 1] == "$"):
            depth += 1
        elif character in ")}" and depth:
            depth -= 1
        masked.append("_" if depth else character)
    return _RULE.fullmatch("".join(masked))


def _declarations(lines: list[Token]) -> Iterator[Declaration]:
    conditions: list[Token] = []  # For each open conditional, one token for its branch and all around it.
    position = 0
    while position < len(lines):
        line = lines[position]
        names, end = _declared_at(lines, position)
        tokens, context = lines[position:end], conditions[-1:]
        reads = found_in([*context, *tokens], _VARIABLE)
        yield from (Declaration(name, tokens, reads, context) for name in names)
        conditional = _CONDITIONAL.match(line.text)
        if conditional and conditional[1].startswith("if"):
            conditions.append(_within(context, line))
        elif conditional and conditions and conditional[1] == "else":
            conditions[-1] = _within(context, line)
        elif conditional and conditions:
            conditions.pop()
        position = end if _DEFINE.match(line.text) else position + 1


def _within(context: list[Token], line: Token) -> Token:
    """Join a conditional's line to those that lead to it. A long chain keeps only a hash of its start."""
    text = " ".join(token.text for token in (*context, line))
    if len(text) > _MAX_CONDITION_CHARS:
        text = f"{digest(text, 16)} {text[-_MAX_CONDITION_CHARS:]}"
    return line._replace(text=text)


def _declared_at(lines: list[Token], start: int) -> tuple[list[str], int]:
    """Return the names that the line at `start` declares, and the position after their last line."""
    text = lines[start].text
    following = range(start + 1, len(lines))
    if define := _DEFINE.match(text):
        end = next((at + 1 for at in following if lines[at].text.strip() == "endef"), len(lines))
        return [define[1].rstrip("=:?+")], end
    if assignment := _ASSIGNMENT.fullmatch(text):
        return [assignment[1]], start + 1
    rule = _rule(text)
    if not rule or _CONDITIONAL.match(text):
        return [], start + 1
    end = start + 1
    for at in following:  # A conditional may choose among recipe lines.
        if lines[at].text.startswith("\t"):
            end = at + 1
        elif not _CONDITIONAL.match(lines[at].text):
            break
    targets = (text[target.start() : target.end()] for target in re.finditer(r"\S+", rule[1]))
    return [name for name in targets if name != ".PHONY"], end


LANGUAGE = declarative(Format(_tokens, _declarations))
