"""Decides whether a change to something that a symbol rests on indirectly touches what a text says."""

import re
from collections.abc import Iterable

from moorline.code.claims.constants import is_setting, words_of_constant
from moorline.code.claims.words import ClaimText, words_in, words_of
from moorline.code.indirect import CONSTANT, ENUM, FIELD, IndirectUse
from moorline.code.names import Target
from moorline.code.values import ClaimComparison

# A text that counts an enum's members, or speaks of all of them, is false once there is another.
_ABOUT_ALL_MEMBERS = re.compile(r"(?i)\b(?:all|every|each|either|both|one of|two|three|four|five|six|\d+)\b")
_CONSTRUCTION = re.compile(r"=\s*(?:new\s+)?(?:\w+\.)*[A-Z][a-z]\w*\(")


def compare_indirect(
    changed: Iterable[IndirectUse], text: str, name: str, involved: set[str] | None
) -> ClaimComparison:
    """Return the worst of the changes. `involved` has the names in the described code, or is None if all counts."""
    comparisons = [_compare(use, text, ClaimText(text, name), involved) for use in changed]
    order = ("changed", "suspect", "same")
    return min(comparisons, key=lambda each: order.index(each.state), default=ClaimComparison("same"))


def _compare(use: IndirectUse, text: str, claim: ClaimText, involved: set[str] | None) -> ClaimComparison:
    own_names = {target.name.rpartition(".")[2] for target in use.targets}
    if use.mark == ENUM:
        listed = [name for name in own_names if words_in(name) and words_in(name) <= claim.words]
        is_complete = claim.is_absolute or claim.denied_words or _ABOUT_ALL_MEMBERS.search(text)
        return ClaimComparison(
            "changed" if is_complete or len(listed) > 1 else "suspect", "has other members now"
        )
    spelled = use.name.lstrip(".")
    if involved is not None and not involved.issuperset(re.findall(r"\w+", spelled)):
        return ClaimComparison("same")
    if not use.targets:
        return ClaimComparison(
            "changed" if use.mark == CONSTANT else "suspect", f"uses `{spelled}`, which is gone"
        )
    if use.mark == CONSTANT:
        constant = use.targets[0]
        is_value = is_setting(constant.name.rpartition(".")[2], words_of_constant(constant), claim.words)
        is_extended = spelled.rpartition(".")[2] in claim.names_to_extend
        if is_extended or (use.is_called and involved is not None and not is_value):
            return ClaimComparison("suspect", f"uses `{spelled}`, which changed")
        if _is_object_built_from_others(use.targets):
            # A shared object is built from many things, and most code that uses it depends on few of them.
            names = [spelled.partition(".")[2], *(target.name for target in use.targets[1:])]
            if involved is None and not words_of(names) & claim.words:
                return ClaimComparison("suspect", f"uses `{spelled}`, which is now built from other values")
        return ClaimComparison("changed", f"reads `{spelled}`, whose value changed")
    if use.mark == FIELD:
        # Any method may set a field again, so only a text that speaks of this one is taken to be about its start.
        own_words = words_of([spelled.rpartition(".")[2], use.text])
        # Of an object that is passed around whole, it is not known which entries matter.
        is_spoken_of = not use.is_object and own_words & (claim.words - claim.subject_words)
        detail = f"reads `{spelled}`, which `{use.targets[0].name}` now sets differently"
        return ClaimComparison("changed" if is_spoken_of else "suspect", detail)
    return ClaimComparison("suspect", f"uses `{use.targets[0].name}`, which changed")


def _is_object_built_from_others(constants: list[Target]) -> bool:
    """Return True if the first constant is made by a constructor, and the others go into it."""
    file, name = constants[0]
    return len(constants) > 1 and _CONSTRUCTION.search(file.symbols[name].signature) is not None
