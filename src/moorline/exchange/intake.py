"""Takes what an importer found to the inbox or to memory. Every import passes through here."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import Any, NamedTuple

from moorline.base import clock
from moorline.base.errors import Refused
from moorline.base.files import digest, read_bytes
from moorline.base.redaction import Redaction, Redactor, redact
from moorline.core.workspace import MEMORY_FOLDER
from moorline.exchange.decision_records import read_record
from moorline.exchange.past_anchors import PastAnchors, working_order
from moorline.exchange.sections import parse_page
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
from moorline.memory.model import (
    ANCHORS_KEY,
    DEPRECATED,
    DRAFT,
    FORMAT,
    FORMAT_KEY,
    GUARD_KEY,
    KNOWLEDGE,
    LIFETIMES,
    PROJECT,
    SHORT_ID_LENGTH,
    STABLE,
    STANDING,
    STATUSES,
    SUPERSEDED_BY_KEY,
    SUPERSEDES_KEY,
    WORKING,
    Anchor,
    Memory,
    content_hash,
    short_id,
)
from moorline.memory.proposals import Proposal, Revision
from moorline.memory.verdicts import STALE
from moorline.memory.workers import working_ahead
from moorline.rules.rule import parse_rule

ACTION = "import"
_REJECTED = "it was rejected earlier"
_MAX_TITLE_CHARS = 300
# Each batch holds the one write lock, which a hook waits half a second for. SQLite keeps no queue: a waiting
# writer only tries again now and then, so it needs a pause in which to get in.
BATCH = 100
_PAUSE_SECONDS = 0.05
_MIN_NOTES_FOR_WORKERS = 50


class _PendingSetup(NamedTuple):
    setup: Setup
    outcome: ImportOutcome


class Intake:
    """Handles one import. `consider` decides and writes nothing; `store` then writes everything."""

    def __init__(self, source: ImportSource, format: str, to_memory: bool) -> None:
        self._source = source
        self._workspace = source.workspace
        self._actor = source.core.actor
        self._raw = source.memory.raw
        self._format = format
        self._to_memory = to_memory
        self._verifier = self._raw.verifier()
        self._raw.scan()
        # What waits in the inbox need not be proposed again. Importing it to memory approves it.
        self._waiting = {} if to_memory else source.waiting
        self._waiting_ids = {short_id(path.removesuffix(".md")) for _, path in self._waiting}
        self._proposals: dict[str, Proposal] = {}
        self._setups: list[_PendingSetup] = []
        self._attachments: dict[str, bytes] = {}
        self._taken: set[tuple[str, str]] = (
            set()
        )  # The tier and the path or id of all that this import writes.
        self._unchecked: dict[int, Memory] = {}  # By the position of its item, which has no verdict yet.
        self.items: list[ImportOutcome] = []
        self.known = 0
        self.left_out: list[LeftOut] = []
        self.redactions: list[Redaction] = []

    def consider(self, found: Iterable[Found]) -> None:
        """Sort what was found into `items`, `known` and `left_out`."""
        in_order = sorted(found, key=working_order)
        with self._anchoring_ahead(in_order):
            self.consider_each(in_order)
        self._add_verdicts()
        if self._attachments:
            self._propose_attachments()

    def consider_each(self, found: Sequence[Found]) -> None:
        """Do the first step of `consider`, in the order given."""
        for each in counting(found, self._workspace):
            try:
                self._consider(each)
            except Refused as refusal:
                self._leave_out(_name_of(each), str(refusal))

    def _anchoring_ahead(self, found: Sequence[Found]) -> AbstractContextManager[None]:
        """Have workers parse the code that the later notes cite, if there are many."""
        entries = [
            each._replace(tags=(), fields=None, supersedes=None)
            for each in found
            if isinstance(each, ImportedEntry) and each.cites
        ]
        if len(entries) < _MIN_NOTES_FOR_WORKERS or self._workspace.has_deadline:
            return nullcontext()
        job: dict[str, object] = {
            "path": str(self._source.path),
            "format": self._format,
            "to_memory": self._to_memory,
            "agent": None if self._actor.is_person else self._actor.name,
        }
        return working_ahead("moorline.exchange._worker", self._workspace.root, job, entries)

    def store(self) -> None:
        # Attachments go first: they alone can still be refused.
        proposals = sorted(self._proposals.values(), key=lambda proposal: not proposal.files)
        for start in counting(range(0, len(proposals), BATCH), self._workspace):
            self._source.memory.store.submit_many(
                proposals[start : start + BATCH],
                propose=not self._to_memory,
                pause=_PAUSE_SECONDS if start else 0,
            )
        for setup, outcome in self._setups:
            try:
                setup.apply()
            except Refused as refusal:
                self.items.remove(outcome)
                self._leave_out(setup.source, str(refusal))

    def _consider(self, found: Found) -> None:
        if isinstance(found, ImportedEntry):
            self._consider_entry(found)
        elif isinstance(found, ImportedFile):
            self._consider_file(found)
        elif isinstance(found, Known):
            self.known += 1
        elif isinstance(found, LeftOut):
            raise Refused(found.reason)
        elif not self._to_memory:
            raise Refused("only memories can wait in the inbox. A person imports the rest with --to memory")
        else:
            outcome = ImportOutcome("", redact(found.source), "setup", PROJECT, redact(found.title))
            self.items.append(outcome)
            self._setups.append(_PendingSetup(found, outcome))

    def _leave_out(self, name: str, reason: str) -> None:
        self.left_out.append(LeftOut(redact(name), redact(reason).rstrip(".")))

    def _consider_file(self, file: ImportedFile) -> None:
        """Take a bundle's file, which keeps its path and, unless it is redacted, its bytes."""
        path, given, tier = file
        require_safe_name(path)
        id = path.removesuffix(".md")
        if is_concept(path):
            require_memory_size(len(given))
            _refuse_ended_decision(f"{self._source.path.name}/{path}", given)
            stored = self._raw.read(tier, id)
        else:
            stored = read_bytes(self._workspace.root / MEMORY_FOLDER / path)
        here = self._waiting.get((tier, path), stored)
        redactor = Redactor()
        data = given if is_same(here, given) else cleaned(path, given, redactor)
        if is_same(here, data):
            self.known += 1
            return

        replaced = None
        if here and here == stored and is_concept(path):
            old = file_format.read_memory(id, tier, here)
            new = file_format.read_memory(id, tier, data)
            if _is_superseded_copy(new, old) or _is_changed_rule(new, old):
                replaced = old
        if (here is not None and not replaced) or (tier, path.casefold()) in self._taken:
            raise Refused("it differs from the file that has its path here, which is kept")
        self._taken.add((tier, path.casefold()))

        if is_concept(path):
            revision = Revision(tier, id, replaced.digest if replaced else "", data.decode(errors="replace"))
            self._propose(
                proposal_id(path, data), path, [revision], "" if data == given else "redacted", data
            )
        else:
            self._attachments[path] = data
            if data != given:
                self._leave_out(f"part of {path}", "the redactor masked it")
        self.redactions += redactor.redactions

    def _consider_entry(self, entry: ImportedEntry) -> None:
        """Write a memory file for a record of another tool, or for a wiki page."""
        require_memory_size(len(entry.text))
        redactor, name = Redactor(), redact(entry.source)
        text = redactor.clean(entry.text.replace("\r\n", "\n"), name).strip()
        if not text:
            raise Refused("it has no text, or all of it is private")
        old = entry.supersedes
        if old and not self._actor.is_person and self._verifier.verdict(old).verdict == STALE:
            # The new memory takes the old one's title, which the result would then show.
            raise Refused(f"its memory is withheld. Correct that with `verify {short_id(old.id)}`")
        tier = WORKING if entry.type in LIFETIMES else entry.tier
        title = " ".join(redactor.clean(entry.title, f"the title of {name}").split())[:_MAX_TITLE_CHARS]
        title = title or file_format.title_from(text) or "Note"

        # This is the short id that `remember` would make, so a memory that was edited since is still known.
        new_id = digest(f"{tier}{content_hash(entry.type, text)}{title if old else ''}", SHORT_ID_LENGTH)
        if self._is_known(tier, new_id) or (not old and self._has_same_text(tier, entry.type, text)):
            self.known += 1
            return
        self._taken.add((tier, new_id))

        fields = self._fields(entry, tier, title, text, redactor)
        if old:
            if (old.tier, old.id) in self._taken:
                raise Refused("another page supersedes the same memory. Merge the two")
            self._taken.add((old.tier, old.id))
            fields[SUPERSEDES_KEY] = [short_id(old.id)]
        id = f"{file_format.slug(title)}-{new_id}"
        document = cleaned(f"{id}.md", frontmatter.render(fields, text).encode(), redactor).decode()
        revision = Revision(tier, id, "", document)
        # An edited wiki page brings its memory's stamps, and vouches for nothing.
        is_anchored_here = ANCHORS_KEY in fields and ANCHORS_KEY not in (entry.fields or {})
        revisions = [self._past.with_claim_facts(revision) if is_anchored_here else revision]
        if old:
            changes = {"status": DEPRECATED, SUPERSEDED_BY_KEY: new_id}
            retired = frontmatter.rewrite(self._raw.document(old), changes)
            revisions.append(Revision(old.tier, old.id, old.digest, retired))
        self._propose(id, entry.source, revisions, f"supersedes {short_id(old.id)}" if old else "")
        self.redactions += redactor.redactions

    def _is_known(self, tier: str, id: str) -> bool:
        if (tier, id) in self._taken or id in self._waiting_ids:
            return True
        return bool(self._raw.keys(ids=[id], status=STATUSES))

    def _has_same_text(self, tier: str, type: str, text: str) -> bool:
        return any(memory.tier == tier for memory in self._raw.with_same_text(type, text))

    def _fields(
        self, entry: ImportedEntry, tier: str, title: str, text: str, redactor: Redactor
    ) -> dict[str, Any]:
        tags = redactor.clean_all(list(entry.tags), f"the tags of {redact(entry.source)}")
        given = {
            "type": entry.type,
            "title": title,
            "tags": file_format.clean_tags(tags),
            **(entry.fields or {}),
        }
        fields: dict[str, Any] = {key: value for key, value in given.items() if value or value == 0}
        fields["status"] = STABLE
        fields["generated"] = {"by": f"{self._format}/import", "at": _creation_time(entry.created, tier)}
        fields[FORMAT_KEY] = FORMAT
        anchors = self._anchors(entry, text) if tier != KNOWLEDGE else []
        if anchors:
            fields[ANCHORS_KEY] = file_format.anchor_entries(anchors)
        return fields

    def _anchors(self, entry: ImportedEntry, text: str) -> list[Anchor]:
        if not (entry.cites or entry.changed or entry.finds_anchors):
            return []
        file = self._source.path / entry.source if self._source.path.is_dir() else self._source.path
        if entry.finds_anchors:
            return self._past.of_note(text, file)
        return self._past.of_entry(entry, text, self._workspace.relative(file) or "")

    @cached_property
    def _past(self) -> PastAnchors:
        return PastAnchors(self._workspace, self._source.memory, self._verifier)

    def _propose_attachments(self) -> None:
        """Make one inbox item of all the files that are not memories."""
        files = self._attachments
        contents = [(name, digest(files[name])) for name in sorted(files)]
        id = f"files-{digest(repr(contents), SHORT_ID_LENGTH)}"
        title = f"Listings and attachments: {', '.join(list(files)[:3])}"
        if len(files) > 3:
            title += " and more"
        if id in self._source.rejected:
            self._leave_out(title, _REJECTED)
            return
        encoded = tuple((name, b64encode(data).decode()) for name, data in files.items())
        self._add(ImportOutcome(id, "", "files", PROJECT, title), [], verbatim=True, files=encoded)

    def _propose(
        self, id: str, source: str, revisions: list[Revision], note: str, verbatim: bytes | None = None
    ) -> None:
        """Check a memory and add it to the import. Pass `verbatim` for a file that must keep its bytes."""
        if id in self._source.rejected:
            raise Refused(_REJECTED)
        first = revisions[0]
        memory = file_format.read_memory(first.id, first.tier, verbatim or (first.after or "").encode())
        problem = memory.problem or (_instructs_agents(memory) and parse_rule(memory).problem)
        if problem:
            raise Refused(problem)
        if memory.status == DEPRECATED and not (self._to_memory or first.before or self._format == "okf"):
            raise Refused("it is superseded, so there is nothing to approve. --to memory keeps it as history")
        self._add(item_of(memory, id, redact(source), note), revisions, verbatim=verbatim is not None)
        self._unchecked[len(self.items) - 1] = memory

    def _add_verdicts(self) -> None:
        unchecked, self._unchecked = self._unchecked, {}
        verdicts = self._verifier.verdicts(list(unchecked.values()))
        for position, verdict in zip(unchecked, verdicts, strict=True):
            item = self.items[position]
            if verdict.verdict == STALE:
                item = item._replace(note="; ".join(filter(None, (item.note, f"stale: {verdict.reason}"))))
            self.items[position] = item._replace(verdict=verdict.verdict)

    def _add(
        self,
        item: ImportOutcome,
        revisions: list[Revision],
        *,
        verbatim: bool,
        files: tuple[tuple[str, str], ...] = (),
    ) -> None:
        reason = f"From {self._format} {item.source}".strip() + (". It has a guard" if item.guard else "")
        self._proposals[item.id] = Proposal(
            item.id,
            ACTION,
            item.title,
            reason,
            self._actor.name,
            clock.now(),
            revisions,
            verbatim,
            files=files,
        )
        self.items.append(item._replace(id=revisions[0].id) if self._to_memory and revisions else item)


