"""The projects that this user works in, as the app's switcher and the dashboard list them."""

import builtins
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from moorline.base.errors import Broken, NotFound, Refused
from moorline.base.files import digest, read_text, write_atomically
from moorline.core.core import Core
from moorline.core.workspace import Workspace

VERSION = 1


class ListedProject(NamedTuple):
    id: str
    name: str
    path: str
    present: bool  # False once its folder has gone.


class Projects:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._file = core.workspace.home / "projects.json"

    def list(self) -> builtins.list[ListedProject]:
        return sorted(map(_listed, self._paths()), key=lambda entry: (entry.name.casefold(), entry.path))

    def add(self, folder: str | Path | None = None) -> ListedProject:
        """Add the project that holds `folder`, by default this one, to the list. Nothing in it is changed."""
        root = self._core.workspace.root
        if folder is not None:
            self._core.actor.require_person("add another project")
            if not str(folder).strip():
                raise Refused("No folder is named. Give the path of a project's folder.")
            root = Workspace(Path(os.path.expanduser(str(folder).strip()))).root
        with self._editing() as paths:
            if str(root) not in paths:
                paths.append(str(root))
        return _listed(str(root))

    def remove(self, which: str) -> ListedProject:
        """Take a project off the list, by its id, name or folder. Its files and memory stay."""
        self._core.actor.require_person("remove a project")
        folder = str(Path(os.path.expanduser(which)).resolve()) if which.isprintable() and which else ""
        with self._editing() as paths:
            listed = [_listed(path) for path in paths]
            found = [entry for entry in listed if which in (entry.id, entry.name)]
            found = found or [entry for entry in listed if entry.path == folder]
            if not found:
                raise NotFound(f"No listed project is {which!r}. See `moorline projects list`.")
            if len(found) > 1:
                ids = ", ".join(entry.id for entry in found)
                raise Refused(f"More than one project is named {which}. Give its folder or its id: {ids}.")
            paths.remove(found[0].path)
        return found[0]

    @contextmanager
    def _editing(self) -> Iterator[builtins.list[str]]:
        from filelock import FileLock

        self._file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._file.with_suffix(".lock")):
            paths = self._paths()
            yield paths
            document = {"version": VERSION, "projects": [{"path": path} for path in paths]}
            write_atomically(self._file, json.dumps(document, indent=2) + "\n")

    def _paths(self) -> builtins.list[str]:
        text = read_text(self._file)
        if text is None:
            return []
        try:
            document = json.loads(text)
            if document["version"] > VERSION:
                raise Refused(f"{self._file} was written by a newer Moorline. Upgrade Moorline.")
            return list(dict.fromkeys(str(entry["path"]) for entry in document["projects"]))
        except (ValueError, KeyError, TypeError):
            raise Broken(f"{self._file} is not a list of projects. Fix it, or delete it.") from None


def _listed(path: str) -> ListedProject:
    return ListedProject(digest(path, 8), Path(path).name or path, path, Path(path).is_dir())
