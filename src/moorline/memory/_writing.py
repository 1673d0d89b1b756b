"""The steps of each way of writing memory. `Reviser` builds the documents, and `Store` decides who may save them."""

from collections.abc import Sequence
from typing import Any

from moorline.base.errors import NotAllowed, Refused
from moorline.base.redaction import Redactor
from moorline.base.text import one_line
from moorline.core.actors import CAPTURE, SAVE
from moorline.core.core import Core
from moorline.memory import file_format, frontmatter
from moorline.memory._fields import (
    NO_OPTIONS,
    ClaimOptions,
    MemoryFields,
    checked_frontmatter,
    checked_text,
    checked_type,
)
from moorline.memory._index import MemoryIndex, searchable
from moorline.memory._promoted import origin_fields
from moorline.memory._reading import MemoryReader
from moorline.memory._revising import Reviser
from moorline.memory.model import (
    ANCHORS_KEY,
    ASSUMES_KEY,
    CONCURRENT_KEY,
    DRAFT,
    FORMAT,
    FORMAT_KEY,
    KNOWLEDGE,
    LIFETIMES,
    PRIVATE,
    PROJECT,
    PROMOTED_KEY,
    PROOF_KEY,
    REASON_KEY,
    SUPERSEDES_KEY,
    WORKING,
    Memory,
    short_id,
    tier_for,
)
from moorline.memory.proposals import Revision
from moorline.memory.raw import RawMemories
from moorline.memory.results import Saved, Similar
from moorline.memory.settling import CORRECTED, STILL_TRUE, TOKEN_REQUIRED_MARKER, Decision
from moorline.memory.store import FORGOTTEN, Outcome, Store, result_of
from moorline.memory.usage import Usage
from moorline.memory.verdicts import MOVED, STALE, SUSPECT, Verdict

_MIN_SIMILARITY = 0.5
_MAX_SIMILAR = 3
_MAX_REASON_CHARS = 300
_TOKEN_NEEDED = "Read the memory and its code's change with `get` first, and pass the token that it gives."
_PROMOTION_ORDER = (WORKING, PRIVATE, PROJECT, KNOWLEDGE)


