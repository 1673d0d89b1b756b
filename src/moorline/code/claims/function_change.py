"""Compares a function with what was recorded about it, and finds the first change that can touch the claim."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from itertools import chain, filterfalse
from typing import NamedTuple

from moorline.code.claims.alignment import Alignment, Counterpart, Helpers, as_assignment, spelling
from moorline.code.claims.described import DescribedBody
from moorline.code.claims.function_facts import (
    BEST,
    CONDITION,
    GUARD,
    MENTIONED,
    RELEVANCES,
    UNRELATED,
    RecordedFunction,
    RecordedStatement,
    Surroundings,
    count_alternatives,
    hashed_leaf,
    hashed_leaves,
    record_function,
    surroundings_of,
)
from moorline.code.claims.leaves import VALUE, Leaf
from moorline.code.claims.statement_change import changes_behaviour, uses_another_variable
from moorline.code.claims.statements import PARAMETER

# A function is rewritten if more than this share of its old statements are gone.
_REWRITTEN_SHARE = 0.7
# A text is only loosely tied to a function that has less than this share of its words.
_MIN_FOUND_SHARE = 0.25
# A word that this many statements have is the function's topic, so one more use of it is no news.
_COMMON_WORD_STATEMENTS = 3


class RelevantChange(NamedTuple):
    """`{}` in `wording` stands for the statement at `position` in today's function."""

    wording: str
    position: int


