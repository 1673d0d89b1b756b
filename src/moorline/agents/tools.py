"""Reads what a tool call runs, reads or writes. Clients name the same few arguments in different ways."""

import json
import os
import re
import shlex
import sys
from typing import Any

from moorline import shell
from moorline.agents.edits import Edit, Replacement, parse_patch, patch_in_command
from moorline.agents.events import Event, Kind, table, tables, text
from moorline.agents.git_tools import git_tool_call

# Names of arguments are compared in lower case and without separators: `filepath` stands for `file_path` too.
_PATH = (
    "filepath",
    "notebookpath",
    "path",
    "absolutepath",
    "targetfile",
    "targetnotebook",
    "relativepath",
    "pathinproject",
    "filename",
    "file",
)
_WHOLE_FILE = ("content", "contents", "filetext", "filecontent", "codecontent")
_CONTENT = (*_WHOLE_FILE, "text")
_OLD = ("oldstring", "oldstr", "oldtext", "targetcontent", "target")
_NEW = ("newstring", "newstr", "newtext", "replacementcontent", "replacement")
_CELL = ("newsource", "newcode")
_FRAGMENT = (*_CELL, *_NEW, *_CONTENT, "code", "codeedit", "inserttext", "body", "repl", "newname", "diff")
_EVERYWHERE = ("replaceall", "allowmultiple")
_SEVERAL = ("edits", "replacements", "replacementchunks", "files")
_PATHS = ("paths", "files", "filepaths")
_PATCH = ("command", "patchtext", "patch", "input")
_SOURCE = ("sourcepath", "source", "src", "oldpath", "from")
_DESTINATION = ("destinationpath", "destination", "dest", "dst", "newpath", "targetpath", "to")
_COMMAND = ("command", "cmd", "commandline", "shellcommand")
_TYPED_INPUT = ("input", "textinput", "bytesinput", "chars")
_FOLDER = ("workdir", "dirpath", "workingdirectory", "workingdir", "cwd", "directory")
_FIRST_LINE = ("offset", "startline")
_BACKGROUND = ("runinbackground", "isbackground", "detach")
# A call with one of these acts on a hosted repository or a bucket, and not on this checkout.
_REMOTE = ("owner", "bucket", "projectid", "url")
# A call with one of these reports a command that has already run.
_COMMAND_RESULT = ("error", "output", "exitcode")

# Words in a tool's name.
_READING = {"read", "get", "list", "search", "find", "grep", "query", "view", "explain", "check", "lint"}
_WRITING = {
    "write",
    "edit",
    "create",
    "replace",
    "append",
    "insert",
    "patch",
    "sed",
    "save",
    "rename",
    "apply",
}
_MAKING = {"create", "apply"}
_FILE_NOUNS = {"file", "files", "notebook", "diff", "patch"}
_DELETING = {"delete", "remove", "rm"}
_MOVING = {"move", "rename", "relocate", "mv"}
_COPYING = {"copy", "cp"}
_RUNNING = {"run", "exec", "execute", "shell", "bash", "terminal"}
_PROCESSES = {"process", "terminal", "shell", "bash", "stdin"}

_VIEWERS = ("cat", "head", "tail", "nl", "sed", "bat", "less", "Get-Content")
_MAX_WORDS = 200
_MAX_VIEWING_CHARS = 4000
_MAX_SEARCHED_CHARS = 20_000


def with_call(event: Event, tool: str, kind: Kind | None, arguments: object) -> Event:
    """Return `event` with what this call reads, writes or runs filled in.

    Pass no `kind` for an unknown tool, such as another MCP server's or a renamed one. Its arguments decide then.
    """
    given = _arguments(arguments)
    inner_tool = text(given, "toolname")
    if (
        not kind and inner_tool and "arguments" in given
    ):  # Some clients call every MCP tool through one of their own.
        tool, given = inner_tool, _arguments(given["arguments"])
    git = None if kind else git_tool_call(tool, given)
    if git:
        as_command = {"command": git.command, "cwd": git.folder}
        return _with_command(event._replace(kind="shell"), as_command, may_still_run=True)
    words = _words_of(tool)
    # An editing tool may have a command that only shows the file.
    is_view = text(given, "command") == "view" and _has_any(given, _PATH)
    event = event._replace(kind="read" if is_view else kind or _kind_by_shape(words, given))
    if event.kind == "read":
        named = [text(each, *_PATH) for each in (given, *_listed(given, "operations"))]
        return event._replace(paths=tuple(filter(None, named)), lines=_lines_read(given))
    if event.kind == "edit":
        return _with_edits(event, words, given)
    if event.kind == "shell":
        # An unknown tool may return before its command ends, or succeed when that fails.
        return _with_command(event, given, may_still_run=kind is None)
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
    """Return the arguments under their normalised names. Some clients send JSON text, and a patch as bare text."""
    if isinstance(given, str):
        try:
            given = json.loads(given)
        except (ValueError, RecursionError):
            return {"input": given}
    return {name.lower().replace("_", "").replace("-", ""): value for name, value in table(given).items()}


