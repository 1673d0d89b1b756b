"""Asks git what became of a path. This explains a verdict or a warning, and never decides a memory's verdict."""

import posixpath
from collections import Counter
from typing import NamedTuple

from moorline.base.git import Git


class Removal(NamedTuple):
    commit: str  # Abbreviated. It is empty if the removal is not committed yet.
    subject: str = ""
    new_name: str = ""

    def describe(self) -> str:
        when = f"Commit {self.commit} ({self.subject[:80]})" if self.commit else "An uncommitted change"
        return f"{when} removed it." + (f" It is likely `{self.new_name}` now." if self.new_name else "")


def removal_of_path(git: Git, path: str) -> Removal | None:
    """Return the change that removed a file or folder, or None if the history here never had it."""
    path = path.rstrip("/")
    if git.ask("cat-file", "-t", f"HEAD:{path}"):
        return Removal("", new_name=_new_path(path, git.ask("diff", *_RENAMES, "HEAD") or ""))
    options = ("-1", "--format=%h %s", "--no-renames", "--diff-filter=D")
    found = git.ask("--literal-pathspecs", "log", *options, "HEAD", "--", path)
    if not found:
        return None
    commit, _, subject = found.partition(" ")
    return Removal(commit, subject, _new_path(path, git.ask("show", "--format=", *_RENAMES, commit) or ""))


_RENAMES = ("-z", "--name-status", "-M", "--diff-filter=R")


def _new_path(path: str, renames: str) -> str:
    """Return where a file went, or where most of a folder's files did."""
    fields = renames.split("\0")
    homes = Counter[str]()
    for old, new in zip(fields[1::3], fields[2::3], strict=False):
        if old == path:
            return new
        if old.startswith(f"{path}/"):
            rest = old.removeprefix(path)
            homes[f"{new.removesuffix(rest) if new.endswith(rest) else posixpath.dirname(new)}/"] += 1
    return next((home for home, _ in homes.most_common(1) if home != "/"), "")
