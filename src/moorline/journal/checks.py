"""Recognises a run of the project's checks among an agent's shell commands, and reads its result."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from moorline.base.errors import Refused
from moorline.base.git import Git, GitFailed
from moorline.journal.signatures import error_lines
from moorline.shell import Call, calls_in, pipelines_in
from moorline.shell.commands import SHELLS, Certainty

# `hidden`: the command line hid the exit code. `unreported`: the client gives none. In both, the output did not say.
Outcome = Literal["passed", "failed", "hidden", "unreported"]

_MAX_COMMAND_CHARS = 4000
_OUTPUT_END_CHARS = 2000
_NOT_CHECKS = ("", "cd", "export", "set", "source", ".", "echo", "tail", "head", "tee", "cat")
# These options change how a check reports or how fast it runs. Any other may change what it covers.
_HARMLESS_OPTION = (
    r"--|-[qvxs]+|-r[a-zA-Z]|-race|-j\d+|-n(?:\d+|auto)|-count=\d+|--?(?:verbose|quiet|silent|no-header|nocapture"
    r"|exitfirst|failfast|no-fail-fast|bail|runInBand|no-colou?r|colou?r|tb|maxfail|durations|reporter|timeout"
    r"|disable-warnings|cov|cov-report|cover|coverage|output-format|ci|run)(?:=.*)?"
)
_HARMLESS_WITH_VALUE = ("-j", "--tb", "--maxfail", "--durations", "--color", "--reporter", "--timeout")
_SAYS_FAILED = (
    r"(?m)\b[1-9]\d* (?:fail(?:ed|ing|ures?)?|errors?)\b|^(?:--- )?FAIL|^not ok\b|^[#\u2139] fail [1-9]"
    r"|\bresult: FAILED|\bBUILD FAIL|\*\*\* .*Error \d|\b(?:Failures|Errors|Failed): +[1-9]|\bno tests ran\b"
    r"|\bcommand not found\b"
)
_SAYS_PASSED = (
    r"(?m)\b[1-9]\d* pass(?:ed|ing)?\b|^OK\b|^ok\s|^PASS\b|\bresult: ok\b|\bBUILD SUCCESS|^[#\u2139] fail 0"
    r"|\b0 failures\b|^All checks passed|^Success\b|^Passed!"
)
# The files in which each runner finds tests, as git pathspecs.
_TEST_FILES = {
    "pytest": ("test_*.py", "*/test_*.py", "*_test.py"),
    "rspec": ("*_spec.rb",),
    **dict.fromkeys(("jest", "vitest", "bun"), ("*[._]test.*", "*[._]spec.*", "*__tests__/*")),
}


class CheckStep(NamedTuple):
    """One program that a check runs. `make lint && make test` has two."""

    name: str  # It is the same for the same step, and for no other.
    # The call as the check has it, then what that launches: `uv run pytest`, then `pytest`.
    forms: tuple[Call, ...]


class CommandResult(NamedTuple):
    command: str
    output: str
    exit_code: int | None
    failed: bool | None  # None if the client does not say.


@lru_cache(maxsize=64)
def steps_of(check: str, root: str) -> tuple[CheckStep, ...]:
    calls = _calls(check, root)
    steps = []
    for call in calls:
        if call.parent is None and call.program not in _NOT_CHECKS:
            forms = [call]
            while len(launched := [each for each in calls if each.parent is forms[-1] and each.program]) == 1:
                forms += launched
            steps.append(CheckStep(" ".join([call.cwd, call.program, *call.arguments]), tuple(forms)))
    return tuple(steps)


def outcomes(checks: Sequence[str], result: CommandResult, root: str, folder: str) -> dict[str, Outcome]:
    """Return the outcome of each step of the checks that a command ran in full, by the step's name."""
    steps = [step for check in checks for step in steps_of(check, root)]
    calls = _calls(result.command, folder) if steps else []
    found: dict[str, Outcome] = {}
    for call in calls:
        # Some clients report the folder that the command ended in, from which its `cd` leads nowhere.
        cwd = call.cwd if os.path.isdir(call.cwd) else folder
        for step in steps:
            if any(form.cwd == cwd and _covers(call, form) for form in step.forms):
                found[step.name] = _outcome(call, result)
    return found


