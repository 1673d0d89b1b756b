"""The services of one checkout, up to the gate and the context for agents.

Each is imported and built on first use, so that a hook loads only what it needs.
`Project` extends `Services` with the features that are built on top of these, such as runs.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from moorline.core.core import Core
from moorline.core.workspace import Workspace
from moorline.storage.recovery import with_recovery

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
    from moorline.gate.previews import Previews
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
    from moorline.shared.shared import Shared

T = TypeVar("T")


def _load_model(services: Services) -> Model:
    from moorline.search.model import Model

    return Model(services.workspace.home, services.settings.get("search.model"))


def service(build: Callable[[Any], T]) -> cached_property[T]:
    """Make a property that builds a service once, and adds recovery to each of its public methods."""
    return cached_property(lambda self: with_recovery(build(self), self.workspace.databases))


class _OnFirstUse:
    def __init__(self, get_service: Callable[[], object]) -> None:
        self._get_service = get_service

    def __getattr__(self, name: str) -> object:
        return getattr(self._get_service(), name)


def on_first_use(get_service: Callable[[], T]) -> T:
    """Return a stand-in for a service, so that it is neither imported nor built unless its receiver uses it."""
    return cast(T, _OnFirstUse(get_service))


class Services:
    """Use an instance from one thread at a time. Any number of processes may open the same checkout."""

    def __init__(self, workspace: Workspace, agent: str | None) -> None:
        self.workspace = workspace
        self.root = workspace.root
        self.core = Core(workspace, agent, self)
        self.settings = self.core.settings
        self.actor = self.core.actor
        self.audit = with_recovery(self.core.audit, workspace.databases)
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
        """Run several calls as one operation, with the recovery from damaged databases that each has."""
        return self.workspace.attempt(operation, reading=reading)

    @service
    def code(self) -> CodeIndex:
        from moorline.code.index import CodeIndex

        return CodeIndex(self.workspace, lambda: self.settings.get("code.source_roots"))

    # The model uses no database and is called from other threads, so it gets no recovery.
    model = cached_property(_load_model)

    @service
    def memory(self) -> Memories:
        from moorline.memory.memories import Memories

        return Memories(
            self.core,
            code=lambda: self.code,
            model=lambda: self.model,
            compile_rules=self._compile_rules,
        )

    def _compile_rules(self) -> list[str]:
        """Update the agents' instruction files, and say why for each that could not be written."""
        return [f"{file.path}: {file.reason}" for file in self.wiring.sync().skipped]

    @service
    def documents(self) -> Documents:
        from moorline.documents.documents import Documents

        return Documents(self.core, memories=self.memory, code=self.code, model=self.model)

    @service
    def architecture(self) -> Architecture:
        from moorline.architecture.architecture import Architecture

        return Architecture(self.core, code=self.code, contracts=self.contracts)

    @service
    def contracts(self) -> Contracts:
        from moorline.architecture.contracts import Contracts

        return Contracts(self.core, code=self.code)

    @service
    def reuse(self) -> Reuse:
        from moorline.reuse.reuse import Reuse

        return Reuse(self.core, code=self.code, model=self.model, architecture=self.architecture)

    @service
    def rules(self) -> Rules:
        from moorline.rules.rules import Rules

        return Rules(self.core, memory=self.memory)

    @service
    def guards(self) -> Guards:
        from moorline.rules.guards import Guards

        return Guards(self.core, memory=self.memory, rules=self.rules)

    @service
    def shared(self) -> Shared:
        from moorline.shared.shared import Shared

        return Shared(self.core, memory=self.memory)

    @service
    def sessions(self) -> Sessions:
        from moorline.journal.sessions import Sessions

        return Sessions(self.core, self.memory)

    @service
    def failures(self) -> Failures:
        from moorline.journal.failures import Failures

        return Failures(self.core, self.memory)

    @service
    def episodes(self) -> Episodes:
        from moorline.journal.episodes import Episodes

        return Episodes(self.core, self.memory, self.model)

    @service
    def locks(self) -> Locks:
        from moorline.journal.locks import Locks

        return Locks(self.core)

    @service
    def wiring(self) -> Wiring:
        from moorline.agents.wiring import Wiring

        return Wiring(self.core, rules=self.rules)

    @service
    def gate(self) -> Gate:
        from moorline.gate.check import Gate

        return Gate(
            self.core,
            code=self.code,
            memory=self.memory,
            guards=self.guards,
            architecture=self.architecture,
            reuse=self.reuse,
            wiring=self.wiring,
        )

    @service
    def actions(self) -> ActionGate:
        from moorline.gate.actions import ActionGate

        return ActionGate(
            self.core,
            guards=self.guards,
            get_contracts=lambda: self.contracts,
            get_architecture=lambda: self.architecture,
        )

    @service
    def review(self) -> Review:
        from moorline.memory.review import Review
        from moorline.rules.rule import guard_frontmatter

        return Review(self.core, memories=self.memory, guard_frontmatter=guard_frontmatter)

    @service
    def previews(self) -> Previews:
        from moorline.gate.previews import Previews

        return Previews(self.core, review=self.review)

    @service
    def trust(self) -> Trust:
        from moorline.core.trust import Trust

        return Trust(self.core)

    @service
    def briefing(self) -> Briefing:
        from moorline.context.briefing import Briefing

        return Briefing(
            self.core,
            memory=self.memory,
            code=self.code,
            rules=self.rules,
            sessions=self.sessions,
            failures=self.failures,
            locks=self.locks,
            architecture=self.architecture,
            contracts=self.contracts,
            reuse=self.reuse,
        )

    @service
    def lifecycle(self) -> Lifecycle:
        from moorline.context.lifecycle import Lifecycle

        return Lifecycle(
            self.core,
            memory=self.memory,
            rules=self.rules,
            guards=on_first_use(lambda: self.guards),
            sessions=on_first_use(lambda: self.sessions),
            failures=on_first_use(lambda: self.failures),
            locks=on_first_use(lambda: self.locks),
        )
