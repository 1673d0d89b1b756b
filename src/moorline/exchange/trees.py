"""Reads and writes folders and archives as a `Tree`: file contents by relative path.

Nothing is unpacked to disk, and limits are checked before anything is read.
"""

import bz2
import gzip
import io
import lzma
import os
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from moorline.base.errors import Broken, NotFound, Refused
from moorline.base.redaction import redact

MAX_BYTES = 256_000_000
MAX_FILES = 200_000
MAX_EXPANSION = 200
_ANY_EXPANSION_BELOW = 32_000_000
_TAR_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, EOFError)

Tree = dict[str, bytes]


class Member(NamedTuple):
    name: str
    size: int
    regular: bool
    read: Callable[[], bytes]


def read_tree(path: Path) -> Tree:
    """Read a folder, a zip or tar file (without the folder that wraps it), or one file."""
    if path.is_dir():
        return _read(walk(path), MAX_BYTES)
    if not path.is_file():
        raise NotFound(f"There is no file or folder {path}. Check the path.")
    size = path.stat().st_size
    require_within_limits(1, size)
    max_bytes = min(MAX_BYTES, max(_ANY_EXPANSION_BELOW, MAX_EXPANSION * size))
    with path.open("rb") as file:
        start = file.read(512)
    opener = next((opener for magic, opener in _TAR_OPENERS.items() if start.startswith(magic)), None)
    try:
        if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            with zipfile.ZipFile(path) as archive:
                return _unwrapped(_read(_zipped(archive), max_bytes))
        if opener or start[257:262] == b"ustar":
            with (
                _Bounded((opener or open)(path, "rb")) as stream,
                tarfile.open(fileobj=stream, mode="r:") as tar,
            ):
                return _unwrapped(_read(_tarred(tar), max_bytes))
    except _DAMAGE as error:
        raise Broken(f"{path} is not a whole zip or tar file: {error}. Get it again.") from None
    return {path.name: path.read_bytes()}


def require_within_limits(files: int, size: int, max_bytes: int = MAX_BYTES) -> None:
    if files > MAX_FILES:
        raise Refused(f"That is more than {MAX_FILES:,} files. Split it.")
    if size > max_bytes:
        raise Refused(
            f"That is too large: the limit is {MAX_BYTES // 10**6} MB, packed or not, "
            f"and {MAX_EXPANSION} times an archive's own size. Split it."
        )


def walk(folder: Path, prefix: str = "") -> Iterator[Member]:
    """List a folder's files. Links are not followed. A hidden folder is listed as an empty file, and not entered."""
    for entry in sorted(os.scandir(folder) if folder.is_dir() else (), key=lambda entry: entry.name):
        name, status = prefix + entry.name, entry.stat(follow_symlinks=False)
        if entry.name.startswith("."):
            yield Member(name, 0, True, bytes)
        elif stat.S_ISDIR(status.st_mode):
            yield from walk(Path(entry.path), f"{name}/")
        else:
            yield Member(name, status.st_size, stat.S_ISREG(status.st_mode), Path(entry.path).read_bytes)


def _zipped(archive: zipfile.ZipFile) -> Iterator[Member]:
    def read(info: zipfile.ZipInfo) -> bytes:
        with archive.open(info) as member:
            return member.read(info.file_size + 1)  # Bounded, since the stated size may lie.

    for info in archive.infolist():
        if info.flag_bits & 1 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Refused("That zip file is encrypted or oddly compressed. Unpack it, and name the folder.")
        regular = stat.S_IFMT(info.external_attr >> 16) in (0, stat.S_IFREG, stat.S_IFDIR)
        yield Member(info.filename, info.file_size, regular, partial(read, info))


def _tarred(tar: tarfile.TarFile) -> Iterator[Member]:
    def read(info: tarfile.TarInfo) -> bytes:
        return (tar.extractfile(info) or io.BytesIO()).read()

    for info in tar:
        name = f"{info.name}/" if info.isdir() else info.name
        yield Member(name, abs(info.size), info.isreg() or info.isdir(), partial(read, info))


class _Bounded(io.BufferedReader):
    """`tarfile` reads a long name or an extended header whole, before any member can be counted."""

    def read(self, size: int | None = -1, /) -> bytes:
        require_within_limits(0, self.tell() + (size or 0), 2 * MAX_BYTES)
        return super().read(size)


def _read(members: Iterable[Member], max_bytes: int) -> Tree:
    files: dict[str, Member] = {}
    size = 0
    for count, member in enumerate(members, 1):
        size += member.size
        require_within_limits(count, size, max_bytes)
        name = member.name.replace("\\", "/")
        if ".." in name.split("/") or re.match("/|[A-Za-z]:", name):
            raise Refused(f"The path {redact(name)!r} climbs out of its folder. Nothing was read: remove it.")
        if not member.regular:
            raise Refused(f"{redact(name)!r} is a link or a device. Nothing was read: remove it.")
        if not name.endswith("/") and not name.startswith("__MACOSX/"):
            files["/".join(part for part in name.split("/") if part not in ("", "."))] = member
    if both := files.keys() & {folder for name in files for folder in folders_of(name)}:
        raise Refused(f"{redact(min(both))!r} is both a file and a folder. Remove one.")
    return {name: member.read() for name, member in files.items()}


def folders_of(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


def _unwrapped(tree: Tree) -> Tree:
    """Drop the top folder if it holds everything."""
    visible = [name for name in tree if "/" in name or not name.startswith(".")]
    if len({name.partition("/")[0] for name in visible}) != 1 or "/" not in visible[0]:
        return tree
    return {name.partition("/")[2]: tree[name] for name in visible}


def is_archive_name(path: Path) -> bool:
    return path.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz"))


def packed(tree: Tree, name: str) -> bytes:
    """Pack a tree as a tar file if `name` ends like one, and otherwise as a zip file."""
    buffer, name = io.BytesIO(), name.lower()
    if name.endswith((".tar", ".tar.gz", ".tgz")):
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            for path, data in tree.items():
                info = tarfile.TarInfo(path)
                info.size = len(data)
                tar.addfile(info, io.BytesIO(data))
        return gzip.compress(buffer.getvalue()) if name.endswith("gz") else buffer.getvalue()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in tree.items():
            archive.writestr(path, data)
    return buffer.getvalue()
