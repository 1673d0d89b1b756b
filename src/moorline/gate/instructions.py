"""Paths and symbols that hand-written instruction files name, and that the repository no longer has."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from moorline.agents.managed import strip_blocks
from moorline.base.findings import Finding
from moorline.code.index import CodeView
from moorline.code.language import language_name
from moorline.core.workspace import Workspace

_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
# Lengths are bounded, as a pasted blob would take these patterns minutes.
_QUOTED = re.compile(
    r"`([^`\s]{1,200})`|\]\(([^)\s#]{1,200}+)[^)]{0,200}\)"
    r"|(?<![\w/.:@~$-])([\w.-]{1,80}+(?:/[\w.-]{1,80}){1,12}\.\w{1,5})\b"
)
_PATH = re.compile(r"(?:\./)?([\w.-]+(?:/[\w.-]+)*/?)(?::\d+(?:-\d+)?|::([\w.]+))?")
# Plain words in backticks are mostly commands and values, so a name must look like code.
_SYMBOL = re.compile(r"(?:\w+\.)*(\w+)\(\)|(?:\w+\.)*(_*[a-z]\w*_\w+|[A-Za-z]+[a-z][A-Z]\w*|[A-Z]+_\w+)")


class _Mention(NamedTuple):
    file: str
    line: int
    text: str


def outdated_instructions(workspace: Workspace, view: CodeView) -> list[Finding]:
    files = view.source.files()
    mentions = [m for path in files if posixpath.basename(path) in _FILES for m in _mentions(path, view)]
    paths: dict[_Mention, str] = {}
    words: dict[_Mention, bytes] = {}
    for mention in mentions:
        path = _PATH.fullmatch(mention.text)
        if path and _is_meant_as_path(path[1], view):
            if not _exists(mention.file, path[1], path[2], files, view):
                paths[mention] = path[1]
        elif symbol := _SYMBOL.fullmatch(mention.text):
            words[mention] = (symbol[1] or symbol[2]).encode()
    # What git ignores, such as build output, is absent by design.
    ignored = _ignored(workspace, set(paths.values()))
    absent = _absent(set(words.values()), files, view)
    gone = [m for m, path in paths.items() if path not in ignored] + [
        m for m, word in words.items() if word in absent
    ]
    cure = "Correct or remove it: agents take this file as true."
    return [
        Finding(
            "instructions",
            m.file,
            m.line,
            f"Names `{m.text}`, which is not in the repository.",
            cure,
            "warning",
        )
        for m in sorted(gone)
    ]


def _mentions(path: str, view: CodeView) -> Iterator[_Mention]:
    fenced = False
    for number, line in enumerate(strip_blocks(view.text(path) or "").split("\n"), 1):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        for match in () if fenced else _QUOTED.finditer(line):
            yield _Mention(path, number, match[1] or match[2] or match[3])


def _is_meant_as_path(text: str, view: CodeView) -> bool:
    """`origin/main`, `Next.js` and `example.com/a.md` look like paths too."""
    first, slash, _ = text.partition("/")
    if first in ("..", ".git", ".moorline", "path") or re.fullmatch(
        r"[A-Z]\w+\.js|.+\.(?:com|org|io|dev|net)", first
    ):
        return False
    return bool(language_name(text)) or text.endswith("/") or bool(slash and view.source.is_folder(first))


def _exists(file: str, path: str, name: str | None, files: list[str], view: CodeView) -> bool:
    path = path.rstrip("/")
    places = [posixpath.join(posixpath.dirname(file), path), path]
    places = [p for p in places if view.source.read(p) is not None or view.source.is_folder(p)]
    # People leave out leading folders.
    places = places or [other for other in files if f"/{path}/" in f"/{other}/"]
    if name:
        return any(
            f".{symbol.name}".endswith(f".{name}") for place in places for symbol in view.symbols(place)
        )
    return bool(places)


def _ignored(workspace: Workspace, paths: set[str]) -> set[str]:
    if not paths or not workspace.is_git:
        return set()
    asked = "\n".join(f"{path}\n{path.rstrip('/')}/" for path in paths).encode()
    listed = workspace.git.run("check-ignore", "--no-index", "--stdin", stdin=asked, accept=(0, 1, 128))
    return {form for path in listed.splitlines() for form in (path, path.rstrip("/"))}


def _absent(words: set[bytes], files: list[str], view: CodeView) -> set[bytes]:
    """The words that no source or settings file holds."""
    for path in files:
        if not words:
            break
        if language_name(path) not in (None, "", "markdown") or "." not in posixpath.basename(path)[1:]:
            data = view.source.read(path) or b""
            words = {w for w in words if w not in data or not re.search(rb"%b(?<!\w%b)\b" % (w, w), data)}
    return words
