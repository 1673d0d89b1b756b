"""Finds `.moorline/` folders below the root. Only the root's is read, so people must be told of any other."""

from collections.abc import Iterable
from pathlib import Path

from moorline.core.workspace import CONFIG_FILE, MEMORY_FOLDER, TEAM_FOLDER, Workspace

NOT_READ = (
    f"Only the repository's own {TEAM_FOLDER}/ is read, so its memories, rules and guards have no effect."
)
HOW_TO_MOVE = (
    f"Move its memories to {MEMORY_FOLDER}/ at the root, start their anchors and paths there, and delete it."
)


def nested_among(paths: Iterable[str]) -> list[str]:
    """Return the nested folders that hold any of these repository paths."""
    marker = f"/{TEAM_FOLDER}/"
    return sorted({f"{path.partition(marker)[0]}/{TEAM_FOLDER}" for path in paths if marker in path})


def nested_above(workspace: Workspace, start: Path) -> list[str]:
    """Return the nested folders that someone who works in `start` would expect to apply."""
    start = start.resolve()
    below_root = [folder for folder in (start, *start.parents) if workspace.root in folder.parents]
    return [
        (folder / TEAM_FOLDER).relative_to(workspace.root).as_posix()
        for folder in below_root
        if (folder / MEMORY_FOLDER).is_dir() or (folder / CONFIG_FILE).is_file()
    ]
