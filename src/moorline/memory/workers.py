"""Shares a large job with empty caches, as in a fresh clone, among the processor's cores.

The workers only fill derived databases. The caller still goes through the whole job itself, and finds some of it
done, so a worker that fails changes nothing.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from moorline.base import caller
from moorline.base.cores import core_count
from moorline.core.workspace import Workspace

_MAX_WORKERS = 3
_WAIT_SECONDS = 1.0
_MEMORY_PROGRAM = "moorline.memory._worker"


def checking_ahead(
    root: Path, source_roots: Sequence[str], files: Sequence[Sequence[object]]
) -> AbstractContextManager[None]:
    """Have workers compare anchors with the code. Each of `files` holds the rows of the anchors in one file."""
    return working_ahead(_MEMORY_PROGRAM, root, {"task": "compare", "source_roots": source_roots}, files)


def indexing_ahead(
    root: Path, tier: str, documents: Sequence[tuple[str, int]]
) -> AbstractContextManager[None]:
    """Have workers add these documents, each an id with its version, to the memory index."""
    return working_ahead(_MEMORY_PROGRAM, root, {"task": "index", "tier": tier}, documents)


@contextmanager
def working_ahead(
    program: str, root: Path, job: dict[str, object], items: Sequence[object]
) -> Iterator[None]:
    """Give a part of `items` to a worker on each spare core, while the caller goes through them in order.

    The first part is left to the caller. Each worker starts at the end of its own, so that little is done twice.
    `program` is the module that a worker runs, which takes its part from `received_job`.
    """
    parts = 1 + min(_MAX_WORKERS, core_count() - 1)
    with ExitStack() as cleanup:
        with suppress(OSError):
            for part in range(1, parts):
                # Parts differ in cost, so a worker that has finished its own goes on into the one before.
                backwards = items[: len(items) * (part + 1) // parts][::-1]
                worker = _start(program, job | {"root": str(root), "items": backwards})
                cleanup.callback(worker.wait)
                cleanup.callback(worker.kill)
        yield


@contextmanager
def received_job() -> Iterator[tuple[dict[str, Any], Workspace]]:
    """In a worker, yield the job and its workspace. A report of progress ends the worker if its caller is gone."""
    parent = os.getppid()
    job = json.load(sys.stdin)

    def end_if_orphaned(done: int, total: int) -> None:
        if os.getppid() != parent:
            sys.exit()

    # With a deadline, this process starts no workers of its own.
    with closing(Workspace(Path(job["root"]), wait=_WAIT_SECONDS, has_deadline=True)) as workspace:
        workspace.progress = end_if_orphaned
        yield job, workspace


def _start(program: str, job: dict[str, object]) -> subprocess.Popen[bytes]:
    with TemporaryFile() as job_file:  # Writing to a pipe would wait for the worker to start.
        job_file.write(json.dumps(job).encode())
        job_file.seek(0)
        # Without -P, a module in the current folder could stand in for one of ours.
        return subprocess.Popen(
            [sys.executable, "-P", "-m", program],
            stdin=job_file,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=dict(caller.environ()),
        )
