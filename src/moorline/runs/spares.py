"""A large memory folder and its index, handed from one of a run's worktrees to the next.

Writing, indexing and removing every memory would be most of the cost of each worktree. Git and the index
both find what differs, as after a branch switch. Code is never handed on.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from moorline.base.workspace import MEMORY_FOLDER
from moorline.runs.quiet_git import QuietGit

# Fewer cost too little to be worth a copy that stays on the disk.
LEAST_MEMORIES = 1000
# Git's index as Moorline made it. An agent can tell the live one to overlook a file.
_UNTOUCHED = "git-index"


class Spare:
    def __init__(self, worktree: Path, git_dir: Path, idle: tuple[Path, Path]) -> None:
        self._worktree = worktree
        self._index = git_dir / "index"
        self._memory, self._cache = worktree / MEMORY_FOLDER, git_dir / "moorline" / "cache"
        self._idle_memory, self._idle_cache = idle

    def take(self) -> None:
        """Into an empty worktree. The caller holds the lock on the list of worktrees."""
        if self._idle_memory.is_dir():
            _move(self._idle_memory, self._memory)
            _move(self._idle_cache, self._cache)

    def check_out(self) -> None:
        git, untouched, is_taken = QuietGit(self._worktree), self._cache / _UNTOUCHED, self._memory.exists()
        if untouched.exists():
            shutil.copy2(untouched, self._index)
        git.run("reset", "--quiet", "--hard")
        if is_taken:
            git.run("clean", "--quiet", "-ffdx")
        if self._is_plain() and len(os.listdir(self._memory)) >= LEAST_MEMORIES:
            self._cache.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self._index, untouched)

    @contextmanager
    def giving_back(self) -> Iterator[None]:
        """Around the removal of the git folder, after which missing memories cannot pass for an edit."""
        is_wanted = (
            (self._cache / _UNTOUCHED).exists() and self._is_plain() and not self._idle_memory.exists()
        )
        if is_wanted:
            shutil.rmtree(self._idle_cache, ignore_errors=True)
            _move(self._cache, self._idle_cache)
        yield
        if is_wanted:
            _move(self._memory, self._idle_memory)

    def _is_plain(self) -> bool:
        return self._memory.is_dir() and self._memory.resolve() == self._worktree.resolve() / MEMORY_FOLDER


def _move(source: Path, target: Path) -> None:
    with suppress(OSError):  # It is then made anew.
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
