"""Builds the frontmatter that says what a memory depends on besides its anchors, and which tests prove it."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from moorline.base.errors import NotFound, Refused
from moorline.base.redaction import redact
from moorline.core.workspace import Workspace
from moorline.memory._fields import ClaimOptions
from moorline.memory._queries import one_or_many
from moorline.memory.anchoring import Anchoring
from moorline.memory.model import (
    ASSUMES_KEY,
    FORMAT,
    FORMAT_KEY,
    FORMAT_WITH_GIVEN_ASSUMPTIONS,
    KNOWLEDGE,
    PROOF_KEY,
    STANDING,
    WORKING,
    Anchor,
    Memory,
)
from moorline.memory.verdicts import Verifier
from moorline.mentions.assumptions import USERS, Assumption, still_stated
from moorline.mentions.checking import current_users, problem_with
from moorline.mentions.given import given_absence, given_users, refuse_missing_files
from moorline.mentions.inference import MAX_ASSUMPTIONS, MAX_READ_CHARS, infer, located_names

# The text of these types commands, quotes or narrates. It does not describe the repository as it is.
_NOT_DESCRIPTIONS = (*STANDING, "document", "checkpoint", "episode", "task", "failure")


class MemoryWording(NamedTuple):
    """A memory as it is about to be saved."""

    text: str
    type: str
    tier: str
    refs: Sequence[str]

    @property
    def is_description(self) -> bool:
        return self.tier != KNOWLEDGE and self.type not in _NOT_DESCRIPTIONS


class Assuming:
    """Each method returns the frontmatter keys that change. Use one instance per operation."""

    def __init__(self, workspace: Workspace, verifier: Verifier) -> None:
        self._workspace = workspace
        self._verifier = verifier
        self.warnings: list[str] = []

    def located_names(self, wording: MemoryWording) -> set[str]:
        """Return the names that need no anchor, because the text says only where they are or who uses them."""
        if not wording.is_description:
            return set()
        return located_names(wording.text, wording.refs, self._verifier.repository)

    def created(self, wording: MemoryWording, options: ClaimOptions) -> dict[str, Any]:
        self._refuse_missing_files(wording)
        assumptions = [*self._given(wording, options, []), *self._inferred(wording)]
        return _changes(None, assumptions, self._proofs(options.proof or ()))

    def repeated(self, memory: Memory, options: ClaimOptions) -> dict[str, Any]:
        """Add what a writer gives with a text that is saved already. No stamp is renewed."""
        wording = MemoryWording(memory.text, memory.type, memory.tier, memory.refs)
        old = list(memory.assumptions)
        added = [each for each in self._given(wording, options, old) if each not in old]
        proofs = {proof.ref: proof for proof in (*self._proofs(options.proof or ()), *memory.proofs)}
        return _changes(memory, [*added, *old], list(proofs.values()))

    def edited(self, memory: Memory, wording: MemoryWording, options: ClaimOptions) -> dict[str, Any]:
        """Follow a new text. An edit vouches for nothing, so what the text still says keeps its stamp."""
        kept = list(still_stated(list(memory.assumptions), wording.text))
        inferred = [each for each in kept if not each.given]
        if wording.text != memory.text:
            self._refuse_missing_files(wording)
            broken = [each for each in inferred if problem_with(each, self._verifier.repository)]
            names = {each.name for each in broken}
            inferred = [*broken, *(each for each in self._inferred(wording) if each.name not in names)]
        given = [*_not_replaced(kept, options), *self._given(wording, options, kept)]
        old_proofs = {proof.ref: proof for proof in memory.proofs}
        proofs = list(memory.proofs)
        if options.proof is not None:
            proofs = [
                proof
                for ref in _names(options.proof)
                for proof in ([old_proofs[ref]] if ref in old_proofs else self._proofs([ref]))
            ]
        return _changes(memory, [*given, *inferred], proofs)

    def verified(self, memory: Memory, wording: MemoryWording, options: ClaimOptions) -> dict[str, Any]:
        """Record everything again from today's repository."""
        is_reworded = wording.text != memory.text
        self._refuse_missing_files(wording)
        renewed = [self._renewed(each, is_reworded) for each in _not_replaced(memory.assumptions, options)]
        assumptions = [*filter(None, renewed), *self._given(wording, options, []), *self._inferred(wording)]
        names = {each.name for each in assumptions}
        for old in still_stated([each for each in memory.assumptions if not each.given], wording.text):
            problem = old.name not in names and problem_with(old, self._verifier.repository)
            if problem:
                self.warnings.append(
                    f"The text still has {old.label}, which {problem}. That is no longer checked."
                )
        proofs = self._renewed_proofs(memory) if options.proof is None else self._proofs(options.proof)
        return _changes(memory, assumptions, proofs)

    def completed(self, memory: Memory) -> dict[str, Any]:
        """Add what the text assumes to a memory that was saved without it."""
        if ASSUMES_KEY in memory.fields:
            return {}
        wording = MemoryWording(memory.text, memory.type, memory.tier, memory.refs)
        return _changes(memory, self._inferred(wording), list(memory.proofs))

    def _refuse_missing_files(self, wording: MemoryWording) -> None:
        if wording.is_description and wording.tier != WORKING:
            refuse_missing_files(wording.text[:MAX_READ_CHARS], self._verifier.repository)

    def _inferred(self, wording: MemoryWording) -> list[Assumption]:
        return infer(wording.text, wording.refs, self._verifier.repository) if wording.is_description else []

    def _given(
        self, wording: MemoryWording, options: ClaimOptions, old: list[Assumption]
    ) -> list[Assumption]:
        """Resolve `absent` and `users`. A name that is among `old` keeps its stamp."""
        absent, users = _names(options.absent), _names(options.users)
        if wording.tier == KNOWLEDGE and (absent or users or options.proof):
            raise Refused(
                "Knowledge serves all projects, so it cannot depend on this one's code. "
                "Leave out absent, users and proof."
            )
        if len(absent) + len(users) > MAX_ASSUMPTIONS:
            raise Refused(f"A memory takes at most {MAX_ASSUMPTIONS} of absent and users. Split it.")
        if any(redact(name) != name for name in (*absent, *users)):
            raise Refused("That looks like a secret, which must not be saved. Give the name of its variable.")
        stamped = {(each.kind == USERS, each.as_given): each for each in old if each.given}
        return [
            *(
                stamped.get((False, name)) or given_absence(name, self._verifier.repository)
                for name in absent
            ),
            *(stamped.get((True, name)) or given_users(name, self._verifier.repository) for name in users),
        ]

    def _renewed(self, given: Assumption, is_reworded: bool) -> Assumption | None:
        """Return a writer's assumption, brought up to date.

        If it no longer holds, return None when the text was reworded, and otherwise raise `Refused`.
        """
        users = current_users(given, self._verifier.repository) if given.kind == USERS else None
        if users is not None:
            return given._replace(values=tuple(users))
        problem = problem_with(given, self._verifier.repository)
        if not problem:
            return given
        if not is_reworded:
            option = "users" if given.kind == USERS else "absent"
            raise Refused(
                f"{given.name} {problem}. Correct the text, give `{option}` anew, or forget the memory."
            )
        self.warnings.append(f"{given.name} {problem}, so the memory no longer depends on it.")
        return None

    def _proofs(self, typed: Sequence[str]) -> list[Anchor]:
        # pytest writes one case of a test as `path::test[case]`.
        refs = [re.sub(r"(::\w+)\[.*\]$", r"\1", ref) for ref in _names(typed)]
        if not refs:
            return []
        anchors = Anchoring(self._workspace, self._verifier.view).resolve(refs)
        for anchor in anchors:
            if anchor.is_folder or anchor.lines:
                raise Refused(f"{anchor.ref} is not one test or test file. Give path::name, name or path.")
        return [Anchor(anchor.ref, anchor.fingerprint, members=anchor.members) for anchor in anchors]

    def _renewed_proofs(self, memory: Memory) -> list[Anchor]:
        proofs = []
        for proof in memory.proofs:
            try:
                proofs += self._proofs([self._verifier.anchor(proof).now_at or proof.ref])
            except NotFound:
                self.warnings.append(f"Its proof {proof.ref} is gone, so it was taken off.")
        return proofs


