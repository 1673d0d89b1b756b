"""Replacing a project's memory with a backup, all or nothing.

Files in three folders and a database cannot change in one step. So the checked backup is first saved as a
journal, in one step; from then on, whoever opens the project finishes the work.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from moorline.agents.wiring import Wiring
from moorline.base import clock
from moorline.base.errors import Refused
from moorline.base.files import read_bytes, write_atomically
from moorline.core.settings import parse_settings
from moorline.core.workspace import Workspace
from moorline.exchange import backup, tables
from moorline.exchange.backup import TEAM_SETTINGS, USER_SETTINGS, Backup
from moorline.exchange.intake import item_of
from moorline.exchange.source import ImportSource, cleaned, counting, is_concept
from moorline.exchange.trees import packed
from moorline.exchange.values import Imported, ImportOutcome, LeftOut, Setup
from moorline.memory.file_format import read_memory
from moorline.services import Services

JOURNAL, REMOVED = "restoring.zip", "removed"


def replace(source: ImportSource, wiring: Wiring, inspect: bool) -> Imported:
    """Save what is here as a backup, then put `source` in its place. `inspect` only reports the changes."""
    workspace = source.workspace
    given = backup.opened(source)
    parse_settings(given.files.get(TEAM_SETTINGS, b""), f"The backup's {TEAM_SETTINGS}")
    result = _report(source, given, inspect)
    if inspect:
        return result
    workspace.state.require_durable()
    saved = workspace.state_dir / "backups" / f"{clock.now().replace(':', '')}-{os.urandom(3).hex()}.zip"
    journal = workspace.local_dir / JOURNAL
    with workspace.state.transaction():
        write_atomically(saved, packed(backup.take(workspace).tree(), saved.name), mode=0o600)
        write_atomically(journal, packed(given.tree(), JOURNAL), mode=0o600)
        _apply(workspace, given, after_undo=journal.unlink)
        source.core.audit.record("restore", saved.name)
    _conclude(source, wiring, given)
    return result._replace(backup=str(saved))


def _report(source: ImportSource, given: Backup, inspect: bool) -> Imported:
    changes = _changes(source.workspace, given)
    items = [_file_outcome(name, data) for name, data in changes.items()]
    for table, rows in given.state.items():
        rows_here = tables.count(source.workspace.state, table)
        if rows or rows_here:
            title = f"Records of {table}: {len(rows):,}"
            items.append(ImportOutcome("", table, "setup", "", title, f"in place of {rows_here:,}"))
    left_out = list(given.left_out)
    for setting in _user_settings(source, given):
        if isinstance(setting, Setup):
            items.append(ImportOutcome("", setting.source, "setup", "", setting.title))
        else:
            left_out.append(setting)
    unchanged = len(given.files.keys() - {*changes, USER_SETTINGS})
    return Imported("backup", "memory", inspect, items, unchanged, left_out)


def _file_outcome(name: str, data: bytes | None) -> ImportOutcome:
    if data is None or not is_concept(name):
        return ImportOutcome("", name, "file", "", name, REMOVED if data is None else "")
    tier = next((tier for folder, tier in backup.TIERS.items() if name.startswith(folder)), "")
    return item_of(read_memory(name, tier, data), "", name)


def finish(services: Services) -> None:
    """Complete a replacement whose process was killed."""
    workspace = services.workspace
    journal = workspace.local_dir / JOURNAL
    with workspace.state.transaction():
        if not journal.exists():
            return  # Its process was alive, and held the lock.
        source = ImportSource(
            journal, services.core, services.memory, services.architecture, services.contracts
        )
        given = backup.opened(source)
        _apply(workspace, given)
    with suppress(Refused):  # `check` and `doctor` report files that are out of date.
        _conclude(source, services.wiring, given)


def _user_settings(source: ImportSource, given: Backup) -> list[Setup | LeftOut]:
    """Return the user's settings to add. They serve every project and need no trust, so none is replaced."""
    return list(backup.settings_to_add(source, USER_SETTINGS, given.files.get(USER_SETTINGS, b"")))


def _conclude(source: ImportSource, wiring: Wiring, given: Backup) -> None:
    """Do the steps that follow the transaction."""
    try:
        for one in _user_settings(source, given):
            if isinstance(one, Setup):
                one.apply()
    finally:
        # Delete the journal before the slow steps, or another process would apply it again.
        (source.workspace.local_dir / JOURNAL).unlink(missing_ok=True)
    source.memory.raw.scan()
    wiring.sync()


def _changes(workspace: Workspace, given: Backup) -> dict[str, bytes | None]:
    """Return the new content of each file that differs from the backup. None means delete it."""
    here = backup.files_here(workspace)
    changes: dict[str, bytes | None] = {}
    for name in sorted(here.keys() - given.files.keys()):
        # Never delete knowledge, which other projects use, or a file that no backup could hold.
        with suppress(Refused):
            if not name.startswith(("knowledge/", "user/")):
                cleaned(name, here[name])
                backup.place_of(workspace, name)
                changes[name] = None
    differing = {name: data for name, data in given.files.items() if here.get(name) != data}
    return changes | {name: data for name, data in differing.items() if name != USER_SETTINGS}


def _apply(workspace: Workspace, given: Backup, after_undo: Callable[[], None] = lambda: None) -> None:
    """Write the files and rows, inside the caller's transaction. It is safe to repeat, and undone on an error."""
    undo: list[tuple[Path, bytes | None, int | None]] = []
    try:
        for name, data in counting(_changes(workspace, given).items(), workspace):
            path = backup.place_of(workspace, name)
            mode = None if name.startswith("team/") else 0o600
            before = read_bytes(path)
            _put(path, data, mode)
            undo.append((path, before, mode))
        tables.load(workspace.state, given.state, replace=True)
    except BaseException:
        for path, before, mode in reversed(undo):
            _put(path, before, mode)
        after_undo()
        raise


def _put(path: Path, data: bytes | None, mode: int | None) -> None:
    if data is None:
        path.unlink(missing_ok=True)
    else:
        write_atomically(path, data, mode=mode)
