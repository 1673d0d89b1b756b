"""Notes when each client's hook last fired, so that `doctor` can tell a hook that works from one that is used."""

from contextlib import suppress
from pathlib import Path

# The session of the call that `doctor` sends. It is answered like any other, but leaves no trace.
DOCTOR_SESSION = "moorline-doctor"
_FOLDER = "last-event"


def note_event(state_dir: Path, client: str) -> None:
    marker = state_dir / _FOLDER / client
    with suppress(OSError):  # A full disk must not cost the agent its answer.
        try:
            marker.touch()
        except FileNotFoundError:
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def last_event_time(state_dir: Path, client: str) -> float | None:
    """Return the time of the client's last event in this clone, in seconds since 1970."""
    try:
        return (state_dir / _FOLDER / client).stat().st_mtime
    except OSError:
        return None
