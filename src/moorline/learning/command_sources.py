"""Reads the commands that a repository declares in its manifests and Makefile, and those that its CI runs."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from moorline.base.errors import Refused
from moorline.base.toml import parse_toml
from moorline.code.index import CodeView
from moorline.code.sources import Source
from moorline.code.values import with_plain_line_ends
from moorline.mentions.commands import defines_targets
from moorline.shell.script_files import as_table

TEST, LINT, TYPES, FORMAT, BUILD = "test", "lint", "types", "format", "build"
# The names that scripts, targets and environments have for each purpose, the most usual first.
_NAMES = {
    TEST: ("test", "tests", "test:unit", "unit", "check"),
    LINT: ("lint", "style", "clippy", "vet"),
    TYPES: ("typecheck", "type-check", "check-types", "check:types", "typing", "types", "mypy"),
    FORMAT: ("format:check", "fmt:check", "format-check", "fmt-check", "check-format"),
    BUILD: ("build",),
}
_LAUNCHER = r"(?:\w+=\S+ )*(?:(?:uv|poetry|pdm|hatch|pipenv) run (?:\S+ )*?|npx |bundle exec |python3? -m )?"
_RUNNER = r"(?:make|just|task|rake|composer|npm|pnpm|yarn|bun|deno task)(?: run)? "
_TOX = r"(?:tox|nox)(?: run)? -[es] "
# How a line of CI starts, for each purpose. The first that matches decides.
_CI_STARTS = {
    FORMAT: r"(?:cargo fmt|ruff format|black|prettier|dotnet format)\b.*--(?:check|verify)|\./gradlew spotlessCheck",
    TYPES: r"(?:mypy|pyright|tsc\b.*--noEmit|(?:vendor/bin/)?phpstan)\b",
    LINT: r"(?:cargo clippy|go vet|golangci-lint run|ruff check|flake8|pylint|eslint|rubocop|pre-commit run)\b",
    TEST: r"(?:pytest|unittest|jest|vitest run|rspec|(?:vendor/bin/)?phpunit|ctest|cargo nextest run)\b"
    r"|(?:bin/)?rails test\b"
    r"|(?:cargo|go|swift|dotnet|mix|deno) test\b|(?:\./mvnw|mvn|\./gradlew|gradle) .*\b(?:test|check|verify)\b",
    BUILD: r"(?:cargo|go|swift|dotnet) build\b|cmake --build|(?:\./gradlew|gradle) build\b",
}
_CI_FILE = re.compile(
    r"\.github/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml|\.circleci/config\.yml|\.travis\.yml"
)
_NOT_A_CHECK = re.compile(r"(?i)release|publish|deploy|nightly|docs|bench|fuzz|codeql")
_SCRIPT_KEYS = ("run", "script", "command")
# A line with these depends on the machine that CI runs on, or is part of a longer command.
_NOT_PORTABLE = re.compile(r"[$`|<>\\;&]|%\w+%")
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_PYTHON_LAUNCHERS = {"uv.lock": "uv run ", "poetry.lock": "poetry run ", "pdm.lock": "pdm run "}
_MAX_CI_BYTES = 300_000


class ProjectCommand(NamedTuple):
    purpose: str
    line: str  # What to type, at the repository's root.
    path: str
    anchor: str
    runs: str = ""  # Its definition, if it has one.
    is_from_ci: bool = False


def declared_commands(view: CodeView) -> Iterator[ProjectCommand]:
    """Yield the commands of the root's task runners and manifests, the more specific ones first."""
    source = view.source
    for path in ("GNUmakefile", "Makefile", "makefile", "justfile", "Justfile"):
        yield from _recipes(path, _text(source, path))
    yield from _tasks(view)
    yield from _scripts(source, "package.json")
    yield from _scripts(source, "composer.json")
    yield from _python_commands(source)
    for purpose, name in _usual_names():
        for path in (f"scripts/{name}", f"script/{name}", f"scripts/{name}.sh"):
            if _text(source, path).startswith("#!") and name != "check":
                yield ProjectCommand(purpose, path, path, path)


def _usual_names() -> Iterator[tuple[str, str]]:
    return ((purpose, name) for purpose, names in _NAMES.items() for name in names)


def _text(source: Source, path: str) -> str:
    # Listing the folder tells `Makefile` from `makefile` where the disk ignores case.
    folder, _, name = path.rpartition("/")
    data = source.read(path) if name in source.entries(folder) else None
    return with_plain_line_ends(data or b"").decode(errors="replace")


def _line_range(path: str, text: str, found: re.Match[str]) -> str:
    first = text.count("\n", 0, found.start()) + 1
    last = first + found[0].rstrip("\n").count("\n")
    return f"{path}:{first}-{last}"


def _recipes(path: str, text: str) -> Iterator[ProjectCommand]:
    program = "just" if path.lower() == "justfile" else "make"
    for purpose, name in _usual_names():
        found = re.search(rf"(?m)^{re.escape(name)} *:(?!=)[^=\n]*(?:\n|\Z)((?:[ \t]+\S.*\n?)*)", text)
        if not found or (name == "check" and "test" not in found[0]):
            continue
        recipe = "\n".join(line.strip().lstrip("@") for line in found[1].splitlines())
        runs = "" if "$" in recipe else recipe  # Without its variables' values, it explains nothing.
        yield ProjectCommand(purpose, f"{program} {name}", path, _line_range(path, text, found), runs)


