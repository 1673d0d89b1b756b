"""Lists the working tree's files, and finds those that may hold a word without reading them all.

It only narrows a search: answers come from today's bytes.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from moorline.code.manifests import is_manifest
from moorline.code.naming import is_test
from moorline.code.sources import WorkingTree, folders_of
from moorline.code.tree_watch import TreeWatch
from moorline.core.workspace import Workspace
from moorline.mentions.file_kinds import is_searched
from moorline.mentions.tools import may_name_tools
from moorline.storage import tables

MAX_SEARCHED_BYTES = 1_000_000
_FILES_PER_WRITE = 200
_WORD_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
_ONLY_WORDS = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256))


class FileIndex:
    """Outlives operations."""

    def __init__(self, workspace: Workspace, watch: Callable[[], TreeWatch]) -> None:
        self._workspace = workspace
        self._watch = watch
        self._listing = FileListing([])
        # For tests and for other files: the file versions whose words are known to be in the database.
        self._stored: dict[bool, Mapping[str, object]] = {True: {}, False: {}}

    def listing(self, tree: WorkingTree) -> "FileListing":
        files = self._watch().files(tree)
        if files is not self._listing.files:
            self._listing = FileListing(files)
        return self._listing

    def candidates(self, tree: WorkingTree, word: str, *, tests: bool) -> list[str]:
        """Return paths that include each searched file with this word, in any case. They are tests, or else not."""
        searched = self._versions(tree, tests)
        missing = self._index(tree, tests)
        parts = _words(word.encode(errors="replace"))
        if not parts:
            return sorted(searched)
        sql = (
            "SELECT path FROM word_files WHERE id IN (SELECT rowid FROM file_words WHERE file_words MATCH ?)"
        )
        query = " AND ".join(f'"{part}"' for part in parts.split())
        found = {path for (path,) in self._workspace.database(tables.FILE_WORDS).execute(sql, [query])}
        return sorted((found & searched.keys()) | missing)

    def index_backlog(self, tree: WorkingTree, limit: int) -> bool:
        """Store the words of a few files, so that a later search need not. Return True if any were stored."""
        stored_before = sum(map(len, self._stored.values()))
        for tests in (False, True):
            self._index(tree, tests, limit)
        return sum(map(len, self._stored.values())) > stored_before

    def _versions(self, tree: WorkingTree, tests: bool) -> Mapping[str, object]:
        return self._watch().versions(tree, _is_searched_test if tests else _is_searched_source)

    def _index(self, tree: WorkingTree, tests: bool, limit: int | None = None) -> set[str]:
        """Store the words of the files that have changed, and return any that are still not stored."""
        versions, stored = self._versions(tree, tests), self._stored[tests]
        if versions is stored:
            return set()
        unchecked = [path for path in versions if path not in stored or stored[path] != versions[path]]
        storable = [path for path in unchecked if path.isprintable()]
        changed = self._outdated(storable, versions)
        database = self._workspace.database(tables.FILE_WORDS)
        sql = """INSERT INTO word_files (path, version, words) VALUES (?, ?, ?)
            ON CONFLICT (path) DO UPDATE SET version = excluded.version, words = excluded.words"""
        due = changed[:limit]
        for start in range(0, len(due), _FILES_PER_WRITE):
            batch = due[start : start + _FILES_PER_WRITE]
            database.try_write(sql, [(path, str(versions[path]), _words_of(tree, path)) for path in batch])
        missing = set(unchecked).difference(storable).union(self._outdated(changed, versions))
        self._stored[tests] = (
            {path: version for path, version in versions.items() if path not in missing}
            if missing
            else versions
        )
        return missing

    def _outdated(self, paths: list[str], versions: Mapping[str, object]) -> list[str]:
        sql = "SELECT path, version FROM word_files WHERE path IN (SELECT value FROM json_each(?))"
        stored = dict(self._workspace.database(tables.FILE_WORDS).execute(sql, [json.dumps(paths)]))
        return [path for path in paths if stored.get(path) != str(versions[path])]


class FileListing:
    """The paths of one state of the repository, with tables that are built when first asked for."""

    def __init__(self, files: Sequence[str]) -> None:
        self.files = files
        self.paths = set(files)
        self._searched: dict[bool, set[str]] = {}
        self._by_name: dict[str, list[str]] = {}

    @cached_property
    def folders(self) -> set[str]:
        return folders_of(self.files)

    @cached_property
    def tool_files(self) -> list[str]:
        """Return the files that may say which tools are used: manifests first, and then the shallowest."""
        paths = filter(may_name_tools, self.files)
        return sorted(paths, key=lambda path: (not is_manifest(path), path.count("/"), path))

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


def _is_searched_test(path: str) -> bool:
    return is_searched(path) and is_test(path)


def _is_searched_source(path: str) -> bool:
    return is_searched(path) and not is_test(path)


def _words_of(tree: WorkingTree, path: str) -> str:
    try:
        data = (tree.read(path) or b"") if tree.size(path) <= MAX_SEARCHED_BYTES else b""
    except PermissionError:
        return ""
    return "" if b"\0" in data else _words(data)


def _words(data: bytes) -> str:
    return b" ".join(set(data.translate(_ONLY_WORDS).split())).decode()
