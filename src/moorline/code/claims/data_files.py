"""Lists the keys of a data file: JSON, YAML and TOML by their grammars, and simpler formats line by line."""

import configparser
import re
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from moorline.code import go_mod
from moorline.code.language import language_name
from moorline.code.nodes import Node, descendants, operands, text
from moorline.code.parsing import Parsed
from moorline.code.snapshot import Snapshot
from moorline.code.source_file import File
from moorline.code.tokens import CLOSE, OPEN, tokenize

_MAX_KEYS_IN_FILE = 5000
_LISTS = ("array", "block_sequence", "flow_sequence")
_PAIRS = ("pair", "block_mapping_pair", "flow_pair")
_YAML_WRAPPERS = ("block_node", "flow_node")
_REQUIREMENT = re.compile(r"(?m)^([A-Za-z0-9][\w.-]*)(.*?)(?: +#.*| *\\)?$")
_SETTING = re.compile(r"(?m)^[ \t]*(?:export +)?([\w.\[\]-]+)[ \t]*[=:][ \t]*((?:.*\\\n)*.*)")


class Key(NamedTuple):
    name: str
    last_part: str
    values: list[str]  # Empty for a table of other keys. A list has one for each item.
    is_list: bool = False
    inner_keys: str = ""  # The keys of the tables in a list, with blanks between them.


class DataFile(NamedTuple):
    path: str
    keys: list[Key]
    parsed_file: File | None = None  # A format that is read line by line has none.

    def whole_value(self, key: Key) -> list[str]:
        """Return texts that change when the key's value does, or any key below it."""
        return [self.parsed_file.hashes(key.name).own] if self.parsed_file else key.values

    def line(self, name: str) -> int:
        return self.parsed_file.symbols[name].start if self.parsed_file else 0


def is_data_file(path: str) -> bool:
    return language_name(path) in ("json", "yaml", "toml") or _line_reader(path) is not None


def read_data_file(snapshot: Snapshot, path: str) -> DataFile | None:
    """Return None for a file that has a syntax error, no keys, or too many to go through."""
    file, reader = snapshot.file(path), _line_reader(path)
    if file:
        keys = [Key(*row) for row in file.fact("claim keys", _keys_in_tree)]
    else:
        keys = _merged(reader(snapshot.text(path))) if reader else []
    return DataFile(path, keys, file) if 0 < len(keys) <= _MAX_KEYS_IN_FILE else None


def _line_reader(path: str) -> Callable[[str], Iterator[Key]] | None:
    name = path.rpartition("/")[2]
    if language_name(path):
        return None
    if name == "go.mod":
        return _keys_in_go_mod
    if re.search(r"(?:requirements|constraints)[^/]*(?:/[^/]+)?\.(?:txt|in)$", path):
        return _keys_in_requirements
    if name.endswith((".ini", ".cfg")):
        return _keys_in_ini
    return _keys_in_settings if name.endswith(".properties") or name.startswith(".env") else None


def _merged(keys: Iterator[Key]) -> list[Key]:
    """Join the values of a key that is given more than once, since any of them may be the one in force."""
    merged: dict[str, Key] = {}
    for key in keys:
        earlier = merged[key.name].values if key.name in merged else []
        merged[key.name] = key._replace(values=[*earlier, *key.values])
    return list(merged.values())


def _keys_in_go_mod(content: str) -> Iterator[Key]:
    for verb in ("module", "go", "toolchain"):
        for words in go_mod.directives(content, verb):
            yield Key(verb, verb, [words[0].removesuffix(".0")])
    for verb in ("require", "replace"):
        for module, *rest in go_mod.directives(content, verb):
            short_name = re.sub(r"[./]v\d+$", "", module).rpartition("/")[2]
            yield Key(f"{verb}.{module}", short_name, [" ".join(rest)])


def _keys_in_requirements(content: str) -> Iterator[Key]:
    for package, version in _REQUIREMENT.findall(content):
        yield Key(f"dependencies.{package}", package, ["".join(version.split())])


def _keys_in_ini(content: str) -> Iterator[Key]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    try:
        parser.read_string(content)
    except configparser.Error:
        return
    for section, options in parser.items():
        for option, value in options.items():
            lines = (value or "").strip().splitlines()
            yield Key(f"{section}.{option}", option, lines or [""], is_list="\n" in (value or ""))


def _keys_in_settings(content: str) -> Iterator[Key]:
    for name, value in _SETTING.findall(content):
        yield Key(name, name.rpartition(".")[2], [value.strip()])


def _keys_in_tree(parsed: Parsed) -> list[Key]:
    names = parsed.occurrences
    if parsed.has_error or len(names) > _MAX_KEYS_IN_FILE:
        return []
    parents = {name: _parent_of(name, names.keys()) for name in names}
    tables = set(parents.values())
    keys = (Key(name, name.removeprefix(f"{parent}."), []) for name, parent in parents.items())
    return [key if key.name in tables else _with_values(parsed, key) for key in keys]


def _parent_of(name: str, names: Container[str]) -> str:
    """Find the key that holds this one. A key's own name may have dots in it."""
    while "." in name:
        name = name.rpartition(".")[0]
        if name in names:
            return name
    return ""


def _with_values(parsed: Parsed, key: Key) -> Key:
    """Add the value as text that no formatter changes: one string, or one for each item of a list."""
    definitions = [occurrence.definition for occurrence in parsed.occurrences[key.name]]
    values = [_value_node(definition.nodes[0]) for definition in definitions]
    values += [aliased for definition in definitions for aliased in definition.value]
    if len(values) == 1 and values[0].type in _LISTS:
        items = [_spelled(parsed, [item]).removeprefix("- ") for item in operands(values[0])]
        inner_keys = {text(pair.children[0]) for pair in descendants(values[0], _PAIRS)}
        return key._replace(values=items, is_list=True, inner_keys=" ".join(sorted(inner_keys)))
    return key._replace(values=[_spelled(parsed, values)])


def _value_node(entry: Node) -> Node:
    value = operands(entry)[-1] if entry.type in _PAIRS and operands(entry) else entry
    return operands(value)[0] if value.type in _YAML_WRAPPERS and len(operands(value)) == 1 else value


def _spelled(parsed: Parsed, nodes: list[Node]) -> str:
    leaves = (
        token for token in tokenize(nodes, parsed.language.syntax) if not token.startswith((OPEN, CLOSE))
    )
    return b" ".join(leaves).decode(errors="replace")