class MemoryEditor:
    """Carries out one write of `Memories`, which documents the parameters."""

    def __init__(
        self,
        core: Core,
        index: MemoryIndex,
        raw: RawMemories,
        reader: MemoryReader,
        store: Store,
        usage: Usage,
    ) -> None:
        core.actor.require(CAPTURE, "write memory")
        self._core = core
        self._index = index
        self._raw = raw
        self._reader = reader
        self._store = store
        self._usage = usage
        self._verifier = raw.verifier()
        self._reviser = Reviser(core, index, self._verifier)
        self._redactor = Redactor()

    def remember(
        self,
        given: MemoryFields,
        refs: Sequence[str],
        tier: str | None,
        supersedes: Sequence[str],
        reason: str,
        propose: bool,
        options: ClaimOptions,
    ) -> Saved:
        text = checked_text(given.text or "", self._redactor)
        header = checked_frontmatter(given, self._redactor, self._core.plugins)
        reason = self._redactor.clean(reason, "reason")
        tier = tier_for(header["type"], tier)
        anchors = self._reviser.anchors(refs, text, header["type"], tier)
        self._index.refresh()
        with self._store.lock():
            existing = self._with_same_text(header["type"], text, tier)
            olds = [self._find_usable(id) for id in supersedes]
            if existing and existing.id in (old.id for old in olds):
                raise Refused("That memory says exactly this already. To confirm it, use `verify`.")
            if existing:
                revision = self._reviser.repeated(existing, header, anchors, options)
            else:
                links = {SUPERSEDES_KEY: [short_id(old.id) for old in olds]} if olds else {}
                revision = self._reviser.new(
                    tier, header | links | {REASON_KEY: reason or None}, text, anchors, options
                )
            similar = [] if existing or tier == WORKING else self._similar(revision, {old.id for old in olds})
            if existing and not olds and revision.after == self._raw.document(existing):
                if tier == WORKING:
                    self._usage.served([existing.id])  # Saying it again is a use, which keeps it alive.
                outcome = Outcome(existing.id, existing.status)
            else:
                revisions = [revision, *(self._reviser.superseded(old, revision) for old in olds)]
                outcome = self._store.submit(revisions, action="remember", reason=reason, propose=propose)
        # With only anchors found in the text, the name that several symbols have may be the very subject.
        choices = self._reviser.anchoring.choices if not refs and "`" in text else []
        saved = self._saved(outcome, revision, _unused_title(existing, header))
        return saved._replace(similar=similar, existed=bool(existing), choices=choices)

    def edit(
        self,
        id: str,
        given: MemoryFields,
        refs: Sequence[str] | None,
        reason: str,
        version: str | None,
        options: ClaimOptions,
    ) -> Saved:
        memory = self._find_usable(id)
        self._require_version(memory, version, with_code=False)
        text, header = self._checked(given, memory)
        if text is None and refs is None and not header and options.is_empty and given.until is None:
            raise Refused("Nothing to change. Give new text, or a title, type, tags, anchors or importance.")
        if "type" in header and (header["type"] in LIFETIMES) != (memory.tier == WORKING):
            raise Refused(
                f"A {memory.tier} memory cannot become a {header['type']}. To keep working memory, `promote` it."
            )
        if not self._core.actor.is_person and self._verifier.verdict(memory).verdict == STALE:
            raise NotAllowed(
                "That memory is stale. Read it with `get`, then correct it with `verify` and its token."
            )
        revision = self._reviser.edited(memory, header, text, refs, options=options)
        outcome = self._store.submit([revision], action="edit", reason=self._redactor.clean(reason, "reason"))
        return self._saved(outcome, revision, file_format.outdated_wording(memory, result_of(revision)))

    def verify(
        self,
        id: str,
        given: MemoryFields,
        refs: Sequence[str] | None = None,
        token: str | None = None,
        version: str | None = None,
        options: ClaimOptions = NO_OPTIONS,
        reason: str = "",
    ) -> Saved:
        memory = self._find_usable(id)
        self._require_version(memory, version)
        text, header = self._checked(given, memory)
        if not self._core.actor.is_person:
            verdict = self._verifier.verdict(memory)
            needs_verifying = verdict.needs_verifying
            if needs_verifying and (token or version) != str(self._reader.version(memory, self._verifier)):
                raise NotAllowed(_TOKEN_NEEDED)
            if memory.anchors and refs is not None and not refs:
                raise NotAllowed(
                    "A memory that is true of no code is not verified. Anchor it, or `forget` it."
                )
            if not needs_verifying and text is None and refs is None and not header and options.is_empty:
                if verdict.verdict == MOVED and self._core.actor.may(SAVE):
                    moved = self._reviser.moved(memory, verdict)
                    self._store.relocate(moved)
                    return self._saved(Outcome(memory.id, memory.status), moved)
                unchanged = self._reviser.changed(memory, {})
                return self._saved(Outcome(memory.id, memory.status), unchanged)._replace(existed=True)
        revision = self._reviser.verified(memory, header, text, refs, options=options)
        outcome = self._store.submit(
            [revision],
            action="verify",
            reason=self._finding(memory, text, refs, reason),
            has_token=bool(token or version),
        )
        return self._saved(outcome, revision, file_format.outdated_wording(memory, result_of(revision)))

    def preview_verify(self, id: str) -> str:
        memory = self._find_usable(id)
        verified = self._reviser.verified(memory, {}, None, None).after or ""
        # Nobody has vouched for it yet. Whoever commits the document does, and git records who that was.
        return frontmatter.rewrite(verified, {"verified": memory.fields.get("verified")})

    def _finding(self, memory: Memory, text: str | None, refs: Sequence[str] | None, reason: str) -> str:
        """Say what a `verify` found, so that the anchors which raise false alarms can be counted."""
        is_reworded = text is not None and text.split() != memory.text.split()
        verdict = self._verifier.verdict(memory)
        in_doubt = [anchor.ref for anchor in verdict.anchors if anchor.verdict in (SUSPECT, STALE)]
        in_doubt += [broken.assumption.at for broken in verdict.broken if broken.assumption.at]
        finding = CORRECTED if is_reworded or refs is not None else STILL_TRUE
        why = one_line(self._redactor.clean(reason, "reason"), _MAX_REASON_CHARS)
        return "\n".join([f"{finding}: {why}" if why else finding, *in_doubt])

    def settle(self, decision: Decision) -> Saved:
        token = decision.token or None
        if not decision.forget:
            given = MemoryFields(decision.text or None)
            return self.verify(
                decision.id, given, decision.anchors or None, token, version=token, reason=decision.reason
            )
        if not self._verifier.verdict(self._raw.find(decision.id)).needs_verifying:
            raise Refused(
                "That memory is neither stale nor suspect. To remove it all the same, use `forget`."
            )
        if not token and not self._core.actor.is_person:
            raise NotAllowed(_TOKEN_NEEDED)
        return self.forget(decision.id, decision.reason, token)

    def record_move(self, memory: Memory, verdict: Verdict) -> None:
        self._store.relocate(self._reviser.moved(memory, verdict))

    def add_missing_facts(self, memory: Memory) -> bool:
        """Record what the text assumes and which code it describes. Return True if there was anything to add."""
        revision = self._reviser.changed(memory, self._reviser.assuming.completed(memory))
        revision = self._reviser.with_claim_facts(revision)
        is_changed = revision.after != self._raw.document(memory)
        if is_changed:
            self._store.relocate(revision)
        return is_changed

    def forget(self, id: str, reason: str, version: str | None) -> Saved:
        """Delete a memory. If it is a draft, make the memories that it superseded current again."""
        reason = self._redactor.clean(reason, "reason")
        memory = self._raw.find(id)
        self._require_version(memory, version)
        needs_token = (self._core.workspace.local_dir / TOKEN_REQUIRED_MARKER).exists()
        if needs_token and version is None and not self._core.actor.is_person:
            raise NotAllowed(
                "In this run, forget a memory with `verify`: a decision with its id, its token, forget and a reason."
            )
        verdict = self._verifier.verdict(memory).verdict
        restores = self._store.drafts().originals(memory).superseded if memory.status == DRAFT else []
        deletion = Revision(memory.tier, memory.id, memory.digest, None)
        outcome = self._store.submit(
            [deletion], action="forget", reason=reason, restores=restores, has_token=version is not None
        )
        saved = self._reply(outcome, memory, verdict)
        if outcome.status != FORGOTTEN:
            return saved
        if memory.status == DRAFT:
            self._raw.proposals.drop_draft_records(memory.id)
        return saved._replace(restored=[short_id(revision.id) for revision in restores])

    def promote(self, id: str, to: str | None, type: str | None) -> Saved:
        memory = self._find_usable(id)
        verdict = self._verifier.verdict(memory)
        if verdict.verdict == STALE:
            raise Refused(f"That memory is stale: {verdict.reason}. Verify it first.")
        default_type = "fact" if memory.tier == WORKING else memory.type
        type = checked_type(type, self._core.plugins) if type else default_type
        tier = tier_for(type, to or (KNOWLEDGE if memory.tier in (PROJECT, KNOWLEDGE) else PROJECT))
        if _PROMOTION_ORDER.index(tier) <= _PROMOTION_ORDER.index(memory.tier):
            raise Refused(
                f"That memory is in the {memory.tier} tier. Promotion goes {' to '.join(_PROMOTION_ORDER)}."
            )
        history = [*file_format.as_list(memory.fields.get(PROMOTED_KEY)), self._promotion_step(memory, tier)]
        # The team keeps its project memory, so that is copied. Any other moves, and takes its id along.
        is_copied = memory.tier == PROJECT
        existing = self._with_same_text(type, memory.text, tier)
        origin = origin_fields(self._core.workspace, memory) if tier == KNOWLEDGE else {}
        if existing:
            revision = self._reviser.changed(existing, {PROMOTED_KEY: history, **origin})
        else:
            changes: dict[str, Any] = {"type": type, PROMOTED_KEY: history, **origin}
            if tier == KNOWLEDGE:
                changes |= {
                    ANCHORS_KEY: None,
                    ASSUMES_KEY: None,
                    PROOF_KEY: None,
                    CONCURRENT_KEY: None,
                    FORMAT_KEY: FORMAT,
                }
            new_id = self._reviser.free_id(tier, memory.title, type, memory.text) if is_copied else memory.id
            revision = self._reviser.changed(memory, changes)._replace(tier=tier, id=new_id, before="")
        deletions = [] if is_copied else [Revision(memory.tier, memory.id, memory.digest, None)]
        outcome = self._store.submit([revision, *deletions], action="promote")
        return self._saved(outcome, revision)._replace(existed=bool(existing))

    def _promotion_step(self, memory: Memory, tier: str) -> dict[str, str]:
        """Describe where a promoted memory came from, for its file."""
        step = {"from": memory.tier, "type": memory.type, **file_format.event(self._core.actor.name)}
        if tier == KNOWLEDGE:
            project = self._core.workspace.root.name
            step |= {"project": project, "original": short_id(memory.id), "anchors": " ".join(memory.refs)}
        return {key: value for key, value in step.items() if value}

    def _checked(self, given: MemoryFields, memory: Memory) -> tuple[str | None, dict[str, Any]]:
        """Return the new text, or None if it stays, and the frontmatter to set."""
        if given.until == memory.fields.get("stale_after", ""):  # A form sends back the date that it showed.
            given = given._replace(until=None)
        text = None if given.text is None else checked_text(given.text, self._redactor)
        return text, checked_frontmatter(given, self._redactor, self._core.plugins)

    def _find_usable(self, id: str) -> Memory:
        memory = self._raw.find(id)
        if memory.problem:
            raise Refused(f"The file of memory {short_id(memory.id)} cannot be used: {memory.problem}.")
        return memory

    def _require_version(self, memory: Memory, version: str | None, *, with_code: bool = True) -> None:
        if version is not None:
            self._reader.version(memory, self._verifier).require(version, with_code=with_code)

    def _with_same_text(self, type: str, text: str, tier: str) -> Memory | None:
        return next(
            (memory for memory in self._index.with_same_text(type, text) if memory.tier == tier), None
        )

    def _similar(self, revision: Revision, skipped_ids: set[str]) -> list[Similar]:
        """Return the lasting memories that say much the same as a new one."""
        new = result_of(revision)
        assert new
        near = self._index.search.similar(" ".join(searchable(new)), _MAX_SIMILAR + len(skipped_ids))
        rows = [row for row, similarity in near if similarity >= _MIN_SIMILARITY]
        reader = self._reader
        similar = []
        for memory in self._index.load(rows, reread=True).values():
            if memory.id not in skipped_ids and memory.tier != WORKING:
                verdict = reader.verdict(memory, self._verifier).verdict
                similar.append(
                    Similar(reader.shown_id(memory, verdict), reader.shown_title(memory, verdict), verdict)
                )
        return similar

    def _saved(self, outcome: Outcome, revision: Revision, warnings: Sequence[str] = ()) -> Saved:
        """Describe the memory that a revision made."""
        memory = result_of(revision)
        assert memory
        return self._reply(outcome, memory, self._verifier.verdict(memory).verdict, warnings)

    def _reply(self, outcome: Outcome, memory: Memory, verdict: str, warnings: Sequence[str] = ()) -> Saved:
        # A proposed change has an id of its own.
        id = self._reader.shown_id(memory, verdict) if outcome.id == memory.id else outcome.id
        return Saved(
            id=id,
            status=outcome.status,
            verdict=verdict,
            anchors=memory.refs,
            similar=[],
            redactions=[*self._redactor.redactions, *outcome.redactions],
            warnings=[*warnings, *self._reviser.assuming.warnings, *outcome.warnings],
            depends_on=memory.depends_on,
            proof=[proof.ref for proof in memory.proofs],
        )


def _unused_title(existing: Memory | None, header: dict[str, Any]) -> list[str]:
    """Warn if a text was saved again under a new title, since a title that someone wrote is kept."""
    if (
        existing
        and not file_format.has_derived_title(existing)
        and header.get("title", existing.title) != existing.title
    ):
        return ["It keeps the title that it had. To change that, use `edit`."]
    return []
