"""Fills a new worktree's submodules from the user's own checkouts of them, which needs no network and no login."""

from pathlib import Path

from moorline.runs.quiet_git import QuietGit

_SUBMODULE_MODE = "160000"


def submodules_of(folder: Path) -> dict[str, str]:
    """Map the path of each submodule of a checkout to the commit that it should be at."""
    if not (folder / ".gitmodules").is_file():
        return {}
    entries = (entry.partition("\t") for entry in QuietGit(folder).paths("ls-files", "--stage"))
    return {path: state.split()[1] for state, _, path in entries if state.startswith(_SUBMODULE_MODE)}


def copy_submodules(source: Path, target: Path) -> None:
    """Check out each empty submodule of `target`, and those inside it, if `source` has that commit of it."""
    for path, commit in submodules_of(target).items():
        original, copy = source / path, target / path
        is_empty = copy.is_dir() and not copy.is_symlink() and not any(copy.iterdir())
        if not is_empty or not (original / ".git").exists():
            continue
        if QuietGit(original).ask("cat-file", "-e", f"{commit}^{{commit}}") is None:
            continue
        git = QuietGit(copy)
        git.run("clone", "--quiet", "--no-checkout", "--origin", "origin", str(original), ".")
        # The clone of a shallow checkout holds only what its branches and HEAD lead to.
        git.ask("checkout", "--quiet", "--detach", commit)
        # A setup command that fetches must reach the real remote.
        if url := QuietGit(original).ask("remote", "get-url", "origin"):
            git.run("remote", "set-url", "origin", url)
        copy_submodules(original, copy)
