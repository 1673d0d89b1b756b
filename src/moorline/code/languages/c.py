"""C, with the rules that C++ shares."""

import re
from collections.abc import Iterator, Sequence

from moorline.code.language import Definition, Language, Preceding
from moorline.code.languages import common
from moorline.code.languages.c_includes import IncludeResolver, includes
from moorline.code.languages.c_preprocessor import prepare
from moorline.code.languages.common import type_name
from moorline.code.nodes import Node, child, children, field, field_text, operands, raw, text
from moorline.code.tokens import Part, Syntax, flatten, kinds, nest, verbatim, with_punctuation

_TYPES = ("struct_specifier", "union_specifier", "enum_specifier", "class_specifier")
_DECLARATIONS = ("function_definition", "declaration", "field_declaration", "type_definition")
_CONDITIONALS = ("preproc_if", "preproc_ifdef", "preproc_else", "preproc_elif", "preproc_elifdef")
_WHOLE_OPERANDS = {"return_statement", "init_declarator", "condition_clause", "parenthesized_expression"}


def _declared(declarator: Node) -> tuple[str, bool]:
    """The name inside a declarator, and whether it is a function's: `*f()` is, and `(*f)()` is not."""
    is_function = False
    while declarator.type.endswith("declarator"):
        if declarator.type not in ("parenthesized_declarator", "attributed_declarator"):
            is_function = declarator.type == "function_declarator"
        inner = [declarator.child_by_field_name("declarator"), *operands(declarator)]
        if not (found := next((n for n in inner if n and "attribute" not in n.type.split("_")), None)):
            return "", False
        declarator = found
    scopes = []
    while declarator.type == "qualified_identifier" and (name := declarator.child_by_field_name("name")):
        scopes.append(type_name(declarator.child_by_field_name("scope")))
        declarator = name
    if declarator.type == "operator_cast":
        own, is_function = "operator " + type_name(declarator.child_by_field_name("type")), True
    else:
        own = "".join((field_text(declarator, "name") or text(declarator)).split())
    return ".".join(filter(None, [*scopes, own])), is_function


def _type(specifier: Node, nodes: Sequence[Node], aliases: Sequence[str] = ()) -> Iterator[Definition]:
    body = specifier.child_by_field_name("body")
    if not body:
        return
    bases = children(
        child(specifier, "base_class_clause"), "type_identifier", "qualified_identifier", "template_type"
    )
    tag = type_name(specifier.child_by_field_name("name"))
    is_enum = specifier.type == "enum_specifier"
    for name in dict.fromkeys(filter(None, [tag, *aliases])):
        named = [type_name(base).rpartition(".")[2] for base in bases]
        yield Definition(name, "class", nodes, None if is_enum else body, bases=named)
    if is_enum:
        entries = flatten(body, lambda node: node == body or node.type.startswith(_CONDITIONALS))
        found = [(field_text(entry, "name"), [entry]) for entry in entries if entry.type == "enumerator"]
        yield from common.enumerators(f"{tag}." if child(specifier, "class", "struct") else "", found)


def declaration(node: Node, _: Preceding) -> Iterator[Definition]:
    """Find what a declaration or a template defines. A prototype is one symbol with its function."""
    nodes = (node,)
    while node.type == "template_declaration":
        node = operands(node)[-1]
    if node.type in _TYPES:
        yield from _type(node, nodes)
    elif node.type in ("alias_declaration", "concept_definition"):
        yield Definition(field_text(node, "name"), "class", nodes)
    declarators = node.children_by_field_name("declarator")
    specifier = node.child_by_field_name("type")
    if node.type == "type_definition":
        aliases = [_declared(declarator)[0] for declarator in declarators]
        if specifier and specifier.child_by_field_name("body"):
            yield from _type(specifier, nodes, aliases)
        else:
            yield from (Definition(alias, "class", nodes) for alias in aliases)
        return
    if specifier and specifier.type in _TYPES:
        yield from _type(specifier, nodes)
    for declarator in declarators:
        yield _variable_or_function(node, declarator, nodes)


