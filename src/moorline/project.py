"""A project: the services of a checkout, plus runs, exchange, workflows and upkeep, each built on first use."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from moorline.core.workspace import Workspace
from moorline.services import Services, service
from moorline.storage.database import WAIT_SECONDS

if TYPE_CHECKING:
    from moorline.exchange.exchange import Exchange
    from moorline.learning.learning import Learning
    from moorline.runs.goals import Goals
    from moorline.runs.runs import Runs
    from moorline.upkeep.config import Config
    from moorline.upkeep.doctor import Doctor
    from moorline.upkeep.projects import Projects
    from moorline.upkeep.retention import Retention
    from moorline.upkeep.updates import Updates
    from moorline.workflows.workflows import Workflows


def open_project(
    path: str | Path = ".",
    *,
    agent: str | None = None,
    wait: float = WAIT_SECONDS,
    has_deadline: bool = False,
) -> Project:
    """Open the project that holds `path`, acting as its owner unless `agent` is given.

    `Workspace` describes `wait` and `has_deadline`.
    """
    project = Project(Workspace(Path(path), wait=wait, has_deadline=has_deadline), agent)
    # A restore is all or nothing, so one that was killed is finished before anything reads its half.
    if (project.workspace.local_dir / "restoring.zip").exists():
        from moorline.exchange.restore import finish

        finish(project)
    return project


class Project(Services):
    """Use an instance from one thread at a time. Any number of processes may open the same project."""

    @service
    def runs(self) -> Runs:
        from moorline.runs.runs import Runs

        return Runs(self, default_agent=lambda: self.projects.default_agent())

    @service
    def goals(self) -> Goals:
        from moorline.runs.goals import Goals

        return Goals(self, default_agent=lambda: self.projects.default_agent())

    @service
    def learning(self) -> Learning:
        from moorline.learning.learning import Learning

        return Learning(self, runs=self.runs)

    @service
    def exchange(self) -> Exchange:
        from moorline.exchange.exchange import Exchange

        return Exchange(
            self.core,
            memory=self.memory,
            architecture=self.architecture,
            contracts=self.contracts,
            wiring=self.wiring,
        )

    @service
    def workflows(self) -> Workflows:
        from moorline.workflows.workflows import Workflows

        return Workflows(self.core, self)

    @service
    def config(self) -> Config:
        from moorline.upkeep.config import Config

        return Config(self.core)

    @service
    def doctor(self) -> Doctor:
        from moorline.upkeep.doctor import Doctor

        return Doctor(self)

    @service
    def retention(self) -> Retention:
        from moorline.upkeep.retention import Retention

        return Retention(self, self.runs.prune)

    @service
    def updates(self) -> Updates:
        from moorline.upkeep.updates import Updates

        return Updates(self.core)

    @service
    def projects(self) -> Projects:
        from moorline.upkeep.projects import Projects

        return Projects(self.core)
