"""Jupyter notebooks: the Python in their code cells. Outputs and execution counts never count as a change."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from moorline.code.language import load_language
from moorline.code.languages import python
from moorline.code.nodes import Node, field_text, first_operand, operands, raw
from moorline.code.parsing import syntax_tree

# IPython's own syntax, which is no Python: `%time`, `!ls` and `files = !ls`.
_MAGIC = re.compile(r"(\s*)(?:\w+\s*=\s*)?[%!](?:[A-Za-z./]|%[a-z]).*")


class _Line(NamedTuple):
    row: int  # In the notebook's file.
    text: str
    is_python: bool


def _value(node: Node | None, key: str) -> Node | None:
    pairs = (pair for pair in operands(node) if field_text(pair, "key") == f'"{key}"')
    return next((pair.child_by_field_name("value") for pair in pairs), None)


def _lines(source: bytes) -> Iterator[_Line]:
    """Yield each line of each cell. The syntax tree gives the rows, which `json` would not."""
    for cell in operands(_value(first_operand(syntax_tree(source, load_language("json"))), "cells")):
        content = _value(cell, "source")
        strings = [content] if content and content.type == "string" else operands(content)
        try:
            texts = [(string.start_point.row, str(json.loads(raw(string)))) for string in strings]
        except ValueError:
            texts = [(string.start_point.row, raw(string).decode(errors="replace")) for string in strings]
        # A cell that starts with `%%bash` or the like is in another language.
        is_other = bool(texts) and re.match(r"%%(?!time|capture)", texts[0][1])
        is_python = raw(_value(cell, "cell_type")) == b'"code"' and not is_other
        for row, text in texts:
            yield from (_Line(row, line, is_python) for line in text.removesuffix("\n").split("\n"))


def _code(source: bytes) -> bytes:
    """Put each line of Python on the line that it has in the file, as far as the file's layout allows."""
    rows: list[str] = []
    for line in _lines(source):
        if line.is_python:
            rows += [""] * (line.row - len(rows))
            magic = _MAGIC.fullmatch(line.text)
            rows.append(f"{magic[1]}pass" if magic else line.text)
    return "\n".join([*rows, ""]).encode(errors="replace")


def _all_but_python(source: bytes) -> list[bytes]:
    others = (line.text for line in _lines(source) if not line.is_python or _MAGIC.fullmatch(line.text))
    return " ".join(others).encode(errors="replace").split()


LANGUAGE = python.LANGUAGE._replace(extract=_code, outside=_all_but_python)
