"""Record moved code, propose to forget memories whose code is gone, and list those to verify."""

from __future__ import annotations

from dataclasses import dataclass

from pydantic_graph import BaseNode, End, GraphRunContext

from moorline.memory.kinds import PRIVATE, PROJECT, STANDING
from moorline.memory.model import Memory, short_id
from moorline.memory.proposals import Revision
from moorline.memory.verdicts import MOVED, Verdict
from moorline.workflows.context import WorkflowContext
from moorline.workflows.graphs import graph_of

_Run = GraphRunContext[None, WorkflowContext]
_Doubts = list[tuple[Memory, Verdict]]


class Judge(BaseNode[None, WorkflowContext, None]):
    async def run(self, ctx: _Run) -> Next:
        doubts = ctx.deps.project.memory.survey().doubtful
        return Next([pair for pair in doubts if pair[0].tier in (PROJECT, PRIVATE)])


@dataclass
class Next(BaseNode[None, WorkflowContext, None]):
    doubts: _Doubts

    async def run(self, ctx: _Run) -> RecordMove | ProposeForgetting | ListForVerifying | End[None]:
        if not self.doubts:
            return End(None)
        memory, judgement = self.doubts[-1]
        if judgement.verdict == MOVED:
            return RecordMove(self.doubts)
        gone = bool(judgement.anchors) and all(anchor.reason == "is gone" for anchor in judgement.anchors)
        if gone and memory.type not in STANDING:
            evidence = ctx.deps.project.memory.get(memory.id).evidence
            if all(item.reason == "is gone" for item in evidence):  # Else it names a likely new name.
                return ProposeForgetting(self.doubts)
        return ListForVerifying(self.doubts)


@dataclass
class RecordMove(BaseNode[None, WorkflowContext, None]):
    doubts: _Doubts

    async def run(self, ctx: _Run) -> Next:
        memory, judgement = pair = self.doubts.pop()
        text = f"Record in {short_id(memory.id)} that {judgement.reason}"
        ctx.deps.change(text, lambda: ctx.deps.project.memory.record_moves([pair]))
        return Next(self.doubts)


@dataclass
class ProposeForgetting(BaseNode[None, WorkflowContext, None]):
    doubts: _Doubts

    async def run(self, ctx: _Run) -> Next:
        memory, judgement = self.doubts.pop()
        store, deletion = ctx.deps.project.memory.store, Revision(memory.tier, memory.id, memory.digest, None)
        ctx.deps.change(
            f"Propose to forget {short_id(memory.id)}: {judgement.reason}",
            lambda: store.submit([deletion], action="forget", reason=judgement.reason, propose=True),
        )
        return Next(self.doubts)


@dataclass
class ListForVerifying(BaseNode[None, WorkflowContext, None]):
    doubts: _Doubts

    async def run(self, ctx: _Run) -> Next:
        memory, judgement = self.doubts.pop()
        ctx.deps.note(f"Verify {short_id(memory.id)}, which is {judgement.verdict}: {judgement.reason}")
        return Next(self.doubts)


graph = graph_of(Judge, Next, RecordMove, ProposeForgetting, ListForVerifying)
