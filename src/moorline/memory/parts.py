"""What this package needs of the project."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from moorline.code.index import CodeIndex
    from moorline.core.actors import Actor
    from moorline.core.audit import Audit
    from moorline.core.plugins import Plugins
    from moorline.core.settings import Settings
    from moorline.core.workspace import Workspace
    from moorline.search.model import Model


class Parts(Protocol):
    workspace: Workspace
    settings: Settings
    actor: Actor
    audit: Audit
    plugins: Plugins
    code: CodeIndex
    model: Model
