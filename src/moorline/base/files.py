"""Reading text, and writing so that a reader or a crash never sees half a file."""

import os
import stat
import time
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from moorline.base.errors import Broken

_ASIDE = ".moorline-tmp"
_REPLACE_PAUSES = (0.01, 0.05, 0.2, 0.5) if os.name == "nt" else ()


def digest(data: bytes | str, length: int = 32) -> str:
    """A content hash of `length` hex digits."""
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    return blake2b(raw, digest_size=16).hexdigest()[:length]


def read_bytes(path: Path | str) -> bytes | None:
    """None where there is no such file."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    except PermissionError:
        if os.path.isdir(path):  # What Windows says of a folder.
            return None
        raise


def decode(data: bytes, name: object) -> str:
    try:
        return data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise Broken(f"{name} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None


def read_text(path: Path) -> str | None:
    """The file's text with its own line ends, or None where there is no such file."""
    data = read_bytes(path)
    return None if data is None else decode(data, path)


def first_line(path: Path) -> str:
    """Return the first line of a small file, or "" if there is no such file."""
    return (read_bytes(path) or b"").decode(errors="surrogateescape").partition("\n")[0].strip()


def write_atomically(
    path: Path, content: bytes | str, *, mode: int | None = None, flush: bool = True
) -> None:
    """Replace `path` in one step, keeping its permissions. A symbolic link is replaced, not followed.

    Without `flush` it does not wait for the disk, which will do for a copy.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode is None and path.is_file():
        mode = stat.S_IMODE(path.stat().st_mode)
    aside = path.with_name(f".{os.urandom(6).hex()}{_ASIDE}")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    try:
        with open(os.open(aside, flags, 0o666 if mode is None else mode), "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if flush:
                file.flush()
                os.fsync(file.fileno())
        if mode is not None:
            aside.chmod(mode)  # The umask may have taken bits away.
        _replace(aside, path)
    except BaseException as error:
        with suppress(OSError):
            aside.unlink()
        if isinstance(error, OSError):
            error.filename = str(path)
        raise


def is_leftover(path: Path | str) -> bool:
    """Whether it is what a killed `write_atomically` left."""
    return str(path).endswith(_ASIDE) and time.time() - os.lstat(path).st_mtime > 60


def _replace(new: Path, old: Path) -> None:
    # Windows refuses for as long as any reader has the old file open.
    for pause in _REPLACE_PAUSES:
        try:
            return os.replace(new, old)
        except PermissionError:
            time.sleep(pause)
    return os.replace(new, old)
