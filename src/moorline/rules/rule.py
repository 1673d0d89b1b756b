"""A rule with its guard, and the frontmatter that makes a memory one."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from moorline.base.errors import Refused, suggest
from moorline.base.patterns import PathPatterns
from moorline.base.redaction import redact_all
from moorline.memory.model import GUARD_KEY, STANDING, Memory
from moorline.rules import values

RULE_TYPES = STANDING
LEVELS = values.LEVELS
LEVEL_KEY, PATHS_KEY, AGENTS_KEY = "x-moorline-level", "x-moorline-paths", "x-moorline-agents"
# In a commit's message, this waives a rule's `require-change` for one change.
WAIVER_TRAILER = "Moorline-Waive"
_MAX_QUOTED_CHARS = 400

T = TypeVar("T")
# A guard as it is written in a file: the entries of each check, by its key.
Checks = Mapping[str, Sequence[str]]


class Guard(NamedTuple):
    """The checks that enforce a rule. In a file, each field is a key under `x-moorline-guard`."""

    commands: tuple[str, ...] = ()  # Commands that an agent may not run.
    protected: tuple[str, ...] = ()  # Paths that nobody may change.
    needs_person: tuple[str, ...] = ()  # Paths that only a person may change.
    content: tuple[str, ...] = ()  # Code or text that may not be added. Comments may mention such code.
    dependencies: tuple[str, ...] = ()  # Packages that may not be added.
    text: tuple[str, ...] = ()  # Text that may not be added anywhere, comments included.
    generated: tuple[str, ...] = ()  # Paths that an agent may not edit by hand...
    by: tuple[str, ...] = ()  # ...and the commands that write them.
    when_changed: tuple[str, ...] = ()  # A change to one of these paths...
    require_change: tuple[str, ...] = ()  # ...needs a change to one of these.


# For each field of `Guard`, the function that cleans and validates its entries.
_GUARD_READERS: dict[str, Callable[[Any], tuple[str, ...]]] = {
    "commands": values.read_commands,
    "protected": values.read_paths,
    "needs_person": values.read_paths,
    "content": values.read_text_patterns,
    "dependencies": values.read_packages,
    "text": values.read_text_patterns,
    "generated": values.read_paths,
    "by": values.read_shell_lines,
    "when_changed": values.read_paths,
    "require_change": values.read_paths,
}
_PAIRED_FIELDS = (("generated", "by"), ("when_changed", "require_change"))
# Version 0.2.0 denies writes while a guard has a key that it does not know, and quotes the key. This one is
# written beside the checks that it lacks, so that the quoted key tells a teammate what to do.
_UPGRADE_KEY = "needs-moorline-0.3"
_FIELDS_SINCE_0_3 = ("text", "generated", "when_changed")
CHECK_KEYS = [field.replace("_", "-") for field in Guard._fields]
PATH_CHECKS = [field.replace("_", "-") for field, read in _GUARD_READERS.items() if read is values.read_paths]
_LIST_OF_CHECKS = f"The checks are: {', '.join(CHECK_KEYS)}."


class Rule(NamedTuple):
    id: str
    type: str
    tier: str
    level: str
    title: str
    text: str
    description: str
    paths: tuple[str, ...]  # The files that it applies to. Empty means all.
    agents: tuple[str, ...]  # The agents that it applies to. Empty means all.
    guard: Guard
    problem: str  # What is wrong with its frontmatter. The keys that are right still count.
    unreadable: bool = False  # The problem is in its guard, or in whom or what the guard applies to.
    warning: str = ""  # Something in its frontmatter that is valid, but may not be what was meant.

    def is_for(self, agent: str | None) -> bool:
        """Return True if the rule binds this agent. None stands for any agent."""
        return agent is None or not self.agents or agent in self.agents

    def applies_to(self, path: str) -> bool:
        return not self.paths or path_matches(self.paths, path)

    def quote(self) -> str:
        """Return the rule's id and words, for a message that says why something is denied."""
        words = " ".join(self.text.split()) or self.title
        if len(words) > _MAX_QUOTED_CHARS:
            words = f"{words[:_MAX_QUOTED_CHARS]}…"
        return f'Rule {self.id}: "{words}"'


