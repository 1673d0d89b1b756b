"""`project.review`: the inbox of proposals and drafts, and a person's decisions on them."""

from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from difflib import unified_diff
from typing import Any, NamedTuple

from moorline.base import clock
from moorline.base.errors import NotFound, Refused
from moorline.base.files import digest
from moorline.base.redaction import Redactor
from moorline.core.core import Core
from moorline.memory._drafts import Drafts
from moorline.memory._evidence import code_of, for_display
from moorline.memory._fields import checked_text
from moorline.memory._versions import ItemVersion
from moorline.memory.file_format import outdated_wording, read_memory
from moorline.memory.memories import Memories
from moorline.memory.model import (
    DEPRECATED,
    DRAFT,
    GUARD_KEY,
    PROJECT,
    REASON_KEY,
    STANDING,
    Anchor,
    Memory,
    short_id,
)
from moorline.memory.proposals import APPROVED, PENDING, REJECTED, Proposal, Revision
from moorline.memory.store import PROPOSED, Outcome, result_of
from moorline.memory.undo import Undo, apply_undo, recording_undo
from moorline.memory.verdicts import STALE, Verifier

REWRITES, SUPERSEDES = "rewrites", "supersedes"
_CONTEXT_LINES = 30

_Checks = Mapping[str, Sequence[str]]


class Replaced(NamedTuple):
    """The old wording of a memory that an inbox item rewrites or supersedes."""

    id: str
    how: str  # rewrites or supersedes
    title: str
    text: str
    author: str


class InboxItem(NamedTuple):
    id: str
    status: str  # proposed or draft; in the history, approved or rejected
    action: str
    title: str
    text: str
    type: str
    tier: str
    author: str
    created: str
    reason: str
    verdict: str
    anchors: list[str]
    decided_by: str = ""
    decided: str = ""
    note: str = ""
    version: str = ""  # Pass this to `approve` or `reject`, to have it refused if the item has changed since.
    replaces: Sequence[Replaced] = ()
    description: str = ""  # Agents are given it in place of a long text.


class Inbox(NamedTuple):
    items: list[InboxItem]
    total: int


class ReviewDetail(NamedTuple):
    item: InboxItem
    diff: str  # All that approval would change or confirm, frontmatter included.
    code: dict[str, str]  # The anchored code, by ref.


class _DocumentChange(NamedTuple):
    """One document without and with an inbox item. An empty string stands for no document."""

    tier: str
    id: str
    before: str
    after: str


