"""Decides whether an edit to one statement can change what it does, or only how it is written."""

from collections.abc import Collection, Container, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from moorline.code.claims.alignment import spelling
from moorline.code.claims.function_facts import (
    BEST,
    CONDITION,
    GUARD,
    MENTIONED,
    RELATED,
    SUPPORTING,
    RecordedStatement,
)
from moorline.code.claims.leaves import CALL, DETAIL, KEYWORD, NAME, OPERATOR, VALUE, VARIABLE, Leaf

# A statement of this many leaves or fewer does one thing, so even a detail in it matters.
_SHORT_STATEMENT = 6


class _Counted(NamedTuple):
    """The kinds of leaf whose change counts in a statement."""

    in_one_edit: Collection[str] = ()  # When leaves are added or dropped at a single place.
    # When the statement changes in several places:
    added_in_a_refactoring: Collection[str] = ()
    replaced_in_a_refactoring: Collection[str] = ()


_COUNTED = {
    BEST: _Counted((OPERATOR, VALUE, CALL, KEYWORD), (OPERATOR,), (OPERATOR, VALUE, CALL)),
    CONDITION: _Counted((OPERATOR, VALUE, CALL), (OPERATOR,), (OPERATOR, VALUE)),
    SUPPORTING: _Counted((OPERATOR, VALUE, KEYWORD)),
    RELATED: _Counted(),
    GUARD: _Counted(),
    MENTIONED: _Counted(),
}


class _Edit(NamedTuple):
    old: Sequence[Leaf]
    new: Sequence[Leaf]

    @property
    def is_substitution(self) -> bool:
        return len(self.old) == len(self.new)


def changes_behaviour(
    old: RecordedStatement,
    new: Sequence[Leaf],
    kept: Container[str],
    known: Container[str],
    *,
    is_only_edit: bool,
) -> bool:
    """Compare a statement with its edited counterpart.

    A leaf that is `kept` in some other changed statement was only moved there, and one that is `known` from another
    old statement was moved here.
    """
    edits = _edits(old.leaves, new)
    if not edits:
        return False
    if sorted(spelling(old.leaves)) == sorted(spelling(new)):
        return True  # The same leaves stand in another order.
    substituted = [leaf for edit in edits if edit.is_substitution for leaf in (*edit.old, *edit.new)]
    is_short = len(old.leaves) <= _SHORT_STATEMENT
    if all(edit.is_substitution for edit in edits):
        return is_short or any(leaf.kind != DETAIL for leaf in substituted)
    # An edit that is the function's only change was made for its effect, so a loose tie to the text is enough.
    counted = _COUNTED[
        SUPPORTING if is_only_edit and old.relevance in (RELATED, MENTIONED) else old.relevance
    ]
    if _has(substituted, *counted.replaced_in_a_refactoring):
        return True
    others = [edit for edit in edits if not edit.is_substitution]
    dropped = [leaf for edit in others for leaf in edit.old if leaf.text not in kept]
    added = [leaf for edit in others for leaf in edit.new if leaf.text not in known]
    if len(edits) == 1:
        if all(leaf.kind == OPERATOR for leaf in (*edits[0].old, *edits[0].new)):
            return True  # A `not` or a minus sign came or went.
        if old.relevance in (BEST, CONDITION) and [leaf.kind for leaf in (*dropped, *added)] == [NAME]:
            return True  # A list, an `except` or a `case` gained or lost an item.
        if old.relevance == BEST and is_short:
            # To pass one more variable along is the usual way to thread a new parameter through.
            return bool(dropped) or any(leaf.kind != VARIABLE for leaf in added)
        return _has(dropped + added, *counted.in_one_edit)
    if old.relevance in (BEST, CONDITION) and not any(edit.new for edit in edits) and _has(dropped, OPERATOR):
        return True  # An operand went with its operator, as when `a && b` becomes `b`.
    if old.relevance == BEST and not any(edit.old for edit in edits) and _has(added, CALL):
        return True  # A value was wrapped in a call, as when `total` becomes `round(total, 2)`.
    if old.relevance == BEST and _has(dropped, OPERATOR) and _has(added, CALL):
        return True  # A call took an operator's place, as when `a + b` becomes `max(a, b)`.
    return _has(added, *counted.added_in_a_refactoring)


def uses_another_variable(old: Sequence[Leaf], new: Sequence[Leaf], old_variables: Container[str]) -> bool:
    """Return True if a variable gave way to another that the function already had. A new name is only a rename."""
    return len(old) == len(new) and any(
        before.kind == now.kind == VARIABLE and before != now and now.text in old_variables
        for before, now in zip(old, new, strict=True)
    )


def _has(leaves: Sequence[Leaf], *kinds: str) -> bool:
    return any(leaf.kind in kinds for leaf in leaves)


def _edits(old: Sequence[Leaf], new: Sequence[Leaf]) -> list[_Edit]:
    matcher = SequenceMatcher(a=spelling(old), b=spelling(new), autojunk=False)
    return [
        _Edit(old[old_start:old_end], new[start:end])
        for operation, old_start, old_end, start, end in matcher.get_opcodes()
        if operation != "equal"
    ]
