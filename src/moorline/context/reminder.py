"""Words what an agent is asked before it stops, apart from the evidence for its work."""

import json
from collections.abc import Mapping

from moorline.base.text import one_line
from moorline.code.language import is_code
from moorline.context.items import ContextItem, plain_item
from moorline.context.lesson_signs import lesson_sign
from moorline.context.own_edits import SessionEdits, put_in_doubt
from moorline.context.render import item_size
from moorline.journal.failures import Failures
from moorline.journal.log import LogEntry, Session
from moorline.journal.signatures import error_lines
from moorline.journal.summary import Failure, fixed_failures, subjects
from moorline.memory.memories import Memories
from moorline.memory.model import Memory, short_id
from moorline.memory.proposals import PENDING
from moorline.memory.results import Shown
from moorline.memory.settling import MAX_AT_ONCE
from moorline.memory.verdicts import STALE
from moorline.rules.guards import Guards

_MAX_SHOWN = 12
_MAX_TEXT_CHARS = 1000
_MAX_DIFF_CHARS = 1800
_MAX_LESSONS = 2
# Room for the headings, and for the ids of the memories that are not shown.
_RESERVED_BYTES = 1400

# The keys under which a session's requests are marked as made.
_REQUIRED_PREFIX = "required:"
_SETTLE_PREFIX = "settle:"
_LESSON_PREFIX = "lesson:"
_LEARNING = "learning"

