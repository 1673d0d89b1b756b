"""Delegated runs: state an intent, and get a branch whose claims Moorline checked."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from typing import NamedTuple

from moorline.base import clock
from moorline.base.errors import Refused, one_of
from moorline.base.patterns import PathPatterns
from moorline.base.redaction import redact
from moorline.context.briefing import ContextReply
from moorline.core.actors import agent_name
from moorline.core.core import Core
from moorline.core.workspace import MEMORY_FOLDER, Workspace
from moorline.runs.driver import Driver
from moorline.runs.executors import AGENT, save_work, worktree_of
from moorline.runs.memory_driver import MemoryDriver
from moorline.runs.operations import RunOperations, checked_scope, checked_text, clean_up
from moorline.runs.process import Reporter
from moorline.runs.records import ACTIVE, LEARN, REVERIFY, CheckResult, Goal, Report, Run, reason_from
from moorline.runs.settings import agent_named, available_agents, run_settings_at, settings_at
from moorline.runs.store import RunStore
from moorline.runs.worktrees import place_for
from moorline.services import Services


class RunPreview(NamedTuple):
    brief: ContextReply
    matches: dict[str, int]  # For each allowed pattern, the number of files that it names today.
    has_uncommitted_code: bool  # Such changes are not part of a run.


class Runs(RunOperations[Run]):
    def __init__(self, services: Services, default_agent: Callable[[], str] = str) -> None:
        super().__init__(services, Run, default_agent)

    def get(self, id: str) -> Run:
        run = super().get(id)
        if self._core.actor.is_person:
            return run
        # A reason may quote a withheld memory, or be the title of a draft that is not served before the merge.
        return run._replace(answers=[answer._replace(reason="") for answer in run.answers])

    def agents(self) -> builtins.list[str]:
        """List the agents that can be started on this machine."""
        return available_agents(self._core.settings)

    def preview(self, intent: str, *, agent: str | None = None, allow: Sequence[str] = ()) -> RunPreview:
        """Show what a run would be given if it started now. Nothing is started."""
        base, _branch = self._start_point()
        scope = _scope(self._core, allow)
        files = self._git.paths("ls-files") if scope else []
        code_only = ["--", ".", f":(exclude){MEMORY_FOLDER}"]
        return RunPreview(
            brief=self._services.briefing.brief(intent, paths=scope, agent=agent, commit=base),
            matches={pattern.text: len(pattern.among(files)) for pattern in PathPatterns(scope)},
            has_uncommitted_code=bool(self._git.ask("status", "--porcelain", *code_only)),
        )

    def with_saved_work(self, id: str) -> Run:
        run = self.get(id)
        tree = worktree_of(self._core.workspace, run)
        if run.state != "interrupted" or not tree.is_prepared:
            return run
        with self._store.claim(run.id) as stored:
            commit = save_work(tree, stored) if stored.state in ACTIVE else stored.commit
            if commit != stored.commit:
                self._store.save(stored, state="running", commit=commit)
        return self.get(run.id)

    def start(
        self,
        intent: str,
        *,
        agent: str | None = None,
        allow: Sequence[str] = (),
        allow_test_changes: bool = False,
        allow_policy_changes: bool = False,
        attempts: int | None = None,
        timeout: str | None = None,
        cluster: str = "",
        detach: bool = False,
        report: Report | None = None,
    ) -> Run:
        """Start a run from HEAD in a new worktree, and wait for its verdict unless `detach` is set."""
        self._require_delegator("start a run", allow_test_changes, allow_policy_changes)
        agent = self._chosen_agent(agent)
        base, target = self._start_point()
        run = new_run(
            self._core,
            self._store.new_id(),
            intent,
            agent=agent,
            allow=allow,
            base=base,
            cluster=cluster,
            attempts=attempts,
            timeout=timeout,
        )
        run = self._store.queue(
            run,
            target=target,
            allow_test_changes=allow_test_changes,
            allow_policy_changes=allow_policy_changes,
        )
        return self._launch(run, detach, report)

    def start_on_memory(
        self,
        job: str,
        intent: str,
        subjects: Sequence[str],
        *,
        agent: str,
        max_drafts: int = 0,
        detach: bool = False,
        report: Report | None = None,
    ) -> Run:
        """Start a run that may change only memories. `project.learning` chooses its job and subjects."""
        self._require_delegator("start a run")
        base, target = self._start_point()
        allow = [f"{MEMORY_FOLDER}/**"]
        run = new_run(
            self._core, self._store.new_id(), intent, agent=agent, allow=allow, base=base, cluster=""
        )
        run = self._store.queue(
            run,
            target=target,
            job=one_of(job, (REVERIFY, LEARN), "job"),
            subjects=list(subjects),
            pending=list(subjects),
            max_drafts=max_drafts,
        )
        return self._launch(run, detach, report)

    def _launch(self, run: Run, detach: bool, report: Report | None) -> Run:
        self._core.audit.record("run start", run.id, _allowances(run) + run.intent)
        reporter = self._store.reporter(run.id, report)
        reporter.say("stage", f"Run {run.id} starts from {run.base[:10]}, in {run.worktree}")
        if self._git.ask("status", "--porcelain"):
            reporter.say("note", "Your uncommitted changes are not part of it.")
        return self._drive_or_detach(run, detach, report)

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
        """Continue a run, with a new set of attempts.

        A `message` sends the agent back to work. Without one, the run resumes where it stopped; if test
        or policy changes are newly allowed, the same commit is verified again first. `update` first
        merges in the commits that the run's target branch has gained.
        """
        with self._store.claim(id) as run:
            tests = run.allow_test_changes or allow_test_changes
            policy = run.allow_policy_changes or allow_policy_changes
            self._require_delegator("retry a run", tests, policy)
            self._require_open(run, "retry")
            if run.job and (tests or policy):
                raise Refused(f"A {run.job} run may change only memories. Leave out the --allow options.")
            if run.goal and RunStore(self._core.workspace, Goal).get(run.goal).state in ACTIVE:
                raise Refused(f"Its goal {run.goal} is in progress. Wait for it, or cancel it.")
            text = message.strip() and checked_text(message, "message")
            newly_allowed = (tests, policy) != (run.allow_test_changes, run.allow_policy_changes)
            was_checked = CheckResult(AGENT, True) in run.checks and run.reason == reason_from(run.checks)
            target = f"refs/heads/{run.target}" if run.target else "HEAD"
            run = reopened(self._core.workspace, run, self._git.commit(target) if update else "")
            if text:
                run = run._replace(messages=[*run.messages, text], stage="working")
                self._store.reporter(run.id).say("note", f"Follow-up: {text}")
            elif newly_allowed and was_checked and not update:
                run = run._replace(stage="verifying")
            run = self._store.queue(run, allow_test_changes=tests, allow_policy_changes=policy)
            self._core.audit.record("run retry", run.id, _allowances(run) + text)
        return self._drive_or_detach(run, detach, report)

    def _drive(self, record: Run, reporter: Reporter) -> None:
        driver = MemoryDriver if record.job else Driver
        driver(self._services, reporter).drive(record)

    def merge(
        self, id: str, report: Report | None = None, *, commit: str | None = None, into: str | None = None
    ) -> Run:
        """Merge a verified run into the current branch, if the checks pass on the result, and confirm its drafts.

        Pass the `commit` that was reviewed. The merge is then refused if the run has moved on from it.
        Likewise, `into` names the branch that must be the current one.
        """
        self._require_owner("merge a run")
        with self._store.claim(id) as run:
            if run.goal:
                raise Refused(f"{run.id} is a task of a goal. Use `moorline goal merge {run.goal}`.")
            self._require_commit(run, commit)
            # A merged run still has its worktree if that merge was killed before it had cleaned up.
            if run.state != "merged" or not worktree_of(self._core.workspace, run).path.exists():
                hint = f"`moorline runs retry {run.id} --update` brings it up to date and verifies it again."
                run = self._land(run, [run], report, conflict_hint=hint, failure_hint=hint, into=into)
            if run.state != "merged":
                return run
            return self._store.save(run, kept=clean_up(self._core.workspace, run, keep_branch=True))

    def discard(self, id: str) -> Run:
        """Remove a run's worktree and branch. `kept` names the ref that still holds its work."""
        self._require_owner("discard a run")
        with self._store.claim(id) as run:
            self._require_open(run, "discard")
            kept = clean_up(self._core.workspace, run, keep_branch=False)
            self._core.audit.record("run discarded", run.id)
            return self._store.save(run, state="discarded", kept=kept)

    def prune(self, older_than: float, dry_run: bool = False) -> builtins.list[str]:
        """Delete the records of merged and discarded runs and goals after `older_than` seconds.

        Work that was kept under a ref stays.
        """
        self._core.actor.require_person("prune runs")
        goals = RunStore(self._core.workspace, Goal)
        return goals.prune(older_than, dry_run) + self._store.prune(older_than, dry_run)


