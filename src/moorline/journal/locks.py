"""Advisory locks on paths, for agents that work side by side. They inform; they never stop an edit."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from moorline.base import clock
from moorline.base.errors import NotAllowed, NotFound, Refused
from moorline.base.text import one_line, require_length
from moorline.core.actors import CAPTURE
from moorline.journal.log import session_in_environment
from moorline.storage import tables
from moorline.storage.database import Database

if TYPE_CHECKING:
    from moorline.journal.parts import Parts

MAX_SECONDS = 86400
MAX_LOCKS = 1000
_TEXT_CHARS = 300
_RETRY_SECONDS = 0.1


class Lock(NamedTuple):
    path: str  # A folder covers all that is in it.
    owner: str
    reason: str
    acquired: str
    expires: str
    agent: str  # Nothing for a person.
    session: str  # Nothing until it is known which of that agent's sessions took it.
    parent: int  # The taker's parent process: for an MCP server the client, which starts its hooks too.

    def describe(self) -> str:
        reason = f" ({self.reason})" if self.reason else ""
        return f"{self.owner} holds {self.path} until {self.expires}{reason}"


class Locks:
    """Unless `owner` names one, each opened project is an owner of its own, and so is each agent's session."""

    def __init__(self, parts: "Parts") -> None:
        self._parts = parts
        self._token = os.urandom(3).hex()

    def acquire(
        self, path: str, *, ttl: str = "15m", wait: str = "0s", reason: str = "", owner: str | None = None
    ) -> Lock:
        """Take `path` for `ttl`, retrying for `wait` while another holds it. Its owner renews it this way."""
        actor = self._parts.actor
        actor.require(CAPTURE, "take a lock")
        self._state.require_durable()
        seconds, patience = clock.duration(ttl), clock.duration(wait)
        if not 1 <= seconds <= MAX_SECONDS or patience > MAX_SECONDS:
            raise Refused("A lock lasts from 1s to 24h, and waits at most 24h. Acquire it again to renew it.")
        reason = one_line(require_length(reason, _TEXT_CHARS, "The reason"), _TEXT_CHARS)
        path, owner, agent = self._path(path), self._owner(owner), actor.agent or ""
        deadline = time.monotonic() + patience
        while True:
            # Times are whole seconds; the extra one keeps a lock from lasting less than was asked.
            expires = clock.now(seconds + 1)
            lock = Lock(path, owner, reason, clock.now(), expires, agent, self._session, os.getppid())
            if not (rival := self._take(lock)):
                self._parts.audit.record("locked", detail=lock.describe())
                return lock
            if time.monotonic() >= deadline:
                raise Refused(f"{rival.describe()}. Wait for it, or work on something else.")
            time.sleep(_RETRY_SECONDS)

    def release(self, path: str, *, owner: str | None = None, force: bool = False) -> Lock:
        """Give up a lock. With `force`, a person takes away another's."""
        actor = self._parts.actor
        actor.require(CAPTURE, "release a lock")
        if force:
            actor.require_person("release another's lock")
        self._state.require_durable()
        path, holder = self._path(path), (self._owner(owner), actor.agent or "")
        with self._state.transaction():
            lock = next((lock for lock in self.status() if lock.path == path), None)
            if not lock:
                raise NotFound(
                    f"Nobody holds {path}; a lock on it may have expired. See `moorline lock status`."
                )
            if not force and (lock.owner, lock.agent) != holder:
                raise NotAllowed(f"{lock.describe()}. Only its owner, or a person with --force, releases it.")
            self._state.execute("DELETE FROM locks WHERE path = ? AND owner = ?", [path, lock.owner])
        self._parts.audit.record("unlocked", detail=lock.describe())
        return lock

    def status(self, path: str | None = None) -> list[Lock]:
        """The locks in force; with `path`, those on it, above it or inside it."""
        rows = self._state.execute(
            "SELECT path, owner, reason, acquired, expires, agent, session, parent FROM locks"
            " WHERE expires > ? AND run IN ('', ?) ORDER BY path",
            [clock.now(), self._parts.workspace.run],
        )
        wanted = "." if path is None else self._path(path)
        return [Lock(*row) for row in rows if _overlap(row[0], wanted)]

    @contextmanager
    def hold(
        self, path: str, *, ttl: str = "15m", wait: str = "0s", reason: str = "", owner: str | None = None
    ) -> Iterator[Lock]:
        """The lock, for the length of a `with` block."""
        lock = self.acquire(path, ttl=ttl, wait=wait, reason=reason, owner=owner)
        try:
            yield lock
        finally:
            # It may have expired, and be another's by now.
            with suppress(NotFound, NotAllowed):
                self.release(lock.path, owner=lock.owner)

    def prune(self, older_than: float, dry_run: bool = False) -> int:
        """Delete the locks that expired more than `older_than` seconds ago."""
        self._parts.actor.require_person("prune locks")
        return self._state.prune("locks", "expires", older_than, dry_run)

    def shell_owner(self) -> str:
        """An owner that stays the same from one command to the next."""
        actor = self._parts.actor
        name = actor.agent or actor.name
        return f"{name}:{self._session[-8:]}" if self._session else name

    def held_by_others(self, path: str, session: str) -> list[Lock]:
        """For a hook: the locks on `path`, but for those of its own session or its client's MCP server."""
        agent, parent = self._parts.actor.agent, os.getppid()
        held = (lock for lock in self.status() if _overlap(lock.path, path))
        return [
            lock
            for lock in held
            if lock.agent != agent or (lock.session != session and lock.parent != parent)
        ]

    def claim(self, session: str, output: str) -> None:
        """Tie to `session` the locks that its shell command reported, since not every shell names its session."""
        for lock in self.status():
            if lock.agent == self._parts.actor.agent and lock.path in output and lock.expires in output:
                self._state.execute(
                    "UPDATE locks SET session = ? WHERE path = ? AND owner = ? AND session = ''",
                    [session, lock.path, lock.owner],
                )

    def release_session(self, session: str) -> None:
        agent = self._parts.actor.agent or ""
        self._state.execute("DELETE FROM locks WHERE session = ? AND agent = ?", [session, agent])

    @property
    def _state(self) -> Database:
        return self._parts.workspace.database(tables.LOCKS)

    @property
    def _session(self) -> str:
        return session_in_environment() if self._parts.actor.agent else ""

    def _owner(self, given: str | None) -> str:
        if given is None:
            return self.shell_owner() if self._session else f"{self.shell_owner()}:{self._token}"
        if not (owner := one_line(require_length(given, _TEXT_CHARS, "The owner"), _TEXT_CHARS)):
            raise Refused("The owner is empty. Name one, or leave it out.")
        return owner

    def _path(self, given: str) -> str:
        if not (typed := require_length(given, _TEXT_CHARS, "The path")) or "*" in typed:
            raise Refused(
                f"{typed!r} is not a path. Name one file or folder; a folder covers all that is in it."
            )
        return self._parts.workspace.typed_path(typed)

    def _take(self, lock: Lock) -> Lock | None:
        """Store the lock, or return the one in its way."""
        with self._state.transaction():
            held = self.status()
            for other in held:
                if _overlap(other.path, lock.path) and (other.owner, other.agent) != (lock.owner, lock.agent):
                    return other
            self._state.execute("DELETE FROM locks WHERE expires <= ?", [clock.now()])
            renewed = self._state.execute(
                "DELETE FROM locks WHERE path = ? AND owner = ?", [lock.path, lock.owner]
            ).rowcount
            if len(held) >= MAX_LOCKS and not renewed:
                raise Refused(f"{MAX_LOCKS:,} locks are held already. Lock a folder in place of its files.")
            self._state.execute(
                "INSERT INTO locks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", [*lock, self._parts.workspace.run]
            )
        return None


def _overlap(one: str, other: str) -> bool:
    one, other = one.casefold(), other.casefold()  # As macOS and Windows compare names.
    return "." in (one, other) or f"{one}/".startswith(f"{other}/") or other.startswith(f"{one}/")
