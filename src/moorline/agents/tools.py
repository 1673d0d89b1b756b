"""Reads a tool call. Clients name the same few arguments in different ways."""

import json
import os
import sys
from typing import Any

from moorline.agents.edits import Edit, Replacement, parse_patch, patch_in_command
from moorline.agents.events import Event, Kind, table, tables, text
from moorline.shell import pipelines_in

_PATH = ("file_path", "filePath", "notebook_path", "path", "absolute_path", "TargetFile", "AbsolutePath")
_CONTENT = ("content", "contents", "file_text", "text", "CodeContent")
_OLD = ("old_string", "oldString", "old_str", "oldStr", "TargetContent")
_NEW = ("new_string", "newString", "new_str", "newStr", "ReplacementContent")
_EVERYWHERE = ("replace_all", "replaceAll", "allow_multiple", "AllowMultiple")
_SEVERAL = ("edits", "replacements", "ReplacementChunks")
_FOLDER = ("workdir", "dir_path", "working_directory", "cwd", "Cwd")
_FIRST_LINE = ("offset", "start_line", "startLine", "StartLine")
_LAST_LINE = ("end_line", "endLine", "EndLine")
_BACKGROUND = ("run_in_background", "is_background", "isBackground")
_VIEWERS = ("cat", "head", "tail", "nl", "sed", "bat", "less", "Get-Content")
_MAX_WORDS = 200
_MAX_VIEWING_CHARS = 4000


def with_call(event: Event, tool: str, kind: Kind, arguments: object) -> Event:
    """Return `event` with what this call reads, writes or runs filled in."""
    given = _arguments(arguments)
    event = event._replace(kind=kind)
    if kind == "read":
        named = [text(each, *_PATH) for each in (given, *tables(given.get("operations")))]
        return event._replace(paths=tuple(filter(None, named)), lines=_lines_read(given))
    if kind == "edit":
        edits = _edits(given, deletes="delete" in tool.lower())
        return event._replace(edits=edits, paths=tuple(dict.fromkeys(edit.path for edit in edits)))
    if kind == "shell":
        command = text(given, "command", "cmd", "command_line", "CommandLine")
        edits = patch_in_command(command)
        folder = text(given, *_FOLDER)
        cwd = os.path.join(event.cwd, folder) if folder else event.cwd
        paths = tuple(edit.path for edit in edits) or _viewed(command, cwd)
        in_background = any(given.get(name) is True for name in _BACKGROUND)
        return event._replace(command=command, edits=edits, paths=paths, cwd=cwd, in_background=in_background)
    return event


def with_result(event: Event, output: str, *, failed: bool | None, code: object = None) -> Event:
    if isinstance(code, int):
        return event._replace(output=output, exit_code=code, failed=bool(failed or code))
    return event._replace(output=output, failed=failed)


def number_after(label: str, output: str) -> int | None:
    """Return the number on the last line that starts with `label`."""
    _, found, rest = f"\n{output}".rpartition(f"\n{label}")
    digits = rest.partition("\n")[0].strip()
    return int(digits) if found and digits.removeprefix("-").isdecimal() and len(digits) < 12 else None


def _arguments(given: object) -> dict[str, Any]:
    """Return the arguments as a table. Some clients send them as JSON text, and a patch as bare text."""
    if not isinstance(given, str):
        return table(given)
    try:
        return table(json.loads(given))
    except ValueError:
        return {"input": given}


def _lines_read(given: dict[str, Any]) -> tuple[int, int] | None:
    """Return the lines that a read asks for, or None if it asks for the whole file."""

    def number(*names: str) -> int:
        values = (given.get(name) for name in names)
        return next((value for value in values if isinstance(value, int) and value > 0), 0)

    match given.get("view_range"):
        case [int(first), int(last)]:
            pass
        case _:
            first, last = number(*_FIRST_LINE), number(*_LAST_LINE)
    first = max(first, 1)
    if number("limit"):
        last = first + number("limit") - 1
    if last < first:
        return (first, sys.maxsize) if first > 1 else None
    return first, last


def _edits(given: dict[str, Any], *, deletes: bool) -> tuple[Edit, ...]:
    path = text(given, *_PATH, "targetFile")
    several = (tables(given.get(name)) for name in _SEVERAL)
    changes = next(filter(None, several), [given])
    replacements: dict[str, list[Replacement]] = {}
    for change in changes:
        target = text(change, *_PATH) or path
        if target and any(name in change for name in _OLD):
            everywhere = any(change.get(name) for name in _EVERYWHERE)
            replacement = Replacement(text(change, *_OLD), text(change, *_NEW), everywhere)
            replacements.setdefault(target, []).append(replacement)
    if replacements:
        return tuple(Edit(target, replacements=tuple(each)) for target, each in replacements.items())
    if not path:
        return parse_patch(text(given, "command", "patchText", "patch", "input"))
    if deletes:
        return (Edit(path, delete=True),)
    if any(name in given for name in _CONTENT):
        return (Edit(path, text(given, *_CONTENT)),)
    return (Edit(path, fragment=text(given, "new_source", "newCode", "code", *_NEW)),)


def _viewed(command: str, cwd: str) -> tuple[str, ...]:
    """Guess the files that a command prints, which is how Codex reads. This is used only to offer memories."""
    if not any(viewer in command for viewer in _VIEWERS):
        return ()
    arguments = []
    for pipeline in pipelines_in(command[:_MAX_VIEWING_CHARS]):
        for simple in pipeline:
            program, _, rest = simple.text.partition(" ")
            if program in _VIEWERS:
                arguments.append(rest)
    return files_named(" ".join(arguments), cwd)


def files_named(command: str, cwd: str) -> tuple[str, ...]:
    """Return the words and quoted phrases of a command that are files.

    This searches the text and does not parse it, so that it also finds a name inside an inline script.
    """
    command = command[:20_000]
    quoted = (run for quote in "'\"" for run in command.split(quote)[1:-1][:_MAX_WORDS])
    words = (word.strip("'\"<>();&|") for word in command.split()[:_MAX_WORDS])
    return tuple(word for word in dict.fromkeys([*words, *quoted]) if os.path.isfile(os.path.join(cwd, word)))
