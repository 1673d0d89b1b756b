"""Reading and changing settings."""

from collections.abc import Callable, Sequence
from typing import Any

from moorline.base.errors import Broken, Refused, one_of
from moorline.base.files import read_text, write_atomically
from moorline.base.redaction import redact_all
from moorline.core.settings import Setting, parse_settings
from moorline.core.settings_schema import SETTINGS_VERSION, key_for
from moorline.upkeep.parts import Parts

SCOPES = ("project", "user")


class Config:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def get(self, name: str) -> Setting:
        return self._shown(self._parts.settings.lookup(name.strip().lower()))

    def list(self) -> Sequence[Setting]:
        return [self._shown(setting) for setting in self._parts.settings.all()]

    def _shown(self, setting: Setting) -> Setting:
        # A user's own settings are where secrets are told to go.
        return setting if self._parts.actor.is_person else setting._replace(value=redact_all(setting.value))

    def set(self, name: str, value: Any, scope: str = "project") -> Setting:
        """None removes the key. Returns the value now in force, which a variable may override."""
        self._parts.actor.require_person("change settings")
        settings, name, scope = self._parts.settings, name.strip().lower(), one_of(scope, SCOPES, "scope")
        key = key_for(name)
        if scope == "project" and redact_all(value) != value:
            raise Refused("That value holds a secret, and the project's settings are committed. Use --user.")
        # What a person types needs no second look, unless something unread was waiting already.
        keeps_trust = key.needs_trust and scope == "project" and settings.is_trusted()
        settings.write({name: value}, scope)
        if keeps_trust:
            settings.record_trust()
        self._parts.audit.record("config", name, scope)
        return settings.lookup(name)

    def edit(self, editor: Callable[[str], str], scope: str = "project") -> None:
        """Pass the file's text through `editor`. A result that cannot be read is kept aside, not saved."""
        self._parts.actor.require_person("change settings")
        path = self._parts.settings.path(one_of(scope, SCOPES, "scope"))
        text = editor(read_text(path) or f"version = {SETTINGS_VERSION}\n")
        try:
            parse_settings(text.encode(), path.name)
        except Broken as problem:
            write_atomically(aside := self._parts.workspace.state_dir / "config.rejected.toml", text)
            raise Broken(f"{problem} Nothing changed; your text is in {aside}.") from None
        write_atomically(path.resolve(), text)
        self._parts.audit.record("config", "edit", scope)
