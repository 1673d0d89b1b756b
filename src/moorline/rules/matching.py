"""Decides what breaks each kind of guard. The pre-tool hook and `check` both ask here."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from moorline.code.language import is_code
from moorline.code.manifests import is_named
from moorline.core.workspace import TEAM_FOLDER
from moorline.rules import command_patterns, source_text
from moorline.rules.additions import Addition
from moorline.rules.regexes import TimedRegex, regex_in
from moorline.rules.rule import Rule, path_matches
from moorline.shell import Call

# Takes a line and a position in it, and returns the start and end of the next match.
_Search = Callable[[str, int], tuple[int, int] | None]


_DOCUMENTS = (".md", ".mdx", ".rst")


class Breach(NamedTuple):
    line: int
    what: str  # Continues a sentence that starts with the file's path.


PROTECTED = Breach(1, "is protected")
NEEDS_PERSON = Breach(1, "may be changed only by a person")


def denying_patterns(rule: Rule, call: Call) -> Iterator[str]:
    """Yield each of the rule's command patterns that denies a call. Raises `PatternTooSlow`.

    A pattern that starts with `!` allows a command, and all that the command starts.
    """
    allowed = [pattern[1:].strip() for pattern in rule.guard.commands if pattern.startswith("!")]
    for pattern in rule.guard.commands:
        if not pattern.startswith("!") and command_patterns.denies(pattern, call):
            is_allowed = any(
                command_patterns.command_matches(other, each) for other in allowed for each in call.lineage()
            )
            if not is_allowed:
                yield pattern


def forbidden_packages(rule: Rule, packages: list[str]) -> list[str]:
    patterns = rule.guard.dependencies
    return [package for package in packages if any(is_named(package, pattern) for pattern in patterns)]


def path_breach(rule: Rule, path: str, *, by_agent: bool) -> Breach | None:
    """Return the breach that any change to this file is, whatever the change holds."""
    if path_matches(rule.guard.protected, path):
        return PROTECTED
    if by_agent and path_matches(rule.guard.needs_person, path):
        return NEEDS_PERSON
    return None


def hand_edit_breach(rule: Rule, path: str) -> Breach | None:
    """Return the breach that a hand edit to this file is. A finished change cannot show who wrote it."""
    if not path_matches(rule.guard.generated, path):
        return None
    commands = " or ".join(f"`{command}`" for command in rule.guard.by)
    return Breach(1, f"is generated. Change its source, then run {commands}")


def may_hold_content(rule: Rule, text: str) -> bool:
    """Return False if a quick look shows that `content_breaches` would find nothing in this text."""
    patterns = (*rule.guard.content, *rule.guard.text)
    return bool(rule.guard.dependencies) or any(
        regex_in(each) or each in text or re.search(_import_of(each), text) for each in patterns
    )


def content_breaches(rule: Rule, addition: Addition) -> Iterator[Breach]:
    """Yield the forbidden content and dependencies that a change adds. Raises `PatternTooSlow`."""
    guard = rule.guard
    if addition.is_empty or not (guard.content or guard.text or guard.dependencies):
        return
    # The rule files themselves spell out what they forbid.
    if addition.path.startswith(f"{TEAM_FOLDER}/") or not rule.applies_to(addition.path):
        return
    source = source_text.SourceText(addition.path, addition.after) if is_code(addition.path) else None
    # A changelog or a guide only talks about calls, unless the rule was written for it.
    is_prose = addition.path.endswith(_DOCUMENTS) and not rule.paths
    for pattern in guard.content:
        if is_prose and source_text.is_call(pattern):
            continue
        numbers = [*_lines_with(pattern, rule, addition, source), *_imports_of(pattern, addition, source)]
        for number in sorted(set(numbers)):
            yield Breach(number, f"adds the forbidden content `{pattern}`")
    for pattern in guard.text:
        for number in _lines_with(pattern, rule, addition, source=None):
            yield Breach(number, f"adds the forbidden text `{pattern}`")
    if guard.dependencies:
        for package in forbidden_packages(rule, addition.packages):
            name = package.rpartition(":")[2]  # Maven writes the group on another line.
            number = next((line.number for line in addition.lines if name in line.text), 1)
            yield Breach(number, f"adds the forbidden dependency {package}")


def _lines_with(
    pattern: str, rule: Rule, addition: Addition, source: source_text.SourceText | None
) -> Iterator[int]:
    """Yield the number of each added line that holds a pattern. Given `source`, mere mentions are left out."""
    search = _search_for(pattern, len(addition.after))
    # Instruction files repeat the rule's own words, which name what it forbids.
    rule_lines = (rule.title, *rule.text.splitlines()) if addition.path.endswith((".md", ".mdc")) else ()
    own_words = [line.strip() for line in rule_lines if search(line, 0)]
    for line in addition.lines:
        span = search(line.text, 0)
        while span and source and not source.counts(line.number, line.text, *span):
            span = search(line.text, span[0] + 1)
        if span and not any(words in line.text for words in own_words):
            yield line.number


def _import_of(pattern: str) -> str:
    """Return a regex for Python's `from os import path`, given `os.path`. For other text it matches nothing."""
    dotted = re.fullmatch(r"([\w.]+)\.(\w+)\(?", pattern)
    return rf"\bfrom {re.escape(dotted[1])} import [\w, (]*\b{dotted[2]}\b" if dotted else "(?!)"


def _imports_of(pattern: str, addition: Addition, source: source_text.SourceText | None) -> Iterator[int]:
    """Yield the number of each added line that imports a forbidden dotted name, to use it without the dot."""
    if source is None or not addition.path.endswith(".py"):
        return
    statement = re.compile(_import_of(pattern))
    for line in addition.lines:
        found = statement.search(line.text)
        if found and source.counts(line.number, line.text, *found.span()):
            yield line.number


def _search_for(pattern: str, text_length: int) -> _Search:
    if regex_in(pattern):
        return TimedRegex(pattern, text_length).search
    # Plain text starts where a word does: `print(` is not in `Blueprint(`.
    word_start = "(?<![A-Za-z0-9])" if re.match("[A-Za-z0-9]", pattern) else ""

    def search(line: str, start: int) -> tuple[int, int] | None:
        if pattern not in line:
            return None
        found = re.compile(word_start + re.escape(pattern)).search(line, start)
        return found.span() if found else None

    return search
