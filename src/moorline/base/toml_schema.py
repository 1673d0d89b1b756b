"""Reads the TOML files of this package, and notes each mistake with its line."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from moorline.architecture.paths import Paths
from moorline.base.errors import Broken, Refused, suggest
from moorline.base.files import decode
from moorline.base.findings import Finding
from moorline.base.toml import parse_toml
from moorline.core.workspace import Workspace

VERSION = 1


class Malformed(Broken):
    """Says the first mistake, and holds them all."""

    def __init__(self, mistakes: list[Finding]) -> None:
        first = mistakes[0]
        super().__init__(f"{first.path}:{first.line}: {first.message} {first.cure}".rstrip())
        self.mistakes = mistakes


class TomlTable:
    """One table of a file. Keys are read in any letter case, and with `-` for `_`."""

    def __init__(self, sheet: "TomlReader", values: dict[str, Any], place: tuple[str, int]) -> None:
        self._sheet = sheet
        self._place = place
        self._values: dict[str, Any] = {}
        for key, value in values.items():
            if _plain(key) in self._values:
                self.add_error(_plain(key), f"{key} is given twice.", "Keep one.")
            self._values[_plain(key)] = value

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def line(self, key: str = "", value: str = "") -> int:
        return self._sheet.line(self._place, key, value)

    def add_error(self, key: str, message: str, cure: str, value: str = "") -> None:
        self._sheet.add_error(self.line(key, value), message, cure)

    def expect(self, required: Sequence[str], optional: Sequence[str]) -> None:
        known = [*required, *optional]
        unknown = [key for key in self._values if key not in known]
        where = f" in [[{self._place[0]}]]" if self._place[0] else ""
        for key in unknown:
            cure = suggest(key, known).strip() or f"The keys here are: {', '.join(known)}."
            if where and key in self._sheet.top_keys and key not in known:
                cure = "Move it above the first [[table]]."
            self.add_error(key, f"Unknown key {key}{where}.", cure)
        for key in required:
            misspelled = key not in self and any(suggest(given, [key]) for given in unknown)
            if self._values.get(key) in (None, "", []) and not misspelled:
                self.add_error(key, f"{key} is missing or empty{where}.", f"Give {key} a value.")

    def _typed(self, key: str, default: Any, wanted: str) -> Any:
        value = self._values.get(key, default)
        if type(value) is not type(default):
            self.add_error(key, f"{key} is {value!r}.", f"Write {wanted}.")
            return default
        return value

    def text(self, key: str) -> str:
        return str(self._typed(key, "", "text in quotes")).strip()

    def flag(self, key: str) -> bool:
        return bool(self._typed(key, False, "true or false, without quotes"))

    def count(self, key: str) -> int:
        """Zero where the key is absent."""
        value: int = self._typed(key, 0, "a whole number, without quotes")
        if type(self._values.get(key)) is int and value < 1:
            self.add_error(key, f"{key} is {value}.", "Write 1 or more, or remove the line.")
        return value

    def choice(self, key: str, choices: Sequence[str]) -> str:
        """The first choice is the default."""
        value = self.text(key).lower() or choices[0]
        if value not in choices:
            self.add_error(key, f"{key} is {value!r}.", f"Use one of: {', '.join(choices)}.")
        return value

    def parsed(self, key: str, parse: Callable[[str], str]) -> str:
        try:
            return parse(str(self._values[key])) if key in self else ""
        except Refused as refusal:
            self.add_error(key, f"{key}: {refusal}", "")
            return ""

    def words(self, key: str) -> list[str]:
        value = self._values.get(key, [])
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str) and item.strip() for item in items):
            self.add_error(key, f"{key} is {value!r}.", 'Write a list of texts, such as ["a", "b"].')
            return []
        return [item.strip() for item in items]

    def paths(self, key: str, default: Sequence[str] = ()) -> Paths:
        try:
            return Paths.of(self.words(key) if key in self else default, lambda text: self.line(key, text))
        except Refused as refusal:
            self.add_error(key, str(refusal), "")
            return Paths()

    def tables(self, key: str) -> Iterator["TomlTable"]:
        """The tables of `[[key]]`, or the one of `[key]`."""
        value = self._values.get(key, [])
        items = [value] if isinstance(value, dict) else value
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            self.add_error(key, f"{key} is {value!r}.", f"Write it as a table under a line [[{key}]].")
            return
        for position, item in enumerate(items):
            yield TomlTable(self._sheet, item, (key, position))


class TomlReader:
    def __init__(self, path: str, rule: str) -> None:
        self._path = path
        self._rule = rule
        self._text: list[str] = []
        self._lines: dict[tuple[str, int, str], int] = {}
        self.top_keys: Sequence[str] = ()
        self.mistakes: list[Finding] = []

    def read(self, data: bytes, build: Callable[[TomlTable], Any], keys: Sequence[str]) -> Any:
        """What `build` makes of the top table; worth nothing if `mistakes` has any."""
        try:
            self._text = decode(data, "The file").split("\n")
            values = parse_toml(data, "The file")
        except Broken as error:
            place = re.search(r"at line (\d+)", str(error))
            return self.add_error(int(place[1]) if place else len(self._text) or 1, str(error), "")
        self._find_lines()
        self.top_keys = ["version", *keys]
        top = TomlTable(self, values, ("", 0))
        if top.count("version") > VERSION:
            return top.add_error("version", "A newer Moorline wrote this file.", "Upgrade Moorline.")
        top.expect([], self.top_keys)
        return build(top)

    def add_error(self, line: int, message: str, cure: str) -> None:
        self.mistakes.append(Finding(self._rule, self._path, line, message, cure))

    def _find_lines(self) -> None:
        # No TOML library reports positions. The text is valid by now, so headers and keys are easy to spot.
        place = ("", 0)
        seen: dict[str, int] = {}
        for number, line in enumerate(self._text, 1):
            if header := re.match(r"\s*\[\[?\s*([\w-]+)[\w.\s-]*\]", line):
                name = _plain(header[1])
                place = (name, seen.get(name, 0))
                seen[name] = place[1] + 1
                self._lines[(*place, "")] = number
                self._lines.setdefault(("", 0, name), number)
            elif key := re.match(r"""\s*["']?([\w-]+)["']?\s*[=.]""", line):
                self._lines.setdefault((*place, _plain(key[1])), number)

    def line(self, place: tuple[str, int], key: str, value: str) -> int:
        nearest = [(*place, key), (*place, ""), ("", 0, place[0])]
        start = next((self._lines[spot] for spot in nearest if spot in self._lines), 1)
        for number in range(start, len(self._text) + 1) if value else ():
            if any(f"{quote}{value}{quote}" in self._text[number - 1] for quote in "\"'"):
                return number
        return start


def compiled(
    workspace: Workspace,
    path: str,
    data: bytes,
    rule: str,
    keys: Sequence[str],
    build: Callable[[TomlTable], Any],
) -> Any:
    """What `build` makes of a file, as JSON data. It is kept, so that a hook imports no parser."""

    def compile_file() -> tuple[Any, list[Finding]]:
        sheet = TomlReader(path, rule)
        return sheet.read(data, build, keys), sorted(sheet.mistakes, key=lambda mistake: mistake.line)

    value, mistakes = workspace.derived(f"architecture-2:{path}", data, compile_file)
    if mistakes:
        raise Malformed([Finding(*mistake) for mistake in mistakes])
    return value


def _plain(key: str) -> str:
    return key.strip().lower().replace("-", "_")
