"""The doctor's checks of the databases and of the files that Moorline keeps."""

from contextlib import suppress
from pathlib import Path

from moorline.base.errors import Refused
from moorline.base.files import is_leftover
from moorline.core import plain_folders
from moorline.core.core import Core
from moorline.core.plain_folders import PRIVATE_FOLDER
from moorline.core.workspace import TEAM_FOLDER, Workspace, find_root
from moorline.storage.database import is_damaged
from moorline.upkeep.notes import ERROR, FIXED, OK, WARNING, Notes
from moorline.upkeep.salvage import salvage

_HINT = "Run `moorline doctor --fix`."


def check_storage(core: Core, fix: bool) -> Notes:
    workspace = core.workspace
    yield from _state(workspace, fix)
    yield from _caches(workspace, fix)
    yield from _leftovers(workspace, fix)
    if core.actor.is_person:  # They name the user's other folders.
        yield from _stranded_private_memories(workspace)
    workspace.state.require_durable()
    yield OK, f"State is in {workspace.state_dir}."


def _state(workspace: Workspace, fix: bool) -> Notes:
    workspace.databases.close_state()
    if not is_damaged(workspace.state_file):
        return
    if not fix:
        raise Refused(f"{workspace.state_file} is damaged. {_HINT}")
    result = salvage(workspace.state_file)
    workspace.databases.discard_caches()  # They may describe rows that are lost.
    counts = ", ".join(f"{count:,} in {table}" for table, count in result.rows.items())
    recovered = f"Recovered these rows: {counts}." if counts else "No row could be recovered."
    yield FIXED, f"Replaced the damaged state.db. {recovered} The damaged file is {result.damaged_file}."
    hint = "If you have a backup, `moorline import` adds what is missing."
    if result.incomplete:
        yield (
            WARNING,
            f"Some rows could not be read, and are lost, in: {', '.join(result.incomplete)}. {hint}",
        )
    if result.tables_lost:
        yield WARNING, f"The list of tables was damaged, so whole tables may be lost. {hint}"


def _caches(workspace: Workspace, fix: bool) -> Notes:
    if not any(map(is_damaged, workspace.databases.cache_files())):
        return
    if fix:
        workspace.databases.discard_caches()
        yield FIXED, "Discarded a damaged index."
    else:
        yield ERROR, f"An index is damaged. {_HINT}"


def _leftovers(workspace: Workspace, fix: bool) -> Notes:
    folders = (
        workspace.root / TEAM_FOLDER,
        workspace.state_dir / PRIVATE_FOLDER,
        workspace.home / "knowledge",
    )
    for path in (path for folder in folders for path in folder.rglob(".*") if is_leftover(path)):
        if fix:
            path.unlink()
            yield FIXED, f"Removed {path}."
        else:
            yield WARNING, f"A killed write left {path}. {_HINT}"


def _stranded_private_memories(workspace: Workspace) -> Notes:
    """Name the private memories of folders without git that are gone, and were not recognised elsewhere."""
    for state_dir in plain_folders.all_state_dirs(workspace.home):
        count = len(list((state_dir / PRIVATE_FOLDER).rglob("*.md")))
        record = plain_folders.recorded_folder(state_dir)
        if (
            not count
            or state_dir == workspace.state_dir
            or (record and _is_still_a_project(Path(record.path)))
        ):
            continue
        folder = record.path if record else f"a folder named {state_dir.name.rpartition('-')[0]}"
        yield (
            WARNING,
            f"{state_dir / PRIVATE_FOLDER} holds private memories ({count:,}) of {folder}, which Moorline cannot "
            f"find as a project. If they belong here, move them to {workspace.state_dir / PRIVATE_FOLDER}.",
        )


def _is_still_a_project(folder: Path) -> bool:
    with suppress(OSError):
        return folder.is_dir() and find_root(folder) == folder
    return False
