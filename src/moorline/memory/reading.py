"""Recall, get and list. Each judges what it returns, and gives an agent nothing of a withheld memory."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence, Sized
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from moorline.base.errors import NotFound, Refused, one_of, suggest
from moorline.core.workspace import MEMORY_FOLDER, attempted
from moorline.memory._index import MemoryIndex
from moorline.memory.model import (
    ANCHORS_KEY,
    DEPRECATED,
    DRAFT,
    KNOWLEDGE,
    PROJECT,
    PROMOTED_KEY,
    STANDING,
    STATUSES,
    TIERS,
    TYPES,
    WORKING,
    Memory,
    MemoryFilters,
    known_type,
    short_id,
)
from moorline.memory.raw import RawMemories
from moorline.memory.results import Candidate, Listed, Listing, Recalled, Result, Selection, Shown, Withheld
from moorline.memory.usage import Usage
from moorline.memory.verdicts import (
    FRESH,
    MOVED,
    STALE,
    SUSPECT,
    UNANCHORED,
    VERDICTS,
    CheckedMemory,
    Verdict,
    VerdictSet,
    Verifier,
)

if TYPE_CHECKING:
    from moorline.code.sources import Source
    from moorline.memory.parts import Parts
    from moorline.memory.proposals import Proposals

MAX_QUERY_CHARS = 100_000
# A hook that finds all of these stale says nothing, rather than work through a whole store.
_MAX_LISTED_UNASKED = 1000
# Up to this many memories, picking out their files is quicker than going through all.
_FEW = 3000


class Reading:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self.catalog = MemoryIndex(parts)
        self.usage = Usage(parts.workspace)
        self.raw = RawMemories(self)

    @attempted(reading=True)
    def select(
        self, *, source: Source | None = None, scan: bool = True, **filters: Unpack[MemoryFilters]
    ) -> Selection:
        """Return the memories that pass the filters and still hold, most important first.

        Of a stale memory only the short id and the reason are returned, and expired ones are left out.
        Verdicts are for the working tree, unless `source` names other code. No use is recorded.
        With `scan=False`, a file that was edited in place so that it now passes the filters can be missed.
        """
        if scan:
            self.raw.scan()
        verifier = self.verifier(source)
        selection = Selection([], [])
        for memory in self.raw.list(**filters):
            verdict = verifier.verdict(self.original(memory))
            if verdict.verdict == STALE:
                selection.withheld.append(Withheld(short_id(memory.id), verdict.reason))
            else:
                selection.usable.append(CheckedMemory(memory, verdict))
        return selection

    def embed_backlog(self, limit: int) -> int:
        """Compute search vectors for up to `limit` memories that have none, and return how many were done."""
        self.catalog.refresh()
        return self.catalog.search.embed_backlog(limit)

    def backlog(self) -> int:
        """Count the memories that have no search vector yet."""
        self.catalog.refresh()
        return self.catalog.search.backlog()

    @cached_property
    def proposals(self) -> Proposals:
        from moorline.memory.proposals import Proposals

        return Proposals(self._parts.workspace)

    def verifier(self, source: Source | None = None) -> Verifier:
        """A judge for one operation, of the working tree unless `source` is given."""
        return Verifier(self._parts, source)

    def survey(self, source: Source | None = None, **filters: Any) -> VerdictSet:
        """The verdict of every memory that `catalog.keys` finds with these filters, and that has not expired."""
        self.catalog.rescan()
        keys = self._keys(self._filters(**filters), judge := self.verifier(source))
        anchored, unsure = judge.possibly_changed(self.catalog.claims(keys if len(keys) < _FEW else None))
        verdicts = {key: FRESH if key in anchored else UNANCHORED for key in keys}
        unsure |= self.catalog.conditional()
        loaded = self.catalog.load(wanted := [key for key in keys if key in unsure])
        doubtful = []
        for key in wanted:
            if (memory := loaded.get(key)) is None or self.usage.has_expired(memory):
                del verdicts[key]
                continue
            judgement = judge.verdict(self.original(memory))
            verdicts[key] = judgement.verdict
            if judgement.verdict in (MOVED, SUSPECT, STALE):
                doubtful.append((memory, judgement))
        return VerdictSet(verdicts, doubtful, judge)

    def shown_id(self, memory: Memory, verdict: str) -> str:
        """A withheld memory's slug would tell an agent what it says."""
        return short_id(memory.id) if verdict == STALE and not self._parts.actor.is_person else memory.id

    def shown_title(self, memory: Memory, verdict: str) -> str:
        return "" if verdict == STALE and not self._parts.actor.is_person else memory.title

    @attempted(reading=True)
    def recall(
        self,
        query: str = "",
        *,
        path: str | None = None,
        type: str | Collection[str] | None = None,
        tier: str | None = None,
        tag: str | Collection[str] | None = None,
        limit: int = 10,
        keyword: bool = False,
        intent: str | None = None,
        near: Sequence[str] = (),
        unasked: bool = False,
        exclude: Collection[str] = (),
        count: bool = True,
    ) -> Recalled:
        """The best memories that still hold; with no query, the most important.

        `near` names the files in hand. `unasked` is for injection: it takes only close matches, and leaves
        out what reaches an agent another way. `exclude` holds ids to skip; `count` records the use.
        """
        if limit < 1:
            raise Refused("The limit must be 1 or more.")
        if len(query) > MAX_QUERY_CHARS:
            raise Refused(f"A query takes at most {MAX_QUERY_CHARS:,} characters. Shorten it.")
        query = query.strip()
        self.catalog.refresh(thorough=bool(query) or not unasked)
        filters = self._filters(type=type, tier=tier, tag=tag, path=path)
        judge = Verifier(self._parts, left=filters.get("path", "") if unasked else "")
        hurried = unasked and not query
        if hurried:
            filters["limit"] = _MAX_LISTED_UNASKED
        keys = self._keys(filters, judge, limit if hurried else None) if filters or not query else None
        pool: Sized = keys or []
        candidates: Iterable[Candidate] = self._in_order(keys or [], limit)
        if query:
            from moorline.memory.recall import Matches, RecallQuery

            asked = RecallQuery(query, limit, keyword, unasked, intent, near)
            pool = candidates = Matches(self.catalog, self._parts.plugins, asked, keys)
        results: list[Result] = []
        withheld: list[Withheld] = []
        seen = 0
        for candidate in candidates:
            memory, seen = candidate.memory, seen + 1
            if memory.id in exclude or not self._is_offered(memory, unasked, tier):
                continue
            if (judgement := judge.verdict(self.original(memory))).verdict == STALE:
                withheld.append(Withheld(self.shown_id(memory, STALE), judgement.reason))
            else:
                results.append(_result(candidate, judgement))
            if len(results) == limit:
                break
        del withheld[max(limit, 10) :]
        if count:
            self.usage.served(result.id for result in results)
            self.usage.withheld(entry.id for entry in withheld)
        return Recalled(results, withheld, max(0, len(pool) - seen))

    def _filters(self, **given: Any) -> dict[str, Any]:
        filters = {name: value for name, value in given.items() if value}
        if isinstance(filters.get("tier"), str):
            filters["tier"] = one_of(filters["tier"], TIERS, "tier")
        if "status" in filters:
            filters["status"] = one_of(filters["status"], STATUSES, "status")
        for name in [filters["type"]] if isinstance(filters.get("type"), str) else filters.get("type", ()):
            # A file may have any type, so only a near miss that no file has is a mistake.
            if (
                name.lower() not in TYPES
                and not self.catalog.keys(type=name, limit=1)
                and suggest(name, TYPES)
            ):
                known_type(name)
        if "path" in filters:
            filters["path"] = self._parts.workspace.typed_path(filters["path"])
        return filters

    def _keys(self, filters: dict[str, Any], judge: Verifier, enough: int | None = None) -> list[int]:
        """With `enough` of a file's own, those that moved to it are not looked for: they would come last."""
        keys = self.catalog.keys(**filters)
        wants_more = enough is None or len(keys) < enough
        if wants_more and (path := filters.get("path")) and (arrived := self._moved_to(path, judge)):
            keys += sorted(
                arrived.intersection(self.catalog.keys(**filters | {"path": None, "limit": None})).difference(
                    keys
                )
            )
        return keys

    def _moved_to(self, path: str, judge: Verifier) -> set[int]:
        """Memories whose code has come to this file, and whose anchors do not say so yet."""
        if not self.catalog.db.value("SELECT 1 FROM memory_anchors WHERE name != '' LIMIT 1"):
            return set()
        view = judge.view
        names = {symbol.name for symbol in view.symbols(path)}
        return {
            key
            for key, old_path, name in self.catalog.anchored_elsewhere(names, path)
            if name not in {symbol.name for symbol in view.symbols(old_path)}
            for memory in self.catalog.load([key]).values()
            if f"{path}::{name}" in judge.verdict(memory).places
        }

    def _in_order(self, keys: list[int], limit: int) -> Iterator[Candidate]:
        for start in range(0, len(keys), limit):
            for memory in self.catalog.load(keys[start : start + limit], reread=True).values():
                yield Candidate(memory, memory.importance, 1.0, {})

    def _is_offered(self, memory: Memory, unasked: bool, tier: str | None) -> bool:
        if memory.status == DEPRECATED or self.usage.has_expired(memory):
            return False
        if unasked and memory.type in (*STANDING, "checkpoint"):
            return False
        return bool(tier) or self.original(memory) is memory

    def original(self, memory: Memory) -> Memory:
        """Knowledge promoted from this project yields to the memory it came from, which has the anchors."""
        steps = memory.fields.get(PROMOTED_KEY) if memory.tier == KNOWLEDGE else None
        for step in steps if isinstance(steps, list) else ():
            if isinstance(step, dict) and self.catalog.key_of(handle := str(step.get("original"))):
                original = self.catalog.find(handle)
                return original if original.tier == PROJECT else memory
        return memory

    def find(self, id: str) -> Memory:
        """The memory with this id or ending, whatever its verdict."""
        try:
            return self.catalog.find(id)
        except NotFound:
            if id.strip() and id.isprintable() and self.proposals.pending(id.strip()):
                raise NotFound(f"{id} is a proposal that waits for a person. See `moorline inbox`.") from None
            raise

    @attempted(reading=True)
    def get(self, id: str) -> Shown:
        """One memory, whole. A stale one is marked, and comes with the change in its code."""
        from moorline.memory.evidence import gather, token_for

        memory = self.find(id)
        judge = self.verifier()
        judgement = judge.verdict(original := self.original(memory))
        doubtful = judgement.verdict in (STALE, SUSPECT) and not memory.problem  # Else only an editor helps.
        if judgement.verdict != STALE and not self._parts.actor.is_person:
            self.usage.served([memory.id])
        return Shown(
            id=memory.id,
            text=memory.text,
            verdict=judgement.verdict,
            reason=judgement.reason,
            title=memory.title,
            type=memory.type,
            tier=memory.tier,
            status=memory.status,
            tags=memory.tags,
            anchors=judgement.places if original is memory else [],
            author=memory.author,
            created=memory.created,
            path=f"{MEMORY_FOLDER}/{memory.id}.md" if memory.tier == PROJECT else "",
            fields={
                key: value for key, value in memory.fields.items() if key not in (*Shown._fields, ANCHORS_KEY)
            },
            evidence=gather(original, judgement, judge, self._parts.workspace.git) if doubtful else [],
            token=token_for(memory, judgement, judge.view) if doubtful and original is memory else "",
        )

    @attempted(reading=True)
    def list(
        self,
        *,
        type: str | Collection[str] | None = None,
        tier: str | None = None,
        tag: str | Collection[str] | None = None,
        path: str | None = None,
        status: str | None = None,
        verdict: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> Listing:
        """Most important first, then newest. Superseded memories need `status="deprecated"`."""
        if offset < 0 or (limit is not None and limit < 1):
            raise Refused("The limit must be 1 or more, and the offset 0 or more.")
        wanted = verdict and one_of(verdict, VERDICTS, "verdict")
        filters: dict[str, Any] = {"type": type, "tier": tier, "tag": tag, "path": path, "status": status}
        if wanted or not limit:
            verdicts, _, judge = self.survey(**filters)
            keys = [key for key, verdict in verdicts.items() if verdict == (wanted or verdict)]
        else:  # Only the page needs judging.
            self.catalog.refresh(thorough=True)
            verdicts, judge = {}, self.verifier()
            keys = self._keys(self._filters(**filters), judge)
        page = keys[offset : limit and offset + limit]
        rows = [
            self._listed(memory, judge, is_fresh=verdicts.get(key) == FRESH)
            for key, memory in self.catalog.load(page).items()
            if not self.usage.has_expired(memory)
        ]
        return Listing(rows, len(keys) - len(page) + len(rows))

    def _listed(self, memory: Memory, judge: Verifier, *, is_fresh: bool) -> Listed:
        original = self.original(memory)
        judgement = Verdict(FRESH) if is_fresh else judge.verdict(original)
        verdict = judgement.verdict
        title = self.shown_title(memory, verdict)
        return Listed(
            id=self.shown_id(memory, verdict),
            title=title,
            type=memory.type,
            tier=memory.tier,
            status=memory.status,
            verdict=verdict,
            reason=judgement.reason,
            tags=memory.tags if title else (),
            anchors=judgement.places or original.refs,
            created=memory.created,
        )


def _result(candidate: Candidate, judgement: Verdict) -> Result:
    memory, score, confidence, explain = candidate
    # Working memory passes no inbox, and an agent's words must not look like a person's.
    unreviewed = memory.tier == WORKING and not memory.author.startswith("human:")
    return Result(
        id=memory.id,
        title=memory.title,
        preview=memory.preview,
        verdict=judgement.verdict,
        note=judgement.reason,
        status=DRAFT if unreviewed else memory.status,
        type=memory.type,
        tier=memory.tier,
        tags=memory.tags,
        anchors=judgement.places,
        score=round(score, 4),
        confidence=round(confidence, 2),
        explain=explain,
    )
