"""A write to a file, and the files that a pattern or a folder stands for."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from glob import iglob
from itertools import islice
from typing import NamedTuple

from moorline.shell.commands import is_known

# A hook cannot list a huge folder. The folders that guards name outright are listed separately.
_MAX_ENTRIES = 2_000
_NOT_LISTED = (".git", "node_modules", ".venv", "venv", "__pycache__")


class Write(NamedTuple):
    path: str  # Absolute.
    text: str | None = None  # None if it is not known.
    partial: bool = False  # `text` is added to the file, and is not the whole of it.
    removes: bool = False
    within: bool = False  # The path was not named: it is in a folder that was.
    keeps_meaning: bool = False  # Only its mode, owner, times or formatting change.
    copied_from: str = ""  # The file that it becomes a copy of.
    from_git: bool = False  # It becomes a version that was once committed.


def each_file(write: Write, guarded: Sequence[str] = ()) -> Iterator[Write]:
    """Yield the write for each path that its pattern matches, and for each file in a folder that it removes.

    `guarded` are files and folders to look at first, in case there is too much to list.
    """
    for path in paths_matching(write.path, guarded):
        yield write._replace(path=path)
        if write.removes and not os.path.islink(path):
            for file in _guarded_first(path, guarded):
                if os.path.isfile(file):
                    yield Write(file, removes=True, within=True)


def paths_matching(pattern: str, guarded: Sequence[str] = ()) -> list[str]:
    """Return the paths that a shell pattern matches, or the word itself if it is no pattern."""
    if not is_known(pattern) or not re.search(r"[*?[]", pattern) or os.path.lexists(pattern):
        return [pattern]
    start, any_depth, name = pattern.partition(f"{os.sep}**{os.sep}")
    found = list(islice(iglob(start or os.sep), _MAX_ENTRIES))
    if any_depth:
        below = (path for folder in found for path in _guarded_first(folder, guarded))
        return [path for path in below if fnmatchcase(os.path.basename(path), name)]
    # Brackets that match nothing are part of a new file's name.
    return found or ([] if "*" in pattern else [pattern])


def entries_below(folder: str) -> list[str]:
    """Return the files and folders at any depth in a folder, nearest first, up to a limit."""
    found: list[str] = []
    folders = [folder]
    for current in folders:
        try:
            with os.scandir(current) as entries:
                for entry in islice(entries, _MAX_ENTRIES - len(found)):
                    found.append(entry.path)
                    if entry.name not in _NOT_LISTED and entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
        except (OSError, ValueError):
            continue
        if len(found) >= _MAX_ENTRIES:
            break
    return found


def _guarded_first(folder: str, guarded: Sequence[str]) -> list[str]:
    inside = [
        place for place in guarded if place.startswith(os.path.join(folder, "")) and os.path.lexists(place)
    ]
    return [*(path for place in inside for path in (place, *entries_below(place))), *entries_below(folder)]
