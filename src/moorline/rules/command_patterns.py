"""How a guard's patterns match commands."""

import shlex
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import pairwise

from moorline.rules.regexes import TimedRegex, regex_in
from moorline.shell.commands import Call, git_call, program_name

# Other spellings of one option or subcommand.
_SPELLINGS = {
    "rm": {"-R": "-r", "--recursive": "-r", "--force": "-f"},
    "chmod": {"--recursive": "-R"},
    "npm": {"i": "install", "add": "install", "--global": "-g"},
    "git": {"--force": "-f", "--delete": "-d", "--all": "-a"},
    "git commit": {"--no-verify": "-n", "--all": "-a"},
    "git add": {"--force": "-f", "--all": "-A"},
}


def command_matches(pattern: str, call: Call) -> bool:
    """The same program, with the pattern's options in any order and its other words in order."""
    if regex_in(pattern):
        return bool(call.program and TimedRegex(pattern).search(" ".join([call.program, *call.arguments])))
    name, *wanted = shlex.split(pattern) if "'" in pattern or '"' in pattern else pattern.split()
    if not call.program or not fnmatchcase(call.program, program_name(name)):
        return False
    if call.arguments[-1:] == ("--help",) and "--help" not in wanted:
        return False
    if call.program == "git" and wanted and not wanted[0].startswith("-"):
        call = git_call(call)
    spellings = _SPELLINGS.get(
        " ".join([call.program, *call.arguments[:1]]), _SPELLINGS.get(call.program, {})
    )
    given, wanted = (_spelt(words, spellings) for words in (call.arguments, wanted))
    flags = {spellings.get(flag, flag) for word in given for flag in _flags(word)}
    operands = []
    for before, word in pairwise(["", *wanted]):
        if word.startswith("-"):
            letters = {spellings.get(f"-{letter}", f"-{letter}") for letter in word[1:]}
            if not any(fnmatchcase(flag, word) for flag in flags) and not (
                _is_cluster(word) and letters <= flags
            ):
                return False
        # An option's value goes wherever the option does.
        elif not any(a == before and fnmatchcase(b, word) for a, b in pairwise(given) if a.startswith("-")):
            operands.append(word)
    return _has_operands(operands, given, is_subcommand=bool(wanted) and wanted[0].isalpha())


def _spelt(words: Iterable[str], spellings: dict[str, str]) -> list[str]:
    """`--name=value` as two words, and each word in its usual spelling."""
    pieces = (piece for word in words for piece in word.split("=", int(word.startswith("-"))))
    return [spellings.get(piece, piece) for piece in pieces]


def _is_cluster(word: str) -> bool:
    """Tells `-xdf` from an option with one dash, such as `-delete`."""
    return word[0] == "-" and word[1:].isalnum() and len(word) <= 5


def _flags(word: str) -> list[str]:
    if not word.startswith("-"):
        return []
    return [word, *(f"-{c}" for c in word[1:] if word[1:].isalnum())]


def _has_operands(patterns: list[str], given: list[str], *, is_subcommand: bool) -> bool:
    # A subcommand must come first, so that `npm install` does not match `npm run install`.
    remaining = list(patterns)
    for before, word in pairwise(["", *given]):
        if not remaining or word.startswith("-"):
            continue
        if any(fnmatchcase(form, remaining[0]) for form in (word, word.removeprefix("./").rstrip("/"))):
            remaining.pop(0)
        elif is_subcommand and len(remaining) == len(patterns) and not before.startswith("-"):
            return False
    return not remaining
