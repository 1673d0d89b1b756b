"""Compares a function with what was recorded about it, and finds the first change that can touch the claim."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache
from typing import NamedTuple

from moorline.code.claims.described import DescribedBody
from moorline.code.claims.function_facts import RecordedFunction, RecordedStatement, record_statement

# A function is rewritten if more than this share of its old and new statements have no counterpart.
_REWRITTEN_SHARE = 0.5
# A text is only loosely tied to a function that has less than this share of its words.
_MIN_FOUND_SHARE = 0.25


class RelevantChange(NamedTuple):
    """`{}` in `wording` stands for the statement at `position` in today's function."""

    wording: str
    position: int


class FunctionChange:
    """Old statements are referred to by their index in the record, and today's by their position."""

    def __init__(self, recorded: RecordedFunction, function: DescribedBody) -> None:
        self._recorded = recorded
        self._old = recorded.statements
        self._function = function
        self._now = cache(lambda position: record_statement(function, position))
        self._counterparts: dict[int, int] = {}
        # For an old statement that is not there unchanged, the new ones that stand in its place.
        self._replacements: dict[int, range] = {}
        self._align()

    def _align(self) -> None:
        old_hashes = [statement.hash for statement in self._old]
        matcher = SequenceMatcher(a=old_hashes, b=self._function.hashes, autojunk=False)
        for operation, old_start, old_end, start, end in matcher.get_opcodes():
            if operation == "equal":
                self._counterparts.update(zip(range(old_start, old_end), range(start, end), strict=True))
            else:
                self._replacements.update(dict.fromkeys(range(old_start, old_end), range(start, end)))
        self.changed = [at for at in self._function.body.positions if at not in self._counterparts.values()]
        self.added = list(self.changed)
        unpaired = sorted(self._replacements)
        for index in unpaired:  # Statements that moved.
            self._pair(index, "hash")
        for index in unpaired:  # Statements that were refactored.
            self._pair(index, "meaning" if self._old[index].is_described else "logic")

    def _pair(self, index: int, field: str) -> None:
        """Pair an old statement with the nearest new one that agrees with it in this field of the record."""
        wanted = getattr(self._old[index], field)
        if not wanted or index in self._counterparts:
            return
        replacements = self._replacements[index]
        # Many statements have the same logic, so that counts only among those in the old one's place.
        candidates = [at for at in self.added if field != "logic" or at in replacements]
        for position in sorted(candidates, key=lambda at: abs(at - replacements.start)):
            if getattr(self._now(position), field) == wanted:
                self._counterparts[index] = position
                self.added.remove(position)
                return

    def first_relevant(self) -> RelevantChange | None:
        return next(self._relevant(), None)

    def _relevant(self) -> Iterator[RelevantChange]:
        if self._old[0].hash != self._function.hashes[0]:
            yield RelevantChange("changed its header to {}", 0)
        for index, statement in enumerate(self._old):
            if statement.matters:
                yield from self._changes_to(index, statement)
        for index, statement in enumerate(self._old):
            if statement.is_described:
                yield from self._changes_around(statement, index, self._counterparts[index])
        yield from self._changes_of_words()
        yield from self._exceptions()
        yield from self._possible_fixes()
        yield from self._unexplained_removals()
        unpaired = len(self.added) + len(self._old) - len(self._counterparts)
        if unpaired > _REWRITTEN_SHARE * (len(self._old) + len(self._function.hashes)):
            yield RelevantChange("was rewritten", self.changed[0] if self.changed else 0)

    def _changes_to(self, index: int, old: RecordedStatement) -> Iterator[RelevantChange]:
        """Check a described or related statement itself."""
        position = self._counterparts.get(index)
        if position is not None and self._now(position).hash == old.hash:
            if self._uses_other_variables(old, position):
                yield RelevantChange("uses another variable in {}", position)
            return
        replacements = self._replacements[index]
        free = [at for at in replacements if at == position or at in self.added]
        same_shape = [at for at in free if self._now(at).shape == old.shape]
        if same_shape and not any(self._keeps_values(old, at) for at in same_shape):
            yield RelevantChange("changed {}", same_shape[0])
        elif position is None and not replacements and not old.is_guard:
            yield RelevantChange("lost a statement after {}", max(replacements.start - 1, 0))
        elif position is None and old.logic:
            yield RelevantChange("changed {}", max(replacements, key=self._function.scores.__getitem__))
        elif position is not None and old.exits_before is not None and self._function.claim.is_absolute:
            yield RelevantChange("changed {}", position)

    def _keeps_values(self, old: RecordedStatement, position: int) -> bool:
        return self._now(position).values == old.values and not self._uses_other_variables(old, position)

    def _uses_other_variables(self, old: RecordedStatement, position: int) -> bool:
        """Return True if other variables are used now. One that kept its name or its declaration is the same."""
        now = self._now(position)
        is_kept = now.variable_names == old.variable_names or now.variable_origins == old.variable_origins
        return not is_kept and not old.is_guard

    def _changes_around(self, old: RecordedStatement, index: int, position: int) -> Iterator[RelevantChange]:
        """Check when a described statement runs, and with what values."""
        now, body = self._now(position), self._function.body
        if now.place != old.place:
            yield RelevantChange("runs {} under other conditions", position)
        if old.exits_before is None or old.assignments_around is None:
            return
        pairs = self._counterparts.items()
        if any((other < index) != (at < position) for other, at in pairs):
            yield RelevantChange("runs {} in another order", position)
        exits = body.exits_before(position)
        if len(exits) > old.exits_before:
            yield RelevantChange("has a new way out, {}", self._first_new(exits))
        assignments = body.assignments_around(position)
        if len(assignments) > old.assignments_around:
            yield RelevantChange("has a new assignment, {}", self._first_new(assignments))

    def _exceptions(self) -> Iterator[RelevantChange]:
        """Check for a new branch, or new code with the text's words, if the text allows no exception."""
        function = self._function
        if function.claim.is_absolute and len(function.hashes) > len(self._old):
            for position in self.added:
                if function.body.children(position) or function.shared_words[position]:
                    yield RelevantChange("gained {}, and the memory allows no exception", position)

    def _possible_fixes(self) -> Iterator[RelevantChange]:
        """Check for any statement that came or went, if the text reports a fault."""
        if not self._function.claim.reports_fault:
            return
        for position in self.added:
            yield RelevantChange("gained {}, which may fix the fault that the memory reports", position)
        for position in self._removed_after():
            yield RelevantChange(
                "lost a statement after {}, which may fix the fault that the memory reports", position
            )

    def _unexplained_removals(self) -> Iterator[RelevantChange]:
        """Check for code that was only deleted, which a text with few words in the function may have meant."""
        words = self._function.claim.words - self._function.claim.subject_words
        if not self.changed and len(words & self._recorded.words) < _MIN_FOUND_SHARE * len(words):
            for position in self._removed_after():
                yield RelevantChange("lost a statement after {}", position)

    def _removed_after(self) -> Iterator[int]:
        """Yield the position that precedes each old statement which has no counterpart."""
        for index, replacements in self._replacements.items():
            if index not in self._counterparts:
                yield max(replacements.start - 1, 0)

    def _first_new(self, positions: list[int]) -> int:
        return next((position for position in positions if position in self.added), positions[0])

    def _changes_of_words(self) -> Iterator[RelevantChange]:
        """Check for a name that the text gives and that left, and for a word that it denies and that arrived."""
        function = self._function
        for name in sorted(self._recorded.names - function.names_present):
            yield RelevantChange(f"no longer uses `{name}`", self.changed[0] if self.changed else 0)
        arrived = (function.words_present - self._recorded.words) & function.claim.denied_words
        arrived_names = (function.names_present - self._recorded.names) & function.claim.denied_names
        for position in self.changed:
            if arrived & function.shared_words[position] or arrived_names & function.body.names[position]:
                yield RelevantChange("gained {}, which the memory may rule out", position)
