"""Identifies who is acting, and decides what they may do."""

from functools import cached_property

from moorline.base import caller
from moorline.base.errors import NotAllowed
from moorline.core.settings import Settings
from moorline.core.settings_schema import TRUST_LEVELS, require_agent_name
from moorline.core.workspace import Workspace

READ, CAPTURE, PROPOSE, SAVE = TRUST_LEVELS

# The variable that each client sets in the shells that it starts.
AGENT_MARKERS = {
    "CLAUDECODE": "claude",
    "CODEX_THREAD_ID": "codex",
    "CODEX_SESSION_ID": "codex",
    "CODEX_CI": "codex",
    "GEMINI_CLI": "gemini",
    "OPENCODE": "opencode",
    "CURSOR_AGENT": "cursor",
    "COPILOT_CLI": "copilot",
    "AI_AGENT": "unknown",
}
# Other names that people may type for a client.
AGENT_ALIASES = {"devin": "windsurf"}


def agent_in_environment() -> str | None:
    """Return the agent whose shell this process runs in, if any."""
    marked = next((agent for marker, agent in AGENT_MARKERS.items() if caller.environ().get(marker)), None)
    if (
        marked == "unknown" and "copilot" in caller.environ()["AI_AGENT"]
    ):  # In VS Code it sets no other marker.
        marked = "copilot"
    return caller.environ().get("MOORLINE_AGENT") or marked


def agent_name(given: str) -> str:
    """Return an agent's name as settings spell it: `Claude/2.1` becomes `claude`."""
    name = given.strip().partition("/")[0].lower()
    return require_agent_name(AGENT_ALIASES.get(name, name))


class Actor:
    """The owner, who is a person, or a named agent."""

    def __init__(self, workspace: Workspace, settings: Settings, agent: str | None = None) -> None:
        self._workspace = workspace
        self._settings = settings
        self._version = (agent or "").partition("/")[2].strip()
        self.agent = None if agent is None else agent_name(agent)
        self.is_person = agent is None
        self._opened_as = self.agent

    def identify_as(self, agent: str) -> None:
        """Act under the name that an agent gives itself. That may lower the trust level, and never raises it."""
        if self.agent and self.agent != agent:
            self.agent, self._version = agent, ""
            vars(self).pop("name", None)

    @cached_property
    def name(self) -> str:
        """Return the name that is recorded, in OKF's convention: `human:<id>` or `<producer>/<version>`."""
        if self.agent:
            return f"{self.agent}/{self._version or 'agent'}"
        # Git's name is in every commit already, so a committed memory gives nothing more away.
        return f"human:{self._workspace.git.ask('config', 'user.name') or 'owner'}"

    @property
    def level(self) -> str:
        return self._level_of(self._least_trusted_name()) if self.agent else SAVE

    def _least_trusted_name(self) -> str:
        if self.agent == self._opened_as:
            return self.agent or ""
        names = (self.agent or "", self._opened_as or "")
        return min(names, key=lambda name: TRUST_LEVELS.index(self._level_of(name)))

    def _level_of(self, agent: str) -> str:
        setting = self._settings.lookup(f"agents.{agent}.trust")
        if setting.source == "default" and self._workspace.run:
            # A person chose the agent of a run, and all that it saves waits for their merge.
            return self._settings.maximum_trust(setting.name) or SAVE
        return str(setting.value)

    def may(self, level: str) -> bool:
        return TRUST_LEVELS.index(self.level) >= TRUST_LEVELS.index(level)

    def require(self, level: str, action: str) -> None:
        if not self.may(level):
            agent = self._least_trusted_name()
            raise NotAllowed(
                f"Agent {agent} is {self.level} and may not {action}. "
                f"A person can allow it: moorline trust agent {agent} {level}"
            )

    def require_person(self, action: str) -> None:
        if not self.is_person:
            raise NotAllowed(
                f"Only a person may {action}, and this is agent {self.agent}. Ask the user to do it."
            )
