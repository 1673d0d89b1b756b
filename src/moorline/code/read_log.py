"""Records the files that a piece of work read, so that a later process can tell whether its result still holds."""

import os
from collections import Counter
from collections.abc import Mapping

from moorline.base.files import digest
from moorline.code.sources import Overlay, Source, Staged, WorkingTree

# Each path, with its file version and its content hash. Either is empty where there is none.
ReadLog = Mapping[str, tuple[str, str]]


class RecordingSource(Overlay):
    """Passes reads on to another source, and records what was read."""

    def __init__(self, source: Source) -> None:
        super().__init__(source, {})
        self.log: dict[str, tuple[str, str]] = {}
        self.read_counts: Counter[str] = Counter()

    def files(self) -> list[str]:
        return self.source.files()

    def read(self, path: str) -> bytes | None:
        version = _version(self.source, path)
        data = self.source.read(path)
        content_hash = _content_hash(data)
        _, first_hash = self.log.setdefault(path, (version, content_hash))
        if first_hash != content_hash:  # It was edited between two reads, so the result fits no content.
            self.log[path] = ("", "edited")
        self.read_counts[path] += 1
        return data


class LogComparison:
    """Compares a log with a source as it is now. Only files whose version differs are read."""

    def __init__(self, log: ReadLog, source: Source) -> None:
        self.changed: set[str] = set()
        self.touched: dict[str, tuple[str, str]] = {}  # New entries for files with the same content.
        for path, (old_version, old_hash) in log.items():
            version = _version(source, path)
            if version and version == old_version:
                continue
            if _content_hash(source.read(path)) != old_hash:
                self.changed.add(path)
            elif version:
                self.touched[path] = (version, old_hash)


def _version(source: Source, path: str) -> str:
    """Return a text that differs after any edit of the file, or "" if only its content can tell."""
    # Windows keeps no change time, so there a tool can edit a file and restore all its times.
    if isinstance(source, WorkingTree) and os.name != "nt":
        return str(source.version(path) or "")
    return source.object_id(path) if isinstance(source, Staged) else ""


def _content_hash(data: bytes | None) -> str:
    return "" if data is None else digest(data, 16)
