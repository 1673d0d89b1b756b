"""Narrows a claim about a JSON, YAML or TOML file to the keys that its text is about."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple
from urllib.parse import quote, unquote

from moorline.code.claims.facts import short_hash
from moorline.code.claims.words import ClaimText, words_in
from moorline.code.nodes import Node, operands
from moorline.code.parsing import Parsed
from moorline.code.source_file import File
from moorline.code.tokens import CLOSE, OPEN, tokenize

_MAX_KEYS_IN_FILE = 5000
_MAX_KEYS_DESCRIBED = 24
# A value's word points at its key only if no more keys than this have it.
_MAX_KEYS_WITH_WORD = 3
# A manifest may lack these, and a text can still be about them: "it has no dependencies".
_MANIFEST = re.compile(r"(?:^|/)(?:package\.json|composer\.json|pyproject\.toml|Cargo\.toml)$")
_MANIFEST_KEYS = ("dependencies", "scripts", "engines", "workspaces", "features", "exports")
_RELEASE_KEYS = (
    "version",
    "project.version",
    "package.version",
    "tool.poetry.version",
    "workspace.package.version",
)
_PROJECT_NAME_KEYS = ("name", "project.name", "package.name", "tool.poetry.name")


class _Key(NamedTuple):
    name: str
    last_part: str
    values: list[str]  # Empty for a table of other keys. A list of strings has one for each item.


def write_keys(described: dict[str, str]) -> list[str]:
    return [f"{quote(name, safe='/@$:')}={hashed}" for name, hashed in described.items()]


def read_keys(entries: list[str]) -> dict[str, str]:
    return {unquote(name): hashed for name, _, hashed in (entry.rpartition("=") for entry in entries)}


def is_readable(file: File) -> bool:
    """Return False for a file that has a syntax error, no keys, or too many to go through."""
    return bool(_keys_of(file))


def ties_to_keys(file: File, described: dict[str, str], claim: ClaimText) -> bool:
    """Return True if the text is about a few keys, or about the absence of one."""
    if described:
        return len(described) <= _MAX_KEYS_DESCRIBED
    denies_key = any(words_in(key) <= claim.denied_words for key in _MANIFEST_KEYS)
    return denies_key and _MANIFEST.search(file.path) is not None and is_readable(file)


def described_keys(file: File, claim: ClaimText, under: str) -> dict[str, str]:
    """Hash the value of each key that the text is about. `under` limits this to the keys below one."""
    keys = [key for key in _keys_of(file) if not under or key.name.startswith(f"{under}.")]
    words = claim.words - _words_for_the_project(file, keys)
    by_name = {key.name for key in keys if _is_named(key, words, claim)}
    by_value = dict(_matching_values(keys, words))
    found = by_name | by_value.keys()
    # A release changes the project's own version. Beside any other key, "version" means that key's.
    if found - {*_RELEASE_KEYS}:
        found -= {*_RELEASE_KEYS} - by_value.keys()
    values = {key.name: key.values for key in keys}
    described = {}
    for name in sorted(found):
        # "The only dependency is X" depends on the whole list, and "it depends on X" on one item.
        is_exhaustive = name in by_name and (claim.is_absolute or words_in(name) & claim.denied_words)
        if any(other.startswith(f"{name}.") for other in found) and not is_exhaustive:
            continue
        is_list = len(values[name]) > 1
        items = by_value.get(name) if is_list and not is_exhaustive else None
        described[name] = short_hash(items or [file.hashes(name).own])
    return described


def _words_for_the_project(file: File, keys: list[_Key]) -> frozenset[str]:
    """Return the words that only say which file or project is meant."""
    names = [value for key in keys if key.name in _PROJECT_NAME_KEYS for value in key.values]
    return words_in(" ".join([file.path.rpartition("/")[2], *(names if _MANIFEST.search(file.path) else [])]))


def _is_named(key: _Key, words: frozenset[str], claim: ClaimText) -> bool:
    own_words = words_in(key.last_part)
    is_quoted = any(span.strip("\"'") in (key.name, key.last_part) for span in claim.quoted)
    return is_quoted or (bool(own_words) and own_words <= words)


def _matching_values(keys: list[_Key], words: frozenset[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each key whose value has a rare word of the text, with the items that have it if it is a list."""
    holders: dict[str, list[_Key]] = {}
    for key in keys:
        for word in words_in(" ".join(key.values)) & words:
            holders.setdefault(word, []).append(key)
    rare = {word for word, keys_with_it in holders.items() if len(keys_with_it) <= _MAX_KEYS_WITH_WORD}
    for key in keys:
        items = [value for value in key.values if _value_matches(words_in(value), rare, words)]
        if items:
            yield key.name, items


def _value_matches(value_words: frozenset[str], rare: set[str], words: frozenset[str]) -> bool:
    """A number alone matches only a value that the text gives whole, since every version has some of its digits."""
    shared = value_words & rare
    return any(not word.isdigit() for word in shared) or (bool(shared) and value_words <= words)


def _keys_of(file: File) -> list[_Key]:
    return [_Key(*row) for row in file.fact("claim keys", _read_keys)]


def _read_keys(parsed: Parsed) -> list[_Key]:
    names = parsed.occurrences
    if parsed.has_error or len(names) > _MAX_KEYS_IN_FILE:
        return []
    parents = {name: _parent_of(name, names.keys()) for name in names}
    tables = set(parents.values())
    return [
        _Key(
            name,
            name.removeprefix(f"{parent}.") if parent else name,
            [] if name in tables else _values_of(parsed, name),
        )
        for name, parent in parents.items()
    ]


def _parent_of(name: str, names: Container[str]) -> str:
    """Find the key that holds this one. A key's own name may have dots in it."""
    while "." in name:
        name = name.rpartition(".")[0]
        if name in names:
            return name
    return ""


def _values_of(parsed: Parsed, name: str) -> list[str]:
    """Return a value as text that no formatter changes: one string, or one for each item of a list of strings."""
    definitions = [occurrence.definition for occurrence in parsed.occurrences[name]]
    values = [_value_node(definition.nodes[0]) for definition in definitions]
    values += [aliased for definition in definitions for aliased in definition.value]
    items = operands(values[0])
    if len(values) == 1 and values[0].type == "array" and all(item.type == "string" for item in items):
        return [_spelled(parsed, [item]) for item in items]
    return [_spelled(parsed, values)]


def _value_node(entry: Node) -> Node:
    return operands(entry)[-1] if entry.type.endswith("pair") and operands(entry) else entry


def _spelled(parsed: Parsed, nodes: list[Node]) -> str:
    leaves = (
        token for token in tokenize(nodes, parsed.language.syntax) if not token.startswith((OPEN, CLOSE))
    )
    return b" ".join(leaves).decode(errors="replace")
