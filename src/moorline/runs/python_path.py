"""Makes an agent and its checks import the Python code of the checkout that they run in.

An editable install points at the user's own checkout. Left alone, `pytest` in a run's checkout would test
that code, and pass whatever the agent had done.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from moorline.base.git import Git

# Where an environment keeps its packages, relative to the folder above its programs.
_SITE_PACKAGES = ("lib/python*/site-packages", "Lib/site-packages")
_MAX_SECONDS_TO_ANSWER = 60


def importing_from(checkout: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """Return `variables` with a `PYTHONPATH` that puts `checkout` before the repository's other worktrees."""
    inherited = [entry for entry in variables.get("PYTHONPATH", "").split(os.pathsep) if entry]
    folders = [*map(Path, inherited), *_editable_folders(checkout, variables)]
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


def _editable_folders(checkout: Path, variables: Mapping[str, str]) -> Iterator[Path]:
    """Yield the source folders that editable installs add to the Python environments on PATH."""
    entries = [entry for entry in variables.get("PATH", "").split(os.pathsep) if entry]
    environments = dict.fromkeys(Path(entry).parent for entry in entries)
    beside_programs = [found for each in environments for name in _SITE_PACKAGES for found in each.glob(name)]
    for site_packages in dict.fromkeys([*beside_programs, *_reported_site_packages(checkout, variables)]):
        yield from _editable_folders_in(site_packages)


def _reported_site_packages(checkout: Path, variables: Mapping[str, str]) -> list[Path]:
    """Ask the first Python on PATH where its packages are. Behind a shim, or in the user's home, only it knows."""
    programs = (shutil.which(name, path=variables.get("PATH", "")) for name in ("python", "python3"))
    # On Windows, `which` looks in the current folder first.
    python = next((program for program in programs if program and os.path.isabs(program)), None)
    if not python:
        return []
    try:
        done = subprocess.run(
            [python, "-X", "utf8", "-c", "import sys; print(*sys.path, sep=chr(10))"],
            cwd=checkout,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_MAX_SECONDS_TO_ANSWER,
        )
    except (OSError, subprocess.TimeoutExpired):  # Then it cannot run a check either.
        return []
    folders = map(Path, done.stdout.decode(errors="replace").splitlines())
    return [folder for folder in folders if folder.name in ("site-packages", "dist-packages")]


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
