"""Programs that run another command, or a script, and what a few plain ones print."""

import os
import re
from itertools import takewhile

from moorline.shell.commands import (
    DOWNLOADED,
    DOWNLOADERS,
    PIPE,
    SHELLS,
    UNKNOWN,
    WINDOWS_SHELLS,
    Call,
    locate,
    program_name,
    read_options,
    readings,
)

_UV = "-p -w --from --with --python --project --directory --package --extra --group --env-file --index"
# Each wrapper's options that take a value, and how many operands of its own come before the command.
_WRAPPERS = {
    "sudo": ("-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir", 0),
    "doas": ("-u -C", 0),
    "env": ("-u -C -S -P --unset --chdir --split-string", 0),
    "command": ("", 0),
    "builtin": ("", 0),
    "coproc": ("", 0),
    # Where the grammar has lost its way, it takes keywords for programs.
    **dict.fromkeys(("{", "!", "if", "then", "elif", "else", "while", "until", "do"), ("", 0)),
    "exec": ("-a", 0),
    "nohup": ("", 0),
    "setsid": ("", 0),
    "busybox": ("", 0),
    "caffeinate": ("-t -w", 0),
    "time": ("-f -o --format --output", 0),
    "nice": ("-n --adjustment", 0),
    "ionice": ("-c -n", 0),
    "stdbuf": ("-i -o -e", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "flock": ("-w -E --timeout", 1),
    "xargs": ("-I -n -P -L -d -E -s -a --max-args --max-procs --delimiter --arg-file", 0),
    "uvx": (_UV, 0),
    "npx": ("-p --package", 0),
    "bunx": ("-p --package", 0),
}
# These run a command only after one of the given words.
_RUNNERS = {
    "uv": ("run", "tool run"),
    "pipx": ("run",),
    "poetry": ("run",),
    "pdm": ("run",),
    "pipenv": ("run",),
    "hatch": ("run",),
    "bundle": ("exec",),
    "npm": ("exec",),
    "pnpm": ("exec", "dlx"),
    "yarn": ("exec", "dlx"),
}
_INTERPRETERS = ("python", "perl", "ruby", "node", "php")
_STANDARD_INPUT = ("-", "/dev/stdin", "/dev/fd/0")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")


def wrapped(call: Call) -> list[Call]:
    """The commands that this one starts."""
    if call.program == "find":
        return _found_commands(call)
    if call.program in ("python", "py"):
        return _python_program(call)
    if call.program in SHELLS and call.arguments and re.fullmatch(r"[\w./][\w./-]*\.\w+", call.arguments[0]):
        return _running(call, list(call.arguments))
    if call.program in _RUNNERS:
        given = read_options(call.arguments, _UV, mixed=False).operands
        for verb in map(str.split, _RUNNERS[call.program]):
            if given[: len(verb)] == verb:
                return _running(call, read_options(given[len(verb) :], f"{_UV} --spec", mixed=False).operands)
    return _passed_on(call) if call.program in _WRAPPERS else []


def _running(call: Call, words: list[str]) -> list[Call]:
    if not words:
        return []
    return [call._replace(program=program_name(words[0]), arguments=tuple(words[1:]), executable=words[0])]


def _passed_on(call: Call) -> list[Call]:
    valued, own = _WRAPPERS[call.program]
    options = read_options(call.arguments, valued, mixed=False)
    words = options.operands[own:]
    if call.program == "command" and options.has("-v", "-V"):
        return []
    if call.program == "xargs":
        marks = options.values("-I", "--replace") or (["{}"] if options.has("-i", "--replace") else [])
        items = call.stdin.split() or [UNKNOWN]
        filled = [[word.replace(marks[0], item) for word in words] for item in items if marks]
        commands = filled or [[*(words or ["echo"]), *items]]
        return [inner for command in commands for inner in _running(call._replace(stdin=""), command)]
    if call.program in ("env", "sudo", "doas"):
        is_env = call.program == "env"
        variables = [(name, "") for name in options.values("-u", "--unset") if is_env]
        if options.has("-i", "--ignore-environment") or words[:1] == ["-"] or not is_env:
            variables.append(("*", ""))
        words = " ".join(options.values("-S", "--split-string")).split() + words
        while words and ("=" in words[0] or words[0] == "-"):
            name, _, value = words.pop(0).partition("=")
            variables.append((name, value))
        folders = options.values("-C" if is_env else "-D", "--chdir")
        cwd = locate(folders[-1], call.cwd) if folders else call.cwd
        call = call._replace(variables=(*call.variables, *variables), cwd=cwd)
        if not is_env and options.has("-s", "-i"):
            words = words or ["sh"]
    return _running(call, words)


def _python_program(call: Call) -> list[Call]:
    for place, word in enumerate(call.arguments):
        if found := re.fullmatch(r"-[A-Zbdiqsux]*m(.*)", word):
            words = [*filter(None, [found[1]]), *call.arguments[place + 1 :]]
            return _running(call, [word.partition(".")[0] for word in words[:1]] + words[1:])
        if word in ("-", "-c"):
            break
        if word.endswith(".py"):
            return _running(call, list(call.arguments[place:]))
    return []


def _found(call: Call) -> list[str]:
    """What `find` would list, as patterns; unknown where it tests more than names and types."""
    words = [word for word in call.arguments if word not in ("-H", "-L", "-P")]
    starts = []
    while words and not words[0].startswith(("-", "(", "!")):
        starts.append(words.pop(0))
    name, depth = "*", "**"
    tests = iter(words)
    for test in tests:
        if test in (*_FIND_ACTIONS, "-delete"):
            break
        if test in ("-name", "-iname"):
            name = next(tests, "")
        elif test in ("-type", "-mindepth", "-maxdepth"):
            depth = "" if (test, next(tests, "")) == ("-maxdepth", "1") else depth
        elif test not in ("-print", "-print0", "-depth", "-xdev", "-prune"):
            return [UNKNOWN]
    return [os.path.join(start, depth, name) for start in starts or ["."]]


def _found_commands(call: Call) -> list[Call]:
    found = _found(call)
    calls = _running(call, ["rm", "-r", "--", *found]) if "-delete" in call.arguments else []
    words = iter(call.arguments)
    for word in words:
        if word in _FIND_ACTIONS:
            command = list(takewhile(lambda part: part not in (";", "+"), words))
            for item in found:
                calls += _running(call, [part.replace("{}", item) for part in command])
    return calls


def script_of(call: Call) -> tuple[str, list[str]] | None:
    """The shell text that this call runs, with the values of `$0`, `$1` and so on."""
    program, arguments = call.program, call.arguments
    if program == "eval":
        return " ".join(arguments), []
    if program in ("iex", "invoke-expression"):
        return " ".join(arguments) or call.stdin, []
    if program in WINDOWS_SHELLS:
        starts = (n for n, word in enumerate(arguments, 1) if word.lower() in ("/c", "//c", "-c", "-command"))
        return readings(" ".join(arguments[next(starts, len(arguments)) :]))[-1], []
    if program == "trap":
        return "".join(read_options(arguments).operands[:1]), []
    if program == "watch":
        return " ".join(read_options(arguments, "-n --interval", mixed=False).operands), []
    if program == "su":
        return "\n".join(read_options(arguments, "-c --command").values("-c", "--command")) or call.stdin, []
    if program in _INTERPRETERS:
        return (DOWNLOADED, []) if _interprets_download(call) else None
    if program not in (*SHELLS, "source", "."):
        return None
    options = read_options(arguments, "-o -O --rcfile --init-file", mixed=False)
    first = options.operands[0] if options.operands else "-"
    if options.has("-c"):
        return first, options.operands[1:]
    return _read("-" if options.has("-s") else first, call.stdin), []


def _interprets_download(call: Call) -> bool:
    inline = ("-c", "-e", "-E", "-m", "-p", "-r", "--eval")
    options = read_options(call.arguments, " ".join(inline), mixed=False)
    code = options.values(*inline) or [_read((options.operands or ["-"])[0], call.stdin)]
    return code[0].startswith(DOWNLOADED)


def _read(file: str, stdin: str) -> str:
    return stdin if file in _STANDARD_INPUT else file[1:] if file.startswith(PIPE) else UNKNOWN


def printed(call: Call) -> str:
    """What the call writes to standard output, as far as its words tell."""
    program, arguments = call.program, call.arguments
    if program in DOWNLOADERS:
        return DOWNLOADED
    if program in ("echo", "printf"):
        return _echoed(call)
    if program == "cat":
        return "".join(_read(file, call.stdin) for file in read_options(arguments).operands or ["-"])
    if program == "tee":
        return call.stdin
    if program == "pwd":
        return call.cwd
    if program == "mktemp":
        return "/tmp/tmp.XXXXXXXXXX"
    if program == "find":
        return "\n".join(_found(call))
    if program == "which" or (program == "command" and "-v" in arguments):
        return "".join(arguments[-1:])
    if program == "git" and {"--show-current", "--abbrev-ref"} & set(arguments):
        return "HEAD"
    if program in ("", ":", "true", "cd"):
        return ""
    # A filter such as gunzip or sed does not make a download safe to run.
    return DOWNLOADED if DOWNLOADED in call.stdin else UNKNOWN


def _echoed(call: Call) -> str:
    words = list(call.arguments)
    while words and words[0] in ("-n", "-e", "-E", "-ne", "-en", "--"):
        words.pop(0)
    if call.program == "echo":
        return " ".join(words).replace("\\n", "\n") + "\n"
    form, values, text = "".join(words[:1]).replace("\\n", "\n"), words[1:], ""
    while True:
        filled, fields = re.subn(r"%[-\d.]*[a-z]", lambda _: values.pop(0) if values else "", form)
        text += filled
        if not (fields and values):
            return text
