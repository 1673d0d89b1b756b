"""The services of one checkout, up to the gate and the context for agents.

Each is imported and built on first use, so that a hook loads only what it needs.
`Project` extends `Services` with the features that are built on top of these, such as runs.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from moorline.core.core import Core
from moorline.core.workspace import Workspace

if TYPE_CHECKING:
    from moorline.agents.wiring import Wiring
    from moorline.architecture.architecture import Architecture
    from moorline.architecture.contracts import Contracts
    from moorline.code.index import CodeIndex
    from moorline.context.briefing import Briefing
    from moorline.context.lifecycle import Lifecycle
    from moorline.core.trust import Trust
    from moorline.documents.documents import Documents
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
    from moorline.search.model import Model

T = TypeVar("T")


def _code(project: Services) -> CodeIndex:
    from moorline.code.index import CodeIndex

    return CodeIndex(project.workspace, lambda: project.settings.get("code.source_roots"))


def _model(project: Services) -> Model:
    from moorline.search.model import Model

    return Model(project.workspace.home, project.settings.get("search.model"))


def _memory(project: Services) -> Memories:
    from moorline.memory.memories import Memories

    return Memories(project, rules_changed=lambda: project.wiring.sync())


def _documents(project: Services) -> Documents:
    from moorline.documents.documents import Documents

    return Documents(project, lambda name: project.plugins.reasoner(name))


def _architecture(project: Services) -> Architecture:
    from moorline.architecture.architecture import Architecture

    return Architecture(project)


def _contracts(project: Services) -> Contracts:
    from moorline.architecture.contracts import Contracts

    return Contracts(project)


def _reuse(project: Services) -> Reuse:
    from moorline.reuse.reuse import Reuse

    return Reuse(project)


def _rules(project: Services) -> Rules:
    from moorline.rules.rules import Rules

    return Rules(project)


def _guards(project: Services) -> Guards:
    from moorline.rules.guards import Guards

    return Guards(project)


def _sessions(project: Services) -> Sessions:
    from moorline.journal.sessions import Sessions

    return Sessions(project)


def _failures(project: Services) -> Failures:
    from moorline.journal.failures import Failures

    return Failures(project)


def _episodes(project: Services) -> Episodes:
    from moorline.journal.episodes import Episodes

    return Episodes(project)


def _locks(project: Services) -> Locks:
    from moorline.journal.locks import Locks

    return Locks(project)


def _wiring(project: Services) -> Wiring:
    from moorline.agents.wiring import Wiring

    return Wiring(project)


def _gate(project: Services) -> Gate:
    from moorline.gate.check import Gate

    return Gate(project)


def _actions(project: Services) -> ActionGate:
    from moorline.gate.actions import ActionGate

    return ActionGate(project)


def _review(project: Services) -> Review:
    from moorline.memory.review import Review

    return Review(project)


def _trust(project: Services) -> Trust:
    from moorline.core.trust import Trust

    return Trust(project.core)


def _briefing(project: Services) -> Briefing:
    from moorline.context.briefing import Briefing

    return Briefing(project)


def _lifecycle(project: Services) -> Lifecycle:
    from moorline.context.lifecycle import Lifecycle

    return Lifecycle(project)


class Services:
    """Use an instance from one thread at a time. Any number of processes may open the same checkout."""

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

    def __init__(self, workspace: Workspace, agent: str | None) -> None:
        self.workspace = workspace
        self.root = workspace.root
        self.core = Core(workspace, agent, self)
        self.settings = self.core.settings
        self.actor = self.core.actor
        self.audit = self.core.audit
        self.plugins = self.core.plugins
        self.agent = agent

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.workspace.close()

    def open_checkout(self, path: Path, *, agent: str | None = None) -> Self:
        """Open the same kind of object in another worktree, so that plugins there see a whole project."""
        return type(self)(Workspace(path), agent)

    def attempt(self, operation: Callable[[], T], *, reading: bool = False) -> T:
        return self.workspace.attempt(operation, reading=reading)
