"""The values that importers yield, and those that import and export return."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from moorline.base.findings import Finding
from moorline.base.redaction import Redaction
from moorline.memory.model import PROJECT, Memory


class ImportedEntry(NamedTuple):
    """A memory from another tool or a wiki, for which the import writes a new file."""

    source: str  # Its file or id in what is imported.
    type: str
    text: str
    title: str = ""
    tier: str = PROJECT
    tags: Sequence[str] = ()
    created: str = ""
    fields: dict[str, Any] | None = None  # Further frontmatter.
    cites: Sequence[str] = ()  # Paths to anchor as they were when it was written.
    hashes: Mapping[str, str] = {}  # The SHA-256 that some of those files had then.
    confirmed: str = ""  # When its tool last checked it against the code, if that is later than `created`.
    changed: Sequence[str] = ()  # Paths that are known to have changed in a way that matters.
    finds_anchors: bool = False  # It cites no files, so the symbols that its text names are anchored.
    supersedes: Memory | None = None


class ImportedFile(NamedTuple):
    """A file of a bundle, which keeps its path and bytes."""

    path: str
    data: bytes
    tier: str = PROJECT


class Setup(NamedTuple):
    """Something other than a memory. It cannot wait in the inbox, so only `--to memory` applies it."""

    source: str
    title: str
    apply: Callable[[], object]


class Known(NamedTuple):
    """Something that this project has already."""

    source: str


class LeftOut(NamedTuple):
    name: str
    reason: str


Found = ImportedEntry | ImportedFile | Setup | Known | LeftOut


class ImportOutcome(NamedTuple):
    id: str
    source: str
    type: str
    tier: str
    title: str
    note: str = ""
    standing: bool = False  # It is compiled into agents' instructions.
    guard: dict[str, list[str]] | None = None  # The checks that it would enforce.
    verdict: str = ""  # For a memory, its verdict against today's code.


class Imported(NamedTuple):
    format: str
    to: str
    inspected: bool
    items: list[ImportOutcome]
    known: int
    left_out: list[LeftOut]
    backup: str = ""  # Where `replace` saved what was here.
    redactions: Sequence[Redaction] = ()


class Exported(NamedTuple):
    format: str
    path: str
    dry_run: bool
    files: list[str]
    unchanged: int
    left_out: list[LeftOut]
    redactions: Sequence[Redaction] = ()


class BundleValidation(NamedTuple):
    ok: bool
    concepts: int
    findings: list[Finding]
