"""The sources of code: the working tree, the staged files, a commit, or content not yet written.

A source lives for one operation: it may remember which files and folders there are.
"""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from moorline.base.files import read_bytes
from moorline.base.git import Git, GitFailed
from moorline.base.library_answers import from_library
from moorline.code.git_objects import (
    BlobReader,
    GitEntry,
    commit_entries,
    entries_outside_cone,
    objects_not_fetched,
    staged_entries,
)
from moorline.core.workspace import MEMORY_FOLDER, Workspace
from moorline.storage.file_tracker import file_version

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_MEMORIES = f"{MEMORY_FOLDER}/"
_MAX_FOLDER_DEPTH = 100
_MAX_ARGUMENTS = 100  # Windows limits the length of a command.
# Left out of a folder that has no git to say what is ignored.
_NEVER_SOURCE = ("node_modules/", "__pycache__/", ".venv/", "venv/", ".tox/", ".*_cache/", ".git", ".hg/")


class Source(Protocol):
    def read(self, path: str) -> bytes | None:
        """Return None if the repository has no such file."""

    def files(self) -> list[str]:
        """List in order every file that git tracks or would offer to add, except memories."""

    def is_folder(self, path: str) -> bool: ...

    def entries(self, folder: str) -> Mapping[str, bool]:
        """Map each name in one folder to True if it is a folder."""

    def ignores(self, path: str) -> bool:
        """Return True if a `.gitignore` keeps the file out of other clones."""

    def real_path(self, path: str) -> str | None:
        """Return the path that this one leads to through links, or None if that is outside the repository."""


def parents(path: str) -> Iterator[str]:
    """Yield the folders above a path, nearest first. The last is the root, ""."""
    while path:
        path = path.rpartition("/")[0]
        yield path


def folders_of(paths: Iterable[str]) -> set[str]:
    """Return every folder above one of these files."""
    folders: set[str] = set()
    level = {path.rpartition("/")[0] for path in paths}
    while level:
        folders |= level
        level = {folder.rpartition("/")[0] for folder in level} - folders
    return folders


def ignore_files(path: str, read: Callable[[str], bytes | None]) -> list[tuple[str, bytes]]:
    """List each folder above a file that has a `.gitignore`, nearest first, with its content."""
    found = ((folder, read(f"{folder}/.gitignore" if folder else ".gitignore")) for folder in parents(path))
    return [(folder, content) for folder, content in found if content]


def is_ignored(path: str, rules: Iterable[tuple[str, bytes]]) -> bool:
    """Return True if the `rules` that `ignore_files` found exclude the path."""
    decisions = (_excludes(data, path[len(folder) :].lstrip("/")) for folder, data in rules)
    return next((decision for decision in decisions if decision is not None), False)


@from_library("pathspec")
def _excludes(ignore_file: bytes, path: str) -> bool | None:
    """Return None if no line of this `.gitignore` names the path."""
    return _ignore_rules(ignore_file).check_file(path).include


@lru_cache(maxsize=64)
def _ignore_rules(content: bytes, *defaults: str) -> "GitIgnoreSpec":
    """Read a `.gitignore` as git does. `PathPatterns` would expand its braces and refuse a bad line."""
    from pathspec import GitIgnoreSpec  # Slow to import, and many hooks never ask what is ignored.

    patterns: list[Any] = []
    for line in (*defaults, *content.decode("utf-8-sig", errors="replace").splitlines()):
        with suppress(ValueError):  # git passes over a pattern that it cannot understand.
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


def folder_tree(paths: Iterable[str]) -> dict[str, dict[str, bool]]:
    """Build `Source.entries` for every folder that holds one of `paths`."""
    tree: dict[str, dict[str, bool]] = {"": {}}
    for path in paths:
        folder, _, name = path.rpartition("/")
        is_folder = False
        while folder not in tree:
            tree[folder] = {name: is_folder}
            folder, _, name = folder.rpartition("/")
            is_folder = True
        tree[folder][name] = is_folder
    return tree


