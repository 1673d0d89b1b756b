"""Moorline manages a file in one of three ways: a marked block, the whole file, or some JSON or TOML entries."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from moorline.agents import entries, managed
from moorline.agents.client import SERVER, ConfigEntry
from moorline.agents.formatting import same_code, same_markdown
from moorline.base.errors import Broken
from moorline.base.jsonc import line_end

# A file that says this is Moorline's to rewrite and delete.
GENERATED = "Written by Moorline; edits to this file are lost."


class ManagedFile(NamedTuple):
    """A change to one file, and its reverse, as functions of the file's text.

    Texts have no byte order mark, and an empty one stands for no file. A function raises `Broken` to
    leave the file alone.
    """

    path: str  # In the repository, or absolute.
    wire: Callable[[str], str]
    unwire: Callable[[str], str]
    is_wired: Callable[[str], bool]
    executable: bool = False

    def reversed(self) -> "ManagedFile":
        return self._replace(wire=self.unwire, is_wired=lambda _: True)


def block(path: str, body: str, markers: managed.Markers = managed.MARKDOWN) -> ManagedFile:
    return ManagedFile(
        path,
        lambda text: managed.with_block(text, body, markers),
        managed.without_block,
        lambda text: managed.without_block(text) != text,
    )


def whole(path: str, content: str) -> ManagedFile:
    def wire(text: str) -> str:
        if text and GENERATED not in text:
            raise Broken("Moorline did not write it. Rename or delete it.")
        is_same = same_markdown if path.endswith((".md", ".mdc")) else same_code
        return text if is_same(text, content) else content.replace("\n", line_end(text))

    return ManagedFile(
        path, wire, lambda text: "" if GENERATED in text else text, lambda text: GENERATED in text
    )


def shared(wanted: Iterable[ConfigEntry]) -> list[ManagedFile]:
    """Return one managed file for each file that the entries name."""
    by_file: dict[str, list[ConfigEntry]] = {}
    for entry in wanted:
        by_file.setdefault(entry.file, []).append(entry)
    return [_shared(file, own) for file, own in by_file.items()]


def _shared(file: str, own: list[ConfigEntry]) -> ManagedFile:
    def is_wired(text: str) -> bool:
        data = entries.load(file, text)
        return any(entries.found(entry, data) is not None for entry in own if entry.role in ("key", "item"))

    def unwire(text: str) -> str:
        # A file without an entry of Moorline's is not parsed, so it is no error if it is broken.
        return entries.remove(text, own) if SERVER in text else text

    return ManagedFile(file, lambda text: entries.add(text, own), unwire, is_wired)
