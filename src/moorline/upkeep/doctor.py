"""Finding what is wrong with a project's setup, by trying it."""

import os
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from moorline.agents.probes import Probe
from moorline.base import clock
from moorline.base.errors import Refused, explain
from moorline.base.files import is_leftover, read_text
from moorline.base.findings import Finding
from moorline.base.programs import on_path
from moorline.code.sources import WorkingTree
from moorline.core.workspace import TEAM_FOLDER
from moorline.storage.database import is_damaged
from moorline.upkeep.parts import Parts
from moorline.upkeep.salvage import salvage

OK, FIXED, WARNING, ERROR = "ok", "fixed", "warning", "error"
_LAUNCH_SECONDS = 30
_FIX = "Run `moorline doctor --fix`."

_Notes = Iterable[tuple[str, str]]


class DoctorCheck(NamedTuple):
    name: str
    status: str
    detail: str


class Diagnosis(NamedTuple):
    ok: bool
    checks: list[DoctorCheck]


class Doctor:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def examine(self, *, fix: bool = False) -> Diagnosis:
        """`fix` rebuilds what is derived and salvages the state. It never changes a memory or goes online."""
        if fix:
            self._parts.actor.require_person("repair the project")
        checks: dict[str, Callable[[], _Notes]] = {
            "git": self._git,
            "storage": lambda: self._storage(fix),
            "settings": self._settings,
            "memories": self._memories,
            "search": self._search,
            "guards": lambda: _noted(self._parts.guards.problems(), "The guards can be read."),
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
                if not (message := explain(error)):
                    raise
                results.append(DoctorCheck(name, ERROR, message))
        return Diagnosis(all(result.status != ERROR for result in results), results)

    def _git(self) -> _Notes:
        workspace = self._parts.workspace
        if not on_path("git"):
            return [(ERROR if workspace.is_git else WARNING, "git is not on PATH. Install it.")]
        if not workspace.is_git:
            return [(WARNING, "This folder is not a git repository, so memories are not shared.")]
        return [(OK, workspace.git.run("version"))]

    def _storage(self, fix: bool) -> Iterator[tuple[str, str]]:
        workspace = self._parts.workspace
        workspace.databases.close_state()
        if is_damaged(state := workspace.state_file):
            if not fix:
                raise Refused(f"{state} is damaged. {_FIX}")
            yield FIXED, f"Saved what could be read of the state. The damaged file is {salvage(state)}."
        caches = {
            path
            for folder in (workspace.state_dir, workspace.local_dir)
            for path in folder.glob("cache/*.db")
        }
        if any(map(is_damaged, caches)):
            if fix:
                workspace.databases.discard_caches()
            yield (FIXED, "Discarded a damaged index.") if fix else (ERROR, f"An index is damaged. {_FIX}")
        folders = (
            workspace.root / TEAM_FOLDER,
            workspace.state_dir / "private",
            workspace.home / "knowledge",
        )
        for path in (path for folder in folders for path in folder.rglob(".*") if is_leftover(path)):
            if fix:
                path.unlink()
            yield (FIXED, f"Removed {path}.") if fix else (WARNING, f"A killed write left {path}. {_FIX}")
        workspace.state.require_durable()
        yield OK, f"State is in {workspace.state_dir}."

    def _settings(self) -> _Notes:
        if self._parts.settings.all() and not self._parts.settings.is_trusted():
            return [(WARNING, "The repository's commands and plugins wait for `moorline trust project`.")]
        return [(OK, "The settings can be read.")]

    def _memories(self) -> _Notes:
        catalog = self._parts.memory.catalog
        catalog.refresh(thorough=True)
        broken = [
            (ERROR, f"{catalog.path_of(m) or m.id} cannot be used: {m.problem}.") for m in catalog.problems()
        ]
        return broken or [(OK, f"All {sum(catalog.counts().values()):,} can be read.")]

    def _search(self) -> Iterator[tuple[str, str]]:
        model = self._parts.model
        yield OK if model.available or model.folder is None else WARNING, model.describe()
        if model.available:
            model.embed(["A model that cannot be loaded fails here."])
            if waiting := self._parts.memory.catalog.search.backlog():
                yield (
                    WARNING,
                    f"Memories without a vector yet: {waiting:,}. `moorline index` embeds them now.",
                )

    def _architecture(self) -> _Notes:
        if self._parts.architecture.policy() is None:
            return []
        return _noted(self._parts.architecture.validate().findings, "The policy is valid.")

    def _compiled(self, fix: bool) -> Iterator[tuple[str, str]]:
        wiring, workspace = self._parts.wiring, self._parts.workspace
        if fix and wiring.findings(WorkingTree(workspace)):
            yield from ((FIXED, f"Compiled {change.path} anew.") for change in wiring.sync().changes)
        if wiring.clients():
            yield from _noted(wiring.findings(WorkingTree(workspace)), "They are up to date.")

    def _agents(self) -> Iterator[tuple[str, str]]:
        workspace = self._parts.workspace
        if not (probes := self._parts.wiring.probes()):
            yield WARNING, "No agent has hooks or the MCP server. `moorline init` wires them."
        for done, probe in enumerate(probes, 1):
            problem = probe.problem or _launch(probe, workspace.root)
            workspace.progress(done, len(probes))
            subject = f"{probe.client} {probe.kind} in {probe.file}"
            yield (ERROR, f"{subject}: {problem}") if problem else (OK, f"{subject} answers.")
        for path in self._parts.wiring.git_gaps():
            yield WARNING, f"{path} lacks Moorline's part. Run `moorline init`."
        last = (read_text(workspace.state_dir / "hook.log") or "").strip().rpartition("\n")[2]
        if last >= clock.now(-86400):
            yield WARNING, f"A hook failed in the last day: {last}"

    def _plugins(self) -> _Notes:
        plugins = self._parts.plugins.describe()
        return [
            (WARNING, f"{p.name}: {p.problem}") if p.problem else (OK, f"{p.name} loads.") for p in plugins
        ]


def _noted(findings: list[Finding], all_well: str) -> _Notes:
    return [(f.severity, f"{f.path}: {f.message} {f.cure}".strip()) for f in findings] or [(OK, all_well)]


def _launch(probe: Probe, root: Path) -> str:
    """Why the command does not work, or nothing."""
    if not (program := on_path(probe.argv[0])):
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
    said = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return f"It exited with {ran.returncode}: {said}" if ran.returncode else ""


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
