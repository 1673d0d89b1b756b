"""`project.guards`: the guards in force, what a change breaks, and mistakes in the guards themselves."""

import os
from collections.abc import Iterator

from moorline.base.errors import Broken, suggest
from moorline.base.findings import Finding
from moorline.base.patterns import PathPatterns
from moorline.code.sources import Source, WorkingTree
from moorline.core.changes import Change
from moorline.core.core import Core
from moorline.core.workspace import CONFIG_FILE
from moorline.memory.memories import Memories
from moorline.memory.model import PROJECT, Memory
from moorline.memory.paths import project_path
from moorline.rules import defaults
from moorline.rules.active import UNREADABLE, ActiveGuards
from moorline.rules.diff_check import ChangeCheck
from moorline.rules.rule import RULE_TYPES, Rule
from moorline.rules.rules import Rules

MALFORMED = "malformed-rule"


class Guards:
    def __init__(self, core: Core, *, memory: Memories, rules: Rules) -> None:
        self._core = core
        self._workspace = core.workspace
        self._memory = memory
        self._rules = rules

    def active(self, *, scan: bool = True) -> ActiveGuards:
        """Return the guards that bind the current actor.

        `scan` first looks at every memory file, in case a note was edited in place into a rule.
        """
        if scan:
            self._memory.raw.scan()
        rules = self._rules.in_force()
        unreadable = self._unreadable_rule_files(rules)
        settings = self._core.settings
        try:
            off = defaults.names_in(settings.get("guards.off"))
        except Broken as broken:
            off = set()
            file = settings.path("project" if str(broken).startswith(CONFIG_FILE) else "user")
            unreadable[os.path.realpath(file)] = str(broken)
        return ActiveGuards(self._workspace, self._core.actor.agent, rules, off, unreadable)

    def findings(self, change: Change, source: Source, *, by_agent: bool = False) -> list[Finding]:
        """Return what a change breaks. `by_agent` says that all of it is an agent's work, as in a run."""
        active = self.active()
        check = ChangeCheck(self._core, change, source, delegated=by_agent)
        return [*self._problems(active), *check.findings(active.rules, active.off)]

    def problems(self) -> list[Finding]:
        """Return what is wrong with the rules and guards themselves."""
        return list(self._problems(self.active()))

    def _unreadable_rule_files(self, rules: list[Rule]) -> dict[str, str]:
        """Return the problem of each file whose guard cannot be read in full, by its place on disk."""
        broken: list[Memory | Rule] = [
            *self._rules.unusable_guard_files(),
            *(rule for rule in rules if rule.unreadable),
        ]
        problems = {}
        for each in broken:
            file = self._memory.raw.path(each.tier, each.id)
            if file:
                problems[os.path.realpath(file)] = each.problem
        return problems

    def _problems(self, active: ActiveGuards) -> Iterator[Finding]:
        for file, problem in active.unreadable.items():
            hint = "Fix this file: agents cannot write until then."
            yield Finding(UNREADABLE, self._workspace.relative(file) or file, 1, problem, hint)
        tree = WorkingTree(self._workspace)
        for rule in self._rules.in_force():
            yield from _mistakes_in(rule, tree)
        for memory in self._memory.raw.with_guards():
            if memory.tier == PROJECT and memory.type not in RULE_TYPES and not memory.problem:
                message = f"It has a guard, but its type is {memory.type}, so nothing enforces it."
                yield Finding(MALFORMED, project_path(memory.id), 1, message, "Write `type: rule`.")
        for name in sorted(active.off - defaults.DEFAULTS.keys()):
            hint = suggest(name, defaults.DEFAULTS).strip() or f"Use: {', '.join(defaults.DEFAULTS)}."
            message = f"guards.off names {name!r}, which is no default guard."
            yield Finding("unknown-guard", CONFIG_FILE, 1, message, hint, "warning")


def _mistakes_in(rule: Rule, tree: Source) -> Iterator[Finding]:
    """Yield the mistakes in a rule that do not stop its guard from being read."""
    file = project_path(rule.id) if rule.tier == PROJECT else rule.id
    if rule.problem and not rule.unreadable:
        yield Finding(MALFORMED, file, 1, rule.problem, "Fix its frontmatter.")
    if rule.warning:
        hint = 'Write a list: ["one", "two"] for several entries, or ["one, two"] for one.'
        yield Finding(MALFORMED, file, 1, rule.warning, hint, "warning")
    # A personal rule may be meant for other projects.
    if rule.paths and rule.tier == PROJECT and not PathPatterns(rule.paths).among(tree.files()):
        message = f"It applies to {', '.join(rule.paths)}, which matches no file."
        hint = "Correct its paths, which start at the repository's root."
        yield Finding("idle-rule", file, 1, message, hint, "warning")