class _OnDisk(NamedTuple):
    place: str
    status: os.stat_result


class WorkingTree:
    """The files on disk. Those that a sparse checkout leaves out are read from git."""

    def __init__(self, workspace: Workspace, untracked: Callable[[], list[str]] | None = None) -> None:
        """Pass `untracked` if the operation lists those files anyway, so that git walks the folders once."""
        self._workspace = workspace
        self._untracked = untracked
        self._folders: dict[str, str | None] = {"": str(workspace.root)}
        self._blobs = BlobReader(workspace.git)

    def _inside(self, path: str) -> str | None:
        """Follow links to a place on disk. Returns None outside the repository, or in git's own folder."""
        relative = self._workspace.relative(path)
        if relative is None or ".git" in relative.lower().split("/"):
            return None
        return str(self._workspace.root / relative)

    def _locate(self, path: str) -> _OnDisk | None:
        """Find a path on disk. Folders are remembered, since resolving each whole path costs most of a read."""
        folder, _, name = path.rpartition("/")
        if folder not in self._folders:
            found = self._locate(folder) if folder.count("/") < _MAX_FOLDER_DEPTH else None
            self._folders[folder] = found.place if found else None
        if path.startswith("/") or (above := self._folders[folder]) is None:
            return None
        try:
            place: str | None = f"{above}/{name}"
            status = os.lstat(f"{above}/{name}")
            # Windows has further ways to lead elsewhere: junctions, drives and backslashes.
            if stat.S_ISLNK(status.st_mode) or name.lower() in ("..", ".git") or os.name == "nt":
                place = self._inside(path)
                status = os.stat(place) if place else status
        except PermissionError:
            raise
        except (OSError, ValueError):  # No such file, or a name that no file can have.
            return None
        return _OnDisk(place, status) if place else None

    @cached_property
    def outside_cone(self) -> Mapping[str, GitEntry]:
        """Return the tracked files that a sparse checkout leaves off the disk. In any other, this starts no
        process.
        """
        git_dir = self._workspace.git_dir
        if not git_dir or not (git_dir / "info" / "sparse-checkout").exists():
            return {}
        try:
            return entries_outside_cone(self._workspace.git)
        except GitFailed:  # git is not installed, or refuses a repository that another user owns.
            return {}

    @cached_property
    def _tree_outside_cone(self) -> dict[str, dict[str, bool]]:
        return folder_tree(self.outside_cone)

    def read(self, path: str) -> bytes | None:
        found = self._locate(path)
        if not found and path in self.outside_cone:
            *_, path = self._blobs.follow_links(self.outside_cone, path)
            entry = self.outside_cone.get(path)
            if entry:
                return None if entry.is_link else self._blobs.read(entry, path)
            found = self._locate(path)
        return read_bytes(found.place) if found and stat.S_ISREG(found.status.st_mode) else None

    def size(self, path: str) -> int:
        """Return the size of a file on disk, or 0 if it is not there."""
        found = self._locate(path)
        return found.status.st_size if found else 0

    def version(self, path: str) -> object:
        """Return a value that differs once the file is written to. A memory's verdict never rests on it."""
        return file_version(f"{self._folders['']}/{path}") or self.outside_cone.get(path)

    def is_folder(self, path: str) -> bool:
        path = path.rstrip("/")
        found = self._locate(path)
        return stat.S_ISDIR(found.status.st_mode) if found else path in self._tree_outside_cone

    def entries(self, folder: str) -> Mapping[str, bool]:
        names = dict(self._tree_outside_cone.get(folder, {}))
        # Resolvers ask about folders that are not ours to read, such as a container's volume.
        with suppress(OSError):
            found = self._locate(folder)
            if found and stat.S_ISDIR(found.status.st_mode):
                with os.scandir(found.place) as entries:
                    names.update((entry.name, entry.is_dir()) for entry in entries)
        return names

    def files(self) -> list[str]:
        return self._files

    def take_listing(self, files: Sequence[str]) -> None:
        """Have `files` return these paths, for a caller that knows them from a `TreeWatch`."""
        self._files = list(files)

    @cached_property
    def _files(self) -> list[str]:
        if not self._workspace.is_git:
            return sorted(self._walk())
        try:
            listed = self._listed_by_git()
        except GitFailed:  # git is not installed, or refuses a repository that another user owns.
            return sorted(self._walk())
        paths = [
            path
            for path in dict.fromkeys(listed)
            if not path.endswith("/") and not path.startswith(_MEMORIES)
        ]
        if ".gitmodules" in paths:
            paths = [path for path in paths if not self.is_folder(path)]
        # Some are deleted. git could say which, but would look at every memory.
        root = f"{self._workspace.root}/"
        fetched = self._fetched_outside_cone()
        # Git's list is nearly in order, which makes sorting it quick.
        return sorted(
            path
            for path in paths
            if os.access(root + path, os.F_OK) or os.path.islink(root + path) or path in fetched
        )

    def _listed_by_git(self) -> list[str]:
        git = self._workspace.git
        if self._untracked:
            return git.paths("ls-files") + self._untracked()
        return git.paths("ls-files", "-co", "--exclude-standard", f"-x/{_MEMORIES}")

    def _fetched_outside_cone(self) -> set[str]:
        """Leave out what a partial clone lacks, so that a search of all files never downloads them all."""
        if not self.outside_cone:
            return set()
        missing = objects_not_fetched(self._workspace.git)
        return {path for path, entry in self.outside_cone.items() if entry.object_id not in missing}

    def ignores(self, path: str) -> bool:
        return is_ignored(path, ignore_files(path, self.read)) and not self.is_tracked(path)

    def real_path(self, path: str) -> str | None:
        if path in self.outside_cone and not self._locate(path):
            *_, path = self._blobs.follow_links(self.outside_cone, path)
        return self._workspace.relative(path)

    def is_tracked(self, path: str) -> bool:
        """Return True if the file is in git's index. git is asked once for all paths."""
        return path in self._tracked

    @cached_property
    def _tracked(self) -> frozenset[str]:
        try:
            return frozenset(self._workspace.git.paths("ls-files") if self._workspace.is_git else ())
        except GitFailed:
            return frozenset()

    def _walk(self) -> Iterator[str]:
        ignored = _ignore_rules(self.read(".gitignore") or b"", *_NEVER_SOURCE, f"/{_MEMORIES}")
        for place, folders, names in os.walk(self._workspace.root):
            folder = os.path.relpath(place, self._workspace.root).replace(os.sep, "/")
            prefix = "" if folder == "." else f"{folder}/"
            folders[:] = [name for name in folders if not ignored.match_file(f"{prefix}{name}/")]
            yield from (prefix + name for name in names if not ignored.match_file(prefix + name))


