"""Updating Moorline from where it was installed, never from a guessed package name."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from packaging.version import Version

from moorline.base import clock
from moorline.base.errors import Broken, NotAllowed, NotFound, Refused, one_of
from moorline.base.files import digest, read_text, write_atomically
from moorline.base.redaction import redact
from moorline.core.actors import agent_name
from moorline.upkeep import installation
from moorline.upkeep.installation import Release
from moorline.upkeep.parts import Parts

CHANNELS = ("stable", "preview")
_FORMAT = 1
_CHECK_EVERY = 86400


class _Choices(NamedTuple):
    version: int = _FORMAT
    enabled: bool = False
    agents: Sequence[str] = ()
    channel: str = "stable"
    latest: str = ""
    checked: str = ""
    source: str = ""  # A hash of the one that was checked, whose address may hold a password.


class UpdateStatus(NamedTuple):
    installed: str
    source: str
    installer: str
    channel: str
    enabled: bool
    agents: Sequence[str]  # Those that may apply an update.
    latest: str
    checked: str
    available: bool


class Applied(NamedTuple):
    ok: bool
    version: str  # What is installed now.
    detail: str


class Updates:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._file = parts.workspace.home / "update.json"
        self._notice = parts.workspace.home / "update-notice"

    def status(self) -> UpdateStatus:
        """As of the last check. It does not go online."""
        choices, current = self._read(), installation.installed()
        available = _is_newer(choices.latest, current.version)
        kept = (choices.channel, choices.enabled, choices.agents, choices.latest, choices.checked)
        return UpdateStatus(
            current.version, redact(self._configured()), installation.installer(), *kept, available
        )

    def enable(self, agents: Sequence[str] = (), *, on: bool = True) -> UpdateStatus:
        """Check daily, and let these agents apply updates."""
        self._parts.actor.require_person("turn updates on or off")
        self._save(self._read()._replace(enabled=on, agents=sorted(map(agent_name, agents))))
        self._parts.audit.record("update", "enable" if on else "disable", " ".join(agents))
        return self.status()

    def channel(self, name: str) -> UpdateStatus:
        self._parts.actor.require_person("choose the update channel")
        self._save(self._read()._replace(channel=one_of(name, CHANNELS, "channel"), latest="", checked=""))
        self._parts.audit.record("update", "channel", name)
        return self.status()

    def check(self) -> UpdateStatus:
        if not self._read().enabled:
            self._parts.actor.require_person("check for updates while they are off")
        self._look(*self._source())
        return self.status()

    def due_check(self) -> Callable[[], None] | None:
        """The daily check, if it is on and due, as a job for another thread. Neither this nor it ever fails."""

        def check() -> None:
            with suppress(Refused, OSError):
                self._save(choices._replace(checked=clock.now()))  # Offline, it is not tried all day.
                self._look(*source)

        with suppress(Refused, OSError):
            # The source may have changed since the last check, or the update been installed by hand.
            self._give_notice(choices := self._read())
            if choices.enabled and choices.checked < clock.now(-_CHECK_EVERY):
                source = self._source()
                return check
        return None

    def apply(self, version: str | None = None, announce: Callable[[str], None] = lambda _: None) -> Applied:
        """Install the channel's latest release, or `version`. One that fails its self-test is rolled back."""
        actor, choices = self._parts.actor, self._read()
        if not actor.is_person and (version or not choices.enabled or actor.agent not in choices.agents):
            raise NotAllowed(
                f"Agent {actor.agent} may not apply this update. "
                f"A person can allow the latest: moorline update enable --agents {actor.agent}"
            )
        url, is_index = self._source()
        current = installation.installed()
        offered = self._look(url, is_index)
        target = _choose(offered, version, self._read(url).latest, current.version)
        if target is None:
            return Applied(True, current.version, f"Moorline {current.version} is up to date.")
        # Both commands are worked out, and the log is opened, before this package's files are replaced.
        forward = installation.install_command(target)
        if sys.platform == "win32":
            # An installer would stop halfway, and so would the rollback.
            raise Refused(
                "Windows cannot replace a running program. Close your agents, then run: "
                + redact(subprocess.list2cmdline(forward))
            )
        back = installation.install_command(current._replace(url=current.url or url))
        self._parts.audit.record("update", target.version, f"started from {current.version}")
        announce(f"Installing {target.version} with {installation.installer()}. This can take a minute.")
        result = _replace(forward, target.version, back, current.version)
        self._parts.audit.record("update", target.version, result.detail)
        if result.ok:
            self._notice.unlink(missing_ok=True)
        return result

    def _configured(self) -> str:
        return str(self._parts.settings.lookup("update.index").value or installation.installed().url)

    def _source(self) -> tuple[str, bool]:
        index = self._parts.settings.get("update.index")
        if not (url := index or installation.installed().url):
            raise Refused(
                "This Moorline was not installed from a git URL. Reinstall it from one, or set update.index."
            )
        return url, bool(index)

    def _look(self, url: str, is_index: bool) -> list[Release]:
        offered = installation.releases(url, is_index=is_index)
        choices = self._read(url)
        suited = [
            r.version for r in offered if choices.channel == "preview" or not Version(r.version).is_prerelease
        ]
        self._save(choices._replace(latest=suited[-1] if suited else "", checked=clock.now()))
        return offered

    def _read(self, url: str = "") -> _Choices:
        """What another source offered is forgotten. Another thread passes `url`, since it cannot read settings."""
        source = digest(url or self._configured())
        try:
            choices = _Choices(**json.loads(read_text(self._file) or "{}"))
        except (ValueError, TypeError):
            choices = None
        if choices is None or choices.version != _FORMAT:
            raise Broken(
                f"{self._file} is damaged or from a newer Moorline. Delete it, and enable updates again."
            )
        if choices.source == source:
            return choices
        return choices._replace(source=source, latest="", checked="")

    def _save(self, choices: _Choices) -> None:
        write_atomically(self._file, json.dumps(choices._asdict(), indent=2))
        self._give_notice(choices)

    def _give_notice(self, choices: _Choices) -> None:
        if choices.enabled and _is_newer(choices.latest, current := installation.installed().version):
            line = f"Moorline {choices.latest} is out (this is {current}). `moorline update apply` installs it.\n"
            write_atomically(self._notice, line)
        else:
            self._notice.unlink(missing_ok=True)


def _choose(offered: list[Release], version: str | None, latest: str, current: str) -> Release | None:
    wanted = (version or latest).strip().lower().removeprefix("v")
    if wanted == current or not (version or _is_newer(wanted, current)):
        return None
    if target := next((release for release in offered if release.version == wanted), None):
        return target
    known = ", ".join(release.version for release in offered[-5:]) or "none"
    raise NotFound(f"There is no version {wanted}. The latest are: {known}.")


def _replace(forward: list[str], version: str, back: list[str], current: str) -> Applied:
    try:
        installation.install(forward, version)
    except Refused as failure:
        try:
            installation.install(back, current)
        except Refused as second:
            cure = f"Reinstall it by hand: {redact(' '.join(back))}"
            return Applied(
                False, "", f"The update failed ({failure}), and so did the rollback ({second}). {cure}"
            )
        return Applied(False, current, f"Rolled back to {current}: version {version} failed. {failure}")
    return Applied(True, version, f"Updated from {current} to {version}. Restart running agents to use it.")


def _is_newer(version: str, current: str) -> bool:
    return bool(version) and Version(version) > Version(current)
