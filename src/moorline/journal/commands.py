"""What a shell command is, by a glance at its words. A wrong guess costs a log line, never a guard."""

import re

from moorline.base.text import clean_line
from moorline.core.workspace import MEMORY_FOLDER

COMMAND_CHARS = 300
_SEARCHED_CHARS = 4000
# What agents put after a command to shorten its output. The exit code is then theirs, not the command's.
_FILTERS = ("tail ", "head ", "tee ", "grep ", "cat ", "true ", "echo ")
_LOOKERS = (
    *("cat ", "head ", "tail ", "nl ", "sed -n ", "ls ", "find ", "grep ", "rg ", "diff ", "which "),
    *("git diff ", "git grep ", "git log ", "git show ", "git status ", "cd ", "echo ", "pwd ", "wc "),
    *("true ", "docker logs ", "docker compose logs ", "kubectl logs ", "journalctl "),
)


def command_line(command: str) -> str:
    """A command as the journal keeps it."""
    return own_command(command) or clean_line(command, COMMAND_CHARS)


def own_command(command: str) -> str | None:
    """A stand-in for a command whose arguments and output may hold memories; None for any other."""
    if "moorline" not in command:
        return None
    if found := re.search(
        r"""(?:^|[;&|(\n'"]|\brun |\buvx |-m )[ \t]{0,20}(?:\w+=\S{0,200} ){0,9}(?:\S{0,200}[/\\])?moorline(?:\.exe)?"""
        r"(?: +--json| +--project[ =]\S+)* +(lock acquire|[a-z]+)",
        command[:_SEARCHED_CHARS],
    ):
        return f"moorline {found[1]}"
    return f"(a command on {MEMORY_FOLDER})" if MEMORY_FOLDER in command.replace("\\", "/") else None


def unfiltered(command: str) -> str:
    """`pytest 2>&1 | tail -5` is the same command as `pytest`."""
    return _before_filters(command).removesuffix("2>&1").rstrip()


def hides_exit_code(command: str) -> bool:
    return _before_filters(command) != command[:_SEARCHED_CHARS].strip()


def only_looks(command: str, failed: bool | None) -> bool:
    """A search that finds nothing has not failed, nor has a viewer that prints a log of errors."""
    bare = re.sub(r"""'[^']*'|"[^"]*\"""", "''", command[:_SEARCHED_CHARS])
    pipelines = [part.split("|") for part in re.split(r"&&|\|\||[;\n]", bare) if part.strip()]
    # A pipeline's exit code comes from its last program, and its text from the first.
    return all(f"{programs[-1 if failed else 0].strip()} ".startswith(_LOOKERS) for programs in pipelines)


def _before_filters(command: str) -> str:
    command = command[:_SEARCHED_CHARS].strip()
    while (cut := max(command.rfind("|"), command.rfind(";"))) > 0:
        last = f"{command[cut + 1 :].strip()} "
        if not last.startswith(_FILTERS) or "&&" in last or "\n" in last:
            break
        command = command[:cut].rstrip("| ")
    return command
