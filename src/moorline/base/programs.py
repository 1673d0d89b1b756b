"""Finding a program to start."""

import os


def on_path(name: str, path: str | None = None) -> str | None:
    """As `shutil.which`, which on Windows would prefer a file in the current folder, and so run a clone's."""
    if os.name != "nt" or os.path.dirname(name):
        import shutil

        return shutil.which(name, path=path)
    endings = ("",) if name.lower().endswith((".exe", ".cmd", ".bat")) else (".exe", ".cmd", ".bat")
    folders = filter(os.path.isabs, path.split(os.pathsep) if path else os.get_exec_path())
    files = (os.path.join(folder, name + ending) for folder in folders for ending in endings)
    return next(filter(os.path.isfile, files), None)