def _listed(given: dict[str, Any], name: str) -> list[dict[str, Any]]:
    return [_arguments(item) for item in tables(given.get(name))]


def _texts(given: dict[str, Any], *names: str) -> list[str]:
    """Return the texts in those of these arguments that are lists."""
    lists = (value for value in map(given.get, names) if isinstance(value, list))
    return [item for value in lists for item in value if isinstance(item, str)]


def _words_of(tool: str) -> set[str]:
    """Return the words of a tool's own name, without that of its MCP server where the client marks it."""
    own_name = tool.rpartition("__")[2]
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", own_name)}


def _has_any(given: dict[str, Any], names: tuple[str, ...]) -> bool:
    return any(given.get(name) is not None for name in names)


def _kind_by_shape(words: set[str], given: dict[str, Any]) -> Kind:
    """Decide what an unknown tool does, where its arguments plainly hold a write or a command."""
    verbs = words & (_WRITING | _DELETING | _MOVING | _COPYING)
    # `create_upload` and `apply_manifest` make something from a file, and `create_file` makes one.
    says_it_changes = bool(verbs - _MAKING or (verbs and words & _FILE_NOUNS))
    if words & _READING and not (says_it_changes or words & _RUNNING):
        return "other"
    if _holds_write(given, says_it_changes=says_it_changes) and not _has_any(given, _REMOTE):
        return "edit"
    if _command(given) and not _has_any(given, _COMMAND_RESULT) and "slash" not in words:
        return "shell"
    return "shell" if words & _PROCESSES and text(given, *_TYPED_INPUT) else "other"


def _holds_write(given: dict[str, Any], *, says_it_changes: bool) -> bool:
    if text(given, *_PATCH).lstrip().startswith("*** Begin Patch"):
        return True
    if text(given, *_SOURCE) and text(given, *_DESTINATION):
        return says_it_changes
    return any(
        text(change, *_PATH) and (says_it_changes or _has_any(change, (*_WHOLE_FILE, *_NEW, *_CELL)))
        for change in _changes(given)
    )


def _with_command(event: Event, given: dict[str, Any], *, may_still_run: bool) -> Event:
    # Text typed into a running process may be a command to a shell. Devin spells the Enter key out.
    typed = re.sub(r"<CR>|<LF>|\{enter\}|\r", "\n", text(given, *_TYPED_INPUT))
    command = _command(given) or typed
    if not command:
        return event._replace(kind="other")
    folder = text(given, *_FOLDER)
    cwd = os.path.join(event.cwd, folder) if folder else event.cwd
    edits = patch_in_command(command)
    paths = tuple(edit.path for edit in edits) or _viewed(command, cwd)
    in_background = may_still_run or command == typed or any(given.get(name) is True for name in _BACKGROUND)
    return event._replace(command=command, edits=edits, paths=paths, cwd=cwd, in_background=in_background)


def _command(given: dict[str, Any]) -> str:
    """Return a command given as lines, as a list of words, or as a program with `args`, as in a VS Code task."""
    if _texts(given, "commands"):
        return "\n".join(_texts(given, "commands"))
    holder = _arguments(table(given, "task")) or given
    line = text(holder, *_COMMAND)
    lists = (holder.get(name) for name in (("args",) if line else _COMMAND))
    words = next((value for value in lists if isinstance(value, list)), [])
    return " ".join(filter(None, (line, shlex.join(map(str, words)))))


