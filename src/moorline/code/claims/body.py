"""The structure of a function's statements: what each one is nested in, reads and assigns."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from moorline.code.claims.statements import ALTERNATIVE, PARAMETER, STATEMENT, CodeStatement, is_structure

_CONDITION_WORDS = {"if", "elif", "elsif", "elseif", "unless", "guard"}
_LOGGING = re.compile(r"(?i)_?(?:log(?:ger|ging)?|console|warnings|debugf?|tracef?|tracing|deprecate)")
# With one of these, `log` or `warnings` is a collection and no logger.
_ADDS_AN_ITEM = {"append", "extend", "push", "add", "insert", "<<"}
_CASE_STARTS = {"case", "when", "elif", "elsif", "match_arm", "when_entry", "switch_label"}
_CLAUSE_WORDS = {"elif", "elsif", "elseif", "else", "except", "catch", "rescue", "finally"}
_LOOP_WORDS = {"for", "foreach", "while", "loop"}
_ASSIGNMENT = re.compile(r"(?:[-+*/%|&^.]|<<|>>|\|\||&&|\?\?|//|\*\*)?=|\+\+|--")


class ConstantRead(NamedTuple):
    name: str  # As the function spells it, without its qualifier.
    value_hash: str
    words: frozenset[str]
    literal: list[str]  # The tokens of its value, if that is one string, number or boolean.
    entry: str = ""  # The `timeout` of `settings.timeout`, if only that entry of an object is read.


class Body:
    """Statements are referred to by their position. Position 0 is the function's header."""

    def __init__(self, statements: list[CodeStatement], constants: Sequence[ConstantRead]) -> None:
        self.statements = statements
        self.positions = range(len(statements))
        self._constants = constants
        words = [[token for token in each.tokens if not is_structure(token)] for each in statements]
        self._plain_tokens = [[token for token in tokens if token != "$"] for tokens in words]
        # Some grammars keep a string's quotes in its token. Without them, a text can name the string in backticks.
        self.names = [
            {token.strip('"') for token in (*tokens, *each.mentions)}
            for tokens, each in zip(words, statements, strict=True)
        ]
        declared = {name for each in statements for name in each.declares}
        self.parameter_names = [
            name for each in statements if each.role == PARAMETER for name in _parameters(each)
        ]
        global_names = set[str]().union(*(names for names in self.names if names & {"global", "nonlocal"}))
        self.variable_names = declared.union(self.parameter_names) - global_names

    def names_and_literals(self, position: int) -> set[str]:
        """Return a statement's names, and the strings that it uses through a named constant."""
        return self.names[position].union(
            token.strip('"') for each in self.literals(position).values() for token in each
        )

    def variables(self, position: int) -> list[str]:
        """Return the locals and parameters that a statement names, in order."""
        return [name for name in _variables(self.statements[position]) if name in self.variable_names]

    def constants(self, position: int) -> list[ConstantRead]:
        """Return the constants that a statement reads. The header answers for those that none is seen to read."""
        names = self.names[position]
        if position == 0:
            seen = set[str]().union(*self.names, *(each.annotations for each in self.statements))
            names = (names - self._names_of_owner) | ({each.name for each in self._constants} - seen)
        return [
            constant
            for constant in self._constants
            if constant.name in names and (position == 0 or not constant.entry or constant.entry in names)
        ]

    def literals(self, position: int) -> dict[str, list[str]]:
        """Map the name of each constant that a statement uses in place of a literal to that literal's tokens."""
        constants = self.constants(position)
        names = [constant.name for constant in constants]
        unqualified = _variables(self.statements[position])
        return {
            constant.name: constant.literal
            for constant in constants
            if constant.literal and constant.name in unqualified and names.count(constant.name) == 1
        }

    @cached_property
    def _names_of_owner(self) -> set[str]:
        """Return the names before the `=` of `app.render = function () {}`, which are assigned to and not read."""
        header = self.statements[0].tokens
        is_assigned = any("assignment" in token for token in header if is_structure(token))
        return (
            set(header[: len(header) - header[::-1].index("=")]) if is_assigned and "=" in header else set()
        )

    def logs(self, position: int) -> bool:
        """Return True for a statement such as `log.info("started")`."""
        statement = self.statements[position]
        first, *rest = [
            token for token in self._plain_tokens[position] if token not in ("self", "this", ".")
        ] or [""]
        is_call = statement.role == STATEMENT and not statement.exits and rest[:1] not in (["="], [":"])
        is_logger = (
            _LOGGING.fullmatch(first) is not None and bool(rest) and rest[0].lower() not in _ADDS_AN_ITEM
        )
        return is_call and is_logger

    def does_nothing(self, position: int) -> bool:
        """Return True for `x = x`, which is what is left of `x = cast(T, x)`, and for `var x`, `;` and `pass`."""
        match self._plain_tokens[position]:
            case [";"] | ["pass"]:
                return True
            case [name] | [name, ";"]:
                return name in self.statements[position].declares
            case [target, "=", value]:
                return target == value and self.statements[position].role == STATEMENT
        return False

    def is_implied_return(self, position: int) -> bool:
        """Return True for a `return` or `return None` at the very end, where the function would return anyway."""
        statement = self.statements[position]
        is_last = position == self.positions[-1] and statement.parent == 0
        return is_last and self._plain_tokens[position] in (["return"], ["return", ";"], ["return", "None"])

    def is_condition(self, position: int) -> bool:
        return bool(self.names[position] & _CONDITION_WORDS)

    def is_case(self, position: int) -> bool:
        """Return True for an arm of a `switch` or `match`, or an `elif`."""
        first_tokens = self.statements[position].tokens[:2]
        return position > 0 and any(token.lstrip("\x01") in _CASE_STARTS for token in first_tokens)

    def children(self, position: int) -> list[int]:
        return [other for other in self.positions[1:] if self.statements[other].parent == position]

    def ancestors(self, position: int) -> Iterator[int]:
        while position:
            position = self.statements[position].parent
            yield position

    def conditions(self, position: int) -> Iterator[int]:
        """Yield the statements that a statement is nested in, and the earlier branches of each `else`."""
        for current in (position, *self.ancestors(position)):
            statement = self.statements[current]
            yield statement.parent
            if statement.role == ALTERNATIVE:
                siblings = self.children(statement.parent)
                yield from (at for at in siblings if at < current and self.statements[at].role == ALTERNATIVE)

    def outcomes(self, position: int) -> list[int]:
        """Return what a statement leads to: the one statement under it, or else a condition's ways out."""
        is_condition = self.is_condition(position)
        inside = [inner for inner in self.children(position) if self.statements[inner].role != ALTERNATIVE]
        return [
            inner for inner in inside if len(inside) == 1 or (is_condition and self.statements[inner].exits)
        ]

    def returns_of(self, position: int) -> list[int]:
        """Return the later statements that return a variable which this statement assigns.

        In Rust and Ruby, the last statement is the result without a `return`.
        """
        if self.statements[position].role == PARAMETER:
            return []
        last = self.children(0)[-1]
        is_expression = not any(
            is_structure(token) and "statement" in token for token in self.statements[last].tokens
        )
        result = last if is_expression else None
        return [
            later
            for later in self.positions[position + 1 :]
            if ("return" in self.names[later] or later == result)
            and self.assigned[position] & self.names[later]
        ]

    def exits_before(self, position: int) -> list[int]:
        """Return the statements that can keep this one from running. In a loop, a later `break` is one too."""
        enclosing = set(self.ancestors(position))
        loops = {at for at in (position, *enclosing) if at and self.names[at] & _LOOP_WORDS}
        breaks = [
            later
            for later in self.positions[position + 1 :]
            if "break" in self.names[later] and loops.intersection(self.statements[later].exits)
        ]
        earlier_exits = (
            self._end_of_leaving_branch(earlier, enclosing)
            for earlier in range(1, position)
            if enclosing.intersection(self.statements[earlier].exits)
            and not self._are_in_different_branches(earlier, position)
        )
        return breaks + list(dict.fromkeys(earlier_exits))

    def _end_of_leaving_branch(self, way_out: int, enclosing: set[int]) -> int:
        """A branch that always leaves the function is one way out, however many it holds. Its end stands for it."""
        found = way_out
        for inner in (way_out, *self.ancestors(way_out)):
            statement = self.statements[inner]
            if statement.parent in enclosing:
                break
            if statement.role != ALTERNATIVE and self.is_condition(statement.parent):
                end = self._ends_of_branches(statement.parent).get(statement.in_else, way_out)
                found = end if self._always_leaves(end) else found
        return found

    def _ends_of_branches(self, position: int) -> dict[bool, int]:
        """Return the last statement directly under this one, before its `else` and after. Clauses do not count."""
        inside = (at for at in self.children(position) if self._first_word(at) not in _CLAUSE_WORDS)
        return {self.statements[at].in_else: at for at in inside}

    def _always_leaves(self, position: int) -> bool:
        """Return True for a plain `return` or `raise`, and for an `if` or `try` whose every branch ends in one."""
        word = self._first_word(position)
        if word in ("return", "raise", "throw"):
            return not self.statements[position].tokens[0].endswith("_modifier")  # Ruby's `return if done`.
        ends = self._ends_of_branches(position)
        clauses = {at: self._first_word(at) for at in self.children(position)}
        has_else = True in ends or "else" in clauses.values()
        if not ends or not (word in ("try", *_CLAUSE_WORDS) or (word == "if" and has_else)):
            return False
        branches = (at for at, first in clauses.items() if first in _CLAUSE_WORDS and first != "finally")
        return all(map(self._always_leaves, (*ends.values(), *branches)))

    def _first_word(self, position: int) -> str:
        return next(iter(self._plain_tokens[position]), "")

    def _are_in_different_branches(self, earlier: int, later: int) -> bool:
        """Return True if one statement is under an `if` or a `case`, and the other under its `else` or a later case."""
        by_parent = {self.statements[at].parent: at for at in (earlier, *self.ancestors(earlier)) if at}
        for at in (later, *self.ancestors(later)):
            statement = self.statements[at]
            if statement.parent in by_parent:
                other_position = by_parent[statement.parent]
                other = self.statements[other_position]
                is_case = self.is_case(at) and self.is_case(other_position)
                is_else = statement.role == ALTERNATIVE or (statement.in_else and not other.in_else)
                return other is not statement and (is_case or is_else)
        return False

    @cached_property
    def assigned(self) -> list[set[str]]:
        """Return the variables that each statement gives a value."""
        return [self._assigned_by(position) & self.variable_names for position in self.positions]

    def _assigned_by(self, position: int) -> set[str]:
        statement = self.statements[position]
        if statement.role == PARAMETER:
            return set(_parameters(statement))
        match self._plain_tokens[position]:
            case [name, operator, *_] if _ASSIGNMENT.fullmatch(operator):
                return {name, *statement.declares}
        return set(statement.declares)

    def sources(self, position: int) -> Iterator[int]:
        """Yield the earlier statements whose value of a variable this one may read."""
        enclosing = set(self.ancestors(position))
        for name in dict.fromkeys(self.variables(position)):
            for earlier in reversed(range(1, position)):
                if name in self.assigned[earlier]:
                    if not self.does_nothing(earlier):
                        yield earlier
                    always_runs = earlier in enclosing or self.statements[earlier].parent in enclosing
                    if always_runs and self._plain_tokens[earlier][1:2] not in (
                        ["+="],
                        ["-="],
                        ["++"],
                        ["--"],
                    ):
                        break  # It always runs first, so it replaces any value before it.

    def assignments_around(self, position: int) -> list[int]:
        """Return the statements that assign what this one reads, before it, or what it assigns, after it."""
        read, field = set(self.variables(position)), self._assigned_field(position)
        return [
            other
            for other in self.positions[1:]
            if other != position
            and self.statements[other].role != PARAMETER
            and not self.does_nothing(other)
            and (
                self.assigned[other] & (read if other < position else self.assigned[position])
                or (other > position and field and field == self._assigned_field(other))
            )
        ]

    def _assigned_field(self, position: int) -> list[str]:
        """Return the owner and the name for a statement such as `self.limit = 3`, and otherwise neither."""
        match self._plain_tokens[position]:
            case [owner, "." | "->", name, operator, *_] if _ASSIGNMENT.fullmatch(operator):
                return [owner, name]
        return []


def _parameters(statement: CodeStatement) -> list[str]:
    """Return the names that a parameter declares: two in Go's `a, b int`, and not the `b` of `a=b`."""
    names = _variables(statement)
    return names[:1] if "=" in statement.tokens else names


def _variables(statement: CodeStatement) -> list[str]:
    return [statement.tokens[at] for at in statement.variables]
