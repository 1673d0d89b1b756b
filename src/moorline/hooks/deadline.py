"""Ends the process in time and with an answer, whatever it is waiting for."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from moorline.agents.events import Output
from moorline.hooks import standard_streams

_POLL_SECONDS = 0.02
# A process that used less CPU time than this over the last polls is waiting, not working.
_MIN_CPU_SECONDS = 0.01
_POLLS = 10


class _Limit(NamedTuple):
    if_waiting: float
    if_working: float
    output: Callable[[], Output]


class Deadline:
    """A thread keeps the time, because Windows has no alarm signal."""

    def __init__(self) -> None:
        self._ending = threading.Lock()
        self._limit = _Limit(float("inf"), float("inf"), Output)
        threading.Thread(target=self._watch, daemon=True).start()

    def set(self, moment: float, output: Callable[[], Output], if_working: float = 0) -> None:
        """End with `output()` at that `time.monotonic()`. This replaces the previous deadline.

        A process that is still working then, as on a slow machine, may go on until `if_working`.
        """
        self._limit = _Limit(moment, max(moment, if_working), output)

    def end(self, output: Output) -> NoReturn:
        """Write the output and exit. If two threads call this, only the first one writes."""
        self._ending.acquire()
        try:
            standard_streams.write(output.stdout, output.stderr)
        finally:
            os._exit(output.code)

    def _watch(self) -> None:
        cpu_times = deque([0.0], _POLLS)
        while True:
            limit = self._limit
            cpu_times.append(time.process_time())
            is_working = cpu_times[-1] - cpu_times[0] > _MIN_CPU_SECONDS
            if time.monotonic() >= (limit.if_working if is_working else limit.if_waiting):
                self.end(limit.output())
            time.sleep(_POLL_SECONDS)
