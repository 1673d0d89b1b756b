"""Remembers the files in which every anchor was fresh, so that the end of a turn and the app need not check them again.

A file stays on the list while nothing changes that its comparisons were worked out from. That is told from file
versions, without reading anything. Recall and `check` never use the list: they compare contents.
"""

import json
import os
import stat
from collections.abc import Callable
from typing import NamedTuple

from moorline.code.git_objects import may_be_sparse
from moorline.code.source_file import REVISION
from moorline.core.workspace import Workspace
from moorline.memory._index import MemoryIndex
from moorline.memory.verdicts import MENTIONED, Verifier, by_file
from moorline.storage import tables
from moorline.storage.file_tracker import file_version


class _Record(NamedTuple):
    rules: str  # How the code was compared.
    last_row: int  # Memories in later rows were saved or changed since.
    dependencies: list[str]
    versions: list[str]  # One for each dependency.
    files: dict[str, list[int]]  # The positions of each fresh file's dependencies.


class FreshFiles:
    """Use an instance for one operation on the working tree."""

    def __init__(
        self,
        workspace: Workspace,
        index: MemoryIndex,
        verifier: Verifier,
        new_verifier: Callable[[], Verifier],
    ) -> None:
        self._workspace = workspace
        self._index = index
        self._verifier = verifier
        self._new_verifier = new_verifier
        self._database = workspace.database(tables.FRESH_FILES)
        self._rules = json.dumps([REVISION, verifier.view.roots])
        self._versions: dict[str, str] = {}

    def possibly_changed(self, is_interrupted: Callable[[], bool] = lambda: False) -> set[int]:
        """Return what `Verifier.possibly_changed` would for all anchors, and bring the list up to date.

        Once `is_interrupted` says so, the remaining files stay off the list, and the result lacks their rows.
        """
        last_row = self._index.last_row()
        fresh = self._still_fresh()
        paths = self._index.anchored_files().difference(fresh)
        anchors = [anchor for anchor in self._index.anchors_in(paths) if anchor.fingerprint != MENTIONED]
        rows = set[int]()
        found_fresh = {}
        for in_file in by_file(anchors):
            if is_interrupted():
                break
            changed = self._verifier.possibly_changed_in_file(in_file)
            dependencies = self._verifier.view.take_dependencies()
            rows |= changed
            if not changed:
                found_fresh[in_file[0].path] = dependencies
        self._verifier.view.save_all()
        if found_fresh:
            self._save(last_row, fresh | self._confirmed(found_fresh))
        return rows

    def _still_fresh(self) -> dict[str, set[str]]:
        """Return the listed files that nothing has changed for, each with its dependencies."""
        stored = self._database.value("SELECT record FROM fresh_files")
        record = _Record(*json.loads(stored)) if stored else None
        # A sparse checkout reads some files from git, and those have no file version.
        if not record or record.rules != self._rules or may_be_sparse(self._workspace.git_dir):
            return {}
        self._versions = {dependency: self._version(dependency) for dependency in record.dependencies}
        changed = {
            position
            for position, dependency in enumerate(record.dependencies)
            if self._versions[dependency] != record.versions[position]
        }
        with_new_anchors = self._index.anchored_files(after_row=record.last_row)
        return {
            path: {record.dependencies[position] for position in positions}
            for path, positions in record.files.items()
            if path not in with_new_anchors and changed.isdisjoint(positions)
        }

    def _confirmed(self, files: dict[str, set[str]]) -> dict[str, set[str]]:
        """Take the versions of new dependencies, and leave out each file for which one has just changed.

        A version only vouches for what is read after it, so these dependencies are read a second time.
        """
        new = set[str]().union(*files.values()).difference(self._versions)
        self._versions |= {dependency: self._version(dependency) for dependency in new}
        first, second = self._verifier.view, self._new_verifier().view
        changed = {each for each in new if first.dependency_hash(each) != second.dependency_hash(each)}
        return {
            path: dependencies for path, dependencies in files.items() if changed.isdisjoint(dependencies)
        }

    def _version(self, dependency: str) -> str:
        """Return a text that differs whenever the dependency does, and perhaps at other times too."""
        aspect, _, path = dependency.partition(" ")
        place = f"{self._workspace.root}/{path}"
        if aspect == "kind":
            return _kind_of(place)
        if aspect in ("content", "files", "folders"):
            return file_version(place)
        return os.urandom(8).hex()  # Only git can tell.

    def _save(self, last_row: int, files: dict[str, set[str]]) -> None:
        dependencies = list(set[str]().union(*files.values()))
        positions = {dependency: position for position, dependency in enumerate(dependencies)}
        record = _Record(
            self._rules,
            last_row,
            dependencies,
            versions=[self._versions[dependency] for dependency in dependencies],
            files={path: [positions[each] for each in own] for path, own in files.items()},
        )
        self._database.try_write("INSERT OR REPLACE INTO fresh_files VALUES (1, ?)", [[json.dumps(record)]])


def _kind_of(place: str) -> str:
    try:
        mode = os.lstat(place).st_mode
    except (OSError, ValueError):
        return ""
    return f"link to {file_version(place)}" if stat.S_ISLNK(mode) else str(stat.S_IFMT(mode))
