"""Runs a goal's tasks in waves, and gathers the verified ones on its integration branch."""

import threading
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

from moorline.base.errors import Refused
from moorline.runs.driver import Driver, to_verdict
from moorline.runs.merging import Combined, Conflict, combine
from moorline.runs.operations import clean_up
from moorline.runs.parts import Opener, Parts
from moorline.runs.plans import next_wave
from moorline.runs.process import Reporter
from moorline.runs.quiet_git import QuietGit
from moorline.runs.records import CheckResult, Goal, Run, RunEvent, Task, reason_from
from moorline.runs.runs import new_run, reopened
from moorline.runs.settings import terms_at
from moorline.runs.store import RunStore
from moorline.runs.verification import size_of, standard_for

_INTEGRATION = "integration"


def run_id(goal: Goal, task: Task) -> str:
    return f"{goal.id}-{task.id}"


def with_task_states(goal: Goal, runs: RunStore[Run]) -> Goal:
    """A task's state is that of its run, so the two cannot disagree after a crash."""
    tasks = {}
    for task in goal.tasks:
        if runs.stored(run_id(goal, task)):
            run = runs.get(run_id(goal, task))
            task = task._replace(state=run.state, run=run.id, reason=run.reason)
        tasks[task.id] = task
    for _ in goal.tasks:  # A block passes one step down the dependencies in each round.
        for task in [task for task in tasks.values() if task.state == "waiting"]:
            if stuck := [
                id for id in task.after if tasks[id].state in ("failed", "cancelled", "discarded", "blocked")
            ]:
                tasks[task.id] = task._replace(state="blocked", reason=f"It needs {', '.join(stuck)}.")
    return goal._replace(tasks=list(tasks.values()))


class Waves:
    """The caller holds the goal's claim."""

    def __init__(self, parts: Parts, opener: Opener, goal: Goal, watch: Reporter) -> None:
        self._parts = parts
        self._opener = opener
        self._goal = goal
        self._halt = threading.Event()
        self._watch = Reporter(watch.say, lambda: self._halt.is_set() or watch.stopped())
        self._goals = RunStore(parts.workspace, Goal)
        self._runs = RunStore(parts.workspace, Run)
        self._git = QuietGit(parts.workspace.root)

    def drive(self) -> Goal:
        return to_verdict(self._parts, self._goals, self._goal, self._watch, self._work)

    def _work(self, goal: Goal) -> str:
        # Failures are those of a merge that was refused, and say nothing of the goal's own commit.
        self._goal = self._goals.save(goal, checks=[check for check in goal.checks if check.ok])
        self._move_branch()
        self._waves()
        left = [task for task in with_task_states(self._goal, self._runs).tasks if task.state != "integrated"]
        return f"Unfinished tasks: {', '.join(f'{task.id} ({task.state})' for task in left)}." if left else ""

    def _waves(self) -> None:
        tried: set[str] = set()
        while True:
            self._watch.go_on()
            tasks = with_task_states(self._goal, self._runs).tasks
            done = {task.id for task in tasks if task.state == "integrated"}
            left = [
                task for task in tasks if task.id not in tried and task.state not in ("discarded", "merged")
            ]
            for task in left:
                # A branch is the last thing removed, so one that is left means that tidying up was killed.
                if task.id in done and self._git.tip(self._runs.get(task.run).branch):
                    self._tidy(task.run)
            tried |= done
            if not (ready := [task for task in left if task.id not in done and done.issuperset(task.after)]):
                return
            # Work that is under way goes first: a new task with the same scope must start from it.
            ready.sort(key=lambda task: not task.run)
            wave = next_wave(ready, self._git.paths("ls-tree", "-r", "--name-only", self._goal.commit))
            self._watch.say("stage", f"Starting a wave: {', '.join(task.id for task in wave)}.")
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
        """In a thread of its own, and so with a project of its own."""
        self._watch.go_on()

        def report(event: RunEvent) -> None:
            if event.kind in ("stage", "verdict") or event.text.startswith("FAILED"):
                self._watch.say(event.kind, f"{task.id}: {event.text}")

        with self._opener(self._parts.workspace.root, agent=self._parts.actor.agent) as parts:
            runs, id = RunStore(parts.workspace, Run), run_id(goal, task)
            if not task.run:
                runs.save(task_run(parts, goal, task)._replace(base=goal.commit, commit=goal.commit))
            with runs.claim(id) as run:
                if run.state in ("verified", "discarded"):
                    return run
                if task.run:
                    run = reopened(parts, run, goal.commit)
                own = runs.watch(id, report)
                watch = Reporter(own.say, lambda: own.stopped() or self._watch.stopped())
                return Driver(parts, self._opener, watch).drive(runs.queue(run, cluster=goal.cluster))

    def _integrate(self, id: str) -> None:
        goal = self._goal
        with self._runs.claim(id) as run:
            if run.state != "verified":
                return
            result = self._combined(run)
            if failed := reason_from(result.checks):
                reason = f"It fails together with the goal's other work. {failed}"
                self._watch.say("verdict", f"{id}: {reason}")
                self._runs.save(run, state="failed", checks=result.checks, reason=reason)
                return
            checks = self._of_whole_goal(result, run)
            # The record is the truth, and the branch follows it: so a crash never integrates a task twice.
            with self._runs.state.transaction():
                self._runs.hand_over(run.id, goal.id)
                self._runs.save(run, state="integrated")
                self._goal = self._goals.save(goal, commit=result.commit, checks=checks)
            self._move_branch()
        self._watch.say("stage", f"{id} is on {goal.branch}.")
        self._tidy(id)

    def _combined(self, run: Run) -> Combined:
        if run.base == self._goal.commit:
            return Combined(run.commit, list(run.checks))
        standard = standard_for(terms_at(self._parts, self._goal.base), [run])
        watch = self._runs.watch(run.id)._replace(stopped=self._watch.stopped)
        try:
            return combine(self._parts, self._opener, run, self._goal.commit, standard, watch, confirm=False)
        except Conflict as conflict:
            return Combined("", [CheckResult(_INTEGRATION, False, str(conflict))])

    def _of_whole_goal(self, result: Combined, run: Run) -> list[CheckResult]:
        """The commands ran on all the work so far, but the other checks spoke of the last task alone."""
        goal = self._goal
        standard = standard_for(terms_at(self._parts, goal.base), [run] * len(goal.tasks))
        size = size_of(self._parts, goal.base, result.commit, standard)
        earlier = {check.name: check.detail for check in goal.checks}

        def detail(check: CheckResult) -> str:
            if check.name == size.name:
                return size.detail
            return "\n".join(filter(None, [earlier.get(check.name), check.detail]))

        return [check._replace(detail=detail(check)) for check in result.checks]

    def _tidy(self, id: str) -> None:
        with self._runs.claim(id) as run:
            self._runs.save(run, kept=clean_up(self._parts, run, keep_branch=False))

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


def task_run(parts: Parts, goal: Goal, task: Task) -> Run:
    """The run that a task would start as from the goal's base."""
    context = "" if task.intent == goal.intent else f"\n\nThis is one task of a goal: {goal.intent}"
    run = new_run(
        parts, run_id(goal, task), task.intent + context, task.agent, task.scope, goal.base, goal.cluster
    )
    return run._replace(
        goal=goal.id,
        target=goal.branch,
        allow_test_changes=goal.allow_test_changes,
        allow_policy_changes=goal.allow_policy_changes,
    )
