"""Markdown. A heading covers everything up to the next one of its level or above."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from moorline.code.language import Definition, Language, Preceding
from moorline.code.nodes import Node, raw
from moorline.code.tokens import Part, Syntax, flatten, kinds, nest, split_at

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_HEADINGS = ("atx_heading", "setext_heading")


def _own_text(node: Node) -> bytes:
    """Without the indentation and `>` that an enclosing list or quotation puts before each line."""
    parts = split_at(node, ["block_continuation"])
    return b"".join(part for part in parts if isinstance(part, bytes))


@cache
def _inline_parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    return MarkdownIt()


def _prose(source: bytes) -> bytes:
    """One spelling for line breaks, emphasis, escapes and links. Code spans stay as they are."""
    lines = (line.strip() for line in source.decode(errors="replace").split("\n"))
    prose = "\n".join(lines).strip()
    if not re.search(r"[*_`\\<&[]", prose):
        return " ".join(prose.split()).encode()
    spelled = []
    for token in _inline_parser().parseInline(prose)[0].children or ():
        if token.type in ("text", "softbreak", "hardbreak"):
            spelled.append(token.content if token.type == "text" else " ")
        else:
            content = token.content.replace(" ", "\3") if token.type == "code_inline" else token.content
            spelled.append(f"\1{token.type} {token.attrs} {content}\2")
    return " ".join("".join(spelled).split()).encode()


def _level(heading: Node) -> int:
    marks = (re.fullmatch(r"(?:atx|setext)_h(\d)_\w+", child.type) for child in heading.children)
    return next((int(mark[1]) for mark in marks if mark), 1)


def _title(heading: Node) -> bytes:
    title = b" ".join(raw(heading.child_by_field_name("heading_content")).split())
    return re.sub(rb" #+$", b"", title)


def _sections(document: Node, _: Preceding) -> Iterator[Definition]:
    # The grammar's own sections leave out underlined headings.
    blocks = flatten(document, lambda node: node.type in ("document", "section"))
    headings = [(at, _level(block)) for at, block in enumerate(blocks) if block.type in _HEADINGS]
    for index, (start, level) in enumerate(headings):
        later = (headings[other] for other in range(index + 1, len(headings)))
        end = next((at for at, other in later if other <= level), len(blocks))
        name = _title(blocks[start]).replace(b"`", b"").decode(errors="replace")
        yield Definition(name, "heading", blocks[start:end])


def _list(node: Node) -> list[Part]:
    """Only the first number of a list is shown as written."""
    first = re.match(rb"\s*(\d*)", raw(node))
    return nest("list", [first[1] if first else b"", *node.children])


def _code(node: Node) -> list[Part]:
    """Lines are not indented by as much as their fence is."""
    fence = raw(node.parent)
    indent = len(fence) - len(fence.lstrip(b" "))
    return [re.sub(rb"(?m)^ {0,%d}" % indent, b"", _own_text(node))]


def _exact(node: Node) -> list[Part]:
    return nest(node.type, [_own_text(node).rstrip()])


_MARKERS = [f"list_marker_{kind}" for kind in ("star", "minus", "plus", "dot", "parenthesis")]

LANGUAGE = Language(
    grammar="tree_sitter_markdown.language",
    syntax=Syntax(
        drop=kinds("block_continuation block_quote_marker fenced_code_block_delimiter | -", *_MARKERS),
        transparent=kinds("section"),
        rewrites={
            **dict.fromkeys(
                _HEADINGS, lambda node: nest("heading", [b"%d" % _level(node), _prose(_title(node))])
            ),
            **dict.fromkeys(("inline", "pipe_table_cell"), lambda node: [_prose(_own_text(node))]),
            **dict.fromkeys(
                ("indented_code_block", "html_block", "info_string", "link_label", "link_destination"), _exact
            ),
            **dict.fromkeys(("link_title", "minus_metadata", "plus_metadata"), _exact),
            "code_fence_content": _code,
            "thematic_break": lambda node: nest(node.type, []),
            "list": _list,
        },
    ),
    definitions={"document": _sections},
    containers=frozenset(),
    # The grammar needs the last line to end.
    respell=lambda source: source if source.endswith(b"\n") else source + b"\n",
)
