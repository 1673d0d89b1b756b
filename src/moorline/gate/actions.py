"""The one decision made before an agent's tool runs. It denies, or says nothing."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol

from moorline.base.errors import Broken, Refused
from moorline.base.files import read_bytes
from moorline.core.workspace import POLICY_FILE
from moorline.rules.guards import ActiveGuards
from moorline.rules.matching import as_text
from moorline.rules.rule import Denial
from moorline.shell.commands import is_known, locate
from moorline.shell.file_effects import Write

if TYPE_CHECKING:
    from pathlib import Path

    from moorline.agents.edits import Edit
    from moorline.agents.events import Event
    from moorline.architecture.architecture import Architecture
    from moorline.architecture.contracts import Contracts
    from moorline.core.audit import Audit
    from moorline.core.workspace import Workspace
    from moorline.rules.guards import Guards


class Parts(Protocol):
    @property
    def workspace(self) -> Workspace: ...
    @property
    def audit(self) -> Audit: ...
    @property
    def guards(self) -> Guards: ...
    @property
    def contracts(self) -> Contracts: ...
    @property
    def architecture(self) -> Architecture: ...


class ActionGate:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def judge(self, event: Event) -> str | None:
        """The reason to deny this tool call, if there is one."""
        if event.moment != "before_tool" or not (event.command or event.edits):
            return None
        cwd = self._folder(event.cwd)
        denial = self._denial(event.command, [_write_of(e, cwd) for e in event.edits], cwd, quick=True)
        if denial is None:
            return None
        attempt = event.command or " ".join(edit.path for edit in event.edits)
        self._parts.audit.record("denied", denial.rule, attempt)
        return denial.reason

    def command(self, text: str, cwd: Path | str = "") -> Denial | None:
        """How an agent would be judged for this shell command, which is not run."""
        if not text.strip():
            raise Refused("The command is empty. Give one to try, in quotes.")
        return self._denial(text, [], self._folder(cwd))

    def path(self, path: str, cwd: Path | str = "", content: str | None = None) -> Denial | None:
        """How an agent would be judged for writing this file, which is not written."""
        if not path.strip():
            raise Refused("The path is empty. Name a file to try.")
        folder = self._folder(cwd)
        return self._denial("", [Write(_place(path, folder), content)], folder)

    def _folder(self, cwd: Path | str) -> str:
        return os.path.realpath(_place(str(cwd), str(self._parts.workspace.root)))

    def _denial(self, command: str, edits: list[Write], cwd: str, quick: bool = False) -> Denial | None:
        policy = self._parts.guards.policy(quick=quick)
        try:
            calls = policy.calls(command, cwd) if command else []
        except Refused as refusal:
            return Denial("too-complex", str(refusal))
        if denial := policy.call_denial(calls):
            return denial
        writes = [write for write in (*edits, *policy.writes(calls)) if not self._mends(policy, write)]
        return _first(map(policy.write_denial, writes)) or _first(map(self._out_of_bounds, writes))

    def _mends(self, policy: ActiveGuards, write: Write) -> bool:
        if self._parts.workspace.inside(write.path) == POLICY_FILE and not write.removes:
            try:
                self._parts.architecture.policy()
            except Broken:
                return True
        return policy.mends(write)

    def _out_of_bounds(self, write: Write) -> Denial | None:
        """The contract, then the architecture. Both speak of files, so a folder is judged by those in it."""
        workspace = self._parts.workspace
        path = workspace.relative(write.path) if is_known(write.path) else None
        if path is None or path.startswith(".git/") or os.path.isdir(write.path):
            return None
        # Where there is neither, the hook imports nothing of theirs.
        if os.path.lexists(workspace.contract_file) and (reason := self._parts.contracts.denial(path)):
            return Denial("contract", reason)
        if not os.path.lexists(workspace.root / POLICY_FILE) or not self._parts.architecture.guards(path):
            return None
        content = write.text if write.text is not None and is_known(write.text) else None
        if content is not None and write.partial:
            content = f"{as_text(read_bytes(write.path))}\n{content}"
        reason = self._parts.architecture.denial(path, content)
        return Denial("architecture", reason) if reason else None


def _first(denials: Iterable[Denial | None]) -> Denial | None:
    return next(filter(None, denials), None)


def _place(path: str, cwd: str) -> str:
    return locate(os.path.expanduser(path.replace("\0", "")), cwd)


def _write_of(edit: Edit, cwd: str) -> Write:
    place = _place(edit.path, cwd)
    if edit.delete:
        return Write(place, removes=True)
    current = read_bytes(_place(edit.moved_from or edit.path, cwd))
    text = edit.apply(None if current is None else as_text(current))
    return Write(place, edit.added, partial=True) if text is None else Write(place, text)
