"""Narrows a JavaScript object to the one entry that code reads, such as `timeout` in `CONFIG.timeout`."""

from typing import NamedTuple

from moorline.code.names import Target
from moorline.code.nodes import Node, operands, raw, text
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
    """Return the entries by their keys. There are none if an assignment may replace one."""
    first, *others = parsed.occurrences[name]
    value = first.definition.value
    if others or first.near_error or len(value) != 1:
        return {}
    entries = {}
    for key, nodes in nodes_by_key(value[0]).items():
        if b"this" not in raw(nodes[0]):  # Such an entry depends on the others.
            scanned = scan(nodes, parsed.language.syntax)
            source = raw(nodes[0])[:_MAX_SOURCE_BYTES].decode(errors="replace")
            entries[key] = ObjectEntry(scanned.hash, scanned.reads, source)
    return entries


def nodes_by_key(value: Node) -> dict[str, list[Node]]:
    """Map each key of an object literal to its entry, and the later spreads and computed keys that may replace it."""
    found: dict[str, list[Node]] = {}
    for entry in operands(value) if value.type == "object" else ():
        key = entry.child_by_field_name("key") or entry.child_by_field_name("name") or entry
        if key.type in ("spread_element", "computed_property_name"):
            for nodes in found.values():
                nodes.append(entry)
        else:
            found[text(key).strip("'\"")] = [entry]
    return found
