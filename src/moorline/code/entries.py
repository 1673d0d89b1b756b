"""Narrows a JavaScript object constant to the one entry that code reads, such as `timeout` in `CONFIG.timeout`."""

from typing import NamedTuple

from moorline.code.names import Target
from moorline.code.nodes import operands, raw, text
from moorline.code.parsing import Parsed
from moorline.code.source_file import File
from moorline.code.tokens import scan

_MAX_SOURCE_BYTES = 300


class ObjectEntry(NamedTuple):
    hash: str
    reads: list[str]
    source: str  # Its start, as it is written.


def entry_read(user: File, use: str, constant: Target) -> ObjectEntry | None:
    """Return the entry that a file's dotted name `use` leads to, or None if all of the constant's value counts."""
    file, name = constant
    if not file.path.endswith(("js", "jsx", "ts", "tsx")):
        return None
    entries = file.fact(f"entries of {name}", lambda parsed: _entries(parsed, name))
    key = _key_read(user, use, name)
    return ObjectEntry(*entries[key]) if key in entries else None


def _key_read(user: File, use: str, constant_name: str) -> str:
    """Return the key that a name reads. After `const { timeout: wait } = require("./config")`, `wait` reads one."""
    local, *members = use.lstrip(".").split(".")
    imported = next((remote for spec, remote in user.table.bindings.get(local, ()) if spec), local)
    path = [*imported.split("."), *members]
    if path[0] in ("", "default"):  # It is the module, or its default export.
        path = path[1:]
    if path[:1] == [constant_name]:
        path = path[1:]
    return path[0] if path else ""


def _entries(parsed: Parsed, name: str) -> dict[str, ObjectEntry]:
    """Return the entries by their keys. There are none if a spread, computed key or assignment may replace one."""
    first, *others = parsed.occurrences[name]
    value = first.definition.value
    if others or first.near_error or len(value) != 1 or value[0].type != "object":
        return {}
    entries = {}
    for entry in operands(value[0]):
        if entry.type not in ("pair", "shorthand_property_identifier", "method_definition"):
            return {}
        key = entry.child_by_field_name("key") or entry.child_by_field_name("name") or entry
        if key.type == "computed_property_name":
            return {}
        if b"this" not in raw(entry):  # Such an entry depends on the others.
            scanned = scan([entry], parsed.language.syntax)
            source = raw(entry)[:_MAX_SOURCE_BYTES].decode(errors="replace")
            entries[text(key).strip("'\"")] = ObjectEntry(scanned.hash, scanned.reads, source)
    return entries
