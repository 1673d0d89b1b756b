"""Settings in layers: defaults, then the user's file, the project's file and `MOORLINE_*` variables."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from moorline.base import caller
from moorline.base.errors import Broken, NotAllowed, Refused
from moorline.base.files import decode, digest, read_bytes, write_atomically
from moorline.base.toml import parse_toml, require_size
from moorline.core.settings_schema import KEYS, SETTINGS_VERSION, TRUST_LEVELS, checked, key_for
from moorline.core.workspace import CONFIG_FILE, TEAM_FOLDER, Workspace
from moorline.storage import tables

MAX_SETTINGS_BYTES = 256_000
# An untracked file of trust levels that a person set in this clone. No checkout can go above them.
_CLONE = "clone"
_CODE_FOLDERS = ("plugins", "workflows")


class Setting(NamedTuple):
    name: str
    value: Any
    source: str  # default, user, project, clone, or the variable's name


class Settings:
    """Files are read at each use, so that a long-lived process sees an edit at once."""

    def __init__(self, workspace: Workspace, project_file: bytes | None = None) -> None:
        """Pass the content of another commit's settings as `project_file` to use it in place of the file."""
        self._workspace = workspace
        self._project_file = project_file
        self._parsed: dict[str, tuple[bytes, dict[str, Any]]] = {}

    def path(self, scope: str) -> Path:
        if scope == "user":
            return self._workspace.home / "config.toml"
        if scope == _CLONE:
            return self._workspace.state_dir / "trust.toml"
        return self._workspace.root / CONFIG_FILE

    def get(self, name: str) -> Any:
        """Return the value in force. One that would execute is refused until the project is trusted."""
        setting = self.lookup(name)
        if setting.source == "project" and key_for(name).needs_trust:
            self.require_trust(name)
        return setting.value

    def lookup(self, name: str) -> Setting:
        """Return the value and where it came from, for display. Project trust is not checked."""
        setting = self._configured(name)
        maximum = self.maximum_trust(name)
        if maximum and TRUST_LEVELS.index(maximum) < TRUST_LEVELS.index(setting.value):
            return Setting(name, maximum, _CLONE)
        return setting

    def maximum_trust(self, name: str) -> str | None:
        """Return the level that a person last gave `agents.NAME.trust` in any worktree of this clone."""
        return self._layer(_CLONE).get(name) if _is_trust_level(name) else None

    def record_maximum_trust(self, changes: dict[str, Any]) -> None:
        """Make the trust levels among `changes` the highest that any worktree, branch or run can give.

        The project's file differs between checkouts, so a level that is lowered only there would come back
        with `git stash`. The caller checks that the actor may.
        """
        levels = {name: value for name, value in changes.items() if _is_trust_level(name) and value}
        for name, value in levels.items():
            level = checked(name, value)
            maximum = None if level == TRUST_LEVELS[-1] else level
            if maximum != self.maximum_trust(name):
                self.write({name: maximum}, _CLONE)

    def _configured(self, name: str) -> Setting:
        key = key_for(name)
        variable = "MOORLINE_" + name.upper().replace(".", "_").replace("-", "_")
        # An agent sets its own environment, so no variable may raise its trust or drop a guard.
        if variable in caller.environ() and not name.startswith(("agents.", "guards.", "version")):
            return Setting(name, checked(name, caller.environ()[variable]), variable)
        for scope in ("project", "user"):
            if name in (layer := self._layer(scope)):
                return Setting(name, layer[name], scope)
        return Setting(name, key.default, "default")

    def all(self) -> list[Setting]:
        names = {*(name for name in KEYS if "*" not in name), *self._layer("user"), *self._layer("project")}
        return [self.lookup(name) for name in sorted(names)]

    def agents(self) -> list[str]:
        """Return the agents that any settings file names."""
        names = [*self._layer("user"), *self._layer("project"), *self._layer(_CLONE)]
        return sorted({name.split(".")[1] for name in names if name.startswith("agents.")})

    def edited(self, changes: dict[str, Any], scope: str = "project") -> str:
        """Return the text of a scope's file with `changes` made and its comments kept. None removes a key."""
        import tomlkit

        path = self.path(scope)
        data = read_bytes(path, MAX_SETTINGS_BYTES)
        parse_toml(data or b"", path, MAX_SETTINGS_BYTES)
        text = None if data is None else decode(data, path)
        document = tomlkit.parse(f"version = {SETTINGS_VERSION}\n" if text is None else text)
        for name, value in changes.items():
            *sections, last = name.split(".")
            table: Any = document
            for depth, part in enumerate(sections, 1):
                table = table.setdefault(
                    _as_spelled(table, part), tomlkit.table(is_super_table=depth < len(sections))
                )
                if not isinstance(table, dict):
                    raise Broken(f"{path}: {part} must be a table, such as [{part}]. Fix that line.")
            last = _as_spelled(table, last)
            if value is None:
                table.pop(last, None)
            elif table.get(last) != (value := checked(name, value)):
                table[last] = value
        written = tomlkit.dumps(document)
        return written.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in (text or "") else written

    def write(self, changes: dict[str, Any], scope: str = "project") -> None:
        """Save `changes` in a scope's file. The caller checks that the actor may."""
        text = self.edited(changes, scope)
        require_size(text.encode(), self.path(scope), MAX_SETTINGS_BYTES)
        if scope == "project":
            self.record_maximum_trust(changes)
        write_atomically(self.path(scope).resolve(), text)

    def executable_content(self) -> dict[str, Any]:
        """Return the repository's settings that execute or send something, and a hash of each code file."""
        content = {name: value for name, value in self._layer("project").items() if key_for(name).needs_trust}
        root = self._workspace.root
        for folder in _CODE_FOLDERS:
            for path in sorted((root / TEAM_FOLDER / folder).rglob("*")):
                if path.is_file() and "__pycache__" not in path.parts:
                    content[path.relative_to(root).as_posix()] = digest(path.read_bytes())
        return content

    def is_trusted(self) -> bool:
        if not (content := self.executable_content()):
            return True
        state = self._workspace.database(tables.TRUSTED_CONTENT)
        return bool(state.value("SELECT 1 FROM trusted_content WHERE digest = ?", [_digest(content)]))

    def require_trust(self, what: str) -> None:
        if not self.is_trusted():
            raise NotAllowed(
                f"{what} comes from this repository and is new or changed. "
                "A person must read it and run `moorline trust project`."
            )

    def record_trust(self) -> None:
        """Trust the executable content as it is now. The caller checks that the actor is a person."""
        state = self._workspace.database(tables.TRUSTED_CONTENT)
        state.require_durable()
        state.execute(
            "INSERT OR IGNORE INTO trusted_content VALUES (?)", [_digest(self.executable_content())]
        )

    def _layer(self, scope: str) -> dict[str, Any]:
        given = self._project_file if scope == "project" else None
        data = read_bytes(self.path(scope), MAX_SETTINGS_BYTES) if given is None else given
        if not data:
            return {}
        if scope not in self._parsed or self._parsed[scope][0] != data:
            name = CONFIG_FILE if scope == "project" else self.path(scope)
            values = parse_settings(data, name)
            self._parsed[scope] = (data, values)
        return self._parsed[scope][1]


def parse_settings(data: bytes, name: object) -> dict[str, Any]:
    """Return the checked values of a settings file, by dotted name."""
    given = dict(_flatten(parse_toml(data, name, MAX_SETTINGS_BYTES)))
    try:
        checked("version", given.get("version", SETTINGS_VERSION))  # First, as it explains unknown keys.
        return {key: checked(key, value) for key, value in given.items()}
    except Refused as refusal:
        raise Broken(f"{name}: {refusal}") from None


def _is_trust_level(name: str) -> bool:
    return name.startswith("agents.") and name.endswith(".trust")


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name.lower()}.")
        else:
            yield prefix + name.lower(), value


def _as_spelled(table: Any, name: str) -> str:
    return next((key for key in table if key.lower() == name), name)


def _digest(content: dict[str, Any]) -> str:
    return digest(json.dumps(content, sort_keys=True))
