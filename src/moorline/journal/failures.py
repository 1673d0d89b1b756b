"""Failure lessons. A lesson is a memory, so it is shared through git and withheld when its code changes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from moorline.base import clock
from moorline.base.errors import Refused, one_of
from moorline.base.redaction import Redaction, Redactor, without_private_tags
from moorline.base.text import MAX_INPUT_CHARS, clean_input, one_line, require_length
from moorline.core.actors import CAPTURE, PROPOSE
from moorline.core.core import Core
from moorline.journal.commands import loggable
from moorline.journal.signatures import ErrorLine, error_lines
from moorline.memory.memories import Memories
from moorline.memory.model import STATUSES, short_id
from moorline.memory.results import Result, Saved, Withheld
from moorline.storage import tables
from moorline.storage.database import Database

TYPE = "failure"
MAX_FIELD_CHARS = 4000
PROPOSAL_TYPES = ("rule", "skill", "procedure")
# A lesson carries its signature as a tag, which the index can look up.
_TAG = "error-"
_FIX = "Fix: "
_MAX_TITLE_CHARS = 80


class Captured(NamedTuple):
    signature: str
    count: int  # type: ignore[assignment]  # Hides `tuple.count`, which nobody needs here.
    id: str | None  # The lesson's id, or None if the failure was only counted.
    status: str  # counted, or the lesson's: stable, draft or proposed
    redactions: Sequence[Redaction] = ()


class Lesson(NamedTuple):
    id: str
    title: str
    text: str
    signature: str
    count: int  # type: ignore[assignment]
    verdict: str
    note: str
    status: str


class Repeat(NamedTuple):
    signature: str
    command: str
    error: str
    count: int  # type: ignore[assignment]
    last_seen: str


class FoundLesson(NamedTuple):
    lessons: list[Lesson]
    withheld: list[Withheld]
    unsolved: list[Repeat]  # Failures that have no lesson, the most frequent first.


class LessonText(NamedTuple):
    text: str
    tag: str


class KnownLessons(NamedTuple):
    usable: list[Result]
    withheld: list[Withheld]


def lesson_text(
    error: ErrorLine, command: str, fix: str, root_cause: str = "", evidence: str = ""
) -> LessonText:
    """Write a lesson. The fix comes first, so that it survives a cut to fit a budget."""
    lines = {
        _FIX: fix,
        "Root cause: ": root_cause,
        # Names in backticks would be anchored.
        "Error: ": without_private_tags(error.line.replace("`", "'")),
        "Command: ": without_private_tags(command.replace("`", "'")),
        "Evidence: ": evidence,
    }
    text = "\n\n".join(label + value for label, value in lines.items() if value)
    return LessonText(text, _TAG + error.signature)


class Failures:
    def __init__(self, core: Core, memory: Memories) -> None:
        self._core = core
        self._memory = memory

    def capture(
        self,
        command: str,
        error: str,
        *,
        root_cause: str = "",
        fix: str = "",
        exit_code: int | None = None,
        evidence: str = "",
        anchors: Sequence[str] = (),
    ) -> Captured:
        """Count a failure; with a `fix`, save its lesson too. `error` is the output, or its error line."""
        self._core.actor.require(PROPOSE if fix else CAPTURE, "save a lesson" if fix else "record a failure")
        self._state.require_durable()
        redactor = Redactor()
        command = clean_input(command, MAX_FIELD_CHARS, "command", redactor)
        fix = clean_input(fix, MAX_FIELD_CHARS, "fix", redactor)
        root_cause = clean_input(root_cause, MAX_FIELD_CHARS, "root cause", redactor)
        evidence = clean_input(evidence, MAX_FIELD_CHARS, "evidence", redactor)
        # The error is a program's output, which the caller cannot correct, so it is never refused.
        require_length(error, MAX_INPUT_CHARS, "error")
        redactor.clean_output(error, "error")
        if not command:
            raise Refused("The command is empty. Name the command that failed.")
        if not fix and (root_cause or evidence or anchors):
            raise Refused("A lesson needs a fix. Give one, or only the command and the error to count it.")
        if exit_code is not None and abs(exit_code) >= 2**32:
            raise Refused(f"{exit_code} is not an exit code.")
        error_line = error_lines(command, error)[0]
        signature = error_line.signature
        saved = None
        if fix:
            ran = loggable(command) + ("" if exit_code is None else f" (exit code {exit_code})")
            lesson = lesson_text(error_line, ran, fix, root_cause, evidence)
            title = one_line(error_line.line if error.strip() else f"{loggable(command)} fails", 80)
            saved = self._memory.remember(
                lesson.text, type=TYPE, title=without_private_tags(title), tags=[lesson.tag], anchors=anchors
            )
        # An agent's lesson is usually about a failure that its hook has counted already.
        if not (saved and self.count(signature) and self._core.actor.agent):
            self.record(command, error_line, exit_code)
        self._core.audit.record("captured", signature, "failure")
        return Captured(
            signature=signature,
            count=self.count(signature),
            id=saved.id if saved else None,
            status=saved.status if saved else "counted",
            redactions=redactor.redactions,
        )

    def search(self, query: str = "", *, limit: int = 10) -> FoundLesson:
        """Find lessons by an error's signature first, then by their words. `query` may be a whole output."""
        query = require_length(query, MAX_INPUT_CHARS, "query")
        errors = error_lines("", query) if query else []
        signatures = [query, *(error.signature for error in errors)] if query else []
        words = errors[0].line if "\n" in query else query
        by_words = self._memory.recall(words, type=TYPE, limit=limit, count=False)
        by_signature = self.known(signatures)

        results = list({each.id: each for each in (*by_signature.usable, *by_words.results)}.values())[:limit]
        withheld = list({each.id: each for each in (*by_signature.withheld, *by_words.withheld)}.values())
        self._memory.usage.served(result.id for result in results)
        self._memory.usage.withheld(each.id for each in withheld)
        lessons = [self._lesson(result) for result in results]
        return FoundLesson(lessons, withheld, self._unsolved(query, signatures, limit))

    def unsolved(self, limit: int = 10) -> list[Repeat]:
        """Return the failures that have no lesson, the most frequent first."""
        return self._unsolved("", [], limit)

    def propose(self, id: str, *, text: str | None = None, as_: str = "rule") -> Saved:
        """Propose a rule, skill or procedure from the lesson with this id or signature. It waits for a person."""
        type = one_of(as_, PROPOSAL_TYPES, "type of proposal")
        memory = self._memory
        self._core.actor.require(PROPOSE, f"propose a {type}")
        with_signature = memory.raw.list(type=TYPE, tag=_TAG + id.strip(), limit=1)
        found = with_signature[0] if with_signature else memory.raw.find(id)
        lesson_id = short_id(found.id)
        if found.type != TYPE:
            raise Refused(
                f"{lesson_id} is a {found.type}, not a failure lesson. See `moorline failure search`."
            )
        if withheld := memory.select(ids=[found.id], status=STATUSES).withheld:
            raise Refused(f"{lesson_id} is stale: {withheld[0].reason}. Verify it first.")
        fix = found.text.removeprefix(_FIX).partition("\n\nRoot cause: ")[0].partition("\n\nError: ")[0]
        seen = self.count(_signature_in(found.tags))
        is_rule = type == "rule"
        # A skill or a procedure is looked up when the error comes, so it keeps the whole lesson.
        default_text = f'To avoid "{found.title}": {fix.strip()}' if is_rule else found.text
        return memory.remember(
            text or default_text,
            type=type,
            title=None if is_rule else one_line(f"Fix {found.title}", _MAX_TITLE_CHARS),
            # A procedure goes stale with the lesson's code. Rules and skills stand until a person removes them.
            anchors=[anchor.ref for anchor in found.anchors] if type == "procedure" else (),
            tier=found.tier,
            reason=f"From failure lesson {lesson_id}; times seen here: {seen}.",
            propose=True,
        )

    def prune(self, older_than: float, dry_run: bool = False) -> int:
        """Forget the occurrences from more than `older_than` seconds ago. Lessons stay."""
        self._core.actor.require_person("prune failures")
        return self._state.prune("failures", "at", older_than, dry_run)

    def record(self, command: str, error: ErrorLine, exit_code: int | None) -> None:
        """Count one occurrence. The caller checks that the actor may capture."""
        run = self._core.workspace.run
        row = [clock.now(), error.signature, loggable(command), exit_code, error.line, run]
        self._state.execute("INSERT INTO failures VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)

    def count(self, signature: str) -> int:
        sql = "SELECT count(*) FROM failures WHERE signature = ? AND run IN ('', ?)"
        return int(self._state.value(sql, [signature, self._core.workspace.run]))

    def known(self, signatures: Iterable[str]) -> KnownLessons:
        """Return the lessons with these signatures."""
        lessons = KnownLessons([], [])
        for signature in filter(self.has_lesson, signatures):
            found = self._memory.recall(type=TYPE, tag=_TAG + signature, limit=3, unasked=True, count=False)
            lessons.usable.extend(found.results)
            lessons.withheld.extend(found.withheld)
        return lessons

    def has_lesson(self, signature: str) -> bool:
        return bool(self._memory.raw.keys(type=TYPE, tag=_TAG + signature, limit=1))

    @property
    def _state(self) -> Database:
        return self._core.workspace.database(tables.FAILURES)

    def _lesson(self, result: Result) -> Lesson:
        text = self._memory.raw.find(result.id).text.strip()[: 4 * MAX_FIELD_CHARS]
        signature = _signature_in(result.tags)
        count = self.count(signature)
        return Lesson(
            result.id, result.title, text, signature, count, result.verdict, result.note, result.status
        )

    def _unsolved(self, query: str, signatures: list[str], limit: int) -> list[Repeat]:
        rows = self._state.execute(
            "SELECT signature, command, error, count(*), max(at) FROM failures WHERE run IN ('', ?)"
            " GROUP BY signature ORDER BY count(*) DESC, max(at) DESC",
            [self._core.workspace.run],
        ).fetchall()
        words, found = query.casefold().split(), []
        for repeat in map(Repeat._make, rows):
            description = f"{repeat.command} {repeat.error}".casefold()
            matches = repeat.signature in signatures or all(word in description for word in words)
            if matches and not self.has_lesson(repeat.signature):
                found.append(repeat)
                if len(found) == limit:
                    break
        return found


def _signature_in(tags: Iterable[str]) -> str:
    return next((tag.removeprefix(_TAG) for tag in tags if tag.startswith(_TAG)), "")
