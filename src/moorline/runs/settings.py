"""The settings that start an agent and judge its work."""

import shutil
from collections.abc import Sequence
from typing import Any, NamedTuple

from moorline.agents.client import client_named, client_names
from moorline.base import clock
from moorline.base.errors import NotFound, Refused, suggest
from moorline.core.settings import Settings
from moorline.core.workspace import CONFIG_FILE, Workspace
from moorline.runs.parts import Parts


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
    text = workspace.git.raw("cat-file", "blob", f"{commit}:{CONFIG_FILE}", accept=(0, 128))
    return Settings(workspace, text)


def terms_at(parts: Parts, commit: str) -> RunSettings:
    """From a commit, so that no edit in any worktree changes how a run is judged."""
    committed = settings_at(parts.workspace, commit)

    def value(name: str) -> Any:
        setting = committed.lookup(name)
        if setting.value == parts.settings.lookup(name).value:
            return parts.settings.get(name)
        # Commands that are gone from the file, or not yet in a commit, cannot be trusted as they stand.
        runs_code = name == "run.checks" or (name == "run.setup" and setting.value)
        if runs_code and not (setting.value and committed.is_trusted()):
            raise Refused(
                f"{name} in {CONFIG_FILE} is not as committed in {commit[:10]}, and only committed settings "
                "judge a run. Commit the file and start again, or restore it."
            )
        return committed.get(name)

    clock.duration(value("run.check_timeout"))
    checks, setup = ([c for c in value(name) if c.strip()] for name in ("run.checks", "run.setup"))
    return RunSettings(checks, setup, value("run.check_timeout"), value("run.max_changed_lines"))


def agent_named(settings: Settings, name: str, *, here: bool = True) -> Agent:
    """`here` says that it will run on this machine, and so must be installed on it."""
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
