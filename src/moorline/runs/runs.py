"""Delegated runs: state an intent, and get a branch whose claims Moorline checked."""

from __future__ import annotations

import builtins
from collections.abc import Sequence

from moorline.base import clock
from moorline.base.errors import Refused
from moorline.base.redaction import redact
from moorline.core.actors import agent_name
from moorline.runs.driver import Driver
from moorline.runs.executors import AGENT, save_work, worktree_of
from moorline.runs.operations import RunOperations, checked_scope, checked_text, clean_up
from moorline.runs.parts import Opener, Parts
from moorline.runs.process import Reporter
from moorline.runs.records import ACTIVE, CheckResult, Goal, Report, Run, reason_from
from moorline.runs.settings import agent_named, available_agents, settings_at, terms_at
from moorline.runs.store import RunStore
from moorline.runs.worktrees import place_for


class Runs(RunOperations[Run]):
    def __init__(self, parts: Parts, opener: Opener) -> None:
        super().__init__(parts, opener, Run)

    def agents(self) -> builtins.list[str]:
        """The agents that can be started on this machine."""
        return available_agents(self._parts.settings)

    def start(
        self,
        intent: str,
        *,
        agent: str,
        allow: Sequence[str] = (),
        allow_test_changes: bool = False,
        allow_policy_changes: bool = False,
        attempts: int | None = None,
        timeout: str | None = None,
        cluster: str = "",
        detach: bool = False,
        report: Report | None = None,
    ) -> Run:
        """Work from HEAD in a new worktree. Waits for the verdict, unless `detach` is given."""
        self._require_delegator("start a run", allow_test_changes, allow_policy_changes)
        base, target = self._start_point()
        run = new_run(
            self._parts, self._ledger.new_id(), intent, agent, allow, base, cluster, attempts, timeout
        )
        run = self._ledger.queue(
            run,
            target=target,
            allow_test_changes=allow_test_changes,
            allow_policy_changes=allow_policy_changes,
        )
        self._parts.audit.record("run start", run.id, _allowances(run) + run.intent)
        watch = self._ledger.watch(run.id, report)
        watch.say("stage", f"Run {run.id} starts from {base[:10]}, in {run.worktree}")
        if self._git.ask("status", "--porcelain"):
            watch.say("note", "Your uncommitted changes are not part of it.")
        return self._go(run, detach, report)

    def retry(
        self,
        id: str,
        message: str = "",
        *,
        update: bool = False,
        allow_test_changes: bool = False,
        allow_policy_changes: bool = False,
        detach: bool = False,
        report: Report | None = None,
    ) -> Run:
        """Take a run up again, with a new allowance of attempts.

        A `message` sends the agent back to work. With none, it goes on from where it stopped, except that
        a new allowance first has the same commit judged again.
        `update` first merges in what the run's target gained since.
        """
        with self._ledger.claim(id) as run:
            tests, policy = (
                run.allow_test_changes or allow_test_changes,
                run.allow_policy_changes or allow_policy_changes,
            )
            self._require_delegator("retry a run", tests, policy)
            self._require_open(run, "retry")
            if run.goal and RunStore(self._parts.workspace, Goal).get(run.goal).state in ACTIVE:
                raise Refused(f"Its goal {run.goal} is in progress. Wait for it, or cancel it.")
            text = message.strip() and checked_text(message, "message")
            newly_allowed = (tests, policy) != (run.allow_test_changes, run.allow_policy_changes)
            was_judged = CheckResult(AGENT, True) in run.checks and run.reason == reason_from(run.checks)
            target = f"refs/heads/{run.target}" if run.target else "HEAD"
            run = reopened(self._parts, run, self._git.commit(target) if update else "")
            if text:
                run = run._replace(messages=[*run.messages, text], stage="working")
                self._ledger.watch(run.id).say("note", f"Follow-up: {text}")
            elif newly_allowed and was_judged and not update:
                run = run._replace(stage="verifying")
            run = self._ledger.queue(run, allow_test_changes=tests, allow_policy_changes=policy)
            self._parts.audit.record("run retry", run.id, _allowances(run) + text)
        return self._go(run, detach, report)

    def _drive(self, record: Run, watch: Reporter) -> None:
        Driver(self._parts, self._opener, watch).drive(record)

    def merge(self, id: str, report: Report | None = None) -> Run:
        """Merge a verified run into the current branch, if the checks pass on the result, and confirm its drafts."""
        self._require_owner("merge a run")
        with self._ledger.claim(id) as run:
            if run.goal:
                raise Refused(f"{run.id} is a task of a goal. Use `moorline goal merge {run.goal}`.")
            # A merged run still has its worktree if that merge was killed before it had tidied up.
            if run.state != "merged" or not worktree_of(self._parts.workspace, run).path.exists():
                cure = f"`moorline runs retry {run.id} --update` brings it up to date and verifies it again."
                run = self._land(run, [run], report, if_apart=cure, if_failing=cure)
            if run.state != "merged":
                return run
            return self._ledger.save(run, kept=clean_up(self._parts, run, keep_branch=True))

    def discard(self, id: str) -> Run:
        """Remove a run's worktree and branch. `kept` names the ref that still holds its work."""
        self._require_owner("discard a run")
        with self._ledger.claim(id) as run:
            self._require_open(run, "discard")
            kept = clean_up(self._parts, run, keep_branch=False)
            self._parts.audit.record("run discarded", run.id)
            return self._ledger.save(run, state="discarded", kept=kept)

    def prune(self, older_than: float, dry_run: bool = False) -> builtins.list[str]:
        """Forget the merged and discarded runs and goals that are this many seconds old. Kept work stays."""
        self._parts.actor.require_person("prune runs")
        goals = RunStore(self._parts.workspace, Goal)
        return goals.prune(older_than, dry_run) + self._ledger.prune(older_than, dry_run)


