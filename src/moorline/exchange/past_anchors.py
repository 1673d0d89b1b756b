"""Anchors an imported note to the code as it was when the note was written.

The ordinary verdict then says whether that code has changed since.
"""

import time
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from moorline.base import clock
from moorline.base.errors import Refused
from moorline.base.redaction import redact
from moorline.code.git_objects import CachingBlobReader
from moorline.code.index import CodeView
from moorline.code.language import is_code
from moorline.code.naming import is_test
from moorline.code.sources import Commit
from moorline.core.workspace import Workspace
from moorline.exchange.file_history import FileHistory, FileVersion, content_hashes
from moorline.exchange.named_symbols import described_by, named_in
from moorline.exchange.values import Found, ImportedEntry
from moorline.memory.anchoring import MAX_ANCHORS, Anchoring
from moorline.memory.memories import Memories
from moorline.memory.model import Anchor
from moorline.memory.proposals import Revision
from moorline.memory.store import result_of
from moorline.memory.verdicts import FRESH, Verifier

_TODAY = ""  # In place of a commit: the working tree.
# A note that was committed later than this after it was written says nothing about the rest of that commit.
_SAME_WORK_SECONDS = 2 * 86400
_MAX_CHANGED_SYMBOLS = 8
# A memory of these types is a copy of its file, and so is about all of it.
_COPIES = ("code", "document")
_PAGES = (".md", ".html", ".rst", ".txt", ".svg")
# Each view holds a listing of its commit, and the files that it has read.
_VIEWS_KEPT = 12


class _PastFile(NamedTuple):
    path: str
    commit: str
    is_exact: bool = True  # False if the writer saw an uncommitted state near this commit.


