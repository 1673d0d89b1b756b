"""Keeps the claim facts in a memory's anchors in step with its text."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from moorline.code.values import SAME, SCHEMES
from moorline.memory.model import STANDING, Anchor, Memory

if TYPE_CHECKING:
    from moorline.code.index import CodeView

# A document is a copy of its file, and the others are not claims about how some code works.
_CHECKED_BY_WHOLE_ANCHORS = (*STANDING, "document", "checkpoint", "episode")
# A longer text has words in common with nearly every statement.
_MAX_CLAIM_CHARS = 4000


def with_claim_facts(memory: Memory, view: "CodeView", skipped: Collection[str] = ()) -> list[Anchor]:
    """Return the memory's anchors, with new facts in each one whose stamp matches today's code.

    Any other keeps what it has, because the code that it was stamped with is not at hand. So do the refs `skipped`.
    """
    text = memory.claim_text
    if memory.type in _CHECKED_BY_WHOLE_ANCHORS or len(text) > _MAX_CLAIM_CHARS:
        return [anchor._replace(claim="") for anchor in memory.anchors]
    current = [
        anchor for anchor in memory.anchors if anchor.ref not in skipped and _matches_code(anchor, view)
    ]
    facts = {anchor: view.claim_facts(anchor.path, anchor.name, anchor.stamp, text) for anchor in current}
    described = [anchor for anchor in current if facts[anchor] and anchor.name]
    for anchor in current if len(current) > 1 else ():
        if _is_named_in_passing(anchor, memory, described, view):
            facts[anchor] = view.claim_facts(anchor.path, anchor.name, anchor.stamp, text, in_passing=True)
    # Moorline 0.2 recorded no `reads`. Any that are there stay, since only a verification may renew them.
    reads = {anchor: anchor.reads or view.reads(anchor.path, anchor.name) for anchor in current}
    return [
        anchor._replace(claim=facts.get(anchor, anchor.claim), reads=reads.get(anchor, anchor.reads))
        for anchor in memory.anchors
    ]


def _matches_code(anchor: Anchor, view: "CodeView") -> bool:
    if anchor.lines or not anchor.fingerprint.startswith(SCHEMES):
        return False
    return view.compare(anchor.path, anchor.name, anchor.stamp) == SAME


def _is_named_in_passing(anchor: Anchor, memory: Memory, described: list[Anchor], view: "CodeView") -> bool:
    """Return True if the text describes another symbol, and this is a class or a later anchor which that one uses."""
    others = [other for other in described if other != anchor]
    if not anchor.name or not others:
        return False
    if any(other.path == anchor.path and other.name.startswith(f"{anchor.name}.") for other in others):
        return True
    if anchor == memory.anchors[0]:
        return False
    is_class = any(
        symbol.name == anchor.name and symbol.kind == "class" for symbol in view.symbols(anchor.path)
    )
    return is_class or any(view.names_symbol(other.path, other.name, anchor.name) for other in others)