def _with_edits(event: Event, words: set[str], given: dict[str, Any]) -> Event:
    source, destination = text(given, *_SOURCE), text(given, *_DESTINATION)
    path = text(given, *_PATH)
    if source and destination:
        edits: tuple[Edit, ...] = (Edit(destination, moved_from=source),)
        if not words & _COPYING:
            edits = (Edit(source, delete=True), *edits)
        as_command = ["cp", "-r", "--"] if words & _COPYING else ["mv", "--"]
        as_command += [source, destination]
    elif path and words & _DELETING and not _has_any(given, (*_FRAGMENT, *_SEVERAL)):
        source, edits, as_command = path, (Edit(path, delete=True),), ["rm", "-r", "--", path]
    else:
        source, edits, as_command = "", _edits(words, given), []
    if source and os.path.isdir(os.path.join(event.cwd, source)):
        # The guards already know which files such a command reaches.
        return event._replace(kind="shell", command=shlex.join(as_command))
    return event._replace(edits=edits, paths=tuple(dict.fromkeys(edit.path for edit in edits)))


def _changes(given: dict[str, Any]) -> list[dict[str, Any]]:
    """Split a call that lists several changes. Each inherits the call's path unless it has its own."""
    if _texts(given, *_PATHS):
        return [{**given, _PATH[0]: path} for path in _texts(given, *_PATHS)]
    several = next(filter(None, (_listed(given, name) for name in _SEVERAL)), None)
    if several is None:
        return [given]
    return [{**change, _PATH[0]: text(change, *_PATH) or text(given, *_PATH)} for change in several]


def _edits(words: set[str], given: dict[str, Any]) -> tuple[Edit, ...]:
    changes = [change for change in _changes(given) if text(change, *_PATH)]
    if not changes:
        return parse_patch(text(given, *_PATCH))
    edits = []
    replacements: dict[str, list[Replacement]] = {}
    for change in changes:
        path = text(change, *_PATH)
        adds_to_file = bool(change.get("append") or {"append", "insert"} & {*words, text(change, "mode")})
        if _has_any(change, _OLD):
            everywhere = any(change.get(name) for name in _EVERYWHERE)
            replacement = Replacement(text(change, *_OLD), _written(change, _NEW), everywhere)
            replacements.setdefault(path, []).append(replacement)
        elif _has_any(change, _CONTENT) and not adds_to_file:
            edits.append(Edit(path, _written(change, _CONTENT)))
        else:
            edits.append(Edit(path, fragment=_written(change, _FRAGMENT)))
    return (*edits, *(Edit(path, replacements=tuple(each)) for path, each in replacements.items()))


def _written(change: dict[str, Any], names: tuple[str, ...]) -> str:
    """Return the first of these arguments that holds text, which may be given as a list of lines."""
    for value in map(change.get, names):
        if isinstance(value, list):
            return "\n".join(line.removesuffix("\n") for line in value if isinstance(line, str))
        if isinstance(value, str) and value:
            return value
    return ""


def _lines_read(given: dict[str, Any]) -> tuple[int, int] | None:
    """Return the lines that a read asks for, or None if it asks for the whole file."""

    def number(*names: str) -> int:
        values = (given.get(name) for name in names)
        return next((value for value in values if isinstance(value, int) and value > 0), 0)

    match given.get("viewrange"):
        case [int(first), int(last)]:
            pass
        case _:
            first, last = number(*_FIRST_LINE), number("endline")
    first = max(first, 1)
    if number("limit"):
        last = first + number("limit") - 1
    if last < first:
        return (first, sys.maxsize) if first > 1 else None
    return first, last


def _viewed(command: str, cwd: str) -> tuple[str, ...]:
    """Guess the files that a command prints, which is how Codex reads. This is used only to offer memories."""
    if not any(viewer in command for viewer in _VIEWERS):
        return ()
    arguments = []
    for pipeline in shell.pipelines_in(command[:_MAX_VIEWING_CHARS]):
        for simple in pipeline:
            program, _, rest = simple.text.partition(" ")
            if program in _VIEWERS:
                arguments.append(rest)
    return files_named(" ".join(arguments), cwd)


def files_named(command: str, cwd: str) -> tuple[str, ...]:
    """Return the words and quoted phrases of a command that are files.

    This searches the text and does not parse it, so that it also finds a name inside an inline script.
    """
    command = command[:_MAX_SEARCHED_CHARS]
    quoted = (run for quote in "'\"" for run in command.split(quote)[1:-1][:_MAX_WORDS])
    words = (word.strip("'\"<>();&|") for word in command.split()[:_MAX_WORDS])
    return tuple(word for word in dict.fromkeys([*words, *quoted]) if os.path.isfile(os.path.join(cwd, word)))
