"""Path patterns as in `.gitignore`, in a form that is stored as JSON and matches without a parser."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Self

from moorline.base.patterns import glob_regex
from moorline.core.workspace import DISK_IGNORES_CASE

# As it was written; its expression; text that every match holds; its line.
Pattern = tuple[str, str, str, int]


class Paths(list[Pattern]):
    """The last pattern that matches a path decides. An expression is compiled only once its text is found."""

    @classmethod
    def of(cls, patterns: Iterable[str], line_of: Callable[[str], int] = lambda _: 0) -> Self:
        """Raises `Refused`."""
        bodies = ((text, text.removeprefix("!")) for text in patterns)
        return cls((text, glob_regex([body]), _literal(body), line_of(text)) for text, body in bodies)

    @property
    def patterns(self) -> list[str]:
        return [pattern[0] for pattern in self]

    def match(self, path: str, *, on_disk: bool = False) -> bool:
        """With `on_disk`, letter case counts only where it does to the file system."""
        any_case = on_disk and DISK_IGNORES_CASE
        for text, regex, literal, _ in reversed(self):
            is_likely = literal.casefold() in path.casefold() if any_case else literal in path
            if is_likely and re.match(regex, path, re.IGNORECASE if any_case else 0):
                return text[0] != "!"
        return False

    def among(self, paths: Collection[str]) -> set[str]:
        found: set[str] = set()
        for pattern in self:
            if pattern[0][0] == "!":
                found = found.difference(matched_by(pattern, found))
            else:
                found.update(matched_by(pattern, paths))
        return found

    def __str__(self) -> str:
        return ", ".join(self.patterns)


def matched_by(pattern: Pattern, paths: Iterable[str]) -> Iterator[str]:
    """Whether or not it starts with `!`."""
    _, regex, literal, _ = pattern
    return filter(re.compile(regex).match, [path for path in paths if literal in path])


def _literal(pattern: str) -> str:
    pieces = re.split(r"\[.*\]|[*?]|//", pattern.strip().replace("\\", "/").removeprefix("./"))
    return max((piece.strip("/") for piece in pieces), key=len)
