"""agent-kit's `.agent` folder, and its folder of knowledge for all projects."""

from collections.abc import Iterator

from moorline.exchange.source import Fields, ImportSource
from moorline.exchange.values import Found, ImportedEntry, LeftOut
from moorline.memory.file_format import clean_tags
from moorline.memory.model import FACTS, PRIVATE, STANDING, TIERS, WORKING

_TYPES = {"pattern": "convention", "bug-learning": "gotcha"}
_NOT_MEMORY = {"config.yaml": "settings", "sessions": "session times", "locks": "locks"}


def recognises(source: ImportSource) -> bool:
    return source.has_page_with("id", "tier", "confidence", "source")


def read(source: ImportSource) -> Iterator[Found]:
    yield from source.each_page(_memory)
    for top in sorted({name.partition("/")[0] for name in source.files} & _NOT_MEMORY.keys()):
        yield LeftOut(top, f"agent-kit's {_NOT_MEMORY[top]} mean nothing here")


def _memory(name: str, fields: Fields, body: str) -> Found:
    said = {str(fields.get("tier", "")).strip().lower(), *name.lower().split("/")[:-1]}
    if not (tiers := [tier for tier in TIERS if tier in said]):
        return LeftOut(name, "it is in no tier of memory")
    # A file may have been moved by hand. Whichever of its folder and its header says private is right.
    tier = PRIVATE if PRIVATE in tiers else tiers[0]
    type = str(fields.get("type", "")).strip().lower()
    type = type if type in (*FACTS, *STANDING) else _TYPES.get(type, "fact")
    return ImportedEntry(
        name,
        "observation" if tier == WORKING else type,
        body,
        str(fields.get("title", "")),
        tier,
        clean_tags(fields.get("tags", "")),
        str(fields.get("timestamp", "")),
    )
