"""Works out which branch a `git push` sends where the command does not name it."""

import os
from pathlib import Path

from moorline.core.workspace import Workspace
from moorline.shell.commands import Call, Options, git_call, is_known, read_options

_CURRENT_BRANCH = ("HEAD", "@")


def with_branches_named(calls: list[Call], workspace: Workspace) -> list[Call]:
    """Return the calls, and after each push of the current branch the same push with that branch named.

    So on `main`, `git push` is followed by `git push origin main`.
    """
    switched_to: dict[str, str] = {}  # By folder, the branch that the command has checked out by now.
    named = []
    for call in calls:
        named.append(call)
        git = git_call(call) if call.program == "git" else None
        if git and git.arguments[:1] in (("checkout",), ("switch",)):
            switched_to[git.cwd] = _branch_switched_to(git) or switched_to.get(git.cwd, "")
        elif git and git.arguments[:1] == ("push",):
            branch = switched_to.get(git.cwd) or workspace_of(git, workspace).refs.branch()
            added = _implied_operands(push_options(git), branch) if branch else []
            named += [call._replace(arguments=(*call.arguments, *added))] if added else []
    return named


def push_options(push: Call) -> Options:
    return read_options(push.arguments[1:], "-o --push-option --repo --receive-pack --exec")


def workspace_of(git: Call, default: Workspace) -> Workspace:
    """Return the repository in which a call of git runs, or `default` if its folder is not known."""
    return Workspace(Path(git.cwd)) if is_known(git.cwd) and os.path.isdir(git.cwd) else default


def _implied_operands(options: Options, branch: str) -> list[str]:
    refspecs = options.operands[1:]
    if refspecs or options.has("--tags", "--all", "--branches", "--mirror", "-h"):
        current = [refspec for refspec in refspecs if refspec.lstrip("+") in _CURRENT_BRANCH]
        return [f"+{branch}" if refspec.startswith("+") else branch for refspec in current]
    return [branch] if options.operands else ["origin", branch]


def _branch_switched_to(git: Call) -> str | None:
    """Return the branch that `git checkout` or `git switch` goes to, or None if it restores files."""
    options = read_options(git.arguments[1:], "-b -B -c -C")
    names = options.values("-b", "-B", "-c", "-C") or options.operands
    if "--" in git.arguments or not names or os.path.lexists(os.path.join(git.cwd, names[0])):
        return None
    return names[0]
