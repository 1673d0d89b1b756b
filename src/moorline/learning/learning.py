"""`project.learning`: `learn` and `reverify`."""

from collections.abc import Sequence
from typing import NamedTuple

from moorline.base import clock
from moorline.base.errors import Refused
from moorline.core.actors import PROPOSE, SAVE, agent_name
from moorline.exchange.values import LeftOut
from moorline.learning.commit_messages import recent_commits
from moorline.learning.proposing import LearnedItem, Proposer
from moorline.learning.reverifying import StillStale, by_proofs, for_a_run, stale_memories
from moorline.learning.studying import study_task
from moorline.memory.model import short_id
from moorline.runs.process import Reporter
from moorline.runs.records import ACTIVE, CLOSED, LEARN, REVERIFY, Report, Run, RunEvent
from moorline.runs.runs import Runs
from moorline.runs.settings import agent_named
from moorline.services import Services

DEFAULT_LIMIT = 25


class Learned(NamedTuple):
    items: list[LearnedItem]  # The best first.
    waiting: int  # How many of an earlier `learn` are still in the inbox.
    known: int  # How many were passed over because they are saved, waiting or rejected.
    left_out: list[LeftOut]
    checks: list[str]  # A suggestion for `run.checks`. It is empty if that is set.
    dry_run: bool
    run: Run | None = None  # The agent's run, if there was code for it to study.


class Reverified(NamedTuple):
    restamped: list[str]  # The short ids of those that their proofs settled in the working tree.
    left: list[StillStale]
    run: Run | None = None  # The agent's run, if there was anything for it to settle.


class Learning:
    def __init__(self, services: Services, *, runs: Runs) -> None:
        self._services = services
        self._runs = runs

    def learn(
        self,
        *,
        agent: str | None = None,
        limit: int = DEFAULT_LIMIT,
        dry_run: bool = False,
        detach: bool = False,
        report: Report | None = None,
    ) -> Learned:
        """Propose what the repository's commands, decision records, notes and history teach.

        It stops when `limit` such proposals wait in the inbox. `dry_run` only lists them. An `agent` then
        studies the most often fixed code in a run, and saves up to `limit` drafts on that run's branch.
        """
        services = self._services
        services.actor.require(PROPOSE, "propose memories")
        self._check_options(agent, limit, detach)
        if agent is not None and dry_run:
            raise Refused("A dry run starts no agent. Leave out one of the two.")
        commits = recent_commits(services.workspace.git) if services.workspace.is_git else []
        proposer = Proposer(services, commits)
        items = proposer.propose(limit, dry_run)
        if items and not dry_run:
            services.audit.record("learn", "", f"{len(items)} proposed")
        checks = [] if services.settings.lookup("run.checks").value else proposer.checks
        learned = Learned(items, proposer.waiting, proposer.known, proposer.left_out, checks, dry_run)
        if agent is None:
            return learned
        task = study_task(services, commits, self._runs_of(LEARN))
        run = self._resumed(LEARN, agent, task.files, detach, report)
        if task.files and not run:
            run = self._runs.start_on_memory(
                LEARN, task.intent, task.files, agent=agent, max_drafts=limit, detach=detach, report=report
            )
        return learned._replace(run=run)

    def reverify(
        self,
        *,
        agent: str | None = None,
        path: str | None = None,
        limit: int | None = None,
        detach: bool = False,
        report: Report | None = None,
    ) -> Reverified:
        """Settle stale memories: all, or those about `path`, or the `limit` most important.

        Without an agent, those whose proofs are unchanged and pass are restamped in the working tree.
        With one, a run does that on its branch and gives the rest to the agent. An unfinished run is resumed.
        """
        services = self._services
        services.actor.require(SAVE, "reverify memories")
        self._check_options(agent, limit, detach)
        stale = stale_memories(services, path)
        chosen = stale.open[:limit]
        left = [
            *stale.left,
            *(StillStale(short_id(each.id), "it is past the limit") for each in stale.open[len(chosen) :]),
        ]
        if agent is None:
            unproved = by_proofs(services, chosen, _reporter(report))
            unproved_ids = {each.id for each in unproved}
            restamped = [short_id(memory.id) for memory in chosen if short_id(memory.id) not in unproved_ids]
            return Reverified(restamped, [*unproved, *left])
        committed = for_a_run(services, chosen)
        left += committed.left
        ids = [short_id(memory.id) for memory in committed.open]
        if not ids:
            return Reverified([], left)
        run = self._resumed(REVERIFY, agent, ids, detach, report) or self._runs.start_on_memory(
            REVERIFY, f"Reverify stale memories ({len(ids)})", ids, agent=agent, detach=detach, report=report
        )
        if run.state == "verified":
            answered = {answer.id for answer in run.answers}
            left += [StillStale(id, "the agent did not decide") for id in ids if id not in answered]
        return Reverified([], left, run)

    def _check_options(self, agent: str | None, limit: int | None, detach: bool) -> None:
        if limit is not None and limit < 1:
            raise Refused("The limit must be 1 or more.")
        if agent is not None:
            self._services.actor.require(SAVE, "start a run")
            agent_named(self._services.settings, agent_name(agent))
        elif detach:
            raise Refused("Only an agent's run can go on in the background. Name an agent.")

    def _runs_of(self, job: str) -> list[Run]:
        return [run for run in self._runs.list() if run.job == job]

    def _resumed(
        self, job: str, agent: str, subjects: Sequence[str], detach: bool, report: Report | None
    ) -> Run | None:
        """Go on with an open run of this agent that covers the same work, so that none is paid for twice."""
        head = self._services.workspace.refs.head()
        for run in self._runs_of(job):
            is_same_work = (run.agent, run.base) == (agent_name(agent), head) and {*subjects} <= {
                *run.subjects
            }
            if run.state in CLOSED or not is_same_work:
                continue
            if run.state in (*ACTIVE, "verified"):
                return run
            return self._runs.retry(run.id, detach=detach, report=report)
        return None


def _reporter(report: Report | None) -> Reporter:
    def say(kind: str, text: str) -> None:
        if report:
            report(RunEvent(clock.now(), kind, text))

    return Reporter(say, stopped=lambda: False)
