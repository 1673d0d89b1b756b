"""The one path by which memory changes: each change is redacted, permitted, applied or proposed, and audited."""

import time
from base64 import b64decode
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from moorline.base import clock
from moorline.base.errors import Refused, VersionConflict, has_no_room, is_busy
from moorline.base.files import digest, read_bytes, write_atomically
from moorline.base.redaction import Redaction, Redactor, redact
from moorline.core.actors import CAPTURE, PROPOSE, SAVE
from moorline.core.core import Core
from moorline.core.workspace import MEMORY_FOLDER
from moorline.memory import frontmatter
from moorline.memory._compiling import PendingCompilation
from moorline.memory._drafts import Drafts
from moorline.memory._index import MemoryIndex
from moorline.memory.file_format import essence, read_memory, redact_document, with_verification
from moorline.memory.model import (
    ANCHORS_KEY,
    DRAFT,
    GUARD_KEY,
    PROJECT,
    SHORT_ID_LENGTH,
    STABLE,
    STANDING,
    WORKING,
    Memory,
    short_id,
)
from moorline.memory.paths import is_memory_name, is_plain_path
from moorline.memory.proposals import APPROVED, Proposal, Revision
from moorline.memory.raw import RawMemories
from moorline.memory.verdicts import STALE
from moorline.storage.database import is_damage

PROPOSED, FORGOTTEN = "proposed", "forgotten"
# From this many new files on, they are written by several threads.
_MANY_FILES = 50


class Outcome(NamedTuple):
    id: str
    status: str
    is_withheld: bool = False  # True if the memory was approved as it was, but is stale.
    redactions: Sequence[Redaction] = ()  # What was masked or removed, and where.
    warnings: Sequence[str] = ()  # What the writer should look at next.
    compiled: bool = True  # False if the agents' instruction files could not be brought up to date.

    def after_compiling(self, warnings: Sequence[str]) -> "Outcome":
        """Return this outcome with the warnings from compiling the rules, if there are any."""
        return self._replace(warnings=[*self.warnings, *warnings], compiled=False) if warnings else self


