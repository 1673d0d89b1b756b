"""The one path by which memory changes: redacted, permitted, applied or proposed, and audited."""

from __future__ import annotations

import logging
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from moorline.base import clock
from moorline.base.errors import Refused, explain, has_no_room, is_busy
from moorline.base.files import digest, read_bytes, write_atomically
from moorline.base.redaction import redact, redact_all
from moorline.core.actors import CAPTURE, PROPOSE, SAVE
from moorline.core.workspace import MEMORY_FOLDER
from moorline.memory import frontmatter
from moorline.memory.file_format import read_memory, with_verification
from moorline.memory.model import (
    ANCHORS_KEY,
    DRAFT,
    GUARD_KEY,
    PROJECT,
    SHORT_ID_LENGTH,
    STABLE,
    STANDING,
    WORKING,
    Anchor,
    Memory,
    short_id,
)
from moorline.memory.paths import is_memory_name
from moorline.memory.paths import is_plain_path as is_plain_path
from moorline.memory.proposals import APPROVED, Proposal, Proposals, Revision
from moorline.memory.verdicts import STALE, Verifier
from moorline.storage.database import is_damage

if TYPE_CHECKING:
    from moorline.base.git import Git
    from moorline.memory._index import MemoryIndex
    from moorline.memory.parts import Parts

PROPOSED, FORGOTTEN = "proposed", "forgotten"
_MANY = 50


class Outcome(NamedTuple):
    id: str
    status: str


