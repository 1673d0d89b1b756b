"""Works out what an agent did to the memories in a run, from its commit and the audit log."""

from collections.abc import Collection

from moorline.code.sources import Commit
from moorline.memory.model import DRAFT, STANDING, Memory, short_id
from moorline.memory.paths import memory_paths_of
from moorline.memory.verification_records import memory_in
from moorline.runs.quiet_git import QuietGit
from moorline.runs.records import CORRECTED, KEPT, RETIRED, SAVED, MemoryAnswer, Run
from moorline.services import Services


class MemoryChanges:
    """The difference between a run's base and its commit."""

    def __init__(self, checkout: Services, run: Run) -> None:
        """`checkout` is the run's worktree, opened as its owner."""
        self._checkout = checkout
        self._run = run
        workspace = checkout.workspace
        before, after = Commit(workspace, run.base), Commit(workspace, run.commit)
        paths = memory_paths_of(QuietGit(workspace.root).changed(run.base, run.commit))
        self._pairs = [(memory_in(before, path), memory_in(after, path)) for path in paths]

    def new_drafts(self) -> list[Memory]:
        """Return the drafts that the run added, in the order in which they were saved."""
        added = [new for old, new in self._pairs if new and not old]
        drafts = [memory for memory in added if memory.status == DRAFT and memory.type not in STANDING]
        order = {id: position for position, id in enumerate(self._calls("remember"))}
        return sorted(drafts, key=lambda memory: order.get(memory.id, len(order)))

    def answers(self) -> list[MemoryAnswer]:
        """Return an answer for each change that was made through Moorline, which checked its token.

        A file that was written or deleted by hand gets none, and so fails the run's checks.
        """
        verified, forgotten = self._calls("verify"), self._calls("forget")
        earlier = {answer.id: answer for answer in self._run.answers}  # The audit log is bounded.
        answers = []
        for old, new in self._pairs:
            if not old:
                continue
            calls = verified if new else forgotten
            if old.id in calls:
                is_same = new and (new.title, new.text.split()) == (old.title, old.text.split())
                outcome = RETIRED if not new else KEPT if is_same else CORRECTED
                # A `verify` records its finding, then the reason after a colon, then the anchors on further lines.
                reason = calls[old.id].partition("\n")[0].partition(": ")[2] if new else calls[old.id]
                answers.append(MemoryAnswer(short_id(old.id), outcome, reason))
            elif short_id(old.id) in earlier:
                answers.append(earlier[short_id(old.id)])
        return [*answers, *(MemoryAnswer(short_id(new.id), SAVED, new.title) for new in self.new_drafts())]

    def _calls(self, action: str) -> dict[str, str]:
        """Map each memory on which the run's agent did this to the detail of its latest call, oldest first."""
        entries = reversed(self._checkout.audit.entries(action=action))
        return {
            entry.subject: entry.detail
            for entry in entries
            if entry.at >= self._run.created and entry.actor.partition("/")[0] == self._run.agent
        }


def summary_of(answers: Collection[MemoryAnswer]) -> str:
    """Count the answers, as in `3 kept, 1 retired`."""
    outcomes = [answer.outcome for answer in answers]
    counted = (
        f"{outcomes.count(each)} {each}" for each in (KEPT, CORRECTED, RETIRED, SAVED) if each in outcomes
    )
    return ", ".join(counted) or "none settled or saved"
