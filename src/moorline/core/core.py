"""The five things that nearly every operation needs, bundled so that they are one argument."""

from moorline.core.actors import Actor
from moorline.core.audit import Audit
from moorline.core.plugins import Plugins
from moorline.core.settings import Settings
from moorline.core.workspace import Workspace


class Core:
    """The workspace, its settings, who is acting, the audit log and the plugins."""

    def __init__(self, workspace: Workspace, agent: str | None, project: object) -> None:
        """Act as `agent`, or as the owner if it is None. Only plugins see `project`."""
        self.workspace = workspace
        self.settings = Settings(workspace)
        self.actor = Actor(workspace, self.settings, agent)
        self.audit = Audit(workspace, self.actor)
        self.plugins = Plugins(workspace, self.settings, project)
