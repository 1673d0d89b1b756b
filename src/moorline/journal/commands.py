"""Classifies shell commands for the session log. A wrong answer costs a log line; guards do not use this."""

import re

from moorline.base.errors import Refused
from moorline.base.text import clean_line
from moorline.core.workspace import MEMORY_FOLDER
from moorline.shell import calls_in, pipelines_in, read_options

MAX_COMMAND_CHARS = 300
LOCK_ACQUIRE = "moorline lock acquire"
_MAX_PARSED_CHARS = 4000
# Agents put these after a command to shorten its output. The exit code is then the filter's.
_FILTERS = ("tail", "head", "tee", "grep", "cat", "true", "echo")
_VIEWERS = (
    *("cat", "head", "tail", "nl", "sed -n", "ls", "find", "grep", "rg", "diff", "which"),
    *("git diff", "git grep", "git log", "git show", "git status", "cd", "echo", "pwd", "wc"),
    *("true", "docker logs", "docker compose logs", "kubectl logs", "journalctl"),
)


def loggable(command: str) -> str:
    """Return the one line that the journal keeps of a command."""
    return moorline_command(command) or clean_line(command, MAX_COMMAND_CHARS)


def moorline_command(command: str) -> str | None:
    """Return a stand-in for a command whose arguments or output may hold memories, and None for any other."""
    if "moorline" not in command:
        return None
    try:
        calls = calls_in(command, "/")
    except Refused:
        return "(a command too large to read)"
    for call in calls:
        if call.program == "moorline":
            words = read_options(call.arguments, "--project").operands
            if words[:2] == ["lock", "acquire"]:
                return LOCK_ACQUIRE
            return f"moorline {words[0]}" if words and re.fullmatch("[a-z]+", words[0]) else "moorline"
    return f"(a command on {MEMORY_FOLDER})" if MEMORY_FOLDER in command.replace("\\", "/") else None


def unfiltered(command: str) -> str:
    """Drop the filters at the end, so that `pytest 2>&1 | tail -5` is the same command as `pytest`."""
    return _before_filters(command).removesuffix("2>&1").rstrip()


def hides_exit_code(command: str) -> bool:
    """Return True if the exit code is that of a filter, not that of the command before it."""
    return _before_filters(command) != command[:_MAX_PARSED_CHARS].strip()


def may_remove_files(command: str) -> bool:
    """Return True if the command has a word that deletes or moves files."""
    words = r"rm|rmdir|mv|unlink|del|-delete|Remove-Item|Move-Item"
    return re.search(rf"(?<![\w-])(?:{words})(?![\w-])", command) is not None


def only_views(command: str, failed: bool | None) -> bool:
    """Return True if the command only searches or prints.

    A search that finds nothing has not failed, nor has a viewer that prints a log of errors.
    """
    pipelines = pipelines_in(command[:_MAX_PARSED_CHARS])
    # A pipeline's exit code comes from its last program, and its text from the first.
    deciding = (pipeline[-1] if failed else pipeline[0] for pipeline in pipelines)
    return all(_starts_with(simple.text, _VIEWERS) for simple in deciding)


def _before_filters(command: str) -> str:
    command = command[:_MAX_PARSED_CHARS].strip()
    if "|" not in command and ";" not in command:
        return command
    for simple in reversed([simple for pipeline in pipelines_in(command) for simple in pipeline]):
        before, rest = command[: simple.start].rstrip(" \t"), command[simple.start :]
        is_last_on_its_line = simple.end >= len(command) and "\n" not in rest
        if not (before.endswith(("|", ";")) and is_last_on_its_line and _starts_with(rest, _FILTERS)):
            break
        command = before[:-1].rstrip("| ")
    return command


def _starts_with(text: str, programs: tuple[str, ...]) -> bool:
    return any(f"{text} ".startswith(f"{program} ") for program in programs)
