"""How a guard's patterns match commands and text."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import groupby, pairwise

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


def regex_of(pattern: str) -> str | None:
    """The regular expression in `/.../` or `/.../i`; None for plain text."""
    body, _, flags = pattern[1:].rpartition("/")
    return ("(?i)" if flags else "") + body if pattern[0] == "/" and body and flags in ("", "i") else None


def text_cue(pattern: str) -> str:
    """A word in lower case that all text which matches holds, or nothing.

    Looking for it first spares a hook from compiling the expression of every guard.
    """
    if regex := regex_of(pattern):
        from re import _parser  # type: ignore[attr-defined]

        # Only the top level is certain to take part in a match.
        runs = groupby(_parser.parse(regex), key=lambda item: item[0] is _parser.LITERAL)
        pattern = " ".join("".join(chr(code) for _, code in run) for is_literal, run in runs if is_literal)
    return max(re.findall(r"\w+", pattern, re.ASCII), key=len, default="").lower()


def command_cue(pattern: str) -> tuple[str, str]:
    """The program of every call that matches, and a word in lower case that it holds. Either may be empty."""
    if regex_of(pattern):
        return "", text_cue(pattern)
    name, *wanted = command_words(pattern)
    program, verb = program_name(name), "".join(wanted[:1])
    respelt = {word for pair in _SPELLINGS.get(program, {}).items() for word in pair}
    is_plain = verb.isascii() and verb.isalpha() and verb not in respelt
    return program if re.fullmatch(r"[\w.+-]+", program) else "", verb.lower() if is_plain else ""


def command_words(pattern: str) -> list[str]:
    if "'" in pattern or '"' in pattern:
        import shlex

        return shlex.split(pattern)
    return pattern.split()


def command_matches(pattern: str, call: Call) -> bool:
    """The same program, with the pattern's options in any order and its other words in order."""
    if regex := regex_of(pattern):
        return bool(call.program and re.search(regex, " ".join([call.program, *call.arguments])))
    name, *wanted = command_words(pattern)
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
