"""Decides which branches of a command count.

In a typed command all of them do, since any may be taken. The one exception is a test for a file that exists,
as in `[ -f .env ] || cp .env.example .env`. A project's script serves many purposes, so there a branch that
depends on a variable counts only if its test is known to pass.
"""

import os
import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from tree_sitter import Node

from moorline.shell.commands import is_known, locate
from moorline.shell.expansion import Expander
from moorline.shell.parser import text_of
from moorline.shell.scope import Scope

_FILE_TEST = re.compile(
    r"(?P<outer_not>!\s+)?(?:\[\[?|test)\s+(?P<inner_not>!\s+)?-[ef]\s+"
    r"[\"']?(?P<path>[\w./-]+)[\"']?(?:\s+\]\]?)?"
)


class Outcomes(NamedTuple):
    """Says which branches of a condition to follow: the one for success, the one for failure, or both."""

    success: bool
    failure: bool


BOTH = Outcomes(success=True, failure=True)
_NEITHER = Outcomes(success=False, failure=False)


def outcomes_of(condition: Node, scope: Scope, expander: Expander, *, disk_is_current: bool) -> Outcomes:
    """Return the branches that may run. Pass `disk_is_current=False` once a file may have been removed."""
    text = text_of(condition)
    file_test = _FILE_TEST.fullmatch(text)
    if file_test and disk_is_current and os.path.isfile(locate(file_test["path"], scope.cwd)):
        return _known(passes=bool(file_test["outer_not"]) == bool(file_test["inner_not"]))
    if not scope.in_script_file or "$" not in text or not text.startswith(("[", "test ")):
        return BOTH
    expression = (
        condition.named_children[0] if condition.type == "test_command" and condition.named_children else None
    )
    if expression is None or expression.type not in ("binary_expression", "unary_expression"):
        return _NEITHER
    operator = expression.child_by_field_name("operator")
    values = [expander.one_word(child) for child in expression.named_children if child != operator]
    if not all(map(is_known, values)):
        return _NEITHER
    if text_of(operator) in ("=", "==", "!=") and len(values) == 2:
        return _known(passes=(values[0] == values[1]) != (text_of(operator) == "!="))
    if text_of(operator) in ("-z", "-n") and len(values) == 1:
        return _known(passes=bool(values[0]) == (text_of(operator) == "-n"))
    return _NEITHER


def chosen_case_items(case: Node, expander: Expander) -> list[Node]:
    """Return the statements of the item that a `case` in a project's script is known to choose."""
    subject = expander.one_word(case.child_by_field_name("value"))
    items = [child for child in case.named_children if child.type == "case_item"]
    for item in items if is_known(subject) else ():
        patterns = item.children_by_field_name("value")
        if any(fnmatchcase(subject, text_of(pattern).strip("'\"")) for pattern in patterns):
            return [child for child in item.named_children if child not in patterns]
    return []


def _known(*, passes: bool) -> Outcomes:
    return Outcomes(success=passes, failure=not passes)
