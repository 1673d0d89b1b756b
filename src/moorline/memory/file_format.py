"""Reads a memory's file as people write it, names a new one, and rewords an existing one."""

import difflib
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import Any

from moorline.base import clock
from moorline.base.errors import Broken, Refused
from moorline.base.files import decode, digest
from moorline.base.redaction import Redactor
from moorline.memory import frontmatter
from moorline.memory.model import (
    ANCHORS_KEY,
    ASSUMES_KEY,
    CONCURRENT_KEY,
    DEPRECATED,
    DRAFT,
    FORMAT,
    FORMAT_KEY,
    FORMAT_WITH_GIVEN_ASSUMPTIONS,
    GUARD_KEY,
    IMPORTANCE_KEY,
    MAX_BYTES,
    ORIGIN_ANCHORS_KEY,
    PROJECT,
    PROOF_KEY,
    STABLE,
    STATUSES,
    Anchor,
    Memory,
    unusable,
)
from moorline.memory.paths import id_at, is_memory_path
from moorline.mentions.assumptions import from_entry, still_stated
from moorline.search import words

DEFAULT_IMPORTANCE = 0.5
_MAX_DERIVED_TITLE_CHARS = 80
_MAX_SLUG_CHARS = 48
_SENTENCE_END = r"(?<=[\w`)][\w`)][.!?])\s+(?![a-z])|(?<=。)"
_MISPLACED_FRONTMATTER = rf"(?i)(?:^|[\r\n])[ \t]*(?:{ANCHORS_KEY}|{GUARD_KEY}|stale_after):"
# If one of these keys were misspelt and ignored, a stale memory would be served. They are listed by `_letters_of`.
_CRITICAL_KEYS = {"xmoorlineanchor": ANCHORS_KEY, "xmoorlineassume": ASSUMES_KEY, "staleafter": "stale_after"}
# The words that other tools and people use for a status.
_OTHER_STATUSES = {
    **dict.fromkeys(
        ("proposed", "pending", "review", "in review", "unreviewed", "wip", "in progress"), DRAFT
    ),
    **dict.fromkeys(("archived", "obsolete", "outdated", "retired", "superseded", "replaced"), DEPRECATED),
    **dict.fromkeys(("rejected", "withdrawn", "disabled", "inactive", "deleted", "stale"), DEPRECATED),
}


@lru_cache(maxsize=128)  # The steps of one write read the same documents many times, and an import has 100.
def read_memory(id: str, tier: str, data: bytes) -> Memory:
    """Parse a document. One that cannot be used gives a memory with a `problem`, and raises nothing."""
    text = ""
    try:
        if len(data) > MAX_BYTES:
            raise Broken(f"it is larger than {MAX_BYTES // 10**6} MB. Split it")
        text = decode(data, "it")
        if "\0" in text:
            raise Broken("it is not UTF-8 text. Save it as UTF-8")
        if has_conflict(text):
            raise Broken("it has an unresolved merge conflict. Resolve it")
        fields, body = frontmatter.parse(text)
        if frontmatter.is_reformatted(text) and _has_lost_keys(fields, body):
            raise Broken(frontmatter.REFORMATTED)
        # Read as plain text, it would have no anchors and never go stale.
        if not fields and re.search(_MISPLACED_FRONTMATTER, body):
            raise Broken("its frontmatter is not at the top, between two lines of ---. Move it there")
        return _from_fields(id, tier, fields, body, digest(data))
    except Refused as refusal:
        problem = str(refusal).rstrip(".")
        # A person may also leave a blank line after `---`, so the formatter is only a likely cause.
        if frontmatter.is_reformatted(text) and problem != frontmatter.REFORMATTED:
            problem += ". If a Markdown formatter such as Biome did this, restore it from git"
        return unusable(id, tier, data, problem)


def _has_lost_keys(fields: dict[str, Any], body: str) -> bool:
    """Return True if the frontmatter has become text, or the checks of a guard are no longer indented under it."""
    return not fields.get(GUARD_KEY, True) if fields else re.search(r"\btype: ", body) is not None


def memory_at(path: str, data: bytes | None) -> Memory | None:
    """Parse a file from a commit or the staging area. Return None if it is absent, or is not a project memory."""
    return read_memory(id_at(path), PROJECT, data) if data is not None and is_memory_path(path) else None


def has_conflict(text: str) -> bool:
    """Return True if the text holds the markers of an unresolved merge conflict."""
    return "<<<<<<< " in text and all(re.search(f"^{mark * 7} ", text, re.MULTILINE) for mark in "<>")


