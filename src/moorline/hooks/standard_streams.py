"""Reading a hook's event from standard input, and writing its output."""

import os
import select
import sys

from moorline.hooks import limits

MAX_BYTES = 64_000_000
_CHUNK_BYTES = 1 << 16


def read_to_closing_brace(start: bytes = b"") -> bytes:
    """Add input to `start` until it ends in `}`, or no more comes. The client may never close the pipe."""
    data = bytearray(start)
    while len(data) <= MAX_BYTES:
        chunk = _read_chunk()
        if not chunk:
            break
        data += chunk
        if chunk.rstrip().endswith(b"}"):
            break
    return bytes(data)


def _read_chunk() -> bytes:
    try:
        if sys.platform == "win32":
            return _read_chunk_on_a_thread()
        readable, _, _ = select.select([0], [], [], limits.PAUSE_SECONDS)
        return os.read(0, _CHUNK_BYTES) if readable else b""
    except OSError:
        return b""  # A closed input is an empty one.


def _read_chunk_on_a_thread() -> bytes:
    """Read with a timeout on Windows, which cannot wait on a pipe."""
    import threading

    chunks: list[bytes] = []
    reader = threading.Thread(target=lambda: chunks.append(os.read(0, _CHUNK_BYTES)), daemon=True)
    reader.start()
    reader.join(limits.PAUSE_SECONDS)
    return b"".join(chunks)


def write(stdout: str, stderr: str) -> None:
    """Write UTF-8 to the process's own streams, even while a plugin has `sys.stdout` redirected."""
    for stream, text in ((sys.__stdout__, stdout), (sys.__stderr__, stderr)):
        if stream and text:
            stream.buffer.write(text.encode(errors="replace"))
            stream.flush()
