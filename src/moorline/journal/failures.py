"""Failure lessons. A lesson is a memory, so it is shared through git and withheld when its code changes."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from moorline.base import clock
from moorline.base.errors import Refused
from moorline.base.text import MAX_INPUT_CHARS, one_line, require_length
from moorline.core.actors import CAPTURE, PROPOSE
from moorline.journal.commands import command_line
from moorline.journal.signatures import Sign, signs
from moorline.memory.model import short_id
from moorline.memory.results import Result, Saved, Withheld
from moorline.storage import tables
from moorline.storage.database import Database

if TYPE_CHECKING:
    from moorline.journal.parts import Parts

TYPE = "failure"
FIELD_CHARS = 4000
# A lesson carries its signature as a tag, which the catalog indexes.
_TAG = "error-"
_FIX = "Fix: "


class Captured(NamedTuple):
    signature: str
    count: int  # type: ignore[assignment]  # Hides `tuple.count`, which nobody needs here.
    id: str | None  # The lesson's; None where the failure was only counted.
    status: str  # counted, or the lesson's: stable, draft or proposed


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


def lesson(sign: Sign, command: str, fix: str, root_cause: str = "", evidence: str = "") -> tuple[str, str]:
    """A lesson's text and its tag. The fix comes first, so that it survives a cut to fit a budget."""
    lines = {
        _FIX: fix,
        "Root cause: ": root_cause,
        # Names in backticks would be anchored.
        "Error: ": sign.line.replace("`", "'"),
        "Command: ": command.replace("`", "'"),
        "Evidence: ": evidence,
    }
    return "\n\n".join(label + text for label, text in lines.items() if text), _TAG + sign.signature


