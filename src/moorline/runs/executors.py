"""The two steps of an attempt, working and verifying, as they run on this machine."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from moorline.agents import client as clients
from moorline.agents.registry import client_named
from moorline.base.files import write_atomically
from moorline.base.redaction import redact
from moorline.core.workspace import Workspace
from moorline.runs.process import Reporter, execute
from moorline.runs.python_path import importing_from
from moorline.runs.records import CheckResult, Run, first_line
from moorline.runs.settings import Agent
from moorline.runs.verification import Requirements, environment, set_up, verify
from moorline.runs.worktrees import Worktree, clean_checkout, current_place
from moorline.services import Services

AGENT, HISTORY = "agent", "history"
# Moorline makes the commit, so an agent needs git only to look, and to move or remove a file.
_GIT_COMMANDS = ("git status", "git diff", "git log", "git show", "git mv", "git rm")


class AttemptJob(NamedTuple):
    run: Run
    agent: Agent
    requirements: Requirements
    prompt: str = ""


class Worked(NamedTuple):
    commit: str
    failure: CheckResult | None  # Set if the setup or the agent failed, or the agent left its branch.
    cost: float | None


def worktree_of(workspace: Workspace, run: Run) -> Worktree:
    return Worktree(workspace, current_place(workspace, Path(run.worktree), run.id), run.id, run.branch)


def save_work(tree: Worktree, run: Run) -> str:
    """Commit everything in the run's worktree, and return the commit."""
    tree.open(run.commit)
    return tree.commit(run.base, f"{subject_of(run.intent)}\n\nMoorline run {run.id}, by {run.agent}.\n")


def subject_of(intent: str) -> str:
    line = first_line(intent)
    return line if len(line) <= 72 else f"{line[:69]}..."


class Executor:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._workspace = services.workspace

    def work(self, job: AttemptJob, reporter: Reporter) -> Worked:
        """Have the agent work, and leave the result committed on the run's branch."""
        run = job.run
        tree = worktree_of(self._workspace, run)
        if not tree.is_prepared:
            tree.start_preparing()
            included = tree.include()
            failure = set_up(tree.path, job.requirements, reporter)
            if failure:
                return Worked(run.commit, failure, None)
            tree.mark_prepared(included)
        if run.allow:
            # The hooks then deny an edit outside the scope when it is made.
            with self._services.open_checkout(tree.path) as project:
                project.contracts.start(subject_of(run.intent), allow=run.allow, replace=True)
        failure, cost = run_agent(
            job.agent, tree.path, job.prompt, list(job.requirements.settings.checks), run.timeout, reporter
        )
        problem = tree.history_problem(run.base)
        if problem:
            hint = f"Its files are back on {run.branch}. Check that they undo no earlier work."
            failure = CheckResult(HISTORY, False, f"{problem} {hint}")
        return Worked(save_work(tree, run), failure, cost)

    def verify(self, job: AttemptJob, reporter: Reporter) -> list[CheckResult]:
        run = job.run
        with clean_checkout(self._workspace, run.id, run.commit) as checkout:
            return verify(self._services, checkout, run.base, run.commit, job.requirements, reporter)


def run_agent(
    agent: Agent, folder: Path, prompt: str, commands: list[str], limit: str, reporter: Reporter
) -> tuple[CheckResult | None, float | None]:
    """Run an agent in `folder`. Return its failure, if any, and its cost, if its client reports one."""
    variables = importing_from(folder, environment(agent.name, folder))
    if agent.command:
        ended = execute(agent.command, folder, variables, limit, reporter, stdin=prompt, kind=AGENT)
        return (CheckResult(AGENT, False, ended.evidence) if ended.problem else None), None

    client = client_named(agent.name)
    costs: list[float] = []
    errors: list[str] = []

    def read(line: str) -> list[str]:
        report = client.report(line)
        if report.cost is not None:
            costs.append(report.cost)
        if report.error:
            errors.append(report.error)
        return [report.text, report.error]

    with tempfile.TemporaryDirectory(prefix=f"{folder.name}.", dir=folder.parent) as scratch:
        job = clients.HeadlessJob(
            folder, Path(scratch), [*commands, *_GIT_COMMANDS], arguments=agent.arguments
        )
        launch = client.headless(job)
        for path, text in launch.files.items():
            write_atomically(path, text)
        variables |= launch.environment
        ended = execute(launch.argv, folder, variables, limit, reporter, stdin=prompt, kind=AGENT, read=read)
    message = redact(first_line(errors[-1]))[:300] if errors else ""
    failure = CheckResult(AGENT, False, f"{ended.problem} {message}\n{ended.tail}") if ended.problem else None
    return failure, sum(costs) if costs else None
