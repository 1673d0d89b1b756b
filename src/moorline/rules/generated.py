"""Tells a generator's own writes from hand edits to the files that it generates."""

from moorline.base.errors import Refused
from moorline.rules.rule import Rule
from moorline.shell import Call, Write, calls_in, writes_of
from moorline.shell.writes import each_file


class GeneratorRun:
    """The part of one shell command that runs a rule's generator. It may be none of it."""

    def __init__(self, rule: Rule, calls: list[Call], root: str) -> None:
        steps = _steps_of(rule, root) if calls else []
        own = [
            call for call in calls if any(_is_step(each, step) for each in call.lineage() for step in steps)
        ]
        self._runs = bool(own)
        self._writes = {file for call in own for write in writes_of(call) for file in each_file(write)}

    def allows(self, write: Write) -> bool:
        """Return True for the generator's own output, and for clearing or formatting the files as it runs.

        A committed version is the generator's output too, and taking one is how a merge conflict is resolved.
        """
        if write.from_git:
            return True
        return self._runs and (write.removes or write.keeps_meaning or write in self._writes)


def _steps_of(rule: Rule, root: str) -> list[Call]:
    """Return the calls that the rule's `by` commands make."""
    try:
        calls = [call for command in rule.guard.by for call in calls_in(command, root)]
    except Refused:
        return []
    return [call for call in calls if call.program not in ("", "cd")]


def _is_step(call: Call, step: Call) -> bool:
    """Return True if a call has the step's program and arguments. It may have more arguments."""
    return call.program == step.program and set(step.arguments) <= set(call.arguments)
