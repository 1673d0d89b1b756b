"""The hook's side of the conversation with a running server. See `protocol`."""

import _socket  # The `socket` module around it takes 6 ms to import, more than the server's whole answer.
import marshal
import os
import time

from moorline.hooks import limits, protocol, standard_streams

# Windows retries a closed port for two seconds. An open one on loopback connects at once.
_CONNECT_SECONDS = 0.004


class NoAnswer(Exception):
    """The server began to record the event and gave no answer. The fallback output has been written."""

    def __init__(self, exit_code: int) -> None:
        self.exit_code = exit_code


def hand_over(arguments: list[str], event: bytes) -> int | None:
    """Let a server answer the event, write its output, and return the exit code.

    Return None if no server took the event. Nothing has been recorded or written then.
    """
    give_up_at = time.monotonic() + limits.greeting_seconds()
    for registration in _registrations(arguments):
        connection = _connect(registration, give_up_at)
        if connection:
            try:
                return _converse(connection, arguments, event)
            finally:
                connection.close()
    return None


def _registrations(arguments: list[str]) -> list[str]:
    """List the servers of the nearest enclosing folder that has any, those of the hook's own client first."""
    registry = protocol.registry_folder()
    try:
        names = [name for name in os.listdir(registry) if name.endswith(protocol.REGISTRATION_SUFFIX)]
        for folder in _enclosing_folders():
            prefix = f"{protocol.folder_id(folder)}-"
            found = [name for name in names if name.startswith(prefix)]
            if found:
                own_prefix = f"{prefix}{''.join(arguments[:1])}-"
                found.sort(key=lambda name: (not name.startswith(own_prefix), name))
                return [os.path.join(registry, name) for name in found]
    except OSError:
        pass
    return []


def _enclosing_folders() -> list[str]:
    folders = [os.getcwd()]
    while os.path.dirname(folders[-1]) != folders[-1]:
        folders.append(os.path.dirname(folders[-1]))
    return folders


def _connect(path: str, give_up_at: float) -> _socket.socket | None:
    """Connect to a registered server, if it runs this installation, is alive and knows its secret."""
    try:
        with open(path, "rb") as file:
            registration = marshal.loads(file.read())
        if registration["installation"] != protocol.installation_id():
            return None
        address = registration["address"]
        connection = _socket.socket(_socket.AF_UNIX if isinstance(address, str) else _socket.AF_INET)
    except (OSError, EOFError, ValueError, TypeError, KeyError):
        return None
    try:
        connection.settimeout(_CONNECT_SECONDS)
        if connection.connect_ex(address):
            protocol.remove_registration(path)  # A server that is alive after all registers again.
        else:
            connection.settimeout(max(give_up_at - time.monotonic(), _CONNECT_SECONDS))
            connection.sendall(registration["hook_secret"])
            expected = registration["server_secret"]
            if protocol.receive_bytes(connection, len(expected)) == expected:
                return connection
    except OSError:
        pass
    connection.close()
    return None


def _converse(connection: _socket.socket, arguments: list[str], event: bytes) -> int | None:
    try:
        connection.settimeout(limits.TAKEOVER_SECONDS)
        protocol.send(
            connection,
            arguments=arguments,
            event=event,
            environ=dict(os.environ),
            cwd=os.getcwd(),
            parent_pid=os.getppid(),
        )
        reply = protocol.receive(connection)
        if reply["kind"] == protocol.DECLINED:
            return None
        protocol.send(connection, kind=protocol.CONFIRMED)
    except OSError:
        return None

    # The event is the server's now: to run it here as well would record it twice.
    try:
        connection.settimeout(max(limits.allowed_seconds(), limits.WORKING_SECONDS))
        reply = protocol.receive(connection)
    except OSError:
        standard_streams.write(reply["stdout"], reply["stderr"])
        raise NoAnswer(reply["code"]) from None
    standard_streams.write(reply["stdout"], reply["stderr"])
    try:  # noqa: SIM105
        protocol.send(connection, kind=protocol.CONFIRMED)
    except OSError:
        pass
    return int(reply["code"])
