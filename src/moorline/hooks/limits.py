"""The time limits of a hook's stages. A client gives up on a hook after 15 seconds, and runs the call."""

import os

SECONDS_VARIABLE = "MOORLINE_HOOK_SECONDS"
# How long to wait for another process's write, or to spend on indexing. A guard opens three databases.
WAIT_SECONDS = 0.3
# A guard that is cut short denies, so this is generous: a busy machine must not cut it.
GUARD_SECONDS = 10.0
# A hook that only waits is ended after `allowed_seconds`. One that is merely slow should still give its context.
WORKING_SECONDS = 5.0
# How long a server may take to check a call, before the hook checks the call itself.
TAKEOVER_SECONDS = 3.0
# How long the writer of an event may pause before the event counts as incomplete.
PAUSE_SECONDS = 0.7
_MAX_SECONDS = 86_400.0


def allowed_seconds() -> float:
    """Return how long a hook may wait for its context."""
    given = os.environ.get(SECONDS_VARIABLE, "").strip()
    return min(float(given), _MAX_SECONDS) if given.replace(".", "", 1).isdecimal() else 1.0


def greeting_seconds() -> float:
    """Return how long to look for a server that responds."""
    return min(allowed_seconds() / 10, 2.0)
