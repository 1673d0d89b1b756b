"""A memory and its anchors, and the types, tiers and statuses that a memory can have."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypedDict

from moorline.base.errors import Refused, one_of, suggest
from moorline.base.files import digest
from moorline.code.values import Stamp
from moorline.mentions.assumptions import Assumption

MAX_BYTES = 10_000_000
SHORT_ID_LENGTH = 10
PREVIEW_CHARS = 400

PROJECT, PRIVATE, KNOWLEDGE, WORKING = TIERS = ("project", "private", "knowledge", "working")
DRAFT, STABLE, DEPRECATED = STATUSES = ("draft", "stable", "deprecated")

_DAY = 86400
# The types of working memory, and for how many seconds each is kept after its last use.
LIFETIMES = {"task": _DAY, "observation": 7 * _DAY, "episode": 30 * _DAY, "checkpoint": 30 * _DAY}
# The types that are recalled when they are relevant.
FACTS = ("decision", "convention", "fact", "procedure", "gotcha", "failure", "code", "document")
# The types that always apply, and so are compiled into each agent's instruction files.
STANDING = ("rule", "preference", "skill")
TYPES = (*FACTS, *STANDING, *LIFETIMES)

# Moorline's own keys in a memory's frontmatter.
FORMAT = 1
# Moorline 0.2 would serve a memory without checking its `absent` and `users`. This makes it ask for an upgrade.
FORMAT_WITH_GIVEN_ASSUMPTIONS = "1.1"
FORMAT_KEY = "x-moorline-format"
ANCHORS_KEY = "x-moorline-anchors"
ASSUMES_KEY = "x-moorline-assumes"
PROOF_KEY = "x-moorline-proof"
# After a merge of branches that each verified a memory: the anchors as each of the other branches stamped them.
CONCURRENT_KEY = "x-moorline-also-verified"
# In promoted knowledge: where it came from, and the anchors that it had there.
ORIGIN_KEY = "x-moorline-origin"
ORIGIN_ANCHORS_KEY = "x-moorline-origin-anchors"
IMPORTANCE_KEY = "x-moorline-importance"
REASON_KEY = "x-moorline-reason"
PROMOTED_KEY = "x-moorline-promoted"
GUARD_KEY = "x-moorline-guard"
SUPERSEDES_KEY = "x-moorline-supersedes"
SUPERSEDED_BY_KEY = "x-moorline-superseded-by"

# Longer text after a colon is not a line range, and `int` would be slow on it.
_MAX_LINE_RANGE_CHARS = 19


class Anchor(NamedTuple):
    """A place in the code that a memory is about, with the hashes of that code when it was last verified."""

    ref: str  # `path::Name`, `path:10-20`, `path` or `folder/`.
    fingerprint: str = ""
    commit: str = ""
    members: str = ""  # The hashes of a class's members. For a line range, the hash of its first line.
    calls: str = ""  # The hashes of the functions that the code calls.
    claim: str = ""  # Which parts of the code the memory's text describes.
    reads: str = ""  # The hashes of what the code rests on beyond the reach of its fingerprint.
    copies: str = ""  # The hashes of the paths of other files that held the same code.
    link: str = ""  # The path that the writer gave, if that leads to the file through a symbolic link.

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.fingerprint, self.members, self.calls)

    @property
    def name(self) -> str:
        """Return the symbol's name, or an empty string if the anchor is not on a symbol."""
        return self.ref.partition("::")[2]

    @property
    def is_folder(self) -> bool:
        return self.ref.endswith("/") and not self.name

    @property
    def lines(self) -> tuple[int, int] | None:
        """Return the first and last line, or None if the anchor is not on a line range."""
        path, _, line_range = self.ref.rpartition(":")
        if not path or "::" in self.ref or len(line_range) > _MAX_LINE_RANGE_CHARS:
            return None
        first, _, last = line_range.partition("-")
        last = last or first
        if first.isdecimal() and last.isdecimal():
            return int(first), int(last)
        return None

    @property
    def path(self) -> str:
        return self.ref.rpartition(":")[0] if self.lines else self.ref.partition("::")[0]


class MemoryKey(NamedTuple):
    """Identifies one stored memory. An id alone does not, because two tiers can hold files of one name."""

    tier: str
    id: str


