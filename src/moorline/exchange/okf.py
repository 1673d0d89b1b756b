"""Reads, writes and validates Open Knowledge Format (OKF) bundles."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache
from itertools import groupby
from urllib.parse import quote

import yaml

from moorline.base import clock
from moorline.base.errors import Refused
from moorline.base.files import decode, digest
from moorline.base.findings import Finding
from moorline.base.redaction import redact
from moorline.core.workspace import MEMORY_FOLDER
from moorline.exchange.source import (
    ImportSource,
    cleaned,
    is_concept,
    is_same,
    proposal_id,
)
from moorline.exchange.trees import Tree, folders_of, walk
from moorline.exchange.values import Found, ImportedFile, Known
from moorline.memory import file_format, frontmatter
from moorline.memory.model import FORMAT_KEY, PRIVATE, PROJECT, STANDING, Memory
from moorline.memory.paths import is_plain_path
from moorline.memory.verification_records import folded

# This marks a listing that an export may write again, and that an import need not keep.
GENERATED_MARK = "<!-- Written by Moorline. -->"
_INSTANT = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"
_TIER_KEY = "x-moorline-tier"
# Marks a `stale_after` that an export set. Its value is the memory's own `stale_after`, or `never`.
_OWN_EXPIRY_KEY = "x-moorline-stale-after"


def recognises(source: ImportSource) -> bool:
    return source.has_page_with("type") or b"okf_version" in source.files.get("index.md", b"")


def read(source: ImportSource) -> Iterator[Found]:
    shared: Tree = {}
    for name, exported in sorted(folded(source.files).items()):
        data = _with_own_expiry(name, exported)
        if is_our_listing(name, data):
            yield Known(name)
        elif private := _as_private(name, data):
            yield private
        else:
            shared[name] = data
    folder = _target_folder(source, shared)
    yield from (ImportedFile(folder + name, data) for name, data in shared.items())


def is_our_listing(name: str, data: bytes) -> bool:
    return name in ("index.md", "log.md") and GENERATED_MARK.encode() in data


def _as_private(name: str, data: bytes) -> ImportedFile | None:
    with suppress(Refused):
        if is_concept(name) and _TIER_KEY.encode() in data:
            text = decode(data, name)
            if frontmatter.parse(text)[0].get(_TIER_KEY) == PRIVATE:
                return ImportedFile(name, frontmatter.rewrite(text, {_TIER_KEY: None}).encode(), PRIVATE)
    return None


def marked_stale(memory: Memory, data: bytes) -> bytes:
    """Give a stale memory a `stale_after` in the past, which is how other readers of the format can tell.

    It is the last moment at which the memory was known to hold, so that a second export is the same.
    """
    if memory.stale_after and memory.stale_after <= clock.now():
        return data
    checks = file_format.latest_by_actor(file_format.as_list(memory.fields.get("verified")))
    moments = [memory.created, *(str(check.get("at")) for check in checks)]
    known = [moment for moment in moments if re.fullmatch(_INSTANT, moment) and moment <= clock.now()]
    changes = {
        "stale_after": max(known, default="1970-01-01T00:00:00Z"),
        _OWN_EXPIRY_KEY: memory.fields.get("stale_after") or "never",
    }
    return frontmatter.rewrite(data.decode(), changes).encode()


def _with_own_expiry(name: str, data: bytes) -> bytes:
    """Undo `marked_stale`. Here the memory's anchors decide whether it is stale."""
    with suppress(Refused):
        if is_concept(name) and _OWN_EXPIRY_KEY.encode() in data:
            text = decode(data, name)
            own = frontmatter.parse(text)[0].get(_OWN_EXPIRY_KEY)
            if own:
                changes = {"stale_after": None if own == "never" else own, _OWN_EXPIRY_KEY: None}
                return frontmatter.rewrite(text, changes).encode()
    return data


def _target_folder(source: ImportSource, tree: Tree) -> str:
    """Choose the folder for a bundle, under the memory folder.

    That is where most of it is already. A new bundle goes at the top, where its links work, unless a name is
    taken there. It then gets a folder of its own.
    """
    files = {name: data for name, data in tree.items() if is_plain_path(name)}
    stored = walk(source.workspace.root / MEMORY_FOLDER)
    here = {member.name: member for member in stored if member.regular}
    waiting = {path: data for (tier, path), data in source.waiting.items() if tier == PROJECT}
    taken = {name.casefold() for name in (*here, *waiting)}
    folders = {folder for name in taken for folder in folders_of(name)}

    @cache
    def as_stored(name: str) -> bytes:
        with suppress(Refused):
            return cleaned(name, files[name])
        return files[name]

    def is_there(folder: str, name: str) -> bool:
        path = folder + name
        if path.casefold() not in taken:
            return False
        # The name of a memory that Moorline wrote ends in a hash, so it is the same one even if it was edited.
        if FORMAT_KEY.encode() in files[name]:
            return True
        data = here[path].read() if path in here else waiting.get(path)
        return is_same(data, files[name]) or is_same(data, as_stored(name)) or _is_one_rule(data, files[name])

    def was_rejected(folder: str, name: str) -> bool:
        return bool(source.rejected) and proposal_id(folder + name, as_stored(name)) in source.rejected

    def is_free(path: str) -> bool:
        return path not in taken and path not in folders and taken.isdisjoint(folders_of(path))

    own = file_format.slug(redact(source.path.name.partition(".")[0]))
    choices = ["", f"{own}/", f"{own}-{digest(repr([digest(data) for data in files.values()]), 6)}/"]
    concepts = list(filter(is_concept, files))
    for folder in dict.fromkeys([*choices, *sorted(f"{name}/" for name in folders if "/" not in name)]):
        seen = [name for name in concepts if is_there(folder, name) or was_rejected(folder, name)]
        if len(seen) > len(concepts) / 2:
            return folder
    for folder in choices:
        if all(is_free((folder + name).casefold()) or is_there(folder, name) for name in files):
            return folder
    return choices[-1]


