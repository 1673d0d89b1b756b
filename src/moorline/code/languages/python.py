"""Python."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from moorline.code.language import Binding, Definition, Language, Preceding, Statement
from moorline.code.languages.common import function
from moorline.code.languages.python_imports import PythonResolver
from moorline.code.nodes import (
    Node,
    child,
    field,
    field_text,
    first_operand,
    keywords,
    line,
    operands,
    raw,
    text,
)
from moorline.code.tokens import (
    BINDS,
    IGNORED,
    OUTER,
    Part,
    Syntax,
    flatten,
    kinds,
    nest,
    number,
    renamed,
    split_at,
    verbatim,
)

_STRINGS = ("string", "concatenated_string")
_TARGET_LISTS = ("pattern_list", "tuple_pattern", "list_pattern", "list_splat_pattern")
_UPDATES = ("add", "append", "discard", "extend", "insert", "pop", "remove", "setdefault", "update")
_PLAIN_STRING = re.compile(rb"""["']([^"'\\\n]*)["']""")
_ESCAPE = rb"""(?s)\\(?:(['"\n])|(x..|u.{4}|U.{8}|N\{.*?\})|([\\abfnrtv0-7]))?"""


def _class(node: Node, _: Preceding) -> list[Definition]:
    listed = operands(node.child_by_field_name("superclasses"))
    bases = [
        _dotted(base.child_by_field_name("value") if base.type == "subscript" else base) for base in listed
    ]
    body = node.child_by_field_name("body")
    return [Definition(field_text(node, "name"), "class", (node,), body, bases=list(filter(None, bases)))]


def _dotted(node: Node | None) -> str:
    return "".join(text(node).split()) if node and node.type in ("identifier", "attribute") else ""


def _decorated(node: Node, preceding: Preceding) -> list[Definition]:
    nodes = node.named_children
    define = _class if nodes[-1].type == "class_definition" else function
    return [define(nodes[-1], preceding)[0]._replace(nodes=nodes)]


def _assignment(node: Node, _: Preceding) -> Iterator[Definition]:
    value: Node | None = node.child(0)
    targets = []
    if value and value.type == "call":
        owner, _dot, method = _dotted(value.child(0)).rpartition(".")
        if method in _UPDATES:
            yield Definition(owner, "update", (node,), value=(node,))
    if value and value.type == "augmented_assignment":
        targets.append(value.child(0))
    while value and value.type == "assignment":
        targets.append(value.child(0))
        value = value.child_by_field_name("right")
    for target in targets:
        while target.type == "tuple_pattern" and not child(target, ",") and operands(target):
            target = operands(target)[0]
        if target.type == "identifier":
            yield Definition(text(target), "constant", (node,), None, (value,) if value else ())
        elif target.type == "attribute":
            yield Definition(_dotted(target), "attribute", (node,), value=(node,))
        elif target.type == "subscript":
            yield Definition(text(target).partition("[")[0].strip(), "update", (node,), value=(node,))
        elif target.type in _TARGET_LISTS:
            for name in flatten(target, lambda part: part.type in _TARGET_LISTS):
                if name.type == "identifier":  # Which value it gets depends on the whole statement.
                    yield Definition(text(name), "constant", (node,), None, (node,))


def _type_alias(node: Node, _: Preceding) -> list[Definition]:
    name = field_text(node, "left").partition("[")[0].strip()
    # The grammar also takes `type(x).y = 1` for an alias.
    values = node.children_by_field_name("right")
    return [Definition(name, "constant", (node,), None, values)] if name.isidentifier() else []


def _docstring(definition: Definition) -> bytes:
    statement = definition.body.child(0) if definition.body and definition.body.child_count else None
    string = statement.child(0) if statement and statement.type == "expression_statement" else None
    return raw(string).lstrip(b"rRuU").strip(b"\"'") if string and string.type == "string" else b""


def _imports(root: Node, source: bytes) -> Iterator[Statement | Binding]:
    guarded = b"TYPE_CHECKING" in source
    for keyword in keywords(root, source, b"import"):
        node = keyword.parent
        if node is None or not node.type.endswith("_statement"):
            continue
        type_only = guarded and _only_for_type_checkers(node)
        names = [_name_and_alias(part) for part in node.children_by_field_name("name")]
        if node.type == "import_statement":
            for name, alias in names:
                yield Statement(line(node), name, (), type_only)
                top = name.partition(".")[0]
                yield Binding(alias, name) if alias else Binding(top, top)
        else:
            spec = re.sub(r"[\s\\]", "", field_text(node, "module_name")) or "__future__"
            yield Statement(line(node), spec, [name for name, _ in names], type_only)
            yield from [Binding(alias or name, spec, name) for name, alias in names] or [Binding("*", spec)]


def _name_and_alias(node: Node) -> tuple[str, str]:
    if node.type == "aliased_import":
        return "".join(field_text(node, "name").split()), field_text(node, "alias")
    return "".join(text(node).split()), ""


def _only_for_type_checkers(node: Node) -> bool:
    while parent := node.parent:
        if parent.type in ("if_statement", "elif_clause"):
            condition = field_text(parent, "condition").strip("()")
            guard = r"(\w+\.)?TYPE_CHECKING" if node.type == "block" else r"not (\w+\.)?TYPE_CHECKING"
            if re.fullmatch(guard, condition):
                return True
        node = parent
    return False


def _string(node: Node) -> list[Part]:
    """The value, however it is quoted or cut into adjacent literals."""
    if node.type == "string" and (plain := _PLAIN_STRING.fullmatch(raw(node))):
        return nest("string", [plain[1]])
    parts: list[Part] = []
    pending: list[bytes] = []
    prefix = b""
    for string in [node] if node.type == "string" else operands(node):
        opening = raw(string.child(0))
        prefix = opening.rstrip(b"\"'").lower()
        if len(set(prefix)) < len(prefix):  # An error that the grammar lets through.
            return verbatim(node)
        quote = opening[len(prefix) :]
        pieces = split_at(string, ["interpolation"])
        for position, piece in enumerate(pieces, 1):
            if isinstance(piece, bytes):
                piece = piece.removeprefix(opening) if position == 1 else piece
                pending.append(
                    _content(piece.removesuffix(quote) if position == len(pieces) else piece, prefix)
                )
            else:
                parts += [b"".join(pending), piece]
                pending = []
    kind = "bytes" if b"b" in prefix else "template" if b"t" in prefix else "string"
    return nest(kind, [*parts, b"".join(pending)])


def _content(content: bytes, prefix: bytes) -> bytes:
    if b"f" in prefix or b"t" in prefix:
        content = content.replace(b"{{", b"{").replace(b"}}", b"}")
    if b"r" in prefix or b"\\" not in content:
        return content.replace(b"\\", b"\\\\")

    def respell(escape: re.Match[bytes]) -> bytes:
        quote, code, simple = escape.groups()
        if quote:
            return quote.strip()
        if code and b"b" in prefix and code[:1] != b"x":
            return b"\\\\" + code
        return b"\\" + (code[:1] + code[1:].lower() if code else simple or b"\\")

    return re.sub(_ESCAPE, respell, content)


def _interpolation(node: Node) -> list[Part]:
    # With `=`, the field's own text is printed, spaces and all.
    return nest("field", [*node.children, raw(node)] if child(node, "=") else node.children)


def _statement(node: Node) -> list[Part]:
    children = node.children
    if len(children) == 1 and children[0].type in _STRINGS:
        strings = [children[0]] if children[0].type == "string" else operands(children[0])
        if not any(child(string, "interpolation") for string in strings):
            return []
    return nest("statement", _tuple_if_commas(children))


def _block(node: Node) -> list[Part]:
    """The grammar takes a wrongly indented line as part of its block, so the fingerprint must object."""
    statements = operands(node)
    for before, statement in pairwise(statements):
        row, column = statement.start_point
        if row > before.end_point[0] and column != statements[0].start_point[1]:
            return nest("misindented", node.children)
    if node.parent and node.parent.type == "class_definition":  # Its first member takes the place of `pass`.
        return nest("block", [part for part in node.children if part.type != "pass_statement"])
    return nest("block", node.children)


def _attribute(node: Node) -> tuple[Node | None, Node | None]:
    """`type(self).x` and `self.__class__.x` are `self.x`."""
    owner = node.child_by_field_name("object")
    if owner and owner.end_byte - owner.start_byte < 15 and raw(owner) in (b"type(self)", b"self.__class__"):
        owner = first_operand(owner.child_by_field_name("arguments") or owner)
    return owner, node.child_by_field_name("attribute")


def _tuple_if_commas(nodes: Sequence[Node]) -> Sequence[Part]:
    return nest("tuple", nodes) if any(node.type == "," for node in nodes) else nodes


def _subscript(node: Node) -> list[Part]:
    """`a[b]`, which has another node type inside an annotation."""
    owner, *inside = node.children
    if node.type == "generic_type":
        inside = inside[-1].children
    return nest("subscript", [owner, *_tuple_if_commas([n for n in inside if n.type not in ("[", "]")])])


def _is_union(node: Node) -> bool:
    if node.type == "binary_operator":
        return field_text(node, "operator") == "|"
    return node.type in ("type", "union_type")


def _binary(node: Node) -> list[Part]:
    return nest("union", flatten(node, _is_union)) if _is_union(node) else nest("binary", node.children)


def _call(node: Node) -> list[Part]:
    *callee, arguments = node.children
    if arguments.type == "generator_expression":
        return nest("call", [*callee, *nest("argument_list", [arguments])])
    return nest("call", [*callee, arguments])


def _class_header(node: Node) -> list[Part]:
    return nest("class", [part for part in node.children if part.type != "argument_list" or operands(part)])


def _with_bare_tuple(node: Node) -> list[Part]:
    """`match a, b:` and `case a, b:`, whose tuples have no node."""
    keyword, *rest = node.children
    count = next((i for i, part in enumerate(rest) if part.type in (":", "if_clause")), 0)
    return nest(node.type, [keyword, *_tuple_if_commas(rest[:count]), *rest[count:]])


_SYNTAX = Syntax(
    drop=kinds("comment line_continuation , ; ( )"),
    transparent=kinds("parenthesized_expression decorated_definition type case_pattern"),
    rewrites={
        "string": _string,
        "concatenated_string": _string,
        "interpolation": _interpolation,
        "format_specifier": lambda node: nest("format", split_at(node, ["format_expression"])),
        "integer": number,
        "float": number,
        "block": _block,
        "expression_statement": _statement,
        "expression_list": renamed("tuple"),
        "pattern_list": renamed("tuple"),
        "tuple_pattern": lambda node: (
            _tuple_if_commas(node.children) if operands(node) else nest("tuple", [])
        ),
        "subscript": _subscript,
        "generic_type": _subscript,
        "member_type": renamed("attribute"),
        "splat_type": renamed("list_splat"),
        "union_type": _binary,
        "binary_operator": _binary,
        "call": _call,
        "class_definition": _class_header,
        "match_statement": _with_bare_tuple,
        "case_clause": _with_bare_tuple,
    },
    names=kinds("identifier"),
    members={
        "attribute": _attribute,
        "dotted_name": lambda node: (node.child(0) if node.child_count > 1 else None, node.children[-1]),
    },
    calls={"call": field("function"), "decorator": first_operand},
    selves=kinds("self cls"),
    supers=frozenset({b"super()"}),
    roles={
        "function_definition": {"name": IGNORED, "parameters": BINDS, "return_type": IGNORED},
        "class_definition": {"name": IGNORED},
        "lambda": {"parameters": BINDS},
        "typed_parameter": {"type": IGNORED},
        "default_parameter": {"value": OUTER},
        "typed_default_parameter": {"type": IGNORED, "value": OUTER},
        "decorator": {"": OUTER},
        "global_statement": {"": OUTER},
        "assignment": {"left": BINDS, "type": IGNORED},
        "for_statement": {"left": BINDS},
        "for_in_clause": {"left": BINDS},
        "named_expression": {"name": BINDS},
        "as_pattern": {"alias": BINDS},
        "keyword_argument": {"name": IGNORED},
        "import_statement": {"": IGNORED},
        "import_from_statement": {"": IGNORED},
    },
    patterns=kinds(
        """parameters lambda_parameters dictionary_splat_pattern as_pattern_target typed_parameter
        default_parameter typed_default_parameter""",
        *_TARGET_LISTS,
    ),
    scopes=kinds("""function_definition lambda generator_expression list_comprehension set_comprehension
        dictionary_comprehension"""),
    class_scopes=kinds("class_definition"),
)

LANGUAGE = Language(
    grammar="tree_sitter_python.language",
    syntax=_SYNTAX,
    definitions={
        "function_definition": function,
        "class_definition": _class,
        "decorated_definition": _decorated,
        "expression_statement": _assignment,
        "type_alias_statement": _type_alias,
    },
    containers=kinds("""module block if_statement elif_clause else_clause with_statement try_statement except_clause
        finally_clause match_statement case_clause for_statement while_statement"""),
    imports=_imports,
    import_keyword=b"import",
    method_start=rb"(?<=\n\n)[ \t]+(?:@|def |async def )",
    resolver=PythonResolver,
    constructor="__init__",
    docstring=_docstring,
    conditional_definitions=True,
    restart=rb"@|def |class |async def |from \S+ import |import |\w+(?::.*)? = ",
)
