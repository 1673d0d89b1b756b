"""Goals: a plan of tasks, each a delegated run, gathered on one branch and merged as one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import NamedTuple

from moorline.base.errors import NotFound, Refused
from moorline.base.files import write_atomically
from moorline.base.redaction import redact
from moorline.core.actors import agent_name
from moorline.runs.driver import to_verdict
from moorline.runs.operations import RunOperations, checked_text, clean_up
from moorline.runs.planning import draft_plan
from moorline.runs.plans import parse_plan, read_plan
from moorline.runs.process import Reporter
from moorline.runs.records import Goal, Report, Run, Task
from moorline.runs.settings import agent_named
from moorline.runs.store import RunStore
from moorline.runs.waves import STUCK, UNFINISHED, Waves, task_run, unfinished, with_task_states
from moorline.runs.worktrees import checkout_of
from moorline.services import Services

_MAX_JOBS = 64


class PlanDraft(NamedTuple):
    path: Path
    text: str
    tasks: Sequence[Task]


class Goals(RunOperations[Goal]):
    def __init__(self, services: Services, default_agent: Callable[[], str] = str) -> None:
        super().__init__(services, Goal, default_agent)
        self._runs = RunStore(services.workspace, Run)

    def get(self, id: str) -> Goal:
        goal = with_task_states(super().get(id), self._runs)
        if goal.state != "failed" or not goal.reason.startswith(UNFINISHED):
            return goal
        # A task may have been retried since the goal stopped.
        if any(task.state in (*STUCK, "interrupted") for task in goal.tasks):
            return goal._replace(reason=unfinished(goal))
        return goal._replace(state="interrupted", reason="No task is failing any more, so it can be resumed.")

    def states(self) -> dict[str, str]:
        stored = super().states()
        return {id: self.get(id).state if state == "failed" else state for id, state in stored.items()}

    def plan(
        self, intent: str, *, agent: str | None = None, out: Path | None = None, report: Report | None = None
    ) -> PlanDraft:
        """Have an agent draft a plan, in a checkout that is then thrown away. No task is started."""
        if out and out.exists():
            raise Refused(f"{out} exists. Name a new file, or remove it.")
        goal = self._to_plan(intent, self._chosen_agent(agent))
        text = draft_plan(self._services, goal, self._store.reporter(goal.id, report))
        path = out or self._plan_file(goal.id)
        write_atomically(path, text)
        return PlanDraft(path, text, parse_plan(text).tasks)

    def start_planning(self, intent: str, *, agent: str, allow_test_changes: bool = False) -> Goal:
        """Draft a plan in the background, as a goal without tasks that can be followed and cancelled.

        Once it is `planned`, read the plan with `planned` and pass its id to `start` as `replaces`.
        `allow_test_changes` is only noted, as the choice to offer when the plan is started.
        """
        goal = self._store.queue(self._to_plan(intent, agent), allow_test_changes=allow_test_changes)
        return self._drive_or_detach(goal, detach=True, report=None)

    def planned(self, id: str) -> PlanDraft:
        """Return the plan that `start_planning` drafted."""
        path = self._plan_file(self.get(id).id)
        text = read_plan(path)
        if text is None:
            raise NotFound(f"Goal {id} has no drafted plan.")
        return PlanDraft(path, text, parse_plan(text).tasks)

    def _plan_file(self, id: str) -> Path:
        return self._store.folder(id) / "plan.toml"

    def _to_plan(self, intent: str, agent: str) -> Goal:
        """Build, without saving it, a goal whose plan is still to be drafted."""
        self._require_delegator("plan a goal")
        intent = checked_text(intent, "intent")
        planner = agent_named(self._core.settings, agent_name(agent))
        id = self._store.new_id()
        base, target = self._start_point()
        self._core.audit.record("goal plan", id, intent)
        return Goal(
            id=id,
            state="queued",
            branch="",
            intent=intent,
            tasks=[],
            base=base,
            commit=base,
            target=target,
            jobs=1,
            planner=planner.name,
        )

    def start(
        self,
        plan: str,
        *,
        agent: str | None = None,
        jobs: int = 2,
        cluster: str = "",
        allow_test_changes: bool = False,
        allow_policy_changes: bool = False,
        replaces: str = "",
        detach: bool = False,
        report: Report | None = None,
    ) -> Goal:
        """Start a goal from the text of a `plan`. An `agent` replaces those that the plan names.

        `replaces` is the id of the `planned` goal that the text comes from, which is then removed.
        """
        self._require_delegator("start a goal", allow_test_changes, allow_policy_changes)
        intent, tasks = parse_plan(plan)
        tasks = [task._replace(agent=agent or task.agent or self.default_agent()) for task in tasks]
        for task in tasks:
            if not task.agent:
                raise Refused(
                    f"No agent is named for task {task.id}. Pass --agent, or set `agent` in the plan."
                )
        id = self._store.new_id()
        base, target = self._start_point()
        goal = Goal(
            id=id,
            state="queued",
            branch=f"moorline/{id}",
            intent=intent,
            tasks=tasks,
            base=base,
            commit=base,
            target=target,
            jobs=_checked_jobs(jobs),
            cluster=redact(cluster.strip()),
            allow_test_changes=allow_test_changes,
            allow_policy_changes=allow_policy_changes,
        )
        for task in tasks:
            task_run(self._core, goal, task)  # Refuse an invalid task now, not several waves later.
        with self._store.state.transaction():
            draft = self.get(replaces) if replaces else None
            if draft and draft.state != "planned":
                raise Refused(f"{draft.id} is {draft.state}, and is no plan that waits to be started.")
            goal = self._store.queue(goal)
            if draft:
                self._store.delete(draft.id)
        self._core.audit.record("goal start", id, intent)
        self._store.reporter(id, report).say("stage", f"Goal {id} starts from {base[:10]}.")
        return self._drive_or_detach(goal, detach, report)

    def resume(
        self,
        id: str,
        message: str = "",
        *,
        jobs: int | None = None,
        cluster: str | None = None,
        detach: bool = False,
        report: Report | None = None,
    ) -> Goal:
        """Continue after an interruption, and give the tasks that failed new attempts.

        A `message` is a follow-up: it becomes one more task, which runs after all the others.
        """
        with self._store.claim(id) as goal:
            self._require_delegator("resume a goal", goal.allow_test_changes, goal.allow_policy_changes)
            self._require_open(goal, "resume")
            if message.strip():
                goal = self._with_follow_up(goal, checked_text(message, "message"))
            goal = self._store.queue(
                goal,
                jobs=_checked_jobs(goal.jobs if jobs is None else jobs),
                cluster=goal.cluster if cluster is None else redact(cluster.strip()),
            )
            self._core.audit.record("goal resume", goal.id, message)
        return self._drive_or_detach(goal, detach, report)

    def _with_follow_up(self, goal: Goal, message: str) -> Goal:
        if goal.planner:
            raise Refused(f"{goal.id} has no tasks to follow up yet. Edit its plan instead.")
        earlier = [task.id for task in goal.tasks]
        id = next(name for number in count(1) if (name := f"follow-up-{number}") not in earlier)
        task = Task(id, message, after=earlier, agent=goal.tasks[-1].agent)
        task_run(self._core, goal, task)  # Refuse an invalid task before it is stored.
        return goal._replace(tasks=[*goal.tasks, task])

    def _drive(self, record: Goal, reporter: Reporter) -> None:
        def save_plan(goal: Goal) -> str:
            write_atomically(self._plan_file(goal.id), draft_plan(self._services, goal, reporter))
            return ""

        if record.planner:
            to_verdict(self._services, self._store, record, reporter, save_plan, success="planned")
        else:
            Waves(self._services, record, reporter).drive()

    def merge(
        self, id: str, report: Report | None = None, *, commit: str | None = None, into: str | None = None
    ) -> Goal:
        """Merge a goal whose tasks are all verified, in the same way as a run.

        Pass the `commit` that was reviewed. The merge is then refused if the goal has moved on from it.
        Likewise, `into` names the branch that must be the current one.
        """
        self._require_owner("merge a goal")
        with self._store.claim(id) as goal:
            self._require_commit(goal, commit)
            merge = f"`moorline goal merge {goal.id}`"
            goal = self._land(
                goal,
                self._runs_of(goal),
                report,
                conflict_hint=f"Run `git merge {goal.branch}` here, resolve any conflict, `git add` and `git commit`. "
                f"Then {merge} checks the result and confirms its drafts.",
                failure_hint=f"Commit a fix to your branch, then `moorline goal resume {goal.id}` and {merge}.",
                into=into,
            )
            if goal.state == "merged":
                for run in self._runs_of(goal):
                    self._runs.save(run, state="merged")
        return with_task_states(goal, self._runs)

    def discard(self, id: str) -> Goal:
        """Remove the goal's worktrees and branches. `kept` names the refs that still hold its work."""
        self._require_owner("discard a goal")
        with self._store.claim(id) as goal, ExitStack() as claims:
            self._require_open(goal, "discard")
            if goal.planner:
                checkout_of(self._core.workspace, goal.id).delete()
                self._core.audit.record("goal discarded", goal.id)
                return self._store.save(goal, state="discarded")
            self._git.require_unused(goal.branch)
            kept = [self._git.keep(goal.id, self._git.tip(goal.branch) or goal.commit)]
            for run in [claims.enter_context(self._runs.claim(run.id)) for run in self._runs_of(goal)]:
                saved = clean_up(self._core.workspace, run, keep_branch=False)
                kept += self._runs.save(run, state="discarded", kept=saved).kept
            checkout_of(self._core.workspace, goal.id).delete()
            self._git.delete_branch(goal.branch)
            self._core.audit.record("goal discarded", goal.id)
            self._store.save(goal, state="discarded", kept=kept)
        return self.get(goal.id)

    def _runs_of(self, goal: Goal) -> Sequence[Run]:
        return [self._runs.get(task.run) for task in with_task_states(goal, self._runs).tasks if task.run]


def _checked_jobs(jobs: int) -> int:
    if not 1 <= jobs <= _MAX_JOBS:
        raise Refused(f"A goal runs 1 to {_MAX_JOBS} tasks at once, not {jobs}. Change --jobs.")
    return jobs
