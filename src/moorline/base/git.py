"""Runs git."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from moorline.base import caller
from moorline.base.errors import Refused
from moorline.base.programs import on_path

# Inside a git hook these point at the hook's own repository, whatever folder a command runs in.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_INDEX_FILE")
# `git diff` would rewrite the index even when optional locks are off, and make a user's `git add` fail.
_OPTIONS = ("-c", "core.quotePath=false", "-c", "diff.autoRefreshIndex=false")
_SUBMODULE_MODE = "160000"
_LARGE_FILE_BYTES = 20_000_000


class ChangedPath(NamedTuple):
    status: str  # Git's letter, such as A, D, M or R.
    old: str
    new: str


class GitFailed(Refused):
    pass


class Git:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @property
    def program(self) -> str:
        found = on_path("git.exe") if os.name == "nt" else "git"
        if not found:
            raise self._cannot_run()
        return found

    def _cannot_run(self) -> GitFailed:
        return GitFailed(f"Cannot run git in {self.folder}. Install git and put it on PATH.")

    def environment(self) -> dict[str, str]:
        # No optional locks: reading must not rewrite the user's index, which may be read-only too.
        variables = {**caller.environ(), "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
        index = variables.get("GIT_INDEX_FILE")
        for name in _REPOSITORY_VARIABLES:
            variables.pop(name, None)
        # `git commit -a` stages into an index of its own and names it to hooks, which run at the root.
        if index and caller.cwd() == self.folder:
            variables["GIT_INDEX_FILE"] = index
        return variables

    def raw(self, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)) -> bytes:
        """Run git and return its output. An exit code that is not in `accept` raises `GitFailed`."""
        if any("\0" in argument for argument in arguments):
            raise GitFailed("git takes no name with a NUL character in it. Leave it out.")
        try:
            done = subprocess.run(
                [self.program, *_OPTIONS, *arguments],
                cwd=self.folder,
                input=stdin,
                capture_output=True,
                env=self.environment(),
            )
        except (FileNotFoundError, NotADirectoryError):  # Windows says the latter of a missing folder.
            raise self._cannot_run() from None
        if done.returncode not in accept:
            message = " ".join((done.stderr or done.stdout).decode(errors="replace").split())
            raise GitFailed(f"git {arguments[0]} failed: {message[:400]}")
        return done.stdout

    def run(self, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)) -> str:
        return self.raw(*arguments, stdin=stdin, accept=accept).decode(errors="replace").rstrip("\r\n")

    def ask(self, *arguments: str) -> str | None:
        """Return the output, or None if git fails."""
        try:
            return self.run(*arguments)
        except GitFailed:
            return None

    def paths(self, command: str, *arguments: str, accept: tuple[int, ...] = (0,)) -> list[str]:
        """Return the paths that a listing command prints."""
        listed = self.raw(command, "-z", *arguments, accept=accept)
        return os.fsdecode(listed).split("\0")[:-1]

    def changes(
        self, before: str, *paths: str, staged: bool = False, renames: bool = True
    ) -> list[ChangedPath]:
        """Return the tracked files that differ between a commit and the working tree, or the staged files.

        Use this in place of `git diff`, which here also lists files that were only touched.
        """
        options = ["--raw", "--no-abbrev", "--no-ext-diff", "-M" if renames else "--no-renames"]
        fields = iter(self.paths("diff", *options, *(["--cached"] if staged else []), before, "--", *paths))
        changes, uncertain = [], {}
        for summary in fields:
            old_mode, new_mode, old_hash, new_hash, status = summary.removeprefix(":").split()
            old = next(fields)
            changes.append(ChangedPath(status[0], old, next(fields) if status[0] in "RC" else old))
            # A hash of zeros means that git saw new file times, and did not look at the content.
            is_unhashed = status == "M" and not new_hash.strip("0")
            if is_unhashed and old_mode == new_mode != _SUBMODULE_MODE:
                uncertain[old] = old_hash
        for path in self._large_and_modified(list(uncertain)):
            uncertain.pop(path, None)
        unchanged = {path for path, now in self._hashes(list(uncertain)).items() if now == uncertain[path]}
        return [change for change in changes if change.new not in unchanged]

    def _large_and_modified(self, paths: list[str]) -> list[str]:
        """Return large files that differ from the index. Git can mostly tell from the size, without hashing."""
        large = []
        for path in paths:
            with suppress(OSError):
                if os.lstat(self.folder / path).st_size > _LARGE_FILE_BYTES:
                    large.append(f":(literal){path}")
        return self.paths("ls-files", "--modified", "--", *large) if large else []

    def _hashes(self, paths: list[str]) -> dict[str, str]:
        """Return the hash that `git add` would give each file of the working tree."""
        hashes, files = {}, []
        for path in paths:
            if os.path.islink(self.folder / path):
                target = os.fsencode(os.readlink(self.folder / path))
                hashes[path] = self.run("hash-object", "--stdin", stdin=target)
            else:
                files.append(path)
        if files:
            listing = b"".join(map(_quoted_line, files))
            # If a file has just been deleted, git stops there, and the remaining ones count as changed.
            output = self.run("hash-object", "--stdin-paths", stdin=listing, accept=(0, 128))
            hashes.update(zip(files, output.split(), strict=False))
        return hashes

    def commit(self, revision: str) -> str:
        """Return the full hash of a revision that a user named."""
        found = self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        if not found:
            raise Refused(f"git knows no commit {revision!r}. Fetch it first, or check its spelling.")
        return found

    def merge_base(self, revision: str) -> str:
        """Return the commit where this branch left `revision`."""
        found = self.ask("merge-base", self.commit(revision), "HEAD")
        if not found:
            raise Refused(
                f"HEAD shares no history with {revision}. In a shallow clone, `git fetch --unshallow`."
            )
        return found


def _quoted_line(path: str) -> bytes:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return os.fsencode(f'"{escaped}"\n')
