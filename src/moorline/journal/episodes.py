"""Episodes: the turns of this project's past conversations, imported on request and kept on this machine."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from moorline.base import clock
from moorline.base.errors import NotFound, Refused, one_of
from moorline.base.files import digest
from moorline.base.text import MAX_INPUT_CHARS, scrubbed
from moorline.core.workspace import Workspace
from moorline.journal.log import session_key
from moorline.journal.quotations import Quotations
from moorline.journal.transcripts import FORMATS, Turn, origin, turns
from moorline.search.index import SearchIndex
from moorline.storage import tables

if TYPE_CHECKING:
    from moorline.base.progress import Progress
    from moorline.journal.parts import Parts
    from moorline.storage.database import Database

TEXT_CHARS = 4000
_COLUMNS = "id, client, session, at, prompt, reply"


class Episode(NamedTuple):
    """What was said then. Unlike a memory, it is not checked against the code."""

    id: str
    client: str
    session: str
    at: str
    prompt: str
    reply: str


class ImportedEpisodes(NamedTuple):
    transcripts: int  # This project's, whether or not they had grown.
    episodes: int  # New, or continued since the last import.
    unreadable: list[str]


class Episodes:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def import_(self, clients: Sequence[str] = (), progress: Progress | None = None) -> ImportedEpisodes:
        """Read what these clients (by default all) have added to this project's transcripts."""
        self._parts.actor.require_person("import transcripts")
        self._state.require_durable()
        names = dict.fromkeys(one_of(client, FORMATS, "client") for client in clients) or FORMATS
        ours, unreadable, is_ours = [], [], cache(self._is_ours)
        for client in names:
            for path in FORMATS[client].files():
                try:
                    if (found := origin(path)) and is_ours(Path(found[1])):
                        ours.append((client, session_key(found[0]), path))
                except OSError:
                    unreadable.append(str(path))
        quotations = cache(
            self._quotations
        )  # It reads every memory, so only for a transcript that has grown.
        added = sum(self._read(*transcript, quotations) for transcript in ours)
        self._synced().embed_backlog(progress=progress)
        self._parts.audit.record("captured", ",".join(names), f"{added} episodes")
        return ImportedEpisodes(len(ours), added, unreadable)

    def search(self, query: str, *, limit: int = 10) -> builtins.list[Episode]:
        """The best first."""
        hits = self._synced().search(query, limit=max(50, _checked(limit)))[:limit]
        return self._served([row for hit in hits for row in self._select("WHERE key = ?", hit.key)])

    def list(self, *, limit: int | None = None) -> builtins.list[Episode]:
        """The latest first."""
        most = -1 if limit is None else _checked(limit)
        return self._served(self._select("ORDER BY at DESC, key DESC LIMIT ?", most))

    def get(self, id: str) -> Episode:
        found = self._select("WHERE instr(id, ?) = 1 LIMIT 2", id) if id.isalnum() else []
        if len(found) != 1:
            raise NotFound(
                f"No single episode has an id that starts with {id!r}. See `moorline episode list`."
            )
        return self._served(found)[0]

    def prune(self, older_than: float, dry_run: bool = False) -> int:
        """Delete the episodes from more than `older_than` seconds ago. A later import leaves them out."""
        self._parts.actor.require_person("prune episodes")
        if (count := self._state.prune("episodes", "at", older_than, dry_run)) and not dry_run:
            self._synced()
        return count

    @property
    def _state(self) -> Database:
        return self._parts.workspace.database(tables.EPISODES)

    def _is_ours(self, folder: Path) -> bool:
        """In any worktree of this repository, but a delegated run's: what that learned stays inside it."""
        workspace = self._parts.workspace
        if not folder.is_absolute():
            return False
        if folder.is_dir() and workspace.is_git:
            other = Workspace(folder)
            return other.common_dir == workspace.common_dir and not other.run
        folder = folder.resolve()
        return folder.is_relative_to(workspace.root) and not folder.is_relative_to(workspace.state_dir)

    def _read(self, client: str, session: str, path: Path, quotations: Callable[[], Quotations]) -> int:
        # By file name alone: Codex moves a transcript when it is archived.
        name, size = digest(f"{client}/{path.name}"), path.stat().st_size
        sql = "SELECT size, last_turn FROM transcripts WHERE name = ?"
        known_size, start = self._state.execute(sql, [name]).fetchone() or (-1, 0)
        if size == known_size:
            return 0
        # The last turn may have been unfinished, so it is read again. A file that shrank was rewritten.
        start = start if size > known_size else 0
        found = builtins.list(turns(path, FORMATS[client], start))
        episodes = [_episode(client, session, turn, quotations()) for turn in found]
        new = [e for e in episodes if (e.prompt or e.reply) and not self._has(e)]
        with self._state.transaction():
            self._state.executemany(
                f"INSERT OR REPLACE INTO episodes ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", new
            )
            row = [name, size, found[-1].offset if found else start]
            self._state.execute("INSERT OR REPLACE INTO transcripts VALUES (?, ?, ?)", row)
        return len(new)

    def _has(self, episode: Episode) -> bool:
        return bool(self._select("WHERE id = ? AND reply = ?", episode.id, episode.reply))

    def _select(self, clause: str, *values: object) -> builtins.list[Episode]:
        return [
            Episode(*row) for row in self._state.execute(f"SELECT {_COLUMNS} FROM episodes {clause}", values)
        ]

    def _quotations(self) -> Quotations:
        catalog = self._parts.memory.catalog
        stored = catalog.select() + catalog.select(status="deprecated")
        return Quotations(memory for memory in stored if memory.type != "checkpoint")

    def _served(self, episodes: builtins.list[Episode]) -> builtins.list[Episode]:
        """What became a memory after the import reaches an agent as that memory, or not at all."""
        if self._parts.actor.is_person or not episodes:
            return episodes
        without = self._quotations().removed_from
        return [e._replace(prompt=without(e.prompt), reply=without(e.reply)) for e in episodes]

    def _synced(self) -> SearchIndex:
        workspace = self._parts.workspace
        cache = workspace.database(tables.INDEXED_EPISODES)
        index = SearchIndex(cache, "episode", self._parts.model, lambda: workspace.cache("vectors"))
        stored = set(self._state.execute("SELECT key, id FROM episodes"))
        with cache.transaction():
            indexed = set(cache.execute("SELECT key, id FROM indexed_episodes"))
            for key, _ in indexed - stored:
                index.remove(key)
                cache.execute("DELETE FROM indexed_episodes WHERE key = ?", [key])
            for key, id in sorted(stored - indexed):
                for episode in self._select("WHERE key = ?", key):
                    index.put(key, "", f"{episode.prompt}\n\n{episode.reply}")
                    cache.execute("INSERT INTO indexed_episodes VALUES (?, ?)", [key, id])
        return index


def _episode(client: str, session: str, turn: Turn, quotations: Quotations) -> Episode:
    prompt, reply = (
        quotations.removed_from(scrubbed(text[:MAX_INPUT_CHARS])[:TEXT_CHARS])
        for text in (turn.prompt, turn.reply)
    )
    try:
        at = clock.now(0.5 - clock.seconds_since(turn.at[:19] if turn.at.endswith("Z") else turn.at))
    except (ValueError, OverflowError, OSError):
        at = clock.now()
    # A resumed or forked session repeats earlier turns in a new file, with their first times.
    id = digest(f"{client} {turn.at or (session, turn.offset)} {turn.prompt}", 12)
    return Episode(id, client, session, at, prompt, reply)


def _checked(limit: int) -> int:
    if limit < 1:
        raise Refused("The limit must be 1 or more.")
    return limit
