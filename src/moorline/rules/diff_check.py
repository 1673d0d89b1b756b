"""Applies the guards to a change: the working tree or the staged files, against a commit."""

from collections.abc import Iterator
from functools import cached_property, partial

from moorline.base.errors import Broken
from moorline.base.files import first_line
from moorline.base.findings import Finding
from moorline.code.sources import Commit, Source, WorkingTree
from moorline.core.changes import Change
from moorline.core.core import Core
from moorline.core.settings import Settings, parse_settings
from moorline.core.workspace import CONFIG_FILE, MEMORY_FOLDER, TEAM_FOLDER
from moorline.memory.file_format import memory_at
from moorline.memory.model import GUARD_KEY, STABLE
from moorline.rules import bypasses, defaults, matching
from moorline.rules.additions import Addition, as_text
from moorline.rules.regexes import PatternTooSlow
from moorline.rules.requirements import missing_changes, waivers_since
from moorline.rules.rule import RULE_TYPES, Rule, parse_rule
from moorline.rules.secret_scan import ALLOW_FILE, added_secrets

MAX_SEARCHED_BYTES = 100_000_000
_MAX_ARGUMENTS = 100  # Windows limits the length of a command.


def is_larger_than(max_bytes: int, source: Source, path: str) -> bool:
    """Return True for a file on disk that should not be read whole, such as a dump that nobody ignored."""
    return isinstance(source, WorkingTree) and source.size(path) > max_bytes


