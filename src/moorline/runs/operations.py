"""The operations that runs and goals share: permissions, logs, cancelling, merging and cleaning up."""

import builtins
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Generic

from moorline.base.errors import NotAllowed, Refused, VersionConflict
from moorline.base.patterns import PathPatterns, looks_like_several
from moorline.base.redaction import redact
from moorline.core.actors import SAVE
from moorline.core.workspace import Workspace
from moorline.runs.executors import save_work, worktree_of
from moorline.runs.merging import MergeConflict, TargetBranch, combine
from moorline.runs.process import Reporter
from moorline.runs.quiet_git import KEPT, QuietGit
from moorline.runs.records import ACTIVE, CLOSED, Report, Run, RunLog, reason_from
from moorline.runs.settings import run_settings_at
from moorline.runs.store import Record, RunStore
from moorline.runs.verification import requirements_for
from moorline.runs.worktrees import checkout_of
from moorline.services import Services

MAX_INTENT_CHARS = 50_000
_CANCEL_SECONDS = 30


class RunOperations(ABC, Generic[Record]):
    def __init__(self, services: Services, kind: type[Record], default_agent: Callable[[], str]) -> None:
        """`default_agent` returns the agent that the user chose for this project, or an empty string."""
        self.default_agent = default_agent
        self._services = services
        self._core = services.core
        self._store: RunStore[Record] = RunStore(services.workspace, kind)
        self._git = QuietGit(services.workspace.root)

    def get(self, id: str) -> Record:
        return self._store.get(id)

    def list(self, limit: int | None = None) -> builtins.list[Record]:
        """List the records, newest first."""
        return [self.get(id) for id in self._store.ids()[:limit]]

    def states(self) -> dict[str, str]:
        """Map each id to its state, newest first, without loading the records. A goal's tasks are left out."""
        return self._store.states()

    def log(self, id: str, offset: int = 0) -> RunLog:
        """Return the events from `offset` on. To follow the log, pass the returned offset back while it is active."""
        self._core.actor.require_person("read the log of a run, which may quote memories that are withheld")
        return self._store.log(id, offset)

    def diff(self, id: str, *, commit: str | None = None) -> str:
        """Return the change as a patch. Given a `commit`, refuse if the work has moved on from it.

        An agent is not shown the memories in the change, because they are not served until the merge.
        """
        self._require_commit(self.get(id), commit)
        record = self.with_saved_work(id)
        return self._git.patch(record.base, record.commit, memories=self._core.actor.is_person)

    def with_saved_work(self, id: str) -> Record:
        """Return the record, after committing any work that an interruption left in its worktree."""
        return self.get(id)

    def _require_commit(self, record: Record, shown: str | None) -> None:
        """Refuse if the record is not at the commit that the caller was shown, which may be abbreviated."""
        if shown is None:
            return
        shown = shown.strip().lower()
        if not re.fullmatch(r"[0-9a-f]{7,64}", shown):
            raise Refused(f"{shown!r} is not a commit. Give at least 7 characters of its hash.")
        if record.commit.startswith(shown):
            return
        added = ""
        if self._git.ask("rev-parse", "--verify", "--quiet", f"{shown}^{{commit}}"):
            added = self._git.patch(shown, record.commit, memories=self._core.actor.is_person)
        raise VersionConflict(
            f"{record.id} is now at {record.commit[:10]}, not at {shown[:10]}, which you were shown. Review it again.",
            diff=added,
            version=record.commit,
        )

    def cancel(self, id: str) -> Record:
        """Stop the agent or the checks. The work so far is committed, so it can be resumed."""
        self._require_delegator("cancel a run")
        record = self.get(id)
        if record.state not in ACTIVE:
            raise Refused(f"{record.id} is {record.state}, so there is nothing to cancel.")
        self._store.ask_to_stop(record.id)
        self._core.audit.record("run cancel", record.id)
        deadline = time.monotonic() + _CANCEL_SECONDS
        while record.state in ACTIVE and time.monotonic() < deadline:
            time.sleep(0.05)
            record = self.get(record.id)
        return record

    def _require_delegator(self, action: str, *allowances: bool) -> None:
        """Require an actor who may start agents. If any of the `allowances` is set, require a person."""
        if self._core.workspace.run:
            raise NotAllowed(
                f"This folder belongs to a run, and cannot {action}. Do it in your own checkout."
            )
        self._core.actor.require(SAVE, action)
        if any(allowances):
            self._core.actor.require_person("let an agent change tests or policy")

    def _chosen_agent(self, named: str | None) -> str:
        agent = named or self.default_agent()
        if not agent:
            raise Refused("Name an agent with --agent, or set a default: moorline projects add --agent NAME")
        return agent

    def _require_owner(self, action: str) -> None:
        self._core.actor.require_person(action)
        self._require_delegator(action)

    def drive(self, id: str, report: Report | None = None) -> Record:
        """Take a queued record to its verdict. A detached process calls this."""
        self._require_delegator(f"drive a {self._store.noun}")
        with self._store.claim(id) as record:
            if record.state != "queued":
                raise Refused(f"{record.id} is not waiting to start. Retry or resume it.")
            self._drive(record, self._store.reporter(record.id, report))
            return self.get(record.id)

    @abstractmethod
    def discard(self, id: str) -> Record: ...

    @abstractmethod
    def _drive(self, record: Record, reporter: Reporter) -> None: ...

    def _drive_or_detach(self, record: Record, detach: bool, report: Report | None) -> Record:
        if not detach:
            return self.drive(record.id, report)
        self._store.detach(record.id, self._core.actor.agent)
        return self.get(record.id)

    def _start_point(self) -> tuple[str, str]:
        """Return the commit and the branch that new work starts from."""
        workspace = self._core.workspace
        head = workspace.is_git and self._git.ask("rev-parse", "--verify", "--quiet", "HEAD")
        if not head:
            raise Refused(
                "A run starts from a commit, and there is none here. Commit to a git repository first."
            )
        return head, workspace.refs.branch()

    def _require_open(self, record: Record, verb: str) -> None:
        if record.state in CLOSED:
            raise Refused(f"{record.id} is already {record.state}, so there is nothing to {verb}.")

    def _land(
        self,
        record: Record,
        runs: Sequence[Run],
        report: Report | None,
        *,
        conflict_hint: str,
        failure_hint: str,
        into: str | None,
    ) -> Record:
        """Merge into the user's branch, or mark the record as failed if the checks fail on the result.

        `conflict_hint` tells the user what to do when the branches conflict or have moved, and
        `failure_hint` when the checks fail. `into` is the branch that the user expects to be checked out.
        """
        target = TargetBranch(self._core.workspace)
        reporter = self._store.reporter(record.id, report)._replace(stopped=lambda: False)
        self._require_open(record, "merge")
        if record.state != "verified":
            left = self._store.as_interrupted(record)
            raise Refused(
                f"{left.id} is {left.state}, and only verified work is merged. {left.reason}".strip()
            )
        target.require_mergeable(record, conflict_hint)
        if into is not None and into != target.branch:
            raise VersionConflict(f"{target.branch} is checked out now, not {into}, so nothing was merged.")
        requirements = requirements_for(run_settings_at(self._core, target.head), runs)
        try:
            result = combine(self._services, record, target.head, requirements, reporter, confirm=True)
        except MergeConflict as conflict:
            reason = f"{conflict} Nothing was changed. {conflict_hint}"
            reporter.say("verdict", str(conflict))
            self._store.save(record, reason=reason)
            raise Refused(reason) from None
        failed = reason_from(result.checks)
        landed = result.had_landed
        if failed and landed:
            reason = (
                f"{target.branch} has the work already, and fails. {failed} Commit a fix, and merge again."
            )
            return record._replace(checks=result.checks, reason=reason)
        if failed:
            reason = f"The merged result fails, so nothing was merged. {failed} {failure_hint}"
            reporter.say("verdict", reason)
            return self._store.save(record, state="failed", checks=result.checks, reason=reason)
        target.advance(result.commit)
        with self._store.state.transaction():
            self._store.hand_over(record.id, "")
            checks = record.checks if landed else result.checks
            record = self._store.save(record, state="merged", target=target.branch, reason="", checks=checks)
        reporter.say("verdict", f"Merged into {target.branch}.")
        self._core.audit.record("run merged", record.id, f"{record.commit} into {target.branch}")
        return record


