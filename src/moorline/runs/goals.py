"""Goals: a plan of tasks, each a delegated run, gathered on one branch and merged as one."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from moorline.base.errors import Broken, Refused
from moorline.base.files import read_text, write_atomically
from moorline.base.redaction import redact
from moorline.core.actors import agent_name
from moorline.runs.executors import run_agent
from moorline.runs.operations import RunOperations, checked_text, clean_up
from moorline.runs.parts import Opener, Parts
from moorline.runs.plans import EXAMPLE, parse_plan
from moorline.runs.process import Reporter
from moorline.runs.records import Goal, Report, Run, Task, first_line
from moorline.runs.settings import agent_named
from moorline.runs.store import RunStore
from moorline.runs.waves import Waves, task_run, with_task_states
from moorline.runs.worktrees import checkout_of, clean_checkout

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
    def __init__(self, parts: Parts, opener: Opener) -> None:
        super().__init__(parts, opener, Goal)
        self._runs = RunStore(parts.workspace, Run)

    def get(self, id: str) -> Goal:
        return with_task_states(super().get(id), self._runs)

    def plan(
        self, intent: str, *, agent: str, out: Path | None = None, report: Report | None = None
    ) -> PlanDraft:
        """Have an agent draft a plan, in a checkout that is then thrown away. Nothing is started."""
        self._require_delegator("plan a goal")
        intent, settings = checked_text(intent, "intent"), self._parts.settings
        planner = agent_named(settings, agent_name(agent))
        if out and out.exists():
            raise Refused(f"{out} exists. Name a new file, or remove it.")
        id, (base, _) = self._ledger.new_id(), self._start_point()
        watch = self._ledger.watch(id, report)
        self._parts.audit.record("goal plan", id, intent)
        problem = ""
        with clean_checkout(self._parts.workspace, id, base) as checkout:
            with self._opener(checkout.path, agent=planner.name) as project:
                brief = project.briefing.brief(intent, checks=settings.lookup("run.checks").value).text
            for _attempt in range(max(1, settings.get("run.attempts"))):
                watch.say("stage", f"{planner.name} is drafting a plan.")
                sections = [f"# Goal\n\n{intent}", brief, _PLANNING, problem and f"# Mend this\n\n{problem}"]
                prompt = "\n\n".join(filter(None, sections))
                failure, _cost = run_agent(
                    planner, checkout.path, prompt, [], settings.get("run.timeout"), watch
                )
                try:
                    if failure or (text := read_text(checkout.path / PLAN_FILE)) is None:
                        raise Broken(failure.detail if failure else f"It wrote no {PLAN_FILE}.")
                    text = _with_defaults(redact(text), intent, planner.name)
                    tasks = parse_plan(text, PLAN_FILE).tasks
                except Refused as refusal:
                    watch.say("check", f"FAILED {first_line(problem := str(refusal))}")
                    continue
                write_atomically(path := out or self._ledger.folder(id) / "plan.toml", text)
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
        """`plan` is the plan's text. `agent` does every task, in place of those that the plan names."""
        self._require_delegator("start a goal", allow_test_changes, allow_policy_changes)
        intent, tasks = parse_plan(plan)
        tasks = [task._replace(agent=agent or task.agent) for task in tasks]
        if idle := [task.id for task in tasks if not task.agent]:
            raise Refused(f"No agent is named for task {idle[0]}. Pass --agent, or set `agent` in the plan.")
        id, (base, target) = self._ledger.new_id(), self._start_point()
        goal = Goal(
            id, "queued", f"moorline/{id}", intent, tasks, base, base, target, _checked_jobs(jobs)
        )._replace(
            cluster=redact(cluster.strip()),
            allow_test_changes=allow_test_changes,
            allow_policy_changes=allow_policy_changes,
        )
        for task in tasks:
            task_run(self._parts, goal, task)  # It refuses now what would be refused waves later.
        goal = self._ledger.queue(goal)
        self._parts.audit.record("goal start", id, intent)
        self._ledger.watch(id, report).say("stage", f"Goal {id} starts from {base[:10]}.")
        return self._go(goal, detach, report)

    def resume(
        self,
        id: str,
        *,
        jobs: int | None = None,
        cluster: str | None = None,
        detach: bool = False,
        report: Report | None = None,
    ) -> Goal:
        """Go on after an interruption, and give the tasks that failed new attempts."""
        with self._ledger.claim(id) as goal:
            self._require_delegator("resume a goal", goal.allow_test_changes, goal.allow_policy_changes)
            self._require_open(goal, "resume")
            goal = self._ledger.queue(
                goal,
                jobs=_checked_jobs(goal.jobs if jobs is None else jobs),
                cluster=goal.cluster if cluster is None else redact(cluster.strip()),
            )
            self._parts.audit.record("goal resume", goal.id)
        return self._go(goal, detach, report)

    def _drive(self, record: Goal, watch: Reporter) -> None:
        Waves(self._parts, self._opener, record, watch).drive()

    def merge(self, id: str, report: Report | None = None) -> Goal:
        """Merge a goal whose tasks are all verified, as a run is merged."""
        self._require_owner("merge a goal")
        with self._ledger.claim(id) as goal:
            merge = f"`moorline goal merge {goal.id}`"
            goal = self._land(
                goal,
                self._runs_of(goal),
                report,
                if_apart=f"Run `git merge {goal.branch}` here, resolve any conflict, `git add` and `git commit`. "
                f"Then {merge} checks the result and confirms its drafts.",
                if_failing=f"Commit a fix to your branch, then `moorline goal resume {goal.id}` and {merge}.",
            )
            for run in self._runs_of(goal) if goal.state == "merged" else ():
                self._runs.save(run, state="merged")
        return with_task_states(goal, self._runs)

    def discard(self, id: str) -> Goal:
        """Remove the goal's worktrees and branches. `kept` names the refs that still hold its work."""
        self._require_owner("discard a goal")
        with self._ledger.claim(id) as goal, ExitStack() as claims:
            self._require_open(goal, "discard")
            self._git.require_unused(goal.branch)
            kept = [self._git.keep(goal.id, self._git.tip(goal.branch) or goal.commit)]
            for run in [claims.enter_context(self._runs.claim(run.id)) for run in self._runs_of(goal)]:
                saved = clean_up(self._parts, run, keep_branch=False)
                kept += self._runs.save(run, state="discarded", kept=saved).kept
            checkout_of(self._parts.workspace, goal.id).delete()
            self._git.delete_branch(goal.branch)
            self._parts.audit.record("goal discarded", goal.id)
            self._ledger.save(goal, state="discarded", kept=kept)
        return self.get(goal.id)

    def _runs_of(self, goal: Goal) -> Sequence[Run]:
        return [self._runs.get(task.run) for task in with_task_states(goal, self._runs).tasks if task.run]


def _checked_jobs(jobs: int) -> int:
    if not 1 <= jobs <= _MAX_JOBS:
        raise Refused(f"A goal runs 1 to {_MAX_JOBS} tasks at once, not {jobs}. Change --jobs.")
    return jobs


def _with_defaults(text: str, intent: str, agent: str) -> str:
    """The agent's plan, checked, with the user's own words for the goal and an agent for its tasks."""
    import tomlkit

    parse_plan(text, PLAN_FILE)
    document = tomlkit.parse(text)
    document.update(intent=intent, agent=agent)
    return tomlkit.dumps(document)
