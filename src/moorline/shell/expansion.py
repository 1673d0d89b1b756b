"""Turns the syntax nodes of a command into the words that its program would get."""

import re
from collections.abc import Callable

from tree_sitter import Node

from moorline.shell import quoting
from moorline.shell.commands import PIPE, UNKNOWN
from moorline.shell.parser import text_of
from moorline.shell.quoting import BLANK
from moorline.shell.scope import Scope, WorkLimit

_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion")


class Expander:
    """Expands words in one scope. `run` reads the commands inside a node, and returns what they print."""

    def __init__(self, scope: Scope, limit: WorkLimit, run: Callable[[Node], str]) -> None:
        self._scope = scope
        self._limit = limit
        self._run = run

    def words(self, nodes: list[Node]) -> list[str]:
        texts: list[str] = []
        for position, node in enumerate(nodes):
            joint = _joint(nodes[position - 1], node) if position else None
            if joint is None:
                texts.append(self._expand(node))
            else:
                texts[-1] += joint + self._expand(node)
        return [word for text in texts for word in quoting.split_words(text)]

    def one_word(self, node: Node | None) -> str:
        """Return a node's text without splitting it, as for the value in an assignment."""
        return quoting.as_one_word(self._expand(node)) if node else ""

    def _expand(self, node: Node) -> str:
        """Return a node's text with quotes removed and values filled in, marked where it may be split."""
        kind, text = node.type, text_of(node)
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return quoting.ansi_c_text(text[2:-1])
        if kind == "string":
            if text in ('"$@"', '"${@}"'):
                return self._scope.variables.get("@", UNKNOWN).replace(" ", BLANK) or BLANK
            return self._double_quoted(node)[1:-1]
        if kind in _EXPANSIONS:
            value = re.sub(r"\s+", BLANK, self._value(node))
            is_whole_word = node.parent is not None and node.parent.type in ("command", "command_name")
            # An empty value outside quotes leaves no word, not an empty one.
            return BLANK if is_whole_word and not value else value
        if kind == "process_substitution":
            return PIPE + self._run(node)
        if node.named_children:
            return self._limit.spend("".join([self._expand(child) for child in node.children]))
        if text == "~" or text.startswith("~/"):
            return self._scope.variables["HOME"] + quoting.unquoted_text(text[1:])
        return quoting.unquoted_text(text)

    def _double_quoted(self, node: Node) -> str:
        source, pieces, position = node.text or b"", [], 0
        for child in node.named_children:
            if child.type in _EXPANSIONS:
                # The grammar counts the blanks before an expansion as part of it.
                start = child.end_byte - node.start_byte - len((child.text or b"").lstrip())
                pieces += [quoting.double_quoted_text(source[position:start]), self._value(child)]
                position = child.end_byte - node.start_byte
        return self._limit.spend("".join(pieces) + quoting.double_quoted_text(source[position:]))

    def _value(self, node: Node) -> str:
        output = self._run(node)  # Commands may also be nested in a variable, as in `${a:-$(b)}`.
        if node.type == "command_substitution":
            return output.rstrip("\n")
        return quoting.variable_value(text_of(node).strip(), self._scope.variables, self._scope.cwd)


def _joint(before: Node, after: Node) -> str | None:
    """Return the text that joins two nodes into one word, or None if they are two words.

    The grammar may end a word at an escaped blank or line end, where the shell goes on.
    """
    parent = after.parent
    if parent is None or before.parent != parent or (after.start_byte - before.end_byte) % 2:
        return None
    gap = (parent.text or b"")[before.end_byte - parent.start_byte : after.start_byte - parent.start_byte]
    return gap[1::2].decode().replace("\n", "") if re.fullmatch(rb"(?:\\\s)*", gap) else None
