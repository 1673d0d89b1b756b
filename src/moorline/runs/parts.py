"""What this package needs of the project."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

if TYPE_CHECKING:
    from moorline.architecture.architecture import Architecture
    from moorline.architecture.contracts import Contracts
    from moorline.context.briefing import Briefing
    from moorline.core.actors import Actor
    from moorline.core.audit import Audit
    from moorline.core.settings import Settings
    from moorline.core.workspace import Workspace
    from moorline.gate.check import Gate
    from moorline.memory.memories import Memories
    from moorline.reuse.reuse import Reuse


class Parts(Protocol):
    workspace: Workspace
    settings: Settings
    actor: Actor
    audit: Audit
    memory: Memories
    architecture: Architecture
    contracts: Contracts
    reuse: Reuse
    gate: Gate
    briefing: Briefing

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...


class Opener(Protocol):
    """Opens the project in another worktree."""

    def __call__(self, path: Path, *, agent: str | None = None) -> Parts: ...
