"""The facts that are stored beside a fingerprint, as one short line: `VERSION SEAL KIND ENTRY ENTRY ...`."""

from collections.abc import Iterable
from typing import NamedTuple

from moorline.base.files import digest
from moorline.code.values import Stamp

# Facts of any other version are passed over, so the whole anchor is checked until it is verified again.
VERSION = "2"
# A callee is a function that the text names in passing, while it describes one that uses it.
STATEMENTS, CALLEE, MEMBERS, KEYS = "statements", "callee", "members", "keys"
SHORT_HASH_CHARS = 3
DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"


class ClaimFacts(NamedTuple):
    """The record of the parts of one anchor that a text describes."""

    kind: str
    entries: list[str]


def write_facts(facts: ClaimFacts, text: str, stamp: Stamp) -> str:
    return " ".join([VERSION, _seal(text, stamp), facts.kind, *facts.entries])


def read_facts(stored: str, text: str, stamp: Stamp) -> ClaimFacts | None:
    """Return None unless the facts are of this version and were recorded for this very text and stamp."""
    match stored.split():
        case [version, recorded_for, kind, *entries] if (version, recorded_for) == (
            VERSION,
            _seal(text, stamp),
        ):
            return ClaimFacts(kind, entries)
    return None


def _seal(text: str, stamp: Stamp) -> str:
    """Tie facts to a text, however its lines are wrapped, and to a stamp.

    A person may edit the text by hand, and Moorline 0.2.0 renews a stamp and keeps the facts beside it.
    """
    return digest(" ".join([*text.split(), stamp.fingerprint, stamp.members, stamp.calls]), 6)


def short_hash(parts: Iterable[object], length: int = SHORT_HASH_CHARS) -> str:
    """Hash to letters and digits. With three, two different statements agree by chance once in 46,656 times."""
    number = int(digest("\0".join(map(str, parts)), 8), 16)
    return "".join(DIGITS[number // len(DIGITS) ** place % len(DIGITS)] for place in range(length))
