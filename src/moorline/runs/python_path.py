"""Makes a check import the Python code of the checkout that it runs in.

An editable install points at the user's own checkout. Left alone, `pytest` in a run's checkout would test
that code, and pass whatever the agent had done.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from moorline.base.git import Git

# Where an environment keeps its packages, relative to the folder above its programs.
_SITE_PACKAGES = ("lib/python*/site-packages", "Lib/site-packages")


def importing_from(checkout: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """Return `variables` with a `PYTHONPATH` that puts `checkout` before the repository's other worktrees."""
    inherited = [entry for entry in variables.get("PYTHONPATH", "").split(os.pathsep) if entry]
    folders = [*map(Path, inherited), *_editable_folders(variables.get("PATH", ""))]
    worktrees = _worktrees(checkout) if folders else []
    own_folders = []
    for folder in (each.resolve() for each in folders if each.is_absolute()):
        owner = next((worktree for worktree in worktrees if folder.is_relative_to(worktree)), None)
        if owner and owner != checkout.resolve():
            own_folders.append(checkout / folder.relative_to(owner))
    first = [str(folder) for folder in dict.fromkeys(own_folders) if folder.is_dir()]
    if not first:
        return dict(variables)
    return {**variables, "PYTHONPATH": os.pathsep.join([*first, *inherited])}


def _worktrees(checkout: Path) -> list[Path]:
    """Return the repository's worktrees, with a nested one before the one that holds it."""
    lines = (Git(checkout).ask("worktree", "list", "--porcelain") or "").splitlines()
    paths = [Path(line.removeprefix("worktree ")).resolve() for line in lines if line.startswith("worktree ")]
    return sorted(paths, reverse=True)


def _editable_folders(search_path: str) -> Iterator[Path]:
    """Yield the source folders that editable installs add to the Python environments on `search_path`."""
    environments = dict.fromkeys(Path(entry).parent for entry in search_path.split(os.pathsep) if entry)
    for environment in environments:
        for pattern in _SITE_PACKAGES:
            for site_packages in environment.glob(pattern):
                yield from _editable_folders_in(site_packages)


def _editable_folders_in(site_packages: Path) -> list[Path]:
    # These are slow to import, and most commands never run a check.
    from urllib.parse import urlparse
    from urllib.request import url2pathname

    folders: list[Path] = []
    for file in sorted(site_packages.glob("*.pth")):
        with suppress(OSError, ValueError):
            folders += [Path(line) for line in file.read_text("utf-8").splitlines() if os.path.isabs(line)]
    # For a package at the top of its project, setuptools installs an import hook and writes no path.
    for file in sorted(site_packages.glob("*.dist-info/direct_url.json")):
        with suppress(OSError, ValueError, KeyError):
            origin = json.loads(file.read_bytes())
            project = Path(url2pathname(urlparse(origin["url"]).path))
            if origin["dir_info"]["editable"] and not any(each.is_relative_to(project) for each in folders):
                folders.append(project)
    return folders
