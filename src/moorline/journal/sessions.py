"""Sessions: what was asked, touched, run and committed, and the checkpoint that the next one starts from."""

import builtins
import os
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from moorline.base import clock
from moorline.base.errors import NotAllowed, NotFound, Refused, one_of
from moorline.base.text import one_line, require_length
from moorline.core.actors import CAPTURE
from moorline.journal.log import LogEntry, Session, SessionLog, session_in_environment, session_key
from moorline.journal.quotations import Quotations, unquoted
from moorline.journal.recorder import Recorder
from moorline.journal.summary import Failure, open_failures, subjects, summary
from moorline.memory.kinds import LIFETIMES, WORKING
from moorline.memory.model import Memory, short_id

if TYPE_CHECKING:
    from moorline.journal.parts import Parts

NOTE_CHARS = 2000
OBSERVATIONS = ("note", "insight")
# Marks the checkpoints made from a log, as against those that someone wrote with `remember`.
_AUTOMATIC = "session"
_MAX_QUOTED = 200


class Insight(NamedTuple):
    id: str
    text: str


class Checkpoint(NamedTuple):
    id: str | None  # None where the session has nothing to tell yet.
    session: str
    text: str


class Resumption(NamedTuple):
    at: str
    text: str
    memory: Memory | None


class EndedSession(NamedTuple):
    session: Session
    checkpoint: Checkpoint
    insights: list[Insight]


class SessionDetail(NamedTuple):
    session: Session
    edited: list[str]
    read: list[str]
    open_failures: list[Failure]
    commits: list[str]
    insights: list[Insight]
    summary: str
    log: list[LogEntry]


