"""The one path from what an importer found to the inbox or to memory."""

import time
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from moorline.base import clock
from moorline.base.errors import Refused
from moorline.base.files import digest, read_bytes
from moorline.base.redaction import redact
from moorline.core.workspace import MEMORY_FOLDER
from moorline.exchange.source import (
    ImportSource,
    cleaned,
    counting,
    is_concept,
    is_same,
    proposal_id,
    require_memory_size,
    require_safe_name,
)
from moorline.exchange.values import Found, ImportedEntry, ImportedFile, ImportOutcome, Known, LeftOut, Setup
from moorline.memory import file_format, frontmatter
from moorline.memory.anchoring import MAX_ANCHORS, Anchoring
from moorline.memory.kinds import DEPRECATED, KNOWLEDGE, LIFETIMES, PROJECT, STABLE, STANDING, WORKING
from moorline.memory.model import (
    ANCHORS_KEY,
    FORMAT,
    FORMAT_KEY,
    GUARD_KEY,
    SHORT_ID_LENGTH,
    Anchor,
    Memory,
    content_hash,
    short_id,
)
from moorline.memory.proposals import Proposal, Revision
from moorline.memory.verdicts import STALE
from moorline.memory.writing import SUPERSEDED_BY_KEY, SUPERSEDES_KEY
from moorline.rules.rule import compile_rule

ACTION = "import"
_REJECTED = "it was rejected earlier"
# Each batch holds the one write lock, which a hook waits half a second for. SQLite keeps no queue: a waiting
# writer only tries again now and then, so it needs a pause in which to get in.
BATCH, _PAUSE_SECONDS = 100, 0.05


