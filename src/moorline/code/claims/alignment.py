"""Finds what became of each recorded statement: it is unchanged, was edited, moved into a helper, or is gone."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from moorline.code.claims.described import DescribedBody
from moorline.code.claims.function_facts import RecordedFunction, hashed_leaves
from moorline.code.claims.leaves import CALL, DETAIL, NAME, STRUCTURE, VARIABLE, Leaf
from moorline.code.claims.statements import PARAMETER

# Given a name that the function calls, this yields the repository's functions of that name.
Helpers = Callable[[str], Iterable[DescribedBody]]

# A new statement is an edit of an old one if at least this share of their leaves is the same.
_MIN_SIMILARITY = 0.5


class Counterpart(NamedTuple):
    """One of today's statements. If it is in a helper, `position` is that of the call."""

    position: int
    hash: str
    leaves: Sequence[Leaf]
    is_in_helper: bool = False


class Assignment(NamedTuple):
    variable: Leaf
    value: Sequence[Leaf]


def as_assignment(leaves: Sequence[Leaf]) -> Assignment | None:
    """Split leaves at their first variable, if at most a type stands before it. An `=` leaves no leaf."""
    for at, leaf in enumerate(leaves):
        if leaf.kind == VARIABLE:
            return Assignment(leaf, leaves[at + 1 :])
        if leaf.kind not in (NAME, DETAIL):
            break
    return None


def spelling(leaves: Iterable[Leaf]) -> list[str]:
    """Return what leaves are compared by. All variables look alike, since any may have been renamed."""
    return ["" if leaf.kind == VARIABLE else leaf.text for leaf in leaves]


def _similarity(old: list[str], spellings: list[list[str]]) -> float:
    """Compare an old statement with the closest spelling of a new one."""
    return max(_share_in_common(old, new) for new in spellings)


def _share_in_common(old: list[str], new: list[str]) -> float:
    shares_more_than_variables = any(set(old) & set(new))
    return SequenceMatcher(a=old, b=new, autojunk=False).ratio() if shares_more_than_variables else 0


