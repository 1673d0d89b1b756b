"""A repository's head and branches.

Git gives every answer. A hook has no time for a git process at each call, so an answer is kept until one of
the files that git stores that ref in changes.
"""

import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from moorline.base.files import write_atomically
from moorline.base.git import Git, GitFailed
from moorline.storage.file_tracker import file_version

_REMOTE_HEAD = "refs/remotes/origin/HEAD"
_USUAL_DEFAULT_BRANCHES = ("main", "master", "trunk")
_MAX_ANSWERS = 64


class Refs:
    """Looks up git's refs. In a folder without git, every ref is absent."""

    def __init__(
        self, root: Path, git_dir: Path | None, common_dir: Path | None, cache_file: Path | None = None
    ) -> None:
        """With a `cache_file`, the answers also serve the next process."""
        self._git = Git(root)
        self._git_dir = git_dir
        self._common_dir = common_dir
        self._cache_file = cache_file
        self._answers = _answers_for(root, cache_file)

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
        question, version = " ".join(arguments), "\n".join(map(file_version, files))
        match self._answers.get(question):
            case [known_version, str(answer)] if known_version == version:
                return answer
        try:
            answer = self._git.run(*arguments, accept=(0, 1))
        except GitFailed:
            return ""
        self._keep(question, version, answer)
        return answer

    def _keep(self, question: str, version: str, answer: str) -> None:
        if len(self._answers) >= _MAX_ANSWERS:
            self._answers.clear()
        self._answers[question] = [version, answer]
        if self._cache_file:
            with suppress(OSError):  # On a full or read-only disk, the next process asks git again.
                write_atomically(self._cache_file, json.dumps(self._answers), flush=False)


@lru_cache(maxsize=64)
def _answers_for(root: Path, cache_file: Path | None) -> dict[str, Any]:
    """Return this process's answers for a worktree: for each question, the files' version and what git said."""
    try:
        stored = json.loads(cache_file.read_bytes()) if cache_file else None
    except (OSError, ValueError):
        return {}
    return stored if isinstance(stored, dict) else {}
