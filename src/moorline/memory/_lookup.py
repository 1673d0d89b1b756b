"""Finds the rows that a person's or an agent's filters ask for."""

from collections.abc import Collection

from moorline.base.errors import one_of, suggest
from moorline.core.workspace import Workspace
from moorline.memory._index import MemoryIndex
from moorline.memory._queries import one_or_many
from moorline.memory.model import STATUSES, TIERS, TYPES, MemoryFilters, known_type
from moorline.memory.verdicts import Verifier


def typed_filters(
    workspace: Workspace,
    index: MemoryIndex,
    *,
    type: str | Collection[str] | None = None,
    tier: str | Collection[str] | None = None,
    tag: str | Collection[str] | None = None,
    path: str | None = None,
    status: str | None = None,
) -> MemoryFilters:
    """Check filters as someone typed them, and return those that are not empty."""
    filters = MemoryFilters()
    if type:
        for name in one_or_many(type):
            _refuse_misspelt_type(index, name)
        filters["type"] = type
    if tier:
        filters["tier"] = [one_of(name, TIERS, "tier") for name in one_or_many(tier)]
    if tag:
        filters["tag"] = tag
    if path:
        filters["paths"] = [workspace.typed_path(path)]
    if status:
        filters["status"] = one_of(status, STATUSES, "status")
    return filters


def _refuse_misspelt_type(index: MemoryIndex, name: str) -> None:
    """Refuse a type that is close to a known one, unless a file has it. A file may have any type."""
    if name.lower() not in TYPES and not index.rows({"type": name, "limit": 1}) and suggest(name, TYPES):
        known_type(name)


def rows_following_moves(index: MemoryIndex, verifier: Verifier, filters: MemoryFilters) -> list[int]:
    """Return the rows that pass the filters, then those that would if their anchors named the code's new file."""
    rows = index.rows(filters)
    paths = one_or_many(filters.get("paths"))
    if not paths or not index.has_symbol_anchors():
        return rows
    moved_in = {row for path in paths for row in _moved_into(index, verifier, path)}.difference(rows)
    if moved_in:
        passing_the_rest = index.rows({**filters, "paths": None, "limit": None})
        rows += [row for row in passing_the_rest if row in moved_in]
    return rows[: filters.get("limit")]


def _moved_into(index: MemoryIndex, verifier: Verifier, path: str) -> set[int]:
    """Return the rows of memories whose code has come to this file, though their anchors name another."""

    def names_in(file: str) -> set[str]:
        return {symbol.name for symbol in verifier.view.symbols(file)}

    rows = set()
    for anchor in index.anchored_elsewhere(names_in(path), path):
        if anchor.name in names_in(anchor.path):
            continue  # It is still in its own file, and this one only has a namesake.
        memory = index.load([anchor.row]).get(anchor.row)
        if memory and f"{path}::{anchor.name}" in verifier.verdict(memory).places:
            rows.add(anchor.row)
    return rows