def _names(given: Sequence[str] | None) -> list[str]:
    """Return the names in an option. An empty one is how a command line clears the option."""
    return [name for name in one_or_many(given) if name]


def _not_replaced(assumptions: Sequence[Assumption], options: ClaimOptions) -> list[Assumption]:
    """Return the given assumptions of the kinds that `options` leaves as they are."""
    given = (each for each in assumptions if each.given)
    return [each for each in given if (options.users if each.kind == USERS else options.absent) is None]


def _changes(memory: Memory | None, assumptions: list[Assumption], proofs: list[Anchor]) -> dict[str, Any]:
    """Return only the keys that differ, so that verifying unchanged facts rewrites no line."""
    fields = memory.fields if memory else {}
    given = {each._replace(name="", given=False) for each in assumptions if each.given}
    distinct = [each for each in dict.fromkeys(assumptions) if each._replace(name="") not in given]
    changes: dict[str, Any] = {}
    entries = [each.entry() for each in distinct]
    if entries != (fields.get(ASSUMES_KEY) or []):
        changes[ASSUMES_KEY] = entries or None
    if set(proofs) != set(memory.proofs if memory else ()):
        filled = ({key: value for key, value in proof._asdict().items() if value} for proof in proofs)
        changes[PROOF_KEY] = list(filled) or None
    if bool(given) != (fields.get(FORMAT_KEY) == FORMAT_WITH_GIVEN_ASSUMPTIONS):
        changes[FORMAT_KEY] = FORMAT_WITH_GIVEN_ASSUMPTIONS if given else FORMAT
    return changes