def checked_text(text: str, what: str) -> str:
    """Validate text that is meant for an agent, and mask its secrets. `what` names it in errors."""
    if len(text) > MAX_INTENT_CHARS:
        raise Refused(
            f"The {what} is over {MAX_INTENT_CHARS:,} characters. Put the details in a file and name it."
        )
    clean = redact(text).replace("\r\n", "\n").strip()
    if not clean:
        raise Refused(f"The {what} is empty. Say what the agent should do.")
    return clean


def checked_scope(patterns: Sequence[str]) -> Sequence[str]:
    for pattern in patterns:
        if not pattern or looks_like_several(pattern):
            problem = f"{pattern} looks like several patterns" if pattern else "An allowed path is empty"
            raise Refused(f"{problem}. Give each pattern by itself, as in .gitignore, such as src/**.")
    PathPatterns(patterns)  # This refuses an invalid pattern.
    return patterns


def clean_up(workspace: Workspace, run: Run, *, keep_branch: bool) -> Sequence[str]:
    """Remove a run's worktrees, and return the refs and folders that keep its unmerged work.

    This is safe to repeat after an interruption.
    """
    git = QuietGit(workspace.root)
    tree = worktree_of(workspace, run)
    kept = list(run.kept)
    tip = git.tip(run.branch)
    if tree.exists or (tree.is_prepared and tree.path.is_dir()):
        tip = save_work(tree, run)
        aside = tree.set_aside()
        if aside:
            kept.append(str(aside))
    if tip and (run.state not in ("merged", "integrated") or tip != run.commit):
        kept.insert(0, git.keep(run.id, tip))
    kept += git.run("for-each-ref", "--format=%(refname)", f"{KEPT}/{run.id}.*").split()
    tree.delete()
    checkout_of(workspace, run.id).delete()
    if tip and not keep_branch:
        git.delete_branch(run.branch)
    return list(dict.fromkeys(kept))
