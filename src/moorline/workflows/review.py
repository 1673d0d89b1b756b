"""Record moved code, propose to forget memories whose code is gone, and list those to verify."""

from __future__ import annotations

from dataclasses import dataclass

from pydantic_graph import BaseNode, End, GraphRunContext

from moorline.memory.model import PRIVATE, PROJECT, STANDING, short_id
from moorline.memory.proposals import Revision
from moorline.memory.verdicts import MOVED, CheckedMemory
from moorline.workflows.context import WorkflowContext
from moorline.workflows.graphs import graph_of

_NodeContext = GraphRunContext[None, WorkflowContext]
_Doubts = list[CheckedMemory]


class FindDoubtful(BaseNode[None, WorkflowContext, None]):
    async def run(self, ctx: _NodeContext) -> Next:
        doubts = ctx.deps.project.memory.raw.survey().doubtful
        return Next([checked for checked in doubts if checked.memory.tier in (PROJECT, PRIVATE)])


@dataclass
class Next(BaseNode[None, WorkflowContext, None]):
    doubts: _Doubts

    async def run(self, ctx: _NodeContext) -> RecordMove | ProposeForgetting | ListForVerifying | End[None]:
        if not self.doubts:
            return End(None)
        memory, verdict = self.doubts[-1]
        if verdict.verdict == MOVED:
            return RecordMove(self.doubts)
        gone = bool(verdict.anchors) and all(anchor.reason == "is gone" for anchor in verdict.anchors)
        if gone and memory.type not in STANDING:
            evidence = ctx.deps.project.memory.get(memory.id).evidence
            if all(
                item.reason == "is gone" for item in evidence
            ):  # Otherwise the evidence suggests a new name for the code.
                return ProposeForgetting(self.doubts)
        return ListForVerifying(self.doubts)


@dataclass
class RecordMove(BaseNode[None, WorkflowContext, None]):
    doubts: _Doubts

    async def run(self, ctx: _NodeContext) -> Next:
        memory, verdict = checked = self.doubts.pop()
        text = f"Record in {short_id(memory.id)} that {verdict.reason}"
        ctx.deps.change(text, lambda: ctx.deps.project.memory.record_moves([checked]))
        return Next(self.doubts)


@dataclass
class ProposeForgetting(BaseNode[None, WorkflowContext, None]):
    doubts: _Doubts

    async def run(self, ctx: _NodeContext) -> Next:
        memory, verdict = self.doubts.pop()
        store = ctx.deps.project.memory.store
        deletion = Revision(memory.tier, memory.id, memory.digest, None)
        ctx.deps.change(
            f"Propose to forget {short_id(memory.id)}: {verdict.reason}",
            lambda: store.submit([deletion], action="forget", reason=verdict.reason, propose=True),
        )
        return Next(self.doubts)


@dataclass
class ListForVerifying(BaseNode[None, WorkflowContext, None]):
    doubts: _Doubts

    async def run(self, ctx: _NodeContext) -> Next:
        memory, verdict = self.doubts.pop()
        ctx.deps.note(f"Verify {short_id(memory.id)}, which is {verdict.verdict}: {verdict.reason}")
        return Next(self.doubts)


graph = graph_of(FindDoubtful, Next, RecordMove, ProposeForgetting, ListForVerifying)
