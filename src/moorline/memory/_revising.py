"""Builds the new document for each kind of change to a memory. Nothing here is saved."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

from moorline.base import clock
from moorline.base.errors import Refused
from moorline.base.files import digest
from moorline.base.redaction import redact
from moorline.core.core import Core
from moorline.memory import file_format, frontmatter
from moorline.memory._assuming import Assuming, MemoryWording
from moorline.memory._claims import with_claim_facts
from moorline.memory._evidence import evidence_for
from moorline.memory._fields import NO_OPTIONS, ClaimOptions
from moorline.memory._index import MemoryIndex
from moorline.memory._mentions import renamed_in
from moorline.memory._queries import one_or_many
from moorline.memory.anchoring import Anchoring
from moorline.memory.model import (
    ANCHORS_KEY,
    CONCURRENT_KEY,
    DEPRECATED,
    DRAFT,
    FORMAT,
    FORMAT_KEY,
    KNOWLEDGE,
    ORIGIN_ANCHORS_KEY,
    ORIGIN_KEY,
    PROJECT,
    SHORT_ID_LENGTH,
    STABLE,
    STANDING,
    SUPERSEDED_BY_KEY,
    WORKING,
    Anchor,
    Memory,
    content_hash,
    copied_from,
    short_id,
)
from moorline.memory.proposals import Revision
from moorline.memory.verdicts import STALE, Verdict, Verifier

# The text of these types is not a claim about the symbols that it happens to name.
_ANCHORED_ONLY_AS_GIVEN = (*STANDING, "document", "checkpoint", "episode")


class Reviser:
    """Stamps anchors with the code that its verifier sees, so use one per operation."""

    def __init__(self, core: Core, index: MemoryIndex, verifier: Verifier) -> None:
        self._core = core
        self._index = index
        self._verifier = verifier
        self.assuming = Assuming(core.workspace, verifier)

    @cached_property
    def anchoring(self) -> Anchoring:
        return Anchoring(self._core.workspace, self._verifier.view, self._verifier.repository)

    def anchors(self, refs: Sequence[str], text: str, type: str, tier: str) -> list[Anchor]:
        """Return stamped anchors for `refs`, and for the symbols that the text names."""
        if tier == KNOWLEDGE and refs:
            raise Refused(
                "Knowledge serves all projects, so it cannot cite this one's code. Leave out the anchors."
            )
        if tier == KNOWLEDGE or type in _ANCHORED_ONLY_AS_GIVEN:
            text = ""
        if not refs and not text:
            return []
        wording = MemoryWording(text, type, tier, one_or_many(refs))
        located = self.assuming.located_names(wording)
        anchors = self.anchoring.resolve(refs, text, in_prose=wording.is_description, located=located)
        for anchor in anchors if tier == PROJECT and refs else ():
            if self._verifier.view.source.ignores(anchor.path):
                raise Refused(
                    f"git ignores {anchor.path}, so this would be stale in every other clone. "
                    "Anchor something else, or use the private tier."
                )
        return anchors

    def new(
        self, tier: str, header: dict[str, Any], text: str, anchors: list[Anchor], options: ClaimOptions
    ) -> Revision:
        """Return the revision that creates a memory."""
        actor = self._core.actor
        fields = {
            "type": header["type"],
            "title": file_format.title_from(text) or "Note",
            **header,
            "status": STABLE if actor.is_person or tier == WORKING else DRAFT,
            "generated": file_format.event(actor.name),
            FORMAT_KEY: FORMAT,
            ANCHORS_KEY: file_format.anchor_entries(anchors),
            **self.assuming.created(MemoryWording(text, header["type"], tier, _refs(anchors)), options),
        }
        document = frontmatter.render(
            {key: value for key, value in fields.items() if value is not None}, text
        )
        revision = Revision(tier, self.free_id(tier, fields["title"], fields["type"], text), "", document)
        return self.with_claim_facts(revision) if anchors else revision

    def with_claim_facts(self, revision: Revision, skipped: Collection[str] = ()) -> Revision:
        """Return the revision with a record of which parts of the anchored code its text describes."""
        assert revision.after is not None
        memory = file_format.read_memory(revision.id, revision.tier, revision.after.encode())
        anchors = with_claim_facts(memory, self._verifier.view, skipped) if memory.anchors else []
        if tuple(anchors) == memory.anchors:
            return revision
        entries = file_format.anchor_entries(anchors, memory)
        return revision._replace(after=frontmatter.rewrite(revision.after, {ANCHORS_KEY: entries}))

    def free_id(self, tier: str, title: str, type: str, text: str) -> str:
        """Make an unused id from the content, so that two clones which save the same thing agree on it."""
        # Runs share one table of working memory, and none sees the ids that another has taken.
        run = self._core.workspace.run if tier == WORKING else ""
        ending = digest(f"{tier}{content_hash(type, text)}{run}", SHORT_ID_LENGTH)
        while self._index.row_of(ending):  # A memory that once had this text has kept its id.
            ending = digest(ending, SHORT_ID_LENGTH)
        id = f"{file_format.slug(title)}-{ending}"
        # A slug can look like a secret though its title does not, as with "xoxb tokens expire".
        return id if redact(id) == id else f"note-{ending}"

    def changed(
        self, memory: Memory, changes: dict[str, Any], text: str | None = None, document: str | None = None
    ) -> Revision:
        """Return the revision that sets these frontmatter keys and, if it is given, this text.

        Pass `document` for a memory that is not stored yet, such as a proposal.
        """
        if text is not None:
            changes = file_format.reworded(memory, text, self._core.actor.name) | changes
        if changes and "type" not in memory.fields:
            changes = {"type": memory.type} | changes
        if document is None:
            document = self._index.document(memory.tier, memory.id)
        after = frontmatter.rewrite(document, changes, text) if changes else document
        revision = Revision(memory.tier, memory.id, memory.digest, after)
        changes_claim = text is not None or changes.keys() & {ANCHORS_KEY, "type", "title", "description"}
        return self.with_claim_facts(revision) if changes_claim else revision

    def repeated(
        self, existing: Memory, header: dict[str, Any], anchors: list[Anchor], options: ClaimOptions
    ) -> Revision:
        """Return the revision for saving a text again. It adds anchors, tags and fields, and renews no stamp."""
        given = {key: value for key, value in header.items() if key not in ("type", "tags")}
        # Frontmatter is read back as text, so the given values are compared in that form.
        as_read, _ = frontmatter.parse(frontmatter.render(given, ""))
        changes = {key: value for key, value in given.items() if as_read[key] != existing.fields.get(key, "")}
        if not file_format.has_derived_title(existing):
            changes.pop("title", None)
        new_anchors = [anchor for anchor in anchors if anchor.ref not in existing.refs]
        if new_anchors:
            changes[ANCHORS_KEY] = file_format.anchor_entries([*existing.anchors, *new_anchors], existing)
        new_tags = [tag for tag in header.get("tags") or () if tag not in existing.tags]
        if new_tags:
            changes["tags"] = [*existing.tags, *new_tags]
        if existing.status == DEPRECATED:
            changes |= {"status": STABLE, SUPERSEDED_BY_KEY: None}
        return self.changed(existing, changes | self.assuming.repeated(existing, options))

    def superseded(self, old: Memory, new: Revision) -> Revision:
        """Return the revision that marks `old` as replaced by `new`."""
        if (old.tier == PROJECT and new.tier != PROJECT) or (new.tier == WORKING and old.tier != WORKING):
            raise Refused(
                f"A {new.tier} memory cannot supersede a {old.tier} one. Save it in the {old.tier} tier."
            )
        # The link is a short id: a whole id would carry a withheld or private memory's words into this file.
        return self.changed(old, {"status": DEPRECATED, SUPERSEDED_BY_KEY: short_id(new.id)})

    def edited(
        self,
        memory: Memory,
        header: dict[str, Any],
        text: str | None,
        refs: Sequence[str] | None,
        document: str | None = None,
        options: ClaimOptions = NO_OPTIONS,
    ) -> Revision:
        """Return the revision for an edit. Editing does not vouch for the code, so old anchors keep their stamps."""
        if refs is None and text is None and options.is_empty:
            return self.changed(memory, header, document=document)
        old = {anchor.ref: anchor for anchor in memory.anchors}
        anchors = dict(old) if refs is None else {}
        wording = MemoryWording(text or memory.text, header.get("type", memory.type), memory.tier, ())
        if refs is not None or text is not None:
            for anchor in self.anchors(refs or (), wording.text, wording.type, memory.tier):
                anchors[anchor.ref] = old.get(anchor.ref, anchor)
        header = header | self.assuming.edited(memory, wording._replace(refs=list(anchors)), options)
        if tuple(anchors.values()) != memory.anchors:
            header = header | {ANCHORS_KEY: file_format.anchor_entries(list(anchors.values()), memory)}
        return self.changed(memory, header, text, document)

    def verified(
        self,
        memory: Memory,
        header: dict[str, Any],
        text: str | None,
        refs: Sequence[str] | None,
        document: str | None = None,
        options: ClaimOptions = NO_OPTIONS,
    ) -> Revision:
        """Return the revision that stamps every anchor with today's code, and records who vouched for it."""
        verdict = self._verifier.verdict(memory)
        if text is None:
            _refuse_old_copy(memory, verdict)
        anchors = self._restamped(memory, verdict, text, refs)
        if text is None and refs and memory.type not in _ANCHORED_ONLY_AS_GIVEN:
            wording = self._following_renames(memory, verdict, anchors)
            if wording["text"] != memory.text:
                text = wording.pop("text")
                header = wording | header
        changes = header | {
            ANCHORS_KEY: file_format.anchor_entries(anchors, memory),
            CONCURRENT_KEY: None,
            # Whoever verifies promoted knowledge says that it holds without the code that it came from.
            ORIGIN_KEY: None,
            ORIGIN_ANCHORS_KEY: None,
            "verified": file_format.with_verification(memory, self._core.actor.name),
        }
        as_saved = MemoryWording(text or memory.text, memory.type, memory.tier, _refs(anchors))
        changes |= self.assuming.verified(memory, as_saved, options)
        if memory.stale_after and memory.stale_after <= clock.now() and "stale_after" not in header:
            changes["stale_after"] = None
        return self.changed(memory, changes, text, document)

    def _restamped(
        self, memory: Memory, verdict: Verdict, text: str | None, refs: Sequence[str] | None
    ) -> list[Anchor]:
        if refs is not None:
            return self.anchors(refs, text or memory.text, memory.type, memory.tier)
        anchors = {
            place: self.anchoring.stamp(place)._replace(link=old.link)
            for old, place in zip(memory.anchors, verdict.places, strict=True)
        }
        if text:
            for anchor in self.anchors((), text, memory.type, memory.tier):
                anchors.setdefault(anchor.ref, anchor)
        return list(anchors.values())

    def _following_renames(self, memory: Memory, verdict: Verdict, anchors: list[Anchor]) -> dict[str, str]:
        """Return the text, title and description with the new name of each symbol that `anchors` shows renamed."""
        wording: dict[str, str] = {
            key: memory.fields[key] for key in ("title", "description") if key in memory.fields
        }
        wording["text"] = memory.text
        new_refs = {anchor.ref for anchor in anchors}
        for evidence in evidence_for(memory, verdict, self._verifier, self._core.workspace.git):
            if evidence.likely_at in new_refs:
                others = set(memory.refs) - {evidence.ref}
                for key, words in wording.items():
                    wording[key] = renamed_in(words, evidence.ref, evidence.likely_at, others)
        return wording

    def moved(self, memory: Memory, verdict: Verdict) -> Revision:
        """Return the revision that writes down the code's new places. The stamps stay, so nothing is vouched for."""
        anchors = [old._replace(ref=place) for old, place in zip(memory.anchors, verdict.places, strict=True)]
        return self.changed(memory, {ANCHORS_KEY: file_format.anchor_entries(anchors, memory)})


def _refs(anchors: list[Anchor]) -> list[str]:
    return [anchor.ref for anchor in anchors]


def _refuse_old_copy(memory: Memory, verdict: Verdict) -> None:
    """Refuse to verify a copy of a file after that file has changed."""
    file = copied_from(memory)
    if any(anchor.verdict == STALE and anchor.ref == file for anchor in verdict.anchors):
        raise Refused(
            f"That document is an old copy of {file}. "
            f"Save it again with `moorline remember --file {file}`, or forget it."
        )
