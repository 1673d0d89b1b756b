"""The hooks that a plugin can provide. It marks a function with `pluggy.HookimplMarker("moorline")`.

A function takes any of the parameters shown, by name. `project` is what `moorline.open()` returns.
"""

from collections.abc import Callable, Iterable
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("moorline")


@hookspec
def moorline_retrieve(project: Any, query: str, limit: int) -> Iterable[str] | None:
    """Return ids of memories, best first. They are merged with the built-in search, and verified as usual."""


@hookspec
def moorline_memory_types() -> Iterable[str] | None:
    """Return the names of more durable types that `remember` accepts."""


@hookspec
def moorline_reasoner(name: str) -> Callable[[str], str] | None:
    """Return a function from a prompt to its answer, if `name` (the setting `reasoner.plugin`) is yours."""


@hookspec
def moorline_memory_changed(project: Any, action: str, id: str) -> None:
    """Called after a memory was saved, changed or forgotten."""


@hookspec
def moorline_session(project: Any, moment: str, session: str) -> str | None:
    """Called at a session's start, compact and end. A line returned at the start is given to the agent."""


@hookspec
def moorline_workflows() -> dict[str, Any] | None:
    """Return workflow graphs by name."""
