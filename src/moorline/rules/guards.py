"""Judges what an agent is about to do, and what a change has done, against the guards."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from moorline.base.errors import Broken, suggest
from moorline.base.files import read_bytes
from moorline.base.findings import Finding
from moorline.core.workspace import CONFIG_FILE, MEMORY_FOLDER
from moorline.memory.kinds import PROJECT
from moorline.rules import bypasses, defaults, matching
from moorline.rules.rule import RULE_TYPES, Compiled, Denial
from moorline.shell.commands import Call, is_known, readings
from moorline.shell.file_effects import Write, spread, writes_of

if TYPE_CHECKING:
    from moorline.code.sources import Source
    from moorline.core.changes import Change
    from moorline.rules.parts import Parts

UNREADABLE, MALFORMED = "unreadable-policy", "malformed-rule"


class ActiveGuards:
    """The guards in force for one agent, as they are now. Make one for each judgement."""

    def __init__(self, parts: Parts, agent: str | None) -> None:
        self._workspace = parts.workspace
        self._agent = agent
        # Why each file cannot be read, by its place on disk.
        self.unreadable: dict[str, str] = {}
        catalog = parts.memory.catalog
        self.compiled = parts.rules.compiled()
        self.entries = [
            entry for entry in self.compiled if any(entry.rule.guard) and entry.rule.is_for(agent)
        ]
        self._on_paths = [entry for entry in self.entries if entry.protected or entry.needs_person]
        problems = [(m.tier, m.id, m.problem) for m in catalog.problems() if _holds_guard(m.text)]
        problems += [(e.rule.tier, e.rule.id, e.rule.problem) for e in self.compiled if e.unreadable]
        for tier, id, problem in problems:
            if folder := getattr(catalog.shelves[tier], "folder", None):
                self.unreadable[os.path.realpath(folder / f"{id}.md")] = problem
        try:
            self.off = defaults.names_in(parts.settings.get("guards.off"))
        except Broken as broken:
            self.off = set()
            file = parts.settings.path("project" if str(broken).startswith(CONFIG_FILE) else "user")
            self.unreadable[os.path.realpath(file)] = str(broken)

    def calls(self, command: str, cwd: str) -> list[Call]:
        """The calls in a shell command; none where no guard could apply to it."""
        from moorline.rules.cues import may_matter

        if not (texts := [text for text in readings(command) if may_matter(text, self.entries)]):
            return []
        from moorline.shell.interpreter import calls_in

        return [call for text in texts for call in calls_in(text, cwd, str(self._workspace.root))]

    def writes(self, calls: Iterable[Call]) -> list[Write]:
        """The writes of these calls, as typed and then file by file."""
        typed = dict.fromkeys(write for call in calls for write in writes_of(call))
        named = self._named_folders() if any(write.removes for write in typed) else []
        found: dict[Write, None] = {}
        for write in typed:
            # A wipe is denied as it is typed, without listing the whole disk.
            is_wipe = defaults.WIPE not in self.off and defaults.wipes(write, self._workspace)
            found.update(dict.fromkeys([write] if is_wipe else spread(write, named)))
        return list(found)

    def _named_folders(self) -> list[str]:
        patterns = (p for e in self.entries for p in (*e.rule.guard.protected, *e.rule.guard.needs_person))
        folders = (re.sub(r"[^/]*[*?[].*", "", pattern).strip("/") for pattern in patterns)
        return [os.path.normpath(f"{self._workspace.root}/{folder}") for folder in folders if folder]

    def call_denial(self, calls: list[Call]) -> Denial | None:
        for name, what in defaults.call_breaches(calls, self._workspace, self._agent):
            if name not in self.off:
                return _by_default(name, what)
        for call in calls:
            words = " ".join([call.program, *call.arguments]).lower()
            packages = matching.installed_by(call)
            for entry in self.entries:
                if pattern := matching.denied_command(entry, call, words):
                    return _by_rule(entry, f"`{pattern}` is a denied command.")
                if (found := matching.forbidden_among(entry, packages)) and entry.covers(
                    self._manifest(call)
                ):
                    return _by_rule(entry, f"{found[0]} is a forbidden dependency.")
        return None

    def _manifest(self, call: Call) -> str:
        return self._workspace.relative(os.path.join(call.cwd, matching.INSTALLERS[call.program][0])) or ""

    def mends(self, write: Write) -> bool:
        """Whether this edits a policy file that cannot be read. It must stay possible to put one right."""
        return not write.removes and bool(self.unreadable) and os.path.realpath(write.path) in self.unreadable

    def write_denial(self, write: Write) -> Denial | None:
        places = self._places(write)
        for place in places:
            if (name := self._default_broken(write._replace(path=place))) is not None:
                return _by_default(
                    name, f"This {'deletes' if write.removes else 'writes'} {self._shown(place)}"
                )
        for path in filter(None, map(self._workspace.inside, places)):
            for file, problem in self.unreadable.items():
                cure = f"Mend {self._shown(file)} first: {problem}"
                return Denial(UNREADABLE, f"Writes are denied while a guard cannot be read. {cure}")
            added = matching.Addition(
                path, lambda: read_bytes(write.path), write.text or "", appended=write.partial
            )
            for entry in self.entries if write.text else self._on_paths:
                if breach := matching.path_breach(entry, path, True) or next(added.breaches(entry), None):
                    cure = " Ask the user to make this change." if breach is matching.NEEDS_PERSON else ""
                    return _by_rule(entry, f"{_readable(path)} {breach.what}.{cure}")
        return None

    def _default_broken(self, write: Write) -> str | None:
        if defaults.WIPE not in self.off and defaults.wipes(write, self._workspace):
            return defaults.WIPE
        if defaults.ENV_FILE not in self.off and self._writes_env(write):
            return defaults.ENV_FILE
        if defaults.POLICY not in self.off and defaults.is_policy(write.path, self._workspace):
            name = defaults.POLICY
        elif defaults.HOOKS not in self.off and self._drops_hooks(write):
            name = defaults.HOOKS
        else:
            return None
        from moorline.memory.file_format import has_conflict

        return None if has_conflict(matching.as_text(read_bytes(write.path))) else name

    def _writes_env(self, write: Write) -> bool:
        # A deleted build folder may hold one.
        if not defaults.is_env_file(write.path) or write.within or write.keeps_text:
            return False
        # A virtual environment may be called `.env`, and a new one outside the project is someone's trial.
        is_new = not os.path.lexists(write.path) and (
            self._workspace.inside(write.path) or not is_known(write.path)
        )
        return bool(is_new) or os.path.isfile(write.path)

    def _drops_hooks(self, write: Write) -> bool:
        hooks = os.path.join(self._workspace.common_dir or self._workspace.root, "hooks", "")
        path = self._workspace.inside(write.path) or (write.path if write.path.startswith(hooks) else "")
        if write.keeps_text or not bypasses.may_hold_hooks(path):
            return False
        before, after = matching.as_text(read_bytes(write.path)), write.text or ""
        return bypasses.drops_hooks(before, before + after if write.partial and is_known(after) else after)

    def _places(self, write: Write) -> list[str]:
        """The path as named and where its links lead. Removing a link leaves its target alone."""
        if write.within or not is_known(write.path):
            return [write.path]
        folder, name = os.path.split(write.path)
        named = os.path.join(os.path.realpath(folder), name)
        return list(dict.fromkeys([write.path, named, named if write.removes else os.path.realpath(named)]))

    def _shown(self, place: str) -> str:
        return _readable(self._workspace.inside(place) or place)


class Guards:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def policy(self, *, quick: bool = False) -> ActiveGuards:
        """`quick`, for a tool hook, does not look for another kind of memory edited into a rule in place."""
        if not quick:
            self._parts.memory.catalog.refresh(thorough=True)
        return ActiveGuards(self._parts, self._parts.actor.agent)

    def findings(self, change: Change, source: Source, *, by_agent: bool = False) -> list[Finding]:
        """What a change breaks. `by_agent` says that all of it is an agent's work, as in a delegated run."""
        from moorline.rules.diff_check import ChangeCheck

        policy = self.policy()
        check = ChangeCheck(self._parts, change, source, delegated=by_agent)
        return [*self._problems(policy), *check.findings(policy.entries, policy.off)]

    def problems(self) -> list[Finding]:
        """What is wrong with the rules and guards themselves."""
        return list(self._problems(self.policy()))

    def _problems(self, policy: ActiveGuards) -> Iterator[Finding]:
        from moorline.code.sources import WorkingTree

        workspace = self._parts.workspace
        for file, problem in policy.unreadable.items():
            cure = "Mend this file: agents cannot write until then."
            yield Finding(UNREADABLE, workspace.relative(file) or file, 1, problem, cure)
        tree = WorkingTree(workspace)
        for entry in policy.compiled:
            if (rule := entry.rule).problem and not entry.unreadable:
                yield Finding(MALFORMED, _file(rule.tier, rule.id), 1, rule.problem, "Mend its frontmatter.")
            # A personal rule may be meant for other projects.
            if entry.scope and rule.tier == PROJECT and not entry.scope.among(tree.files()):
                message = f"It applies to {entry.scope}, which matches no file."
                cure = "Correct its paths, which start at the repository's root."
                yield Finding("idle-rule", _file(rule.tier, rule.id), 1, message, cure, "warning")
        for memory in self._parts.memory.catalog.with_guards():
            if memory.tier == PROJECT and memory.type not in RULE_TYPES and not memory.problem:
                message = f"It has a guard, but its type is {memory.type}, so nothing enforces it."
                yield Finding(MALFORMED, _file(memory.tier, memory.id), 1, message, "Write `type: rule`.")
        for name in sorted(policy.off - defaults.DEFAULTS.keys()):
            cure = suggest(name, defaults.DEFAULTS).strip() or f"Use: {', '.join(defaults.DEFAULTS)}."
            message = f"guards.off names {name!r}, which is no default guard."
            yield Finding("unknown-guard", CONFIG_FILE, 1, message, cure, "warning")


def _file(tier: str, id: str) -> str:
    return f"{MEMORY_FOLDER}/{id}.md" if tier == PROJECT else id


def _holds_guard(text: str) -> bool:
    # Without its NULs, a file saved as UTF-16 shows its keys too.
    return bool(re.search(r"(?im)x.moorline.guard|^[ \t]*guards?:", text.replace("\0", "")))


def _by_default(name: str, what: str) -> Denial:
    return Denial(name, f'{what}. Default guard {name}: "{defaults.DEFAULTS[name]}"')


def _by_rule(entry: Compiled, what: str) -> Denial:
    return Denial(entry.rule.id, f"{what} {matching.quote(entry.rule)}")


def _readable(path: str) -> str:
    return re.sub("[\ue000-\ue002]", "*", path)
