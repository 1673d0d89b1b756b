"""Which file names and paths belong to memories."""

import re

from moorline.core.workspace import MEMORY_FOLDER

# The Open Knowledge Format keeps these names for listings and history.
RESERVED = ("index.md", "log.md")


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


def is_plain_path(path: str) -> bool:
    """Return True if a relative path stays below its folder on every system, and has no hidden part."""
    return not re.search(r"(?:^|/)(?:[./]|\Z)|[\\:\x00-\x1f\ud800-\udfff]", path)