def _variable_or_function(node: Node, declarator: Node, nodes: Sequence[Node]) -> Definition:
    name, is_function = _declared(declarator)
    body = node.child_by_field_name("body")
    if not is_function and not body:
        has_value = declarator.type == "init_declarator" or node.child_by_field_name("default_value")
        return Definition(name, "constant", nodes, value=nodes if has_value else ())
    if body and re.fullmatch(r"[A-Z_]*TEST[A-Z_]*", name):  # `TEST(Suite, Name) {...}`
        return Definition(".".join(re.findall(r"\w+", text(declarator))[1:]) or name, "function", nodes, body)
    return Definition(name, "method" if "." in name else "function", nodes, body)


def _macro(node: Node, _: Preceding) -> list[Definition]:
    """A macro is pasted into whatever uses it, so it counts as a constant even with parameters."""
    return [Definition(field_text(node, "name"), "constant", (node,), value=(node,))]


def _enclosure(node: Node) -> list[Part]:
    """The `private:` that a definition comes under, and the directive and condition of each `#if` around it."""
    found: list[Part] = []
    while outer := node.parent:
        if outer.type == "field_declaration_list":
            # What surrounds the class is in the class's own fingerprint.
            label = common.last_before(node, lambda other: other.type == "access_specifier")
            return [*found, label] if label else found
        if outer.type in _CONDITIONALS and not _is_include_guard(outer):
            found.append(outer.children[0].type.encode())
            found += outer.children_by_field_name("name") or outer.children_by_field_name("condition")
        node = outer
    return found


def _is_include_guard(node: Node) -> bool:
    """Its name follows the file's, and says nothing of what is inside."""
    return re.match(rb"(?s)#\s*ifndef\s+(\w+)\s+#\s*define\s+\1[ \t1]*\n", raw(node)) is not None


def _directive(node: Node) -> list[Part]:
    return nest(
        node.type,
        [b"".join(raw(p).split()) if raw(p)[:1] == b"#" and not p.is_named else p for p in node.children],
    )


def _strings(node: Node) -> list[Part]:
    """Formatters split a long string into several."""
    parts = operands(node) if node.type == "concatenated_string" else [node]
    if all(raw(part).startswith(b'"') for part in parts):
        # `"\\1" "2"` is not `"\\12"`.
        pieces = [re.sub(rb"(\\(?:x\w+|\d+))$", rb'\1"', raw(part)[1:-1]) for part in parts[:-1]]
        return nest("string", [b"".join([*pieces, raw(parts[-1])[1:-1]])])
    return nest(node.type, parts) if len(parts) > 1 else verbatim(node)


SYNTAX = Syntax(
    drop=frozenset({"comment", ",", ";", "\n"}),
    rewrites={
        **dict.fromkeys(("char_literal", "raw_string_literal"), verbatim),
        **dict.fromkeys(("string_literal", "concatenated_string"), _strings),
        **dict.fromkeys(
            (*_CONDITIONALS, "preproc_def", "preproc_function_def", "preproc_include"), _directive
        ),
        **dict.fromkeys(("preproc_arg", "preproc_directive"), common.directive_tokens),
        "for_statement": with_punctuation,
        "parenthesized_expression": common.redundant_in(_WHOLE_OPERANDS),
    },
    # A macro may stand where a type or a field does.
    names=kinds("identifier type_identifier field_identifier"),
    calls={"call_expression": field("function")},
)

LANGUAGE = Language(
    grammar="tree_sitter_c.language",
    syntax=SYNTAX,
    definitions={
        **dict.fromkeys((*_DECLARATIONS, *_TYPES), declaration),
        **dict.fromkeys(("preproc_def", "preproc_function_def"), _macro),
    },
    containers=frozenset({"translation_unit", "linkage_specification", "declaration_list", *_CONDITIONALS}),
    imports=includes,
    resolver=IncludeResolver,
    enclosure=_enclosure,
    prepare=prepare,
    lex=common.lex,
)
