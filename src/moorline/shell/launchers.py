"""Finds the commands that a known program starts, and the shell text that it runs."""

import re
import shlex
from itertools import pairwise, takewhile

from moorline.shell.commands import (
    ALL_VARIABLES,
    DOWNLOADED,
    GIT_OPTIONS_WITH_VALUES,
    SHELLS,
    UNKNOWN,
    WINDOWS_SHELLS,
    Call,
    Certainty,
    Options,
    Script,
    locate,
    program_name,
    read_options,
    readings,
    word_set,
)
from moorline.shell.launcher_table import BUN, LAUNCHERS, PNPM, YARN, LauncherSyntax
from moorline.shell.output import FIND_ACTIONS, found_paths, text_read_from

INTERPRETERS = ("python", "py", "perl", "ruby", "node", "php")
# These run a package's script or program that is named with no subcommand before it.
PACKAGE_MANAGERS = {"pnpm": PNPM, "yarn": YARN, "bun": BUN}
_PACKAGE_MANAGER_COMMANDS = word_set(
    """
    add audit bin cache config create dedupe deploy env fetch global i import info init install link list
    ln login ls npm outdated pack patch plugin pm prune publish rebuild remove rm root run set setup store
    un uninstall unlink up update upgrade version why workspaces
    """
)
_LAUNCHER_NAMES = {" ".join(key.split()[:length]) for key in LAUNCHERS for length in (1, 2, 3)}
_INLINE_CODE_OPTIONS = ("-c", "-e", "-E", "-m", "-p", "-r", "--eval")
_SHELL_OPTIONS_WITH_VALUES = "-o -O --rcfile --init-file"


def launched_by(call: Call) -> list[Call | Script]:
    """Return what a call would start. It is empty for a program that is not known to start anything."""
    if call.program == "find":
        return [*_started_by_find(call)]
    if call.program in ("fd", "fdfind"):
        return [*_started_by_fd(call)]
    if call.program in INTERPRETERS:
        return _started_by_interpreter(call)
    if call.program in (*SHELLS, "source", "."):
        return _started_by_shell(call)
    if call.program in PACKAGE_MANAGERS:
        return _started_by_package_manager(call)
    if call.program.startswith("git-"):  # Git's own folder holds its subcommands as programs.
        return [*call.starting(["git", call.program.removeprefix("git-"), *call.arguments])]
    text = _evaluated_text(call)
    if text is not None:
        return [Script(text, call)]
    return _started_by_launcher(call) or [*_started_by_git_alias(call)]


def is_launcher(program: str) -> bool:
    """Return True if this module knows when the program starts another, so that there is no need to guess."""
    others = (*INTERPRETERS, *SHELLS, *WINDOWS_SHELLS, "source", ".", "find", "fd", "fdfind", "eval", "trap")
    return program in _LAUNCHER_NAMES or program in others


def is_own_command(package_manager: str, word: str) -> bool:
    """Return True if pnpm, yarn or bun takes a word for a command of its own, and not for a script's name."""
    return word in _PACKAGE_MANAGER_COMMANDS or (package_manager == "bun" and word in ("test", "build"))


def _started_by_launcher(call: Call) -> list[Call | Script]:
    """Read a call of a program in the table of launchers."""
    if call.program not in _LAUNCHER_NAMES:
        return []
    for name, launcher in LAUNCHERS.items():
        program, *subcommand = name.split()
        options = _options_after(subcommand, launcher, call) if program == call.program else None
        if options is not None:
            return _started_with(launcher, options, call)
    return []


def _options_after(subcommand: list[str], launcher: LauncherSyntax, call: Call) -> Options | None:
    """Return a launcher's options and the operands after its subcommand, or None for another subcommand."""
    flags: dict[str, list[str]] = {}
    words = list(call.arguments)
    for word in subcommand:
        # A long option before the subcommand may take a value, as in `docker --log-level debug exec`.
        pairs = pairwise(takewhile(word.__ne__, words))
        valued = [option for option, value in pairs if option.startswith("--") and not value.startswith("-")]
        options = read_options(words, " ".join([launcher.all_valued, *valued]), mixed=False)
        if options.operands[:1] != [word]:
            return None
        flags, words = flags | options.flags, options.operands[1:]
    rest = read_options(words, launcher.all_valued, mixed=False)
    return Options(flags | rest.flags, rest.operands)


