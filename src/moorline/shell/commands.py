"""One run of a program, and how programs read their arguments."""

import os
import re
from typing import NamedTuple

from moorline.core.workspace import unextended

# Private-use characters stand for text that is only known once the command runs.
UNKNOWN = "\ue000"
DOWNLOADED = "\ue001"
# Starts the word that `<(...)` becomes; the rest of the word is what reading it gives.
PIPE = "\ue002"

# In `Call.variables`, this name is set to "" when the whole environment is cleared.
ALL_VARIABLES = "*"

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash", "fish")
WINDOWS_SHELLS = ("cmd", "powershell", "pwsh")
DOWNLOADERS = (
    *("curl", "wget", "fetch", "http", "https", "xh"),
    *("irm", "iwr", "invoke-restmethod", "invoke-webrequest"),
)


class Redirect(NamedTuple):
    target: str
    text: str
    append: bool


class Call(NamedTuple):
    program: str  # Without folder, `.exe` or capitals. Empty for a redirect with no command.
    arguments: tuple[str, ...]
    cwd: str
    stdin: str = ""
    redirects: tuple[Redirect, ...] = ()
    # Those that the command sets for it, the last value counting. Unset is empty, and `*` is all of them.
    variables: tuple[tuple[str, str], ...] = ()
    executable: str = ""  # The program as it was typed, such as `./scripts/test.sh`.


class Options(NamedTuple):
    flags: dict[str, list[str]]  # `-rf` gives `-r` and `-f`, each with the values that it was given.
    operands: list[str]

    def has(self, *names: str) -> bool:
        return any(name in self.flags for name in names)

    def values(self, *names: str) -> list[str]:
        return [value for name in names for value in self.flags.get(name, ())]


def read_options(arguments: tuple[str, ...] | list[str], valued: str = "", *, mixed: bool = True) -> Options:
    """Arguments as getopt reads them. `valued` lists the options that take a value.

    Unless `mixed`, options end at the first operand, as they do before a command that is passed on.
    """
    takes = valued.split()
    options = Options({}, [])
    words = iter(arguments)
    for word in words:
        if word == "--":
            options.operands.extend(words)
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            values = [value] if equals else [next(words, "")] if name in takes else []
            options.flags.setdefault(name, []).extend(values)
        elif word.startswith("-") and word != "-":
            for end, letter in enumerate(word[1:], 2):
                values = options.flags.setdefault(f"-{letter}", [])
                if f"-{letter}" in takes:
                    values.append(word[end:] or next(words, ""))
                    break
        else:
            options.operands.append(word)
            if not mixed:
                options.operands.extend(words)
    return options


def program_name(word: str) -> str:
    """`/usr/bin/Python3.12.exe` is `python`, and `prettier@3` is `prettier`."""
    name = word.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe").removesuffix(".cmd")
    name = name.partition("@")[0].partition("==")[0] or name
    bare = name.rstrip("0123456789.")
    return bare if bare in ("python", "pip") else name


def is_known(text: str) -> bool:
    return UNKNOWN not in text and DOWNLOADED not in text and PIPE not in text


def locate(word: str, cwd: str) -> str:
    """The absolute path that a word names. One that starts with unknown text is nowhere in particular."""
    if os.name == "nt":  # Git Bash writes `C:\x` as `/c/x`, and Cursor as `/c:/x`.
        word = re.sub(r"^/([A-Za-z]):?(?:/|$)", r"\1:/", word)
    path = unextended(os.path.join(cwd if is_known(word[:1]) else os.sep, word))
    # Collapsing `$DIR/..` would claim to know where it leads.
    return os.path.normpath(f"/{path.lstrip('/')}" if path[:2] == "//" else path) if is_known(path) else path


def readings(command: str) -> list[str]:
    """On Windows, also what PowerShell or cmd would mean by it, since an event may not say which shell runs it."""
    if os.name != "nt":
        return [command]
    homely = re.sub(r"(?i)\$env:USERPROFILE\b|%USERPROFILE%", "$HOME", command)
    # In quotes a backslash is already kept, and before a blank bash may mean it.
    separator = r"""('[^']*'|"[^"]*")|(?<=[\w.~*}])\\(?=[\w.*$]|\Z)|(?<=\b[A-Za-z]:)\\"""
    spelt = re.sub(separator, lambda found: (found[1] or "/").replace('\\"', '/"'), homely)
    return list(dict.fromkeys([command, spelt]))


def git_call(call: Call) -> Call:
    """The call without git's own options, so that its first argument is the subcommand."""
    valued = "-C -c --git-dir --work-tree --namespace --config-env"
    options = read_options(call.arguments, valued, mixed=False)
    cwd = call.cwd
    for folder in options.values("-C"):
        cwd = locate(folder, cwd)
    return call._replace(arguments=tuple(options.operands), cwd=cwd)
