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
    workspace = source.workspace
    given = backup.opened(source)
    parse_settings(given.files.get(TEAM_SETTINGS, b""), f"The backup's {TEAM_SETTINGS}")
    personal = _user_settings(source, given)
    setups = [one for one in personal if isinstance(one, Setup)]
    changes = _changes(workspace, given)
    items = [
        *(_item(name, data) for name, data in changes.items()),
        *(
            ImportOutcome(
                "", table, "setup", "", f"Records of {table}: {len(rows):,}", f"in place of {here:,}"
            )
            for table, rows in given.state.items()
            if (here := tables.count(workspace.state, table)) or rows
        ),
        *(ImportOutcome("", setup.source, "setup", "", setup.title) for setup in setups),
    ]
    left_out = [*given.left_out, *(one for one in personal if isinstance(one, LeftOut))]
    result = Imported(
        "backup", "memory", inspect, items, len(given.files.keys() - {*changes, USER_SETTINGS}), left_out
    )
    if inspect:
        return result
    workspace.state.require_durable()
    saved = workspace.state_dir / "backups" / f"{clock.now().replace(':', '')}-{os.urandom(3).hex()}.zip"
    journal = workspace.local_dir / JOURNAL
    with workspace.state.transaction():
        write_atomically(saved, packed(backup.take(workspace).tree(), saved.name), mode=0o600)
        write_atomically(journal, packed(given.tree(), JOURNAL), mode=0o600)
        _apply(workspace, given, undone=journal.unlink)
        source.core.audit.record("restore", saved.name)
    _conclude(source, wiring, given)
    return result._replace(backup=str(saved))


def _item(name: str, data: bytes | None) -> ImportOutcome:
    if data is None or not is_concept(name):
        return ImportOutcome("", name, "file", "", name, REMOVED if data is None else "")
    memory = read_memory(
        name, next((tier for top, tier in backup.TIERS.items() if name.startswith(top)), ""), data
    )
    return item_of(memory, "", name)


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
    """They serve every project and need no trust, so they are only added to."""
    return list(backup.settings_to_add(source, USER_SETTINGS, given.files.get(USER_SETTINGS, b"")))


def _conclude(source: ImportSource, wiring: Wiring, given: Backup) -> None:
    try:
        for one in _user_settings(source, given):
            if isinstance(one, Setup):
                one.apply()
    finally:
        # Before the slow steps: while it exists, another process would apply it again.
        (source.workspace.local_dir / JOURNAL).unlink(missing_ok=True)
    source.memory.raw.scan()
    wiring.sync()


def _changes(workspace: Workspace, given: Backup) -> dict[str, bytes | None]:
    here = backup.files_here(workspace)
    changes: dict[str, bytes | None] = {}
    for name in sorted(here.keys() - given.files.keys()):
        # Knowledge serves other projects too; and what no backup could hold is never deleted.
        with suppress(Refused):
            if not name.startswith(("knowledge/", "user/")):
                cleaned(name, here[name])
                backup.place_of(workspace, name)
                changes[name] = None
    differing = {name: data for name, data in given.files.items() if here.get(name) != data}
    return changes | {name: data for name, data in differing.items() if name != USER_SETTINGS}


def _apply(workspace: Workspace, given: Backup, undone: Callable[[], None] = lambda: None) -> None:
    """Inside the state's transaction. It can be repeated, and undoes its files on an error."""
    undo: list[tuple[Path, bytes | None, int | None]] = []
    try:
        for name, data in counting(_changes(workspace, given).items(), workspace):
            path, mode = backup.place_of(workspace, name), None if name.startswith("team/") else 0o600
            before = read_bytes(path)
            _put(path, data, mode)
            undo.append((path, before, mode))
        tables.load(workspace.state, given.state, replace=True)
    except BaseException:
        for step in reversed(undo):
            _put(*step)
        undone()
        raise


def _put(path: Path, data: bytes | None, mode: int | None) -> None:
    if data is None:
        path.unlink(missing_ok=True)
    else:
        write_atomically(path, data, mode=mode)
