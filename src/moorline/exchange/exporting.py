"""Choosing what an export holds, and writing it without touching anyone else's files."""

import os
from pathlib import Path

from moorline.base.errors import Refused
from moorline.base.files import read_bytes, write_atomically
from moorline.base.redaction import redact
from moorline.core.workspace import MEMORY_FOLDER
from moorline.exchange import backup, okf, wiki
from moorline.exchange.parts import Parts
from moorline.exchange.source import cleaned, counting, is_concept
from moorline.exchange.trees import Tree, is_archive_name, packed, walk
from moorline.exchange.values import Exported, LeftOut
from moorline.memory.backends import RESERVED
from moorline.memory.file_format import read_memory
from moorline.memory.kinds import DEPRECATED, PRIVATE, PROJECT
from moorline.memory.model import Memory, short_id
from moorline.memory.verdicts import STALE


class Export:
    """For one export: one of `backup`, `okf` and `wiki` gathers it, and `write` delivers it."""

    def __init__(self, parts: Parts, path: Path, format: str) -> None:
        self._parts = parts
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
        taken = backup.take(self._parts.workspace, observations=observations)
        self._tree, self._left_out = taken.tree(), taken.left_out

    def okf(self, private: bool) -> None:
        # A bundle's own index and log may name a withheld memory, so an agent gets neither.
        whole = self._parts.actor.is_person
        documents = self._documents((PRIVATE, PROJECT) if private else (PROJECT,), whole)
        others: Tree = {}
        for member in walk(self._parts.workspace.root / MEMORY_FOLDER) if whole else ():
            if member.regular and not is_concept(member.name) and "/." not in f"/{member.name}":
                others |= self._cleaned(member.name, member.read())
        for name, data in okf.bundle(documents, others).items():
            if (there := self._there(name)) == data:
                self._unchanged += 1
            elif there is None or okf.is_our_listing(name, there):
                self._tree[name] = data
            else:
                raise Refused(
                    f"{self._path / name} exists and differs. Nothing was written: name a new folder."
                )

    def wiki(self) -> None:
        memories = [memory for memory, _ in self._documents((PROJECT,), whole=False)]
        catalog = self._parts.memory.catalog
        catalog.refresh()
        new = [memory for memory in memories if not wiki.has_page(memory, catalog, self._there)]
        self._unchanged = len(memories) - len(new)
        earlier = {name: data for name in RESERVED if (data := self._there(name)) is not None}
        for name, data in wiki.listings(new, earlier).items():
            if name in earlier and not okf.is_our_listing(name, earlier[name]):
                self._left_out.append(LeftOut(name, "the one that is there is not Moorline's, and is kept"))
            elif data != earlier.get(name):
                self._tree[name] = data
        # After the listings: a page that an interrupted export had written would never be listed.
        self._tree |= {wiki.path_of(one): wiki.page(one) for one in counting(new, self._parts.workspace)}

    def write(self, dry_run: bool, mode: int | None) -> Exported:
        """A folder is a copy that can be made again, so its many files do not each wait for the disk."""
        if not dry_run:
            files = {"": packed(self._tree, self._path.name)} if self._is_archive else self._tree
            for name, data in counting(files.items(), self._parts.workspace):
                write_atomically(self._path / name, data, mode=mode, flush=self._is_archive)
            self._parts.audit.record("export", self._format, str(self._path))
        return Exported(
            self._format, str(self._path), dry_run, sorted(self._tree), self._unchanged, self._left_out
        )

    def _there(self, name: str) -> bytes | None:
        if self._is_new:
            return None
        path = self._path / name
        if not Path(os.path.realpath(path)).is_relative_to(self._path) or path.is_dir():
            raise Refused(f"{path} is a folder, or leads out of {self._path} by a link. Name a new folder.")
        return read_bytes(path)

    def _documents(self, tiers: tuple[str, ...], whole: bool) -> list[tuple[Memory, bytes]]:
        """Redacted, since people edit these files. Only `whole` takes what is superseded or withheld."""
        judge, documents = self._parts.memory.verifier(), []
        for tier in tiers:
            shelf = self._parts.memory.catalog.shelves[tier]
            for id in counting(sorted(shelf.stamps()), self._parts.workspace):
                memory = read_memory(id, tier, data := shelf.read(id) or b"")
                if memory.status == DEPRECATED and not whole:
                    continue
                if (memory.problem or not whole) and (judgement := judge.verdict(memory)).verdict == STALE:
                    self._left_out.append(LeftOut(short_id(id), f"withheld: {judgement.reason}"))
                    continue
                for safe in self._cleaned(f"{id}.md", data).values():
                    documents.append((memory if safe == data else read_memory(id, tier, safe), safe))
        return documents

    def _cleaned(self, name: str, data: bytes) -> Tree:
        try:
            return {name: cleaned(name, data)}
        except Refused as refusal:
            self._left_out.append(LeftOut(redact(name), str(refusal)))
            return {}
