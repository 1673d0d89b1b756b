"""Builds what an agent is asked before it stops: make required changes, fix stale memories, save what it learned."""

from collections.abc import Mapping

from moorline.base.text import one_line
from moorline.code.index import CodeIndex
from moorline.code.language import is_code
from moorline.context.items import ContextItem, plain_item, withheld_item
from moorline.context.own_edits import OwnEdits
from moorline.context.render import ItemGroup
from moorline.core.core import Core
from moorline.journal.failures import Failures
from moorline.journal.log import LogEntry, Session
from moorline.journal.signatures import error_lines
from moorline.journal.summary import Failure, fixed_failures, subjects
from moorline.memory.memories import Memories
from moorline.memory.proposals import PENDING
from moorline.rules.guards import Guards

MAX_STALE = 5
_MAX_LESSONS = 2
_MAKE_CHANGE = (
    "Your edits need another change, or `moorline check --base` will fail. Make it now. "
    "If it is not needed, tell the user, who can waive it"
)
_REQUIRED_PREFIX = "required:"
_FIX_STALE = (
    "Your edits made these memories stale. For each: `get` it, then `verify` it with the token "
    "(and corrected text, if it is no longer true), or `forget` it"
)
_SAVE_LESSON = (
    "You fixed these failures. If the cause could strike again, save the lesson: `moorline failure capture "
    "COMMAND --error TEXT --root-cause TEXT --fix TEXT`, or else `remember` with type failure"
)
_SAVE_LEARNING = (
    "Did you learn something that the code does not show: a reason, a trap, a convention? "
    "If so, `remember` it, anchored to the code. If not, just finish."
)


class StopReminder:
    def __init__(
        self, core: Core, memory: Memories, code: CodeIndex, failures: Failures, guards: Guards
    ) -> None:
        self._guards = guards
        self._memory = memory
        self._failures = failures
        self._own_edits = OwnEdits(core.workspace, memory, code)

    def has_requirements(self) -> bool:
        return self._guards.has_requirements()

    def required_changes(self, session: Session, log: list[LogEntry]) -> list[ContextItem]:
        """Return an item for each rule that requires a change because of the session's edits."""
        return [
            plain_item(_MAKE_CHANGE, missing.sentence())._replace(key=_REQUIRED_PREFIX + missing.rule.id)
            for missing in self._guards.missing_changes(subjects(log, "edit"), since=session.head)
        ]

    def collect(self, session: Session, log: list[LogEntry], stale_at_first: Mapping[str, bool]) -> ItemGroup:
        """Collect what to ask of a session. One that edited nothing is asked nothing."""
        edited = subjects(log, "edit")
        if not edited:
            return ItemGroup([])
        stale = self._own_edits.made_stale(session, edited, stale_at_first)
        items = [withheld_item(memory, _FIX_STALE) for memory in stale[:MAX_STALE]]

        without_lesson = [failure for failure in fixed_failures(log) if not self._has_lesson(failure)]
        for failure in without_lesson[:_MAX_LESSONS]:
            items.append(
                plain_item(_SAVE_LESSON, f"{one_line(failure.command, 120)} failed with: {failure.error}")
            )

        if any(map(is_code, edited)) and not without_lesson and not self._saved_something(session):
            items.append(plain_item("Before you stop", _SAVE_LEARNING))
        return ItemGroup(items, more=len(stale[MAX_STALE:]))

    def _has_lesson(self, failure: Failure) -> bool:
        errors = error_lines(failure.command, failure.error)
        return any(self._failures.has_lesson(error.signature) for error in errors)

    def _saved_something(self, session: Session) -> bool:
        recent = self._memory.raw.list(since=session.started)
        authors = [memory.author for memory in recent if memory.type != "checkpoint"]
        authors += self._memory.raw.proposals.authors(PENDING, session.started).values()
        return any(author.partition("/")[0] == session.agent for author in authors)
