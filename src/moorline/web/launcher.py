"""Starts, finds and stops the user's one app server, and hands out links and tokens for it.

The server runs for as long as its record file exists, and holds a lock meanwhile. So it is stopped by
removing the file, and no process id is ever signalled.
"""

import json
import socket
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from moorline.base.errors import Refused
from moorline.base.files import read_text
from moorline.core.actors import agent_name
from moorline.core.workspace import TEAM_FOLDER
from moorline.project import Project
from moorline.runs.process import OWN_SESSION
from moorline.web.certificates import certificate_for
from moorline.web.keys import Bearer, Keys

RECORD = "server-1.json"
RUNNING_LOCK = "running.lock"
_WAIT_SECONDS = 60


class ServerOptions(NamedTuple):
    port: int | None = None
    address: str = ""  # This machine's address on the network. If empty, only loopback is served.
    certificate: str = ""
    certificate_key: str = ""


class RunningApp(NamedTuple):
    url: str
    network_url: str
    pages: bool  # False if an agent started it. It then has no key, and serves only the API.
    version: str
    options: ServerOptions


class Launcher:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._actor = project.actor
        self._keys = Keys(project.workspace.home)
        self._folder = self._keys.folder
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)

    def status(self) -> RunningApp | None:
        text = read_text(self._folder / RECORD) if self._is_alive() else None
        if not text:
            return None
        record = json.loads(text)
        return RunningApp(**record | {"options": ServerOptions(**record["options"])})

    def start(
        self,
        *,
        port: int | None = None,
        lan: bool = False,
        address: str = "",
        certificate: Path | None = None,
        certificate_key: Path | None = None,
    ) -> RunningApp:
        """Reuse the running server if it has these options, or else start one that outlives this process.

        With `lan`, the network is served over HTTPS. A certificate is generated unless one is given.
        """
        if lan:
            self._actor.require_person("open the app to the network")
        elif address or certificate or certificate_key:
            raise Refused("An address and a certificate are for the network. Add --lan.")
        if certificate_key and not certificate:
            raise Refused("The certificate's key needs its certificate. Add --cert.")
        if lan:
            address = address.strip().lower() or network_address()
        with FileLock(self._folder / "starting.lock"):
            if lan and not certificate:
                certificate = certificate_for(address, self._folder / "certificates")
            options = ServerOptions(
                port=port,
                address=address,
                certificate=str(certificate.resolve()) if certificate else "",
                certificate_key=str(certificate_key.resolve()) if certificate_key else "",
            )
            running = self.status()
            if running and self._can_reuse(running, options):
                return running
            self.stop()
            return self._spawn(options)

    def _can_reuse(self, running: RunningApp, options: ServerOptions) -> bool:
        # A server that an agent started has the agent's environment, which a person's runs must not inherit.
        outdated = not running.pages or running.version != version("moorline")
        return options in (ServerOptions(), running.options) and not (outdated and self._actor.is_person)

    def _spawn(self, options: ServerOptions) -> RunningApp:
        (self._folder / RECORD).unlink(missing_ok=True)
        self._keys.revoke()
        if self._actor.is_person:
            self._keys.renew()
        arguments = json.dumps([str(self._project.workspace.home), self._actor.is_person, options])
        log = self._folder / "server.log"
        with open(log, "wb") as output:
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", "moorline.web.server", arguments],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **OWN_SESSION,
            )
        deadline = time.monotonic() + _WAIT_SECONDS
        while server.poll() is None and time.monotonic() < deadline:
            running = self.status() if (self._folder / RECORD).exists() else None
            if running:
                return running
            time.sleep(0.02)
        server.kill()
        message = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise Refused(f"The app did not start. {message or f'See {log}.'}")

    def stop(self) -> bool:
        """Stop the server, and return True if one was running. Runs continue without it."""
        running = self.status()
        if running and running.pages:
            self._actor.require_person("stop or change the app that a person started")
        (self._folder / RECORD).unlink(missing_ok=True)
        if self._is_alive(wait=_WAIT_SECONDS):
            raise Refused("The app is finishing a merge, and stops after it. Try again then.")
        self._keys.revoke()
        return running is not None

    def _is_alive(self, wait: float = 0.05) -> bool:
        try:
            with FileLock(self._folder / RUNNING_LOCK).acquire(timeout=wait, poll_interval=0.01):
                return False
        except Timeout:
            return True

    def link(self, url: str) -> str:
        """Return a link that signs one browser in, once. Its code is in the fragment, which no proxy is sent."""
        self._actor.require_person("open the app")
        workspace = self._project.workspace
        # Started from some other folder, it opens on the first project in the list.
        in_a_project = workspace.is_git or (workspace.root / TEAM_FOLDER).is_dir()
        page = f"/p/{self._project.projects.add().id}/room" if in_a_project else "/"
        return f"{url}{page}#code={self._keys.code()}"

    def rotate(self) -> None:
        """Sign every browser out."""
        self._actor.require_person("rotate the app's key")
        running = self.status()
        if running and running.pages:
            self._keys.renew()

    def token(self, agent: str, *, rotate: bool = False) -> str:
        """Return the HTTP API token of an agent in this project. An agent can get only its own."""
        name = agent_name(agent)
        if name != self._actor.agent:
            self._actor.require_person("get the token of another agent")
        return self._keys.token(Bearer(self._project.projects.add().id, name), rotate=rotate)


def network_address() -> str:
    """Return this machine's address on the default route. Connecting a UDP socket finds it and sends nothing."""
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.connect(("192.0.2.1", 9))
            return str(probe.getsockname()[0])
    except OSError:
        raise Refused("This machine's network address was not found. Give it with --address.") from None
