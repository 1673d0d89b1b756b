"""Finds what is wrong with a project's setup, by trying it."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from moorline.agents.probes import Probe
from moorline.base import clock
from moorline.base.errors import explain
from moorline.base.files import read_text
from moorline.base.findings import Finding
from moorline.base.programs import on_path
from moorline.code.sources import WorkingTree
from moorline.services import Services
from moorline.upkeep.notes import ERROR, FIXED, OK, WARNING, Notes
from moorline.upkeep.storage_checks import check_storage

_LAUNCH_SECONDS = 30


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
            "agents": self._agents,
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

    def _agents(self) -> Notes:
        workspace = self._services.workspace
        probes = self._services.wiring.probes()
        if not probes:
            yield WARNING, "No agent has hooks or the MCP server. `moorline init` wires them."
        for done, probe in enumerate(probes, 1):
            problem = probe.problem or _launch(probe, workspace.root)
            workspace.progress(done, len(probes))
            subject = f"{probe.client} {probe.kind} in {probe.file}"
            yield (ERROR, f"{subject}: {problem}") if problem else (OK, f"{subject} answers.")
        for path in self._services.wiring.git_gaps():
            yield WARNING, f"{path} lacks Moorline's lines. Run `moorline init`."
        last = (read_text(workspace.state_dir / "hook.log") or "").strip().rpartition("\n")[2]
        if last >= clock.now(-86400):
            yield WARNING, f"A hook failed in the last day: {last}"

    def _plugins(self) -> Notes:
        plugins = self._services.plugins.describe()
        return [
            (WARNING, f"{p.name}: {p.problem}") if p.problem else (OK, f"{p.name} loads.") for p in plugins
        ]


def _notes_for(findings: list[Finding], if_none: str) -> Notes:
    return [(f.severity, f"{f.path}: {f.message} {f.cure}".strip()) for f in findings] or [(OK, if_none)]


def _launch(probe: Probe, root: Path) -> str:
    """Run a wired command, and return why it does not work, or "" if it does."""
    program = on_path(probe.argv[0])
    if not program:
        return f"{probe.argv[0]} is not on PATH. Install Moorline with pipx or uv tool."
    try:
        if probe.kind == "mcp":
            return "" if "recall" in _tools_of(program, probe.argv[1:], root) else "It offers no recall tool."
        ran = subprocess.run(
            [program, *probe.argv[1:]],
            input=probe.stdin.encode(),
            cwd=root,
            capture_output=True,
            timeout=_LAUNCH_SECONDS,
        )
    except Exception as error:  # The SDK wraps whatever went wrong in a group.
        return f"It did not answer ({type(error).__name__}). Run `{' '.join(probe.argv)}` to see why."
    message = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return f"It exited with {ran.returncode}: {message}" if ran.returncode else ""


def _tools_of(program: str, arguments: list[str], root: Path) -> list[str]:
    import anyio
    from mcp import Client, StdioServerParameters, stdio_client

    async def ask() -> list[str]:
        server = StdioServerParameters(command=program, args=arguments, cwd=root, env=dict(os.environ))
        # By default the SDK hands on `sys.stderr`, which in a notebook or a test is no file.
        with anyio.fail_after(_LAUNCH_SECONDS), open(os.devnull, "w") as errors:
            async with Client(stdio_client(server, errors)) as client:
                return [tool.name for tool in (await client.list_tools()).tools]

    return anyio.run(ask)
