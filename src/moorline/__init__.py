"""Memory, rules and architecture for AI coding agents, checked against the code."""

# Every hook imports this package, and must start in a few milliseconds. So nothing is imported here,
# not even `typing`, until a name is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from moorline.base.errors import Broken, NotAllowed, NotFound, Refused, VersionConflict
    from moorline.project import Project

__all__ = ["Broken", "NotAllowed", "NotFound", "Project", "Refused", "VersionConflict", "open"]


def open(path: "str | Path" = ".", *, agent: str | None = None) -> "Project":
    """Open the project that holds `path`, acting as its owner unless `agent` is given.

    A delegated run's agent that opens its own worktree acts as itself: what it saves must wait for the merge.
    """
    from pathlib import Path

    from moorline.core.actors import agent_in_environment
    from moorline.core.workspace import Workspace
    from moorline.project import open_project

    if agent is None and Workspace(Path(path)).run:
        agent = agent_in_environment()
    return open_project(path, agent=agent)


if not TYPE_CHECKING:

    def __getattr__(name):
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(
            import_module("moorline.project" if name == "Project" else "moorline.base.errors"), name
        )

    def __dir__():
        return sorted({*globals(), *__all__})
