"""Finds the stale memories that `reverify` can settle, and says why the others stay stale."""

from collections.abc import Sequence
from typing import NamedTuple

from moorline.code.sources import Commit
from moorline.memory.model import PROJECT, STANDING, Memory, short_id
from moorline.memory.paths import project_path
from moorline.memory.verdicts import STALE
from moorline.memory.verification_records import memory_in
from moorline.runs.process import Reporter
from moorline.runs.proofs import PROOF_COMMAND, Prover, proof_command
from moorline.services import Services


class StillStale(NamedTuple):
    id: str  # The short id.
    reason: str  # Why it was not settled.


class StaleMemories(NamedTuple):
    open: list[Memory]  # Most important first.
    left: list[StillStale]


def stale_memories(services: Services, path: str | None) -> StaleMemories:
    """Return the memories that are stale in the working tree, optionally only those about a path."""
    paths = [services.workspace.typed_path(path)] if path else None
    survey = services.memory.raw.survey(paths=None if paths == ["."] else paths)
    found = StaleMemories([], [])
    for memory, verdict in survey.doubtful:
        if verdict.verdict != STALE:
            continue
        if memory.problem:
            found.left.append(StillStale(short_id(memory.id), "its file cannot be used"))
        elif memory.type in STANDING:
            found.left.append(
                StillStale(short_id(memory.id), f"it is a {memory.type}, which a person verifies")
            )
        else:
            found.open.append(memory)
    return found


def by_proofs(services: Services, memories: Sequence[Memory], reporter: Reporter) -> list[StillStale]:
    """Restamp these memories in the working tree where their proofs allow, and return the rest."""
    left = [StillStale(short_id(memory.id), "it has no proof") for memory in memories if not memory.proofs]
    provable = [memory for memory in memories if memory.proofs]
    template = proof_command(services.settings) if provable else ""
    if not template:
        reason = f"it has a proof, but {PROOF_COMMAND} is not set"
        return [*left, *(StillStale(short_id(memory.id), reason) for memory in provable)]
    prover = Prover(services, template, services.settings.get("run.check_timeout"), reporter)
    return [*left, *(StillStale(id, problem) for id, problem in prover.restamp(provable) if problem)]


def for_a_run(services: Services, memories: Sequence[Memory]) -> StaleMemories:
    """Keep the memories that a run from HEAD would have, and would find stale."""
    found = StaleMemories([], [])
    if not memories:
        return found
    head = Commit(services.workspace, "HEAD")
    verifier = services.memory.raw.verifier(head)
    for memory in memories:
        committed = memory_in(head, project_path(memory.id)) if memory.tier == PROJECT else None
        if memory.tier != PROJECT:
            found.left.append(StillStale(short_id(memory.id), f"it is {memory.tier}, so no branch holds it"))
        elif not committed or verifier.verdict(committed).verdict != STALE:
            reason = "it or the change to its code is not committed, and a run starts from HEAD"
            found.left.append(StillStale(short_id(memory.id), reason))
        else:
            found.open.append(memory)
    # Memories about one file then share a batch, so the agent reads that file once.
    found.open.sort(key=lambda memory: memory.refs[:1])
    return found
