"""Records facts about a function's statements, and encodes them for the memory's file."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from moorline.code.claims.described import DescribedBody
from moorline.code.claims.facts import DIGITS, SHORT_HASH_CHARS
from moorline.code.claims.words import ClaimText

# How many hashes are stored for a statement says how much it matters.
_FIELD_COUNTS = 1, 3, 5, 6, 8
_OTHER_FIELDS, _GUARD_FIELDS, _RELATED_FIELDS, _SUPPORTING_FIELDS, _DESCRIBED_FIELDS = _FIELD_COUNTS


class RecordedStatement(NamedTuple):
    """The hashes of one statement, which `DescribedBody` explains. The more it matters, the more fields it has."""

    hash: str
    # Also for a guard:
    shape: str = ""
    values: str = ""
    # Also for a related statement:
    variable_names: str = ""
    variable_origins: str = ""
    # Also for a supporting one:
    logic: str = ""
    # Also for a described one:
    meaning: str = ""
    place: str = ""
    # Also for one that matches the text best, as one digit each:
    exits_before: int | None = None
    assignments_around: int | None = None

    @property
    def matters(self) -> bool:
        return bool(self.shape)

    @property
    def is_guard(self) -> bool:
        return self.matters and not self.variable_names

    @property
    def is_described(self) -> bool:
        return bool(self.meaning)


class RecordedFunction(NamedTuple):
    statements: list[RecordedStatement]
    words: frozenset[str]  # The text's words that were in the function.
    names: frozenset[str]  # The text's names that were.


def record_statement(function: DescribedBody, position: int) -> RecordedStatement:
    """Record every field of a statement, whether or not it matters."""
    largest = len(DIGITS) - 1
    return RecordedStatement(
        hash=function.hashes[position],
        shape=function.shape_hash(position),
        values=function.values_hash(position),
        variable_names=function.variable_names_hash(position),
        variable_origins=function.variable_origins_hash(position),
        logic=function.logic_hash(position),
        meaning=function.meaning_hash(position),
        place=function.place_hash(position),
        exits_before=min(len(function.body.exits_before(position)), largest),
        assignments_around=min(len(function.body.assignments_around(position)), largest),
    )


def write_function(function: DescribedBody) -> list[str]:
    """Return three entries: the statements with a dot between them, the words, and the names."""
    claim = function.claim
    return [
        ".".join(_write_statement(function, position) for position in function.body.positions),
        _write_subset(function.words_present, sorted(claim.words)),
        _write_subset(function.names_present, sorted(claim.code_names)),
    ]


def read_function(entries: Sequence[str], claim: ClaimText) -> RecordedFunction:
    """Raises `ValueError` if the entries are damaged."""
    statements, words, names = entries
    return RecordedFunction(
        [_read_statement(entry) for entry in statements.split(".")],
        _read_subset(words, sorted(claim.words)),
        _read_subset(names, sorted(claim.code_names)),
    )


def _write_statement(function: DescribedBody, position: int) -> str:
    if position in function.described:
        count = _DESCRIBED_FIELDS
    elif position in function.supporting:
        count = _SUPPORTING_FIELDS
    elif position in function.related:
        count = _RELATED_FIELDS
    elif position in function.guards:
        count = _GUARD_FIELDS
    else:
        return function.hashes[position]
    record = record_statement(function, position)
    hashes = "".join(map(str, record[:count]))
    if position not in function.best_matches:
        return hashes
    return hashes + DIGITS[record.exits_before or 0] + DIGITS[record.assignments_around or 0]


def _read_statement(entry: str) -> RecordedStatement:
    size = SHORT_HASH_CHARS
    hashes = [entry[start : start + size] for start in range(0, len(entry) - size + 1, size)]
    counts = [DIGITS.index(digit) for digit in entry[len(hashes) * size :]]
    is_whole = len(hashes) in _FIELD_COUNTS
    if not is_whole or (counts and (len(hashes), len(counts)) != (_DESCRIBED_FIELDS, 2)):
        raise ValueError(f"{entry!r} is not the record of a statement")
    fields: list[Any] = [*hashes, *counts]
    return RecordedStatement(*fields)


def _write_subset(subset: Collection[str], whole: Sequence[str]) -> str:
    """Write one bit for each item of `whole`, in hexadecimal."""
    return f"{sum(1 << index for index, item in enumerate(whole) if item in subset):x}"


def _read_subset(written: str, whole: Sequence[str]) -> frozenset[str]:
    bits = int(written, 16)
    return frozenset(item for index, item in enumerate(whole) if bits >> index & 1)
