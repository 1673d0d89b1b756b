"""The log of faults in hooks. A hook has nobody to report them to."""

from pathlib import Path

from moorline.agents.events import Event
from moorline.base import clock
from moorline.base.errors import explain
from moorline.base.files import read_bytes, write_atomically
from moorline.base.text import clean_line
from moorline.core.workspace import Workspace

LOG_FILE = "hook.log"
MAX_LINES = 200


def describe(error: Exception) -> str:
    """Return one redacted line that says what went wrong."""
    cause = explain(error)
    if not cause:
        import traceback  # It would cost every hook 3 ms.

        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {error}."
    return clean_line(cause, 400)


def log(workspace: Workspace, event: Event, cause: str) -> None:
    path = workspace.state_dir / LOG_FILE
    lines = (read_bytes(path) or b"").decode(errors="replace").splitlines()
    lines.append(f"{clock.now()} {event.client} {event.moment}: {cause}")
    write_atomically(path, "".join(f"{line}\n" for line in lines[-MAX_LINES:]), mode=0o600)
