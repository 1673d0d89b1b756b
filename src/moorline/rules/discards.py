"""Finds the uncommitted work that a git command would throw away without naming it."""

import os
from pathlib import Path

from moorline.base.git import Git, GitFailed
from moorline.shell.commands import Call, git_call, is_known, locate, read_options


def discarded_files(call: Call) -> list[str]:
    """Return the places on disk whose changes `git reset --hard`, `git restore .` or `git clean` would lose.

    A file that the command names is left out: that is how an agent undoes a change that a guard forbids.
    """
    if call.program != "git" or call.indirect:
        return []
    call = git_call(call)
    if not call.arguments or not is_known(call.cwd) or not os.path.isdir(call.cwd):
        return []
    try:
        return [locate(path, call.cwd) for path in _discarded_paths(call, Git(Path(call.cwd)))]
    except GitFailed:  # The command would fail too.
        return []


def _discarded_paths(call: Call, git: Git) -> list[str]:
    subcommand = call.arguments[0]
    options = read_options(call.arguments[1:], "-b -B -s --source -e --exclude")
    folders = [word for word in options.operands if os.path.isdir(locate(word, call.cwd))]
    is_forced = options.has("-f", "--force", "--discard-changes")
    if subcommand == "clean" and not options.has("-n", "--dry-run", "-X") and folders == options.operands:
        excluded = [f"--exclude={pattern}" for pattern in options.values("-e", "--exclude")]
        # Without `-d` or a path, git leaves an untracked folder alone. `--directory` lists one as `name/`.
        depth = [] if options.has("-d") or folders else ["--directory"]
        untracked = git.paths("ls-files", "--others", "--exclude-standard", *excluded, *depth, "--", *folders)
        return [path for path in untracked if not path.endswith("/")]
    only_unstages = options.has("--staged", "-S") and not options.has("--worktree", "-W")
    if subcommand in ("checkout", "restore") and folders and not only_unstages:
        return git.paths("ls-files", "--modified", "--", *folders)
    switches_by_force = subcommand in ("checkout", "switch") and is_forced and "--" not in call.arguments
    if switches_by_force or (subcommand == "reset" and options.has("--hard")):
        root = git.run("rev-parse", "--show-toplevel")
        return [os.path.join(root, change.new) for change in Git(Path(root)).changes("HEAD", renames=False)]
    return []
