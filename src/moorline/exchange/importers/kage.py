"""Kage's `.agent_memory` folder: Markdown packets, each with its full record in a JSON block."""

import json
import re
from collections.abc import Iterator
from functools import partial
from hashlib import sha256

from moorline.base.errors import Broken
from moorline.exchange.source import Fields, ImportSource
from moorline.exchange.values import Found, ImportedEntry, LeftOut
from moorline.memory.file_format import as_list, clean_tags
from moorline.memory.model import FACTS, PRIVATE, PROJECT

_TYPES = {"runbook": "procedure", "workflow": "procedure", "bug_fix": "failure", "policy": "convention"}


def recognises(source: ImportSource) -> bool:
    # The key alone is not enough: it may be an unknown key in a bundle that must keep its bytes.
    return source.has_page_with("x-kage-id") and any(
        b"```json kage-state" in data for data in source.files.values()
    )


def read(source: ImportSource) -> Iterator[Found]:
    yield from source.each_page(partial(_packet, source))
    for name in source.files:
        if name.startswith("packets/") and name.endswith(".json"):
            yield LeftOut(name, "it is in an older format. Have Kage migrate it to Markdown first")


def _packet(source: ImportSource, name: str, fields: Fields, body: str) -> Found:
    if "x-kage-id" not in fields:
        return LeftOut(name, "it is not a packet")
    if (status := fields.get("x-kage-status", "approved")) != "approved":
        return LeftOut(name, f"it is {status} in Kage")
    block = re.search(r"(?ms)^```json\s+kage-state\s*\n(.*?)^```", body)
    try:
        state = json.loads(block[1]) if block else {}
    except json.JSONDecodeError as error:
        raise Broken(f"its kage-state block is not valid JSON: {error}") from None
    shown = re.split(r"(?m)^(?:#\sCitations|##\sKage\sstate)\s*$", body)[0]
    text = re.sub(r"\A\s*#\s.*\s*(?:>\s.*)?", "", shown).strip() or state.get("body", "")
    hashes = {
        one["path"]: one.get("sha256") for one in state.get("freshness", {}).get("path_fingerprints", [])
    }
    paths = list(dict.fromkeys([*as_list(fields.get("x-kage-paths")), *hashes]))
    changed = [path for path in paths if hashes.get(path) and hashes[path] not in _hashes(source, path)]
    type = str(fields.get("x-kage-type", ""))
    audience = {fields.get("x-kage-scope"), fields.get("x-kage-visibility")}
    return ImportedEntry(
        name,
        type if type in FACTS else _TYPES.get(type, "fact"),
        text,
        str(fields.get("title", "")),
        PRIVATE if audience & {"personal", "private", "session"} else PROJECT,
        clean_tags(fields.get("tags", "")),
        str(fields.get("timestamp", "")),
        cites=[path for path in paths if path not in changed],
        changed=changed,
    )


def _hashes(source: ImportSource, path: str) -> set[str]:
    """Hash a file with each kind of line end, since Kage's hash may come from another checkout."""
    data = source.code(path) or b""
    plain = data.replace(b"\r\n", b"\n")
    return {sha256(one).hexdigest() for one in (data, plain, plain.replace(b"\n", b"\r\n"))}
