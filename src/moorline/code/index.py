"""The code index: what a repository defines, how it looks today, and what imports what."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from moorline.base.errors import Refused
from moorline.base.progress import Progress
from moorline.code.cache import FactCache
from moorline.code.claims.facts import VERSION, read_facts, write_facts
from moorline.code.language import REVISED, is_code, language_name
from moorline.code.moves import Moves
from moorline.code.name_index import NameIndex
from moorline.code.read_ahead import parsed_ahead
from moorline.code.snapshot import MAX_PARSED_BYTES, PARSED_BYTES_KEPT, Snapshot, join
from moorline.code.source_file import File, SyntaxTrees
from moorline.code.sources import Source, WorkingTree
from moorline.code.tree_watch import TreeWatch
from moorline.code.values import (
    CHANGED,
    FIRST_SCHEME,
    SAME,
    SECOND_SCHEME,
    ClaimComparison,
    Comparison,
    Import,
    ImportGraph,
    Stamp,
    Symbol,
    text_hash,
    with_plain_line_ends,
)
from moorline.code.verdict_cache import VerdictCache
from moorline.core.workspace import Workspace

# These take 15 ms to import, and an operation whose answers are all cached needs none of them.
if TYPE_CHECKING:
    from moorline.code.claims.claims import Claims
    from moorline.code.fingerprints import Fingerprints
    from moorline.code.indirect import IndirectUses

MAX_ANCHORED_BYTES = 250_000_000
_TOO_LARGE = Comparison("changed", f"is over {MAX_ANCHORED_BYTES // 10**6} MB, which is too large to check")


class IndexedCode(NamedTuple):
    files: int
    symbols: int
    unparsable: int


class CodeIndex:
    def __init__(self, workspace: Workspace, source_roots: Callable[[], Iterable[str]] = tuple) -> None:
        """`source_roots` is called for each view, since a server outlives a change of settings."""
        self._workspace = workspace
        self._source_roots = source_roots
        self._cache = FactCache(workspace)
        self._shared_trees: SyntaxTrees | None = None
        self.watch = TreeWatch(workspace)
        self._name_index = NameIndex(self.watch)

    @property
    def roots(self) -> tuple[str, ...]:
        return tuple(join("", root.replace("\\", "/")) for root in self._source_roots())

    def view(self, source: Source | None = None) -> "CodeView":
        source = source or WorkingTree(self._workspace)
        name_index = self._name_index if isinstance(source, WorkingTree) else NameIndex()
        snapshot = Snapshot(source, self._cache, self.roots, trees=self._shared_trees)
        return CodeView(snapshot, self._cache, name_index)

    def keep_more_trees(self) -> None:
        """Let all views share syntax trees, and keep more of them.

        That takes up to 130 MB more memory, which suits a process that soon ends.
        """
        self._shared_trees = SyntaxTrees(4 * PARSED_BYTES_KEPT)

    def index_names(self, limit: int) -> bool:
        """Index the symbol names of a few files, so that a later search need not. Return True if there are more."""
        snapshot = Snapshot(WorkingTree(self._workspace), self._cache, self.roots)
        has_more = self._name_index.index_backlog(snapshot, limit)
        self._cache.save()
        return has_more

    def build(self, progress: Progress | None = None) -> IndexedCode:
        """Cache the symbols and imports of every source file. Fingerprints wait until they are asked for."""
        snapshot = Snapshot(WorkingTree(self._workspace), self._cache, self.roots, listed=True)
        files = symbols = unparsable = 0
        for _, file in _code_files(snapshot, snapshot.files, progress):
            files += 1
            if file:
                file.outline()
                symbols += len(file.table.kinds)
            if not file or file.imports().has_syntax_error:
                unparsable += 1
        self._cache.save()
        return IndexedCode(files, symbols, unparsable)


class CodeView:
    """The code as one operation sees it. A file is read once, so take a new view to see new edits."""

    def __init__(self, snapshot: Snapshot, cache: FactCache, name_index: NameIndex) -> None:
        self.source = snapshot.source
        self._cache = cache
        self._snapshot = snapshot
        self._verdicts = VerdictCache(self._snapshot, cache)
        self._name_index = name_index
        self._saved = 0

    @cached_property
    def _fingerprints(self) -> "Fingerprints":
        from moorline.code.fingerprints import Fingerprints
        from moorline.code.names import Names

        return Fingerprints(Names(self._snapshot))

    @cached_property
    def _indirect(self) -> "IndirectUses":
        from moorline.code.indirect import IndirectUses

        return IndirectUses(self._fingerprints)

    @property
    def moves(self) -> Moves:
        return Moves(self._snapshot, self._name_index, self.compare)

    def _claims(self) -> "Claims":
        from moorline.code.claims.claims import Claims

        return Claims(self._fingerprints)

    @property
    def cache_misses(self) -> int:
        """The number of comparisons that this view had to work out."""
        return self._verdicts.misses

    @property
    def roots(self) -> Sequence[str]:
        return self._snapshot.roots

    def take_dependencies(self) -> set[str]:
        """Return what the comparisons since the last call rest on, each as its aspect, a space and its path."""
        of_first_scheme = self._as_first.take_dependencies() if "_as_first" in vars(self) else set()
        return self._verdicts.take_dependencies() | of_first_scheme

    def dependency_hash(self, dependency: str) -> str:
        """Hash the state of one of those dependencies, as this view sees it."""
        return self._verdicts.dependency_hash(dependency)

    @property
    def parses(self) -> int:
        """The number of times that a file had to be parsed."""
        return self._snapshot.parses

    @cached_property
    def _as_first(self) -> "CodeView":
        snapshot = Snapshot(self.source, self._cache, self._snapshot.roots, as_first=True)
        return CodeView(snapshot, self._cache, self._name_index)

    def _needs_first_scheme(self, path: str, fingerprint: str) -> bool:
        return (
            not self._snapshot.as_first
            and fingerprint.startswith(FIRST_SCHEME)
            and _scheme(path) != FIRST_SCHEME
        )

    def _save(self) -> None:
        """Save new facts, in ever larger batches during a long job. The last few wait for the next job."""
        self._saved += self._cache.save(at_least=self._saved // 64)

    def save_all(self) -> None:
        """Call this after a long job, so that the next process need not repeat its last steps."""
        self._cache.save()

    def symbols(self, path: str) -> list[Symbol]:
        symbols = list(file.symbols.values()) if (file := self._snapshot.file(path)) else []
        self._cache.save()
        return symbols

    def all_symbols(self, progress: Progress | None = None) -> Iterator[Symbol]:
        """Yield the symbols of every source file. Keys and headings are left out."""
        snapshot = self._snapshot.listed()
        for _, file in _code_files(snapshot, snapshot.files, progress):
            yield from file.symbols.values() if file else ()
        self._cache.save()

    def named(self, name: str) -> list[Symbol]:
        """Find the symbols of source files whose full name is `name`, or ends in it after a dot."""
        found = [file.symbols[full_name] for file, full_name in self._definitions([name])[name]]
        self._cache.save()
        return found

    def refs_named(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Do as `named` does for each name, but return only `path::name`, which needs no second parse."""
        found = self._definitions(names)
        self._cache.save()
        return {ending: [f"{file.path}::{name}" for file, name in found[ending]] for ending in found}

    def _definitions(self, names: Iterable[str]) -> dict[str, list[tuple[File, str]]]:
        found: dict[str, list[tuple[File, str]]] = {name: [] for name in names}
        for file in self._maybe_defining(set(found)):
            for name in file.table.kinds:
                ending = name
                while ending:
                    if ending in found:
                        found[ending].append((file, name))
                    ending = ending.partition(".")[2]
        return found

    def _maybe_defining(self, names: set[str]) -> Iterable[File]:
        return filter(None, map(self._snapshot.file, self._name_index.candidates(self._snapshot, names)))

    def text(self, path: str, name: str = "") -> str | None:
        """Return the lines of a symbol's definitions, or with no name the whole file."""
        if name:
            file = self._snapshot.file(path)
            text = file.text_of(name) if file else None
            self._cache.save()
            return text
        data = self._snapshot.read(path)
        return None if data is None else with_plain_line_ends(data).decode(errors="replace")

    def exists(self, path: str) -> bool:
        """Return True if there is such a file."""
        return self._is_too_large(path) or self._snapshot.read(path) is not None

    def _is_too_large(self, path: str) -> bool:
        return isinstance(self.source, WorkingTree) and self.source.size(path) > MAX_ANCHORED_BYTES

    def refuse_if_too_large(self, path: str) -> None:
        if self._is_too_large(path):
            raise Refused(f"{path} {_TOO_LARGE.detail}. Anchor a smaller file, or its folder.")

    def stamp(self, path: str, name: str = "") -> Stamp | None:
        """Record how a symbol looks now, or with no name the whole file. Returns None if it does not exist."""
        if self._is_too_large(path):
            return None
        stamp = self._stamp_without_scheme(path, name)
        self._save()
        return stamp and stamp._replace(fingerprint=_scheme(path) + stamp.fingerprint)

    def _stamp_without_scheme(self, path: str, name: str) -> Stamp | None:
        file = self._snapshot.file(path)
        if name:
            return self._fingerprints.stamp(file, name) if file and name in file.table.kinds else None
        if file:
            return Stamp(file.hashes("").own, file.names_hash())
        data = self._snapshot.read(path)
        return None if data is None else Stamp(text_hash(data))

    def compare(self, path: str, name: str, stamp: Stamp) -> Comparison:
        """Compare a stamp with today's code."""
        if self._is_too_large(path):
            return _TOO_LARGE
        if self._needs_first_scheme(path, stamp.fingerprint):
            return self._as_first.compare(path, name, stamp)
        # With the file's content in the question, branches and worktrees do not replace each other's answers.
        question = (path, self._snapshot.content_hash(path), name, *stamp)
        answer = self._verdicts.answer(question, lambda: self._compare(path, name, stamp))
        self._save()
        return Comparison(*answer)

    def claim_facts(self, path: str, name: str, stamp: Stamp, text: str, *, in_passing: bool = False) -> str:
        """Record which parts of an anchor a text describes, for `compare_claim`. The stamp must match today's code.

        The result is empty if nothing ties the text to a part. A symbol named `in_passing` needs no such tie.
        """
        if self._needs_first_scheme(path, stamp.fingerprint):
            return self._as_first.claim_facts(path, name, stamp, text, in_passing=in_passing)
        if self._is_too_large(path):
            return ""

        def recorded() -> str:
            facts = self._claims().record(path, name, text, in_passing=in_passing)
            return write_facts(facts, text, stamp) if facts else ""

        # A large import finds the answers of its workers in the cache.
        content = self._snapshot.content_hash(path)
        question = ("facts", VERSION, path, content, name, *stamp, text, str(in_passing))
        answer: str = self._verdicts.answer(question, recorded)
        self._save()
        return answer

    def compare_claim(self, path: str, name: str, stamp: Stamp, facts: str, text: str) -> ClaimComparison:
        """Compare as `compare` does, but count only the changes that can touch what the text says.

        Without facts that `claim_facts` recorded for this very text, every change counts.
        """
        if self._needs_first_scheme(path, stamp.fingerprint):
            return self._as_first.compare_claim(path, name, stamp, facts, text)
        whole = self.compare(path, name, stamp)
        recorded = read_facts(facts, text, stamp)
        if not recorded or whole.state in ("same", "gone") or whole is _TOO_LARGE:
            return ClaimComparison(*whole)

        def narrowed() -> ClaimComparison:
            return self._claims().compare(path, name, _without_scheme(stamp), whole, recorded, text)

        question = ("claim", path, self._snapshot.content_hash(path), name, *stamp, *whole, facts, text)
        answer = self._verdicts.answer(question, narrowed)
        self._save()
        return ClaimComparison(*answer)

    def reads(self, path: str, name: str) -> str:
        """Record what a symbol rests on beyond the reach of its fingerprint, for `compare_reads`."""
        file = self._file_with(path, name)
        stamped = self._indirect.stamp(file, name) if file else ""
        self._save()
        return stamped

    def compare_reads(
        self, path: str, name: str, reads: str, stamp: Stamp, facts: str = "", text: str = ""
    ) -> ClaimComparison:
        """Compare `reads` with today's code. With `facts`, only changes that can touch the text count."""

        def compared() -> ClaimComparison:
            from moorline.code.claims.indirect_change import compare_indirect

            file = self._file_with(path, name)
            changed = list(self._indirect.changed(file, name, reads)) if file else []
            if not file or not changed:
                return ClaimComparison("same")
            recorded = read_facts(facts, text, stamp)
            involved = self._claims().involved_names(file, name, recorded, text) if recorded else None
            return compare_indirect(changed, text, name, involved)

        question = ("reads", path, self._snapshot.content_hash(path), name, reads, *stamp, facts, text)
        answer = self._verdicts.answer(question, compared)
        self._save()
        return ClaimComparison(*answer)

    def differing_reads(self, path: str, rows: Sequence[tuple[str, str]]) -> Sequence[int]:
        """Return the positions of the rows, each a symbol's name and its `reads`, that differ from today's code."""

        def differs(name: str, reads: str) -> bool:
            file = self._file_with(path, name)
            return file is not None and any(self._indirect.changed(file, name, reads))

        question = ("all reads", path, self._snapshot.content_hash(path), *map("\0".join, rows))
        answer: Sequence[int] = self._verdicts.answer(
            question, lambda: [position for position, row in enumerate(rows) if differs(*row)]
        )
        self._save()
        return answer

    def _file_with(self, path: str, name: str) -> File | None:
        """Return the source file at a path if it defines this symbol."""
        file = self._snapshot.file(path) if is_code(path) else None
        return file if file and name in file.table.kinds else None

    def compare_all(self, path: str, stamps: Sequence[tuple[str, str, str, str]]) -> Sequence[int]:
        """Return the positions of the stamps that differ from today's code. They are cached as one answer.

        Each row is a symbol's name followed by the fields of its stamp. All must be of one scheme.
        """
        if self._is_too_large(path):
            return range(len(stamps))
        _, first_fingerprint, *_ = stamps[0]
        if self._needs_first_scheme(path, first_fingerprint):
            return self._as_first.compare_all(path, stamps)

        def differing() -> list[int]:
            return [
                position
                for position, (name, *fields) in enumerate(stamps)
                if self._compare(path, name, Stamp(*fields)) != SAME
            ]

        question = ("all", path, self._snapshot.content_hash(path), *map("\0".join, stamps))
        answer: Sequence[int] = self._verdicts.answer(question, differing)
        self._save()
        return answer

    def _compare(self, path: str, name: str, stamp: Stamp) -> Comparison:
        file = self._snapshot.file(path)
        stamp = _without_scheme(stamp)
        if name and file and name in file.table.kinds:
            return self._fingerprints.compare(file, name, stamp)
        if not name and (now := self._stamp_without_scheme(path, "")):
            return SAME if now.fingerprint == stamp.fingerprint else CHANGED
        if len(self._snapshot.read(path) or b"") > MAX_PARSED_BYTES:
            return Comparison("changed", "is in a file over 2 MB, which is not parsed")
        if file and file.imports().has_syntax_error:
            return Comparison("gone", "is gone, or hidden by a syntax error")
        return Comparison("gone", "is gone")

    def uses(self, path: str, name: str) -> list[tuple[str, str]]:
        """List the path and name of each constant that a symbol rests on, and of each function that it calls."""
        question = ("uses", path, self._snapshot.content_hash(path), name)
        answer = self._verdicts.answer(question, lambda: self._uses(path, name))
        self._cache.save()
        return [(used_path, used_name) for used_path, used_name in answer]

    def _uses(self, path: str, name: str) -> list[tuple[str, str]]:
        file = self._snapshot.file(path)
        used = self._fingerprints.uses(file, name) if file and name in file.table.kinds else []
        if file and self._file_with(path, name):
            used += [target for use in self._indirect.all(file, name) if use.name for target in use.targets]
        return [(target.file.path, target.name) for target in dict.fromkeys(used)]

    def names_symbol(self, path: str, name: str, other: str) -> bool:
        """Return True if a symbol's code has the last part of the dotted name `other` in it."""
        last_part = re.escape(other.rpartition(".")[2])
        return re.search(rf"(?<!\w){last_part}(?!\w)", self.text(path, name) or "") is not None

    def import_statements(self, path: str) -> set[tuple[object, ...]]:
        """Return what a file asks to import. Unlike `imports`, this looks at no other file."""
        statements = self._snapshot.statements(path)
        self._cache.save()
        return {(found.spec, found.form, found.type_only, *found.names) for found in statements}

    def imports(self, path: str) -> list[Import]:
        file = self._snapshot.file(path)
        imports = self._fingerprints.names.imports(file, file.imports().statements) if file else []
        self._cache.save()
        return imports

    def graph(self, paths: Iterable[str] | None = None, progress: Progress | None = None) -> ImportGraph:
        """Resolve the imports of the source files among `paths`, by default of all."""
        from moorline.code.names import Names

        snapshot = self._snapshot.listed()
        names = Names(snapshot)
        graph = ImportGraph([], [], [], [])
        for path, file in _code_files(
            snapshot, snapshot.files if paths is None else paths, progress, for_imports=True
        ):
            graph.files.append(path)
            has_error, statements = file.imports() if file else (True, [])
            if has_error:
                graph.unparsable.append(path)
            if file:
                graph.imports.extend(names.imports(file, statements))
                if file.language.namespace_only:
                    graph.namespace_only.append(path)
        graph.unparsable.extend(sorted(snapshot.broken))
        self._cache.save()
        return graph


def _code_files(
    snapshot: Snapshot, paths: Iterable[str], progress: Progress | None, *, for_imports: bool = False
) -> Iterator[tuple[str, File | None]]:
    """Yield each source file among `paths`, with None for one that is too large to parse."""
    code = [path for path in paths if is_code(path)]
    files = ((path, snapshot.file(path)) for path in code)
    for done, (path, file) in enumerate(parsed_ahead(files) if for_imports else files, 1):
        if file or snapshot.read(path) is not None:
            yield path, file
        if progress:
            progress(done, len(code))


def _scheme(path: str) -> str:
    return SECOND_SCHEME if language_name(path) in REVISED else FIRST_SCHEME


def _without_scheme(stamp: Stamp) -> Stamp:
    return stamp._replace(fingerprint=stamp.fingerprint.partition(":")[2])
