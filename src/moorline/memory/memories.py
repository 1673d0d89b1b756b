"""`project.memory`: reading, and the operations that write. Their code is imported only when they run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from moorline.base.errors import Refused
from moorline.core.actors import CAPTURE
from moorline.core.workspace import attempted
from moorline.memory.reading import Reading
from moorline.memory.results import BulkVerdict, Indexed, Saved
from moorline.memory.verdicts import STALE, SUSPECT

if TYPE_CHECKING:
    from moorline.base.progress import Progress
    from moorline.memory.consolidation import Consolidation
    from moorline.memory.model import Memory
    from moorline.memory.parts import Parts
    from moorline.memory.store import Store
    from moorline.memory.verdicts import Verdict
    from moorline.memory.writing import MemoryEditor


class Memories(Reading):
    def __init__(self, parts: Parts, rules_changed: Callable[[], object]) -> None:
        super().__init__(parts)
        self._rules_changed = rules_changed

    @cached_property
    def store(self) -> Store:
        from moorline.memory.store import Store

        return Store(self._parts, self.catalog, self.proposals, self._rules_changed)

    def _writing(self) -> MemoryEditor:
        from moorline.memory.writing import MemoryEditor

        self._parts.actor.require(CAPTURE, "write memory")
        return MemoryEditor(self._parts, self)

    @attempted()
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
    ) -> Saved:
        """Save a memory, anchored to `anchors` and to the symbols that its text names in backticks.

        `reason` is for the reviewer, `fields` is further frontmatter, and `propose` sends it to the inbox.
        """
        from moorline.memory.writing import MemoryFields

        olds = [supersedes] if isinstance(supersedes, str) else supersedes or []
        wording = MemoryFields(text, type, title, tags, importance, fields)
        return self._writing().remember(wording, anchors, tier, olds, reason, propose)

    @attempted()
    def edit(
        self,
        id: str,
        *,
        text: str | None = None,
        title: str | None = None,
        type: str | None = None,
        tags: Sequence[str] | None = None,
        anchors: Sequence[str] | None = None,
        importance: float | None = None,
        fields: dict[str, Any] | None = None,
        reason: str = "",
    ) -> Saved:
        """Change what is given. This stamps no anchor anew: a stale memory needs `verify`."""
        from moorline.memory.writing import MemoryFields

        return self._writing().edit(
            id, MemoryFields(text, type, title, tags, importance, fields), anchors, reason
        )

    @attempted()
    def verify(
        self,
        id: str,
        *,
        text: str | None = None,
        title: str | None = None,
        anchors: Sequence[str] | None = None,
        token: str | None = None,
    ) -> Saved:
        """Confirm that a memory is true of today's code, with new text or anchors if it needs them."""
        from moorline.memory.writing import MemoryFields

        return self._writing().verify(self.find(id), MemoryFields(text, title=title), anchors, token)

    @attempted()
    def verify_all(self, path: str | None = None) -> Sequence[BulkVerdict]:
        """After a refactoring: verify all that is stale or suspect, grouped by anchor. What is gone stays stale."""
        from moorline.memory.writing import MemoryFields

        self._parts.actor.require_person("verify memories in bulk")
        writing = self._writing()
        groups: dict[tuple[str, str], BulkVerdict] = {}
        doubtful = self.survey(path=path).doubtful
        for done, (memory, (verdict, reason, _)) in enumerate(doubtful, 1):
            self._parts.workspace.progress(done, len(doubtful))
            if verdict in (STALE, SUSPECT):
                refused = ""
                try:
                    writing.verify(self.find(memory.id), MemoryFields(), None, None)
                except Refused as refusal:
                    refused = str(refusal)
                groups.setdefault((reason, refused), BulkVerdict(reason, [], refused)).ids.append(memory.id)
        return sorted(groups.values())

    def record_moves(self, moved: Sequence[tuple[Memory, Verdict]]) -> None:
        writing = self._writing()
        for memory, judgement in moved:
            writing.record_move(memory, judgement)

    @attempted()
    def forget(self, id: str, reason: str = "") -> Saved:
        """Delete a memory. Git keeps the history of a project memory that was committed."""
        return self._writing().forget(id, reason)

    @attempted()
    def promote(self, id: str, to: str | None = None, type: str | None = None) -> Saved:
        """From working or private memory to the project, or from there to knowledge, with its provenance."""
        return self._writing().promote(id, to, type)

    @attempted()
    def index(self, progress: Progress | None = None, *, show_download: bool = False) -> Indexed:
        """Do now what would otherwise be done bit by bit: parse the code, fetch the model, embed all memories."""
        code = self._parts.code.build(progress)
        verdicts, _, judge = self.survey()
        stale = [*verdicts.values()].count(STALE)
        # Judging each by itself too leaves the answers in the cache that hooks and recall will ask for.
        for memory in sorted(self.catalog.load(verdicts).values(), key=lambda memory: memory.refs):
            judge.verdict(memory)
        model = self._parts.model
        try:
            model.download(show_download)
        except Refused as refusal:
            search = str(refusal)
        else:
            search = model.describe()
        embedded = self.catalog.search.embed_backlog(progress=progress)
        return Indexed(code.files, code.symbols, sum(self.catalog.counts().values()), stale, embedded, search)

    @attempted()
    def consolidate(self, *, dry_run: bool = False) -> Consolidation:
        """Drop expired working memory, and point out what to promote, merge or reconcile."""
        from moorline.memory.consolidation import consolidate

        if not dry_run:
            self._parts.actor.require(CAPTURE, "drop expired memories")
        return consolidate(self, dry_run)
