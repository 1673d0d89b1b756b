"""The settings that start an agent and verify its work."""

import shutil
from collections.abc import Sequence
from typing import Any, NamedTuple

from moorline.agents.registry import client_named, client_names
from moorline.base import clock
from moorline.base.errors import NotFound, Refused, suggest
from moorline.core.core import Core
from moorline.core.settings import Settings
from moorline.core.workspace import CONFIG_FILE, Workspace


class RunSettings(NamedTuple):
    checks: Sequence[str]
    setup: Sequence[str]
    check_timeout: str
    max_changed_lines: int


class Agent(NamedTuple):
    name: str
    command: Sequence[str]  # Empty for a built-in client.
    arguments: Sequence[str]


def settings_at(workspace: Workspace, commit: str) -> Settings:
    """Return the settings with the team's file as it is in `commit`."""
    text = workspace.git.raw("cat-file", "blob", f"{commit}:{CONFIG_FILE}", accept=(0, 128))
    return Settings(workspace, text)


def run_settings_at(core: Core, commit: str) -> RunSettings:
    """Read the run settings from a commit, so that no edit in a worktree changes how a run is verified."""
    committed = settings_at(core.workspace, commit)

    def value(name: str) -> Any:
        setting = committed.lookup(name)
        if setting.value == core.settings.lookup(name).value:
            return core.settings.get(name)
        # Commands that are gone from the file, or not yet in a commit, cannot be trusted as they stand.
        runs_code = name == "run.checks" or (name == "run.setup" and setting.value)
        if runs_code and not (setting.value and committed.is_trusted()):
            raise Refused(
                f"{name} in {CONFIG_FILE} is not as committed in {commit[:10]}, and a run is verified only "
                "with committed settings. Commit the file and start again, or restore it."
            )
        return committed.get(name)

    check_timeout = value("run.check_timeout")
    clock.duration(check_timeout)  # Refuse an invalid duration before any work starts.
    return RunSettings(
        checks=[command for command in value("run.checks") if command.strip()],
        setup=[command for command in value("run.setup") if command.strip()],
        check_timeout=check_timeout,
        max_changed_lines=value("run.max_changed_lines"),
    )


def agent_named(settings: Settings, name: str, *, here: bool = True) -> Agent:
    """Look up how to start an agent. If it will run `here`, it must be installed on this machine."""
    agent = Agent(name, settings.get(f"agents.{name}.command"), settings.get(f"agents.{name}.args"))
    if not agent.command and not (name in client_names() and client_named(name).can_run):
        raise NotFound(
            f"Moorline cannot start an agent {name!r}.{suggest(name, set(settings.agents()) - {name})} "
            f"Use {', '.join(_clients())}, or set agents.{name}.command in {CONFIG_FILE}."
        )
    if here and not _is_installed(agent):
        program = agent.command[0] if agent.command else name
        raise NotFound(f"Agent {name} needs the program {program}, which is not on PATH. Install it.")
    return agent


def available_agents(settings: Settings) -> list[str]:
    commands = {
        name: settings.lookup(f"agents.{name}.command").value for name in (*_clients(), *settings.agents())
    }
    known = (Agent(name, command, ()) for name, command in commands.items() if command or name in _clients())
    return sorted(agent.name for agent in known if _is_installed(agent))


def _clients() -> list[str]:
    return [name for name in client_names() if client_named(name).can_run]


def _is_installed(agent: Agent) -> bool:
    program = agent.command[0] if agent.command else agent.name
    # A path is looked for in the worktree, which does not exist yet.
    return "/" in program.replace("\\", "/") or bool(shutil.which(program))
