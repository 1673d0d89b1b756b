"""Matches a guard's command pattern against one call."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from moorline.rules.regexes import TimedRegex, regex_in
from moorline.rules.spellings import is_cluster, other_names, usual_words
from moorline.shell.commands import Call, Certainty, git_call, program_name, split_words
from moorline.shell.launchers import launched_by

# With one of these a program only reports, or backs out of what it was doing.
_HARMLESS_OPTIONS = ("--help", "-help", "--dry-run", "--dryrun", "--abort")
_HARMLESS_FOR = {
    **dict.fromkeys(("git push", "git clean", "git rm", "git add", "git mv", "rsync", "make"), "-n"),
    "ansible-playbook": "--check",
    "aws": "help",
}
_NOT_A_DRY_RUN = ("--dry-run=false", "--dry-run=none", "--dry-run=0")
# These take any number of tasks in any order, where other programs take one subcommand.
_TASK_RUNNERS = ("make", "just", "task", "mvn", "gradle", "sbt", "rake", "turbo")
# What these are given on standard input is as much their command as their arguments are.
_DATABASE_CLIENTS = ("psql", "mysql", "mariadb", "sqlite3", "mongosh", "redis-cli")
# The value of one of these is free text, which may happen to be a word of a pattern.
_TEXT_OPTIONS = ("--name", "--title", "--message", "--body", "--description", "--search", "--grep", "--label")
# A launcher that a pattern names only because that is how people type the script or subcommand after it.
_INCIDENTAL_LAUNCHER = re.compile(
    r"(?:npx|bunx|pnpx|pnpm exec|pnpm dlx|bundle exec|uv run|poetry run) +(?=[a-z][\w.-]* +[a-z])"
    r"|(?:node|ruby|bash|sh) +(?=[\w./-]+\.(?:[cm]?js|rb|sh)\b)"
    r"|php +(?=artisan|bin/console)"
)


class _CommandPattern(NamedTuple):
    variables: dict[str, str]  # From `NAME=value` before the program.
    program: str
    arguments: list[str]


def denies(pattern: str, call: Call) -> bool:
    """Return True if a pattern denies a call. Raises `PatternTooSlow`.

    `npx prisma db push` also denies that command behind another launcher. It does not do so in a project's script,
    which may be the proper way to run it.
    """
    launcher = None if call.script_file else _INCIDENTAL_LAUNCHER.match(pattern)
    forms = [pattern, pattern[launcher.end() :]] if launcher else [pattern]
    return any(command_matches(form, call) for form in forms) and not _is_harmless(call, pattern)


def command_matches(pattern: str, call: Call) -> bool:
    """Return True if a call has the pattern's program, its options in any order, and its other words in order.

    Raises `PatternTooSlow` if the pattern is a `/regex/` that runs out of time.
    """
    if not call.program:
        return False
    if regex_in(pattern):
        statements = [call.stdin] if call.stdin and call.program in _DATABASE_CLIENTS else []
        line = " ".join([call.program, *call.arguments, *statements])
        span = TimedRegex(pattern).search(line)
        return span is not None and _is_enough_evidence(line[span[0] : span[1]].split(), call)
    wanted = _parse(pattern)
    if call.program == "git" and wanted.arguments and not wanted.arguments[0].startswith("-"):
        call = git_call(call)
    program, *given = usual_words(call.program, call.arguments)
    if not fnmatchcase(program, wanted.program) or not _is_enough_evidence(
        [program, *wanted.arguments], call
    ):
        return False
    variables = dict(call.variables)
    if not all(fnmatchcase(variables.get(name, ""), value) for name, value in wanted.variables.items()):
        return False
    return _has_options(wanted, given) and _has_operands(wanted.arguments, program, given)


def _is_harmless(call: Call, pattern: str) -> bool:
    """Return True for a call that only asks for help, rehearses or aborts, unless the pattern names that form."""
    if call.program == "git":
        call = git_call(call)
    arguments = call.arguments
    if call.program == "npm" and {"run", "run-script"} & set(arguments) and arguments[-1:] != ("--help",):
        # npm keeps the options before `--` to itself, and runs the script all the same.
        arguments = arguments[arguments.index("--") :] if "--" in arguments else ()
    elif " " not in pattern and launched_by(call):
        return False  # In `sudo x --dry-run` the option is for x, and sudo does run.
    # Elsewhere these two mean other things, as in `psql -h HOST` and `helm install --version 2`.
    asks_for_help = arguments[-1:] == ("-h",) and len(arguments) > 1 and arguments[-2] == pattern.split()[-1]
    if (asks_for_help or arguments == ("--version",)) and arguments[-1] not in pattern.split():
        return True
    special = _HARMLESS_FOR.get(" ".join([call.program, *arguments[:1]])) or _HARMLESS_FOR.get(call.program)
    for before, word in pairwise(["", *arguments]):
        if before in ("-m", "--message") or word in _NOT_A_DRY_RUN:
            continue
        name = word.partition("=")[0]
        if special == "-n" and is_cluster(word) and "n" in word:
            name = "-n"
        if name in (*_HARMLESS_OPTIONS, special) and not re.search(rf"(?<![\w-]){name}\b", pattern):
            return True
    return False


@lru_cache(maxsize=1024)
def _parse(pattern: str) -> _CommandPattern:
    # Without quotes, a backslash is part of a Windows path.
    words = split_words(pattern) if "'" in pattern or '"' in pattern else pattern.split()
    variables = {}
    while len(words) > 1 and re.match(r"\w+=", words[0]):
        name, _, value = words.pop(0).partition("=")
        variables[name] = value
    # `python manage.py flush` means that script, however it is started.
    if len(words) > 1 and program_name(words[0]) == "python" and re.fullmatch(r"[\w./-]+\.py", words[1]):
        del words[0]
    program, *arguments = usual_words(program_name(words[0]), words[1:])
    return _CommandPattern(variables, program, arguments)


def _is_enough_evidence(matched_words: list[str], call: Call) -> bool:
    """One word among an unknown program's arguments may be anything, as in `minikube start --driver docker`."""
    return call.certainty > Certainty.POSSIBLE or len(matched_words) > 1


