"""What a workflow's nodes are given, as `ctx.deps`."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from moorline.base.errors import Refused
from moorline.core.actors import Actor
from moorline.core.audit import Audit
from moorline.core.plugins import Plugins
from moorline.core.settings import Settings
from moorline.core.workspace import Workspace
from moorline.memory.memories import Memories


class Parts(Protocol):
    workspace: Workspace
    settings: Settings
    actor: Actor
    audit: Audit
    plugins: Plugins
    memory: Memories


class Step(NamedTuple):
    status: str  # note, done, planned or refused
    text: str


class WorkflowContext:
    def __init__(self, project: Parts, dry_run: bool) -> None:
        self.project = project
        self.dry_run = dry_run
        self.steps: list[Step] = []

    def note(self, text: str) -> None:
        self.steps.append(Step("note", text))

    def change(self, text: str, action: Callable[[], object]) -> None:
        """Make a change, which a dry run only lists. One that is refused is listed, and the workflow goes on."""
        try:
            if not self.dry_run:
                action()
        except Refused as refusal:
            self.steps.append(Step("refused", f"{text}: {refusal}"))
        else:
            self.steps.append(Step("planned" if self.dry_run else "done", text))
