"""`project.memory`: every way of reading and writing memories."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Unpack

from moorline.base.errors import NotFound, Refused, one_of
from moorline.base.progress import Progress
from moorline.code.sources import Source
from moorline.core.actors import CAPTURE
from moorline.core.core import Core
from moorline.memory import _agent_commits, _fields, consolidation, searching, settling
from moorline.memory._index import MemoryIndex
from moorline.memory._lookup import typed_filters
from moorline.memory._queries import one_or_many
from moorline.memory._reading import MemoryReader
from moorline.memory._recall import RecallQuery
from moorline.memory.model import PROJECT, STATUSES, WORKING, Memory, MemoryFilters, MemoryKey
from moorline.memory.places import AnchorNames, Places
from moorline.memory.proposals import Revision
from moorline.memory.raw import RawMemories
from moorline.memory.results import BulkVerdict, Indexed, Listing, Recalled, Saved, Selection, Shown
from moorline.memory.usage import Usage
from moorline.memory.verdicts import STALE, VERDICTS, Verdict, Verifier
from moorline.mentions.assumptions import CALLERS, USERS
from moorline.storage.recovery import only_reads

# The modules for writing are imported on first use, since most hooks only read.
if TYPE_CHECKING:
    from moorline.code.index import CodeIndex
    from moorline.memory._revising import Reviser
    from moorline.memory._writing import MemoryEditor
    from moorline.memory.store import Store
    from moorline.search.model import Model

MAX_QUERY_CHARS = 100_000


class Memories:
    """A write that takes `version` raises `VersionConflict` unless the memory is still as `get` showed it."""

    def __init__(
        self,
        core: Core,
        *,
        code: Callable[[], CodeIndex],
        model: Callable[[], Model],
        compile_rules: Callable[[], Sequence[str]],
    ) -> None:
        """`code` and `model` are called on first use, so that reading the rules loads neither of them.

        `compile_rules` is called after a rule, preference or skill has changed, and returns what went wrong.
        """
        self._core = core
        self._code = code
        self._model = model
        self._index = MemoryIndex(core.workspace, model)
        self.usage = Usage(core.workspace)
        self.raw = RawMemories(core.workspace, self._index, self.usage, code)
        self._compile_rules = compile_rules
        self._reader = MemoryReader(core, self._index, self.raw, self.usage)
        self._anchor_names = AnchorNames(self._index)

    @cached_property
    def store(self) -> Store:
        from moorline.memory.store import Store

        return Store(self._core, self._index, self.raw, self._compile_rules)

    @cached_property
    def commits(self) -> _agent_commits.AgentCommits:
        return _agent_commits.AgentCommits(self._core, self.raw.proposals)

    # Reading.

    @only_reads
    def select(
        self, *, source: Source | None = None, scan: bool = True, **filters: Unpack[MemoryFilters]
    ) -> Selection:
        """Return the memories that pass the filters and still hold, most important first.

        Of a stale memory only the short id and the reason are returned, and expired ones are left out.
        Verdicts are for the working tree, unless `source` names other code. No use is recorded.
        `scan=False` saves looking at every memory's file. It can miss a memory that passes the filters only
        since its file was edited in place.
        """
        self._index.refresh(scan=scan)
        return self._reader.select(filters, source)

    @only_reads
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
        """Return the best matches that still hold or, with no query, the most important memories.

        `keyword` matches words only. `intent` favours some types, and `near` favours memories about those files.
        `unasked` is for injecting context: it takes only close matches, and no rules or checkpoints.
        `exclude` holds ids to skip. With `count=False`, the use is not recorded.
        """
        if limit < 1:
            raise Refused("The limit must be 1 or more.")
        _require_short(query)
        query = query.strip()
        # Context for a file is injected at every tool call, which is too often to look at every memory's file.
        self._index.refresh(scan=bool(query) or not unasked)
        filters = typed_filters(self._core.workspace, self._index, type=type, tier=tier, tag=tag, path=path)
        asked = RecallQuery(query, limit=limit, keyword=keyword, unasked=unasked, intent=intent, near=near)
        found = self._reader.recall(asked, filters, exclude)
        if count:
            self.usage.served(result.id for result in found.results)
            self.usage.withheld(entry.id for entry in found.withheld)
        return found

    @only_reads
    def get(self, id: str) -> Shown:
        """Return one whole memory. A stale one is marked, and comes with the change in its code."""
        return self._reader.get(id)

    @only_reads
    def get_many(
        self, ids: Sequence[str] = (), *, path: str | None = None, limit: int = 10
    ) -> settling.ShownMany:
        """Return several whole memories: these, or else up to `limit` stale or suspect ones about `path`."""
        if bool(ids) == bool(path):
            raise Refused("Give either ids or a path. The path `.` stands for the whole project.")
        if len(ids) > settling.MAX_AT_ONCE or not 1 <= limit <= settling.MAX_AT_ONCE:
            raise Refused(f"One call returns from 1 to {settling.MAX_AT_ONCE} memories.")
        more = 0
        if path:
            filters = typed_filters(self._core.workspace, self._index, path=path)
            # Memories without an anchor are about no path, but they are part of the whole project.
            survey = self.raw.survey() if filters["paths"] == ["."] else self.raw.survey(**filters)
            in_doubt = [each.memory.id for each in survey.doubtful if each.verdict.needs_verifying]
            ids, more = in_doubt[:limit], len(in_doubt[limit:])
        found = settling.ShownMany([], [], more)
        verifier = self.raw.verifier()
        for id in dict.fromkeys(ids):
            try:
                found.memories.append(self._reader.get(id, verifier))
            except NotFound:
                found.missing.append(id)
        return found

    def places(self, source: Source | None = None) -> Places:
        """Return the lookups by anchor with which context is chosen. Use them for one operation."""
        self._index.refresh()
        return Places(self._index, self._reader, self.raw.verifier(source), self._anchor_names)

    @only_reads
    def list(
        self,
        *,
        type: str | Collection[str] | None = None,
        tier: str | None = None,
        tag: str | Collection[str] | None = None,
        path: str | None = None,
        status: str | None = None,
        verdict: str | None = None,
        symbol: str | None = None,
        query: str = "",
        limit: int | None = None,
        offset: int = 0,
    ) -> Listing:
        """List memories, most important first and then newest. Superseded ones need `status="deprecated"`.

        `symbol` keeps those anchored to that name. With `query`, which may also be an id, list the best
        `MAX_MATCHES` matches among the memories that pass the filters, stale ones included.
        """
        if offset < 0 or (limit is not None and limit < 1):
            raise Refused("The limit must be 1 or more, and the offset 0 or more.")
        wanted = one_of(verdict, VERDICTS, "verdict") if verdict else None
        # Otherwise the reader makes a survey, which scans by itself.
        self._index.refresh(scan=limit is not None and not wanted)
        workspace = self._core.workspace
        filters = typed_filters(
            workspace, self._index, type=type, tier=tier, tag=tag, path=path, status=status
        )
        if symbol:
            cited = self.raw.cited_code(self.raw.survey(**filters))
            filters["ids"] = [code.memory.id for code in cited if code.name == symbol]
        if not query.strip():
            return self._reader.list(filters, wanted, limit, offset)
        self._core.actor.require_person("search among withheld memories")
        _require_short(query)
        ids = searching.matching_ids(
            self._index, self.raw, self._core.plugins, query.strip(), filters, wanted
        )
        page = ids[offset:][:limit]
        listed = self._reader.list({"ids": page, "status": STATUSES}, None, searching.MAX_MATCHES, 0).memories
        return Listing(sorted(listed, key=lambda row: page.index(row.id)), len(ids))

    def shown_id(self, memory: Memory, verdict: str) -> str:
        """Return the id to show this actor. An agent gets a stale memory's short id, which holds no words."""
        return self._reader.shown_id(memory, verdict)

    def shown_title(self, memory: Memory, verdict: str) -> str:
        """Return the title to show this actor. An agent gets an empty one for a stale memory."""
        return self._reader.shown_title(memory, verdict)

    # Writing.

    def reviser(self, verifier: Verifier) -> Reviser:
        """Return a builder of revisions, with which `Review` corrects what it approves."""
        from moorline.memory._revising import Reviser

        return Reviser(self._core, self._index, verifier)

    def _editor(self) -> MemoryEditor:
        from moorline.memory._writing import MemoryEditor

        return MemoryEditor(self._core, self._index, self.raw, self._reader, self.store, self.usage)

    def remember(
        self,
        text: str,
        *,
        type: str = "fact",
        anchors: Sequence[str] = (),
        title: str | None = None,
        tier: str | None = None,
        supersedes: str | Sequence[str] | None = None,
        tags: Sequence[str] = (),
        importance: float | None = None,
        reason: str = "",
        fields: dict[str, Any] | None = None,
        propose: bool = False,
        absent: Sequence[str] | None = None,
        users: Sequence[str] | None = None,
        proof: Sequence[str] | None = None,
        until: str | None = None,
    ) -> Saved:
        """Save a memory, anchored to `anchors` and to what its text mentions: symbols, paths, commands and more.

        It goes stale once a name or path in `absent` exists, once other files use a symbol in `users`, and on
        the day `until`. `proof` names tests that show the claim, as anchors do.
        `reason` is for the reviewer, `fields` is further frontmatter, and `propose` sends it to the inbox.
        """
        given = _fields.MemoryFields(
            text, type=type, title=title, tags=tags, importance=importance, fields=fields, until=until or None
        )
        options = _fields.ClaimOptions(absent, users, proof)
        return self._editor().remember(
            given, anchors, tier, one_or_many(supersedes), reason, propose, options
        )

    def edit(
        self,
        id: str,
        *,
        text: str | None = None,
        title: str | None = None,
        description: str | None = None,
        type: str | None = None,
        tags: Sequence[str] | None = None,
        anchors: Sequence[str] | None = None,
        importance: float | None = None,
        fields: dict[str, Any] | None = None,
        reason: str = "",
        version: str | None = None,
        absent: Sequence[str] | None = None,
        users: Sequence[str] | None = None,
        proof: Sequence[str] | None = None,
        until: str | None = None,
    ) -> Saved:
        """Change the parts that are given. This renews no stamp, so a stale memory still needs `verify`."""
        given = _fields.MemoryFields(
            text,
            type=type,
            title=title,
            description=description,
            tags=tags,
            importance=importance,
            fields=fields,
            until=until,
        )
        return self._editor().edit(
            id, given, anchors, reason, version, _fields.ClaimOptions(absent, users, proof)
        )

    def verify(
        self,
        id: str,
        *,
        text: str | None = None,
        title: str | None = None,
        description: str | None = None,
        anchors: Sequence[str] | None = None,
        token: str | None = None,
        version: str | None = None,
        absent: Sequence[str] | None = None,
        users: Sequence[str] | None = None,
        proof: Sequence[str] | None = None,
        until: str | None = None,
    ) -> Saved:
        """Confirm that a memory is true of today's code, with new words or anchors if it needs them.

        An agent must pass the `token` from `get`, which proves that it was shown the change in the code.
        """
        given = _fields.MemoryFields(text, title=title, description=description, until=until)
        return self._editor().verify(
            id, given, anchors, token, version, _fields.ClaimOptions(absent, users, proof)
        )

    def preview_verify(self, id: str) -> str:
        """Return a memory's document as it would be with today's stamps, without saving it."""
        self._core.actor.require_person("see the stamps that would confirm a memory")
        return self._editor().preview_verify(id)

    def settle(
        self, decisions: Sequence[settling.Decision | Mapping[str, Any]]
    ) -> Sequence[settling.Settled]:
        """Confirm, correct or forget several stale or suspect memories. One refusal does not stop the rest."""
        settled = []
        for decision in settling.read_decisions(decisions):
            editor = self._editor()
            try:
                settled.append(settling.Settled(decision.id, editor.settle(decision)))
            except Refused as refusal:
                settled.append(settling.Settled(decision.id, None, str(refusal)))
        return settled

    def verify_all(self, path: str | None = None) -> Sequence[BulkVerdict]:
        """Verify every stale or suspect memory, as after a refactoring. One whose code is gone stays stale."""
        self._core.actor.require_person("verify memories in bulk")
        editor = self._editor()
        doubtful = self.raw.survey(**typed_filters(self._core.workspace, self._index, path=path)).doubtful
        groups: dict[tuple[str, str], BulkVerdict] = {}
        for done, (memory, verdict) in enumerate(doubtful, 1):
            self._core.workspace.progress(done, len(doubtful))
            if not verdict.needs_verifying:
                continue
            refused = ""
            try:
                if any(broken.assumption.kind not in (USERS, CALLERS) for broken in verdict.broken):
                    raise Refused("What its text mentions has changed. Read it, and verify it by its id.")
                editor.verify(memory.id, _fields.MemoryFields())
            except Refused as refusal:
                refused = str(refusal)
            group = groups.setdefault((verdict.reason, refused), BulkVerdict(verdict.reason, [], refused))
            group.ids.append(memory.id)
        return sorted(groups.values())

    def record_moves(self, moved: Sequence[tuple[Memory, Verdict]]) -> None:
        """Write the new places of moved code into these memories' anchors."""
        editor = self._editor()
        for memory, verdict in moved:
            editor.record_move(memory, verdict)

    def add_missing_facts(self, keys: Iterable[MemoryKey]) -> Sequence[MemoryKey]:
        """Add assumptions and claim facts to those of these memories that lack them. Returns the changed ones."""
        editor = self._editor()
        return [memory.key for memory in self.raw.load(keys) if editor.add_missing_facts(memory)]

    def forget(self, id: str, reason: str = "", *, version: str | None = None) -> Saved:
        """Delete a memory. Forgetting a draft brings back the memories that it superseded."""
        return self._editor().forget(id, reason, version)

    def promote(self, id: str, to: str | None = None, type: str | None = None) -> Saved:
        """Move working or private memory to the project, or copy a project memory to knowledge."""
        return self._editor().promote(id, to, type)

    # Upkeep.

    def expire(self, *, dry_run: bool = False) -> Sequence[str]:
        """Delete the working memories whose time is up, and return their ids."""
        self._index.refresh()
        working = self._index.load(self._index.rows({"tier": WORKING})).values()
        expired = [memory for memory in working if self.usage.has_expired(memory)]
        if expired and not dry_run:
            deletions = [Revision(WORKING, memory.id, memory.digest, None) for memory in expired]
            self.store.submit(deletions, action="expire", reason=f"{len(expired)} working memories")
        return [memory.id for memory in expired]

    def consolidate(self, *, dry_run: bool = False) -> consolidation.Consolidation:
        """Drop expired working memory, and point out what to promote, merge or reconcile."""
        if not dry_run:
            self._core.actor.require(CAPTURE, "drop expired memories")
        expired = self.expire(dry_run=dry_run)
        return consolidation.consolidate(self._index, self.usage, self.raw.survey(), expired)

    def index(self, progress: Progress | None = None, *, show_download: bool = False) -> Indexed:
        """Do now what would otherwise be done bit by bit: parse the code, fetch the model, embed all memories."""
        code = self._code().build(progress)
        verdicts, _, verifier = self.raw.survey()
        # Checking each memory by itself fills the cache that hooks and recall will use.
        for memory in sorted(self.raw.load(verdicts), key=lambda memory: memory.refs):
            verifier.verdict(memory)
        self.raw.in_doubt()
        try:
            self._model().download(show_download)
        except Refused as refusal:
            search = str(refusal)
        else:
            search = self._model().describe()
        return Indexed(
            files=code.files,
            symbols=code.symbols,
            memories=sum(self.raw.counts().values()),
            stale=sum(verdict == STALE for verdict in verdicts.values()),
            embedded=self._index.search.embed_backlog(progress=progress),
            search=search,
        )

    def warm_up_search(self) -> None:
        """Load the model and the code that a search needs, if there is anything to search."""
        for memory in self.raw.list(limit=1):
            for _ in range(2):  # The model's first query is answered with a part of its tokenizer.
                self.recall(memory.title, unasked=True, count=False)

    def warm_up_writing(self) -> None:
        """Load the code that a write needs, by building a document that is not saved."""
        import_module("moorline.memory._writing")
        # Without a watch, anchoring would list the whole repository.
        if not self._code().watch.is_watching:
            return
        for memory in self.raw.list(limit=1, tier=PROJECT, paths=["."]):  # One that has an anchor.
            reviser = self.reviser(self.raw.verifier())
            with suppress(Refused):  # Its code may be gone.
                anchors = reviser.anchors(memory.refs, memory.preview, "fact", PROJECT)
                reviser.new(PROJECT, {"type": "fact"}, memory.preview, anchors, _fields.NO_OPTIONS)

    def embed_backlog(self, limit: int | None = None) -> int:
        """Compute search vectors for up to `limit` memories that have none, and return how many were done."""
        self._index.refresh()
        return self._index.search.embed_backlog(limit)

    def backlog(self) -> int:
        """Count the memories that have no search vector yet."""
        self._index.refresh()
        return self._index.search.backlog()


def _require_short(query: str) -> None:
    if len(query) > MAX_QUERY_CHARS:
        raise Refused(f"A query takes at most {MAX_QUERY_CHARS:,} characters. Shorten it.")
