"""Drop expired working memory, propose to merge near duplicates, and list what a person should settle."""

from __future__ import annotations

from dataclasses import dataclass

from pydantic_graph import BaseNode, End, GraphRunContext

from moorline.memory.consolidation import Consolidation
from moorline.memory.model import STANDING, WORKING, short_id
from moorline.workflows.context import WorkflowContext
from moorline.workflows.graphs import graph_of

_NodeContext = GraphRunContext[None, WorkflowContext]


class FindDuplicates(BaseNode[None, WorkflowContext, None]):
    async def run(self, ctx: _NodeContext) -> ProposeMerge | ListOpenQuestions:
        memories = ctx.deps.project.memory
        found = memories.consolidate(dry_run=True)
        if found.expired:
            ctx.deps.change(f"Drop expired working memories: {len(found.expired)}", memories.expire)
        return ProposeMerge(found, set()) if found.duplicates else ListOpenQuestions(found)


@dataclass
class ProposeMerge(BaseNode[None, WorkflowContext, None]):
    found: Consolidation
    merged: set[str]

    async def run(self, ctx: _NodeContext) -> ProposeMerge | ListOpenQuestions:
        memories, pair = ctx.deps.project.memory, self.found.duplicates.pop()
        # The fuller text stays, and takes over the other's anchors and tags.
        other, kept = sorted(map(memories.raw.find, pair.ids), key=lambda memory: len(memory.text))
        if kept.tier != other.tier or kept.tier == WORKING or {kept.type, other.type} & set(STANDING):
            ctx.deps.note(f"Compare {short_id(kept.id)} and {short_id(other.id)}: {pair.reason}")
        elif self.merged.isdisjoint(pair.ids):
            self.merged.update(pair.ids)
            ctx.deps.change(
                f"Propose to merge {other.id} into {kept.id}",
                lambda: memories.remember(
                    kept.text,
                    type=kept.type,
                    tier=kept.tier,
                    anchors=other.refs,
                    tags=other.tags,
                    supersedes=other.id,
                    reason=f"Merges {short_id(other.id)}: {pair.reason}",
                    propose=True,
                ),
            )
        return self if self.found.duplicates else ListOpenQuestions(self.found)


@dataclass
class ListOpenQuestions(BaseNode[None, WorkflowContext, None]):
    found: Consolidation

    async def run(self, ctx: _NodeContext) -> End[None]:
        for pair in self.found.contradictions:
            ctx.deps.note(f"Settle {' and '.join(pair.ids)}: {pair.reason}")
        for candidate in self.found.candidates:
            ctx.deps.note(f"Consider promoting {candidate.id}")
        return End(None)


graph = graph_of(FindDuplicates, ProposeMerge, ListOpenQuestions)