def item_of(memory: Memory, id: str, source: str, note: str = "") -> ImportOutcome:
    """Describe a memory for the import's report, with what its guard would enforce."""
    checks = parse_rule(memory).guard._asdict() if _instructs_agents(memory) else {}
    guard = {name: list(values) for name, values in checks.items() if values}
    title = f"Superseded, not served: {memory.title}" if memory.status == DEPRECATED else memory.title
    return ImportOutcome(
        id,
        source,
        memory.type,
        memory.tier,
        title,
        note,
        standing=memory.type in STANDING,
        guard=guard or None,
    )


def _refuse_ended_decision(path: str, data: bytes) -> None:
    """Refuse a decision record that is not in force, unless it says so in OKF's own terms, which are obeyed."""
    try:
        fields, body = parse_page(data)
    except Refused:
        return  # It is refused later, with the reason.
    is_okf_status = str(fields.get("status")).lower() in (DRAFT, DEPRECATED) or FORMAT_KEY in fields
    record = None if is_okf_status or b"status" not in data.lower() else read_record(path, fields, body)
    if record and record.objection:
        raise Refused(record.objection)


def _name_of(found: Found) -> str:
    if isinstance(found, ImportedFile):
        return found.path
    return found.name if isinstance(found, LeftOut) else found.source


def _instructs_agents(memory: Memory) -> bool:
    return memory.type in STANDING or GUARD_KEY in memory.fields


def _is_superseded_copy(given: Memory, here: Memory) -> bool:
    """Return True if `given` is the memory that is here, superseded since. Ignoring it would serve both versions."""
    superseded = given.status == DEPRECATED and SUPERSEDED_BY_KEY in given.fields
    return superseded and here.status != DEPRECATED and (given.type, given.text) == (here.type, here.text)


def _is_changed_rule(given: Memory, here: Memory) -> bool:
    """Return True if `given` is another version of the rule that is here, and not an older one.

    Leaving it out would keep enforcing a guard that its authors have changed.
    """
    are_rules = _instructs_agents(given) and _instructs_agents(here)
    return are_rules and here.status != DEPRECATED and given.created >= here.created


def _creation_time(given: str, tier: str) -> str:
    """Working memory starts its life anew, or it might expire before anyone saw it."""
    with suppress(ValueError, OverflowError, OSError):
        if tier != WORKING:
            return clock.now(0.01 - clock.seconds_since(given))
    return clock.now()
