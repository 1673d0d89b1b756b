"""Finds edits that change how the checks run: to their settings, their scripts and their hooks."""

import json
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from moorline.base.errors import Broken, Refused
from moorline.base.findings import Finding
from moorline.base.toml import parse_toml
from moorline.code.language import is_code, language_name
from moorline.code.sources import Source
from moorline.code.testcases import PARSED, cases_in, is_named_as_test
from moorline.shell import Call, calls_in, is_known, read_options, readings

RULE = "check-settings"
_WHOLE_FILES = re.compile(
    r"""(?ix)(?:^|/)(?:
        \.?pytest\.(?:ini|toml) | tox\.(?:ini|toml) | noxfile\.py | \.coveragerc | \.?mypy\.ini | \.?ruff\.toml
        | \.flake8 | \.?pylintrc | pyrightconfig\.json | (?:site|user)customize\.py | [^/]*\.pth
        | (?:jest|vitest|playwright|cypress|karma|ava|eslint)\.(?:config|conf|workspace|setup)\.[^/]+
        | setupTests\.\w+ | \.(?:mocha|nyc|c8|eslint|npm)rc[^/]* | \.eslintignore | biome\.jsonc? | bunfig\.toml
        | \.golangci\.\w+ | \.?clippy\.toml | \.cargo/config(?:\.toml)? | nextest\.toml
        | junit-platform\.properties | testng\.xml | \.mvn/[^/]+\.config | phpunit\.xml[^/]* | \.rspec
        | \.pre-commit-config\.yaml | \.husky/.+ | \.githooks/.+ | \.worktreeinclude
        | \.github/(?:workflows|hooks)/.+ | \.gitlab-ci\.yml
        | \.(?:claude|gemini)/settings[^/]*\.json | \.codex/(?:config\.toml|hooks\.json) | \.cursor/hooks\.json
        | \.opencode/plugins?/.+ | opencode\.jsonc? | \.mcp\.json | \.importlinter
    )$ | ^(?:src/|lib/)?(?:pytest|unittest)(?:/__init__)?\.py$  # It would be imported in the runner's place."""
)
_PYTHON_TOOLS = ("pytest", "coverage", "tox", "mypy", "ruff", "pyright", "pylint", "flake8", "poe")
_TOML_KEYS = {
    "pyproject.toml": [
        *(f"tool.{tool}" for tool in _PYTHON_TOOLS),
        *("tool.importlinter", "tool.hatch.envs", "tool.pdm.scripts", "project.entry-points.pytest11"),
    ],
    "Cargo.toml": [
        *("test", "lib.test", "lib.doctest", "lib.harness", "package.autotests", "profile.test", "lints"),
        *("workspace.default-members", "workspace.exclude"),
    ],
}
_PACKAGE_KEYS = ("jest", "mocha", "ava", "vitest", "nyc", "c8", "eslintConfig")
# In these files, these lines decide which tests run and whether a failure counts.
_LINES = {
    r"conftest\.py": r"(?m)pytest_(?!addoption)\w+|collect_ignore|autouse|\.skip|xfail|exit\(|sys\.modules"
    r"|^(?:[\w.]+\.\w+(?= *=)|setattr\()",
    r"pom\.xml": r"(?i)skip|exclude|<include|testFailureIgnore|testSourceDirectory|<groups",
    r".*\.gradle(?:\.kts)?": r"(?i)enabled|exclude|ignoreFailures|onlyIf|includeTests|includeTags|useJUnit",
    r"vite\.config\.\w+": r"\btest\b|include|exclude|passWithNoTests|setupFiles",
    r"tsconfig[^/]*\.json": r"strict|noImplicit|noCheck|\"exclude\"|\"include\"",
}
_TASK_FILES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
}
_PACKAGE_RUNNERS = ("npm", "pnpm", "yarn", "bun")
_INTERPRETER = re.compile(r"(?:python[\d.]*|py|(?:ba|z|da)?sh|node|deno|bun|tsx|ruby|perl|php|pwsh)")
# These run or read the file that is their first operand. `include` is make's.
_INCLUDERS = ("source", ".", "include")
# The shell reader needs an absolute folder. This one stands for the top of the commit, and is never opened.
_ROOT = os.path.abspath("/moorline-checkout")
_PROGRAM_VARIABLE = re.compile(r"\$[({]?(PYTHON|MAKE|SHELL)\b[)}]?")
_PROGRAMS = {"PYTHON": "python", "MAKE": "make", "SHELL": "sh"}
_READ_AS_ARGUMENTS = re.compile(r"(?:\$\((?:cat |<) *|`cat +|[ ]@)([\w./-]+)")
_SETTINGS_FILE = re.compile(r"(?<!pyproject)(?<!Cargo)(?<!setup)\.(?:cfg|conf|ini|toml|env)$")
_TOOLS_FOLDER = re.compile(r"(?:^|/)\.?(?:scripts?|ci|tools|bin|hack)$")
_FILE_OPTIONS = ("-c", "--config", "--config-file", "--rcfile")


