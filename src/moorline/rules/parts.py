"""What this package needs of the project."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from moorline.core.actors import Actor
    from moorline.core.settings import Settings
    from moorline.core.workspace import Workspace
    from moorline.memory.memories import Memories
    from moorline.rules.rules import Rules


class Parts(Protocol):
    @property
    def workspace(self) -> Workspace: ...
    @property
    def settings(self) -> Settings: ...
    @property
    def actor(self) -> Actor: ...
    @property
    def memory(self) -> Memories: ...
    @property
    def rules(self) -> Rules: ...
