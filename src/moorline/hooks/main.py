"""`moorline-hook CLIENT`: reads one event, asks the library, and prints the client's form of the answer."""

import gc
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from moorline.agents.client import HOOK_SECONDS, Client, hook_client
from moorline.agents.events import Answer, Event, Output
from moorline.base.errors import Refused
from moorline.core.workspace import TEAM_FOLDER, Workspace
from moorline.hooks.deadline import Deadline
from moorline.project import open_project

SECONDS_VARIABLE = "MOORLINE_HOOK_SECONDS"
# How long to wait for another process's write, or to spend on indexing. A guard opens three databases.
WAIT_SECONDS = 0.3
# A guard that is cut short denies, so a busy machine must not cut it. But a client that gives up runs the call.
GUARD_SECONDS = HOOK_SECONDS - 5
# A hook that waits is ended after a second. One that is merely slow should still give its context.
WORKING_SECONDS = 5
# These list what changed, and git's work looks like waiting. Cut short, they would lose a checkpoint.
_ASKING_GIT = ("stop", "compact", "end")
# Of a hook's time, what starting the interpreter and logging a fault may take.
_OVERHEAD_SECONDS = 0.15
# How long the writer may pause before the event counts as incomplete.
_PAUSE_SECONDS = 0.7
_MAX_BYTES = 64_000_000
_NO_EVENT = Output(
    stderr="moorline-hook: Standard input holds no whole JSON object of at most 64 MB. A client's hook sends one.\n"
)


def main() -> NoReturn:
    """Bad input exits 0 and bad usage 1: to a client, 2 would deny the tool call."""
    gc.disable()  # The process is too short-lived to gain from it.
    deadline = Deadline()
    try:
        client = hook_client(sys.argv[1:])
    except Refused as refusal:
        deadline.end(Output(stderr=f"moorline-hook: {refusal}\n", code=1))
    deadline.end(_run(client, deadline) if client else Output())


def _run(client: Client, deadline: Deadline) -> Output:
    started = time.monotonic()
    if (payload := _read_object(deadline)) is None:
        return _NO_EVENT
    if not (event := client.parse(payload)):
        return Output(client.silence)

    fallbacks: list[Answer] = []

    def overdue() -> Output:
        cure = f"Run `moorline index`, or raise {SECONDS_VARIABLE}."
        _log(event, Refused(f"It was stopped after {time.monotonic() - started:.0f} s. {cure}"))
        return client.render(event, fallbacks[-1])  # The work has gone on meanwhile.

    def if_overdue(fallback: Answer) -> None:
        fallbacks.append(fallback)
        seconds = GUARD_SECONDS if fallback.deny else _allowed_seconds()
        if event.moment in _ASKING_GIT:
            seconds = max(seconds, WORKING_SECONDS)
        deadline.set(started + seconds - _OVERHEAD_SECONDS, overdue, started + WORKING_SECONDS)

    return client.render(event, answer(event, if_overdue))


def answer(event: Event, if_overdue: Callable[[Answer], None] = lambda _: None) -> Answer:
    """Context fails open. The guard fails closed: what it cannot judge does not run.

    `if_overdue` hears, at each stage, what the answer is should time run out.
    """
    unjudged = event.moment == "before_tool" and bool(event.command or event.edits)
    if_overdue(_unchecked("It took too long. Try again.") if unjudged else Answer())
    try:
        with open_project(
            _workspace(event).root, agent=event.client, wait=WAIT_SECONDS, has_deadline=True
        ) as project:
            if unjudged and (reason := project.attempt(lambda: project.actions.judge(event), reading=True)):
                return Answer(deny=reason)
            unjudged = False
            if_overdue(Answer())
            # It counts as told by now, and closing a database can be slow.
            if_overdue(found := project.attempt(lambda: project.lifecycle.handle(event), reading=True))
            return found
    except Exception as error:
        cause = _log(event, error)
        return _unchecked(cause) if unjudged else Answer()


def _unchecked(cause: str) -> Answer:
    return Answer(deny=f"Moorline could not check this call: {cause} If that lasts, tell the user.")


def _log(event: Event, error: Exception) -> str:
    from moorline.hooks.faults import describe, log_fault

    cause = describe(error)
    # On a read-only or full disk there is nowhere to say so.
    with suppress(OSError, Refused):
        log_fault(_workspace(event), event, cause)
    return cause


def _allowed_seconds() -> float:
    given = os.environ.get(SECONDS_VARIABLE, "").strip()
    return float(given) if given.replace(".", "", 1).isdecimal() else 1


def _read_object(deadline: Deadline) -> dict[str, Any] | None:
    """From standard input, which its writer may never close."""
    data = bytearray()
    while len(data) <= _MAX_BYTES:
        deadline.set(time.monotonic() + _PAUSE_SECONDS, lambda: _NO_EVENT)
        try:
            chunk = os.read(0, 1 << 16)
        except OSError:
            break  # A closed input is an empty one.
        deadline.clear()
        if not chunk:
            break
        data += chunk
        if chunk.rstrip().endswith(b"}"):
            with suppress(ValueError, RecursionError):
                return dict(json.loads(data.decode(errors="replace").removeprefix("\ufeff")))
    return None


def _workspace(event: Event) -> Workspace:
    """At the event's folder; but a command that runs in no repository is still the client's project's business."""
    for folder in filter(os.path.isdir, (event.cwd, os.environ.get("CLAUDE_PROJECT_DIR", ""), ".")):
        workspace = Workspace(Path(folder))
        if workspace.is_git or (workspace.root / TEAM_FOLDER).is_dir():
            break
    return workspace
