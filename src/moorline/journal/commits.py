"""The commits made lately in a worktree, read from its reflog: a hook starts no git process."""

import os
from typing import NamedTuple

from moorline.core.workspace import Workspace

_TAIL_BYTES = 16384


class SessionCommit(NamedTuple):
    hash: str
    subject: str


def commits_since(workspace: Workspace, moment: float) -> list[SessionCommit]:
    """Oldest first. Checkouts, resets and pulls move the head too, but make nothing."""
    if not workspace.git_dir:
        return []
    try:
        with open(workspace.git_dir / "logs" / "HEAD", "rb") as reflog:
            # Its entries have whole seconds; the file's own time is exact.
            if os.fstat(reflog.fileno()).st_mtime < moment:
                return []
            reflog.seek(max(0, reflog.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = reflog.read().decode(errors="replace").split("\n")
    except FileNotFoundError:
        return []
    made = []
    for line in lines:
        header, _, message = line.partition("\t")
        action, _, subject = message.partition(": ")
        fields = header.split()
        # The first line may be cut short.
        whole = len(fields) >= 5 and len(fields[0]) == len(fields[1]) >= 40 and fields[-2].isdecimal()
        if (
            whole
            and action.startswith(("commit", "cherry-pick", "revert"))
            and int(fields[-2]) >= int(moment)
        ):
            made.append(SessionCommit(fields[1], subject))
    return made
