"""The answer to one event. The server and the hook's own process both run this code."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from moorline.agents.events import Answer, Event
from moorline.agents.last_event import DOCTOR_SESSION, note_event
from moorline.base import caller
from moorline.base.errors import Refused
from moorline.context.session_state import DeliveryUndo
from moorline.core.workspace import TEAM_FOLDER, Workspace
from moorline.hooks import faults, limits
from moorline.project import Project, open_project


def parse_payload(data: bytes) -> dict[str, Any] | None:
    """Return the JSON object in `data`, or None if it holds no whole one."""
    try:
        payload = json.loads(data.decode(errors="replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return payload if isinstance(payload, dict) else None


def find_workspace(event: Event) -> Workspace:
    """Find the worktree at the event's folder. A command that runs outside any belongs to the client's project."""
    here = caller.cwd()
    named = (event.cwd, caller.environ().get("CLAUDE_PROJECT_DIR", ""))
    folders = [here / folder for folder in named if folder]
    for folder in filter(os.path.isdir, folders):
        workspace = Workspace(folder)
        if workspace.is_git or (workspace.root / TEAM_FOLDER).is_dir():
            return workspace
    return Workspace(here)


def open_for_hook(root: Path, event: Event) -> Project:
    return open_project(root, agent=event.client, wait=limits.WAIT_SECONDS, has_deadline=True)


def needs_guard(event: Event) -> bool:
    return event.moment == "before_tool" and bool(event.command or event.edits)


def answer(
    event: Event,
    get_project: Callable[[], Project],
    before_recording: Callable[[Answer], None],
    undo: DeliveryUndo | None = None,
) -> Answer:
    """Check a tool call against the guards, then record the event and collect its context.

    The guard fails closed: a call that it cannot check is denied. Context fails open.
    `before_recording` is called once, before anything is written, with the answer to give if time runs out.
    """
    try:
        project = get_project()
        denial = project.actions.denial_of(event) if needs_guard(event) else None
    except Exception as error:
        decision = unchecked(faults.describe(error)) if needs_guard(event) else Answer()
        before_recording(decision)
        log_fault(event, error)
        return decision

    decision = Answer(deny=denial.reason) if denial else Answer()
    before_recording(decision)
    if event.session == DOCTOR_SESSION:
        return decision
    try:
        note_event(project.workspace.state_dir, event.client)
        if denial is None:
            return project.attempt(lambda: project.lifecycle.handle(event, undo), reading=True)
        project.actions.record_denial(event, denial)
        project.lifecycle.record_denial(event, denial.rule, denial.reason)
    except Exception as error:
        log_fault(event, error)
    return decision


def unchecked(cause: str) -> Answer:
    return Answer(deny=f"Moorline could not check this call: {cause} If that lasts, tell the user.")


def log_fault(event: Event, error: Exception) -> None:
    # On a read-only or full disk there is nowhere to say so.
    with suppress(OSError, Refused):
        faults.log(find_workspace(event), event, faults.describe(error))
