"""Dockerfiles: each stage by its name or else its number, and the arguments before the first stage."""

import re
from collections.abc import Iterator

from moorline.code.formats.reading import QUOTED, Declaration, Format, Token, found_in, logical_lines
from moorline.code.language import declarative

_HEREDOC = r"""(?<=\s)\d*<<-?["']?([A-Za-z_]\w*)"""
_DIRECTIVE = r"(?i)#\s*(?:syntax|escape)\s*="
_VARIABLE = r"(?:\$\{?|^ARG | ARG )(\w+)"


def _tokens(text: str) -> list[Token]:
    """Each token is one instruction, or one line of a heredoc, which starts with a tab to tell it apart."""
    tokens = []
    open_heredocs: list[str] = []
    for line in logical_lines(text, comments_inside=True):
        if open_heredocs:
            tokens.append(line._replace(text=f"\t{line.text}"))
            if line.text.strip() == open_heredocs[0]:
                open_heredocs.pop(0)
            continue
        words = re.findall(rf"(?x)(?:{QUOTED}|\S)+", line.text)
        if not words or (words[0].startswith("#") and not re.match(_DIRECTIVE, line.text)):
            continue
        instruction = " ".join([words[0].upper(), *words[1:]])
        if instruction.startswith("FROM "):
            instruction = re.sub(r"(?i) as ", " AS ", instruction)
        instruction = re.sub(r"^(\w+) \[.*\]$", _without_blanks_between_strings, instruction)
        open_heredocs = re.findall(_HEREDOC, instruction)
        tokens.append(line._replace(text=instruction))
    return tokens


def _without_blanks_between_strings(exec_form: re.Match[str]) -> str:
    return re.sub(rf"(?x)({QUOTED})|\s", lambda match: match[1] or "", exec_form[0]).replace("[", " [", 1)


def _declarations(lines: list[Token]) -> Iterator[Declaration]:
    stages: list[list[Token]] = []
    for line in lines:
        if line.text.startswith("FROM "):
            stages.append([])
        if stages:
            stages[-1].append(line)
        elif line.text.startswith("ARG "):
            yield Declaration(line.text.split()[1].partition("=")[0], [line])
    for number, stage in enumerate(stages):
        name = stage[0].text.partition(" AS ")[2] or str(number)
        yield Declaration(name, stage, found_in(stage, _VARIABLE))


LANGUAGE = declarative(Format(_tokens, _declarations))