def _has_options(wanted: _CommandPattern, given: list[str]) -> bool:
    options = {word for word in given if word.startswith("-")}
    letters = {f"-{letter}" for word in options if word[1:].isalnum() for letter in word[1:]}
    # Git takes any start of a long option, as in `git reset --har`.
    abbreviations = tuple(word for word in options if wanted.program == "git" and re.match(r"--\w\w", word))
    for word in wanted.arguments:
        if not word.startswith("-") or any(fnmatchcase(option, word) for option in options | letters):
            continue
        is_abbreviated = any(
            word.startswith(start) and not word.startswith(f"{start}-") for start in abbreviations
        )
        is_in_letters = is_cluster(word) and all(f"-{letter}" in letters for letter in word[1:])
        if not (is_abbreviated or is_in_letters):
            return False
    return True


def _has_operands(wanted: list[str], program: str, given: list[str]) -> bool:
    """Return True if the pattern's words that are not options come in the same order in the call."""
    option_values = [(before, word) for before, word in pairwise(given) if before.startswith("-")]
    remaining = [
        word
        for option, word in pairwise(["", *wanted])
        # An option's value goes wherever the option does.
        if not word.startswith("-")
        and not any(o == option and fnmatchcase(v, word) for o, v in option_values)
    ]
    # A subcommand must come first, so that `npm install` does not match `npm run install`.
    expects_subcommand = bool(wanted) and wanted[0].isalpha() and program not in _TASK_RUNNERS
    passed_other_operand = False
    for before, word in pairwise(["", *given]):
        # `gh pr list --search merge` is not `gh pr merge`, but `az group delete --name prod` does delete prod.
        if not remaining or word.startswith("-") or (passed_other_operand and before in _TEXT_OPTIONS):
            continue
        if any(fnmatchcase(name, remaining[0]) for name in other_names(word, program, given)):
            remaining.pop(0)
            expects_subcommand = passed_other_operand = False
        elif not before.startswith("-") and "=" not in word:
            if expects_subcommand:
                return False
            passed_other_operand = True
    return not remaining
