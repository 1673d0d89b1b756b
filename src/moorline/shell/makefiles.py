"""Reads enough of a Makefile to list the recipe lines that a call of `make` would run."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from moorline.shell.commands import UNKNOWN, Call, Script, locate, read_options
from moorline.shell.script_files import read_script_file

_NAMES = ("GNUmakefile", "makefile", "Makefile")
_ASSIGNMENT = re.compile(r"(?:export\s+|override\s+)*([\w.-]+)\s*(\+|\?|!|:{0,3})=\s*(.*)")
_RULE = re.compile(r"([^:=#]+?)\s*::?([^;=#]*)(?:;(.*)|#.*)?")
_REFERENCE = re.compile(r"\$(?:\(([^()]*)\)|\{([^{}]*)\}|([^({]))")
_DOLLAR = "\ue008"  # Holds the place of `$$` while references are expanded.
_MAX_DEPTH = 10
_MAX_LINE_CHARS = 20_000
_MAX_FILES = 50


class _MakeRule(NamedTuple):
    targets: str
    prerequisites: str
    recipe: list[str]


def make_scripts(call: Call) -> list[Script]:
    """Return the recipe lines of the targets that a call names, and of their prerequisites."""
    options = read_options(call.arguments, "-C -f -I -o -W --directory --file --makefile")
    if options.has(
        "-n", "-q", "-t", "-h", "-v", "--dry-run", "--just-print", "--question", "--help", "--version"
    ):
        return []
    folder = call.cwd
    for named in options.values("-C", "--directory"):
        folder = locate(named, folder)
    files = [locate(name, folder) for name in options.values("-f", "--file", "--makefile") or _NAMES]
    file = next((file for file in files if os.path.isfile(file)), None)
    if file is None:
        return []
    overrides = dict(word.split("=", 1) for word in options.operands if "=" in word)
    makefile = _Makefile(folder, dict(call.variables), overrides)
    makefile.read(file)
    # `-j 4` leaves its number among the operands.
    goals = [word for word in options.operands if "=" not in word and not word.isdecimal()]
    caller = call._replace(cwd=folder, indirect=True, script_file=file)
    return [Script(line, caller) for line in makefile.recipe_lines(goals)]


class _Makefile:
    """Conditionals are not evaluated: every rule counts, and the last assignment wins."""

    def __init__(self, folder: str, environment: dict[str, str], overrides: dict[str, str]) -> None:
        self._folder = folder
        self._variables = {**environment, "MAKE": "make", "CURDIR": folder, "RM": "rm -f"}
        self._overrides = overrides
        self._rules: list[_MakeRule] = []
        self._files: set[str] = set()

    def read(self, file: str) -> None:
        if file in self._files or len(self._files) >= _MAX_FILES:
            return
        self._files.add(file)
        text = re.sub(r"\\\n[ \t]*", " ", read_script_file(file))
        text = re.sub(r"(?ms)^define\s.*?(?:^endef|\Z)", "", text)
        for line in text.split("\n"):
            if line.startswith("\t"):
                if self._rules:
                    self._rules[-1].recipe.append(line)
            elif len(line) <= _MAX_LINE_CHARS:
                self._read_statement(line.strip())

    def _read_statement(self, line: str) -> None:
        assignment = _ASSIGNMENT.fullmatch(line)
        if assignment:
            name, operator, rest = assignment.groups()
            value = rest.partition("#")[0].strip()
            if operator == "+":
                value = f"{self._variables.get(name, '')} {value}"
            if operator != "?" or name not in self._variables:
                self._variables[name] = UNKNOWN if operator == "!" else value
        elif line.startswith(("include ", "-include ")):
            for name in self._expand(line, {}).split()[1:]:
                self.read(locate(name, self._folder))
        elif ":" in line and (rule := _RULE.fullmatch(line)):
            targets, prerequisites, inline_recipe = rule.groups()
            recipe = [inline_recipe] if inline_recipe else []
            self._rules.append(_MakeRule(self._expand(targets, {}), self._expand(prerequisites, {}), recipe))

    def recipe_lines(self, goals: list[str]) -> Iterator[str]:
        phony = {name for rule, _ in self._rules_for(".PHONY") for name in rule.prerequisites.split()}
        goals = goals or self._default_goal()
        pending, seen = list(goals), set(goals)
        for target in pending:
            for rule, stem in self._rules_for(target):
                prerequisites = rule.prerequisites.replace("%", stem).replace("|", " ").split()
                automatic = {
                    "@": target,
                    "*": stem,
                    "<": "".join(prerequisites[:1]),
                    "^": " ".join(prerequisites),
                }
                for line in rule.recipe:
                    yield self._expand(line, automatic).lstrip("\t @+-")
                for name in prerequisites:
                    # A file that exists is usually up to date, as `.venv` is before `make test`.
                    is_built = name not in phony and os.path.exists(locate(name, self._folder))
                    if name not in seen and not is_built and len(name) < 200:
                        seen.add(name)
                        pending.append(name)

    def _default_goal(self) -> list[str]:
        targets = (name for rule in self._rules for name in rule.targets.split())
        first = next((name for name in targets if not name.startswith(".") and "%" not in name), "")
        return self._expand(self._variables.get(".DEFAULT_GOAL", first), {}).split()

    def _rules_for(self, target: str) -> list[tuple[_MakeRule, str]]:
        """Return the rules that name a target, or else the pattern rules, each with the text that `%` stands for."""
        named = [(rule, "") for rule in self._rules if target in rule.targets.split()]
        if named or target.startswith("."):
            return named
        matching = []
        for rule in self._rules:
            prefix, percent, suffix = rule.targets.partition("%")
            if percent and target.startswith(prefix) and target.endswith(suffix):
                matching.append((rule, target[len(prefix) : len(target) - len(suffix)]))
        return matching[:1]

    def _expand(self, text: str, automatic: dict[str, str]) -> str:
        """Fill in variables, innermost first. A function call or an undefined variable is unknown text."""
        values = {**self._variables, **self._overrides, **automatic, "$": _DOLLAR}
        for _ in range(_MAX_DEPTH):
            if "$" not in text or len(text) > _MAX_LINE_CHARS:
                break
            text = _REFERENCE.sub(lambda found: values.get(found[1] or found[2] or found[3], UNKNOWN), text)
        return text.replace("$", UNKNOWN).replace(_DOLLAR, "$")
