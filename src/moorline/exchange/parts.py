"""What this package needs of the project."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from moorline.agents.wiring import Wiring
    from moorline.architecture.architecture import Architecture
    from moorline.architecture.contracts import Contracts
    from moorline.core.actors import Actor
    from moorline.core.audit import Audit
    from moorline.core.settings import Settings
    from moorline.core.workspace import Workspace
    from moorline.memory.memories import Memories


class Parts(Protocol):
    workspace: Workspace
    settings: Settings
    actor: Actor
    audit: Audit
    memory: Memories
    architecture: Architecture
    contracts: Contracts
    wiring: Wiring