class Denial(NamedTuple):
    rule: str  # A rule's id, or the name of a default guard.
    reason: str


def path_matches(patterns: tuple[str, ...], path: str) -> bool:
    """Return True if a path from the repository's root matches one of a rule's lists of path patterns."""
    return bool(patterns) and _path_patterns(patterns).match(path, on_disk=True)


@lru_cache(maxsize=1024)
def _path_patterns(patterns: tuple[str, ...]) -> PathPatterns:
    return PathPatterns(patterns)


def rule_fields(
    *,
    level: str | None = None,
    paths: Iterable[str] = (),
    agents: Iterable[str] = (),
    guard: Guard | None = None,
) -> dict[str, Any]:
    """Return the frontmatter of a rule, for `Memories.remember`. Raises `Refused` if a value is not valid."""
    guard = guard or Guard()
    unpaired = _unpaired_check(guard)
    if unpaired:
        raise Refused(unpaired)
    checks: dict[str, Any] = {_UPGRADE_KEY: "true"} if needs_newer_version(guard) else {}
    checks |= {
        field.replace("_", "-"): list(_GUARD_READERS[field](entries))
        for field, entries in guard._asdict().items()
        if entries
    }
    fields = {
        LEVEL_KEY: values.read_level(level) if level else None,
        PATHS_KEY: list(values.read_paths(paths)),
        AGENTS_KEY: list(values.read_agents(agents)),
        GUARD_KEY: checks,
    }
    if redact_all(fields) != fields:
        raise Refused("A pattern looks like a secret and would be masked. Write it as a /regex/.")
    return {key: value for key, value in fields.items() if value}


def guard_from(checks: Checks) -> Guard:
    """Read a guard that is given with the keys of a file. Raises `Refused` if a key or an entry is wrong."""
    entries: dict[str, tuple[str, ...]] = {}
    for key, value in checks.items():
        field = _usual_spelling(key).replace("-", "_")
        if field not in _GUARD_READERS:
            raise Refused(f"{key} is not a check.{suggest(key, CHECK_KEYS)} {_LIST_OF_CHECKS}")
        if not isinstance(value, str | list | tuple):
            raise Refused(f"The check {key} takes a list of texts.")
        entries[field] = entries.get(field, ()) + (_GUARD_READERS[field](value) if value else ())
    guard = Guard(**entries)
    rule_fields(guard=guard)  # Refuses checks that work only in pairs, and secrets.
    return guard


def guard_frontmatter(checks: Checks) -> dict[str, Any] | None:
    """Return the validated value of `x-moorline-guard`, or None if there are no checks."""
    return rule_fields(guard=guard_from(checks)).get(GUARD_KEY)


def checks_of(guard: Guard) -> dict[str, list[str]]:
    return {key: list(entries) for key, entries in zip(CHECK_KEYS, guard, strict=True) if entries}


def needs_newer_version(guard: Guard) -> bool:
    """Return True if a guard has a check that Moorline 0.2.0 cannot read."""
    return any(getattr(guard, field) for field in _FIELDS_SINCE_0_3)


def parse_rule(memory: Memory) -> Rule:
    """Read a memory as a rule. A mistake in its frontmatter does not raise: it is the rule's `problem`."""
    reader = _FrontmatterReader(memory.fields)
    level = reader.value(LEVEL_KEY, values.read_level) or values.STANDARD
    paths = reader.value(PATHS_KEY, values.read_paths) or ()
    agents = reader.value(AGENTS_KEY, values.read_agents) or ()
    guard = reader.guard()
    problems = reader.problems | _misspelt_keys(reader.fields)
    is_meant_to_guard = any(guard) or any(GUARD_KEY in key for key in problems)
    return Rule(
        id=memory.id,
        type=memory.type,
        tier=memory.tier,
        level=level,
        title=memory.title,
        text=memory.text,
        description=memory.description,
        paths=paths,
        agents=agents,
        guard=guard,
        problem=" ".join(problems.values()),
        unreadable=is_meant_to_guard and any(key != LEVEL_KEY for key in problems),
        warning=" ".join(reader.warnings),
    )


