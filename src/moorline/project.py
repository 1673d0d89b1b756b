"""Builds the parts lazily and hands them out, so that a hook imports only what it uses.

A part is given the project, and declares which of its parts it needs in a `Protocol`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from moorline.core.core import Core
from moorline.core.workspace import Workspace
from moorline.storage.database import WAIT_SECONDS

if TYPE_CHECKING:
    from moorline.agents.wiring import Wiring
    from moorline.architecture.architecture import Architecture
    from moorline.architecture.contracts import Contracts
    from moorline.code.index import CodeIndex
    from moorline.context.briefing import Briefing
    from moorline.context.lifecycle import Lifecycle
    from moorline.core.trust import Trust
    from moorline.documents.documents import Documents
    from moorline.exchange.exchange import Exchange
    from moorline.gate.actions import ActionGate
    from moorline.gate.check import Gate
    from moorline.journal.episodes import Episodes
    from moorline.journal.failures import Failures
    from moorline.journal.locks import Locks
    from moorline.journal.sessions import Sessions
    from moorline.memory.memories import Memories
    from moorline.memory.review import Review
    from moorline.reuse.reuse import Reuse
    from moorline.rules.guards import Guards
    from moorline.rules.rules import Rules
    from moorline.runs.goals import Goals
    from moorline.runs.runs import Runs
    from moorline.search.model import Model
    from moorline.upkeep.config import Config
    from moorline.upkeep.doctor import Doctor
    from moorline.upkeep.projects import Projects
    from moorline.upkeep.retention import Retention
    from moorline.upkeep.updates import Updates
    from moorline.workflows.workflows import Workflows

T = TypeVar("T")


def _code(project: Project) -> CodeIndex:
    from moorline.code.index import CodeIndex

    return CodeIndex(project.workspace, lambda: project.settings.get("code.source_roots"))


def _model(project: Project) -> Model:
    from moorline.search.model import Model

    return Model(project.workspace.home, project.settings.get("search.model"))


def _memory(project: Project) -> Memories:
    from moorline.memory.memories import Memories

    return Memories(project, rules_changed=lambda: project.wiring.sync())


def _documents(project: Project) -> Documents:
    from moorline.documents.documents import Documents

    return Documents(project, lambda name: project.plugins.reasoner(name))


def _architecture(project: Project) -> Architecture:
    from moorline.architecture.architecture import Architecture

    return Architecture(project)


def _contracts(project: Project) -> Contracts:
    from moorline.architecture.contracts import Contracts

    return Contracts(project)


def _reuse(project: Project) -> Reuse:
    from moorline.reuse.reuse import Reuse

    return Reuse(project)


def _rules(project: Project) -> Rules:
    from moorline.rules.rules import Rules

    return Rules(project)


def _guards(project: Project) -> Guards:
    from moorline.rules.guards import Guards

    return Guards(project)


def _sessions(project: Project) -> Sessions:
    from moorline.journal.sessions import Sessions

    return Sessions(project)


def _failures(project: Project) -> Failures:
    from moorline.journal.failures import Failures

    return Failures(project)


def _episodes(project: Project) -> Episodes:
    from moorline.journal.episodes import Episodes

    return Episodes(project)


def _locks(project: Project) -> Locks:
    from moorline.journal.locks import Locks

    return Locks(project)


def _wiring(project: Project) -> Wiring:
    from moorline.agents.wiring import Wiring

    return Wiring(project)


def _gate(project: Project) -> Gate:
    from moorline.gate.check import Gate

    return Gate(project)


def _actions(project: Project) -> ActionGate:
    from moorline.gate.actions import ActionGate

    return ActionGate(project)


def _review(project: Project) -> Review:
    from moorline.memory.review import Review

    return Review(project)


def _trust(project: Project) -> Trust:
    from moorline.core.trust import Trust

    return Trust(project.core)


def _briefing(project: Project) -> Briefing:
    from moorline.context.briefing import Briefing

    return Briefing(project)


def _lifecycle(project: Project) -> Lifecycle:
    from moorline.context.lifecycle import Lifecycle

    return Lifecycle(project)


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


class Project:
    """For one thread at a time. Any number of processes may have the same project open."""

    code = cached_property(_code)
    model = cached_property(_model)
    memory = cached_property(_memory)
    documents = cached_property(_documents)
    architecture = cached_property(_architecture)
    contracts = cached_property(_contracts)
    reuse = cached_property(_reuse)
    rules = cached_property(_rules)
    guards = cached_property(_guards)
    sessions = cached_property(_sessions)
    failures = cached_property(_failures)
    episodes = cached_property(_episodes)
    locks = cached_property(_locks)
    wiring = cached_property(_wiring)
    gate = cached_property(_gate)
    actions = cached_property(_actions)
    review = cached_property(_review)
    trust = cached_property(_trust)
    briefing = cached_property(_briefing)
    lifecycle = cached_property(_lifecycle)
    runs = cached_property(_runs)
    goals = cached_property(_goals)
    exchange = cached_property(_exchange)
    workflows = cached_property(_workflows)
    config = cached_property(_config)
    doctor = cached_property(_doctor)
    retention = cached_property(_retention)
    updates = cached_property(_updates)
    projects = cached_property(_projects)

    def __init__(self, workspace: Workspace, agent: str | None) -> None:
        self.workspace = workspace
        self.root = workspace.root
        self.core = Core(workspace, agent, self)
        self.settings = self.core.settings
        self.actor = self.core.actor
        self.audit = self.core.audit
        self.plugins = self.core.plugins
        self.agent = agent

    def __enter__(self) -> Project:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.workspace.close()

    def attempt(self, operation: Callable[[], T], *, reading: bool = False) -> T:
        return self.workspace.attempt(operation, reading=reading)
