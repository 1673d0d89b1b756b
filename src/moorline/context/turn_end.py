"""Decides, when an agent ends its turn, what it must do first and what the person is told."""

from moorline.agents.events import Answer
from moorline.base.files import digest
from moorline.context.evidence import SessionEvidence, Shortfalls
from moorline.context.items import ContextItem
from moorline.context.own_edits import SessionEdits
from moorline.context.reminder import StopReminder, settle_marks
from moorline.context.render import MAX_HOOK_BYTES, Page, fit
from moorline.context.session_state import SessionState
from moorline.core.actors import PROPOSE
from moorline.core.core import Core
from moorline.journal.log import UNCONFIRMED, UNVERIFIED, VERIFIED, LogEntry, Session
from moorline.journal.recorder import Recorder

# For a client that does not say when a stop hook forced the turn.
_MAX_HELD_IN_A_ROW = 3
_MAX_TESTS_NAMED = 8
_MAX_IN_A_NOTICE = 4

# The keys under which a session's requests are marked as made.
_CHECKS_PREFIX = "checks:"
_TEST_PREFIX = "test:"
_NOTICE_PREFIX = "notice:"
_SURVEYED = "surveyed"

_RUN_CHECKS = (
    "Your edits have not passed the project's checks. Run each command as it is written here, from the "
    "repository's root and with no filter after it. If it cannot pass, say so in your answer"
)
_RESTORE_TESTS = (
    "You deleted, skipped or weakened these tests. Restore them, or say in your answer why that is right"
)


class TurnEnd:
    """One stop event of one session. The agent is never asked the same thing twice."""

    def __init__(
        self, core: Core, state: SessionState, recorder: Recorder, reminder: StopReminder, session: Session
    ) -> None:
        self._core = core
        self._state = state
        self._recorder = recorder
        self._reminder = reminder
        self._session = session
        self._evidence = SessionEvidence(core, state, recorder)
        self._edits = SessionEdits(core.workspace, session, recorder.edited(), state.base_commits())
        self._asked = state.asked()
        self._marks: dict[str, str] = {}

    def answer(self, *, was_forced: bool) -> tuple[Answer, Page]:
        """Return the answer, and the page that it holds. A turn that a stop hook forced is always let go."""
        shortfalls = self._evidence.shortfalls(self._edits) if self._evidence.is_wanted else None
        may_hold = not was_forced and self._state.times_held() < _MAX_HELD_IN_A_ROW
        page = self._requests(shortfalls) if may_hold else Page("", [], 0)
        notice = "" if page.text else self._notice(shortfalls)
        with self._state.transaction():
            if (
                self._state.asked() != self._asked
            ):  # Another hook of this session has answered in the meantime.
                return Answer(), Page("", [], 0)
            self._state.mark_asked(self._marks)
            self._state.mark_held(bool(page.text))
            self._record(shortfalls)
        return Answer(continue_with=page.text, notice=notice), page

    def _requests(self, shortfalls: Shortfalls | None) -> Page:
        log = self._recorder.entries()
        first = self._evidence_requests(shortfalls) if shortfalls else []
        first += self._reminder.required_changes(self._session, log, self._asked)
        page = fit(first + self._memory_requests(first, log), MAX_HOOK_BYTES, in_bytes=True)
        self._marks |= {item.key: item.version for item in page.items if not item.memory_id}
        return page

    def _memory_requests(self, first: list[ContextItem], log: list[LogEntry]) -> list[ContextItem]:
        if not self._core.actor.may(PROPOSE) or not self._core.settings.get("context.stop_reminder"):
            return []
        last = self._reminder.things_to_save(self._session, log, self._asked)
        files = digest(repr(sorted(self._edits.hashes.items())), 12)
        if self._asked.get(_SURVEYED) == files:
            return last
        in_doubt = self._reminder.memories_in_doubt(self._edits, self._state.first_verdicts(), self._asked)
        self._marks |= {_SURVEYED: files, **settle_marks(in_doubt)}
        taken = len(fit(first + last, MAX_HOOK_BYTES, in_bytes=True).text.encode())
        return self._reminder.settle_requests(in_doubt, MAX_HOOK_BYTES - taken) + last

    def _evidence_requests(self, shortfalls: Shortfalls) -> list[ContextItem]:
        """Ask for the checks once for each state of the code, and about each test once."""
        items = []
        key = _CHECKS_PREFIX + self._code_state()
        if shortfalls.checks and key not in self._asked:
            items += [ContextItem(_RUN_CHECKS, f"{sentence}.", key) for sentence in shortfalls.checks]
        tests = {_TEST_PREFIX + key: line for key, line in shortfalls.tests.items()}
        new = [
            ContextItem(_RESTORE_TESTS, line, key) for key, line in tests.items() if key not in self._asked
        ]
        self._marks |= {item.key: "" for item in new}
        if len(new) > _MAX_TESTS_NAMED:
            rest = new[_MAX_TESTS_NAMED]._replace(line=f"and {len(new) - _MAX_TESTS_NAMED} more")
            new[_MAX_TESTS_NAMED:] = [rest]
        return items + new

    def _notice(self, shortfalls: Shortfalls | None) -> str:
        """Tell the person what is missing, unless they were told all of it for this state of the code."""
        if not shortfalls:
            return ""
        keys = [*shortfalls.tests, *([self._code_state()] if shortfalls.checks else [])]
        new = {_NOTICE_PREFIX + key: "" for key in keys if _NOTICE_PREFIX + key not in self._asked}
        self._marks |= new
        return f"Moorline: this work is unverified. {_summary(shortfalls)}" if new else ""

    def _record(self, shortfalls: Shortfalls | None) -> None:
        if shortfalls is None:
            self._recorder.record_verification("")
        elif shortfalls.checks or shortfalls.tests:
            self._recorder.record_verification(UNVERIFIED, _summary(shortfalls))
        elif shortfalls.is_unconfirmed:
            self._recorder.record_verification(
                UNCONFIRMED, "The checks ran, but nothing said how they ended."
            )
        else:
            self._recorder.record_verification(VERIFIED, "The checks passed after the last edit.")

    def _code_state(self) -> str:
        return digest(repr(sorted(self._evidence.code_files(self._edits).items())), 12)


def _summary(shortfalls: Shortfalls) -> str:
    sentences = [*shortfalls.checks, *shortfalls.tests.values()]
    rest = f"; and {len(sentences) - _MAX_IN_A_NOTICE} more" if len(sentences) > _MAX_IN_A_NOTICE else ""
    return f"{'; '.join(sentences[:_MAX_IN_A_NOTICE])}{rest}."
