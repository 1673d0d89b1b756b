"""Reads the imports of many files on several cores. The parser releases Python's global lock while it works."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from heapq import heappop, heappush

from moorline.base.cores import core_count
from moorline.code.source_file import File, FileImports

# More threads would only wait for the global lock, which the rest of the work needs.
_MAX_THREADS = 3
_BATCH_BYTES = 16_000_000
_MIN_SHARED_BYTES = 200_000

ListedFile = tuple[str, File | None]


def parsed_ahead(files: Iterable[ListedFile]) -> Iterator[ListedFile]:
    """Yield the same files in the same order, while spare cores parse the imports of those still to come.

    The threads only fill the cache, so one that fails changes nothing. They end with the iteration.
    """
    with closing(_ParserThreads()) as threads:
        batch: list[ListedFile] = []
        size = 0
        for path, file in files:
            batch.append((path, file))
            if file and not file.has_cached_imports():
                threads.offer(file)
            size += file.size if file else 0
            if size > _BATCH_BYTES:
                yield from map(threads.take_back, batch)
                batch, size = [], 0
        yield from map(threads.take_back, batch)


class _ParseJob:
    """One file, which either a thread or the caller parses, whichever comes to it first."""

    def __init__(self, file: File) -> None:
        self._file: File | None = file
        self._lock = threading.Lock()
        self._imports: FileImports | None = None

    def run(self) -> None:
        with self._lock, suppress(Exception):  # The caller meets the same error.
            if self._file:
                self._imports = self._file.parse_imports()

    def close(self) -> None:
        """Wait for a thread that has started on the file, and cache its result."""
        with self._lock:
            if self._file and self._imports:
                self._file.cache_imports(self._imports)
            self._file = self._imports = None


class _ParserThreads:
    """Parses the files that it is offered. The threads start once there is enough to do."""

    def __init__(self) -> None:
        self._jobs: dict[str, _ParseJob] = {}
        # The largest files come first, because each file makes a thread wait for the global lock again.
        self._waiting: list[tuple[int, str, _ParseJob]] = []
        self._changed = threading.Condition()
        self._threads: list[threading.Thread] = []
        self._spare_cores = min(_MAX_THREADS, core_count() - 1)
        self._offered_bytes = 0
        self._is_closed = False

    def offer(self, file: File) -> None:
        if not self._spare_cores or file.path in self._jobs:
            return
        self._jobs[file.path] = job = _ParseJob(file)
        with self._changed:
            heappush(self._waiting, (-file.size, file.path, job))
            self._changed.notify()
        self._offered_bytes += file.size
        if self._offered_bytes >= _MIN_SHARED_BYTES and len(self._threads) < self._spare_cores:
            thread = threading.Thread(target=self._work, daemon=True)
            thread.start()
            self._threads.append(thread)

    def take_back(self, listed: ListedFile) -> ListedFile:
        """Cache a file's imports if a thread has parsed it, and otherwise leave it to the caller."""
        path, _ = listed
        if path in self._jobs:
            self._jobs[path].close()
        return listed

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closed)
                if self._is_closed:
                    return
                *_, job = heappop(self._waiting)
            job.run()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()
