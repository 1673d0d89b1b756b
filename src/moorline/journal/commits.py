"""Links the commits made in a worktree to the session that made them."""

from typing import NamedTuple

from moorline.base.text import clean_line
from moorline.core.workspace import Workspace
from moorline.journal.commands import MAX_COMMAND_CHARS
from moorline.journal.log import SessionLog

_MAX_REFLOG_ENTRIES = 100
# Checkouts, resets and pulls move the head too, but make no commit.
_COMMITTING_ACTIONS = ("commit", "cherry-pick", "revert")


class SessionCommit(NamedTuple):
    hash: str
    subject: str


def link_commits(workspace: Workspace, session: str, since: float) -> None:
    """Log the commits made since that time, except the session's starting point and other sessions' commits."""
    log = SessionLog(workspace)
    for commit in _commits_since(workspace, since):
        if not log.knows_commit(session, commit.hash):
            log.add(session, "commit", commit.hash, clean_line(commit.subject, MAX_COMMAND_CHARS))


def _commits_since(workspace: Workspace, since: float) -> list[SessionCommit]:
    """Return the commits that the reflog has from that time on, oldest first."""
    if not workspace.git_dir:
        return []
    # Reflog entries have whole seconds, so only the file's time tells a commit just before `since` from a
    # later one. A repository that keeps its refs in a reftable has no such file.
    reflog_file = workspace.git_dir / "logs" / "HEAD"
    if reflog_file.exists() and reflog_file.stat().st_mtime < since:
        return []
    options = (f"-{_MAX_REFLOG_ENTRIES}", "--no-show-signature", "--date=unix", "--format=%H %gd %gs")
    reflog = workspace.git.ask("log", "--walk-reflogs", *options, "HEAD", "--") or ""
    commits = []
    for line in filter(None, reversed(reflog.split("\n"))):
        hash, selector, message = line.split(" ", 2)
        time = int(selector.removeprefix("HEAD@{").removesuffix("}"))
        action, _, subject = message.partition(": ")
        if action.startswith(_COMMITTING_ACTIONS) and time >= int(since):
            commits.append(SessionCommit(hash, subject))
    return commits
