"""Sessions: what was asked, touched, run and committed, and the checkpoint that the next one starts from."""

import builtins
import os
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from moorline.base import clock
from moorline.base.errors import NotAllowed, NotFound, Refused, one_of
from moorline.base.files import digest
from moorline.base.redaction import Redaction, Redactor, without_private_tags
from moorline.base.text import clean_input, one_line
from moorline.core.actors import CAPTURE, PROPOSE
from moorline.core.audit import AuditEntry
from moorline.core.core import Core
from moorline.journal.commands import loggable
from moorline.journal.commits import link_commits
from moorline.journal.decisions import DECISION_LABEL, decisions_in
from moorline.journal.log import (
    STORY_KINDS,
    LogEntry,
    Session,
    SessionLog,
    session_in_environment,
    session_key,
)
from moorline.journal.origins import Origin, origins_of
from moorline.journal.quotations import Quotations, unquoted
from moorline.journal.summary import Failure, open_failures, subjects, summary
from moorline.memory.memories import Memories
from moorline.memory.model import LIFETIMES, STATUSES, WORKING, Memory, short_id

MAX_NOTE_CHARS = 2000
OBSERVATIONS = ("note", "insight", "decision")
# The kind of log entry that keeps a decision from being proposed twice. Its detail is a hash of the text.
_PROPOSED = "proposed"
# This tag marks the checkpoints made from a log, as opposed to those that someone wrote with `remember`.
_AUTOMATIC_TAG = "session"
_MAX_QUOTED_MEMORIES = 200


class Insight(NamedTuple):
    id: str
    text: str


class Checkpoint(NamedTuple):
    id: str | None  # None if the session has nothing to save yet.
    session: str
    text: str
    redactions: Sequence[Redaction] = ()  # What was taken out of the note.


class Observation(NamedTuple):
    """The log entry that `observe` added, and what was taken out of its text."""

    at: str
    kind: str
    subject: str
    detail: str
    redactions: Sequence[Redaction]


class Resumption(NamedTuple):
    """The state of earlier work, for a session that is starting."""

    at: str
    text: str
    memory: Memory | None


class ProposedDecision(NamedTuple):
    id: str
    text: str


class EndedSession(NamedTuple):
    session: Session
    checkpoint: Checkpoint
    insights: list[Insight]
    decisions: Sequence[ProposedDecision] = ()


class SessionDetail(NamedTuple):
    session: Session
    edited: list[str]
    read: list[str]
    open_failures: list[Failure]
    commits: list[str]
    insights: list[Insight]
    summary: str
    log: list[LogEntry]
    story: list[LogEntry]  # The log, with what Moorline injected, withheld, asked and denied in between.


