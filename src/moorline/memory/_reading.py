"""The reads that check memories against the code. None gives an agent the words of a withheld memory unasked."""

from __future__ import annotations

import builtins
from collections.abc import Collection, Sequence

from moorline.base.files import digest
from moorline.code.sources import Source
from moorline.core.core import Core
from moorline.memory import _evidence, _versions
from moorline.memory._index import MemoryIndex
from moorline.memory._lookup import rows_following_moves
from moorline.memory._recall import ByImportance, ByRelevance, Candidate, RecallQuery
from moorline.memory.model import (
    ANCHORS_KEY,
    ASSUMES_KEY,
    DEPRECATED,
    DRAFT,
    PROJECT,
    PROOF_KEY,
    STANDING,
    WORKING,
    Memory,
    MemoryFilters,
    short_id,
)
from moorline.memory.paths import project_path
from moorline.memory.raw import RawMemories
from moorline.memory.results import Listed, Listing, Recalled, Result, Selection, Shown, Withheld
from moorline.memory.usage import Usage
from moorline.memory.verdicts import FRESH, STALE, CheckedMemory, Verdict, Verifier
from moorline.mentions.assumptions import USERS

# Recall names this many withheld memories, or as many as its limit if that is more.
_WITHHELD_NAMED = 10
# Frontmatter that `Shown` has a field of its own for.
_SHOWN_KEYS = {*Shown._fields, ANCHORS_KEY, ASSUMES_KEY, PROOF_KEY} - {"version", *Shown._field_defaults}