class Intake:
    """For one import: `consider` writes nothing, and `store` writes all."""

    def __init__(self, source: ImportSource, format: str, to_memory: bool) -> None:
        self._source = source
        self._parts = parts = source.parts
        self._format = format
        self._to_memory = to_memory
        self._catalog = parts.memory.catalog
        self._judge = parts.memory.verifier()
        self._catalog.refresh(thorough=True)
        # What waits need not be proposed again. Importing it to memory approves it.
        self._waiting = {} if to_memory else source.waiting
        self._waiting_handles = {short_id(path.removesuffix(".md")) for _, path in self._waiting}
        self._proposals: dict[str, Proposal] = {}
        self._setups: list[tuple[Setup, ImportOutcome]] = []
        self._attachments: dict[str, bytes] = {}
        self._taken: set[tuple[str, str]] = set()
        self.items: list[ImportOutcome] = []
        self.known = 0
        self.left_out: list[LeftOut] = []

    def consider(self, found: Iterable[Found]) -> None:
        for one in counting(list(found), self._parts.workspace):
            try:
                self._consider(one)
            except Refused as refusal:
                self._leave_out(one[0], str(refusal))
        if files := self._attachments:
            id = f"files-{digest(repr([(name, digest(files[name])) for name in sorted(files)]), SHORT_ID_LENGTH)}"
            encoded = tuple((name, b64encode(data).decode()) for name, data in files.items())
            title = f"Listings and attachments: {', '.join(list(files)[:3])}{' and more' * (len(files) > 3)}"
            if id in self._source.rejected:
                self._leave_out(title, _REJECTED)
            else:
                self._add(ImportOutcome(id, "", "files", PROJECT, title), [], True, encoded)

    def store(self) -> None:
        # Attachments go first: they alone can still be refused.
        proposals = sorted(self._proposals.values(), key=lambda proposal: not proposal.files)
        for start in counting(range(0, len(proposals), BATCH), self._parts.workspace):
            time.sleep(_PAUSE_SECONDS if start else 0)
            self._parts.memory.store.submit_many(
                proposals[start : start + BATCH], propose=not self._to_memory
            )
        for setup, item in self._setups:
            try:
                setup.apply()
            except Refused as refusal:
                self.items.remove(item)
                self._leave_out(setup.source, str(refusal))

    def _consider(self, one: Found) -> None:
        if isinstance(one, ImportedEntry):
            self._entry(one)
        elif isinstance(one, ImportedFile):
            self._file(one)
        elif isinstance(one, Known):
            self.known += 1
        elif isinstance(one, LeftOut):
            raise Refused(one.reason)
        elif not self._to_memory:
            raise Refused("only memories can wait in the inbox. A person imports the rest with --to memory")
        else:
            self.items.append(
                item := ImportOutcome("", redact(one.source), "setup", PROJECT, redact(one.title))
            )
            self._setups.append((one, item))

    def _leave_out(self, name: str, reason: str) -> None:
        self.left_out.append(LeftOut(redact(name), redact(reason).rstrip(".")))

    def _file(self, file: ImportedFile) -> None:
        path, given, tier = file
        require_safe_name(path)
        id = path.removesuffix(".md")
        if is_concept(path):
            require_memory_size(len(given))
            stored = self._catalog.shelves[tier].read(id)
        else:
            stored = read_bytes(self._parts.workspace.root / MEMORY_FOLDER / path)
        here = self._waiting.get((tier, path), stored)
        if is_same(here, given) or is_same(here, data := cleaned(path, given)):
            self.known += 1
            return
        old = (
            file_format.read_memory(id, tier, here) if here and here == stored and is_concept(path) else None
        )
        retired = old if old and _retires(file_format.read_memory(id, tier, data), old) else None
        if (here is not None and not retired) or (tier, path.casefold()) in self._taken:
            raise Refused("it differs from the file that has its path here, which is kept")
        self._taken.add((tier, path.casefold()))
        if is_concept(path):
            revision = Revision(tier, id, retired.digest if retired else "", data.decode(errors="replace"))
            self._propose(
                proposal_id(path, data), path, [revision], "" if data == given else "redacted", data
            )
        else:
            self._attachments[path] = data
            if data != given:
                self._leave_out(f"part of {path}", "the redactor masked it")

    def _entry(self, entry: ImportedEntry) -> None:
        require_memory_size(len(entry.text))
        if not (text := redact(entry.text.replace("\r\n", "\n")).strip()):
            raise Refused("it has no text, or all of it is private")
        old, tier = entry.supersedes, WORKING if entry.type in LIFETIMES else entry.tier
        if old and not self._parts.actor.is_person and self._judge.verdict(old).verdict == STALE:
            # The new memory takes the old one's title, which the result would then show.
            raise Refused(f"its memory is withheld. Correct that with `verify {short_id(old.id)}`")
        title = " ".join(redact(entry.title).split())[:300] or file_format.title_from(text) or "Note"
        # As `remember` makes it, so that a memory which was edited since is still known.
        handle = digest(f"{tier}{content_hash(entry.type, text)}{title if old else ''}", SHORT_ID_LENGTH)
        if (
            (tier, handle) in self._taken
            or handle in self._waiting_handles
            or self._catalog.key_of(handle)
            or (not old and any(twin.tier == tier for twin in self._catalog.with_same_text(entry.type, text)))
        ):
            self.known += 1
            return
        self._taken.add((tier, handle))
        given = {
            "type": entry.type,
            "title": title,
            "tags": file_format.clean_tags(entry.tags),
            **(entry.fields or {}),
        }
        fields = {key: value for key, value in given.items() if value or value == 0} | {
            "status": STABLE,
            "generated": {"by": f"{self._format}/import", "at": _moment(entry.created, tier)},
            FORMAT_KEY: FORMAT,
        }
        if anchors := self._anchors(entry, text) if tier != KNOWLEDGE else []:
            fields[ANCHORS_KEY] = file_format.anchor_entries(anchors)
        if old:
            if (old.tier, old.id) in self._taken:
                raise Refused("another page supersedes the same memory. Merge the two")
            self._taken.add((old.tier, old.id))
            fields[SUPERSEDES_KEY] = [short_id(old.id)]
        id = f"{file_format.slug(title)}-{handle}"
        data = cleaned(f"{id}.md", frontmatter.render(fields, text).encode())
        revisions = [Revision(tier, id, "", data.decode())]
        if old:
            changes = {"status": DEPRECATED, SUPERSEDED_BY_KEY: handle}
            after = frontmatter.rewrite(self._catalog.source_of(old), changes)
            revisions.append(Revision(old.tier, old.id, old.digest, after))
        self._propose(id, entry.source, revisions, f"supersedes {short_id(old.id)}" if old else "")

    def _anchors(self, entry: ImportedEntry, text: str) -> list[Anchor]:
        anchors: list[Anchor] = []
        for path in (*entry.cites, *entry.changed)[:MAX_ANCHORS]:
            stamped = []
            if path not in entry.changed:
                with suppress(Refused):
                    stamped = Anchoring(self._parts.workspace, self._judge.view).resolve([path], text)
            # An anchor with no fingerprint is stale until someone verifies it.
            safe = redact(path)  # First: as a path, a URL loses the slashes that mark its password.
            anchors += stamped or [Anchor(self._parts.workspace.relative(safe) or PurePosixPath(safe).name)]
        return list(dict.fromkeys(anchors))

    def _propose(
        self, id: str, source: str, revisions: list[Revision], note: str, verbatim: bytes | None = None
    ) -> None:
        """`verbatim` is a file that must keep its bytes."""
        if id in self._source.rejected:
            raise Refused(_REJECTED)
        first = revisions[0]
        memory = file_format.read_memory(first.id, first.tier, verbatim or (first.after or "").encode())
        if problem := memory.problem or (_binds(memory) and compile_rule(memory).rule.problem):
            raise Refused(problem)
        if memory.status == DEPRECATED and not (self._to_memory or first.before or self._format == "okf"):
            raise Refused("it is superseded, so there is nothing to approve. --to memory keeps it as history")
        judgement = self._judge.verdict(memory)
        stale = f"stale: {judgement.reason}" if judgement.verdict == STALE else ""
        note = "; ".join(filter(None, (note, stale)))
        self._add(item_of(memory, id, redact(source), note), revisions, verbatim is not None)

    def _add(
        self,
        item: ImportOutcome,
        revisions: list[Revision],
        verbatim: bool,
        files: tuple[tuple[str, str], ...] = (),
    ) -> None:
        reason = f"From {self._format} {item.source}".strip() + (". It has a guard" if item.guard else "")
        author = self._parts.actor.name
        self._proposals[item.id] = Proposal(
            item.id, ACTION, item.title, reason, author, clock.now(), revisions, verbatim, files=files
        )
        self.items.append(item._replace(id=revisions[0].id) if self._to_memory and revisions else item)


def _binds(memory: Memory) -> bool:
    return memory.type in STANDING or GUARD_KEY in memory.fields


def _retires(given: Memory, here: Memory) -> bool:
    """Whether it is what is here, superseded since. Were that left out, both versions would be served."""
    superseded = given.status == DEPRECATED and SUPERSEDED_BY_KEY in given.fields
    return superseded and here.status != DEPRECATED and (given.type, given.text) == (here.type, here.text)


def item_of(memory: Memory, id: str, source: str, note: str = "") -> ImportOutcome:
    checks = compile_rule(memory).rule.guard._asdict() if _binds(memory) else {}
    guard = {name: list(given) for name, given in checks.items() if given}
    title = f"Superseded, not served: {memory.title}" if memory.status == DEPRECATED else memory.title
    return ImportOutcome(
        id, source, memory.type, memory.tier, title, note, memory.type in STANDING, guard or None
    )


def _moment(given: str, tier: str) -> str:
    """Working memory starts its life anew, or it might expire before anyone saw it."""
    with suppress(ValueError, OverflowError, OSError):
        if tier != WORKING:
            return clock.now(0.01 - clock.seconds_since(given))
    return clock.now()
