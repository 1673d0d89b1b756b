"""The one way to notice that a file has changed without reading it each time."""

import os
import stat
import time
from pathlib import Path

from moorline.base.files import digest

_SECOND_NS = 1_000_000_000
# File times come from a clock that ticks every 1 to 16 ms, or every 1 or 2 seconds on older file systems.
_FINE_TICK_NS = 50_000_000
_COARSE_TICK_NS = 2 * _SECOND_NS + _FINE_TICK_NS
_MAX_HASHED_BYTES = 4_000_000


def file_version(path: str | Path, status: os.stat_result | None = None) -> str:
    """Return a string that is different after any change to the file, or "" if there is no such file.

    Take the version before reading the file. Pass `status` if you have it already, or to use `os.lstat`.
    The version of a folder changes when an entry is added, removed or replaced.

    A second edit within one tick of the clock can leave the size and times as they were. So the version of
    a file that was just written also covers its content, and changes once more when that tick is over.
    Comparing two versions therefore never misses an edit, but can report one extra. Use `has_changed`
    where that would be wrong.
    """
    status = status or _status(path)
    if status is None:
        return ""
    metadata = _metadata(status)
    return f"{metadata} {_content(path, status)}" if _is_recent(status) else metadata


def has_changed(path: str | Path, version: str) -> bool:
    """Return True if the file was written, created or deleted since `file_version` returned `version`."""
    old_metadata, _, old_content = version.partition(" ")
    status = _status(path)
    if status is None:
        return bool(version)
    if _metadata(status) != old_metadata:
        return True
    return bool(old_content) and _content(path, status) != old_content


def is_settled(version: str) -> bool:
    """Return True if only an edit can change this version."""
    return " " not in version


def as_settled(version: str) -> str:
    """Return what this version will be once its clock tick is over. It can miss an edit within that tick."""
    return version.partition(" ")[0]


def _status(path: str | Path) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None


def _metadata(status: os.stat_result) -> str:
    # No tool can set the change time back, so it shows an edit that restored the modification time.
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"


def _is_recent(status: os.stat_result) -> bool:
    now = time.time_ns()
    tick = _FINE_TICK_NS if status.st_ctime_ns % 10_000_000 else _COARSE_TICK_NS
    return abs(now - status.st_ctime_ns) < tick or abs(now - status.st_mtime_ns) < tick


def _content(path: str | Path, status: os.stat_result) -> str:
    """Return a hash of the content. If there is none to hash, return a value that equals no other."""
    if stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_HASHED_BYTES:
        try:
            return digest(Path(path).read_bytes(), 16)
        except OSError:
            pass
    return os.urandom(8).hex()
