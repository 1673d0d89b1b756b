"""The node types that statements are made of, in every grammar. No two grammars use one name in clashing ways."""

from moorline.code.tokens import kinds

# Their named children are statements, and they leave no token of their own.
BLOCKS = kinds("""block statement_block compound_statement statement_list statements body_statement block_body
    constructor_body then do do_block do_group switch_body switch_block match_block indented_block""")

# Branches that run only if the branches before them did not.
ALTERNATIVES = kinds("elif_clause else_clause else_if_clause elsif else")

# These are statements wherever they stand, as is every node whose type ends in `_statement`. The entries of a
# literal count too, so that a claim about one option does not depend on the options beside it.
STATEMENTS = ALTERNATIVES | kinds("""except_clause finally_clause catch_clause catch_block finally_block rescue
    ensure case_clause switch_case switch_default expression_case type_case default_case communication_case
    match_arm when when_entry switch_entry switch_section switch_block_statement_group switch_rule case_item
    pair keyed_element field_initializer arrow_expression_clause""")

# Shell has no node for a branch's body, so its commands are direct children of these.
SHELL_BRANCHES = kinds("if_statement elif_clause else_clause case_item")
SHELL_COMMANDS = kinds("command variable_assignment declaration_command list pipeline")

COLLECTIONS = kinds("list tuple dictionary array object hash array_expression tuple_expression")
ARGUMENT_LISTS = kinds("argument_list arguments value_arguments")
PARAMETER_LISTS = kinds("parameters formal_parameters parameter_list method_parameters")

# `return` leaves the nearest of these.
FUNCTION_BODIES = kinds("""function_definition function_declaration function_expression function_item lambda
    arrow_function generator_function generator_function_declaration method_definition func_literal
    closure_expression lambda_expression anonymous_function local_function_statement""")

# `break` and `continue` leave the nearest of these.
LOOPS = kinds("""for_statement for_in_statement while_statement do_statement foreach_statement for_range_loop
    enhanced_for_statement c_style_for_statement for_expression while_expression loop_expression do_while_statement
    repeat_while_statement do_while_expression for while until do_block""")
# `break` leaves these too.
SWITCHES = kinds("""switch_statement switch_expression expression_switch_statement type_switch_statement
    select_statement""")

# These say what type or visibility something has, and do nothing when the code runs.
ANNOTATIONS = kinds("""type_annotation type_arguments type_parameters type_parameter type_parameter_list
    type_predicate_annotation asserts_annotation mutable_specifier where_clause visibility_modifier
    accessibility_modifier throws""")
_RESULT = ("return_type", "result", "returns", "type")
# By node type, the fields that are annotations. The declared type of a local in C, Go or Java is not one: it
# decides how the value is converted.
ANNOTATED_FIELDS = {
    **dict.fromkeys(
        kinds("""typed_parameter typed_default_parameter assignment let_declaration parameter formal_parameter
            simple_parameter parameter_declaration
            variadic_parameter_declaration optional_parameter_declaration"""),
        ("type",),
    ),
    **dict.fromkeys(FUNCTION_BODIES | {"method_declaration"}, _RESULT),
}
# Kotlin and Swift give annotations no field. In these nodes, each child whose type ends in `_type` is one.
ANNOTATED_BY_CHILD = kinds("parameter function_declaration variable_declaration")
# These come and go with an annotation, or with the word that declares a local, so they leave no token of their own.
WRAPPERS = kinds("""typed_parameter typed_default_parameter default_parameter generic_type variable_declaration
    lexical_declaration""")
# These count as their first child alone: `x as T`, `x satisfies T` and `x!` in TypeScript.
ASSERTIONS = kinds("as_expression satisfies_expression non_null_expression")

NAMES = kinds("""identifier simple_identifier variable_name name shorthand_property_identifier
    shorthand_property_identifier_pattern implicit_parameter""")
# The first name in one of these is a label, not a variable.
LABELLED = kinds("keyword_argument keyword_pattern value_argument_label keyed_element")
