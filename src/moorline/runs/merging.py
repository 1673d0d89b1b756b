"""Merges verified work. The result is built and checked elsewhere before the user's checkout changes."""

import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from moorline.base.errors import Refused
from moorline.core.workspace import MEMORY_FOLDER, Workspace
from moorline.memory.paths import memory_path_of
from moorline.runs import drafts
from moorline.runs.executors import subject_of
from moorline.runs.process import OWN_SESSION, Reporter
from moorline.runs.quiet_git import QuietGit
from moorline.runs.records import CheckResult, Goal, Run
from moorline.runs.verification import Requirements, run_commands, verify
from moorline.runs.worktrees import clean_checkout
from moorline.services import Services

_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class MergeConflict(Refused):
    """The work and the commit that it is merged onto change the same lines."""


class Combined(NamedTuple):
    commit: str
    checks: list[CheckResult]
    had_landed: bool = False


def combine(
    services: Services,
    work: Run | Goal,
    onto: str,
    requirements: Requirements,
    reporter: Reporter,
    *,
    confirm: bool,
) -> Combined:
    """Build a merge commit that no branch holds yet, and check it. `confirm` also approves the work's drafts.

    `onto` already has the work if a person merged it, or if a merge was killed after moving the branch.
    Its other changes are then not an agent's, so only the check commands are run.
    """
    shared = QuietGit(services.workspace.root)
    has_landed = shared.contains(onto, work.commit)
    is_ahead = shared.contains(work.commit, onto)
    with clean_checkout(services.workspace, work.id, work.commit if is_ahead else onto) as checkout:
        git = checkout.git
        conflicts = [] if has_landed or is_ahead else checkout.merge(work.commit)
        if conflicts:
            raise MergeConflict(
                f"{work.id} conflicts with what was committed since, in {_abridged(conflicts)}."
            )
        tree = git.run("write-tree")
        # A squash or a cherry-pick brings the work in without its commit.
        has_landed |= confirm and tree == git.run("rev-parse", f"{onto}^{{tree}}")
        verb, parents = ("Confirm the drafts of", [onto]) if has_landed else ("Merge", [onto, work.commit])
        message = f"{verb} {work.id}: {subject_of(work.intent)}\n\nVerified by Moorline at {work.commit}.\n"
        merged = final = onto if has_landed else git.commit_tree(tree, parents, message)
        if confirm and drafts.confirm(
            checkout.path, git.changed(work.base, work.commit), services.actor.name
        ):
            git.run("add", "--all", MEMORY_FOLDER)
            final = git.commit_tree(git.run("write-tree"), parents, message)
        git.run("merge", "--quit")
        git.run("update-ref", "HEAD", final)
        reporter.say("stage", f"Verifying the merged result {final[:10]}.")
        if has_landed:
            return Combined(final, run_commands(checkout, requirements, reporter), had_landed=True)
        return Combined(final, verify(services, checkout, onto, merged, requirements, reporter))


class TargetBranch:
    """The branch that the user has checked out."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._git = QuietGit(workspace.root)
        self.branch = workspace.refs.branch()
        self.head = self._git.commit("HEAD")

    def holds(self, work: Run | Goal) -> bool:
        return self._git.contains(self.head, work.commit)

    def require_mergeable(self, work: Run | Goal, hint: str) -> None:
        """Refuse now, before the slow checks, a merge that could not be completed after them."""
        git_dir = self._workspace.git_dir
        if git_dir and any((git_dir / name).exists() for name in _UNFINISHED):
            raise Refused("A git merge, rebase or cherry-pick is under way here. Finish or abort it first.")
        if not self.branch:
            raise Refused(f"HEAD is on no branch. Switch to {work.target or 'one'} first.")
        if self.holds(work):
            return
        if self._git.tip(work.branch) != work.commit:
            raise Refused(f"{work.branch} has moved since {work.commit[:10]} was verified. {hint}")
        if not self._git.contains(self.head, work.base):
            raise Refused(
                f"{self.branch} lacks commit {work.base[:10]}, where {work.id} started, so a merge would bring "
                f"in more than was verified. Switch to a branch that has it, or merge {work.branch} by hand."
            )
        self._require_no_edits(self._git.changed(work.base, work.commit))

    def _require_no_edits(self, paths: Sequence[str]) -> None:
        status = self._git.paths("status", "--porcelain", "--no-renames", "--untracked-files=all")
        touched = sorted({entry[3:] for entry in status} & set(paths))
        if touched:
            raise Refused(
                f"Merging would touch your uncommitted edits to {_abridged(touched)}. Commit or stash them first."
            )

    def advance(self, commit: str) -> None:
        """Fast-forward the branch and its checkout to `commit`."""
        if (self._workspace.refs.branch(), self._git.commit("HEAD")) != (self.branch, self.head):
            raise Refused(f"{self.branch} moved while the checks ran, so nothing was merged. Merge again.")
        self._require_no_edits(self._git.changed(self.head, commit))
        # In a session of its own, git finishes even if Moorline is killed, and leaves no half checkout.
        options = ["--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore"]
        git = subprocess.Popen(
            [self._git.program, "merge", *options, commit],
            cwd=self._workspace.root,
            env=self._git.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            **OWN_SESSION,
        )
        message = " ".join(git.communicate()[1].decode(errors="replace").split())
        if git.returncode:
            raise Refused(f"Nothing was merged, since git refused: {message[:400]}")


def _abridged(paths: Sequence[str]) -> str:
    # A memory's file name gives its title away, and this may be shown to an agent.
    names = list(dict.fromkeys("a memory" if memory_path_of(path) else path for path in paths))
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
