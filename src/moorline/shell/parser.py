"""Parses shell text, rewording it first wherever the bash grammar would misread what the shell accepts."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node, Parser

from moorline.base.errors import Refused
from moorline.code.grammars import grammar

TOO_COMPLEX = "This command is too long or too deeply nested to check. Split it into smaller commands."
# `<<END` is reworded as `< ` followed by this mark and the document's position in a list.
DOCUMENT = "\ue007"

_MAX_PARSED_BYTES = 2_500_000  # In all, since the text is parsed again after each rewording.
_BYTES_CHARGED_PER_PARSE = 1000
_STATEMENTS = ("command", "file_redirect", "redirected_statement", "declaration_command", "unset_command")
_LINE_END = re.compile(rb"(?<![;|&(\n])(?:(?:[ \t]|\\\n)*\n|[ \t]+#)")
_DOCUMENT_OPENING = re.compile(
    rb"<<(?P<strips_tabs>-?)[ \t]*"
    rb"(?P<delimiter>(?:'[^']*'|\"[^\"]*\"|\\.|[^\s;&|<>()'\"\\])+)"
    rb"(?P<rest_of_line>(?:\\\n|[^\n])*)\n?"
)


class HereDocument(NamedTuple):
    text: str
    expands: bool  # Its delimiter is not quoted, so the variables and commands in it are filled in.


def parse(text: str, documents: list[HereDocument]) -> Node:
    """Return the syntax tree of `text`. Its here-documents are taken out, and appended to `documents`."""
    source = text.replace("\0", "").replace("\r\n", "\n").encode(errors="replace")
    parsed_bytes = len(source)
    while parsed_bytes < _MAX_PARSED_BYTES:
        root = parse_as_typed(source)
        # One rewording at a time: all that follows a misreading may be misread too.
        reworded = next(filter(None, (_reworded(node, source, documents) for node in nodes_in(root))), None)
        if reworded is None:
            return root
        source = reworded
        parsed_bytes += len(source) + _BYTES_CHARGED_PER_PARSE
    raise Refused(TOO_COMPLEX)


def parse_as_typed(source: bytes) -> Node:
    """Return the tree of `source` with no rewording, so that its positions are those of the text."""
    return Parser(grammar("tree_sitter_bash.language")).parse(source).root_node


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def nodes_in(root: Node) -> Iterator[Node]:
    """Yield a node and all below it, in the order of the text."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.children)


def _reworded(node: Node, source: bytes, documents: list[HereDocument]) -> bytes | None:
    """Return the source with one misreading at this node corrected, or None if it has none."""
    kind, start, end = node.type, node.start_byte, node.end_byte
    if kind in ("<<", "<<-") and node.parent and node.parent.type in ("heredoc_redirect", "ERROR"):
        return _without_document(source, source.find(b"<<", start), documents)
    if kind == "``" and end - start > 2:  # The gap in `a` `b` is taken for an empty substitution.
        return source[:start] + b"`'' ''`" + source[end:]
    if kind not in _STATEMENTS:
        return None
    for before, after in pairwise(node.children):
        if after.type in ("==", "=~"):  # In `echo ==`, this swallows the separator that follows.
            return source[: after.start_byte] + b"\\" + source[after.start_byte :]
        # After a long pipeline, or before a backslash, a line end is taken for a blank.
        last = _last_token(before)
        if last.type != "comment" and _LINE_END.match(source, last.end_byte, after.start_byte + 1):
            return source[: last.end_byte] + b";" + source[last.end_byte :]
    return None


def _last_token(node: Node) -> Node:
    while children := [child for child in node.children if child.type != "comment"]:
        node = children[-1]
    return node


def _without_document(source: bytes, start: int, documents: list[HereDocument]) -> bytes | None:
    """Replace the here-document at `start` with a plain redirect.

    The grammar loses most of what shares a line with `<<END`, and reads a plain redirect well.
    """
    opening = _DOCUMENT_OPENING.match(source, start)
    if not opening:
        return None
    delimiter = re.sub(rb"['\"\\]", b"", opening["delimiter"])
    indent = rb"\t*" if opening["strips_tabs"] else b""
    # The `)` of a substitution may follow the delimiter. An unclosed document runs to the end.
    closing = rb"(?m)^%b%b(?:\n|(?=\))|\Z)|\Z" % (indent, re.escape(delimiter))
    body, *rest = re.split(closing, source[opening.end() :], maxsplit=1)
    documents.append(HereDocument(body.decode(errors="replace"), expands=delimiter == opening["delimiter"]))
    redirect = f"< {DOCUMENT}{len(documents) - 1}".encode()
    return b"".join([source[:start], redirect, opening["rest_of_line"], b"\n", *rest])