def _started_with(launcher: LauncherSyntax, options: Options, call: Call) -> list[Call | Script]:
    own, words = options.operands[: launcher.own_operands], options.operands[launcher.own_operands :]
    if own or launcher.operands == "never":  # More of its options may follow its own operands.
        rest = read_options(words, launcher.all_valued, mixed=launcher.operands == "never")
        options, words = Options(options.flags | rest.flags, words), rest.operands
    folders = options.values(*launcher.folder_options.split())
    if folders:
        call = call._replace(cwd=locate(folders[-1], call.cwd))
    if launcher.remote:
        call = call._replace(cwd=UNKNOWN, indirect=True, parent=call)
    texts = options.values(*launcher.script_options.split())
    if launcher.operands == "each":
        texts += words
    elif launcher.operands == "joined" and words:
        texts.append(" ".join(words))
    elif call.program in ("su", "ssh") and not texts:
        texts.append(call.stdin)
    scripts = [Script(text, call) for text in texts]
    if launcher.operands != "words":
        return [*scripts]
    return [*scripts, *_command_of(call, options, words), *_entry_point(call, options, own, words)]


def _command_of(call: Call, options: Options, words: list[str]) -> list[Call]:
    """Return the calls that a launcher makes of the words that it passes on."""
    if call.program == "command" and options.has("-v", "-V"):
        return []
    if call.program == "xargs":
        return _started_by_xargs(call, options, words)
    if call.program in ("env", "sudo", "doas", "cross-env"):
        return _started_with_variables(call, options, words)
    if call.program == "hatch" and words:  # The command may follow an environment's name and a colon.
        return call.starting([words[0].rpartition(":")[2], *words[1:]])
    return call.starting(words)


def _entry_point(call: Call, options: Options, own: list[str], words: list[str]) -> list[Call]:
    """Return the program that a container starts by itself. An image is often named after it."""
    if not call.indirect or not own or "run" not in call.arguments:
        return []
    named = options.values("--entrypoint")
    if named:
        return call.starting([*named[-1].split(), *words])
    image = program_name(own[0]).partition(":")[0]
    return call._replace(certainty=Certainty.POSSIBLE).starting([image, *words])


def _started_by_xargs(call: Call, options: Options, words: list[str]) -> list[Call]:
    items = call.stdin.split() or [UNKNOWN]
    if options.has("-I", "-i", "--replace"):
        mark = next(iter(options.values("-I", "--replace")), "{}")
        commands = [[word.replace(mark, item) for word in words] for item in items]
    else:
        commands = [[*(words or ["echo"]), *items]]
    return [started for command in commands for started in call._replace(stdin="").starting(command)]


def _started_with_variables(call: Call, options: Options, words: list[str]) -> list[Call]:
    """Read `env` and `sudo`, which take `NAME=value` before the command and may clear the environment."""
    is_sudo = call.program in ("sudo", "doas")
    variables = [] if is_sudo else [(name, "") for name in options.values("-u", "--unset")]
    if is_sudo or options.has("-i", "--ignore-environment") or words[:1] == ["-"]:
        variables.append((ALL_VARIABLES, ""))
    words = " ".join(options.values("-S", "--split-string")).split() + words
    while words and ("=" in words[0] or words[0] == "-"):
        name, _, value = words.pop(0).partition("=")
        variables.append((name, value))
    if is_sudo and not words and options.has("-s", "-i"):
        words = ["sh"]
    return call._replace(variables=(*call.variables, *variables)).starting(words)


def without_workspace(call: Call) -> tuple[Call, list[str]]:
    """Return a call of yarn without its `workspace NAME` or `workspaces foreach`, and the workspaces chosen."""
    operands = read_options(call.arguments, YARN.all_valued, mixed=False).operands
    if call.program == "yarn" and operands[:1] == ["workspace"]:
        return call._replace(arguments=tuple(operands[2:])), operands[1:2]
    if call.program == "yarn" and operands[:2] == ["workspaces", "foreach"]:
        return call._replace(arguments=tuple(operands[2:])), ["*"]
    return call, []


def _started_by_package_manager(call: Call) -> list[Call | Script]:
    call, _ = without_workspace(call)
    launcher = PACKAGE_MANAGERS[call.program]
    options = read_options(call.arguments, launcher.all_valued, mixed=False)
    first = options.operands[0] if options.operands else ""
    if f"{call.program} {first}" in LAUNCHERS:
        return _started_by_launcher(call)
    return [] if is_own_command(call.program, first) else _started_with(launcher, options, call)


def _started_by_git_alias(call: Call) -> list[Script]:
    """Follow an alias that is defined in the command itself, as in `git -c alias.undo='reset --hard' undo`."""
    if call.program != "git":
        return []
    options = read_options(call.arguments, GIT_OPTIONS_WITH_VALUES, mixed=False)
    for setting in options.values("-c"):
        name, _, value = setting.partition("=")
        if options.operands and name == f"alias.{options.operands[0]}":
            return [git_alias_script(call, value, options.operands[1:])]
    return []


