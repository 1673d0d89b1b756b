"""Runs an agent or a check with a time limit, reports its output line by line, and leaves no process behind."""

import json
import queue
import re
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from moorline.base import clock
from moorline.base.programs import on_path
from moorline.base.redaction import has_open_section, redact

# A signal sent to Moorline's process group does not reach a process started with these.
OWN_SESSION: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    OWN_SESSION = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_LINE_BYTES = 4_000_000
_MAX_LOGGED_CHARS = 2_000_000  # For each command.
_TAIL_LINES, _TAIL_CHARS = 60, 4000
_POLL_SECONDS = 0.1
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Stopped(Exception):
    """Someone cancelled the work."""


class Reporter(NamedTuple):
    """Lets running work report events, and find out whether it was cancelled."""

    say: Callable[[str, str], None]  # An event's kind and text.
    stopped: Callable[[], bool]

    def raise_if_stopped(self) -> None:
        if self.stopped():
            raise Stopped


class ProcessResult(NamedTuple):
    problem: str  # Empty if it exited with 0 in time.
    tail: str  # The end of its output, redacted.

    @property
    def evidence(self) -> str:
        return f"{self.problem}\n{self.tail}".strip()


def execute(
    command: str | Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    limit: str,
    reporter: Reporter,
    *,
    stdin: str = "",
    kind: str = "output",
    read: Callable[[str], Sequence[str]] = lambda line: [line],
) -> ProcessResult:
    """Run a command, which is a shell command if it is a string.

    `read` turns each line of standard output into the lines that are worth showing.
    """
    reporter.raise_if_stopped()
    if not isinstance(command, str) and Path(command[0]).name == command[0]:
        # Windows finds a launcher such as `claude.cmd` only by its full name.
        command = [on_path(command[0]) or command[0], *command[1:]]
    deadline = time.monotonic() + clock.duration(limit)
    supervisor = subprocess.Popen(
        [sys.executable, "-I", "-S", _SUPERVISOR],
        cwd=folder,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        **OWN_SESSION,
    )
    assert supervisor.stdin
    lines: queue.Queue[tuple[bool, bytes]] = queue.Queue(maxsize=200)
    output = _Output(lambda text: reporter.say(kind, text))
    timed_out, open_streams, give_up = False, 2, float("inf")
    for stream in (supervisor.stdout, supervisor.stderr):
        threading.Thread(target=_pump, args=(stream, stream is supervisor.stdout, lines), daemon=True).start()
    try:
        supervisor.stdin.write(json.dumps([command, stdin]).encode() + b"\n")
        supervisor.stdin.flush()
        while open_streams and time.monotonic() < give_up:
            now = time.monotonic()
            reporter.raise_if_stopped()
            if supervisor.poll() is not None:
                give_up = min(give_up, now + 5)  # A process that escaped may hold the pipes for ever.
            elif now > deadline:
                timed_out = True
                supervisor.stdin.close()
            with suppress(queue.Empty):
                is_stdout, line = lines.get(timeout=_POLL_SECONDS)
                if not line:
                    open_streams -= 1
                text = line.decode(errors="replace").rstrip()
                for shown in read(text) if is_stdout and text else [text]:
                    output.add(shown)
    finally:
        with suppress(OSError):
            supervisor.stdin.close()
        code = supervisor.wait()
    output.flush()
    if timed_out:
        return ProcessResult(f"It did not finish within {limit} and was stopped.", output.tail)
    return ProcessResult(f"It exited with code {code}." if code else "", output.tail)


def _pump(stream: IO[bytes], is_stdout: bool, lines: "queue.Queue[tuple[bool, bytes]]") -> None:
    with stream, suppress(queue.Full):  # Nobody reads any longer.
        while line := stream.readline(_LINE_BYTES):
            lines.put((is_stdout, line), timeout=600)
        lines.put((is_stdout, b""), timeout=600)


class _Output:
    """Redacts lines, passes on a bounded amount of them, and remembers the last."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._held: list[str] = []
        self._last: deque[str] = deque(maxlen=_TAIL_LINES)
        self._room = _MAX_LOGGED_CHARS

    def add(self, line: str) -> None:
        if line.strip():
            self._held.append(_TERMINAL_CODES.sub("", line[: 5 * _TAIL_CHARS]))
            # The redactor removes a section as a whole, so it must be given all its lines at once.
            if len(self._held) > 200 or not has_open_section("\n".join(self._held)):
                self.flush()

    def flush(self) -> None:
        text, self._held = "\n".join(self._held), []
        if not text:
            return
        self._last.append(text)
        if self._room > 0:
            self._room -= min(len(text), _TAIL_CHARS) + 60
            self._say(redact(text) if self._room > 0 else "(The rest of this output is not logged.)")

    @property
    def tail(self) -> str:
        return redact("\n".join(self._last))[-_TAIL_CHARS:]