def _from_fields(id: str, tier: str, given: dict[str, Any], body: str, file_digest: str) -> Memory:
    fields = {key.lower(): value for key, value in given.items()}
    for key in fields:
        meant = _CRITICAL_KEYS.get(_letters_of(key), key)
        if meant != key:
            raise Broken(f"its key {key} would be ignored. Spell it {meant}")
    format_number = _single_value(fields, FORMAT_KEY) or "1"
    if format_number not in (str(FORMAT), FORMAT_WITH_GIVEN_ASSUMPTIONS):
        raise Broken(f"it has format {format_number}, which needs a newer Moorline. Upgrade Moorline")
    generated = fields["generated"] if isinstance(fields.get("generated"), dict) else {}
    stale_after = _single_value(fields, "stale_after")
    return Memory(
        id=id,
        tier=tier,
        type=_single_value(fields, "type").lower() or "fact",
        title=_single_value(fields, "title") or title_from(body) or id,
        text=body,
        description=_single_value(fields, "description"),
        tags=tuple(clean_tags(fields.get("tags", ""))),
        status=_status(fields.get("status")),
        importance=checked_importance(_single_value(fields, IMPORTANCE_KEY) or DEFAULT_IMPORTANCE),
        anchors=tuple(_anchor(entry) for entry in as_list(fields.get(ANCHORS_KEY))),
        author=str(generated.get("by", "")),
        created=str(generated.get("at") or fields.get("timestamp") or ""),
        stale_after=clock.day_or_instant(stale_after) if stale_after else "",
        fields=fields,
        digest=file_digest,
        problem="",
        assumptions=still_stated(list(map(from_entry, as_list(fields.get(ASSUMES_KEY)))), body),
        proofs=tuple(_anchor(entry, PROOF_KEY) for entry in as_list(fields.get(PROOF_KEY))),
    )


def _status(value: Any) -> str:
    """Read a status. An unknown one that resembles no other counts as the format's default, `stable`."""
    word = (
        re.sub(r"[\s_-]+", " ", value).strip().lower().partition(" by ")[0] if isinstance(value, str) else ""
    )
    if word in STATUSES:
        return word
    if word in _OTHER_STATUSES:
        return _OTHER_STATUSES[word]
    return next(iter(difflib.get_close_matches(word, STATUSES, cutoff=0.75)), STABLE)


def _letters_of(key: str) -> str:
    """Drop the separators and the plural ending, which are what people get wrong in a key."""
    return key.replace("-", "").replace("_", "").replace(" ", "").removesuffix("s")


def _single_value(fields: dict[str, Any], key: str) -> str:
    """Return a key's value on one line. Refuse a list or a mapping."""
    value = fields.get(key, "")
    if not isinstance(value, str):
        raise Broken(f"its {key} is a list or mapping. Write one value, in quotes")
    return " ".join(value.split())


def as_list(value: Any) -> list[Any]:
    """Return a frontmatter value as a list. The format lets a list of one be written as just its item."""
    if isinstance(value, list | tuple):
        return list(value)
    return [value] if value else []