def new_run(
    parts: Parts,
    id: str,
    intent: str,
    agent: str,
    allow: Sequence[str],
    base: str,
    cluster: str,
    attempts: int | None = None,
    timeout: str | None = None,
) -> Run:
    """A run that is not saved yet. All that would stop it from starting is refused here."""
    intent = checked_text(intent, "intent")
    given = [allow] if isinstance(allow, str) else allow
    scope = checked_scope([pattern.strip().removeprefix(str(parts.workspace.root)) for pattern in given])
    name = agent_named(parts.settings, agent_name(agent), here=not cluster).name
    terms_at(parts, base)
    settings = settings_at(parts.workspace, base)
    attempts = settings.get("run.attempts") if attempts is None else attempts
    timeout = timeout or settings.get("run.timeout")
    if attempts < 1 or clock.duration(timeout) <= 0:
        raise Refused("A run needs at least one attempt and some time. Raise the attempts or the timeout.")
    worktree = str(place_for(parts.workspace, id))
    return Run(
        *(id, "queued", f"moorline/{id}", intent, name, base, base, "", base, worktree, attempts, timeout),
        allow=scope,
        cluster=redact(cluster.strip()),
    )


def reopened(parts: Parts, run: Run, onto: str) -> Run:
    """The run with new attempts, and with the commit `onto`, if one is given, merged in as its new base."""
    more = settings_at(parts.workspace, run.settings_from).get("run.attempts")
    run = run._replace(attempts=max(run.attempts, run.attempt + more))
    if not onto or onto == run.base:
        return run
    tree = worktree_of(parts.workspace, run)
    run = run._replace(commit=save_work(tree, run))
    if not tree.git.contains(onto, run.base):
        raise Refused(
            f"{run.target} no longer has commit {run.base[:10]}, where {run.id} started. Start a new run."
        )
    conflicts = [] if tree.git.contains(run.commit, onto) else tree.merge(onto)
    run = run._replace(base=onto, settings_from=run.settings_from if run.goal else onto)
    run = run._replace(commit=save_work(tree, run))
    if not conflicts:
        return run
    note = f"Newer commits were merged in. Resolve the conflict markers in: {', '.join(conflicts)}"
    return run._replace(messages=[*run.messages, note], stage="working")


def _allowances(run: Run) -> str:
    return "(tests may change) " * run.allow_test_changes + "(policy may change) " * run.allow_policy_changes
