"""The program that `_workers` starts. It compares anchors with the code, which leaves the answers in the cache."""

import gc
import json
import os
import sys
from contextlib import closing
from pathlib import Path

from moorline.code.index import CodeIndex
from moorline.core.workspace import Workspace
from moorline.memory.verdicts import AnchorRow, Verifier
from moorline.mentions.file_index import FileIndex

_WAIT_SECONDS = 1.0


def main() -> None:
    gc.disable()  # It would take a third of the time, and this process is short-lived.
    job = json.load(sys.stdin)
    parent = os.getppid()

    def end_if_orphaned(done: int, total: int) -> None:
        if os.getppid() != parent:
            sys.exit()

    # With a deadline, this check starts no workers of its own.
    with closing(Workspace(Path(job["root"]), wait=_WAIT_SECONDS, has_deadline=True)) as workspace:
        workspace.progress = end_if_orphaned
        code = CodeIndex(workspace, lambda: job["source_roots"])
        code.keep_more_trees()
        verifier = Verifier(workspace, lambda: code, FileIndex(workspace, lambda: code.watch))
        verifier.possibly_changed([AnchorRow(*fields) for fields in job["anchors"]])


if __name__ == "__main__":
    main()
