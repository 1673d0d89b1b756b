"""Git's merge driver for memory files: bookkeeping merges by itself, and words conflict as usual."""

from pathlib import Path
from typing import Any

from moorline.base.errors import Refused
from moorline.base.files import decode
from moorline.base.git import Git
from moorline.memory import frontmatter
from moorline.memory.file_format import as_list, clean_tags, read_memory
from moorline.memory.model import ANCHORS_KEY, DEPRECATED, DRAFT, PROJECT, STABLE

_Side = tuple[dict[str, Any], str]


def merge_files(git: Git, base: Path, ours: Path, theirs: Path) -> bool:
    """Leave the result in `ours`, as git expects. False where it holds conflicts."""
    paths = (base, ours, theirs)
    try:
        texts = [decode(path.read_bytes(), path) for path in paths]
        settled = _settled(*map(_side, texts))
    except Refused:
        settled = {}  # A side that cannot be read merges as plain text.
    if settled:
        # With these keys the same on all sides, git's own merge sees only what people must decide.
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(frontmatter.rewrite(text, {k: v or None for k, v in settled.items()}).encode())
    merged = git.raw(
        "merge-file", "-p", "-L", "ours", "-L", "base", "-L", "theirs", str(ours), str(base), str(theirs),
        accept=tuple(range(128)),
    )  # fmt: skip
    ours.write_bytes(merged)
    # Two sides that add one key in different places give git no conflict, and YAML a broken file.
    return not read_memory("", PROJECT, merged).problem


def _side(text: str) -> _Side:
    fields, body = frontmatter.parse(text)
    return {key.lower(): value for key, value in fields.items()}, body


def _settled(base: _Side, ours: _Side, theirs: _Side) -> dict[str, Any]:
    old, mine, other = base[0], ours[0], theirs[0]
    # Stamps vouch for words, so they come from the side whose words survive.
    if theirs[1] != base[1] and ours[1] == base[1]:
        mine, other = other, mine
    reworded = (ours[1] != base[1]) != (theirs[1] != base[1])
    statuses = [side.get("status") for side in (mine, other) if side.get("status") != old.get("status")]
    if reworded:
        statuses.append(mine.get("status"))
    checks = [*as_list(mine.get("verified")), *as_list(other.get("verified"))]
    return {
        "tags": _union(*(clean_tags(side.get("tags")) for side in (old, mine, other))),
        "status": next(
            (status for status in (DEPRECATED, DRAFT, STABLE) if status in statuses), mine.get("status")
        ),
        "generated": other.get("generated")
        if mine.get("generated") == old.get("generated")
        else mine.get("generated"),
        "verified": list(
            {
                str(c.get("by")): c for c in sorted(filter(_is_event, checks), key=lambda c: str(c.get("at")))
            }.values()
        ),
        ANCHORS_KEY: _anchors(
            *(as_list(side.get(ANCHORS_KEY)) for side in (old, mine, other)), reworded=reworded
        ),
    }


def _is_event(entry: Any) -> bool:
    return isinstance(entry, dict)


def _union(old: list[Any], mine: list[Any], other: list[Any]) -> list[Any]:
    """What either side added, less what either removed."""
    both = mine + [item for item in other if item not in mine]
    return [item for item in both if item not in old or (item in mine and item in other)]


def _stamp(entry: Any) -> Any:
    """Verifying code that has not changed renews only the commit."""
    return entry | {"commit": ""} if isinstance(entry, dict) else entry


def _anchors(old: list[Any], mine: list[Any], other: list[Any], *, reworded: bool) -> list[Any]:
    before, ours, theirs = (
        {str(entry.get("ref") if isinstance(entry, dict) else entry): entry for entry in side}
        for side in (old, mine, other)
    )
    return [
        theirs[ref]
        if ref not in ours or (_stamp(ours[ref]) == _stamp(before.get(ref)) and not reworded)
        else ours[ref]
        for ref in _union(list(before), list(ours), list(theirs))
    ]
