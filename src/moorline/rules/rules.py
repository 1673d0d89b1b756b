"""Rules, preferences and skills: memories that stay in force until a person removes them."""

from __future__ import annotations

import builtins
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from moorline.base.errors import one_of
from moorline.core.actors import agent_name
from moorline.core.core import Core
from moorline.memory.memories import Memories
from moorline.memory.model import PROJECT, STABLE, TIERS, Memory
from moorline.memory.results import Saved
from moorline.rules import typed_paths
from moorline.rules.rule import LEVELS, RULE_TYPES, Checks, Guard, Rule, guard_from, parse_rule, rule_fields


class Rules:
    def __init__(self, core: Core, *, memory: Memories) -> None:
        self._workspace = core.workspace
        self._memory = memory
        self._parsed_version = ""
        self._parsed: builtins.list[Rule] = []

    def add(
        self,
        text: str,
        *,
        type: str = "rule",
        level: str | None = None,
        paths: Sequence[str] = (),
        agents: Sequence[str] = (),
        title: str | None = None,
        description: str | None = None,
        tier: str | None = None,
        anchors: Sequence[str] = (),
        deny_commands: Sequence[str] = (),
        protect: Sequence[str] = (),
        needs_person: Sequence[str] = (),
        forbid_content: Sequence[str] = (),
        forbid_dependencies: Sequence[str] = (),
        forbid_text: Sequence[str] = (),
        generated: Sequence[str] = (),
        by: Sequence[str] = (),
        when_changed: Sequence[str] = (),
        require_change: Sequence[str] = (),
        guard: Checks | None = None,
        supersedes: str | None = None,
        tags: Sequence[str] = (),
        cwd: Path | str | None = None,
        reason: str = "",
        propose: bool = False,
    ) -> Saved:
        """Save a rule, with the checks that enforce it. An agent's rule is a proposal until it is approved.

        Path patterns start at the repository's root or, if `cwd` is given, at that folder.
        `guard` gives further checks with the keys of a rule's file, whose paths always start at the root.
        """

        def from_root(patterns: Sequence[str]) -> tuple[str, ...]:
            if cwd is None:
                return _as_tuple(patterns)
            return typed_paths.patterns_from_root(_as_tuple(patterns), self._workspace, Path(cwd))

        paths = from_root(paths)
        added = Guard(
            commands=_as_tuple(deny_commands),
            protected=from_root(protect),
            needs_person=from_root(needs_person),
            content=_as_tuple(forbid_content),
            dependencies=_as_tuple(forbid_dependencies),
            text=_as_tuple(forbid_text),
            generated=from_root(generated),
            by=_as_tuple(by),
            when_changed=from_root(when_changed),
            require_change=from_root(require_change),
        )
        # The same text saved again is the same rule, which must not lose the checks that it has.
        existing = self._guard_of_same_text(text, type, tier or PROJECT)
        guards = (existing, added, guard_from(guard or {}))
        combined = Guard._make(sum(entries, ()) for entries in zip(*guards, strict=True))
        fields = rule_fields(level=level, paths=paths, agents=agents, guard=combined)
        if description:
            fields = {"description": description, **fields}
        return self._memory.remember(
            text,
            type=one_of(type, RULE_TYPES, "type"),
            anchors=anchors,
            title=title,
            tier=tier,
            supersedes=supersedes,
            tags=tags,
            reason=reason,
            fields=fields,
            propose=propose,
        )

    def list(
        self,
        *,
        agent: str | None = None,
        tier: str | Collection[str] | None = None,
        path: str | None = None,
        type: str | Collection[str] | None = None,
    ) -> builtins.list[Rule]:
        """Return the approved rules, critical first. `path` keeps only those whose paths name that file."""
        tiers, types = _chosen(tier, TIERS, "tier"), _chosen(type, RULE_TYPES, "type")
        name = agent_name(agent) if agent else None
        self._memory.raw.scan()
        return [rule for rule in self.scoped(path, name) if rule.tier in tiers and rule.type in types]

    def scoped(self, path: str | None, agent: str | None = None) -> builtins.list[Rule]:
        """Return the same as `list(path=, agent=)`, without scanning every memory file first.

        An edit to a rule is seen at once. A note that was edited in place into a rule waits for a scan.
        """
        return [
            rule
            for rule in self.in_force()
            if rule.is_for(agent) and (path is None or (rule.paths and rule.applies_to(path)))
        ]

    def in_force(self) -> builtins.list[Rule]:
        """Return every approved rule, critical first. Stale ones count: breaking a rule must not turn it off."""
        raw = self._memory.raw
        version = raw.version(type=RULE_TYPES, status=STABLE)
        if version != self._parsed_version:
            memories = raw.list(type=RULE_TYPES, status=STABLE)
            rules = [parse_rule(m) for m in memories if m.type in RULE_TYPES and m.status == STABLE]
            self._parsed, self._parsed_version = sorted(rules, key=_critical_first), version
        return self._parsed

    def unusable_guard_files(self) -> builtins.list[Memory]:
        """Return the files that cannot be read as memories at all, and that seem to hold a guard."""
        return [memory for memory in self._memory.raw.problems() if _mentions_guard(memory.text)]

    def _guard_of_same_text(self, text: str, type: str, tier: str) -> Guard:
        for rule in self.list(type=type, tier=tier):
            if rule.text.split() == text.split():
                return rule.guard
        return Guard()


def _as_tuple(entries: Sequence[str]) -> tuple[str, ...]:
    return (entries,) if isinstance(entries, str) else tuple(entries)


def _critical_first(rule: Rule) -> tuple[int, str, str, str]:
    return LEVELS.index(rule.level), rule.title.casefold(), rule.id, rule.tier


def _chosen(given: str | Collection[str] | None, choices: Sequence[str], what: str) -> Sequence[str]:
    """Return the choices that a filter names, or all of them if it is not given."""
    if not given:
        return choices
    names = [given] if isinstance(given, str) else given
    return [one_of(name, choices, what) for name in names]


def _mentions_guard(text: str) -> bool:
    # Without its NULs, a file saved as UTF-16 shows its keys too.
    return bool(re.search(r"(?im)x.moorline.guard|^[ \t]*guards?:", text.replace("\0", "")))
