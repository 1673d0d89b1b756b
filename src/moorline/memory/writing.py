"""What each way of writing memory does to the documents. The store decides whether it may."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from moorline.base import clock
from moorline.base.errors import NotAllowed, Refused
from moorline.base.files import digest
from moorline.base.redaction import redact, redact_all
from moorline.memory import file_format, frontmatter
from moorline.memory._index import searchable
from moorline.memory.anchoring import Anchoring, renamed_in
from moorline.memory.model import (
    ANCHORS_KEY,
    DEPRECATED,
    DRAFT,
    FORMAT,
    FORMAT_KEY,
    IMPORTANCE_KEY,
    KNOWLEDGE,
    LIFETIMES,
    MAX_BYTES,
    PRIVATE,
    PROJECT,
    PROMOTED_KEY,
    REASON_KEY,
    SHORT_ID_LENGTH,
    STABLE,
    STANDING,
    TYPES,
    WORKING,
    Anchor,
    Memory,
    content_hash,
    copied_from,
    known_type,
    short_id,
    tier_for,
)
from moorline.memory.model import SUPERSEDED_BY_KEY as SUPERSEDED_BY_KEY
from moorline.memory.model import SUPERSEDES_KEY as SUPERSEDES_KEY
from moorline.memory.proposals import Revision
from moorline.memory.results import Saved, Similar
from moorline.memory.store import Outcome
from moorline.memory.verdicts import STALE, SUSPECT, Verdict, Verifier

if TYPE_CHECKING:
    from moorline.memory.memories import Memories
    from moorline.memory.parts import Parts

_OWN_KEYS = ("type", "status", "generated", "verified", ANCHORS_KEY, FORMAT_KEY, SUPERSEDES_KEY)
# Their text is not a claim about the symbols that it happens to name.
_ANCHORED_AS_GIVEN = (*STANDING, "document", "checkpoint", "episode")
_SIMILAR = 0.5
_MAX_TITLE_CHARS = 300


class MemoryFields(NamedTuple):
    """What a writer gives. None leaves a thing as it is."""

    text: str | None = None
    type: str | None = None
    title: str | None = None
    tags: Sequence[str] | None = None
    importance: float | None = None
    fields: dict[str, Any] | None = None


class MemoryEditor:
    """For one operation."""

    def __init__(self, parts: Parts, memories: Memories) -> None:
        self._parts = parts
        self._memories = memories
        self._catalog = memories.catalog
        self._store = memories.store
        self._judge = Verifier(parts)

    @cached_property
    def _anchoring(self) -> Anchoring:
        return Anchoring(self._parts.workspace, self._judge.view)

    def remember(
        self,
        wording: MemoryFields,
        refs: Sequence[str],
        tier: str | None,
        supersedes: Sequence[str],
        reason: str,
        propose: bool,
    ) -> Saved:
        text, header = self._checked(wording)
        assert text is not None
        tier = tier_for(type := header["type"], tier)
        anchors = self._anchors(refs, text, type, tier)
        choices = self._anchoring.choices if not anchors and "`" in text else []
        self._catalog.refresh()
        with self._store.lock():
            twin = next(
                (memory for memory in self._catalog.with_same_text(type, text) if memory.tier == tier), None
            )
            olds = [self._usable(id) for id in supersedes]
            if any(twin and old.id == twin.id for old in olds):
                raise Refused("That memory says exactly this already. To confirm it, use `verify`.")
            if twin:
                first = self._repeated(twin, header, anchors)
            else:
                links = {SUPERSEDES_KEY: [short_id(old.id) for old in olds]} if olds else {}
                first = self._new(tier, header | links | {REASON_KEY: redact(reason) or None}, text, anchors)
            revisions = [first, *(self._superseded(old, first) for old in olds)]
            if twin and not olds and first.after == self._catalog.source_of(twin):
                self._memories.usage.served([twin.id] if tier == WORKING else [])  # Saying it again is a use.
                return self._saved(Outcome(twin.id, twin.status), first, existed=True)
            similar = [] if twin or tier == WORKING else self._similar(first, {old.id for old in olds})
            outcome = self._submit(revisions, "remember", reason, propose)
        return self._saved(outcome, first, similar, existed=bool(twin))._replace(choices=choices)

    def edit(self, id: str, wording: MemoryFields, refs: Sequence[str] | None, reason: str) -> Saved:
        memory = self._usable(id)
        text, changes = self._checked(wording)
        if text is None and refs is None and not changes:
            raise Refused("Nothing to change. Give new text, or a title, type, tags, anchors or importance.")
        type = changes.get("type", memory.type)
        if (type in LIFETIMES) != (memory.tier == WORKING) and "type" in changes:
            raise Refused(
                f"A {memory.tier} memory cannot become a {type}. To keep working memory, `promote` it."
            )
        if not self._parts.actor.is_person and self._judge.verdict(memory).verdict == STALE:
            raise NotAllowed(
                "That memory is stale. Read it with `get`, then correct it with `verify` and its token."
            )
        if refs is not None or text is not None:
            named = self._anchors(refs or (), text or memory.text, type, memory.tier)
            stamped = {anchor.ref: anchor for anchor in memory.anchors}
            # Editing words does not vouch for the code: anchors that stay keep their stamps.
            anchors = {} if refs is not None else dict(stamped)
            anchors |= {anchor.ref: stamped.get(anchor.ref, anchor) for anchor in named}
            if tuple(anchors.values()) != memory.anchors:
                changes[ANCHORS_KEY] = file_format.anchor_entries(list(anchors.values()), memory)
        revision = self._revised(memory, changes, text)
        return self._saved(self._submit([revision], "edit", reason), revision)

    def verify(
        self, memory: Memory, wording: MemoryFields, refs: Sequence[str] | None, token: str | None
    ) -> Saved:
        from moorline.memory.evidence import token_for

        self._require_usable(memory)
        text, header = self._checked(wording)
        judgement = self._judge.verdict(memory)
        doubtful = judgement.verdict in (STALE, SUSPECT)
        if not self._parts.actor.is_person:
            if doubtful and token != token_for(memory, judgement, self._judge.view):
                raise NotAllowed(
                    "Read the memory and its code's change with `get` first, and pass the token that it gives."
                )
            if memory.anchors and refs is not None and not refs:
                raise NotAllowed(
                    "A memory that is true of no code is not verified. Anchor it, or `forget` it."
                )
            if not doubtful and text is None and refs is None and not header:
                return self._saved(Outcome(memory.id, memory.status), self._revised(memory, {}), existed=True)
        if text is None and any(
            a.verdict == STALE and a.ref == copied_from(memory) for a in judgement.anchors
        ):
            raise Refused(
                f"That document is an old copy of {copied_from(memory)}. "
                f"Save it again with `moorline remember --file {copied_from(memory)}`, or forget it."
            )
        anchors = self._restamped(memory, judgement, text, refs)
        if text is None and refs and memory.type not in _ANCHORED_AS_GIVEN:
            text, summary = self._with_new_names(memory, judgement, anchors)
            header = summary | header
        changes: dict[str, Any] = header | {
            ANCHORS_KEY: file_format.anchor_entries(anchors, memory),
            "verified": file_format.with_verification(memory, self._parts.actor.name),
        }
        if memory.stale_after and memory.stale_after <= clock.today():
            changes["stale_after"] = None
        revision = self._revised(memory, changes, text)
        return self._saved(self._submit([revision], "verify"), revision)

    def _with_new_names(
        self, memory: Memory, judgement: Verdict, anchors: list[Anchor]
    ) -> tuple[str | None, dict[str, Any]]:
        """A memory that follows a rename must not go on naming what is gone. The text is None if it stays."""
        from moorline.memory.evidence import gather

        refs = {anchor.ref for anchor in anchors}
        words = {key: said for key, said in memory.fields.items() if key in ("title", "description")}
        words["text"] = memory.text
        for found in gather(memory, judgement, self._judge, self._parts.workspace.git):
            if found.likely_at in refs:
                others = set(memory.refs) - {found.ref}
                words = {
                    key: renamed_in(said, found.ref, found.likely_at, others)
                    if isinstance(said, str)
                    else said
                    for key, said in words.items()
                }
        text = words.pop("text")
        return (None, {}) if text == memory.text else (text, words)

    def _restamped(
        self, memory: Memory, judgement: Verdict, text: str | None, refs: Sequence[str] | None
    ) -> list[Anchor]:
        if refs is not None:
            return self._anchors(refs, text or memory.text, memory.type, memory.tier)
        anchors = {place: self._anchoring.stamp(place) for place in judgement.places}
        named = self._anchors((), text, memory.type, memory.tier) if text else []
        return list((anchors | {anchor.ref: anchor for anchor in named}).values())

    def record_move(self, memory: Memory, judgement: Verdict) -> None:
        """Write down the new places. The stamps stay, so nothing is vouched for."""
        anchors = [
            old._replace(ref=place) for old, place in zip(memory.anchors, judgement.places, strict=True)
        ]
        revision = self._revised(memory, {ANCHORS_KEY: file_format.anchor_entries(anchors, memory)})
        self._store.relocate(revision)

    def forget(self, id: str, reason: str) -> Saved:
        memory = self._memories.find(id)
        verdict = self._judge.verdict(memory).verdict
        revision = Revision(memory.tier, memory.id, memory.digest, None)
        outcome = self._store.submit([revision], action="forget", reason=reason)
        shown = self._memories.shown_id(memory, verdict) if outcome.id == memory.id else outcome.id
        return Saved(shown, outcome.status, verdict, memory.refs, [])

    def promote(self, id: str, to: str | None, type: str | None) -> Saved:
        memory = self._usable(id)
        if (judgement := self._judge.verdict(memory)).verdict == STALE:
            raise Refused(f"That memory is stale: {judgement.reason}. Verify it first.")
        type = self._known_type(type) if type else "fact" if memory.tier == WORKING else memory.type
        order = (WORKING, PRIVATE, PROJECT, KNOWLEDGE)
        tier = tier_for(type, to or (KNOWLEDGE if memory.tier in (PROJECT, KNOWLEDGE) else PROJECT))
        if order.index(tier) <= order.index(memory.tier):
            raise Refused(f"That memory is in the {memory.tier} tier. Promotion goes {' to '.join(order)}.")
        step = {"from": memory.tier, "type": memory.type, **file_format.event(self._parts.actor.name)}
        changes: dict[str, Any] = {"type": type}
        if tier == KNOWLEDGE:
            # Another project has none of this code, so the anchors become provenance.
            project = self._parts.workspace.root.name
            step |= {"project": project, "original": short_id(memory.id), "anchors": " ".join(memory.refs)}
            changes[ANCHORS_KEY] = None
        changes[PROMOTED_KEY] = [
            *file_format.as_list(memory.fields.get(PROMOTED_KEY)),
            {k: v for k, v in step.items() if v},
        ]
        # The team keeps its project memory; any other moves, and takes its id along.
        leaves = [] if memory.tier == PROJECT else [Revision(memory.tier, memory.id, memory.digest, None)]
        if twin := next((m for m in self._catalog.with_same_text(type, memory.text) if m.tier == tier), None):
            first = self._revised(twin, {PROMOTED_KEY: changes[PROMOTED_KEY]})
        else:
            new_id = memory.id if leaves else self._free_id(tier, memory.title, type, memory.text)
            first = self._revised(memory, changes)._replace(tier=tier, id=new_id, before="")
        return self._saved(self._submit([first, *leaves], "promote"), first, existed=bool(twin))

    def _known_type(self, given: str) -> str:
        if given.strip().lower() in TYPES:
            return known_type(given)
        added = self._parts.plugins.call("moorline_memory_types", lambda names: [n.lower() for n in names])
        return known_type(given, tuple(name for names in added for name in names))

    def _checked(self, wording: MemoryFields) -> tuple[str | None, dict[str, Any]]:
        """The redacted text, and the frontmatter that the wording sets."""
        text = wording.text
        if text is not None:
            if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
                raise Refused(f"A memory takes at most {MAX_BYTES // 10**6} MB. Split it, or save a summary.")
            if re.search("[\udc80-\udcff]", text):  # How Python holds a terminal's other bytes.
                raise Refused("The text is not UTF-8. Give it as UTF-8.")
            if not (text := redact(text).replace("\r\n", "\n").lstrip("\n").rstrip()):
                raise Refused(
                    "There is no text to save. Say what you learned, outside any <private> section."
                )
        if len(wording.title or "") > _MAX_TITLE_CHARS:
            raise Refused(f"A title takes at most {_MAX_TITLE_CHARS} characters. Put the rest in the text.")
        if taken := [key for key in wording.fields or {} if key.lower() in _OWN_KEYS]:
            raise Refused(f"Moorline sets {taken[0]} itself. Leave it out of the fields.")
        header: dict[str, Any] = {}
        if wording.type is not None:
            header["type"] = self._known_type(wording.type)
        if title := " ".join(redact(wording.title or "").split()):
            header["title"] = title
        if wording.tags is not None:
            header["tags"] = file_format.clean_tags(redact_all(wording.tags)) or None
        if wording.importance is not None:
            header[IMPORTANCE_KEY] = file_format.checked_importance(wording.importance)
        return text, header | redact_all(wording.fields or {})

    def _anchors(self, refs: Sequence[str], text: str, type: str, tier: str) -> list[Anchor]:
        if tier == KNOWLEDGE and refs:
            raise Refused(
                "Knowledge serves all projects, so it cannot cite this one's code. Leave out the anchors."
            )
        text = "" if tier == KNOWLEDGE or type in _ANCHORED_AS_GIVEN else text
        if not refs and "`" not in text:
            return []
        anchors = self._anchoring.resolve(refs, text)
        for anchor in anchors if tier == PROJECT and refs else ():
            if self._judge.view.source.ignores(anchor.path):
                raise Refused(
                    f"git ignores {anchor.path}, so this would be stale in every other clone. "
                    "Anchor something else, or use the private tier."
                )
        return anchors

    def _new(self, tier: str, header: dict[str, Any], text: str, anchors: list[Anchor]) -> Revision:
        actor = self._parts.actor
        fields = {
            "type": header["type"],
            "title": file_format.title_from(text) or "Note",
            **header,
            "status": STABLE if actor.is_person or tier == WORKING else DRAFT,
            "generated": file_format.event(actor.name),
            FORMAT_KEY: FORMAT,
            ANCHORS_KEY: file_format.anchor_entries(anchors),
        }
        id = self._free_id(tier, fields["title"], fields["type"], text)
        return Revision(
            tier, id, "", frontmatter.render({k: v for k, v in fields.items() if v is not None}, text)
        )

    def _free_id(self, tier: str, title: str, type: str, text: str) -> str:
        """From the content, so that two clones that save the same thing agree. An edited memory may hold it."""
        # Runs share one table of working memory, and none sees what another has there.
        ending = f"{tier}{content_hash(type, text)}{self._parts.workspace.run * (tier == WORKING)}"
        while self._catalog.key_of(ending := digest(ending, SHORT_ID_LENGTH)):
            pass
        id = f"{file_format.slug(title)}-{ending}"
        return id if redact(id) == id else f"note-{ending}"  # "xoxb tokens expire" makes a key's shape.

    def _repeated(self, twin: Memory, header: dict[str, Any], anchors: list[Anchor]) -> Revision:
        """Saying it again adds anchors, tags and fields. It never stamps an old anchor anew."""
        given = {key: value for key, value in header.items() if key not in ("type", "title", "tags")}
        as_read, _ = frontmatter.parse(frontmatter.render(given, ""))
        changes = {key: value for key, value in given.items() if as_read[key] != twin.fields.get(key, "")}
        if added := [anchor for anchor in anchors if anchor.ref not in twin.refs]:
            changes[ANCHORS_KEY] = file_format.anchor_entries([*twin.anchors, *added], twin)
        if tags := [tag for tag in header.get("tags") or () if tag not in twin.tags]:
            changes["tags"] = [*twin.tags, *tags]
        if twin.status == DEPRECATED:
            changes |= {"status": STABLE, SUPERSEDED_BY_KEY: None}
        return self._revised(twin, changes)

    def _superseded(self, old: Memory, new: Revision) -> Revision:
        if (old.tier == PROJECT and new.tier != PROJECT) or (new.tier == WORKING and old.tier != WORKING):
            raise Refused(
                f"A {new.tier} memory cannot supersede a {old.tier} one. Save it in the {old.tier} tier."
            )
        # Links are hash endings: a slug would carry a withheld or private memory's words into another file.
        return self._revised(old, {"status": DEPRECATED, SUPERSEDED_BY_KEY: short_id(new.id)})

    def _revised(self, memory: Memory, changes: dict[str, Any], text: str | None = None) -> Revision:
        if text is not None:
            changes = file_format.reworded(memory, text, self._parts.actor.name) | changes
        if changes and "type" not in memory.fields:
            changes = {"type": memory.type} | changes
        source = self._catalog.source_of(memory)
        after = frontmatter.rewrite(source, changes, text) if changes else source
        return Revision(memory.tier, memory.id, memory.digest, after)

    def _usable(self, id: str) -> Memory:
        return self._require_usable(self._memories.find(id))

    def _require_usable(self, memory: Memory) -> Memory:
        if memory.problem:
            raise Refused(f"The file of memory {short_id(memory.id)} cannot be used: {memory.problem}.")
        return memory

    def _submit(
        self, revisions: list[Revision], action: str, reason: str = "", propose: bool = False
    ) -> Outcome:
        return self._store.submit(revisions, action=action, reason=reason, propose=propose)

    def _similar(self, revision: Revision, skipped: set[str]) -> list[Similar]:
        new = file_format.read_memory(revision.id, revision.tier, (revision.after or "").encode())
        near = self._catalog.search.similar(" ".join(searchable(new)), 3 + len(skipped))
        memories = self._catalog.load(
            [key for key, similarity in near if similarity >= _SIMILAR], reread=True
        )
        judged = ((m, self._judge.verdict(self._memories.original(m)).verdict) for m in memories.values())
        return [
            Similar(
                self._memories.shown_id(memory, verdict), self._memories.shown_title(memory, verdict), verdict
            )
            for memory, verdict in judged
            if memory.id not in skipped and memory.tier != WORKING
        ]

    def _saved(
        self, outcome: Outcome, revision: Revision, similar: Sequence[Similar] = (), existed: bool = False
    ) -> Saved:
        memory = file_format.read_memory(revision.id, revision.tier, (revision.after or "").encode())
        verdict = self._judge.verdict(memory).verdict
        shown = self._memories.shown_id(memory, verdict) if outcome.id == memory.id else outcome.id
        return Saved(shown, outcome.status, verdict, memory.refs, list(similar), existed)
