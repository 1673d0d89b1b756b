"""A backend keeps one tier's documents: a folder of files or, for working memory, a table."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol
from zlib import crc32

from moorline.base.errors import Refused
from moorline.base.files import digest, is_leftover, write_atomically
from moorline.base.git import GitFailed
from moorline.code.git_objects import BlobReader, GitEntry, entries_outside_cone, may_be_sparse
from moorline.core.workspace import MEMORY_FOLDER, Workspace
from moorline.memory import verification_records
from moorline.memory.model import KNOWLEDGE, MAX_BYTES, PRIVATE, PROJECT, WORKING
from moorline.memory.paths import (
    RECORDS_FOLDER,
    RECORDS_SUBFOLDER,
    id_at,
    is_memory_name,
    is_memory_path,
    is_plain_path,
    is_visible_name,
    project_path,
)
from moorline.storage import tables
from moorline.storage.database import Database
from moorline.storage.file_tracker import as_settled, file_version, has_changed, is_settled
from moorline.storage.folder_watch import FolderWatch


class TierVersion(NamedTuple):
    """A cheap summary of a backend, which shows whether a document was added, replaced or removed."""

    value: str
    subfolders: tuple[str, ...] = ()  # The folders that `value` covers, besides the top one.

    def settled(self) -> "TierVersion":
        """Return the version to record after Moorline's own write.

        A folder that was just written never equals its own version, so every write would cost a full scan.
        A file that another program adds within the same clock tick waits for the next scan instead.
        """
        return self._replace(value="\n".join(map(as_settled, self.value.split("\n"))))


class TierScan(NamedTuple):
    version: TierVersion
    documents: dict[str, int]  # The version of each document, by id.


class Backend(Protocol):
    def version(self, subfolders: tuple[str, ...]) -> TierVersion:
        """Return the current version, given the subfolders that the last scan found."""

    def has_changed(self, since: TierVersion) -> bool:
        """Return True if a document was added, replaced or removed. An edit in place can go unnoticed."""

    def scan(self, *, thorough: bool = False) -> TierScan:
        """Return the version of every document. With `thorough`, rely on nothing from an earlier scan."""

    def document_version(self, id: str) -> int:
        """Return a number that changes when the document does."""

    def require_writable(self, id: str) -> None:
        """Refuse a document that could be neither written nor deleted."""

    def read(self, id: str) -> bytes | None: ...
    def write(self, id: str, text: str, *, is_verification: bool = False) -> None: ...
    def delete(self, id: str) -> None: ...


def backends_of(workspace: Workspace) -> dict[str, Backend]:
    """Return the backend of each tier."""
    return {
        PROJECT: ProjectBackend(workspace),
        PRIVATE: FolderBackend(workspace.state_dir / "private"),
        KNOWLEDGE: FolderBackend(workspace.home / "knowledge"),
        WORKING: TableBackend(workspace),
    }


class FolderBackend:
    """Keeps each document in a Markdown file.

    Symbolic links are not followed: one that arrives with a clone must not turn a user's files into memory.
    """

    def __init__(self, folder: Path, *, repository: Path | None = None) -> None:
        """A folder that belongs to no `repository` is personal, and only its owner may read it."""
        self._folder = folder
        self._repository = repository
        self._is_personal = repository is None
        self._top = f"{folder}/"
        # The result of the last scan, and the files whose versions will change without an edit.
        self._documents: dict[str, int] = {}
        self._subfolders: tuple[str, ...] = ()
        self._unsettled: set[str] = set()
        self._watch = FolderWatch()

    def version(self, subfolders: tuple[str, ...]) -> TierVersion:
        return TierVersion("\n".join(map(file_version, self._watched(subfolders))), subfolders)

    def has_changed(self, since: TierVersion) -> bool:
        paths, versions = self._watched(since.subfolders), since.value.split("\n")
        return len(paths) != len(versions) or any(map(has_changed, paths, versions))

    def _watched(self, subfolders: tuple[str, ...]) -> list[str]:
        """Return the paths whose file versions make up the tier's version."""
        return [f"{self._folder}/{name}" for name in ("", *subfolders)]

    def scan(self, *, thorough: bool = False) -> TierScan:
        if not self._is_in_repository(self._folder):
            return TierScan(self.version(()), {})
        try:
            return (None if thorough else self._scan_edited_files()) or self._scan_all_files()
        except BaseException:
            self._watch.invalidate()
            raise

    def _scan_edited_files(self) -> TierScan | None:
        """Bring the last scan up to date, if the operating system can say which files were edited since."""
        version = self.version(self._subfolders)
        edited = self._watch.take_edits()
        if edited is None:
            return None
        paths, self._unsettled = edited | self._unsettled, set()
        for path in paths:
            prefix, separator, name = path.removeprefix(self._top).rpartition("/")
            if is_memory_name(name):
                self._documents.pop(prefix + separator + name.removesuffix(".md"), None)
                self._look_at(prefix + separator, name)
        return TierScan(version, self._documents)

    def _scan_all_files(self) -> TierScan:
        self._watch.restart()
        self._documents, self._unsettled = {}, set()
        folder_versions = []
        prefixes = [""]
        for prefix in prefixes:  # The list grows as subfolders are found.
            folder = self._top + prefix
            # These come before the listing, so that a file which is added meanwhile is found next time.
            self._watch.add(folder)
            folder_versions.append(file_version(folder))
            for name in self._names_in(folder):
                if self._look_at(prefix, name) and is_visible_name(name):
                    prefixes.append(f"{prefix}{name}/")
        self._subfolders = tuple(prefixes[1:])
        return TierScan(TierVersion("\n".join(folder_versions), self._subfolders), self._documents)

    def _look_at(self, prefix: str, name: str) -> bool:
        """Note an entry's version if it is a document. Return True if it is a folder."""
        path = self._top + prefix + name
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            return False
        if stat.S_ISREG(status.st_mode):
            if is_memory_name(name):
                version = file_version(path, status)
                self._documents[prefix + name.removesuffix(".md")] = _as_number(version)
                if not is_settled(version):
                    self._unsettled.add(path)
            else:
                _remove_if_leftover(path)
        return stat.S_ISDIR(status.st_mode)

    def _names_in(self, folder: str) -> list[str]:
        try:
            return os.listdir(folder)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except PermissionError:
            if self._is_personal:  # The folder is another user's.
                return []
            raise

    def document_version(self, id: str) -> int:
        path = f"{self._folder}/{id}.md"
        try:
            return _as_number(file_version(path, os.lstat(path)))
        except OSError:
            return 0

    def path(self, id: str) -> Path:
        return self._folder / f"{id}.md"

    def read(self, id: str) -> bytes | None:
        return self._read_file(f"{id}.md")

    def _read_file(self, name: str) -> bytes | None:
        """Return a file's bytes, or None if there is none. An oversize file is cut just past the limit."""
        path = self._top + name
        try:
            with open(path, "rb", buffering=0, opener=_open_without_following) as file:
                return file.read(MAX_BYTES + 1 if os.fstat(file.fileno()).st_size > MAX_BYTES else -1)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except OSError as error:
            if (self._is_personal and isinstance(error, PermissionError)) or os.path.islink(path):
                return None
            raise

    def write(self, id: str, text: str, *, is_verification: bool = False) -> None:
        self.require_writable(id)
        if self._is_personal:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)  # A file's name says what is in it.
        write_atomically(self.path(id), text, mode=0o600 if self._is_personal else None)

    def delete(self, id: str) -> None:
        self.require_writable(id)
        self.path(id).unlink(missing_ok=True)

    def require_writable(self, id: str) -> None:
        path = self.path(id)
        if not self._is_in_repository(path.parent):
            raise Refused(f"{path.parent} leads outside the repository. Make it a plain folder.")

    def _is_in_repository(self, folder: Path) -> bool:
        """Return False if a link takes this folder out of the repository. A personal one may be anywhere."""
        return not self._repository or Path(os.path.realpath(folder)).is_relative_to(self._repository)


