"""How a memory is laid out in its file: reading one as people write it, and naming a new one."""

import re
import unicodedata
from typing import Any

from moorline.base import clock
from moorline.base.errors import Broken, Refused, one_of
from moorline.base.files import decode, digest
from moorline.memory import frontmatter
from moorline.memory.backends import id_at, is_memory_path
from moorline.memory.model import (
    ANCHORS_KEY,
    FORMAT,
    FORMAT_KEY,
    GUARD_KEY,
    IMPORTANCE_KEY,
    MAX_BYTES,
    PROJECT,
    STABLE,
    STATUSES,
    Anchor,
    Memory,
    unusable,
)

DEFAULT_IMPORTANCE = 0.5
_TITLE_CHARS = 80
_LOST_HEADER = rf"(?i)(?:^|[\r\n])[ \t]*(?:{ANCHORS_KEY}|{GUARD_KEY}|stale_after):"
# Misspelt, one of these would let a stale memory be served.
_VITAL_KEYS = {"xmoorlineanchor": ANCHORS_KEY, "staleafter": "stale_after"}


def read_memory(id: str, tier: str, data: bytes) -> Memory:
    """A file that cannot be used is a memory with a `problem`, so that it is named and the rest go on."""
    try:
        if len(data) > MAX_BYTES:
            raise Broken(f"it is larger than {MAX_BYTES // 10**6} MB. Split it")
        text = decode(data, "it")
        if "\0" in text:
            raise Broken("it is not UTF-8 text. Save it as UTF-8")
        if has_conflict(text):
            raise Broken("it has an unresolved merge conflict. Resolve it")
        fields, body = frontmatter.parse(text)
        # Read as plain text, it would have no anchors and never go stale.
        if not fields and re.search(_LOST_HEADER, body):
            raise Broken("its frontmatter is not at the top, between two lines of ---. Move it there")
        return _from_fields(id, tier, fields, body, digest(data))
    except Refused as refusal:
        return unusable(id, tier, data, str(refusal).rstrip("."))


def memory_at(path: str, data: bytes | None) -> Memory | None:
    """A project memory as a commit or the staging area holds it at this path, if it is one."""
    return read_memory(id_at(path), PROJECT, data) if data is not None and is_memory_path(path) else None


def has_conflict(text: str) -> bool:
    return "<<<<<<< " in text and all(re.search(f"^{mark * 7} ", text, re.MULTILINE) for mark in "<>")


def _from_fields(id: str, tier: str, given: dict[str, Any], body: str, file_digest: str) -> Memory:
    fields = {key.lower(): value for key, value in given.items()}
    for key in fields:
        if (meant := _VITAL_KEYS.get(_bare(key), key)) != key:
            raise Broken(f"its key {key} would be ignored. Spell it {meant}")
    if (version := _text(fields, FORMAT_KEY) or "1") not in map(str, range(1, FORMAT + 1)):
        raise Broken(f"it has format {version}, which needs a newer Moorline. Upgrade Moorline")
    generated = fields["generated"] if isinstance(fields.get("generated"), dict) else {}
    stale_after = _text(fields, "stale_after")
    return Memory(
        id=id,
        tier=tier,
        type=_text(fields, "type").lower() or "fact",
        title=_text(fields, "title") or title_from(body) or id,
        text=body,
        description=_text(fields, "description"),
        tags=tuple(clean_tags(fields.get("tags", ""))),
        status=one_of(_text(fields, "status") or STABLE, STATUSES, "status"),
        importance=checked_importance(_text(fields, IMPORTANCE_KEY) or DEFAULT_IMPORTANCE),
        anchors=tuple(_anchor(entry) for entry in as_list(fields.get(ANCHORS_KEY))),
        author=str(generated.get("by", "")),
        created=str(generated.get("at") or fields.get("timestamp") or ""),
        stale_after=stale_after and clock.day(stale_after),
        fields=fields,
        digest=file_digest,
        problem="",
    )


