"""A rule, and the frontmatter that makes a memory one."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

from moorline.architecture.paths import Paths
from moorline.base.errors import Refused, one_of, suggest
from moorline.core.actors import agent_name
from moorline.memory.kinds import STANDING
from moorline.memory.model import GUARD_KEY, Memory
from moorline.rules.patterns import command_cue, regex_of, text_cue

RULE_TYPES = STANDING
STANDARD = "standard"
LEVELS = ("critical", STANDARD, "note")
LEVEL_KEY, PATHS_KEY, AGENTS_KEY = "x-moorline-level", "x-moorline-paths", "x-moorline-agents"


class Guard(NamedTuple):
    commands: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    needs_person: tuple[str, ...] = ()
    content: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()


class Rule(NamedTuple):
    id: str
    type: str
    tier: str
    level: str
    title: str
    text: str
    description: str
    paths: tuple[str, ...]
    agents: tuple[str, ...]
    guard: Guard
    problem: str  # What is wrong with its frontmatter. The keys that are right still count.

    def is_for(self, agent: str | None) -> bool:
        return agent is None or not self.agents or agent in self.agents


class Denial(NamedTuple):
    rule: str  # A rule's id, or a default's name.
    reason: str


class Compiled(NamedTuple):
    """A rule that is ready to match. It can be stored as JSON."""

    rule: Rule
    scope: Paths
    protected: Paths
    needs_person: Paths
    command_cues: list[tuple[str, str]]
    content_cues: list[str]
    # Its guard, or the scope of its guard, cannot be read in full.
    unreadable: bool

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        (*texts, paths, agents, guard, problem), scope, protected, needs_person, *rest = values
        rule = Rule._make([*texts, tuple(paths), tuple(agents), Guard._make(map(tuple, guard)), problem])
        return cls(rule, Paths(scope), Paths(protected), Paths(needs_person), *rest)

    def covers(self, path: str) -> bool:
        return not self.scope or self.scope.match(path, on_disk=True)


def rule_fields(
    *,
    level: str | None = None,
    paths: Iterable[str] = (),
    agents: Iterable[str] = (),
    guard: Guard | None = None,
) -> dict[str, Any]:
    """Checked frontmatter for `Memories.remember`."""
    checks = {
        name.replace("_", "-"): list(_GUARD_READERS[name](given))
        for name, given in (guard or Guard())._asdict().items()
        if given
    }
    fields = {
        LEVEL_KEY: level and one_of(level, LEVELS, "level"),
        PATHS_KEY: list(_paths(paths)),
        AGENTS_KEY: list(_agents(agents)),
        GUARD_KEY: checks,
    }
    return {key: value for key, value in fields.items() if value}


def compile_rule(memory: Memory) -> Compiled:
    fields = {_key(key): value for key, value in memory.fields.items()}
    problems: dict[str, str] = {}

    def read(key: str, reader: Callable[[Any], Any], value: Any, default: Any) -> Any:
        try:
            return reader(value) if value else default
        except Refused as refusal:
            problems[key] = f"{key}: {refusal}"
            return default

    level = read(LEVEL_KEY, lambda v: one_of(str(v), LEVELS, "level"), fields.get(LEVEL_KEY), STANDARD)
    paths = read(PATHS_KEY, _paths, fields.get(PATHS_KEY), ())
    agents = read(AGENTS_KEY, _agents, fields.get(AGENTS_KEY), ())
    checks: dict[str, Any] = {}
    for key, value in read(GUARD_KEY, _checks, fields.get(GUARD_KEY), []):
        name, place = _key(key).replace("-", "_"), f"{GUARD_KEY}.{key}"
        if name in _GUARD_READERS:
            checks[name] = checks.get(name, ()) + read(place, _GUARD_READERS[name], value, ())
        else:
            problems[place] = f"{place} is not a check.{suggest(key, _CHECKS)} {_USE_CHECKS}"
    guard = Guard(**checks)
    if GUARD_KEY in fields and not any(guard) and not any(GUARD_KEY in key for key in problems):
        problems[GUARD_KEY] = f"{GUARD_KEY} checks nothing. Indent its checks under it, or remove it."
    problems |= _misspelt(fields)
    guarded = any(guard) or any(GUARD_KEY in key for key in problems)
    rule = Rule(
        *(memory.id, memory.type, memory.tier, level, memory.title, memory.text, memory.description),
        *(paths, agents, guard, " ".join(problems.values())),
    )
    return Compiled(
        rule,
        Paths.of(paths),
        Paths.of(guard.protected),
        Paths.of(guard.needs_person),
        [command_cue(pattern) for pattern in guard.commands],
        [text_cue(pattern) for pattern in guard.content],
        guarded and bool(problems.keys() - {LEVEL_KEY}),
    )


def _key(given: str) -> str:
    return re.sub(r"[\s_]+", "-", given.strip().lower())


def _misspelt(fields: dict[str, Any]) -> dict[str, str]:
    """A key that was nearly right would otherwise leave a rule silently unenforced."""
    problems = {}
    for meant in (LEVEL_KEY, PATHS_KEY, AGENTS_KEY, GUARD_KEY):
        word = meant.removeprefix("x-moorline-").removesuffix("s")
        for key in fields.keys() - {meant}:
            prefix, _, last = key.rpartition("-")
            is_near = sorted(last.removesuffix("s")) == sorted(word)
            if is_near and ("moorline" in prefix or (not prefix and meant == GUARD_KEY)):
                problems[meant] = f"{key} is not a key of a rule. Write {meant}."
    return problems


def _checks(value: Any) -> list[tuple[str, Any]]:
    tables = value if isinstance(value, list) else [value]
    if not all(isinstance(table, dict) for table in tables):
        raise Refused(f"It must hold `check: [values]` lines. {_USE_CHECKS}")
    return [entry for table in tables for entry in table.items()]


def _texts(value: Any, separator: str = r"\n") -> tuple[str, ...]:
    items: list[Any] = [value] if isinstance(value, str | dict) else list(value)
    if not all(isinstance(item, str) and item.strip() for item in items):
        raise Refused("An entry is empty or is not text. Put text with : # [ or { in quotes.")
    pieces = (piece.strip() for item in items for piece in re.split(separator, item))
    return tuple(dict.fromkeys(filter(None, pieces)))


def _paths(value: Any) -> tuple[str, ...]:
    patterns = list(_texts(value, r"\n|,(?![^{]*\})"))
    # `.gitignore` has no braces, but people write `*.{ts,tsx}` as editors let them.
    for _ in range(4):
        parts = (re.split(r"\{([^{}]*,[^{}]*)\}", pattern, maxsplit=1) for pattern in patterns)
        patterns = [
            part[0] + choice.strip() + part[2] if part[1:] else part[0]
            for part in parts
            for choice in (part[1].split(",") if part[1:] else [""])
        ]
    for pattern in patterns:
        if re.match(r"[~#]|[A-Za-z]:[\\/]|\.\.[\\/]", pattern):
            raise Refused(f"{pattern!r} is not in the repository. Write it from the root, as in .gitignore.")
    return tuple(Paths.of(patterns).patterns)


def _agents(value: Any) -> tuple[str, ...]:
    names = _texts(value, r"[,;\s]+")
    return () if {"all", "*"} & set(map(str.lower, names)) else tuple(map(agent_name, names))


def _patterns(value: Any) -> tuple[str, ...]:
    for pattern in (patterns := _texts(value)):
        try:
            if (regex := regex_of(pattern)) and re.search(regex, ""):
                raise Refused(f"{pattern} matches everything. Make it match at least one character.")
        except re.error as error:
            raise Refused(f"{pattern} is not a regular expression: {error}. Mend it.") from None
    return patterns


def _commands(value: Any) -> tuple[str, ...]:
    import shlex

    for pattern in (patterns := _patterns(value)):
        lexer = shlex.shlex(pattern, posix=True, punctuation_chars=True)
        try:
            is_simple = regex_of(pattern) or not any(word and not word.strip("|&;<>()") for word in lexer)
        except ValueError:
            raise Refused(f"The command {pattern!r} has an open quote. Close it.") from None
        if not is_simple:
            raise Refused(f"{pattern!r} is more than one command. Name one program and its arguments.")
    return patterns


def _packages(value: Any) -> tuple[str, ...]:
    for name in (names := _texts(value, r"[,\s]+")):
        if not re.fullmatch(r"@?[\w./:*?-]+", name):
            raise Refused(f"{name!r} is not a package's name. Leave out the version.")
    return names


_GUARD_READERS = dict(zip(Guard._fields, (_commands, _paths, _paths, _patterns, _packages), strict=True))
_CHECKS = [name.replace("_", "-") for name in Guard._fields]
_USE_CHECKS = f"The checks are: {', '.join(_CHECKS)}."
