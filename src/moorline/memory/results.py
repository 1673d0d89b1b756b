"""The values that reading and writing memory return. Their field names are also JSON keys."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from moorline.base.redaction import Redaction
from moorline.memory.verdicts import CheckedMemory


class Result(NamedTuple):
    """A memory that `recall` found."""

    id: str
    title: str
    preview: str
    verdict: str
    note: str  # Why it is moved or suspect.
    status: str
    type: str
    tier: str
    tags: tuple[str, ...]
    anchors: list[str]
    score: float
    confidence: float
    explain: dict[str, float | None]


class Withheld(NamedTuple):
    """A stale memory. An agent gets only its short id, since the whole id holds words of the title."""

    id: str
    reason: str


class Selection(NamedTuple):
    usable: list[CheckedMemory]
    withheld: list[Withheld]


class Recalled(NamedTuple):
    results: list[Result]
    withheld: list[Withheld]
    more: int  # The number of matches past the limit, which were not checked.


class Listed(NamedTuple):
    id: str
    title: str
    type: str
    tier: str
    status: str
    verdict: str
    reason: str
    tags: tuple[str, ...]
    anchors: list[str]
    created: str


class Listing(NamedTuple):
    memories: list[Listed]
    total: int


class Evidence(NamedTuple):
    """The change in the code of one anchor, or in one thing that the text mentions."""

    ref: str
    reason: str
    diff: str
    likely_at: str = ""  # The symbol's new ref, if it seems to have been renamed.


class Shown(NamedTuple):
    """One whole memory."""

    id: str
    text: str
    verdict: str
    reason: str
    title: str
    type: str
    tier: str
    status: str
    tags: tuple[str, ...]
    anchors: list[str]
    author: str
    created: str
    path: str  # The file of a project memory, from the repository's root.
    fields: dict[str, Any]  # The rest of the frontmatter.
    evidence: list[Evidence]
    token: str  # An agent must pass this to `verify`. It is empty unless the memory is stale or suspect.
    version: str  # Pass this to a write, to have it refused if the memory or its code has changed since.
    depends_on: Sequence[str] = ()  # What it depends on besides its anchors, in words.
    absent: Sequence[str] = ()  # These three are as the writer gave them.
    users: Sequence[str] = ()
    proof: Sequence[str] = ()


class Similar(NamedTuple):
    id: str
    title: str  # Empty if the memory is withheld from this agent.
    verdict: str


class Saved(NamedTuple):
    id: str
    status: str  # stable, draft, proposed or forgotten
    verdict: str
    anchors: list[str]
    similar: list[Similar]
    existed: bool = False  # True if the same memory was there already.
    choices: Sequence[str] = ()  # If no anchor was given: the symbols that an ambiguous name may mean.
    redactions: Sequence[Redaction] = ()  # What was masked or removed, and where.
    warnings: Sequence[str] = ()  # What the writer should look at next.
    restored: Sequence[str] = ()  # The short ids of the memories that a forgotten draft had superseded.
    depends_on: Sequence[str] = ()  # What it depends on besides its anchors, in words.
    proof: Sequence[str] = ()


class BulkVerdict(NamedTuple):
    """Memories that `verify_all` treated alike."""

    reason: str  # The anchors that were in doubt.
    ids: list[str]
    refused: str  # Why these could not be verified, if they could not.


class Indexed(NamedTuple):
    files: int
    symbols: int
    memories: int
    stale: int
    embedded: int
    search: str  # One line that says which model serves searches.
