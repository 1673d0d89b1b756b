"""Advisory locks on paths, for agents that work side by side. They inform; they never stop an edit."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from moorline.base import caller, clock
from moorline.base.errors import NotAllowed, NotFound, Refused
from moorline.base.text import one_line, require_length
from moorline.core.actors import CAPTURE
from moorline.core.core import Core
from moorline.journal.log import session_in_environment
from moorline.storage import tables
from moorline.storage.database import Database

MAX_SECONDS = 86400
MAX_LOCKS = 1000
_MAX_TEXT_CHARS = 300
_RETRY_SECONDS = 0.1


class Lock(NamedTuple):
    path: str  # A folder covers all that is in it.
    owner: str
    reason: str
    acquired: str
    expires: str
    agent: str  # Empty for a person.
    session: str  # Empty until it is known which of that agent's sessions took it.
    parent: int  # The owner's parent process. For an MCP server that is the client, which also starts hooks.

    def describe(self) -> str:
        reason = f" ({self.reason})" if self.reason else ""
        return f"{self.owner} holds {self.path} until {self.expires}{reason}"


class Locks:
    """Takes and releases locks. By default each agent session, or else each opened project, is its own owner."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._token = os.urandom(3).hex()

    def acquire(
        self, path: str, *, ttl: str = "15m", wait: str = "0s", reason: str = "", owner: str | None = None
    ) -> Lock:
        """Take `path` for `ttl`, retrying for `wait` while another holds it. Its owner renews it this way."""
        actor = self._core.actor
        actor.require(CAPTURE, "take a lock")
        self._state.require_durable()
        seconds, wait_seconds = clock.duration(ttl), clock.duration(wait)
        if not 1 <= seconds <= MAX_SECONDS or wait_seconds > MAX_SECONDS:
            raise Refused("A lock lasts from 1s to 24h, and waits at most 24h. Acquire it again to renew it.")
        reason = one_line(require_length(reason, _MAX_TEXT_CHARS, "reason"), _MAX_TEXT_CHARS)
        path, owner, agent = self._path(path), self._owner(owner), actor.agent or ""
        deadline = time.monotonic() + wait_seconds
        while True:
            # Times are whole seconds; the extra one keeps a lock from lasting less than was asked.
            expires = clock.now(seconds + 1)
            lock = Lock(path, owner, reason, clock.now(), expires, agent, self._session, caller.parent_pid())
            conflict = self._take(lock)
            if not conflict:
                self._core.audit.record("locked", detail=lock.describe())
                return lock
            if time.monotonic() >= deadline:
                raise Refused(f"{conflict.describe()}. Wait for it, or work on something else.")
            time.sleep(_RETRY_SECONDS)

    def release(self, path: str, *, owner: str | None = None, force: bool = False) -> Lock:
        """Give up a lock. With `force`, a person takes away another's."""
        actor = self._core.actor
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
        self._core.audit.record("unlocked", detail=lock.describe())
        return lock

    def status(self, path: str | None = None) -> list[Lock]:
        """Return the locks in force. With `path`, return only those on it, above it or inside it."""
        rows = self._state.execute(
            "SELECT path, owner, reason, acquired, expires, agent, session, parent FROM locks"
            " WHERE expires > ? AND run IN ('', ?) ORDER BY path",
            [clock.now(), self._core.workspace.run],
        )
        wanted = "." if path is None else self._path(path)
        return [lock for lock in map(Lock._make, rows) if _overlap(lock.path, wanted)]

    @contextmanager
    def hold(
        self, path: str, *, ttl: str = "15m", wait: str = "0s", reason: str = "", owner: str | None = None
    ) -> Iterator[Lock]:
        """Hold the lock for the length of a `with` block."""
        lock = self.acquire(path, ttl=ttl, wait=wait, reason=reason, owner=owner)
        try:
            yield lock
        finally:
            # It may have expired, and be another's by now.
            with suppress(NotFound, NotAllowed):
                self.release(lock.path, owner=lock.owner)

    def prune(self, older_than: float, dry_run: bool = False) -> int:
        """Delete the locks that expired more than `older_than` seconds ago."""
        self._core.actor.require_person("prune locks")
        return self._state.prune("locks", "expires", older_than, dry_run)

    def shell_owner(self) -> str:
        """Return an owner name that stays the same from one command to the next."""
        actor = self._core.actor
        name = actor.agent or actor.name
        return f"{name}:{self._session[-8:]}" if self._session else name

    def held_by_others(self, path: str, session: str) -> list[Lock]:
        """Return the locks on `path`, except those of this session and of its client's MCP server."""
        agent, parent = self._core.actor.agent, caller.parent_pid()
        held = (lock for lock in self.status() if _overlap(lock.path, path))
        return [
            lock
            for lock in held
            if lock.agent != agent or (lock.session != session and lock.parent != parent)
        ]

    def claim(self, session: str, output: str) -> None:
        """Tie to `session` the locks that its shell command reported, since not every shell names its session."""
        for lock in self.status():
            if lock.agent == self._core.actor.agent and lock.path in output and lock.expires in output:
                self._state.execute(
                    "UPDATE locks SET session = ? WHERE path = ? AND owner = ? AND session = ''",
                    [session, lock.path, lock.owner],
                )

    def release_session(self, session: str) -> None:
        agent = self._core.actor.agent or ""
        self._state.execute("DELETE FROM locks WHERE session = ? AND agent = ?", [session, agent])

    @property
    def _state(self) -> Database:
        return self._core.workspace.database(tables.LOCKS)

    @property
    def _session(self) -> str:
        return session_in_environment() if self._core.actor.agent else ""

    def _owner(self, given: str | None) -> str:
        if given is None:
            return self.shell_owner() if self._session else f"{self.shell_owner()}:{self._token}"
        owner = one_line(require_length(given, _MAX_TEXT_CHARS, "owner"), _MAX_TEXT_CHARS)
        if not owner:
            raise Refused("The owner is empty. Name one, or leave it out.")
        return owner

    def _path(self, given: str) -> str:
        typed = require_length(given, _MAX_TEXT_CHARS, "path")
        if not typed or "*" in typed:
            raise Refused(
                f"{typed!r} is not a path. Name one file or folder; a folder covers all that is in it."
            )
        return self._core.workspace.typed_path(typed)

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
                "INSERT INTO locks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", [*lock, self._core.workspace.run]
            )
        return None


def _overlap(one: str, other: str) -> bool:
    one, other = one.casefold(), other.casefold()  # As macOS and Windows compare names.
    return "." in (one, other) or f"{one}/".startswith(f"{other}/") or other.startswith(f"{one}/")
