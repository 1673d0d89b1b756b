"""Finds the source files that may define a name. It only narrows a search: answers come from today's bytes."""

import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from moorline.code.language import is_code
from moorline.code.snapshot import Snapshot
from moorline.code.sources import WorkingTree
from moorline.code.tree_watch import TreeWatch

# Up to this many names, searching every file's bytes for each is quicker than indexing every file.
_MAX_NAMES_SEARCHED = 12
# A view that searches must first read every file, which costs as much as searching for this many names.
_READING_COST = 6
# Listing a repository of more files costs more than a whole recall may, so its listing serves for a while,
# unless the folders are watched.
_MANY_FILES = 1000
_SECONDS_TRUSTED = 1.0


class _IndexedFile(NamedTuple):
    version: object
    words: tuple[str, ...]  # The parts of its symbols' dotted names.


class NameIndex:
    """The index is built once enough names have been asked for. It outlives views."""

    def __init__(self, watch: TreeWatch | None = None) -> None:
        """Pass a `watch` if the views are of the working tree."""
        self._watch = watch
        self._indexed_versions: Mapping[str, object] = {}
        self._search_cost = 0
        self._searched_source: object = None
        self._files: dict[str, _IndexedFile] = {}
        self._paths_by_word: dict[str, list[str]] = {}  # As sets they would take twice the room.
        self._indexed_source: object = None
        self._trusted_until = 0.0

    def candidates(self, snapshot: Snapshot, names: Collection[str]) -> list[str]:
        """Return paths that include every source file with a symbol whose name ends in one of `names`."""
        self._search_cost += len(names)
        if self._search_cost > _MAX_NAMES_SEARCHED:
            return self._look_up(snapshot, names)
        if self._searched_source is not snapshot.source:
            self._search_cost += _READING_COST
            self._searched_source = snapshot.source
        return _search_bytes(snapshot, names)

    def index_backlog(self, snapshot: Snapshot, limit: int) -> bool:
        """Index a few files, so that a later search need not. Return True if there are more."""
        if not self._refresh(snapshot, limit):
            return True
        self._search_cost += _MAX_NAMES_SEARCHED  # From now on every search uses the index.
        return False

    def _look_up(self, snapshot: Snapshot, names: Collection[str]) -> list[str]:
        if self._indexed_source is not snapshot.source and time.monotonic() >= self._trusted_until:
            self._refresh(snapshot)
        found: set[str] = set()
        for name in names:
            found |= set.intersection(*(set(self._paths_by_word.get(word, ())) for word in name.split(".")))
        return sorted(found)

    def _refresh(self, snapshot: Snapshot, limit: int | None = None) -> bool:
        """Read again each file that was written to since the last refresh. Return False if `limit` left some out."""
        source, listed = snapshot.source, snapshot.listed()
        if self._watch and isinstance(source, WorkingTree):
            versions = self._watch.versions(source, is_code)
            is_slow_to_list = not self._watch.is_watching and len(self._watch.files(source)) > _MANY_FILES
        else:  # The files of any other source never change.
            versions, is_slow_to_list = dict.fromkeys(filter(is_code, listed.files)), False
        if versions is not self._indexed_versions and not self._update(listed, versions, limit):
            return False
        self._indexed_source = source
        self._trusted_until = time.monotonic() + _SECONDS_TRUSTED if is_slow_to_list else 0.0
        return True

    def _update(self, listed: Snapshot, versions: Mapping[str, object], limit: int | None) -> bool:
        for path, indexed in list(self._files.items()):
            if path not in versions or versions[path] != indexed.version:
                for word in self._files.pop(path).words:
                    self._paths_by_word[word].remove(path)
        for path in list(versions.keys() - self._files.keys())[:limit]:
            file = listed.file(path)
            words = set(".".join(file.table.kinds).split(".")) if file else set()
            self._files[path] = _IndexedFile(versions[path], tuple(words))
            for word in words:
                self._paths_by_word.setdefault(word, []).append(path)
        if len(self._files) < len(versions):
            return False
        self._indexed_versions = versions
        return True


def _search_bytes(snapshot: Snapshot, names: Collection[str]) -> list[str]:
    last_parts = (name.rpartition(".")[2] for name in names)
    words = [part.encode(errors="replace") for part in last_parts if part]
    if not words:
        return []
    contents = ((path, snapshot.read(path) or b"") for path in filter(is_code, snapshot.files))
    return [path for path, content in contents if any(word in content for word in words)]
