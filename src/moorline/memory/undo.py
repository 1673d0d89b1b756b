"""Takes back a rejection or a deletion."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from moorline.base.files import digest
from moorline.memory.memories import Memories
from moorline.memory.model import DRAFT
from moorline.memory.proposals import Proposal, Revision


class Undo(NamedTuple):
    """All that is needed to put an item back. It is not stored: the caller keeps it for as long as it likes."""

    id: str
    revisions: list[Revision]
    records: list[Proposal]  # The proposal itself, or what was known about the draft.

    @property
    def is_possible(self) -> bool:
        return bool(self.revisions or self.records)


@contextmanager
def recording_undo(memories: Memories, id: str) -> Iterator[Undo]:
    """Yield an `Undo` that, once the block has ended, reverses what the block did to the item with this whole id."""
    raw = memories.raw
    memory = raw.get(id)
    before = []
    if memory and not memory.problem:  # An unreadable file cannot be saved again.
        before.append(Revision(memory.tier, memory.id, memory.digest, raw.document(memory)))
        if memory.status == DRAFT:
            superseded = memories.store.drafts().originals(memory).superseded
            before += [old._replace(after=raw.document(raw.find(old.id))) for old in superseded]
    undo = Undo(id, [], raw.proposals.undecided(id))
    yield undo
    for revision in before:
        data = raw.read(revision.tier, revision.id)
        now = "" if data is None else digest(data)
        if now != revision.before:
            undo.revisions.append(revision._replace(before=now))


def apply_undo(memories: Memories, undo: Undo) -> list[str]:
    """Put the documents and records back, and return any warnings from compiling the rules."""
    store = memories.store
    with store.compiling_once() as warnings, store.lock():
        if undo.revisions:
            store.submit(undo.revisions, action="undo")
        memories.raw.proposals.reopen(undo.id, undo.records)
    return warnings
