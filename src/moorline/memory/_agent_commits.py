"""Records the drafts that an agent itself puts on the default branch, which must stay in the inbox.

Git does not say who ran a command, so the record is made by the pre-commit check and by the agent's hooks.
"""

import re
from collections.abc import Iterable

from moorline.code.sources import Commit, Source
from moorline.core.core import Core
from moorline.core.workspace import MEMORY_FOLDER
from moorline.memory.file_format import memory_at
from moorline.memory.model import DRAFT, PROJECT
from moorline.memory.paths import id_at, memory_paths_of
from moorline.memory.proposals import Proposals, Revision
from moorline.memory.verification_records import document_in

_MAY_MOVE_A_BRANCH = (
    r"\b(?:commit|merge|cherry-pick|revert|am|rebase|reset|branch (?:-[fM]|--force)|push|update-ref)\b"
)
_MAX_REFLOG_ENTRIES = 50
_REFLOG_ENTRY = r"(?m)^(?P<commit>\w+) \S*@\{(?P<time>\d+)\} (?P<action>.*)$"
_OWN_WORK = r"commit|cherry-pick|revert|am\b|merge (?!origin/|FETCH_HEAD|@\{u)"
# Pulling, and merging the remote's branch, bring in what was reviewed there.
_REVIEWED_WORK = r"pull|merge|fetch"


class AgentCommits:
    """`project.memory.commits`."""

    def __init__(self, core: Core, proposals: Proposals) -> None:
        self._core = core
        self._proposals = proposals

    def before_commit(self, staged: Source, paths: Iterable[str]) -> None:
        """Note who is about to commit these paths, if the commit is on the default branch."""
        memory_paths = memory_paths_of(paths)
        refs = self._core.workspace.refs
        if memory_paths and refs.branch() == refs.default_branch():
            self._record(staged, memory_paths)

    def after_command(self, command: str, started: float) -> None:
        """Note what an agent's shell command, begun at this time, put on the default branch."""
        if "git" not in command or not re.search(_MAY_MOVE_A_BRANCH, command):
            return
        workspace = self._core.workspace
        branch = workspace.refs.default_branch()
        options = ("--date=unix", "--format=%H %gd %gs", f"-{_MAX_REFLOG_ENTRIES}")
        previous = None
        reflog = workspace.git.ask("reflog", "show", *options, f"refs/heads/{branch}", "--") or ""
        for entry in reversed(list(re.finditer(_REFLOG_ENTRY, reflog))):
            if previous and int(entry["time"]) >= int(started):
                changed = self._unreviewed_paths(branch, previous, entry["commit"], entry["action"])
                self._record(Commit(workspace, entry["commit"]), memory_paths_of(changed))
            previous = entry["commit"]

    def _unreviewed_paths(self, branch: str, old: str, new: str, action: str) -> set[str]:
        """Return the memory files that one move of the branch changed, and that did not come from the remote."""
        if re.match(_OWN_WORK, action):
            return self._differing_paths(old, new)
        if re.match(_REVIEWED_WORK, action):
            return set()
        # A rebase or a reset may bring in both kinds.
        changed = self._differing_paths(old, new)
        remote = self._core.workspace.refs.resolve(f"refs/remotes/origin/{branch}")
        return changed & self._differing_paths(remote, new) if remote else changed

    def _differing_paths(self, old: str, new: str) -> set[str]:
        git = self._core.workspace.git
        return set(git.paths("diff-tree", "-r", "--name-only", old, new, "--", MEMORY_FOLDER))

    def _record(self, committed: Source, paths: Iterable[str]) -> None:
        """Mark the drafts at these paths if the actor is an agent, and unmark them if it is a person."""
        with self._core.workspace.state.transaction():
            for path in paths:
                self._proposals.unmark_committed_by_agent(id_at(path))
                data = document_in(committed, path)
                memory = memory_at(path, data)
                if data and memory and memory.status == DRAFT and not self._core.actor.is_person:
                    document = data.decode(errors="replace")
                    self._proposals.mark_committed_by_agent(Revision(PROJECT, memory.id, "", document))