class Store:
    def __init__(
        self, parts: Parts, catalog: MemoryIndex, proposals: Proposals, rules_changed: Callable[[], object]
    ) -> None:
        self._parts = parts
        self._catalog = catalog
        self._proposals = proposals
        self._rules_changed = rules_changed
        self._compiles_later = self._must_compile = False

    @contextmanager
    def compiling_once(self) -> Iterator[None]:
        """However many rules change within, they are compiled at the end."""
        self._compiles_later = True
        try:
            yield
        finally:
            self._compiles_later = False
            self._compile()

    def lock(self) -> AbstractContextManager[None]:
        """One writer at a time, across processes and worktrees."""
        return self._parts.workspace.state.transaction()

    def submit(
        self,
        revisions: list[Revision],
        *,
        action: str,
        title: str = "",
        reason: str = "",
        propose: bool = False,
    ) -> Outcome:
        """Apply the revisions if this actor may; else queue them, together, for a person."""
        actor = self._parts.actor
        actor.require(
            CAPTURE if all(r.tier == WORKING for r in revisions) and not propose else PROPOSE, "save this"
        )
        revisions = [_cleaned(revision) for revision in revisions]
        if propose or (not actor.is_person and any(map(self._needs_review, revisions))):
            return self._propose(revisions, action, redact(title), redact(reason))
        if actor.is_person:
            return self._apply(revisions, action, reason)
        with self.lock():
            if originals := [original for revision in revisions if (original := self._original(revision))]:
                self._proposals.keep_replaced(revisions[0].id, originals)
            return self._apply([_as_draft(revision) for revision in revisions], action, reason)

    def _original(self, revision: Revision) -> Revision | None:
        old = self._current(revision) if revision.tier == PROJECT and revision.after else None
        if old is None or self._is_unreviewed(old):
            return None
        return revision._replace(after=self._catalog.source_of(old))

    def accept(self, proposal: Proposal) -> Outcome:
        """Carry out a proposal. The caller checks that the actor is a person."""
        name = self._parts.actor.name
        revisions = (
            proposal.revisions if proposal.verbatim else [confirmed(r, name) for r in proposal.revisions]
        )
        with self.lock():
            self._proposals.decide(proposal, APPROVED, name)
            if proposal.files:
                self._attach(proposal.files)
                self._parts.audit.record("approve", proposal.id, proposal.action)
                return Outcome(proposal.id, STABLE)
            return self._apply(revisions, "approve", proposal.action)

    def submit_many(self, proposals: list[Proposal], *, propose: bool) -> None:
        """Queue each one by itself; or for a person apply them all, and compile the rules once."""
        actor = self._parts.actor
        actor.require(PROPOSE, "import")
        proposals = [p._replace(revisions=list(map(_cleaned, p.revisions))) for p in proposals]
        with self.lock():
            for proposal in proposals:
                if propose or not actor.is_person:
                    self._proposals.add(proposal)
                elif self._proposals.named(proposal.id):
                    self._proposals.decide(proposal, APPROVED, actor.name)
            if actor.is_person and not propose:
                self._attach([file for proposal in proposals for file in proposal.files])
                if revisions := [revision for proposal in proposals for revision in proposal.revisions]:
                    self._apply(revisions, proposals[0].action, f"{len(revisions)} documents")

    def _attach(self, files: Iterable[tuple[str, str]]) -> None:
        folder = self._parts.workspace.root / MEMORY_FOLDER
        contents = {name: b64decode(encoded) for name, encoded in files}
        for name, data in contents.items():
            path = f"{MEMORY_FOLDER}/{name}"
            if not is_plain_path(name) or is_memory_name(name.rpartition("/")[2]):
                raise Refused(f"{redact(name)!r} cannot name a bundle's file. Reject it.")
            if self._parts.workspace.relative(path) is None or read_bytes(folder / name) not in (None, data):
                raise Refused(f"{path} is taken by another file or a link. Move that, or reject these files.")
        for name, data in contents.items():
            write_atomically(folder / name, data)

    def relocate(self, revision: Revision) -> None:
        """Record that anchored code moved. No claim changes, so it needs no review and makes no draft."""
        self._parts.actor.require(SAVE, "record moved code")
        self._apply([revision], "move", "")

    def copy_working(self, documents: dict[str, str]) -> None:
        """Store working memories, by id, exactly as another checkout of the same run holds them."""
        for id, document in documents.items():
            self._catalog.shelves[WORKING].write(id, document)

    def landed(self) -> set[str]:
        """The ids of the files that the default branch holds as they are here."""
        git, prefix = self._parts.workspace.git, f"{MEMORY_FOLDER}/"
        return {
            path[len(prefix) : -len(".md")]
            for tip in self._default_tips()
            for path in set(git.paths("ls-tree", "-r", "--name-only", tip, "--", prefix)).difference(
                change.new for change in git.changes(tip, prefix, renames=False)
            )
        }

    def as_landed(self, id: str) -> list[str]:
        """A project memory's document on the default branch, here and at the remote, where it is there."""
        return list(
            filter(None, (_committed(self._parts.workspace.git, tip, id) for tip in self._default_tips()))
        )

    def has_landed(self, memory: Memory) -> bool:
        # By lines, as git may have changed their ends.
        here = self._catalog.source_of(memory).splitlines()
        return here in map(str.splitlines, self.as_landed(memory.id))

    def _is_unreviewed(self, memory: Memory) -> bool:
        return memory.status == DRAFT and not self.has_landed(memory)

    def _default_tips(self) -> list[str]:
        refs = self._parts.workspace.refs
        tips = (
            refs.resolve(f"refs/{place}/{refs.default_branch()}") for place in ("heads", "remotes/origin")
        )
        return [tip for tip in dict.fromkeys(tips) if tip]

    def _current(self, revision: Revision) -> Memory | None:
        data = self._catalog.shelves[revision.tier].read(revision.id)
        return None if data is None else read_memory(revision.id, revision.tier, data)

    def _needs_review(self, revision: Revision) -> bool:
        old, new = self._current(revision), _result(revision)
        if any(_is_policy(memory) for memory in (old, new)):
            return True
        if revision.tier == WORKING:
            return False
        if revision.tier != PROJECT or not self._parts.actor.may(SAVE):
            return True
        if old is None or self._is_unreviewed(old):
            return False
        return Verifier(self._parts).verdict(old).verdict != STALE

    def _propose(self, revisions: list[Revision], action: str, title: str, reason: str) -> Outcome:
        self._parts.actor.require(PROPOSE, "save this")
        first = revisions[0]
        subject = _result(first) or self._current(first)
        title = title or (subject.title if subject else "")
        # A new memory keeps its proposal's id, so the id that its writer was given goes on working.
        # Two different changes to one memory are two proposals.
        change = [(r.id, r.before, _essence(_result(r))) for r in revisions]
        id = f"{action}-{digest(f'{action}{change}', SHORT_ID_LENGTH)}" if first.before else first.id
        author = self._parts.actor.name
        self._proposals.add(Proposal(id, action, title, reason, author, clock.now(), revisions))
        self._parts.audit.record("propose", id, action)
        return Outcome(id, PROPOSED)

    def _apply(self, revisions: list[Revision], action: str, detail: str) -> Outcome:
        with self.lock():
            olds = [self._current(revision) for revision in revisions]
            news = list(map(_result, revisions))
            for revision, old, new in zip(revisions, olds, news, strict=True):
                # A write that a crash cut short may be repeated.
                if (old.digest if old else "") != revision.before and _essence(old) != _essence(new):
                    raise Refused(
                        f"Memory {short_id(revision.id)} changed since this {action} was prepared. "
                        "Nothing was saved: look at it again, and redo or reject the change."
                    )
            self._write(revisions, news)
            self._parts.audit.record(action, revisions[0].id, detail)
        self._must_compile |= any(memory and memory.type in STANDING for memory in (*olds, *news))
        self._compile()
        for revision in revisions:
            self._parts.plugins.call("moorline_memory_changed", bool, action=action, id=revision.id)
        return Outcome(revisions[0].id, news[0].status if news[0] else FORGOTTEN)

    def _compile(self) -> None:
        if self._compiles_later or not self._must_compile:
            return
        self._must_compile = False
        # The rule is saved, and an error would undo only the inbox's half of that.
        try:
            self._rules_changed()
        except (Refused, OSError) as error:
            cure = "moorline: saved, but not yet compiled for agents: %s Then run `moorline sync`."
            logging.getLogger("moorline").warning(cure, explain(error))

    def _write(self, revisions: list[Revision], results: list[Memory | None]) -> None:
        catalog = self._catalog
        current = {tier for tier in {revision.tier for revision in revisions} if catalog.is_current(tier)}
        # A write may make a subfolder, which only a scan records.
        current -= {revision.tier for revision in revisions if "/" in revision.id}
        together = (
            [r for r in revisions if r.tier != WORKING and not r.before] if len(revisions) > _MANY else []
        )
        if together:
            from concurrent.futures import ThreadPoolExecutor

            # Each file waits for the disk, and flushes that overlap share one wait.
            with ThreadPoolExecutor(32) as pool:
                list(pool.map(self._put, together))
        for revision in revisions:
            if not together or revision.tier == WORKING or revision.before:
                self._put(revision)
        try:
            with catalog.db.transaction():
                for tier in current:
                    catalog.record_version(tier, catalog.shelves[tier].version())
                for revision, result in zip(revisions, results, strict=True):
                    catalog.reindex(revision.tier, revision.id, result)
        except Exception as error:
            # The documents are saved, and the next reader finds the index behind them.
            if not (is_damage(error) or has_no_room(error) or is_busy(error)):
                raise

    def _put(self, revision: Revision) -> None:
        shelf = self._catalog.shelves[revision.tier]
        if revision.after is None:
            shelf.delete(revision.id)
        else:
            shelf.write(revision.id, revision.after)


