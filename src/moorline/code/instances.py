"""Reads from a function's syntax what it sets on its own object, and what it uses of its annotated parameters."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from moorline.base.files import digest
from moorline.code.entries import nodes_by_key
from moorline.code.language import Definition
from moorline.code.nodes import Node, children, descendants, field_text, operands, text
from moorline.code.parsing import Parsed
from moorline.code.tokens import kinds, scan

_PARAMETERS = kinds("""typed_parameter typed_default_parameter default_parameter required_parameter parameter
    optional_parameter formal_parameter parameter_declaration optional_parameter_declaration simple_parameter
    class_parameter keyword_parameter assignment_pattern""")
_ASSIGNMENTS = kinds("assignment assignment_expression operator_assignment augmented_assignment")
# `Self { tries: 3 }` in Rust, `Client{tries: 3}` in Go, and `: tries(3)` in C++.
_INITIALIZERS = kinds("field_initializer keyed_element")
_OWN_FIELD = re.compile(r"(?:(?:self|this|\$this)(?:\.|->)|(?=@))([@#]?\w+)")
_NAME_AND_TYPE = re.compile(r"(\w+)\??\s*:(?!:)\s*([^=]+)")
# An object is still of its class when it is optional, borrowed, boxed or named in quotes.
_AROUND_A_TYPE = re.compile(
    r"\b(?:\w+\.)?(?:Optional|Annotated|Readonly|Option|Box|Rc|Arc)[\[<]|&'\w+"
    r"|\b(?:None|null|undefined|mut|const|dyn|impl|inout|struct)\b|[\"'*&?|\\]"
)


class AssignedField(NamedTuple):
    """The value that a constructor gives to one field."""

    hash: str
    reads: list[str]
    text: str


def assigned_fields(parsed: Parsed, name: str) -> dict[str, AssignedField]:
    """Return the fields that a constructor sets, or the `init` blocks of a Kotlin class.

    A parameter's default counts as part of the value. Each entry of a JavaScript object is listed too, under a
    name such as `options.timeout`.
    """
    values: dict[str, list[Node]] = {}
    parameters: set[str] = set()
    syntax = parsed.language.syntax
    for definition in (occurrence.definition for occurrence in parsed.occurrences[name]):
        defaults = {_parameter_name(node): _default(node) for node in _parameters(definition)}
        parameters.update(defaults)
        for field, value in _assignments(definition, parsed.language.implicit_members):
            entries = {f"{field}.{key}": nodes for key, nodes in nodes_by_key(value).items()}
            for path, nodes in {field: [value], **entries}.items():
                used = (defaults.get(word) for node in nodes for word in re.findall(r"\w+", text(node)))
                values.setdefault(path, []).extend([*nodes, *filter(None, used)])
    fields = {}
    for field, nodes in values.items():
        scans = [scan([node], syntax) for node in nodes]
        reads = {use for each in scans for use in each.reads if use.partition(".")[0] not in parameters}
        joint_hash = digest(" ".join(each.hash for each in scans))
        fields[field] = AssignedField(joint_hash, sorted(reads), " ".join(map(text, nodes))[:300])
    return fields


def instance_variables(parsed: Parsed, name: str) -> list[str]:
    """Return the `@name`s in a Ruby method, which are not among the names that its hashes list."""
    nodes = (node for occurrence in parsed.occurrences[name] for node in occurrence.definition.nodes)
    return sorted({text(found) for node in nodes for found in descendants(node, ["instance_variable"])})


def parameter_uses(parsed: Parsed, name: str) -> dict[str, str]:
    """Map each `client.send` in a function to `Client.send`, where `client` is a parameter of that type."""
    uses = {}
    for definition in (occurrence.definition for occurrence in parsed.occurrences[name]):
        types = dict(filter(None, map(_name_and_type, _parameters(definition))))
        if not types or not definition.body:
            continue
        # Without the header, the scan does not take the parameters for locals.
        scanned = scan([definition.body], parsed.language.syntax, receiver=definition.receiver)
        for use in (*scanned.reads, *scanned.calls):
            variable, *members = use.lstrip("$").split(".")
            if members and variable in types:
                uses[f"{variable}.{members[0]}"] = f"{types[variable]}.{members[0]}"
    return uses


def _parameters(definition: Definition) -> Iterator[Node]:
    end = definition.body.start_byte if definition.body else definition.nodes[-1].end_byte
    for node in definition.nodes:
        yield from descendants(node, _PARAMETERS, before=end)


def _parameter_name(node: Node) -> str:
    spelled = field_text(node, "declarator") or field_text(node, "name") or text(node)
    words = re.findall(r"\w+", re.split("[:=]", spelled)[0])
    return words[-1] if words else ""


def _default(parameter: Node) -> Node | None:
    has_default = parameter.type == "keyword_parameter" or any(
        part.type == "=" for part in parameter.children
    )
    parts = operands(parameter)
    return parts[-1] if has_default and len(parts) > 1 else None


def _name_and_type(parameter: Node) -> tuple[str, str] | None:
    annotated = _NAME_AND_TYPE.search(text(parameter).partition("=")[0])
    name = annotated[1] if annotated else _parameter_name(parameter)
    annotation = annotated[2] if annotated else field_text(parameter, "type")
    type = re.match(r"\s*(\w+(?:(?:\.|::)\w+)*)(?!\w|\[\])", _AROUND_A_TYPE.sub(" ", annotation))
    return (name, type[1].replace("::", ".")) if type else None


def _assignments(definition: Definition, implicit_members: bool) -> Iterator[tuple[str, Node]]:
    blocks = [definition.nodes[-1]]
    if definition.kind == "class":
        blocks = children(definition.body, "anonymous_initializer")
    for node in (each for block in blocks for each in descendants(block, _ASSIGNMENTS | _INITIALIZERS)):
        parts = operands(node)
        if len(parts) < 2 or (node.type == "assignment" and parts[-1] == node.child_by_field_name("type")):
            continue
        target = text(parts[0])
        own = _OWN_FIELD.fullmatch(target)
        if own:
            yield own[1], parts[-1]
        elif target.isidentifier() and (implicit_members or node.type in _INITIALIZERS):
            yield target, parts[-1]
