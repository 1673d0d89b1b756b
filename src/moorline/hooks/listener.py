"""The server's side of the conversation with a hook. See `protocol`.

Hooks are answered on threads and on projects of their own, so that they never queue behind an MCP call.
"""

import logging
import os
import secrets
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from moorline.agents.events import Answer, Event, Output
from moorline.agents.registry import hook_client
from moorline.base import caller
from moorline.base.files import read_bytes
from moorline.context.session_state import DeliveryUndo
from moorline.core.plugins import plugin_sources
from moorline.core.workspace import CONFIG_FILE, Workspace
from moorline.hooks import answering, limits, protocol
from moorline.hooks.registration import Registration
from moorline.project import Project

# Libraries read these from the process, so a hook in which they differ must do its own work.
_HOME_VARIABLES = ("HOME", "USERPROFILE", "LOCALAPPDATA", "XDG_DATA_HOME")
# No plugin is called for these.
_TOOL_MOMENTS = ("before_tool", "after_tool")
_MAX_OPEN_PROJECTS = 3
# A hook that would wait longer than this for another hook is quicker on its own.
_QUEUE_SECONDS = 0.1
_RENEW_SECONDS = 1.0
# The hooks of parallel tool calls come in quick succession. Work for a later stop waits until they are over.
_QUIET_SECONDS = 0.3

_log = logging.getLogger(__name__)


class _ProjectKey(NamedTuple):
    """Everything that an open project reads only once."""

    client: str
    git_dir: Path | None
    run: str
    is_restoring: bool
    variables: frozenset[tuple[str, str]]
    project_settings: bytes | None
    user_settings: bytes | None


