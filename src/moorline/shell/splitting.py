"""Splits shell text into its simple commands, keeping each one as it was typed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from moorline.shell.parser import parse_as_typed

_SIMPLE_COMMANDS = ("command", "declaration_command", "unset_command", "test_command", "variable_assignment")
_PIPE_OPERATOR = re.compile(rb"\s*\|(?!\|)")


class SimpleCommand(NamedTuple):
    """One program with its arguments and redirects. Nothing in it is expanded."""

    text: str
    start: int  # The position of `text` in the whole command line, in characters.
    end: int


def pipelines_in(command: str) -> list[list[SimpleCommand]]:
    """Return the pipelines of a command line in order: `a | b && c` gives `[[a, b], [c]]`.

    Commands in loops, conditions and subshells are included. Those in `$(...)` stay part of their word.
    """
    source = command.encode(errors="replace")
    pipelines: list[list[SimpleCommand]] = []
    previous_end_byte = previous_end = 0
    for start_byte, end_byte in _command_spans(parse_as_typed(source)):
        if start_byte < previous_end_byte:
            continue
        start = previous_end + len(source[previous_end_byte:start_byte].decode(errors="replace"))
        end = start + len(source[start_byte:end_byte].decode(errors="replace"))
        simple = SimpleCommand(command[start:end], start, end)
        if pipelines and _PIPE_OPERATOR.match(source, previous_end_byte):
            pipelines[-1].append(simple)
        else:
            pipelines.append([simple])
        previous_end_byte, previous_end = end_byte, end
    return pipelines


def _command_spans(root: Node) -> Iterator[tuple[int, int]]:
    """Yield the first and last byte of each simple command, with the redirects that follow it."""
    # The grammar hangs the last command's redirects on the whole list that it ends.
    end_with_redirects: dict[int, int] = {}
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in _SIMPLE_COMMANDS:
            if node.end_byte > node.start_byte:
                yield node.start_byte, end_with_redirects.get(node.end_byte, node.end_byte)
        elif node.type == "redirected_statement":
            body = node.child_by_field_name("body")
            if body is not None:
                end_with_redirects[body.end_byte] = end_with_redirects.get(node.end_byte, node.end_byte)
                pending.append(body)
        else:
            pending += reversed(node.named_children)
