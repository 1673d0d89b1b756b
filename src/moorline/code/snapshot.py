"""The files of one view. Each is read once, and every read is tracked so that answers can be cached."""

import posixpath
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, wraps
from typing import Any, Literal, NamedTuple, TypeVar, cast

from moorline.base.files import digest
from moorline.code.cache import FactCache
from moorline.code.language import AS_FIRST, REVISED, TEXT_AT_FIRST, Statement, language_name
from moorline.code.source_file import REVISION as REVISION
from moorline.code.source_file import File, SyntaxTrees
from moorline.code.sources import Source, folder_tree, ignore_files, is_ignored
from moorline.code.values import with_plain_line_ends

MAX_PARSED_BYTES = 2 * 1024 * 1024
# A syntax tree takes some thirty times the room of its source.
PARSED_BYTES_KEPT = 1_500_000

_Value = TypeVar("_Value")
_Method = TypeVar("_Method", bound=Callable[..., Any])


class Dependency(NamedTuple):
    """One thing that an answer was worked out from.

    That is a file's content, whether a path is a file or a folder, the files or the folders in a folder,
    or whether git ignores a file.
    """

    aspect: Literal["content", "kind", "files", "folders", "ignored"]
    path: str


def join(folder: str, relative: str) -> str:
    """Join paths and work out `.` and `..`. A path that leaves the repository keeps its leading `..`."""
    path = posixpath.normpath(f"./{folder}/{relative}")
    return "" if path == "." else path


def tracked_cache(method: _Method) -> _Method:
    """Memoise a method of an object that has a `snapshot`, along with the method's dependencies.

    Code that a verdict rests on must use no other memo. A plain one would hide its dependencies from the next
    verdict, which would then be served from the cache after an edit.
    """

    @wraps(method)
    def cached(self: Any, *arguments: Hashable) -> Any:
        snapshot: Snapshot = self.snapshot
        key = (method, self.__class__, *arguments)
        if key not in snapshot.memos:
            snapshot.memos[key] = snapshot.tracked(method, self, *arguments)
        value, dependencies = snapshot.memos[key]
        snapshot.dependencies |= dependencies
        return value

    return cast(_Method, cached)


