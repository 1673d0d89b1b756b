"""Works out what a few plain programs print, since that may become the next command's input or arguments."""

import os
import re

from moorline.shell.commands import (
    DOWNLOADED,
    DOWNLOADERS,
    PIPE,
    UNKNOWN,
    Call,
    git_call,
    is_known,
    locate,
    read_options,
    some_file_in,
)

FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_VERSION_MANAGERS = ("mise", "asdf", "pyenv", "rbenv", "volta")
_STANDARD_INPUT = ("-", "/dev/stdin", "/dev/fd/0")
_SEARCH_OPTIONS_WITH_VALUES = (
    "-e -f -g -t -T -d -E --include --exclude --exclude-dir --glob --type --extension"
)


def printed(call: Call, root: str) -> str:
    """Return what a call writes to standard output, as far as its words tell. Paths may be patterns."""
    program, arguments = call.program, call.arguments
    if program in DOWNLOADERS:
        return DOWNLOADED
    if program in ("echo", "printf"):
        return _echoed(call)
    if program == "cat":
        return "".join(text_read_from(file, call.stdin) for file in read_options(arguments).operands or ["-"])
    if program == "tee":
        return call.stdin
    if program == "pwd":
        return call.cwd
    if program == "dirname" and len(arguments) == 1 and is_known(arguments[0]):
        return os.path.dirname(arguments[0].rstrip("/")) or ("/" if arguments[0].startswith("/") else ".")
    if program == "mktemp":
        return "/tmp/tmp.XXXXXXXXXX"
    if program in ("find", "fd", "fdfind"):
        return "\n".join(found_paths(call))
    if program == "ls":
        return _listed(call)
    if program in ("grep", "rg") and read_options(arguments).has("-l", "--files-with-matches"):
        return _files_searched(call)
    asks_version_manager = program in _VERSION_MANAGERS and arguments[:1] == ("which",)
    if program == "which" or asks_version_manager or (program == "command" and "-v" in arguments):
        return "".join(arguments[-1:])
    if program == "git":
        return _printed_by_git(git_call(call), root)
    if program in ("", ":", "true", "cd"):
        return ""
    # A filter such as gunzip or sed does not make a download safe to run.
    return DOWNLOADED if DOWNLOADED in call.stdin else UNKNOWN


def text_read_from(file: str, stdin: str) -> str:
    """Return what reading a file operand gives. That is known only for standard input and `<(...)`."""
    if file in _STANDARD_INPUT:
        return stdin
    return file[1:] if file.startswith(PIPE) else UNKNOWN


def found_paths(call: Call) -> list[str]:
    """Return what `find` or `fd` would list: exact patterns if it tests only names and types."""
    if call.program != "find":
        folders = read_options(call.arguments, _SEARCH_OPTIONS_WITH_VALUES).operands[1:]
        return [some_file_in(folder, call.cwd) for folder in folders or ["."]]
    words = [word for word in call.arguments if word not in ("-H", "-L", "-P")]
    folders = []
    while words and not words[0].startswith(("-", "(", "!")):
        folders.append(words.pop(0))
    name, depth = "*", "**"
    tests = iter(words)
    for test in tests:
        if test in (*FIND_ACTIONS, "-delete"):
            break
        if test in ("-name", "-iname"):
            name = next(tests, "")
        elif test in ("-type", "-mindepth", "-maxdepth"):
            if next(tests, "") == "1" and test == "-maxdepth":
                depth = ""
        elif test not in ("-print", "-print0", "-depth", "-xdev", "-prune"):
            return [some_file_in(folder, call.cwd) for folder in folders or ["."]]
    return [os.path.join(folder, depth, name) for folder in folders or ["."]]


def _listed(ls: Call) -> str:
    options = read_options(ls.arguments)
    # Of a folder it prints bare names, which lead nowhere from here.
    lists_folder = not options.has("-d") and any(
        os.path.isdir(locate(word, ls.cwd)) for word in options.operands
    )
    return UNKNOWN if lists_folder or options.has("-l") else "\n".join(options.operands or ["*"])


def _files_searched(grep: Call) -> str:
    options = read_options(grep.arguments, _SEARCH_OPTIONS_WITH_VALUES)
    places = options.operands if options.has("-e", "-f") else options.operands[1:]
    folders = [place for place in places if os.path.isdir(locate(place, grep.cwd))]
    return "\n".join(some_file_in(folder, grep.cwd) for folder in folders) or UNKNOWN


def _printed_by_git(git: Call, root: str) -> str:
    if git.arguments == ("rev-parse", "--show-toplevel"):
        return root
    if {"--show-current", "--abbrev-ref"} & set(git.arguments):
        return "HEAD"
    options = read_options(git.arguments[1:])
    if git.arguments[:1] == ("grep",) and options.has("-l", "--name-only"):
        return _files_searched(git._replace(arguments=git.arguments[1:]))
    lists_all_tracked = git.arguments[:1] == ("ls-files",) and set(options.flags) <= {"-z", "-c", "--cached"}
    if not lists_all_tracked or any(pathspec.startswith(":") for pathspec in options.operands):
        return UNKNOWN
    return "\n".join(_tracked_pattern(pathspec, git.cwd) for pathspec in options.operands or ["."])


def _tracked_pattern(pathspec: str, cwd: str) -> str:
    """Return a pattern for the files that a pathspec names. Hidden ones are left out: most are not tracked."""
    if os.path.isdir(locate(pathspec, cwd)):
        return os.path.join(pathspec, "**", "[!.]*")
    folder, name = os.path.split(pathspec)
    # In a pathspec, `*` also matches `/`.
    return os.path.join(folder or ".", "**", name) if name.startswith("*") and "*" not in folder else pathspec


def _echoed(call: Call) -> str:
    words = list(call.arguments)
    while words and words[0] in ("-n", "-e", "-E", "-ne", "-en", "--"):
        words.pop(0)
    if call.program == "echo":
        return " ".join(words).replace("\\n", "\n") + "\n"
    template, values = "".join(words[:1]).replace("\\n", "\n"), words[1:]
    text = ""
    while True:  # printf repeats its template until the values are used up.
        filled, fields = re.subn(r"%[-\d.]*[a-z]", lambda _: values.pop(0) if values else "", template)
        text += filled
        if not (fields and values):
            return text
