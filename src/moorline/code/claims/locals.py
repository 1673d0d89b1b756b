"""Finds the local variables that a node declares, in every grammar. To rename one of these changes no claim."""

import re
from collections.abc import Iterator

from moorline.code.claims import node_types
from moorline.code.nodes import Node, operands, raw, text
from moorline.code.tokens import kinds

# By node type, the fields whose names it declares.
_DECLARING_FIELDS = {
    **dict.fromkeys(
        kinds("""assignment operator_assignment for_statement for_in_clause for_in_statement short_var_declaration
            range_clause receive_statement assignment_pattern"""),
        ("left", "item", "variable"),
    ),
    **dict.fromkeys(
        kinds("""named_expression variable_declarator var_spec const_spec enhanced_for_statement property_declaration
            catch_formal_parameter catch_declaration resource instanceof_expression declaration_pattern
            declaration_expression"""),
        ("name",),
    ),
    **dict.fromkeys(
        kinds("""let_declaration let_condition for_expression for val_definition var_definition field_pattern
            case_clause case_class_pattern"""),
        ("pattern",),
    ),
    **dict.fromkeys(kinds("init_declarator declaration for_range_loop array_declarator"), ("declarator",)),
    **dict.fromkeys(kinds("if_statement guard_statement while_statement pattern"), ("bound_identifier",)),
    **dict.fromkeys(kinds("as_pattern type_switch_statement"), ("alias",)),
    "pair_pattern": ("value",),
    "catch_clause": ("parameter", "name"),
    # The parameters of a nested function:
    "arrow_function": ("parameter",),
    "lambda_expression": ("parameters",),
    **dict.fromkeys(
        kinds("""parameter_declaration formal_parameter default_parameter typed_default_parameter required_parameter
            optional_parameter parameter simple_parameter lambda_parameter"""),
        ("name", "pattern", "declarator"),
    ),
}
# These have no field for what they declare. It is their first named child, or all of them.
_DECLARING_FIRST = kinds("variable_declaration typed_parameter enumerator match_pattern catch_block")
_DECLARING_ALL = node_types.PARAMETER_LISTS | kinds("""closure_parameters block_parameters lambda_parameters
    rest_pattern exception_variable structured_binding_declarator parenthesized_variable_designation""")
# Nodes that hold declared names, as in `a, [b, c] = ...`. Any other, such as `a.b` or `a[i]`, declares nothing.
# Nor does JavaScript's `{a}`, since to rename that `a` would read another property.
_PATTERNS = kinds("""pattern pattern_list tuple_pattern list_pattern list_splat_pattern array_pattern rest_pattern
    expression_list as_pattern_target left_assignment_list mut_pattern ref_pattern reference_pattern
    tuple_struct_pattern pointer_declarator reference_declarator variable_name inferred_parameters list_literal pair""")
# In these, a name with a capital is a constant to compare with.
_MATCHING = kinds("let_condition match_pattern field_pattern case_clause case_class_pattern enumerator")


def declared_names(node: Node) -> Iterator[str]:
    targets = _targets(node)
    # `Some` in `Some(x)` is never a variable.
    no_variable = "[A-Z]" if node.type in _MATCHING else "[A-Z][a-z]"
    while targets:
        target = targets.pop()
        if target.type in node_types.NAMES and not target.child_count:
            if not re.match(no_variable, text(target)):
                yield text(target)
        elif target.type in _PATTERNS:
            targets += operands(target)


def _targets(node: Node) -> list[Node]:
    """Return the children that hold the names which a node declares."""
    kind = node.type
    if kind in _DECLARING_FIRST:
        return operands(node)[:1]
    if kind in _DECLARING_ALL:
        return operands(node)
    if kind == "foreach_statement":  # The variable follows its type in C#, and the collection in PHP.
        return operands(node)[1:2]
    if kind == "assignment_expression":  # Only in PHP does an assignment declare a variable.
        return [part for part in operands(node)[:1] if part.type in ("variable_name", "list_literal")]
    if kind == "declaration_command" and raw(node).startswith(b"local"):
        return [part.child_by_field_name("name") or part for part in operands(node)]
    if kind in ("case_pattern", "keyword_pattern"):  # Python captures `a`, and compares with `a.b`.
        dotted = (operands(part) for part in operands(node) if part.type == "dotted_name")
        return [names[0] for names in dotted if len(names) == 1]
    return [part for field in _DECLARING_FIELDS.get(kind, ()) for part in node.children_by_field_name(field)]
