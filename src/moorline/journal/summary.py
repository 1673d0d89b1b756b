"""Sums up a session's log. The same log always gives the same text."""

from collections.abc import Sequence
from typing import NamedTuple

from moorline.base.text import one_line
from moorline.journal.commands import unfiltered
from moorline.journal.log import UNVERIFIED, VERIFICATION, LogEntry, Session


class Failure(NamedTuple):
    command: str
    error: str


def subjects(log: Sequence[LogEntry], kind: str) -> list[str]:
    """Return the distinct subjects of the entries of one kind, latest first."""
    return list(dict.fromkeys(entry.subject for entry in reversed(log) if entry.kind == kind))


def open_failures(log: Sequence[LogEntry]) -> list[Failure]:
    """Return the commands that failed the last time they ran, latest first."""
    last_run: dict[str, LogEntry] = {}
    for entry in reversed(log):
        if entry.kind in ("command", "failure"):
            last_run.setdefault(unfiltered(entry.subject), entry)
    return [Failure(command, entry.detail) for command, entry in last_run.items() if entry.kind == "failure"]


def fixed_failures(log: Sequence[LogEntry]) -> list[Failure]:
    """Return the commands that failed, then passed after an edit, and have not failed since."""
    first_errors: dict[str, str] = {}
    edited_since_failing: set[str] = set()
    fixed: dict[str, str] = {}
    for entry in log:
        if entry.kind == "edit":
            edited_since_failing.update(first_errors)
        elif entry.kind == "failure":
            command = unfiltered(entry.subject)
            first_errors.setdefault(command, entry.detail)
            edited_since_failing.discard(command)
            fixed.pop(command, None)
        elif entry.kind == "command" and first_errors:
            command = unfiltered(entry.subject)
            error = first_errors.pop(command, None)
            if error is not None and command in edited_since_failing:
                fixed[command] = error
    return [Failure(command, error) for command, error in fixed.items()]


def summary(session: Session, log: Sequence[LogEntry]) -> str:
    """Return the goal, notes, open failures and files in a few lines, the most needed first."""
    lines = [("Goal", one_line(session.goal, 240))]
    prompts = subjects(log, "prompt")
    if prompts and prompts[0] != session.goal:
        lines.append(("Latest request", one_line(prompts[0], 200)))
    lines += [("Note", note) for note in subjects(log, "note")[:5]]
    for failure in open_failures(log)[:3]:
        lines.append(("Still failing", f"{one_line(failure.command, 80)} ({one_line(failure.error, 120)})"))

    last_state = next((entry for entry in reversed(log) if entry.kind == VERIFICATION), None)
    if last_state and last_state.subject == UNVERIFIED:
        lines.append(("Unverified", one_line(last_state.detail, 240)))

    edited = subjects(log, "edit")
    only_read = [path for path in subjects(log, "read") if path not in edited]
    commits = [
        f"{entry.subject[:7]} {one_line(entry.detail, 60)}"
        for entry in reversed(log)
        if entry.kind == "commit"
    ]
    lines += [
        ("Edited", _listed(edited, 10)),
        ("Committed", _listed(commits, 3)),
        ("Read", _listed(only_read, 5)),
    ]
    return "\n".join(f"{label}: {text}" for label, text in lines if text)


def _listed(items: list[str], maximum: int) -> str:
    rest = f" and {len(items) - maximum} more" if len(items) > maximum else ""
    return ", ".join(items[:maximum]) + rest
