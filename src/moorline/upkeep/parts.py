"""What this package needs of the project."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from moorline.agents.wiring import Wiring
    from moorline.architecture.architecture import Architecture
    from moorline.core.actors import Actor
    from moorline.core.audit import Audit
    from moorline.core.plugins import Plugins
    from moorline.core.settings import Settings
    from moorline.core.workspace import Workspace
    from moorline.journal.episodes import Episodes
    from moorline.journal.failures import Failures
    from moorline.journal.locks import Locks
    from moorline.journal.sessions import Sessions
    from moorline.memory.memories import Memories
    from moorline.rules.guards import Guards
    from moorline.search.model import Model


class Parts(Protocol):
    workspace: Workspace
    settings: Settings
    actor: Actor
    audit: Audit
    plugins: Plugins
    model: Model
    memory: Memories
    architecture: Architecture
    guards: Guards
    sessions: Sessions
    failures: Failures
    episodes: Episodes
    locks: Locks
    wiring: Wiring
