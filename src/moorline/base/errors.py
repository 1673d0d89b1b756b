"""The errors that callers can act on. Each message is one line: the cause, then how to fix it."""

import difflib
import sqlite3
from collections.abc import Iterable

_NO_WRITING = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class Refused(Exception):
    """The caller can fix this; the message says how."""


class NotFound(Refused):
    """The thing that was asked for does not exist."""


class NotAllowed(Refused):
    """This actor may not do this."""


class Broken(Refused):
    """A file exists but cannot be understood. Never treat it as a missing file."""


class VersionConflict(Refused):
    """The thing to be changed is no longer the version that was shown, so nothing was done."""

    def __init__(self, message: str, diff: str = "", version: str = "") -> None:
        super().__init__(message)
        self.diff = diff  # A unified diff from what was shown to what is there now, if that is known.
        self.version = version  # The current version.


def suggest(given: str, known: Iterable[str]) -> str:
    """Return a sentence that names the nearest known spellings, with a leading space, or "" if none is near."""
    nearest = difflib.get_close_matches(given, list(dict.fromkeys(known)), n=3, cutoff=0.6)
    return f" Did you mean {' or '.join(nearest)}?" if nearest else ""


def one_of(given: str, choices: Iterable[str], what: str) -> str:
    """Return `given` in its canonical spelling, or raise an error that lists the choices."""
    options = list(choices)
    if (value := given.strip().lower()) not in options:
        raise Refused(f"Unknown {what} {given!r}. Use one of: {', '.join(options)}.")
    return value


def has_no_room(error: BaseException) -> bool:
    """Return True if SQLite failed because the disk is full or read-only."""
    return sqlite_code(error) in _NO_WRITING


def is_busy(error: BaseException) -> bool:
    return sqlite_code(error) == sqlite3.SQLITE_BUSY


def sqlite_code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def explain(error: BaseException) -> str | None:
    """Return one line for an error that the user can fix, or None for a bug in Moorline."""
    if isinstance(error, Refused):
        return " ".join(str(error).splitlines())
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}. Check the path, its permissions and the free disk space."
    if has_no_room(error):
        return f"Cannot write Moorline's database: {error}. Check its permissions and the free disk space."
    if is_busy(error):
        return "Another Moorline process has been writing for a long time. Try again once it is done."
    if isinstance(error, sqlite3.DatabaseError):
        return f"Moorline's database failed: {error}. Run `moorline doctor --fix`."
    if isinstance(error, UnicodeEncodeError):
        return "An argument or a file's name is not UTF-8 text. Give it as UTF-8."
    if isinstance(error, OverflowError):
        return "A number is too large. Give a smaller one."
    return None
