"""What runs and goals have in common: who may start them, following them, and putting them away."""

import builtins
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic

from moorline.base.errors import NotAllowed, Refused
from moorline.base.patterns import glob_regex
from moorline.base.redaction import redact
from moorline.core.actors import SAVE
from moorline.runs.executors import save_work, worktree_of
from moorline.runs.merging import Conflict, Target, combine
from moorline.runs.parts import Opener, Parts
from moorline.runs.process import Reporter
from moorline.runs.quiet_git import KEPT, QuietGit
from moorline.runs.records import ACTIVE, CLOSED, Report, Run, RunLog, reason_from
from moorline.runs.settings import terms_at
from moorline.runs.store import Record, RunStore
from moorline.runs.verification import standard_for
from moorline.runs.worktrees import checkout_of

MAX_INTENT_CHARS = 50_000
_CANCEL_SECONDS = 30


class RunOperations(ABC, Generic[Record]):
    def __init__(self, parts: Parts, opener: Opener, kind: type[Record]) -> None:
        self._parts = parts
        self._opener = opener
        self._ledger: RunStore[Record] = RunStore(parts.workspace, kind)
        self._git = QuietGit(parts.workspace.root)

    def get(self, id: str) -> Record:
        return self._ledger.get(id)

    def list(self, limit: int | None = None) -> builtins.list[Record]:
        """Newest first."""
        return [self.get(id) for id in self._ledger.ids()[:limit]]

    def log(self, id: str, offset: int = 0) -> RunLog:
        """The events from `offset` on. To follow, pass the reply's offset back while it is active."""
        self._parts.actor.require_person("read the log of a run, which may quote memories that are withheld")
        return self._ledger.log(id, offset)

    def diff(self, id: str) -> str:
        """An agent is not shown the memories in it, since they are not served until the merge."""
        record = self.get(id)
        return self._git.patch(record.base, record.commit, memories=self._parts.actor.is_person)

    def cancel(self, id: str) -> Record:
        """Stop the agent or the checks. The work so far is committed, and can be taken up again."""
        self._require_delegator("cancel a run")
        record = self.get(id)
        if record.state not in ACTIVE:
            raise Refused(f"{record.id} is {record.state}, so there is nothing to cancel.")
        self._ledger.ask_to_stop(record.id)
        self._parts.audit.record("run cancel", record.id)
        deadline = time.monotonic() + _CANCEL_SECONDS
        while (record := self.get(record.id)).state in ACTIVE and time.monotonic() < deadline:
            time.sleep(0.05)
        return record

    def _require_delegator(self, action: str, *allowances: bool) -> None:
        if self._parts.workspace.run:
            raise NotAllowed(
                f"This folder belongs to a run, and cannot {action}. Do it in your own checkout."
            )
        self._parts.actor.require(SAVE, action)
        if any(allowances):
            self._parts.actor.require_person("let an agent change tests or policy")

    def _require_owner(self, action: str) -> None:
        self._parts.actor.require_person(action)
        self._require_delegator(action)

    def drive(self, id: str, report: Report | None = None) -> Record:
        """Take what is queued to its verdict. A detached process calls this."""
        self._require_delegator(f"drive a {self._ledger.noun}")
        with self._ledger.claim(id) as record:
            if record.state != "queued":
                raise Refused(f"{record.id} is not waiting to start. Retry or resume it.")
            self._drive(record, self._ledger.watch(record.id, report))
            return self.get(record.id)

    @abstractmethod
    def discard(self, id: str) -> Record: ...

    @abstractmethod
    def _drive(self, record: Record, watch: Reporter) -> None: ...

    def _go(self, record: Record, detach: bool, report: Report | None) -> Record:
        if not detach:
            return self.drive(record.id, report)
        self._ledger.detach(record.id, self._parts.actor.agent)
        return self.get(record.id)

    def _start_point(self) -> tuple[str, str]:
        """The commit and the branch that new work starts from."""
        workspace = self._parts.workspace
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
        self, record: Record, runs: Sequence[Run], report: Report | None, *, if_apart: str, if_failing: str
    ) -> Record:
        """Merge into the user's branch, or fail the record if the checks fail on the result.

        The two texts say what to do when the branches conflict or moved, and when the checks fail.
        """
        target = Target(self._parts)
        watch = self._ledger.watch(record.id, report)._replace(stopped=lambda: False)
        self._require_open(record, "merge")
        if record.state != "verified":
            left = self._ledger.as_left(record)
            raise Refused(
                f"{left.id} is {left.state}, and only verified work is merged. {left.reason}".strip()
            )
        target.admit(record, if_apart)
        standard = standard_for(terms_at(self._parts, target.head), runs)
        try:
            result = combine(self._parts, self._opener, record, target.head, standard, watch, confirm=True)
        except Conflict as conflict:
            raise Refused(f"{conflict} Nothing was changed. {if_apart}") from None
        failed, landed = reason_from(result.checks), result.had_landed
        if failed and landed:
            reason = (
                f"{target.branch} has the work already, and fails. {failed} Commit a fix, and merge again."
            )
            return record._replace(checks=result.checks, reason=reason)
        if failed:
            reason = f"The merged result fails, so nothing was merged. {failed} {if_failing}"
            watch.say("verdict", reason)
            return self._ledger.save(record, state="failed", checks=result.checks, reason=reason)
        target.advance(result.commit)
        with self._ledger.state.transaction():
            self._ledger.hand_over(record.id, "")
            record = self._ledger.save(
                record, state="merged", checks=record.checks if landed else result.checks
            )
        watch.say("verdict", f"Merged into {target.branch}.")
        self._parts.audit.record("run merged", record.id, f"{record.commit} into {target.branch}")
        return record


def checked_text(text: str, what: str) -> str:
    if len(text) > MAX_INTENT_CHARS:
        raise Refused(
            f"The {what} is over {MAX_INTENT_CHARS:,} characters. Put the details in a file and name it."
        )
    if not (clean := redact(text).replace("\r\n", "\n").strip()):
        raise Refused(f"The {what} is empty. Say what the agent should do.")
    return clean


def checked_scope(patterns: Sequence[str]) -> Sequence[str]:
    for pattern in patterns:
        if not pattern or "," in pattern:
            problem = f"{pattern} looks like several patterns" if pattern else "An allowed path is empty"
            raise Refused(f"{problem}. Give each pattern by itself, as in .gitignore, such as src/**.")
    glob_regex(patterns)
    return patterns


def clean_up(parts: Parts, run: Run, *, keep_branch: bool) -> Sequence[str]:
    """Remove a run's worktrees. Returns where anything that is not merged was saved. Safe to repeat."""
    workspace = parts.workspace
    git, tree, kept = QuietGit(workspace.root), worktree_of(workspace, run), list(run.kept)
    tip = git.tip(run.branch)
    if tree.exists or (tree.is_prepared and tree.path.is_dir()):
        tip = save_work(tree, run)
        if aside := tree.set_aside():
            kept.append(str(aside))
    if tip and (run.state not in ("merged", "integrated") or tip != run.commit):
        kept.insert(0, git.keep(run.id, tip))
    kept += git.run("for-each-ref", "--format=%(refname)", f"{KEPT}/{run.id}.*").split()
    tree.delete()
    checkout_of(workspace, run.id).delete()
    if tip and not keep_branch:
        git.delete_branch(run.branch)
    return list(dict.fromkeys(kept))
