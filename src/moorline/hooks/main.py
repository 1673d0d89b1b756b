"""`moorline-hook CLIENT`: reads one event, has it answered, and prints the client's form of the answer."""

import gc
import os
import sys
import time

from moorline.hooks import handover, standard_streams

TRACE_VARIABLE = "MOORLINE_HOOK_TRACE"


def main() -> None:
    """End with `os._exit`, since taking the interpreter apart would cost a tenth of a hook."""
    gc.disable()  # The process is too short-lived to gain from it.
    started = time.monotonic()
    arguments = sys.argv[1:]
    event = standard_streams.read_to_closing_brace()
    try:
        exit_code = handover.hand_over(arguments, event)
    except handover.NoAnswer as failure:
        from moorline.hooks import in_process

        _trace("server, no answer")
        in_process.log_missing_answer(arguments, event)
        os._exit(failure.exit_code)
    if exit_code is not None:
        _trace("server")
        os._exit(exit_code)

    from moorline.base import deferred_imports

    deferred_imports.enable()
    from moorline.hooks import in_process

    _trace("in process")
    in_process.run(arguments, event, started)


def _trace(answered_by: str) -> None:
    path = os.environ.get(TRACE_VARIABLE)
    if not path:
        return
    try:
        with open(path, "a") as trace:
            trace.write(f"{answered_by}\n")
    except OSError:
        pass  # A diagnostic must not stop a guard.