def _calls(command: str, folder: str) -> list[Call]:
    try:
        calls = calls_in(command[:_MAX_COMMAND_CHARS], folder)
    except Refused:
        return []
    return [call for call in calls if call.certainty >= Certainty.LIKELY]


def _covers(call: Call, wanted: Call) -> bool:
    if call.program != wanted.program:
        return False
    given, needed = _essential(call), _essential(wanted)
    added = [word for word in given if word not in needed]
    return given == needed or (given == sorted(needed + added) and _hold_every_test(added, wanted))


def _hold_every_test(folders: list[str], check: Call) -> bool:
    """Return True if naming these folders leaves out no test, as `pytest tests` mostly does not."""
    patterns = _TEST_FILES.get(check.program)
    if not patterns or not all(os.path.isdir(os.path.join(check.cwd, folder)) for folder in folders):
        return False
    try:
        tests = Git(Path(check.cwd)).paths(
            "ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns
        )
    except GitFailed:
        return False
    named = [Path(check.cwd, folder) for folder in folders]
    return bool(tests) and all(any(map(Path(check.cwd, test).is_relative_to, named)) for test in tests)


def _essential(call: Call) -> list[str]:
    """Return the arguments that decide what a call checks."""
    kept = []
    words = list(call.arguments)
    while words:
        word = words.pop(0)
        takes_workers = word == "-n" and call.program == "pytest"
        if (word in _HARMLESS_WITH_VALUE or takes_workers) and words and not words[0].startswith("-"):
            words.pop(0)
        elif not re.fullmatch(_HARMLESS_OPTION, word):
            kept.append(word.removeprefix("./").rstrip("/") or ".")
    if call.program in ("npm", "pnpm", "yarn") and kept[:1] == ["run"]:
        del kept[0]
    return sorted(kept)


def _outcome(call: Call, result: CommandResult) -> Outcome:
    has_own_code = result.failed is not None and _decides_exit_code(call, result.command)
    if has_own_code and not result.failed:
        return "passed"
    end = re.sub(r"\x1b\[[0-9;]*m", "", result.output[-_OUTPUT_END_CHARS:])
    if re.search(_SAYS_FAILED, end):
        return "failed"
    if has_own_code:
        # In `pytest && git commit`, it may be the commit that failed.
        is_last = _is_in(call, pipelines_in(result.command)[-1][0].text)
        return "passed" if not is_last and re.search(_SAYS_PASSED, end) else "failed"
    if re.search(_SAYS_PASSED, end):
        return "passed"
    if error_lines(result.command, result.output, failed=False):
        return "failed"
    return "unreported" if result.failed is None else "hidden"


def _decides_exit_code(call: Call, command: str) -> bool:
    """Return True if the command cannot succeed unless this call does, as in `pytest && git push`."""
    shells = [each for each in call.lineage() if each is not call and each.program in SHELLS]
    scripts = [command, *(shell.arguments[-1] for shell in shells if shell.arguments)]
    for script in scripts:
        simple = [each for pipeline in pipelines_in(script) for each in pipeline]
        start = next((number for number, each in enumerate(simple) if _is_in(call, each.text)), len(simple))
        joins = {script[one.end : following.start].strip() for one, following in pairwise(simple[start:])}
        keeping_failure = {"&&", "|"} if "pipefail" in script else {"&&"}
        if not joins <= keeping_failure or script.rstrip().endswith("&"):
            return False
    return True


def _is_in(call: Call, text: str) -> bool:
    """Return True if a simple command's text holds this call, or one that starts it."""
    return any(
        all(word in text for word in (each.executable, *each.arguments[:1])) for each in call.lineage()
    )
