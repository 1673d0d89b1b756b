"""Reads and writes `.moorline/shared.toml`, which says where each copy came from and what it holds."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from moorline.base.errors import Broken, Refused
from moorline.base.toml import parse_toml
from moorline.core.workspace import SHARED_FILE
from moorline.memory.paths import is_plain_path

_VERSION = 1
_MAX_BYTES = 2_000_000
_TEXT_KEYS = ("url", "rev", "commit", "date")


class Pin(NamedTuple):
    """One source, fixed at one commit."""

    name: str
    url: str
    rev: str  # The branch, tag or commit that an update follows.
    commit: str
    date: str  # When that commit was made.
    exclude: list[str]  # The items that this project leaves out.
    items: dict[str, str]  # The content hash of each copied item, by its name.

    @property
    def folder(self) -> str:
        """Return the start of the ids of this source's memories."""
        return f"shared/{self.name}"


def require_source_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise Refused(f"{name!r} cannot name a source. Use lower-case letters, digits, - and _.")
    return name


def parse_pins(data: bytes | None) -> dict[str, Pin]:
    """Return the pins by name. A missing file has none."""
    if data is None:
        return {}
    document = parse_toml(data, SHARED_FILE, _MAX_BYTES)
    if document.get("version") != _VERSION:
        raise Broken(f"{SHARED_FILE} does not have `version = {_VERSION}`. Restore it, or upgrade Moorline.")
    sources = document.get("sources", {})
    if not isinstance(sources, dict) or document.keys() - {"version", "sources"}:
        raise Broken(f"{SHARED_FILE} may hold only `version` and [sources.NAME] tables. Restore it from git.")
    return {name: _parse_pin(name, table) for name, table in sources.items()}


def _parse_pin(name: str, table: Any) -> Pin:
    def broken(problem: str) -> Broken:
        return Broken(f"{SHARED_FILE}: source {name!r} {problem}. Restore the file from git.")

    if not isinstance(table, dict):
        raise broken("is not a table")
    for key in table.keys() - {*_TEXT_KEYS, "exclude", "items"}:
        raise broken(f"has the unknown key {key!r}")
    for key in _TEXT_KEYS:
        if not isinstance(table.get(key), str) or not table[key].strip():
            raise broken(f"needs `{key}`, in quotes")
    exclude, items = table.get("exclude", []), table.get("items", {})
    if not isinstance(exclude, list) or not all(isinstance(item, str) for item in exclude):
        raise broken("needs a list of names in `exclude`")
    # An update deletes the files that these names stand for, so none may lead out of the copy.
    if not isinstance(items, dict) or not all(map(is_plain_path, items)):
        raise broken("has an item whose name is not a plain relative path")
    texts = {key: table[key] for key in _TEXT_KEYS}
    return Pin(name=require_source_name(name), exclude=exclude, items=items, **texts)


def render_pins(pins: Iterable[Pin]) -> str:
    import tomlkit  # Slow to import, and `check` only reads.

    sources = {}
    for pin in sorted(pins, key=lambda pin: pin.name):
        sources[pin.name] = {
            **{key: getattr(pin, key) for key in _TEXT_KEYS},
            "exclude": sorted(pin.exclude),
            "items": dict(sorted(pin.items.items())),
        }
    return "# Written by `moorline shared`.\n" + tomlkit.dumps({"version": _VERSION, "sources": sources})