class Sessions:
    """`id` is a session's id or a unique start of it; without one, the caller's latest session here."""

    def __init__(self, parts: "Parts") -> None:
        self._parts = parts
        self._log = SessionLog(parts.workspace)

    def start(self, goal: str = "", *, id: str | None = None) -> Session:
        """Begin a session, or take up again the one with this `id`."""
        self._require_capture("start a session")
        goal = require_length(goal, NOTE_CHARS, "The goal")
        goal = goal and one_line(unquoted(goal, self._parts.memory.catalog), NOTE_CHARS)
        key = session_key(id) if id else self._clients_session() or os.urandom(6).hex()
        if self._log.get(key):
            self._own(key)
        self._log.open(key, self._name)
        if goal:
            self._log.set(key, goal=goal)
        self._parts.audit.record("captured", key, "session started")
        return self._find(key)

    def observe(self, text: str, *, kind: str = "note", id: str | None = None) -> LogEntry:
        """A note goes into the checkpoint. An insight is working memory, offered for promotion at the end."""
        kind = one_of(kind, OBSERVATIONS, "kind of observation")
        session = self._own(id)
        text = self._new_words(text)
        if kind == "insight":
            subject = short_id(self._parts.memory.remember(text, type="observation").id)
        else:
            subject = one_line(text, NOTE_CHARS)
        self._log.open(session.id, session.agent)
        self._log.add(session.id, kind, subject)
        self._parts.audit.record("captured", session.id, kind)
        return LogEntry(clock.now(), kind, subject, "")

    def checkpoint(self, note: str = "", *, id: str | None = None) -> Checkpoint:
        """Save the goal, the files and the open failures as working memory, in place of the last checkpoint."""
        key = self._own(id).id
        if note.strip():
            self.observe(note, id=key)
        session = self._find(key)
        # Names in backticks would be anchored, and the session's next edit would withhold its own checkpoint.
        text = summary(*self._unquoted(session)).replace("`", "'")
        if not text:
            return Checkpoint(None, key, "")
        last = self._memory(session.checkpoint)
        if last and last.text.strip() == text:
            return Checkpoint(last.id, key, text)
        memory = self._parts.memory
        saved = memory.remember(text, type="checkpoint", title=f"Checkpoint of {key[:8]}", tags=[_AUTOMATIC])
        self._log.set(key, checkpoint=short_id(saved.id))
        # Sessions that did the same share one memory.
        if last and not self._log.select("checkpoint = ?", session.checkpoint):
            memory.forget(last.id, reason="A later checkpoint replaces it.")
        self._parts.audit.record("captured", key, "checkpoint")
        return Checkpoint(saved.id, key, text)

    def end(self, id: str | None = None) -> EndedSession:
        """Save a checkpoint and offer the session's insights for promotion. Nothing is deleted."""
        session = self._own(id)
        if not session.ended and session.agent.startswith("human:") and self._parts.actor.is_person:
            # No hook watches a person's commands, so their commits are those made while the session was open.
            Recorder(self._parts, session.id).commits(datetime.fromisoformat(session.started).timestamp())
        checkpoint = self.checkpoint(id=session.id)
        self._log.set(session.id, ended=session.ended or clock.now())
        return EndedSession(self._find(session.id), checkpoint, self._insights(self._log.entries(session.id)))

    def list(self, *, limit: int | None = None, commit: str | None = None) -> builtins.list[Session]:
        """The latest first; with `commit`, the session that made it."""
        if limit is not None and limit < 1:
            raise Refused("The limit must be 1 or more.")
        made = "?2 IS NULL OR id IN (SELECT session FROM session_log WHERE kind = 'commit' AND subject = ?2)"
        found = self._log.select(made, commit and self._parts.workspace.git.commit(commit), limit=limit)
        if self._parts.actor.is_person or not found:
            return found
        without = self._quotations(min(session.started for session in found)).removed_from
        return [s._replace(goal=without(s.goal), summary=without(s.summary)) for s in found]

    def show(self, id: str | None = None) -> SessionDetail:
        """With no `id`, a person who has no session of their own is shown the latest in this worktree."""
        is_person = self._parts.actor.is_person
        if id is None and is_person and not self._mine():
            id = next(
                (each.id for each in self._log.select("worktree = ?", self._log.worktree, limit=1)), None
            )
        session = self._find(id)
        session, log = (session, self._log.entries(session.id)) if is_person else self._unquoted(session)
        edited, read, commits = (subjects(log, kind) for kind in ("edit", "read", "commit"))
        text = summary(session, log)
        return SessionDetail(
            session, edited, read, open_failures(log), commits, self._insights(log), text, log
        )

    def compact(self, id: str | None = None) -> str:
        """Store the log's summary with the session, and return it. The log stays."""
        session = self._own(id)
        text = summary(*self._unquoted(session))
        self._log.set(session.id, summary=text)
        return text

    def prune(self, older_than: float, dry_run: bool = False) -> int:
        """Delete the sessions last seen more than `older_than` seconds ago, with their logs."""
        self._parts.actor.require_person("prune sessions")
        return self._log.state.prune("sessions", "last_seen", older_than, dry_run)

    def last_checkpoint(self, id: str) -> Resumption | None:
        """Where that session stands, else the latest one in this worktree or a checkpoint saved by hand."""
        memory = self._parts.memory
        memory.catalog.refresh()
        if (own := self._log.get(id)) and (found := self._resumption(own)):
            return found
        recent = "worktree = ? AND last_seen > ? AND (events OR goal != '')"
        before = self._log.select(recent, self._log.worktree, clock.now(-LIFETIMES["checkpoint"]), limit=5)
        # A question that was only talked over must not push aside work that is half done.
        before.sort(key=lambda session: self._log.only_talked(session.id))
        automatic = set(memory.catalog.keys(type="checkpoint", tag=_AUTOMATIC))
        by_hand = [key for key in memory.catalog.keys(type="checkpoint") if key not in automatic]
        candidates = [
            Resumption(saved.created, saved.text, saved)
            for saved in memory.catalog.load(by_hand).values()
            if not memory.usage.has_expired(saved)
        ]
        candidates += islice(filter(None, map(self._resumption, before)), 1)
        return max(candidates, key=lambda candidate: candidate.at, default=None)

    def _resumption(self, session: Session) -> Resumption | None:
        saved = self._memory(session.checkpoint)
        if session.ended:
            without = self._quotations(session.started).removed_from
            return saved and Resumption(saved.created, without(saved.text), saved)
        # A session that was killed saved nothing at its end, but its log says the same.
        text = summary(*self._unquoted(session))
        return Resumption(session.last_seen, text, saved) if text else None

    def _quotations(self, since: str) -> Quotations:
        """What a user said may have become a memory since, and must then go stale with it."""
        later = self._parts.memory.catalog.select(since=since, limit=_MAX_QUOTED)
        return Quotations(memory for memory in later if memory.tier != WORKING)

    def _unquoted(self, session: Session) -> tuple[Session, builtins.list[LogEntry]]:
        without = self._quotations(session.started).removed_from
        log = [
            entry._replace(subject=without(entry.subject)) if entry.kind in ("prompt", "note") else entry
            for entry in self._log.entries(session.id)
        ]
        return session._replace(goal=without(session.goal), summary=without(session.summary)), log

    @property
    def _name(self) -> str:
        return self._parts.actor.agent or self._parts.actor.name

    def _clients_session(self) -> str:
        return session_in_environment() if self._parts.actor.agent else ""

    def _mine(self) -> builtins.list[Session]:
        return self._log.select("agent = ? AND worktree = ?", self._name, self._log.worktree)

    def _find(self, id: str | None) -> Session:
        if id is None:
            mine = self._mine()
            current = self._clients_session()
            if not mine:
                raise NotFound("You have no session here. Name one, or run `moorline session start`.")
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
        self._require_capture("write to a session")
        session = self._find(id)
        foreign = session.agent != self._name or session.run != self._parts.workspace.run
        if foreign and not self._parts.actor.is_person:
            raise NotAllowed(
                f"Session {session.id} is not yours. Start your own with `moorline session start`."
            )
        return session

    def _require_capture(self, action: str) -> None:
        self._parts.actor.require(CAPTURE, action)
        self._log.state.require_durable()

    def _new_words(self, text: str) -> str:
        if not (text := require_length(text, NOTE_CHARS, "An observation")):
            raise Refused("The observation is empty. Say what you noticed.")
        if not (text := unquoted(text, self._parts.memory.catalog)):
            raise Refused("A memory already says this. Observe only what is new.")
        return text

    def _memory(self, handle: str) -> Memory | None:
        """None once the memory has expired or was forgotten."""
        memory = self._parts.memory
        memory.catalog.refresh()
        found = memory.catalog.load(filter(None, [memory.catalog.key_of(handle)])).values()
        return next((each for each in found if not memory.usage.has_expired(each)), None)

    def _insights(self, log: builtins.list[LogEntry]) -> builtins.list[Insight]:
        found = [memory for handle in subjects(log, "insight") if (memory := self._memory(handle))]
        judge = self._parts.memory.verifier()
        return [
            Insight(memory.id, memory.text.strip())
            for memory in found
            if memory.tier == WORKING and judge.verdict(memory).verdict != "stale"
        ]
