"""Takes a run from its current step to a verdict, saving its record after each step."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

from moorline.base.errors import Refused, explain
from moorline.base.redaction import redact
from moorline.runs.cluster import connect
from moorline.runs.executors import AGENT, HISTORY, AttemptJob, Executor, save_work, worktree_of
from moorline.runs.process import Reporter, Stopped
from moorline.runs.records import CheckResult, Goal, Run, State, reason_from
from moorline.runs.settings import RunSettings, agent_named, run_settings_at
from moorline.runs.store import Record, RunStore
from moorline.runs.verification import NO_COMMANDS, SETUP, UNVERIFIABLE, requirements_for
from moorline.services import Services

_HOW_TO_FINISH = """\
# How to finish

Work in this folder, on this branch. Moorline commits what you leave here and verifies it on a clean checkout;
your own report counts for nothing.
{limits}
If your change makes a memory stale, fix it with Moorline's `verify`. Save what the next agent should know
with `remember`."""


def to_verdict(
    services: Services,
    store: RunStore[Record],
    record: Record,
    reporter: Reporter,
    work: Callable[[Record], str],
    success: State = "verified",
) -> Record:
    """Call `work`, and record how the run or goal ends.

    `work` saves its own progress. It returns the reason for a failure, or an empty string.
    """

    def conclude(state: State, reason: str) -> Record:
        latest = store.stored(record.id) or record
        reporter.say("verdict", f"{state.title()} at {latest.commit[:10]}. {reason}".strip())
        services.audit.record(f"{store.noun} {state}", record.id, f"{latest.commit} {reason}")
        return store.save(latest, state=state, reason=reason)

    try:
        running = store.save(record, state="running")
        if isinstance(record, Goal) or not record.goal:
            # Each worktree's index starts as a copy of this one, so bring it up to date once, here.
            services.memory.raw.scan()
            services.memory.embed_backlog(0)
            services.reuse.embed_backlog(0)
        reason = work(running)
    except Stopped:
        return conclude("cancelled", "")
    except KeyboardInterrupt:
        conclude("cancelled", "")
        again = "runs retry" if isinstance(record, Run) else "goal resume"
        reporter.say("note", f"Its work is kept. Continue: moorline {again} {record.id}")
        raise
    except Exception as error:
        message = explain(error)
        if message is None:
            raise
        reason = redact(message)
    return conclude("failed" if reason else success, reason)


class Driver:
    """Runs the attempts of one run. The caller must hold the run's claim."""

    def __init__(self, services: Services, reporter: Reporter) -> None:
        self._services = services
        self._reporter = reporter
        self._store = RunStore(services.workspace, Run)

    def drive(self, run: Run) -> Run:
        # Checks that passed say nothing about the commits to come. Those that failed go into the next prompt.
        run = run._replace(checks=[check for check in run.checks if not check.ok])
        return to_verdict(self._services, self._store, run, self._reporter, self._work)

    def _work(self, run: Run) -> str:
        try:
            with self._executor(run) as executor:
                return self._attempts(run, executor)
        except BaseException:
            run = self._store.stored(run.id) or run
            tree = worktree_of(self._services.workspace, run)
            # If saving fails too, the files are still in the worktree, so report the first error.
            with suppress(Refused, OSError):
                if tree.is_prepared:
                    self._store.save(run, commit=save_work(tree, run))
            raise

    def _executor(self, run: Run) -> AbstractContextManager[Executor]:
        if not run.cluster:
            return nullcontext(Executor(self._services))
        return connect(run.cluster, self._services)

    def _attempts(self, run: Run, executor: Executor) -> str:
        """Alternate between the agent and the checks. Return why the last attempt failed, if it did."""
        run_settings = run_settings_at(self._services.core, run.settings_from)
        requirements = requirements_for(run_settings, [run])
        agent = agent_named(self._services.settings, run.agent, here=not run.cluster)
        tree = worktree_of(self._services.workspace, run)
        tree.open(run.commit)
        run = self._store.save(run, worktree=str(tree.path))  # It differs if the repository was copied.
        if not run_settings.checks:
            self._reporter.say("note", UNVERIFIABLE)
        if run.attempt or run.messages or tree.is_prepared:
            run = self._store.save(run, commit=save_work(tree, run))
        while True:
            self._reporter.raise_if_stopped()
            failure = None
            if run.stage == "working":
                self._reporter.say(
                    "stage", f"Attempt {run.attempt + 1} of {run.attempts}: {run.agent} is working."
                )
                worked = executor.work(
                    AttemptJob(run, agent, requirements, self._prompt(run, run_settings)), self._reporter
                )
                failure = worked.failure
                cost = run.cost if worked.cost is None else (run.cost or 0) + worked.cost
                stage = "working" if failure else "verifying"
                run = self._store.save(
                    run, commit=worked.commit, cost=cost, attempt=run.attempt + 1, stage=stage
                )
            if failure:
                checks = [failure]
                self._reporter.say("check", failure.headline)
            else:
                self._reporter.say("stage", f"Verifying {run.commit[:10]} on a clean checkout.")
                checks = [
                    CheckResult(AGENT, True),
                    *executor.verify(AttemptJob(run, agent, requirements), self._reporter),
                ]
            reason = reason_from(checks)
            run = self._store.save(run, checks=checks, stage="working" if reason else "verifying")
            needs_a_person = checks[-1].name in (NO_COMMANDS, HISTORY) or (failure and failure.name == SETUP)
            if not reason or needs_a_person or run.attempt >= run.attempts:
                return reason

    def _prompt(self, run: Run, run_settings: RunSettings) -> str:
        with self._services.open_checkout(
            worktree_of(self._services.workspace, run).path, agent=run.agent
        ) as project:
            if run.goal:
                # What the goal's finished tasks saved outside git is filed under the goal.
                project.workspace.run = run.goal
            brief = project.briefing.brief(
                run.intent, paths=run.allow, checks=run_settings.checks, origin=self._services.briefing
            ).text
        sections = [
            f"# Task\n\n{run.intent}",
            brief,
            _HOW_TO_FINISH.format(limits=_limits(run, run_settings)),
        ]
        if run.messages:
            sections.append("# Follow-up\n\n" + "\n\n".join(run.messages))
        failed = [check for check in run.checks if not check.ok]
        if failed:
            sections.append(_evidence(failed))
        elif run.commit != run.base:
            sections.append("The work done so far is in this folder. Continue from it.")
        return "\n\n".join(filter(None, sections)) + "\n"


def _limits(run: Run, run_settings: RunSettings) -> str:
    limits = [f"Change at most {run_settings.max_changed_lines} lines."]
    if run.allow:
        limits.append(f"Change only these paths: {', '.join(run.allow)}")
    if not run.allow_test_changes:
        limits.append("Add tests freely, but delete, skip or weaken none, and keep each assertion as it is.")
    if not run.allow_policy_changes:
        limits.append("Leave .moorline/ and the settings and scripts of the checks alone.")
    return "".join(f"\n- {limit}" for limit in limits) + "\n"


def _evidence(failed: Sequence[CheckResult]) -> str:
    found = "\n\n".join(f"## {check.name}\n\n{check.detail}" for check in failed)
    return f"# The last attempt failed\n\nIts work is in this folder. Fix what the checks found.\n\n{found}"
