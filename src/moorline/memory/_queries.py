"""Turns filters on memories into one SQL query on the index."""

import json
from collections.abc import Collection, Iterator, Sequence

from moorline.memory.model import DEPRECATED, MemoryFilters

_IN_LIST = "IN (SELECT value FROM json_each(?))"


def select_rows(filters: MemoryFilters) -> tuple[str, list[str | int]]:
    """Return the SQL and its values that list the rows passing `filters`: most important first, then newest."""
    conditions: list[str] = []
    values: list[str | int] = []
    for condition, condition_values in _conditions(filters):
        conditions.append(condition)
        values += condition_values
    limit = filters.get("limit")
    sql = f"""SELECT key FROM memories WHERE {" AND ".join(conditions)}
        ORDER BY importance DESC, created DESC, key DESC LIMIT ?"""
    return sql, [*values, -1 if limit is None else limit]


def _conditions(filters: MemoryFilters) -> Iterator[tuple[str, list[str]]]:
    statuses = one_or_many(filters.get("status"))
    if statuses:
        yield f"status IN ({_placeholders(statuses)})", statuses
    else:
        yield "status != ?", [DEPRECATED]

    types = one_or_many(filters.get("type"))
    if types:
        yield f"type {_IN_LIST}", [json.dumps([name.strip().lower() for name in types])]

    tiers = one_or_many(filters.get("tier"))
    if tiers:
        yield f"tier IN ({_placeholders(tiers)})", tiers

    for tag in one_or_many(filters.get("tag")):
        yield "key IN (SELECT key FROM memory_tags WHERE tag = ?)", [tag.strip().casefold()]

    # The subqueries make SQLite use the index on each column, and not the one that gives the order.
    since = filters.get("since")
    if since:
        yield "key IN (SELECT key FROM memories WHERE created >= ?)", [since]

    if filters.get("ids") is not None:
        ids = json.dumps(one_or_many(filters["ids"]))
        yield f"key IN (SELECT key FROM memories WHERE id {_IN_LIST} OR handle {_IN_LIST})", [ids, ids]

    if filters.get("paths") is not None:
        yield _anchored_to(one_or_many(filters["paths"]))


def _anchored_to(paths: Sequence[str]) -> tuple[str, list[str]]:
    """Match an anchor on one of the paths, on a folder above one, or on anything below one."""
    above = [path[: end + 1] for path in paths for end, character in enumerate(path) if character == "/"]
    # "0" sorts right after "/", so everything below `a` lies between `a/` and `a0`.
    below = [("", "\U0010ffff") if path == "." else (f"{path}/", f"{path}0") for path in paths]
    condition = f"""key IN (
        SELECT key FROM memory_anchors WHERE path {_IN_LIST}
        UNION SELECT anchor.key FROM json_each(?) AS bounds CROSS JOIN memory_anchors AS anchor
        WHERE anchor.path >= json_extract(bounds.value, '$[0]')
        AND anchor.path < json_extract(bounds.value, '$[1]'))"""
    return condition, [json.dumps([*paths, *above]), json.dumps(below)]


def _placeholders(values: list[str]) -> str:
    return ", ".join("?" for _ in values)


def one_or_many(given: str | Collection[str] | None) -> list[str]:
    """Return a list, for a parameter that takes one string, several or none."""
    if not given:
        return []
    return [given] if isinstance(given, str) else list(given)
