"""Updating Moorline from where it was installed, never from a guessed package name."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from moorline.base import clock
from moorline.base.errors import Broken, NotAllowed, NotFound, Refused
from moorline.base.files import digest, read_text, write_atomically
from moorline.base.redaction import redact
from moorline.core.actors import agent_name
from moorline.core.core import Core
from moorline.upkeep import installation
from moorline.upkeep.installation import Release

CHANNELS = ("stable", "preview")
_FORMAT = 1
_CHECK_INTERVAL_SECONDS = 86400


class _UpdateState(NamedTuple):
    version: int = _FORMAT
    enabled: bool = False
    agents: Sequence[str] = ()
    channel: str = "stable"  # One of CHANNELS, or a pinned version.
    latest: str = ""
    checked: str = ""
    source: str = ""  # A hash of the source that was checked, since its address may hold a password.

    @property
    def is_pinned(self) -> bool:
        return self.channel not in CHANNELS

    def follows(self, version: str) -> bool:
        if self.is_pinned:
            return Version(version) == Version(self.channel)
        return self.channel == "preview" or not Version(version).is_prerelease

    def offers_update_to(self, installed: str) -> bool:
        """Return True if this is an update. A pinned version is one even if it is older than the installed one."""
        if not self.latest:
            return False
        latest, current = Version(self.latest), Version(installed)
        return latest != current if self.is_pinned else latest > current


class UpdateStatus(NamedTuple):
    installed: str
    source: str
    installer: str
    channel: str
    enabled: bool
    agents: Sequence[str]  # The agents that may apply an update.
    latest: str
    checked: str
    available: bool


class Applied(NamedTuple):
    ok: bool
    version: str  # The version that is installed now.
    detail: str


class Updates:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._file = core.workspace.home / "update.json"
        self._notice = core.workspace.home / "update-notice"

    def status(self) -> UpdateStatus:
        """Return the status as of the last check, without going online."""
        state, current = self._read(), installation.installed()
        return UpdateStatus(
            installed=current.version,
            source=redact(self._configured()),
            installer=installation.installer(),
            channel=state.channel,
            enabled=state.enabled,
            agents=state.agents,
            latest=state.latest,
            checked=state.checked,
            available=state.offers_update_to(current.version),
        )

    def enable(self, agents: Sequence[str] = (), *, on: bool = True) -> UpdateStatus:
        """Check daily, and let these agents apply updates."""
        self._core.actor.require_person("turn updates on or off")
        self._save(self._read()._replace(enabled=on, agents=sorted(map(agent_name, agents))))
        self._core.audit.record("update", "enable" if on else "disable", " ".join(agents))
        return self.status()

    def channel(self, name: str) -> UpdateStatus:
        """Follow `stable` or `preview` releases, or pin one version, such as `0.3.0`."""
        self._core.actor.require_person("choose the update channel")
        self._save(self._read()._replace(channel=_channel_named(name), latest="", checked=""))
        self._core.audit.record("update", "channel", name)
        return self.status()

    def check(self) -> UpdateStatus:
        if not self._read().enabled:
            self._core.actor.require_person("check for updates while they are off")
        self._fetch_releases(*self._source())
        return self.status()

    def due_check(self) -> Callable[[], None] | None:
        """Return the daily check as a job for another thread, or None if it is off or not due. Neither raises."""

        def check() -> None:
            with suppress(Refused, OSError):
                self._save(state._replace(checked=clock.now()))  # If it fails, it is not tried again today.
                self._fetch_releases(*source)

        with suppress(Refused, OSError):
            # The source may have changed since the last check, or the update been installed by hand.
            state = self._read()
            self._update_notice(state)
            if state.enabled and state.checked < clock.now(-_CHECK_INTERVAL_SECONDS):
                source = self._source()
                return check
        return None

    def apply(self, version: str | None = None, announce: Callable[[str], None] = lambda _: None) -> Applied:
        """Install the channel's latest release, or `version`. One that fails its self-test is rolled back."""
        actor, state = self._core.actor, self._read()
        if not actor.is_person and (version or not state.enabled or actor.agent not in state.agents):
            raise NotAllowed(
                f"Agent {actor.agent} may not apply this update. "
                f"A person can allow the latest: moorline update enable --agents {actor.agent}"
            )
        url, is_index = self._source()
        current = installation.installed()
        offered = self._fetch_releases(url, is_index)
        target = _choose(offered, version, self._read(url), current.version)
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
        self._core.audit.record("update", target.version, f"started from {current.version}")
        announce(f"Installing {target.version} with {installation.installer()}. This can take a minute.")
        result = _install_or_roll_back(forward, target.version, back, current.version)
        self._core.audit.record("update", target.version, result.detail)
        if result.ok:
            self._notice.unlink(missing_ok=True)
        return result

    def _configured(self) -> str:
        return str(self._core.settings.lookup("update.index").value or installation.installed().url)

    def _source(self) -> tuple[str, bool]:
        index = self._core.settings.get("update.index")
        if not (url := index or installation.installed().url):
            raise Refused(
                "This Moorline was not installed from a git URL. Reinstall it from one, or set update.index."
            )
        return url, bool(index)

    def _fetch_releases(self, url: str, is_index: bool) -> list[Release]:
        offered = installation.releases(url, is_index=is_index)
        state = self._read(url)
        suited = [release.version for release in offered if state.follows(release.version)]
        self._save(state._replace(latest=suited[-1] if suited else "", checked=clock.now()))
        return offered

    def _read(self, url: str = "") -> _UpdateState:
        """Read the stored state. The result of the last check is dropped if the source has changed since.

        Another thread must pass `url`, since it cannot read the settings.
        """
        source = digest(url or self._configured())
        try:
            state = _UpdateState(**json.loads(read_text(self._file) or "{}"))
        except (ValueError, TypeError):
            state = None
        if state is None or state.version != _FORMAT:
            raise Broken(
                f"{self._file} is damaged or from a newer Moorline. Delete it, and enable updates again."
            )
        if state.source == source:
            return state
        return state._replace(source=source, latest="", checked="")

    def _save(self, state: _UpdateState) -> None:
        write_atomically(self._file, json.dumps(state._asdict(), indent=2))
        self._update_notice(state)

    def _update_notice(self, state: _UpdateState) -> None:
        current = installation.installed().version
        if state.enabled and state.offers_update_to(current):
            news = "is pinned" if state.is_pinned else "is out"
            line = (
                f"Moorline {state.latest} {news} (this is {current}). `moorline update apply` installs it.\n"
            )
            write_atomically(self._notice, line)
        else:
            self._notice.unlink(missing_ok=True)


