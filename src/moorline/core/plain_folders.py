"""Keeps the state of a folder without git with that folder, when it is moved or becomes a repository.

That state lives in `$MOORLINE_HOME/folders/`, under a name made from the folder's path. Nothing is written
into the folder itself, so a record beside the state describes the folder well enough to recognise it.
"""

import json
import os
import shutil
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from moorline.base.files import digest, read_bytes, write_atomically

PRIVATE_FOLDER = "private"
_RECORD = "folder.json"
_MAX_ENTRIES = 30


class FolderRecord(NamedTuple):
    path: str
    inode: int
    # The inode and modification time of the folder and of some entries in it. A rename keeps them. The
    # folder's inode alone is not enough, since a new folder often gets the inode of a deleted one.
    entries: list[str]


def state_dir_of(home: Path, root: Path) -> Path:
    return home / "folders" / f"{root.name}-{digest(str(root), 12)}"


def all_state_dirs(home: Path) -> list[Path]:
    return sorted((home / "folders").glob("*/"))


def recorded_folder(state_dir: Path) -> FolderRecord | None:
    try:
        return FolderRecord(**json.loads(read_bytes(state_dir / _RECORD) or b""))
    except (OSError, ValueError, TypeError):
        return None


def record_folder(state_dir: Path, root: Path) -> None:
    """Describe `root` beside its state, so that it can be recognised under another name."""
    with suppress(OSError):
        record = _describe(root)
        if record != recorded_folder(state_dir):
            write_atomically(state_dir / _RECORD, json.dumps(record._asdict()), mode=0o600, flush=False)


def adopt_earlier_state(home: Path, root: Path, state_dir: Path) -> None:
    """Move to `state_dir` what was stored for `root` when it had another name, or had no git."""
    with suppress(OSError):  # The state stays where it is, and the next command tries again.
        earlier = state_dir_of(home, root)
        if earlier != state_dir and earlier.exists():
            _move_state(earlier, state_dir)
        elif not state_dir.exists() and (renamed := _state_before_rename(home, root)):
            _move_state(renamed, state_dir)


def _state_before_rename(home: Path, root: Path) -> Path | None:
    for state_dir in all_state_dirs(home):
        record = recorded_folder(state_dir)
        if record and not os.path.exists(record.path) and _is_same_folder(record, root):
            return state_dir
    return None


def _is_same_folder(record: FolderRecord, root: Path) -> bool:
    if record.inode == root.stat().st_ino:
        return bool(set(record.entries) & set(_describe(root).entries))
    # A move to another disk gives new inodes, but keeps the name and the times.
    return Path(record.path).name == root.name and bool(_exact_times(record) & _exact_times(_describe(root)))


def _exact_times(record: FolderRecord) -> set[str]:
    """Return the modification times, but not whole seconds, which every copy of one archive has."""
    times = (entry.partition(":")[2] for entry in record.entries)
    return {time for time in times if not time.endswith("0" * 9)}


def _describe(root: Path) -> FolderRecord:
    with os.scandir(root) as listing:
        names = [".", *(entry.name for entry in islice(listing, _MAX_ENTRIES))]
    statuses = [os.lstat(root / name) for name in names]
    entries = sorted(f"{status.st_ino}:{status.st_mtime_ns}" for status in statuses)
    return FolderRecord(str(root), root.stat().st_ino, entries)


def _move_state(old: Path, new: Path) -> None:
    if new.exists():
        # Two databases cannot be merged unasked, but private memories are files with unique names.
        for file in (old / PRIVATE_FOLDER).rglob("*.md"):
            target = new / file.relative_to(old)
            if not target.exists():
                (new / PRIVATE_FOLDER).mkdir(0o700, exist_ok=True)
                write_atomically(target, file.read_bytes(), mode=0o600)
                file.unlink()
        return
    try:
        old.rename(new)
    except OSError:
        _move_across_disks(old, new)


def _move_across_disks(old: Path, new: Path) -> None:
    """Copy first and rename last, so that a process that is killed leaves no half of the state at `new`."""
    temporary = new.with_name(f"{new.name}.{os.getpid()}.tmp")
    try:
        shutil.copytree(old, temporary, ignore=shutil.ignore_patterns("cache", "*.sock"))
        temporary.rename(new)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
    shutil.rmtree(old)
