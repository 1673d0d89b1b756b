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
_UNDO_RECORD_VERSION = 1


class FileChange(NamedTuple):
    path: str
    action: str  # created, updated, removed or moved
    diff: str = ""


class Skipped(NamedTuple):
    path: str
    reason: str


class Writer:
    """Applies managed files. One that cannot be changed safely is listed in `skipped`, and the others go on.

    Removing Moorline's entries restores nearly every file exactly. The undo record holds the few characters
    that would differ, such as a list that was already there and empty. It never holds a copy of a file.
    """

    def __init__(self, workspace: Workspace, *, dry_run: bool) -> None:
        self._workspace = workspace
        self._undo_record_path = workspace.state_dir / "wiring.json"
        self._planned: dict[Path, bytes | None] = {}
        self.dry_run = dry_run
        self.changes: list[FileChange] = []
        self.skipped: list[Skipped] = []

    def apply(self, files: Iterable[ManagedFile]) -> None:
        for file in files:
            try:
                self._apply(file)
            except Broken as problem:
                self.skipped.append(Skipped(self.name(file.path), str(problem)))
            except OSError as error:
                reason = f"{error.strerror}. Check its permissions and the free disk space."
                self.skipped.append(Skipped(self.name(file.path), reason))

    def move(self, source: Path, target: Path) -> None:
        self.changes.append(FileChange(f"{self.name(str(source))} -> {target.name}", "moved"))
        if self.dry_run:
            self._planned[source] = None
        else:
            source.rename(target)

    def name(self, path: str) -> str:
        root = self._workspace.root
        return Path(path).relative_to(root).as_posix() if Path(path).is_relative_to(root) else path

    def _apply(self, file: ManagedFile) -> None:
        place = self._workspace.root / file.path
        place = place if place in self._planned else Path(os.path.realpath(place))
        name = self.name(str(place))
        data = self._planned[place] if place in self._planned else read_bytes(place)
        before = _text(data)
        after = file.wire(before)
        if after == before:
            return
        self._require_writable(file, place, exists=data is not None)
        if file.wire is file.unwire:
            restored = self._restore(name, after)
        else:
            restored = after
            self._record_undo(name, place, file, None if data is None else before, after)
        mark = _BOM if data and data.startswith(_BOM) else b""
        content = None if restored is None else mark + restored.encode()
        self._write(place, content, executable=file.executable and not data)
        action = "removed" if restored is None else "created" if data is None else "updated"
        self.changes.append(FileChange(name, action, _diff(name, before, restored or "")))

    def _require_writable(self, file: ManagedFile, place: Path, *, exists: bool) -> None:
        # A cloned repository must not be able to aim a write at the user's own files.
        inside = self._workspace.relative(place)
        if not Path(file.path).is_absolute() and (inside is None or ".git" in inside.lower().split("/")):
            raise Broken("it is a link that leads out of the repository. Make it a file.")
        if exists and place not in self._planned and not place.stat().st_mode & 0o200:
            raise Broken("it is read-only. Make it writable.")

    def _write(self, place: Path, data: bytes | None, *, executable: bool) -> None:
        if self.dry_run:
            self._planned[place] = data
        elif data is not None:
            write_atomically(place, data, mode=0o755 if executable else None)
        else:
            place.unlink()
            for folder in place.parents:
                if folder == self._workspace.root or self.name(str(folder)) in self._undo_record["folders"]:
                    break
                if next(folder.iterdir(), None):
                    break
                folder.rmdir()

    @cached_property
    def _undo_record(self) -> dict[str, Any]:
        try:
            kept = json.loads(read_bytes(self._undo_record_path) or "{}")
        except ValueError:  # It only refines a removal that is right without it.
            kept = {}
        current = isinstance(kept, dict) and kept.get("version") == _UNDO_RECORD_VERSION
        return kept if current else {"version": _UNDO_RECORD_VERSION, "files": {}, "folders": []}

    def _record_undo(self, name: str, place: Path, file: ManagedFile, before: str | None, after: str) -> None:
        if self.dry_run or file.is_wired(before or ""):
            return
        known = json.dumps(self._undo_record)
        self._undo_record["files"].pop(name, None)
        if before is None:
            folder = next(folder for folder in place.parents if folder.exists())
            if not next(folder.iterdir(), None):
                self._undo_record["folders"].append(self.name(str(folder)))
        else:
            stripped = file.unwire(after)
            if stripped != before or not before:
                self._undo_record["files"][name] = {
                    "stripped": digest(stripped),
                    "edits": _edits(stripped, before),
                }
        written = json.dumps(self._undo_record)
        if written != known:
            write_atomically(self._undo_record_path, written)

    def _restore(self, name: str, stripped: str) -> str | None:
        """Return the text as it was before Moorline changed it, or None if there was no such file."""
        noted = self._undo_record["files"].get(name)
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
    """Return the ranges of words in `text` to replace, each with its replacement, to get `original`."""
    have, want = _words(text), _words(original)
    steps = difflib.SequenceMatcher(None, have, want).get_opcodes()
    return [
        (start, stop, "".join(want[low:high])) for kind, start, stop, low, high in steps if kind != "equal"
    ]


def _diff(name: str, before: str, after: str) -> str:
    # The lines around a change may hold the user's tokens.
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), name, name, lineterm="")
    return redact("\n".join(lines))
