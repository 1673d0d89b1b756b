"""The git program."""

import os
from pathlib import Path

from moorline.base import caller
from moorline.base.errors import Refused
from moorline.base.programs import on_path

# Inside a git hook these point at the hook's own repository, whatever folder a command runs in.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_INDEX_FILE")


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
        import subprocess

        if any("\0" in argument for argument in arguments):
            raise GitFailed("git takes no name with a NUL character in it. Leave it out.")
        try:
            done = subprocess.run(
                [self.program, "-c", "core.quotePath=false", *arguments],
                cwd=self.folder,
                input=stdin,
                capture_output=True,
                env=self.environment(),
            )
        except (FileNotFoundError, NotADirectoryError):  # Windows says the latter of a missing folder.
            raise self._cannot_run() from None
        if done.returncode not in accept:
            said = " ".join((done.stderr or done.stdout).decode(errors="replace").split())
            raise GitFailed(f"git {arguments[0]} failed: {said[:400]}")
        return done.stdout

    def run(self, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)) -> str:
        return self.raw(*arguments, stdin=stdin, accept=accept).decode(errors="replace").rstrip("\r\n")

    def ask(self, *arguments: str) -> str | None:
        """The output, or None where git has no answer."""
        try:
            return self.run(*arguments)
        except GitFailed:
            return None

    def paths(self, command: str, *arguments: str, accept: tuple[int, ...] = (0,)) -> list[str]:
        """The paths that a listing command prints."""
        listed = self.raw(command, "-z", *arguments, accept=accept)
        return os.fsdecode(listed).split("\0")[:-1]

    def commit(self, revision: str) -> str:
        """The full hash of a revision that a user named."""
        found = self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        if not found:
            raise Refused(f"git knows no commit {revision!r}. Fetch it first, or check its spelling.")
        return found

    def merge_base(self, revision: str) -> str:
        """Where this branch left `revision`, so that later commits there do not count as its changes."""
        found = self.ask("merge-base", self.commit(revision), "HEAD")
        if not found:
            raise Refused(
                f"HEAD shares no history with {revision}. In a shallow clone, `git fetch --unshallow`."
            )
        return found
