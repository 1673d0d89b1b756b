"""Where code is read from: the working tree, the staged files, a commit, or content not yet written.

A source lives for one operation: it may remember which files and folders there are.
"""

from __future__ import annotations

import os
import posixpath
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Protocol

from moorline.base.errors import Broken
from moorline.base.files import read_bytes
from moorline.base.git import GitFailed
from moorline.core.workspace import MEMORY_FOLDER, Workspace

if TYPE_CHECKING:
    from subprocess import Popen

    from pathspec import GitIgnoreSpec

_MEMORIES = f"{MEMORY_FOLDER}/"
_LINK, _SUBMODULE = "120000", "160000"
_MAX_LINKS = 8
_MAX_ARGUMENTS = 100  # Windows limits the length of a command.
# Left out of a folder that has no git to say what is ignored.
_NEVER_SOURCE = ("node_modules/", "__pycache__/", ".venv/", "venv/", ".tox/", ".*_cache/", ".git", ".hg/")


class Source(Protocol):
    def read(self, path: str) -> bytes | None:
        """None where the repository has no such file."""

    def files(self) -> list[str]:
        """Every file that git tracks or would offer to add, sorted. Memories are no code, and left out."""

    def is_folder(self, path: str) -> bool: ...

    def entries(self, folder: str) -> Mapping[str, bool]:
        """The names in one folder, each with whether it is a folder."""

    def ignores(self, path: str) -> bool:
        """Whether a `.gitignore` keeps the file out of other clones."""


def parents(path: str) -> Iterator[str]:
    """The folders above a path, nearest first; the last is the root, ""."""
    while path:
        path = path.rpartition("/")[0]
        yield path


def ignore_files(path: str, read: Callable[[str], bytes | None]) -> list[tuple[str, bytes]]:
    """Each folder above a file that has a `.gitignore`, nearest first, with its content."""
    found = ((folder, read(f"{folder}/.gitignore" if folder else ".gitignore")) for folder in parents(path))
    return [(folder, content) for folder, content in found if content]


def is_ignored(path: str, rules: Iterable[tuple[str, bytes]]) -> bool:
    """`rules` are those of `ignore_files`."""
    verdicts = (_ignore_rules(data).check_file(path[len(folder) :].lstrip("/")) for folder, data in rules)
    return next((verdict.include for verdict in verdicts if verdict.include is not None), False)


@lru_cache(maxsize=64)
def _ignore_rules(content: bytes, *defaults: str) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in (*defaults, *content.decode("utf-8-sig", errors="replace").splitlines()):
        with suppress(ValueError):  # git passes over a pattern that it cannot understand.
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


def folder_tree(paths: Iterable[str]) -> dict[str, dict[str, bool]]:
    """`Source.entries` for every folder that holds one of `paths`."""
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


class WorkingTree:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folders: dict[str, str | None] = {"": str(workspace.root)}

    def _inside(self, path: str) -> str | None:
        """The place on disk, links followed; None outside the repository or in git's own folder."""
        relative = self._workspace.relative(path)
        if relative is None or ".git" in relative.lower().split("/"):
            return None
        return str(self._workspace.root / relative)

    def _locate(self, path: str) -> tuple[str, int] | None:
        """As `_inside`, with the file's mode. Resolving every whole path would cost most of a read."""
        folder, _, name = path.rpartition("/")
        if folder not in self._folders:
            found = self._locate(folder) if folder.count("/") < 100 else None
            self._folders[folder] = found[0] if found else None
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
        return (place, status.st_mode) if place else None

    def read(self, path: str) -> bytes | None:
        found = self._locate(path)
        return read_bytes(found[0]) if found and stat.S_ISREG(found[1]) else None

    def version(self, path: str) -> object:
        """Differs once the file has been written to. Good for narrowing a search, never for a verdict."""
        try:
            status = os.stat(f"{self._folders['']}/{path}")
        except OSError:
            return None
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size

    def is_folder(self, path: str) -> bool:
        found = self._locate(path.rstrip("/"))
        return found is not None and stat.S_ISDIR(found[1])

    def entries(self, folder: str) -> Mapping[str, bool]:
        try:
            found = self._locate(folder)
            if not found or not stat.S_ISDIR(found[1]):
                return {}
            with os.scandir(found[0]) as entries:
                return {entry.name: entry.is_dir() for entry in entries}
        except OSError:  # Resolvers probe folders that are not ours to read, such as a container's volume.
            return {}

    def files(self) -> list[str]:
        return self._files

    @cached_property
    def _files(self) -> list[str]:
        if not self._workspace.is_git:
            return sorted(self._walk())
        try:
            listed = self._workspace.git.paths("ls-files", "-co", "--exclude-standard", f"-x/{_MEMORIES}")
        except GitFailed:  # git is not installed, or refuses a repository that another user owns.
            return sorted(self._walk())
        paths = dict.fromkeys(path for path in listed if path[-1] != "/" and not path.startswith(_MEMORIES))
        if ".gitmodules" in paths:
            paths = dict.fromkeys(path for path in paths if not self.is_folder(path))
        # Some are deleted, or outside a sparse checkout. git could say which, but would look at every memory.
        root = f"{self._workspace.root}/"
        return sorted(
            path for path in paths if os.access(root + path, os.F_OK) or os.path.islink(root + path)
        )

    def ignores(self, path: str) -> bool:
        if not is_ignored(path, ignore_files(path, self.read)):
            return False
        # Hooks ask, and may start no process. git's index holds each tracked path after its length.
        name = os.fsencode(path)
        return b"%c%s\0" % (len(name) % 256, name) not in self._git_index

    @cached_property
    def _git_index(self) -> bytes:
        git_dir = self._workspace.git_dir
        return (git_dir and read_bytes(git_dir / "index")) or b""

    def _walk(self) -> Iterator[str]:
        ignored = _ignore_rules(self.read(".gitignore") or b"", *_NEVER_SOURCE, f"/{_MEMORIES}")
        for place, folders, names in os.walk(self._workspace.root):
            folder = os.path.relpath(place, self._workspace.root).replace(os.sep, "/")
            prefix = "" if folder == "." else f"{folder}/"
            folders[:] = [name for name in folders if not ignored.match_file(f"{prefix}{name}/")]
            yield from (prefix + name for name in names if not ignored.match_file(prefix + name))


