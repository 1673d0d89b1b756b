"""Checks and redacts what a writer gives, before it becomes part of a document."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from moorline.base import clock
from moorline.base.errors import Refused
from moorline.base.redaction import Redactor
from moorline.core.plugins import Plugins
from moorline.memory.file_format import checked_importance, clean_tags
from moorline.memory.model import (
    ANCHORS_KEY,
    ASSUMES_KEY,
    FORMAT_KEY,
    IMPORTANCE_KEY,
    MAX_BYTES,
    PROOF_KEY,
    SUPERSEDES_KEY,
    TYPES,
    known_type,
)

_RESERVED_KEYS = (
    "type",
    "status",
    "generated",
    "verified",
    ANCHORS_KEY,
    ASSUMES_KEY,
    PROOF_KEY,
    FORMAT_KEY,
    SUPERSEDES_KEY,
)
_MAX_TITLE_CHARS = 300


class ClaimOptions(NamedTuple):
    """The options that a writer gives for a claim, besides anchors. A field that is None changes nothing."""

    absent: Sequence[str] | None = None
    users: Sequence[str] | None = None
    proof: Sequence[str] | None = None

    @property
    def is_empty(self) -> bool:
        return all(option is None for option in self)


NO_OPTIONS = ClaimOptions()


class MemoryFields(NamedTuple):
    """The parts of a memory that a writer gives. None leaves a part as it is."""

    text: str | None = None
    type: str | None = None
    title: str | None = None
    description: str | None = None  # An empty string removes it.
    tags: Sequence[str] | None = None
    importance: float | None = None
    fields: dict[str, Any] | None = None  # Any further frontmatter.
    until: str | None = None  # The day on which it goes stale. An empty string removes it.


def checked_text(text: str, redactor: Redactor) -> str:
    """Return the text as it will be saved. Refuse one that is too long, is not UTF-8 or ends up empty."""
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        raise Refused(f"A memory takes at most {MAX_BYTES // 10**6} MB. Split it, or save a summary.")
    if re.search("[\udc80-\udcff]", text):  # Python holds an argument's invalid bytes as these.
        raise Refused("The text is not UTF-8. Give it as UTF-8.")
    cleaned = redactor.clean(text).replace("\r\n", "\n").lstrip("\n").rstrip()
    if not cleaned:
        raise Refused("There is no text to save. Say what you learned, outside any <private> section.")
    return cleaned


def checked_frontmatter(given: MemoryFields, redactor: Redactor, plugins: Plugins) -> dict[str, Any]:
    """Return the frontmatter keys that the writer sets. A value of None removes its key."""
    if len(given.title or "") > _MAX_TITLE_CHARS:
        raise Refused(f"A title takes at most {_MAX_TITLE_CHARS} characters. Put the rest in the text.")
    for key in given.fields or {}:
        if key.lower() in _RESERVED_KEYS:
            raise Refused(f"Moorline sets {key} itself. Leave it out of the fields.")
    header: dict[str, Any] = {}
    if given.type is not None:
        header["type"] = checked_type(given.type, plugins)
    title = " ".join(redactor.clean(given.title or "", "title").split())
    if title:
        header["title"] = title
    if given.description is not None:
        header["description"] = " ".join(redactor.clean(given.description, "description").split()) or None
    if given.tags is not None:
        header["tags"] = clean_tags(redactor.clean_all(given.tags, "tags")) or None
    if given.importance is not None:
        header[IMPORTANCE_KEY] = checked_importance(given.importance)
    if given.until is not None:
        header["stale_after"] = _future_day(given.until) if given.until.strip() else None
    further: dict[str, Any] = redactor.clean_all(given.fields or {})
    return header | further


def _future_day(typed: str) -> str:
    day = clock.day_or_instant(typed)
    if day <= clock.now():
        raise Refused(f"{day} is not in the future, so the memory would be stale at once. Give a later date.")
    return day


def checked_type(given: str, plugins: Plugins) -> str:
    """Return the name of a built-in type or of one that a plugin adds. Plugins load only if they are needed."""
    if given.strip().lower() in TYPES:
        return known_type(given)
    added = plugins.call("moorline_memory_types", lambda names: [name.lower() for name in names])
    return known_type(given, tuple(name for names in added for name in names))
