"""The records of runs and goals, as callers see them and as they are stored."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

State = Literal[
    "queued",
    "running",
    "planned",
    "verified",
    "failed",
    "cancelled",
    "interrupted",
    "integrated",
    "merged",
    "discarded",
]
ACTIVE = ("queued", "running")
CLOSED = ("integrated", "merged", "discarded")
# The jobs of runs that work on memory alone, and what such a run can do to a memory.
REVERIFY, LEARN = "reverify", "learn"
KEPT, CORRECTED, RETIRED, SAVED = "kept", "corrected", "retired", "saved"


class MemoryAnswer(NamedTuple):
    id: str  # The memory's short id.
    outcome: str  # kept, corrected, retired or saved
    reason: str  # For a new memory, its title.


class CheckResult(NamedTuple):
    name: str
    ok: bool
    detail: str = ""  # The first line sums it up; the rest is evidence.

    @property
    def headline(self) -> str:
        summary = first_line(self.detail)
        outcome = "ok    " if self.ok else "FAILED"
        return f"{outcome} {self.name}: {summary}" if summary else f"{outcome} {self.name}"


class RunEvent(NamedTuple):
    at: str
    kind: str  # stage, agent, output, check, note or verdict
    text: str


class RunLog(NamedTuple):
    events: list[RunEvent]
    offset: int  # Pass this back to read the next page.
    active: bool


class Run(NamedTuple):
    id: str
    state: State
    branch: str
    intent: str
    agent: str
    base: str
    commit: str  # The commit that the checks and the verdict apply to.
    target: str  # The branch that it started from or, once it is merged, the one that it went into.
    settings_from: str  # The commit whose settings it is verified with.
    worktree: str
    attempts: int
    timeout: str
    checks: Sequence[CheckResult] = ()
    allow: Sequence[str] = ()
    allow_test_changes: bool = False
    allow_policy_changes: bool = False
    attempt: int = 0
    stage: Literal["working", "verifying"] = "working"  # The step to resume after an interruption.
    reason: str = ""
    cost: float | None = None  # In US dollars, where the client reports it.
    messages: Sequence[str] = ()
    goal: str = ""
    cluster: str = ""
    kept: Sequence[str] = ()  # Refs and folders that hold its work after its worktree is gone.
    created: str = ""
    updated: str = ""
    # The rest is for runs that work on memory alone.
    job: str = ""  # reverify or learn
    subjects: Sequence[str] = ()  # The short ids of the memories to settle, or the files to study.
    pending: Sequence[str] = ()  # The subjects that the agent has yet to go through.
    answers: Sequence[MemoryAnswer] = ()
    checkpoint: str = ""  # The commit of the last batch that passed the checks.
    max_drafts: int = 0


class Task(NamedTuple):
    id: str
    intent: str
    after: Sequence[str] = ()
    scope: Sequence[str] = ()
    agent: str = ""
    state: State | Literal["waiting", "blocked"] = "waiting"  # Waiting and blocked tasks have no run yet.
    run: str = ""
    reason: str = ""


class Goal(NamedTuple):
    id: str
    state: State
    branch: str
    intent: str
    tasks: Sequence[Task]
    base: str
    commit: str
    target: str
    jobs: int
    checks: Sequence[CheckResult] = ()
    allow_test_changes: bool = False
    allow_policy_changes: bool = False
    reason: str = ""
    cluster: str = ""
    kept: Sequence[str] = ()
    created: str = ""
    updated: str = ""
    planner: str = (
        ""  # The agent that drafts the plan. Such a goal has no tasks: starting its plan replaces it.
    )


Report = Callable[[RunEvent], None]


def reason_from(checks: Iterable[CheckResult]) -> str:
    """Summarize the failed checks in one line. The result is empty if all passed."""
    return " ".join(f"{check.name}: {first_line(check.detail)}" for check in checks if not check.ok)


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0].strip()
