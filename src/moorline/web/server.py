"""The process that serves the app. `Launcher` starts it."""

import gc
import json
import socket
import ssl
import sys
import threading
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import uvicorn
from filelock import FileLock

from moorline.base.errors import Refused, explain
from moorline.base.files import first_line, write_atomically
from moorline.base.to_json import plain
from moorline.storage import folder_watch
from moorline.web.keys import Keys
from moorline.web.launcher import RECORD, RUNNING_LOCK, RunningApp, ServerOptions
from moorline.web.site import Site

LOOPBACK = "127.0.0.1"
USUAL_PORT = 7439
_LAST_PORT = "last-port"


class _Listeners(NamedTuple):
    local: socket.socket  # Plain HTTP, on loopback.
    network: socket.socket | None  # Always HTTPS.


class _HttpServer(uvicorn.Server):
    """Serves until the record file is removed."""

    def __init__(self, site: Site, record: Path, certificate: str = "", certificate_key: str = "") -> None:
        config = uvicorn.Config(
            site,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            ssl_certfile=certificate or None,
            ssl_keyfile=certificate_key or None,
        )
        try:
            config.load()
        except ssl.SSLError:
            raise Refused("The certificate or its key cannot be used. Give a matching pair in PEM.") from None
        super().__init__(config)
        self._record = record

    async def on_tick(self, counter: int) -> bool:
        return not self._record.exists() or await super().on_tick(counter)


def serve(home: Path, pages: bool, options: ServerOptions) -> None:
    folder = Keys(home).folder
    record = folder / RECORD
    listeners = _listen_as_before(options, folder / _LAST_PORT)
    url = f"http://{LOOPBACK}:{_port(listeners.local)}"
    origins = [url, f"http://localhost:{_port(listeners.local)}"]
    network_url = ""
    if listeners.network:
        network_url = f"https://{options.address}:{_port(listeners.network)}"
        origins.append(network_url)
    folder_watch.enable()
    site = Site(home, origins)
    network_thread = None
    if listeners.network:
        # A uvicorn server has one TLS setting, so the network gets a server of its own.
        encrypted = _HttpServer(site, record, options.certificate, options.certificate_key)
        network_thread = threading.Thread(target=encrypted.run, args=([listeners.network],), daemon=True)
    local = _HttpServer(site, record)
    gc.freeze()
    gc.set_threshold(50_000)  # Checking every memory makes many objects, and no cycles.
    with FileLock(folder / RUNNING_LOCK):
        running = RunningApp(url, network_url, pages, version("moorline"), options)
        write_atomically(record, json.dumps(plain(running)))
        if network_thread:
            network_thread.start()
        local.run([listeners.local])
        if network_thread:
            network_thread.join()


def _port(listener: socket.socket) -> int:
    return int(listener.getsockname()[1])


def _listen_as_before(options: ServerOptions, port_file: Path) -> _Listeners:
    """Where the usual port is taken, keep to one other port: a browser stores typed text by address."""
    if options.port is not None:
        return _listen(options)
    last = first_line(port_file)
    for port in [USUAL_PORT, int(last)] if last.isdecimal() else [USUAL_PORT]:
        with suppress(Refused):
            return _listen(options._replace(port=port))
    listeners = _listen(options)
    write_atomically(port_file, str(_port(listeners.network or listeners.local)))
    return listeners


def _listen(options: ServerOptions) -> _Listeners:
    """Listen on loopback, and on the one network address if there is one. Never listen on every interface."""
    port = options.port or 0
    try:
        if not options.address:
            return _Listeners(socket.create_server((LOOPBACK, port)), None)
        host = socket.gethostbyname(options.address)
        if host == "0.0.0.0":
            raise Refused("That is no address to pair with. Give this machine's own with --address.")
        with ExitStack() as on_failure:
            network = on_failure.enter_context(socket.create_server((host, port)))
            # Both use one port number, unless the address is loopback too, as it is behind a tunnel.
            local = socket.create_server((LOOPBACK, 0 if host == LOOPBACK else _port(network)))
            on_failure.pop_all()
        return _Listeners(local, network)
    except OSError as error:
        place = f"{options.address or LOOPBACK}:{port}"
        raise Refused(f"Cannot listen on {place}: {error.strerror}. Change --port or --address.") from None


if __name__ == "__main__":
    given_home, with_pages, given = json.loads(sys.argv[1])
    try:
        serve(Path(given_home), with_pages, ServerOptions(*given))
    except (Refused, OSError) as failure:
        sys.exit(explain(failure))
