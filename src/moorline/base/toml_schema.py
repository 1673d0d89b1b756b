"""Reads a TOML file that people edit, checks its keys and types, and reports each mistake with its line."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from moorline.base.errors import Broken, Refused, suggest
from moorline.base.files import decode
from moorline.base.findings import Finding
from moorline.base.patterns import PathPatterns
from moorline.base.toml import parse_toml

T = TypeVar("T")

# The newest value of the `version` key that this release can read.
VERSION = 1
MAX_FILE_BYTES = 4 * 1024 * 1024


class Malformed(Broken):
    """A file has mistakes. The message describes the first one, and `mistakes` holds them all."""

    def __init__(self, mistakes: list[Finding]) -> None:
        first = mistakes[0]
        super().__init__(f"{first.path}:{first.line}: {first.message_with_hint}")
        self.mistakes = mistakes


class _TablePlace(NamedTuple):
    name: str
    position: int  # Counts the tables of that name, from zero.


_TOP = _TablePlace("", 0)


class _KeyLineFinder:
    """Finds the line of a key, which no TOML library reports. The text must be valid TOML."""

    def __init__(self, text: str) -> None:
        self._text = text.split("\n")
        self._lines: dict[tuple[_TablePlace, str], int] = {}  # The empty key stands for the header.
        place = _TOP
        table_counts: dict[str, int] = {}
        for number, line in enumerate(self._text, 1):
            header = re.match(r"\s*\[\[?\s*([\w-]+)[\w.\s-]*\]", line)
            key = re.match(r"""\s*["']?([\w-]+)["']?\s*[=.]""", line)
            if header:
                name = _normal_key(header[1])
                place = _TablePlace(name, table_counts.get(name, 0))
                table_counts[name] = place.position + 1
                self._lines[place, ""] = number
                self._lines.setdefault((_TOP, name), number)
            elif key:
                self._lines.setdefault((place, _normal_key(key[1])), number)

    def find(self, place: _TablePlace, key: str, value: str) -> int:
        """Return the line of the quoted `value`, or else of its key, or else of its table."""
        nearest = [(place, key), (place, ""), (_TOP, place.name)]
        start = next((self._lines[spot] for spot in nearest if spot in self._lines), 1)
        if value:
            for number in range(start, len(self._text) + 1):
                line = self._text[number - 1]
                if f'"{value}"' in line or f"'{value}'" in line:
                    return number
        return start


class TomlReader:
    """Reads one file and collects its mistakes as findings named `rule`."""

    def __init__(self, path: str, rule: str) -> None:
        self._path = path
        self._rule = rule
        self.key_lines = _KeyLineFinder("")
        self.top_keys: Sequence[str] = ()
        self.mistakes: list[Finding] = []

    def read(self, data: bytes, build: Callable[["TomlTable"], Any], keys: Sequence[str]) -> Any:
        """Return what `build` makes of the top table. Use the result only if `mistakes` is empty."""
        text = ""
        try:
            text = decode(data, "The file")
            values = parse_toml(data, "The file", MAX_FILE_BYTES)
        except Broken as error:
            place = re.search(r"at line (\d+)", str(error))
            self.add_error(int(place[1]) if place else text.count("\n") + 1, str(error), "")
            return None
        self.key_lines = _KeyLineFinder(text)
        self.top_keys = ["version", *keys]
        top = TomlTable(self, values, _TOP)
        if top.count("version") > VERSION:
            top.add_error("version", "A newer Moorline wrote this file.", "Upgrade Moorline.")
            return None
        top.expect([], self.top_keys)
        return build(top)

    def add_error(self, line: int, message: str, hint: str) -> None:
        self.mistakes.append(Finding(self._rule, self._path, line, message, hint))


class TomlTable:
    """One table of a file. Keys are read in any letter case, and with `-` for `_`.

    A getter that meets a wrong value records the mistake and returns an empty value, so that one
    reading reports every mistake.
    """

    def __init__(self, reader: TomlReader, values: dict[str, Any], place: _TablePlace) -> None:
        self._reader = reader
        self._place = place
        self._values: dict[str, Any] = {}
        for typed_key, value in values.items():
            key = _normal_key(typed_key)
            if key in self._values:
                self.add_error(key, f"{typed_key} is given twice.", "Keep one.")
            self._values[key] = value

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def line(self, key: str = "", value: str = "") -> int:
        return self._reader.key_lines.find(self._place, key, value)

    def add_error(self, key: str, message: str, hint: str, value: str = "") -> None:
        self._reader.add_error(self.line(key, value), message, hint)

    def expect(self, required: Sequence[str], optional: Sequence[str]) -> None:
        """Report unknown keys, and required keys that are missing or empty."""
        known = [*required, *optional]
        unknown = [key for key in self._values if key not in known]
        where = f" in [[{self._place.name}]]" if self._place.name else ""
        for key in unknown:
            if where and key in self._reader.top_keys:
                hint = "Move it above the first [[table]]."
            else:
                hint = suggest(key, known).strip() or f"The keys here are: {', '.join(known)}."
            self.add_error(key, f"Unknown key {key}{where}.", hint)
        for key in required:
            is_misspelled = key not in self and any(suggest(given, [key]) for given in unknown)
            if self._values.get(key) in (None, "", []) and not is_misspelled:
                self.add_error(key, f"{key} is missing or empty{where}.", f"Give {key} a value.")

    def _typed(self, key: str, default: Any, wanted: str) -> Any:
        """Return the value if it has the same type as `default`."""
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
        """Return a positive whole number, or zero if the key is absent."""
        value: int = self._typed(key, 0, "a whole number, without quotes")
        if type(self._values.get(key)) is int and value < 1:
            self.add_error(key, f"{key} is {value}.", "Write 1 or more, or remove the line.")
        return value

    def choice(self, key: str, choices: Sequence[str]) -> str:
        """Return one of `choices`. The first is the default."""
        value = self.text(key).lower() or choices[0]
        if value not in choices:
            self.add_error(key, f"{key} is {value!r}.", f"Use one of: {', '.join(choices)}.")
        return value

    def parsed(self, key: str, parse: Callable[[str], str]) -> str:
        """Return the value as `parse` reads it. `parse` raises `Refused` for a wrong one."""
        try:
            return parse(str(self._values[key])) if key in self else ""
        except Refused as refusal:
            self.add_error(key, f"{key}: {refusal}", "")
            return ""

    def words(self, key: str) -> list[str]:
        """Return a list of strings. A single string counts as a list of one."""
        value = self._values.get(key, [])
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str) and item.strip() for item in items):
            self.add_error(key, f"{key} is {value!r}.", 'Write a list of texts, such as ["a", "b"].')
            return []
        return [item.strip() for item in items]

    def paths(self, key: str, default: Sequence[str] = ()) -> PathPatterns:
        patterns = self.words(key) if key in self else default
        try:
            return PathPatterns(patterns, lines={pattern: self.line(key, pattern) for pattern in patterns})
        except Refused as refusal:
            self.add_error(key, str(refusal), "")
            return PathPatterns()

    def tables(self, key: str) -> Iterator["TomlTable"]:
        """Yield each `[[key]]` table, or the single `[key]` table."""
        value = self._values.get(key, [])
        items = [value] if isinstance(value, dict) else value
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            self.add_error(key, f"{key} is {value!r}.", f"Write it as a table under a line [[{key}]].")
            return
        for position, item in enumerate(items):
            yield TomlTable(self._reader, item, _TablePlace(key, position))


def read_checked(
    data: bytes, build: Callable[[TomlTable], T], *, path: str, rule: str, keys: Sequence[str]
) -> T:
    """Return what `build` makes of a file whose top table may hold `keys`. Raises `Malformed`."""
    reader = TomlReader(path, rule)
    result: T = reader.read(data, build, keys)
    if reader.mistakes:
        raise Malformed(sorted(reader.mistakes, key=lambda mistake: mistake.line))
    return result


def _normal_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")
