"""Reads and edits the YAML of a frontmatter block, which is called the header here."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import yaml

from moorline.base.errors import Broken
from moorline.base.yaml_style import dump
from moorline.memory.model import GUARD_KEY

_MAX_DEPTH = 30
_MAX_VALUES = 100_000
# One of the keys that people type free text after, with an unquoted value that ends on its line.
_FREE_TEXT_LINE = re.compile(
    r"^(?P<key>(?:title|description|tags|x-moorline-paths): +)"
    r"(?P<value>[^\s\"'\[{|>&!#][^\r\n]*)(?=\r?\n(?![ \t]))",
    re.MULTILINE | re.IGNORECASE,
)
_GUARD_BLOCK = re.compile(rf"^{GUARD_KEY}:.*\n(?:[ \t].*\n)+", re.MULTILINE | re.IGNORECASE)
# A key, and under it several plain lines that are too short to be one value that a formatter has wrapped.
_LINES_WITHOUT_DASHES = re.compile(
    r"^(?P<key>(?P<indent> +)[\w-]+:) *"
    r"(?=(?:\r?\n(?P=indent) +[\w./](?:(?!: | #)[^\r\n]){0,55}(?<!:)){2,}\r?\n(?!(?P=indent) ))",
    re.MULTILINE,
)
_YAML_SYNTAX = r"^[*`@%]|:(?:\s|$)|\s#\S"
_NULLS = ("~", "null", "Null", "NULL")
_OTHER_LINE_ENDS = "\r\x85\u2028\u2029"


@lru_cache(maxsize=1)  # A document is often redacted and then read, one step after the other.
def load(header: str, lines_before: int) -> dict[str, Any]:
    """Parse a header. `lines_before` is its place in the file, for the line number in an error.

    The result is shared with the next caller, so do not change it.
    """
    builder = _ValueBuilder()
    try:
        for event in _events(_keep_guard_lines(_quote_free_text(header))):
            builder.add(event)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + lines_before + 1}" if mark else ""
        cause = getattr(error, "problem", None) or "it holds a control character"
        raise Broken(
            f"its frontmatter is not valid YAML{place}: {cause}. Put text with : or * in quotes"
        ) from None
    fields = builder.documents[0] if builder.documents else ""
    if fields == "":
        return {}
    if not isinstance(fields, dict):
        raise Broken("its frontmatter is not a list of `key: value` lines. Fix it")
    return fields


def with_changes(header: str, changes: dict[str, Any]) -> str:
    """Set these keys, where None removes one. The lines of other keys, and all comments, are kept."""
    header = _quote_free_text(header)
    if not _has_keys_on_own_lines(header):
        comments = "".join(f"{comment}\n" for comment in _comments(header, 0, len(header)))
        header = comments + dump(load(header, 1))
    for key, value in changes.items():
        header = _replace_entry(header, key, "" if value is None else dump({key: value}))
    return header


def _events(header: str) -> Iterator[Any]:
    return iter(yaml.CBaseLoader(header).get_event, None)


def _quote_free_text(header: str) -> str:
    """Add the quotes that people leave out of `title: Auth: tokens`, `title: fix #12` and `tags: *.py`."""

    def quoted(line: re.Match[str]) -> str:
        value, comment_mark, comment = line["value"].rstrip().partition(" # ")
        if not re.search(_YAML_SYNTAX, value):
            return line[0]
        return f"{line['key']}{json.dumps(value.rstrip(), ensure_ascii=False)}{comment_mark}{comment}"

    return _FREE_TEXT_LINE.sub(quoted, header)


def _keep_guard_lines(header: str) -> str:
    """Keep a guard's entries apart if they are one a line without dashes. YAML would join them into one."""
    return _GUARD_BLOCK.sub(lambda block: _LINES_WITHOUT_DASHES.sub(r"\g<key> |", block[0]), header)


class _OpenCollection(NamedTuple):
    """A list or mapping whose end has not been read yet."""

    items: list[Any]  # For a mapping, its keys and values in turn.
    label: str | None  # Its `&label`, if it has one.
    values_before: int


