"""Writes YAML as Prettier lays it out, so that a team's formatter leaves Moorline's files alone."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from unicodedata import east_asian_width

LINE_WIDTH = 80
# Text that no version of YAML takes for syntax, a number, a date, a boolean or null.
_PLAIN = re.compile(
    r"(?!(?i:true|false|yes|no|on|off|null|y|n|e\d*|o\d*)\Z)(?:[^\W\d_]|/)(?:(?!: | #).)*(?<![: ])"
)
_FLOW_SYNTAX = re.compile(r"[,:?\[\]{}]")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


def dump(fields: Mapping[str, Any]) -> str:
    """Return a mapping as YAML. A list or mapping of plain values takes one line if it fits."""
    return "".join(f"{line}\n" for line in _block_lines(fields, indent=0))


def quoted(text: str) -> str:
    if _UNPRINTABLE.search(text):
        escaped = json.dumps(text, ensure_ascii=False)
        return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", escaped)
    if '"' in text or "\\" in text:
        return "'" + text.replace("'", "''") + "'"
    return f'"{text}"'


def _block_lines(collection: Any, indent: int) -> Iterator[str]:
    is_mapping = isinstance(collection, Mapping)
    for key, value in collection.items() if is_mapping else enumerate(collection):
        opening = " " * indent + (f"{_scalar(key)}:" if is_mapping else "-")
        line = f"{opening} {_flow(value)}" if _is_flat(value) else ""
        if line and (not _is_collection(value) or not value or _width(line) <= LINE_WIDTH):
            yield line
        elif is_mapping:
            yield opening
            yield from _block_lines(value, indent + 2)
        else:
            first, *rest = _block_lines(value, indent + 2)
            yield f"{opening} {first.lstrip(' ')}"
            yield from rest


def _is_collection(value: Any) -> bool:
    return isinstance(value, Mapping | list | tuple)


def _is_flat(value: Any) -> bool:
    if not _is_collection(value):
        return True
    return not any(map(_is_collection, value.values() if isinstance(value, Mapping) else value))


def _flow(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{_in_flow(key)}: {_in_flow(each)}" for key, each in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    return f"[{', '.join(map(_in_flow, value))}]" if _is_collection(value) else _scalar(value)


def _in_flow(value: Any) -> str:
    return quoted(value) if isinstance(value, str) and _FLOW_SYNTAX.search(value) else _scalar(value)


def _scalar(value: Any) -> str:
    if value is None or isinstance(value, int | float):
        return json.dumps(value)
    text = str(value)
    return text if _PLAIN.fullmatch(text) and text.isprintable() else quoted(text)


def _width(line: str) -> int:
    return len(line) if line.isascii() else sum(2 if east_asian_width(each) in "WF" else 1 for each in line)
