"""The server's process, which `Launcher` starts."""

import gc
import json
import socket
import ssl
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import uvicorn
from filelock import FileLock

from moorline.base.errors import Refused, explain
from moorline.base.files import write_atomically
from moorline.base.to_json import plain
from moorline.web.keys import Keys
from moorline.web.launcher import RECORD, RUNNING_LOCK, Running, ServerOptions
from moorline.web.site import Site

LOOPBACK, USUAL_PORT = "127.0.0.1", 7439


class _Server(uvicorn.Server):
    record: Path

    async def on_tick(self, counter: int) -> bool:
        return not self.record.exists() or await super().on_tick(counter)


def serve(home: Path, pages: bool, options: ServerOptions) -> None:
    folder = Keys(home).folder
    listeners = _listen(options)
    port = listeners[0].getsockname()[1]
    scheme = "https" if options.certificate else "http"
    origins = [f"{scheme}://{name}:{port}" for name in (LOOPBACK, "localhost", options.address) if name]
    config = uvicorn.Config(
        Site(home, origins),
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        ssl_certfile=options.certificate or None,
        ssl_keyfile=options.certificate_key or None,
    )
    try:
        config.load()
    except ssl.SSLError:
        raise Refused("The certificate or its key cannot be used. Give a matching pair in PEM.") from None
    network_url = origins[-1] if options.address else ""
    # A certificate names the machine, not loopback.
    url = network_url if options.certificate else origins[0]
    server = _Server(config)
    server.record = folder / RECORD
    gc.freeze()
    gc.set_threshold(50_000)  # Judging every memory makes many objects, and no cycles.
    with FileLock(folder / RUNNING_LOCK):
        running = Running(url, network_url, pages, version("moorline"), options)
        write_atomically(server.record, json.dumps(plain(running)))
        server.run(listeners)


def _listen(options: ServerOptions) -> list[socket.socket]:
    """On loopback, and on the one network address if there is one; never on every interface."""
    if options.port is None:
        with suppress(Refused):
            return _listen(options._replace(port=USUAL_PORT))
    try:
        network = socket.gethostbyname(options.address or LOOPBACK)
        if network == "0.0.0.0":
            raise Refused("That is no address to pair with. Give this machine's own with --address.")
        first = socket.create_server((LOOPBACK, options.port or 0))
        if network == LOOPBACK:
            return [first]
        return [first, socket.create_server((network, first.getsockname()[1]))]
    except OSError as error:
        place = f"{options.address or LOOPBACK}:{options.port or 0}"
        raise Refused(f"Cannot listen on {place}: {error.strerror}. Change --port or --address.") from None


if __name__ == "__main__":
    given_home, with_pages, given = json.loads(sys.argv[1])
    try:
        serve(Path(given_home), with_pages, ServerOptions(*given))
    except (Refused, OSError) as failure:
        sys.exit(explain(failure))