class Review:
    """Inside this class a draft is handled as a proposal whose action is `draft`."""

    def __init__(
        self, core: Core, *, memories: Memories, guard_frontmatter: Callable[[_Checks], Any]
    ) -> None:
        """`guard_frontmatter` validates a guard and returns it as it is stored, or None if it is empty."""
        self._guard_frontmatter = guard_frontmatter
        self._core = core
        self._memories = memories
        self._raw = memories.raw
        self._proposals = memories.raw.proposals
        self._store = memories.store

    def inbox(self, limit: int | None = None, offset: int = 0) -> Inbox:
        """List the proposals, and then the drafts that nobody has reviewed."""
        self._core.actor.require_person("read the inbox")
        self._raw.scan()
        drafts, verifier = self._store.drafts(), self._raw.verifier()
        waiting_drafts = drafts.waiting()
        proposal_count = self._proposals.count(PENDING)
        total = proposal_count + len(waiting_drafts)
        room = total if limit is None else limit
        page = self._proposals.pending(limit=room, offset=offset)
        first_draft = max(0, offset - proposal_count)
        page += map(self._as_proposal, self._raw.load(waiting_drafts[first_draft:][: room - len(page)]))
        return Inbox([self._waiting_item(proposal, verifier, drafts) for proposal in page], total)

    def waiting(self, author: str | None = None) -> list[str]:
        """Return the ids of everything in the inbox, or of what one agent wrote."""
        self._core.actor.require_person("approve or reject")
        self._raw.scan()
        drafts = self._raw.load(self._store.drafts().waiting())
        authors = self._proposals.authors(PENDING) | {draft.id: draft.author for draft in drafts}
        return [
            id
            for id, written_by in authors.items()
            if author in (None, written_by, written_by.partition("/")[0])
        ]

    def history(self, limit: int | None = None) -> Inbox:
        """List past decisions, latest first."""
        self._core.actor.require_person("read the inbox")
        verifier = self._raw.verifier()
        decided = self._proposals.history(-1 if limit is None else limit)
        total = self._proposals.count(APPROVED) + self._proposals.count(REJECTED)
        return Inbox([self._item(proposal, verifier) for proposal in decided], total)

    def show(self, id: str) -> ReviewDetail:
        """Return one item, with the lines that it changes and the code that it is about."""
        self._core.actor.require_person("read the inbox")
        proposal = self._find(id)
        drafts, verifier = self._store.drafts(), self._raw.verifier()
        item = self._waiting_item(proposal, verifier, drafts)
        diff = [line for change in self._changes(proposal, drafts) for line in _diff_lines(change)]
        diff += _bundle_file_lines(proposal)
        code = {}
        for anchor in map(Anchor, item.anchors):
            text = None if anchor.is_folder else code_of(anchor, verifier.view)
            if text:
                code[anchor.ref] = for_display(text.splitlines())
        return ReviewDetail(item, "\n".join(diff), code)

    def proposed(self, id: str, *, guard: _Checks | None = None) -> Memory | None:
        """Return the memory that approving an item with this guard would save. A deletion saves none."""
        self._core.actor.require_person("read the inbox")
        proposal = self._find(id)
        if guard is not None:
            proposal = self._with_guard(proposal, guard, self._raw.verifier())
        return result_of(proposal.revisions[0]) if proposal.revisions else None

    def approve(
        self,
        id: str,
        text: str | None = None,
        *,
        anchors: Sequence[str] | None = None,
        guard: _Checks | None = None,
        version: str | None = None,
    ) -> Outcome:
        """Carry out a proposal, or confirm a draft.

        Giving `text` or `anchors` corrects it first, and vouches for it against today's code, as `verify` does.
        `guard` replaces a rule's guard, as in `{"commands": ["pip install"]}`. An empty one removes it.
        With `version`, raise `VersionConflict` if the item or its code has changed since it was shown.
        """
        self._core.actor.require_person("approve")
        verifier, redactor = self._raw.verifier(), Redactor()
        with self._store.compiling_once() as compile_warnings, self._store.lock():
            proposal = self._find(id)
            if version is not None:
                self._version(proposal, verifier).require(version)
            as_written = self._subject(proposal)
            if text is not None or anchors is not None:
                proposal = self._corrected(proposal, text, anchors, verifier, redactor)
            if guard is not None:
                proposal = self._with_guard(proposal, guard, verifier)
            approved = self._subject(proposal)
            self._proposals.drop_draft_records(proposal.id)
            outcome = self._store.accept(proposal)
        verdict = verifier.verdict(approved)
        warnings = outdated_wording(as_written, approved)
        is_deletion = bool(proposal.revisions) and proposal.revisions[0].after is None
        # A rule stays in force whatever its verdict.
        is_withheld = verdict.verdict == STALE and not is_deletion and approved.type not in STANDING
        if is_withheld:
            warnings.append(
                f"It is stale, and stays withheld: {verdict.reason}. "
                f"If it is true of today's code: moorline verify {short_id(approved.id)}"
            )
        outcome = outcome._replace(is_withheld=is_withheld, redactions=redactor.redactions, warnings=warnings)
        return outcome.after_compiling(compile_warnings)

    def reject(self, id: str, reason: str = "", *, version: str | None = None) -> Outcome:
        """Drop a proposal, or undo a draft. The history keeps its text.

        With `version`, raise `VersionConflict` if the item has changed since it was shown.
        """
        self._core.actor.require_person("reject")
        redactor = Redactor()
        reason = redactor.clean(reason, "reason")
        with self._store.compiling_once() as compile_warnings, self._store.lock():
            proposal = self._find(id)
            if version is not None:
                self._version(proposal, self._raw.verifier()).require(version, with_code=False)
            self._proposals.decide(proposal, REJECTED, self._core.actor.name, reason)
            if proposal.action == DRAFT:
                originals = self._store.drafts().originals(self._raw.find(proposal.id))
                undo = originals.rewritten or proposal.revisions[0]._replace(after=None)
                self._store.submit([undo], action="reject", reason=reason, restores=originals.superseded)
                self._proposals.drop_draft_records(proposal.id)
            else:
                self._core.audit.record("reject", proposal.id, reason)
        return Outcome(proposal.id, REJECTED, redactions=redactor.redactions).after_compiling(
            compile_warnings
        )

    def recording_undo(self, id: str) -> AbstractContextManager[Undo]:
        """Wrap a `reject` or `Memories.forget` of the item with this whole id, to get what `undo` takes."""
        self._core.actor.require_person("undo a decision")
        return recording_undo(self._memories, id)

    def undo(self, undo: Undo) -> Sequence[str]:
        """Put an item back, and return any warnings. Raise `VersionConflict` if a file has changed since."""
        self._core.actor.require_person("undo a decision")
        warnings = apply_undo(self._memories, undo)
        if not undo.revisions:
            self._core.audit.record("undo", undo.id)
        return warnings

    def _corrected(
        self,
        proposal: Proposal,
        text: str | None,
        anchors: Sequence[str] | None,
        verifier: Verifier,
        redactor: Redactor,
    ) -> Proposal:
        """Return the proposal with the reviewer's text and anchors, stamped with today's code."""
        if not proposal.revisions or proposal.revisions[0].after is None:
            raise Refused("There is no text to approve. Approve it as it is, or reject it.")
        first, *others = proposal.revisions
        text = None if text is None else checked_text(text, redactor)
        reviser = self._memories.reviser(verifier)
        verified = reviser.verified(self._subject(proposal), {}, text, anchors, document=first.after)
        return proposal._replace(revisions=[first._replace(after=verified.after), *others])

    def _with_guard(self, proposal: Proposal, guard: _Checks, verifier: Verifier) -> Proposal:
        rule = result_of(proposal.revisions[0]) if proposal.revisions else None
        if rule is None or rule.type not in STANDING:
            raise Refused("Only a rule, preference or skill that is being saved can have a guard.")
        first, *others = proposal.revisions
        changes = {GUARD_KEY: self._guard_frontmatter(guard)}
        changed = self._memories.reviser(verifier).changed(rule, changes, document=first.after)
        return proposal._replace(revisions=[first._replace(after=changed.after), *others])

    def _find(self, id: str) -> Proposal:
        """Return the pending proposal, or else the draft, whose id is or ends with `id`."""
        ending = id.strip().removesuffix(".md")
        if ending and ending.isprintable():
            found = self._proposals.named(ending) or self._proposals.pending(ending)
            if len(found) > 1:
                raise Refused(f"More than one proposal's id ends in {ending!r}. Give more of it.")
            if found:
                return found[0]
        try:
            memory = self._raw.find(id)
        except NotFound:
            raise NotFound(
                f"Nothing in the inbox has an id that ends in {id!r}. See `moorline inbox`."
            ) from None
        if memory.status != DRAFT:
            raise Refused(f"{memory.id} is {memory.status}, and waits for no decision. See `moorline inbox`.")
        return self._as_proposal(memory)

    def _as_proposal(self, draft: Memory) -> Proposal:
        return Proposal(
            id=draft.id,
            action=DRAFT,
            title=draft.title,
            reason=str(draft.fields.get(REASON_KEY, "")),
            author=draft.author,
            created=draft.created or clock.now(),
            revisions=[Revision(draft.tier, draft.id, draft.digest, self._raw.document(draft))],
        )

    def _stored(self, revision: Revision) -> str:
        """Return the document that a revision would change, as it is now."""
        return (self._raw.read(revision.tier, revision.id) or b"").decode(errors="replace")

    def _subject(self, proposal: Proposal) -> Memory:
        """Return the memory that a proposal is about: as it would become or, for a deletion, as it is."""
        if not proposal.revisions:
            names = "\n".join(name for name, _ in proposal.files)
            return read_memory(proposal.id, PROJECT, b"")._replace(type="files", text=names)
        first = proposal.revisions[0]
        return result_of(first) or read_memory(first.id, first.tier, self._stored(first).encode())

    def _version(self, proposal: Proposal, verifier: Verifier) -> ItemVersion:
        """Return an item's version. A draft's is the same one that `Memories.get` gives."""
        if proposal.action == DRAFT:
            content = proposal.revisions[0].after or ""
        else:
            parts = [
                f"{revision.tier}/{revision.id} {revision.before}\n{revision.after or '(deleted)'}"
                for revision in proposal.revisions
            ]
            parts += [f"{name} {digest(encoded)}" for name, encoded in proposal.files]
            content = "\n".join(parts)
        return ItemVersion(proposal.id, content, verifier.verdict(self._subject(proposal)), verifier)

    def _changes(self, proposal: Proposal, drafts: Drafts) -> list[_DocumentChange]:
        """Return each document without and with this item. A draft is saved already, so its past is looked up."""
        if proposal.action != DRAFT:
            return [
                _DocumentChange(revision.tier, revision.id, self._stored(revision), revision.after or "")
                for revision in proposal.revisions
            ]
        draft = proposal.revisions[0]
        originals = drafts.originals(self._subject(proposal))
        earlier = originals.rewritten.after if originals.rewritten else None
        return [
            _DocumentChange(draft.tier, draft.id, earlier or "", draft.after or ""),
            *(
                _DocumentChange(old.tier, old.id, old.after or "", self._stored(old))
                for old in originals.superseded
            ),
        ]

    def _waiting_item(self, proposal: Proposal, verifier: Verifier, drafts: Drafts) -> InboxItem:
        replaces = list(filter(None, map(_replaced, self._changes(proposal, drafts))))
        version = self._version(proposal, verifier).show()
        return self._item(proposal, verifier)._replace(version=version, replaces=replaces)

    def _item(self, proposal: Proposal, verifier: Verifier) -> InboxItem:
        memory = self._subject(proposal)
        verdict = verifier.verdict(memory)
        waiting_status = DRAFT if proposal.action == DRAFT else PROPOSED
        return InboxItem(
            id=proposal.id,
            status=proposal.state if proposal.decided else waiting_status,
            action=proposal.action,
            title=proposal.title,
            text=memory.text,
            type=memory.type,
            tier=memory.tier,
            author=proposal.author,
            created=proposal.created,
            reason=proposal.reason,
            verdict=verdict.verdict,
            anchors=verdict.places,
            decided_by=proposal.decided_by,
            decided=proposal.decided,
            note=proposal.note,
            description=memory.description,
        )