class _Stored:
    """Files in git's object store. One `git cat-file` serves all reads, and ends when this object does."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._reader: Popen[bytes] | None = None

    def _list(self) -> Iterator[tuple[str, str, str]]:
        """Each entry's path, mode and object."""
        raise NotImplementedError

    @cached_property
    def _objects(self) -> dict[str, tuple[str, str]]:
        return {path: (mode, name) for path, mode, name in self._list()}

    @cached_property
    def _tree(self) -> dict[str, dict[str, bool]]:
        return folder_tree([*self._blobs(), *self._submodules])

    @cached_property
    def _submodules(self) -> tuple[str, ...]:
        return tuple(f"{path}/" for path, (mode, _) in self._objects.items() if mode == _SUBMODULE)

    def _checkout(self, path: str) -> WorkingTree | None:
        """A submodule's files are not in this object store, so the checked-out ones stand in."""
        return WorkingTree(self._workspace) if f"{path}/".startswith(self._submodules) else None

    def files(self) -> list[str]:
        return sorted(path for path in self._blobs() if not path.startswith(_MEMORIES))

    def _blobs(self) -> Iterator[str]:
        return (path for path, (mode, _) in self._objects.items() if mode != _SUBMODULE)

    def is_folder(self, path: str) -> bool:
        checkout = self._checkout(path)
        return checkout.is_folder(path) if checkout else path.rstrip("/") in self._tree

    def entries(self, folder: str) -> Mapping[str, bool]:
        checkout = self._checkout(folder)
        return checkout.entries(folder) if checkout else self._tree.get(folder, {})

    def ignores(self, path: str) -> bool:
        return False

    def read(self, path: str) -> bytes | None:
        for _ in range(_MAX_LINKS):
            if checkout := self._checkout(path):
                return checkout.read(path)
            if path not in self._objects:
                break
            mode, name = self._objects[path]
            if mode != _LINK:
                return self._blob(name, path)
            target = os.fsdecode(self._blob(name, path))
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
        return None

    def _blob(self, name: str, path: str) -> bytes:
        if self._reader is None:
            import weakref
            from subprocess import DEVNULL, PIPE, Popen

            self._reader = Popen(
                [self._workspace.git.program, "cat-file", "--batch"],
                cwd=self._workspace.root,
                env=self._workspace.git.environment(),
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
            )
            weakref.finalize(self, self._reader.communicate)
        assert self._reader.stdin and self._reader.stdout
        self._reader.stdin.write(f"{name}\n".encode())
        self._reader.stdin.flush()
        header = self._reader.stdout.readline().split()
        if len(header) != 3:
            raise Broken(f"git cannot read its copy of {path}. Run `git fsck`, or fetch the missing objects.")
        return self._reader.stdout.read(int(header[2]) + 1)[:-1]


class Staged(_Stored):
    def _list(self) -> Iterator[tuple[str, str, str]]:
        for entry in self._workspace.git.paths("ls-files", "--stage"):
            details, _, path = entry.partition("\t")
            mode, name, stage = details.split()
            if stage in "02":  # Of a file in conflict, our side.
                yield path, mode, name


class Commit(_Stored):
    def __init__(self, workspace: Workspace, rev: str, paths: Sequence[str] = ()) -> None:
        """Given `paths`, it need hold no other file, which spares listing a large commit."""
        super().__init__(workspace)
        self._only = [f"./{path}" for path in paths] if len(paths) <= _MAX_ARGUMENTS else []
        self.commit = workspace.git.commit(rev)

    def _list(self) -> Iterator[tuple[str, str, str]]:
        for entry in self._workspace.git.paths("ls-tree", "-r", self.commit, "--", *self._only):
            details, _, path = entry.partition("\t")
            mode, _, name = details.split()
            yield path, mode, name


class Overlay:
    """`source` as it would be with these files written."""

    def __init__(self, source: Source, written: Mapping[str, bytes]) -> None:
        self._source = source
        self._written = written
        self._tree = folder_tree(written)

    def read(self, path: str) -> bytes | None:
        return self._written[path] if path in self._written else self._source.read(path)

    def files(self) -> list[str]:
        return sorted({*self._source.files(), *self._written})

    def is_folder(self, path: str) -> bool:
        return path.rstrip("/") in self._tree or self._source.is_folder(path)

    def entries(self, folder: str) -> Mapping[str, bool]:
        return {**self._source.entries(folder), **self._tree.get(folder, {})}

    def ignores(self, path: str) -> bool:
        return self._source.ignores(path)
