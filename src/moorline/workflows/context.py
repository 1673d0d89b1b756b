"""The object that a workflow's nodes receive as `ctx.deps`."""

from collections.abc import Callable
from typing import NamedTuple

from moorline.base.errors import Refused
from moorline.services import Services


class Step(NamedTuple):
    status: str  # note, done, planned or refused
    text: str


class WorkflowContext:
    def __init__(self, project: Services, dry_run: bool) -> None:
        self.project = project
        self.dry_run = dry_run
        self.steps: list[Step] = []

    def note(self, text: str) -> None:
        self.steps.append(Step("note", text))

    def change(self, text: str, action: Callable[[], object]) -> None:
        """Call `action`, or in a dry run only list `text`. A refusal is listed, and the workflow continues."""
        try:
            if not self.dry_run:
                action()
        except Refused as refusal:
            self.steps.append(Step("refused", f"{text}: {refusal}"))
        else:
            self.steps.append(Step("planned" if self.dry_run else "done", text))
