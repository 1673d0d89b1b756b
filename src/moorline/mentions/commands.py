"""Recognises the commands that run a project's own targets and scripts, and finds their definitions."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

_TARGET = r"\w[\w:.-]{0,60}(?<![:.])"
# Without backticks, the runners that are also English words count only after a word such as "run".
IN_PROSE = (
    rf"\b(?:(?:npm|yarn|pnpm|bun|composer|pdm) run|deno task|tox(?: run)? -e|nox -s|rake) {_TARGET}"
    rf"|\b(?:yarn|pnpm|bun|composer) (?=[\w-]+:\w){_TARGET}"
    r"|\b(?:npm|yarn|pnpm) (?:test|start|build|dev|lint)\b(?![:-])"
    rf"|(?:(?<=\b[Rr]un )|(?<=\b[Uu]se )|(?<=\bwith )|(?<=\bvia )|(?<=\bruns )|(?<=\brunning ))(?:make|just) {_TARGET}"
    rf"|(?:(?<=\b[Rr]un )|(?<=\brunning ))(?:yarn|pnpm|bun|composer|task|poe) {_TARGET}"
)
_NODE_RUNNERS = ("npm", "yarn", "pnpm", "bun")
_WRAPPERS = r"(?:(?:\w+=\S*|sudo|time|uvx|(?:uv|poetry|pipenv|pipx) run|bundle exec|python3? -m) +)*"
_FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--cwd", "--dir")
_WORKSPACE_OPTIONS = ("-w", "--workspace", "--filter", "-F", "workspace")
# `yarn add` and `bun test` run no script, whatever package.json holds.
_BUILT_IN = (
    "install",
    "i",
    "add",
    "remove",
    "exec",
    "dlx",
    "x",
    "publish",
    "pack",
    "link",
    "update",
    "version",
)
_MAX_NESTED_TARGETS = 20


class Invocation(NamedTuple):
    runner: str  # A key of `RUNNERS`.
    target: str
    folder: str = ""  # Where the command says that it runs.


def invocations_in(command: str) -> list[Invocation]:
    """Return the targets, scripts and environments that a command line runs."""
    found = []
    folder = ""
    for simple in re.split(r"&&|\|\||[;|]", command):
        program, *words = re.sub(f"^{_WRAPPERS}", "", simple.strip(" (")).split() or [""]
        if program == "cd" and words:
            folder = posixpath.join(folder, words[0])
            continue
        for option in _FOLDER_OPTIONS:
            folder = posixpath.join(folder, _take(words, option)).rstrip("/")
        for option in _WORKSPACE_OPTIONS if program in _NODE_RUNNERS else ():
            _take(words, option)
        runner = "npm" if program in _NODE_RUNNERS else program
        targets = _targets(program, words) if runner in RUNNERS else []
        found += [Invocation(runner, target, folder) for target in targets if re.fullmatch(_TARGET, target)]
    return found


def _take(words: list[str], option: str) -> str:
    """Remove an option with its value from `words`, and return the value."""
    if option not in words[:-1]:
        return ""
    position = words.index(option)
    value = words[position + 1]
    del words[position : position + 2]
    return value


def _targets(program: str, words: list[str]) -> list[str]:
    if program in ("tox", "nox"):
        return _take(words, "-e" if program == "tox" else "-s").split(",")
    operands = [word for word in words if not word.startswith("-") and "=" not in word and not word.isdigit()]
    if program == "make":
        return [] if "-f" in words else operands
    if operands[:1] in (["run"], ["run-script"], ["task"]) and program not in ("just", "task", "rake"):
        return operands[1:2]
    first = operands[0] if operands else ""
    if program == "npm":
        return [first] if first in ("test", "start") else []
    is_built_in = first in _BUILT_IN or (program == "bun" and first in ("test", "build"))
    if program in ("deno", "pdm") or (is_built_in and program in (*_NODE_RUNNERS, "composer")):
        return []
    return [first]


def recipe_in(runner: str, path: str, text: str, target: str) -> str | None:
    """Return what a target runs, with the targets that it names in turn. Return None if the file lacks it."""
    recipes = _recipes(runner, posixpath.basename(path), text)
    if target not in recipes:
        return None
    reached = [target, *(name for name in (f"pre{target}", f"post{target}") if name in recipes)]
    for name in reached:
        named = (word for word in re.findall(r"[\w:./-]+", recipes[name]) if word in recipes)
        reached += [word for word in dict.fromkeys(named) if word not in reached]
        del reached[_MAX_NESTED_TARGETS:]
    return "\n".join(recipes[name] for name in reached)


def defines_targets(runner: str, path: str) -> bool:
    """Return True if the runner reads its targets from a file of this name."""
    return re.fullmatch(RUNNERS[runner].files, posixpath.basename(path)) is not None


def is_of_another_package(path: str, own: str) -> bool:
    """Return True if a file of targets is the namesake of `own` in another folder, and not one that it includes."""
    return path != own and posixpath.basename(path) == posixpath.basename(own)


@lru_cache(maxsize=64)
def _recipes(runner: str, file_name: str, text: str) -> dict[str, str]:
    try:
        return RUNNERS[runner].read(file_name, text)
    except (ValueError, RecursionError):
        # A file that is being edited, or has comments, still shows its keys.
        return dict(re.findall(r'(?m)^\s*"?([\w:.-]+)"?\s*[:=](.*)', text))


def _table(data: Any, *keys: str) -> dict[str, str]:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return {name: str(value) for name, value in data.items()} if isinstance(data, dict) else {}


def _blocks(heading: str, text: str) -> dict[str, str]:
    """Map the names in each line that matches `heading` to the text up to the next such line."""
    headings = list(re.finditer(heading, text, re.MULTILINE))
    ends = [*(following.start() for following in headings[1:]), len(text)]
    blocks: dict[str, str] = {}
    for found, end in zip(headings, ends, strict=False):
        for name in found[1].split():
            blocks[name] = blocks.get(name, "") + text[found.end() : end]
    return blocks


def _make(_: str, text: str) -> dict[str, str]:
    text = re.sub(r"(?m)#.*", "", text).replace("\\\n", " ")
    variables = dict(re.findall(r"(?m)^(\w+)[ \t]*[:?+]?=(.*)", text))
    recipes = _blocks(r"^(?![\t ])([^:=\n]{1,300})::?(?!:?=)", text)
    return {
        name: re.sub(r"\$[({](\w+)[)}]", lambda used: variables.get(used[1], used[0]), recipe)
        for name, recipe in recipes.items()
    }


def _just(_: str, text: str) -> dict[str, str]:
    return _blocks(r"^(?:alias |@)?([\w-]+)(?:[^:\n]*:(?!=)|(?<!^set)(?= :=))", text)


def _tox(file_name: str, text: str) -> dict[str, str]:
    if file_name.endswith(".toml"):
        data = tomllib.loads(text)
        settings = data if file_name == "tox.toml" else data.get("tool", {}).get("tox", {})
        text = settings.get("legacy_tox_ini", "")
        if not text:
            listed = dict.fromkeys(
                map(str, settings.get("env_list", ())), str(settings.get("env_run_base", ""))
            )
            return listed | _table(settings, "env")
    sections = _blocks(r"^\[([^\]\s]+)\]", text)
    listed_text = " ".join(re.findall(r"env_?list\s*=(.*(?:\n[ \t]+.*)*)", text))
    recipes = dict.fromkeys(re.findall(r"[\w.-]+", listed_text), sections.get("testenv", ""))
    for section, body in sections.items():
        if section.startswith("testenv:"):
            recipes |= dict.fromkeys(re.findall(r"[\w.-]+", section.removeprefix("testenv:")), body)
    return recipes


def _nox(_: str, text: str) -> dict[str, str]:
    return _blocks(r"^def (\w+)", text) | _blocks(r"session\(.*\bname=[\"']([\w.-]+)", text)


class Runner(NamedTuple):
    files: str  # Matches the names of the files that define its targets.
    read: Callable[[str, str], dict[str, str]]  # Maps a file's name and text to the recipe of each target.


RUNNERS = {
    "npm": Runner(r"package\.json", lambda _, text: _table(json.loads(text), "scripts")),
    "make": Runner(r"(?:GNUm|[Mm])akefile(?:\.\w+)?|.*\.(?:mk|make)", _make),
    "just": Runner(r"\.?[Jj]ustfile|.*\.just", _just),
    "task": Runner(
        r"[Tt]askfile.*\.ya?ml", lambda _, text: _blocks(r"^  ['\"]?([\w:.-]+)['\"]?:(?=\s)", text)
    ),
    "tox": Runner(r"tox\.ini|tox\.toml|setup\.cfg|pyproject\.toml", _tox),
    "nox": Runner(r"noxfile\.py", _nox),
    "rake": Runner(r"Rakefile|.*\.rake", lambda _, text: _blocks(r"^[ \t]*task[ (]+[:'\"]?(\w+)", text)),
    "composer": Runner(r"composer\.json", lambda _, text: _table(json.loads(text), "scripts")),
    "deno": Runner(r"deno\.jsonc?", lambda _, text: _table(json.loads(text), "tasks")),
    "poe": Runner(r"pyproject\.toml", lambda _, text: _table(tomllib.loads(text), "tool", "poe", "tasks")),
    "pdm": Runner(r"pyproject\.toml", lambda _, text: _table(tomllib.loads(text), "tool", "pdm", "scripts")),
}