class MemoryReader:
    """Carries out the reads of `Memories`, which documents them and checks their arguments."""

    def __init__(self, core: Core, index: MemoryIndex, raw: RawMemories, usage: Usage) -> None:
        self._core = core
        self._index = index
        self._raw = raw
        self._usage = usage

    def verdict(self, memory: Memory, verifier: Verifier) -> Verdict:
        """Return a memory's verdict. Promoted knowledge gets that of the project memory that it came from."""
        return verifier.verdict(self._index.original(memory))

    def version(self, memory: Memory, verifier: Verifier) -> _versions.ItemVersion:
        data = self._raw.read(memory.tier, memory.id) or b""
        # If the file has changed since `memory` was read, its new bytes were not shown and must not match.
        document = data.decode(errors="replace") if digest(data) == memory.digest else memory.text
        return _versions.ItemVersion(memory.id, document, self.verdict(memory, verifier), verifier)

    def shown_id(self, memory: Memory, verdict: str) -> str:
        return short_id(memory.id) if self._is_hidden(verdict) else memory.id

    def shown_title(self, memory: Memory, verdict: str) -> str:
        return "" if self._is_hidden(verdict) else memory.title

    def _is_hidden(self, verdict: str) -> bool:
        return verdict == STALE and not self._core.actor.is_person

    def select(self, filters: MemoryFilters, source: Source | None) -> Selection:
        verifier = self._raw.verifier(source)
        selection = Selection([], [])
        for memory in self._index.load(rows_following_moves(self._index, verifier, filters)).values():
            if self._usage.has_expired(memory):
                continue
            verdict = self.verdict(memory, verifier)
            if verdict.verdict == STALE:
                selection.withheld.append(Withheld(short_id(memory.id), verdict.reason))
            else:
                selection.usable.append(CheckedMemory(memory, verdict))
        return selection

    def recall(self, query: RecallQuery, filters: MemoryFilters, exclude: Collection[str]) -> Recalled:
        """Check the candidates in order until `query.limit` of them have been found to hold."""
        verifier = self._raw.verifier()
        return self._checked(self._candidates(query, filters, verifier), query, filters, exclude, verifier)

    def recall_in_order(self, ids: Sequence[str], query: RecallQuery, verifier: Verifier) -> Recalled:
        """Do the same for memories that the caller has chosen and ranked."""
        rows = [row for row in map(self._index.row_of, ids) if row]
        return self._checked(ByImportance(self._index, rows, query.limit), query, {}, (), verifier)

    def _checked(
        self,
        candidates: ByImportance | ByRelevance,
        query: RecallQuery,
        filters: MemoryFilters,
        exclude: Collection[str],
        verifier: Verifier,
    ) -> Recalled:
        results: builtins.list[Result] = []
        withheld: builtins.list[Withheld] = []
        looked_at = 0
        for candidate in candidates:
            looked_at += 1
            memory = candidate.memory
            if memory.id in exclude or not self._is_offered(memory, query, filters):
                continue
            verdict = self.verdict(memory, verifier)
            if verdict.verdict == STALE:
                withheld.append(Withheld(self.shown_id(memory, STALE), verdict.reason))
            else:
                results.append(_result(candidate, verdict))
            if len(results) == query.limit:
                break
        named = withheld[: max(query.limit, _WITHHELD_NAMED)]
        return Recalled(results, named, more=max(0, len(candidates) - looked_at))

    def _candidates(
        self, query: RecallQuery, filters: MemoryFilters, verifier: Verifier
    ) -> ByImportance | ByRelevance:
        if not query.text:
            return ByImportance(
                self._index, rows_following_moves(self._index, verifier, filters), query.limit
            )
        among = rows_following_moves(self._index, verifier, filters) if filters else None
        return ByRelevance(self._index, self._core.plugins, query, among)

    def _is_offered(self, memory: Memory, query: RecallQuery, filters: MemoryFilters) -> bool:
        if memory.status == DEPRECATED or self._usage.has_expired(memory):
            return False
        # Rules and checkpoints reach an agent in other ways.
        if query.unasked and memory.type in (*STANDING, "checkpoint"):
            return False
        # Knowledge that was promoted from this project would only repeat its original.
        return "tier" in filters or self._index.original(memory) is memory

    def get(self, id: str, verifier: Verifier | None = None) -> Shown:
        from moorline.memory._assumption_evidence import assumption_evidence  # Hooks seldom need it.

        memory = self._raw.find(id)
        original = self._index.original(memory)
        verifier = verifier or self._raw.verifier()
        verdict = verifier.verdict(original)
        version = self.version(memory, verifier).show()
        # An unreadable file cannot be verified: it needs an editor.
        needs_verifying = verdict.needs_verifying and not memory.problem
        git = self._core.workspace.git
        if verdict.verdict != STALE and not self._core.actor.is_person:
            self._usage.served([memory.id])
        evidence = _evidence.evidence_for(original, verdict, verifier, git) if needs_verifying else []
        given = [assumption for assumption in memory.assumptions if assumption.given]
        return Shown(
            id=memory.id,
            text=memory.text,
            verdict=verdict.verdict,
            reason=verdict.reason,
            title=memory.title,
            type=memory.type,
            tier=memory.tier,
            status=memory.status,
            tags=memory.tags,
            anchors=verdict.places if original is memory else [],
            author=memory.author,
            created=memory.created,
            path=project_path(memory.id) if memory.tier == PROJECT else "",
            fields={key: value for key, value in memory.fields.items() if key not in _SHOWN_KEYS},
            evidence=_evidence.without_repeated_diffs(
                evidence + assumption_evidence(verdict, verifier, self._core.workspace)
            ),
            token=version if needs_verifying and original is memory else "",
            version=version,
            depends_on=memory.depends_on,
            absent=[assumption.as_given for assumption in given if assumption.kind != USERS],
            users=[assumption.name for assumption in given if assumption.kind == USERS],
            proof=[proof.ref for proof in memory.proofs],
        )

    def list(self, filters: MemoryFilters, verdict: str | None, limit: int | None, offset: int) -> Listing:
        end = None if limit is None else offset + limit
        if verdict or limit is None:
            verdicts, _, verifier = self._raw.survey(overview=limit is not None, **filters)
            keys = [key for key, found in verdicts.items() if verdict in (None, found)]
            total, page_size = len(keys), len(keys[offset:end])
            page = self._raw.load(keys[offset:end])
        else:  # Only the memories on the page need a verdict.
            verdicts, verifier = {}, self._raw.verifier()
            rows = rows_following_moves(self._index, verifier, filters)
            total, page_size = len(rows), len(rows[offset:end])
            loaded = self._index.load(rows[offset:end]).values()
            page = [memory for memory in loaded if not self._usage.has_expired(memory)]
        listed = []
        for memory in page:
            # An overview chooses the page, but does not decide whose title is shown.
            is_fresh = limit is None and verdicts.get(memory.key) == FRESH
            listed.append(
                self._listed(memory, Verdict(FRESH) if is_fresh else self.verdict(memory, verifier))
            )
        expired_on_page = page_size - len(page)
        return Listing(listed, total - expired_on_page)

    def _listed(self, memory: Memory, verdict: Verdict) -> Listed:
        return Listed(
            id=self.shown_id(memory, verdict.verdict),
            title=self.shown_title(memory, verdict.verdict),
            type=memory.type,
            tier=memory.tier,
            status=memory.status,
            verdict=verdict.verdict,
            reason=verdict.reason,
            tags=() if self._is_hidden(verdict.verdict) else memory.tags,
            anchors=verdict.places or self._index.original(memory).refs,
            created=memory.created,
        )


def _result(candidate: Candidate, verdict: Verdict) -> Result:
    memory = candidate.memory
    # Working memory passes no inbox, and an agent's words must not look like a person's.
    is_unreviewed = memory.tier == WORKING and not memory.author.startswith("human:")
    return Result(
        id=memory.id,
        title=memory.title,
        preview=memory.preview,
        verdict=verdict.verdict,
        note=verdict.reason,
        status=DRAFT if is_unreviewed else memory.status,
        type=memory.type,
        tier=memory.tier,
        tags=memory.tags,
        anchors=verdict.places,
        score=round(candidate.score, 4),
        confidence=round(candidate.confidence, 2),
        explain=candidate.explain,
    )
