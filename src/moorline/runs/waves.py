"""Runs a goal's tasks in waves, and gathers the verified ones on its integration branch."""

import threading
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter

from moorline.base.errors import Refused
from moorline.core.core import Core
from moorline.runs.driver import Driver, to_verdict
from moorline.runs.merging import Combined, MergeConflict, combine
from moorline.runs.operations import clean_up
from moorline.runs.plans import next_wave
from moorline.runs.process import Reporter
from moorline.runs.quiet_git import QuietGit
from moorline.runs.records import CheckResult, Goal, Run, RunEvent, Task, reason_from
from moorline.runs.runs import new_run, reopened
from moorline.runs.settings import run_settings_at
from moorline.runs.store import RunStore
from moorline.runs.verification import requirements_for, size_of
from moorline.services import Services

_INTEGRATION = "integration"
UNFINISHED = "Unfinished tasks: "
STUCK = ("failed", "cancelled", "discarded", "blocked")


def run_id(goal: Goal, task: Task) -> str:
    return f"{goal.id}-{task.id}"


def with_task_states(goal: Goal, runs: RunStore[Run]) -> Goal:
    """Fill in each task's state from its run, so that the two cannot disagree after a crash."""
    tasks = {}
    for task in goal.tasks:
        if runs.stored(run_id(goal, task)):
            run = runs.get(run_id(goal, task))
            task = task._replace(state=run.state, run=run.id, reason=run.reason)
        tasks[task.id] = task
    # Dependencies come first, so that a blocked task blocks those that need it in turn.
    for id in TopologicalSorter({task.id: task.after for task in goal.tasks}).static_order():
        stuck = [needed for needed in tasks[id].after if tasks[needed].state in STUCK]
        if stuck and tasks[id].state == "waiting":
            tasks[id] = tasks[id]._replace(state="blocked", reason=f"It needs {', '.join(stuck)}.")
    return goal._replace(tasks=list(tasks.values()))


def unfinished(goal: Goal) -> str:
    """Name the tasks that are not on the goal's branch yet. The result is empty if all are."""
    left = [f"{task.id} ({task.state})" for task in goal.tasks if task.state != "integrated"]
    return f"{UNFINISHED}{', '.join(left)}." if left else ""