class Store:
    """`project.memory.store`, which takes whole documents. `Memories` has the everyday operations."""

    def __init__(
        self, core: Core, index: MemoryIndex, raw: RawMemories, compile_rules: Callable[[], Sequence[str]]
    ) -> None:
        self._core = core
        self._index = index
        self._raw = raw
        self._proposals = raw.proposals
        self._compilation = PendingCompilation(core.workspace, compile_rules)

    def compiling_once(self) -> AbstractContextManager[list[str]]:
        """Compile the rules once, at the end of the block. The list that it yields then holds any warning."""
        return self._compilation.deferred()

    def lock(self) -> AbstractContextManager[None]:
        """Allow one writer at a time, across processes and worktrees."""
        return self._core.workspace.state.transaction()

    def submit(
        self,
        revisions: list[Revision],
        *,
        action: str,
        title: str = "",
        reason: str = "",
        propose: bool = False,
        restores: Sequence[Revision] = (),
        has_token: bool = False,
    ) -> Outcome:
        """Apply the revisions if this actor may, or else queue them together as one proposal.

        `restores` put back what a draft had replaced. They keep their status, and are not an agent's drafts.
        `has_token` says that the actor has shown that it read the memory and the change in its code.
        """
        actor = self._core.actor
        is_only_working = all(revision.tier == WORKING for revision in revisions)
        actor.require(CAPTURE if is_only_working and not propose else PROPOSE, "save this")
        redactor = Redactor()
        revisions = [_cleaned(revision, redactor) for revision in revisions]
        if propose or not (actor.is_person or self._agent_may_apply(revisions, restores, has_token)):
            outcome = self._propose([*revisions, *restores], action, redact(title), redact(reason))
        elif actor.is_person:
            outcome = self._apply([*revisions, *restores], action, reason)
        else:
            with self.lock():
                self._keep_originals(revisions)
                outcome = self._apply([*map(_as_draft, revisions), *restores], action, reason)
        return outcome._replace(redactions=redactor.redactions)

    def submit_many(self, proposals: list[Proposal], *, propose: bool, pause: float = 0) -> None:
        """Queue each proposal by itself. For a person, unless `propose` is set, apply them all at once.

        The write lock is left to others for at least `pause` seconds first.
        """
        pause_ends = time.monotonic() + pause
        actor = self._core.actor
        actor.require(PROPOSE, "import")
        proposals = [
            proposal._replace(revisions=[_cleaned(revision, Redactor()) for revision in proposal.revisions])
            for proposal in proposals
        ]
        time.sleep(max(0, pause_ends - time.monotonic()))
        with self.lock():
            if propose or not actor.is_person:
                for proposal in proposals:
                    self._proposals.add(proposal)
                return
            for proposal in proposals:
                if self._proposals.named(proposal.id):  # An earlier import left it in the inbox.
                    self._proposals.decide(proposal, APPROVED, actor.name)
            self._write_bundle_files([file for proposal in proposals for file in proposal.files])
            revisions = [revision for proposal in proposals for revision in proposal.revisions]
            if revisions:
                self._apply(revisions, proposals[0].action, f"{len(revisions)} documents")

    def accept(self, proposal: Proposal) -> Outcome:
        """Carry out a proposal, and record it as approved."""
        self._core.actor.require_person("approve")
        person = self._core.actor.name
        with self.lock():
            self._proposals.decide(proposal, APPROVED, person)
            if proposal.files:
                self._write_bundle_files(proposal.files)
                self._core.audit.record("approve", proposal.id, proposal.action)
                return Outcome(proposal.id, STABLE)
            revisions = proposal.revisions
            if not proposal.verbatim:
                revisions = [confirmed(revision, person) for revision in revisions]
            return self._apply(revisions, "approve", proposal.action)

    def relocate(self, revision: Revision) -> None:
        """Record that anchored code has moved. No claim changes, so it needs no review and makes no draft."""
        self._core.actor.require(SAVE, "record moved code")
        self._apply([revision], "move", "")

    def copy_working(self, documents: dict[str, str]) -> None:
        """Store working memories, by id, exactly as another checkout of the same run holds them."""
        for id, document in documents.items():
            self._index.backends[WORKING].write(id, document)

    def drafts(self) -> Drafts:
        """Return a view of which drafts are unreviewed, for one operation."""
        return Drafts(self._core.workspace, self._index, self._proposals)

    def _agent_may_apply(
        self, revisions: list[Revision], restores: Sequence[Revision], has_token: bool
    ) -> bool:
        if any(_is_policy(result_of(revision)) for revision in restores):
            return False
        drafts = self.drafts()
        return not any(self._needs_review(revision, drafts, has_token) for revision in revisions)

    def _needs_review(self, revision: Revision, drafts: Drafts, has_token: bool) -> bool:
        """Return True if an agent's change must wait for a person.

        A trusted agent may add project memories, and change those that are unreviewed or stale. With the
        token it may also settle a suspect one, which would otherwise be served as it is until a person looks.
        """
        old = self._current(revision)
        if _is_policy(old) or _is_policy(result_of(revision)):
            return True
        if revision.tier == WORKING:
            return False
        if revision.tier != PROJECT or not self._core.actor.may(SAVE):
            return True
        if old is None or drafts.is_unreviewed(old):
            return False
        verdict = self._raw.verifier().verdict(old)
        return not (verdict.needs_verifying if has_token else verdict.verdict == STALE)

    def _keep_originals(self, revisions: list[Revision]) -> None:
        """Keep the reviewed documents that an agent is about to overwrite."""
        drafts = self.drafts()
        originals = []
        for revision in revisions:
            old = self._current(revision) if revision.tier == PROJECT and revision.after else None
            if old and not drafts.is_unreviewed(old):
                originals.append(revision._replace(after=self._raw.document(old)))
        if originals:
            self._proposals.keep_replaced(revisions[0].id, originals)

    def _current(self, revision: Revision) -> Memory | None:
        """Read the memory that a revision would change, straight from its backend."""
        data = self._raw.read(revision.tier, revision.id)
        return None if data is None else read_memory(revision.id, revision.tier, data)

    def _propose(self, revisions: list[Revision], action: str, title: str, reason: str) -> Outcome:
        self._core.actor.require(PROPOSE, "save this")
        first = revisions[0]
        subject = result_of(first) or self._current(first)
        if first.before:
            # Two different changes to one memory are two proposals, and the same change twice is one.
            change = [(revision.id, revision.before, _proposed(revision, action)) for revision in revisions]
            id = f"{action}-{digest(f'{action}{change}', SHORT_ID_LENGTH)}"
        else:
            id = first.id  # The id that the writer is given goes on working after approval.
        self._proposals.add(
            Proposal(
                id=id,
                action=action,
                title=title or (subject.title if subject else ""),
                reason=reason,
                author=self._core.actor.name,
                created=clock.now(),
                revisions=revisions,
            )
        )
        self._core.audit.record("propose", id, action)
        return Outcome(id, PROPOSED)

    def _apply(self, revisions: list[Revision], action: str, detail: str) -> Outcome:
        """Write the revisions, unless a document has changed since they were made from it."""
        results = [result_of(revision) for revision in revisions]
        with self.lock():
            olds = [self._current(revision) for revision in revisions]
            for revision, old, new in zip(revisions, olds, results, strict=True):
                _require_unchanged(revision, old, new)
                self._index.backends[revision.tier].require_writable(revision.id)
            changes_rules = any(memory and memory.type in STANDING for memory in (*olds, *results))
            if changes_rules:
                self._compilation.mark()
            # Approving a proposal gives the proposal's own action as the detail.
            is_verification = action == "verify" or (action, detail) == ("approve", "verify")
            self._write(revisions, results, is_verification)
            self._core.audit.record(action, revisions[0].id, detail)
        warnings = self._compilation.run() if changes_rules else []
        for revision in revisions:
            self._core.plugins.call("moorline_memory_changed", bool, action=action, id=revision.id)
        status = results[0].status if results[0] else FORGOTTEN
        return Outcome(revisions[0].id, status).after_compiling(warnings)

    def _write(self, revisions: list[Revision], results: list[Memory | None], is_verification: bool) -> None:
        """Write the documents and index them, so that the next reader need not scan their folders."""
        index = self._index
        tiers = {revision.tier for revision in revisions}
        # A write may make a subfolder, which only a scan records.
        tiers -= {revision.tier for revision in revisions if "/" in revision.id}
        up_to_date = index.current_versions(tiers)
        self._write_documents(revisions, is_verification)
        try:
            with index.db.transaction():
                for tier, version in up_to_date.items():
                    index.record_version(tier, index.backends[tier].version(version.subfolders).settled())
                for revision, result in zip(revisions, results, strict=True):
                    index.reindex(revision.tier, revision.id, result)
        except Exception as error:
            # The documents are saved, and the next reader will find that the index is behind them.
            if not (is_damage(error) or has_no_room(error) or is_busy(error)):
                raise

    def _write_documents(self, revisions: list[Revision], is_verification: bool) -> None:
        def is_new_file(revision: Revision) -> bool:
            return revision.tier != WORKING and not revision.before

        if len(revisions) > _MANY_FILES:
            from concurrent.futures import ThreadPoolExecutor  # Slow to import, and rarely needed.

            # Each file waits for the disk, and flushes that overlap share one wait.
            with ThreadPoolExecutor(32) as pool:
                list(pool.map(self._write_document, filter(is_new_file, revisions)))
            revisions = [revision for revision in revisions if not is_new_file(revision)]
        for revision in revisions:
            self._write_document(revision, is_verification)

    def _write_document(self, revision: Revision, is_verification: bool = False) -> None:
        backend = self._index.backends[revision.tier]
        if revision.after is None:
            backend.delete(revision.id)
        else:
            backend.write(revision.id, revision.after, is_verification=is_verification)

    def _write_bundle_files(self, files: Iterable[tuple[str, str]]) -> None:
        """Write an imported bundle's other files, such as images, beside the memories. None is overwritten."""
        workspace = self._core.workspace
        folder = workspace.root / MEMORY_FOLDER
        contents = {name: b64decode(encoded) for name, encoded in files}
        for name, data in contents.items():
            path = f"{MEMORY_FOLDER}/{name}"
            if not is_plain_path(name) or is_memory_name(name.rpartition("/")[2]):
                raise Refused(f"{redact(name)!r} cannot name a bundle's file. Reject it.")
            if workspace.relative(path) is None or read_bytes(folder / name) not in (None, data):
                raise Refused(f"{path} is taken by another file or a link. Move that, or reject these files.")
        for name, data in contents.items():
            write_atomically(folder / name, data)


