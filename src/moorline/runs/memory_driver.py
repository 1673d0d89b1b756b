"""Drives a run in which an agent works on memory alone: it settles stale memories, or saves new ones."""

from collections.abc import Iterator

from moorline.base.files import write_atomically
from moorline.core.actors import SAVE
from moorline.core.workspace import MEMORY_FOLDER
from moorline.memory.model import Memory, short_id
from moorline.memory.proposals import PENDING, REJECTED
from moorline.memory.settling import TOKEN_REQUIRED_MARKER
from moorline.memory.verdicts import STALE
from moorline.runs.driver import Driver
from moorline.runs.executors import AGENT, AttemptJob, Executor, save_work, worktree_of
from moorline.runs.memory_answers import MemoryChanges, summary_of
from moorline.runs.memory_prompts import case_for, learn_prompt, reverify_prompt
from moorline.runs.proofs import Prover, proof_command
from moorline.runs.records import CLOSED, LEARN, REVERIFY, CheckResult, Run, reason_from
from moorline.runs.settings import agent_named, run_settings_at
from moorline.runs.verification import DIFF, MEMORIES, Requirements, requirements_for, set_up
from moorline.services import Services

_BATCH_SIZE = 10
_MAX_BATCH_CHARS = 60_000
# When one of these fails, the agent broke no limit, and what it did so far stays.
_HARMLESS_FAILURES = (AGENT, DIFF, MEMORIES)