class _Stored:
    """Files in git's object store."""

    def __init__(self, workspace: Workspace, blobs: BlobReader | None = None) -> None:
        self._workspace = workspace
        self._blobs = blobs or BlobReader(workspace.git)
        self._pinned: dict[str, _Submodule | None] = {}

    def _list(self) -> dict[str, GitEntry]:
        raise NotImplementedError

    @cached_property
    def _objects(self) -> dict[str, GitEntry]:
        return self._list()

    @cached_property
    def _tree(self) -> dict[str, dict[str, bool]]:
        return folder_tree([*self._file_paths(), *self._submodules])

    @cached_property
    def _submodules(self) -> tuple[str, ...]:
        return tuple(f"{path}/" for path, entry in self._objects.items() if entry.is_submodule)

    def _checkout(self, path: str) -> Source | None:
        """Return the source for a path in a submodule, whose files are not in this object store.

        That is the submodule's pinned commit or, if this clone lacks it, whatever is checked out.
        """
        folder = self._submodule_around(path)
        return (self._submodule(folder) or WorkingTree(self._workspace)) if folder else None

    def _submodule_around(self, path: str) -> str:
        return next((folder for folder in self._submodules if f"{path}/".startswith(folder)), "")

    def _submodule(self, folder: str) -> "_Submodule | None":
        if folder not in self._pinned:
            commit = self._objects[folder.rstrip("/")].object_id
            git = Git(self._workspace.root / folder)
            is_here = (git.folder / ".git").exists() and git.ask("cat-file", "-t", commit) == "commit"
            self._pinned[folder] = _Submodule(self._workspace, git, folder, commit) if is_here else None
        return self._pinned[folder]

    def lacks_submodule_of(self, path: str) -> bool:
        """Return True if a path is in a submodule whose pinned commit is not in this clone."""
        folder = self._submodule_around(path)
        return bool(folder) and self._submodule(folder) is None

    def real_path(self, path: str) -> str | None:
        real = ""
        for name in path.split("/"):
            *_, real = self._blobs.follow_links(self._objects, f"{real}/{name}" if real else name)
        return None if real.startswith(("../", "/")) else real

    def files(self) -> list[str]:
        return sorted(path for path in self._file_paths() if not path.startswith(_MEMORIES))

    def _file_paths(self) -> Iterator[str]:
        return (path for path, entry in self._objects.items() if not entry.is_submodule)

    def is_folder(self, path: str) -> bool:
        checkout = self._checkout(path)
        return checkout.is_folder(path) if checkout else path.rstrip("/") in self._tree

    def entries(self, folder: str) -> Mapping[str, bool]:
        checkout = self._checkout(folder)
        return checkout.entries(folder) if checkout else self._tree.get(folder, {})

    def ignores(self, path: str) -> bool:
        return False

    def read(self, path: str) -> bytes | None:
        *_, path = self._blobs.follow_links(self._objects, path)
        if checkout := self._checkout(path):
            return checkout.read(path)
        entry = self._objects.get(path)
        return self._blobs.read(entry, path) if entry and not entry.is_link else None


