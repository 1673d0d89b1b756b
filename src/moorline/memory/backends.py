"""Where each tier's documents are kept: a folder of files, or for working memory a table."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from moorline.base.errors import Refused
from moorline.base.files import digest, is_leftover, write_atomically
from moorline.core.workspace import MEMORY_FOLDER, Workspace
from moorline.memory.model import KNOWLEDGE, MAX_BYTES, PRIVATE, PROJECT, WORKING
from moorline.memory.paths import RESERVED, id_at, is_memory_name, is_memory_path, is_visible_name
from moorline.storage import tables
from moorline.storage.database import Database

__all__ = ["RESERVED", "id_at", "is_memory_name", "is_memory_path"]


class Backend(Protocol):
    def version(self) -> str:
        """Cheap, and different once a document was added, replaced or removed."""

    def stamps(self) -> dict[str, int]:
        """For each id, a number of 40 bits that changes when its document does."""

    def stamp(self, id: str) -> int: ...
    def read(self, id: str) -> bytes | None: ...
    def write(self, id: str, text: str) -> None: ...
    def delete(self, id: str) -> None: ...


def shelves_of(workspace: Workspace) -> dict[str, Backend]:
    return {
        PROJECT: FolderBackend(workspace.root / MEMORY_FOLDER, within=workspace.root),
        PRIVATE: FolderBackend(workspace.state_dir / "private"),
        KNOWLEDGE: FolderBackend(workspace.home / "knowledge"),
        WORKING: TableBackend(workspace),
    }


class FolderBackend:
    """Links are not followed: one that arrives with a clone must not turn a user's other files into memory."""

    def __init__(self, folder: Path, *, within: Path | None = None) -> None:
        """A folder that is not `within` a repository is personal."""
        self.folder = folder
        self._within = within
        self._is_personal = within is None
        self.subfolders: list[str] = []

    def version(self) -> str:
        return " ".join(str(_stamp_at(f"{self.folder}/{name}")) for name in ("", *self.subfolders))

    def stamps(self) -> dict[str, int]:
        self.subfolders = []
        return self._stamps_in("") if self._is_inside(self.folder) else {}

    def _stamps_in(self, prefix: str) -> dict[str, int]:
        folder = f"{self.folder}/{prefix}"
        try:
            names = os.listdir(folder)
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except PermissionError:
            if self._is_personal:  # They are another user's.
                return {}
            raise
        stamps = {}
        for name in names:
            try:
                status = os.lstat(folder + name)
            except FileNotFoundError:
                continue
            if stat.S_ISREG(status.st_mode):
                if is_memory_name(name):
                    stamps[prefix + name[:-3]] = _stamp(status)
                    continue
                with suppress(OSError):
                    if is_leftover(folder + name):
                        os.unlink(folder + name)  # Else `git add` would commit half a file.
            elif stat.S_ISDIR(status.st_mode) and is_visible_name(name):
                self.subfolders.append(prefix + name)
                stamps |= self._stamps_in(f"{prefix}{name}/")
        return stamps

    def stamp(self, id: str) -> int:
        return _stamp_at(f"{self.folder}/{id}.md")

    def path(self, id: str) -> Path:
        return self.folder / f"{id}.md"

    def read(self, id: str) -> bytes | None:
        try:
            with open(f"{self.folder}/{id}.md", "rb", buffering=0, opener=_without_following) as file:
                return file.read(MAX_BYTES + 1 if os.fstat(file.fileno()).st_size > MAX_BYTES else -1)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except OSError as error:
            if (self._is_personal and isinstance(error, PermissionError)) or os.path.islink(self.path(id)):
                return None
            raise

    def write(self, id: str, text: str) -> None:
        if self._is_personal:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)  # A file's name says what is in it.
        write_atomically(self._writable_path(id), text, mode=0o600 if self._is_personal else None)

    def delete(self, id: str) -> None:
        self._writable_path(id).unlink(missing_ok=True)

    def _writable_path(self, id: str) -> Path:
        if not self._is_inside((path := self.path(id)).parent):
            raise Refused(f"{path.parent} leads outside the repository. Make it a plain folder.")
        return path

    def _is_inside(self, folder: Path) -> bool:
        return not self._within or Path(os.path.realpath(folder)).is_relative_to(self._within)


def _without_following(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0))


def _stamp(status: os.stat_result) -> int:
    # The change time catches an edit that kept the size and restored the modification time.
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)) >> 24


def _stamp_at(path: str) -> int:
    try:
        return _stamp(os.lstat(path))
    except OSError:
        return 0


class TableBackend:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @property
    def _state(self) -> Database:
        return self._workspace.database(tables.WORKING)

    def version(self) -> str:
        sql = "SELECT count(*) || ':' || total(serial) FROM working WHERE run IN ('', ?)"
        return str(self._state.value(sql, [self._workspace.run]))

    def stamps(self) -> dict[str, int]:
        sql = "SELECT id, digest FROM working WHERE run IN ('', ?)"
        return {id: int(hashed[:10], 16) for id, hashed in self._state.execute(sql, [self._workspace.run])}

    def stamp(self, id: str) -> int:
        return int((self._column("digest", id) or "0")[:10], 16)

    def read(self, id: str) -> bytes | None:
        document = self._column("document", id)
        return None if document is None else document.encode()

    def _column(self, name: str, id: str) -> str | None:
        sql = f"SELECT {name} FROM working WHERE id = ? AND run IN ('', ?)"
        value: str | None = self._state.value(sql, [id, self._workspace.run])
        return value

    def write(self, id: str, text: str) -> None:
        self._state.require_durable()
        row = [id, text, digest(text), self._workspace.run]
        self._state.execute("INSERT OR REPLACE INTO working VALUES (NULL, ?, ?, ?, ?)", row)

    def delete(self, id: str) -> None:
        self._state.require_durable()
        self._state.execute("DELETE FROM working WHERE id = ?", [id])
