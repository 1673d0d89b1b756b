"""Builds a pydantic-graph graph from node classes, whose return annotations give the branches and loops."""

from typing import Any

from pydantic_graph import BaseNode, Graph, GraphBuilder, StepContext

from moorline.workflows.context import WorkflowContext

Node = type[BaseNode[None, WorkflowContext, Any]]


def graph_of(first: Node, *others: Node) -> Graph:
    """Build a graph that starts at `first`. That node must take no arguments."""
    builder = GraphBuilder(deps_type=WorkflowContext, auto_instrument=False)

    async def begin(ctx: StepContext) -> Any:
        return first()

    start = builder.step(begin)
    builder.add(
        builder.edge_from(builder.start_node).to(start),
        builder.edge_from(start).to(first),
        *map(builder.node, (first, *others)),
    )
    return builder.build()
