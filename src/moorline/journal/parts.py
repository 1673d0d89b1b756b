"""What the journal needs from the project."""

from typing import Protocol

from moorline.core.actors import Actor
from moorline.core.audit import Audit
from moorline.core.workspace import Workspace
from moorline.memory.memories import Memories
from moorline.search.model import Model


class Parts(Protocol):
    workspace: Workspace
    actor: Actor
    audit: Audit
    memory: Memories
    model: Model
