"""Reads files from git's object store."""

from __future__ import annotations

import os
import posixpath
import subprocess
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from moorline.base.errors import Broken
from moorline.base.git import Git

_LINK, _SUBMODULE = "120000", "160000"
_MAX_LINKS = 8
_MAX_CACHED_BYTES = 50_000_000


class GitEntry(NamedTuple):
    """A file as the index or a commit lists it."""

    mode: str
    object_id: str

    @property
    def is_link(self) -> bool:
        return self.mode == _LINK

    @property
    def is_submodule(self) -> bool:
        return self.mode == _SUBMODULE


def staged_entries(git: Git) -> dict[str, GitEntry]:
    """List the index by path. A file in conflict is listed with our side."""
    entries = {}
    for line in git.paths("ls-files", "--stage"):
        details, _, path = line.partition("\t")
        mode, object_id, stage = details.split()
        if stage in ("0", "2"):
            entries[path] = GitEntry(mode, object_id)
    return entries


def commit_entries(git: Git, commit: str, paths: list[str]) -> dict[str, GitEntry]:
    """List a commit by path: all of it, or only `paths` if there are any."""
    entries = {}
    for line in git.paths("ls-tree", "-r", commit, "--", *(f"./{path}" for path in paths)):
        details, _, path = line.partition("\t")
        mode, _, object_id = details.split()
        entries[path] = GitEntry(mode, object_id)
    return entries


def may_be_sparse(git_dir: Path | None) -> bool:
    """Return False if the checkout has never been sparse. This starts no process, so every hook can ask."""
    return git_dir is not None and os.path.exists(f"{git_dir}/info/sparse-checkout")


def entries_outside_cone(git: Git, *folders: str) -> dict[str, GitEntry]:
    """List by path the tracked files that a sparse checkout has left off the disk, in `folders` or anywhere."""
    entries = {}
    for line in git.paths("ls-files", "-t", "--stage", "--", *folders):
        details, _, path = line.partition("\t")
        tag, mode, object_id, _ = details.split()
        if tag == "S" and mode != _SUBMODULE:
            entries[path] = GitEntry(mode, object_id)
    return entries


def objects_not_fetched(git: Git) -> set[str]:
    """Return the objects of HEAD that a partial clone would have to download."""
    listed = git.ask("rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", "HEAD") or ""
    return {line.removeprefix("?") for line in listed.splitlines() if line.startswith("?")}


class BlobReader:
    """One `git cat-file` process serves all reads. It starts at the first, and ends when this object does."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self.process: subprocess.Popen[bytes] | None = None

    def follow_links(self, entries: Mapping[str, GitEntry], path: str) -> Iterator[str]:
        """Yield `path`, and then the target of each symbolic link in `entries` that it leads through."""
        for _ in range(_MAX_LINKS):
            yield path
            entry = entries.get(path)
            if not entry or not entry.is_link:
                return
            target = os.fsdecode(self.read(entry, path))
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))

    def read(self, entry: GitEntry, path: str) -> bytes:
        if self.process is None:
            self.process = subprocess.Popen(
                [self._git.program, "cat-file", "--batch"],
                cwd=self._git.folder,
                env=self._git.environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            weakref.finalize(self, self.process.communicate)
        assert self.process.stdin and self.process.stdout
        try:
            self.process.stdin.write(f"{entry.object_id}\n".encode())
            self.process.stdin.flush()
            _object_id, _type, size = self.process.stdout.readline().split()
        except (BrokenPipeError, ValueError):
            raise Broken(
                f"git cannot read its copy of {path}. Run `git fsck`, or fetch the missing objects."
            ) from None
        return self.process.stdout.read(int(size) + 1)[:-1]


class CachingBlobReader(BlobReader):
    """Keeps the files that it read last. That suits reading many commits, which have most files in common."""

    def __init__(self, git: Git) -> None:
        super().__init__(git)
        self._contents: dict[str, bytes] = {}  # By object id, with the most recently used last.
        self._bytes = 0

    def read(self, entry: GitEntry, path: str) -> bytes:
        content = self._contents.pop(entry.object_id, None)
        if content is None:
            content = super().read(entry, path)
            self._bytes += len(content)
            while self._bytes > _MAX_CACHED_BYTES and self._contents:
                self._bytes -= len(self._contents.pop(next(iter(self._contents))))
        self._contents[entry.object_id] = content
        return content