def new_run(
    core: Core,
    id: str,
    intent: str,
    *,
    agent: str,
    allow: Sequence[str],
    base: str,
    cluster: str,
    attempts: int | None = None,
    timeout: str | None = None,
) -> Run:
    """Build a run without saving it, and refuse anything that would keep it from starting."""
    intent = checked_text(intent, "intent")
    scope = _scope(core, allow)
    name = agent_named(core.settings, agent_name(agent), here=not cluster).name
    run_settings_at(core, base)  # This refuses settings that are invalid or not committed.
    settings = settings_at(core.workspace, base)
    attempts = settings.get("run.attempts") if attempts is None else attempts
    timeout = timeout or settings.get("run.timeout")
    if attempts < 1 or clock.duration(timeout) <= 0:
        raise Refused("A run needs at least one attempt and some time. Raise the attempts or the timeout.")
    return Run(
        id=id,
        state="queued",
        branch=f"moorline/{id}",
        intent=intent,
        agent=name,
        base=base,
        commit=base,
        target="",
        settings_from=base,
        worktree=str(place_for(core.workspace, id)),
        attempts=attempts,
        timeout=timeout,
        allow=scope,
        cluster=redact(cluster.strip()),
    )


def _scope(core: Core, allow: Sequence[str]) -> Sequence[str]:
    patterns = [allow] if isinstance(allow, str) else allow
    return checked_scope([pattern.strip().removeprefix(str(core.workspace.root)) for pattern in patterns])


def reopened(workspace: Workspace, run: Run, onto: str) -> Run:
    """Give a run new attempts. If a commit `onto` is given, merge it in as the new base."""
    more = settings_at(workspace, run.settings_from).get("run.attempts")
    run = run._replace(attempts=max(run.attempts, run.attempt + more))
    if not onto or onto == run.base:
        return run
    tree = worktree_of(workspace, run)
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
    """Describe, for the audit log, what a person allowed the run to change."""
    tests = "(tests may change) " if run.allow_test_changes else ""
    policy = "(policy may change) " if run.allow_policy_changes else ""
    return tests + policy
