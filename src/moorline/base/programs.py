"""Finding a program to start."""

import os
import shutil


def on_path(name: str, path: str | None = None) -> str | None:
    """Find a program on PATH. On Windows `shutil.which` looks in the current folder, so a clone could supply one."""
    if os.name != "nt" or os.path.dirname(name):
        return shutil.which(name, path=path)
    endings = ("",) if name.lower().endswith((".exe", ".cmd", ".bat")) else (".exe", ".cmd", ".bat")
    folders = filter(os.path.isabs, path.split(os.pathsep) if path else os.get_exec_path())
    files = (os.path.join(folder, name + ending) for folder in folders for ending in endings)
    return next(filter(os.path.isfile, files), None)
