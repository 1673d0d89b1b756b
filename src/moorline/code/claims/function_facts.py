"""Records facts about a function's statements, and encodes them for the memory's file."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from moorline.code.claims.described import DescribedBody
from moorline.code.claims.facts import DIGITS, SHORT_HASH_CHARS, short_hash
from moorline.code.claims.leaves import OPERATOR, STRUCTURE, Leaf
from moorline.code.claims.statements import ALTERNATIVE, PARAMETER
from moorline.code.claims.words import ClaimText

ENTRY_COUNT = 7
# How a statement bears on the text, as the letter that is stored. `DescribedBody` explains each.
BEST, CONDITION, SUPPORTING, RELATED, GUARD, MENTIONED = RELEVANCES = "b", "c", "s", "r", "g", "m"
UNRELATED = ""

_LEAF_HASH_CHARS = 2
# The leaves of a longer statement are not stored, so any change to it counts.
_MAX_LEAVES = 60


class Surroundings(NamedTuple):
    """When a statement runs. Each field is stored as one digit."""

    depth: int  # How many statements it is nested in, counting each `elif` before its own branch.
    sides: int  # A hash of which side of each `if` it is on.
    exits_before: int
    assignments_around: int


class Size(NamedTuple):
    statements: int  # Without parameters, assertions and ignored statements.
    cases: int  # The arms of a `switch` or `match`, and each `elif`.
    parameters: int


class RecordedStatement(NamedTuple):
    hash: str
    relevance: str = UNRELATED
    leaves: Sequence[Leaf] = ()  # Each text is a hash. An unrelated statement has none.
    surroundings: Surroundings | None = None  # Only a best match has these.


class RecordedFunction(NamedTuple):
    statements: list[RecordedStatement]
    size: Size
    variables: frozenset[str]  # The hashes of their names.
    word_counts: Mapping[str, int]  # How many statements have each word of the text.
    key_words: frozenset[str]
    names: frozenset[str]  # The text's names that are in the function.
    type_counts: Mapping[str, int]  # How many statements have each of them in an annotation.


def record_function(function: DescribedBody) -> RecordedFunction:
    body = function.body
    counted = [
        position
        for position, statement in enumerate(body.statements)
        if not function.is_ignored(position)
        and statement.role != PARAMETER
        and "assert" not in statement.tokens
    ]
    type_names = function.claim.type_names
    return RecordedFunction(
        statements=[_record_statement(function, position) for position in body.positions],
        size=Size(
            statements=len(counted),
            cases=sum(map(body.is_case, body.positions)),
            parameters=len(body.parameter_names),
        ),
        variables=frozenset(map(_leaf_hash, body.variable_names)),
        word_counts=_counts(word for words in function.shared_words for word in words),
        key_words=function.key_words,
        names=function.names_present,
        type_counts=_counts(
            name for each in body.statements for name in type_names.intersection(each.annotations)
        ),
    )


def hashed_leaves(function: DescribedBody, position: int) -> list[Leaf]:
    return [hashed_leaf(leaf) for leaf in function.leaves[position] if leaf.kind != STRUCTURE]


def hashed_leaf(leaf: Leaf) -> Leaf:
    return Leaf(leaf.kind, _leaf_hash(leaf.text))


def count_alternatives(leaves: Iterable[Leaf]) -> int:
    """Return how often these hashed leaves have `or` or `||`."""
    either = {Leaf(OPERATOR, _leaf_hash(operator)) for operator in ("or", "||")}
    return sum(leaf in either for leaf in leaves)


def surroundings_of(function: DescribedBody, position: int) -> Surroundings:
    body = function.body
    path = [body.statements[at] for at in (position, *body.ancestors(position))]
    sides = short_hash((each.role == ALTERNATIVE or each.in_else for each in path), 1)
    return Surroundings(
        depth=_capped(len({position, *body.conditions(position)})),
        sides=DIGITS.index(sides),
        exits_before=_capped(len(body.exits_before(position))),
        assignments_around=_capped(len(body.assignments_around(position))),
    )


def _record_statement(function: DescribedBody, position: int) -> RecordedStatement:
    groups = {
        BEST: function.best_matches,
        CONDITION: function.described,
        SUPPORTING: function.supporting,
        RELATED: function.related,
        GUARD: function.guards,
        MENTIONED: function.mentioned,
    }
    relevance = next((letter for letter, positions in groups.items() if position in positions), UNRELATED)
    leaves = hashed_leaves(function, position) if relevance else []
    return RecordedStatement(
        function.hashes[position],
        relevance,
        leaves if len(leaves) <= _MAX_LEAVES else [],
        surroundings_of(function, position) if relevance == BEST else None,
    )


@lru_cache(maxsize=4096)
def _leaf_hash(text: str) -> str:
    return short_hash([text], _LEAF_HASH_CHARS)


def _capped(count: int) -> int:
    return min(count, len(DIGITS) - 1)


def _counts(items: Iterable[str]) -> Counter[str]:
    return Counter({item: _capped(count) for item, count in Counter(items).items()})


def write_function(function: DescribedBody) -> list[str]:
    """Return one entry for each field of the record. None is empty or has a blank in it."""
    record, claim = record_function(function), function.claim
    return [
        ".".join(map(_write_statement, record.statements)),
        ".".join(map(str, record.size)),
        ".".join(sorted(record.variables)) or "-",
        _write_counts(record.word_counts, claim.words),
        _write_subset(record.key_words, claim.words),
        _write_subset(record.names, claim.code_names),
        _write_counts(record.type_counts, claim.type_names),
    ]


def read_function(entries: Sequence[str], claim: ClaimText) -> RecordedFunction:
    """Raises `ValueError` if the entries are damaged."""
    statements, size, variables, word_counts, key_words, names, type_counts = entries
    statement_count, cases, parameters = map(int, size.split("."))
    return RecordedFunction(
        [_read_statement(entry) for entry in statements.split(".")],
        Size(statement_count, cases, parameters),
        frozenset(variables.split(".")),
        _read_counts(word_counts, claim.words),
        _read_subset(key_words, claim.words),
        _read_subset(names, claim.code_names),
        _read_counts(type_counts, claim.type_names),
    )


def _write_statement(statement: RecordedStatement) -> str:
    digits = [DIGITS[number] for number in statement.surroundings or ()]
    leaves = [leaf.kind + leaf.text for leaf in statement.leaves]
    return "".join([statement.hash, statement.relevance, *digits, *leaves])


def _read_statement(entry: str) -> RecordedStatement:
    hashed, relevance, rest = (
        entry[:SHORT_HASH_CHARS],
        entry[SHORT_HASH_CHARS:][:1],
        entry[SHORT_HASH_CHARS + 1 :],
    )
    surroundings = None
    if relevance == BEST:
        depth, sides, exits, assignments = map(DIGITS.index, rest[: len(Surroundings._fields)])
        surroundings, rest = Surroundings(depth, sides, exits, assignments), rest[len(Surroundings._fields) :]
    width = 1 + _LEAF_HASH_CHARS
    if len(rest) % width or relevance not in (*RELEVANCES, UNRELATED):
        raise ValueError(f"{entry!r} is not the record of a statement")
    leaves = [Leaf(rest[at], rest[at + 1 : at + width]) for at in range(0, len(rest), width)]
    return RecordedStatement(hashed, relevance, leaves, surroundings)


def _write_counts(counts: Mapping[str, int], whole: Collection[str]) -> str:
    """Write one digit for each item of `whole`, and leave out the zeros at the end."""
    return "".join(DIGITS[counts[item]] for item in sorted(whole)).rstrip("0") or "0"


def _read_counts(written: str, whole: Collection[str]) -> Counter[str]:
    return Counter(dict(zip(sorted(whole), map(DIGITS.index, written), strict=False)))


def _write_subset(subset: Collection[str], whole: Collection[str]) -> str:
    """Write one bit for each item of `whole`, in hexadecimal."""
    return f"{sum(1 << index for index, item in enumerate(sorted(whole)) if item in subset):x}"


def _read_subset(written: str, whole: Collection[str]) -> frozenset[str]:
    bits = int(written, 16)
    return frozenset(item for index, item in enumerate(sorted(whole)) if bits >> index & 1)
