"""Reads `import`, `export` and `require` from JavaScript and TypeScript."""

import re
from collections.abc import Iterator

from moorline.code.language import Binding, Statement
from moorline.code.nodes import (
    Node,
    child,
    children,
    field_text,
    first_operand,
    keywords,
    line,
    operands,
    raw,
    text,
)

# Stands for the `type` of `export type *`, which the grammar rejects.
TYPE_MARK = b"/**/"
_TYPE_CONTEXTS = ("type_annotation", "type_query", "type_alias_declaration", "type_arguments")


def read_imports(root: Node, source: bytes) -> Iterator[Statement | Binding]:
    for keyword in keywords(root, source, b"import|export|require"):
        node = keyword.parent
        if node and node.type == "import":
            node = node.parent
        if node is None:
            continue
        if node.type == "import_statement":
            yield from _import(node)
        elif node.type == "export_statement":
            yield from _export(node)
        elif spec := _loaded(node):
            yield Statement(line(node), spec, type_only=_is_in_type(node))
            yield from _loaded_names(node, spec)
    for keyword in keywords(root, source, b"exports"):
        yield from _common_exports(keyword)
    yield from _implied(root)


def _implied(root: Node) -> Iterator[Statement]:
    """Dependencies that only the compiler sees: a JSX runtime, a reference, an augmented module."""
    for node in root.named_children:
        if node.type == "comment":
            for runtime in re.findall(r"@jsxImportSource\s+([^\s*]+)", text(node)):
                yield Statement(line(node), runtime.rstrip("/") + "/jsx-runtime")
            if reference := re.match(r"""///\s*<reference\s+path=["'](?:\./)?(.+?)["']""", text(node)):
                yield Statement(line(node), f"./{reference[1]}", type_only=True)
        elif node.type == "ambient_declaration":
            spec = _literal(node.children[-1].child_by_field_name("name"))
            if spec.startswith("."):
                yield Statement(line(node), spec, type_only=True)


def _literal(node: Node | None) -> str:
    if node and node.type in ("string", "template_string") and not child(node, "template_substitution"):
        return text(node)[1:-1]
    return ""


def _loaded(node: Node) -> str:
    """The module of `require("x")` or `import("x")`."""
    if node.type != "call_expression" or raw(node.children[0]) not in (b"require", b"import"):
        return ""
    return _literal(first_operand(node.children[-1]))


def required(value: Node | None) -> bool:
    """Tell whether a value is a module or one of its names. A variable that holds one is an import."""
    if value and value.type == "member_expression":
        value = value.children[0]
    if value and value.type == "await_expression":
        value = first_operand(value)
    return bool(value and _loaded(value))


def _is_in_type(node: Node) -> bool:
    while (parent := node.parent) and not node.type.endswith(("statement", "declaration")):
        if parent.type in _TYPE_CONTEXTS:
            return True
        node = parent
    return False


def _specifiers(clause: Node | None, spec: str) -> Iterator[Binding]:
    for specifier in operands(clause):
        name = field_text(specifier, "name")
        yield Binding(field_text(specifier, "alias") or name, spec, name)


def _only_types(statement: Node, clauses: list[Node]) -> bool:
    """`import type {A}`, or `import {type A}` with nothing else."""
    lists = [operands(clause) for clause in clauses if clause.type in ("named_imports", "export_clause")]
    if len(clauses) == len(lists) == 1 and lists[0] and all(child(name, "type") for name in lists[0]):
        return True
    return statement.children[1].type == "type" or raw(statement.children[1]) == TYPE_MARK


def _import(node: Node) -> Iterator[Statement | Binding]:
    clause = first_operand(node)
    holder = clause if clause and clause.type == "import_require_clause" else node
    if not (spec := _literal(holder.child_by_field_name("source"))):
        return
    clauses = operands(clause) if clause and clause.type.endswith("_clause") else []
    yield Statement(line(node), spec, type_only=_only_types(node, clauses))
    for part in clauses:
        if part.type == "identifier":
            yield Binding(text(part), spec, "default" if holder is node else "")
        elif part.type == "namespace_import":
            yield Binding(text(first_operand(part)), spec)
        elif part.type == "named_imports":
            yield from _specifiers(part, spec)


def _export(node: Node) -> Iterator[Statement | Binding]:
    clauses = children(node, "export_clause", "namespace_export")
    if spec := _literal(node.child_by_field_name("source")):
        yield Statement(line(node), spec, type_only=_only_types(node, clauses))
        if not clauses:
            yield Binding("*", spec)
    for clause in clauses:
        if clause.type == "namespace_export":
            yield Binding(text(first_operand(clause)), spec)
        else:
            yield from (name for name in _specifiers(clause, spec) if spec or name.local != name.remote)
    if child(node, "default", "="):
        exported = operands(node)[-1]
        if name := text(exported) if exported.type == "identifier" else field_text(exported, "name"):
            yield Binding("default", "", name)


def _loaded_names(call: Node, spec: str) -> Iterator[Binding]:
    """The variables of `const a = require(...)`, `const {a} = ...` and `const a = require(...).b`."""
    parent, remote = call.parent, ""
    if parent and parent.type in ("member_expression", "await_expression"):
        remote = field_text(parent, "property")
        parent = parent.parent
    if parent and parent.type == "assignment_expression" and (left := field_text(parent, "left")):
        if left == "module.exports":
            yield from (Binding("*", spec), Binding("default", spec, remote or "default"))
        elif "exports." in left:
            yield Binding(left.rpartition(".")[2], spec, remote)
    elif parent and parent.type == "variable_declarator":
        target = parent.children[0]
        if target.type == "identifier":
            yield Binding(text(target), spec, remote)
        for entry in operands(target):
            name = field_text(entry, "key") or text(entry)
            yield Binding(field_text(entry, "value") or name, spec, f"{remote}.{name}".lstrip("."))


def _common_exports(word: Node) -> Iterator[Binding]:
    """The names that `module.exports = a`, `module.exports = {b: c}` and `exports.d = e` give."""
    target = word
    while (parent := target.parent) and parent.type == "member_expression":
        target = parent
    if not parent or parent.type != "assignment_expression" or parent.children[0] != target:
        return
    name, value = text(target).partition("exports")[2].lstrip("."), parent.children[-1]
    if value.type == "identifier":
        yield Binding(name or "default", "", text(value))
    elif value.type == "object" and not name:
        for pair in operands(value):
            if pair.type == "pair" and pair.children[-1].type == "identifier":
                yield Binding(field_text(pair, "key").strip("\"'"), "", field_text(pair, "value"))
