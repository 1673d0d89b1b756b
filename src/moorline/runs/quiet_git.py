"""Git for Moorline's own steps in a run. It runs no hooks and never prompts."""

import os
from collections.abc import Sequence

from moorline.base.errors import Refused
from moorline.base.git import Git
from moorline.core.workspace import MEMORY_FOLDER

KEPT = "refs/moorline/kept"
_SETTINGS = {
    # An agent can change hooks, so none runs.
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.longpaths": "true",  # On Windows, a worktree's path is longer than the user's own.
    "core.useReplaceRefs": "false",
    "commit.gpgSign": "false",
    "merge.verifySignatures": "false",
    "rerere.enabled": "false",
    "submodule.recurse": "false",
    "maintenance.auto": "false",
    "gc.auto": "0",
}


class QuietGit(Git):
    def environment(self) -> dict[str, str]:
        variables = super().environment()
        variables.pop("GIT_INDEX_FILE", None)
        given = int(variables.get("GIT_CONFIG_COUNT") or 0)
        for number, (key, value) in enumerate(_SETTINGS.items(), given):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables | {"GIT_CONFIG_COUNT": str(given + len(_SETTINGS))}

    def identity(self) -> list[str]:
        """Return the options that give commits an author if git has none configured."""
        if self.ask("var", "GIT_COMMITTER_IDENT"):
            return []
        return ["-c", "user.name=Moorline", "-c", "user.email=moorline@localhost"]

    def commit_tree(self, tree: str, parents: Sequence[str], message: str) -> str:
        options = [part for parent in parents for part in ("-p", parent)]
        return self.run(*self.identity(), "commit-tree", tree, *options, stdin=message.encode())

    def set_branch(self, branch: str, commit: str) -> None:
        """Move a branch that only the caller writes. A lock on it was left by a killed git, so it is removed."""
        ref = f"refs/heads/{branch}"
        (self.folder / self.run("rev-parse", "--git-path", f"{ref}.lock")).unlink(missing_ok=True)
        # Unlike `git branch`, this writes no tracking settings, and so needs no lock on the config.
        self.run("update-ref", "-m", "moorline", ref, commit)

    def tip(self, branch: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", f"refs/heads/{branch}")

    def require_unused(self, branch: str) -> None:
        """Refuse if a worktree has the branch checked out, since moving or deleting it would break that worktree."""
        place = self.run("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
        if place:
            raise Refused(f"{branch} is checked out in {place}. Switch to another branch there first.")

    def delete_branch(self, branch: str) -> None:
        self.require_unused(branch)
        self.run("update-ref", "-d", f"refs/heads/{branch}")

    def keep(self, id: str, commit: str) -> str:
        """Hold a commit under a ref that no push or branch listing includes."""
        ref = f"{KEPT}/{id}"
        self.run("update-ref", ref, commit)
        return ref

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", ancestor, commit) is not None

    def changed(self, before: str, after: str) -> list[str]:
        return self.paths("diff-tree", "-r", "--name-only", before, after)

    def patch(self, before: str, after: str, *, memories: bool) -> str:
        left_out = [] if memories else ["--", f":(exclude){MEMORY_FOLDER}"]
        return self.run("diff-tree", "-r", "-p", "-M", before, after, *left_out)
