"""Puts the commit check into the settings of hook managers, which rewrite git's own hook whenever they like."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from moorline.agents import entries, managed_files
from moorline.agents.client import ConfigEntry
from moorline.agents.events import table
from moorline.agents.managed_files import ManagedFile
from moorline.base import jsonc
from moorline.base.errors import Broken
from moorline.code.sources import Source

CHECK = "moorline check --staged --warn-stale"
# These settings are committed, and a teammate may not have Moorline.
_ONE_LINE_CHECK = f"if command -v moorline >/dev/null; then {CHECK} || exit; fi"
_LEFTHOOK_KEYS = ("pre-commit", "commands", "moorline")
_LEFTHOOK_FILES = [
    f"{stem}.{extension}"
    for extension in ("yml", "yaml", "json", "jsonc", "toml")
    for stem in ("lefthook", ".lefthook", ".config/lefthook")
]


class HookManager(NamedTuple):
    name: str
    settings: str  # The path of its settings file.
    file: ManagedFile | None  # None if only a person can edit those settings.

    def runs_settings(self, hook: str) -> bool:
        """Return True if the text of git's hook shows that it runs what the settings say today."""
        # This manager copies its command into the hook, so a change waits for its next install.
        if self.name == "simple-git-hooks":
            return "moorline check" in hook
        return self.name in hook


class _CommandSetting(NamedTuple):
    """A JSON object in which a manager keeps one shell command for each hook."""

    manager: str
    path: str
    keys: tuple[str, ...] = ()


_COMMAND_SETTINGS = (
    _CommandSetting("simple-git-hooks", ".simple-git-hooks.json"),
    _CommandSetting("simple-git-hooks", "simple-git-hooks.json"),
    _CommandSetting("simple-git-hooks", "package.json", ("simple-git-hooks",)),
    _CommandSetting("husky", ".huskyrc.json", ("hooks",)),
    _CommandSetting("husky", "package.json", ("husky", "hooks")),
    _CommandSetting("yorkie", "package.json", ("gitHooks",)),
)
# These are programs, or are signed by each developer.
_SETTINGS_FOR_PEOPLE = {
    **{
        f"{dot}simple-git-hooks.{kind}": "simple-git-hooks"
        for dot in (".", "")
        for kind in ("js", "cjs", "mjs")
    },
    ".overcommit.yml": "overcommit",
    "captainhook.json": "captainhook",
    "grumphp.yml": "grumphp",
}


def hook_managers(source: Source) -> Iterator[HookManager]:
    """Yield the managers that have settings in this repository. For husky, see `hook_folders.py`."""
    lefthook = next((path for path in _LEFTHOOK_FILES if source.read(path) is not None), None)
    if lefthook:
        yield HookManager("lefthook", lefthook, _lefthook_file(lefthook))
    for setting in _COMMAND_SETTINGS:
        if _holds_hooks(setting, _text(source, setting.path)):
            yield HookManager(setting.manager, setting.path, _command_file(setting))
    for path, name in _SETTINGS_FOR_PEOPLE.items():
        if source.read(path) is not None:
            yield HookManager(name, path, None)


def _text(source: Source, path: str) -> str:
    return (source.read(path) or b"").decode("utf-8-sig", errors="replace")


def _holds_hooks(setting: _CommandSetting, text: str) -> bool:
    try:
        return bool(table(entries.load(setting.path, text), *setting.keys))
    except Broken:
        return False  # The manager cannot read it either.


def _command_file(setting: _CommandSetting) -> ManagedFile:
    """Return a file whose pre-commit command runs the check first."""
    keys = (*setting.keys, "pre-commit")

    def command(text: str) -> str:
        return str(table(entries.load(setting.path, text), *setting.keys).get("pre-commit") or "")

    def wire(text: str) -> str:
        if "moorline check" in command(text):
            return text
        return jsonc.put(text, keys, "; ".join(filter(None, [_ONE_LINE_CHECK, command(text)])))

    def unwire(text: str) -> str:
        if _ONE_LINE_CHECK not in command(text):
            return text
        rest = command(text).replace(f"{_ONE_LINE_CHECK}; ", "").removesuffix(_ONE_LINE_CHECK)
        return jsonc.put(text, keys, rest) if rest else jsonc.remove(text, keys)

    return ManagedFile(setting.path, wire, unwire, lambda text: _ONE_LINE_CHECK in text)