def edited_settings(
    before: Source, after: Source, paths: Sequence[str], commands: Sequence[str]
) -> list[Finding]:
    """Report each of `paths` whose edit affects how `commands` check the code."""
    used = _CheckInputs(before, commands)
    findings = []
    for path in paths:
        old, new = before.read(path), after.read(path)
        if _WHOLE_FILES.search(path):
            what = ["this file, which sets up checks or hooks"]
        elif path in used.files and not _is_extended_test(path, old, new):
            what = ["this file, which a check or setup command runs or reads"]
        else:
            was, now = _settings(path, old, used.scripts), _settings(path, new, used.scripts)
            what = [f"`{name}`" for name in sorted({*was, *now}) if was.get(name) != now.get(name)]
        if what:
            findings.append(Finding(RULE, path, 1, f"changed {', '.join(what[:5])}"))
    return findings


def _is_extended_test(path: str, old: bytes | None, new: bytes | None) -> bool:
    """Return True for a test file that only gained lines. It may do so even if a check runs it as a script."""
    if not old or not new or language_name(path) not in PARSED or not is_named_as_test(path):
        return False
    lines = iter(new.splitlines())
    has_tests = any(case.assertions for case in cases_in(path, old).values())
    return has_tests and all(line in lines for line in old.splitlines())


def _settings(path: str, data: bytes | None, scripts: set[str]) -> dict[str, Any]:
    """Extract the settings that affect the checks from a file that also holds other things."""
    name = posixpath.basename(path)
    text = (data or b"").decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    if name in _TOML_KEYS:
        try:
            document = parse_toml(data or b"", path)
        except Broken:
            return {"its syntax": "broken"}
        values = {key: _lookup(document, key) for key in _TOML_KEYS[name]}
        return {key: value for key, value in values.items() if value is not None}
    if name == "package.json":
        package = _package(data)
        checking = {
            f"scripts.{script}": body
            for script, body in _scripts(package).items()
            if {script, script.removeprefix("pre"), script.removeprefix("post")} & {"test", *scripts}
        }
        return checking | {key: package[key] for key in _PACKAGE_KEYS if key in package}
    if name == "setup.cfg":
        sections = re.findall(r"(?ms)^\[([^\]\n]+)\](.*?)(?=^\[|\Z)", text)
        return {title: body.split() for title, body in sections if any(t in title for t in _PYTHON_TOOLS)}
    pattern = next((lines for names, lines in _LINES.items() if re.fullmatch(names, name)), None)
    if pattern is None:
        return {}
    if name == "conftest.py":
        # A hook's whole body counts, and so does that of a fixture which every test gets.
        blocks = re.findall(r"(?m)^(?:@.*\n(?:[ \t)].*\n)*)*[^\s#].*(?:\n(?:[ \t)].*|$))*", text)
        return {
            found[0]: [b.split() for b in blocks if found[0] in b] for found in re.finditer(pattern, text)
        }
    return {line.strip()[:80]: line.split() for line in text.splitlines() if re.search(pattern, line)}


