"""Takes a run from wherever it stands to a verdict, saving its record after each step."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

from moorline.base.errors import Refused, explain
from moorline.base.redaction import redact
from moorline.runs.executors import AGENT, HISTORY, AttemptJob, Executor, save_work, worktree_of
from moorline.runs.parts import Opener, Parts
from moorline.runs.process import Reporter, Stopped
from moorline.runs.records import CheckResult, Goal, Run, State, reason_from
from moorline.runs.settings import RunSettings, agent_named, terms_at
from moorline.runs.store import Record, RunStore
from moorline.runs.verification import NO_COMMANDS, SETUP, UNVERIFIABLE, standard_for

_HOW_IT_IS_JUDGED = """\
# How to finish

Work in this folder, on this branch. Moorline commits what you leave here and judges it on a clean checkout;
your own report counts for nothing.
{limits}
If your change makes a memory stale, mend it with Moorline's `verify`. Save what the next agent should know
with `remember`."""


def to_verdict(
    parts: Parts, ledger: RunStore[Record], record: Record, watch: Reporter, work: Callable[[Record], str]
) -> Record:
    """Record how a run or goal ends. `work` saves its own progress, and returns why it failed, if it did."""

    def conclude(state: State, reason: str) -> Record:
        latest = ledger.stored(record.id) or record
        watch.say("verdict", f"{state.title()} at {latest.commit[:10]}. {reason}".strip())
        parts.audit.record(f"{ledger.noun} {state}", record.id, f"{latest.commit} {reason}")
        return ledger.save(latest, state=state, reason=reason)

    try:
        running = ledger.save(record, state="running")
        if isinstance(record, Goal) or not record.goal:
            # Each worktree's index starts as a copy of this one, so what it lacks is made only once.
            parts.memory.catalog.refresh()
            parts.reuse.embed_backlog(0)
        reason = work(running)
    except Stopped:
        return conclude("cancelled", "")
    except KeyboardInterrupt:
        conclude("cancelled", "")
        again = "runs retry" if isinstance(record, Run) else "goal resume"
        watch.say("note", f"Its work is kept. Go on: moorline {again} {record.id}")
        raise
    except Exception as error:
        if (said := explain(error)) is None:
            raise
        reason = redact(said)
    return conclude("failed" if reason else "verified", reason)


class Driver:
    """The caller holds the run's claim."""

    def __init__(self, parts: Parts, opener: Opener, watch: Reporter) -> None:
        self._parts = parts
        self._opener = opener
        self._watch = watch
        self._ledger = RunStore(parts.workspace, Run)

    def drive(self, run: Run) -> Run:
        return to_verdict(self._parts, self._ledger, run, self._watch, self._work)

    def _work(self, run: Run) -> str:
        try:
            with self._executor(run) as executor:
                return self._attempts(run, executor)
        except BaseException:
            run = self._ledger.stored(run.id) or run
            tree = worktree_of(self._parts.workspace, run)
            # Should this fail too, its files are still in the worktree, and the first cause is the one to show.
            with suppress(Refused, OSError):
                if tree.is_prepared:
                    self._ledger.save(run, commit=save_work(tree, run))
            raise

    def _executor(self, run: Run) -> AbstractContextManager[Executor]:
        if not run.cluster:
            return nullcontext(Executor(self._parts.workspace, self._opener))
        from moorline.runs.cluster import connect

        return connect(run.cluster, self._parts.workspace, self._opener)

    def _attempts(self, run: Run, executor: Executor) -> str:
        terms = terms_at(self._parts, run.settings_from)
        standard = standard_for(terms, [run])
        agent = agent_named(self._parts.settings, run.agent, here=not run.cluster)
        tree = worktree_of(self._parts.workspace, run)
        tree.open(run.commit)
        if not terms.checks:
            self._watch.say("note", UNVERIFIABLE)
        if run.attempt or run.messages or tree.is_prepared:
            run = self._ledger.save(run, commit=save_work(tree, run))
        while True:
            self._watch.go_on()
            failure = None
            if run.stage == "working":
                self._watch.say(
                    "stage", f"Attempt {run.attempt + 1} of {run.attempts}: {run.agent} is working."
                )
                worked = executor.work(
                    AttemptJob(run, agent, standard, self._prompt(run, terms)), self._watch
                )
                failure = worked.failure
                cost = run.cost if worked.cost is None else (run.cost or 0) + worked.cost
                stage = "working" if failure else "verifying"
                run = self._ledger.save(
                    run, commit=worked.commit, cost=cost, attempt=run.attempt + 1, stage=stage
                )
            if failure:
                checks = [failure]
                self._watch.say("check", failure.headline)
            else:
                self._watch.say("stage", f"Verifying {run.commit[:10]} on a clean checkout.")
                checks = [
                    CheckResult(AGENT, True),
                    *executor.verify(AttemptJob(run, agent, standard), self._watch),
                ]
            reason = reason_from(checks)
            run = self._ledger.save(run, checks=checks, stage="working" if reason else "verifying")
            needs_a_person = checks[-1].name in (NO_COMMANDS, HISTORY) or (failure and failure.name == SETUP)
            if not reason or needs_a_person or run.attempt >= run.attempts:
                return reason

    def _prompt(self, run: Run, terms: RunSettings) -> str:
        with self._opener(worktree_of(self._parts.workspace, run).path, agent=run.agent) as project:
            if run.goal:
                # What the goal's finished tasks saved outside git is filed under the goal.
                project.workspace.run = run.goal
            brief = project.briefing.brief(run.intent, paths=run.allow, checks=terms.checks).text
        sections = [f"# Task\n\n{run.intent}", brief, _HOW_IT_IS_JUDGED.format(limits=_limits(run, terms))]
        if run.messages:
            sections.append("# Follow-up\n\n" + "\n\n".join(run.messages))
        if failed := [check for check in run.checks if not check.ok]:
            sections.append(_evidence(failed))
        elif run.commit != run.base:
            sections.append("The work done so far is in this folder. Go on from it.")
        return "\n\n".join(filter(None, sections)) + "\n"


def _limits(run: Run, terms: RunSettings) -> str:
    limits = [f"Change at most {terms.max_changed_lines} lines."]
    if run.allow:
        limits.append(f"Change only these paths: {', '.join(run.allow)}")
    if not run.allow_test_changes:
        limits.append("Add tests freely, but delete, skip or weaken none, and keep each assertion as it is.")
    if not run.allow_policy_changes:
        limits.append("Leave .moorline/ and the settings and scripts of the checks alone.")
    return "".join(f"\n- {limit}" for limit in limits) + "\n"


def _evidence(failed: Sequence[CheckResult]) -> str:
    found = "\n\n".join(f"## {check.name}\n\n{check.detail}" for check in failed)
    return f"# The last attempt failed\n\nIts work is in this folder. Mend what the checks found.\n\n{found}"
