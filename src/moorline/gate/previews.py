"""`project.previews`: shows a reviewer what a proposed rule's guard would do, before it is in force."""

from collections.abc import Iterator
from typing import NamedTuple

from moorline.base.errors import Refused
from moorline.base.text import clean_line
from moorline.code.sources import WorkingTree
from moorline.core.core import Core
from moorline.journal.log import LogEntry, Session, SessionLog
from moorline.memory.review import Review
from moorline.rules import matching
from moorline.rules.active import ActiveGuards
from moorline.rules.additions import Addition, as_text
from moorline.rules.defaults import DEFAULTS
from moorline.rules.regexes import PatternTooSlow
from moorline.rules.rule import RULE_TYPES, Checks, Rule, checks_of, parse_rule, path_matches
from moorline.shell import Write

_MAX_SESSIONS = 20
_MAX_EXAMPLES = 10
_MAX_LINE_CHARS = 160


class PastAction(NamedTuple):
    session: str
    agent: str
    at: str
    action: str  # A command, or `edit PATH`.
    reason: str


class GuardMatch(NamedTuple):
    path: str
    line: int
    text: str  # The line that matches, or what the guard says of the whole file.


class GuardPreview(NamedTuple):
    guard: dict[str, list[str]]
    sessions: int  # How many recent sessions were replayed.
    denied: list[PastAction]  # The first few of `denied_total`.
    denied_total: int
    matches: list[GuardMatch]  # The first few of `matches_total`.
    matches_total: int
    notes: list[str]  # The parts of the guard that could not be tried.


class Previews:
    def __init__(self, core: Core, *, review: Review) -> None:
        self._workspace = core.workspace
        self._review = review

    def checks(self, id: str) -> dict[str, list[str]]:
        """Return the guard that an inbox item proposes."""
        rule = self._rule(id, None)
        return checks_of(rule.guard) if rule else {}

    def guard(self, id: str, guard: Checks | None = None) -> GuardPreview | None:
        """Try an inbox item's guard, or `guard` in its place. Return None if the item adds no rule."""
        rule = self._rule(id, guard)
        if rule is None:
            return None
        notes = [rule.problem] if rule.problem else []
        log = SessionLog(self._workspace)
        recent = log.select(limit=_MAX_SESSIONS) if any(rule.guard) else []
        sessions = [session for session in recent if rule.is_for(session.agent)]
        denied = [action for each in sessions for action in self._denied(rule, each, log.entries(each.id))]
        matches: list[GuardMatch] = []
        try:
            matches.extend(self._matches(rule))
        except PatternTooSlow as too_slow:
            notes.append(f"The search of the code stopped early. {too_slow}")
        if rule.guard.content or rule.guard.text or rule.guard.dependencies:
            notes.append("Sessions do not record what an edit added, so past edits were not searched.")
        return GuardPreview(
            guard=checks_of(rule.guard),
            sessions=len(sessions),
            denied=denied[:_MAX_EXAMPLES],
            denied_total=len(denied),
            matches=matches[:_MAX_EXAMPLES],
            matches_total=len(matches),
            notes=notes,
        )

    def _rule(self, id: str, guard: Checks | None) -> Rule | None:
        memory = self._review.proposed(id, guard=guard)
        return parse_rule(memory) if memory and memory.type in RULE_TYPES else None

    def _denied(self, rule: Rule, session: Session, entries: list[LogEntry]) -> Iterator[PastAction]:
        """Replay a session's commands and edits against this rule alone. Nothing is run."""
        guards = ActiveGuards(self._workspace, session.agent, [rule], off=set(DEFAULTS), unreadable={})
        distinct = {(entry.kind, entry.subject): entry for entry in entries}.values()
        for entry in distinct:
            reason = self._reason_to_deny(guards, entry).removesuffix(rule.quote()).strip()
            if reason:
                action = f"edit {entry.subject}" if entry.kind == "edit" else entry.subject
                yield PastAction(session.id, session.agent, entry.at, action, reason)
        edits = [entry for entry in distinct if entry.kind == "edit"]
        trigger = next((edit for edit in edits if path_matches(rule.guard.when_changed, edit.subject)), None)
        if trigger and not any(path_matches(rule.guard.require_change, edit.subject) for edit in edits):
            reason = f"The session did not change {' or '.join(rule.guard.require_change)}."
            yield PastAction(session.id, session.agent, trigger.at, f"edit {trigger.subject}", reason)

    def _reason_to_deny(self, guards: ActiveGuards, entry: LogEntry) -> str:
        root = self._workspace.root
        denial = None
        if entry.kind == "edit":
            denial = guards.write_denial([Write(str(root / entry.subject))], [])
        elif entry.kind in ("command", "failure"):
            try:
                calls = guards.calls(entry.subject, str(root))
            except Refused:
                return ""  # The log keeps only the start of a long command.
            denial = guards.call_denial(calls) or guards.write_denial(guards.writes(calls), calls)
        return denial.reason if denial else ""

    def _matches(self, rule: Rule) -> Iterator[GuardMatch]:
        """Yield the files that the guard covers, and the lines that it would deny if they were new."""
        guard, tree = rule.guard, WorkingTree(self._workspace)
        reads_content = bool(guard.content or guard.text or guard.dependencies)
        for path in tree.files() if any(guard) else ():
            breach = matching.path_breach(rule, path, by_agent=True) or matching.hand_edit_breach(rule, path)
            if breach:
                yield GuardMatch(path, 1, breach.what)
            elif path_matches(guard.when_changed, path):
                yield GuardMatch(path, 1, f"needs a change to {' or '.join(guard.require_change)}")
            if reads_content and rule.applies_to(path):
                yield from _matching_lines(rule, path, as_text(tree.read(path)))


def _matching_lines(rule: Rule, path: str, text: str) -> Iterator[GuardMatch]:
    if not matching.may_hold_content(rule, text):
        return
    lines = text.split("\n")
    numbers = {breach.line for breach in matching.content_breaches(rule, Addition(path, lambda: None, text))}
    for number in sorted(numbers):
        yield GuardMatch(path, number, clean_line(lines[number - 1], _MAX_LINE_CHARS))
