"""Keeps an export that holds private memories out of git."""

import re
from pathlib import Path

from moorline.base.errors import Refused
from moorline.base.files import read_bytes, write_atomically
from moorline.base.git import Git


def keep_out_of_git(target: Path, *, dry_run: bool) -> None:
    """If `target` is inside any repository, make git ignore it, through that clone's `info/exclude`."""
    folder = next(parent for parent in target.parents if parent.is_dir())
    root = Git(folder).ask("rev-parse", "--show-toplevel")
    if not root:
        return
    git = Git(Path(root).resolve())
    path = target.relative_to(git.folder).as_posix()
    refusal = Refused(
        f"Git would commit {target}, and it would hold private memories. Name a place outside the repository."
    )
    if git.paths("ls-files", "--", f":(literal){path}") or "\n" in path:
        raise refusal
    if dry_run or _is_ignored(git, path):
        return
    exclude_file = (git.folder / git.run("rev-parse", "--git-path", "info/exclude")).resolve()
    before = read_bytes(exclude_file) or b""
    pattern = re.sub(r"([\\*?\[ ])", r"\\\1", path)
    lines = f"\n# A Moorline export with private memories.\n/{pattern}\n"
    write_atomically(exclude_file, before + lines.encode(errors="surrogateescape"))
    if not _is_ignored(git, path):  # A `!` pattern in a .gitignore file comes first.
        write_atomically(exclude_file, before)
        raise refusal


def _is_ignored(git: Git, path: str) -> bool:
    return git.ask("check-ignore", "--quiet", "--", f"./{path}") is not None
