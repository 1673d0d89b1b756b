"""Checks an agent's edits to committed memories, and approves its drafts when its run is merged."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from moorline.base.files import decode
from moorline.base.findings import Finding
from moorline.code.sources import Source
from moorline.core.workspace import MEMORY_FOLDER
from moorline.memory import verification_records
from moorline.memory.file_format import memory_at
from moorline.memory.model import ANCHORS_KEY, DRAFT, PROJECT, STABLE, STANDING, Memory, short_id
from moorline.memory.paths import id_at, memory_paths_of
from moorline.memory.proposals import Revision
from moorline.memory.store import confirmed
from moorline.memory.verdicts import MOVED, STALE, SUSPECT
from moorline.memory.verification_records import memory_in
from moorline.services import Services


def edits_needing_a_person(
    checkout: Services, before: Source, after: Source, paths: Sequence[str]
) -> Iterator[Finding]:
    """Report the edits that only a person may make. A memory is named by its short id, as it may be withheld."""
    verifier = checkout.memory.raw.verifier()
    for path in paths:
        old, new = memory_in(before, path), memory_in(after, path)
        verdict = verifier.verdict(old).verdict if old and not old.problem else STALE
        if old and new and verdict == MOVED and _without_anchors(old) == _without_anchors(new):
            continue
        standing = [memory for memory in (old, new) if memory and memory.type in STANDING]
        if standing:
            problem = f"is a {standing[0].type}, which only a person adds or changes"
        elif old and old.status != DRAFT and verdict not in (SUSPECT, STALE):
            problem = "is approved and not stale, so only a person changes it"
        elif new and not new.problem and new.status == STABLE:
            problem = "is marked as approved, which only a person does: save it with `remember` or `verify`"
        else:
            continue
        memory = old or new
        if memory:
            yield Finding("policy", MEMORY_FOLDER, 0, f"memory {short_id(memory.id)} {problem}")


def _without_anchors(memory: Memory) -> object:
    return memory.text, {key: value for key, value in memory.fields.items() if key != ANCHORS_KEY}


def confirm(root: Path, paths: Sequence[str], person: str) -> bool:
    """Approve the drafts among these files of a checkout. Return True if there were any."""
    found = False
    folder = root / MEMORY_FOLDER
    for path in memory_paths_of(paths):
        data = verification_records.read_from_disk(folder, id_at(path))
        memory = memory_at(path, data)
        if data and memory and memory.status == DRAFT:
            draft = Revision(PROJECT, memory.id, memory.digest, decode(data, path))
            approved = confirmed(draft, person).after
            assert approved is not None
            verification_records.save(folder, memory.id, approved, is_verification=False)
            found = True
    return found