def result_of(revision: Revision) -> Memory | None:
    """Return the memory as it is after the revision, or None if the revision deletes it."""
    if revision.after is None:
        return None
    return read_memory(revision.id, revision.tier, revision.after.encode())


def confirmed(revision: Revision, person: str) -> Revision:
    """Return the revision with its memory marked as approved by this person."""
    memory = result_of(revision)
    if memory is None or revision.after is None or memory.status not in (DRAFT, STABLE):
        return revision
    changes = {"status": STABLE, "verified": with_verification(memory, person)}
    return revision._replace(after=frontmatter.rewrite(revision.after, changes))


def _as_draft(revision: Revision) -> Revision:
    memory = result_of(revision)
    if revision.tier == PROJECT and revision.after and memory and memory.status == STABLE:
        return revision._replace(after=frontmatter.rewrite(revision.after, {"status": DRAFT}))
    return revision


def _proposed(revision: Revision, action: str) -> object:
    """Return what tells one proposal from another. A verification against later code replaces the earlier one."""
    memory = result_of(revision)
    if memory is None or action != "verify":
        return essence(memory)
    return essence(memory._replace(fields=memory.fields | {ANCHORS_KEY: memory.refs}))


def _is_policy(memory: Memory | None) -> bool:
    """Return True for a memory that binds agents, and for an unreadable file, which may be one."""
    return bool(memory and (memory.type in STANDING or GUARD_KEY in memory.fields or memory.problem))


def _require_unchanged(revision: Revision, old: Memory | None, new: Memory | None) -> None:
    is_as_prepared = (old.digest if old else "") == revision.before
    # If the change is there already, this repeats a write that a crash cut short.
    if not is_as_prepared and essence(old) != essence(new):
        raise VersionConflict(
            f"Memory {short_id(revision.id)} changed since this was prepared. "
            "Nothing was saved: look at it again, and redo or reject the change."
        )


def _cleaned(revision: Revision, redactor: Redactor) -> Revision:
    """Redact a revision. Refuse an id that could leave its folder, and a document that could not be read back."""
    is_safe_name = is_memory_name(f"{revision.id.rpartition('/')[2]}.md") and is_plain_path(revision.id)
    adds_secret_name = not revision.before and redact(revision.id) != revision.id
    if not is_safe_name or adds_secret_name:
        raise Refused(f"{redact(revision.id)!r} cannot name a memory. Use a plain relative name.")
    if revision.after is None:
        return revision
    problem = read_memory(revision.id, revision.tier, revision.after.encode(errors="replace")).problem
    if problem:
        raise Refused(f"This memory cannot be saved: {problem}.")
    return revision._replace(after=redact_document(revision.after, redactor))
