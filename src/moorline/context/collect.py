"""Finds what is worth giving to an agent at each moment, the most needed first."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from moorline.base.files import first_line
from moorline.base.text import one_line
from moorline.context import by_name
from moorline.context.by_place import rank_for_file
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
from moorline.context.packages import INSIDE, Package
from moorline.context.render import ItemGroup, merge
from moorline.context.shortening import shortened
from moorline.core.core import Core
from moorline.journal import signatures
from moorline.memory.memories import Memories
from moorline.memory.model import PROJECT, SHORT_ID_LENGTH, STANDING, STATUSES, WORKING, short_id
from moorline.memory.places import UNLISTED_TYPES
from moorline.memory.results import Recalled, Result
from moorline.memory.verdicts import STALE
from moorline.rules.rules import Rules

if TYPE_CHECKING:
    from moorline.journal.failures import Failures
    from moorline.journal.locks import Locks
    from moorline.journal.sessions import Sessions

UPDATE_NOTICE = "update-notice"
# Verdicts cost time, so no more memories are looked at than would fill the budget with lines this short.
_SHORT_LINE_CHARS = 150
_MAX_TITLES = 6
_MAX_CHECKED_FOR_TITLES = 200
_MAX_PACKAGE_RULES = 4
# A prompt that names some code is about that code, so few other matches come with it.
_MAX_BESIDE_NAMED = 1
_MAX_BEFORE_BEST = 3
_MAX_UNLISTED = 50
_MAX_RECHECKED = 40
_MAX_CHECKPOINT_LINES = 14
_RULES_BEFORE_CHECKPOINT = 2


def max_lines(budget: int) -> int:
    """Return how many memories are worth looking at for a budget of characters."""
    return min(200, max(5, budget // _SHORT_LINE_CHARS))


def recently_delivered(delivered: Mapping[str, str]) -> list[str]:
    """Return the short ids of the last memories delivered, whole or by title, and not retracted since."""
    keys = dict.fromkeys(key.removeprefix(TITLE_PREFIX) for key in delivered)
    ids = [key for key in keys if len(key) == SHORT_ID_LENGTH and delivered.get(key) != STALE]
    return ids[-_MAX_RECHECKED:]


def _shared_depth(patterns: Sequence[str], path: str) -> int:
    """Count the leading folders of `path` that one of the patterns spells out."""
    folders = [path[: end + 1] for end, character in enumerate(path) if character == "/"]
    return sum(any(each.lstrip("/").startswith(folder) for each in patterns) for folder in folders)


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

    def from_recall(self, found: Recalled, topic: Callable[[], str] = str) -> ItemGroup:
        """Word what a search found. A long memory is shortened to its sentences on the topic."""
        # Rules are given as rules, and only where they apply.
        results = [result for result in found.results if result.type not in (*STANDING, "checkpoint")]
        items = [memory_item(result, shortened=self._shortened(result, topic)) for result in results]
        return ItemGroup([*items, *map(withheld_item, found.withheld)], found.more)

    def for_start(self, session: str, package: Package, *, with_checkpoint: bool) -> ItemGroup:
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
                *self._package_rules(package),
                *self._working_notes("task", 3, "Open tasks: `forget` one that is done"),
                *self._working_notes("observation", 2, "Recent observations"),
                *self._titles(package),
            ]
        )

    def for_subagent(self, *, has_instructions: bool) -> ItemGroup:
        """Collect personal rules, and the team's too for a subagent that loads no instruction file."""
        of_team = [
            rule_item(rule, "The team's rules")
            for rule in self._rules.scoped(None, self._core.actor.agent)
            if rule.tier == PROJECT and rule.type != "skill" and not rule.paths and not has_instructions
        ]
        return ItemGroup([*self._personal_rules(), *of_team])

    def for_prompt(self, query: str, limit: int, package: Package, near: Iterable[str] = ()) -> ItemGroup:
        """Collect the lessons for errors in a prompt, the memories on what it names, and then other close matches.

        Matches in the package come first, and those about the files `near` are preferred.
        """
        matches = self._memory.recall(query, limit=limit, near=list(near), unasked=True, count=False)
        places = self._memory.places()
        named = places.recall(by_name.PromptNames(places, self._memory.raw, query, package).memories(), limit)
        named_ids = {result.id for result in named.results}
        others = [result for result in matches.results if result.id not in named_ids]
        others.sort(key=lambda result: package.distance(result.anchors))
        if named_ids:
            # The best match may be what the prompt is really about, so it keeps its place in the budget.
            best = [result for result in matches.results[:_MAX_BESIDE_NAMED] if result in others]
            results = [*named.results[:_MAX_BEFORE_BEST], *best, *named.results[_MAX_BEFORE_BEST:]]
            matches = Recalled(results, named.withheld + matches.withheld, named.more)
        else:
            matches = Recalled(others, named.withheld + matches.withheld, matches.more)
        errors = [error.signature for error in signatures.error_lines("", query, failed=False)]
        return merge([self.for_errors(errors, {}), self.from_recall(matches, lambda: query)])

    def for_rules(self, path: str) -> ItemGroup:
        """Collect the rules for one file: critical ones first, and then those for the nearest folder."""
        rules = [rule for rule in self._rules.scoped(path, self._core.actor.agent) if rule.type != "skill"]
        rules.sort(key=lambda rule: (rule.level != "critical", -_shared_depth(rule.paths, path)))
        return ItemGroup([rule_item(rule) for rule in rules])

    def for_path(self, path: str, budget: int, prompt: str = "") -> ItemGroup:
        """Collect the rules and memories for a whole file, those that match the prompt first."""
        places = self._memory.places()
        ranking = rank_for_file(places, path, places.of_memories_on(path), None, lambda: prompt)
        found = places.recall(ranking.wanted, max_lines(budget))
        return merge([self.for_rules(path), self.from_recall(found, lambda: prompt)])

    def for_locks(self, path: str, session: str) -> ItemGroup:
        """Collect the locks that others hold on a file."""
        locks = self._locks.held_by_others(path, session)
        return ItemGroup([lock_item(lock, self._core.actor.agent) for lock in locks])

    def for_errors(self, errors: Iterable[str], delivered: Mapping[str, str]) -> ItemGroup:
        """Collect the lessons for these error signatures. One that was delivered before is only pointed to."""
        known = self._failures.known(errors)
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

    def _shortened(self, result: Result, topic: Callable[[], str]) -> str:
        memory = self._memory.raw.get(result.id) if result.preview.endswith("…") else None
        # The memory may have been rewritten since it was checked.
        return shortened(memory, topic()) if memory and memory.preview == result.preview else ""

    def _package_rules(self, package: Package) -> list[ContextItem]:
        """List the rules that hold for a whole package. Those for some of its files come with the files."""
        if not package.folder:
            return []
        rules = self._rules.scoped(f"{package.folder}/any-file", self._core.actor.agent)
        own = [rule for rule in rules if rule.type != "skill" and package.distance(rule.paths) == INSIDE]
        return [rule_item(rule) for rule in own[:_MAX_PACKAGE_RULES]]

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

    def _titles(self, package: Package) -> list[ContextItem]:
        """List the most important lasting memories by title, those of the package first."""
        total = sum(count for tier, count in self._memory.raw.counts().items() if tier != WORKING)
        if not total:
            return []
        heading = (
            f"Project memory ({total} in all; `recall` searches it, and a file's notes come when you open it)"
        )
        found: list[Result] = []
        if package.folder:
            unlisted = {key.id for key in self._memory.raw.keys(type=UNLISTED_TYPES, limit=_MAX_UNLISTED)}
            found += self._memory.recall(
                path=package.folder, limit=_MAX_TITLES, unasked=True, exclude=unlisted, count=False
            ).results
        places = self._memory.places()
        found += places.recall(places.for_any_task(_MAX_CHECKED_FOR_TITLES), _MAX_TITLES).results
        results = {result.id: result for result in found if result.type not in UNLISTED_TYPES}
        ordered = sorted(results.values(), key=lambda result: package.distance(result.anchors))
        return [title_item(result, heading) for result in ordered[:_MAX_TITLES]]
