"""Ends the process in time and with an answer, whatever it is waiting for."""

import os
import sys
import time
from _thread import allocate_lock, start_new_thread  # `threading` would cost a hook 1 ms.
from collections import deque
from collections.abc import Callable
from typing import NoReturn

from moorline.agents.events import Output

_LOOK_SECONDS = 0.02
# Less CPU than this over so many looks is waiting, not work.
_WORK_SECONDS, _LOOKS = 0.01, 10


class Deadline:
    """A thread keeps the time, because Windows has no alarm and cannot wait on a pipe."""

    def __init__(self) -> None:
        # Kept, since a plugin runs with standard output redirected.
        self._streams = (sys.stdout, sys.stderr)
        self._last_word = allocate_lock()
        self.clear()
        start_new_thread(self._watch, ())

    def set(self, moment: float, overdue: Callable[[], Output], latest: float = 0) -> None:
        """At that `time.monotonic`, end with what `overdue` returns. This replaces the last deadline.

        A process that is still at work then, as on a slow machine, may go on until `latest`.
        """
        self._due = (moment, latest, overdue)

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
        used = deque([0.0], _LOOKS)
        while True:
            moment, latest, overdue = self._due
            used.append(time.process_time())
            is_working = used[-1] - used[0] > _WORK_SECONDS
            if time.monotonic() >= (max(moment, latest) if is_working else moment):
                self.end(overdue())
            time.sleep(_LOOK_SECONDS)
