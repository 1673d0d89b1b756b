"""Swift."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from moorline.code.language import Definition, Language, Preceding, Statement
from moorline.code.languages import common
from moorline.code.languages.common import type_name
from moorline.code.nodes import Node, child, children, field_text, first_operand, line, operands, raw, text
from moorline.code.resolver import Resolution, Resolver, internal, outside
from moorline.code.snapshot import join
from moorline.code.tokens import Part, Syntax, kinds, nest, split_at, verbatim

# What comes with the toolchain, and the most used frameworks of Apple's platforms.
_STANDARD = """Swift _Concurrency Foundation FoundationEssentials FoundationNetworking FoundationXML Dispatch
Darwin Glibc Musl WinSDK CRT ucrt WASILibc Android Bionic XCTest Testing PackageDescription PackagePlugin
Observation Synchronization RegexBuilder Distributed ObjectiveC os OSLog System UIKit AppKit Cocoa SwiftUI
SwiftData Combine CoreData CoreFoundation CoreGraphics CoreImage CoreLocation CoreML CoreText CryptoKit
AVFoundation AVKit CloudKit MapKit Metal Network Photos QuartzCore Security StoreKit UserNotifications
UniformTypeIdentifiers WatchKit WebKit WidgetKit"""
_WHOLE_OPERANDS = {
    *("if_statement", "guard_statement", "while_statement", "switch_statement"),
    *("control_transfer_statement", "property_declaration"),
}
_MAX_FOLDER_DEPTH = 5
_STRINGS = ("line_string_literal", "multi_line_string_literal", "raw_string_literal")


def _is_extension(node: Node) -> bool:
    return field_text(node, "declaration_kind") == "extension"


def _type(node: Node, _: Preceding) -> Iterator[Definition]:
    name, body = type_name(node.child_by_field_name("name")), node.child_by_field_name("body")
    if _is_extension(node):
        yield Definition(name, "extension", (node,), body)
        return
    bases = [type_name(base) for base in children(node, "inheritance_specifier")]
    yield Definition(name, "class", (node,), body, bases=bases)
    counts = any(re.fullmatch(r"U?Int\d*|Double|Float|Comparable", base) for base in bases)
    cases = [(case, entry) for entry in children(body, "enum_entry") for case in _names(entry)]
    raw_value: list[Node] = []
    for ordinal, (case, entry) in enumerate(cases):
        given = entry.children_by_field_name("raw_value")
        value = [*raw_value, entry] if counts else [entry]
        raw_value = given or raw_value
        yield Definition(f"{name}.{case}", "constant", (entry,), None, value, ordinal if counts else None)


def _names(node: Node) -> list[str]:
    """The grammar files types under `name` too."""
    named = [
        part for part in node.children_by_field_name("name") if part.type in ("simple_identifier", "pattern")
    ]
    words = (word for part in named for word in re.findall(r"\w+", text(part)))
    return [word for word in words if word not in ("var", "let", "_")]


def _function(node: Node, _: Preceding) -> list[Definition]:
    word = node.type.removesuffix("_declaration")
    name = word if word in ("init", "deinit", "subscript") else field_text(node, "name").strip("`")
    return [Definition(name, "function", (node,), child(node, "function_body", "computed_property"))]


def _property(node: Node, _: Preceding) -> Iterator[Definition]:
    """A computed property is a method, and whatever reads it depends on it as on a constant."""
    code = node.child_by_field_name("computed_value")
    value = [node] if code or node.child_by_field_name("value") else []
    for name in _names(node):
        yield Definition(name, "function" if code else "constant", (node,), code, value)


def _string(node: Node) -> list[Part]:
    margin = common.margin(node)
    parts = split_at(node, ["interpolated_expression", "raw_str_interpolation"])
    return nest(node.type, [p.replace(margin, b"\n") if isinstance(p, bytes) else p for p in parts])


def _with_hidden_words(node: Node) -> list[Part]:
    parts = split_at(node, {part.type for part in node.children})
    return nest(node.type, [part.strip() if isinstance(part, bytes) else part for part in parts])


def _name(node: Node) -> list[Part]:
    """The grammar reads `a*b` as one name."""
    name = raw(node)
    return [name, *common.mentions(rb"[^*]+", name)] if b"*" in name else [name]


def _navigation(node: Node) -> tuple[Node | None, Node | None]:
    suffix = node.child_by_field_name("suffix")
    return node.child_by_field_name("target"), suffix and suffix.child_by_field_name("suffix")


def _imports(root: Node, _: bytes) -> Iterator[Statement]:
    for declaration in children(root, "import_declaration"):
        if parts := operands(child(declaration, "identifier")):
            yield Statement(line(declaration), ".".join(map(text, parts)))


class SwiftResolver(Resolver):
    def resolve(self, path: str, statement: Statement) -> Resolution:
        module = statement.spec.partition(".")[0]
        if module in self._modules:
            return internal()
        return outside(module, is_standard=module in _STANDARD.split())

    def visible(self, path: str, parts: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
        """Look in the folders of the file's module and of those that it imports.

        Beyond the file's own folder, only a file that is named after the type is read.
        """
        folder = path.rpartition("/")[0]
        in_package = re.match(r"((?:.*/)?)(?:Sources|Tests)/[^/]+(?=/)", path)
        modules = [in_package[0] if in_package else folder.partition("/")[0]]
        if in_package:
            modules += [f"{in_package[1]}Sources/{found.spec}" for found in self.snapshot.statements(path)]
        folders = (each for module in modules for each in self.folders_below(module, _MAX_FOLDER_DEPTH))
        named = (
            self.first_file(join(each, f"{parts[0]}.swift") for each in folders)
            if parts[0][:1].isupper()
            else None
        )
        if named:
            yield named, parts
        yield from ((file, parts) for file in self.files_with(folder, parts[0], ".swift"))

    @cached_property
    def _modules(self) -> set[str]:
        """The targets of the repository's packages, and its Xcode projects."""
        names: list[str] = []
        for path in self.snapshot.files:
            names += re.findall(r"([^/]+)\.xcodeproj/", path)
            if re.search(r"(?:^|/)Package(?:@[^/]*)?\.swift$", path):
                target = r'\.(?:target|\w+Target|macro|systemLibrary)\(\s*name:\s*"([^"]+)"'
                names += re.findall(target, self.snapshot.text(path))
        return {re.sub(r"\W", "_", name) for name in names}