def git_alias_script(call: Call, alias: str, arguments: list[str]) -> Script:
    command = alias[1:] if alias.startswith("!") else f"git {alias}"
    return Script(f"{command} {shlex.join(arguments)}", call)


def _started_by_interpreter(call: Call) -> list[Call | Script]:
    """Read an interpreter's inline code, or treat the module or script file that it runs as a program."""
    from moorline.shell.inline_code import (
        effects_of_code,  # It loads the parser, which an edit does not need.
    )

    options = read_options(call.arguments, " ".join(_INLINE_CODE_OPTIONS), mixed=False)
    first_operand = options.operands[0] if options.operands else "-"
    code = options.values(*_INLINE_CODE_OPTIONS) or [text_read_from(first_operand, call.stdin)]
    if code[0].startswith(DOWNLOADED):
        return [Script(DOWNLOADED, call)]
    effects = [] if options.has("-m", "--check") else effects_of_code(code[0], call)
    if effects:
        return effects
    if call.program in ("python", "py"):
        return [*call.starting(_python_command(call.arguments))]
    only_reads_file = options.has("-c", "--check", "-l", "--run")
    if options.has("-e", "-E", "-p", "--eval") or only_reads_file or first_operand == "-":
        return []
    package = re.search(r"node_modules/(?!\.bin/)(?:@[^/]+/)?([^/]+)/(?!.*node_modules/)", first_operand)
    return [*call.starting([package[1], *options.operands[1:]] if package else options.operands)]


def _python_command(arguments: tuple[str, ...]) -> list[str]:
    """Return the top-level module or the file that Python is asked to run, with its arguments."""
    for position, word in enumerate(arguments):
        rest = arguments[position + 1 :]
        module_option = re.fullmatch(r"-[A-Zbdiqsux]*m(.*)", word)
        if module_option:
            words = [module_option[1], *rest] if module_option[1] else list(rest)
            return [words[0].partition(".")[0], *words[1:]] if words else []
        if word in ("-", "-c"):
            break
        if word.endswith(".py"):
            return [word, *rest]
    return []


def _started_by_shell(call: Call) -> list[Call | Script]:
    options = read_options(call.arguments, _SHELL_OPTIONS_WITH_VALUES, mixed=False)
    first = options.operands[0] if options.operands else "-"
    if options.has("-n"):  # Only checks the syntax.
        return []
    if options.has("-c"):
        return [Script(first, call, tuple(options.operands[1:]) or None)]
    if (
        not options.has("-s")
        and re.fullmatch(r"[\w./][\w./-]*[./][\w-]+", first)
        and not first.startswith("/dev/")
    ):
        return [*call.starting(options.operands)]
    return [Script(text_read_from("-" if options.has("-s") else first, call.stdin), call)]


def _evaluated_text(call: Call) -> str | None:
    """Return the shell text that `eval` and its like would run, or None for another program."""
    if call.program == "eval":
        return " ".join(call.arguments)
    if call.program in ("iex", "invoke-expression"):
        return " ".join(call.arguments) or call.stdin
    if call.program == "trap":
        return "".join(read_options(call.arguments).operands[:1])
    if call.program in WINDOWS_SHELLS:
        for position, word in enumerate(call.arguments, 1):
            if word.lower() in ("/c", "//c", "-c", "-command"):
                return readings(" ".join(call.arguments[position:]))[-1]
    return None


def _started_by_find(call: Call) -> list[Call]:
    paths = found_paths(call)
    calls = call.starting(["rm", "-r", "--", *paths]) if "-delete" in call.arguments else []
    words = iter(call.arguments)
    for word in words:
        if word in FIND_ACTIONS:
            command = list(takewhile(lambda part: part not in (";", "+"), words))
            for path in paths:
                calls += call.starting([part.replace("{}", path) for part in command])
    return calls


def _started_by_fd(call: Call) -> list[Call]:
    for position, word in enumerate(call.arguments):
        if word in ("-x", "-X", "--exec", "--exec-batch"):
            command = list(takewhile(lambda part: part != ";", call.arguments[position + 1 :]))
            if command and not any("{}" in part for part in command):
                command.append("{}")
            paths = found_paths(call._replace(arguments=call.arguments[:position]))
            return [
                each for path in paths for each in call.starting([w.replace("{}", path) for w in command])
            ]
    return []
