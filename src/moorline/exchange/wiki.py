"""A wiki of draft pages, for people to read and edit. MemKernel's wiki has the same layout, and is read too."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from moorline.base import clock
from moorline.base.errors import Refused
from moorline.base.files import decode, digest
from moorline.base.redaction import redact
from moorline.exchange.okf import MARK, link
from moorline.exchange.source import Fields, ImportSource
from moorline.exchange.trees import Tree
from moorline.exchange.values import Found, ImportedEntry, Known
from moorline.memory import file_format, frontmatter
from moorline.memory._index import MemoryIndex
from moorline.memory.kinds import DEPRECATED, LIFETIMES, PROJECT
from moorline.memory.model import ANCHORS_KEY, GUARD_KEY, IMPORTANCE_KEY, Memory, short_id
from moorline.memory.writing import SUPERSEDED_BY_KEY, SUPERSEDES_KEY
from moorline.rules.rule import AGENTS_KEY, LEVEL_KEY, PATHS_KEY

_PAGE_TYPES = {"decision": "decision", "procedure": "workflow", "skill": "workflow"}
_MEMORY_TYPES = {"decision": "decision", "workflow": "procedure"}
# They travel with a page, so that it means the same in another project.
_CARRIED = (
    "description",
    "stale_after",
    IMPORTANCE_KEY,
    ANCHORS_KEY,
    LEVEL_KEY,
    PATHS_KEY,
    AGENTS_KEY,
    GUARD_KEY,
)
# The memory's hash ending, and hashes of the title and text as they were written.
_ORIGIN_KEY = "x-moorline-page"
_UNFILLED = r"(?m)^## .*\n\s*_Not recorded in memory .*_[ \t]*$\s*?(?=^## |\Z)"


def recognises(source: ImportSource) -> bool:
    return source.has_page_with("page_type") and not source.has_page_with("page_type", "type")


def read(source: ImportSource) -> Iterator[Found]:
    return source.each_page(partial(_entry, source))


def _entry(source: ImportSource, name: str, fields: Fields, body: str) -> Found:
    heading, text = _heading_and_text(body)
    if "memkernel_ref" in fields:
        text = re.sub(_UNFILLED, "", text).strip()
        if len(re.findall("(?m)^## ", text)) == 1:
            text = re.sub(r"\A## .*", "", text)
    origin = fields[_ORIGIN_KEY] if isinstance(fields.get(_ORIGIN_KEY), dict) else {}
    titles = [title for title in (str(fields.get("title", "")), heading) if title]
    retitled = next((title for title in titles if _hash(title) != origin.get("title")), "")
    type = str(fields.get("memory_type", "")).strip().lower()
    if not type or type in LIFETIMES:
        type = _MEMORY_TYPES.get(str(fields.get("page_type")).strip().lower(), "fact")
    tags = file_format.clean_tags(fields.get("tags", ""))
    if not (old := _current(source.parts.memory.catalog, str(origin.get("memory", "")))):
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


def _lineage(catalog: MemoryIndex, handle: str, link_key: str) -> Iterator[Memory]:
    """The project memory with this hash ending, then the one that its `link_key` names, and so on."""
    seen = set()
    while handle and handle not in seen and (key := catalog.key_of(handle)):
        seen.add(handle)
        if not (memory := catalog.load([key]).get(key)) or memory.tier != PROJECT or memory.problem:
            return
        yield memory
        handle = _linked(memory, link_key)


def _linked(memory: Memory, key: str) -> str:
    return str(next(iter(file_format.as_list(memory.fields.get(key))), ""))


def _current(catalog: MemoryIndex, handle: str) -> Memory | None:
    memory = None
    for memory in _lineage(catalog, handle, SUPERSEDED_BY_KEY):
        if memory.status != DEPRECATED:
            break
    return memory


def _hash(text: str) -> str:
    return digest(" ".join(redact(text).split()), 12)


def path_of(memory: Memory) -> str:
    handle = short_id(memory.id)
    name = file_format.slug(memory.id.rpartition("/")[2].removesuffix(handle))
    return f"{_PAGE_TYPES.get(memory.type, 'concept')}s/{name}-{handle}.md"


def has_page(memory: Memory, catalog: MemoryIndex, there: Callable[[str], bytes | None]) -> bool:
    """Its own; or that of a memory which it superseded, edited to say what it says."""
    if there(path_of(memory)) is not None:
        return True
    for earlier in _lineage(catalog, _linked(memory, SUPERSEDES_KEY), SUPERSEDES_KEY):
        with suppress(Refused):
            _, body = frontmatter.parse(decode(there(path_of(earlier)) or b"", "it"))
            if _hash(_heading_and_text(body)[1]) == _hash(memory.text):
                return True
    return False


def page(memory: Memory) -> bytes:
    handle = short_id(memory.id)
    sources = [{"resource": resource} for resource in (f"moorline:{handle}", *memory.refs)]
    fields = {
        "page_type": _PAGE_TYPES.get(memory.type, "concept"),
        "memory_type": memory.type,
        "title": memory.title,
        "status": "draft",
        "tags": list(memory.tags),
        "sources": [*sources, *(source for source in _sources(memory.fields) if source not in sources)],
        **{key: memory.fields.get(key) for key in _CARRIED},
        _ORIGIN_KEY: {"memory": handle, "title": _hash(memory.title), "text": _hash(memory.text)},
    }
    given = {key: value for key, value in fields.items() if value}
    return frontmatter.render(given, f"# {memory.title}\n\n{memory.text}").encode()


def listings(new: list[Memory], earlier: Tree) -> Tree:
    """The index and the log, which only grow: what people added to them stays."""
    links = [(link(memory.title, path_of(memory)), memory.type) for memory in new]
    index = earlier.get("index.md", f"{MARK}\n\n# Wiki\n\n".encode())
    log = earlier.get("log.md", f"{MARK}\n\n# Log\n\n".encode())
    listed = set(re.findall(r"\]\((\S+)\)", index.decode(errors="replace")))
    unlisted = (f"* {to} - {type}\n" for to, type in links if to.rpartition("](")[2][:-1] not in listed)
    return {
        "index.md": index + "".join(unlisted).encode(),
        "log.md": log + "".join(f"* {clock.today()}: created {to}\n" for to, _ in links).encode(),
    }
