"""Finds where the code uses a name. Comments and tests do not count."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from moorline.code.language import is_code, language_name
from moorline.code.values import Symbol
from moorline.mentions.file_kinds import ending_of, is_side_file
from moorline.mentions.repository import Repository, has_word, occurrences

_HASH_COMMENTS = ("py", "pyi", "rb", "sh", "bash", "toml", "yaml", "yml", "cfg", "ini", "tf", "mk", "")
_TEMPLATES = ("vue", "svelte", "astro")
# In these, a file uses the names of its own folder without importing them.
_PACKAGE_LANGUAGES = ("go", "java", "kotlin", "scala", "csharp", "swift", "c", "cpp", "ruby", "php", "shell")
_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_IMPORT_UP_TO_A_NAME = r"\b(?:import|use|require)\b(?:[^\n;({]|[({][^)}]{0,1000}?){0,200}?\b"
_MAX_LINE_CHARS = 2000


class NameUse(NamedTuple):
    path: str
    line: int


def lines_using(path: str, text: str, word: str, *, in_strings: bool) -> Iterator[int]:
    """Yield the number of each line that has the word outside a comment, and outside a string unless `in_strings`."""
    ending = ending_of(path)
    if ending == "rs":
        text = re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", text)[0]
    comment_mark = "#" if ending in _HASH_COMMENTS else "--" if ending in ("sql", "lua") else "//"
    for position in occurrences(text, word):
        line_start = text.rfind("\n", 0, position) + 1
        before = re.sub(_STRING, "", text[max(line_start, position - _MAX_LINE_CHARS) : position])
        opening_quote = re.search(r"""(?<![&<])["']""", before)  # `&'a` and `<'a>` are lifetimes in Rust.
        if comment_mark in before[: opening_quote.start() if opening_quote else None]:
            continue
        if opening_quote and not in_strings and "{" not in before[opening_quote.end() :]:
            continue
        if not _is_in_long_comment(text, position, ending):
            yield text.count("\n", 0, position) + 1


def _is_in_long_comment(text: str, position: int, ending: str) -> bool:
    if ending in ("py", "pyi"):
        return text.count('"""', 0, position) % 2 == 1
    opening = text.rfind("/*", 0, position)
    # In a glob such as `src/*`, the same characters open no comment.
    is_comment = opening >= 0 and not text[max(0, opening - 1) : opening].strip()
    return ending not in _HASH_COMMENTS and is_comment and text.find("*/", opening, position) < 0


def definitions_in(repository: Repository, path: str, name: str) -> list[Symbol]:
    """Return the file's symbols whose dotted name ends in `name`."""
    return [symbol for symbol in repository.view.symbols(path) if f".{symbol.name}".endswith(f".{name}")]


def definitions(repository: Repository, name: str) -> list[Symbol]:
    """Return the symbols of this name outside tests. It may start with the name of the symbol's module."""
    module, _, rest = name.partition(".")
    found = []
    for path in filter(is_code, repository.candidates(name.rpartition(".")[2])):
        if not is_side_file(path):
            is_in_module = rest and module in _module_names(path)
            found += definitions_in(repository, path, rest if is_in_module else name)
    return found


def uses_of(repository: Repository, name: str, defined_in: str) -> list[NameUse]:
    """Find the uses of the symbol `name` of the file `defined_in`, or with no file those of a mere word."""
    owner, _, word = name.rpartition(".") if defined_in else ("", "", name)
    paths = [path for path in repository.candidates(word) if is_code(path) or ending_of(path) in _TEMPLATES]
    lines = {
        path: list(lines_using(path, repository.text(path), word, in_strings=not defined_in))
        for path in paths
        if not is_side_file(path) or path == defined_in
    }
    if not defined_in:
        return [NameUse(path, line) for path in lines for line in lines[path]]
    namesakes = {path: definitions_in(repository, path, word) for path in lines if lines[path]}
    is_unique = sum(map(len, namesakes.values())) <= 1
    uses = []
    for path, defined in namesakes.items():
        if path == defined_in or _may_refer(
            path, repository.text(path), name, defined_in, is_unique, defined
        ):
            own = [symbol for symbol in defined if symbol.name == name or not owner]
            declared = {next((line for line in lines[path] if line >= symbol.start), 0) for symbol in defined}
            uses += [
                NameUse(path, line)
                for line in lines[path]
                if line not in declared and not any(symbol.start <= line <= symbol.end for symbol in own)
            ]
            uses += _uses_of_aliases(path, repository.text(path), word)
    return uses


def _uses_of_aliases(path: str, text: str, word: str) -> Iterator[NameUse]:
    """Yield the uses of `other` after `import word as other`."""
    imported_as = rf"{_IMPORT_UP_TO_A_NAME}{re.escape(word)} as (\w+)"
    for found in re.finditer(imported_as, text) if f"{word} as " in text else ():
        import_line = text.count("\n", 0, found.end()) + 1
        lines = lines_using(path, text, found[1], in_strings=False)
        yield from (NameUse(path, line) for line in lines if line > import_line)


def _may_refer(
    path: str, text: str, name: str, defined_in: str, is_unique: bool, defined: list[Symbol]
) -> bool:
    """Return False if the word in another file must mean something else, such as a local variable."""
    owner, _, word = name.rpartition(".")
    if owner:
        is_member = re.search(rf"(?:\.|::|->){re.escape(word)}\b", text)
        return bool(is_member) and (is_unique or has_word(text, owner.rpartition(".")[2]))
    if any(symbol.name == word for symbol in defined):
        return False
    if is_unique and not (word.isalpha() and word.islower()):
        return True
    is_beside = posixpath.dirname(path) == posixpath.dirname(defined_in)
    if is_beside and language_name(path) in _PACKAGE_LANGUAGES:
        return True
    modules = "|".join(map(re.escape, _module_names(defined_in)))
    imported = rf"{_IMPORT_UP_TO_A_NAME}{re.escape(word)}\b"
    required = rf"\b{re.escape(word)}\b.{{0,200}}\brequire\("
    return bool(re.search(rf"\b(?:{modules})(?:\.|::){re.escape(word)}\b|{imported}|{required}", text))


def callers(repository: Repository, uses: list[NameUse]) -> list[str]:
    """Return the names of the innermost symbols around these uses. Imports are in none."""
    names = set()
    for use in uses:
        around = [
            symbol for symbol in repository.view.symbols(use.path) if symbol.start <= use.line <= symbol.end
        ]
        if around:
            names.add(min(around, key=lambda symbol: symbol.end - symbol.start).name)
    return sorted(names)


def _module_names(path: str) -> list[str]:
    """Return the folder and the file's stem, by either of which code may call its module."""
    return re.split(r"[/.]", path)[-3:-1]
