"""Chooses what an export holds, and writes it without touching anyone else's files."""

import os
from pathlib import Path
from typing import NamedTuple

from moorline.base.errors import Refused
from moorline.base.files import read_bytes, write_atomically
from moorline.base.redaction import Redaction, Redactor, redact
from moorline.core.core import Core
from moorline.core.workspace import MEMORY_FOLDER
from moorline.exchange import backup, okf, wiki
from moorline.exchange.source import cleaned, counting, is_concept
from moorline.exchange.trees import Tree, is_archive_name, packed, walk
from moorline.exchange.values import Exported, LeftOut
from moorline.memory.file_format import read_memory
from moorline.memory.memories import Memories
from moorline.memory.model import DEPRECATED, PRIVATE, PROJECT, STANDING, Memory, short_id
from moorline.memory.paths import RESERVED, is_record_path
from moorline.memory.verdicts import STALE


class _Cleaned(NamedTuple):
    """A file as it may be exported."""

    name: str
    data: bytes
    redactions: list[Redaction]
    refusal: str = ""  # Why it cannot be made safe. It then has no data.


def _clean(name: str, data: bytes) -> _Cleaned:
    redactor = Redactor()
    try:
        return _Cleaned(name, cleaned(name, data, redactor), redactor.redactions)
    except Refused as refusal:
        return _Cleaned(name, b"", redactor.redactions, str(refusal))


class Export:
    """Handles one export. Call one of `backup`, `okf` and `wiki` to choose its files, then `write`."""

    def __init__(self, core: Core, memory: Memories, path: Path, format: str) -> None:
        self._core = core
        self._raw = memory.raw
        self._redactions: list[Redaction] = []
        self._path = path
        self._format = format
        self._is_new = not os.path.lexists(path)
        self._is_archive = format == "backup" or is_archive_name(path)
        self._tree: Tree = {}
        self._unchanged = 0
        self._left_out: list[LeftOut] = []
        if not self._is_new and (self._is_archive or not path.is_dir()):
            raise Refused(f"{path} exists, and an export replaces nothing. Name a new file.")

    def backup(self, observations: bool) -> None:
        taken = backup.take(self._core.workspace, observations=observations)
        self._tree, self._left_out = taken.tree(), taken.left_out

    def okf(self, private: bool) -> None:
        # A bundle's own index and log may name a withheld memory, so an agent gets neither.
        whole = self._core.actor.is_person
        documents = self._documents((PRIVATE, PROJECT) if private else (PROJECT,), whole)
        others: Tree = {}
        for member in walk(self._core.workspace.root / MEMORY_FOLDER) if whole else ():
            is_part_of_memory = is_concept(member.name) or is_record_path(member.name)
            if member.regular and not is_part_of_memory and "/." not in f"/{member.name}":
                others |= self._reported(_clean(member.name, member.read()))
        for name, data in okf.bundle(documents, others).items():
            existing = self._existing(name)
            if existing == data:
                self._unchanged += 1
            elif existing is None or okf.is_our_listing(name, existing):
                self._tree[name] = data
            else:
                raise Refused(
                    f"{self._path / name} exists and differs. Nothing was written: name a new folder."
                )

    def wiki(self) -> None:
        memories = [memory for memory, _ in self._documents((PROJECT,), whole=False)]
        new = [memory for memory in memories if not wiki.has_page(memory, self._raw, self._existing)]
        self._unchanged = len(memories) - len(new)
        earlier = {name: data for name in RESERVED if (data := self._existing(name)) is not None}
        for name, data in wiki.listings(new, earlier).items():
            if name in earlier and not okf.is_our_listing(name, earlier[name]):
                self._left_out.append(LeftOut(name, "the one that is there is not Moorline's, and is kept"))
            elif data != earlier.get(name):
                self._tree[name] = data
        # Pages are written after the listings, or one left by an interrupted export would never be listed.
        self._tree |= {wiki.path_of(one): wiki.page(one) for one in counting(new, self._core.workspace)}

    def write(self, dry_run: bool, mode: int | None) -> Exported:
        if not dry_run:
            files = {"": packed(self._tree, self._path.name)} if self._is_archive else self._tree
            for name, data in counting(files.items(), self._core.workspace):
                # A folder is a copy that can be made again, so its many files do not each wait for the disk.
                write_atomically(self._path / name, data, mode=mode, flush=self._is_archive)
            self._core.audit.record("export", self._format, str(self._path))
        return Exported(
            self._format,
            str(self._path),
            dry_run,
            sorted(self._tree),
            self._unchanged,
            self._left_out,
            self._redactions,
        )

    def _existing(self, name: str) -> bytes | None:
        """Return the file of this name in the target folder, or None if there is none."""
        if self._is_new:
            return None
        path = self._path / name
        if not Path(os.path.realpath(path)).is_relative_to(self._path) or path.is_dir():
            raise Refused(f"{path} is a folder, or leads out of {self._path} by a link. Name a new folder.")
        return read_bytes(path)

    def _documents(self, tiers: tuple[str, ...], whole: bool) -> list[tuple[Memory, bytes]]:
        """Return each memory with its file, redacted again since people edit these files by hand.

        Superseded and withheld memories are included only if `whole` is true, and then say that they are.
        """
        stored = []
        for tier in tiers:
            for id in self._raw.stored_ids(tier):
                data = self._raw.read(tier, id) or b""
                memory = read_memory(id, tier, data)
                if whole or memory.status != DEPRECATED:
                    # Cleaning a file right after reading it spares parsing it again.
                    stored.append((memory, data, _clean(f"{id}.md", data)))
        verdicts = self._raw.verifier().verdicts([memory for memory, _, _ in stored])
        documents = []
        for (memory, data, file), verdict in zip(
            counting(stored, self._core.workspace), verdicts, strict=True
        ):
            tier, id = memory.key
            if verdict.verdict == STALE and (memory.problem or not whole):
                self._left_out.append(LeftOut(short_id(id), f"withheld: {verdict.reason}"))
                continue
            # A rule stays in force whatever its verdict.
            if verdict.verdict == STALE and memory.status != DEPRECATED and memory.type not in STANDING:
                data = okf.marked_stale(memory, data)
                memory, file = read_memory(id, tier, data), _clean(file.name, data)
            for safe in self._reported(file).values():
                documents.append((memory if safe == data else read_memory(id, tier, safe), safe))
        return documents

    def _reported(self, file: _Cleaned) -> Tree:
        """Report what was taken out. Return the file as a tree of one, or an empty tree if it must be left out."""
        self._redactions += file.redactions
        if file.refusal:
            self._left_out.append(LeftOut(redact(file.name), file.refusal))
            return {}
        return {file.name: file.data}
