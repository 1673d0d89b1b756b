"""One file's syntax tree, and the facts that depend on that file's bytes alone."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import tree_sitter

from moorline.base.files import digest
from moorline.code.conditions import Conditions
from moorline.code.grammars import grammar
from moorline.code.language import Binding, Definition, Language, Statement
from moorline.code.nodes import Node, raw
from moorline.code.tokens import Part, Scan, scan, token_hash
from moorline.code.values import FUNCTIONS, text_hash

_ENCLOSING = ("namespace", "extension")
_COMMENT_STARTS = (b"//", b"/*", b"*", b"# ", b"##")
_MAX_SIGNATURE_CHARS = 200
_MAX_DOC_CHARS = 300
# Qualified names grow with the square of the depth.
_MAX_NAME_DEPTH = 32
# A function of fewer bytes is scanned in the time that the cache would take.
_MIN_CACHED_BYTES = 600
_MIN_SKIPPED_BYTES = 500

CachedScan = Callable[[str, Callable[[], Scan]], Any]


class SymbolTable(NamedTuple):
    """The definitions and imports of one file, by name."""

    kinds: Mapping[str, str]
    constants: Mapping[str, int]  # A set, in a form that JSON can hold: the names that are assigned a value.
    bases: Mapping[str, Sequence[str]]
    bindings: Mapping[str, Sequence[tuple[str, str]]]  # Each (spec, remote name) of a local name.


class OutlineEntry(NamedTuple):
    name: str
    kind: str
    spans: Sequence[tuple[int, int]]  # The first and last line of each definition, in order.
    signature: str
    doc: str

    @property
    def start(self) -> int:
        return self.spans[0][0]

    @property
    def end(self) -> int:
        return self.spans[-1][1]


class SymbolHashes(NamedTuple):
    """The hashes of one symbol by itself, and the names that it uses."""

    own: str
    value: str  # Goes into the fingerprint of whatever reads the symbol as a constant.
    reads: Sequence[str]
    calls: Sequence[str]


class Occurrence(NamedTuple):
    """One definition of a symbol."""

    definition: Definition
    kind: str
    near_error: bool  # The part of the file that holds it has a syntax error.


class _Level(NamedTuple):
    """A list of sibling nodes that is being searched for definitions."""

    remaining: Iterator[Node]
    preceding: list[Node]
    prefix: str
    in_class: bool
    depth: int


def syntax_tree(source: bytes, language: Language) -> Node:
    return tree_sitter.Parser(grammar(language.grammar)).parse(source).root_node


class Parsed:
    """A parsed file. `table`, `outline`, `imports` and `hashes` return JSON data, which `File` caches."""

    def __init__(self, source: bytes, language: Language) -> None:
        self.size = len(source)
        self.language = language
        self._conditions = Conditions(language.syntax)
        self._inserted_rows: list[int] = []
        if language.pad:
            source, self._inserted_rows = language.pad(source, partial(syntax_tree, language=language))
        self.source = source
        source = language.prepare(source) if language.prepare else source
        root = syntax_tree(source, language)
        if root.has_error and language.respell:
            source = language.respell(source)
            root = syntax_tree(source, language)
        if root.has_error and language.other_grammar:
            other = language._replace(grammar=language.other_grammar)
            if not (other_root := syntax_tree(source, other)).has_error:
                self.language, root = other, other_root
        self.has_error = root.has_error
        self.roots = list(self._pieces(root, source)) if root.has_error and language.restart else [root]

    def line_number(self, row: int) -> int:
        """Convert a row of the syntax tree to a line of the file, which counts from 1.

        An inserted row counts as the line before it.
        """
        return row + 1 - bisect_right(self._inserted_rows, row)

    def _pieces(self, root: Node, source: bytes) -> Iterator[Node]:
        """Parse each top-level definition alone, since one open bracket can swallow all that follows it."""
        cuts = [0]
        decorated = False
        for match in re.finditer(b"(?m)^(?:" + self.language.restart + b")", source):
            if match.start() and not decorated and not _inside_sound_node(root, match.start()):
                cuts.append(match.start())
            decorated = match[0].startswith(b"@")
        row = 0
        for start, end in pairwise([*cuts, len(source)]):
            rows = source.count(b"\n", start, end)
            piece = tree_sitter.Range((row, 0), (row + rows + 1, 0), start, end)
            parser = tree_sitter.Parser(grammar(self.language.grammar), included_ranges=[piece])
            yield parser.parse(source).root_node
            row += rows

    @cached_property
    def occurrences(self) -> dict[str, list[Occurrence]]:
        """Return the definitions of each symbol, by its qualified name."""
        found: dict[str, list[Occurrence]] = {}
        modifications = []
        for root in self.roots:
            near_error = root.has_error
            for name, kind, definition in self._walk(root):
                if kind in ("update", "attribute"):
                    modifications.append((name, Occurrence(definition, "constant", near_error)))
                else:
                    found.setdefault(name, []).append(Occurrence(definition, kind, near_error))
        for name, occurrence in modifications:
            owner = name.rpartition(".")[0]
            if occurrence.definition.kind == "attribute" and name not in found and owner in found:
                owner_is_class = found[owner][0].kind == "class"
                found.setdefault(name if owner_is_class else owner, []).append(occurrence)
            elif name in found and found[name][0].kind != "class":
                found[name].append(occurrence)
        return found

    def _walk(self, root: Node) -> Iterator[tuple[str, str, Definition]]:
        """Yield each definition's qualified name, its kind and itself, in source order."""
        definers, containers = self.language.definitions, self.language.containers
        # An error spills a function's locals into the top level, where only their indent gives them away.
        locals_may_spill = root.has_error and bool(self.language.restart)
        stack = [_Level(iter([root]), [], prefix="", in_class=False, depth=0)]
        while stack:
            level = stack[-1]
            height = len(stack)
            for node in level.remaining:
                node_type = node.type
                is_spilled = locals_may_spill and not level.depth and node.start_point.column > 0
                if node_type in definers and not is_spilled:
                    for definition in definers[node_type](node, level.preceding):
                        kind = definition.kind
                        if definition.name and kind not in _ENCLOSING:
                            kind = "method" if level.in_class and kind == "function" else kind
                            yield level.prefix + definition.name, kind, definition
                        if definition.body and kind not in FUNCTIONS and level.depth < _MAX_NAME_DEPTH:
                            stack.insert(height, _members_level(definition, definition.body, level))
                elif node_type in containers or node_type == "ERROR":
                    stack.append(level._replace(remaining=iter(node.named_children), preceding=[]))
                level.preceding.append(node)
                if len(stack) > height:
                    break
            else:
                stack.pop()

    @cached_property
    def _imported(self) -> list[Statement | Binding]:
        read = self.language.imports
        return [item for root in self.roots for item in read(root, self.source)] if read else []

    def imports(self) -> tuple[bool, list[Statement]]:
        """Return whether the file has a syntax error, and its import statements."""
        respell = self.language.respell_imports
        if self.has_error and respell:
            respelled = Parsed(respell(self.source), self.language._replace(respell_imports=None))
            if not respelled.has_error:
                return respelled.imports()
        statements = [item for item in self._imported if isinstance(item, Statement)]
        return self.has_error, sorted(statements, key=lambda statement: statement.line)

    def table(self) -> SymbolTable:
        kinds, constants, bases = {}, {}, {}
        for name, occurrences in self.occurrences.items():
            kinds[name] = occurrences[0].kind
            for definition in (occurrence.definition for occurrence in occurrences):
                if definition.value or definition.ordinal is not None or definition.kind == "key":
                    constants[name] = 1
                if definition.bases:
                    bases[name] = definition.bases
        bindings: dict[str, list[tuple[str, str]]] = {}
        for item in dict.fromkeys(item for item in self._imported if isinstance(item, Binding)):
            bindings.setdefault(item.local, []).append((item.spec, item.remote))
        return SymbolTable(kinds, constants, bases, bindings)

    def outline(self) -> list[OutlineEntry]:
        entries = []
        for name, occurrences in self.occurrences.items():
            definitions = [occurrence.definition for occurrence in occurrences]
            spans = sorted(map(self._span, definitions))
            doc = next(filter(None, map(self._doc, definitions)), "")
            entries.append(
                OutlineEntry(name, occurrences[0].kind, spans, self._signature(definitions[0]), doc)
            )
        return entries

    def _span(self, definition: Definition) -> tuple[int, int]:
        last = definition.nodes[-1]
        while self.language.ends_late and (inside := [part for part in last.children if not part.is_extra]):
            last = inside[-1]
        end = last.end_point
        last_row = end.row if end.column else end.row - 1
        return self.line_number(definition.nodes[0].start_point.row), self.line_number(last_row)

    def _signature(self, definition: Definition) -> str:
        node = definition.nodes[0 if definition.kind == "heading" else -1]
        start = node.start_byte
        limit = min(node.end_byte, start + 4 * _MAX_SIGNATURE_CHARS)
        if definition.body and start < definition.body.start_byte:
            head = self.source[start : min(definition.body.start_byte, limit)]
        else:
            head = self.source[start:limit].partition(b"\n")[0]
        return " ".join(head.decode(errors="replace").split()).rstrip(":{ ")[:_MAX_SIGNATURE_CHARS]

    def _doc(self, definition: Definition) -> str:
        if self.language.docstring:
            doc = self.language.docstring(definition)
        else:
            doc = b"" if definition.kind == "heading" else self._comment_above(definition.nodes[0])
        if not doc:
            return ""
        paragraph = doc.strip().partition(b"\n\n")[0][: 4 * _MAX_DOC_CHARS]
        return " ".join(paragraph.decode(errors="replace").split())[:_MAX_DOC_CHARS]

    def _comment_above(self, node: Node) -> bytes:
        column = node.start_point.column
        if column >= _MAX_SIGNATURE_CHARS:  # Minified code has no comments.
            return b""
        lines = []
        end = node.start_byte - column - 1
        while end > 0:
            start = self.source.rfind(b"\n", 0, end) + 1
            line = self.source[start:end].strip()
            if not line.startswith(_COMMENT_STARTS) and line != b"#":
                break
            lines.append(line.removesuffix(b"*/").lstrip(b"/*#! "))
            end = start - 1
        return b"\n".join(reversed(lines))

    def hashes(self, name: str, cached: CachedScan) -> SymbolHashes:
        """Hash a symbol, or with no name the whole file. `cached` keeps the scans of long functions."""
        syntax = self.language.syntax
        if not name:
            whole = self._text_hash(self.source) if self.has_error else token_hash(self.roots, syntax)
            return SymbolHashes(whole, "", [], [])
        own, values = [], []
        reads: set[str] = set()
        calls: set[str] = set()
        occurrences = self.occurrences[name]
        members = self._member_nodes(name)
        for occurrence in occurrences:
            definition = occurrence.definition
            scanned = self._scan(occurrence, members, cached)
            reads.update(scanned.reads)
            calls.update(scanned.calls)
            # What the parser made of broken code is a guess, so only the text can be trusted.
            broken = self.broken_text(occurrence)
            own.append(self._text_hash(broken) if broken else scanned.hash)
            if definition.value or definition.ordinal is not None:
                value = own[-1] if broken else token_hash(definition.value, syntax)
                values.append(f"{value}{definition.ordinal}")
            if around := self.surroundings(definition):
                own.append(token_hash(around, syntax))
                if values and len(occurrences) > 1:  # A condition chooses among the values.
                    values.append(own[-1])
        own_hash, value_hash = digest(" ".join(own + values), 16), digest(" ".join(values or own), 16)
        return SymbolHashes(own_hash, value_hash, sorted(reads), sorted(calls))

    def surroundings(self, definition: Definition) -> Sequence[Part]:
        """Return the code around a definition that decides its meaning, such as an `if` or `private:`."""
        if self.language.conditional_definitions:
            return self._conditions.around(definition.nodes[0])
        return self.language.enclosure(definition.nodes[0]) if self.language.enclosure else ()

    def _scan(self, occurrence: Occurrence, members: set[int], cached: CachedScan) -> Scan:
        nodes, receiver = occurrence.definition.nodes, occurrence.definition.receiver
        scan_nodes = partial(scan, nodes, self.language.syntax, skip=members, receiver=receiver)
        is_long = nodes[-1].end_byte - nodes[0].start_byte > _MIN_CACHED_BYTES
        if occurrence.kind not in FUNCTIONS or occurrence.near_error or not is_long:
            return scan_nodes()
        # The key is the function's own text, because an edit leaves most of a file's functions as they were.
        spelled = (b"%d %d %s" % (node.kind_id, node.start_point.column, raw(node)) for node in nodes)
        return Scan(*cached(digest(b"\0".join(spelled)), scan_nodes))

    def _text_hash(self, text: bytes) -> str:
        return digest(b"\0".join(self.language.lex(text)), 16) if self.language.lex else text_hash(text)

    def _member_nodes(self, name: str) -> set[int]:
        """Return the node ids of a class's members. They are compared one by one, not in the class's hash."""
        if self.occurrences[name][0].kind != "class":
            return set()
        # `/` follows `.` in the order of characters.
        first, end = (bisect_left(self._sorted_names, name + mark) for mark in "./")
        members = [each for member in self._sorted_names[first:end] for each in self.occurrences[member]]
        return _node_ids(members) - _node_ids(self.occurrences[name])

    @cached_property
    def _sorted_names(self) -> list[str]:
        return sorted(self.occurrences)

    def broken_text(self, occurrence: Occurrence) -> bytes:
        """Return the text of a definition that holds a syntax error, with any lines that the parser cut off.

        The result is empty for a sound definition.
        """
        if not occurrence.near_error:
            return b""
        definition = occurrence.definition
        has_error = any(node.has_error for node in definition.nodes)
        if self.language.lex and definition.kind == "constant" and not has_error:
            return b""  # It has reached its `;`, and the indentation of what follows says nothing.
        source, first, end = self.source, definition.nodes[0], definition.nodes[-1].end_byte
        first_line = source[first.start_byte - first.start_point.column : first.start_byte]
        indent = len(first_line) - len(first_line.lstrip())
        deeper = re.compile(rb"[^\n]*(?:\n+[ \t]{%d}[^\n]*)*" % (indent + 1)).match(source, max(end - 1, 0))
        rest = source[end : deeper.end()] if deeper else b""
        cut_off = re.sub(rb"(?s:/\*.*?\*/)|(?://|#).*|[\s;,}]", b"", rest)
        return source[first.start_byte : end] + rest if cut_off or has_error else b""


