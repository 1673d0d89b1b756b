"""Finds the statements of a function that a text describes."""

from collections import Counter
from functools import cached_property

from moorline.code.claims.body import Body
from moorline.code.claims.facts import short_hash
from moorline.code.claims.leaves import (
    KEYWORD,
    OPERATOR,
    STRUCTURE,
    VALUE,
    VARIABLE,
    Leaf,
    LeafReader,
    plain_name,
)
from moorline.code.claims.statements import PARAMETER
from moorline.code.claims.words import ClaimText, words_in, words_of

# A statement is described if it matches the text nearly as well as the best one does, and related at half of that.
_DESCRIBED_SHARE, _RELATED_SHARE = 0.75, 0.5
_MIN_RELATED_SCORE = 0.5
_MIN_MENTIONED_SCORE = 0.3  # A word that two statements have is enough.
_MIN_SCORE_IN_PASSING = 1.5
# A word that n statements have counts for 1 / n ** _RARITY_POWER in each.
_RARITY_POWER = 1.5
# A word of the symbol's own name mostly says which symbol is meant, not which part of it.
_SUBJECT_WORD_WEIGHT = 0.3
# In a header, these say who can reach a function and how, and not what it does.
_ACCESS_WORDS = ("public", "protected", "private", "final", "static", "module", "exports", "prototype")
# Nearly every text says what something returns, so that alone mentions no statement.
_RETURN_WORDS = words_in("return")
# This is the same as `return` alone.
_RETURN_NONE = [Leaf(KEYWORD, "return"), Leaf(VALUE, "None")]


class DescribedBody:
    """A function's statements as one text sees them."""

    def __init__(
        self, body: Body, claim: ClaimText, *, in_passing: bool = False, may_be_type: bool = False
    ) -> None:
        """If the text names the function only `in_passing`, one word in common does not describe a statement."""
        self._in_passing = in_passing
        self._may_be_type = may_be_type
        self.body = body
        self.claim = claim
        self.shared_words = [self._words(at) & claim.words for at in body.positions]

    def is_ignored(self, position: int) -> bool:
        """Return True for a statement that does nothing, or that only logs while the text is about something else."""
        return self.body.does_nothing(position) or (
            self.body.logs(position) and not self.claim.is_about_logging
        )

    def _words(self, position: int) -> frozenset[str]:
        if position == 0 or self.is_ignored(position):  # The header is always taken to be described.
            return frozenset()
        in_constants = (constant.words for constant in self.body.constants(position))
        return words_of(self.body.names[position]).union(*in_constants)

    @cached_property
    def scores(self) -> list[float]:
        """Score each statement against the text. A word counts for less the more statements have it."""
        shared_names = [
            set() if position == 0 or self.is_ignored(position) else names & self.claim.code_names
            for position, names in enumerate(self.body.names)
        ]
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
    def _good_matches(self) -> set[int]:
        less_good = {at for at in self.matching(_RELATED_SHARE) if self.scores[at] >= _MIN_RELATED_SCORE}
        return self.best_matches | less_good

    @cached_property
    def related(self) -> set[int]:
        """Return the statements that match the text less well, and those that give any match its values."""
        sources = {source for position in self._good_matches for source in self.body.sources(position)}
        return (self._good_matches | sources) - self.described - self.supporting - {0}

    @cached_property
    def mentioned(self) -> set[int]:
        """Return the statements that the text touches on at all, with their conditions and what they lead to.

        A text often makes several points, and only one of them matches best. Each of the others still has a word
        that is rare in the function, or that no better match accounts for.
        """
        if self._in_passing:
            return set()
        body = self.body
        accounted_for = self.claim.subject_words.union(*(self.shared_words[at] for at in self._good_matches))
        matches = [
            position
            for position in body.positions[1:]
            if body.statements[position].role != PARAMETER
            and self.shared_words[position] != _RETURN_WORDS
            and (self.scores[position] >= _MIN_MENTIONED_SCORE or self.shared_words[position] - accounted_for)
        ]
        found = set(matches)
        for position in matches:
            found.update(body.conditions(position))
            found.update(body.outcomes(position))
        return found - {0}

    @cached_property
    def guards(self) -> set[int]:
        """Return the conditions of the ways out before a best match."""
        ways_out = {way_out for position in self.best_matches for way_out in self.body.exits_before(position)}
        conditions = {self.body.statements[way_out].parent for way_out in ways_out}
        conditions |= set(
            filter(self.body.is_condition, ways_out)
        )  # Ruby's `return if done` is one statement.
        return conditions - self.described - self.supporting - self.related - {0}

    @cached_property
    def words_present(self) -> frozenset[str]:
        return frozenset[str]().union(*self.shared_words)

    @cached_property
    def key_words(self) -> frozenset[str]:
        """Return the text's words in the best matches and the parameters, but not those in the names of locals."""
        body, words = self.body, set[str]()
        for position in body.positions[1:]:
            if body.statements[position].role == PARAMETER:
                words |= self.shared_words[position]
            elif position in self.best_matches:
                words |= self.shared_words[position] & words_of(body.names[position] - body.variable_names)
        return frozenset(words - self.claim.subject_words)

    @cached_property
    def names_present(self) -> frozenset[str]:
        annotations = (statement.annotations for statement in self.body.statements)
        return self.claim.code_names & set[str]().union(
            *map(self.body.names_and_literals, self.body.positions), *annotations
        )

    @cached_property
    def leaves(self) -> list[list[Leaf]]:
        """Return the leaves of each statement. Its annotations are among them if the text is about types."""
        return list(map(self._leaves_of, self.body.positions))

    def _leaves_of(self, position: int) -> list[Leaf]:
        leaves = list(LeafReader(self.body, position, self.claim).leaves())
        if leaves == _RETURN_NONE:
            leaves = leaves[:1]
        if position == 0:
            own_names = set(map(plain_name, self.claim.subject.split(".")))
            leaves = [
                leaf for leaf in leaves if leaf.text not in own_names and leaf.text not in _ACCESS_WORDS
            ]
            if len(self.body.statements) > 1:  # A constant has no more, and the grouping in its value counts.
                leaves = [leaf for leaf in leaves if leaf.kind != STRUCTURE]
        annotations = self.body.statements[position].annotations
        if annotations and self._is_about_types:
            leaves.append(Leaf(VALUE, " ".join(annotations)))
        return leaves

    @cached_property
    def _is_about_types(self) -> bool:
        """Some code has annotations of its own, and a text about it means those."""
        word = words_in("annotation")
        means_annotations = word <= self.claim.words and not word <= self.words_present
        return self._may_be_type or self.claim.is_about_types or means_annotations

    @cached_property
    def hashes(self) -> list[str]:
        """Return the hash of each statement. Renaming a variable does not change it."""
        return [
            short_hash("" if leaf.kind == VARIABLE else leaf.text for leaf in each) for each in self.leaves
        ]

    def logic_hash(self, position: int) -> str:
        """Hash what any refactoring of a statement must keep: its operators, its values and the text's words."""
        logic = [leaf.text for leaf in self._leaves_of(position) if leaf.kind in (OPERATOR, VALUE, KEYWORD)]
        return short_hash([*logic, *sorted(self.shared_words[position])])
