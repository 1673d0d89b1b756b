"""Describes the copy of Moorline that is running: where it came from, and whether agents will find it later."""

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

from moorline.base.programs import on_path


class GitOrigin(NamedTuple):
    url: str
    commit: str


def git_origin() -> GitOrigin:
    """Return the git repository that this copy was installed from. Both fields are empty if there is none."""
    from importlib import metadata  # It is slow to import, and hooks load this module.

    origin = json.loads(metadata.distribution("moorline").read_text("direct_url.json") or "{}")
    commit = origin.get("vcs_info", {}).get("commit_id", "")
    return GitOrigin(origin["url"] if commit else "", commit)


def is_temporary() -> bool:
    """Return whether this copy is inside a cache, where `uvx` and `pipx run` make theirs."""
    return any((folder / "CACHEDIR.TAG").is_file() for folder in Path(sys.prefix).parents)


def installed_program(name: str) -> str | None:
    """Find a program on the PATH that agents will have. A temporary copy is on PATH only for this command."""
    if not is_temporary():
        return on_path(name)
    folders = [folder for folder in os.get_exec_path() if not Path(folder).is_relative_to(sys.prefix)]
    return on_path(name, path=os.pathsep.join(folders)) if folders else None


def path_hint() -> str:
    """Return the step that puts Moorline's programs on PATH."""
    if not is_temporary():
        return "Add the folder that holds Moorline's programs to PATH."
    url, commit = git_origin()
    source = f"git+{url}@{commit}" if url else "SOURCE"
    installer = "uv tool install" if on_path("uv") else "pipx install"
    return f"This copy of Moorline is temporary. Install it with `{installer} {source}`."
