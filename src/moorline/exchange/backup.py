"""A backup: the files of every tier, the settings and policy, and the rows of `state.db`."""

import json
from collections.abc import Container, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from moorline.architecture.policy import BASELINE_FILE, EXCEPTIONS_FILE
from moorline.base import clock
from moorline.base.errors import Broken, Refused
from moorline.base.files import read_bytes, write_atomically
from moorline.base.redaction import redact
from moorline.core.settings import parse_settings
from moorline.core.settings_schema import key_for
from moorline.core.workspace import POLICY_FILE, TEAM_FOLDER, Workspace
from moorline.exchange import tables
from moorline.exchange.source import ImportSource, cleaned, counting, is_concept, is_same
from moorline.exchange.trees import Tree, require_within_limits, walk
from moorline.exchange.values import Found, ImportedFile, Known, LeftOut, Setup
from moorline.memory.file_format import read_memory
from moorline.memory.model import KNOWLEDGE, PRIVATE, PROJECT
from moorline.memory.verification_records import folded
from moorline.storage.backup_files import MANIFEST, STATE

VERSION = 1
TEAM_SETTINGS, USER_SETTINGS, CONTRACT = "team/config.toml", "user/config.toml", "worktree/contract.toml"
_TEAM_MEMORY = "team/memory/"
TIERS = {_TEAM_MEMORY: PROJECT, "private/": PRIVATE, "knowledge/": KNOWLEDGE}
_POLICY = [path.replace(TEAM_FOLDER, "team") for path in (POLICY_FILE, BASELINE_FILE, EXCEPTIONS_FILE)]


class Backup(NamedTuple):
    files: Tree
    state: tables.Tables
    left_out: list[LeftOut]

    def tree(self) -> Tree:
        """Return the files of the archive."""
        manifest = {"version": VERSION, "created": clock.now(), "schema_versions": tables.VERSIONS}
        tree = {MANIFEST: json.dumps(manifest).encode(), STATE: json.dumps(self.state).encode(), **self.files}
        require_within_limits(len(tree), sum(map(len, tree.values())))  # A larger one could not be restored.
        return tree


def _places(workspace: Workspace) -> dict[str, Path]:
    """Return the only places that a backup reads or writes. None of them holds a key, cache or log."""
    return {
        "team/": workspace.root / TEAM_FOLDER,
        "private/": workspace.state_dir / "private",
        "knowledge/": workspace.home / "knowledge",
        USER_SETTINGS: workspace.home / "config.toml",
        CONTRACT: workspace.contract_file,
    }


def place_of(workspace: Workspace, name: str) -> Path:
    """Return the path on disk that a file of a backup belongs at."""
    places = _places(workspace)
    top, _, rest = name.partition("/")
    if name not in places and (f"{top}/" not in places or not rest):
        raise Refused("it does not belong in a backup")
    path = places.get(name) or places[f"{top}/"] / rest
    if top == "team" and workspace.relative(path) is None:
        raise Refused("its place is a link that leads outside the repository")
    return path


def files_here(workspace: Workspace) -> Tree:
    """Read the files that a backup would take, before redaction."""
    files = {}
    for name, place in _places(workspace).items():
        data = read_bytes(place)  # None for a folder.
        if data is not None:
            files[name] = data
        for member in walk(place, name):
            if member.regular and "/." not in member.name and "/__pycache__/" not in member.name:
                files[member.name] = member.read()
    return files


def _checked_backup(workspace: Workspace, files: Tree, state: tables.Tables) -> Backup:
    """Redact the files, and leave out each one that is unsafe or has no place."""
    backup = Backup({}, state, [])
    for name, data in counting(files.items(), workspace):
        try:
            safe = cleaned(name, data)
            place_of(workspace, name)
        except Refused as refusal:
            backup.left_out.append(LeftOut(redact(name), str(refusal)))
            continue
        backup.files[name] = safe
        if safe != data:
            backup.left_out.append(LeftOut(f"part of {name}", "the redactor masked it"))
    return backup


def take(workspace: Workspace, *, observations: bool = True) -> Backup:
    """Make a backup of the project as it is now."""
    with workspace.state.transaction():  # No memory is written meanwhile.
        files, stored = files_here(workspace), tables.dump(workspace.state)
    state = tables.redacted(stored)
    if not observations:
        state["session_log"] = []
        state["working"] = [
            row
            for row in state["working"]
            if read_memory("", "", row["document"].encode()).type != "observation"
        ]
    return _checked_backup(workspace, files, state)


def opened(source: ImportSource, without: Container[str] = ()) -> Backup:
    """Read and check a backup, and upgrade its rows to the current tables. Files in `without` are skipped."""
    if not recognises(source) or STATE not in source.files:
        raise Broken(f"{source.path} is not a whole Moorline backup. Make one with `moorline export`.")
    manifest = source.json(MANIFEST)
    if manifest["version"] > VERSION:
        raise Refused("That backup was written by a newer Moorline. Upgrade Moorline to open it.")
    names = [name for name in source.files if name not in (MANIFEST, STATE) and name not in without]
    state = tables.upgraded(source.json(STATE), manifest["schema_versions"])
    return _checked_backup(source.workspace, {name: source.files[name] for name in names}, state)


def recognises(source: ImportSource) -> bool:
    return MANIFEST in source.files


def read(source: ImportSource) -> Iterator[Found]:
    """Yield everything in a backup that can be added without replacing anything."""
    files = folded(source.files, _TEAM_MEMORY)
    memories = {
        name: ImportedFile(name.removeprefix(folder), data, tier)
        for folder, tier in TIERS.items()
        for name, data in files.items()
        if name.startswith(folder) and (tier == PROJECT or is_concept(name))
    }
    # The import checks memories itself.
    backup = opened(source, without=memories.keys() | (source.files.keys() - files.keys()))
    workspace = source.workspace
    yield from backup.left_out
    yield from memories.values()
    for name, data in backup.files.items():
        place = place_of(workspace, name)
        if is_same(read_bytes(place), data):
            yield Known(name)
        elif name in (TEAM_SETTINGS, USER_SETTINGS):
            yield from settings_to_add(source, name, data)
        elif name in _POLICY and not place.exists():
            yield Setup(name, "Architecture policy", partial(write_atomically, place, data))
        else:
            yield LeftOut(name, "only --replace restores it")
    for table, rows in tables.missing(workspace.state, backup.state).items():
        yield Setup(
            table, f"Records of {table}: {len(rows):,}", partial(tables.load, workspace.state, {table: rows})
        )


def settings_to_add(source: ImportSource, name: str, data: bytes) -> Iterator[Setup | LeftOut]:
    """Yield the settings that are not set here, except any that grant, execute or switch off something."""
    settings = source.core.settings
    scope = "project" if name == TEAM_SETTINGS else "user"
    try:
        given = parse_settings(data, name)
    except Broken as error:
        yield LeftOut(name, str(error))
        return
    here = parse_settings(read_bytes(settings.path(scope)) or b"", settings.path(scope))
    added: dict[str, Any] = {}
    for key, value in given.items():
        if key == "version" or here.get(key) == value:
            continue
        if key in here:
            yield LeftOut(f"{scope} setting {key}", "it has another value here, which is kept")
        elif key.startswith(("agents.", "guards.")) or key_for(key).needs_trust:
            yield LeftOut(
                f"{scope} setting {key}", "it grants or runs something. Set it with `moorline config set`"
            )
        else:
            added[key] = value
    if added:
        yield Setup(name, f"Settings: {', '.join(added)}", partial(settings.write, added, scope))
