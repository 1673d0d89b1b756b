"""The files of one view: each read once, and parsed only for a fact that the cache lacks."""

import os
import posixpath
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial, wraps
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from moorline.base.files import digest
from moorline.code.cache import FactCache
from moorline.code.language import AS_FIRST, REVISED, Language, Statement, language_name, load_language
from moorline.code.sources import Source, folder_tree, ignore_files, is_ignored
from moorline.code.values import Symbol, plain_lines

if TYPE_CHECKING:
    from moorline.code.parsing import Parsed

PARSE_LIMIT = 2 * 1024 * 1024
# Part of every cache key. Raise it when the same bytes would give other facts or verdicts.
REVISION = "9"
# A syntax tree takes some thirty times the room of its source.
_PARSED_BYTES_KEPT = 1_500_000
# A probe is one question to the source: one of these letters, then a path.
_READ, _KIND, _FILES, _FOLDERS, _IGNORED = "RKLDI"

_Value = TypeVar("_Value")
_Method = TypeVar("_Method", bound=Callable[..., Any])


class Table(NamedTuple):
    """What a file defines and imports, by name."""

    kinds: Mapping[str, str]
    constants: Mapping[str, int]  # The names that are assigned a value.
    bases: Mapping[str, Sequence[str]]
    bindings: Mapping[str, Sequence[tuple[str, str]]]  # Each (spec, remote name) of a local name.


class Digest(NamedTuple):
    """One symbol, apart from whatever it uses."""

    own: str
    value: str
    reads: Sequence[str]
    calls: Sequence[str]


def join(folder: str, relative: str) -> str:
    """A path with `.` and `..` worked out. One that leaves the repository keeps its leading `..`."""
    path = posixpath.normpath(f"./{folder}/{relative}")
    return "" if path == "." else path


def tracked_cache(method: _Method) -> _Method:
    """Memoises a method of something with a `layout`, along with the probes that it made.

    Whatever a verdict rests on must remember things this way alone: a plain memo would hide its probes
    from the trace of the next verdict, which would then outlive an edit.
    """

    @wraps(method)
    def recall(self: Any, *arguments: Hashable) -> Any:
        layout, key = self.layout, (method, self.__class__, *arguments)
        if (entry := layout.memos.get(key)) is None:
            entry = layout.memos[key] = layout.traced(method, self, *arguments)
        if entry[1]:
            layout.probes |= entry[1]
        return entry[0]

    return cast(_Method, recall)


class _Trees:
    """The syntax trees used last."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._kept: dict[str, tuple[Parsed, int]] = {}
        self._size = 0
        self.dropped: set[str] = set()

    def get(self, key: str, source: bytes, language: Language) -> "Parsed":
        from moorline.code.parsing import Parsed

        if not (entry := self._kept.pop(key, None)):
            entry = Parsed(source, language), len(source)
            self._size += len(source)
            while self._size > self._room and self._kept:
                self.dropped.add(oldest := next(iter(self._kept)))
                self._size -= self._kept.pop(oldest)[1]
        self._kept[key] = entry
        return entry[0]


class File:
    """A file that has a grammar and is small enough to parse."""

    def __init__(
        self, path: str, data: bytes, content_hash: str, language: str, cache: FactCache, trees: _Trees
    ) -> None:
        self.path = path
        self._data = data
        self._language = language
        self._key = f"{content_hash} {language} {REVISION}"
        self._cache = cache
        self._trees = trees

    @cached_property
    def source(self) -> bytes:
        return plain_lines(self._data)

    @cached_property
    def language(self) -> Language:
        return load_language(self._language)

    def _parsed(self) -> "Parsed":
        return self._trees.get(self._key, self.source, self.language)

    @cached_property
    def table(self) -> Table:
        return Table(*self._cache.get(f"{self._key} table", lambda: self._parsed().table()))

    def outline(self) -> Sequence[tuple[str, str, Sequence[tuple[int, int]], str, str]]:
        """Each symbol's name, kind, the lines of each of its definitions, signature and doc."""
        return list(self._cache.get(f"{self._key} outline", lambda: self._parsed().outline()))

    @cached_property
    def symbols(self) -> dict[str, Symbol]:
        return {
            name: Symbol(self.path, name, kind, spans[0][0], spans[-1][1], signature, doc)
            for name, kind, spans, signature, doc in self.outline()
        }

    def imports(self) -> tuple[bool, list[Statement]]:
        """Whether the file holds a syntax error, and its import statements."""
        has_error, rows = self._cache.get(f"{self._key} imports", lambda: self._parsed().imports())
        return has_error, [Statement(*row) for row in rows]

    def digest(self, name: str) -> Digest:
        """Of a name in the table, or with no name of the whole file."""
        return Digest(*self._cache.get(f"{self._key}:{name}", lambda: self._new_digest(name)))

    def _new_digest(self, name: str) -> list[object]:
        parsed = self._parsed()
        if name and self._key in self._trees.dropped:
            # A large job that keeps coming back to this file would parse it again for every symbol.
            for other in self.table.kinds.keys() - {name}:
                self._cache.get(f"{self._key}:{other}", partial(parsed.digest, other, self._by_text))
        return parsed.digest(name, self._by_text)

    def _by_text(self, text_hash: str, build: Callable[[], Any]) -> Any:
        return self._cache.get(f"{text_hash} {self._language} {REVISION} scan", build)


