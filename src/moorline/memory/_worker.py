"""The program that `workers` starts. It indexes memories or compares anchors, which fills the derived databases."""

import gc
from typing import Any

from moorline.code.index import CodeIndex
from moorline.core.workspace import Workspace
from moorline.memory._backends import backends_of
from moorline.memory._index_rows import DOCUMENTS_PER_TRANSACTION, add_new
from moorline.memory.verdicts import AnchorRow, Verifier
from moorline.memory.workers import received_job
from moorline.mentions.file_index import FileIndex
from moorline.storage import tables


def main() -> None:
    gc.disable()  # It would take a third of the time, and this process is short-lived.
    with received_job() as (job, workspace):
        if job["task"] == "index":
            _index(workspace, job["tier"], job["items"])
        else:
            _compare(workspace, job["source_roots"], job["items"])


def _index(workspace: Workspace, tier: str, documents: list[tuple[str, int]]) -> None:
    db, backend = workspace.database(tables.MEMORY_INDEX), backends_of(workspace)[tier]
    for start in range(0, len(documents), DOCUMENTS_PER_TRANSACTION):
        add_new(db, backend, tier, dict(documents[start : start + DOCUMENTS_PER_TRANSACTION]))
        workspace.progress(start, len(documents))


def _compare(workspace: Workspace, source_roots: list[str], files: list[list[Any]]) -> None:
    code = CodeIndex(workspace, lambda: source_roots)
    code.keep_more_trees()
    verifier = Verifier(workspace, lambda: code, FileIndex(workspace, lambda: code.watch))
    verifier.possibly_changed([AnchorRow(*fields) for in_file in files for fields in in_file])


if __name__ == "__main__":
    main()