@lru_cache(maxsize=8)
def _committed(git: Git, commit: str, id: str) -> str:
    shown = git.raw("cat-file", "blob", f"{commit}:{MEMORY_FOLDER}/{id}.md", accept=(0, 128))
    return shown.decode(errors="replace")


def _essence(memory: Memory | None) -> object:
    """What it says, whoever said so and when."""
    return memory and (memory.text, memory.fields | {"generated": "", "verified": ""})


def confirmed(revision: Revision, person: str) -> Revision:
    """A draft as it is once a person has approved it."""
    memory = _result(revision)
    if memory is None or revision.after is None or memory.status not in (DRAFT, STABLE):
        return revision
    changes = {"status": STABLE, "verified": with_verification(memory, person)}
    return revision._replace(after=frontmatter.rewrite(revision.after, changes))


def _result(revision: Revision) -> Memory | None:
    return (
        None if revision.after is None else read_memory(revision.id, revision.tier, revision.after.encode())
    )


def _is_policy(memory: Memory | None) -> bool:
    # An unreadable file may be a rule.
    return bool(memory and (memory.type in STANDING or GUARD_KEY in memory.fields or memory.problem))


def _as_draft(revision: Revision) -> Revision:
    memory = _result(revision)
    if revision.tier == PROJECT and revision.after and memory and memory.status == STABLE:
        return revision._replace(after=frontmatter.rewrite(revision.after, {"status": DRAFT}))
    return revision


def _cleaned(revision: Revision) -> Revision:
    """Refuses an id that could leave its folder, and a document that could not be read back."""
    if (
        not is_memory_name(f"{revision.id.rpartition('/')[2]}.md")
        or not is_plain_path(revision.id)
        or (not revision.before and redact(revision.id) != revision.id)
    ):
        raise Refused(f"{redact(revision.id)!r} cannot name a memory. Use a plain relative name.")
    if revision.after is None:
        return revision
    if problem := read_memory(revision.id, revision.tier, revision.after.encode(errors="replace")).problem:
        raise Refused(f"This memory cannot be saved: {problem}.")
    return revision._replace(after=redact_document(revision.after))


def redact_document(text: str) -> str:
    """Field by field, so that the YAML stays valid and a document with nothing to hide keeps its bytes."""
    fields, body = frontmatter.parse(text)
    clean = {
        key: _without_secrets(value) if key.lower() == ANCHORS_KEY else redact_all({key: value})[key]
        for key, value in fields.items()
        if redact(key) == key
    }
    changes = {key: clean.get(key) for key, value in fields.items() if clean.get(key) != value}
    if (clean_body := redact(body)) != body or changes:
        text = frontmatter.rewrite(text, changes, None if clean_body == body else clean_body)
    return frontmatter.with_comments(text, redact)


def _without_secrets(anchors: Any) -> Any:
    """An anchor's own keys hold only names and hashes, and `get_token:9f2c41` would pass for a secret."""
    if isinstance(anchors, list):
        return list(map(_without_secrets, anchors))
    if not isinstance(anchors, dict):
        return anchors
    own = {key: value for key, value in anchors.items() if key.lower() in Anchor._fields}
    return own | redact_all({key: value for key, value in anchors.items() if key not in own})
