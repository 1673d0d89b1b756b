"""What this package needs of the project."""

from typing import Protocol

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
