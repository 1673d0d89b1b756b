"""Finds what is worth giving to an agent at each moment, the most needed first."""

from collections.abc import Iterable, Mapping

from moorline.base.files import first_line
from moorline.base.text import one_line
from moorline.context.items import (
    TITLE_PREFIX,
    ContextItem,
    lock_item,
    memory_item,
    plain_item,
    rule_item,
    title_item,
    withheld_item,
)
from moorline.context.render import ItemGroup, merge
from moorline.core.core import Core
from moorline.journal.failures import Failures
from moorline.journal.locks import Locks
from moorline.journal.sessions import Sessions
from moorline.memory.memories import Memories
from moorline.memory.model import PROJECT, SHORT_ID_LENGTH, STANDING, STATUSES, WORKING, short_id
from moorline.memory.results import Recalled
from moorline.memory.verdicts import STALE
from moorline.rules.rules import Rules

UPDATE_NOTICE = "update-notice"
# Verdicts cost time, so no more memories are looked at than would fill the budget with lines this short.
_SHORT_LINE_CHARS = 150
_MAX_TITLES = 6
# These types have a section of their own at a start, and a lesson comes when its failure does.
_UNLISTED_TYPES = ("failure", "task", "observation", "episode")
_MAX_UNLISTED = 50
_MAX_RECHECKED = 40
_MAX_CHECKPOINT_LINES = 14
_RULES_BEFORE_CHECKPOINT = 2


def from_recall(found: Recalled) -> ItemGroup:
    # Rules are given as rules, and only where they apply.
    results = [result for result in found.results if result.type not in (*STANDING, "checkpoint")]
    return ItemGroup([*map(memory_item, results), *map(withheld_item, found.withheld)], found.more)


def max_lines(budget: int) -> int:
    """Return how many memories are worth looking at for a budget of characters."""
    return min(200, max(5, budget // _SHORT_LINE_CHARS))


def recently_delivered(delivered: Mapping[str, str]) -> list[str]:
    """Return the short ids of the last memories delivered, whole or by title, and not retracted since."""
    keys = dict.fromkeys(key.removeprefix(TITLE_PREFIX) for key in delivered)
    ids = [key for key in keys if len(key) == SHORT_ID_LENGTH and delivered.get(key) != STALE]
    return ids[-_MAX_RECHECKED:]


class Collector:
    """Each method returns items in order of importance. None of them records a use."""

    def __init__(
        self, core: Core, memory: Memories, rules: Rules, sessions: Sessions, failures: Failures, locks: Locks
    ) -> None:
        self._core = core
        self._memory = memory
        self._rules = rules
        self._sessions = sessions
        self._failures = failures
        self._locks = locks

    def for_start(self, session: str, *, with_checkpoint: bool) -> ItemGroup:
        """Collect personal rules, the last checkpoint, open tasks and a few titles."""
        rules = self._personal_rules()
        checkpoint = self._checkpoint(session) if with_checkpoint else []
        # A long list of rules must not crowd out the checkpoint, nor the checkpoint every rule.
        return ItemGroup(
            [
                *rules[:_RULES_BEFORE_CHECKPOINT],
                *checkpoint,
                *self._update_notice(),
                *rules[_RULES_BEFORE_CHECKPOINT:],
                *self._working_notes("task", 3, "Open tasks: `forget` one that is done"),
                *self._working_notes("observation", 2, "Recent observations"),
                *self._titles(),
            ]
        )

    def for_prompt(self, query: str, limit: int, near: Iterable[str] = ()) -> ItemGroup:
        """Collect the memories that bear on a prompt, preferring those about the files `near`."""
        return from_recall(
            self._memory.recall(query, limit=limit, near=list(near), unasked=True, count=False)
        )

    def for_path(self, path: str, budget: int) -> ItemGroup:
        """Collect the rules and memories for one file."""
        rules = [rule for rule in self._rules.scoped(path, self._core.actor.agent) if rule.type != "skill"]
        found = self._memory.recall(path=path, limit=max_lines(budget), unasked=True, count=False)
        return merge([ItemGroup([rule_item(rule) for rule in rules]), from_recall(found)])

    def for_locks(self, path: str, session: str) -> ItemGroup:
        """Collect the locks that others hold on a file."""
        locks = self._locks.held_by_others(path, session)
        return ItemGroup([lock_item(lock, self._core.actor.agent) for lock in locks])

    def for_errors(self, signatures: Iterable[str], delivered: Mapping[str, str]) -> ItemGroup:
        """Collect the lessons for these errors. One that was delivered before is only pointed to."""
        known = self._failures.known(signatures)
        items = []
        for result in known.usable:
            item = memory_item(result, "This failure is known")
            if delivered.get(item.key) == item.version:
                item = plain_item(
                    item.heading, f"Lesson {item.key}, which you were given earlier, has the fix."
                )
            items.append(item)
        return ItemGroup([*items, *map(withheld_item, known.withheld)])

    def gone_stale(self, ids: list[str]) -> ItemGroup:
        """Collect a notice for each of these memories that is withheld now."""
        if not ids:
            return ItemGroup([])
        withheld = self._memory.select(ids=ids, status=STATUSES, scan=False).withheld
        return ItemGroup([withheld_item(each) for each in withheld])

    def _personal_rules(self) -> list[ContextItem]:
        # Project rules are in the client's own files. Personal ones may not be written there.
        return [
            rule_item(rule, "The user's own rules")
            for rule in self._rules.in_force()
            if rule.tier != PROJECT
            and rule.type != "skill"
            and not rule.paths
            and rule.is_for(self._core.actor.agent)
        ]

    def _update_notice(self) -> list[ContextItem]:
        notice = one_line(first_line(self._core.workspace.home / UPDATE_NOTICE), 160)
        return [plain_item("For the user", notice)] if notice else []

    def _checkpoint(self, session: str) -> list[ContextItem]:
        checkpoint = self._sessions.last_checkpoint(session)
        if not checkpoint:
            return []
        saved = checkpoint.memory
        if saved and (notices := self.gone_stale([saved.id]).items):
            return notices
        lines = [line.removeprefix("- ") for line in checkpoint.text.splitlines() if line.strip()]
        if saved and len(lines) > _MAX_CHECKPOINT_LINES:
            lines[_MAX_CHECKPOINT_LINES:] = [f"`get {short_id(saved.id)}` shows the rest."]
        heading = f"Last checkpoint ({checkpoint.at[:16]}Z): where work stood, not a new request"
        items = [plain_item(heading, one_line(line, 400)) for line in lines]
        if saved and items:
            # The checkpoint counts as served once, not once for each line.
            items[0] = items[0]._replace(memory_id=saved.id)
        return items

    def _working_notes(self, type: str, limit: int, heading: str) -> list[ContextItem]:
        results = self._memory.recall(type=type, limit=limit, unasked=True, count=False).results
        # Being listed does not count as a use, or a task would never expire while sessions keep starting.
        return [memory_item(result, heading)._replace(memory_id="") for result in results]

    def _titles(self) -> list[ContextItem]:
        """List the most important lasting memories by title."""
        total = sum(count for tier, count in self._memory.raw.counts().items() if tier != WORKING)
        if not total:
            return []
        heading = (
            f"Project memory ({total} in all; `recall` searches it, and a file's notes come when you open it)"
        )
        unlisted = {key.id for key in self._memory.raw.keys(type=_UNLISTED_TYPES, limit=_MAX_UNLISTED)}
        found = self._memory.recall(limit=_MAX_TITLES, unasked=True, exclude=unlisted, count=False)
        return [title_item(result, heading) for result in found.results if result.type not in _UNLISTED_TYPES]