def _bare(key: str) -> str:
    return key.replace("-", "").replace("_", "").replace(" ", "").removesuffix("s")


def _text(fields: dict[str, Any], key: str) -> str:
    if not isinstance(value := fields.get(key, ""), str):
        raise Broken(f"its {key} is a list or mapping. Write one value, in quotes")
    return " ".join(value.split())


def as_list(value: Any) -> list[Any]:
    """OKF lets a list of one be written as its item."""
    return list(value) if isinstance(value, list | tuple) else [value] if value else []


def _anchor(entry: Any) -> Anchor:
    values = (
        {key.lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {"ref": entry}
    )
    if not values.get("ref") or not all(isinstance(values.get(name, ""), str) for name in Anchor._fields):
        raise Broken(f"an entry of {ANCHORS_KEY} has no ref. Write it as {{ref: path::name}}")
    return Anchor(*(values.get(name, "") for name in Anchor._fields))


def anchor_entries(anchors: list[Anchor], before: Memory | None = None) -> list[dict[str, Any]] | None:
    """Anchors as frontmatter, keeping any keys that a person added to an entry."""
    earlier = as_list(before and before.fields.get(ANCHORS_KEY))
    added = {
        entry.get("ref"): {key: value for key, value in entry.items() if key.lower() not in Anchor._fields}
        for entry in earlier
        if isinstance(entry, dict)
    }
    return [{k: v for k, v in a._asdict().items() if v} | added.get(a.ref, {}) for a in anchors] or None


def clean_tags(given: Any) -> list[str]:
    """From a list, or from one string with commas or semicolons."""
    items = re.split("[,;]", given) if isinstance(given, str) else as_list(given)
    return list(dict.fromkeys(tag for item in items if (tag := " ".join(str(item).split()))))


def checked_importance(given: str | float) -> float:
    try:
        if 0 <= (importance := float(str(given).replace(",", "."))) <= 1:
            return importance
    except ValueError:
        pass
    raise Refused(f"Importance {given!r} is not a number from 0 to 1. Choose one.")


def title_from(text: str) -> str:
    """The first heading or sentence."""
    line = next((line for line in text[:2000].splitlines() if line.strip("#`-*> \t")), "")
    sentence = re.split(r"(?<=[\w`)][\w`)][.!?])\s+(?![a-z])|(?<=。)", " ".join(line.lstrip("#> ").split()))[
        0
    ]
    if len(sentence := sentence.rstrip(".。")) <= _TITLE_CHARS:
        return sentence
    return (sentence[:_TITLE_CHARS].rpartition(" ")[0] or sentence[: _TITLE_CHARS - 1]) + "…"


def slug(title: str) -> str:
    """ASCII only, since file systems disagree on how other names compare."""
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    words = "-".join(re.findall("[a-z0-9]+", plain))
    return (words if len(words) <= 48 else words[:49].rpartition("-")[0] or words[:48]) or "note"


def event(actor_name: str) -> dict[str, str]:
    return {"by": actor_name, "at": clock.now()}


def with_verification(memory: Memory, actor_name: str) -> list[Any]:
    """OKF's `verified` list, with this actor's latest check in place of their earlier one."""
    earlier = as_list(memory.fields.get("verified"))
    return [*(e for e in earlier if not isinstance(e, dict) or e.get("by") != actor_name), event(actor_name)]


def reworded(memory: Memory, text: str, actor_name: str) -> dict[str, Any]:
    """The frontmatter that changes with the text: a title or summary must not go on saying the old thing."""
    if text == memory.text:
        return {}
    dropped = _words(memory.text) - _words(text)
    changes: dict[str, Any] = {"generated": event(actor_name)}
    if (title := memory.fields.get("title")) and (
        title == title_from(memory.text) or dropped & _words(title)
    ):
        changes["title"] = title_from(text) or "Note"
    if dropped & _words(memory.description):
        changes["description"] = None
    return changes


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
