"""Answers an event in the hook's own process, when no server takes it."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NoReturn

from moorline.agents.client import Client
from moorline.agents.events import Answer, Event, Output
from moorline.agents.registry import hook_client
from moorline.base import library_answers
from moorline.base.errors import Refused
from moorline.hooks import answering, limits, standard_streams
from moorline.hooks.deadline import Deadline
from moorline.project import Project

# At these moments the hook asks git what changed, which looks like waiting. Cut short, it would lose a checkpoint.
_MOMENTS_THAT_RUN_GIT = ("stop", "compact", "end")
# The share of a hook's time that starting the interpreter and logging a fault may take.
_OVERHEAD_SECONDS = 0.15
_LIBRARY_ANSWERS = "cache/library-answers.json"
_NO_EVENT = Output(
    stderr="moorline-hook: Standard input holds no whole JSON object of at most 64 MB. A client's hook sends one.\n"
)


def run(arguments: list[str], data: bytes, started: float) -> NoReturn:
    """Answer and exit. Bad input exits 0 and bad usage 1, because to a client 2 would deny the tool call."""
    deadline = Deadline()
    try:
        client = hook_client(arguments)
    except Refused as refusal:
        deadline.end(Output(stderr=f"moorline-hook: {refusal}\n", code=1))
    if client is None:
        deadline.end(Output())
    payload = _read_rest(data)
    if payload is None:
        deadline.end(_NO_EVENT._replace(stdout=client.silence))
    event = client.parse(payload)
    if event is None:
        deadline.end(Output(client.silence))
    timer = _Timer(client, event, deadline, started)
    deadline.end(client.render(event, answer(event, timer.fall_back_to, before_exit=True)))


def answer(
    event: Event, fall_back_to: Callable[[Answer], None] = lambda fallback: None, *, before_exit: bool = False
) -> Answer:
    """Open the project for this one event. `fall_back_to` hears, at each stage, the answer if time runs out.

    `Databases.close` describes `before_exit`.
    """
    is_guarded = answering.needs_guard(event)
    fall_back_to(answering.unchecked("It took too long. Try again.") if is_guarded else Answer())
    with ExitStack() as opened:

        def open_project() -> Project:
            project = answering.open_for_hook(answering.find_workspace(event).root, event)
            opened.callback(project.workspace.close, before_exit=before_exit)
            opened.enter_context(library_answers.kept_in(project.workspace.local_dir / _LIBRARY_ANSWERS))
            return project

        found = answering.answer(event, open_project, before_recording=fall_back_to)
        # The context is already marked as delivered, so return it even if closing a database takes too long.
        fall_back_to(found)
    return found


def log_missing_answer(arguments: list[str], data: bytes) -> None:
    client = hook_client(arguments)
    event = client.parse(answering.parse_payload(data) or {}) if client else None
    if event:
        answering.log_fault(event, Refused("The MCP server took this event, and did not answer in time."))


def _read_rest(data: bytes) -> dict[str, Any] | None:
    """Parse the event. Its first part may have ended in a brace by chance, so read on while it is incomplete."""
    while len(data) <= standard_streams.MAX_BYTES:
        payload = answering.parse_payload(data)
        if payload is not None or not data.rstrip().endswith(b"}"):
            return payload
        longer = standard_streams.read_to_closing_brace(data)
        if longer == data:
            break
        data = longer
    return None


class _Timer:
    """Moves the deadline as the work passes from the guard to the context."""

    def __init__(self, client: Client, event: Event, deadline: Deadline, started: float) -> None:
        self._client = client
        self._event = event
        self._deadline = deadline
        self._started = started
        # Time that was lost on a stuck server counts against the guard, but must not cost the context too.
        self._taken_over = time.monotonic()
        self._fallback = Answer()

    def fall_back_to(self, fallback: Answer) -> None:
        self._fallback = fallback
        if fallback.deny:
            moment = self._started + limits.GUARD_SECONDS
        elif self._event.moment in _MOMENTS_THAT_RUN_GIT:
            moment = self._taken_over + max(limits.allowed_seconds(), limits.WORKING_SECONDS)
        else:
            moment = self._taken_over + limits.allowed_seconds()
        if_working = self._taken_over + limits.WORKING_SECONDS
        self._deadline.set(moment - _OVERHEAD_SECONDS, self._overdue_output, if_working)

    def _overdue_output(self) -> Output:
        seconds = time.monotonic() - self._started
        hint = f"Run `moorline index`, or raise {limits.SECONDS_VARIABLE}."
        answering.log_fault(self._event, Refused(f"It was stopped after {seconds:.0f} s. {hint}"))
        return self._client.render(self._event, self._fallback)  # The work may have gone on meanwhile.
