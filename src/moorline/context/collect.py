"""Finds what is worth saying at each moment, the most needed first."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from moorline.base.files import first_line
from moorline.base.text import one_line
from moorline.context.items import (
    TITLE,
    index_item,
    lock_item,
    memory_item,
    plain_item,
    rule_item,
    stale_item,
    withheld_item,
)
from moorline.context.render import STALE, ContextItem, Gathered
from moorline.memory.kinds import PROJECT, STANDING, WORKING
from moorline.memory.model import SHORT_ID_LENGTH, Memory, short_id

if TYPE_CHECKING:
    from moorline.context.parts import Parts
    from moorline.memory.results import Recalled

UPDATE_NOTICE = "update-notice"
# Judging costs time, so no more memories are looked at than would fill the budget with lines this short.
_LINE_CHARS = 150
_INDEX_LIMIT = 6
# Each type of working memory that a start lists, with how many and under what heading.
_WORKING_NOTES = (
    ("task", 3, "Open tasks: `forget` one that is done"),
    ("observation", 2, "Recent observations"),
)
# These have a place of their own, and a lesson comes when its failure does.
_UNINDEXED = ("failure", "task", "observation", "episode")
_MAX_UNINDEXED = 50
_REJUDGED = 40
_CHECKPOINT_LINES = 14


def together(*lots: Gathered) -> Gathered:
    return Gathered([item for lot in lots for item in lot.items], sum(lot.more for lot in lots))


def from_recall(found: Recalled) -> Gathered:
    # Rules are given as rules, and only where they apply.
    results = [result for result in found.results if result.type not in (*STANDING, "checkpoint")]
    return Gathered([*map(memory_item, results), *map(withheld_item, found.withheld)], found.more)


def most_lines(budget: int) -> int:
    return min(200, max(5, budget // _LINE_CHARS))


def for_path(parts: Parts, path: str, budget: int) -> Gathered:
    rules = [rule_item(rule) for rule in parts.rules.scoped(path, parts.actor.agent) if rule.type != "skill"]
    found = parts.memory.recall(path=path, limit=most_lines(budget), unasked=True, count=False)
    return together(Gathered(rules), from_recall(found))


def for_locks(parts: Parts, path: str, session: str) -> Gathered:
    return Gathered(
        [lock_item(lock, parts.actor.agent) for lock in parts.locks.held_by_others(path, session)]
    )


def for_errors(parts: Parts, signatures: Iterable[str], told: dict[str, str]) -> Gathered:
    results, withheld = parts.failures.known(signatures)
    items = []
    for lesson in (memory_item(result, "This failure is known") for result in results):
        heard = told.get(lesson.key) == lesson.value
        pointer = plain_item(
            lesson.heading, f"Lesson {lesson.key}, which you were given earlier, has the fix."
        )
        items.append(pointer if heard else lesson)
    return Gathered([*items, *map(withheld_item, withheld)])


def for_start(parts: Parts, session: str, *, with_checkpoint: bool) -> Gathered:
    notice = one_line(first_line(parts.workspace.home / UPDATE_NOTICE), 160)
    # Project rules are in the client's own files. Personal ones may not be written there.
    rules = [
        rule_item(rule, "The user's own rules")
        for rule in (entry.rule for entry in parts.rules.compiled())
        if rule.tier != PROJECT and rule.type != "skill" and not rule.paths and rule.is_for(parts.actor.agent)
    ]
    checkpoint = _checkpoint(parts, session) if with_checkpoint else []
    update = [plain_item("For the user", notice)] if notice else []
    # A long list of rules must not crowd out the checkpoint, nor the checkpoint every rule.
    return Gathered([*rules[:2], *checkpoint, *update, *rules[2:], *_index(parts)])


def given(parts: Parts, told: dict[str, str]) -> list[Memory]:
    """The memories that a listener was given lately, whole or by their titles."""
    keys = dict.fromkeys(key.removeprefix(TITLE) for key in told)
    handles = [key for key in keys if len(key) == SHORT_ID_LENGTH and told.get(key) != STALE]
    catalog = parts.memory.catalog
    catalog.refresh()
    found = catalog.load(filter(None, map(catalog.key_of, handles[-_REJUDGED:])))
    return [parts.memory.original(memory) for memory in found.values()]


def gone_stale(parts: Parts, memories: list[Memory]) -> Gathered:
    judge = parts.memory.verifier()
    judged = {short_id(memory.id): judge.verdict(memory) for memory in memories}
    return Gathered([stale_item(handle, it.reason) for handle, it in judged.items() if it.verdict == STALE])


def _checkpoint(parts: Parts, session: str) -> list[ContextItem]:
    if not (found := parts.sessions.last_checkpoint(session)):
        return []
    at, text, saved = found
    if saved and (stale := gone_stale(parts, [saved]).items):
        return stale
    heading = f"Last checkpoint ({at[:16]}Z): where work stood, not a new request"
    lines = [line.removeprefix("- ") for line in text.splitlines() if line.strip()]
    if saved and len(lines) > _CHECKPOINT_LINES:
        lines[_CHECKPOINT_LINES:] = [f"`get {short_id(saved.id)}` shows the rest."]
    items = [plain_item(heading, one_line(line, 400)) for line in lines]
    return [item._replace(memory=saved.id if saved else "") for item in items[:1]] + items[1:]


def _index(parts: Parts) -> list[ContextItem]:
    memory = parts.memory
    total = sum(count for tier, count in memory.catalog.counts().items() if tier != WORKING)
    # Being listed is no use: if it were, a task would outlive its day for as long as sessions start.
    items = [
        memory_item(result, heading)._replace(memory="")
        for type, limit, heading in _WORKING_NOTES
        for result in memory.recall(type=type, limit=limit, unasked=True, count=False).results
    ]
    if not total:
        return items
    heading = (
        f"Project memory ({total} in all; `recall` searches it, and a file's notes come when you open it)"
    )
    others = {found.id for found in memory.catalog.select(type=_UNINDEXED, limit=_MAX_UNINDEXED)}
    found = memory.recall(limit=_INDEX_LIMIT, unasked=True, exclude=others, count=False)
    return items + [index_item(result, heading) for result in found.results if result.type not in _UNINDEXED]