class FunctionChange:
    """Old statements are referred to by their index in the record, and today's by their position."""

    def __init__(self, recorded: RecordedFunction, function: DescribedBody, helpers: Helpers) -> None:
        self._before = recorded
        self._old = recorded.statements
        self._now = record_function(function)
        self._function = function
        self._claim = function.claim
        self._alignment = Alignment(recorded, function, helpers)
        self._added = [position for position in self._alignment.added if not function.is_ignored(position)]

    @property
    def _has_one_edit(self) -> bool:
        return len(self._alignment.changed) == 1 and not self._alignment.missing and not self._added

    def first_relevant(self) -> RelevantChange | None:
        return next(self._relevant(), None)

    def first_to_best_matches(self) -> RelevantChange | None:
        """Look only at the statements that match the text best, which is enough for a function named in passing."""
        return next(chain(self._changed_statements([BEST]), self._lost_words()), None)

    def _relevant(self) -> Iterator[RelevantChange]:
        counterparts = self._alignment.counterparts
        if self._old[0].hash != counterparts[0].hash:
            yield RelevantChange("changed its header to {}", 0)
        yield from self._changed_statements(RELEVANCES)
        for index, statement in enumerate(self._old):
            if statement.surroundings and index in counterparts:
                yield from self._changes_around(statement.surroundings, counterparts[index].position)
                yield from self._changes_of_order(index)
                yield from self._repetitions(statement)
        yield from self._lost_words()
        yield from self._denied_words()
        yield from self._exceptions()
        yield from self._possible_fixes()
        yield from self._unexplained_removals()
        if len(self._alignment.missing) > _REWRITTEN_SHARE * len(self._old):
            yield RelevantChange("was rewritten", self._first_changed())

    def _changed_statements(self, relevances: Container[str]) -> Iterator[RelevantChange]:
        counterparts = self._alignment.counterparts
        for index, statement in enumerate(self._old):
            if statement.relevance not in relevances or self._is_too_remote(index):
                continue
            if index in counterparts:
                yield from self._edits(statement, counterparts[index])
            else:
                yield from self._removal(index, statement)

    def _is_too_remote(self, index: int) -> bool:
        """Return True if a statement is tied to the text so loosely that this kind of change to it does not count."""
        old, alignment = self._old[index], self._alignment
        now = alignment.counterparts.get(index)
        if old.relevance == MENTIONED:
            # Among other edits it is mostly swept along by a refactoring. Alone, it is the point of the change.
            stands_alone = self._has_one_edit if now else not alignment.changed
            return not old.leaves or not stands_alone
        if old.relevance == GUARD and old.leaves and now and now.position not in self._function.mentioned:
            # The exit is the same one, with another limit or marker.
            return _without_values(old.leaves) == _without_values(now.leaves)
        return False

    def _edits(self, old: RecordedStatement, now: Counterpart) -> Iterator[RelevantChange]:
        """Check a statement that bears on the text, and that is still there in some form."""
        if old.hash != now.hash and (self._must_not_change(old) or self._is_relevant_edit(old, now)):
            yield RelevantChange(self._wording_of_edit(old, now), now.position)
        elif (
            old.relevance == GUARD
            and old.leaves
            and count_alternatives(now.leaves) > count_alternatives(old.leaves)
        ):
            yield RelevantChange("has a new way out, {}", now.position)
        is_parameter = self._function.body.statements[now.position].role == PARAMETER
        # A parameter that comes or goes shifts the others, and they would seem to have changed places.
        is_shifted = is_parameter and self._now.size.parameters != self._before.size.parameters
        can_swap = old.relevance != GUARD and not is_shifted and not now.is_in_helper
        if can_swap and uses_another_variable(old.leaves, now.leaves, self._before.variables):
            yield RelevantChange("uses another variable in {}", now.position)

    def _wording_of_edit(self, old: RecordedStatement, now: Counterpart) -> str:
        """A statement that is written as before can still differ, in a declaration or a constant that it uses."""
        is_written_alike = [leaf.text for leaf in old.leaves] == [leaf.text for leaf in now.leaves]
        if is_written_alike and spelling(now.leaves).count("") < spelling(old.leaves).count(""):
            return "no longer declares a variable of {}"
        new_leaves = set(now.leaves) - set(old.leaves)
        for constant in self._function.body.constants(now.position):
            if new_leaves == {hashed_leaf(Leaf(VALUE, constant.value_hash))}:
                return f"has another `{constant.name}` in {{}}"
        return "changed {}"

    def _must_not_change(self, old: RecordedStatement) -> bool:
        """Return True if any change counts: the text rules something out, or the leaves were not stored."""
        return not old.leaves or (old.relevance == BEST and self._claim.rules_something_out)

    def _is_relevant_edit(self, old: RecordedStatement, now: Counterpart) -> bool:
        before = spelling(old.leaves)
        if now.is_in_helper:
            assignment = as_assignment(old.leaves)
            if assignment and spelling(assignment.value) == spelling(now.leaves[1:]):
                return False  # The helper returns what was assigned here.
        elif before == spelling(hashed_leaves(self._function, now.position)):
            return True  # The same leaves are grouped differently, as in `a * (b + c)`.
        inlined = self._alignment.with_inlined_locals(old.leaves)
        if inlined != list(old.leaves) and spelling(inlined) == spelling(now.leaves):
            return False
        others = (self._old[index] for index in self._alignment.replacements if self._old[index] is not old)
        known = {text for statement in others for text in spelling(statement.leaves)}
        own = set(spelling(now.leaves if now.is_in_helper else hashed_leaves(self._function, now.position)))
        kept = self._alignment.changed_spellings - Counter(own)
        return changes_behaviour(old, now.leaves, kept, known, is_only_edit=self._has_one_edit)

    def _removal(self, index: int, old: RecordedStatement) -> Iterator[RelevantChange]:
        """Check a statement that bears on the text and has no counterpart. It may have been merged into another."""
        alignment = self._alignment
        place = alignment.replacements[index]
        assignment = as_assignment(old.leaves)
        moved = spelling(assignment.value if assignment and assignment.value else old.leaves)
        is_merged = bool(moved) and all(alignment.changed_spellings[text] for text in moved if text)
        if not alignment.is_replaced(index):
            if not is_merged and old.relevance != GUARD:
                yield RelevantChange("lost a statement after {}", self._before_gap(index))
        elif self._must_not_change(old):
            yield RelevantChange("changed {}", self._closest(place))

    def _changes_around(self, before: Surroundings, position: int) -> Iterator[RelevantChange]:
        """Check when a best match runs, and with what values."""
        now, body = surroundings_of(self._function, position), self._function.body
        # Less nesting is mostly a refactoring, unless the statement only moved out of its block.
        is_only_moved = not self._alignment.changed and not self._alignment.missing
        is_comparable = now.depth == before.depth or is_only_moved
        if now.depth > before.depth or (
            is_comparable and (now.depth, now.sides) != (before.depth, before.sides)
        ):
            yield RelevantChange("runs {} under other conditions", position)
        if now.exits_before > before.exits_before:
            exits = body.exits_before(position)
            yield RelevantChange(
                "has a new way out, {}", next((at for at in exits if at in self._added), exits[0])
            )
        if now.assignments_around > before.assignments_around:
            for other in body.assignments_around(position):
                if other in self._alignment.changed and not self._alignment.new_local(other):
                    yield RelevantChange("has a new assignment, {}", other)

    def _changes_of_order(self, index: int) -> Iterator[RelevantChange]:
        """Check for an unchanged statement that is now on the other side of a best match."""
        counterparts = self._alignment.counterparts
        position = counterparts[index].position
        is_any_move_relevant = self._claim.is_about_order or not self._alignment.changed
        for other, now in counterparts.items():
            old = self._old[other]
            has_crossed = now.position != position and (other < index) != (now.position < position)
            is_relevant = is_any_move_relevant or old.relevance not in (
                UNRELATED,
                CONDITION,
                GUARD,
                MENTIONED,
            )
            if has_crossed and is_relevant and now.hash == old.hash and not now.is_in_helper:
                yield RelevantChange("runs {} in another order", position)

    def _repetitions(self, old: RecordedStatement) -> Iterator[RelevantChange]:
        """Check for a copy of a best match in the same block."""
        statements, hashes = self._function.body.statements, self._function.hashes
        blocks = Counter(statements[at].parent for at, hashed in enumerate(hashes) if hashed == old.hash)
        for position in self._added:
            if hashes[position] == old.hash and blocks[statements[position].parent] > 1:
                yield RelevantChange("runs {} once more", position)

    def _lost_words(self) -> Iterator[RelevantChange]:
        """Check for a name or a key word of the text that has left the function."""
        before, now = self._before, self._now
        retyped = {name for name, count in before.type_counts.items() if now.type_counts[name] < count}
        for name in sorted(before.names - now.names | retyped):
            yield RelevantChange(f"no longer uses `{name}`", self._first_changed())
        changed = self._alignment.changed
        lost = before.key_words - self._function.words_present - self._alignment.helper_words
        if lost and (changed or self._alignment.missing):
            yield RelevantChange(
                "changed {}" if changed else "lost a statement after {}", self._first_changed()
            )

    def _denied_words(self) -> Iterator[RelevantChange]:
        """Check for new code with words of something that the text rules out."""
        claim, before, body = self._claim, self._before, self._function.body
        more = {
            word
            for word, count in self._now.word_counts.items()
            if before.word_counts[word] < min(count, _COMMON_WORD_STATEMENTS)
        }
        arrived = {word for word in more if not before.word_counts[word]}
        absent = claim.words if claim.is_absolute else claim.absent_words
        ruled_out = (more & absent | arrived & claim.denied_words) - claim.subject_words
        names = (self._now.names - before.names) & claim.denied_names
        for position in filterfalse(body.is_implied_return, (*self._added, *self._alignment.changed)):
            if ruled_out & self._function.shared_words[position] or names & body.names[position]:
                yield RelevantChange("gained {}, which the memory may rule out", position)

    def _exceptions(self) -> Iterator[RelevantChange]:
        """Check for more code, if the text allows no exception, and for other parameters or cases, if it lists them."""
        before, now = self._before.size, self._now.size
        if self._claim.is_about_parameters and now.parameters != before.parameters:
            yield RelevantChange("has other parameters, {}", 0)
        if self._claim.is_about_cases and now.cases > before.cases:
            cases = filter(self._function.body.is_case, self._alignment.changed)
            yield RelevantChange("has another case, {}", self._closest(cases))
        extracted = list(filter(self._is_extracted_variable, self._added))
        if self._claim.is_absolute and now.statements - len(extracted) > before.statements:
            gained = (position for position in self._added if position not in extracted)
            yield RelevantChange("gained {}, and the memory allows no exception", self._closest(gained))

    def _is_extracted_variable(self, position: int) -> bool:
        """Return True if a statement only gives a new name to a value, for a later one to use."""
        body = self._function.body
        if body.statements[position].role == PARAMETER or not self._alignment.new_local(position):
            return False
        return any(position in body.sources(later) for later in body.positions[position + 1 :])

    def _possible_fixes(self) -> Iterator[RelevantChange]:
        """Check for any statement that came or went, if the text reports a fault."""
        if not self._claim.reports_fault:
            return
        for position in self._added:
            yield RelevantChange("gained {}, which may fix the fault that the memory reports", position)
        for position in self._removed_after():
            yield RelevantChange(
                "lost a statement after {}, which may fix the fault that the memory reports", position
            )

    def _unexplained_removals(self) -> Iterator[RelevantChange]:
        """Check for code that was only deleted, which a text with few words in the function may have meant."""
        words = self._claim.words - self._claim.subject_words
        found = [word for word in words if self._before.word_counts[word]]
        has_shrunk = not self._alignment.changed and self._now.size.statements < self._before.size.statements
        if has_shrunk and len(found) < _MIN_FOUND_SHARE * len(words):
            for index in self._alignment.missing:
                if not self._was_early_exit(index):
                    yield RelevantChange("lost a statement after {}", self._before_gap(index))

    def _was_early_exit(self, index: int) -> bool:
        """Return True for a missing condition of an early exit, and for the statement that it led to."""
        missing = self._alignment.missing
        return any(at in missing and self._old[at].relevance == GUARD for at in (index, index - 1))

    def _removed_after(self) -> list[int]:
        """Return the position that precedes each old statement which has no counterpart."""
        return list(map(self._before_gap, self._alignment.missing))

    def _before_gap(self, index: int) -> int:
        """Return the position that precedes a missing statement. The header stands for its parameters."""
        position = self._alignment.replacements[index].start - 1
        return 0 if self._function.body.statements[position].role == PARAMETER else position

    def _first_changed(self) -> int:
        changed = self._alignment.changed
        return self._closest(changed) if changed else next(iter(self._removed_after()), 0)

    def _closest(self, positions: Iterable[int]) -> int:
        """Return the position that matches the text best, or the header's if there is none."""
        return max(positions, key=self._function.scores.__getitem__, default=0)


def _without_values(leaves: Iterable[Leaf]) -> list[str]:
    return spelling(leaf for leaf in leaves if leaf.kind != VALUE)