def _tasks(view: CodeView) -> Iterator[ProjectCommand]:
    for path in sorted(name for name in view.source.entries("") if defines_targets("task", name)):
        keys = {symbol.name for symbol in view.symbols(path)}
        for purpose, name in _usual_names():
            if f"tasks.{name}" in keys and name != "check":
                yield ProjectCommand(purpose, f"task {name}", path, f"{path}::tasks.{name}")


def _scripts(source: Source, path: str) -> Iterator[ProjectCommand]:
    manifest: dict[str, Any] = {}
    with suppress(ValueError, RecursionError):
        manifest = as_table(json.loads(_text(source, path)))
    scripts = as_table(manifest.get("scripts"))
    named = str(manifest.get("packageManager", "")).partition("@")[0]
    locked = (program for file, program in _LOCK_FILES.items() if file in source.entries(""))
    manager = named if named in ("npm", *_LOCK_FILES.values()) else next(locked, "npm")
    program = "composer" if path == "composer.json" else manager
    for purpose, name in _usual_names():
        body = scripts.get(name)
        body = " && ".join(map(str, body)) if isinstance(body, list) else body
        if not isinstance(body, str) or "no test specified" in body or name == "check":
            continue
        line = "npm test" if (program, name) == ("npm", "test") else f"{program} run {name}"
        yield ProjectCommand(purpose, line, path, f"{path}::scripts.{name}", body.strip())


def _python_commands(source: Source) -> Iterator[ProjectCommand]:
    path = "pyproject.toml"
    launcher = next((start for file, start in _PYTHON_LAUNCHERS.items() if file in source.entries("")), "")
    tools: dict[str, Any] = {}
    with suppress(Refused):
        tools = as_table(parse_toml(source.read(path) or b"", path).get("tool"))
    if "pytest" in tools:
        yield ProjectCommand(TEST, f"{launcher}pytest", path, f"{path}::tool.pytest")
    for file in ("pytest.ini", "tox.ini", "setup.cfg"):
        text = _text(source, file)
        found = re.search(r"(?m)^\[(?:tool:)?pytest\]", text)
        if found:
            yield ProjectCommand(TEST, f"{launcher}pytest", file, _line_range(file, text, found))
    environments, ini = as_table(as_table(tools.get("tox")).get("env")), _text(source, "tox.ini")
    for purpose, name in _usual_names():
        line = f"{launcher}tox run -e {name}"
        found = re.search(rf"(?m)^\[testenv:{re.escape(name)}\]", ini)
        if name in environments:
            yield ProjectCommand(purpose, line, path, f"{path}::tool.tox.env.{name}")
        elif found:
            yield ProjectCommand(purpose, line, "tox.ini", _line_range("tox.ini", ini, found))
    if "ruff" in tools:
        yield ProjectCommand(LINT, f"{launcher}ruff check", path, f"{path}::tool.ruff")


def ci_commands(source: Source) -> Iterator[ProjectCommand]:
    """Yield the lines of CI that test, lint or build, and that would work on a developer's machine too."""
    for path in source.files():
        if not _CI_FILE.fullmatch(path) or _NOT_A_CHECK.search(path):
            continue
        text = _text(source, path)
        try:
            document = yaml.compose(text, yaml.SafeLoader) if len(text) <= _MAX_CI_BYTES else None
        except (yaml.YAMLError, RecursionError):
            continue
        numbers = {line.strip().removeprefix("- "): number for number, line in enumerate(text.split("\n"), 1)}
        for script in _scripts_in(document, set(), is_script=False):
            lines = [line.strip() for line in script.value.replace("\\\n", "\\").splitlines()]
            if any(re.match(r"(?:cd|pushd|export|source) ", line) for line in lines):
                continue
            for line in lines:
                purpose = _purpose_of(line)
                number = numbers.get(line, script.start_mark.line + 1)
                if purpose:
                    yield ProjectCommand(purpose, line, path, f"{path}:{number}-{number}", is_from_ci=True)


def _scripts_in(node: yaml.Node | None, seen: set[int], *, is_script: bool) -> Iterator[yaml.ScalarNode]:
    """Yield the scripts under a node. `seen` keeps aliases from being followed twice."""
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.ScalarNode) and is_script:
        yield node
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _scripts_in(item, seen, is_script=is_script)
    elif isinstance(node, yaml.MappingNode) and not _runs_elsewhere(node):
        for key, value in node.value:
            yield from _scripts_in(value, seen, is_script=key.value in _SCRIPT_KEYS)


def _runs_elsewhere(node: yaml.MappingNode) -> bool:
    """Return True for a step, job or workflow that does not run at the repository's root."""
    return any(
        key.value in ("working-directory", "working_directory")
        or (
            key.value in ("defaults", "run")
            and isinstance(value, yaml.MappingNode)
            and _runs_elsewhere(value)
        )
        for key, value in node.value
    )


def _purpose_of(line: str) -> str:
    if _NOT_PORTABLE.search(line) or len(line) > 200:
        return ""
    for purpose, name in _usual_names():
        if re.fullmatch(rf"{_LAUNCHER}(?:{_RUNNER}|{_TOX}){re.escape(name)}", line):
            return purpose
    starts = _CI_STARTS.items()
    return next((purpose for purpose, start in starts if re.match(rf"{_LAUNCHER}(?:{start})", line)), "")
