"""Finds what a change adds to a file. Only that can break a guard, so old debt blocks nobody."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from moorline.base.line_changes import changed_stretch
from moorline.code.manifests import declared_in, is_named


class AddedLine(NamedTuple):
    number: int
    text: str


class Addition:
    """One file before and after a change. Nothing is read or compared until a guard needs it."""

    def __init__(
        self, path: str, read_before: Callable[[], bytes | None], text: str, *, appended: bool = False
    ) -> None:
        """`text` is the whole new file or, if `appended`, only the part that is put into it."""
        self.path = path
        self.is_empty = not text
        self._read_before = read_before
        self._text = text
        self._appended = appended

    @cached_property
    def before(self) -> str:
        return as_text(self._read_before())

    @cached_property
    def after(self) -> str:
        return f"{self.before}\n{self._text}" if self._appended else self._text

    @cached_property
    def lines(self) -> list[AddedLine]:
        """Return the new lines. A line that only moved, or changed its indent or line end, is not new."""
        stretch = changed_stretch(self.before.split("\n"), self.after.split("\n"))
        unmatched_old = Counter(line.strip() for line in stretch.old)
        added = []
        for number, line in enumerate(stretch.new, stretch.start + 1):
            if unmatched_old[line.strip()]:
                unmatched_old[line.strip()] -= 1
            else:
                added.append(AddedLine(number, line.removesuffix("\r")))
        return added

    @cached_property
    def packages(self) -> list[str]:
        """Return the newly declared dependencies, if the file is a manifest."""
        old = declared_in(self.path, self.before)
        new = declared_in(self.path, self.after) - old
        return sorted(name for name in new if not any(is_named(other, name) for other in old))


def as_text(data: bytes | None) -> str:
    """Decode a file's bytes. A missing or binary file gives ""."""
    if not data or b"\0" in data[:8000]:
        return ""
    return data.decode("utf-8-sig", errors="replace")
