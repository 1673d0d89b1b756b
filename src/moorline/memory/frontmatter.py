"""Markdown with YAML frontmatter. Every scalar is read as text, and a rewrite touches only its own keys."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import yaml

from moorline.base.errors import Broken

MAX_CHARS = 256_000
_MAX_DEPTH = 30
_MAX_VALUES = 100_000
_OPENING = re.compile(r"\ufeff?\s*?^\ufeff?---[ \t]*\r?\n|\ufeff---[ \t]*\r?\n", re.MULTILINE)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
_TYPED_TEXT = re.compile(
    r"^((?:title|description|tags|x-moorline-paths): +)([^\s\"'\[{|>&!#][^\r\n]*)(?=\r?\n(?![ \t]))",
    re.MULTILINE | re.IGNORECASE,
)
_NULLS = ("~", "null", "Null", "NULL")


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


# YAML 1.2 readers take `1e5` and `089` for numbers too; a resolver makes the dumper quote them.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+.\d_eEo]+$"), list("-+.0123456789"))


class _Sections(NamedTuple):
    opening: str
    header: str
    closing: str
    body: str


def parse(text: str) -> tuple[dict[str, Any], str]:
    """The frontmatter's fields, and the body with plain line ends."""
    opening, header, _, body = _split(text)
    return _load(header, opening.count("\n")), body.replace("\r\n", "\n").strip("\n")


def render(fields: dict[str, Any], body: str) -> str:
    return f"---\n{_dump(fields)}---\n{body}\n"


def rewrite(text: str, changes: dict[str, Any], body: str | None = None) -> str:
    """`text` with these keys set (None removes one). Other keys, comments and line ends stay."""
    opening, header, closing, old_body = _split(text)
    newline = "\r\n" if "\r\n" in text[: text.find("\n") + 1] else "\n"
    header = header.replace("\r\n", "\n")
    if changes:
        header = _quote_typed_text(header)
    if changes and _resists_splicing(header):
        comments = "".join(f"{comment}\n" for comment in _comments(header, 0, len(header)))
        header = comments + _dump(_load(header, 1))
    for key, value in changes.items():
        header = _splice(header, key, "" if value is None else _dump({key: value}))
    if body is not None:
        old_body = f"{body}\n".replace("\n", newline)
    if header and not opening:
        opening = closing = f"---{newline}"
    if closing and not closing.endswith("\n"):
        closing += newline
    return opening + header.replace("\n", newline) + closing + old_body


def with_comments(text: str, change: Callable[[str], str]) -> str:
    """`text` with each comment of its frontmatter passed through `change`."""
    opening, header, _, _ = _split(text)
    changed = re.sub(r"(?m)(?:^|(?<=\s))#.*", lambda comment: change(comment[0]), header)
    return opening + changed + text[len(opening) + len(header) :]


def _split(text: str) -> _Sections:
    if "---\r" in text and re.match(r"\ufeff?\s*---\r(?!\n)", text):  # Lines that end in CR alone.
        text = re.sub(r"\r(?!\n)", "\n", text)
    if not (opening := _OPENING.match(text)):
        return _Sections("", "", "", text.removeprefix("\ufeff"))
    if not (closing := _CLOSING.search(text, opening.end())):
        raise Broken("its frontmatter never ends. Close it with a line of ---")
    if closing.start() > MAX_CHARS:
        raise Broken(f"its frontmatter is longer than {MAX_CHARS:,} characters. Move text to the body")
    return _Sections(opening[0], text[opening.end() : closing.start()], closing[0], text[closing.end() :])


def _events(header: str) -> Iterator[Any]:
    return iter(yaml.parse(header, Loader=yaml.CBaseLoader))


def _quote_typed_text(header: str) -> str:
    """People write `title: Auth: tokens`, `title: fix #12` and `tags: *.py`, and mean that text."""

    def quoted(line: re.Match[str]) -> str:
        key, value = line[1], line[2].rstrip()
        if not re.search(r"^[*`@%]|:(?:\s|$)|\s#\S", value.partition(" # ")[0]):
            return line[0]
        value, mark, comment = value.partition(" # ")
        return f"{key}{json.dumps(value.rstrip(), ensure_ascii=False)}{mark}{comment}"

    return _TYPED_TEXT.sub(quoted, header)


def _load(header: str, first_line: int) -> dict[str, Any]:
    try:
        fields = _build(_events(_quote_typed_text(header)))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + first_line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or "it holds a control character"
        raise Broken(
            f"its frontmatter is not valid YAML{place}: {cause}. Put text with : or * in quotes"
        ) from None
    if fields != "" and not isinstance(fields, dict):
        raise Broken("its frontmatter is not a list of `key: value` lines. Mend it")
    return fields or {}


