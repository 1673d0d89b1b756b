"""Lists the working tree's files, and finds those that may hold a word without reading them all.

It only narrows a search: answers come from today's bytes.
"""

import json
import os
import posixpath
from collections.abc import Iterable, Sequence

from moorline.code.naming import is_test
from moorline.code.sources import WorkingTree, ignore_files, is_ignored, parents
from moorline.core.workspace import Workspace
from moorline.mentions.file_kinds import is_searched
from moorline.storage import tables
from moorline.storage.folder_watch import FolderWatch

MAX_SEARCHED_BYTES = 1_000_000
# Watches are a limited resource, which editors and build tools need too.
_MAX_WATCHED_FOLDERS = 4000
_FILES_PER_WRITE = 200
_WORD_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
_ONLY_WORDS = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256))


class FileIndex:
    """Outlives operations. In a server, the operating system tells it which files to look at again."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._watch = FolderWatch()
        self._tree: WorkingTree | None = None
        self._listing = FileListing([])
        # For tests and for other files: those whose words in the database may be out of date.
        self._unchecked: dict[bool, set[str]] = {}

    def listing(self, tree: WorkingTree) -> "FileListing":
        if tree is not self._tree:
            self._catch_up(tree)
            self._tree = tree
        return self._listing

    def candidates(self, tree: WorkingTree, word: str, *, tests: bool) -> list[str]:
        """Return paths that include each searched file with this word, in any case. They are tests, or else not."""
        searched = self.listing(tree).searched(tests=tests)
        unchecked = self._index(tree, self._unchecked.get(tests, searched))
        self._unchecked[tests] = unchecked
        parts = _words(word.encode(errors="replace"))
        if not parts:
            return sorted(searched)
        sql = (
            "SELECT path FROM word_files WHERE id IN (SELECT rowid FROM file_words WHERE file_words MATCH ?)"
        )
        query = " AND ".join(f'"{part}"' for part in parts.split())
        found = {path for (path,) in self._workspace.database(tables.FILE_WORDS).execute(sql, [query])}
        return sorted((found & searched) | unchecked)

    def _catch_up(self, tree: WorkingTree) -> None:
        root = f"{self._workspace.root}/"
        places = self._watch.take_edits()
        edited = {place.removeprefix(root) for place in places or ()}
        if places is None or any(self._changes_listing(tree, path) for path in edited):
            self._list_again(tree)
            return
        for tests, unchecked in self._unchecked.items():
            unchecked |= edited & self._listing.searched(tests=tests)

    def _changes_listing(self, tree: WorkingTree, path: str) -> bool:
        exists = os.path.lexists(f"{self._workspace.root}/{path}")
        if path.endswith(".gitignore") or path in self._listing.paths:
            return path.endswith(".gitignore") or not exists
        return exists and not is_ignored(path, ignore_files(path, tree.read))

    def _list_again(self, tree: WorkingTree) -> None:
        """List the files, and watch their folders. A folder counts as watched only if it was before the listing."""
        self._watch.restart()
        can_watch = self._watch.is_complete and self._workspace.is_git
        watched = self._listing.folders if can_watch else set()
        if 0 < len(watched) <= _MAX_WATCHED_FOLDERS:
            watched = watched | self._empty_folders()
        if len(watched) > _MAX_WATCHED_FOLDERS:
            watched = set()
        for folder in sorted(watched):
            self._watch.add(posixpath.join(self._workspace.root, folder, ""))
        # The tree may have made its own listing before the watches began.
        files = (WorkingTree(self._workspace) if watched else tree).files()
        if files != self._listing.files:
            self._listing = FileListing(files)
        if not watched or not self._listing.folders <= watched:
            self._watch.invalidate()
        self._unchecked = {}

    def _empty_folders(self) -> set[str]:
        """Return the folders that hold no listed file yet, and so would not be watched for one."""
        listed = self._workspace.git.ask("ls-files", "-z", "-o", "--directory", "--exclude-standard") or ""
        tree = WorkingTree(self._workspace)
        folders = [path.rstrip("/") for path in listed.split("\0") if path.endswith("/")]
        folders = [folder for folder in folders if not f"{folder}/".startswith(".moorline/")]
        for folder in folders:
            inner = (f"{folder}/{name}" for name, is_folder in tree.entries(folder).items() if is_folder)
            if len(folders) <= _MAX_WATCHED_FOLDERS:
                folders += [
                    path for path in inner if not is_ignored(f"{path}/", ignore_files(path, tree.read))
                ]
        return set(folders)

    def _index(self, tree: WorkingTree, paths: set[str]) -> set[str]:
        """Store the words of those files that have changed, and return any that could not be stored."""
        if not paths:
            return set()
        database = self._workspace.database(tables.FILE_WORDS)
        versions = {path: str(tree.version(path)) for path in paths if path.isprintable()}

        def outdated(among: Iterable[str]) -> list[str]:
            wanted = list(among)
            sql = "SELECT path, version FROM word_files WHERE path IN (SELECT value FROM json_each(?))"
            stored = dict(database.execute(sql, [json.dumps(wanted)]))
            return [path for path in wanted if stored.get(path) != versions[path]]

        changed = outdated(versions)
        sql = """INSERT INTO word_files (path, version, words) VALUES (?, ?, ?)
            ON CONFLICT (path) DO UPDATE SET version = excluded.version, words = excluded.words"""
        for start in range(0, len(changed), _FILES_PER_WRITE):
            batch = changed[start : start + _FILES_PER_WRITE]
            database.try_write(sql, [(path, versions[path], _words_of(tree, path)) for path in batch])
        return {*outdated(changed), *(paths - versions.keys())}


class FileListing:
    """The paths of one state of the repository, with tables that are built when first asked for."""

    def __init__(self, files: Sequence[str]) -> None:
        self.files = files
        self.paths = set(files)
        self._searched: dict[bool, set[str]] = {}
        self._by_name: dict[str, list[str]] = {}
        self._folders: set[str] = set()

    @property
    def folders(self) -> set[str]:
        if not self._folders:
            innermost = {path.rpartition("/")[0] for path in self.files}
            self._folders = innermost.union(*map(parents, innermost))
        return self._folders

    @property
    def by_name(self) -> dict[str, list[str]]:
        """Map the last part of each path to the files, and the folders with a final slash, that have it."""
        if not self._by_name:
            for path in (*self.files, *(f"{folder}/" for folder in sorted(self.folders) if folder)):
                self._by_name.setdefault(path.rstrip("/").rpartition("/")[2], []).append(path)
        return self._by_name

    def searched(self, *, tests: bool) -> set[str]:
        if not self._searched:
            self._searched = {True: set(), False: set()}
            for path in filter(is_searched, self.files):
                self._searched[is_test(path)].add(path)
        return self._searched[tests]


def _words_of(tree: WorkingTree, path: str) -> str:
    try:
        data = (tree.read(path) or b"") if tree.size(path) <= MAX_SEARCHED_BYTES else b""
    except PermissionError:
        return ""
    return "" if b"\0" in data else _words(data)


def _words(data: bytes) -> str:
    return b" ".join(set(data.translate(_ONLY_WORDS).split())).decode()
