"""Defines `Language`, which each module in `languages/` fills in, and maps file endings to those modules."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from moorline.code.formats.reading import Format
from moorline.code.nodes import Node
from moorline.code.tokens import Syntax

# `module` holds LANGUAGE; `module.NAME` is another language of the same module.
_CODE = {
    "python": "py pyi pyw",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts mts cts",
    "typescript.TSX": "tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "kotlin": "kt kts",
    "scala": "scala",
    "csharp": "cs",
    "ruby": "rb rake gemspec",
    "php": "php",
    "swift": "swift",
    "c": "c",
    "cpp": "cc cpp cxx h hh hpp hxx",
    "shell": "sh bash",
    "component": "vue svelte astro",
}
_DATA = {"json": "json jsonc", "yaml": "yaml yml", "toml": "toml", "markdown": "md markdown"}
# These are modules of `formats/`.
_DECLARATIVE = {
    "hcl": "tf tfvars hcl",
    "sql": "sql",
    "protobuf": "proto",
    "graphql": "graphql graphqls gql",
    "prisma": "prisma",
    "css": "css scss less",
    "make": "mk",
    "dockerfile": "dockerfile",
}
_BY_FILE_NAME = {"make": r"(?:GNUm|[Mm])akefile", "dockerfile": r"(?:Docker|Container)file(?:\.[\w-]+)?"}
# Scheme 1 compared files in these languages as plain text.
TEXT_AT_FIRST = ("component", "notebook", "scala", *_DECLARATIVE)
# These are stamped in scheme 2. `AS_FIRST` after one of their names selects its rules in `first_scheme.py`.
REVISED, AS_FIRST = ("c", "cpp", "csharp", "rust", "shell", "swift", *TEXT_AT_FIRST), "@1"
_BY_ENDING = {
    ending: name
    for name, endings in (_CODE | _DATA | _DECLARATIVE | {"notebook": "ipynb"}).items()
    for ending in endings.split()
}
_CODE_ENDINGS = tuple(f".{ending}" for endings in _CODE.values() for ending in endings.split())


class Definition(NamedTuple):
    """One place that defines a name. Those of one name in one file make one symbol."""

    name: str  # The engine puts the enclosing names before it.
    # A symbol's kind, or one that only encloses: `namespace`, or `extension` (its functions are methods).
    # An `update`, such as `a[k] = v`, joins the file's symbol of that name, and is dropped if there is none.
    # An `attribute`, such as `a.b = v`, may also become a field of the class `a`, or join the symbol `a`.
    kind: str
    nodes: Sequence[Node]  # In source order, with the decorators. These are hashed.
    body: Node | None = None  # Ends the signature. Unless of a function, it is searched for members.
    value: Sequence[Node] = ()  # A constant's value, which is hashed into whatever reads it.
    ordinal: int | None = None  # Its position, where that decides its value: `iota`, enumerators.
    bases: Sequence[str] = ()  # Dotted names of the types that a class inherits members from.
    receiver: str = ""  # What a method calls its own object, where it chooses the name.


# The named nodes that come before one in its parent, in source order. Valid only during the call.
Preceding = Sequence[Node]
Definer = Callable[[Node, Preceding], Iterable[Definition]]


class Statement(NamedTuple):
    """An import as written. It depends on its own file alone, and so can be cached."""

    line: int
    spec: str
    names: Sequence[str] = ()
    type_only: bool = False
    form: str = ""  # The resolver's own note, such as `mod` or `use`.


class Binding(NamedTuple):
    """`local` stands for `remote` in the module `spec`.

    No `remote` is the module itself, no `spec` is this file, and the `local` `*` is all its names.
    """

    local: str
    spec: str
    remote: str = ""


class Language(NamedTuple):
    grammar: str  # `package.function`
    syntax: Syntax
    definitions: Mapping[str, Definer]  # By node type: what such a node defines.
    containers: frozenset[str]  # Node types whose children are searched for definitions.
    imports: Callable[[Node, bytes], Iterable[Statement | Binding]] | None = None
    import_keyword: bytes = b""  # The word that every import holds, if there is one.
    # Matches a line inside a class before which a file can be cut, as it can before `restart`.
    method_start: bytes = b""
    resolver: type[Any] | None = None  # A subclass of `resolver.Resolver`.
    namespace_only: bool = False
    implicit_members: bool = False  # A method names its class's members with no `this`.
    function_values: bool = True  # A function may be named with no call: as a property, or a callback.
    constructor: str = ""  # The method that calling a class runs.
    docstring: Callable[[Definition], bytes] | None = None  # Otherwise the comment above serves.
    # Where constants stand in for an enum: given a source and a type's name, the constants of that type.
    constants_of_type: Callable[[bytes, str], list[str]] | None = None
    conditional_definitions: bool = False  # A definition's fingerprint covers each `if` around it.
    # What only surrounds a definition and still decides its meaning: an `#if`, `private:`, an `impl` header.
    enclosure: Callable[[Node], Sequence[Node | bytes]] | None = None
    # Matches a line that starts a top-level definition: parsing starts afresh there after a syntax error.
    restart: bytes = b""
    # Respells valid code that the grammar rejects, moving no byte. Used on a file that has syntax errors.
    respell: Callable[[bytes], bytes] | None = None
    # The same, only to read imports. It may move bytes within a line, and changes no stored fingerprint.
    respell_imports: Callable[[bytes], bytes] | None = None
    prepare: Callable[[bytes], bytes] | None = None  # Respells every file, where no error would show it.
    # Where layout means nothing: the tokens of text that the grammar rejects. Else its every line counts.
    lex: Callable[[bytes], list[bytes]] | None = None
    # Inserts comment lines that the grammar needs, given a parser. Returns the new source and their rows.
    pad: Callable[[bytes, Callable[[bytes], Node]], tuple[bytes, list[int]]] | None = None
    ends_late: bool = False  # An indented body takes in the comments and blanks before the next definition.
    other_grammar: str = ""  # Is tried on a file that `grammar` rejects.
    # For a file that embeds its code: returns the code alone, on the lines that it has in the file.
    extract: Callable[[bytes], bytes] | None = None
    outside: Callable[[bytes], list[bytes]] | None = (
        None  # The tokens of the rest, for the whole file's hash.
    )
    format: Format | None = None  # Reads a declarative format, in place of a grammar.


def declarative(format: Format, resolver: type[Any] | None = None) -> Language:
    return Language("", Syntax(drop=frozenset()), {}, frozenset(), resolver=resolver, format=format)


def language_name(path: str) -> str | None:
    _, dot, ending = path.rpartition(".")
    if dot and ending.lower() in _BY_ENDING:
        return _BY_ENDING[ending.lower()]
    name = path.rpartition("/")[2]
    if "file" not in name or name.endswith(".dockerignore"):
        return None
    return next((each for each, pattern in _BY_FILE_NAME.items() if re.fullmatch(pattern, name)), None)


def is_data(path: str) -> bool:
    """Return True for a file of JSON, YAML, TOML or Markdown."""
    return language_name(path) in _DATA


def is_code(path: str) -> bool:
    """Return True if the file is in a programming language, as opposed to data or prose."""
    return path.lower().endswith(_CODE_ENDINGS)


@cache
def load_language(name: str) -> Language:
    if name.endswith(AS_FIRST):
        name = f"first_scheme.{name.removesuffix(AS_FIRST).upper()}"
    module, _, attribute = name.partition(".")
    package = "formats" if module in _DECLARATIVE else "languages"
    language: Language = getattr(import_module(f"moorline.code.{package}.{module}"), attribute or "LANGUAGE")
    return language
