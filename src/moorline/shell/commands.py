"""One run of a program, and how programs read their arguments."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from moorline.base.errors import Refused
from moorline.core.workspace import unextended

# Private-use characters stand for text that is only known once the command runs.
UNKNOWN = "\ue000"
DOWNLOADED = "\ue001"
# Starts the word that `<(...)` becomes. The rest of the word is what reading it gives.
PIPE = "\ue002"
# In `Call.variables`, this name is set to "" when the whole environment is cleared.
ALL_VARIABLES = "*"

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash", "fish")
WINDOWS_SHELLS = ("cmd", "powershell", "pwsh")
DOWNLOADERS = (
    *("curl", "wget", "fetch", "http", "https", "xh"),
    *("irm", "iwr", "invoke-restmethod", "invoke-webrequest"),
)
GIT_OPTIONS_WITH_VALUES = "-C -c --git-dir --work-tree --namespace --config-env"


class Certainty(IntEnum):
    """The degrees of certainty that some words are a command. Only an unknown program's arguments leave doubt."""

    POSSIBLE = 1  # They are somewhere among its arguments.
    LIKELY = 2  # They stand where launchers take their command: first, or after `exec` or `run`.
    CERTAIN = 3


class Redirect(NamedTuple):
    target: str
    text: str
    append: bool


class Call(NamedTuple):
    """One run of a program, with quotes removed and variables filled in."""

    program: str  # Without folder, `.exe` or capitals. Empty for the call that holds a command's redirects.
    arguments: tuple[str, ...]
    cwd: str
    stdin: str = ""
    redirects: tuple[Redirect, ...] = ()
    # The variables that the command sets for it. The last value counts, and an unset one is "".
    variables: tuple[tuple[str, str], ...] = ()
    executable: str = ""  # The program as it was typed, such as `./scripts/test.sh`.
    parent: Call | None = None  # The call that starts this one, or whose output it redirects.
    # It runs in a container, on another machine, in a project's script or behind an unknown program,
    # so the paths that it names are not taken for writes to this checkout.
    indirect: bool = False
    certainty: Certainty = Certainty.CERTAIN
    script_file: str = ""  # The Makefile, package.json or script file that it was read from, if any.

    def starting(self, words: Sequence[str]) -> list[Call]:
        """Return the call that this one makes by running `words`, in a list that is empty if they are."""
        if not words:
            return []
        name, *arguments = words
        return [
            self._replace(
                program=program_name(name), arguments=tuple(arguments), executable=name, parent=self
            )
        ]

    def lineage(self) -> Iterator[Call]:
        """Yield this call, then the one that starts it, and so on."""
        call: Call | None = self
        while call is not None:
            yield call
            call = call.parent


class Script(NamedTuple):
    """Shell text that a call would run."""

    text: str
    caller: Call  # Its commands inherit this call's folder, variables and doubts.
    parameters: tuple[str, ...] | None = None  # The values of `$0`, `$1` and so on, if they are known.


class Options(NamedTuple):
    flags: dict[str, list[str]]  # `-rf` gives `-r` and `-f`, each with the values that it was given.
    operands: list[str]

    def has(self, *names: str) -> bool:
        return any(name in self.flags for name in names)

    def values(self, *names: str) -> list[str]:
        return [value for name in names for value in self.flags.get(name, ())]


def read_options(arguments: Sequence[str], valued: str = "", *, mixed: bool = True) -> Options:
    """Split arguments into options and operands, as getopt does. `valued` lists the options that take a value.

    Unless `mixed`, options end at the first operand, as they do before a command that is passed on.
    """
    takes_value = valued.split()
    options = Options({}, [])
    words = iter(arguments)
    for word in words:
        if word == "--":
            options.operands.extend(words)
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            values = options.flags.setdefault(name, [])
            if equals or name in takes_value:
                values.append(value if equals else next(words, ""))
        elif word.startswith("-") and word != "-":
            for end, letter in enumerate(word[1:], 2):
                values = options.flags.setdefault(f"-{letter}", [])
                if f"-{letter}" in takes_value:
                    values.append(word[end:] or next(words, ""))
                    break
        else:
            options.operands.append(word)
            if not mixed:
                options.operands.extend(words)
    return options


def split_words(text: str) -> list[str]:
    """Split one command into words without their quotes. Nothing is expanded, and an operator is a word."""
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:
        raise Refused(f"The command {text!r} has an open quote. Close it.") from None


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def program_name(word: str) -> str:
    """Return a program's plain name: `/usr/bin/Python3.12.exe` is `python`, and `prettier@3` is `prettier`."""
    name = word.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe").removesuffix(".cmd")
    name = name.removeprefix("npm:").removeprefix("nixpkgs#")
    name = name.partition("@")[0].partition("==")[0] or name
    without_version = name.rstrip("0123456789.")
    return without_version if without_version in ("python", "pip", "php", "ruby") else name


def is_known(text: str) -> bool:
    """Return False if any of the text is only known once the command runs."""
    return UNKNOWN not in text and DOWNLOADED not in text and PIPE not in text


def locate(word: str, cwd: str) -> str:
    """Return the absolute path that a word names. One that starts with unknown text is nowhere in particular."""
    if os.name == "nt":  # Git Bash writes `C:\x` as `/c/x`, and Cursor as `/c:/x`.
        word = re.sub(r"^/([A-Za-z]):?(?:/|$)", r"\1:/", word)
    path = unextended(os.path.join(cwd if is_known(word[:1]) else os.sep, word))
    if not is_known(path):
        return path  # Collapsing `$DIR/..` would claim to know where it leads.
    return os.path.normpath(f"/{path.lstrip('/')}" if path.startswith("//") else path)


def some_file_in(folder: str, cwd: str) -> str:
    """Return a path that stands for a file in a folder, where it is not known which."""
    return os.path.join(locate(folder, cwd), UNKNOWN)


def readings(command: str) -> list[str]:
    """Return the command and, on Windows, also what PowerShell or cmd would mean by it, respelt for bash.

    A hook's event may not say which shell runs it.
    """
    if os.name != "nt":
        return [command]
    with_home = re.sub(r"(?i)\$env:USERPROFILE\b|%USERPROFILE%", "$HOME", command)
    # In quotes a backslash is already kept, and before a blank bash may mean it.
    quoted_or_separator = r"""('[^']*'|"[^"]*")|(?<=[\w.~*}])\\(?=[\w.*$]|\Z)|(?<=\b[A-Za-z]:)\\"""
    respelt = re.sub(quoted_or_separator, lambda found: (found[1] or "/").replace('\\"', '/"'), with_home)
    return list(dict.fromkeys([command, respelt]))


def git_call(call: Call) -> Call:
    """Return a call of git without git's own options, so that its first argument is the subcommand."""
    options = read_options(call.arguments, GIT_OPTIONS_WITH_VALUES, mixed=False)
    cwd = call.cwd
    for folder in options.values("-C"):
        cwd = locate(folder, cwd)
    return call._replace(arguments=tuple(options.operands), cwd=cwd)
