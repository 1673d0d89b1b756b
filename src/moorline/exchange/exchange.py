"""`project.exchange`: one import and one export, each with a preview."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from moorline.agents.wiring import Wiring
from moorline.architecture.architecture import Architecture
from moorline.architecture.contracts import Contracts
from moorline.base.errors import Broken, NotAllowed, Refused, one_of
from moorline.base.redaction import redact
from moorline.core.actors import CAPTURE, PROPOSE
from moorline.core.core import Core
from moorline.core.workspace import MEMORY_FOLDER, TEAM_FOLDER
from moorline.exchange import backup, okf, restore, wiki
from moorline.exchange.exporting import Export
from moorline.exchange.importers import (
    adr,
    agent_kernel,
    agent_kit,
    kage,
    kernel_architecture,
    memkernel,
    notes,
)
from moorline.exchange.intake import Intake
from moorline.exchange.private_exports import keep_out_of_git
from moorline.exchange.source import ImportSource, is_concept, require_memory_size
from moorline.exchange.trees import read_tree
from moorline.exchange.values import BundleValidation, Exported, Found, Imported
from moorline.memory.memories import Memories


class Importer(Protocol):
    def recognises(self, source: ImportSource) -> bool: ...
    def read(self, source: ImportSource) -> Iterator[Found]: ...


# The first to recognise a source reads it. OKF asks the least of a page, so it comes last.
IMPORTERS: dict[str, Importer] = {
    "memkernel": memkernel,
    "backup": backup,
    "agent-kernel": agent_kernel,
    "agent-kernel-architecture": kernel_architecture,
    "kage": kage,
    "agent-kit": agent_kit,
    "wiki": wiki,
    "notes": notes,
    "adr": adr,
    "okf": okf,
}
EXPORTS = ("backup", "okf", "wiki")


class Exchange:
    def __init__(
        self,
        core: Core,
        *,
        memory: Memories,
        architecture: Architecture,
        contracts: Contracts,
        wiring: Wiring,
    ) -> None:
        self._core = core
        self._memory = memory
        self._architecture = architecture
        self._contracts = contracts
        self._wiring = wiring

    def import_(
        self,
        path: str | Path,
        *,
        format: str | None = None,
        to: str = "inbox",
        inspect: bool = False,
        replace: bool = False,
    ) -> Imported:
        """Propose what `path` holds, or with `to="memory"` save it. `inspect` changes nothing.

        `replace` puts a backup in place of all that is here, after backing that up.
        """
        core = self._core
        to = one_of(to, ("inbox", "memory"), "destination")
        core.actor.require(PROPOSE, "import")
        if to == "memory" or replace:
            core.actor.require_person("import straight into memory")
        source = ImportSource(
            self._allowed_path(path), core, self._memory, self._architecture, self._contracts
        )
        if core.workspace.root.is_relative_to(source.path):
            raise Refused("That folder holds this whole project. Name a bundle's or a tool's own folder.")
        format = one_of(format, IMPORTERS, "format") if format else _detected_format(source)
        if format == "backup":
            core.actor.require_person("import a backup")
        elif replace:
            raise Refused(
                f"Only a backup can replace what is here, and this is {format}. Leave out --replace."
            )
        with _explaining_malformed(source, format):
            if replace:
                return restore.replace(source, self._wiring, inspect)
            intake = Intake(source, format, to_memory=to == "memory")
            intake.consider(IMPORTERS[format].read(source))
        if not (intake.items or intake.known or intake.left_out):
            raise Refused(f"{path} holds nothing to import as {format}. Check the path and the format.")
        if not inspect and intake.items:
            intake.store()
            core.audit.record("import", format, f"{len(intake.items)} to {to} from {source.path.name}")
        return Imported(
            format, to, inspect, intake.items, intake.known, intake.left_out, redactions=intake.redactions
        )

    def export(
        self,
        path: str | Path,
        *,
        format: str = "backup",
        dry_run: bool = False,
        private: bool = False,
        observations: bool = True,
    ) -> Exported:
        """Write a backup, an OKF bundle or a wiki.

        `private` adds private memories to a bundle. Without `observations`, a backup leaves out session logs.
        """
        actor, workspace = self._core.actor, self._core.workspace
        format, target = one_of(format, EXPORTS, "format"), self._allowed_path(path)
        actor.require(CAPTURE, "export")
        if format == "backup" or private:
            actor.require_person("export private memory")
        if private and format == "wiki":
            raise Refused("A wiki holds project memories only. Use --format okf for private ones.")
        if not observations and format != "backup":
            raise Refused("Only a backup holds observations. Leave out --no-observations.")
        if target.is_relative_to(workspace.root / TEAM_FOLDER):
            raise Refused(f"An export inside {TEAM_FOLDER} would be read as memory. Name another place.")
        if not actor.is_person and "/." in f"/{workspace.relative(target)}":
            raise NotAllowed(
                "Hidden folders hold settings and instructions. Export to a plain folder, such as wiki."
            )
        export = Export(self._core, self._memory, target, format)
        if format == "backup":
            export.backup(observations)
        elif format == "okf":
            export.okf(private)
        else:
            export.wiki()
        is_private = format == "backup" or private
        if is_private:
            keep_out_of_git(target, dry_run=dry_run)
        return export.write(dry_run, 0o600 if is_private else None)

    def validate(self, path: str | Path | None = None) -> BundleValidation:
        """Check a bundle against OKF; by default this project's memory folder."""
        if path is None:
            self._core.actor.require_person("list the memory folder's files")
        tree = read_tree(
            self._core.workspace.root / MEMORY_FOLDER if path is None else self._allowed_path(path)
        )
        concepts = sum(map(is_concept, tree))
        if not concepts and "index.md" not in tree:
            raise Refused("There is no Markdown file there to check. Name a bundle's folder or archive.")
        findings = list(okf.findings(tree))
        return BundleValidation(all(finding.severity != "error" for finding in findings), concepts, findings)

    def _allowed_path(self, path: str | Path) -> Path:
        """Resolve a path, and refuse one that an agent may not read or write."""
        if "\0" in str(path):
            raise Refused("That is not a path. Name a file or folder.")
        full, workspace = Path(os.path.realpath(os.path.expanduser(path))), self._core.workspace
        if not self._core.actor.is_person:
            inside = workspace.relative(full)
            is_ours = any(map(full.is_relative_to, (workspace.state_dir, workspace.home / "knowledge")))
            if inside is None or is_ours or {".git", TEAM_FOLDER} & {*inside.lower().split("/")}:
                raise NotAllowed(
                    f"An agent's path must be in the repository, and outside .git and {TEAM_FOLDER}."
                )
        return full


def _detected_format(source: ImportSource) -> str:
    for format, importer in IMPORTERS.items():
        if importer.recognises(source):
            return format
    for name in filter(is_concept, source.files):
        require_memory_size(len(source.files[name]), redact(name))
    raise Refused(
        f"{source.path} holds no other tool's data, and no .md file with readable frontmatter and a type. "
        "For plain Markdown, give --format okf."
    )


@contextmanager
def _explaining_malformed(source: ImportSource, format: str) -> Iterator[None]:
    """Importers assume well-formed data. Turn the errors that other data causes into one clear message."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise Broken(
            f"{source.path} is not laid out as {format} should be ({type(error).__name__}). "
            "Nothing was imported: export it again."
        ) from error
