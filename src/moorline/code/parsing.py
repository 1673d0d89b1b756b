"""One file's syntax tree, and the facts that depend on that file's bytes alone."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import tree_sitter
from tree_sitter import Node

from moorline.base.files import digest
from moorline.code.grammars import grammar
from moorline.code.language import Binding, Definition, Language, Statement
from moorline.code.nodes import raw
from moorline.code.tokens import Scan, scan
from moorline.code.values import FUNCTIONS, text_hash

_ENCLOSING = ("namespace", "extension")
_COMMENT_STARTS = (b"//", b"/*", b"*", b"# ", b"##")
_LONGEST_SIGNATURE = 200
_LONGEST_DOC = 300
# Qualified names grow with the square of the depth.
_DEEPEST_NAME = 32
_LONG = 600  # A function of fewer bytes is scanned in the time that the cache would take.

Cached = Callable[[str, Callable[[], Scan]], Any]


def syntax_tree(source: bytes, language: Language) -> Node:
    return tree_sitter.Parser(grammar(language.grammar)).parse(source).root_node


class Parsed:
    """Each public method returns JSON data, which `layout.File` caches and describes."""

    def __init__(self, source: bytes, language: Language) -> None:
        self._source = source
        self._language = language
        source = language.prepare(source) if language.prepare else source
        root = syntax_tree(source, language)
        if root.has_error and language.respell:
            source = language.respell(source)
            root = syntax_tree(source, language)
        self._has_error = root.has_error
        self._roots = list(self._pieces(root, source)) if root.has_error and language.restart else [root]

    def _pieces(self, root: Node, source: bytes) -> Iterator[Node]:
        """Parse each top-level definition alone, since one open bracket can swallow all that follows it."""
        cuts = [0]
        decorated = False
        for match in re.finditer(b"(?m)^(?:" + self._language.restart + b")", source):
            if match.start() and not decorated and not _inside_sound_node(root, match.start()):
                cuts.append(match.start())
            decorated = match[0].startswith(b"@")
        row = 0
        for start, end in pairwise([*cuts, len(source)]):
            rows = source.count(b"\n", start, end)
            piece = tree_sitter.Range((row, 0), (row + rows + 1, 0), start, end)
            parser = tree_sitter.Parser(grammar(self._language.grammar), included_ranges=[piece])
            yield parser.parse(source).root_node
            row += rows

    @cached_property
    def _definitions(self) -> dict[str, list[tuple[Definition, str, bool]]]:
        """By qualified name: each definition, its kind, and whether a syntax error is near."""
        found: dict[str, list[tuple[Definition, str, bool]]] = {}
        later = []
        for root in self._roots:
            has_error = root.has_error
            for name, kind, definition in self._walk(root):
                if kind in ("update", "attribute"):
                    later.append((name, kind, (definition, "constant", has_error)))
                else:
                    found.setdefault(name, []).append((definition, kind, has_error))
        for name, kind, entry in later:
            if kind == "attribute" and name not in found and (owner := name.rpartition(".")[0]) in found:
                found.setdefault(name if found[owner][0][1] == "class" else owner, []).append(entry)
            elif name in found and found[name][0][1] != "class":
                found[name].append(entry)
        return found

    def _walk(self, root: Node) -> Iterator[tuple[str, str, Definition]]:
        definers, containers = self._language.definitions, self._language.containers
        # An error spills a function's locals into the top level, where only their indent gives them away.
        spilled = root.has_error and bool(self._language.restart)
        stack: list[tuple[Iterator[Node], list[Node], str, bool, int]] = [(iter([root]), [], "", False, 0)]
        while stack:
            siblings, preceding, prefix, in_class, depth = stack[-1]
            height = len(stack)
            for node in siblings:
                node_type = node.type
                if node_type in definers and not (spilled and not depth and node.start_point[1]):
                    for definition in definers[node_type](node, preceding):
                        name, kind, body = prefix + definition.name, definition.kind, definition.body
                        if definition.name and kind not in _ENCLOSING:
                            yield name, "method" if in_class and kind == "function" else kind, definition
                        if body and kind not in FUNCTIONS and depth < _DEEPEST_NAME:
                            inner = f"{name}." if definition.name else prefix
                            members = iter(body.named_children)
                            stack.insert(height, (members, [], inner, kind != "namespace", depth + 1))
                elif node_type in containers or node_type == "ERROR":
                    stack.append((iter(node.named_children), [], prefix, in_class, depth))
                preceding.append(node)
                if len(stack) > height:
                    break
            else:
                stack.pop()

    @cached_property
    def _imported(self) -> list[Statement | Binding]:
        read = self._language.imports
        return [item for root in self._roots for item in read(root, self._source)] if read else []

    def imports(self) -> list[Any]:
        statements = [item for item in self._imported if isinstance(item, Statement)]
        return [self._has_error, sorted(statements, key=lambda statement: statement.line)]

    def table(self) -> list[Any]:
        kinds, constants, bases = {}, {}, {}
        for name, definitions in self._definitions.items():
            kinds[name] = definitions[0][1]
            for definition, _, _ in definitions:
                if definition.value or definition.ordinal is not None or definition.kind == "key":
                    constants[name] = 1
                if definition.bases:
                    bases[name] = definition.bases
        bindings: dict[str, list[tuple[str, str]]] = {}
        for item in dict.fromkeys(item for item in self._imported if isinstance(item, Binding)):
            bindings.setdefault(item.local, []).append((item.spec, item.remote))
        return [kinds, constants, bases, bindings]

    def outline(self) -> list[Any]:
        rows = []
        for name, definitions in self._definitions.items():
            first, kind, _ = definitions[0]
            spans, doc = [], ""
            for definition, _, _ in definitions:
                row, column = definition.nodes[-1].end_point
                spans.append((definition.nodes[0].start_point[0] + 1, row + 1 if column else row))
                doc = doc or self._doc(definition)
            rows.append((name, kind, sorted(spans), self._signature(first), doc))
        return rows

    def _signature(self, definition: Definition) -> str:
        node = definition.nodes[0 if definition.kind == "heading" else -1]
        start = node.start_byte
        limit = min(node.end_byte, start + 4 * _LONGEST_SIGNATURE)
        if definition.body and start < (end := definition.body.start_byte):
            head = self._source[start : min(end, limit)]
        else:
            head = self._source[start:limit].partition(b"\n")[0]
        return " ".join(head.decode(errors="replace").split()).rstrip(":{ ")[:_LONGEST_SIGNATURE]

    def _doc(self, definition: Definition) -> str:
        if self._language.docstring:
            doc = self._language.docstring(definition)
        else:
            doc = b"" if definition.kind == "heading" else self._comment_above(definition.nodes[0])
        if not doc:
            return ""
        paragraph = doc.strip().partition(b"\n\n")[0][: 4 * _LONGEST_DOC]
        return " ".join(paragraph.decode(errors="replace").split())[:_LONGEST_DOC]

    def _comment_above(self, node: Node) -> bytes:
        lines = []
        end = node.start_byte - node.start_point[1] - 1
        while end > 0 and node.start_point[1] < _LONGEST_SIGNATURE:  # Minified code has none.
            start = self._source.rfind(b"\n", 0, end) + 1
            line = self._source[start:end].strip()
            if not line.startswith(_COMMENT_STARTS) and line != b"#":
                break
            lines.append(line.removesuffix(b"*/").lstrip(b"/*#! "))
            end = start - 1
        return b"\n".join(reversed(lines))

    def digest(self, name: str, cached: Cached) -> list[Any]:
        syntax, enclosure = self._language.syntax, self._language.enclosure
        if not name:
            return [
                self._text_hash(self._source) if self._has_error else scan(self._roots, syntax).hash,
                "",
                [],
                [],
            ]
        own, values = [], []
        reads: set[str] = set()
        calls: set[str] = set()
        members = self._member_nodes(name)
        for definition, kind, near_error in self._definitions[name]:
            nodes = definition.nodes
            scanned = partial(scan, nodes, syntax, skip=members, receiver=definition.receiver)
            if kind in FUNCTIONS and not near_error and nodes[-1].end_byte - nodes[0].start_byte > _LONG:
                # Kept by its own text: an edit leaves most of a file's functions as they were.
                spelled = (b"%d %d %s" % (node.kind_id, node.start_point[1], raw(node)) for node in nodes)
                whole = Scan(*cached(digest(b"\0".join(spelled)), scanned))
            else:
                whole = scanned()
            reads.update(whole.reads)
            calls.update(whole.calls)
            # What the parser made of broken code is a guess, so only the text can be trusted.
            broken = self._broken_text(definition) if near_error else b""
            own.append(self._text_hash(broken) if broken else whole.hash)
            if definition.value or definition.ordinal is not None:
                value = own[-1] if broken else scan(definition.value, syntax).hash
                values.append(f"{value}{definition.ordinal}")
            if enclosure and (around := enclosure(nodes[0])):
                own.append(scan(around, syntax).hash)
                if values and len(self._definitions[name]) > 1:  # A condition chooses among the values.
                    values.append(own[-1])
        return [
            digest(" ".join(own + values), 16),
            digest(" ".join(values or own), 16),
            sorted(reads),
            sorted(calls),
        ]

    def _text_hash(self, text: bytes) -> str:
        return digest(b"\0".join(self._language.lex(text)), 16) if self._language.lex else text_hash(text)

    def _member_nodes(self, name: str) -> set[int]:
        """A class's members are judged one by one, so its own hash leaves them out."""
        if self._definitions[name][0][1] != "class":
            return set()
        inner = (found for other, found in self._definitions.items() if other.startswith(f"{name}."))
        members = {node.id for found in inner for definition, _, _ in found for node in definition.nodes}
        return members - {
            node.id for definition, _, _ in self._definitions[name] for node in definition.nodes
        }

    def _broken_text(self, definition: Definition) -> bytes:
        """The text of a definition that holds a syntax error, with any lines that the parser cut off it."""
        has_error = any(node.has_error for node in definition.nodes)
        if self._language.lex and definition.kind == "constant" and not has_error:
            return b""  # It has reached its `;`, and the indentation of what follows says nothing.
        source, first, end = self._source, definition.nodes[0], definition.nodes[-1].end_byte
        first_line = source[first.start_byte - first.start_point[1] : first.start_byte]
        indent = len(first_line) - len(first_line.lstrip())
        deeper = re.compile(rb"[^\n]*(?:\n+[ \t]{%d}[^\n]*)*" % (indent + 1)).match(source, max(end - 1, 0))
        rest = source[end : deeper.end()] if deeper else b""
        cut_off = re.sub(rb"(?s:/\*.*?\*/)|(?://|#).*|[\s;,}]", b"", rest)
        return source[first.start_byte : end] + rest if cut_off or has_error else b""


def _inside_sound_node(root: Node, position: int) -> bool:
    """Whether the line at `position` continues something well-formed, such as a long string."""
    node = root.descendant_for_byte_range(position - 1, position + 1)
    return node is not None and not node.has_error
