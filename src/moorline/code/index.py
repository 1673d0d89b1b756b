"""The code index: what a repository defines, how it looks today, and what imports what."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from moorline.base.files import digest
from moorline.base.progress import Progress
from moorline.code.cache import FactCache
from moorline.code.language import REVISED, is_code, language_name
from moorline.code.name_index import Directory
from moorline.code.snapshot import PARSE_LIMIT, File, Snapshot, join
from moorline.code.sources import Source, WorkingTree
from moorline.code.values import (
    CHANGED,
    FIRST_SCHEME,
    SAME,
    SECOND_SCHEME,
    Comparison,
    Import,
    ImportGraph,
    Stamp,
    Symbol,
    plain_lines,
    text_hash,
)
from moorline.code.verdict_cache import Traces
from moorline.core.workspace import Workspace

if TYPE_CHECKING:
    from moorline.code.fingerprints import Stamps
    from moorline.code.names import Names

_LIKELY_RENAMED = 0.6


class IndexedCode(NamedTuple):
    files: int
    symbols: int
    unparsable: int


class CodeIndex:
    def __init__(self, workspace: Workspace, source_roots: Callable[[], Iterable[str]] = tuple) -> None:
        """The roots are asked for at each view, since a server outlives a change of settings."""
        self._workspace = workspace
        self._source_roots = source_roots
        self._cache = FactCache(workspace)
        self._directory = Directory()

    @property
    def roots(self) -> tuple[str, ...]:
        return tuple(join("", root.replace("\\", "/")) for root in self._source_roots())

    def view(self, source: Source | None = None) -> "CodeView":
        source = source or WorkingTree(self._workspace)
        directory = self._directory if isinstance(source, WorkingTree) else Directory()
        return CodeView(Snapshot(source, self._cache, self.roots), self._cache, directory)

    def build(self, progress: Progress | None = None) -> IndexedCode:
        """Cache the symbols and imports of every source file. Fingerprints wait until they are asked for."""
        layout = Snapshot(WorkingTree(self._workspace), self._cache, self.roots, listed=True)
        files = symbols = unparsable = 0
        for _, file in _code_files(layout, layout.files, progress):
            files += 1
            if file:
                file.outline()
                symbols += len(file.table.kinds)
            unparsable += not file or file.imports()[0]
        self._cache.save()
        return IndexedCode(files, symbols, unparsable)


class CodeView:
    """The code as one operation sees it. A file is read once, so take a new view to see new edits."""

    def __init__(self, layout: Snapshot, cache: FactCache, directory: Directory) -> None:
        self.source = layout.source
        self._cache = cache
        self._layout = layout
        self._traces = Traces(self._layout, cache)
        self._directory = directory
        self._saved = 0

    @cached_property
    def _stamps(self) -> "Stamps":
        # A hook whose verdicts are all cached never gets here.
        from moorline.code.fingerprints import Stamps

        return Stamps(_names(self._layout))

    @cached_property
    def _as_first(self) -> "CodeView":
        layout = Snapshot(self.source, self._cache, self._layout.roots, as_first=True)
        return CodeView(layout, self._cache, self._directory)

    def _is_earlier(self, path: str, fingerprint: str) -> bool:
        return (
            not self._layout.as_first
            and fingerprint.startswith(FIRST_SCHEME)
            and _scheme(path) != FIRST_SCHEME
        )

    def _save(self) -> None:
        """A long job writes in ever larger batches. The few facts that it leaves wait for the next one."""
        self._saved += self._cache.save(at_least=self._saved // 64)

    def symbols(self, path: str) -> list[Symbol]:
        symbols = list(file.symbols.values()) if (file := self._layout.file(path)) else []
        self._cache.save()
        return symbols

    def all_symbols(self, progress: Progress | None = None) -> Iterator[Symbol]:
        """Those of every source file; no keys or headings."""
        layout = self._layout.listed()
        for _, file in _code_files(layout, layout.files, progress):
            yield from file.symbols.values() if file else ()
        self._cache.save()

    def named(self, name: str) -> list[Symbol]:
        """The symbols of source files whose full name is `name`, or ends in it after a dot."""
        return self.named_all([name])[name]

    def named_all(self, names: Iterable[str]) -> dict[str, list[Symbol]]:
        found: dict[str, list[Symbol]] = {name: [] for name in names}
        for file in self._maybe_defining(set(found)):
            for name in file.table.kinds:
                ending = name
                while ending:
                    if ending in found:
                        found[ending].append(file.symbols[name])
                    ending = ending.partition(".")[2]
        self._cache.save()
        return found

    def _maybe_defining(self, names: set[str]) -> Iterable[File]:
        return filter(None, map(self._layout.file, self._directory.candidates(self._layout, names)))

    def text(self, path: str, name: str = "") -> str | None:
        """The lines of a symbol's definitions, or with no name the whole file."""
        if name:
            return self._texts(path, [name]).get(name)
        data = self._layout.read(path)
        return None if data is None else plain_lines(data).decode(errors="replace")

    def _texts(self, path: str, names: Iterable[str]) -> dict[str, str]:
        if not (file := self._layout.file(path)):
            return {}
        lines, wanted = file.source.split(b"\n"), set(names)
        texts = {
            name: b"".join(line + b"\n" for start, end in spans for line in lines[start - 1 : end])
            for name, _, spans, _, _ in file.outline()
            if name in wanted
        }
        self._cache.save()
        return {name: text.decode(errors="replace") for name, text in texts.items()}

    def stamp(self, path: str, name: str = "") -> Stamp | None:
        """How a symbol looks now, or with no name the whole file. None where there is no such thing."""
        file, stamp = self._layout.file(path), None
        if file and not name:
            stamp = Stamp(file.digest("").own, _names_hash(file))
        elif file and name in file.table.kinds:
            stamp = self._stamps.stamp(file, name)
        elif not name and (data := self._layout.read(path)) is not None:
            stamp = Stamp(text_hash(data))
        self._save()
        return stamp and stamp._replace(fingerprint=_scheme(path) + stamp.fingerprint)

    def compare(self, path: str, name: str, stamp: Stamp) -> Comparison:
        """The detail continues a sentence that starts with the symbol's name."""
        if self._is_earlier(path, stamp.fingerprint):
            return self._as_first.compare(path, name, stamp)
        # With the file's content in the question, branches and worktrees do not replace each other's answers.
        question = (path, self._layout.content_hash(path), name, *stamp)
        answer = self._traces.answer(question, lambda: self._compare(path, name, stamp))
        self._save()
        return Comparison(*answer)

    def compare_all(self, path: str, stamps: Sequence[tuple[str, str, str, str]]) -> Sequence[int]:
        """Which of one file's rows, each a name and its stamp's fields, are not the same.

        They are all of one scheme, and are cached as one answer.
        """
        if self._is_earlier(path, stamps[0][1]):
            return self._as_first.compare_all(path, stamps)

        def differing() -> list[int]:
            rows = enumerate(stamps)
            return [at for at, (name, *stamp) in rows if self._compare(path, name, Stamp(*stamp)) != SAME]

        question = ("all", path, self._layout.content_hash(path), *map("\0".join, stamps))
        answer: Sequence[int] = self._traces.answer(question, differing)
        self._save()
        return answer

    def _compare(self, path: str, name: str, stamp: Stamp) -> Comparison:
        file, hashed = self._layout.file(path), stamp.fingerprint.partition(":")[2]
        if name and file and name in file.table.kinds:
            return self._stamps.compare(file, name, stamp._replace(fingerprint=hashed))
        if not name and (now := self.stamp(path)):
            return SAME if now.fingerprint == _scheme(path) + hashed else CHANGED
        if len(self._layout.read(path) or b"") > PARSE_LIMIT:
            return Comparison("changed", "is in a file over 2 MB, which is not parsed")
        hidden = file and file.imports()[0]
        return Comparison("gone", "is gone, or hidden by a syntax error" if hidden else "is gone")

    def uses(self, path: str, name: str) -> list[tuple[str, str]]:
        """The path and name of each constant that a symbol reads, and of each function that it calls."""
        file = self._layout.file(path)
        used = self._stamps.uses(file, name) if file and name in file.table.kinds else []
        self._cache.save()
        return [(home.path, other) for home, other in used]

    def moved_to(self, path: str, name: str, stamp: Stamp) -> str | None:
        """The one other file that holds this very symbol, or with no name is this very file."""
        # A class whose methods differ may be a mere namesake.
        identical = ("same",) if stamp.members else ("same", "suspect")
        for candidates in self._new_homes(path, name, stamp):
            states = {other: self.compare(other, name, stamp).state for other in candidates if other != path}
            if found := [other for other, state in states.items() if state in identical]:
                return found[0] if len(found) == 1 else None
        return None

    def _new_homes(self, path: str, name: str, stamp: Stamp) -> Iterator[list[str]]:
        if name and is_code(path):
            yield [file.path for file in self._maybe_defining({name}) if name in file.table.kinds]
            return
        yield [other for other in self._layout.files if posixpath.basename(other) == posixpath.basename(path)]
        alike = [other for other in self._layout.files if _format(other) == _format(path)]
        if stamp.members and not name:
            files = filter(None, map(self._layout.file, alike))
            alike = [file.path for file in files if _names_hash(file) == stamp.members]
        yield alike

    def renamed_to(self, path: str, name: str, old_text: str) -> str | None:
        """The symbol of that file that is most like `old_text`, its name aside. A guess, for display."""
        from difflib import SequenceMatcher

        def words(text: str, own_name: str) -> list[str]:
            return [
                word for word in re.findall(r"\w+|\S", text[:20_000]) if word != own_name.rpartition(".")[2]
            ]

        others = (symbol.name for symbol in self.symbols(path) if symbol.name != name)
        matcher = SequenceMatcher(b=words(old_text, name))
        best, likeness = None, _LIKELY_RENAMED
        for other, text in self._texts(path, others).items():
            matcher.set_seq1(words(text, other))
            if matcher.quick_ratio() > likeness and matcher.ratio() > likeness:
                best, likeness = other, matcher.ratio()
        return best

    def import_statements(self, path: str) -> set[tuple[object, ...]]:
        """What a file asks to import, wherever in it. Unlike `imports`, this looks at no other file."""
        statements = self._layout.statements(path)
        self._cache.save()
        return {(found.spec, found.form, found.type_only, *found.names) for found in statements}

    def imports(self, path: str) -> list[Import]:
        file = self._layout.file(path)
        imports = self._stamps.names.imports(file, file.imports()[1]) if file else []
        self._cache.save()
        return imports

    def graph(self, paths: Iterable[str] | None = None, progress: Progress | None = None) -> ImportGraph:
        """The imports of the source files among `paths`, by default of all."""
        layout = self._layout.listed()
        names = _names(layout)
        graph = ImportGraph([], [], [], [])
        for path, file in _code_files(layout, layout.files if paths is None else paths, progress):
            graph.files.append(path)
            has_error, statements = file.imports() if file else (True, [])
            if has_error:
                graph.unparsable.append(path)
            if file:
                graph.imports.extend(names.imports(file, statements))
                if file.language.namespace_only:
                    graph.namespace_only.append(path)
        graph.unparsable.extend(sorted(layout.broken))
        self._cache.save()
        return graph


def _code_files(
    layout: Snapshot, paths: Iterable[str], progress: Progress | None
) -> Iterator[tuple[str, File | None]]:
    """Each source file among `paths`, with None for one that is too large to parse."""
    code = [path for path in paths if is_code(path)]
    for done, path in enumerate(code, 1):
        if (file := layout.file(path)) or layout.read(path) is not None:
            yield path, file
        if progress:
            progress(done, len(code))


def _names(layout: Snapshot) -> "Names":
    from moorline.code.names import Names

    return Names(layout)


def _scheme(path: str) -> str:
    return SECOND_SCHEME if language_name(path) in REVISED else FIRST_SCHEME


def _format(path: str) -> str:
    return language_name(path) or posixpath.splitext(path)[1]


def _names_hash(file: File) -> str:
    """Lets the search for a renamed file pass over most files without fingerprinting them."""
    return digest(" ".join(file.table.kinds), 6)
