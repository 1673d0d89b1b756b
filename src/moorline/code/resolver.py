"""Base classes for finding the files that an import refers to. Each language extends one."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from moorline.base import jsonc
from moorline.base.errors import Broken
from moorline.code.language import Statement
from moorline.code.snapshot import Snapshot, join, tracked_cache
from moorline.code.sources import parents
from moorline.code.values import ImportKind

_NOT_SOURCE = ("bin", "obj", "build", "target", "node_modules", "vendor", "Pods", "DerivedData")


class Resolution(NamedTuple):
    kind: ImportKind
    targets: tuple[str, ...] = ()
    package: str = ""


UNRESOLVED = Resolution("unresolved")


def internal(*files: str) -> Resolution:
    return Resolution("internal", files)


def outside(package: str, *, is_standard: bool = False) -> Resolution:
    return Resolution("standard" if is_standard else "external", package=package)


def among_others(path: str, files: Iterable[str]) -> Resolution | None:
    """Resolve to `files`. The result is None where a file imports only from itself."""
    others = [file for file in files if file != path]
    return internal(*others) if others else None


class Resolver:
    """Finds the files that one language's imports mean. A resolver lives as long as a view.

    Verdicts rest on `follow`, `follow_aliases`, `neighbours` and `visible`, so these memoise with `tracked_cache`
    alone and never ask for `snapshot.files`.
    """

    passes_names_on = False  # A file that is `visible` also offers the names that are visible to it.
    has_aliases = False  # `follow_aliases` can find more than `follow`.

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    def resolve(self, path: str, statement: Statement) -> Resolution | None:
        """Return None where the statement turns out to be no import."""
        return None

    def follow(self, path: str, spec: str, parts: Sequence[str]) -> Iterable[tuple[str, Sequence[str]]]:
        """List where a module's dotted name `parts` may be defined, as (file, name there), likeliest first."""
        return ()

    def follow_aliases(
        self, path: str, spec: str, parts: Sequence[str]
    ) -> Iterable[tuple[str, Sequence[str]]]:
        """Do as `follow`, but also through the aliases of frameworks. Fingerprints are not made with these."""
        return self.follow(path, spec, parts)

    def neighbours(self, path: str) -> Sequence[str]:
        """List the other files whose names this file uses with no import."""
        return ()

    def visible(self, path: str, parts: Sequence[str]) -> Iterable[tuple[str, Sequence[str]]]:
        """List where a dotted name that the file does not define may be, as (file, name there), likeliest first.

        A language whose imports `follow` cannot read implements this. Fingerprints never depend on it.
        """
        return ()

    def files_with(self, folder: str, word: str, *endings: str) -> list[str]:
        """List a folder's files that have such an ending and hold the word."""
        names = self.snapshot.names_in(folder, folders=False)
        paths = (join(folder, name) for name in names if name.endswith(endings))
        return [path for path in paths if word.encode() in (self.snapshot.read(path) or b"")]

    @tracked_cache
    def folders_below(self, top: str, depth: int) -> list[str]:
        """List a folder and those in it, nearest first, without hidden ones and the usual homes of built files."""
        found = [top]
        for name in self.snapshot.names_in(top, folders=True) if depth else ():
            if not name.startswith(".") and name not in _NOT_SOURCE:
                found += self.folders_below(join(top, name), depth - 1)
        return sorted(found, key=lambda folder: folder.count("/"))

    def home(self, path: str, manifest: str) -> str:
        """Find the nearest folder above that has such a file, or else the root."""
        return next((folder for folder in parents(path) if self.snapshot.is_file(join(folder, manifest))), "")

    def first_file(self, places: Iterable[str]) -> str | None:
        return next(filter(self.snapshot.is_file, places), None)

    @tracked_cache
    def document(self, path: str) -> dict[str, Any]:
        """Parse a build file in TOML or in JSON with comments. A missing or broken one gives no keys."""
        if not (text := self.snapshot.text(path)):
            return {}
        try:
            if path.endswith(".toml"):
                return tomllib.loads(text)
            return {} if jsonc.is_blank(text) else {**jsonc.load(text)}
        except (Broken, ValueError, TypeError, RecursionError):
            self.snapshot.broken.add(path)
            return {}


class NamespaceResolver(Resolver):
    """Resolves imports by reading each file's namespace, since folders need not match namespaces."""

    files: str  # Matches the paths to ask.
    declaration: str  # Its one group is a namespace that a file declares.

    @cached_property
    def namespaces(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in filter(re.compile(self.files).fullmatch, self.snapshot.files):
            for name in [*filter(None, re.findall(self.declaration, self.snapshot.text(path)))] or [""]:
                found.setdefault(name.replace("`", ""), []).append(path)
        return found

    @tracked_cache
    def members(self, namespace: str) -> dict[str, list[str]]:
        """List the files that define each name in a namespace."""
        found: dict[str, list[str]] = {}
        for path in self.namespaces.get(namespace, ()):
            for name in self.defined_in(path):
                found.setdefault(name, []).append(path)
        return found

    def defined_in(self, path: str) -> Iterable[str]:
        return file.table.kinds if (file := self.snapshot.file(path)) else ()


def table(value: Any, *keys: str) -> dict[str, Any]:
    """Return the table under these keys of a build file, which may hold anything there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def strings(value: Any) -> list[str]:
    """Return every string in nested lists and tables, in order."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [found for item in value for found in strings(item)]
    return [value] if isinstance(value, str) else []


def nearest(path: str, candidates: Iterable[str]) -> list[str]:
    """Return the candidates that share the most folders with `path`."""
    folders = set(parents(path))
    shared = {other: len(folders.intersection(parents(other))) for other in candidates}
    most = max(shared.values(), default=0)
    return sorted(other for other, count in shared.items() if count == most)
