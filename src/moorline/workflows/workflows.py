"""Finding, showing and running workflows."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from typing import NamedTuple

import anyio
from pydantic_graph import Graph

from moorline.base.errors import Broken, NotFound, Refused, suggest
from moorline.core.core import Core
from moorline.core.plugins import load_module, modules_in
from moorline.core.workspace import TEAM_FOLDER
from moorline.services import Services
from moorline.workflows.context import Step, WorkflowContext

_FOLDER = f"{TEAM_FOLDER}/workflows"
_BUILT_IN = {"memory-review": "review", "memory-consolidation": "consolidation"}
_MAX_NODES = 500_000


class WorkflowDescription(NamedTuple):
    name: str
    source: str
    summary: str
    diagram: str = ""  # In Mermaid.


class WorkflowResult(NamedTuple):
    name: str
    dry_run: bool
    steps: list[Step]


class Workflows:
    def __init__(self, core: Core, project: Services) -> None:
        """`project` is only passed on to the workflows' nodes."""
        self._core = core
        self._project = project

    def list(self) -> Sequence[WorkflowDescription]:
        """List the workflows. One that cannot be loaded has the reason in place of its summary."""
        described = []
        for name, source in self._sources().items():
            try:
                described.append(WorkflowDescription(name, source, self._load(name)[1]))
            except Refused as refusal:
                described.append(WorkflowDescription(name, source, str(refusal)))
        return described

    def show(self, name: str) -> WorkflowDescription:
        graph, summary = self._load(name)
        return WorkflowDescription(name, self._sources()[name], summary, graph.render())

    def run(self, name: str, *, dry_run: bool = False) -> WorkflowResult:
        """Run a workflow with the caller's identity and permissions."""
        graph, _ = self._load(name)
        context = WorkflowContext(self._project, dry_run)
        try:
            with redirect_stdout(sys.stderr):
                anyio.run(_walk, graph, context)
        except Exception as error:
            raise Refused(f"Workflow {name} failed after {len(context.steps)} steps: {error!r}") from error
        if not dry_run:
            self._core.audit.record("workflow", name, f"{len(context.steps)} steps")
        return WorkflowResult(name, dry_run, context.steps)

    def _from_plugins(self) -> dict[str, Graph]:
        offers = self._core.plugins.call("moorline_workflows", dict[str, Graph])
        return {name: graph for offer in offers for name, graph in offer.items()}

    def _sources(self) -> dict[str, str]:
        local = {name: f"{_FOLDER}/{name}.py" for name in modules_in(self._core.workspace.root / _FOLDER)}
        return dict.fromkeys(_BUILT_IN, "built in") | dict.fromkeys(self._from_plugins(), "plugin") | local

    def _load(self, name: str) -> tuple[Graph, str]:
        """Return a workflow's graph and its one-line summary."""
        sources = self._sources()
        source = sources.get(name)
        if not source:
            raise NotFound(f"No workflow {name}.{suggest(name, sources) or ' See `moorline workflow list`.'}")
        if source == "plugin":
            return self._from_plugins()[name], ""
        if source == "built in":
            module = import_module(f"moorline.workflows.{_BUILT_IN[name]}")
        else:
            self._core.settings.require_trust(source)
            try:
                with redirect_stdout(sys.stderr):
                    module = load_module(self._core.workspace.root / source)
            except Exception as error:
                raise Broken(f"{source} cannot be loaded: {error!r}. Fix it.") from error
        graph = getattr(module, "graph", None)
        if not isinstance(graph, Graph):
            raise Broken(f"{source} defines no `graph`. Build one with moorline.workflows.graphs.graph_of.")
        return graph, (module.__doc__ or "").strip().partition("\n")[0]


async def _walk(graph: Graph, context: WorkflowContext) -> None:
    visited = 0
    async with graph.iter(state=None, deps=context, inputs=None) as run:
        async for _ in run:
            visited += 1
            if visited > _MAX_NODES:
                raise Refused(f"It did not end within {_MAX_NODES:,} nodes. Look for a loop with no exit.")