class Sessions:
    """Records and reads agents' sessions.

    In every method, `id` is a session's id or a unique start of it. The default is the caller's latest.
    """

    def __init__(self, core: Core, memory: Memories) -> None:
        self._core = core
        self._memory = memory
        self._log = SessionLog(core.workspace)

    def start(self, goal: str = "", *, id: str | None = None, redactor: Redactor | None = None) -> Session:
        """Begin a session, or resume the one with this `id`. Pass a `redactor` to learn what it took out."""
        self._require_capture("start a session")
        goal = clean_input(goal, MAX_NOTE_CHARS, "goal", redactor or Redactor())
        key = session_key(id) if id else self._clients_session() or os.urandom(6).hex()
        if self._log.get(key):
            self._own(key)
        self._log.open(key, self._name)
        if goal and (own_words := unquoted(goal, self._memory)):
            self._log.set(key, goal=one_line(own_words, MAX_NOTE_CHARS))
        self._core.audit.record("captured", key, "session started")
        return self._find(key)

    def observe(
        self,
        text: str = "",
        *,
        kind: str = "note",
        id: str | None = None,
        command: str = "",
        exit_code: int | None = None,
    ) -> Observation:
        """Add a note for the checkpoint, an insight to offer for promotion, or a decision to propose at the end.

        With `command`, log that it ran, and `text` is how it went. It failed if `exit_code` is not 0.
        """
        kind = one_of(kind, OBSERVATIONS, "kind of observation")
        session = self._own(id)
        if command.strip():
            if kind != "note":
                raise Refused(f"A command is logged by itself. Observe the {kind} in another call.")
            return self._observe_command(session, command, text, exit_code)
        if exit_code is not None:
            raise Refused("An exit code belongs to a command. Give that too.")
        redactor = Redactor()
        text = clean_input(text, MAX_NOTE_CHARS, kind, redactor)
        if not text:
            raise Refused("The observation is empty. Say what you noticed.")
        text = unquoted(text, self._memory)
        if not text:
            raise Refused("A memory already says this. Observe only what is new.")
        if kind == "insight":
            subject = short_id(self._memory.remember(text, type="observation").id)
        else:
            needs_label = kind == "decision" and not text.lower().startswith(DECISION_LABEL.lower())
            subject = one_line(f"{DECISION_LABEL}{text}" if needs_label else text, MAX_NOTE_CHARS)
        self._add_observed(session, "note" if kind == "decision" else kind, subject)
        return Observation(clock.now(), kind, subject, "", redactor.redactions)

    def _observe_command(
        self, session: Session, command: str, outcome: str, exit_code: int | None
    ) -> Observation:
        """Note a reported command. It is no evidence that work is done: only one that a hook saw is."""
        redactor = Redactor()
        line = loggable(clean_input(command, MAX_NOTE_CHARS, "command", redactor))
        line = unquoted(line, self._memory) or "(a command that quotes a memory)"
        outcome = unquoted(clean_input(outcome, MAX_NOTE_CHARS, "note", redactor), self._memory)
        kind = "failure" if exit_code else "command"
        detail = one_line(outcome, MAX_NOTE_CHARS) or (f"exit code {exit_code}" if exit_code else "")
        self._add_observed(session, kind, line, detail)
        return Observation(clock.now(), kind, line, detail, redactor.redactions)

    def _add_observed(self, session: Session, kind: str, subject: str, detail: str = "") -> None:
        self._log.open(session.id, session.agent)
        self._log.add(session.id, kind, subject, detail)
        self._core.audit.record("captured", session.id, kind)

    def checkpoint(self, note: str = "", *, id: str | None = None) -> Checkpoint:
        """Save the goal, the files and the open failures as working memory, in place of the last checkpoint."""
        key = self._own(id).id
        redactions = self.observe(note, id=key).redactions if note.strip() else ()
        session = self._find(key)
        # Names in backticks would be anchored, and the session's next edit would withhold its own checkpoint.
        text = without_private_tags(self._summary(session).replace("`", "'"))
        if not text:
            return Checkpoint(None, key, "", redactions)
        last = self._saved_checkpoint(session)
        if last and last.text.strip() == text:
            return Checkpoint(last.id, key, text, redactions)
        saved = self._memory.remember(
            text, type="checkpoint", title=f"Checkpoint of {key[:8]}", tags=[_AUTOMATIC_TAG]
        )
        self._log.set(key, checkpoint=short_id(saved.id))
        # Sessions with the same summary share one memory, which another of them may still need.
        if last and not self._log.select("checkpoint = ?", session.checkpoint):
            self._memory.forget(last.id, reason="A later checkpoint replaces it.")
        self._core.audit.record("captured", key, "checkpoint")
        return Checkpoint(saved.id, key, text, redactions)

    def end(self, id: str | None = None) -> EndedSession:
        """Save a checkpoint, offer the insights for promotion, and propose the decisions. Nothing is deleted."""
        session = self._own(id)
        if not session.ended and session.agent.startswith("human:") and self._core.actor.is_person:
            # No hook watches a person's commands, so their commits are those made while the session was open.
            link_commits(
                self._core.workspace, session.id, datetime.fromisoformat(session.started).timestamp()
            )
        checkpoint = self.checkpoint(id=session.id)
        self._log.set(session.id, ended=session.ended or clock.now())
        log = self._log.entries(session.id)
        decisions = self._propose_decisions(session, log) if self._core.actor.may(PROPOSE) else []
        return EndedSession(self._find(session.id), checkpoint, self._insights(log), decisions)

    def _propose_decisions(
        self, session: Session, log: Sequence[LogEntry]
    ) -> builtins.list[ProposedDecision]:
        """Propose each decision once, even if it was rejected and the session ends again."""
        earlier = {entry.detail for entry in log if entry.kind == _PROPOSED}
        proposed = []
        for text in decisions_in(log):
            # It may have been saved as a memory since it was noted.
            if digest(text) in earlier or not unquoted(text, self._memory):
                continue
            reason = f"From the notes of session {session.id}."
            saved = self._memory.remember(text, type="decision", reason=reason, propose=True)
            self._log.add(session.id, _PROPOSED, short_id(saved.id), digest(text))
            proposed.append(ProposedDecision(saved.id, text))
        return proposed

    def list(self, *, limit: int | None = None, commit: str | None = None) -> builtins.list[Session]:
        """Return the sessions, latest first. With `commit`, return the session that made it."""
        if limit is not None and limit < 1:
            raise Refused("The limit must be 1 or more.")
        made = "?2 IS NULL OR id IN (SELECT session FROM session_log WHERE kind = 'commit' AND subject = ?2)"
        found = self._log.select(made, commit and self._core.workspace.git.commit(commit), limit=limit)
        if self._core.actor.is_person or not found:
            return found
        without = self._quotations(min(session.started for session in found)).removed_from
        return [s._replace(goal=without(s.goal), summary=without(s.summary)) for s in found]

    def show(self, id: str | None = None) -> SessionDetail:
        """Return a session with its log. A person who has no session gets the latest in this worktree."""
        is_person = self._core.actor.is_person
        if id is None and is_person and not self._mine():
            latest = self._log.select("worktree = ?", self._log.worktree, limit=1)
            id = latest[0].id if latest else None
        session = self._find(id)
        story = self._log.entries(session.id, with_story=True)
        if not is_person:
            session, story = self._unquoted(session, story)
        log = [entry for entry in story if entry.kind not in STORY_KINDS]
        return SessionDetail(
            session=session,
            edited=subjects(log, "edit"),
            read=subjects(log, "read"),
            open_failures=open_failures(log),
            commits=subjects(log, "commit"),
            insights=self._insights(log),
            summary=summary(session, log),
            log=log,
            story=story,
        )

    def origins(self, entries: Sequence[AuditEntry]) -> dict[int, Origin]:
        """Find the session of each of these audit entries that tells of an injection, a withholding or a denial."""
        self._core.actor.require_person("read the audit log")
        return origins_of(entries, self._log)

    def compact(self, id: str | None = None, *, dry_run: bool = False) -> str:
        """Store the log's summary with the session, and return it. The log stays. A dry run stores nothing."""
        session = self._own(id)
        text = self._summary(session)
        if not dry_run:
            self._log.set(session.id, summary=text)
        return text

    def prune(self, older_than: float, dry_run: bool = False) -> int:
        """Delete the sessions last seen more than `older_than` seconds ago, with their logs."""
        self._core.actor.require_person("prune sessions")
        return self._log.state.prune("sessions", "last_seen", older_than, dry_run)

    def last_checkpoint(self, id: str) -> Resumption | None:
        """Return that session's own state, or else the newer of the latest session's and a hand-written one."""
        own = self._log.get(id)
        if own and (resumption := self._resumption(own)):
            return resumption
        candidates = self._hand_written_checkpoints()
        for session in self._recent_sessions():
            if resumption := self._resumption(session):
                candidates.append(resumption)
                break
        return max(candidates, key=lambda candidate: candidate.at, default=None)

    def _recent_sessions(self) -> builtins.list[Session]:
        condition = "worktree = ? AND last_seen > ? AND (events OR goal != '')"
        recent = self._log.select(condition, self._log.worktree, clock.now(-LIFETIMES["checkpoint"]), limit=5)
        # A question that was only talked over must not push aside work that is half done.
        return sorted(recent, key=lambda session: self._log.has_only_prompts(session.id))

    def _hand_written_checkpoints(self) -> builtins.list[Resumption]:
        raw = self._memory.raw
        automatic = set(raw.keys(type="checkpoint", tag=_AUTOMATIC_TAG))
        keys = [key for key in raw.keys(type="checkpoint") if key not in automatic]
        return [Resumption(saved.created, saved.text, saved) for saved in raw.load(keys)] if keys else []

    def _resumption(self, session: Session) -> Resumption | None:
        saved = self._saved_checkpoint(session)
        if not session.ended:
            # A session that was killed saved nothing at its end, but its log says the same.
            text = self._summary(session)
            return Resumption(session.last_seen, text, saved) if text else None
        if not saved:
            return None
        return Resumption(saved.created, self._quotations(session.started).removed_from(saved.text), saved)

    def _summary(self, session: Session) -> str:
        cleaned, log = self._unquoted(session, self._log.entries(session.id))
        return summary(cleaned, log)

    def _quotations(self, since: str) -> Quotations:
        """A user's words may have become a memory since they were logged, and must then go stale with it."""
        later = self._memory.raw.list(since=since, limit=_MAX_QUOTED_MEMORIES)
        return Quotations(memory for memory in later if memory.tier != WORKING)

    def _unquoted(
        self, session: Session, entries: Sequence[LogEntry]
    ) -> tuple[Session, builtins.list[LogEntry]]:
        without = self._quotations(session.started).removed_from
        log = [
            entry._replace(subject=without(entry.subject)) if entry.kind in ("prompt", "note") else entry
            for entry in entries
        ]
        return session._replace(goal=without(session.goal), summary=without(session.summary)), log

    @property
    def _name(self) -> str:
        return self._core.actor.agent or self._core.actor.name

    def _clients_session(self) -> str:
        return session_in_environment() if self._core.actor.agent else ""

    def _mine(self) -> builtins.list[Session]:
        return self._log.select("agent = ? AND worktree = ?", self._name, self._log.worktree)

    def _find(self, id: str | None) -> Session:
        if id is None:
            mine = self._mine()
            current = self._clients_session()
            if not mine:
                raise NotFound("You have no session here. Name one, or run `moorline session start`.")
            # Prefer the session that the client says is running, then the latest that is still open.
            return min(mine, key=lambda session: (session.id != current, session.ended is not None))
        if exact := self._log.get(session_key(id)):
            return exact
        found = self._log.select("instr(id, ?) = 1", id, limit=2) if id.isascii() and id else []
        if not found:
            raise NotFound(f"No session {id!r}. See `moorline session list`.")
        if len(found) > 1:
            raise Refused(f"More than one session starts with {id!r}. Give more of its id.")
        return found[0]

    def _own(self, id: str | None) -> Session:
        """Find a session that the caller may write to."""
        self._require_capture("write to a session")
        session = self._find(id)
        foreign = session.agent != self._name or session.run != self._core.workspace.run
        if foreign and not self._core.actor.is_person:
            raise NotAllowed(
                f"Session {session.id} is not yours. Start your own with `moorline session start`."
            )
        return session

    def _require_capture(self, action: str) -> None:
        self._core.actor.require(CAPTURE, action)
        self._log.state.require_durable()

    def _saved_checkpoint(self, session: Session) -> Memory | None:
        """Return the memory that holds the session's checkpoint, unless it has expired or was forgotten."""
        return self._memory.raw.get(session.checkpoint) if session.checkpoint else None

    def _insights(self, log: builtins.list[LogEntry]) -> builtins.list[Insight]:
        """Return the session's insights that still hold and are not yet promoted, latest first."""
        ids = subjects(log, "insight")
        if not ids:
            return []
        usable = self._memory.select(ids=ids, tier=WORKING, status=STATUSES, scan=False).usable
        by_id = {short_id(each.memory.id): each.memory for each in usable}
        return [Insight(by_id[id].id, by_id[id].text.strip()) for id in ids if id in by_id]
