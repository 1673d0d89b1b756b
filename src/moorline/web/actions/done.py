"""The result of an action."""

from collections.abc import Sequence
from typing import NamedTuple


class Done(NamedTuple):
    said: str
    go: str = ""  # The page to show next; by default the same one.
    notes: Sequence[str] = ()  # What was masked in a text, and any warnings.
    undo: str = ""  # The action that takes this one back, if there is one.
