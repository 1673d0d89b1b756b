"""Ties promoted knowledge to the code that it came from, so that no project serves it once it is false there."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from moorline.base.errors import Refused
from moorline.core.workspace import MEMORY_FOLDER, Workspace
from moorline.memory import file_format, frontmatter, verification_records
from moorline.memory.model import (
    ANCHORS_KEY,
    ASSUMES_KEY,
    DEPRECATED,
    KNOWLEDGE,
    ORIGIN_ANCHORS_KEY,
    ORIGIN_KEY,
    PROJECT,
    Memory,
    content_hash,
)
from moorline.memory.paths import is_plain_path


def origin_fields(workspace: Workspace, original: Memory) -> dict[str, Any]:
    """Return the frontmatter that ties a piece of knowledge to the memory that it is promoted from."""
    origin = {
        "root": str(workspace.root),
        "id": original.id if original.tier == PROJECT else "",
        "wording": _wording_hash(original),
        "assumes": original.fields.get(ASSUMES_KEY),
    }
    return {
        ORIGIN_KEY: {key: value for key, value in origin.items() if value},
        ORIGIN_ANCHORS_KEY: file_format.anchor_entries(list(original.anchors)),
    }


def origin_of(memory: Memory) -> dict[str, Any]:
    origin = memory.fields.get(ORIGIN_KEY) if memory.tier == KNOWLEDGE else None
    return origin if isinstance(origin, dict) else {}


def stands_for(original: Memory, copy: Memory) -> bool:
    """Return True if a project memory still says what it said when `copy` was promoted from it."""
    origin = origin_of(copy)
    return not origin or (original.status != DEPRECATED and origin.get("wording") == _wording_hash(original))


def problem_at_origin(copy: Memory, is_stale: Callable[[Path, Memory], bool]) -> str:
    """Return why promoted knowledge must be withheld, or an empty string.

    `is_stale` checks a memory against the project in a folder. If the project is no longer on this machine,
    the knowledge stands by itself.
    """
    origin = origin_of(copy)
    root = Path(str(origin.get("root", "")))
    if not root.is_absolute():
        return ""
    id = str(origin.get("id", ""))
    try:
        if not root.is_dir():
            return ""
        data = verification_records.read_from_disk(root / MEMORY_FOLDER, id) if is_plain_path(id) else None
        original = file_format.read_memory(id, PROJECT, data) if data else _as_promoted(copy)
        if data and not stands_for(original, copy):
            return f"was promoted from {root.name}, where it has been corrected or superseded since"
        return f"was promoted from {root.name}, where it is stale" if is_stale(root, original) else ""
    except (OSError, Refused):
        return f"was promoted from {root.name}, which cannot be read"


def _as_promoted(copy: Memory) -> Memory:
    """Rebuild an original that is gone, with the stamps that it had when it was promoted."""
    fields = {key: copy.fields.get(key) for key in ("title", "description")} | {
        ANCHORS_KEY: copy.fields.get(ORIGIN_ANCHORS_KEY),
        ASSUMES_KEY: origin_of(copy).get("assumes"),
    }
    document = frontmatter.render({key: value for key, value in fields.items() if value}, copy.text)
    return file_format.read_memory(copy.id, PROJECT, document.encode())


def _wording_hash(memory: Memory) -> str:
    return content_hash("", memory.text)
