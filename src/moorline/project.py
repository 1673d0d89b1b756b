"""A project: the services of a checkout, plus runs, exchange, workflows and upkeep, each built on first use."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from moorline.core.workspace import Workspace
from moorline.services import Services
from moorline.storage.database import WAIT_SECONDS

if TYPE_CHECKING:
    from moorline.exchange.exchange import Exchange
    from moorline.runs.goals import Goals
    from moorline.runs.runs import Runs
    from moorline.upkeep.config import Config
    from moorline.upkeep.doctor import Doctor
    from moorline.upkeep.projects import Projects
    from moorline.upkeep.retention import Retention
    from moorline.upkeep.updates import Updates
    from moorline.workflows.workflows import Workflows


def _runs(project: Project) -> Runs:
    from moorline.runs.runs import Runs

    return Runs(project, open_project)


def _goals(project: Project) -> Goals:
    from moorline.runs.goals import Goals

    return Goals(project, open_project)


def _exchange(project: Project) -> Exchange:
    from moorline.exchange.exchange import Exchange

    return Exchange(project)


def _workflows(project: Project) -> Workflows:
    from moorline.workflows.workflows import Workflows

    return Workflows(project)


def _config(project: Project) -> Config:
    from moorline.upkeep.config import Config

    return Config(project)


def _doctor(project: Project) -> Doctor:
    from moorline.upkeep.doctor import Doctor

    return Doctor(project)


def _retention(project: Project) -> Retention:
    from moorline.upkeep.retention import Retention

    return Retention(project, lambda age, dry_run: len(project.runs.prune(age, dry_run)))


def _updates(project: Project) -> Updates:
    from moorline.upkeep.updates import Updates

    return Updates(project)


def _projects(project: Project) -> Projects:
    from moorline.upkeep.projects import Projects

    return Projects(project)


def open_project(path: str | Path = ".", *, agent: str | None = None, wait: float = WAIT_SECONDS) -> Project:
    """The project that holds `path`, acting as its owner unless `agent` is given.

    `wait` is how many seconds to wait for another process's write, or to spend on indexing.
    """
    project = Project(Workspace(Path(path), wait=wait), agent)
    # A restore is all or nothing, so one that was killed is finished before anything reads its half.
    if (project.workspace.local_dir / "restoring.zip").exists():
        from moorline.exchange.restore import finish

        finish(project)
    return project


class Project(Services):
    """Use an instance from one thread at a time. Any number of processes may open the same project."""

    runs = cached_property(_runs)
    goals = cached_property(_goals)
    exchange = cached_property(_exchange)
    workflows = cached_property(_workflows)
    config = cached_property(_config)
    doctor = cached_property(_doctor)
    retention = cached_property(_retention)
    updates = cached_property(_updates)
    projects = cached_property(_projects)
