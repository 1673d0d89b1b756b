"""Applies the guards to what an agent is about to do: the calls of a command, and writes to files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from moorline import shell
from moorline.base.files import read_bytes
from moorline.core.workspace import Workspace
from moorline.rules import generated, installers, matching, pushes
from moorline.rules.additions import Addition
from moorline.rules.defaults import DefaultGuards, shown_path
from moorline.rules.discards import discarded_files
from moorline.rules.regexes import PatternTooSlow
from moorline.rules.rule import Denial, Rule
from moorline.shell import Call, Write, is_known, readings
from moorline.shell.writes import each_file, paths_matching

UNREADABLE = "unreadable-policy"

T = TypeVar("T")


class ActiveGuards:
    """The guards that bind one agent at this moment. `Guards.active` makes one for each decision."""

    def __init__(
        self,
        workspace: Workspace,
        agent: str | None,
        rules: list[Rule],
        off: set[str],
        unreadable: dict[str, str],
    ) -> None:
        self._workspace = workspace
        self._defaults = DefaultGuards(workspace, agent, off)
        self.rules = [rule for rule in rules if any(rule.guard) and rule.is_for(agent)]
        self.off = off  # The default guards that are turned off.
        self.unreadable = unreadable  # By its place on disk, why a rule or settings file cannot be read.

    def calls(self, command: str, cwd: str) -> list[Call]:
        """Return the calls that a shell command would make. Raises `Refused` if it cannot be read."""
        root = str(self._workspace.root)
        # Only a rule's commands and dependencies are looked for in the project's own scripts.
        script_files = any(rule.guard.commands or rule.guard.dependencies for rule in self.rules)
        return [
            call
            for text in readings(command)
            for call in shell.calls_in(text, cwd, root, indirect=True, script_files=script_files)
        ]

    def writes(self, calls: list[Call]) -> list[Write]:
        """Return the writes of these calls, with patterns and deleted folders expanded to their files."""
        as_typed = dict.fromkeys(
            write for call in calls if not call.indirect for write in shell.writes_of(call)
        )
        guarded_folders = self._guarded_folders() if as_typed else []
        writes: list[Write] = []
        for write in as_typed:
            # A wipe is denied as it is typed, without listing the whole disk.
            writes += [write] if self._defaults.is_wipe(write) else each_file(write, guarded_folders)
        return list(dict.fromkeys(writes))

    def call_denial(self, calls: list[Call], *, hides_typed_input: bool = False) -> Denial | None:
        """Return the first denial that these calls earn, leaving aside the files that they write."""
        if not calls:
            return None
        calls = pushes.with_branches_named(calls, self._workspace)
        return self._defaults.call_denial(calls, hides_typed_input=hides_typed_input) or self._first_denial(
            lambda rule: _first(self._call_breach(rule, call) for call in calls)
        )

    def write_denial(self, writes: list[Write], calls: list[Call]) -> Denial | None:
        """Return the first denial that these writes earn. `calls` are those of the command that makes them."""
        root = str(self._workspace.root)
        generators = {
            rule: generated.GeneratorRun(rule, calls, root) for rule in self.rules if rule.guard.generated
        }
        for write in writes:
            places = _places_of(write)
            denial = _first(self._defaults.write_denial(write._replace(path=place)) for place in places)
            paths = filter(None, map(self._workspace.inside, places))
            denial = denial or _first(self._denial_in_repository(path, write, generators) for path in paths)
            if denial:
                return denial
        return None

    def repairs(self, write: Write) -> bool:
        """Return True for an edit to a file that cannot be read. It must stay possible to fix one."""
        return not write.removes and bool(self.unreadable) and os.path.realpath(write.path) in self.unreadable

    def _denial_in_repository(
        self, path: str, write: Write, generators: dict[Rule, generated.GeneratorRun]
    ) -> Denial | None:
        if self.unreadable:
            file, problem = next(iter(self.unreadable.items()))
            hint = f"Fix {shown_path(file, self._workspace)} first: {problem}"
            return Denial(UNREADABLE, f"Writes are denied while a guard cannot be read. {hint}")
        addition = Addition(path, lambda: read_bytes(write.path), write.text or "", appended=write.partial)
        regenerated = [rule for rule, generator in generators.items() if generator.allows(write)]
        return self._first_denial(
            lambda rule: self._write_breach(rule, addition, by_hand=rule not in regenerated)
        )

    def _first_denial(self, breach_of: Callable[[Rule], str | None]) -> Denial | None:
        """Ask each rule for a sentence on how it is broken. A pattern that runs out of time denies too."""
        for rule in self.rules:
            try:
                what = breach_of(rule)
            except PatternTooSlow as too_slow:
                what = f"This could not be checked. {too_slow}"
            if what:
                return Denial(rule.id, f"{what} {rule.quote()}")
        return None

    def _call_breach(self, rule: Rule, call: Call) -> str | None:
        for pattern in matching.denying_patterns(rule, call):
            if not self._clears_build_output(call, pattern):
                return f"`{pattern}` is a denied command{self._where_it_runs(call)}."
        installation = installers.installation_by(call) if rule.guard.dependencies else None
        if installation:
            manifest = self._workspace.relative(os.path.join(call.cwd, installation.manifest)) or ""
            forbidden = matching.forbidden_packages(rule, installation.packages)
            if forbidden and rule.applies_to(manifest):
                return f"{forbidden[0]} is a forbidden dependency{self._where_it_runs(call)}."
        return self._discard_breach(rule, call)

    def _clears_build_output(self, call: Call, pattern: str) -> bool:
        """Return True where a project's script deletes only what git ignores, and the pattern names no path.

        So a guard on `rm -rf` lets `npm run build` clear `dist`.
        """
        if not (call.script_file and self._workspace.is_git and re.fullmatch(r"rm(?: +-\S+)*", pattern)):
            return False
        places = [write.path for write in shell.writes_of(call)]
        others = [place for place in places if not self._is_ignored(place)]
        # Beside build output, a file that does not exist is most likely more of it.
        return others != places and all(
            is_known(place) and not any(map(os.path.lexists, paths_matching(place))) for place in others
        )

    def _is_ignored(self, place: str) -> bool:
        path = self._workspace.inside(place) if is_known(place) else None
        # With the slash, a pattern such as `dist/` matches before the folder exists.
        return bool(path and self._workspace.git.ask("check-ignore", "--", path, f"{path}/"))

    def _discard_breach(self, rule: Rule, call: Call) -> str | None:
        """An agent cannot change a file that this rule guards, so a change to one is probably a person's."""
        if not rule.guard.protected and not rule.guard.needs_person:
            return None
        for path in filter(None, map(self._workspace.inside, discarded_files(call))):
            breach = matching.path_breach(rule, path, by_agent=True)
            if breach:
                return (
                    f"This discards an uncommitted change to {path}, which {breach.what}. "
                    "Name each file to undo."
                )
        return None

    def _where_it_runs(self, call: Call) -> str:
        """Return words that name the script which holds a call, since the agent did not type it."""
        if not call.script_file:
            return ""
        return f", and this runs it through {shown_path(call.script_file, self._workspace)}"

    def _write_breach(self, rule: Rule, addition: Addition, *, by_hand: bool) -> str | None:
        breach = matching.path_breach(rule, addition.path, by_agent=True)
        if by_hand:
            breach = breach or matching.hand_edit_breach(rule, addition.path)
        breach = breach or next(matching.content_breaches(rule, addition), None)
        if breach is None:
            return None
        hint = " Ask the user to make this change." if breach is matching.NEEDS_PERSON else ""
        return f"{shown_path(addition.path, self._workspace)} {breach.what}.{hint}"

    def _guarded_folders(self) -> list[str]:
        """Return the places on disk that path guards name outright, such as `db/migrations` in `db/migrations/**`."""
        guards = [rule.guard for rule in self.rules]
        patterns = [p for guard in guards for p in (*guard.protected, *guard.needs_person, *guard.generated)]
        folders = (re.sub(r"[^/]*[*?[{].*", "", pattern).strip("/") for pattern in patterns)
        return [os.path.normpath(f"{self._workspace.root}/{folder}") for folder in folders if folder]


def _first(answers: Iterable[T | None]) -> T | None:
    return next((answer for answer in answers if answer), None)


def _places_of(write: Write) -> list[str]:
    """Return the path as it was named, and where its links lead. Removing a link leaves its target alone."""
    if write.within or not is_known(write.path):
        return [write.path]
    folder, name = os.path.split(write.path)
    in_real_folder = os.path.join(os.path.realpath(folder), name)
    target = in_real_folder if write.removes else os.path.realpath(in_real_folder)
    return list(dict.fromkeys([write.path, in_real_folder, target]))
