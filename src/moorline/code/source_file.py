"""One source file, which is parsed only when the cache lacks a fact about it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from moorline.base.files import digest
from moorline.code.cache import FactCache
from moorline.code.formats.declared import Declared
from moorline.code.language import Language, Statement, load_language
from moorline.code.parsing import OutlineEntry, Parsed, SymbolHashes, SymbolTable, part_with_imports
from moorline.code.values import Symbol, with_plain_line_ends

# Part of every cache key. Raise it when the same bytes would give other facts or verdicts.
REVISION = "21"
# Hashing every symbol of a file takes as long as parsing it about this many times.
_PARSES_BEFORE_HASHING_ALL = 4


class FileImports(NamedTuple):
    has_syntax_error: bool
    statements: list[Statement]


class SyntaxTrees:
    """Keeps the most recently used syntax trees, up to a total size of their sources."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._trees: dict[str, Parsed] = {}
        self._bytes = 0
        self.evictions = Counter[str]()
        self.parses = 0

    def get(self, key: str, source: bytes, language: Language) -> Parsed:
        parsed = self._trees.pop(key, None)
        if parsed is None:
            parsed = (
                Declared(source, language, language.format) if language.format else Parsed(source, language)
            )
            self.parses += 1
            self._bytes += parsed.size
            while self._bytes > self._max_bytes and self._trees:
                oldest = next(iter(self._trees))
                self.evictions[oldest] += 1
                self._bytes -= self._trees.pop(oldest).size
        self._trees[key] = parsed
        return parsed


class File:
    """A file that has a grammar and is small enough to parse."""

    def __init__(
        self, path: str, data: bytes, content_hash: str, language: str, cache: FactCache, trees: SyntaxTrees
    ) -> None:
        self.path = path
        self.size = len(data)
        self._data = data
        self._language = language
        self._key = f"{content_hash} {language} {REVISION}"
        self._cache = cache
        self._trees = trees

    @cached_property
    def source(self) -> bytes:
        """Return the file's code. In a component or a notebook, that is only part of its text."""
        text = with_plain_line_ends(self._data)
        return self.language.extract(text) if self.language.extract else text

    @cached_property
    def language(self) -> Language:
        return load_language(self._language)

    def parsed(self) -> Parsed:
        return self._trees.get(self._key, self.source, self.language)

    def fact(self, name: str, build: Callable[[Parsed], Any]) -> Any:
        """Return JSON data that depends on this file's bytes alone, from the cache if it is there."""
        return self._cache.get(f"{self._key} {name}", lambda: build(self.parsed()))

    @cached_property
    def table(self) -> SymbolTable:
        return SymbolTable(*self.fact("table", lambda parsed: parsed.table()))

    def names_hash(self) -> str:
        """Hash the file's symbol names, so that the search for a renamed file need not fingerprint every file."""
        return digest(" ".join(self.table.kinds), 6)

    def outline(self) -> Sequence[OutlineEntry]:
        return [OutlineEntry(*row) for row in self.fact("outline", lambda parsed: parsed.outline())]

    @cached_property
    def symbols(self) -> Mapping[str, Symbol]:
        return {
            entry.name: Symbol(
                self.path, entry.name, entry.kind, entry.start, entry.end, entry.signature, entry.doc
            )
            for entry in self.outline()
        }

    @cached_property
    def _spans(self) -> Mapping[str, Sequence[tuple[int, int]]]:
        return {entry.name: entry.spans for entry in self.outline()}

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.source.split(b"\n")

    def text_of(self, name: str) -> str | None:
        """Return the lines of a symbol's definitions, or None if there is no such symbol."""
        if name not in self._spans:
            return None
        lines = (line + b"\n" for start, end in self._spans[name] for line in self._lines[start - 1 : end])
        return b"".join(lines).decode(errors="replace")

    def imports(self) -> FileImports:
        has_syntax_error, rows = self._cache.get(f"{self._key} imports", self._read_imports)
        return FileImports(has_syntax_error, [Statement(*row) for row in rows])

    def _read_imports(self) -> tuple[bool, list[Statement]]:
        return (part_with_imports(self.source, self.language) or self.parsed()).imports()

    def has_cached_imports(self) -> bool:
        return self._cache.find(f"{self._key} imports") is not None

    def parse_imports(self) -> FileImports:
        """Work out the value for `cache_imports`. This uses no cache, so any thread may call it."""
        parsed = part_with_imports(self.source, self.language) or Parsed(self.source, self.language)
        return FileImports(*parsed.imports())

    def cache_imports(self, imports: FileImports) -> None:
        self._cache.put(f"{self._key} imports", imports)

    def hashes(self, name: str) -> SymbolHashes:
        """Hash a symbol in the table, or with no name the whole file."""
        return SymbolHashes(*self._cache.get(f"{self._key}:{name}", lambda: self._new_hashes(name)))

    def _new_hashes(self, name: str) -> SymbolHashes:
        parsed = self.parsed()
        if name and self._trees.evictions[self._key] >= _PARSES_BEFORE_HASHING_ALL - 1:
            # A large job that keeps coming back to this file would parse it again for every symbol.
            for other in self.table.kinds.keys() - {name}:
                self._cache.get(f"{self._key}:{other}", partial(parsed.hashes, other, self._cached_by_text))
        hashes = parsed.hashes(name, self._cached_by_text)
        if name or not self.language.outside:
            return hashes
        outside = self.language.outside(with_plain_line_ends(self._data))
        return hashes._replace(own=digest(b"\0".join([hashes.own.encode(), *outside]), 16))

    def _cached_by_text(self, text_hash: str, build: Callable[[], Any]) -> Any:
        return self._cache.get(f"{text_hash} {self._language} {REVISION} scan", build)
