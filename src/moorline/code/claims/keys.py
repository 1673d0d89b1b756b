"""Narrows a claim about a data file to the keys that its text is about."""

import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

from moorline.code.claims.data_files import DataFile, Key
from moorline.code.claims.facts import short_hash
from moorline.code.claims.words import ClaimText, words_in
from moorline.code.values import ClaimComparison

_MAX_KEYS_DESCRIBED = 24
# A value's word points at its key only if no more keys than this have it.
_MAX_KEYS_WITH_WORD = 3
# A manifest may lack these, and a text can still be about them: "it has no dependencies".
_MANIFEST = re.compile(r"(?:^|/)(?:package\.json|composer\.json|pyproject\.toml|Cargo\.toml|go\.mod)$")
_MANIFEST_KEYS = ("dependencies", "scripts", "engines", "workspaces", "features", "exports")
_RELEASE_KEYS = (
    "version",
    "project.version",
    "package.version",
    "tool.poetry.version",
    "workspace.package.version",
)
_PROJECT_NAME_KEYS = ("name", "project.name", "package.name", "tool.poetry.name", "module")
_DEPENDENCY_KEY = re.compile(r"(?i)dependenc|(?:^|\.)require(?:-dev)?\.|install_requires")
_ABOUT_VERSIONS = words_in("version pin pinned latest major minor range caret exact upgrade bump newer older")
_PACKAGE_NAME = re.compile(r"\w[\w.-]*")


def record_keys(file: DataFile, under: str, claim: ClaimText) -> list[str] | None:
    """Return an entry for each key that a text is about, or None if all of the anchor must count."""
    described = _described_keys(file, claim, under)
    if not _is_tied(file, described, claim) or (under and _is_exhaustive(claim)):
        return None
    return [f"{quote(name, safe='/@$:')}={hashed}" for name, hashed in described.items()]


def compare_keys(file: DataFile, under: str, entries: list[str], claim: ClaimText) -> ClaimComparison:
    before = {unquote(name): hashed for name, _, hashed in (entry.rpartition("=") for entry in entries)}
    now, names = _described_keys(file, claim, under), {key.name for key in file.keys}
    for name, hashed in before.items():
        if name not in names:
            return ClaimComparison("changed", f"lost its key `{name}`")
        if now.get(name) != hashed:
            return ClaimComparison("changed", f"changed its key `{name}`", file.line(name))
    for name in sorted(now.keys() - before.keys()):
        detail = f"has a key `{name}` that the memory now speaks of"
        if not before or _is_exhaustive(claim):
            return ClaimComparison("changed", detail, file.line(name))
        return ClaimComparison("suspect", detail, file.line(name))
    return ClaimComparison("same")


def _is_exhaustive(claim: ClaimText) -> bool:
    return claim.is_absolute or bool(claim.denied_words)


def _is_tied(file: DataFile, described: dict[str, str], claim: ClaimText) -> bool:
    """Return True if the text is about a few keys, or about the absence of one."""
    if described:
        return len(described) <= _MAX_KEYS_DESCRIBED
    denies_key = any(words_in(key) <= claim.denied_words for key in _MANIFEST_KEYS)
    return denies_key and _MANIFEST.search(file.path) is not None


def _described_keys(file: DataFile, claim: ClaimText, under: str) -> dict[str, str]:
    """Hash the value of each key that the text is about. `under` limits this to the keys below one."""
    keys = [key for key in file.keys if not under or key.name.startswith(f"{under}.")]
    words = claim.words - _words_for_the_project(file, keys)
    by_name = {key.name for key in keys if _is_named(key, words, claim)}
    by_value = dict(_matching_values(keys, words))
    found = by_name | by_value.keys()
    # A release changes the project's own version. Beside any other key, "version" means that key's.
    if found - {*_RELEASE_KEYS}:
        found -= {*_RELEASE_KEYS} - by_value.keys()
    by_full_name = {key.name: key for key in keys}
    described = {}
    for name in sorted(found):
        # "The only dependency is X" depends on the whole list, and "it depends on X" on one item.
        is_exhaustive = name in by_name and (claim.is_absolute or words_in(name) & claim.denied_words)
        if any(other.startswith(f"{name}.") for other in found) and not is_exhaustive:
            continue
        key = by_full_name[name]
        items = by_value.get(name) if key.is_list and not is_exhaustive else None
        if _DEPENDENCY_KEY.search(name) and not is_exhaustive and not _is_about_versions(words):
            described[name] = short_hash(_without_versions(file, key, items, is_by_value=name in by_value))
        else:
            described[name] = short_hash(items or file.whole_value(key))
    return described


def _is_about_versions(words: frozenset[str]) -> bool:
    return bool(words & _ABOUT_VERSIONS) or any(word.isdigit() for word in words)


def _without_versions(file: DataFile, key: Key, items: list[str] | None, *, is_by_value: bool) -> list[str]:
    """Return what "we validate with zod" depends on: that the package is listed, in whatever version."""
    if items:
        return [name for item in items for name in _PACKAGE_NAME.findall(item)[:1]]
    is_one_package = not is_by_value and not _DEPENDENCY_KEY.search(key.last_part) and not key.is_list
    return [] if is_one_package else file.whole_value(key)


def _words_for_the_project(file: DataFile, keys: list[Key]) -> frozenset[str]:
    """Return the words that only say which file or project is meant."""
    names = [value for key in keys if key.name in _PROJECT_NAME_KEYS for value in key.values]
    return words_in(" ".join([file.path.rpartition("/")[2], *(names if _MANIFEST.search(file.path) else [])]))


def _is_named(key: Key, words: frozenset[str], claim: ClaimText) -> bool:
    own_words = words_in(key.last_part)
    is_quoted = any(span.strip("\"'") in (key.name, key.last_part) for span in claim.quoted)
    return is_quoted or (bool(own_words) and own_words <= words)


def _matching_values(keys: list[Key], words: frozenset[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each key whose value has a rare word of the text, with the items that have it if it is a list."""
    holders: dict[str, list[Key]] = {}
    for key in keys:
        for word in words_in(" ".join(key.values)) & words:
            holders.setdefault(word, []).append(key)
    rare = {word for word, keys_with_it in holders.items() if len(keys_with_it) <= _MAX_KEYS_WITH_WORD}
    for key in keys:
        items = [value for value in key.values if _value_matches(_words_in_value(key, value), rare, words)]
        if items:
            yield key.name, items


def _words_in_value(key: Key, value: str) -> frozenset[str]:
    """The tables in a list mostly have the same keys, such as `run` in a workflow, so only values tell them apart."""
    return words_in(value) - words_in(key.inner_keys)


def _value_matches(value_words: frozenset[str], rare: set[str], words: frozenset[str]) -> bool:
    """A number alone matches only a value that the text gives whole, since every version has some of its digits."""
    shared = value_words & rare
    return any(not word.isdigit() for word in shared) or (bool(shared) and value_words <= words)