class ProjectBackend(FolderBackend):
    """The team's memory folder, where a document is a file together with its verification records.

    Files that a sparse checkout leaves off the disk are read from git.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.root / MEMORY_FOLDER, repository=workspace.root)
        self._workspace = workspace
        self._git_index = f"{workspace.git_dir}/index"
        self._listed_version = ""
        self._listed: dict[str, GitEntry] = {}
        self._listed_records: dict[str, GitEntry] = {}
        self._blobs = BlobReader(workspace.git)
        self._records_folder = self._top + RECORDS_SUBFOLDER
        self._records: tuple[str, dict[str, list[str]]] = (
            "",
            {},
        )  # The folder's version, and its names by id.

    def version(self, subfolders: tuple[str, ...]) -> TierVersion:
        # The first verification makes the records' folder, which no scan has seen yet.
        if f"{RECORDS_SUBFOLDER}/" not in subfolders and os.path.isdir(self._records_folder):
            subfolders = (*subfolders, f"{RECORDS_SUBFOLDER}/")
        return super().version(subfolders)

    def _watched(self, subfolders: tuple[str, ...]) -> list[str]:
        git_index = [self._git_index] if may_be_sparse(self._workspace.git_dir) else []
        return [*git_index, *super()._watched(subfolders)]

    def scan(self, *, thorough: bool = False) -> TierScan:
        found = self._scan_files(thorough)
        with_records = {
            id: _with_records(found.documents[id], names)
            for id, names in self._record_names().items()
            if id in found.documents
        }
        return found._replace(documents=found.documents | with_records) if with_records else found

    def _scan_files(self, thorough: bool) -> TierScan:
        if not may_be_sparse(self._workspace.git_dir):
            return super().scan(thorough=thorough)
        left_out = {id: _as_number(entry.object_id) for id, entry in self._left_out().items()}
        on_disk = super().scan(thorough=True)  # Only a full scan leaves git's index out of the version.
        version = on_disk.version._replace(value=f"{self._listed_version}\n{on_disk.version.value}")
        return TierScan(version, left_out | on_disk.documents)

    def document_version(self, id: str) -> int:
        version = super().document_version(id)
        entry = None if version else self._left_out().get(id)
        version = _as_number(entry.object_id) if entry else version
        return _with_records(version, self._record_names().get(id, []))

    def read(self, id: str) -> bytes | None:
        data = super().read(id)
        entry = self._left_out().get(id) if data is None else None
        data = self._blobs.read(entry, project_path(id)) if entry else data
        if data is None:
            return None
        records = [self._read_record(name) or b"" for name in self._record_names().get(id, [])]
        return verification_records.combined(data, records)

    def write(self, id: str, text: str, *, is_verification: bool = False) -> None:
        self.require_writable(id)
        is_merged_by_git = self._workspace.is_git
        verification_records.save(
            self._folder, id, text, is_verification=is_verification and is_merged_by_git
        )

    def delete(self, id: str) -> None:
        super().delete(id)
        verification_records.delete_records(self._folder, id)

    def _record_names(self) -> dict[str, list[str]]:
        """Return the names of each memory's records. A record is never edited, so its name is its version."""
        self._left_out()
        version = file_version(self._records_folder) + self._listed_version
        if version != self._records[0]:
            names = {*verification_records.names_on_disk(self._folder), *self._listed_records}
            self._records = (version, verification_records.names_by_id(names))
        return self._records[1]

    def _read_record(self, name: str) -> bytes | None:
        data = self._read_file(f"{RECORDS_SUBFOLDER}/{name}")
        entry = self._listed_records.get(name) if data is None else None
        return self._blobs.read(entry, f"{RECORDS_FOLDER}/{name}") if entry else data

    def require_writable(self, id: str) -> None:
        super().require_writable(id)
        if not os.path.lexists(self.path(id)) and id in self._left_out():
            raise Refused(
                "This sparse checkout leaves that memory's file out, so it cannot be changed. "
                "Run `git sparse-checkout add .moorline` first."
            )

    def _left_out(self) -> dict[str, GitEntry]:
        """Return the memories that only git holds, by id. Git is asked again whenever its index has changed."""
        if not may_be_sparse(self._workspace.git_dir):
            return {}
        version = file_version(self._git_index)
        if version != self._listed_version:
            try:
                entries = entries_outside_cone(self._workspace.git, MEMORY_FOLDER)
            except GitFailed:  # git is not installed, or refuses a repository that another user owns.
                entries = {}
            self._listed = {
                id_at(path): entry
                for path, entry in entries.items()
                if is_memory_path(path) and is_plain_path(id_at(path)) and not entry.is_link
            }
            self._listed_records = {
                path.removeprefix(f"{RECORDS_FOLDER}/"): entry
                for path, entry in entries.items()
                if path.startswith(f"{RECORDS_FOLDER}/") and not entry.is_link
            }
            self._listed_version = version
        return self._listed


