"""Reading text, and writing so that a reader or a crash never sees half a file."""

import os
import stat
import time
from _blake2 import blake2b  # The `hashlib` module around it loads OpenSSL, which takes 3 ms.
from contextlib import suppress
from pathlib import Path

from moorline.base.errors import Broken

_TEMPORARY_SUFFIX = ".moorline-tmp"
_REPLACE_PAUSES = (0.01, 0.05, 0.2, 0.5) if os.name == "nt" else ()


def digest(data: bytes | str, length: int = 32) -> str:
    """Return a content hash of `length` hex digits."""
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    return blake2b(raw, digest_size=16).hexdigest()[:length]


def read_bytes(path: Path | str, max_bytes: int | None = None) -> bytes | None:
    """Return a file's content, or None if there is no such file.

    Reading stops one byte after `max_bytes`, so that the caller can tell that the file is too large.
    """
    try:
        with open(path, "rb") as file:
            return file.read(-1 if max_bytes is None else max_bytes + 1)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    except PermissionError:
        if os.path.isdir(path):  # Windows raises this for a folder.
            return None
        raise


def decode(data: bytes, name: object) -> str:
    try:
        return data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise Broken(f"{name} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None


def read_text(path: Path) -> str | None:
    """Return a file's text with its own line ends, or None if there is no such file."""
    data = read_bytes(path)
    return None if data is None else decode(data, path)


def first_line(path: Path) -> str:
    """Return the first line of a small file, or "" if there is no such file."""
    return (read_bytes(path) or b"").decode(errors="surrogateescape").partition("\n")[0].strip()


def write_atomically(
    path: Path, content: bytes | str, *, mode: int | None = None, flush: bool = True
) -> None:
    """Replace `path` in one step, keeping its permissions. A symbolic link is replaced, not followed.

    Pass `flush=False` to skip waiting for the disk, for a file that can be made again.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode is None and path.is_file():
        mode = stat.S_IMODE(path.stat().st_mode)
    temporary = path.with_name(f".{os.urandom(6).hex()}{_TEMPORARY_SUFFIX}")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    try:
        with open(os.open(temporary, flags, 0o666 if mode is None else mode), "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if flush:
                file.flush()
                os.fsync(file.fileno())
        if mode is not None:
            temporary.chmod(mode)  # The umask may have taken bits away.
        _replace(temporary, path)
    except BaseException as error:
        with suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError):
            error.filename = str(path)
        raise


def is_leftover(path: Path | str) -> bool:
    """Return True for a temporary file that a killed `write_atomically` left behind."""
    return str(path).endswith(_TEMPORARY_SUFFIX) and time.time() - os.lstat(path).st_mtime > 60


def _replace(new: Path, old: Path) -> None:
    # Windows refuses for as long as any reader has the old file open.
    for pause in _REPLACE_PAUSES:
        try:
            return os.replace(new, old)
        except PermissionError:
            time.sleep(pause)
    return os.replace(new, old)
