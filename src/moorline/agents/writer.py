"""The one writer of files that Moorline shares with people and other tools."""

import difflib
import json
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from moorline.agents.managed_files import ManagedFile
from moorline.base.errors import Broken
from moorline.base.files import decode, digest, read_bytes, write_atomically
from moorline.base.redaction import redact
from moorline.core.workspace import Workspace

_BOM = "\ufeff".encode()
_MAX_BYTES = 2_000_000
_LEDGER_VERSION = 1


class FileChange(NamedTuple):
    path: str
    action: str  # created, updated, removed or moved
    diff: str = ""


class Skipped(NamedTuple):
    path: str
    reason: str


class Writer:
    """A file that cannot be changed safely is named in `skipped`, and does not stop the others.

    Removing Moorline's share gives back nearly every file as it was. The ledger holds the few characters
    that it would not, such as a list that was already there and empty, and never a copy of a file.
    """

    def __init__(self, workspace: Workspace, *, dry_run: bool) -> None:
        self._workspace = workspace
        self._ledger_path = workspace.state_dir / "wiring.json"
        self._planned: dict[Path, bytes | None] = {}
        self.dry_run = dry_run
        self.changes: list[FileChange] = []
        self.skipped: list[Skipped] = []

    def apply(self, documents: Iterable[ManagedFile]) -> None:
        for document in documents:
            try:
                self._apply(document)
            except Broken as problem:
                self.skipped.append(Skipped(self.name(document.path), str(problem)))
            except OSError as error:
                reason = f"{error.strerror}. Check its permissions and the free disk space."
                self.skipped.append(Skipped(self.name(document.path), reason))

    def move(self, source: Path, target: Path) -> None:
        self.changes.append(FileChange(f"{self.name(str(source))} -> {target.name}", "moved"))
        if self.dry_run:
            self._planned[source] = None
        else:
            source.rename(target)

    def name(self, path: str) -> str:
        root = self._workspace.root
        return Path(path).relative_to(root).as_posix() if Path(path).is_relative_to(root) else path

    def _apply(self, document: ManagedFile) -> None:
        place = self._workspace.root / document.path
        place = place if place in self._planned else Path(os.path.realpath(place))
        name = self.name(str(place))
        data = self._planned[place] if place in self._planned else read_bytes(place)
        before = _text(data)
        if (after := document.wire(before)) == before:
            return
        self._require_writable(document, place, exists=data is not None)
        if document.wire is document.unwire:
            restored = self._restore(name, after)
        else:
            restored = after
            self._note(name, place, document, None if data is None else before, after)
        mark = _BOM if data and data.startswith(_BOM) else b""
        self._write(
            place, None if restored is None else mark + restored.encode(), document.executable and not data
        )
        action = "removed" if restored is None else "created" if data is None else "updated"
        self.changes.append(FileChange(name, action, _diff(name, before, restored or "")))

    def _require_writable(self, document: ManagedFile, place: Path, *, exists: bool) -> None:
        # A cloned repository must not be able to aim a write at the user's own files.
        inside = self._workspace.relative(place)
        if not Path(document.path).is_absolute() and (inside is None or ".git" in inside.lower().split("/")):
            raise Broken("it is a link that leads out of the repository. Make it a file.")
        if exists and place not in self._planned and not place.stat().st_mode & 0o200:
            raise Broken("it is read-only. Make it writable.")

    def _write(self, place: Path, data: bytes | None, executable: bool) -> None:
        if self.dry_run:
            self._planned[place] = data
        elif data is not None:
            write_atomically(place, data, mode=0o755 if executable else None)
        else:
            place.unlink()
            for folder in place.parents:
                if folder == self._workspace.root or self.name(str(folder)) in self._ledger["folders"]:
                    break
                if next(folder.iterdir(), None):
                    break
                folder.rmdir()

    @cached_property
    def _ledger(self) -> dict[str, Any]:
        try:
            kept = json.loads(read_bytes(self._ledger_path) or "{}")
        except ValueError:  # It only refines a removal that is right without it.
            kept = {}
        current = isinstance(kept, dict) and kept.get("version") == _LEDGER_VERSION
        return kept if current else {"version": _LEDGER_VERSION, "files": {}, "folders": []}

    def _note(self, name: str, place: Path, document: ManagedFile, before: str | None, after: str) -> None:
        if self.dry_run or document.is_wired(before or ""):
            return
        known = json.dumps(self._ledger)
        self._ledger["files"].pop(name, None)
        if before is None:
            folder = next(folder for folder in place.parents if folder.exists())
            if not next(folder.iterdir(), None):
                self._ledger["folders"].append(self.name(str(folder)))
        elif (stripped := document.unwire(after)) != before or not before:
            self._ledger["files"][name] = {"stripped": digest(stripped), "edits": _edits(stripped, before)}
        if (written := json.dumps(self._ledger)) != known:
            write_atomically(self._ledger_path, written)

    def _restore(self, name: str, stripped: str) -> str | None:
        """None: there was no such file."""
        noted = self._ledger["files"].get(name)
        if not noted or noted["stripped"] != digest(stripped):
            return stripped or None
        words = _words(stripped)
        for start, stop, original in reversed(noted["edits"]):
            words[start:stop] = [original]
        return "".join(words)


def _text(data: bytes | None) -> str:
    if len(data or b"") > _MAX_BYTES:
        raise Broken(f"it is over {_MAX_BYTES // 1_000_000} MB. Shorten it.")
    return decode(data or b"", "it")


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|\W", text)


def _edits(text: str, original: str) -> list[tuple[int, int, str]]:
    have, want = _words(text), _words(original)
    steps = difflib.SequenceMatcher(None, have, want).get_opcodes()
    return [
        (start, stop, "".join(want[low:high])) for kind, start, stop, low, high in steps if kind != "equal"
    ]


def _diff(name: str, before: str, after: str) -> str:
    # The lines around a change may hold the user's tokens.
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), name, name, lineterm="")
    return redact("\n".join(lines))
