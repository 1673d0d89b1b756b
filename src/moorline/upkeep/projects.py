"""The projects that this user works in, as the app's switcher and the dashboard list them."""

import builtins
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

from moorline.agents.registry import client_named, client_names
from moorline.base.errors import Broken, NotFound, Refused, one_of
from moorline.base.files import digest, read_text, write_atomically
from moorline.core.actors import agent_name
from moorline.core.core import Core
from moorline.core.settings import Settings
from moorline.core.workspace import Workspace

VERSION = 2


class ListedProject(NamedTuple):
    id: str
    name: str
    path: str
    present: bool  # False once its folder has gone.
    agent: str = ""  # The user's default agent for its runs.


class Projects:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._file = core.workspace.home / "projects.json"

    def list(self) -> builtins.list[ListedProject]:
        listed = starmap(_listed, self._agents_by_path().items())
        return sorted(listed, key=lambda entry: (entry.name.casefold(), entry.path))

    def default_agent(self) -> str:
        """Return the default agent of this checkout, or else of its main one. It is empty if none is set."""
        workspace, agents = self._core.workspace, self._agents_by_path()
        main = workspace.common_dir.parent if workspace.common_dir else workspace.root
        return agents.get(str(workspace.root)) or agents.get(str(main), "")

    def add(self, folder: str | Path | None = None, *, agent: str | None = None) -> ListedProject:
        """Add the project that holds `folder`, by default this one, to the list. Nothing in it is changed.

        `agent` becomes the default for its runs. An empty name removes the default, and None keeps it.
        """
        root = self._core.workspace.root
        if folder is not None:
            self._core.actor.require_person("add another project")
            if not str(folder).strip():
                raise Refused("No folder is named. Give the path of a project's folder.")
            root = Workspace(Path(os.path.expanduser(str(folder).strip()))).root
        if agent is not None:
            self._core.actor.require_person("choose a project's default agent")
            agent = agent.strip() and self._startable(agent_name(agent), root)
        with self._editing() as agents:
            agents[str(root)] = agents.get(str(root), "") if agent is None else agent
        return _listed(str(root), agents[str(root)])

    def _startable(self, agent: str, root: Path) -> str:
        """Refuse a name that no run in that project could start."""
        settings = Settings(Workspace(root))
        clients = [name for name in client_names() if client_named(name).can_run]
        known = [
            *clients,
            *(name for name in settings.agents() if settings.lookup(f"agents.{name}.command").value),
        ]
        return one_of(agent, dict.fromkeys(known), "agent")

    def remove(self, which: str) -> ListedProject:
        """Take a project off the list, by its id, name or folder. Its files and memory stay."""
        self._core.actor.require_person("remove a project")
        folder = str(Path(os.path.expanduser(which)).resolve()) if which.isprintable() and which else ""
        with self._editing() as agents:
            listed = [_listed(path, agent) for path, agent in agents.items()]
            found = [entry for entry in listed if which in (entry.id, entry.name)]
            found = found or [entry for entry in listed if entry.path == folder]
            if not found:
                raise NotFound(f"No listed project is {which!r}. See `moorline projects list`.")
            if len(found) > 1:
                ids = ", ".join(entry.id for entry in found)
                raise Refused(f"More than one project is named {which}. Give its folder or its id: {ids}.")
            del agents[found[0].path]
        return found[0]

    @contextmanager
    def _editing(self) -> Iterator[dict[str, str]]:
        from filelock import FileLock

        self._file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._file.with_suffix(".lock")):
            agents = self._agents_by_path()
            yield agents
            entries = [{"path": path} | ({"agent": agent} if agent else {}) for path, agent in agents.items()]
            # A reader of version 1 would drop the agents. A list that has none stays readable to it.
            version = VERSION if any(agents.values()) else 1
            document = {"version": version, "projects": entries}
            write_atomically(self._file, json.dumps(document, indent=2) + "\n")

    def _agents_by_path(self) -> dict[str, str]:
        text = read_text(self._file)
        if text is None:
            return {}
        try:
            document = json.loads(text)
            if document["version"] > VERSION:
                raise Refused(f"{self._file} was written by a newer Moorline. Upgrade Moorline.")
            return {str(entry["path"]): str(entry.get("agent", "")) for entry in document["projects"]}
        except (ValueError, KeyError, TypeError):
            raise Broken(f"{self._file} is not a list of projects. Fix it, or delete it.") from None


def _listed(path: str, agent: str) -> ListedProject:
    return ListedProject(digest(path, 8), Path(path).name or path, path, Path(path).is_dir(), agent)
