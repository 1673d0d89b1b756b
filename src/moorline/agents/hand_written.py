"""Finds the files of instructions that people wrote for agents, and reads when each of them applies."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from moorline.agents.managed import strip_blocks
from moorline.agents.managed_files import GENERATED
from moorline.agents.registry import all_clients
from moorline.agents.splitting import split
from moorline.code.sources import Source

_NAMES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", "AGENT.md")
_FILES = (
    ".github/copilot-instructions.md",
    ".junie/guidelines.md",
    ".cursorrules",
    ".windsurfrules",
    ".clinerules",
    ".rules",
)
# The rule folders of clients that Moorline does not wire.
_OTHER_FOLDERS = ("/.clinerules/", "/.roo/rules/")
_FRONTMATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|$)", re.DOTALL)
_SCOPE_KEYS = ("paths", "globs", "applyTo", "fileMatchPattern")
_EVERY_FILE = ("*", "**", "**/*")
# The values of Windsurf's and Antigravity's `trigger`, and of Kiro's `inclusion`.
_ALWAYS_MODES = ("always_on", "always")
_ON_REQUEST_MODES = ("manual", "model_decision", "auto")


class Instruction(NamedTuple):
    file: str
    line: int
    text: str
    heading: str = ""
    paths: tuple[str, ...] = ()
    type: str = "rule"  # A file that its client loads only on request is a skill.
    title: str | None = None
    description: str | None = None


def instruction_files(source: Source) -> list[str]:
    forms = (client.rule_files for client in all_clients() if client.rule_files)
    folders = [f"/{posixpath.dirname(form.pattern)}/" for form in forms] + [*_OTHER_FOLDERS]
    return [
        path
        for path in source.files()
        if posixpath.basename(path) in _NAMES
        or path in _FILES
        or (path.endswith((".md", ".mdc")) and any(folder in f"/{path}" for folder in folders))
    ]


def instructions(path: str, text: str) -> Iterator[Instruction]:
    """Yield the rules in a file. One that loads only on request is yielded whole, as a skill."""
    if GENERATED in text:
        return
    text = strip_blocks(text.replace("\r\n", "\n").replace("\r", "\n"))
    frontmatter = _FRONTMATTER.match(text)
    front = frontmatter[0] if frontmatter else ""
    body, first_line = text[len(front) :], front.count("\n") + 1
    if _is_on_request(path, front):
        if body.strip():
            yield _skill(path, front, body.strip(), first_line)
        return
    paths = _scope(path, front)
    has_title = posixpath.basename(path) in _NAMES or path in _FILES
    for piece in split(body, has_title=has_title):
        yield Instruction(path, first_line + piece.line - 1, piece.text, piece.heading, paths)


def distinct(found: Iterable[Instruction]) -> list[Instruction]:
    """Return each text once, with the paths of all the places where it stood."""
    by_text: dict[str, Instruction] = {}
    for each in found:
        first = by_text.setdefault(each.text, each)
        paths = tuple(dict.fromkeys(first.paths + each.paths)) if first.paths and each.paths else ()
        by_text[each.text] = first._replace(paths=paths)
    return list(by_text.values())


def _value(front: str, key: str) -> str:
    """Return a key's value as text. It is not read as YAML, which refuses Cursor's `globs: *.py`."""
    found = re.search(rf"(?m)^{key}[ \t]*:(.*(?:\n(?:[ \t]|- |\]).*)*)", front)
    return re.sub(r"(?m)[ \t]#[ \t].*", "", found[1]).strip() if found else ""


def _word(front: str, key: str) -> str:
    return _value(front, key).strip("\"'").lower()


def _is_always(front: str) -> bool:
    mode = _word(front, "trigger") or _word(front, "inclusion")
    return _word(front, "alwaysApply") == "true" or mode in _ALWAYS_MODES


def _is_on_request(path: str, front: str) -> bool:
    mode = _word(front, "trigger") or _word(front, "inclusion")
    if mode in _ON_REQUEST_MODES or posixpath.basename(path) == "SKILL.md":
        return True
    if "-agent" in _word(front, "excludeAgent"):  # It is for Copilot's code review alone.
        return True
    # Cursor and Copilot load a rule file by themselves only if it says when.
    must_say_when = (
        path.endswith((".mdc", "/RULE.md", ".instructions.md")) or _word(front, "alwaysApply") == "false"
    )
    return must_say_when and not _is_always(front) and not _globs(front)


def _skill(path: str, front: str, body: str, line: int) -> Instruction:
    stem = posixpath.basename(path.removesuffix("/SKILL.md").removesuffix("/RULE.md")).partition(".")[0]
    title = _value(front, "name").strip("\"'") or re.sub(r"[-_]+", " ", stem).capitalize()
    description = " ".join(_value(front, "description").lstrip(">|-").split()).strip("\"'")
    description = description or f"Use only when the user asks for it by name: {title}."
    return Instruction(path, line, body, "", _folder_scope(path), "skill", title, description)


def _globs(front: str) -> list[str]:
    value = next(filter(None, (_value(front, key) for key in _SCOPE_KEYS)), "")
    listed = re.sub(r"(?m)^[ \t]*- ", ",", value).strip().removeprefix("[").removesuffix("]")
    globs = (glob.strip("\"' \t\n") for glob in re.split(r",(?![^{]*})", listed))
    return [glob for glob in globs if glob not in ("", "null")]


def _folder_scope(path: str) -> tuple[str, ...]:
    """Return the folder that a nested file is for: `web` for `web/AGENTS.md` or `web/.cursor/rules/a.mdc`."""
    folder, has_hidden_folder, _ = f"/{path}".partition("/.")
    if not has_hidden_folder:
        folder = posixpath.dirname(f"/{path}").rstrip("/") if posixpath.basename(path) in _NAMES else ""
    return (f"{folder}/",) if folder else ()


def _scope(path: str, front: str) -> tuple[str, ...]:
    folders, globs = _folder_scope(path), _globs(front)
    if _is_always(front) or not globs or any(glob in _EVERY_FILE for glob in globs):
        return folders
    if not folders:
        return tuple(globs)
    return tuple(_inside(folders[0], glob) for glob in globs)


def _inside(folder: str, glob: str) -> str:
    """Return a nested rule file's glob from the root. People write them from either place."""
    negation, pattern = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
    if f"/{pattern}".startswith(folder):
        return glob
    return f"{negation}{folder}{pattern.lstrip('/') if '/' in pattern else f'**/{pattern}'}"
