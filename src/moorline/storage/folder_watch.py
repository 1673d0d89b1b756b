"""Lets a long-lived process learn which files were edited, without looking at each of them.

It uses Linux's inotify, whose events are queued before the write returns, so an edit is never reported late.
Elsewhere, and on disks that another machine can write to, a watch knows nothing and its owner scans.
"""

import os
import struct
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from weakref import WeakSet, finalize

# From <sys/inotify.h>.
_MODIFY, _ATTRIB, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x2, 0x4, 0x40, 0x80, 0x100, 0x200
_DELETE_SELF, _MOVE_SELF, _IS_FOLDER = 0x400, 0x800, 0x4000_0000
_WANTED = _MODIFY | _ATTRIB | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _DELETE_SELF | _MOVE_SELF
_EVENT_HEADER = struct.Struct("iIII")
_OVERFLOWED = -1
# From <linux/magic.h>: ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs.
_LOCAL_DISKS = (0xEF53, 0x58465342, 0x9123683E, 0x2FC12FC1, 0xF2F52010, 0x01021994, 0x794C7630)
_STATFS_BYTES = 256
_READ_BYTES = 1 << 16


class FolderWatch:
    """Collects the edits in some folders. Use an instance from one thread at a time."""

    def __init__(self) -> None:
        self._folders: set[str] = set()
        self._inodes: dict[str, int] = {}
        self._edited: set[str] = set()
        self._is_complete = False
        self._inotify: _Inotify | None = None

    def restart(self) -> None:
        """Call this before a full scan, and then `add` each folder before listing it."""
        self._folders = set()
        self._inodes = {}
        self._edited = set()
        self._is_complete = _inotify is not None
        self._inotify = _inotify

    @property
    def is_complete(self) -> bool:
        """Return True if no edit since the last `restart` can have been missed."""
        return self._is_complete and self._inotify is _inotify

    def add(self, folder: str) -> None:
        """Watch a folder, whose path must end in a slash."""
        # A watched parent reports it if another folder takes this one's place.
        if f"{os.path.dirname(folder[:-1])}/" not in self._folders:
            self._inodes[folder] = _inode(folder)
        self._folders.add(folder)
        if not (_inotify and _inotify.subscribe(self, folder)):
            self.invalidate()

    def invalidate(self) -> None:
        """Know nothing until the next `restart`. Call this if a scan fails."""
        self._is_complete = False

    def take_edits(self) -> set[str] | None:
        """Return the paths that were written, added or removed since the last call, or None if that is unknown."""
        if _inotify is None or not self._inodes:
            return None
        with _inotify.lock:
            _inotify.dispatch()
            edited, self._edited = self._edited, set()
        # Renaming a parent puts another folder in a watched one's place, and sends no event.
        if any(_inode(folder) != inode for folder, inode in self._inodes.items()):
            self.invalidate()
        return edited if self.is_complete else None

    def notice(self, path: str) -> None:
        self._edited.add(path)


class _Inotify:
    """The process's one inotify instance. A user may have only 128."""

    def __init__(self) -> None:
        import ctypes

        self.lock = threading.Lock()
        self._libc = ctypes.CDLL(None)
        self._disk = ctypes.create_string_buffer(_STATFS_BYTES)
        self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._subscribers: dict[int, dict[str, WeakSet[FolderWatch]]] = defaultdict(dict)
        self._watches = WeakSet[FolderWatch]()

    def subscribe(self, watch: FolderWatch, folder: str) -> bool:
        name = os.fsencode(folder)
        with self.lock:
            if (
                self._libc.statfs(name, self._disk)
                or struct.unpack_from("I", self._disk)[0] not in _LOCAL_DISKS
            ):
                return False
            self.dispatch()  # Earlier events are not this subscriber's.
            number = self._libc.inotify_add_watch(self._descriptor, name, _WANTED)
            if number < 0:
                return False
            self._subscribers[number].setdefault(folder, WeakSet()).add(watch)
            if watch not in self._watches:
                self._watches.add(watch)
                finalize(watch, self._release_unused).atexit = False
            return True

    def _release_unused(self) -> None:
        """Stop watching the folders that have no subscriber left, since a user may watch only so many."""
        # The garbage collector may call this while the lock is held. The next call then does the work.
        if self is not _inotify or not self.lock.acquire(blocking=False):
            return
        try:
            for number, by_folder in list(self._subscribers.items()):
                if not any(watch for watches in by_folder.values() for watch in watches):
                    self._libc.inotify_rm_watch(self._descriptor, number)
                    del self._subscribers[number]
            self.dispatch()  # Each removal sends an event, and a full queue would spoil the other watches.
        finally:
            self.lock.release()

    def dispatch(self) -> None:
        """Pass the queued events on. The caller holds `lock`."""
        for number, mask, name in self._events():
            numbers = list(self._subscribers) if number == _OVERFLOWED else [number]
            for each in numbers:
                for folder, watches in self._subscribers.get(each, {}).items():
                    for watch in watches:
                        if name and not mask & _IS_FOLDER:
                            watch.notice(folder + name)
                        else:
                            watch.invalidate()

    def _events(self) -> Iterator[tuple[int, int, str]]:
        while True:
            try:
                data = os.read(self._descriptor, _READ_BYTES)
            except BlockingIOError:
                return
            offset = 0
            while offset < len(data):
                number, mask, _, length = _EVENT_HEADER.unpack_from(data, offset)
                offset += _EVENT_HEADER.size + length
                yield number, mask, os.fsdecode(data[offset - length : offset].rstrip(b"\0"))

    @property
    def is_open(self) -> bool:
        return bool(self._descriptor >= 0)


_inotify: _Inotify | None = None


def enable() -> None:
    """Make watches work in this process. A short command would lose more by it than it gains."""
    global _inotify
    if sys.platform == "linux" and _inotify is None:
        opened = _Inotify()
        _inotify = opened if opened.is_open else None


def _forget_after_fork() -> None:
    """Leave the parent its instance. A child that read from it would take the parent's events."""
    global _inotify
    _inotify = None


if sys.platform == "linux":
    os.register_at_fork(after_in_child=_forget_after_fork)


def _inode(folder: str) -> int:
    try:
        return os.stat(folder).st_ino
    except OSError:
        return 0