class Snapshot:
    """What resolvers see. Only `files` lists the repository: what a hook needs must probe instead."""

    def __init__(
        self,
        source: Source,
        cache: FactCache,
        roots: Sequence[str],
        *,
        listed: bool = False,
        as_first: bool = False,
    ) -> None:
        """With `listed`, what git ignores does not exist, no file is held in memory and nothing is traced.

        With `as_first`, every language has the rules of the first scheme.
        """
        self.as_first = as_first
        self.roots = roots
        self.broken: set[str] = set()  # Build files that a resolver could not understand.
        self.probes: set[str] = set()
        self.memos: dict[Hashable, tuple[Any, set[str]]] = {}
        self.source = source
        self._cache = cache
        self._listed = listed
        self._trees = _Trees(0 if listed else _PARSED_BYTES_KEPT)
        self._data: dict[str, bytes | None] = {}
        self._files: dict[str, File] = {}
        self._findings: dict[str, str] = {}
        self._entries: dict[str, Mapping[str, bool]] = {}

    def listed(self) -> "Snapshot":
        return Snapshot(self.source, self._cache, self.roots, listed=True)

    def traced(self, work: Callable[..., _Value], *arguments: object) -> tuple[_Value, set[str]]:
        """What `work` returns, and the probes that it made."""
        if self._listed:
            return work(*arguments), self.probes
        outer, self.probes = self.probes, set()
        try:
            return work(*arguments), self.probes
        finally:
            self.probes = outer

    def finding(self, probe: str) -> str:
        """What a probe finds today, in short."""
        if (found := self._findings.get(probe)) is None:
            found = self._findings[probe] = self._find(probe)
        return found

    def _find(self, probe: str) -> str:
        kind, path = probe[0], probe[1:]
        if kind == _READ:
            return "absent" if (data := self.read(path)) is None else digest(data)
        if kind == _KIND:
            return str(self._kind(path))
        if kind == _IGNORED:
            return "ignored" * self.source.ignores(path)
        return digest("\0".join(self.names_in(path, folders=kind == _FOLDERS)))

    @cached_property
    def files(self) -> list[str]:
        return self.source.files()

    @cached_property
    def _tree(self) -> dict[str, dict[str, bool]]:
        return folder_tree(self.files)

    def _entries_of(self, folder: str) -> Mapping[str, bool]:
        """From a listing and not from asking for a name, so that letter case counts on every system."""
        if self._listed:
            return self._tree.get(folder, {})
        if folder not in self._entries:
            self._entries[folder] = self.source.entries(folder)
        return self._entries[folder]

    def _kind(self, path: str) -> bool | None:
        """Whether it is a folder. The probe is of this name alone: a new file beside it spoils no verdict."""
        if not self._listed:
            self.probes.add(_KIND + path)
        folder, _, name = path.rpartition("/")
        return self._entries_of(folder).get(name)

    def names_in(self, folder: str, *, folders: bool) -> list[str]:
        """Either its folders or its files, sorted."""
        if not self._listed:
            self.probes.add((_FOLDERS if folders else _FILES) + folder)
        return sorted(name for name, is_folder in self._entries_of(folder).items() if is_folder == folders)

    def is_file(self, path: str) -> bool:
        return self._kind(path) is False

    def is_folder(self, path: str) -> bool:
        return not path or self._kind(path) is True

    def read(self, path: str) -> bytes | None:
        if self._listed:
            return self.source.read(path)
        self.probes.add(_READ + path)
        if path not in self._data:
            self._data[path] = self.source.read(path)
        return self._data[path]

    def text(self, path: str) -> str:
        """A build file's text, or nothing where there is none."""
        return plain_lines(self.read(path) or b"").decode(errors="replace") if self.is_file(path) else ""

    def file(self, path: str) -> File | None:
        """None for a file that is missing, has no grammar or is too large."""
        language = language_name(path)
        if not language or (data := self.read(path)) is None or len(data) > PARSE_LIMIT:
            return None
        if self.as_first and language in REVISED:
            language += AS_FIRST
        if self._listed:
            return File(path, data, digest(data), language, self._cache, self._trees)
        if path not in self._files:
            self._files[path] = File(path, data, self.content_hash(path), language, self._cache, self._trees)
        return self._files[path]

    def ignores(self, path: str) -> bool:
        """Whether a `.gitignore` keeps the file out of other clones."""
        rules = ignore_files(path, lambda place: self.read(place) if self.is_file(place) else None)
        # The rules seldom match, and knowing so spares a hook their parser and a search of git's index.
        question = b"\0".join(
            [os.fsencode(path), *(os.fsencode(folder) + b"\0" + data for folder, data in rules)]
        )
        if not rules or not self._cache.get(f"{digest(question)} ignored", partial(is_ignored, path, rules)):
            return False
        self.probes.add(_IGNORED + path)
        return bool(self.finding(_IGNORED + path))

    def content_hash(self, path: str) -> str:
        return self.finding(_READ + path)

    def statements(self, path: str) -> list[Statement]:
        return file.imports()[1] if (file := self.file(path)) else []
