"""The one request that an agent gets before it stops."""

from __future__ import annotations

from typing import TYPE_CHECKING

from moorline.base.text import one_line
from moorline.code.language import is_code
from moorline.context.items import plain_item, stale_item
from moorline.context.own_edits import made_stale
from moorline.context.render import ContextItem
from moorline.journal.signatures import signs
from moorline.journal.summary import mended_failures, subjects
from moorline.memory.proposals import PENDING

if TYPE_CHECKING:
    from moorline.context.parts import Parts
    from moorline.journal.log import LogEntry, Session

MAX_STALE = 5
_MAX_LESSONS = 2
_MEND = (
    "Your edits made these memories stale. For each: `get` it, then `verify` it with the token "
    "(and corrected text, if it is no longer true), or `forget` it"
)
_LESSON = (
    "You fixed these failures. If the cause could strike again, save the lesson: `moorline failure capture "
    "COMMAND --error TEXT --root-cause TEXT --fix TEXT`, or else `remember` with type failure"
)
_LEARNED = (
    "Did you learn something that the code does not show: a reason, a trap, a convention? "
    "If so, `remember` it, anchored to the code. If not, just finish."
)


def reminder(
    parts: Parts, session: Session, log: list[LogEntry], first: dict[str, str]
) -> tuple[list[ContextItem], int]:
    """What to ask, and how many more stale memories there are."""
    if not (edited := subjects(log, "edit")):
        return [], 0
    stale = list(made_stale(parts, session, edited, first).items())
    items = [stale_item(*pair)._replace(heading=_MEND) for pair in stale[:MAX_STALE]]
    unexplained = [
        plain_item(_LESSON, f"{one_line(command, 120)} failed with: {error}")
        for command, error in mended_failures(log)
        if not any(parts.failures.has_lesson(sign.signature) for sign in signs(command, error))
    ]
    items += unexplained[:_MAX_LESSONS]
    if any(map(is_code, edited)) and not unexplained and not _saved_something(parts, session):
        items.append(plain_item("Before you stop", _LEARNED))
    return items, len(stale[MAX_STALE:])


def _saved_something(parts: Parts, session: Session) -> bool:
    recent = parts.memory.catalog.select(since=session.started)
    authors = [memory.author for memory in recent if memory.type != "checkpoint"]
    authors += parts.memory.proposals.authors(PENDING, session.started).values()
    return any(author.partition("/")[0] == session.agent for author in authors)