class _ValueBuilder:
    """Builds values from YAML events. Unlike `yaml.load`, it coerces nothing, and limits nesting and aliases."""

    def __init__(self) -> None:
        self.documents: list[Any] = []
        self._open: list[_OpenCollection] = []
        self._labelled: dict[
            str, tuple[Any, int]
        ] = {}  # The value of each `&label`, and how many values it holds.
        self._value_count = 0  # An alias counts for all that it stands for.

    def add(self, event: yaml.Event) -> None:
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value in _NULLS
            self._value_count += 1
            self._finish("" if is_null else event.value, event.anchor, size=1)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._open.append(_OpenCollection([], event.anchor, self._value_count))
            if len(self._open) > _MAX_DEPTH:
                raise Broken("its frontmatter is nested too deeply. Flatten it")
        elif isinstance(event, yaml.CollectionEndEvent):
            ended = self._open.pop()
            value = ended.items if isinstance(event, yaml.SequenceEndEvent) else _mapping(ended.items)
            self._value_count += 1
            self._finish(value, ended.label, size=self._value_count - ended.values_before)
        elif isinstance(event, yaml.AliasEvent):
            value, size = self._labelled.get(event.anchor or "", (None, _MAX_VALUES))
            self._value_count += size
            if self._value_count >= _MAX_VALUES:
                raise Broken(f"its frontmatter cannot expand *{event.anchor}. Put text with * in quotes")
            self._finish(value, None, size)

    def _finish(self, value: Any, label: str | None, size: int) -> None:
        """Put a complete value into the collection that holds it."""
        if label:
            self._labelled[label] = (value, size)
        (self._open[-1].items if self._open else self.documents).append(value)


def _mapping(items: list[Any]) -> dict[str, Any]:
    """Pair keys with values. Refuse a repeated key: letting the last win could hide anchors or a secret."""
    mapping: dict[str, Any] = {}
    for key, value in zip(map(str, items[::2]), items[1::2], strict=True):
        if mapping.setdefault(key, value) != value:
            raise Broken(f"its frontmatter has the key {key[:40]} twice. Keep one")
    return mapping


def _has_keys_on_own_lines(header: str) -> bool:
    """Return True if one key can be replaced by replacing its lines.

    That fails for `{a: b}`, for an indented header, and with aliases, which may depend on the replaced key.
    """
    if re.search(f"[{_OTHER_LINE_ENDS}]", header):
        return False
    events = list(_events(header))
    if any(isinstance(event, yaml.AliasEvent) for event in events):
        return False
    top = next((event for event in events if isinstance(event, yaml.MappingStartEvent)), None)
    return top is None or not (top.flow_style or (top.start_mark and top.start_mark.column))


class _KeyLines(NamedTuple):
    """A top-level key, and where the whole lines of it and its value start and end in the header."""

    key: str
    start: int
    end: int


def _replace_entry(header: str, key: str, new_lines: str) -> str:
    """Put `new_lines` in place of a key's lines, keeping their comments. A new key goes at the end."""
    entries = [entry for entry in _entries(header) if entry.key.lower() == key.lower()]
    if not entries:
        return header + new_lines
    for _, start, end in reversed(entries):
        comments = _comments(header, start, end)
        both_are_one_line = new_lines.count("\n") == 1 and header.count("\n", start, end) == 1
        if len(comments) == 1 and both_are_one_line:
            replacement = f"{new_lines[:-1]}  {comments[0]}\n"
        else:
            replacement = "".join(f"{comment}\n" for comment in comments) + new_lines
        header = header[:start] + replacement + header[end:]
        new_lines = ""  # Earlier copies of the key are removed.
    return header


def _entries(header: str) -> Iterator[_KeyLines]:
    depth = 0
    key: str | None = None
    key_start = text_end = 0
    for event in _events(header):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        elif not isinstance(event, yaml.ScalarEvent):
            continue
        if depth == 0:
            continue
        # The end of a block list or mapping has no text, and lies after the comments that follow it.
        start, end = _span(event)
        if end > start:
            text_end = end
        # At the top level, keys and the ends of their values come in turn.
        if depth == 1 and key is None:
            key, key_start = getattr(event, "value", ""), start
        elif depth == 1 and key is not None:
            yield _KeyLines(key, key_start, header.index("\n", text_end - 1) + 1)
            key = None


def _span(event: Any) -> tuple[int, int]:
    return event.start_mark.index, event.end_mark.index


def _comments(header: str, start: int, end: int) -> list[str]:
    """Return the comments in this part of the header. A `#` inside a scalar starts none."""
    characters = list(header)
    for event in _events(header):
        if isinstance(event, yaml.ScalarEvent):
            first, last = _span(event)
            characters[first:last] = " " * (last - first)
    without_scalars = "".join(characters[start:end])
    return [comment.rstrip() for comment in re.findall(f"#[^\n{_OTHER_LINE_ENDS}]*", without_scalars)]