class _Submodule(_Stored):
    """A commit of a submodule. Its paths start at the root of the outermost repository."""

    def __init__(self, workspace: Workspace, git: Git, folder: str, commit: str) -> None:
        super().__init__(workspace, BlobReader(git))
        self._git = git
        self._folder = folder
        self._commit = commit

    def _list(self) -> dict[str, GitEntry]:
        return {
            self._folder + path: entry for path, entry in commit_entries(self._git, self._commit, []).items()
        }


class Staged(_Stored):
    def _list(self) -> dict[str, GitEntry]:
        return staged_entries(self._workspace.git)

    def object_id(self, path: str) -> str:
        """Return git's hash of a plain file's content, or "" for any other path, such as a link."""
        entry = self._objects.get(path)
        return entry.object_id if entry and not entry.is_link and not entry.is_submodule else ""


class Commit(_Stored):
    def __init__(
        self, workspace: Workspace, rev: str, paths: Sequence[str] = (), blobs: BlobReader | None = None
    ) -> None:
        """Pass `paths` if no other file is needed, which spares listing a large commit.

        Pass `blobs` to share one reader among many commits.
        """
        super().__init__(workspace, blobs)
        self._only = list(paths) if len(paths) <= _MAX_ARGUMENTS else []
        self.commit = workspace.git.commit(rev)

    def _list(self) -> dict[str, GitEntry]:
        return commit_entries(self._workspace.git, self.commit, self._only)


class Overlay:
    """A source as it would be with these files written."""

    def __init__(self, source: Source, written: Mapping[str, bytes]) -> None:
        self.source = source
        self.written = written
        self._tree = folder_tree(written)

    def read(self, path: str) -> bytes | None:
        return self.written[path] if path in self.written else self.source.read(path)

    def files(self) -> list[str]:
        return sorted({*self.source.files(), *self.written})

    def is_folder(self, path: str) -> bool:
        return path.rstrip("/") in self._tree or self.source.is_folder(path)

    def entries(self, folder: str) -> Mapping[str, bool]:
        return {**self.source.entries(folder), **self._tree.get(folder, {})}

    def ignores(self, path: str) -> bool:
        return self.source.ignores(path)

    def real_path(self, path: str) -> str | None:
        return self.source.real_path(path)
