"""`project.guards`: the guards in force, what a change breaks, and mistakes in the guards themselves."""

from __future__ import annotations

import difflib
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from string import digits

from moorline.base.errors import Broken, Refused, suggest
from moorline.base.findings import Finding
from moorline.base.patterns import PathPatterns
from moorline.base.redaction import redact
from moorline.code.naming import is_test
from moorline.code.sources import Source, WorkingTree
from moorline.core import changes, nested_projects
from moorline.core.core import Core
from moorline.core.workspace import CONFIG_FILE
from moorline.memory.memories import Memories
from moorline.memory.model import PROJECT, Memory
from moorline.memory.paths import project_path
from moorline.rules import defaults, requirements
from moorline.rules.active import UNREADABLE, ActiveGuards
from moorline.rules.rule import RULE_TYPES, Rule
from moorline.rules.rules import Rules

MALFORMED = "malformed-rule"
_MIN_LIKENESS = 0.85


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

    def findings(self, change: changes.Change, source: Source, *, by_agent: bool = False) -> list[Finding]:
        """Return what a change breaks. `by_agent` says that all of it is an agent's work, as in a run."""
        from moorline.rules.diff_check import ChangeCheck  # A hook loads this module, and checks no diff.

        active = self.active()
        check = ChangeCheck(self._core, change, source, delegated=by_agent)
        return [*self._problems(active), *_nested_folders(source), *check.findings(active.rules, active.off)]

    def missing_changes(self, edited: Collection[str], since: str) -> list[requirements.MissingChange]:
        """Return the changes that rules require because of the `edited` files, and that are not made or waived.

        A change anywhere on this branch counts as made. On the default branch, one after the commit `since` does.
        """
        rules = self._requiring_rules()
        if not rules or not edited or not self._workspace.is_git:
            return []
        change = self._branch_change(since)
        waivers = requirements.waivers_since(self._workspace.git, change.before) if change.has_base else []
        missing = requirements.missing_changes(
            rules, change, WorkingTree(self._workspace), waivers, among=set(edited)
        )
        return [each for each in missing if each.waiver is None]

    def waive(self, id: str, *, reason: str) -> requirements.Waiver:
        """Waive a rule's required change for this branch, with an empty commit that gives the reason."""
        self._core.actor.require_person("waive a rule")
        rule_id = self._memory.raw.find(id).id
        rule = next((rule for rule in self._rules.list() if rule.id == rule_id), None)
        if rule is None or not rule.guard.when_changed:
            raise Refused(f"{id} is not a rule that requires a change. `moorline rule list` shows the rules.")
        if not reason.strip():
            raise Refused("A waiver needs a reason, which reviewers will read. Give one.")
        waiver = requirements.commit_waiver(self._workspace.git, rule, redact(" ".join(reason.split())))
        self._core.audit.record("waived", rule.id, waiver.reason)
        return waiver

    def problems(self) -> list[Finding]:
        """Return what is wrong with the rules and guards themselves."""
        return [*self._problems(self.active()), *_nested_folders(WorkingTree(self._workspace))]

    def _requiring_rules(self) -> list[Rule]:
        agent = self._core.actor.agent
        return [rule for rule in self._rules.in_force() if rule.guard.when_changed and rule.is_for(agent)]

    def _branch_change(self, since: str) -> changes.Change:
        """Return all that this branch changed or, on the default branch, all that changed after `since`."""
        refs = self._workspace.refs
        default = refs.default_branch()
        bases = [since] if refs.branch() == default else [f"origin/{default}", default, since]
        for base in filter(None, bases):
            with suppress(Refused):  # The clone may lack that branch, or history may have been rewritten.
                return changes.Change(self._workspace, base)
        return changes.Change(self._workspace)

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


def _nested_folders(source: Source) -> Iterator[Finding]:
    for folder in nested_projects.nested_among(source.files()):
        if not is_test(folder):  # A test's fixture is not meant to apply.
            message, hint = nested_projects.NOT_READ, nested_projects.HOW_TO_MOVE
            yield Finding("nested-project", folder, 1, message, hint, "warning")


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
    for pattern in (*rule.guard.protected, *rule.guard.needs_person) if rule.tier == PROJECT else ():
        meant = _folder_meant(pattern, tree)
        if meant and not PathPatterns([pattern]).among(tree.files()):
            message = f"It guards {pattern}, which matches no file."
            yield Finding("idle-rule", file, 1, message, f"Did you mean {meant}/?", "warning")


def _folder_meant(pattern: str, tree: Source) -> str | None:
    """Return an existing folder whose name is nearly that of a missing one in the pattern."""
    parent = ""
    for name in pattern.lstrip("/").split("/")[:-1]:
        if not tree.is_folder(parent + name):
            siblings = [each for each in tree.entries(parent.rstrip("/")) if tree.is_folder(parent + each)]
            # Names such as `release-1` and `release-2` are alike on purpose.
            others = [each for each in siblings if each.rstrip(digits) != name.rstrip(digits)]
            close = difflib.get_close_matches(name, others, n=1, cutoff=_MIN_LIKENESS)
            return parent + close[0] if close else None
        parent += f"{name}/"
    return None
