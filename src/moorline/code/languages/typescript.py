"""TypeScript and TSX: JavaScript, with types, enums and namespaces."""

import re
from collections.abc import Iterator

from moorline.code.language import Definer, Definition, Preceding
from moorline.code.languages import javascript
from moorline.code.languages.javascript import class_, class_field, function, name_of, wrapper
from moorline.code.languages.javascript_imports import TYPE_MARK
from moorline.code.nodes import Node, child, field_text, first_operand, operands

_GENERIC = rb"<(?:\n|const |\w+(?:>\(|,| extends | =))"


def _type_alias(node: Node, _: Preceding) -> list[Definition]:
    value = node.child_by_field_name("value")
    if value and value.type == "object_type":
        return [Definition(name_of(node), "class", (node,), value)]
    return [Definition(name_of(node), "constant", (node,))]


def _method(node: Node, preceding: Preceding) -> Iterator[Definition]:
    """A constructor's `private x = 1` is a field too."""
    yield from function(node, preceding)
    for parameter in (
        operands(node.child_by_field_name("parameters")) if name_of(node) == "constructor" else ()
    ):
        if child(parameter, "accessibility_modifier", "override_modifier", "readonly"):
            yield Definition(field_text(parameter, "pattern"), "constant", (parameter,))


def _enum(node: Node, _: Preceding) -> Iterator[Definition]:
    body = node.child_by_field_name("body")
    yield Definition(name_of(node), "class", (node,))
    # A member with no value counts up from the last one that has one.
    value: list[Node] = []
    ordinal = 0
    for member in operands(body):
        if given := member.children_by_field_name("value"):
            value, ordinal = given, 0
        yield Definition(f"{name_of(node)}.{name_of(member)}", "constant", (member,), None, value, ordinal)
        ordinal += 1


def _namespace(node: Node, _: Preceding) -> list[Definition]:
    name = node.child_by_field_name("name")
    prefix = name_of(node) if name and name.type != "string" else ""
    return [Definition(prefix, "namespace", (node,), node.child_by_field_name("body"))]


def _statement(node: Node, preceding: Preceding) -> Iterator[Definition]:
    inner = first_operand(node)
    if inner and inner.type == "internal_module":
        yield from _namespace(inner, preceding)
    else:
        yield from javascript.DEFINITIONS["expression_statement"](node, preceding)


def _respell(source: bytes) -> bytes:
    """The grammar lacks `export type *`, and needs a semicolon before a generic call signature."""
    source = re.sub(rb"(?<=export )type(?= \*)", TYPE_MARK, source)
    return re.sub(rb"(?m)^((?: *(?://|/\*|\*).*\n|\n)*[ \t]*)[ \t](?=" + _GENERIC + b")", _semicolon, source)


def _respell_import_types(source: bytes) -> bytes:
    """The grammar misreads `f<typeof import("x")>()` and `import("x").T[]`, but not the same types in a union."""
    module = rb"""import\(\s*["'][^"'\n]*["']\s*\)"""
    source = re.sub(rb"(?:typeof )?(" + module + rb")\.(?=[A-Z])", rb"typeof \1|", source)
    return re.sub(rb"(?<=<)(?=\s*typeof " + module + b")", b"void|", source)


def _semicolon(gap: re.Match[bytes]) -> bytes:
    before = gap.string[max(gap.start() - 80, 0) : gap.start()].rstrip()
    ends_member = re.search(rb"""(\w|[])}'"]|[^=]>)\Z""", before) and not before.endswith(b"return")
    return gap[1] + b";" if ends_member else gap[0]


_DEFINITIONS: dict[str, Definer] = {
    **javascript.DEFINITIONS,
    "method_definition": _method,
    "function_signature": function,
    "method_signature": function,
    "abstract_method_signature": function,
    "abstract_class_declaration": class_,
    "interface_declaration": class_,
    "public_field_definition": class_field,
    "property_signature": class_field,
    "type_alias_declaration": _type_alias,
    "enum_declaration": _enum,
    "internal_module": _namespace,
    "module": _namespace,
    "expression_statement": _statement,
}
_DEFINITIONS["export_statement"] = _DEFINITIONS["ambient_declaration"] = wrapper(_DEFINITIONS)

LANGUAGE = javascript.LANGUAGE._replace(
    grammar="tree_sitter_typescript.language_typescript",
    definitions=_DEFINITIONS,
    respell=_respell,
    respell_imports=_respell_import_types,
)
TSX = LANGUAGE._replace(
    grammar="tree_sitter_typescript.language_tsx",
    respell=lambda source: _respell(javascript.without_bare_ampersands(source)),
)
