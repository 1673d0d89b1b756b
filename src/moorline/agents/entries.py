"""Adds Moorline's entries to a JSON or TOML file, and takes them out again."""

import json
import tomllib
from collections.abc import Sequence
from typing import Any

from moorline.agents.client import ConfigEntry
from moorline.agents.events import table, tables
from moorline.agents.hook_commands import HOOK_PROGRAM
from moorline.base import jsonc
from moorline.base.errors import Broken
from moorline.base.jsonc import line_end


def load(file: str, text: str) -> dict[str, Any]:
    if file.endswith(".toml"):
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise Broken(f"it is not valid TOML: {error}. Fix that line.") from None
    data = jsonc.load(text) if text.strip() else {}
    if not isinstance(data, dict):
        raise Broken("it does not hold a JSON object. Fix it.")
    return data


def found(entry: ConfigEntry, data: dict[str, Any]) -> Any:
    """Return Moorline's value as the file has it, or None."""
    value = table(data, *entry.keys[:-1]).get(entry.keys[-1])
    if entry.role == "option":
        return value if value == entry.value else None
    if entry.role != "item":
        return value
    items = value if isinstance(value, list) else []
    return next((item for item in items if item == entry.value or HOOK_PROGRAM in json.dumps(item)), None)


def is_current(entry: ConfigEntry, data: dict[str, Any]) -> bool:
    """Return whether `add` would leave the entry as it is."""
    return _change(entry, data) is None


def add(text: str, entries: Sequence[ConfigEntry]) -> str:
    for entry in entries:
        change = _change(entry, load(entry.file, text))
        if change is None:
            continue
        keys, value = change
        if entry.file.endswith(".toml"):
            text = _put_toml(text, keys, value)
        else:
            text = jsonc.put(text if text.strip() else "{}\n", keys, value)
    return text


def remove(text: str, entries: Sequence[ConfigEntry]) -> str:
    """Remove the entries. Return an empty text if the file holds nothing else."""
    file, original = entries[0].file, text
    drop = _drop_toml if file.endswith(".toml") else _drop_json
    for entry in reversed(entries):
        while entry.role != "default" and (keys := _place(entry, load(file, text))):
            text = drop(text, keys)
    defaults = {entry.keys[0]: entry.value for entry in entries if entry.role == "default"}
    if text == original or not all(item in defaults.items() for item in load(file, text).items()):
        return text
    bare = text
    for key in load(file, text):
        bare = drop(bare, [key])
    return "" if "".join(bare.split()) in ("", "{}") else text


def _change(entry: ConfigEntry, data: dict[str, Any]) -> tuple[jsonc.Keys, Any] | None:
    """Return the keys to set and their value, or None if the entry is already there."""
    value = [entry.value] if entry.role == "item" else entry.value
    holder: Any = data
    for depth, key in enumerate(entry.keys, 1):
        if not isinstance(holder, dict):
            raise Broken(f"{'.'.join(entry.keys[: depth - 1])} is not an object. Fix it.")
        if holder.get(key) is None:
            for missing in reversed(entry.keys[depth:]):
                value = {missing: value}
            return entry.keys[:depth], value
        holder = holder[key]
    if entry.role in ("default", "option"):
        return None
    if entry.role == "key":
        # Fields that the user added to it, such as `env`, stay.
        wanted = {**table(holder), **value} if isinstance(value, dict) else value
        return None if wanted == holder else (entry.keys, wanted)
    if not isinstance(holder, list):
        raise Broken(f"{'.'.join(entry.keys)} is not a list. Fix it.")
    present = found(entry, data)
    if present is None:
        return [*entry.keys, len(holder)], entry.value
    if present == entry.value or _shares_group(present):
        return None
    return [*entry.keys, holder.index(present)], entry.value


def _shares_group(item: object) -> bool:
    """Return whether the user put a handler of their own beside Moorline's."""
    return any(HOOK_PROGRAM not in json.dumps(each) for each in tables(table(item).get("hooks")))


def _place(entry: ConfigEntry, data: dict[str, Any]) -> jsonc.Keys:
    """Return the keys that lead to Moorline's value, or none if it is absent."""
    present = found(entry, data)
    if present is None:
        return ()
    if entry.role != "item":
        return entry.keys
    keys: list[str | int] = [*entry.keys, table(data, *entry.keys[:-1])[entry.keys[-1]].index(present)]
    if _shares_group(present):
        ours = [index for index, each in enumerate(present["hooks"]) if HOOK_PROGRAM in json.dumps(each)]
        return [*keys, "hooks", ours[0]] if ours else ()
    return keys


def _drop_json(text: str, keys: jsonc.Keys) -> str:
    text = jsonc.remove(text, keys)
    return _drop_json(text, keys[:-1]) if len(keys) > 1 and jsonc.is_bare(text, keys[:-1]) else text


def _put_toml(text: str, keys: jsonc.Keys, value: object) -> str:
    import tomlkit

    document = tomlkit.parse(text)
    holder: Any = document
    for key in keys[:-1]:
        holder = holder[key]
    holder[keys[-1]] = value
    written = tomlkit.dumps(document)
    return written.replace("\r\n", "\n").replace("\n", line_end(text))


def _drop_toml(text: str, keys: jsonc.Keys) -> str:
    import tomlkit

    document = tomlkit.parse(text)
    holders: list[Any] = [document]
    for key in keys[:-1]:
        holders.append(holders[-1][key])
    # tomlkit counts the comments that follow a table as part of it. They are the user's.
    lost = ""
    for holder, key in zip(reversed(holders), reversed(keys), strict=True):
        lost = tomlkit.item(holder[key]).as_string() + lost
        del holder[key]
        if holder:
            break
    written = tomlkit.dumps(document)
    comments = [line for line in lost.splitlines(keepends=True) if line.lstrip().startswith("#")]
    # The blank line that stood before a last table goes with it.
    if written.strip() and not text.endswith(line_end(text) * 2):
        written = written.rstrip("\r\n") + line_end(text)
    return written + "".join(comments)
