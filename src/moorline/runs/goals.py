"""Goals: a plan of tasks, each a delegated run, gathered on one branch and merged as one."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import tomlkit

from moorline.base.errors import Broken, Refused
from moorline.base.files import write_atomically
from moorline.base.redaction import redact
from moorline.core.actors import agent_name
from moorline.runs.executors import run_agent
from moorline.runs.operations import RunOperations, checked_text, clean_up
from moorline.runs.plans import EXAMPLE, parse_plan, read_plan
from moorline.runs.process import Reporter
from moorline.runs.records import Goal, Report, Run, Task, first_line
from moorline.runs.settings import agent_named
from moorline.runs.store import RunStore
from moorline.runs.waves import Waves, task_run, with_task_states
from moorline.runs.worktrees import checkout_of, clean_checkout
from moorline.services import Services

PLAN_FILE = "moorline-plan.toml"
_MAX_JOBS = 64
_PLANNING = f"""\
# How to finish

Do not do the work. Read the code, split the goal into tasks for separate agents, and write the plan to
{PLAN_FILE} in this folder. Each task must pass the project's checks by itself. Tasks whose scopes do not
overlap run at the same time, so keep scopes narrow, and include each task's tests. The format:

{EXAMPLE}"""


class PlanDraft(NamedTuple):
    path: Path
    text: str
    tasks: Sequence[Task]


class Goals(RunOperations[Goal]):
    def __init__(self, services: Services) -> None:
        super().__init__(services, Goal)
        self._runs = RunStore(services.workspace, Run)

    def get(self, id: str) -> Goal:
        return with_task_states(super().get(id), self._runs)

    def plan(
        self, intent: str, *, agent: str, out: Path | None = None, report: Report | None = None
    ) -> PlanDraft:
        """Have an agent draft a plan, in a checkout that is then thrown away. No task is started."""
        self._require_delegator("plan a goal")
        intent = checked_text(intent, "intent")
        settings = self._core.settings
        planner = agent_named(settings, agent_name(agent))
        if out and out.exists():
            raise Refused(f"{out} exists. Name a new file, or remove it.")
        id = self._store.new_id()
        base, _branch = self._start_point()
        reporter = self._store.reporter(id, report)
        self._core.audit.record("goal plan", id, intent)
        problem = ""
        with clean_checkout(self._core.workspace, id, base) as checkout:
            with self._services.open_checkout(checkout.path, agent=planner.name) as project:
                brief = project.briefing.brief(intent, checks=settings.lookup("run.checks").value).text
            for _attempt in range(max(1, settings.get("run.attempts"))):
                reporter.say("stage", f"{planner.name} is drafting a plan.")
                sections = [f"# Goal\n\n{intent}", brief, _PLANNING, problem and f"# Fix this\n\n{problem}"]
                prompt = "\n\n".join(filter(None, sections))
                failure, _cost = run_agent(
                    planner, checkout.path, prompt, [], settings.get("run.timeout"), reporter
                )
                try:
                    text = None if failure else read_plan(checkout.path / PLAN_FILE)
                    if text is None:
                        raise Broken(failure.detail if failure else f"It wrote no {PLAN_FILE}.")
                    text = _with_defaults(redact(text), intent, planner.name)
                    tasks = parse_plan(text, PLAN_FILE).tasks
                except Refused as refusal:
                    problem = str(refusal)
                    reporter.say("check", f"FAILED {first_line(problem)}")
                    continue
                path = out or self._store.folder(id) / "plan.toml"
                write_atomically(path, text)
                return PlanDraft(path, text, tasks)
        raise Refused(
            f"{planner.name} drafted no usable plan. {first_line(problem)} Try again, or write one yourself."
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
        detach: bool = False,
        report: Report | None = None,
    ) -> Goal:
        """Start a goal from the text of a `plan`. An `agent` replaces those that the plan names."""
        self._require_delegator("start a goal", allow_test_changes, allow_policy_changes)
        intent, tasks = parse_plan(plan)
        tasks = [task._replace(agent=agent or task.agent) for task in tasks]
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
        goal = self._store.queue(goal)
        self._core.audit.record("goal start", id, intent)
        self._store.reporter(id, report).say("stage", f"Goal {id} starts from {base[:10]}.")
        return self._drive_or_detach(goal, detach, report)

    def resume(
        self,
        id: str,
        *,
        jobs: int | None = None,
        cluster: str | None = None,
        detach: bool = False,
        report: Report | None = None,
    ) -> Goal:
        """Continue after an interruption, and give the tasks that failed new attempts."""
        with self._store.claim(id) as goal:
            self._require_delegator("resume a goal", goal.allow_test_changes, goal.allow_policy_changes)
            self._require_open(goal, "resume")
            goal = self._store.queue(
                goal,
                jobs=_checked_jobs(goal.jobs if jobs is None else jobs),
                cluster=goal.cluster if cluster is None else redact(cluster.strip()),
            )
            self._core.audit.record("goal resume", goal.id)
        return self._drive_or_detach(goal, detach, report)

    def _drive(self, record: Goal, reporter: Reporter) -> None:
        Waves(self._services, record, reporter).drive()

    def merge(self, id: str, report: Report | None = None, *, commit: str | None = None) -> Goal:
        """Merge a goal whose tasks are all verified, in the same way as a run.

        Pass the `commit` that was reviewed. The merge is then refused if the goal has moved on from it.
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


def _with_defaults(text: str, intent: str, agent: str) -> str:
    """Validate an agent's plan, then set its intent to the user's own words and its default agent."""
    parse_plan(text, PLAN_FILE)
    document = tomlkit.parse(text)
    document.update(intent=intent, agent=agent)
    return tomlkit.dumps(document)
