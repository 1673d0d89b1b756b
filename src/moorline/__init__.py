"""Memory, rules and architecture for AI coding agents, checked against the code."""

from pathlib import Path

from moorline.base.errors import Broken, NotAllowed, NotFound, Refused, VersionConflict
from moorline.core.actors import agent_in_environment
from moorline.core.workspace import Workspace
from moorline.project import Project, open_project

__all__ = ["Broken", "NotAllowed", "NotFound", "Project", "Refused", "VersionConflict", "open"]


def open(path: str | Path = ".", *, agent: str | None = None) -> Project:
    """The project that holds `path`, acting as its owner unless `agent` is given.

    A delegated run's agent that opens its own worktree acts as itself: what it saves must wait for the merge.
    """
    if agent is None and Workspace(Path(path)).run:
        agent = agent_in_environment()
    return open_project(path, agent=agent)
