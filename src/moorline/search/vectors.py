"""Stores the vectors of an index, and tracks the texts that still wait for theirs. Only embedding imports numpy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from moorline.base.files import digest
from moorline.base.progress import Progress
from moorline.search.model import Model
from moorline.storage import tables
from moorline.storage.database import Database

if TYPE_CHECKING:
    from moorline.search.matrix import Matrix

_BATCH = 64
_SHORT_CHARS = 1500


class Vectors:
    def __init__(self, db: Database, name: str, model: Model, cache: Callable[[], Database]) -> None:
        self._db = db.apply(tables.vector_index(name))
        self._name = name
        self._model = model
        self._cache = cache
        self._matrix: Matrix | None = None
        self._turn = 0  # Rows are numbered in the order of writing. The matrix holds those up to this one.
        self._connection = db.connection

    def put(self, key: int, chunks: Sequence[str]) -> None:
        if not chunks:
            self.remove(key)
            return
        text = "\n".join(chunks).encode(errors="replace").decode()
        if self._db.value(f"SELECT chunks FROM {self._name}_chunks WHERE key = ?", [key]) != text:
            self._db.execute(f"REPLACE INTO {self._name}_chunks VALUES (?, ?)", [key, text])
            # A text that was embedded before, on any branch, does not join the backlog.
            known = list(map(self._cached, text.split("\n"))) if self._model.available else [b""]
            row = (self._model.identity, b"".join(known)) if all(known) else ("", None)
            self._db.execute(f"REPLACE INTO {self._name}_vectors VALUES (NULL, ?, ?, ?)", [key, *row])

    def remove(self, key: int) -> None:
        if self._db.execute(f"DELETE FROM {self._name}_chunks WHERE key = ?", [key]).rowcount:
            self._db.execute(f"REPLACE INTO {self._name}_vectors (key) VALUES (?)", [key])

    def waiting(self) -> list[int]:
        """Return the keys that have no vector from this model, newest first."""
        if not self._model.available:
            return []
        # Two ranges, because `!=` would not use the index.
        select = f"SELECT turn, key FROM {self._name}_vectors WHERE model"
        rows = self._db.execute(f"{select} < ?1 UNION ALL {select} > ?1", [self._model.identity])
        return [key for _, key in sorted(rows, reverse=True)]

    def is_short(self, key: int) -> bool:
        length = self._db.value(f"SELECT length(chunks) FROM {self._name}_chunks WHERE key = ?", [key])
        return bool(length and length <= _SHORT_CHARS)

    def embed(self, keys: Sequence[int], progress: Progress | None) -> None:
        read = f"SELECT chunks FROM {self._name}_chunks WHERE key = ?"
        # A text that another process rewrote in the meantime keeps waiting.
        save = f"""REPLACE INTO {self._name}_vectors (key, model, vectors)
            SELECT key, ?, ? FROM {self._name}_chunks WHERE key = ? AND chunks = ?"""
        for start in range(0, len(keys), _BATCH):
            batch = keys[start : start + _BATCH]
            stored = {key: self._db.value(read, [key]) for key in batch}
            texts = {key: text for key, text in stored.items() if text}
            packed = self._packed([chunk for text in texts.values() for chunk in text.split("\n")])
            rows = [
                (self._model.identity, b"".join(packed[chunk] for chunk in text.split("\n")), key, text)
                for key, text in texts.items()
            ]
            self._db.try_write(save, rows)
            if progress:
                progress(start + len(batch), len(keys))

    def _packed(self, chunks: Sequence[str]) -> dict[str, bytes]:
        from moorline.search.matrix import pack

        packed = {chunk: self._cached(chunk) for chunk in chunks}
        missing = [chunk for chunk, vector in packed.items() if not vector]
        if missing:
            packed.update(zip(missing, map(pack, self._model.embed(missing)), strict=True))
            rows = [(self._content_hash(chunk), packed[chunk]) for chunk in missing]
            self._by_content.try_write("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
        return packed

    def _cached(self, chunk: str) -> bytes:
        return (
            self._by_content.value(
                "SELECT vector FROM vectors WHERE content = ?", [self._content_hash(chunk)]
            )
            or b""
        )

    def _content_hash(self, chunk: str) -> str:
        return digest(f"{self._model.identity} {chunk}")

    @cached_property
    def _by_content(self) -> Database:
        return self._cache().apply(tables.VECTOR_CACHE)

    def matrix(self) -> Matrix | None:
        """Return all vectors as they are now, or None without a model, or before anything is embedded."""
        if not self._model.available:
            return None
        identity, table = self._model.identity, f"{self._name}_vectors"
        if not self._db.value(f"SELECT 1 FROM {table} WHERE model = ? LIMIT 1", [identity]):
            return None
        if self._connection is not self._db.connection:  # Rebuilt after damage, with other keys.
            self._matrix, self._connection = None, self._db.connection
        matrix = self._matrix
        if matrix is None or matrix.is_mostly_dead:
            from moorline.search.matrix import Matrix

            one = f"""SELECT length(vectors), chunks FROM {table} JOIN {self._name}_chunks USING (key)
                WHERE model = ? LIMIT 1"""
            for size, chunks in self._db.execute(one, [identity]).fetchall():
                matrix, self._turn = Matrix(size // (chunks.count("\n") + 1)), 0
            if matrix is None:
                return None
        changes = f"SELECT turn, key, iif(model = ?, vectors, x'') FROM {table} WHERE turn > ? ORDER BY turn"
        rows = self._db.execute(changes, [identity, self._turn])
        is_new = not self._turn
        while batch := rows.fetchmany(2048):
            turns, keys, vectors = zip(*batch, strict=True)
            if not is_new:
                matrix.drop(keys)
            matrix.add(keys, vectors)
            self._turn = turns[-1]
        # What was read inside a transaction may yet be rolled back.
        self._matrix = None if self._db.connection.in_transaction else matrix
        return matrix
