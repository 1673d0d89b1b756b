"""Records how far each agent is trusted, and whether this repository's commands may run."""

from typing import Any, NamedTuple

from moorline.base.errors import one_of
from moorline.core.actors import agent_name
from moorline.core.core import Core
from moorline.core.settings_schema import TRUST_LEVELS


class Trusted(NamedTuple):
    agents: dict[str, str]
    project: bool
    executable: dict[str, Any]  # The settings and files that trusting the project covers.


class Trust:
    def __init__(self, core: Core) -> None:
        self._core = core

    def agent(self, name: str, level: str) -> Trusted:
        """Set an agent's level in the committed settings. A lower level applies to the whole clone at once."""
        self._core.actor.require_person("set an agent's trust")
        name, level = agent_name(name), one_of(level, TRUST_LEVELS, "trust level")
        self._core.settings.write({f"agents.{name}.trust": level})
        self._core.audit.record("trust", name, level)
        return self.list()

    def project(self) -> Trusted:
        """Let this repository's commands, endpoints, plugins and workflows run, as they are now."""
        self._core.actor.require_person("trust a project's commands")
        self._core.settings.record_trust()
        self._core.audit.record("trust", "project")
        return self.list()

    def list(self) -> Trusted:
        settings = self._core.settings
        agents = {name: settings.get(f"agents.{name}.trust") for name in settings.agents()}
        return Trusted(agents, settings.is_trusted(), settings.executable_content())
