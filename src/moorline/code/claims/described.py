"""Finds the statements that a text describes, and hashes each in the ways that tell kinds of change apart."""

import re
from collections import Counter
from functools import cached_property
from itertools import pairwise

from moorline.code.claims import node_types
from moorline.code.claims.body import Body
from moorline.code.claims.facts import short_hash
from moorline.code.claims.statements import PARAMETER, is_structure
from moorline.code.claims.words import ClaimText, words_in, words_of
from moorline.code.tokens import CLOSE

# A statement is described if it matches the text nearly as well as the best one does, and related at half of that.
_DESCRIBED_SHARE, _RELATED_SHARE = 0.75, 0.5
_MIN_RELATED_SCORE = 0.5
_MIN_SCORE_IN_PASSING = 1.5
# A word that n statements have counts for 1 / n ** _RARITY_POWER in each.
_RARITY_POWER = 1.5
# A word of the symbol's own name mostly says which symbol is meant, not which part of it.
_SUBJECT_WORD_WEIGHT = 0.3
# A statement of this many tokens or fewer does one thing, so every name in it matters.
_SHORT_STATEMENT = 6

_VARIABLE, _CLOSE = "\x03", CLOSE.decode()
_PUNCTUATION = frozenset([".", ",", ";", "(", ")", "{", "}", "[", "]", ":", "::", "$"])
_OPERATOR = re.compile(
    r"(?!(?:=|&|\?|=>|->)$)[-+*/%<>=!&|^~?]{1,3}|not|and|or|is|in|instanceof|-(?:eq|ne|[lg][te])"
)
_VALUE_OR_CONTROL = re.compile(
    r"(?i)\d.*|true|false|none|null|nil|undefined|return|raise|throw|await|break|continue|if|while"
)
_TEXT_NODE = re.compile("\x01.*(?:string|regex)")
_CALL_NODE = re.compile(
    r"\x01(?:\w*call(?:_expression)?|\w*invocation\w*|new_expression|object_creation_expression)"
)


