"""Drives an ordinary headless Firefox through Marionette, its built-in WebDriver server.

Playwright drives only its own build of Firefox reliably.
"""

import json
import socket
import subprocess
from contextlib import contextmanager

from tests.runs.crew import until

_FIND = """return [...document.querySelectorAll(arguments[0])]
    .find(each => each.checkVisibility() && each.textContent.includes(arguments[1])) ?? null"""


class Firefox:
    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._receive()  # The greeting.
        self.send("NewSession")

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def find(self, selector, text=""):
        """Wait for a visible element that holds the text, and return its reference."""
        found = until(lambda: self.send("ExecuteScript", script=_FIND, args=[selector, text])["value"], 60)
        [reference] = found.values()
        return reference

    def click(self, selector, text=""):
        self.send("ElementClick", id=self.find(selector, text))

    def type(self, selector, keys):
        self.send("ElementSendKeys", id=self.find(selector), text=keys)


@contextmanager
def running_firefox(program, profile):
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);\n')
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        port_file = profile / "MarionetteActivePort"
        port = until(lambda: port_file.exists() and port_file.read_text())
        with socket.create_connection(("127.0.0.1", int(port)), timeout=120) as connection:
            yield Firefox(connection)
    finally:
        process.terminate()
        process.wait()
