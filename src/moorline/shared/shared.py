"""`project.shared`: adds, updates, lists and removes sources, and reports hand edits to their copies."""

import builtins
import os
import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from moorline.base import caller, clock
from moorline.base.errors import NotFound, Refused, suggest
from moorline.base.files import write_atomically
from moorline.base.findings import Finding
from moorline.base.redaction import redact
from moorline.code.sources import Source, WorkingTree
from moorline.core.core import Core
from moorline.core.workspace import SHARED_FILE
from moorline.memory.memories import Memories
from moorline.memory.model import GUARD_KEY, PROJECT, Memory, short_id
from moorline.memory.paths import project_path
from moorline.memory.proposals import Revision
from moorline.shared.fetching import fetch
from moorline.shared.items import (
    EditedCopy,
    SharedItem,
    copied_memories,
    edited_copies,
    item_hash,
    shared_items,
)
from moorline.shared.pins import Pin, parse_pins, render_pins, require_source_name
from moorline.storage.recovery import only_reads

_SECONDS_IN_A_DAY = 86400


class SharedSource(NamedTuple):
    name: str
    url: str
    rev: str
    commit: str
    date: str  # When the pinned commit was made.
    age_days: int
    items: list[str]
    exclude: list[str]
    edits: list[EditedCopy]


class ItemChange(NamedTuple):
    item: str
    change: str  # "added", "changed" or "removed".
    title: str
    changes_guard: bool


class SourceUpdate(NamedTuple):
    name: str
    commit: str
    changes: Sequence[ItemChange] = ()
    skipped: Sequence[str] = ()  # The memories of the source that are not shared, each with the reason.
    warnings: Sequence[str] = ()
    error: str = ""  # Why the source was left as it was.