def part_with_imports(source: bytes, language: Language) -> Parsed | None:
    """Parse a long file only as far as its last import, which is mostly a small part of it.

    Return None where that saves little, or where the part has a syntax error, as when the cut is in a string.
    """
    if not language.import_keyword or len(source) < _MIN_SKIPPED_BYTES:
        return None
    word = re.compile(language.import_keyword + rb"\b")
    last = max((match.start() for match in word.finditer(source)), default=0)
    starts = b"|".join(filter(None, [language.restart, language.method_start]))
    cut = re.compile(b"(?m)^(?:" + starts + b")").search(source, last + 1)
    if cut is None or len(source) - cut.start() < _MIN_SKIPPED_BYTES:
        return None
    part = Parsed(source[: cut.start()], language)
    return None if part.has_error else part


def _members_level(definition: Definition, body: Node, outer: _Level) -> _Level:
    prefix = f"{outer.prefix}{definition.name}." if definition.name else outer.prefix
    return _Level(iter(body.named_children), [], prefix, definition.kind != "namespace", outer.depth + 1)


def _node_ids(occurrences: Sequence[Occurrence]) -> set[int]:
    return {node.id for occurrence in occurrences for node in occurrence.definition.nodes}


def _inside_sound_node(root: Node, position: int) -> bool:
    """Return True if the line at `position` continues something well-formed, such as a long string."""
    node = root.descendant_for_byte_range(position - 1, position + 1)
    return node is not None and not node.has_error
