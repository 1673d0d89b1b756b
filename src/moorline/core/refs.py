"""A repository's head and branches.

Git gives every answer. A hook has no time for a git process at each call, so an answer is kept, for the
life of the process, until one of the files that git stores that ref in changes.
"""

from functools import lru_cache
from pathlib import Path

from moorline.base.git import Git, GitFailed
from moorline.storage.file_tracker import file_version

_REMOTE_HEAD = "refs/remotes/origin/HEAD"
_USUAL_DEFAULT_BRANCHES = ("main", "master", "trunk")


class Refs:
    """Looks up git's refs. In a folder without git, every ref is absent."""

    def __init__(self, root: Path, git_dir: Path | None, common_dir: Path | None) -> None:
        self._root = root
        self._git_dir = git_dir
        self._common_dir = common_dir

    def head(self) -> str:
        """Return the hash of HEAD, or "" before the first commit."""
        return self.resolve(self._target("HEAD") or "HEAD")

    def branch(self) -> str:
        """Return the name of the current branch, or "" if HEAD is detached."""
        return self._target("HEAD").removeprefix("refs/heads/")

    def default_branch(self) -> str:
        """Return the default branch of `origin`, or else the first usual name that exists."""
        if target := self._target(_REMOTE_HEAD):
            return target.removeprefix("refs/remotes/origin/")
        return next((name for name in _USUAL_DEFAULT_BRANCHES if self.resolve(f"refs/heads/{name}")), "main")

    def resolve(self, ref: str) -> str:
        """Return the hash that a full ref name points at, or "" if there is no such ref."""
        return self._ask(ref, "rev-parse", "--verify", "--quiet", ref)

    def _target(self, ref: str) -> str:
        return self._ask(ref, "symbolic-ref", "--quiet", ref)

    def _ask(self, ref: str, *arguments: str) -> str:
        if not (self._git_dir and self._common_dir):
            return ""
        files = (
            f"{self._git_dir if ref == 'HEAD' else self._common_dir}/{ref}",
            f"{self._common_dir}/packed-refs",
            f"{self._common_dir}/reftable/tables.list",
            f"{self._git_dir}/reftable/tables.list",
        )
        try:
            return _cached_answer(self._root, arguments, tuple(map(file_version, files)))
        except GitFailed:
            return ""


@lru_cache(maxsize=256)
def _cached_answer(root: Path, arguments: tuple[str, ...], versions: tuple[str, ...]) -> str:
    """Run git. `versions` is only part of the cache's key."""
    return Git(root).run(*arguments, accept=(0, 1))
