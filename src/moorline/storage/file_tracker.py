"""Keeps an index of source files in step with the working tree."""

import os
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from moorline.base.files import digest
from moorline.base.progress import Progress
from moorline.code.index import CodeIndex, CodeView
from moorline.code.sources import WorkingTree
from moorline.core.workspace import Workspace
from moorline.storage import tables

# Short transactions let a hook write between them.
_FILES_IN_A_WRITE = 50
# A file this young can change again within one tick of the file system's clock.
_SETTLED_NS = 2_000_000_000

Row = TypeVar("Row")


def refresh(
    workspace: Workspace,
    code: CodeIndex,
    owner: str,
    wanted: Callable[[str], bool],
    read: Callable[[CodeView, str], list[Row]],
    store: Callable[[str, list[Row]], None],
    progress: Progress | None = None,
) -> None:
    """`read` and `store` each wanted file that is not as `owner` last saw it. One that left has no rows."""
    db = workspace.database(tables.INDEXED_FILES)
    tree = WorkingTree(workspace)
    rows = db.execute("SELECT path, stamp, digest FROM indexed_files WHERE owner = ?", [owner])
    known = {path: (stamp, content) for path, stamp, content in rows}
    stamps = _stamps(str(workspace.root), list(filter(wanted, tree.files())))
    due = [path for path, stamp in stamps.items() if not stamp or known.get(path, ("",))[0] != stamp]
    due += [path for path in known if path not in stamps]
    for start in range(0, len(due), _FILES_IN_A_WRITE):
        batch, view = due[start : start + _FILES_IN_A_WRITE], code.view(tree)
        contents = {path: digest(view.text(path) or "") for path in batch if path in stamps}
        changed = [path for path in batch if contents.get(path) != known.get(path, ("", ""))[1]]
        found = {path: read(view, path) if path in stamps else [] for path in changed}
        with db.transaction():
            for path in changed:
                store(path, found[path])
            for path in batch:
                db.execute("DELETE FROM indexed_files WHERE owner = ? AND path = ?", [owner, path])
                if path in stamps:
                    row = [owner, path, stamps[path], contents[path]]
                    db.execute("INSERT INTO indexed_files VALUES (?, ?, ?, ?)", row)
        if progress:
            progress(start + len(batch), len(due))


def _stamps(root: str, paths: Sequence[str]) -> dict[str, str]:
    """The change time is part of a stamp, as no tool can set it back. An empty stamp matches none."""
    settled = time.time_ns() - _SETTLED_NS
    stamps = {}
    for path in paths:
        try:
            path.encode()  # The database holds only names that are valid text.
            status = os.stat(f"{root}/{path}")
        except (OSError, UnicodeError):
            continue
        is_settled = max(status.st_mtime_ns, status.st_ctime_ns) < settled
        stamps[path] = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" if is_settled else ""
    return stamps
