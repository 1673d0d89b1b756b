"""Git's merge driver for memory files. Bookkeeping keys merge by themselves, and words conflict as usual."""

from pathlib import Path
from typing import Any, NamedTuple

from moorline.base.errors import Refused
from moorline.base.files import decode
from moorline.base.git import Git
from moorline.memory import frontmatter
from moorline.memory.file_format import as_list, clean_tags, latest_by_actor, read_memory
from moorline.memory.model import ANCHORS_KEY, DEPRECATED, DRAFT, PROJECT, STABLE


class _MergeSide(NamedTuple):
    fields: dict[str, Any]
    body: str


def merge_files(git: Git, base: Path, ours: Path, theirs: Path) -> bool:
    """Merge into the file `ours`, as git expects. Return False if it is left with conflicts."""
    paths = (base, ours, theirs)
    try:
        texts = [decode(path.read_bytes(), path) for path in paths]
        bookkeeping = _merged_bookkeeping(*map(_parse, texts))
    except Refused:
        bookkeeping = {}  # A side that cannot be read merges as plain text.
    if bookkeeping:
        # With these keys the same on all sides, git's own merge sees only what people must decide.
        changes = {key: value or None for key, value in bookkeeping.items()}
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(frontmatter.rewrite(text, changes).encode())
    merged = git.raw(
        "merge-file", "-p", "-L", "ours", "-L", "base", "-L", "theirs", str(ours), str(base), str(theirs),
        accept=tuple(range(128)),
    )  # fmt: skip
    ours.write_bytes(merged)
    # Two sides that add one key in different places give git no conflict, and YAML a broken file.
    return not read_memory("", PROJECT, merged).problem


def _parse(text: str) -> _MergeSide:
    fields, body = frontmatter.parse(text)
    return _MergeSide({key.lower(): value for key, value in fields.items()}, body)


def _merged_bookkeeping(base: _MergeSide, ours: _MergeSide, theirs: _MergeSide) -> dict[str, Any]:
    """Return the merged value of each key that Moorline maintains."""
    we_reworded, they_reworded = ours.body != base.body, theirs.body != base.body
    one_side_reworded = we_reworded != they_reworded
    # A stamp vouches for particular words, so the side whose words survive is preferred.
    if they_reworded and not we_reworded:
        preferred, other = theirs.fields, ours.fields
    else:
        preferred, other = ours.fields, theirs.fields
    sides = (base.fields, preferred, other)
    author_side = other if preferred.get("generated") == base.fields.get("generated") else preferred
    return {
        "tags": _merged_list(*(clean_tags(side.get("tags")) for side in sides)),
        "status": _merged_status(*(side.get("status") for side in sides), reworded=one_side_reworded),
        "generated": author_side.get("generated"),
        "verified": latest_by_actor([*as_list(preferred.get("verified")), *as_list(other.get("verified"))]),
        ANCHORS_KEY: _merged_anchors(*(_anchors_by_ref(side) for side in sides), reworded=one_side_reworded),
    }


def _merged_list(base: list[Any], preferred: list[Any], other: list[Any]) -> list[Any]:
    """Return the items of both sides, without those that either side removed."""
    either = preferred + [item for item in other if item not in preferred]
    return [item for item in either if item not in base or (item in preferred and item in other)]


def _merged_status(base: Any, preferred: Any, other: Any, *, reworded: bool) -> Any:
    """Return the most cautious status that a side set. New words keep the status that came with them."""
    candidates = [status for status in (preferred, other) if status != base]
    if reworded:
        candidates.append(preferred)
    return next((status for status in (DEPRECATED, DRAFT, STABLE) if status in candidates), preferred)


def _anchors_by_ref(fields: dict[str, Any]) -> dict[str, Any]:
    entries = as_list(fields.get(ANCHORS_KEY))
    return {str(entry.get("ref") if isinstance(entry, dict) else entry): entry for entry in entries}


def _merged_anchors(
    base: dict[str, Any], preferred: dict[str, Any], other: dict[str, Any], *, reworded: bool
) -> list[Any]:
    """Take each anchor from the preferred side, unless that side changed neither its stamp nor the words."""
    merged = []
    for ref in _merged_list(list(base), list(preferred), list(other)):
        is_untouched = _without_commit(preferred.get(ref)) == _without_commit(base.get(ref)) and not reworded
        merged.append(other[ref] if ref not in preferred or is_untouched else preferred[ref])
    return merged


def _without_commit(entry: Any) -> Any:
    """Blank an anchor's commit, which is all that changes when unchanged code is verified again."""
    return entry | {"commit": ""} if isinstance(entry, dict) else entry
