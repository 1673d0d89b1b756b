"""C#."""

import re
from collections.abc import Iterator, Sequence

from moorline.code.language import Definition, Language, Preceding, Statement
from moorline.code.languages import common
from moorline.code.languages.common import type_name
from moorline.code.nodes import Node, child, children, field_text, keywords, line, operands
from moorline.code.resolver import NamespaceResolver, Resolution, internal, nearest, outside
from moorline.code.snapshot import join, tracked_cache
from moorline.code.sources import parents
from moorline.code.tokens import Part, Syntax, kinds, nest, split_at, verbatim, with_punctuation

_TYPES = ("class", "struct", "interface", "record", "enum", "delegate")
_STANDARD = ("System.", "Microsoft.Win32.", "Microsoft.CSharp.", "Microsoft.VisualBasic.")
_MAX_FOLDER_DEPTH = 6
# How the members that have no name are called.
_UNNAMED = {
    "destructor_declaration": "~{name}",
    "indexer_declaration": "this",
    "operator_declaration": "operator{operator}",
    "conversion_operator_declaration": "operator",
}


def _type(node: Node, _: Preceding) -> Iterator[Definition]:
    name, body = field_text(node, "name"), node.child_by_field_name("body")
    bases = [type_name(base) for base in operands(child(node, "base_list"))]
    yield Definition(name, "class", (node,), body, bases=bases)
    if node.type == "record_declaration":
        for parameter in children(child(node, "parameter_list"), "parameter"):
            yield Definition(f"{name}.{field_text(parameter, 'name')}", "constant", (parameter,))
    entries = children(body, "enum_member_declaration")
    yield from common.enumerators(f"{name}.", [(field_text(entry, "name"), [entry]) for entry in entries])


def _unnamed(node: Node, _: Preceding) -> list[Definition]:
    name = _UNNAMED[node.type].format(name=field_text(node, "name"), operator=field_text(node, "operator"))
    return [Definition(name, "function", (node,), node.child_by_field_name("body"))]


def _fields(node: Node, _: Preceding) -> Iterator[Definition]:
    for declarator in children(child(node, "variable_declaration"), "variable_declarator"):
        value = [declarator] if child(declarator, "=") else []
        yield Definition(field_text(declarator, "name"), "constant", (node,), value=value)


def _property(node: Node, _: Preceding) -> list[Definition]:
    """One whose accessors have bodies is a method. `=> value` is hashed into its readers, like a field's."""
    accessors = node.child_by_field_name("accessors")
    has_code = any(accessor.child_by_field_name("body") for accessor in operands(accessors))
    kind = "function" if has_code else "constant"
    return [Definition(field_text(node, "name"), kind, (node,), value=node.children_by_field_name("value"))]


def _plain(name: Node | None) -> Node | None:
    return child(name, "identifier") if name and name.type == "generic_name" else name


def _member(node: Node) -> tuple[Node | None, Node | None]:
    return _plain(node.child_by_field_name("expression")), _plain(node.child_by_field_name("name"))


def _interpolated(node: Node) -> list[Part]:
    return nest(node.type, split_at(node, ["interpolation"]))


def _with_every_branch(source: bytes) -> bytes:
    """The grammar reads `#if` branches only, and passes over the rest as if they were comments."""
    return re.sub(
        rb"(?m)^([ \t]*#[ \t]*)el(se|if)\b", lambda m: m[1] + (b"if _" if m[2] == b"se" else b"if  "), source
    )


def _imports(root: Node, source: bytes) -> Iterator[Statement]:
    for word in keywords(root, source, b"using"):
        if (directive := word.parent) and directive.type == "using_directive":
            used = operands(directive)[-1]
            if used.type in ("identifier", "qualified_name", "alias_qualified_name"):
                names_a_type = child(directive, "static") is not None
                spec = type_name(used).removeprefix("global.")
                yield Statement(line(word), spec, form="type" if names_a_type else "")


class CSharpResolver(NamespaceResolver):
    files = r".*\.cs"
    declaration = r"(?m)^[ \t]*namespace\s+([\w.]+)"

    def resolve(self, path: str, statement: Statement) -> Resolution:
        spec = statement.spec
        outer, _, name = spec.rpartition(".")
        package = outer if statement.form and outer else spec
        if f"{spec}.".startswith(_STANDARD):
            return outside(package, is_standard=True)
        # What follows a namespace of the repository may be a type in it.
        if spec in self.namespaces or (outer and name in self.members(outer)):
            return internal()
        return outside(package)

    def visible(self, path: str, parts: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
        """A `using` names no file, so look for one named after the type, and then beside the file."""
        statics = [found.spec.rpartition(".")[2] for found in self.snapshot.statements(path) if found.form]
        names = [parts[start:] for start in range(max(len(parts) - 1, 1))]  # Namespaces may come first.
        for name in [*names, *([type, *parts] for type in statics)]:
            yield from (
                (file, name) for file in nearest(path, self._files_by_name(path).get(f"{name[0]}.cs", []))
            )
        if len(parts) > 1 and parts[0][:1].isupper():
            yield from ((file, parts) for file in self.files_with(path.rpartition("/")[0], parts[0], ".cs"))

    @tracked_cache
    def _files_by_name(self, path: str) -> dict[str, list[str]]:
        """List the files of the solution that a file is in, or else of the repository."""

        def has_solution(folder: str) -> bool:
            return any(
                name.endswith((".sln", ".slnx")) for name in self.snapshot.names_in(folder, folders=False)
            )

        files: dict[str, list[str]] = {}
        for folder in self.folders_below(next(filter(has_solution, parents(path)), ""), _MAX_FOLDER_DEPTH):
            for name in self.snapshot.names_in(folder, folders=False):
                files.setdefault(name, []).append(join(folder, name))
        return files


_EXACT = ("string_literal", "verbatim_string_literal", "raw_string_literal", "character_literal")
_LAYOUT = ("comment", "documentation_comment", "preproc_region", "preproc_endregion", "#")

LANGUAGE = Language(
    grammar="tree_sitter_c_sharp.language",
    syntax=Syntax(
        drop=frozenset({*_LAYOUT, ",", ";"}),
        rewrites={
            **dict.fromkeys((*_EXACT, "interpolation_format_clause"), verbatim),
            **dict.fromkeys(
                ("for_statement", "array_rank_specifier", "type_argument_list"), with_punctuation
            ),
            "interpolated_string_expression": _interpolated,
            "parenthesized_expression": operands,
            "parameter_list": common.parameters_in_header,
        },
        names=kinds("identifier this"),
        members={"member_access_expression": _member},
        calls={
            "invocation_expression": lambda node: _plain(node.child_by_field_name("function")),
            "object_creation_expression": lambda node: _plain(node.child_by_field_name("type")),
        },
        selves=kinds("this"),
        supers=frozenset({b"base"}),
    ),
    definitions={
        **{f"{kind}_declaration": _type for kind in _TYPES},
        **dict.fromkeys(_UNNAMED, _unnamed),
        **dict.fromkeys(
            ("method_declaration", "constructor_declaration", "local_function_statement"), common.function
        ),
        **dict.fromkeys(("field_declaration", "event_field_declaration"), _fields),
        **dict.fromkeys(("property_declaration", "event_declaration"), _property),
    },
    containers=kinds("""compilation_unit namespace_declaration file_scoped_namespace_declaration declaration_list
        global_statement"""),
    imports=_imports,
    resolver=CSharpResolver,
    namespace_only=True,
    implicit_members=True,
    prepare=_with_every_branch,
    lex=common.lex,
)