class Memory(NamedTuple):
    id: str
    tier: str
    type: str
    title: str
    text: str
    description: str
    tags: tuple[str, ...]
    status: str
    importance: float
    anchors: tuple[Anchor, ...]
    author: str
    created: str
    stale_after: str
    fields: dict[str, Any]  # The whole frontmatter.
    digest: str  # The hash of the file's bytes.
    problem: str  # Why the file cannot be used, if it cannot. `text` then holds the whole file.
    assumptions: tuple[Assumption, ...] = ()  # What it depends on besides its anchors.
    proofs: tuple[Anchor, ...] = ()  # Tests that show the claim. They have no part in its verdict.

    @property
    def key(self) -> MemoryKey:
        return MemoryKey(self.tier, self.id)

    @property
    def preview(self) -> str:
        """Return the start of the description, or else of the text, on one line."""
        words = " ".join((self.description or self.text)[: 4 * PREVIEW_CHARS].split())
        return words if len(words) <= PREVIEW_CHARS else words[: PREVIEW_CHARS - 1] + "…"

    @property
    def claim_text(self) -> str:
        """Return all that the memory says. A title counts unless it only repeats the start of the text."""
        is_repeated = self.title.rstrip("…") in " ".join(self.text.split())
        return "\n".join(filter(None, ["" if is_repeated else self.title, self.description, self.text]))

    @property
    def refs(self) -> list[str]:
        return [anchor.ref for anchor in self.anchors]

    @property
    def depends_on(self) -> list[str]:
        return [assumption.describe() for assumption in self.assumptions]


class MemoryFilters(TypedDict, total=False):
    """The keywords that choose memories. A memory must pass every one that is given and is not None."""

    ids: Collection[str] | None  # Whole ids or short ids.
    paths: Sequence[str] | None  # Anchored to one of these, to something below it, or to a folder above it.
    type: str | Collection[str] | None  # Any of these.
    tier: str | Collection[str] | None  # Any of these.
    tag: str | Collection[str] | None  # All of these.
    status: str | Collection[str] | None  # Any of these. The default leaves out superseded memories.
    since: str | None  # Created at this time or later.
    limit: int | None


def unusable(id: str, tier: str, data: bytes, problem: str) -> Memory:
    """Represent a file that cannot be read as a memory, so that it can be listed and reported."""
    return Memory(
        id=id,
        tier=tier,
        type="fact",
        title="",
        text=data[:MAX_BYTES].decode(errors="replace"),
        description="",
        tags=(),
        status=STABLE,
        importance=0,
        anchors=(),
        author="",
        created="",
        stale_after="",
        fields={},
        digest=digest(data),
        problem=problem,
    )


def short_id(id: str) -> str:
    """Return the hash at the end of an id. Unlike the whole id, it reveals nothing of the memory's text.

    A file that a person named has no such hash, so its short id is a hash of its name.
    """
    ending = id.rpartition("-")[2]
    is_hash = len(ending) == SHORT_ID_LENGTH and not ending.strip("0123456789abcdef")
    return ending if is_hash else digest(id, SHORT_ID_LENGTH)


def content_hash(type: str, text: str) -> str:
    """Hash a memory's type and text, ignoring differences in whitespace."""
    return digest(f"{type}\n{' '.join(text.split())}")


def copied_from(memory: Memory) -> str:
    """Return the path of the file that a document is a copy of, or an empty string."""
    match memory.fields.get("sources"):
        case [{"resource": str(resource)}, *_] if memory.type == "document" and resource.isprintable():
            return resource
    return ""


def known_type(given: str, extra: tuple[str, ...] = ()) -> str:
    """Return the type's name in lower case. Refuse one that is neither built in nor in `extra`."""
    name = given.strip().lower()
    known = (*TYPES, *extra)
    if name not in known:
        raise Refused(f"Unknown type {given!r}.{suggest(name, known)} The types are: {', '.join(known)}.")
    return name


def tier_for(type: str, tier: str | None) -> str:
    """Return `tier`, or the type's default tier if it is None. Refuse a tier that cannot hold this type."""
    if tier is None:
        return WORKING if type in LIFETIMES else PROJECT
    chosen = one_of(tier, TIERS, "tier")
    if chosen == WORKING and type not in LIFETIMES:
        raise Refused(f"A {type} does not expire. Working memory takes the types {', '.join(LIFETIMES)}.")
    if chosen != WORKING and type in LIFETIMES:
        raise Refused(
            f"A {type} is working memory. Leave out the tier, or choose a lasting type such as fact."
        )
    return chosen


def lifetime(type: str, uses: int) -> float:
    """Return the seconds from a working memory's last use until it expires. Each use adds half as much again."""
    return LIFETIMES.get(type, LIFETIMES["observation"]) * (1 + 0.5 * uses)
