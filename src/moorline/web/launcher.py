"""The one server of this user: starting, finding and stopping it, and the ways in.

It runs for as long as its record exists, and holds a lock meanwhile. So no process id is ever signalled.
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
from moorline.web.keys import Bearer, Keys

RECORD, RUNNING_LOCK = "server-1.json", "running.lock"
_WAIT_SECONDS = 60


class ServerOptions(NamedTuple):
    port: int | None = None
    address: str = ""  # This machine's on the network; nothing for loopback only.
    certificate: str = ""
    certificate_key: str = ""


class Running(NamedTuple):
    url: str
    network_url: str
    pages: bool  # False where an agent started it: it then has no key, and serves only the API.
    version: str
    options: ServerOptions


class Launcher:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._actor = project.actor
        self._keys = Keys(project.workspace.home)
        self._folder = self._keys.folder
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)

    def status(self) -> Running | None:
        if not self._is_alive() or not (text := read_text(self._folder / RECORD)):
            return None
        record = json.loads(text)
        return Running(**record | {"options": ServerOptions(**record["options"])})

    def start(
        self,
        *,
        port: int | None = None,
        lan: bool = False,
        address: str = "",
        certificate: Path | None = None,
        certificate_key: Path | None = None,
    ) -> Running:
        """Use the server that is running if it suits, else start one that outlives this process."""
        if lan:
            self._actor.require_person("open the app to the network")
        elif address or certificate or certificate_key:
            raise Refused("An address and a certificate are for the network. Add --lan.")
        if certificate_key and not certificate:
            raise Refused("The certificate's key needs its certificate. Add --cert.")
        files = (str(path.resolve()) if path else "" for path in (certificate, certificate_key))
        options = ServerOptions(port, (address.strip().lower() or network_address()) if lan else "", *files)
        with FileLock(self._folder / "starting.lock"):
            if (running := self.status()) and self._suits(running, options):
                return running
            self.stop()
            return self._spawn(options)

    def _suits(self, running: Running, options: ServerOptions) -> bool:
        # One that an agent started has the agent's environment, which a person's runs must not inherit.
        stale = not running.pages or running.version != version("moorline")
        return options in (ServerOptions(), running.options) and not (stale and self._actor.is_person)

    def _spawn(self, options: ServerOptions) -> Running:
        (self._folder / RECORD).unlink(missing_ok=True)
        self._keys.revoke()
        if self._actor.is_person:
            self._keys.renew()
        order = json.dumps([str(self._project.workspace.home), self._actor.is_person, options])
        with open(log := self._folder / "server.log", "wb") as faults:
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", "moorline.web.server", order],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=faults,
                stderr=faults,
                **OWN_SESSION,
            )
        deadline = time.monotonic() + _WAIT_SECONDS
        while server.poll() is None and time.monotonic() < deadline:
            if (self._folder / RECORD).exists() and (running := self.status()):
                return running
            time.sleep(0.02)
        server.kill()
        said = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise Refused(f"The app did not start. {said or f'See {log}.'}")

    def stop(self) -> bool:
        """Whether one was running. Runs go on without it."""
        if (running := self.status()) and running.pages:
            self._actor.require_person("stop or change the app that a person started")
        (self._folder / RECORD).unlink(missing_ok=True)
        if self._is_alive(wait=_WAIT_SECONDS):
            raise Refused("The app is finishing a merge or a plan, and stops after it. Try again then.")
        self._keys.revoke()
        return running is not None

    def _is_alive(self, wait: float = 0.05) -> bool:
        try:
            with FileLock(self._folder / RUNNING_LOCK).acquire(timeout=wait, poll_interval=0.01):
                return False
        except Timeout:
            return True

    def link(self, url: str) -> str:
        """Signs one browser in, once. The code is in the fragment, which no server or proxy is sent."""
        self._actor.require_person("open the app")
        workspace = self._project.workspace
        # Started from some other folder, it opens on the first project in the list.
        in_a_project = workspace.is_git or (workspace.root / TEAM_FOLDER).is_dir()
        page = f"/p/{self._project.projects.add().id}/room" if in_a_project else "/"
        return f"{url}{page}#code={self._keys.code()}"

    def rotate(self) -> None:
        """Sign every browser out."""
        self._actor.require_person("rotate the app's key")
        if (running := self.status()) and running.pages:
            self._keys.renew()

    def token(self, agent: str, *, rotate: bool = False) -> str:
        """For the HTTP API, as this agent in this project. An agent gets only its own."""
        if (name := agent_name(agent)) != self._actor.agent:
            self._actor.require_person("get the token of another agent")
        return self._keys.token(Bearer(self._project.projects.add().id, name), rotate=rotate)


def network_address() -> str:
    """The address of the default route. Connecting a UDP socket picks it, and sends nothing."""
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.connect(("192.0.2.1", 9))
            return str(probe.getsockname()[0])
    except OSError:
        raise Refused("This machine's network address was not found. Give it with --address.") from None