def _channel_named(name: str) -> str:
    typed = name.strip().lower()
    try:
        return typed if typed in CHANNELS else str(Version(typed))
    except InvalidVersion:
        raise Refused(
            f"Unknown channel {name!r}. Give stable, preview, or a version such as 0.3.0."
        ) from None


def _choose(offered: list[Release], version: str | None, state: _UpdateState, current: str) -> Release | None:
    """Return the release to install, or None if there is nothing to do."""
    if state.is_pinned and not state.latest:
        version = version or state.channel  # The source lacks the pinned version, which is an error below.
    wanted = (version or state.latest).strip().lower().removeprefix("v")
    if wanted == current or not (version or state.offers_update_to(current)):
        return None
    if target := next((release for release in offered if release.version == wanted), None):
        return target
    known = ", ".join(release.version for release in offered[-5:]) or "none"
    raise NotFound(f"There is no version {wanted}. The latest are: {known}.")


def _install_or_roll_back(forward: list[str], version: str, back: list[str], current: str) -> Applied:
    try:
        installation.install(forward, version)
    except Refused as failure:
        try:
            installation.install(back, current)
        except Refused as second:
            hint = f"Reinstall it by hand: {redact(' '.join(back))}"
            return Applied(
                False, "", f"The update failed ({failure}), and so did the rollback ({second}). {hint}"
            )
        return Applied(False, current, f"Rolled back to {current}: version {version} failed. {failure}")
    return Applied(True, version, f"Updated from {current} to {version}. Restart running agents to use it.")
