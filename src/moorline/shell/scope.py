"""The state of one shell process, and the limit on the work of reading a command."""

from __future__ import annotations

from tree_sitter import Node

from moorline.base.errors import Refused
from moorline.shell.commands import UNKNOWN, Call
from moorline.shell.parser import TOO_COMPLEX

_MAX_CHARACTERS = 1_000_000


class Scope:
    def __init__(self, cwd: str, variables: dict[str, str], caller: Call | None = None) -> None:
        self.cwd = cwd
        self.variables = variables
        self.caller = caller  # The call that started this shell. None for the command's own shell.
        self.functions: dict[str, Node] = {}
        self.aliases: dict[str, str] = {}

    @property
    def in_script_file(self) -> bool:
        return self.caller is not None and bool(self.caller.script_file)

    def subshell(self) -> Scope:
        """Return a copy whose changes do not reach this scope."""
        copy = Scope(self.cwd, dict(self.variables), self.caller)
        copy.functions, copy.aliases = dict(self.functions), dict(self.aliases)
        return copy

    def set_arguments(self, arguments: tuple[str, ...] | None) -> None:
        """Set `$1` to `$9` and `$@`. None makes them unknown."""
        for position in range(1, 10):
            if arguments is None:
                self.variables.pop(str(position), None)
            else:
                self.variables[str(position)] = arguments[position - 1] if position <= len(arguments) else ""
        self.variables["@"] = UNKNOWN if arguments is None else " ".join(arguments)

    def arguments(self) -> tuple[str, ...] | None:
        text = self.variables.get("@", UNKNOWN)
        return None if text == UNKNOWN else tuple(text.split())


class WorkLimit:
    """Loops, variables and nested shells can make a short command very long. This stops the reading."""

    def __init__(self, steps: int) -> None:
        self._steps_left = steps

    def spend(self, text: str = "") -> str:
        """Count one step, and more for long text, which is returned. Raises `Refused` past the limit."""
        self._steps_left -= 1 + len(text) // 1000
        if self._steps_left < 0 or len(text) > _MAX_CHARACTERS:
            raise Refused(TOO_COMPLEX)
        return text
