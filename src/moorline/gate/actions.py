"""The one decision made before an agent's tool runs. It denies, or says nothing."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from moorline.agents.edits import Edit
from moorline.agents.events import Event
from moorline.base.errors import Broken, Refused
from moorline.base.files import read_bytes
from moorline.code.git_objects import may_be_sparse
from moorline.core.core import Core
from moorline.core.workspace import POLICY_FILE
from moorline.rules.active import ActiveGuards
from moorline.rules.additions import as_text
from moorline.rules.guards import Guards
from moorline.rules.rule import Denial
from moorline.shell import Write, is_known, locate
from moorline.storage.recovery import only_reads

if TYPE_CHECKING:
    from moorline.architecture.architecture import Architecture
    from moorline.architecture.contracts import Contracts


class ActionGate:
    """Applies the guards, then the active change contract, then the architecture policy."""

    def __init__(
        self,
        core: Core,
        *,
        guards: Guards,
        get_contracts: Callable[[], Contracts],
        get_architecture: Callable[[], Architecture],
    ) -> None:
        """Contracts and the architecture are slow to import, so they are fetched only where they are used."""
        self._workspace = core.workspace
        self._audit = core.audit
        self._guards = guards
        self._get_contracts = get_contracts
        self._get_architecture = get_architecture

    @only_reads
    def denial_of(self, event: Event) -> Denial | None:
        """Return the denial of the tool call in a hook's event, or None. Nothing is recorded."""
        if event.moment != "before_tool" or not (event.command or event.edits):
            return None
        cwd = self._real_folder(event.cwd)
        edits = [_write_of(edit, cwd) for edit in event.edits]
        guards = self._guards.active(scan=False)
        return self._denial(guards, event.command, edits, cwd, hides_typed_input=event.hides_typed_input)

    def record_denial(self, event: Event, denial: Denial) -> None:
        """Add a denied tool call to the audit log."""
        attempt = event.command or " ".join(edit.path for edit in event.edits)
        self._audit.record("denied", denial.rule, attempt)

    def command(self, text: str, cwd: Path | str = "") -> Denial | None:
        """Return the denial that an agent would get for this shell command, which is not run."""
        if not text.strip():
            raise Refused("The command is empty. Give one to try, in quotes.")
        return self._denial(self._guards.active(), text, [], self._real_folder(cwd))

    def path(self, path: str, cwd: Path | str = "", content: str | None = None) -> Denial | None:
        """Return the denial that an agent would get for writing this file, which is not written."""
        if not path.strip():
            raise Refused("The path is empty. Name a file to try.")
        folder = self._real_folder(cwd)
        return self._denial(self._guards.active(), "", [Write(_absolute(path, folder), content)], folder)

    def _real_folder(self, cwd: Path | str) -> str:
        return os.path.realpath(_absolute(str(cwd), str(self._workspace.root)))

    def _denial(
        self,
        guards: ActiveGuards,
        command: str,
        edits: list[Write],
        cwd: str,
        *,
        hides_typed_input: bool = False,
    ) -> Denial | None:
        try:
            calls = guards.calls(command, cwd) if command else []
        except Refused as refusal:
            return Denial("too-complex", str(refusal))
        denial = guards.call_denial(calls, hides_typed_input=hides_typed_input)
        if denial:
            return denial
        writes = [*edits, *guards.writes(calls)]
        writes = [write for write in writes if not (guards.repairs(write) or self._repairs_policy(write))]
        denial = guards.write_denial(writes, calls)
        for write in writes:
            denial = denial or self._contract_denial(write) or self._architecture_denial(write)
        return denial

    def _repairs_policy(self, write: Write) -> bool:
        """Return True for an edit to an architecture policy that cannot be read."""
        if write.removes or self._workspace.inside(write.path) != POLICY_FILE:
            return False
        try:
            self._get_architecture().policy()
        except Broken:
            return True
        return False

    def _contract_denial(self, write: Write) -> Denial | None:
        path = self._file_written(write) if os.path.lexists(self._workspace.contract_file) else None
        reason = self._get_contracts().denial(path) if path else None
        return Denial("contract", reason) if reason else None

    def _architecture_denial(self, write: Write) -> Denial | None:
        may_have_policy = os.path.lexists(self._workspace.root / POLICY_FILE) or may_be_sparse(
            self._workspace.git_dir
        )
        path = self._file_written(write) if may_have_policy else None
        if not path or not self._get_architecture().guards(path):
            return None
        content = write.text if write.text is not None and is_known(write.text) else None
        if content is not None and write.partial:
            content = f"{as_text(read_bytes(write.path))}\n{content}"
        reason = self._get_architecture().denial(path, content)
        return Denial("architecture", reason) if reason else None

    def _file_written(self, write: Write) -> str | None:
        """Return the written file's path from the root. A folder gives None: its files are writes of their own."""
        path = self._workspace.relative(write.path) if is_known(write.path) else None
        if path is None or path.startswith(".git/") or os.path.isdir(write.path):
            return None
        return path


def _absolute(path: str, cwd: str) -> str:
    return locate(os.path.expanduser(path.replace("\0", "")), cwd)


def _write_of(edit: Edit, cwd: str) -> Write:
    """Return a file tool's edit as a write: with the whole new text if that can be worked out."""
    place = _absolute(edit.path, cwd)
    if edit.delete:
        return Write(place, removes=True)
    current = read_bytes(_absolute(edit.moved_from or edit.path, cwd))
    text = edit.apply(None if current is None else as_text(current))
    return Write(place, edit.added, partial=True) if text is None else Write(place, text)
