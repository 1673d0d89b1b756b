"""Kage's `.agent_memory` folder: Markdown packets, each with its full record in a JSON block."""

import json
import re
from collections.abc import Iterator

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
    yield from source.each_page(_packet)
    for name in source.files:
        if name.startswith("packets/") and name.endswith(".json"):
            yield LeftOut(name, "it is in an older format. Have Kage migrate it to Markdown first")


def _packet(name: str, fields: Fields, body: str) -> Found:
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
    freshness = state.get("freshness", {})
    hashes = {one["path"]: one.get("sha256") for one in freshness.get("path_fingerprints", [])}
    paths = list(dict.fromkeys([*as_list(fields.get("x-kage-paths")), *hashes]))
    type = str(fields.get("x-kage-type", ""))
    audience = {fields.get("x-kage-scope"), fields.get("x-kage-visibility")}
    return ImportedEntry(
        name,
        type if type in FACTS else _TYPES.get(type, "fact"),
        text,
        str(fields.get("title", "")),
        PRIVATE if audience & {"personal", "private", "session"} else PROJECT,
        clean_tags(fields.get("tags", "")),
        str(state.get("created_at") or fields.get("timestamp", "")),
        cites=paths,
        hashes={path: sha for path, sha in hashes.items() if sha},
        confirmed=str(freshness.get("last_verified_at") or ""),
    )