class DescribedBody:
    """A function's statements as one text sees them."""

    def __init__(self, body: Body, claim: ClaimText, *, in_passing: bool = False) -> None:
        """If the text names the function only `in_passing`, one word in common does not describe a statement."""
        self._in_passing = in_passing
        self.body = body
        self.claim = claim
        # The header has none: it is always taken to be described.
        self.shared_words = [self._words(at) & claim.words if at else frozenset() for at in body.positions]

    def _words(self, position: int) -> frozenset[str]:
        in_constants = (constant.words for constant in self.body.constants(position))
        return words_of(self.body.names[position]).union(*in_constants)

    @cached_property
    def scores(self) -> list[float]:
        """Score each statement against the text. A word counts for less the more statements have it."""
        shared_names = [names & self.claim.code_names for names in self.body.names]
        shared_names[0] = set()
        with_word = Counter(word for words in self.shared_words for word in words)
        with_name = Counter(name for names in shared_names for name in names)
        return [
            sum(self._weight(word) / with_word[word] ** _RARITY_POWER for word in sorted(words))
            + sum(1 / with_name[name] for name in sorted(names))
            for words, names in zip(self.shared_words, shared_names, strict=True)
        ]

    def _weight(self, word: str) -> float:
        return _SUBJECT_WORD_WEIGHT if word in self.claim.subject_words else 1

    def matching(self, share_of_best: float) -> set[int]:
        if all(word.isdigit() for word in self.words_present) and not self.names_present:
            return set()  # A number alone is as likely to be there by chance.
        best = max(self.scores)
        if self._in_passing and best < _MIN_SCORE_IN_PASSING:
            return set()
        least = share_of_best * best
        return {position for position, score in enumerate(self.scores) if score and score >= least}

    @cached_property
    def best_matches(self) -> set[int]:
        return self.matching(_DESCRIBED_SHARE)

    @cached_property
    def described(self) -> set[int]:
        """Return the statements that match the text best, with the conditions under which they run."""
        conditions = {outer for position in self.best_matches for outer in self.body.conditions(position)}
        return (self.best_matches | conditions) - {0}

    @cached_property
    def supporting(self) -> set[int]:
        """Return the statements that give a best match its values, that it leads to, or that return its result."""
        body = self.body
        found: set[int] = set()
        for position in self.best_matches:
            found.update(at for at in body.sources(position) if body.statements[at].role != PARAMETER)
            found.update(body.outcomes(position), body.returns_of(position))
        return found - self.described

    @cached_property
    def related(self) -> set[int]:
        """Return the statements that match the text less well, and those that give any match its values."""
        found = {at for at in self.matching(_RELATED_SHARE) if self.scores[at] >= _MIN_RELATED_SCORE}
        sources = {source for position in found | self.best_matches for source in self.body.sources(position)}
        return (found | sources) - self.described - self.supporting - {0}

    @cached_property
    def guards(self) -> set[int]:
        """Return the ways out before a described statement, and their conditions."""
        ways_out = {way_out for position in self.best_matches for way_out in self.body.exits_before(position)}
        conditions = {self.body.statements[way_out].parent for way_out in ways_out}
        return (ways_out | conditions) - self.described - self.supporting - self.related - {0}

    @cached_property
    def words_present(self) -> frozenset[str]:
        return frozenset[str]().union(*self.shared_words)

    @cached_property
    def names_present(self) -> frozenset[str]:
        annotations = (statement.annotations for statement in self.body.statements)
        return self.claim.code_names & set[str]().union(*self.body.names, *annotations)

    @cached_property
    def hashes(self) -> list[str]:
        """Return the hash of each statement, without the annotations and names of variables that the text has
        no word on.
        """
        return [short_hash([*self._tokens(at), *self._hidden_values(at)]) for at in self.body.positions]

    def _tokens(self, position: int) -> list[str]:
        """Return a statement's tokens, so that renaming a variable or giving a literal a name changes nothing."""
        statement = self.body.statements[position]
        literals = self.body.literals(position)
        # Callers know a parameter by its name, so a text that has a word of it may depend on that name.
        keeps_names = statement.role == PARAMETER and self.shared_words[position]
        parts = [[token] for token in statement.tokens]
        for at in statement.variables:
            name = statement.tokens[at]
            if name in self.body.variable_names:
                parts[at] = [name if keeps_names or name in self.claim.code_names else _VARIABLE]
            elif name in literals:
                parts[at] = literals[name]
        return [token for part in parts for token in part]

    def _leaves(self, position: int) -> list[str]:
        return [
            token for token in self._tokens(position) if not is_structure(token) and token not in _PUNCTUATION
        ]

    def _hidden_values(self, position: int) -> list[str]:
        """Return the values of a statement's constants, and its annotations if the text is about them."""
        spelled_out = self.body.literals(position).keys() - self.body.variable_names
        values = [each.value_hash for each in self.body.constants(position) if each.name not in spelled_out]
        annotations = self.body.statements[position].annotations
        is_named = self.claim.type_names.intersection(annotations)
        return [*values, *annotations] if self._is_about_types or is_named else values

    @cached_property
    def _is_about_types(self) -> bool:
        """Some code has annotations of its own, and a text about it means those."""
        word = words_in("annotation")
        return self.claim.is_about_types or (word <= self.claim.words and not word <= self.words_present)

    def shape_hash(self, position: int) -> str:
        """Hash a statement's syntax tree without its leaves, which an edit in place keeps."""
        tokens = self._tokens(position)
        return short_hash(_without_operator(token) if is_structure(token) else "" for token in tokens)

    def values_hash(self, position: int) -> str:
        """Hash what an edit in place must keep. In a long statement that leaves out qualifiers and inner calls."""
        leaves = self._leaves(position)
        if len(leaves) <= _SHORT_STATEMENT:
            return self.hashes[position]
        tokens = self._tokens(position)
        strings = [token for before, token in pairwise(tokens) if _TEXT_NODE.match(before)]
        literals = [token for token in leaves if not token.isidentifier()]
        operands = [pair for pair in pairwise(leaves) if any(map(_OPERATOR.fullmatch, pair))]
        return short_hash(
            [self.meaning_hash(position), *strings, *literals, *operands, *self._main_calls(tokens)]
        )

    def _main_calls(self, tokens: list[str]) -> list[str]:
        """Return the names that a statement calls. Inside arguments, only those with the text's words count."""
        names = []
        open_nodes: list[bool] = []  # For each node that is open, whether it is a list of arguments.
        last_leaf = ""
        for token in tokens:
            if not is_structure(token):
                last_leaf = token
            elif token == _CLOSE:
                del open_nodes[-1:]
            else:
                is_arguments = token[1:] in node_types.ARGUMENT_LISTS
                if is_arguments and (not any(open_nodes) or words_in(last_leaf) & self.claim.words):
                    names.append(last_leaf)
                open_nodes.append(is_arguments)
        return names

    def logic_hash(self, position: int) -> str:
        """Hash what any refactoring must keep: operators, numbers, constants, and words such as `return`."""
        kept = [
            token
            for token in self._tokens(position)
            if _OPERATOR.fullmatch(token.lstrip("\x01")) or _VALUE_OR_CONTROL.fullmatch(token)
        ]
        return short_hash([*kept, *self._hidden_values(position)])

    def meaning_hash(self, position: int) -> str:
        """Hash what a described statement must keep: its logic, how many calls it makes, and the text's words."""
        calls = sum(1 for token in self._tokens(position) if _CALL_NODE.fullmatch(token))
        return short_hash([self.logic_hash(position), calls, *sorted(self.shared_words[position])])

    def place_hash(self, position: int) -> str:
        """Hash how deep a statement is nested, and on which side of each `if`."""
        path = (self.body.statements[at] for at in (position, *self.body.ancestors(position)))
        return short_hash((statement.role, statement.in_else) for statement in path)

    def variable_names_hash(self, position: int) -> str:
        return short_hash(self.body.variables(position))

    def variable_origins_hash(self, position: int) -> str:
        """Hash where each of a statement's variables is declared. A rename keeps this, and a swap does not."""
        return short_hash(self._origins.get(name, name) for name in self.body.variables(position))

    @cached_property
    def _origins(self) -> dict[str, str]:
        origins: dict[str, str] = {}
        count_so_far: Counter[str] = Counter()
        for position, hashed in enumerate(self.hashes):
            for name in self.body.variables(position):
                if name not in origins:
                    count_so_far[hashed] += 1
                    origins[name] = f"{hashed}{count_so_far[hashed]}"
        return origins


def _without_operator(token: str) -> str:
    """JavaScript's `&&` and `||` are nodes of their own, which have one shape."""
    return "\x01" if _OPERATOR.fullmatch(token[1:]) else token
