"""Runs the regular expressions that people write in guards, with a time limit.

The standard `re` cannot be interrupted, so one backtracking pattern would hang a hook, the server or `check`.
"""

from __future__ import annotations

import math
import re
import time
from functools import lru_cache
from typing import TYPE_CHECKING

from moorline.base.errors import Refused
from moorline.base.library_answers import from_library

if TYPE_CHECKING:
    import regex

MAX_SECONDS = 1.0  # Of processor time, for one pattern on one command or on each megabyte of a file.
_MAX_REPEATS = 100_000  # The engine unrolls counted repeats while it compiles, which has no time limit.
_QUICK_SECONDS = 0.005


class PatternTooSlow(Refused):
    """A guard's pattern ran out of time, so nobody knows whether it matches."""

    def __init__(self, pattern: str) -> None:
        super().__init__(
            f"The pattern `{pattern}` took too long to match. "
            "A person must simplify it: a repeat inside a repeat, as in (a+)+, is the usual cause."
        )


def regex_in(pattern: str) -> str | None:
    """Return the expression in a pattern written as `/.../` or `/.../i`, or None if it is plain text."""
    body, _, flags = pattern[1:].rpartition("/")
    if not pattern.startswith("/") or not body or flags not in ("", "i"):
        return None
    return f"(?i){body}" if flags else body


class TimedRegex:
    """A `/regex/` pattern with one time allowance for all its searches. Make one for each file or command."""

    def __init__(self, pattern: str, text_length: int = 0) -> None:
        """Raises `Refused` if the pattern is not a valid regular expression."""
        self._pattern = pattern
        self._compiled = _compile(pattern)
        self._seconds_left = MAX_SECONDS * (1 + text_length / 1_000_000)

    def search(self, text: str, start: int = 0) -> tuple[int, int] | None:
        """Return the start and end of the first match. Raises `PatternTooSlow` once the time is used up."""
        started = time.thread_time()
        # Other threads may run during a long search. Letting them in for every short line would make
        # a file wait for its turn thousands of times.
        for seconds, let_others_run in ((_QUICK_SECONDS, False), (self._seconds_left, True)):
            if self._seconds_left <= 0:
                break
            try:
                found = self._compiled.search(text, start, timeout=seconds, concurrent=let_others_run)
            except TimeoutError:
                continue
            self._seconds_left -= time.thread_time() - started
            return found.span() if found else None
        raise PatternTooSlow(self._pattern)


@from_library("regex")
def matches_empty_text(pattern: str) -> bool:
    """Raises `Refused` if the `/regex/` pattern is not valid."""
    return TimedRegex(pattern).search("") is not None


@lru_cache(maxsize=1024)
def _compile(pattern: str) -> regex.Pattern[str]:
    import regex  # Slow to import, and most projects have no such pattern.

    expression = regex_in(pattern) or ""
    group_repeats = [int(count) or 1 for count in re.findall(r"\)\{(\d{1,12})", expression)]
    other_repeats = [int(count) for count in re.findall(r"(?<!\))\{(\d{1,12})", expression)]
    if math.prod(group_repeats) * max([1, *other_repeats]) > _MAX_REPEATS:
        raise Refused(f"{pattern} repeats something more than {_MAX_REPEATS:,} times. Use + or *.")
    try:
        return regex.compile(expression)
    except (regex.error, RecursionError) as error:
        raise Refused(f"{pattern} is not a regular expression: {error}. Fix it.") from None
