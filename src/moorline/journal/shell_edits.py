"""Finds the files that a session's shell commands changed, which no client reports as edits."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from moorline.core.workspace import TEAM_FOLDER, Workspace

# A formatter that rewrites a whole repository must not hold up the end of a turn.
MAX_EDITED_FILES = 300
_MAX_COMMITS = 50


class TimeWindow(NamedTuple):
    """The time during which a shell command ran, in seconds since the epoch."""

    start: float
    end: float

    def includes(self, moment: float) -> bool:
        return self.start <= moment <= self.end


def shell_edits(workspace: Workspace, windows: Sequence[TimeWindow], commits: Sequence[str]) -> list[str]:
    """Return the files, uncommitted or in `commits`, that were written during one of the windows."""
    if not windows or not workspace.is_git:
        return []
    # Left to look at every memory's file, git would take most of the hook's time.
    scope = ("--no-renames", "--", f":(exclude){TEAM_FOLDER}")
    status_entries = workspace.git.paths("status", "--porcelain", "-uall", *scope)
    changed = {entry[len("XY ") :] for entry in status_entries}
    if commits:
        options = ("--ignore-missing", "--name-only", "--no-show-signature", "--format=")
        changed.update(workspace.git.paths("show", *options, *commits[:_MAX_COMMITS], *scope))
    written = [path for path in sorted(changed) if path and _was_written(workspace.root / path, windows)]
    return written[:MAX_EDITED_FILES]


def last_written(path: Path) -> float:
    """Return when a file's content last changed, or when it was deleted."""
    return _status_of_nearest(path).st_mtime


def _status_of_nearest(path: Path) -> os.stat_result:
    # A deletion shows only in the time of the nearest folder that is left.
    return os.lstat(next(place for place in (path, *path.parents) if os.path.lexists(place)))


def _was_written(path: Path, windows: Sequence[TimeWindow]) -> bool:
    status = _status_of_nearest(path)
    return any(window.includes(status.st_mtime) or window.includes(status.st_ctime) for window in windows)
