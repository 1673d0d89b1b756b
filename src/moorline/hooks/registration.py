"""A server's listening socket, and the file through which hooks find it."""

import marshal
import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path

from moorline.hooks import protocol

_SECRET_BYTES = 32
_MAX_AGENT_CHARS = 12
_PROBE_SECONDS = 0.05


class Registration:
    def __init__(self, root: Path, agent: str) -> None:
        """Start to listen. Raises OSError if the registry cannot be written."""
        self.hook_secret = secrets.token_bytes(_SECRET_BYTES)
        self.server_secret = secrets.token_bytes(_SECRET_BYTES)
        self._installation = protocol.installation_id()
        self._registry = Path(protocol.registry_folder())
        self._name = f"{protocol.folder_id(str(root))}-{agent[:_MAX_AGENT_CHARS]}-{secrets.token_hex(3)}"
        self._path = self._registry / (self._name + protocol.REGISTRATION_SUFFIX)
        self._remove_dead_servers()
        self.socket = self._register()

    def renew(self) -> None:
        """Register again if the files are gone, as after somebody emptied the cache folder."""
        if not self._path.exists():
            self.close()
            self.socket = self._register()

    def close(self) -> None:
        protocol.remove_registration(str(self._path))
        self.socket.close()

    def _register(self) -> socket.socket:
        # On Windows the user's profile, which holds this folder, is closed to other users already.
        self._registry.mkdir(parents=True, exist_ok=True)
        self._registry.chmod(0o700)
        listening = self._listen()
        content = {
            "installation": self._installation,
            "address": listening.getsockname(),
            "hook_secret": self.hook_secret,
            "server_secret": self.server_secret,
        }
        descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)
        with open(descriptor, "wb") as file:
            file.write(marshal.dumps(content))
        return listening

    def _listen(self) -> socket.socket:
        """Prefer a Unix socket. Windows has none, and a home with a very long path cannot hold one."""
        if hasattr(socket, "AF_UNIX"):
            path = self._registry / (self._name + protocol.SOCKET_SUFFIX)
            with suppress(OSError):
                listening = socket.create_server(str(path), family=socket.AF_UNIX)
                path.chmod(0o600)
                return listening
        return socket.create_server((protocol.LOOPBACK, 0))

    def _remove_dead_servers(self) -> None:
        """Clean up after servers that were killed, in any worktree.

        That is routine: Copilot kills its server 25 ms after asking it to end. One that was killed while it
        registered has only a socket.
        """
        for path in self._registry.glob("*"):
            with suppress(OSError, EOFError, ValueError, TypeError, KeyError):
                is_socket = path.suffix == protocol.SOCKET_SUFFIX
                address = str(path) if is_socket else marshal.loads(path.read_bytes())["address"]
                if not is_listening(address):
                    protocol.remove_registration(str(path.with_suffix(protocol.REGISTRATION_SUFFIX)))


def is_listening(address: str | tuple[str, int]) -> bool:
    """Return whether a server accepts connections at a Unix socket's path, or at a host and port."""
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as probe:
        probe.settimeout(_PROBE_SECONDS)
        return probe.connect_ex(address) == 0