def _anchor(entry: Any, list_key: str = ANCHORS_KEY) -> Anchor:
    """Read one entry of the anchors, which is a mapping or only a ref."""
    values = (
        {key.lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {"ref": entry}
    )
    parts = {name: values.get(name, "") for name in Anchor._fields}
    if not parts["ref"] or not all(isinstance(part, str) for part in parts.values()):
        raise Broken(f"an entry of {list_key} has no ref. Write it as {{ref: path::name}}")
    return Anchor(**parts)


def concurrent_anchors(memory: Memory) -> list[list[Anchor]]:
    """Return the anchors as each other branch of a merge stamped them. A list that is damaged is left out."""
    found = []
    for entries in as_list(memory.fields.get(CONCURRENT_KEY)):
        with suppress(Broken):
            found.append([_anchor(entry) for entry in as_list(entries)])
    return found


def anchor_entries(anchors: list[Anchor], before: Memory | None = None) -> list[dict[str, Any]] | None:
    """Return anchors as frontmatter, or None if there are none. Keys that a person added to an entry are kept."""
    added_by_ref = {
        entry.get("ref"): {key: value for key, value in entry.items() if key.lower() not in Anchor._fields}
        for entry in as_list(before.fields.get(ANCHORS_KEY) if before else None)
        if isinstance(entry, dict)
    }
    entries = []
    for anchor in anchors:
        filled = {key: value for key, value in anchor._asdict().items() if value}
        entries.append(filled | added_by_ref.get(anchor.ref, {}))
    return entries or None


def clean_tags(given: Any) -> list[str]:
    """Return distinct tags, from a list or from one string with commas or semicolons."""
    items = re.split("[,;]", given) if isinstance(given, str) else as_list(given)
    tags = (" ".join(str(item).split()) for item in items)
    return list(dict.fromkeys(filter(None, tags)))


def checked_importance(given: str | float) -> float:
    """Return the importance as a number. A decimal comma is accepted."""
    try:
        importance = float(str(given).replace(",", "."))
        if 0 <= importance <= 1:
            return importance
    except ValueError:
        pass
    raise Refused(f"Importance {given!r} is not a number from 0 to 1. Choose one.")


def title_from(text: str) -> str:
    """Derive a title from a text's first heading or sentence."""
    first_line = next((line for line in text[:2000].splitlines() if line.strip("#`-*> \t")), "")
    line = " ".join(first_line.lstrip("#> ").split())
    sentence = re.split(_SENTENCE_END, line)[0].rstrip(".。")
    if len(sentence) <= _MAX_DERIVED_TITLE_CHARS:
        return sentence
    whole_words = sentence[:_MAX_DERIVED_TITLE_CHARS].rpartition(" ")[0]
    return (whole_words or sentence[: _MAX_DERIVED_TITLE_CHARS - 1]) + "…"


def has_derived_title(memory: Memory) -> bool:
    """Return True if the title was cut from the text, and so is not something that anyone wrote."""
    return not memory.fields.get("title") or memory.title == (title_from(memory.text) or "Note")


def slug(title: str) -> str:
    """Turn a title into part of a file name. It is ASCII, since file systems disagree on how other names compare."""
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    joined = "-".join(re.findall("[a-z0-9]+", plain))
    if len(joined) > _MAX_SLUG_CHARS:
        joined = joined[: _MAX_SLUG_CHARS + 1].rpartition("-")[0] or joined[:_MAX_SLUG_CHARS]
    return joined or "note"


def event(actor_name: str) -> dict[str, str]:
    """Return an entry for `generated` or `verified`, which says who did it and when."""
    return {"by": actor_name, "at": clock.now()}


def with_verification(memory: Memory, actor_name: str) -> list[Any]:
    """Return the `verified` list with this actor's check of now, in place of their earlier one."""
    earlier = as_list(memory.fields.get("verified"))
    by_others = [entry for entry in earlier if not isinstance(entry, dict) or entry.get("by") != actor_name]
    return [*by_others, event(actor_name)]


def latest_by_actor(verifications: list[Any]) -> list[dict[str, Any]]:
    """Return each actor's latest entry among those of several `verified` lists."""
    entries = (entry for entry in verifications if isinstance(entry, dict))
    oldest_first = sorted(entries, key=lambda entry: str(entry.get("at")))
    return list({str(entry.get("by")): entry for entry in oldest_first}.values())


def reworded(memory: Memory, text: str, actor_name: str) -> dict[str, Any]:
    """Return the frontmatter that changes with a new text: its author, and a title that was derived from it."""
    if text == memory.text:
        return {}
    changes: dict[str, Any] = {"generated": event(actor_name)}
    if memory.fields.get("title") and has_derived_title(memory):
        changes["title"] = title_from(text) or "Note"
    return changes


def outdated_wording(old: Memory, new: Memory | None) -> list[str]:
    """Warn of a hand-written title or description that still has words which the new text dropped."""
    if new is None or new.text == old.text:
        return []
    kept = {}
    if new.title == old.title and not has_derived_title(old):
        kept["title"] = new.title
    if new.description and new.description == old.description:
        kept["description"] = new.description
    dropped = set(words.terms(old.text)).difference(words.terms(new.text)) if kept else set()
    return [
        f"The {name} is unchanged, and has words that the text no longer has: {wording!r}. "
        f"If it is wrong now, `edit` the {name}."
        for name, wording in kept.items()
        if dropped.intersection(words.terms(wording))
    ]


def essence(memory: Memory | None) -> object:
    """Return what a memory says, without who said so and when, for comparing two of them."""
    if memory is None:
        return None
    return memory.text, memory.fields | {"generated": "", "verified": ""}


def redact_document(text: str, redactor: Redactor | None = None) -> str:
    """Redact a document field by field, so that its YAML stays valid. One with nothing to hide keeps its bytes."""
    redactor = redactor or Redactor()
    fields, body = frontmatter.parse(text)
    changes: dict[str, Any] = {}
    for key, value in fields.items():
        if redactor.clean(key, "frontmatter") != key:
            cleaned = None  # The key itself is a secret, so the entry is removed.
        elif key.lower() in (ANCHORS_KEY, PROOF_KEY, CONCURRENT_KEY, ORIGIN_ANCHORS_KEY):
            cleaned = _redact_anchors(value, redactor)
        else:
            cleaned = redactor.clean_all({key: value})[key]
        if cleaned != value:
            changes[key] = cleaned
    cleaned_body = redactor.clean(body)
    if changes or cleaned_body != body:
        text = frontmatter.rewrite(text, changes, None if cleaned_body == body else cleaned_body)
    return frontmatter.with_comments(text, lambda comment: redactor.clean(comment, "a comment"))


def _redact_anchors(anchors: Any, redactor: Redactor) -> Any:
    """Redact only the keys that a person added. An anchor's own `get_token:9f2c41` would pass for a secret."""
    if isinstance(anchors, list):
        return [_redact_anchors(entry, redactor) for entry in anchors]
    if not isinstance(anchors, dict):
        return anchors
    own = {key: value for key, value in anchors.items() if key.lower() in Anchor._fields}
    return own | redactor.clean_all({key: value for key, value in anchors.items() if key not in own})