class Failures:
    def __init__(self, parts: "Parts") -> None:
        self._parts = parts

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
        """Count a failure; with a `fix`, save its lesson too. `error` is the output, or its telling line."""
        self._parts.actor.require(PROPOSE if fix else CAPTURE, "save a lesson" if fix else "record a failure")
        self._state.require_durable()
        command = require_length(command, FIELD_CHARS, "The command")
        error = require_length(error, MAX_INPUT_CHARS, "The error")
        fix = require_length(fix, FIELD_CHARS, "The fix")
        root_cause = require_length(root_cause, FIELD_CHARS, "The root cause")
        evidence = require_length(evidence, FIELD_CHARS, "The evidence")
        if not command:
            raise Refused("The command is empty. Name the command that failed.")
        if not fix and (root_cause or evidence or anchors):
            raise Refused("A lesson needs a fix. Give one, or only the command and the error to count it.")
        if exit_code is not None and abs(exit_code) >= 2**32:
            raise Refused(f"{exit_code} is not an exit code.")
        sign = signs(command, error)[0]
        saved = None
        if fix:
            ran = command_line(command) + ("" if exit_code is None else f" (exit code {exit_code})")
            text, tag = lesson(sign, ran, fix, root_cause, evidence)
            title = one_line(sign.line if error else f"{command_line(command)} fails", 80)
            saved = self._parts.memory.remember(text, type=TYPE, title=title, tags=[tag], anchors=anchors)
        # A lesson usually tells of a failure that a hook has counted already.
        if not (saved and self.count(sign.signature) and self._parts.actor.agent):
            self.record(command, sign, exit_code)
        self._parts.audit.record("captured", sign.signature, "failure")
        count = self.count(sign.signature)
        return Captured(
            sign.signature, count, saved.id if saved else None, saved.status if saved else "counted"
        )

    def search(self, query: str = "", *, limit: int = 10) -> FoundLesson:
        """Lessons by an error's signature first, then by their words. `query` may be a whole output."""
        query = require_length(query, MAX_INPUT_CHARS, "The query")
        memory, found = self._parts.memory, signs("", query) if query else []
        signatures = [query, *(sign.signature for sign in found)] if query else []
        by_words = memory.recall(
            found[0].line if "\n" in query else query, type=TYPE, limit=limit, count=False
        )
        exact, stale = self.known(signatures)
        results = list({result.id: result for result in (*exact, *by_words.results)}.values())[:limit]
        withheld = list({held.id: held for held in (*stale, *by_words.withheld)}.values())
        memory.usage.served(result.id for result in results)
        memory.usage.withheld(held.id for held in withheld)
        return FoundLesson(
            [self._lesson(result) for result in results], withheld, self._unsolved(query, signatures, limit)
        )

    def unsolved(self, limit: int = 10) -> list[Repeat]:
        """The failures that have no lesson, the most frequent first."""
        return self._unsolved("", [], limit)

    def propose(self, id: str, *, text: str | None = None) -> Saved:
        """Propose a rule from the lesson with this id or signature. Whoever asks, it waits for a person."""
        memory = self._parts.memory
        self._parts.actor.require(PROPOSE, "propose a rule")
        signed = memory.catalog.select(type=TYPE, tag=_TAG + id.strip(), limit=1)
        found = signed[0] if signed else memory.catalog.find(id)
        handle = short_id(found.id)
        if found.type != TYPE:
            raise Refused(f"{handle} is a {found.type}, not a failure lesson. See `moorline failure search`.")
        if (judged := memory.verifier().verdict(found)).verdict == "stale":
            raise Refused(f"{handle} is stale: {judged.reason}. Verify it first.")
        fix = found.text.removeprefix(_FIX).partition("\n\nRoot cause: ")[0].partition("\n\nError: ")[0]
        seen = self.count(_signature_in(found.tags))
        return memory.remember(
            text or f'To avoid "{found.title}": {fix.strip()}',
            type="rule",
            tier=found.tier,
            reason=f"From failure lesson {handle}; times seen here: {seen}.",
            propose=True,
        )

    def prune(self, older_than: float, dry_run: bool = False) -> int:
        """Forget the occurrences from more than `older_than` seconds ago. Lessons stay."""
        self._parts.actor.require_person("prune failures")
        return self._state.prune("failures", "at", older_than, dry_run)

    def record(self, command: str, sign: Sign, exit_code: int | None) -> None:
        """Count one occurrence. The caller checks that the actor may capture."""
        run = self._parts.workspace.run
        row = [clock.now(), sign.signature, command_line(command), exit_code, sign.line, run]
        self._state.execute("INSERT INTO failures VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)

    def count(self, signature: str) -> int:
        sql = "SELECT count(*) FROM failures WHERE signature = ? AND run IN ('', ?)"
        return int(self._state.value(sql, [signature, self._parts.workspace.run]))

    def known(self, signatures: Iterable[str]) -> tuple[list[Result], list[Withheld]]:
        """The lessons with these signatures: those still true, and those withheld."""
        results, withheld = [], []
        for signature in filter(self.has_lesson, signatures):
            found = self._parts.memory.recall(
                type=TYPE, tag=_TAG + signature, limit=3, unasked=True, count=False
            )
            results += found.results
            withheld += found.withheld
        return results, withheld

    def has_lesson(self, signature: str) -> bool:
        return bool(self._parts.memory.catalog.select(type=TYPE, tag=_TAG + signature, limit=1))

    @property
    def _state(self) -> Database:
        return self._parts.workspace.database(tables.FAILURES)

    def _lesson(self, result: Result) -> Lesson:
        text = self._parts.memory.catalog.find(result.id).text.strip()[: 4 * FIELD_CHARS]
        signature = _signature_in(result.tags)
        count = self.count(signature)
        return Lesson(
            result.id, result.title, text, signature, count, result.verdict, result.note, result.status
        )

    def _unsolved(self, query: str, signatures: list[str], limit: int) -> list[Repeat]:
        rows = self._state.execute(
            "SELECT signature, command, error, count(*), max(at) FROM failures WHERE run IN ('', ?)"
            " GROUP BY signature ORDER BY count(*) DESC, max(at) DESC",
            [self._parts.workspace.run],
        ).fetchall()
        words, found = query.casefold().split(), []
        for repeat in map(Repeat._make, rows):
            said = f"{repeat.command} {repeat.error}".casefold()
            matches = repeat.signature in signatures or all(word in said for word in words)
            if matches and not self.has_lesson(repeat.signature):
                found.append(repeat)
                if len(found) == limit:
                    break
        return found


def _signature_in(tags: Iterable[str]) -> str:
    return next((tag.removeprefix(_TAG) for tag in tags if tag.startswith(_TAG)), "")
