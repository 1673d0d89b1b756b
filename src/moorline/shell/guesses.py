"""The general rule for a program that Moorline does not know: any of its arguments may start a command."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise

from moorline.shell.commands import Call, Certainty, Script, is_known, locate, program_name, word_set
from moorline.shell.file_effects import changes_files
from moorline.shell.launchers import is_launcher

_MAX_ARGUMENTS = 40
_MAX_SCRIPT_CHARS = 2_000
_PROGRAM = re.compile(r"[\w./@~][\w./@~#+\\-]*")
_LAUNCHING_WORDS = ("exec", "run", "do", "x")
# What comes before a command that is given as one word: `-c`, `-qc`, `--command`, `run`, `emulators:exec`.
_BEFORE_SCRIPT = re.compile(r"-[a-z]{0,2}c|-[Cx]|--command|--cmd|(?:--|\w+:)?(?:exec|run)")
_PYTHON_DEBUGGERS = ("pdb", "ipdb", "debugpy", "cprofile", "pyinstrument")
# Common programs whose arguments are text, names or files, and never a command to run.
_TAKE_NO_COMMAND = word_set(
    """
    echo printf cat less more head tail wc grep egrep fgrep rg ag ack awk gawk cut tr uniq diff jq ls tree
    stat file du mkdir cd pushd tar zip unzip man info tldr help which whereis whatis type hash alias
    unalias export unset set read history complete pgrep pkill killall ps kill systemctl service
    journalctl code vim vi nvim nano emacs open xdg-open shellcheck apt apt-get apt-cache dpkg yum dnf apk
    pacman brew port choco winget scoop snap pip gem cargo go gh glab hg svn make just task pytest jest
    vitest bat pydoc moorline claude codex gemini opencode psql mysql sqlite3
    """
)


def guessed_commands(call: Call) -> list[Call | Script]:
    """Return the commands that may be among the arguments of an unknown program."""
    if call.certainty != Certainty.CERTAIN:
        return []
    arguments = call.arguments
    own = arguments[: arguments.index("--")] if "--" in arguments else arguments
    doubtful = call._replace(indirect=True)
    if not _may_launch(call.program):
        # A known tool may have a subcommand that is not known, such as `kubectl debug`. For git, paths follow.
        is_tool = (is_launcher(call.program) and call.program != "git") or call.program in ("go", "cargo")
        after_dashes = arguments[len(own) + 1 :] if is_tool else ()
        return [*doubtful._replace(certainty=Certainty.POSSIBLE).starting(after_dashes)]
    # Launchers mark off their command with `--` so commonly that what follows is taken as one,
    # and what comes before is then unlikely to be one.
    guesses: list[Call | Script] = [*call.starting(arguments[len(own) + 1 :])]
    guesses += [Script(text, doubtful) for text in _script_option_values(own)]
    for position, word in enumerate(own[:_MAX_ARGUMENTS]):
        if not _PROGRAM.fullmatch(word):
            continue
        is_likely = own == arguments and _stands_as_command(call, position)
        certainty = Certainty.LIKELY if is_likely else Certainty.POSSIBLE
        guesses += doubtful._replace(certainty=certainty).starting(arguments[position:])
        if is_likely and word not in (*_LAUNCHING_WORDS, "env") and not _may_launch(program_name(word)):
            break  # The rest belongs to that program, as in `retry echo terraform apply`.
    return guesses


def _script_option_values(arguments: tuple[str, ...]) -> Iterator[str]:
    """Yield the values of options such as `--command`, where they hold several words."""
    for before, word in pairwise(("", *arguments)):
        option, _, attached = word.partition("=")
        if attached and _BEFORE_SCRIPT.fullmatch(option):
            before, word = option, attached
        if _BEFORE_SCRIPT.fullmatch(before) and " " in word:
            yield word[:_MAX_SCRIPT_CHARS]


def _may_launch(program: str) -> bool:
    is_understood = is_launcher(program) or changes_files(program) or program in _TAKE_NO_COMMAND
    return bool(program) and not is_understood


def _stands_as_command(call: Call, position: int) -> bool:
    """Return True if an argument is where launchers take their command."""
    arguments, cwd = call.arguments, call.cwd
    if position > 0 and arguments[position - 1] == "-m":  # A Python module, as in `coverage run -m pytest`.
        return arguments[0] == "run" or call.program in _PYTHON_DEBUGGERS
    if position > 0:
        return arguments[position - 1] in _LAUNCHING_WORDS
    # A program more often reads a file or folder that comes first than runs it.
    word = arguments[0]
    return not ("." in word or "/" in word or (is_known(cwd) and os.path.exists(locate(word, cwd))))