class Snapshot:
    """The repository as resolvers and fingerprints see it.

    `files` is not tracked, so code that a verdict rests on must ask for paths one by one.
    """

    def __init__(
        self,
        source: Source,
        cache: FactCache,
        roots: Sequence[str],
        *,
        listed: bool = False,
        as_first: bool = False,
        trees: SyntaxTrees | None = None,
    ) -> None:
        """Pass `listed` to go through every file: ignored files do not exist, and nothing is kept or tracked.

        Pass `as_first` to give every language the rules of the first fingerprint scheme.
        Pass `trees` to share parsed files with other snapshots.
        """
        self.as_first = as_first
        self.roots = roots
        self.broken: set[str] = set()  # Build files that a resolver could not understand.
        self.dependencies: set[Dependency] = set()
        self.memos: dict[Hashable, tuple[Any, set[Dependency]]] = {}
        self.source = source
        self._cache = cache
        self._listed = listed
        self._trees = trees or SyntaxTrees(0 if listed else PARSED_BYTES_KEPT)
        self._data: dict[str, bytes | None] = {}
        self._files: dict[str, File] = {}
        self._hashes: dict[Dependency, str] = {}
        self._entries: dict[str, Mapping[str, bool]] = {}

    @property
    def parses(self) -> int:
        """The number of times that a file had to be parsed."""
        return self._trees.parses

    def listed(self) -> "Snapshot":
        return Snapshot(self.source, self._cache, self.roots, listed=True)

    def tracked(self, work: Callable[..., _Value], *arguments: object) -> tuple[_Value, set[Dependency]]:
        """Call `work`, and return its result with its dependencies."""
        if self._listed:
            return work(*arguments), self.dependencies
        outer, self.dependencies = self.dependencies, set()
        try:
            return work(*arguments), self.dependencies
        finally:
            self.dependencies = outer

    def current_hash(self, dependency: Dependency) -> str:
        """Return a short text that differs whenever the dependency does."""
        if dependency not in self._hashes:
            self._hashes[dependency] = self._new_hash(dependency)
        return self._hashes[dependency]

    def _new_hash(self, dependency: Dependency) -> str:
        aspect, path = dependency
        if aspect == "content":
            data = self.read(path)
            return "absent" if data is None else digest(data)
        if aspect == "kind":
            return str(self._is_folder_or_absent(path))
        if aspect == "ignored":
            return "ignored" if self.source.ignores(path) else ""
        return digest("\0".join(self.names_in(path, folders=aspect == "folders")))

    def content_hash(self, path: str) -> str:
        return self.current_hash(Dependency("content", path))

    @cached_property
    def files(self) -> list[str]:
        return self.source.files()

    @cached_property
    def _tree(self) -> dict[str, dict[str, bool]]:
        return folder_tree(self.files)

    def _entries_of(self, folder: str) -> Mapping[str, bool]:
        """List a folder. Asking the disk for one name would ignore letter case on some systems."""
        if self._listed:
            return self._tree.get(folder, {})
        if folder not in self._entries:
            self._entries[folder] = self.source.entries(folder)
        return self._entries[folder]

    def _is_folder_or_absent(self, path: str) -> bool | None:
        """Return True for a folder, False for a file, and None if there is neither."""
        if not self._listed:
            # The dependency is on this name alone, so that a new file beside it spoils no cached verdict.
            self.dependencies.add(Dependency("kind", path))
        folder, _, name = path.rpartition("/")
        return self._entries_of(folder).get(name)

    def names_in(self, folder: str, *, folders: bool) -> list[str]:
        """Return the sorted names of either the folders or the files in a folder."""
        if not self._listed:
            self.dependencies.add(Dependency("folders" if folders else "files", folder))
        return sorted(name for name, is_folder in self._entries_of(folder).items() if is_folder == folders)

    def is_file(self, path: str) -> bool:
        return self._is_folder_or_absent(path) is False

    def is_folder(self, path: str) -> bool:
        return not path or self._is_folder_or_absent(path) is True

    def read(self, path: str) -> bytes | None:
        if self._listed:
            return self.source.read(path)
        self.dependencies.add(Dependency("content", path))
        if path not in self._data:
            self._data[path] = self.source.read(path)
        return self._data[path]

    def text(self, path: str) -> str:
        """Return a build file's text, which is empty if there is no such file."""
        if not self.is_file(path):
            return ""
        return with_plain_line_ends(self.read(path) or b"").decode(errors="replace")

    def file(self, path: str) -> File | None:
        """Return None for a file that is missing, has no grammar or is too large to parse."""
        language = language_name(path)
        data = self.read(path) if language else None
        if not language or data is None or len(data) > MAX_PARSED_BYTES:
            return None
        if self.as_first and language in TEXT_AT_FIRST:
            return None
        if self.as_first and language in REVISED:
            language += AS_FIRST
        if self._listed:
            return File(path, data, digest(data), language, self._cache, self._trees)
        if path not in self._files:
            self._files[path] = File(path, data, self.content_hash(path), language, self._cache, self._trees)
        return self._files[path]

    def ignores(self, path: str) -> bool:
        """Return True if a `.gitignore` keeps the file out of other clones."""
        rules = ignore_files(path, lambda place: self.read(place) if self.is_file(place) else None)
        if not is_ignored(path, rules):
            return False
        # git may track it all the same. Asking takes a process, so few verdicts should depend on it.
        dependency = Dependency("ignored", path)
        self.dependencies.add(dependency)
        return bool(self.current_hash(dependency))

    def statements(self, path: str) -> list[Statement]:
        """Return a file's import statements."""
        file = self.file(path)
        return file.imports().statements if file else []
