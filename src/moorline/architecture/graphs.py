"""The import graph, kept between checks: only the files that changed are resolved again.

It rests on the list of files and on the bytes that were read, and both are compared at each use.
"""

from __future__ import annotations

import json
from collections import Counter
from typing import TYPE_CHECKING

from moorline.base.files import digest
from moorline.code.snapshot import REVISION
from moorline.code.sources import Overlay, Source
from moorline.code.values import Import, ImportGraph
from moorline.storage import tables

if TYPE_CHECKING:
    from moorline.architecture.parts import Parts
    from moorline.base.progress import Progress

_CHANGED_SHARE = 0.2  # Past this, a new graph is kept.


class _Watched(Overlay):
    """Notes what is read."""

    def __init__(self, source: Source) -> None:
        super().__init__(source, {})
        self.hashes: dict[str, str] = {}
        self.reads: Counter[str] = Counter()

    def read(self, path: str) -> bytes | None:
        data = super().read(path)
        self.hashes[path] = _hash(data)
        self.reads[path] += 1
        return data


def _hash(data: bytes | None) -> str:
    return "" if data is None else digest(data, 16)


def graph_of(parts: Parts, source: Source, paths: list[str], progress: Progress | None) -> ImportGraph:
    """As `CodeView.graph`. `paths` are sorted."""
    db, kind = parts.workspace.database(tables.GRAPHS), type(source).__name__
    roots, view = parts.code.roots, parts.code.view
    question = digest("\0".join([REVISION, *roots, "", *source.files(), "", *paths]))
    if kept := db.value("SELECT value FROM graphs WHERE source = ? AND question = ?", [kind, question]):
        hashes, consulted, (rows, *lists) = json.loads(kept)
        changed = {path for path, old in hashes.items() if _hash(source.read(path)) != old}
        if changed.isdisjoint(consulted) and len(changed) <= _CHANGED_SHARE * len(hashes):
            imports = [
                Import(p, n, s, tuple(to), k, o, t, tuple(names)) for p, n, s, to, k, o, t, names in rows
            ]
            graph = ImportGraph(imports, *lists)
            if not changed:
                return graph
            # Which files need a broken build file is not known.
            if hashes.keys() - consulted >= set(graph.unparsable):
                return _merged(graph, changed, view(source).graph(sorted(changed)))
    watched = _Watched(source)
    graph = view(watched).graph(paths, progress)
    # Each source file is read once for its own imports. Any other read was to resolve another's.
    consulted = list(watched.reads - Counter(graph.files))
    value = json.dumps([watched.hashes, consulted, graph], separators=(",", ":"))
    db.try_write("INSERT OR REPLACE INTO graphs VALUES (?, ?, ?)", [(kind, question, value)])
    return graph


def _merged(old: ImportGraph, changed: set[str], new: ImportGraph) -> ImportGraph:
    def joined(before: list[str], now: list[str]) -> list[str]:
        return sorted({*before} - changed | {*now})

    imports = [found for found in old.imports if found.path not in changed] + new.imports
    return ImportGraph(
        sorted(imports, key=lambda found: found.path),
        joined(old.files, new.files),
        joined(old.unparsable, new.unparsable),
        joined(old.namespace_only, new.namespace_only),
    )
