"""Decides which file names and paths belong to memories."""

import re
from collections.abc import Iterable

from moorline.core.workspace import MEMORY_FOLDER

# The Open Knowledge Format keeps these names for listings and history.
RESERVED = ("index.md", "log.md")
# Where the verification records of all project memories are.
RECORDS_SUBFOLDER = "verifications"
RECORDS_FOLDER = f"{MEMORY_FOLDER}/{RECORDS_SUBFOLDER}"
_RECORD_ENDING = ".verified"


def is_visible_name(name: str) -> bool:
    """Return False for a hidden file or folder, and for a name that is not UTF-8 and so cannot be indexed."""
    return not name.startswith(".") and name.isprintable()


def is_memory_name(name: str) -> bool:
    """Return True if a file of this name, in a memory folder, is a memory."""
    return name.endswith(".md") and is_visible_name(name) and name not in RESERVED


def is_memory_path(path: str) -> bool:
    """Return True if this path, from the repository's root, is that of a project memory."""
    return path.startswith(f"{MEMORY_FOLDER}/") and is_memory_name(path.rpartition("/")[2])


def id_at(path: str) -> str:
    """Return the id of the project memory at this path."""
    return path.removeprefix(f"{MEMORY_FOLDER}/").removesuffix(".md")


def project_path(id: str) -> str:
    """Return the path of the project memory with this id, from the repository's root."""
    return f"{MEMORY_FOLDER}/{id}.md"


def record_prefix(id: str) -> str:
    """Return how the names of a memory's verification records start. An id may hold a slash, and a name cannot."""
    return id.replace("%", "%25").replace("/", "%2F") + "."


def record_name(id: str, content_hash: str) -> str:
    return record_prefix(id) + content_hash + _RECORD_ENDING


def id_of_record(name: str) -> str:
    """Return the id of the memory that a record of this name is about, or an empty string for any other name."""
    if not name.endswith(_RECORD_ENDING) or not is_visible_name(name) or "/" in name:
        return ""
    return name.removesuffix(_RECORD_ENDING).rpartition(".")[0].replace("%2F", "/").replace("%25", "%")


def is_record_path(path: str) -> bool:
    """Return True if this path, from the repository's root or the memory folder, is a verification record's."""
    folder, _, name = path.rpartition("/")
    return folder.rpartition("/")[2] == RECORDS_SUBFOLDER and bool(id_of_record(name))


def memory_path_of(path: str) -> str | None:
    """Return the path of the project memory that this file is, or is a record of. Return None for other files."""
    folder, _, name = path.rpartition("/")
    id = id_of_record(name) if folder == RECORDS_FOLDER else ""
    if id and is_plain_path(id):
        return project_path(id)
    return path if is_memory_path(path) else None


def memory_paths_of(paths: Iterable[str]) -> list[str]:
    """Return the distinct project memories that a change to these files changes."""
    return list(dict.fromkeys(filter(None, map(memory_path_of, paths))))


def is_plain_path(path: str) -> bool:
    """Return True if a relative path stays below its folder on every system, and has no hidden part."""
    return not re.search(r"(?:^|/)(?:[./]|\Z)|[\\:\x00-\x1f\ud800-\udfff]", path)
