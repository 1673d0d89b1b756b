"""What breaks a rule's guard. The pre-tool hook and `check` both ask here."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from moorline.core.workspace import TEAM_FOLDER
from moorline.rules.patterns import command_matches, regex_of
from moorline.rules.rule import Compiled, Rule
from moorline.shell.commands import Call, read_options

_QUOTED_CHARS = 400

_NODE = ("package.json", "install i add")
_PYTHON = ("pyproject.toml", "install add")
# Each program's manifest, and the subcommands that add a package.
INSTALLERS = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), _NODE),
    **dict.fromkeys(("pip", "uv", "poetry", "pdm", "pipenv", "pipx", "conda", "mamba"), _PYTHON),
    "go": ("go.mod", "get install"),
    "cargo": ("Cargo.toml", "add install"),
    "gem": ("Gemfile", "install"),
    "bundle": ("Gemfile", "add"),
    "composer": ("composer.json", "require"),
}
_VALUED = "-r -c -F --requirement --constraint --filter --prefix --workspace --group --features --index-url"


class Breach(NamedTuple):
    line: int
    what: str  # Continues a sentence that starts with the path.


PROTECTED, NEEDS_PERSON = Breach(1, "is protected"), Breach(1, "may be changed only by a person")


def quote(rule: Rule) -> str:
    words = " ".join(rule.text.split()) or rule.title
    shown = words if len(words) <= _QUOTED_CHARS else f"{words[:_QUOTED_CHARS]}…"
    return f'Rule {rule.id}: "{shown}"'


def denied_command(entry: Compiled, call: Call, words: str) -> str | None:
    """The pattern that denies a call. `words` are its program and arguments, in lower case."""
    for pattern, (program, word) in zip(entry.rule.guard.commands, entry.command_cues, strict=True):
        if program in ("", call.program) and word in words and command_matches(pattern, call):
            return pattern
    return None


def installed_by(call: Call) -> list[str]:
    """The packages that an install command adds."""
    if call.program not in INSTALLERS:
        return []
    operands = read_options(call.arguments, _VALUED).operands
    verbs = INSTALLERS[call.program][1].split()
    # Up to two words may come first, as in `uv pip install` and `yarn workspace web add`.
    start = next((place for place, word in enumerate(operands[:3]) if word in verbs), len(operands))
    if {"run", "exec"} & set(operands[:start]):
        return []
    from moorline.code.manifests import package_name

    return [package_name(word) for word in operands[start + 1 :]]


def forbidden_among(entry: Compiled, packages: list[str]) -> list[str]:
    if not (packages and (patterns := entry.rule.guard.dependencies)):
        return []
    from moorline.code.manifests import is_named

    return [package for package in packages if any(is_named(package, pattern) for pattern in patterns)]


def path_breach(entry: Compiled, path: str, by_agent: bool) -> Breach | None:
    if entry.protected and entry.protected.match(path, on_disk=True):
        return PROTECTED
    if by_agent and entry.needs_person and entry.needs_person.match(path, on_disk=True):
        return NEEDS_PERSON
    return None


class Addition:
    """What a change adds to a file. Only that counts, so old debt blocks nobody."""

    def __init__(self, path: str, before: Callable[[], bytes | None], after: str, *, appended: bool = False):
        """Nothing is read or compared until a guard needs it."""
        self._path = path
        self._read = before
        self._text = after
        self._appended = appended

    @cached_property
    def _versions(self) -> tuple[str, str]:
        before = as_text(self._read())
        return before, f"{before}\n{self._text}" if self._appended else self._text

    @cached_property
    def _lines(self) -> list[tuple[int, str]]:
        """A line that only moved, or changed its indent or line end, is not added."""
        before, after = self._versions
        old, added = Counter(map(str.strip, before.split("\n"))), []
        for number, line in enumerate(after.split("\n"), 1):
            if old[bare := line.strip()]:
                old[bare] -= 1
            else:
                added.append((number, line.removesuffix("\r")))
        return added

    @cached_property
    def _lowered(self) -> str:
        return "\n".join(line for _, line in self._lines).lower()

    @cached_property
    def _packages(self) -> list[str]:
        from moorline.code.manifests import declared_in, is_named

        old, now = (declared_in(self._path, text) for text in self._versions)
        return sorted(name for name in now - old if not any(is_named(other, name) for other in old))

    def breaches(self, entry: Compiled) -> Iterator[Breach]:
        rule, path = entry.rule, self._path
        has_checks = self._text and (rule.guard.content or rule.guard.dependencies)
        # The rules themselves spell out what they forbid.
        if not has_checks or path.startswith(f"{TEAM_FOLDER}/") or not entry.covers(path):
            return
        for pattern, cue in zip(rule.guard.content, entry.content_cues, strict=True):
            if cue in self._lowered:
                yield from self._content(rule, pattern)
        for package in forbidden_among(entry, self._packages) if rule.guard.dependencies else ():
            name = package.rpartition(":")[2]
            number = next((number for number, line in self._lines if name in line), 1)
            yield Breach(number, f"adds the forbidden dependency {package}")

    def _content(self, rule: Rule, pattern: str) -> Iterator[Breach]:
        # Plain text starts where a word does: `print(` is not in `Blueprint(`.
        start = "(?<![A-Za-z0-9])" if pattern[0].isascii() and pattern[0].isalnum() else ""
        search = re.compile(regex_of(pattern) or start + re.escape(pattern)).search
        # Instruction files repeat the rule's own words.
        said = (rule.title, *rule.text.splitlines()) if self._path.endswith((".md", ".mdc")) else ()
        own = [line.strip() for line in said if search(line)]
        for number, line in self._lines:
            if search(line) and not any(words in line for words in own):
                yield Breach(number, f"adds the forbidden content `{pattern}`")


def as_text(data: bytes | None) -> str:
    """Nothing for a missing or binary file."""
    return "" if not data or b"\0" in data[:8000] else data.decode(errors="replace").removeprefix("\ufeff")
