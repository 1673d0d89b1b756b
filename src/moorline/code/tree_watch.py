"""Keeps the list of the working tree's files, and their file versions, from one operation to the next."""

import os
import posixpath
from collections.abc import Callable, Mapping, Sequence

from moorline.code.sources import WorkingTree, folders_of, ignore_files, is_ignored
from moorline.core.workspace import TEAM_FOLDER, Workspace
from moorline.storage import folder_watch
from moorline.storage.folder_watch import FolderWatch

# Watches are a limited resource, which editors and build tools need too.
_MAX_WATCHED_FOLDERS = 4000
# A program that has listed a large repository this often is no short command, and gains by watching it.
_LISTINGS_BEFORE_WATCHING = 3
_MANY_FILES = 1000

PathFilter = Callable[[str], bool]


class TreeWatch:
    """In a long-lived process, the operating system says which files to look at again. Otherwise all are looked at.

    Each method takes the operation's `WorkingTree`, and returns the same object for as long as nothing changes.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._watch = FolderWatch()
        self._tree: WorkingTree | None = None
        self._files: Sequence[str] = []
        self._listings = 0
        self._selected: dict[PathFilter, list[str]] = {}
        self._versions: dict[PathFilter, Mapping[str, object]] = {}
        self._paths: set[str] = set()  # Filled only while the folders are watched.

    @property
    def is_watching(self) -> bool:
        """True if the last operation could rely on the operating system, and the next one probably can."""
        return self._watch.is_complete

    def start(self) -> bool:
        """Begin to watch now, which otherwise takes two operations. Return True if that is possible here."""
        for _ in range(2):
            self._catch_up(WorkingTree(self._workspace))
        return self.is_watching

    def files(self, tree: WorkingTree) -> Sequence[str]:
        """Return the same paths as `tree.files()`."""
        self._catch_up(tree)
        return self._files

    def versions(self, tree: WorkingTree, wanted: PathFilter) -> Mapping[str, object]:
        """Map each wanted file to its `tree.version`. Pass the same function each time, since it is a key."""
        self._catch_up(tree)
        if wanted not in self._selected:
            self._selected[wanted] = list(filter(wanted, self._files))
        if wanted not in self._versions:
            self._versions[wanted] = {path: tree.version(path) for path in self._selected[wanted]}
        return self._versions[wanted]

    def _catch_up(self, tree: WorkingTree) -> None:
        if tree is self._tree:
            return
        try:
            self._take_edits(tree)
        except BaseException:
            self._watch.invalidate()  # The edits that were taken are lost.
            raise
        self._tree = tree

    def _take_edits(self, tree: WorkingTree) -> None:
        root = f"{self._workspace.root}/"
        places = self._watch.take_edits()
        edited = {place.removeprefix(root) for place in places or ()}
        if places is None or any(self._changes_listing(tree, path) for path in edited):
            self._list_again(tree)
            return
        for wanted, versions in self._versions.items():
            new_versions = {path: tree.version(path) for path in edited if path in versions}
            if new_versions:
                self._versions[wanted] = {**versions, **new_versions}

    def _changes_listing(self, tree: WorkingTree, path: str) -> bool:
        exists = os.path.lexists(f"{self._workspace.root}/{path}")
        if path.endswith(".gitignore") or path in self._paths:
            return path.endswith(".gitignore") or not exists
        return exists and not is_ignored(path, ignore_files(path, tree.read))

    def _list_again(self, tree: WorkingTree) -> None:
        """List the files, and watch their folders. A folder counts as watched only if it was before the listing."""
        if self._listings >= _LISTINGS_BEFORE_WATCHING and len(self._files) > _MANY_FILES:
            folder_watch.enable()
        self._listings += 1
        self._versions = {}
        self._watch.restart()
        watched = self._folders_to_watch() if self._watch.is_complete and self._workspace.is_git else set()
        for folder in sorted(watched):
            self._watch.add(posixpath.join(self._workspace.root, folder, ""))
        # The tree may have made its own listing before the watches began.
        files = (WorkingTree(self._workspace) if watched else tree).files()
        if files != self._files:
            self._files, self._selected = files, {}
        if watched and folders_of(files) <= watched:
            self._paths = set(files)
        else:
            self._watch.invalidate()

    def _folders_to_watch(self) -> set[str]:
        """Return the folders of the last listing and the empty ones, or none if they are too many."""
        folders = folders_of(self._files)
        if 0 < len(folders) <= _MAX_WATCHED_FOLDERS:
            folders |= self._empty_folders()
        return folders if len(folders) <= _MAX_WATCHED_FOLDERS else set()

    def _empty_folders(self) -> set[str]:
        """Return the folders that hold no listed file yet, and so would not be watched for one."""
        listed = self._workspace.git.ask("ls-files", "-z", "-o", "--directory", "--exclude-standard") or ""
        tree = WorkingTree(self._workspace)
        folders = [path.rstrip("/") for path in listed.split("\0") if path.endswith("/")]
        folders = [folder for folder in folders if not f"{folder}/".startswith(f"{TEAM_FOLDER}/")]
        for folder in folders:
            inner = (f"{folder}/{name}" for name, is_folder in tree.entries(folder).items() if is_folder)
            if len(folders) <= _MAX_WATCHED_FOLDERS:
                folders += [
                    path for path in inner if not is_ignored(f"{path}/", ignore_files(path, tree.read))
                ]
        return set(folders)
