"""Keeps an index of source files up to date with the working tree."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from moorline.base.files import digest
from moorline.base.progress import Progress
from moorline.code.index import CodeIndex, CodeView
from moorline.code.sources import WorkingTree
from moorline.core.workspace import Workspace
from moorline.storage import tables

# Short transactions let a hook write between them.
_FILES_PER_TRANSACTION = 50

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
    """Call `read` and `store` for each wanted file that changed since the index `owner` last saw it.

    A file that is gone is stored with no rows.
    """
    db = workspace.database(tables.INDEXED_FILES)
    tree = WorkingTree(workspace)
    old_versions, old_digests = {}, {}
    for path, version, content in db.execute(
        "SELECT path, stamp, digest FROM indexed_files WHERE owner = ?", [owner]
    ):
        old_versions[path], old_digests[path] = version, content
    versions = _storable(code.watch.versions(tree, wanted))
    due = [path for path in {**versions, **old_versions} if versions.get(path) != old_versions.get(path)]
    for start in range(0, len(due), _FILES_PER_TRANSACTION):
        batch = due[start : start + _FILES_PER_TRANSACTION]
        view = code.view(tree)
        digests = {path: digest(view.text(path) or "") for path in batch if path in versions}
        changed = [path for path in batch if digests.get(path) != old_digests.get(path)]
        rows = {path: read(view, path) if path in versions else [] for path in changed}
        with db.transaction():
            for path in changed:
                store(path, rows[path])
            for path in batch:
                db.execute("DELETE FROM indexed_files WHERE owner = ? AND path = ?", [owner, path])
                if path in versions:
                    row = [owner, path, versions[path], digests[path]]
                    db.execute("INSERT INTO indexed_files VALUES (?, ?, ?, ?)", row)
        if progress:
            progress(start + len(batch), len(due))


def _storable(versions: Mapping[str, object]) -> dict[str, str]:
    """Keep the files that are on disk. The database holds only names that are valid text."""
    storable = {}
    for path, version in versions.items():
        try:
            path.encode()
        except UnicodeError:
            continue
        if isinstance(version, str):
            storable[path] = version
    return storable
