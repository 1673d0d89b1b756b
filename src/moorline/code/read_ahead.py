"""Reads the imports of many files on several cores. The parser releases Python's global lock while it works."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress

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
    batch: list[ListedFile] = []
    size = 0
    for path, file in files:
        batch.append((path, file))
        size += file.size if file else 0
        if size > _BATCH_BYTES:
            yield from _share(batch)
            batch, size = [], 0
    yield from _share(batch)


class _ParseJob:
    """One file, which either a thread or the caller parses, whichever comes to it first."""

    def __init__(self, file: File) -> None:
        self.file = file
        self._lock = threading.Lock()
        self._is_open = True
        self._imports: FileImports | None = None

    def run(self) -> None:
        with self._lock, suppress(Exception):  # The caller meets the same error.
            if self._is_open:
                self._imports = self.file.parse_imports()

    def close(self) -> None:
        """Wait for a thread that has started on the file, and cache its result."""
        with self._lock:
            self._is_open = False
            if self._imports:
                self.file.cache_imports(self._imports)


def _share(batch: list[ListedFile]) -> Iterator[ListedFile]:
    jobs = {path: _ParseJob(file) for path, file in batch if file and not file.has_cached_imports()}
    if sum(job.file.size for job in jobs.values()) < _MIN_SHARED_BYTES:
        yield from batch
        return
    # The threads take the largest files first, because each file makes them wait for the global lock again.
    waiting = sorted(jobs.values(), key=lambda job: job.file.size)

    def work() -> None:
        with suppress(IndexError):
            while True:
                waiting.pop().run()

    threads = [threading.Thread(target=work, daemon=True) for _ in range(min(_MAX_THREADS, core_count() - 1))]
    for thread in threads:
        thread.start()
    try:
        for path, file in batch:
            if path in jobs:
                jobs[path].close()
            yield path, file
    finally:
        waiting.clear()
        for thread in threads:
            thread.join()
