"""A memory as the rest of Moorline sees it."""

from typing import Any, NamedTuple

from moorline.base.files import digest
from moorline.memory.kinds import STABLE

MAX_BYTES = 10_000_000
SHORT_ID_LENGTH = 10
PREVIEW_CHARS = 400

FORMAT = 1
FORMAT_KEY = "x-moorline-format"
ANCHORS_KEY = "x-moorline-anchors"
IMPORTANCE_KEY = "x-moorline-importance"
REASON_KEY = "x-moorline-reason"
PROMOTED_KEY = "x-moorline-promoted"
GUARD_KEY = "x-moorline-guard"


class Anchor(NamedTuple):
    """`ref` is `path::Name`, `path:10-20`, `path` or `folder/`."""

    ref: str
    fingerprint: str = ""
    commit: str = ""
    members: str = ""
    calls: str = ""

    @property
    def name(self) -> str:
        return self.ref.partition("::")[2]

    @property
    def lines(self) -> tuple[int, int] | None:
        path, _, span = self.ref.rpartition(":")
        first, _, last = span.partition("-")
        if (
            path
            and "::" not in self.ref
            and len(span) < 20
            and first.isdecimal()
            and (last or first).isdecimal()
        ):
            return int(first), int(last or first)
        return None

    @property
    def path(self) -> str:
        return self.ref.rpartition(":")[0] if self.lines else self.ref.partition("::")[0]


# An anchor in the index: its memory's key, path, name, fingerprint (none for lines), members and calls.
AnchorRow = tuple[int, str, str, str, str, str]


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
    digest: str  # Of the file's bytes.
    problem: str  # Why the file cannot be used; `text` is then all of it.

    @property
    def preview(self) -> str:
        words = " ".join((self.description or self.text)[: 4 * PREVIEW_CHARS].split())
        return words if len(words) <= PREVIEW_CHARS else words[: PREVIEW_CHARS - 1] + "…"

    @property
    def refs(self) -> list[str]:
        return [anchor.ref for anchor in self.anchors]


def unusable(id: str, tier: str, data: bytes, problem: str) -> Memory:
    raw = data[:MAX_BYTES].decode(errors="replace")
    return Memory(id, tier, "fact", "", raw, "", (), STABLE, 0, (), "", "", "", {}, digest(data), problem)


def short_id(id: str) -> str:
    """The id's hash ending, which gives nothing away. A file that a person named gets a hash of its id."""
    ending = id.rpartition("-")[2]
    is_hash = len(ending) == SHORT_ID_LENGTH and not ending.strip("0123456789abcdef")
    return ending if is_hash else digest(id, SHORT_ID_LENGTH)


def content_hash(type: str, text: str) -> str:
    """The same for the same statement, however it is spaced."""
    return digest(f"{type}\n{' '.join(text.split())}")


def copied_from(memory: Memory) -> str:
    """The file that a document is a copy of, or nothing."""
    match memory.fields.get("sources"):
        case [{"resource": str(resource)}, *_] if memory.type == "document" and resource.isprintable():
            return resource
    return ""