class _FrontmatterReader:
    """Reads the keys of one rule, and collects a message for each key that is wrong."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = {_usual_spelling(key): value for key, value in fields.items()}
        self.problems: dict[str, str] = {}
        self.warnings: list[str] = []

    def value(self, key: str, read: Callable[[Any], T]) -> T | None:
        """Return a key's value as `read` cleans it, or None if it is missing or wrong."""
        return self._read(key, self.fields.get(key), read)

    def guard(self) -> Guard:
        checks: dict[str, tuple[str, ...]] = {}
        for key, value in self.value(GUARD_KEY, _checks_in) or []:
            field, full_key = _usual_spelling(key).replace("-", "_"), f"{GUARD_KEY}.{key}"
            if key == _UPGRADE_KEY:
                continue
            if field not in _GUARD_READERS:
                self.problems[full_key] = (
                    f"{full_key} is not a check.{suggest(key, CHECK_KEYS)} {_LIST_OF_CHECKS} "
                    "If a newer Moorline wrote it, upgrade and leave the file as it is."
                )
                continue
            read = _GUARD_READERS[field]
            checks[field] = checks.get(field, ()) + (self._read(full_key, value, read) or ())
            if values.looks_like_a_list(value) and checks[field][-1:] == (value.strip(),):
                self.warnings.append(f"{full_key} is read as one entry, comma included.")
        guard = Guard(**checks)
        has_problem = any(GUARD_KEY in key for key in self.problems)
        unpaired = _unpaired_check(guard)
        if unpaired and not has_problem:
            self.problems[GUARD_KEY] = f"{GUARD_KEY}: {unpaired}"
        if GUARD_KEY in self.fields and not any(guard) and not has_problem:
            self.problems[GUARD_KEY] = (
                f"{GUARD_KEY} checks nothing. Indent its checks under it, or remove it."
            )
        return guard

    def _read(self, key: str, value: Any, read: Callable[[Any], T]) -> T | None:
        try:
            return read(value) if value else None
        except Refused as refusal:
            self.problems[key] = f"{key}: {refusal}"
            return None


def _unpaired_check(guard: Guard) -> str | None:
    """Return a message if a guard has only one of two checks that work together."""
    for first, second in _PAIRED_FIELDS:
        if bool(getattr(guard, first)) != bool(getattr(guard, second)):
            return f"`{first}` and `{second}` work only together. Give both.".replace("_", "-")
    return None


def _usual_spelling(key: str) -> str:
    return re.sub(r"[\s_]+", "-", key.strip().lower())


def _checks_in(guard: Any) -> list[tuple[str, Any]]:
    """Return the keys and values of a guard, which may be written as a mapping or as a list of mappings."""
    mappings = guard if isinstance(guard, list) else [guard]
    if not all(isinstance(mapping, dict) for mapping in mappings):
        raise Refused(f"It must hold `check: [values]` lines. {_LIST_OF_CHECKS}")
    return [entry for mapping in mappings for entry in mapping.items()]


def _misspelt_keys(fields: dict[str, Any]) -> dict[str, str]:
    """Return a message for each key that is nearly right. It would leave the rule silently unenforced."""
    problems = {}
    for right_key in (LEVEL_KEY, PATHS_KEY, AGENTS_KEY, GUARD_KEY):
        right_letters = sorted(right_key.removeprefix("x-moorline-").removesuffix("s"))
        for key in fields.keys() - {right_key}:
            prefix, _, last_word = key.rpartition("-")
            # Other tools use a bare `paths` or `level`, so only a bare `guard` is taken as ours.
            is_ours = "moorline" in prefix or (not prefix and right_key == GUARD_KEY)
            if is_ours and sorted(last_word.removesuffix("s")) == right_letters:
                problems[right_key] = f"{key} is not a key of a rule. Write {right_key}."
    return problems
