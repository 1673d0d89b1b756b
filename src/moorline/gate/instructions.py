"""Finds paths and symbols that hand-written instruction files name, and that the repository no longer has."""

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
_PATH = re.compile(r"(?:\./)?(?P<path>[\w.-]+(?:/[\w.-]+)*/?)(?::\d+(?:-\d+)?|::(?P<name>[\w.]+))?")
# Plain words in backticks are mostly commands and values, so a name must look like code.
_SYMBOL = re.compile(
    r"(?:\w+\.)*(?P<called>\w+)\(\)|(?:\w+\.)*(?P<name>_*[a-z]\w*_\w+|[A-Za-z]+[a-z][A-Z]\w*|[A-Z]+_\w+)"
)


class _Mention(NamedTuple):
    file: str
    line: int
    text: str


def outdated_instructions(workspace: Workspace, view: CodeView) -> list[Finding]:
    """Return a warning for each path or symbol that an instruction file names and the repository lacks."""
    files = view.source.files()
    instruction_files = [path for path in files if posixpath.basename(path) in _FILES]
    missing_paths: dict[_Mention, str] = {}
    symbols: dict[_Mention, bytes] = {}
    for mention in (mention for file in instruction_files for mention in _mentions(file, view)):
        path, symbol = _PATH.fullmatch(mention.text), _SYMBOL.fullmatch(mention.text)
        if path and _is_meant_as_path(path["path"], view):
            if not _exists(mention.file, path["path"], path["name"], files, view):
                missing_paths[mention] = path["path"]
        elif symbol:
            symbols[mention] = (symbol["called"] or symbol["name"]).encode()
    # What git ignores, such as build output, is absent by design.
    ignored = _ignored(workspace, set(missing_paths.values()))
    absent_symbols = _absent(set(symbols.values()), files, view)
    outdated = [mention for mention, path in missing_paths.items() if path not in ignored]
    outdated += [mention for mention, symbol in symbols.items() if symbol in absent_symbols]
    return [_warning(mention) for mention in sorted(outdated)]


def _warning(mention: _Mention) -> Finding:
    message = f"Names `{mention.text}`, which is not in the repository."
    hint = "Correct or remove it: agents take this file as true."
    return Finding("instructions", mention.file, mention.line, message, hint, "warning")


def _mentions(path: str, view: CodeView) -> Iterator[_Mention]:
    """Yield the code spans, link targets and bare paths in a file, outside fences and Moorline's own blocks."""
    in_fence = False
    for number, line in enumerate(strip_blocks(view.text(path) or "").split("\n"), 1):
        if line.lstrip().startswith(("```", "~~~")):
            in_fence = not in_fence
        if not in_fence:
            for match in _QUOTED.finditer(line):
                yield _Mention(path, number, match[1] or match[2] or match[3])


def _is_meant_as_path(text: str, view: CodeView) -> bool:
    """Return False for text that only looks like a path: `origin/main`, `Next.js`, `example.com/a.md`."""
    first, slash, _ = text.partition("/")
    is_product_or_site = re.fullmatch(r"[A-Z]\w+\.js|.+\.(?:com|org|io|dev|net)", first)
    if is_product_or_site or first in ("..", ".git", ".moorline", "path"):
        return False
    return bool(language_name(text)) or text.endswith("/") or bool(slash and view.source.is_folder(first))


def _exists(file: str, path: str, name: str | None, files: list[str], view: CodeView) -> bool:
    """Return True if the path that `file` mentions exists, and holds the symbol `name` if one is given."""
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
    """Return the words that no source or settings file holds."""
    for path in files:
        if not words:
            break
        if language_name(path) not in (None, "", "markdown") or "." not in posixpath.basename(path)[1:]:
            data = view.source.read(path) or b""
            words = {w for w in words if w not in data or not re.search(rb"%b(?<!\w%b)\b" % (w, w), data)}
    return words
