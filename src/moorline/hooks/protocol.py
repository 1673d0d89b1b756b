"""Defines how a hook finds a running server, and what the two say to each other.

Each server writes a registration, with its address and two secrets, into a folder that only the user can read.

    hook                             server
    its secret               ->
                             <-      the server's secret
    the request              ->
                             <-      DECLINED, and the hook does the work itself; or
                             <-      RECORDING, with the output to give if time runs out
    CONFIRMED                ->
                             <-      ANSWER, with the output
    CONFIRMED                ->

The server writes nothing about the event before the first confirmation, so until then the hook may take the
work back. Without the second one, the server knows that its context never reached the agent.
"""

import marshal  # Unlike `json`, it is built in. Both sides run the same installation and know the secrets.
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from typing import Any

DECLINED, RECORDING, ANSWER, CONFIRMED = "declined", "recording", "answer", "confirmed"
REGISTRATION_SUFFIX, SOCKET_SUFFIX = ".server", ".sock"
LOOPBACK = "127.0.0.1"
_LENGTH_BYTES = 4


def registry_folder() -> str:
    """Return the folder of registrations. It is not in the repository, since a socket's path must be short."""
    if sys.platform == "win32":
        return os.path.join(os.path.expanduser("~"), "AppData", "Local", "moorline", "servers")
    return os.path.join(os.path.expanduser("~"), ".cache", "moorline", "servers")


def folder_id(folder: str) -> str:
    """Return a short name for a folder that is the same however its path is spelled."""
    status = os.stat(folder)
    return f"{status.st_dev:x}.{status.st_ino:x}"


def installation_id() -> str:
    """Identify the installed code. An upgrade rewrites this file, even if the version number stays."""
    status = os.stat(__file__)
    return f"{sys.hexversion:x} {status.st_dev} {status.st_ino} {status.st_mtime_ns}"


def remove_registration(path: str) -> None:
    for file in (path, path.removesuffix(REGISTRATION_SUFFIX) + SOCKET_SUFFIX):
        try:  # noqa: SIM105  Importing `contextlib` would cost a hook 2 ms.
            os.unlink(file)
        except OSError:
            pass


def send(connection: "socket", **message: "Any") -> None:
    data = marshal.dumps(message)
    connection.sendall(len(data).to_bytes(_LENGTH_BYTES) + data)


def receive(connection: "socket") -> "dict[str, Any]":
    length = int.from_bytes(receive_bytes(connection, _LENGTH_BYTES))
    message: dict[str, Any] = marshal.loads(receive_bytes(connection, length))
    return message


def receive_bytes(connection: "socket", count: int) -> bytes:
    data = bytearray()
    while len(data) < count:
        chunk = connection.recv(count - len(data))
        if not chunk:
            raise ConnectionResetError("The other side closed the connection.")
        data += chunk
    return bytes(data)
