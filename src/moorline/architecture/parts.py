"""What this package needs of a project."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from moorline.architecture.architecture import Architecture
    from moorline.architecture.contracts import Contracts
    from moorline.code.index import CodeIndex
    from moorline.core.actors import Actor
    from moorline.core.audit import Audit
    from moorline.core.settings import Settings
    from moorline.core.workspace import Workspace
    from moorline.search.model import Model


class Parts(Protocol):
    workspace: Workspace
    settings: Settings
    actor: Actor
    audit: Audit
    code: CodeIndex
    model: Model
    architecture: Architecture
    contracts: Contracts
