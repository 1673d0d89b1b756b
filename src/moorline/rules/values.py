"""Reads the values of a rule's keys as people type them. Each reader returns clean entries or raises `Refused`."""

import re
from typing import Any

from moorline.base.errors import Refused, one_of
from moorline.base.patterns import PathPatterns
from moorline.core.actors import agent_name
from moorline.rules.regexes import matches_empty_text, regex_in
from moorline.shell.commands import split_words

STANDARD = "standard"
LEVELS = ("critical", STANDARD, "note")

# Word processors and chat programs replace straight quotes, and YAML takes the result for plain text.
_OPENING_QUOTES, _CLOSING_QUOTES = "\u201c\u2018\u201e\u00ab", "\u201d\u2019\u201c\u00bb"
_CURLY_QUOTED = re.compile(f"[{_OPENING_QUOTES}]([^{_CLOSING_QUOTES}]+)[{_CLOSING_QUOTES}]")
_AS_IN_A_SHELL = str.maketrans("\u201c\u201d\u2018\u2019\u00a0\uff0c", "\"\"'' ,")
_QUOTED = r"""'[^']*'|"[^"]*\""""


def read_level(value: Any) -> str:
    return one_of(_without_curly_quotes(str(value)), LEVELS, "level")


def read_agents(value: Any) -> tuple[str, ...]:
    """Return the agents' names, or nothing if the rule is for all of them."""
    names = _entries(value, separator=r"[,;\s]+")
    if any(name.lower() in ("all", "*") for name in names):
        return ()
    return tuple(agent_name(name) for name in names)


def split_paths(value: Any) -> tuple[str, ...]:
    """Return the path patterns in a value without validating them. A comma in braces separates nothing."""
    return _entries(value, separator=r"\n|[,;](?![^{]*\})")


def read_paths(value: Any) -> tuple[str, ...]:
    patterns = split_paths(value)
    for pattern in patterns:
        if re.match(r"[~#]|[A-Za-z]:[\\/]|\.\.[\\/]", pattern):
            raise Refused(f"{pattern!r} is not in the repository. Write it from the root, as in .gitignore.")
    PathPatterns(patterns)  # Refuses a pattern that is not valid.
    return patterns


def read_packages(value: Any) -> tuple[str, ...]:
    names = _entries(value, separator=r"[,;\s]+")
    for name in names:
        if not re.fullmatch(r"@?[\w./:*?-]+", name):
            raise Refused(f"{name!r} is not a package's name. Leave out the version.")
    return names


def read_text_patterns(value: Any) -> tuple[str, ...]:
    """Return plain texts and `/regex/` patterns."""
    patterns = _entries(value)
    for pattern in patterns:
        if regex_in(pattern) and matches_empty_text(pattern):
            raise Refused(f"{pattern} matches everything. Make it match at least one character.")
    return patterns


def read_commands(value: Any) -> tuple[str, ...]:
    """Return `/regex/` patterns and commands, each of them one program with some of its arguments."""
    patterns: list[str] = []
    for entry in read_text_patterns(value):
        if regex_in(entry):
            patterns.append(entry)
        else:
            patterns += [_checked_command(command) for command in _listed_commands(entry)]
    return tuple(dict.fromkeys(patterns))


def read_shell_lines(value: Any) -> tuple[str, ...]:
    """Return whole command lines, which may hold pipes and redirects."""
    return _entries(value)


def looks_like_a_list(value: Any) -> bool:
    """Return True for one string such as `TODO, FIXME`, which may have been meant as two entries."""
    if not isinstance(value, str):
        return False
    if regex_in(value):
        return bool(re.search(r"/i?, */", value))
    return ", " in re.sub(rf"\([^()]*\)?|\[[^][]*\]|{_QUOTED}", "", value)


def _entries(value: Any, separator: str = r"\n") -> tuple[str, ...]:
    """Return the distinct entries of a list of strings, or of one string."""
    items: list[Any] = [value] if isinstance(value, str | dict) else list(value)
    if not all(isinstance(item, str) and item.strip() for item in items):
        raise Refused("An entry is empty or is not text. Put text with : # [ or { in quotes.")
    pieces: list[str] = []
    for item in items:
        is_curly_list = not _CURLY_QUOTED.sub("", item).strip(", ")
        for text in _CURLY_QUOTED.findall(item) if is_curly_list and item.strip(", ") else [item]:
            pieces += [_without_curly_quotes(piece.strip()) for piece in re.split(separator, text)]
    return tuple(dict.fromkeys(piece for piece in pieces if piece))


def _without_curly_quotes(text: str) -> str:
    quoted = _CURLY_QUOTED.fullmatch(text)
    if quoted:
        return quoted[1]
    if len(text) > 1 and text[0] in _OPENING_QUOTES and not _CURLY_QUOTED.match(text):
        raise Refused(f"{text} starts with a curly quote, which YAML does not read. Use straight quotes.")
    return text


def _listed_commands(entry: str) -> list[str]:
    """Split `frob, zap` into its commands. The comma in `kubectl get pods,jobs` belongs to an argument."""
    text = entry.translate(_AS_IN_A_SHELL)
    commands, start = [], 0
    for found in re.finditer(f"{_QUOTED}|,", text):
        words, rest = text[start : found.start()].split(), text[found.end() :]
        is_inside_argument = len(words) > 1 and rest[:1].strip() and not rest.startswith(f"{words[0]} ")
        if found[0] == "," and not is_inside_argument:
            commands.append(text[start : found.start()])
            start = found.end()
    return [command.strip() for command in [*commands, text[start:]] if command.strip()]


def _checked_command(command: str) -> str:
    """Remove what comes with a command that was copied from a web page, and refuse several commands in one."""
    command = command.strip("`").removeprefix("$ ")
    command = re.sub(r" (?:\.\.\.|\u2026)$", "", command)  # It stands for any arguments, which match anyway.
    if command.startswith("!") and regex_in(command[1:].strip()):
        raise Refused(f"{command!r} allows a regular expression. Name the command to allow in plain words.")
    command = re.sub(r"(?<= )[\u2013\u2014](?=\w\w)", "--", command)
    command = re.sub(r"(?<= )[\u2013\u2014](?=\w)", "-", command)
    words = split_words(command)
    if not any(words) or words == ["!"]:
        raise Refused("A command is empty. Name one program and its arguments.")
    if any(word and not word.strip("|&;<>()") for word in words):
        raise Refused(f"{command!r} is more than one command. Name one program and its arguments.")
    return command
