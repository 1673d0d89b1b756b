"""Ends the process in time and with an answer, whatever it is waiting for."""

import os
import sys
import time
from _thread import allocate_lock, start_new_thread  # `threading` would cost a hook 1 ms.
from collections.abc import Callable
from typing import NoReturn

from moorline.agents.events import Output

_LOOK_SECONDS = 0.02


class Deadline:
    """A thread keeps the time, because Windows has no alarm and cannot wait on a pipe."""

    def __init__(self) -> None:
        # Kept, since a plugin runs with standard output redirected.
        self._streams = (sys.stdout, sys.stderr)
        self._last_word = allocate_lock()
        self.clear()
        start_new_thread(self._watch, ())

    def set(self, moment: float, overdue: Callable[[], Output]) -> None:
        """At that `time.monotonic`, end with what `overdue` returns. This replaces the last deadline."""
        self._due = (moment, overdue)

    def clear(self) -> None:
        self.set(float("inf"), Output)

    def end(self, output: Output) -> NoReturn:
        """Only the first caller is heard. Taking the interpreter apart would cost a twentieth of a hook."""
        self._last_word.acquire()
        try:
            for stream, text in zip(self._streams, (output.stdout, output.stderr), strict=True):
                stream.buffer.write(text.encode(errors="replace"))
                stream.flush()
        finally:
            os._exit(output.code)

    def _watch(self) -> None:
        while (due := self._due)[0] > time.monotonic():
            time.sleep(_LOOK_SECONDS)
        self.end(due[1]())
