"""Reads the instructions that people wrote for agents, one rule at a time."""

import posixpath
import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from moorline.agents.managed import strip_blocks
from moorline.agents.managed_files import GENERATED
from moorline.agents.registry import all_clients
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
    """Yield each list item and paragraph, together with any code, table or list that it introduces."""
    if GENERATED in text:
        return
    text = strip_blocks(text.replace("\r\n", "\n").replace("\r", "\n"))
    frontmatter = _FRONTMATTER.match(text)
    front = frontmatter[0] if frontmatter else ""
    text = "\n" * front.count("\n") + text[len(front) :]
    paths = _scope(path, front)
    lines = text.split("\n")
    for start, stop, heading in _pieces(text, lines):
        piece = "\n".join(lines[start:stop])
        bullet = re.match(r"\s*[-*+]\s+", piece)
        if bullet:
            piece = textwrap.dedent(" " * bullet.end() + piece[bullet.end() :])
        if not all(word.startswith("@") for word in piece.split()):
            yield Instruction(piece.strip(), paths, start + 1, heading)


class _LineRange(NamedTuple):
    start: int
    stop: int
    heading: str


def _pieces(text: str, lines: list[str]) -> list[_LineRange]:
    """Return the lines of each instruction."""
    from markdown_it import MarkdownIt  # Slow to import, and only `sync --import` needs it.

    pieces: list[_LineRange] = []
    heading, can_grow, taken = "", False, 0
    for token in MarkdownIt().enable("table").parse(text):
        if not token.map or token.map[0] < taken or token.type in ("html_block", "hr"):
            continue
        start, stop = token.map
        introduced = can_grow and "\n".join(lines[pieces[-1].start : pieces[-1].stop]).rstrip(
            "* \n"
        ).endswith(":")
        if token.type == "bullet_list_open" and not introduced:
            continue  # Its items follow.
        taken = stop
        if token.type == "heading_open":
            heading, can_grow = lines[start].strip("# "), False
        elif can_grow and token.type != "list_item_open" and (introduced or token.type != "paragraph_open"):
            pieces[-1] = _LineRange(pieces[-1].start, stop, heading)
        else:
            pieces.append(_LineRange(start, stop, heading))
            can_grow = True
    return pieces


def _scope(path: str, front: str) -> tuple[str, ...]:
    folder, name = posixpath.split(path)
    if name in _NAMES and folder and not folder.startswith("."):
        return (f"/{folder}/",)
    found = _SCOPE.search(front)
    if not found or _ALWAYS.search(front):
        return ()
    listed = re.sub(r"\n[ \t]*-", ",", found[1]).strip().removeprefix("[").removesuffix("]")
    globs = (glob.strip("\"' \t") for glob in re.split(r",(?![^{]*})", listed))
    return tuple(glob for glob in globs if glob not in ("", "**", "**/*"))