_MAKE_CHANGE = (
    "Your edits need another change, or `moorline check --base` will fail. Make it now. "
    "If it is not needed, tell the user, who can waive it"
)
_SETTLE = (
    "Your edits put these memories in doubt. Compare each text with its diff, then settle them all in one call: "
    '`verify` with decisions=[{"id": ID, "token": TOKEN}, ...], or `moorline verify --decisions JSON`. '
    'That confirms a memory. Add "text" to correct it, or "forget": true if it no longer applies'
)
_SETTLE_THE_REST = (
    "These are in doubt too. One `get` with all their ids shows them; then settle them the same way"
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
    """Each method leaves out what is in `asked`, the keys and versions of the session's earlier requests."""

    def __init__(self, memory: Memories, failures: Failures, guards: Guards) -> None:
        self._memory = memory
        self._failures = failures
        self._guards = guards

    def required_changes(
        self, session: Session, log: list[LogEntry], asked: Mapping[str, str]
    ) -> list[ContextItem]:
        """Ask, once for each rule, for the changes that rules require because of the session's edits."""
        items = [
            plain_item(_MAKE_CHANGE, missing.sentence())._replace(key=_REQUIRED_PREFIX + missing.rule.id)
            for missing in self._guards.missing_changes(subjects(log, "edit"), since=session.head)
        ]
        return [item for item in items if item.key not in asked]

    def memories_in_doubt(
        self, edits: SessionEdits, first_verdicts: Mapping[str, str], asked: Mapping[str, str]
    ) -> list[Memory]:
        """Return the memories to ask about. One is asked about again only after it was verified or rewritten."""
        found = (checked.memory for checked in put_in_doubt(self._memory, edits, first_verdicts))
        new = [memory for memory in found if settle_marks([memory]).items() - asked.items()]
        return new[:MAX_AT_ONCE]

    def settle_requests(self, memories: list[Memory], max_bytes: int) -> list[ContextItem]:
        """Show as many of the memories as fit, each with all that it takes to settle it, and name the rest."""
        ids = [short_id(memory.id) for memory in memories]
        items: list[ContextItem] = []
        room = max_bytes - _RESERVED_BYTES
        first_with_diff: dict[str, str] = {}
        for shown in self._memory.get_many(ids[:_MAX_SHOWN]).memories if ids else ():
            item = _settle_item(shown, first_with_diff)
            if item_size(item) <= room:
                room -= item_size(item)
                items.append(item)
                for evidence in shown.evidence:
                    first_with_diff.setdefault(evidence.diff, item.memory_id)
        rest = [id for id in ids if all(item.memory_id != id for item in items)]
        return [*items, plain_item(_SETTLE_THE_REST, " ".join(rest))] if rest else items

    def things_to_save(
        self, session: Session, log: list[LogEntry], asked: Mapping[str, str]
    ) -> list[ContextItem]:
        """Ask for the lessons of fixed failures, or else, on a sign of one, for any lesson. Each is asked once."""
        if any(key.startswith(_LESSON_PREFIX) for key in asked):
            return []
        without_lesson = [failure for failure in fixed_failures(log) if not self._has_lesson(failure)]
        lines = [f"{one_line(each.command, 120)} failed with: {each.error}" for each in without_lesson]
        if lines:
            items = [plain_item(_SAVE_LESSON, line) for line in lines[:_MAX_LESSONS]]
            return [item._replace(key=_LESSON_PREFIX + item.key) for item in items]
        if _LEARNING in asked or not any(map(is_code, subjects(log, "edit"))):
            return []
        sign = lesson_sign(log)
        if not sign or self._saved_something(session):
            return []
        return [ContextItem("Before you stop", f"{sign}. {_SAVE_LEARNING}", key=_LEARNING)]

    def _has_lesson(self, failure: Failure) -> bool:
        errors = error_lines(failure.command, failure.error)
        return any(self._failures.has_lesson(error.signature) for error in errors)

    def _saved_something(self, session: Session) -> bool:
        recent = self._memory.raw.list(since=session.started)
        authors = [memory.author for memory in recent if memory.type != "checkpoint"]
        authors += self._memory.raw.proposals.authors(PENDING, session.started).values()
        return any(author.partition("/")[0] == session.agent for author in authors)


def settle_marks(memories: list[Memory]) -> dict[str, str]:
    """Return the keys and versions that say that a session was asked about these memories as they are now."""
    return {_SETTLE_PREFIX + short_id(memory.id): memory.digest[:12] for memory in memories}


def _settle_item(shown: Shown, first_with_diff: Mapping[str, str]) -> ContextItem:
    id = short_id(shown.id)
    text = one_line(shown.text, _MAX_TEXT_CHARS)
    block = [f"token: {shown.token}", f"text: {text}"]
    if text != " ".join(shown.text.split()):
        block.append("The text is cut short: `get` it before you correct it.")
    renamed = {evidence.ref: evidence.likely_at for evidence in shown.evidence if evidence.likely_at}
    if renamed:
        anchors = json.dumps([renamed.get(ref, ref) for ref in shown.anchors], ensure_ascii=False)
        block.append(f'If it was renamed, add "anchors": {anchors}')
    diffs = [diff for diff in dict.fromkeys(evidence.diff for evidence in shown.evidence) if diff]
    for diff in diffs:
        if diff in first_with_diff:
            block.append(f"The diff is that of {first_with_diff[diff]}, above.")
        else:
            block += _cut(diff, _MAX_DIFF_CHARS // len(diffs))
    return ContextItem(
        _SETTLE,
        f"{id}: {shown.verdict}, {one_line(shown.reason, 300)}",
        key=id,
        version=STALE if shown.verdict == STALE else shown.verdict,
        memory_id=id,
        block=tuple(block),
    )


def _cut(diff: str, max_chars: int) -> list[str]:
    """Return the lines of a diff. One that is too long loses its unchanged lines first, and then its end."""
    lines = diff.splitlines()
    if len(diff) <= max_chars:
        return lines
    if diff.startswith("---"):
        lines = [line for line in lines if not line.startswith(" ")]
    kept: list[str] = []
    for line in lines:
        max_chars -= len(line) + 1
        if max_chars < 0:
            return [*kept, f"… {len(lines) - len(kept)} more lines, which `get` shows"]
        kept.append(line)
    return kept