class Alignment:
    """Old statements are referred to by their index in the record, and today's by their position."""

    def __init__(self, recorded: RecordedFunction, function: DescribedBody, helpers: Helpers) -> None:
        self._recorded = recorded
        self._old = recorded.statements
        self._function = function
        self.counterparts: dict[int, Counterpart] = {}
        # For an old statement that is not there unchanged, the positions of those that stand in its place.
        self.replacements: dict[int, range] = {}
        self._pair_in_order()
        paired = {each.position for each in self.counterparts.values()}
        self._free = [self._statement(at) for at in function.body.positions[1:] if at not in paired]
        self._pair_equal()
        self.changed = [each.position for each in self._free]
        self.helper_words: set[str] = set()
        if any(self._old[index].relevance for index in self.missing):
            self._free += list(self._statements_of_new_helpers(helpers))
        # How many of the changed statements have each leaf.
        self.changed_spellings = Counter(text for each in self._free for text in set(spelling(each.leaves)))
        self._pair_equal()
        self._pair_similar()
        self._pair_by_place()
        self.added = [each.position for each in self._free if not each.is_in_helper]
        for index, counterpart in self.counterparts.items():
            if counterpart.hash != self._old[index].hash and not counterpart.is_in_helper:
                self.counterparts[index] = counterpart._replace(
                    leaves=list(self._with_new_locals(counterpart, self.added))
                )

    @property
    def missing(self) -> list[int]:
        return [index for index in self.replacements if index not in self.counterparts]

    def is_replaced(self, index: int) -> bool:
        """Return True if a new statement stands where this missing one was."""
        return any(at in self.added and not self._function.is_ignored(at) for at in self.replacements[index])

    def new_local(self, position: int) -> Assignment | None:
        """Take today's statement apart if it assigns a variable that the function did not have."""
        assigns = self._function.body.assigned[position]
        found = as_assignment(hashed_leaves(self._function, position)) if assigns else None
        return found if found and found.variable.text not in self._recorded.variables else None

    def _statement(self, position: int) -> Counterpart:
        return Counterpart(position, self._function.hashes[position], hashed_leaves(self._function, position))

    def _pair(self, index: int, counterpart: Counterpart) -> None:
        self.counterparts[index] = counterpart
        self._free.remove(counterpart)

    def _pair_in_order(self) -> None:
        """Pair the statements that are unchanged and in the same order. The two headers always pair."""
        matcher = SequenceMatcher(
            a=[each.hash for each in self._old[1:]], b=self._function.hashes[1:], autojunk=False
        )
        self.counterparts[0] = self._statement(0)
        for operation, old_start, old_end, start, end in matcher.get_opcodes():
            indexes, positions = range(old_start + 1, old_end + 1), range(start + 1, end + 1)
            if operation == "equal":
                self.counterparts.update(zip(indexes, map(self._statement, positions), strict=True))
            else:
                self.replacements.update(dict.fromkeys(indexes, positions))

    def _pair_equal(self) -> None:
        for index in self.missing:
            equal = [each for each in self._free if each.hash == self._old[index].hash]
            if equal:
                self._pair(index, min(equal, key=lambda each: self._distance(index, each)))

    def _pair_similar(self) -> None:
        old = {index: spelling(self._old[index].leaves) for index in self.missing if self._old[index].leaves}
        new = [(each, self._spellings(each)) for each in self._free] if old else []
        candidates = [
            (-_similarity(before, spellings), self._distance(index, each), index, each)
            for index, before in old.items()
            for each, spellings in new
        ]
        for negative_similarity, _, index, counterpart in sorted(candidates):
            is_open = index not in self.counterparts and counterpart in self._free
            if is_open and -negative_similarity >= _MIN_SIMILARITY:
                self._pair(index, counterpart)

    def _pair_by_place(self) -> None:
        """Pair the statements of a stretch in which as many are missing as are new, however much they differ."""
        missing = self.missing
        for place in {(self.replacements[index].start, self.replacements[index].stop) for index in missing}:
            indexes = [index for index in missing if self.replacements[index] == range(*place)]
            new = [each for each in self._free if each.position in range(*place) and not each.is_in_helper]
            new = [each for each in new if not self._function.is_ignored(each.position)]
            if len(indexes) == len(new):
                for index, counterpart in zip(indexes, new, strict=True):
                    self._pair(index, counterpart)

    def _spellings(self, candidate: Counterpart) -> list[list[str]]:
        """Spell a candidate both as it is written and with its new locals put back."""
        spellings = [spelling(candidate.leaves)]
        if not candidate.is_in_helper:
            spellings.append(spelling(self._with_new_locals(candidate, self.changed)))
        return spellings

    def _distance(self, index: int, candidate: Counterpart) -> int:
        return abs(candidate.position - self.replacements[index].start)

    def _statements_of_new_helpers(self, helpers: Helpers) -> Iterator[Counterpart]:
        """Yield the statements of the functions that changed code calls, unless the described code called them too."""
        seen = {leaf.text for statement in self._old for leaf in statement.leaves}
        for caller in self._free:
            plain = (leaf for leaf in self._function.leaves[caller.position] if leaf.kind != STRUCTURE)
            for leaf, hashed in zip(plain, caller.leaves, strict=True):
                if leaf.kind in (CALL, DETAIL) and hashed.text not in seen:
                    seen.add(hashed.text)
                    for helper in helpers(leaf.text):
                        yield from self._statements_of(helper, caller.position)

    def _statements_of(self, helper: DescribedBody, called_at: int) -> Iterator[Counterpart]:
        self.helper_words |= helper.words_present
        for position in helper.body.positions[1:]:
            if helper.body.statements[position].role != PARAMETER:
                yield Counterpart(
                    called_at, helper.hashes[position], hashed_leaves(helper, position), is_in_helper=True
                )

    def with_inlined_locals(self, old: Sequence[Leaf]) -> list[Leaf]:
        """Return old leaves with each vanished local's value in its place, which repeats inlining a variable."""
        remaining = {
            leaf for at in self._function.body.positions for leaf in hashed_leaves(self._function, at)
        }
        values = {}
        for index in self.missing:
            assignment = as_assignment(self._old[index].leaves)
            if assignment and assignment.variable not in remaining:
                values[assignment.variable] = assignment.value
        return [part for leaf in old for part in values.get(leaf) or [leaf]]

    def _with_new_locals(self, counterpart: Counterpart, new_positions: list[int]) -> Iterator[Leaf]:
        """Yield a statement's leaves with each new local's value in its place, which undoes extracting a variable."""
        body = self._function.body
        values = {}
        for position in new_positions:
            is_earlier = position < counterpart.position and body.statements[position].role != PARAMETER
            if is_earlier and (assignment := self.new_local(position)):
                values[assignment.variable] = assignment.value
        for leaf in counterpart.leaves:
            yield from values.get(leaf) or [leaf]
