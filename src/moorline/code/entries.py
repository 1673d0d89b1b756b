"""Narrows a JavaScript object constant to the one entry that code reads, such as `timeout` in `CONFIG.timeout`."""

from typing import NamedTuple

from moorline.code.names import Target
from moorline.code.nodes import operands, raw, text
from moorline.code.parsing import Parsed
from moorline.code.tokens import scan

_MAX_SOURCE_BYTES = 300


class ObjectEntry(NamedTuple):
    hash: str
    reads: list[str]
    source: str  # Its start, as it is written.


def entry_read(use: str, constant: Target) -> ObjectEntry | None:
    """Return the entry that the dotted name `use` leads to, or None if all of the constant's value counts.

    The name may be the key alone, as after `const { timeout } = require("./config")`.
    """
    file, name = constant
    if not file.path.endswith(("js", "jsx", "ts", "tsx")):
        return None
    entries = file.fact(f"entries of {name}", lambda parsed: _entries(parsed, name))
    parts = use.lstrip(".").split(".")
    keys = parts[1:2] if parts[0] == name or len(parts) > 1 else parts
    return next((ObjectEntry(*entries[key]) for key in keys if key in entries), None)


def _entries(parsed: Parsed, name: str) -> dict[str, ObjectEntry]:
    """Return the entries by their keys. There are none if a spread or a later assignment could replace one."""
    first, *others = parsed.occurrences[name]
    value = first.definition.value
    if others or first.near_error or len(value) != 1 or value[0].type != "object":
        return {}
    entries = {}
    for entry in operands(value[0]):
        if entry.type not in ("pair", "shorthand_property_identifier", "method_definition"):
            return {}
        key = entry.child_by_field_name("key") or entry.child_by_field_name("name") or entry
        if b"this" not in raw(entry):  # Such an entry depends on the others.
            scanned = scan([entry], parsed.language.syntax)
            source = raw(entry)[:_MAX_SOURCE_BYTES].decode(errors="replace")
            entries[text(key).strip("'\"")] = ObjectEntry(scanned.hash, scanned.reads, source)
    return entries