class MemoryDriver(Driver):
    """Saves the run after each batch, so that a retry goes on from there. The first failure ends it."""

    def _attempts(self, run: Run, executor: Executor) -> str:
        run = self._reopened(run)
        if run.job == REVERIFY:
            run = self._after_proofs(run)
        while run.pending:
            self._reporter.raise_if_stopped()
            run = self._after_batch(run, executor)
            if reason_from(run.checks):
                return reason_from(run.checks)
        if not run.checks:
            run = self._verified(run, executor)
        return reason_from(run.checks)

    def _open(self, run: Run, *, as_owner: bool = False) -> Services:
        path = worktree_of(self._services.workspace, run).path
        return self._services.open_checkout(path, agent=None if as_owner else run.agent)

    def _requirements(self, run: Run) -> Requirements:
        return requirements_for(run_settings_at(self._services.core, run.settings_from), [run])

    def _reopened(self, run: Run) -> Run:
        """Open the worktree, undo a batch that failed its checks, and work out what is left to do."""
        tree = worktree_of(self._services.workspace, run)
        tree.open(run.commit)
        run = run._replace(worktree=str(tree.path), commit=save_work(tree, run))
        failed = [check for check in run.checks if check.name not in _HARMLESS_FAILURES]
        if failed:
            # After `--update`, the last good commit is from before the new base.
            good = (
                run.checkpoint if run.checkpoint and tree.git.contains(run.checkpoint, run.base) else run.base
            )
            if good != run.commit:
                kept = tree.git.keep(f"{run.id}.{run.commit[:10]}", run.commit)
                tree.git.run("reset", "--quiet", "--hard", good)
                self._reporter.say("note", f"The batch that failed is undone, and kept at {kept}.")
            note = f"An earlier attempt was undone, because it failed these checks. {reason_from(failed)}"
            pending = run.subjects if good == run.base else run.pending
            run = run._replace(commit=good, pending=pending, messages=[*run.messages, note])
        with self._open(run) as checkout:
            checkout.actor.require(SAVE, "save drafts in a run")
            write_atomically(checkout.workspace.local_dir / TOKEN_REQUIRED_MARKER, "")
        return self._store.save(self._with_answers(run), checks=[], pending=run.pending or run.subjects)

    def _stale(self, run: Run, checkout: Services) -> Iterator[Memory]:
        """Yield the pending memories that are still stale."""
        raw = checkout.memory.raw
        verifier = raw.verifier()
        found = filter(None, map(raw.get, run.pending))
        return (memory for memory in found if verifier.verdict(memory).verdict == STALE)

    def _after_proofs(self, run: Run) -> Run:
        """Restamp what the proofs settle, so that the agent is asked only about the rest."""
        with self._open(run) as checkout:
            provable = [memory for memory in self._stale(run, checkout) if memory.proofs]
            template = proof_command(self._services.settings) if provable else ""
            if template:
                self._prove(run, checkout, provable, template)
            pending = [short_id(memory.id) for memory in self._stale(run, checkout)]
        run = run._replace(commit=save_work(worktree_of(self._services.workspace, run), run))
        return self._store.save(self._with_answers(run), pending=pending)

    def _prove(self, run: Run, checkout: Services, memories: list[Memory], template: str) -> None:
        tree = worktree_of(self._services.workspace, run)
        requirements = self._requirements(run)
        prover = Prover(checkout, template, requirements.settings.check_timeout, self._reporter)
        tree.start_preparing()
        included = tree.include()
        try:
            failure = set_up(tree.path, requirements, self._reporter)
            if failure:
                self._reporter.say("note", f"No proof is run. {failure.headline}")
            for result in prover.restamp([] if failure else memories):
                self._reporter.say("note", f"{result.id}: {result.problem or 'its proof passed'}.")
        finally:
            # Whatever else the setup and the tests wrote is nobody's work.
            tree.git.run("add", "--all", MEMORY_FOLDER)
            tree.mark_prepared(included)

    def _after_batch(self, run: Run, executor: Executor) -> Run:
        taken, prompt = self._next_batch(run)
        done = len(run.subjects) - len(run.pending)
        noun = "Memories" if run.job == REVERIFY else "Files"
        self._reporter.say(
            "stage", f"{noun} {done + 1} to {done + taken} of {len(run.subjects)}: {run.agent} is working."
        )
        # No code is run, so the worktree needs no setup and the agent no commands.
        requirements = self._requirements(run)
        requirements = requirements._replace(settings=requirements.settings._replace(checks=(), setup=()))
        job = AttemptJob(run, agent_named(self._services.settings, run.agent), requirements, prompt)
        worked = executor.work(job, self._reporter)
        cost = run.cost if worked.cost is None else (run.cost or 0) + worked.cost
        run = self._store.save(run, commit=worked.commit, cost=cost, attempt=run.attempt + 1)
        if worked.failure:
            self._reporter.say("check", worked.failure.headline)
            return self._store.save(self._with_answers(run), checks=[worked.failure])
        run = self._verified(self._without_unwanted_drafts(run), executor)
        if reason_from(run.checks):
            return run
        spent = "" if run.cost is None else f", ${run.cost:.2f}"
        self._reporter.say("note", f"So far: {summary_of(run.answers)}{spent}.")
        return self._store.save(run, pending=run.pending[taken:], checkpoint=run.commit)

    def _next_batch(self, run: Run) -> tuple[int, str]:
        """Return how many of the pending subjects the next prompt covers, and that prompt."""
        if run.job == LEARN:
            return len(run.pending), learn_prompt(run.intent, run.max_drafts, run.messages)
        cases: list[str] = []
        with self._open(run) as checkout:
            view = checkout.code.view()
            for id in run.pending[:_BATCH_SIZE]:
                # The agent may have settled it along with an earlier batch.
                shown = checkout.memory.get(id) if checkout.memory.raw.get(id) else None
                cases.append(case_for(shown, view) if shown and shown.verdict == STALE else "")
                if sum(map(len, cases)) > _MAX_BATCH_CHARS:
                    break
        return len(cases), reverify_prompt([case for case in cases if case], run.messages)

    def _without_unwanted_drafts(self, run: Run) -> Run:
        """Drop the new drafts that are unanchored or stale, were offered before, or are past the run's maximum."""
        with self._open(run, as_owner=True) as owner:
            drafts = MemoryChanges(owner, run).new_drafts()
            verifier = owner.memory.raw.verifier()
            true_today = [each for each in drafts if each.anchors and verifier.verdict(each).verdict != STALE]
            offered = {short_id(id) for id in owner.memory.raw.proposals.authors(REJECTED)}
        for earlier in filter(None, map(self._store.stored, self._store.ids() if drafts else [])):
            offered.update(answer.id for answer in earlier.answers if earlier.state in CLOSED)
        wanted = [draft for draft in true_today if short_id(draft.id) not in offered]
        unwanted = [draft for draft in drafts if draft not in wanted[: run.max_drafts]]
        if not unwanted:
            return run
        with self._open(run) as checkout:
            for draft in unwanted:
                checkout.memory.forget(draft.id, version=checkout.memory.get(draft.id).version)
        self._reporter.say("note", f"Dropped as unanchored, repeated or not asked for: {len(unwanted)}.")
        return run._replace(commit=save_work(worktree_of(self._services.workspace, run), run))

    def _with_answers(self, run: Run) -> Run:
        with self._open(run, as_owner=True) as owner:
            return run._replace(answers=MemoryChanges(owner, run).answers())

    def _verified(self, run: Run, executor: Executor) -> Run:
        run = self._with_answers(run)
        job = AttemptJob(run, agent_named(self._services.settings, run.agent), self._requirements(run))
        # Checks that pass would be listed again after every batch.
        checks = executor.verify(job, self._reporter._replace(say=lambda kind, text: None))
        if run.job == REVERIFY:
            checks.append(self._no_proposals(run))
        for check in checks:
            if not check.ok:
                self._reporter.say("check", check.headline)
        return self._store.save(run, checks=[CheckResult(AGENT, True), *checks])

    def _no_proposals(self, run: Run) -> CheckResult:
        """Fail if the agent tried to change a rule or an approved memory, and reject what it proposed."""
        shared = self._services.memory.raw.proposals.authors(PENDING)
        with self._open(run, as_owner=True) as owner:
            proposals = owner.memory.raw.proposals
            own = [proposal for proposal in proposals.pending() if proposal.id not in shared]
            for proposal in own:
                proposals.decide(
                    proposal, REJECTED, "moorline", f"Run {run.id} may only settle stale memories."
                )
        detail = "The agent proposed a rule, or a change to a memory that is not stale." if own else ""
        return CheckResult("no proposals", not own, detail)
