"""Narrows two versions of a file down to the stretch of lines in which they differ."""

from itertools import compress, count
from operator import ne
from typing import NamedTuple


class ChangedStretch(NamedTuple):
    start: int  # The number of equal lines before it.
    old: list[str]
    new: list[str]


def changed_stretch(old: list[str], new: list[str]) -> ChangedStretch:
    """Leave out the lines with which both versions begin, and those with which both end."""
    start = _common_length(old, new)
    end = _common_length(old[start:][::-1], new[start:][::-1])
    return ChangedStretch(start, old[start : len(old) - end], new[start : len(new) - end])


def _common_length(old: list[str], new: list[str]) -> int:
    # A hook calls this on whole files, for which a loop in Python is several times slower.
    differing_positions = compress(count(), map(ne, old, new))
    return next(differing_positions, min(len(old), len(new)))