class HookListener:
    """Answers the hooks of one worktree, from `start` to `stop`."""

    def __init__(self, root: Path, agent: str) -> None:
        """`agent` only tells hooks which server to try first. Each event acts as its own client."""
        self._root = root
        self._agent = agent
        self._registration: Registration | None = None
        self._registering = threading.RLock()
        self._answering = threading.Lock()
        self._projects: dict[_ProjectKey, Project] = {}
        # Set when another hook connects, or the listener stops. Each connection gets a new one.
        self._interruption = threading.Event()
        self._preparing = threading.Lock()

    def start(self) -> None:
        try:
            self._registration = Registration(self._root, self._agent)
        except OSError as error:
            _log.warning("Hooks will be slower, because this server cannot register for them: %s", error)
            return
        threading.Thread(target=self._accept, args=[self._registration], daemon=True).start()

    def stop(self) -> None:
        """Take no more events, and give the current one a moment to finish."""
        with self._registering:
            if self._registration:
                self._registration.close()
                self._registration = None
        self._interruption.set()
        if self._answering.acquire(timeout=limits.WAIT_SECONDS):
            while self._projects:
                self._projects.popitem()[1].close()
            self._answering.release()

    def _accept(self, registration: Registration) -> None:
        while self._registration:
            try:
                registration.socket.settimeout(_RENEW_SECONDS)
                connection, _ = registration.socket.accept()
            except OSError as error:
                if not isinstance(error, TimeoutError):
                    time.sleep(_RENEW_SECONDS)
                with self._registering, suppress(OSError):
                    if self._registration:
                        registration.renew()
            else:
                self._interruption.set()
                self._interruption = threading.Event()
                arguments = [connection, registration, self._interruption]
                threading.Thread(target=self._serve, args=arguments, daemon=True).start()

    def _serve(
        self, connection: socket.socket, registration: Registration, interruption: threading.Event
    ) -> None:
        edited = None
        # If anything fails here the hook sees the connection close, and knows what to do at each stage.
        with connection, suppress(OSError):
            connection.settimeout(limits.GUARD_SECONDS)
            secret = protocol.receive_bytes(connection, len(registration.hook_secret))
            if not secrets.compare_digest(secret, registration.hook_secret):
                return
            connection.sendall(registration.server_secret)
            request = protocol.receive(connection)
            with self._preparing:
                pass  # Work for a later stop is breaking off, which is no reason to decline.
            if not self._answering.acquire(timeout=_QUEUE_SECONDS):
                protocol.send(connection, kind=protocol.DECLINED)
                return
            try:
                hook = caller.Caller(request["environ"], request["cwd"], request["parent_pid"])
                with caller.acting_for(hook):
                    edited = self._answer(connection, request)
            finally:
                self._answering.release()
        if edited:
            with caller.acting_for(hook):
                self._prepare_for_stop(edited, interruption)

    def _prepare_for_stop(self, project: Project, interruption: threading.Event) -> None:
        """Use the pause after an edit for the checks of the turn's end. Any other hook goes first."""
        if interruption.wait(_QUIET_SECONDS):
            return
        with self._preparing:
            if not self._answering.acquire(blocking=False):
                return
            try:
                if not interruption.is_set():  # Otherwise the project may have been closed.
                    project.lifecycle.prepare_for_stop(interruption.is_set)
            except Exception:  # The stop meets the same fault, and reports it.
                _log.debug("Could not prepare for the stop.", exc_info=True)
            finally:
                self._answering.release()

    def _answer(self, connection: socket.socket, request: dict[str, Any]) -> Project | None:
        """Answer one request. Return its project if the event reports an edit."""
        try:
            client = hook_client(request["arguments"])
            payload = answering.parse_payload(request["event"])
            event = client.parse(payload) if client and payload is not None else None
            project = self._project_for(event) if event else None
        except Exception:  # The hook meets the same fault, and reports it.
            client = payload = None
        if client is None or payload is None or (event and project is None):
            protocol.send(connection, kind=protocol.DECLINED)
            return None
        if event is None or project is None:
            _send_output(connection, protocol.RECORDING, Output(client.silence))
            _send_output(connection, protocol.ANSWER, Output(client.silence))
            return None

        def ask_to_record(fallback: Answer) -> None:
            _send_output(connection, protocol.RECORDING, client.render(event, fallback))

        undo = DeliveryUndo()
        found = answering.answer(event, lambda: project, ask_to_record, undo)
        try:
            _send_output(connection, protocol.ANSWER, client.render(event, found))
        except OSError:
            undo.apply()
        return project if event.moment == "after_tool" and event.edits else None

    def _project_for(self, event: Event) -> Project | None:
        """Return an open project that acts as the hook would, or None if the hook must do its own work."""
        environ = caller.environ()
        if any(environ.get(name) != os.environ.get(name) for name in _HOME_VARIABLES):
            return None
        if not os.path.isabs(event.cwd) and caller.cwd() != Path.cwd():
            return None  # Its paths start at the hook's folder.
        workspace = answering.find_workspace(event)
        if workspace.root != self._root or not self._registration:
            return None
        # A plugin would see the server's environment, and one that hangs could not be ended.
        if event.moment not in _TOOL_MOMENTS and plugin_sources(workspace.root):
            return None
        key = _project_key(event, workspace)
        project = self._projects.pop(key, None) or answering.open_for_hook(self._root, event)
        self._projects[key] = project  # The most recently used one is last.
        if len(self._projects) > _MAX_OPEN_PROJECTS:
            self._projects.pop(next(iter(self._projects))).close()
        return project


def _project_key(event: Event, workspace: Workspace) -> _ProjectKey:
    variables = frozenset(item for item in caller.environ().items() if item[0].startswith("MOORLINE_"))
    return _ProjectKey(
        event.client,
        workspace.git_dir,
        workspace.run,
        is_restoring=(workspace.local_dir / "restoring.zip").exists(),
        variables=variables,
        project_settings=read_bytes(workspace.root / CONFIG_FILE),
        user_settings=read_bytes(workspace.home / "config.toml"),
    )


def _send_output(connection: socket.socket, kind: str, output: Output) -> None:
    """Send an output and wait for the confirmation. Raises OSError if the hook has given up."""
    protocol.send(connection, kind=kind, **output._asdict())
    protocol.receive(connection)
