"""Plain Markdown notes: those of Serena and Cline, and the memory folders of Claude Code and Gemini CLI."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from moorline.base.errors import Refused
from moorline.exchange.sections import parse_page, sections_of
from moorline.exchange.source import ImportSource, require_memory_size
from moorline.exchange.values import Found, ImportedEntry, LeftOut
from moorline.memory.model import PRIVATE, PROJECT

# A longer file is split at its headings, so that one outdated part does not withhold the rest.
_MAX_WHOLE_CHARS = 1500
_CLINE_FILES = {"projectbrief.md", "activecontext.md", "systempatterns.md", "techcontext.md"}
# An entry of a client's index, which only points to another note.
_INDEX_LINE = re.compile(r"(?m)^\s*[-*] +\[[^\]\n]*\]\([^)\n]*\.md\).*\n?")


class AgentNote(NamedTuple):
    title: str
    text: str
    type: str


def recognises(source: ImportSource) -> bool:
    is_cline = "memory-bank" in source.path.parts[-2:] or any(
        name.lower() in _CLINE_FILES for name in source.files
    )
    is_notes_folder = is_cline or ".serena" in source.path.parts[-3:] or _is_a_clients_own(source)
    is_bundle = source.has_page_with("type") and not _is_a_clients_own(source)
    return is_notes_folder and not is_bundle


def read(source: ImportSource) -> Iterator[Found]:
    tier = PRIVATE if _is_a_clients_own(source) else PROJECT
    for name in sorted(name for name in source.files if name.endswith(".md")):
        try:
            require_memory_size(len(source.files[name]))
            notes = notes_in(name, *parse_page(source.files[name]))
        except Refused as refusal:
            yield LeftOut(name, str(refusal))
            continue
        for note in notes:
            yield ImportedEntry(name, note.type, note.text, note.title, tier, finds_anchors=True)


def _is_a_clients_own(source: ImportSource) -> bool:
    is_in_place = "memory" in source.path.parts[-2:] and {".claude", ".gemini"} & {*source.path.parts}
    return bool(is_in_place) or ("MEMORY.md" in source.files and source.has_page_with("name", "description"))


def notes_in(name: str, fields: Mapping[str, Any], body: str) -> list[AgentNote]:
    """Return the notes in one file. An index of other files has none."""
    metadata = fields.get("metadata")
    kind = metadata.get("type") if isinstance(metadata, dict) else fields.get("type")
    type = "convention" if kind == "feedback" else "fact"
    if name.rpartition("/")[2] == "MEMORY.md":
        body = _INDEX_LINE.sub("", body)
    sections = [section for section in sections_of(body) if section.own_text]
    if len(sections) > 1 and len(body) > _MAX_WHOLE_CHARS:
        return [AgentNote(section.heading, section.own_text, type) for section in sections]
    if not sections:
        return []
    title = str(fields.get("description") or "")
    if len(sections) == 1:
        return [AgentNote(title or sections[0].heading, sections[0].own_text, type)]
    return [AgentNote(title, body.strip(), type)]