_TYPES = ("class", "protocol", "typealias", "associatedtype")
_FUNCTIONS = ("function", "protocol_function", "init", "deinit", "subscript")

_SYNTAX = Syntax(
    drop=kinds("comment multiline_comment , ;"),
    rewrites={
        **dict.fromkeys(_STRINGS, _string),
        **dict.fromkeys(("regex_literal", "diagnostic"), verbatim),
        "simple_identifier": _name,
        "throws_clause": _with_hidden_words,
        "tuple_expression": common.redundant_in(_WHOLE_OPERANDS),
    },
    names=kinds("simple_identifier self_expression"),
    members={"navigation_expression": _navigation},
    calls={"call_expression": first_operand},
    selves=kinds("self Self"),
    supers=frozenset({b"super"}),
)

LANGUAGE = Language(
    grammar="tree_sitter_swift.language",
    syntax=_SYNTAX,
    definitions={
        **{f"{kind}_declaration": _type for kind in _TYPES},
        **{f"{kind}_declaration": _function for kind in _FUNCTIONS},
        **dict.fromkeys(("property_declaration", "protocol_property_declaration"), _property),
    },
    containers=kinds("source_file"),
    imports=_imports,
    enclosure=lambda node: common.header_around(node, _is_extension),
    resolver=SwiftResolver,
    namespace_only=True,
    implicit_members=True,
    constructor="init",
)
