"""Chooses the code that the agent of `learn --agent` studies, and writes its task."""

from collections.abc import Sequence
from typing import NamedTuple

from moorline.base.text import one_line
from moorline.learning.commit_messages import LoggedCommit
from moorline.learning.history import most_fixed_files
from moorline.learning.proposing import LEARNED_FROM
from moorline.memory.proposals import REJECTED
from moorline.runs.records import CLOSED, Run
from moorline.services import Services

_MAX_FILES = 8
_MAX_FIXES_LISTED = 12
_MAX_TITLES = 60


class StudyTask(NamedTuple):
    files: list[str]
    intent: str


def study_task(services: Services, commits: list[LoggedCommit], earlier: Sequence[Run]) -> StudyTask:
    """Take the most often fixed files, except those that an `earlier` run studied and that had no fix since."""
    fixes = most_fixed_files(services.workspace.git, services.code.view(), commits)
    age = {commit.hash: position for position, commit in enumerate(commits)}
    for run in (run for run in earlier if run.state in CLOSED):
        since = services.workspace.git.ask("rev-list", f"{run.base}..HEAD") or ""
        for path in run.subjects:
            if path in fixes and fixes[path][0] not in since:
                del fixes[path]
    files = list(fixes)[:_MAX_FILES]
    lines = ["Learn from the most often fixed code", ""]
    for path in files:
        lines.append(f"{path} (fixes: {len(fixes[path])})")
        for commit in fixes[path][:_MAX_FIXES_LISTED]:
            lines.append(f"- {commit[:10]} {one_line(commits[age[commit]].subject, 120)}")
        lines.append("")
    titles = _known_titles(services, files, earlier)[:_MAX_TITLES]
    if titles:
        lines += ["These are known already, or were rejected. Do not save them again:"]
        lines += [f"- {one_line(title, 120)}" for title in titles]
    return StudyTask(files, "\n".join(lines))


def _known_titles(services: Services, files: list[str], earlier: Sequence[Run]) -> list[str]:
    proposals = services.memory.raw.proposals
    offered = [*proposals.pending(), *(each for each in proposals.history() if each.state == REJECTED)]
    titles = [answer.reason for run in earlier if run.state == "discarded" for answer in run.answers]
    # The task becomes part of the run's record, which agents can read, so it names nothing private.
    titles += [each.title for each in offered if each.reason.startswith(f"{LEARNED_FROM}commit ")]
    titles += [each.memory.title for each in services.memory.select(paths=files, tier="project").usable]
    return list(dict.fromkeys(titles))
