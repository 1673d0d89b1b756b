"""Proposals and drafts, and a person's decisions on them."""

from base64 import b64decode
from difflib import unified_diff
from typing import NamedTuple

from moorline.base import clock
from moorline.base.errors import NotFound, Refused
from moorline.base.redaction import redact
from moorline.core.workspace import attempted
from moorline.memory import frontmatter
from moorline.memory.evidence import bounded, code_of
from moorline.memory.file_format import read_memory, reworded
from moorline.memory.model import DEPRECATED, DRAFT, PROJECT, REASON_KEY, Anchor, Memory, short_id
from moorline.memory.proposals import APPROVED, PENDING, REJECTED, Proposal, Revision
from moorline.memory.review_parts import Parts
from moorline.memory.store import Outcome
from moorline.memory.verdicts import Verifier
from moorline.memory.writing import SUPERSEDED_BY_KEY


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


class Inbox(NamedTuple):
    items: list[InboxItem]
    total: int


class ReviewDetail(NamedTuple):
    item: InboxItem
    diff: str  # All that approval would change or confirm, frontmatter included.
    code: dict[str, str]  # By anchor.


class Review:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._memory = parts.memory

    @attempted()
    def inbox(self, limit: int | None = None, offset: int = 0) -> Inbox:
        """Proposals, then the drafts that have not reached the default branch."""
        self._parts.actor.require_person("read the inbox")
        proposals, drafts = self._memory.proposals, self._drafts()
        proposed = proposals.count(PENDING)
        room = proposed + len(drafts) if limit is None else limit
        shown = proposals.pending(limit=room, offset=offset)
        keys = drafts[max(0, offset - proposed) :][: room - len(shown)]
        shown += map(self._as_proposal, self._memory.catalog.load(keys).values())
        judge = self._memory.verifier()
        return Inbox([self._item(proposal, judge) for proposal in shown], proposed + len(drafts))

    def _drafts(self) -> list[int]:
        catalog = self._memory.catalog
        catalog.refresh(thorough=True)
        drafts = catalog.places(catalog.keys(status=DRAFT))
        # Most of a grown store is drafts that landed, so those are not even loaded.
        landed = {(PROJECT, id) for id in self._memory.store.landed()} if drafts else set()
        return [key for key, place in drafts.items() if place not in landed]

    @attempted()
    def waiting(self, author: str | None = None) -> list[str]:
        """The ids of all in the inbox, or of what one agent wrote."""
        self._parts.actor.require_person("approve or reject")
        drafts = self._memory.catalog.load(self._drafts()).values()
        authors = self._memory.proposals.authors(PENDING) | {draft.id: draft.author for draft in drafts}
        return [id for id, by in authors.items() if author in (None, by, by.partition("/")[0])]

    @attempted()
    def history(self, limit: int | None = None) -> Inbox:
        self._parts.actor.require_person("read the inbox")
        proposals, judge = self._memory.proposals, self._memory.verifier()
        items = [
            self._item(proposal, judge) for proposal in proposals.history(-1 if limit is None else limit)
        ]
        return Inbox(items, proposals.count(APPROVED) + proposals.count(REJECTED))

    @attempted()
    def show(self, id: str) -> ReviewDetail:
        self._parts.actor.require_person("read the inbox")
        proposal, judge = self._find(id), self._memory.verifier()
        item = self._item(proposal, judge)
        diff = [
            line
            for revision in proposal.revisions
            for line in unified_diff(
                ("" if proposal.action == DRAFT else self._source(revision)).splitlines(),
                (revision.after or "").splitlines(),
                f"{revision.tier}/{revision.id} (before)",
                f"{revision.tier}/{revision.id}",
                lineterm="",
            )
        ]
        for name, encoded in proposal.files:
            data = b64decode(encoded)
            text = (
                f"({len(data):,} bytes)"
                if b"\0" in data
                else bounded(data.decode(errors="replace").splitlines())
            )
            diff += [f"+++ {PROJECT}/{name}", *(f"+{line}" for line in text.splitlines())]
        code = {ref: code_of(Anchor(ref), judge.view) for ref in item.anchors if not ref.endswith("/")}
        return ReviewDetail(
            item, "\n".join(diff), {ref: bounded(text.splitlines()) for ref, text in code.items() if text}
        )

    @attempted()
    def approve(self, id: str, text: str | None = None) -> Outcome:
        """Carry out a proposal or confirm a draft, with `text` in place of its own if given."""
        self._parts.actor.require_person("approve")
        with self._memory.store.lock():
            proposal = self._find(id)
            revisions = list(proposal.revisions)
            if text is not None:
                first = revisions[0] if revisions else None
                if not first or first.after is None or not (text := redact(text).strip()):
                    raise Refused("There is no text to approve. Approve it as it is, or reject it.")
                changes = reworded(self._subject(first), text, self._parts.actor.name)
                revisions[0] = first._replace(after=frontmatter.rewrite(first.after, changes, text))
            self._memory.proposals.take_replaced(proposal.id)
            return self._memory.store.accept(proposal._replace(revisions=revisions))

    @attempted()
    def reject(self, id: str, reason: str = "") -> Outcome:
        """Drop a proposal, or undo a draft. The history keeps its text."""
        self._parts.actor.require_person("reject")
        with self._memory.store.lock():
            proposal = self._find(id)
            self._memory.proposals.decide(proposal, REJECTED, self._parts.actor.name, redact(reason))
            if proposal.action == DRAFT:
                self._memory.store.submit(
                    self._undoing(proposal.revisions[0]), action="reject", reason=reason
                )
            else:
                self._parts.audit.record("reject", proposal.id, reason)
        return Outcome(proposal.id, REJECTED)

    def _undoing(self, draft: Revision) -> list[Revision]:
        undo = {draft.id: draft._replace(after=None)}
        for original in self._memory.proposals.take_replaced(draft.id) or self._as_landed(draft):
            if self._source(original):
                undo[original.id] = original._replace(
                    before=self._subject(original._replace(after=None)).digest
                )
        return list(undo.values())

    def _as_landed(self, draft: Revision) -> list[Revision]:
        """What a draft from another clone replaced: only the default branch knows."""
        memory, store = self._subject(draft), self._memory.store
        if draft.tier != PROJECT or store.has_landed(memory):
            return []
        superseded = self._memory.catalog.select(tier=PROJECT, status=DEPRECATED)
        ids = [
            draft.id,
            *(m.id for m in superseded if m.fields.get(SUPERSEDED_BY_KEY) == short_id(draft.id)),
        ]
        return [Revision(PROJECT, id, "", text) for id in ids for text in store.as_landed(id)[:1]]

    def _find(self, id: str) -> Proposal:
        ending = id.strip().removesuffix(".md")
        proposals = self._memory.proposals
        found = (
            proposals.named(ending) or proposals.pending(ending) if ending and ending.isprintable() else []
        )
        if len(found) > 1:
            raise Refused(f"More than one proposal's id ends in {ending!r}. Give more of it.")
        if found:
            return found[0]
        try:
            memory = self._memory.catalog.find(id)
        except NotFound:
            raise NotFound(
                f"Nothing in the inbox has an id that ends in {id!r}. See `moorline inbox`."
            ) from None
        if memory.status != DRAFT:
            raise Refused(f"{memory.id} is {memory.status}, and waits for no decision. See `moorline inbox`.")
        return self._as_proposal(memory)

    def _as_proposal(self, draft: Memory) -> Proposal:
        revision = Revision(draft.tier, draft.id, draft.digest, self._memory.catalog.source_of(draft))
        reason = str(draft.fields.get(REASON_KEY, ""))
        return Proposal(
            draft.id, DRAFT, draft.title, reason, draft.author, draft.created or clock.now(), [revision]
        )

    def _source(self, revision: Revision) -> str:
        return (self._memory.catalog.shelves[revision.tier].read(revision.id) or b"").decode(errors="replace")

    def _subject(self, revision: Revision) -> Memory:
        """The memory as it would be, or for a deletion as it is."""
        return read_memory(revision.id, revision.tier, (revision.after or self._source(revision)).encode())

    def _item(self, proposal: Proposal, judge: Verifier) -> InboxItem:
        if proposal.revisions:
            memory = self._subject(proposal.revisions[0])
        else:
            names = "\n".join(name for name, _ in proposal.files)
            memory = read_memory(proposal.id, PROJECT, b"")._replace(type="files", text=names)
        judgement = judge.verdict(memory)
        waiting = DRAFT if proposal.action == DRAFT else "proposed"
        return InboxItem(
            id=proposal.id,
            status=proposal.state if proposal.decided else waiting,
            action=proposal.action,
            title=proposal.title,
            text=memory.text,
            type=memory.type,
            tier=memory.tier,
            author=proposal.author,
            created=proposal.created,
            reason=proposal.reason,
            verdict=judgement.verdict,
            anchors=judgement.places,
            decided_by=proposal.decided_by,
            decided=proposal.decided,
            note=proposal.note,
        )
