"""A wiki of draft pages, for people to read and edit. MemKernel's wiki has the same layout, and is read too."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

from moorline.base import clock
from moorline.base.errors import Refused
from moorline.base.files import decode, digest
from moorline.base.markdown_text import inert, without_control_codes
from moorline.base.redaction import redact
from moorline.exchange.okf import GENERATED_MARK, link
from moorline.exchange.source import Fields, ImportSource
from moorline.exchange.trees import Tree
from moorline.exchange.values import Found, ImportedEntry, Known
from moorline.memory import file_format, frontmatter
from moorline.memory.model import (
    ANCHORS_KEY,
    ASSUMES_KEY,
    DEPRECATED,
    DRAFT,
    GUARD_KEY,
    IMPORTANCE_KEY,
    LIFETIMES,
    PROJECT,
    PROOF_KEY,
    SUPERSEDED_BY_KEY,
    SUPERSEDES_KEY,
    Memory,
    short_id,
)
from moorline.memory.raw import RawMemories
from moorline.rules.rule import AGENTS_KEY, LEVEL_KEY, PATHS_KEY

_PAGE_TYPES = {"decision": "decision", "procedure": "workflow", "skill": "workflow"}
_MEMORY_TYPES = {"decision": "decision", "workflow": "procedure"}
# These fields travel with a page, so that it means the same in another project.
_CARRIED = (
    "description",
    "stale_after",
    IMPORTANCE_KEY,
    ANCHORS_KEY,
    ASSUMES_KEY,
    PROOF_KEY,
    LEVEL_KEY,
    PATHS_KEY,
    AGENTS_KEY,
    GUARD_KEY,
)
# This field holds the memory's short id, and hashes of the title and text as they were written.
_ORIGIN_KEY = "x-moorline-page"
# MemKernel writes this for a section that it has nothing to say in.
_UNFILLED = r"(?m)^## .*\n\s*_Not recorded in memory .*_[ \t]*$\s*?(?=^## |\Z)"


def recognises(source: ImportSource) -> bool:
    return source.has_page_with("page_type") and not source.has_page_with("page_type", "type")


def read(source: ImportSource) -> Iterator[Found]:
    return source.each_page(partial(_entry, source))


def _entry(source: ImportSource, name: str, fields: Fields, body: str) -> Found:
    """Read one page: as a new memory, as an edit that supersedes its memory, or as unchanged."""
    heading, text = _heading_and_text(body)
    if "memkernel_ref" in fields:
        text = re.sub(_UNFILLED, "", text).strip()
        if len(re.findall("(?m)^## ", text)) == 1:
            text = re.sub(r"\A## .*", "", text)
    origin = fields[_ORIGIN_KEY] if isinstance(fields.get(_ORIGIN_KEY), dict) else {}
    title_field = str(fields.get("title", ""))
    # An unedited heading may differ from the title, but only by its escaping.
    heading = "" if heading == _heading_for(title_field) else heading.replace("\\<", "<")
    titles = [title for title in (title_field, heading) if title]
    retitled = next((title for title in titles if _hash(title) != origin.get("title")), "")
    type = str(fields.get("memory_type", "")).strip().lower()
    if not type or type in LIFETIMES:
        type = _MEMORY_TYPES.get(str(fields.get("page_type")).strip().lower(), "fact")
    tags = file_format.clean_tags(fields.get("tags", ""))
    old = _current(source.memory.raw, str(origin.get("memory", "")))
    if not old:
        carried = {key: fields.get(key) for key in _CARRIED} | {"sources": _sources(fields)}
        return ImportedEntry(name, type, text, retitled or next(iter(titles), ""), tags=tags, fields=carried)
    reworded = _hash(text) != origin.get("text")
    text = text if reworded else old.text
    title = retitled or ("" if old.title == file_format.title_from(old.text) else old.title)
    if not (reworded or retitled) or (_hash(text) == _hash(old.text) and retitled in ("", old.title)):
        return Known(name)
    # New words do not vouch for the code, so the anchors keep their stamps.
    kept = {key: value for key, value in old.fields.items() if key not in ("title", "verified")}
    return ImportedEntry(name, old.type, text, title, fields=kept, supersedes=old)


def _heading_for(title: str) -> str:
    """Return a title as plain text: with no control code, HTML tag or `@path` import."""
    return re.sub(r"(`+).*?\1|<", lambda match: match[0] if match[1] else "\\<", inert(title)).strip()


def _heading_and_text(body: str) -> tuple[str, str]:
    heading = re.match(r"\s*#[^\S\n]+(.*)\n?", body)
    return (heading[1].strip(), body[heading.end() :].strip()) if heading else ("", body)


def _sources(fields: Fields) -> list[dict[str, Any]]:
    entries = (
        entry if isinstance(entry, dict) else {"url": entry}
        for entry in file_format.as_list(fields.get("sources"))
    )
    return [
        {"resource": resource} for entry in entries if (resource := entry.get("resource") or entry.get("url"))
    ]


def _lineage(raw: RawMemories, id: str, link_key: str) -> Iterator[Memory]:
    """Yield the project memory with this short id, then the one that its `link_key` names, and so on."""
    seen = set()
    while id and id not in seen:
        seen.add(id)
        memory = raw.get(id)
        if not memory or memory.tier != PROJECT or memory.problem:
            return
        yield memory
        id = _linked(memory, link_key)


def _linked(memory: Memory, key: str) -> str:
    return str(next(iter(file_format.as_list(memory.fields.get(key))), ""))


def _current(raw: RawMemories, id: str) -> Memory | None:
    """Return the latest version of a memory, following what superseded it."""
    memory = None
    for memory in _lineage(raw, id, SUPERSEDED_BY_KEY):
        if memory.status != DEPRECATED:
            break
    return memory


def _hash(text: str) -> str:
    return digest(" ".join(redact(text).split()), 12)


def path_of(memory: Memory) -> str:
    id = short_id(memory.id)
    name = file_format.slug(memory.id.rpartition("/")[2].removesuffix(id))
    return f"{_PAGE_TYPES.get(memory.type, 'concept')}s/{name}-{id}.md"


def has_page(memory: Memory, raw: RawMemories, read_page: Callable[[str], bytes | None]) -> bool:
    """Return True if the memory has its own page, or came from an edit to the page of one that it superseded."""
    if read_page(path_of(memory)) is not None:
        return True
    for earlier in _lineage(raw, _linked(memory, SUPERSEDES_KEY), SUPERSEDES_KEY):
        with suppress(Refused):
            _, body = frontmatter.parse(decode(read_page(path_of(earlier)) or b"", "it"))
            _, text = _heading_and_text(body)
            if _hash(text) == _hash(memory.text):
                return True
    return False


def page(memory: Memory) -> bytes:
    id = short_id(memory.id)
    sources = [{"resource": resource} for resource in (f"moorline:{id}", *memory.refs)]
    title, text = without_control_codes(memory.title), without_control_codes(memory.text)
    fields = {
        "page_type": _PAGE_TYPES.get(memory.type, "concept"),
        "memory_type": memory.type,
        "title": title,
        "status": "draft",
        "written_by": _agent_label(memory),
        "tags": list(memory.tags),
        "sources": [*sources, *(source for source in _sources(memory.fields) if source not in sources)],
        **{key: memory.fields.get(key) for key in _CARRIED},
        _ORIGIN_KEY: {"memory": id, "title": _hash(title), "text": _hash(text)},
    }
    given = {key: value for key, value in fields.items() if value}
    return frontmatter.render(given, f"# {_heading_for(title)}\n\n{text}").encode()


def _agent_label(memory: Memory) -> str:
    """Return a warning for a memory that an agent wrote and no person has approved."""
    return f"agent {memory.author}, not reviewed" if memory.status == DRAFT else ""


def listings(new: list[Memory], earlier: Tree) -> Tree:
    """Return the index and the log. They only grow, so what people added to them stays."""
    index = earlier.get("index.md", f"{GENERATED_MARK}\n\n# Wiki\n\n".encode())
    log = earlier.get("log.md", f"{GENERATED_MARK}\n\n# Log\n\n".encode())
    listed = set(re.findall(r"\]\((\S+)\)", index.decode(errors="replace")))
    index_lines, log_lines = [], []
    for memory in new:
        page_link = link(without_control_codes(memory.title), path_of(memory))
        if quote(path_of(memory)) not in listed:
            label = ", agent-written" if memory.status == DRAFT else ""
            index_lines.append(f"* {page_link} - {memory.type}{label}\n")
        log_lines.append(f"* {clock.today()}: created {page_link}\n")
    return {"index.md": index + "".join(index_lines).encode(), "log.md": log + "".join(log_lines).encode()}