class ChangeCheck:
    def __init__(self, core: Core, change: Change, source: Source, *, delegated: bool) -> None:
        """`source` holds the files after the change. `delegated` says that all of it is a run's work."""
        self._workspace = core.workspace
        self._agent = core.actor.agent
        self._change = change
        self._source = source
        self._delegated = delegated
        self._by_agent = delegated or not core.actor.is_person
        self._too_slow: set[Rule] = set()

    def findings(self, rules: list[Rule], off: set[str]) -> list[Finding]:
        """Return what the change breaks, given the rules in force and the default guards that are off."""
        if not self._change.paths:
            return []
        if self._change.staged:
            rules = rules + self._stored_rules(self._source, commit=None)
        if self._change.before and (self._change.has_base or self._by_agent):
            # The rules and settings that it started from apply too, so a change cannot drop its own guard.
            rules = rules + self._stored_rules(self._parents[0], self._change.before)
            off = off & self._off_before() if off else off
        # A rule for certain agents does not bind a person.
        rules = [rule for rule in dict.fromkeys(rules) if self._by_agent or not rule.agents]
        found = [finding for path in self._change.paths for finding in self._check_file(path, rules, off)]
        return _without_repeats(found) + _without_repeats(self._unmet_requirements(rules))

    def _unmet_requirements(self, rules: list[Rule]) -> list[Finding]:
        """Find required changes that a branch lacks. A single commit may leave the changelog to the next."""
        requiring = [rule for rule in rules if rule.guard.when_changed]
        if not requiring or not self._change.has_base:
            return []
        # Every commit of a run is its agent's, so no waiver in one is a person's.
        waivers = [] if self._delegated else waivers_since(self._workspace.git, self._change.before)
        return [
            missing.finding() for missing in missing_changes(requiring, self._change, self._source, waivers)
        ]

    @cached_property
    def _parents(self) -> list[Source]:
        """Return the commit that the change started from and, during a merge, the commit that is being merged."""
        git_dir = self._workspace.git_dir
        merged = first_line(git_dir / "MERGE_HEAD") if git_dir and not self._change.has_base else ""
        return [Commit(self._workspace, commit) for commit in (self._change.before, merged) if commit]

    def _earlier_versions(self, path: str) -> list[bytes | None]:
        """Return the file as each parent has it, under its old name if it was renamed."""
        old_path = self._change.renames.get(path, path)
        return [parent.read(old_path) for parent in self._parents] or [None]

    @cached_property
    def _memories_unlike_disk(self) -> list[str]:
        """Git's pathspecs for the memory files whose stored versions may differ from those in force."""
        unstaged = ["--modified"] if self._change.staged else []
        # Any other tag than H is a file that is modified, or whose changes git was told to overlook.
        tagged = self._workspace.git.paths("ls-files", "-v", "--cached", *unstaged, "--", MEMORY_FOLDER)
        paths = {entry[2:] for entry in tagged if entry[0] != "H"}
        paths.update(path for path in self._change.paths if path.startswith(f"{MEMORY_FOLDER}/"))
        return [f":(literal){path}" for path in paths] if len(paths) <= _MAX_ARGUMENTS else [MEMORY_FOLDER]

    def _stored_rules(self, source: Source, commit: str | None) -> list[Rule]:
        """Return the guarded rules of a commit, or else of the staged files, that may differ from the disk's."""
        if not self._memories_unlike_disk:
            return []
        # Git searches far faster than files are read.
        search = ["-e", GUARD_KEY, commit] if commit else ["--cached", "-e", GUARD_KEY]
        listed = self._workspace.git.paths(
            "grep", "-ilF", "--no-color", *search, "--", *self._memories_unlike_disk, accept=(0, 1)
        )
        paths = [found.removeprefix(f"{commit}:") for found in listed]
        rules = (_rule_in(path, source.read(path)) for path in paths)
        return [rule for rule in rules if rule and rule.is_for(self._agent)]

    def _off_before(self) -> set[str]:
        try:
            settings = Settings(self._workspace, self._parents[0].read(CONFIG_FILE) or b"")
            return defaults.names_in(settings.get("guards.off"))
        except Broken:
            return set()

    def _check_file(self, path: str, rules: list[Rule], off: set[str]) -> Iterator[Finding]:
        if is_larger_than(MAX_SEARCHED_BYTES, self._source, path):
            message = f"This file is over {MAX_SEARCHED_BYTES // 10**6} MB, so its content was not checked."
            yield Finding("too-large", path, 1, message, "If git should not have it, ignore it.", "warning")
            data: bytes | None = b""
        else:
            data = self._source.read(path)
        is_brought_by_merge = len(self._parents) > 1 and self._parents[1].read(path) == data
        if is_brought_by_merge:
            return
        text = as_text(data)
        old_path = self._change.renames.get(path, path)
        additions = [Addition(path, partial(parent.read, old_path), text) for parent in self._parents]
        additions = additions or [Addition(path, lambda: None, text)]
        for rule in rules:
            yield from self._rule_findings(rule, path, additions)
        if defaults.SECRETS not in off:
            yield from added_secrets(path, text, lambda: "\n".join(each.before for each in additions))
        if defaults.ENV_FILE not in off and data is not None and self._shares_env_file(path, text):
            hint = (
                f"Name it in .gitignore. If it is meant to be shared, a person writes `# {ALLOW_FILE}` in it."
            )
            yield Finding(defaults.ENV_FILE, path, 1, f"{path} is for values that stay on one machine.", hint)
        if defaults.POLICY not in off and self._by_agent and self._changes_policy(path, data):
            message = f"{path} is Moorline's policy, which only a person changes."
            yield Finding(defaults.POLICY, path, 1, message, self._undo_hint("ask the user to commit it"))
        may_drop_hooks = defaults.HOOKS not in off and self._by_agent and bypasses.may_hold_hooks(path)
        if may_drop_hooks and bypasses.drops_hooks(additions[0].before, text):
            message = f"This takes Moorline's hooks out of {path}, which only a person does."
            yield Finding(defaults.HOOKS, path, 1, message, self._undo_hint("run `moorline init`"))

    def _rule_findings(self, rule: Rule, path: str, additions: list[Addition]) -> Iterator[Finding]:
        """`additions` compares the file with each parent. A line counts only if it is new to all of them."""
        path_breach = matching.path_breach(rule, path, by_agent=self._by_agent)
        breaches = [path_breach] if path_breach else []
        if rule not in self._too_slow:
            try:
                by_parent = [set(matching.content_breaches(rule, addition)) for addition in additions]
                breaches += sorted(set.intersection(*by_parent))
            except PatternTooSlow as too_slow:
                # The check fails now, and need not wait as long again for every other file.
                self._too_slow.add(rule)
                yield Finding(
                    rule.id, path, 1, f"This file could not be checked. {rule.quote()}", str(too_slow)
                )
        for breach in breaches:
            hint = self._undo_hint("have a person change the rule first")
            yield Finding(rule.id, path, breach.line, f"This file {breach.what}. {rule.quote()}", hint)

    def _undo_hint(self, otherwise: str) -> str:
        # In a working tree an agent also sees what the user has not committed, and must not destroy that.
        if self._by_agent and not self._delegated:
            return f"If you made this change, undo it or {otherwise}. If not, leave it as it is and tell the user."
        return f"Undo this change, or {otherwise}."

    def _shares_env_file(self, path: str, text: str) -> bool:
        """Return True for an agent's change to an env file, and for a new one that no person marked as shared."""
        if not defaults.is_env_file(path):
            return False
        return self._by_agent or (self._earlier_versions(path)[0] is None and ALLOW_FILE not in text)

    def _changes_policy(self, path: str, data: bytes | None) -> bool:
        """Return True if this is a change to `.moorline/` that an agent may not commit."""
        if not path.startswith(f"{TEAM_FOLDER}/"):
            return False
        old_data = self._parents[0].read(path) if self._parents else None
        if path == CONFIG_FILE:
            return not _is_what_init_writes(old_data, data)
        if not path.startswith(f"{MEMORY_FOLDER}/"):
            return not path.rpartition("/")[2].startswith(".")  # `init` writes files such as `.ignore`.
        old, new = _rule_in(path, old_data), _rule_in(path, data)
        if old == new:
            return False
        if self._delegated:
            return True
        # Outside a run, a new rule is one that a person approved, and an agent may fix a broken one.
        is_repair = old is not None and old.unreadable and new is not None
        return old is not None and not is_repair


def _without_repeats(findings: list[Finding]) -> list[Finding]:
    """Keep one finding for each rule and line. The old and new versions of a rule would each report it."""
    return list({(finding.rule, finding.path, finding.line): finding for finding in findings}.values())


def _rule_in(path: str, data: bytes | None) -> Rule | None:
    """Return the approved rule in a file, if it holds one. Stamping its anchors again gives an equal rule."""
    memory = memory_at(path, data) if data else None
    if memory is None or memory.type not in RULE_TYPES or memory.status != STABLE:
        return None
    return parse_rule(memory)


def _is_what_init_writes(old: bytes | None, new: bytes | None) -> bool:
    """Return True if the settings changed only as `init` changes them: it lists clients and their first trust."""
    try:
        before = parse_settings(old or b"", CONFIG_FILE)
    except Broken:
        return new is not None  # An agent may fix the file.
    try:
        after = parse_settings(new or b"", CONFIG_FILE)
    except Broken:
        return False
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    new_trust_levels = {name for name in changed if name.endswith(".trust") and name not in before}
    return changed <= {"version", "clients", *new_trust_levels}