def _lefthook_file(path: str) -> ManagedFile:
    if path.endswith((".yml", ".yaml")):
        file = ManagedFile(path, _add_to_yaml, _remove_from_yaml, lambda text: _ONE_LINE_CHECK in text)
    else:
        [file] = managed_files.shared([ConfigEntry(path, _LEFTHOOK_KEYS, {"run": _ONE_LINE_CHECK})])
    # A check that people added themselves is theirs.
    return file._replace(
        wire=lambda text: text if re.search(r"(?m)^[^#\n]*moorline check", text) else file.wire(text),
        unwire=lambda text: file.unwire(text) if _ONE_LINE_CHECK in text else text,
    )


class _YamlEntryLines(NamedTuple):
    """The lines of a YAML key and its value."""

    start: int
    stop: int
    indent: int


def _add_to_yaml(text: str) -> str:
    """Add Moorline's command as lines of text, so that comments and layout stay."""
    end = jsonc.line_end(text)
    lines = (text if text.endswith("\n") or not text else text + end).splitlines(keepends=True)
    found = _lines_of_keys(lines)
    step = next((_indent(line) for line in lines if _is_content(line) and _indent(line)), 2)
    position, indent = len(lines), 0
    if found:
        parent = found[-1]
        children = [line for line in lines[parent.start + 1 : parent.stop] if _is_content(line)]
        position, indent = parent.stop, _indent(children[0]) if children else parent.indent + step
    added = [*(f"{key}:" for key in _LEFTHOOK_KEYS[len(found) :]), f"run: {_ONE_LINE_CHECK}"]
    lines[position:position] = [
        f"{' ' * (indent + step * depth)}{line}{end}" for depth, line in enumerate(added)
    ]
    result = "".join(lines)
    _require_only_check_added(text, result)
    return result


def _remove_from_yaml(text: str) -> str:
    """Remove Moorline's command, and the keys above it that then hold nothing."""
    lines = text.splitlines(keepends=True)
    for depth in range(len(_LEFTHOOK_KEYS), 0, -1):
        found = _lines_of_keys(lines)
        if len(found) != depth or (depth < len(_LEFTHOOK_KEYS) and found[-1].stop > found[-1].start + 1):
            break
        del lines[found[-1].start : found[-1].stop]
    return "".join(lines)


def _lines_of_keys(lines: list[str]) -> list[_YamlEntryLines]:
    """Follow `pre-commit`, `commands` and `moorline` as far as the file has them."""
    found: list[_YamlEntryLines] = []
    numbers = [number for number, line in enumerate(lines) if _is_content(line)]
    for key in _LEFTHOOK_KEYS:
        indent = _indent(lines[numbers[0]]) if numbers else 0
        opening = re.compile(rf" {{{indent}}}([\"']?){key}\1:\s*(?:#.*)?\s*")
        start = next((number for number in numbers if opening.fullmatch(lines[number])), None)
        if start is None:
            break
        later = [number for number in numbers if number > start]
        sibling = next((number for number in later if _indent(lines[number]) <= indent), len(lines))
        numbers = [number for number in later if number < sibling]
        found.append(_YamlEntryLines(start, max([start, *numbers]) + 1, indent))
    return found


def _is_content(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith(("#", "---"))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _require_only_check_added(before: str, after: str) -> None:
    """Refuse an edit that changed anything else, as it would in a file with `{}` or aliases there."""
    import yaml

    try:
        old: Any = yaml.safe_load(before) or {}
        hook = table(old, "pre-commit")
        commands = {**table(hook, "commands"), "moorline": {"run": _ONE_LINE_CHECK}}
        is_right = yaml.safe_load(after) == {**table(old), "pre-commit": {**hook, "commands": commands}}
    except yaml.YAMLError:
        is_right = False
    if not is_right:
        raise Broken(f"its YAML cannot be edited safely. Add a pre-commit command that runs `{CHECK}`.")
