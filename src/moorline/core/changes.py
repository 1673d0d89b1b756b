"""A change to judge: the working tree or the staged files, against a commit."""

from functools import cached_property

from moorline.base.errors import Refused
from moorline.core.workspace import Workspace


class Change:
    """With no `base`, what is not yet committed; with one, all since this branch left it."""

    def __init__(self, workspace: Workspace, base: str | None = None, *, staged: bool = False) -> None:
        if (base is not None or staged) and not workspace.is_git:
            raise Refused(f"{workspace.root} is not a git repository, so it has no base and no staged files.")
        self._workspace = workspace
        self.staged = staged
        self.has_base = base is not None
        # The commit before the change; nothing in a repository with no commits.
        self.before = workspace.refs.head() if base is None else workspace.git.merge_base(base)

    @cached_property
    def _diff(self) -> list[str]:
        git = self._workspace.git
        before = self.before or git.run("hash-object", "-t", "tree", "--stdin")
        return ["--no-ext-diff", "--no-textconv", *(["--cached"] if self.staged else []), before]

    @cached_property
    def _entries(self) -> list[tuple[str, str, str]]:
        if not self._workspace.is_git:
            return []
        git = self._workspace.git
        # First, since `git diff` does not say why it refuses a repository.
        untracked = [] if self.staged else git.paths("ls-files", "--others", "--exclude-standard")
        fields = iter(git.paths("diff", "--name-status", "-M", *self._diff, "--"))
        entries = []
        for status in fields:
            old = next(fields)
            entries.append((status[0], old, next(fields) if status[0] in "RC" else old))
        return entries + [("?", path, path) for path in untracked]

    @cached_property
    def paths(self) -> list[str]:
        """Every path added, changed or removed, with both names of a renamed file."""
        return sorted({path for _, old, new in self._entries for path in (old, new)})

    @cached_property
    def renames(self) -> dict[str, str]:
        """New name to old name."""
        return {new: old for status, old, new in self._entries if status == "R"}
