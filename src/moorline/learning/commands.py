"""The commands that test, lint and build a repository, from its manifests, Makefile and CI."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from moorline.code.index import CodeView
from moorline.learning.candidates import LessonCandidate
from moorline.learning.command_sources import (
    BUILD,
    FORMAT,
    LINT,
    TEST,
    TYPES,
    ProjectCommand,
    ci_commands,
    declared_commands,
)

_PURPOSES = {
    TEST: "Run the tests",
    LINT: "Lint",
    TYPES: "Check types",
    FORMAT: "Check the formatting",
    BUILD: "Build",
}
# Every project of its kind has these, so they make a check but are not worth a memory.
_STOCK_TESTS = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "gradlew": "./gradlew check",
    "mvnw": "./mvnw test",
    "pom.xml": "mvn test",
    "Package.swift": "swift test",
    "mix.exs": "mix test",
    ".rspec": "bundle exec rspec",
    "bin/rails": "bin/rails test",
}
_MAX_QUOTED_CHARS = 200
# A check must end by itself, and leave the files as they are.
_UNFIT_AS_CHECK = re.compile(r"--(?:fix|write|watch)\b|\s-w\b")
# These lines of CI take one part of the project. Other lines take the rest.
_FOR_ONE_PART = re.compile(r"\bgo (?:test|vet) .*?\./\w|\bcargo .* (?:-p|--package|--test|--doc|--example)\b")


class FoundCommands(NamedTuple):
    lessons: list[LessonCandidate]
    checks: list[str]  # A value for the setting `run.checks`.


def find_commands(view: CodeView) -> FoundCommands:
    """Choose one command for each purpose."""
    declared, in_ci = list(declared_commands(view)), list(ci_commands(view.source))
    chosen = [command for purpose in _PURPOSES if (command := _best(purpose, declared, in_ci))]
    checks = [
        command.line
        for command in chosen
        if command.purpose in (TEST, LINT, TYPES)
        and not _UNFIT_AS_CHECK.search(f"{command.line} {command.runs}")
        # A linter that CI does not run may well fail on the code as it is.
        and (command.purpose == TEST or not in_ci or _is_run_by(command, in_ci))
    ]
    if not any(command.purpose == TEST for command in chosen):
        checks[:0] = [line for file, line in _STOCK_TESTS.items() if view.exists(file)][:1]
    return FoundCommands(list(_lessons(chosen)), checks)


def _best(purpose: str, declared: list[ProjectCommand], in_ci: list[ProjectCommand]) -> ProjectCommand | None:
    """Prefer a declared command that CI runs too, then any declared one, then what CI runs most often."""
    named = [command for command in declared if command.purpose == purpose]
    if named:
        return next((command for command in named if _is_run_by(command, in_ci)), named[0])
    found = [each for each in in_ci if each.purpose == purpose and not _FOR_ONE_PART.search(each.line)]
    lines = [command.line for command in found]
    return min(found, key=lambda command: (-lines.count(command.line), len(command.line)), default=None)


def _is_run_by(command: ProjectCommand, in_ci: list[ProjectCommand]) -> bool:
    wanted = set(command.line.split()) - {"run"}
    return any(wanted <= set(step.line.split()) for step in in_ci)


def _lessons(commands: list[ProjectCommand]) -> Iterator[LessonCandidate]:
    for command in commands:
        if _is_stock(command):
            continue
        title = f"{_PURPOSES[command.purpose]} with `{command.line}`"
        anchors = [command.anchor]
        table = command.anchor.removeprefix("pyproject.toml::")
        if table != command.anchor:
            # The command holds while the tool is set up. An anchor would withhold it for any changed option.
            text, anchors = f"{title}. `{table}` is defined in `{command.path}`.", []
        elif command.is_from_ci:
            # An anchor would cover all the steps of the job. As a mention, only the command is watched.
            text, anchors = f"{title} as in `{command.path}`.", []
        elif command.path == "tox.ini" and " -e " in command.line:
            # Its mention follows the environment, even into `pyproject.toml`. A line's anchor would not.
            text, anchors = f"{title}.", []
        elif command.runs and len(command.runs) <= _MAX_QUOTED_CHARS and "`" not in command.runs:
            text = f"{title}. It runs:\n\n```sh\n{command.runs}\n```"
        else:
            text = f"{title}."
        yield LessonCandidate(
            key=f"command:{command.line}",
            kind="command",
            source=command.path,
            score=0.95,
            type="procedure",
            title=title,
            text=text,
            anchors=anchors,
        )


def _is_stock(command: ProjectCommand) -> bool:
    """Return True for a tool's own command with no option that changes what it does, such as `cargo build -v`."""
    words = [word for word in command.line.split() if word not in ("-v", "--verbose", "./...", ".")]
    return re.fullmatch(r"(?:cargo|go|swift|dotnet|mvn) (?:test|build)", shlex.join(words)) is not None