def _build(events: Iterator[Any]) -> Any:
    """Unlike `yaml.load`, this coerces nothing, and bounds nesting and aliases."""
    open_items: list[list[Any]] = [[]]
    starts: list[tuple[Any, int]] = []
    named: dict[str, tuple[Any, int]] = {}
    count = 0
    value: Any
    for event in events:
        if isinstance(event, yaml.ScalarEvent):
            value = "" if not event.style and event.value in _NULLS else event.value
            start, before, count = event, count, count + 1
        elif isinstance(event, yaml.CollectionStartEvent):
            starts.append((event, count))
            open_items.append([])
            if len(starts) > _MAX_DEPTH:
                raise Broken("its frontmatter is nested too deeply. Flatten it")
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            items, (start, before) = open_items.pop(), starts.pop()
            is_list = isinstance(event, yaml.SequenceEndEvent)
            value = items if is_list else _mapping(items)
            count += 1
        elif isinstance(event, yaml.AliasEvent):
            value, size = named.get(event.anchor or "", (None, _MAX_VALUES))
            if (count := count + size) >= _MAX_VALUES:
                raise Broken(f"its frontmatter cannot expand *{event.anchor}. Put text with * in quotes")
            open_items[-1].append(value)
            continue
        else:
            continue
        if start.anchor:
            named[start.anchor] = (value, count - before)
        open_items[-1].append(value)
    return open_items[0][0] if open_items[0] else ""


def _mapping(items: list[Any]) -> dict[str, Any]:
    """YAML readers let the last of two equal keys win, which would hide anchors or a secret."""
    mapping: dict[str, Any] = {}
    for key, value in zip(map(str, items[::2]), items[1::2], strict=True):
        if mapping.setdefault(key, value) != value:
            raise Broken(f"its frontmatter has the key {key[:40]} twice. Keep one")
    return mapping


def _dump(fields: dict[str, Any]) -> str:
    """A line for each key; the innermost lists and mappings each on one line."""
    if not fields:
        return ""
    is_flat = not any(isinstance(value, dict | list | tuple) for value in fields.values())
    dumped: str = yaml.dump(
        fields,
        Dumper=_Dumper,
        default_flow_style=False if is_flat else None,
        allow_unicode=True,
        sort_keys=False,
        width=2**30,
    )
    return dumped


def _resists_splicing(header: str) -> bool:
    """True of `{a: b}` and indented headers, and of aliases, which may lean on the key being replaced."""
    if re.search("[\r\x85\u2028\u2029]", header):  # YAML ends a line at these too.
        return True
    events = list(_events(header))
    top = next((event for event in events if isinstance(event, yaml.MappingStartEvent)), None)
    odd = top is not None and bool(top.flow_style or (top.start_mark and top.start_mark.column))
    return odd or any(isinstance(event, yaml.AliasEvent) for event in events)


def _splice(header: str, key: str, entry: str) -> str:
    spans = [span for name, span in _entries(header) if name.lower() == key.lower()]
    if not spans:
        return header + entry
    for start, end in reversed(spans):
        comments = _comments(header, start, end)
        if len(comments) == 1 and entry.count("\n") == 1 == header.count("\n", start, end):
            replacement = f"{entry[:-1]}  {comments[0]}\n"
        else:
            replacement = "".join(f"{comment}\n" for comment in comments) + entry
        header, entry = header[:start] + replacement + header[end:], ""
    return header


def _entries(header: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each top-level key, with the span of the whole lines that it and its value take."""
    depth, key, start, end = 0, None, 0, 0
    for event in _events(header):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if not isinstance(event, yaml.ScalarEvent | yaml.CollectionEndEvent) or not depth:
            continue
        marks: Any = event
        # The end of a block list or mapping has no text, and lies after the comments that follow it.
        if marks.end_mark.index > marks.start_mark.index:
            end = marks.end_mark.index
        if depth == 1 and key is None:
            key, start = marks.value, marks.start_mark.index
        elif depth == 1 and key is not None:
            yield key, (start, header.index("\n", end - 1) + 1)
            key = None


def _comments(header: str, start: int, end: int) -> list[str]:
    outside = list(header)
    for event in _events(header):
        if isinstance(event, yaml.ScalarEvent) and event.start_mark and event.end_mark:
            first, last = event.start_mark.index, event.end_mark.index
            outside[first:last] = " " * (last - first)
    return [
        comment.rstrip() for comment in re.findall("#[^\r\n\x85\u2028\u2029]*", "".join(outside[start:end]))
    ]