class Shared:
    """A copy consists of ordinary project memories, so it is compiled, enforced and recalled as they are."""

    def __init__(self, core: Core, *, memory: Memories) -> None:
        self._core = core
        self._workspace = core.workspace
        self._memory = memory

    def add(
        self, url: str, *, rev: str, name: str | None = None, exclude: Sequence[str] = ()
    ) -> SourceUpdate:
        """Copy the rules, skills and knowledge of a git repository, as they are at `rev`."""
        self._core.actor.require_person("add a shared source")
        url = self._url_to_store(url)
        name = require_source_name(name or _name_from(url))
        if name in self._pins():
            raise Refused(f"There is already a source {name}. Update it, or choose another with --name.")
        empty = Pin(name=name, url=url, rev=rev, commit="", date="", exclude=[], items={})
        return self._copy(empty, rev, exclude=exclude)

    def update(
        self,
        name: str | None = None,
        *,
        rev: str | None = None,
        exclude: Sequence[str] = (),
        include: Sequence[str] = (),
        force: bool = False,
    ) -> builtins.list[SourceUpdate]:
        """Move one source, or all, to where its revision points now, or to `rev`.

        `exclude` leaves items out and `include` takes them back; without `rev`, the commit then stays.
        `force` discards hand edits. Without `name`, a source that fails has an `error` and the others go on.
        """
        self._core.actor.require_person("update a shared source")
        pins = [self._pin(name)] if name else builtins.list(self._pins().values())
        if len(pins) != 1 and (rev or exclude or include):
            raise Refused("Name the source that --rev, --exclude or --include is for.")
        updates = []
        for pin in pins:
            wanted = rev or (pin.commit if exclude or include else pin.rev)
            try:
                updates.append(self._copy(pin._replace(rev=rev or pin.rev), wanted, exclude, include, force))
            except Refused as refusal:
                if name:
                    raise
                updates.append(SourceUpdate(pin.name, pin.commit, error=str(refusal)))
        return updates

    def remove(self, name: str, *, force: bool = False) -> SourceUpdate:
        """Delete a source's pin and its copy. `force` discards hand edits."""
        self._core.actor.require_person("remove a shared source")
        pin = self._pin(name)
        changes, warnings = self._replace_copy(pin, {}, force)
        self._save_pin(name, None)
        self._core.audit.record("unshare", name)
        return SourceUpdate(name, pin.commit, changes, warnings=warnings)

    @only_reads
    def list(self) -> builtins.list[SharedSource]:
        """Describe each source from the project's own files, without using the network."""
        tree = WorkingTree(self._workspace)
        return [
            SharedSource(
                name=pin.name,
                url=pin.url,
                rev=pin.rev,
                commit=pin.commit,
                date=pin.date,
                age_days=max(0, int(clock.seconds_since(clock.day(pin.date)) // _SECONDS_IN_A_DAY)),
                items=sorted(pin.items),
                exclude=pin.exclude,
                edits=edited_copies(pin, copied_memories(pin, tree)),
            )
            for pin in self._pins().values()
        ]

    def _copy(
        self,
        pin: Pin,
        rev: str,
        exclude: Sequence[str] = (),
        include: Sequence[str] = (),
        force: bool = False,
    ) -> SourceUpdate:
        fetched = fetch(pin.url, rev, self._workspace.root)
        offered, skipped = shared_items(fetched.files)
        if not offered and not pin.commit:
            raise Refused(f"{pin.url} has no approved rule, skill or unanchored memory at {rev}.")
        excluded = {*pin.exclude, *(_item_named(given, builtins.list(offered)) for given in exclude)}
        excluded -= {_item_named(given, pin.exclude) for given in include}
        items = {name: item for name, item in offered.items() if name not in excluded}
        changes, warnings = self._replace_copy(pin, items, force)
        hashes = {name: item_hash(item.memory) for name, item in items.items()}
        self._save_pin(
            pin.name,
            pin._replace(commit=fetched.commit, date=fetched.date, exclude=sorted(excluded), items=hashes),
        )
        self._core.audit.record("share", pin.name, fetched.commit)
        reasons = [f"{name}: {reason}" for name, reason in skipped.items()]
        return SourceUpdate(pin.name, fetched.commit, changes, reasons, warnings)

    def _replace_copy(
        self, pin: Pin, items: dict[str, SharedItem], force: bool
    ) -> tuple[builtins.list[ItemChange], Sequence[str]]:
        """Make the pin's folder hold exactly these items. Return what changed, and warnings from compiling."""
        copies = copied_memories(pin, WorkingTree(self._workspace))
        # A copy that is already right is left alone, so an update that was killed can be run again.
        outdated = [
            name
            for name in sorted({*copies, *items})
            if name not in copies
            or name not in items
            or item_hash(copies[name]) != item_hash(items[name].memory)
        ]
        lost = [
            edit.item for edit in edited_copies(pin, copies) if edit.item in outdated and edit.item in copies
        ]
        if lost and not force:
            raise Refused(
                f"{project_path(f'{pin.folder}/{lost[0]}')} was changed by hand, and that would be lost. "
                "Move the file out of that folder to keep it, or pass --force."
            )
        revisions, changes = [], []
        for name in outdated:
            old, new = copies.get(name), items.get(name)
            before, after = old.digest if old else "", new.document if new else None
            revisions.append(Revision(PROJECT, f"{pin.folder}/{name}", before, after))
            changes.append(_describe_change(name, old, new.memory if new else None))
        if not revisions:
            return [], []
        return changes, self._memory.store.submit(revisions, action="share", reason=pin.name).warnings

    def _url_to_store(self, url: str) -> str:
        """Refuse a URL with a credential, and make a relative path start at the root, as later updates do."""
        has_user = re.match(r"(?i)https?://[^/]*@", url)
        if (has_user and urlsplit(url).password) or redact(url) != url:
            raise Refused(
                "The URL holds a credential, and would be committed. Let git's credential helper give it."
            )
        if not os.path.isabs(url) and os.path.isdir(caller.cwd() / url):
            return os.path.relpath(caller.cwd() / url, self._workspace.root).replace(os.sep, "/")
        return url

    def _pins(self) -> dict[str, Pin]:
        return parse_pins(WorkingTree(self._workspace).read(SHARED_FILE))

    def _pin(self, name: str) -> Pin:
        pins = self._pins()
        if name not in pins:
            raise NotFound(f"There is no source {name!r}.{suggest(name, pins)} See `moorline shared list`.")
        return pins[name]

    def _save_pin(self, name: str, pin: Pin | None) -> None:
        """Write one source's pin, or delete it if `pin` is None."""
        path = self._workspace.root / SHARED_FILE
        with self._memory.store.lock():
            pins = [other for other in self._pins().values() if other.name != name]
            if pin:
                pins.append(pin)
            if pins:
                write_atomically(path, render_pins(pins))
            else:
                path.unlink(missing_ok=True)


def hand_edits(source: Source) -> list[Finding]:
    """Return a finding for each copied item that is no longer as its source has it."""
    findings = []
    for pin in parse_pins(source.read(SHARED_FILE)).values():
        for edit in edited_copies(pin, copied_memories(pin, source)):
            message = f"This file belongs to the shared source {pin.name}, and was {edit.change} by hand."
            hint = f"Make the change in {pin.url}, and undo it here."
            if edit.change != "added":
                hint += f" To leave the item out: `moorline shared update {pin.name} --exclude {edit.item}`."
            findings.append(Finding("shared", project_path(f"{pin.folder}/{edit.item}"), 1, message, hint))
    return findings


def _name_from(url: str) -> str:
    last_part = re.split(r"[/:\\]", url.rstrip("/\\").removesuffix(".git").rstrip("/"))[-1]
    return re.sub(r"[^a-z0-9_-]+", "-", last_part.lower()).strip("-_")


def _item_named(given: str, names: Sequence[str]) -> str:
    """Return the item that a user means by its name, its file name or its short id."""
    wanted = given.strip().removesuffix(".md")
    if wanted in names:
        return wanted
    matches = [name for name in names if wanted in (name.rpartition("/")[2], short_id(name))]
    if len(matches) != 1:
        hint = f" Did you mean {' or '.join(matches)}?" if matches else suggest(wanted, names)
        raise NotFound(f"{given!r} names no single item.{hint} `moorline shared list` shows the names.")
    return matches[0]


def _describe_change(name: str, old: Memory | None, new: Memory | None) -> ItemChange:
    old_guard, new_guard = (memory.fields.get(GUARD_KEY) if memory else None for memory in (old, new))
    shown = new or old
    change = "removed" if new is None else "added" if old is None else "changed"
    return ItemChange(name, change, shown.title if shown else "", changes_guard=old_guard != new_guard)
