"""Episodes: the turns of this project's past conversations, imported on request and kept on this machine."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from moorline.base import clock
from moorline.base.errors import NotFound, Refused, one_of
from moorline.base.files import digest
from moorline.base.progress import Progress
from moorline.base.text import MAX_INPUT_CHARS, scrubbed
from moorline.core.core import Core
from moorline.core.workspace import Workspace
from moorline.journal.log import session_key
from moorline.journal.quotations import Quotations
from moorline.journal.transcripts import FORMATS, Turn, lasting_name, origin, turns
from moorline.memory.memories import Memories
from moorline.memory.model import STATUSES
from moorline.search.index import SearchIndex
from moorline.search.model import Model
from moorline.storage import tables
from moorline.storage.database import Database

MAX_TEXT_CHARS = 4000
_COLUMNS = "id, client, session, at, prompt, reply"


class Episode(NamedTuple):
    """One prompt and its reply. Unlike a memory, it is not checked against the code."""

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


class _Transcript(NamedTuple):
    client: str
    session: str
    path: Path


class Episodes:
    def __init__(self, core: Core, memory: Memories, model: Model) -> None:
        self._core = core
        self._memory = memory
        self._model = model

    def import_(self, clients: Sequence[str] = (), progress: Progress | None = None) -> ImportedEpisodes:
        """Read what these clients (by default all) have added to this project's transcripts."""
        self._core.actor.require_person("import transcripts")
        self._state.require_durable()
        names = dict.fromkeys(one_of(client, FORMATS, "client") for client in clients) or FORMATS
        is_ours = cache(self._is_ours)
        ours, unreadable = [], []
        for client in names:
            for path in FORMATS[client].files():
                try:
                    found = origin(path, FORMATS[client])
                    if found and is_ours(found.folder):
                        ours.append(_Transcript(client, session_key(found.session), path))
                except OSError:
                    unreadable.append(str(path))
        # Finding quotations reads every memory, so it waits for a transcript that has grown.
        quotations = cache(self._quotations)
        added = sum(self._read(transcript, quotations) for transcript in ours)
        self._search_index().embed_backlog(progress=progress)
        self._core.audit.record("captured", ",".join(names), f"{added} episodes")
        return ImportedEpisodes(len(ours), added, unreadable)

    def search(self, query: str, *, limit: int = 10) -> builtins.list[Episode]:
        """Return the episodes that match, best first."""
        hits = self._search_index().search(query, limit=max(50, _valid_limit(limit)))[:limit]
        return self._without_quotations(
            [row for hit in hits for row in self._select("WHERE key = ?", hit.key)]
        )

    def list(self, *, limit: int | None = None) -> builtins.list[Episode]:
        """Return the episodes, latest first."""
        maximum = -1 if limit is None else _valid_limit(limit)
        return self._without_quotations(self._select("ORDER BY at DESC, key DESC LIMIT ?", maximum))

    def get(self, id: str) -> Episode:
        found = self._select("WHERE instr(id, ?) = 1 LIMIT 2", id) if id.isalnum() else []
        if len(found) != 1:
            raise NotFound(
                f"No single episode has an id that starts with {id!r}. See `moorline episode list`."
            )
        return self._without_quotations(found)[0]

    def prune(self, older_than: float, dry_run: bool = False) -> int:
        """Delete the episodes from more than `older_than` seconds ago. A later import leaves them out."""
        self._core.actor.require_person("prune episodes")
        if (count := self._state.prune("episodes", "at", older_than, dry_run)) and not dry_run:
            self._search_index()
        return count

    @property
    def _state(self) -> Database:
        return self._core.workspace.database(tables.EPISODES)

    def _is_ours(self, folder: Path) -> bool:
        """Return True for a folder in any worktree of this repository, except that of a delegated run."""
        workspace = self._core.workspace
        if not folder.is_absolute():
            return False
        if folder.is_dir() and workspace.is_git:
            other = Workspace(folder)
            return other.common_dir == workspace.common_dir and not other.run
        folder = folder.resolve()
        return folder.is_relative_to(workspace.root) and not folder.is_relative_to(workspace.state_dir)

    def _read(self, transcript: _Transcript, quotations: Callable[[], Quotations]) -> int:
        """Store the turns added since the last import, and return how many there were."""
        client, session, path = transcript
        name, size = digest(f"{client}/{lasting_name(path)}"), path.stat().st_size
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
        stored = self._memory.raw.list(status=STATUSES)
        return Quotations(memory for memory in stored if memory.type != "checkpoint")

    def _without_quotations(self, episodes: builtins.list[Episode]) -> builtins.list[Episode]:
        """For an agent, remove the sentences that have become memories since, which may be stale by now."""
        if self._core.actor.is_person or not episodes:
            return episodes
        without = self._quotations().removed_from
        return [e._replace(prompt=without(e.prompt), reply=without(e.reply)) for e in episodes]

    def _search_index(self) -> SearchIndex:
        """Bring the search index up to date with the stored episodes, and return it."""
        workspace = self._core.workspace
        cache = workspace.database(tables.INDEXED_EPISODES)
        index = SearchIndex(cache, "episode", self._model, lambda: workspace.cache("vectors"))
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
        quotations.removed_from(scrubbed(text[:MAX_INPUT_CHARS])[:MAX_TEXT_CHARS])
        for text in (turn.prompt, turn.reply)
    )
    try:
        # The half second keeps rounding from moving the time back by one.
        at = clock.now(0.5 - clock.seconds_since(turn.at[:19] if turn.at.endswith("Z") else turn.at))
    except (ValueError, OverflowError, OSError):
        at = clock.now()
    # A resumed or forked session repeats earlier turns in a new file, with their first times.
    id = digest(f"{client} {turn.at or (session, turn.offset)} {turn.prompt}", 12)
    return Episode(id, client, session, at, prompt, reply)


def _valid_limit(limit: int) -> int:
    if limit < 1:
        raise Refused("The limit must be 1 or more.")
    return limit
