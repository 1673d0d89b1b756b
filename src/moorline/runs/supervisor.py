"""Runs one command, and ends it and all that it started when it exits or when standard input closes.

Moorline holds the other end of that pipe, so even SIGKILL of Moorline leaves no process behind. This file
runs as a script, with the standard library alone. Its first line of input is `[command, input]` in JSON.
"""

import ctypes
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

CANNOT_START = 127
_GRACE_SECONDS = 2

if sys.platform == "win32":

    def _adopt_descendants() -> None:
        """Join a job whose processes all end when this one does."""
        kernel = ctypes.windll.kernel32
        kernel.CreateJobObjectW.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        extended_limits, kill_on_close = 9, 0x2000
        limits = (ctypes.c_uint32 * 36)()
        limit_flags = 4  # The position of `LimitFlags` in JOBOBJECT_EXTENDED_LIMIT_INFORMATION.
        limits[limit_flags] = kill_on_close
        kernel.SetInformationJobObject(job, extended_limits, limits, ctypes.sizeof(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(-1))

    def _end(child: subprocess.Popen[bytes], waiter: threading.Thread) -> None:
        child.kill()
        waiter.join()

else:

    def _adopt_descendants() -> None:
        """On Linux, become the parent of any descendant whose own parent ends, so that it can be stopped."""
        if sys.platform == "linux":
            set_child_subreaper = 36
            ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)

    def _end(child: subprocess.Popen[bytes], waiter: threading.Thread) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(OSError):
                os.killpg(child.pid, number)
            waiter.join(_GRACE_SECONDS)
        deadline = time.monotonic() + _GRACE_SECONDS
        with suppress(ChildProcessError):  # None is left.
            while time.monotonic() < deadline:
                if os.waitpid(-1, os.WNOHANG)[0] == 0:
                    _kill_adopted()
                    time.sleep(0.005)

    def _kill_adopted() -> None:
        for name in filter(str.isdecimal, os.listdir("/proc") if sys.platform == "linux" else ()):
            with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as status:
                if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    os.kill(int(name), signal.SIGKILL)


def main() -> int:
    command, text = json.loads(sys.stdin.buffer.readline())
    _adopt_descendants()
    over: queue.SimpleQueue[object] = queue.SimpleQueue()  # Unlike an Event, safe in a signal handler.
    signal.signal(signal.SIGTERM, lambda *_: over.put(None))
    try:
        child = subprocess.Popen(
            command, shell=isinstance(command, str), stdin=subprocess.PIPE, start_new_session=True
        )
    except (OSError, ValueError) as error:
        print(f"Cannot start {command[0]}: {error}", file=sys.stderr, flush=True)
        return CANNOT_START

    def feed() -> None:
        # This blocks for as long as any descendant holds the pipe unread, so nothing waits for it.
        assert child.stdin
        with suppress(OSError), child.stdin:
            child.stdin.write(text.encode(errors="replace"))

    threading.Thread(target=feed, daemon=True).start()
    threading.Thread(target=lambda: over.put(os.read(0, 1)), daemon=True).start()
    waiter = threading.Thread(target=lambda: over.put(child.wait()), daemon=True)
    waiter.start()
    over.get()
    _end(child, waiter)
    code = 1 if child.returncode is None else child.returncode
    # A crash on Windows has a code such as 0xC0000005, which `_exit` takes only as a signed number.
    return 128 - code if code < 0 else ctypes.c_int32(code).value


if __name__ == "__main__":
    os._exit(main())