class PastAnchors:
    def __init__(self, workspace: Workspace, memories: Memories, today: Verifier | None = None) -> None:
        """Pass the operation's verifier as `today` if it has one, so that nothing is worked out twice."""
        self._workspace = workspace
        self._memories = memories
        self._verifier_today = today or memories.raw.verifier()
        self._today = self._verifier_today.view
        self._history = FileHistory(workspace.git)
        self._blobs = CachingBlobReader(workspace.git)
        self._verifier = lru_cache(_VIEWS_KEPT)(self._open_verifier)
        self._changed_symbols = cache(self._find_changed_symbols)
        self._hashes_today = cache(lambda path: content_hashes(self._today.source.read(path) or b""))
        self._commits: set[str] = set()  # Those that anchors were stamped at.

    def _open_verifier(self, commit: str) -> Verifier:
        if commit == _TODAY:
            return self._verifier_today
        return self._memories.raw.verifier(Commit(self._workspace, commit, blobs=self._blobs))

    def _view(self, commit: str) -> CodeView:
        return self._verifier(commit).view

    def with_claim_facts(self, revision: Revision) -> Revision:
        """Record which parts of the code a new memory describes, from the code that each anchor was stamped with."""
        memory = result_of(revision)
        # Code that is the same today needs no old version parsed.
        anchors = memory.anchors if memory else ()
        stamped_at = {each.commit for each in anchors if self._verifier_today.anchor(each).verdict != FRESH}
        for commit in [_TODAY, *sorted(each for each in self._commits if each[:12] in stamped_at)]:
            # Hashing a large file is slow, so a whole file is compared only at its own commit.
            skipped = [
                each.ref for each in anchors if commit and not each.name and each.commit != commit[:12]
            ]
            revision = self._memories.reviser(self._verifier(commit)).with_claim_facts(revision, skipped)
        return revision

    def of_entry(self, entry: ImportedEntry, text: str, note_path: str) -> list[Anchor]:
        """Anchor the files that an entry cites. `note_path` is its own file, if that is in this repository."""
        added = self._history.first_added(note_path) if note_path else None
        created = _seconds(entry.created)
        # The commit that added the note holds the work that the note describes.
        work = added if added and abs(added.time - (created or added.time)) < _SAME_WORK_SECONDS else None
        confirmed = _seconds(entry.confirmed) or created or (work.time if work else None)
        anchors: list[Anchor] = []
        whole_files: dict[Anchor, _PastFile] = {}
        for cited in entry.cites[:MAX_ANCHORS]:
            path = self._workspace.relative(cited) if cited.isprintable() else None
            past = path and self._past_file(path, entry.hashes.get(cited, ""), confirmed, work)
            found = self._narrowed(past, entry._replace(text=text), work) if past else []
            if past and past.is_exact and not found:
                found = self._whole(past)
                whole_files |= dict.fromkeys(found, past)
            anchors += found or [self._unverified(cited)]
        # Whole files are stamped last, since most are dropped and a large one is slow to hash.
        anchors = [
            stamped
            for anchor in _without_incidental(anchors, text)
            for stamped in (self._stamped(whole_files[anchor]) if anchor in whole_files else [anchor])
        ]
        anchors += map(self._unverified, entry.changed)
        return list({anchor.ref: anchor for anchor in anchors}.values())[:MAX_ANCHORS]

    def of_note(self, text: str, file: Path) -> list[Anchor]:
        """Anchor the symbols that a text names, as they were when its file was last written."""
        commit = self._commit_when_written(file) if "`" in text else ""
        past = self._resolved([], text, commit) if commit else []
        today = self._resolved([], text, _TODAY)
        # A symbol that is newer than that commit was uncommitted when the note was written.
        return list({anchor.ref: anchor for anchor in (*today, *past)}.values())

    def _commit_when_written(self, file: Path) -> str:
        path = self._workspace.relative(file)
        versions = self._history.versions(path) if path else []
        if versions and not self._workspace.git.changes("HEAD", f":(literal){path}"):
            return versions[0].commit
        return self._history.commit_at(file.stat().st_mtime) if file.exists() else ""

    def _past_file(
        self, path: str, sha: str, when: float | None, work: FileVersion | None
    ) -> _PastFile | None:
        """Find the version of a file that the writer saw. Return None if it is known to be lost."""
        if not (sha or when) or sha in self._hashes_today(path):
            return _PastFile(path, _TODAY)
        exact = self._history.with_hash(path, sha, when or time.time()) if sha else None
        if exact:
            return _PastFile(path, exact.commit)
        versions = self._history.versions(path)
        earlier = [version for version in versions if when and version.time <= when]
        if sha and len(earlier) == len(versions):
            return None  # The writer saw edits that were never committed.
        if work and when and when <= work.time:
            return _PastFile(path, work.commit, is_exact=not sha)
        if earlier:
            return _PastFile(path, earlier[0].commit, is_exact=not sha)
        return None if sha else _PastFile(path, _TODAY)

    def _narrowed(self, past: _PastFile, entry: ImportedEntry, work: FileVersion | None) -> list[Anchor]:
        """Anchor the symbols that the note names, or that its commit changed, or that its title spells out."""
        symbols = [] if entry.type in _COPIES else self._view(past.commit).symbols(past.path)
        about = named_in(f"{entry.title}\n{entry.text}", symbols)
        if not about and _is_source(past.path):
            changed = self._changed_symbols(past.path, work.commit) if work else set()
            about = [symbol for symbol in symbols if symbol.name in changed] or described_by(
                entry.title, symbols
            )
        refs = [f"{past.path}::{symbol.name}" for symbol in about]
        return self._resolved(refs, entry.text, past.commit) if refs else []

    def _whole(self, past: _PastFile) -> list[Anchor]:
        """Return an anchor on the whole file or folder, not yet stamped, or none if there is no such thing."""
        view = self._view(past.commit)
        if view.exists(past.path):
            return [Anchor(past.path)]
        return [Anchor(f"{past.path}/")] if view.source.is_folder(past.path) else []

    def _stamped(self, past: _PastFile) -> list[Anchor]:
        return self._resolved([past.path], "", past.commit) or [self._unverified(past.path)]

    def _find_changed_symbols(self, path: str, commit: str) -> set[str]:
        lines = self._history.changed_lines(commit, path)
        symbols = self._view(commit).symbols(path) if lines else []
        outermost_first = sorted(symbols, key=lambda each: each.start - each.end)
        names = {line: each.name for each in outermost_first for line in range(each.start, each.end + 1)}
        changed = {names[line] for line in lines if line in names}
        return changed if len(changed) <= _MAX_CHANGED_SYMBOLS else set()

    def _resolved(self, refs: list[str], text: str, commit: str) -> list[Anchor]:
        with suppress(Refused):
            anchors = Anchoring(self._workspace, self._view(commit)).resolve(refs, text)
            self._commits.add(commit)
            return [each._replace(commit=commit[:12]) if commit and each.commit else each for each in anchors]
        return []

    def _unverified(self, path: str) -> Anchor:
        """Return an anchor with no fingerprint, which is stale until someone verifies it."""
        safe = redact(path)  # First, since as a path a URL loses the slashes that mark its password.
        return Anchor(self._workspace.relative(safe) or PurePosixPath(safe).name)


def working_order(found: Found) -> tuple[str, str]:
    """Return a sort key that brings together the notes on one version of a file, so that it is parsed once."""
    if not isinstance(found, ImportedEntry) or not found.cites:
        return "", ""
    return next(filter(_is_source, found.cites), ""), found.confirmed or found.created


def _is_source(path: str) -> bool:
    return is_code(path) and not is_test(path)


def _without_incidental(anchors: list[Anchor], text: str) -> list[Anchor]:
    """Drop the whole files that a note cites but does not name, since tools cite all that a session touched.

    Its first source file is taken as its subject. If that was narrowed to symbols, any other file can go.
    If not, only tests and pages can.
    """
    subject = next((anchor for anchor in anchors if _is_source(anchor.path)), None)
    if subject is None:
        return anchors

    def is_incidental(anchor: Anchor) -> bool:
        if anchor.name or anchor.is_folder or PurePosixPath(anchor.path).name in text:
            return False
        return bool(subject.name) or is_test(anchor.path) or anchor.path.endswith(_PAGES)

    return [anchor for anchor in anchors if not is_incidental(anchor)]


def _seconds(moment: str) -> float | None:
    with suppress(ValueError, OverflowError, OSError):
        return time.time() - clock.seconds_since(moment)
    return None