def _with_records(version: int, record_names: list[str]) -> int:
    return _as_number(f"{version} {record_names}") if version and record_names else version


def _open_without_following(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0))


def _remove_if_leftover(path: str) -> None:
    """Delete the temporary file of a write that was killed, which `git add` would otherwise commit."""
    with suppress(OSError):
        if is_leftover(path):
            os.unlink(path)


def _as_number(version: str) -> int:
    """Shorten a version to a number, so that the index can compare a whole tier by one sum."""
    return crc32(version.encode())


class TableBackend:
    """Keeps working memory in `state.db`. A run sees its own rows, and those that belong to no run."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @property
    def _state(self) -> Database:
        return self._workspace.database(tables.WORKING)

    def version(self, subfolders: tuple[str, ...] = ()) -> TierVersion:
        # Each write takes a new serial number.
        sql = "SELECT count(*) || ':' || total(serial) FROM working WHERE run IN ('', ?)"
        return TierVersion(str(self._state.value(sql, [self._workspace.run])))

    def has_changed(self, since: TierVersion) -> bool:
        return self.version() != since

    def scan(self, *, thorough: bool = False) -> TierScan:
        version = self.version()
        rows = self._state.execute(
            "SELECT id, digest FROM working WHERE run IN ('', ?)", [self._workspace.run]
        )
        return TierScan(version, {id: _as_number(hashed) for id, hashed in rows})

    def document_version(self, id: str) -> int:
        return _as_number(self._column("digest", id) or "")

    def read(self, id: str) -> bytes | None:
        document = self._column("document", id)
        return None if document is None else document.encode()

    def _column(self, name: str, id: str) -> str | None:
        sql = f"SELECT {name} FROM working WHERE id = ? AND run IN ('', ?)"
        value: str | None = self._state.value(sql, [id, self._workspace.run])
        return value

    def require_writable(self, id: str) -> None:
        self._state.require_durable()

    def write(self, id: str, text: str, *, is_verification: bool = False) -> None:
        self.require_writable(id)
        row = [id, text, digest(text), self._workspace.run]
        self._state.execute("INSERT OR REPLACE INTO working VALUES (NULL, ?, ?, ?, ?)", row)

    def delete(self, id: str) -> None:
        self.require_writable(id)
        self._state.execute("DELETE FROM working WHERE id = ?", [id])