def _replaced(change: _DocumentChange) -> Replaced | None:
    """Return the old wording, if this change supersedes a memory or gives it other words."""
    if not change.before or not change.after:
        return None
    old = read_memory(change.id, change.tier, change.before.encode())
    new = read_memory(change.id, change.tier, change.after.encode())
    is_superseded = new.status == DEPRECATED and old.status != DEPRECATED
    if not is_superseded and (old.title, old.text) == (new.title, new.text):
        return None
    return Replaced(old.id, SUPERSEDES if is_superseded else REWRITES, old.title, old.text, old.author)


def _diff_lines(change: _DocumentChange) -> Iterator[str]:
    name = f"{change.tier}/{change.id}"
    before, after = change.before.splitlines(), change.after.splitlines()
    # A change to the frontmatter alone still needs the words that it is about.
    return unified_diff(before, after, f"{name} (before)", name, lineterm="", n=_CONTEXT_LINES)


def _bundle_file_lines(proposal: Proposal) -> Iterator[str]:
    for name, encoded in proposal.files:
        data = b64decode(encoded)
        is_binary = b"\0" in data
        text = (
            f"({len(data):,} bytes)" if is_binary else for_display(data.decode(errors="replace").splitlines())
        )
        yield f"+++ {PROJECT}/{name}"
        yield from (f"+{line}" for line in text.splitlines())
