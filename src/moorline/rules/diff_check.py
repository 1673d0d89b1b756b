"""The guards, and the scan for secrets, applied to a change."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from moorline.base.errors import Broken
from moorline.base.files import first_line
from moorline.base.findings import Finding
from moorline.base.redaction import find_secrets
from moorline.code.sources import Commit, Source
from moorline.core.changes import Change
from moorline.core.settings import Settings, parse_settings
from moorline.core.workspace import CONFIG_FILE, MEMORY_FOLDER, TEAM_FOLDER
from moorline.memory.backends import is_memory_name
from moorline.memory.file_format import read_memory
from moorline.memory.kinds import PROJECT, STABLE
from moorline.memory.model import GUARD_KEY
from moorline.rules import bypasses, defaults
from moorline.rules.matching import Addition, as_text, path_breach, quote
from moorline.rules.rule import RULE_TYPES, Compiled, compile_rule

if TYPE_CHECKING:
    from moorline.rules.parts import Parts

_MAX_ARGUMENTS = 100  # Windows limits the length of a command.
_TEST_VALUE = "moorline: allow-secret"
_TEST_FILE = "moorline: allow-secrets-in-file"
# A line that is marked for one of these scanners need not be marked twice.
_MARKS = (_TEST_VALUE, "gitleaks:allow", "pragma: allowlist secret")


class ChangeCheck:
    def __init__(self, parts: Parts, change: Change, source: Source, *, delegated: bool) -> None:
        self._workspace = parts.workspace
        self._agent = parts.actor.agent
        self._change = change
        self._source = source
        self._delegated = delegated
        self._by_agent = delegated or not parts.actor.is_person

    @cached_property
    def _parents(self) -> list[Source]:
        """What the change started from. In a merge, what the other side brings is not this change's doing."""
        git_dir = self._workspace.git_dir
        merged = first_line(git_dir / "MERGE_HEAD") if git_dir and not self._change.has_base else ""
        return [Commit(self._workspace, commit) for commit in (self._change.before, merged) if commit]

    def _before(self, path: str) -> list[bytes | None]:
        old = self._change.renames.get(path, path)
        return [parent.read(old) for parent in self._parents] or [None]

    def findings(self, entries: list[Compiled], off: set[str]) -> list[Finding]:
        if not self._change.paths:
            return []
        if self._change.staged:
            entries = entries + self._stored_rules(self._source, "--cached")
        if self._change.before and (self._change.has_base or self._by_agent):
            # The rules that it started from judge too, so that a change cannot drop its own guard.
            entries = entries + self._stored_rules(self._parents[0], self._change.before)
            off = off and off & self._off_before()
        # A rule for certain agents does not bind a person.
        entries = list({e.rule: e for e in entries if self._by_agent or not e.rule.agents}.values())
        found = (finding for path in self._change.paths for finding in self._judge(path, entries, off))
        return list({finding[:3]: finding for finding in found}.values())

    @cached_property
    def _unlike_disk(self) -> list[str]:
        """The memory files whose stored versions may differ from those in force, as git's pathspecs."""
        unstaged = ["--modified"] if self._change.staged else []
        # Any other tag than H is a file that is modified, or whose changes git was told to overlook.
        tagged = self._workspace.git.paths("ls-files", "-v", "--cached", *unstaged, "--", MEMORY_FOLDER)
        paths = {entry[2:] for entry in tagged if entry[0] != "H"}
        paths.update(path for path in self._change.paths if path.startswith(f"{MEMORY_FOLDER}/"))
        return [f":(literal){path}" for path in paths] if len(paths) <= _MAX_ARGUMENTS else [MEMORY_FOLDER]

    def _stored_rules(self, source: Source, where: str) -> list[Compiled]:
        """`where` is a commit or `--cached`. Git searches far faster than files are read."""
        place = [where, "-e", GUARD_KEY] if where.startswith("-") else ["-e", GUARD_KEY, where]
        search = ["grep", "-ilF", "--no-color", *place, "--", *self._unlike_disk]
        listed = self._workspace.git.paths(*search, accept=(0, 1)) if self._unlike_disk else []
        paths = (found.removeprefix(f"{where}:") for found in listed)
        entries = filter(None, (_rule_in(path, source.read(path)) for path in paths))
        return [entry for entry in entries if entry.rule.is_for(self._agent)]

    def _off_before(self) -> set[str]:
        try:
            settings = Settings(self._workspace, self._parents[0].read(CONFIG_FILE) or b"")
            return defaults.names_in(settings.get("guards.off"))
        except Broken:
            return set()

    def _judge(self, path: str, entries: list[Compiled], off: set[str]) -> Iterator[Finding]:
        data = self._source.read(path)
        if self._parents[1:] and self._parents[1].read(path) == data:
            return
        text = as_text(data)
        old = self._change.renames.get(path, path)
        added = [Addition(path, partial(parent.read, old), text) for parent in self._parents]
        added = added or [Addition(path, bytes, text)]
        for entry in entries:
            found = [breach] if (breach := path_breach(entry, path, self._by_agent)) else []
            found += sorted(set.intersection(*(set(addition.breaches(entry)) for addition in added)))
            for line, what in found:
                cure = self._undo("have a person change the rule first")
                yield Finding(entry.rule.id, path, line, f"This file {what}. {quote(entry.rule)}", cure)
        if defaults.SECRETS not in off:
            yield from self._secrets(path, text)
        is_env = defaults.ENV_FILE not in off and defaults.is_env_file(path) and data is not None
        if is_env and (self._by_agent or (self._before(path)[0] is None and _TEST_FILE not in text)):
            cure = (
                f"Name it in .gitignore. If it is meant to be shared, a person writes `# {_TEST_FILE}` in it."
            )
            yield Finding(defaults.ENV_FILE, path, 1, f"{path} is for values that stay on one machine.", cure)
        if defaults.POLICY not in off and self._by_agent and self._changes_policy(path, data):
            message = f"{path} is Moorline's policy, which only a person changes."
            yield Finding(defaults.POLICY, path, 1, message, self._undo("ask the user to commit it"))
        may_drop = defaults.HOOKS not in off and self._by_agent and bypasses.may_hold_hooks(path)
        if may_drop and bypasses.drops_hooks(as_text(self._before(path)[0]), text):
            message = f"This takes Moorline's hooks out of {path}, which only a person does."
            yield Finding(defaults.HOOKS, path, 1, message, self._undo("run `moorline init`"))

    def _undo(self, otherwise: str) -> str:
        # In a working tree an agent also sees what the user has not committed, and must not destroy that.
        if self._by_agent and not self._delegated:
            return f"If you made this change, undo it or {otherwise}. If not, leave it as it is and tell the user."
        return f"Undo this change, or {otherwise}."

    def _secrets(self, path: str, text: str) -> Iterator[Finding]:
        certain = [secret for secret in find_secrets(text) if secret.certain]
        if not certain or _TEST_FILE in text:
            return
        lines = text.split("\n")
        known = "\n".join(map(as_text, self._before(path))).replace("\r", "")
        for secret in certain:
            number = text.count("\n", 0, secret.start) + 1
            nearby = "".join(lines[max(0, number - 2) : number])
            is_new = text[secret.start : secret.end].replace("\r", "") not in known
            if is_new and not any(mark in nearby for mark in _MARKS):
                cure = (
                    f"Remove it and replace it. Mark a test value with `{_TEST_VALUE}` on or above its line."
                )
                yield Finding(
                    defaults.SECRETS, path, number, f"This line adds a secret: {secret.kind}.", cure
                )

    def _changes_policy(self, path: str, data: bytes | None) -> bool:
        if not path.startswith(f"{TEAM_FOLDER}/"):
            return False
        old = self._parents[0].read(path) if self._parents else None
        if path == CONFIG_FILE:
            return not _is_what_init_writes(old, data)
        if not path.startswith(f"{MEMORY_FOLDER}/"):
            return not path.rpartition("/")[2].startswith(".")  # `init` writes files such as `.ignore`.
        was, now = (_rule_in(path, version) for version in (old, data))
        # Outside a run, a new rule is one that a person approved, and an agent may mend a broken one.
        return was != now and (self._delegated or (was is not None and not (was.unreadable and now)))


def _rule_in(path: str, data: bytes | None) -> Compiled | None:
    """What a file commands. Stamping its anchors again changes none of that."""
    if not data or not is_memory_name(path.rpartition("/")[2]):
        return None
    memory = read_memory(path.removeprefix(f"{MEMORY_FOLDER}/").removesuffix(".md"), PROJECT, data)
    return compile_rule(memory) if memory.type in RULE_TYPES and memory.status == STABLE else None


def _is_what_init_writes(old: bytes | None, new: bytes | None) -> bool:
    """`init` lists the clients, and gives a trust level to each that has none."""
    try:
        before: dict[str, Any] = parse_settings(old or b"", CONFIG_FILE)
    except Broken:
        return new is not None  # An agent may mend it.
    try:
        after = parse_settings(new or b"", CONFIG_FILE)
    except Broken:
        return False
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    return all(n in ("version", "clients") or (n.endswith(".trust") and n not in before) for n in changed)