def _lookup(document: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _package(data: bytes | None) -> dict[str, Any]:
    try:
        package = json.loads(data or b"{}")
    except ValueError:
        return {}
    return package if isinstance(package, dict) else {}


def _scripts(package: dict[str, Any]) -> dict[str, Any]:
    scripts = package.get("scripts")
    return scripts if isinstance(scripts, dict) else {}


class _CheckInputs:
    """Collects the files and package scripts that commands run, following scripts and task files.

    A file that a command only checks, as in `ruff check app.py`, is not one of them: the agent may
    change it.
    """

    def __init__(self, source: Source, commands: Sequence[str]) -> None:
        self._source = source
        self.files: set[str] = set()
        self.scripts: set[str] = set()
        for command in commands:
            for reading in readings(command):
                self._follow(reading, "")

    def _follow(self, script: str, folder: str) -> None:
        """Follow a shell script that starts in `folder`."""
        self.files.update(_joined(folder, name) for name in _READ_AS_ARGUMENTS.findall(script))
        for call in _calls(script, folder):
            # Scripts often begin with a `cd` to a computed folder, which is usually where they were started.
            inside = is_known(call.cwd) and Path(call.cwd).is_relative_to(_ROOT)
            self._command(call, Path(call.cwd).relative_to(_ROOT).as_posix() if inside else folder)

    def _command(self, call: Call, folder: str) -> None:
        name, program, arguments = call.program, call.executable, list(call.arguments)
        options = dict(pairwise(arguments))
        options |= dict(argument.split("=", 1) for argument in arguments if "=" in argument)
        operands = [argument for argument in arguments if not argument.startswith("-")]
        if "/" in program or "." in program:
            self._file(program, folder)
        # cmd.exe tries these endings, and looks in the folder before PATH.
        for ending in (".bat", ".cmd"):
            self._file(program + ending, folder)
        if name in _TASK_FILES:
            folder = posixpath.join(folder, options.get("-C", ""))
            for file in [options["-f"]] if "-f" in options else _TASK_FILES[name]:
                self._file(file, folder)
        elif name in _INCLUDERS and operands:
            self._file(operands[0], folder)
        elif name == "go" and len(operands) > 1 and operands[0] == "run":
            self._file(operands[1], folder)
        elif name in _PACKAGE_RUNNERS:
            self._package_scripts(operands, folder)
        elif _INTERPRETER.fullmatch(name):
            self._interpreted(name.endswith("sh"), arguments, folder)
        else:
            for file in (options[option] for option in _FILE_OPTIONS if option in options):
                if not is_code(file) or "config" in file:
                    self._file(file, folder)

    def _interpreted(self, is_shell: bool, arguments: list[str], folder: str) -> None:
        # The arguments after the script belong to the script, not to the interpreter.
        own = read_options(arguments, "-c -o" if is_shell else "-c -m -W -X", mixed=False)
        operands = own.operands
        modules = own.values("-m")
        if modules:
            module = modules[0].replace(".", "/")
            # A file of this name in the folder would stand in for an installed module.
            for file in (f"{module}.py", f"{module}/__main__.py"):
                self._file(file, folder)
            package = _joined(folder, f"{module}/__init__.py")
            if self._source.read(package) is None:
                self.files.add(package)
        elif operands and not own.has("-c", "--check", "-n" if is_shell else "-e"):
            self._file(next((word for word in operands if word != "run" and word[:1] != "-"), ""), folder)

    def _package_scripts(self, names: list[str], folder: str) -> None:
        bodies = _scripts(_package(self._source.read(_joined(folder, "package.json"))))
        for script in (set(names) & set(bodies)) - self.scripts:
            self.scripts.add(script)
            for stage in ("pre", "", "post"):
                self._follow(str(bodies.get(stage + script, "")), folder)

    def _file(self, name: str, folder: str) -> None:
        path = _joined(folder, name)
        if path in self.files:
            return
        self.files.add(path)
        script = (self._source.read(path) or b"").decode(errors="replace")
        if "\0" in script:
            return  # It is a compiled program.
        if language_name(path) == "shell" or (script.startswith("#!") and not is_code(path)):
            self._follow(script, folder)
        elif path.endswith((".bat", ".cmd")):
            self._follow("\n".join(_lines(script.replace("\\", "/"))), folder)
        elif not is_code(path):
            # In a task file such as a Makefile, each line is a command of its own.
            for line in _lines(script):
                self._follow(line, folder)
        # A script also depends on the settings that it names, and on its neighbours in a folder of tools.
        home, suffix = posixpath.dirname(path), posixpath.splitext(path)[1]
        words = set(re.findall(r"[\w./-]+", script))
        named = {
            _joined(start, word) for word in words for start in (folder, home) if _SETTINGS_FILE.search(word)
        }
        if _TOOLS_FOLDER.search(home):
            named |= {_joined(home, posixpath.basename(word) + end) for word in words for end in ("", suffix)}
        for other in named:
            if self._source.read(other) is not None:
                self._file(other, "")


def _joined(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name.replace("\\", "/")))


def _lines(script: str) -> list[str]:
    """Split a task file into commands, without the prefixes that silence a command or mark a list item."""
    return [line.strip().lstrip("@-") for line in re.sub(r"\\\r?\n", " ", script).splitlines()]


def _calls(script: str, folder: str) -> Iterator[Call]:
    script = _PROGRAM_VARIABLE.sub(lambda match: _PROGRAMS[match[1]], script)
    cwd = os.path.normpath(os.path.join(_ROOT, folder))
    try:
        yield from calls_in(script, cwd, _ROOT)
    except Refused:
        # The script is too large to read as a whole, as a generated one may be.
        for line in _lines(script):
            with suppress(Refused):
                yield from calls_in(line, cwd, _ROOT)
