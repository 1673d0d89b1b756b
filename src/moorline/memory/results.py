"""What reading and writing memory return."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from moorline.memory.model import Memory
from moorline.memory.verdicts import CheckedMemory


class Candidate(NamedTuple):
    """A match that has not been judged yet."""

    memory: Memory
    score: float
    confidence: float
    explain: dict[str, float | None]


class Result(NamedTuple):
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
    """An agent gets only the id's hash ending."""

    id: str
    reason: str


class Selection(NamedTuple):
    usable: list[CheckedMemory]
    withheld: list[Withheld]


class Recalled(NamedTuple):
    results: list[Result]
    withheld: list[Withheld]
    more: int  # Matches past the limit, not judged.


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
    ref: str
    reason: str
    diff: str
    likely_at: str = ""  # The ref of a symbol that was likely renamed.


class Shown(NamedTuple):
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
    path: str  # Of a project memory, within the repository.
    fields: dict[str, Any]
    evidence: list[Evidence]
    token: str  # An agent passes it to `verify`.


class Similar(NamedTuple):
    id: str
    title: str  # Nothing, for an agent, where it is withheld.
    verdict: str


class Saved(NamedTuple):
    id: str
    status: str  # stable, draft, proposed or forgotten
    verdict: str
    anchors: list[str]
    similar: list[Similar]
    existed: bool = False  # The same memory was there already.
    choices: Sequence[str] = ()  # If it has no anchor: what a name in its text that fits several may mean.


class BulkVerdict(NamedTuple):
    reason: str  # The anchors that were in doubt.
    ids: list[str]
    refused: str  # Why these could not be verified, if so.


class Indexed(NamedTuple):
    files: int
    symbols: int
    memories: int
    stale: int
    embedded: int
    search: str  # One line on what serves searches.