class Waves:
    """Runs the tasks of one goal. The caller must hold the goal's claim."""

    def __init__(self, services: Services, goal: Goal, reporter: Reporter) -> None:
        self._services = services
        self._goal = goal
        self._halt = threading.Event()
        self._reporter = Reporter(reporter.say, lambda: self._halt.is_set() or reporter.stopped())
        self._goals = RunStore(services.workspace, Goal)
        self._runs = RunStore(services.workspace, Run)
        self._git = QuietGit(services.workspace.root)

    def drive(self) -> Goal:
        return to_verdict(self._services, self._goals, self._goal, self._reporter, self._work)

    def _work(self, goal: Goal) -> str:
        # Any failed checks come from a refused merge, and say nothing about the goal's own commit.
        self._goal = self._goals.save(goal, checks=[check for check in goal.checks if check.ok])
        self._move_branch()
        self._waves()
        return unfinished(with_task_states(self._goal, self._runs))

    def _waves(self) -> None:
        tried: set[str] = set()
        while True:
            self._reporter.raise_if_stopped()
            tasks = with_task_states(self._goal, self._runs).tasks
            done = {task.id for task in tasks if task.state == "integrated"}
            left = [
                task for task in tasks if task.id not in tried and task.state not in ("discarded", "merged")
            ]
            for task in left:
                # A branch is the last thing removed, so one that is left means that cleaning up was killed.
                if task.id in done and self._git.tip(self._runs.get(task.run).branch):
                    self._clean_up(task.run)
            tried |= done
            ready = [task for task in left if task.id not in done and done.issuperset(task.after)]
            if not ready:
                return
            # Work that is under way goes first: a new task with the same scope must start from it.
            ready.sort(key=lambda task: not task.run)
            wave = next_wave(ready, self._git.paths("ls-tree", "-r", "--name-only", self._goal.commit))
            self._reporter.say("stage", f"Starting a wave: {', '.join(task.id for task in wave)}.")
            tried |= {task.id for task in wave}
            self._run_wave(wave)

    def _run_wave(self, wave: list[Task]) -> None:
        with ThreadPoolExecutor(self._goal.jobs) as pool:
            try:
                pending = {pool.submit(self._run, task, self._goal) for task in wave}
                while pending:
                    # On Windows, Ctrl-C does not interrupt a wait that has no limit.
                    done, pending = wait(pending, 0.5, FIRST_COMPLETED)
                    for run in (future.result() for future in done):
                        if run.state == "verified":
                            self._integrate(run.id)
            except BaseException:
                self._halt.set()
                raise

    def _run(self, task: Task, goal: Goal) -> Run:
        """Drive one task. This runs in its own thread, so it opens its own services."""
        self._reporter.raise_if_stopped()

        def report(event: RunEvent) -> None:
            if event.kind in ("stage", "verdict") or event.text.startswith("FAILED"):
                self._reporter.say(event.kind, f"{task.id}: {event.text}")

        with self._services.open_checkout(
            self._services.workspace.root, agent=self._services.actor.agent
        ) as services:
            runs, id = RunStore(services.workspace, Run), run_id(goal, task)
            if not task.run:
                runs.save(task_run(services.core, goal, task)._replace(base=goal.commit, commit=goal.commit))
            with runs.claim(id) as run:
                if run.state in ("verified", "discarded"):
                    return run
                if task.run:
                    run = reopened(services.workspace, run, goal.commit)
                own = runs.reporter(id, report)
                reporter = Reporter(own.say, lambda: own.stopped() or self._reporter.stopped())
                return Driver(services, reporter).drive(runs.queue(run, cluster=goal.cluster))

    def _integrate(self, id: str) -> None:
        goal = self._goal
        with self._runs.claim(id) as run:
            if run.state != "verified":
                return
            result = self._combined(run)
            failed = reason_from(result.checks)
            if failed:
                reason = f"It fails together with the goal's other work. {failed}"
                self._reporter.say("verdict", f"{id}: {reason}")
                self._runs.save(run, state="failed", checks=result.checks, reason=reason)
                return
            checks = self._checks_of_whole_goal(result, run)
            # The record is saved before the branch moves, so a crash never integrates a task twice.
            with self._runs.state.transaction():
                self._runs.hand_over(run.id, goal.id)
                self._runs.save(run, state="integrated")
                self._goal = self._goals.save(goal, commit=result.commit, checks=checks)
            self._move_branch()
        self._reporter.say("stage", f"{id} is on {goal.branch}.")
        self._clean_up(id)

    def _combined(self, run: Run) -> Combined:
        if run.base == self._goal.commit:
            return Combined(run.commit, list(run.checks))
        requirements = requirements_for(run_settings_at(self._services.core, self._goal.base), [run])
        reporter = self._runs.reporter(run.id)._replace(stopped=self._reporter.stopped)
        try:
            return combine(self._services, run, self._goal.commit, requirements, reporter, confirm=False)
        except MergeConflict as conflict:
            return Combined("", [CheckResult(_INTEGRATION, False, str(conflict))])

    def _checks_of_whole_goal(self, result: Combined, run: Run) -> list[CheckResult]:
        """Restate the checks of the last task for the whole goal.

        The commands ran on all the work so far, but the other checks describe only the last task.
        """
        goal = self._goal
        requirements = requirements_for(
            run_settings_at(self._services.core, goal.base), [run] * len(goal.tasks)
        )
        size = size_of(self._services, goal.base, result.commit, requirements)
        earlier = {check.name: check.detail for check in goal.checks}

        def detail(check: CheckResult) -> str:
            if check.name == size.name:
                return size.detail
            return "\n".join(filter(None, [earlier.get(check.name), check.detail]))

        return [check._replace(detail=detail(check)) for check in result.checks]

    def _clean_up(self, id: str) -> None:
        with self._runs.claim(id) as run:
            self._runs.save(run, kept=clean_up(self._services.workspace, run, keep_branch=False))

    def _move_branch(self) -> None:
        goal = self._goal
        tip = self._git.tip(goal.branch)
        if tip and not self._git.contains(goal.commit, tip):
            raise Refused(
                f"{goal.branch} has commits that Moorline did not verify. Keep them on another branch, "
                f"then run `git branch -f {goal.branch} {goal.commit[:10]}`."
            )
        if tip != goal.commit:
            self._git.require_unused(goal.branch)
            self._git.set_branch(goal.branch, goal.commit)


def task_run(core: Core, goal: Goal, task: Task) -> Run:
    """Build the run for a task, starting from the goal's base."""
    context = "" if task.intent == goal.intent else f"\n\nThis is one task of a goal: {goal.intent}"
    run = new_run(
        core,
        run_id(goal, task),
        task.intent + context,
        agent=task.agent,
        allow=task.scope,
        base=goal.base,
        cluster=goal.cluster,
    )
    return run._replace(
        goal=goal.id,
        target=goal.branch,
        allow_test_changes=goal.allow_test_changes,
        allow_policy_changes=goal.allow_policy_changes,
    )
