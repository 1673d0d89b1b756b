"""Keeps backups out of commits: they hold private memories and prompts."""

from moorline.base.findings import Finding
from moorline.code.sources import Source
from moorline.core.changes import Change
from moorline.rules.diff_check import is_larger_than
from moorline.storage.backup_files import MANIFEST, STATE, has_personal_data, is_personal_backup

RULE = "private-backup"
_MAX_BYTES = 1_000_000_000


def added_backups(change: Change, source: Source) -> list[Finding]:
    """Return an error for each backup, packed or unpacked, that the change adds. Its name does not matter."""
    message = "This is a Moorline backup, and holds private memories or sessions."
    hint = "Move it out of the repository, or name it in .gitignore. If it is staged, unstage it."
    return [
        Finding(RULE, path, 1, message, hint)
        for path in change.paths
        if path not in change.renames and _is_backup(path, source)
    ]


def _is_backup(path: str, source: Source) -> bool:
    data = None if is_larger_than(_MAX_BYTES, source, path) else source.read(path)
    if data is None:
        return False
    if path.rpartition("/")[2] != MANIFEST:
        return is_personal_backup(data)
    folder = path.removesuffix(MANIFEST)
    names = [name.removeprefix(folder) for name in source.files() if name.startswith(folder)]
    return has_personal_data(names, source.read(folder + STATE) or b"")
