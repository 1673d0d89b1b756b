"""A change to check: the working tree or the staged files, against a commit."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import cached_property

from moorline.base.errors import Refused
from moorline.base.git import ChangedPath
from moorline.core.workspace import Workspace


class Change:
    """The uncommitted changes or, given a `base`, all changes since this branch left it."""

    def __init__(self, workspace: Workspace, base: str | None = None, *, staged: bool = False) -> None:
        if (base is not None or staged) and not workspace.is_git:
            raise Refused(f"{workspace.root} is not a git repository, so it has no base and no staged files.")
        self._workspace = workspace
        self.staged = staged
        self.has_base = base is not None
        # The commit before the change. It is "" in a repository with no commits.
        self.before = workspace.refs.head() if base is None else workspace.git.merge_base(base)

    @contextmanager
    def listed_meanwhile(self) -> Iterator[None]:
        """Have git list the changes during a block, which must change no file. That takes a third of a check."""

        def list_changes() -> None:
            with suppress(Exception):  # Whoever asks for the paths meets the same error.
                _ = self._changes

        thread = threading.Thread(target=copy_context().run, args=[list_changes], daemon=True)
        thread.start()
        try:
            yield
        finally:
            thread.join()

    @cached_property
    def untracked(self) -> list[str]:
        """Return the files that git would offer to add."""
        return self._workspace.git.paths("ls-files", "--others", "--exclude-standard")

    @cached_property
    def _changes(self) -> list[ChangedPath]:
        if not self._workspace.is_git:
            return []
        git = self._workspace.git
        # This comes first, since `git diff` does not say why it refuses a repository.
        untracked = [] if self.staged else self.untracked
        before = self.before or git.run("hash-object", "-t", "tree", "--stdin")
        return git.changes(before, staged=self.staged) + [ChangedPath("?", path, path) for path in untracked]

    @cached_property
    def paths(self) -> list[str]:
        """Return every path that was added, changed or removed, with both names of a renamed file."""
        return sorted({path for change in self._changes for path in (change.old, change.new)})

    @cached_property
    def renames(self) -> dict[str, str]:
        """Return the old name of each renamed file, by its new name."""
        return {change.new: change.old for change in self._changes if change.status == "R"}
