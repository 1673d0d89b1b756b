"""Finds what is wrong with a project's setup, by trying it."""

from collections.abc import Callable
from typing import NamedTuple

from moorline.base.errors import explain
from moorline.base.findings import Finding
from moorline.base.programs import on_path
from moorline.code.sources import WorkingTree
from moorline.services import Services
from moorline.upkeep.agent_checks import check_agents
from moorline.upkeep.notes import ERROR, FIXED, OK, WARNING, Notes
from moorline.upkeep.storage_checks import check_storage


class DoctorCheck(NamedTuple):
    name: str
    status: str
    detail: str


class Diagnosis(NamedTuple):
    ok: bool
    checks: list[DoctorCheck]


class Doctor:
    def __init__(self, services: Services) -> None:
        self._services = services

    def examine(self, *, fix: bool = False) -> Diagnosis:
        """Run every check. `fix` also rebuilds derived files and salvages `state.db`; it never changes a memory."""
        if fix:
            self._services.actor.require_person("repair the project")
        checks: dict[str, Callable[[], Notes]] = {
            "git": self._git,
            "storage": lambda: check_storage(self._services.core, fix),
            "settings": self._settings,
            "memories": self._memories,
            "search": self._search,
            "guards": lambda: _notes_for(self._services.guards.problems(), "The guards can be read."),
            "shared sources": self._shared_sources,
            "architecture": self._architecture,
            "compiled files": lambda: self._compiled(fix),
            "agents": lambda: check_agents(self._services),
            "plugins": self._plugins,
        }
        results = []
        for name, check in checks.items():
            try:
                results += [DoctorCheck(name, *note) for note in check()]
            except Exception as error:
                message = explain(error)
                if not message:
                    raise
                results.append(DoctorCheck(name, ERROR, message))
        return Diagnosis(all(result.status != ERROR for result in results), results)

    def _git(self) -> Notes:
        workspace = self._services.workspace
        if not on_path("git"):
            return [(ERROR if workspace.is_git else WARNING, "git is not on PATH. Install it.")]
        if not workspace.is_git and (workspace.root / ".git").is_file():
            cause = (
                "This worktree's repository is not where its .git file says, so private memories are missing."
            )
            return [(WARNING, f"{cause} If it was moved, run `git worktree repair` there.")]
        if not workspace.is_git:
            return [(WARNING, "This folder is not a git repository, so memories are not shared.")]
        return [(OK, workspace.git.run("version"))]

    def _settings(self) -> Notes:
        if self._services.settings.all() and not self._services.settings.is_trusted():
            return [(WARNING, "The repository's commands and plugins wait for `moorline trust project`.")]
        return [(OK, "The settings can be read.")]

    def _memories(self) -> Notes:
        memories = self._services.memory.raw
        memories.scan()
        broken = [
            (ERROR, f"{memories.path(memory.tier, memory.id) or memory.id} cannot be used: {memory.problem}.")
            for memory in memories.problems()
        ]
        return broken or [(OK, f"All {sum(memories.counts().values()):,} can be read.")]

    def _search(self) -> Notes:
        model = self._services.model
        yield OK if model.available or model.folder is None else WARNING, model.describe()
        if model.available:
            model.embed(["A model that cannot be loaded fails here."])
            if waiting := self._services.memory.backlog():
                yield (
                    WARNING,
                    f"Memories without a vector yet: {waiting:,}. `moorline index` embeds them now.",
                )

    def _shared_sources(self) -> Notes:
        for source in self._services.shared.list():
            age = f"{source.name} is pinned to a commit of {source.date}, {source.age_days:,} days old."
            yield OK, f"{age} `moorline shared update {source.name}` fetches the newest."
            for edit in source.edits:
                yield WARNING, f"{edit.item} in {source.name} was {edit.change} by hand."

    def _architecture(self) -> Notes:
        if self._services.architecture.policy() is None:
            return []
        return _notes_for(self._services.architecture.validate().findings, "The policy is valid.")

    def _compiled(self, fix: bool) -> Notes:
        wiring, workspace = self._services.wiring, self._services.workspace
        if fix and wiring.findings(WorkingTree(workspace)):
            yield from ((FIXED, f"Compiled {change.path} again.") for change in wiring.sync().changes)
        if wiring.clients():
            yield from _notes_for(wiring.findings(WorkingTree(workspace)), "They are up to date.")

    def _plugins(self) -> Notes:
        plugins = self._services.plugins.describe()
        return [
            (WARNING, f"{p.name}: {p.problem}") if p.problem else (OK, f"{p.name} loads.") for p in plugins
        ]


def _notes_for(findings: list[Finding], if_none: str) -> Notes:
    return [(f.severity, f"{f.path}: {f.message_with_hint}") for f in findings] or [(OK, if_none)]