def _is_one_rule(here: bytes | None, given: bytes) -> bool:
    """Return True if two files of one name are versions of the same rule, judging by their titles."""
    old, new = (file_format.read_memory("", PROJECT, data) for data in (here or b"", given))
    return old.type in STANDING and (old.type, old.title) == (new.type, new.title)


def bundle(documents: list[tuple[Memory, bytes]], others: Tree) -> Tree:
    """Lay memories out as a bundle. `others` are the listings and attachments of imported bundles.

    If all memory came from an imported bundle, that bundle is returned unchanged, with no listings added.
    """
    memories = [memory for memory, _ in documents]
    imported = (others or any("/" in memory.id for memory in memories)) and not any(
        FORMAT_KEY in memory.fields for memory in memories
    )
    tree = dict(others)
    for memory, data in documents:
        changes = {} if imported or memory.fields.get("type") else {"type": memory.type}
        changes |= {_TIER_KEY: PRIVATE} if memory.tier == PRIVATE else {}
        tree[f"{memory.id}.md"] = frontmatter.rewrite(data.decode(), changes).encode() if changes else data
    return tree if imported else {"index.md": _index(memories), "log.md": _log(memories)} | tree


def link(title: str, path: str) -> str:
    text = re.sub(r"[\\\[\]<]", r"\\\g<0>", title)
    return f"[{text}]({quote(path)})"


def _index(memories: list[Memory]) -> bytes:
    lines = ["---", 'okf_version: "0.2"', "---", GENERATED_MARK]
    by_type = sorted(memories, key=lambda memory: (memory.type, memory.id))
    for type, group in groupby(by_type, lambda memory: memory.type):
        lines += ["", f"# {type.capitalize()}", ""]
        for memory in group:
            description = f" - {memory.description}" if memory.description else ""
            label = " (stale)" if memory.stale_after and memory.stale_after <= clock.now() else ""
            lines.append(f"* {link(memory.title, f'{memory.id}.md')}{label}{description}")
    return "\n".join([*lines, *([] if memories else ["", "# Memory"]), ""]).encode()


def _log(memories: list[Memory]) -> bytes:
    lines = [GENERATED_MARK, "", "# Log"]
    dated = [memory for memory in memories if _is_day(memory.created[:10])]
    dated.sort(key=lambda memory: (memory.created, memory.id), reverse=True)
    for day, group in groupby(dated, lambda memory: memory.created[:10]):
        lines += ["", f"## {day}", ""]
        lines += [f"* **Creation**: {link(memory.title, f'{memory.id}.md')}" for memory in group]
    return "\n".join([*lines, ""]).encode()


def findings(tree: Tree) -> Iterator[Finding]:
    """Yield an error for each breach of section 11 of OKF 0.2, and a warning for what Moorline could not import."""
    for name, data in sorted(tree.items()):
        if not name.endswith(".md") or "/." in f"/{name}":
            continue
        try:
            text = decode(data, "it")
            fields, body = frontmatter.parse(text)
            if name.rpartition("/")[2] == "index.md":
                _check_index(name, set(fields), body)
            elif not is_concept(name):
                _check_log(body)
            elif not isinstance(type := fields.get("type"), str) or not type.strip():
                raise Refused("it has no type. Start it with frontmatter that has `type:`")
            else:
                _check_yaml(text)
                if problem := file_format.read_memory(name, PROJECT, data).problem:
                    yield Finding("okf", name, 0, problem, severity="warning")
        except Refused as refusal:
            yield Finding("okf", name, 0, str(refusal))


def _check_yaml(text: str) -> None:
    """Moorline reads `title: a: b` as it was meant, but other consumers do not."""
    header = re.split(r"(?m)^(?:---|\.\.\.)[ \t]*\r?$", text, maxsplit=2)[1]
    try:
        yaml.compose(header, Loader=yaml.CBaseLoader)
    except yaml.YAMLError:
        raise Refused("its frontmatter is not valid YAML. Put text with : or * in quotes") from None


def _check_index(name: str, keys: set[str], body: str) -> None:
    if keys - ({"okf_version"} if name == "index.md" else set()):
        raise Refused(
            "an index takes no frontmatter, but for okf_version at the top of the bundle. Remove it"
        )
    if not re.search(r"(?m)^#+ |^(?:=+|-+)[ \t]*$", body):
        raise Refused("an index lists its entries under headings. Add one")


def _check_log(body: str) -> None:
    days = [heading.strip() for heading in re.findall(r"(?m)^## (.*)", body)]
    if wrong := [day for day in days if not _is_day(day)]:
        raise Refused(f"the heading {wrong[0]!r} is not a date. Write it as YYYY-MM-DD")
    if days != sorted(days, reverse=True):
        raise Refused("its dates are out of order. Put the newest first")


def _is_day(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False
