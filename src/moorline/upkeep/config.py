"""Reading and changing settings."""

from collections.abc import Callable, Sequence
from typing import Any

from moorline.base.errors import Broken, Refused, one_of
from moorline.base.files import read_text, write_atomically
from moorline.base.redaction import redact_all
from moorline.core.core import Core
from moorline.core.settings import Setting, parse_settings
from moorline.core.settings_schema import SETTINGS_VERSION, key_for

SCOPES = ("project", "user")


class Config:
    def __init__(self, core: Core) -> None:
        self._core = core

    def get(self, name: str) -> Setting:
        return self._shown(self._core.settings.lookup(name.strip().lower()))

    def list(self) -> Sequence[Setting]:
        return [self._shown(setting) for setting in self._core.settings.all()]

    def _shown(self, setting: Setting) -> Setting:
        # A user's own settings may hold secrets.
        return setting if self._core.actor.is_person else setting._replace(value=redact_all(setting.value))

    def set(self, name: str, value: Any, scope: str = "project") -> Setting:
        """Change a setting, or remove it if `value` is None. Return the value now in force."""
        self._core.actor.require_person("change settings")
        settings, name, scope = self._core.settings, name.strip().lower(), one_of(scope, SCOPES, "scope")
        key = key_for(name)
        if scope == "project" and redact_all(value) != value:
            raise Refused("That value holds a secret, and the project's settings are committed. Use --user.")
        # A value that a person typed is trusted, unless other untrusted content was there already.
        keeps_trust = key.needs_trust and scope == "project" and settings.is_trusted()
        settings.write({name: value}, scope)
        if keeps_trust:
            settings.record_trust()
        self._core.audit.record("config", name, scope)
        return settings.lookup(name)

    def edit(self, editor: Callable[[str], str], scope: str = "project") -> None:
        """Pass the file's text through `editor`. A result that cannot be read is kept aside, not saved."""
        self._core.actor.require_person("change settings")
        scope = one_of(scope, SCOPES, "scope")
        path = self._core.settings.path(scope)
        old_text = read_text(path) or f"version = {SETTINGS_VERSION}\n"
        text = editor(old_text)
        try:
            after = parse_settings(text.encode(), path.name)
        except Broken as problem:
            aside = self._core.workspace.state_dir / "config.rejected.toml"
            write_atomically(aside, text)
            raise Broken(f"{problem} Nothing changed; your text is in {aside}.") from None
        if scope == "project":
            self._core.settings.record_maximum_trust(_changed(old_text, after))
        write_atomically(path.resolve(), text)
        self._core.audit.record("config", "edit", scope)


def _changed(old_text: str, after: dict[str, Any]) -> dict[str, Any]:
    try:
        before = parse_settings(old_text.encode(), "")
    except Broken:
        before = {}
    return {name: value for name, value in after.items() if before.get(name) != value}
