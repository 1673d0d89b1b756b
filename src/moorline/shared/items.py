"""Decides which files of a source are shared, and notices when a copy of one was edited."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from moorline.base.errors import Refused
from moorline.base.files import digest
from moorline.base.text import without_code_style
from moorline.code.sources import Source
from moorline.memory import frontmatter
from moorline.memory.file_format import read_memory, redact_document
from moorline.memory.model import ANCHORS_KEY, GUARD_KEY, LIFETIMES, PROJECT, STABLE, STANDING, Memory
from moorline.memory.paths import is_memory_name, project_path
from moorline.rules.rule import AGENTS_KEY, LEVEL_KEY, PATHS_KEY, parse_rule
from moorline.shared.pins import Pin

_SKILL_FILE = "SKILL.md"
_BINDING_KEYS = (GUARD_KEY, LEVEL_KEY, PATHS_KEY, AGENTS_KEY)
# Formatters leave a shell's code alone, and in it quotes matter.
_FENCED_CODE = re.compile(r"(?s)```(?!sh\b|bash|shell|console|text)\w+\n.*?```")
# List markers, rules, the line under a table's head, emphasis, escapes and blanks.
_MARKDOWN_STYLE = re.compile(r"(?m)^[ \t]*(?:[-+*]|\d+[.)])[ \t]|^[ \t]*\|[-|: ]+$|-{3,}|[\s*_\\]")


class SharedItem(NamedTuple):
    document: str  # As it is written into the project.
    memory: Memory


class EditedCopy(NamedTuple):
    item: str
    change: str  # "edited", "deleted" or "added".


def shared_items(files: dict[str, bytes]) -> tuple[dict[str, SharedItem], dict[str, str]]:
    """Return the items to copy and the reasons for skipping other memories, both by name.

    A broken memory is refused rather than skipped, since skipping it would silently remove its guard.
    """
    items, skipped = {}, {}
    for path, data in sorted(files.items()):
        name = path.removesuffix(".md")
        memory = read_memory(name, PROJECT, data)
        is_skill_file = path.rpartition("/")[2] == _SKILL_FILE and "type" not in memory.fields
        problem = memory.problem or (memory.type in STANDING and parse_rule(memory).problem)
        if problem:
            raise Refused(f"{path} in the source cannot be used: {problem.rstrip('.')}. Fix it there.")
        if "type" not in memory.fields and not is_skill_file:
            continue  # A README or another page for people.
        reason = _reason_to_skip(memory)
        if reason:
            skipped[name] = reason
            continue
        # The anchors of a rule name the source's code, which this project does not have.
        changes: dict[str, Any] = {ANCHORS_KEY: None} if memory.anchors else {}
        if is_skill_file:
            changes |= {"type": "skill", "title": memory.fields.get("name") or memory.title}
        document = data.decode("utf-8-sig")
        document = redact_document(frontmatter.rewrite(document, changes) if changes else document)
        items[name] = SharedItem(document, read_memory(name, PROJECT, document.encode()))
    return items, skipped


def _reason_to_skip(memory: Memory) -> str:
    if memory.status != STABLE:
        return f"its status is {memory.status}"
    if memory.type in LIFETIMES:
        return "it is working memory"
    if memory.anchors and memory.type not in STANDING:
        return "it is about the source's own code"
    return ""


def item_hash(memory: Memory) -> str:
    """Hash what a memory says and enforces. Stamps, and what a Markdown formatter changes, do not count."""
    text = _FENCED_CODE.sub(lambda found: without_code_style(found[0]), memory.text)
    words = _MARKDOWN_STYLE.sub("", text)
    labels = [memory.type, memory.status, memory.description, memory.stale_after]
    binding = [memory.fields.get(key) for key in ("title", *_BINDING_KEYS)]
    return digest(json.dumps([words, labels, binding], sort_keys=True), 16)


def copied_memories(pin: Pin, source: Source) -> dict[str, Memory]:
    """Return every memory that is in the pin's folder now, by item name."""
    folder = project_path(pin.folder).removesuffix(".md")
    memories = {}
    for path in _memory_files(folder, source):
        name = path.removeprefix(f"{folder}/").removesuffix(".md")
        memories[name] = read_memory(f"{pin.folder}/{name}", PROJECT, source.read(path) or b"")
    return memories


def _memory_files(folder: str, source: Source) -> Iterator[str]:
    for name, is_folder in source.entries(folder).items():
        if is_folder:
            yield from _memory_files(f"{folder}/{name}", source)
        elif is_memory_name(name):
            yield f"{folder}/{name}"


def edited_copies(pin: Pin, copies: dict[str, Memory]) -> list[EditedCopy]:
    """Compare the copy with what the pin says was copied."""
    edits = []
    for name in sorted({*pin.items, *copies}):
        if name not in copies:
            edits.append(EditedCopy(name, "deleted"))
        elif name not in pin.items:
            edits.append(EditedCopy(name, "added"))
        elif item_hash(copies[name]) != pin.items[name]:
            edits.append(EditedCopy(name, "edited"))
    return edits
