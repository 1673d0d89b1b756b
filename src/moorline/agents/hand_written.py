"""Reads the instructions that people wrote for agents, one rule at a time."""

import posixpath
import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt

from moorline.agents.client import all_clients
from moorline.agents.managed import strip_blocks
from moorline.agents.managed_files import GENERATED
from moorline.code.sources import Source

_NAMES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_FILES = (".github/copilot-instructions.md", ".cursorrules", ".windsurfrules")
_FRONTMATTER = re.compile(r"---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|$)", re.DOTALL)
# Not read as YAML: Cursor and Windsurf write `globs: *.py`, which YAML refuses.
_SCOPE = re.compile(r"^(?:paths|globs|applyTo|fileMatchPattern):(.*(?:\n[ \t]*-.*)*)", re.MULTILINE)
_ALWAYS = re.compile(r"^(?:alwaysApply: *true|trigger: *always_on)", re.MULTILINE)


class Instruction(NamedTuple):
    text: str
    paths: tuple[str, ...]
    line: int
    heading: str


def instruction_files(source: Source) -> list[str]:
    forms = (client.rule_files for client in all_clients() if client.rule_files)
    folders = tuple(f"{posixpath.dirname(form.pattern)}/" for form in forms)
    return [
        path
        for path in source.files()
        if posixpath.basename(path) in _NAMES
        or path in _FILES
        or (path.startswith(folders) and ".md" in path)
    ]


def instructions(path: str, text: str) -> Iterator[Instruction]:
    """Each list item and paragraph. What a colon introduces, and any code or table, stays with it."""
    if GENERATED in text:
        return
    text = strip_blocks(text.replace("\r\n", "\n").replace("\r", "\n"))
    front = found[0] if (found := _FRONTMATTER.match(text)) else ""
    text = "\n" * front.count("\n") + text[len(front) :]
    paths = _scope(path, front)
    lines = text.split("\n")
    for start, stop, heading in _pieces(text, lines):
        piece = "\n".join(lines[start:stop])
        if bullet := re.match(r"\s*[-*+]\s+", piece):
            piece = textwrap.dedent(" " * bullet.end() + piece[bullet.end() :])
        if not all(word.startswith("@") for word in piece.split()):
            yield Instruction(piece.strip(), paths, start + 1, heading)


def _pieces(text: str, lines: list[str]) -> list[tuple[int, int, str]]:
    pieces: list[tuple[int, int, str]] = []
    heading, can_grow, taken = "", False, 0
    for token in MarkdownIt().enable("table").parse(text):
        if not token.map or token.map[0] < taken or token.type in ("html_block", "hr"):
            continue
        start, stop = token.map
        introduced = can_grow and "\n".join(lines[pieces[-1][0] : pieces[-1][1]]).rstrip("* \n").endswith(":")
        if token.type == "bullet_list_open" and not introduced:
            continue  # Its items follow.
        taken = stop
        if token.type == "heading_open":
            heading, can_grow = lines[start].strip("# "), False
        elif can_grow and token.type != "list_item_open" and (introduced or token.type != "paragraph_open"):
            pieces[-1] = (pieces[-1][0], stop, heading)
        else:
            pieces.append((start, stop, heading))
            can_grow = True
    return pieces


def _scope(path: str, front: str) -> tuple[str, ...]:
    folder, name = posixpath.split(path)
    if name in _NAMES and folder and not folder.startswith("."):
        return (f"/{folder}/",)
    if _ALWAYS.search(front) or not (found := _SCOPE.search(front)):
        return ()
    listed = re.sub(r"\n[ \t]*-", ",", found[1]).strip().removeprefix("[").removesuffix("]")
    globs = (glob.strip("\"' \t") for glob in re.split(r",(?![^{]*})", listed))
    return tuple(glob for glob in globs if glob not in ("", "**", "**/*"))
