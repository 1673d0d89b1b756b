"""The names in a backup, and how to recognise one that holds personal data. `exchange` reads and writes them."""

import io
import json
import zlib
from collections.abc import Iterable
from itertools import islice

MANIFEST = "moorline-backup.json"
STATE = "state.json"
_PERSONAL_FOLDERS = ("private/", "knowledge/")
# The audit log and the use counts are left out: every backup has them, and they hold no memory or prompt.
_PERSONAL_TABLES = ("working", "proposals", "sessions", "episodes", "failures")
_MAX_STATE_BYTES = 20_000_000
# The manifest is written first. Another program that packs a backup again may put a few entries before it.
_MAX_TAR_ENTRIES = 20


def is_personal_backup(data: bytes) -> bool:
    """Return True if `data` is an archive of a backup with private memories, sessions or the like."""
    if data.startswith(b"PK\x03\x04"):
        return _is_personal_zip(data)
    if data.startswith(b"\x1f\x8b") or data[257:262] == b"ustar":
        return _is_personal_tar(data)
    return False


def has_personal_data(names: Iterable[str], state: bytes) -> bool:
    """Decide from the names of a backup's files and the content of its `STATE` file."""
    if any(name.startswith(_PERSONAL_FOLDERS) for name in names) or len(state) > _MAX_STATE_BYTES:
        return True
    try:
        rows = json.loads(state)
        return any(rows.get(table) for table in _PERSONAL_TABLES)
    except (ValueError, AttributeError, RecursionError):
        return False


def _is_personal_zip(data: bytes) -> bool:
    import zipfile  # Slow to import, and few changes add an archive.

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            folder = _folder_of_manifest(archive.namelist())
            if folder is None:
                return False
            with archive.open(folder + STATE) as file:
                state = file.read(_MAX_STATE_BYTES + 1)
            return has_personal_data((name.removeprefix(folder) for name in archive.namelist()), state)
    except (zipfile.BadZipFile, zlib.error, KeyError, RuntimeError, ValueError, OSError, EOFError):
        return False


def _is_personal_tar(data: bytes) -> bool:
    import tarfile

    try:
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            folder = _folder_of_manifest(entry.name for entry in islice(archive, _MAX_TAR_ENTRIES))
            if folder is None:
                return False
            file = archive.extractfile(folder + STATE)
            state = file.read(_MAX_STATE_BYTES + 1) if file else b""
            return has_personal_data((name.removeprefix(folder) for name in archive.getnames()), state)
    except (tarfile.TarError, zlib.error, KeyError, ValueError, OSError, EOFError):
        return False


def _folder_of_manifest(names: Iterable[str]) -> str | None:
    for name in names:
        if name.rpartition("/")[2] == MANIFEST:
            return name.removesuffix(MANIFEST)
    return None
