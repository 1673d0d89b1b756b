"""Rules, preferences and skills: memories that stand until a person removes them."""

from __future__ import annotations

import builtins
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from moorline.base.errors import Refused, one_of
from moorline.core.actors import agent_name
from moorline.memory.kinds import PROJECT, STABLE, TIERS
from moorline.rules.rule import LEVELS, RULE_TYPES, Compiled, Guard, Rule, compile_rule, rule_fields

if TYPE_CHECKING:
    from moorline.memory.results import Saved
    from moorline.rules.parts import Parts


class Rules:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._kept: tuple[str, builtins.list[Compiled]] = ("", [])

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
        reason: str = "",
        propose: bool = False,
    ) -> Saved:
        """Save a rule, with the checks that enforce it. An agent's is a proposal until a person approves."""
        from moorline.base.redaction import redact_all

        checks = (deny_commands, protect, needs_person, forbid_content, forbid_dependencies)
        # The same text saved again is the same rule, which must not lose the checks that it has.
        same = (r for r in self.list(type=type, tier=tier or PROJECT) if r.text.split() == text.split())
        kept = next((rule.guard for rule in same), Guard())
        added = ((given,) if isinstance(given, str) else tuple(given) for given in checks)
        guard = Guard(*(old + new for old, new in zip(kept, added, strict=True)))
        fields = rule_fields(level=level, paths=paths, agents=agents, guard=guard)
        if redact_all(fields) != fields:
            raise Refused("A pattern looks like a secret and would be masked. Write it as a /regex/.")
        return self._parts.memory.remember(
            text,
            type=one_of(type, RULE_TYPES, "type"),
            anchors=anchors,
            title=title,
            tier=tier,
            reason=reason,
            fields=({"description": description} if description else {}) | fields,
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
        """The approved rules, critical first. `path` keeps only those whose scope names it."""
        tiers, types = _chosen(tier, TIERS, "tier"), _chosen(type, RULE_TYPES, "type")
        name = agent_name(agent) if agent else None
        self._parts.memory.catalog.refresh(thorough=True)
        return [rule for rule in self.scoped(path, name) if rule.tier in tiers and rule.type in types]

    def scoped(self, path: str | None, agent: str | None = None) -> builtins.list[Rule]:
        """As `list(path=, agent=)`, quick enough for a tool hook."""
        return [
            entry.rule
            for entry in self.compiled()
            if entry.rule.is_for(agent) and (path is None or (entry.rule.paths and entry.covers(path)))
        ]

    def compiled(self) -> builtins.list[Compiled]:
        """Every rule in force. Anchors are not judged: breaking a rule must not switch it off."""
        catalog = self._parts.memory.catalog
        catalog.refresh()
        places = catalog.places(catalog.keys(type=RULE_TYPES, status=STABLE))
        # A stamp changes with its file, so a hook reads no rule unless one was edited.
        # With the keys, a list that lacks a rule which another process was indexing anew is not used again.
        stamps = (f"{key}:{catalog.shelves[tier].stamp(id)}" for key, (tier, id) in places.items())
        if (version := " ".join(stamps)) != self._kept[0]:

            def compile_all() -> builtins.list[Compiled]:
                memories = catalog.load(places).values()
                in_force = (m for m in memories if m.type in RULE_TYPES and m.status == STABLE)
                return sorted(map(compile_rule, in_force), key=_order)

            stored = self._parts.workspace.derived("rules-2", version, compile_all)
            self._kept = version, [Compiled.from_json(values) for values in stored]
        return self._kept[1]


def _order(entry: Compiled) -> tuple[int, str, str, str]:
    return LEVELS.index(entry.rule.level), entry.rule.title.casefold(), entry.rule.id, entry.rule.tier


def _chosen(given: str | Collection[str] | None, choices: Sequence[str], what: str) -> Sequence[str]:
    if not given:
        return choices
    return [one_of(name, choices, what) for name in ([given] if isinstance(given, str) else given)]
