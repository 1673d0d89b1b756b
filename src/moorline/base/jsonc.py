"""Reads JSON with comments and trailing commas, and edits it without touching any other byte."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from moorline.base.errors import Broken

Keys = Sequence[str | int]

_MAX_DEPTH = 100
_LINE_WIDTH = 80
_TOKEN = re.compile(r'(?P<blank>\s+|//[^\r\n]*|/\*.*?\*/)|"(?:[^"\\\n]|\\.)*"|[-+.\w]+|.', re.DOTALL)


class _Node(NamedTuple):
    start: int
    end: int
    value: Any
    members: list["_Member"]


class _Member(NamedTuple):
    key: str | int
    start: int
    node: _Node
    comma: int | None  # The position of the comma that follows it.


def line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def is_blank(text: str) -> bool:
    """Return whether the text holds nothing but white space and comments."""
    return all(token["blank"] for token in _TOKEN.finditer(text))


def load(text: str) -> Any:
    """Parse the text. Raises `Broken`, with a message that continues a sentence about the file."""
    return _parse(text).value


def put(text: str, keys: Keys, value: object) -> str:
    """Set the value at `keys`, whose parent exists. An index one past a list's end appends."""
    parent = _descend(_parse(text), keys[:-1])
    member = _member(parent, keys[-1])
    if member is None:
        return _append(text, parent, keys[-1], value)
    is_multiline = "\n" in text[parent.start : parent.end]
    written = _dump(value, text, _indent_at(text, member.start) if is_multiline else None)
    return text[: member.node.start] + written + text[member.node.end :]


def _append(text: str, parent: _Node, key: str | int, value: object) -> str:
    """Add a last member, laid out like the others."""
    label = f"{json.dumps(key)}: " if isinstance(key, str) else ""
    inside = text[parent.start + 1 : parent.end - 1]
    tail = parent.start + 1 + len(inside.rstrip())
    outer = _indent_at(text, parent.start)
    if not parent.members:
        indent = outer + _indent_unit(text)
        closing = "" if "\n" in text[tail : parent.end] else line_end(text) + outer
        return f"{text[:tail]}{line_end(text)}{indent}{label}{_dump(value, text, indent, label)}{closing}{text[tail:]}"
    last = parent.members[-1]
    if "\n" in inside:
        indent = _indent_at(text, last.start)
        added = f"{line_end(text)}{indent}{label}{_dump(value, text, indent, label)}"
    else:
        added = f" {label}{_dump(value, text, None)}"
    if last.comma is not None:
        return f"{text[:tail]}{added},{text[tail:]}"
    return f"{text[: last.node.end]},{text[last.node.end : tail]}{added}{text[tail:]}"


def remove(text: str, keys: Keys) -> str:
    """Remove the member at `keys`, undoing what `put` added."""
    parent = _descend(_parse(text), keys[:-1])
    member = _member(parent, keys[-1])
    assert member
    end = member.node.end
    after = text[end:] if member.comma is None else text[end : member.comma] + text[member.comma + 1 :]
    before = text[: member.start].rstrip()
    # The line break before the member may be what ends a comment.
    if [*_TOKEN.finditer(before)][-1][0].startswith("//") and after.partition("\n")[0].strip():
        before = text[: member.start]
    if member.comma is None and len(parent.members) > 1:
        comma = parent.members[-2].comma
        assert comma is not None
        before = before[:comma] + before[comma + 1 :]
    return before + after


def is_bare(text: str, keys: Keys) -> bool:
    """Return whether the object or list at `keys` holds nothing, not even a comment."""
    node = _descend(_parse(text), keys)
    return not text[node.start + 1 : node.end - 1].strip()


def _dump(value: object, text: str, indent: str | None, label: str = "") -> str:
    """Lay out a value as Prettier does. With no `indent` it takes one line. `label` stands before it."""
    one_line = json.dumps(value, ensure_ascii=False)
    if indent is None or not value or not isinstance(value, dict | list):
        return one_line
    is_plain_list = isinstance(value, list) and not any(isinstance(each, dict | list) for each in value)
    if is_plain_list and len(f"{indent}{label}{one_line},") <= _LINE_WIDTH:
        return one_line
    inner, end = indent + _indent_unit(text), line_end(text)
    labels = [f"{json.dumps(key)}: " if isinstance(value, dict) else "" for key in value]
    members = zip(labels, value.values() if isinstance(value, dict) else value, strict=True)
    lines = [f"{inner}{name}{_dump(member, text, inner, name)}" for name, member in members]
    return f"{one_line[0]}{end}{f',{end}'.join(lines)}{end}{indent}{one_line[-1]}"


def _indent_unit(text: str) -> str:
    found = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return found[1] if found else "  "


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _member(node: _Node, key: str | int) -> _Member | None:
    """Return the last member with this key, which is the one that clients read."""
    return next((member for member in reversed(node.members) if member.key == key), None)


def _descend(node: _Node, keys: Keys) -> _Node:
    for key in keys:
        member = _member(node, key)
        assert member
        node = member.node
    return node


def _parse(text: str) -> _Node:
    tokens = (token for token in _TOKEN.finditer(text) if not token["blank"])
    try:
        root = _value(next(tokens), tokens, 0)
    except StopIteration:
        raise Broken("it is not valid JSON: it ends too soon. Fix it.") from None
    extra = next(tokens, None)
    if extra:
        raise _unexpected(extra)
    return root


def _value(token: re.Match[str], tokens: Iterator[re.Match[str]], depth: int) -> _Node:
    if token[0] not in ("{", "[") or depth > _MAX_DEPTH:
        try:
            return _Node(token.start(), token.end(), json.loads(token[0]), [])
        except ValueError:
            raise _unexpected(token) from None
    start, closer = token.start(), "}" if token[0] == "{" else "]"
    members: list[_Member] = []
    token = next(tokens)
    while token[0] != closer:
        begins = token.start()
        key: str | int = len(members)
        if closer == "}":
            if not token[0].startswith('"') or next(tokens)[0] != ":":
                raise _unexpected(token)
            key, token = _value(token, tokens, depth).value, next(tokens)
        node = _value(token, tokens, depth + 1)
        token = next(tokens)
        if token[0] not in (",", closer):
            raise _unexpected(token)
        members.append(_Member(key, begins, node, token.start() if token[0] == "," else None))
        token = next(tokens) if token[0] == "," else token
    values = {member.key: member.node.value for member in members}
    return _Node(start, token.end(), values if closer == "}" else list(values.values()), members)


def _unexpected(token: re.Match[str]) -> Broken:
    line = token.string.count("\n", 0, token.start()) + 1
    return Broken(f"it is not valid JSON (line {line}). Fix that line.")
