"""Looks up in git which version of a file a note was written about."""

import posixpath
import re
from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from moorline.base.errors import Broken
from moorline.base.git import Git
from moorline.code.git_objects import BlobReader, GitEntry

# A recorded hash is looked for in this many versions, those nearest in time first.
_MAX_VERSIONS_HASHED = 30


class OfflineGit(Git):
    """Git that fails where a partial clone would download an old file."""

    def environment(self) -> dict[str, str]:
        return super().environment() | {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


class FileVersion(NamedTuple):
    commit: str
    time: int  # When it was committed, in seconds since 1970.
    blob: str


def content_hashes(data: bytes) -> set[str]:
    """Hash a file with each kind of line end, since another tool's hash may come from another checkout."""
    plain = data.replace(b"\r\n", b"\n")
    return {sha256(one).hexdigest() for one in {data, plain, plain.replace(b"\n", b"\r\n")}}


class FileHistory:
    def __init__(self, git: Git) -> None:
        self._git = OfflineGit(git.folder)
        self._blobs = BlobReader(self._git)
        self._versions: dict[str, list[FileVersion]] = {}
        self._hashes: dict[str, set[str]] = {}
        self._additions: dict[str, dict[str, FileVersion]] = {}

    def versions(self, path: str) -> list[FileVersion]:
        """Return the committed versions of a file, newest first."""
        if path not in self._versions:
            self._versions[path] = [version for name, version in self._log(path) if name == path]
        return self._versions[path]

    def with_hash(self, path: str, sha: str, near: float) -> FileVersion | None:
        """Return a version whose content has this SHA-256."""
        nearest = sorted(self.versions(path), key=lambda version: abs(version.time - near))
        for version in nearest[:_MAX_VERSIONS_HASHED]:
            if version.blob not in self._hashes:
                self._hashes[version.blob] = content_hashes(self._read(version.blob, path))
            if sha in self._hashes[version.blob]:
                return version
        return None

    def _read(self, blob: str, path: str) -> bytes:
        """Return a version's content, or no bytes if this clone lacks it."""
        try:
            return self._blobs.read(GitEntry("", blob), path)
        except Broken:
            self._blobs = BlobReader(self._git)  # Some versions of git exit when they may not download.
            return b""

    def first_added(self, path: str) -> FileVersion | None:
        """Return the commit that added a note. Its extension is ignored, since a tool may have converted it."""
        folder = posixpath.dirname(path) or path
        if folder not in self._additions:
            added = self._log(folder, "--diff-filter=A")
            self._additions[folder] = {posixpath.splitext(name)[0]: version for name, version in added}
        return self._additions[folder].get(posixpath.splitext(path)[0])

    def commit_at(self, time: float) -> str:
        """Return the commit that this branch was at, or an empty string if the history starts later."""
        return self._git.ask("rev-list", "-1", "--first-parent", f"--min-age={int(time)}", "HEAD") or ""

    def changed_lines(self, commit: str, path: str) -> list[int]:
        """Return the numbers that the lines which a commit wrote had in that commit."""
        options = ["-p", "-U0", "--no-ext-diff", "--no-textconv"]
        patch = self._git.ask("--literal-pathspecs", "diff-tree", *options, commit, "--", path) or ""
        hunks = re.findall(r"(?m)^@@ \S+ \+(\d+)(?:,(\d+))? @@", patch)
        return [int(start) + offset for start, count in hunks for offset in range(int(count or 1) or 1)]

    def _log(self, path: str, *options: str) -> Iterator[tuple[str, FileVersion]]:
        format = ["--raw", "--no-abbrev", "--no-renames", "--no-show-signature", "--format=%x00%H %ct"]
        log = self._git.ask("--literal-pathspecs", "log", *format, *options, "--", path) or ""
        for record in log.split("\0")[1:]:
            commit, time = record.split(maxsplit=2)[:2]
            for blob, name in re.findall(r"(?m)^:\d+ \d+ \w+ (\w+) [AMT]\t(.*)$", record):
                yield name, FileVersion(commit, int(time), blob)
