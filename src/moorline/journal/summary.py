"""What a session's log adds up to. The same log always gives the same text."""

from collections.abc import Sequence
from typing import NamedTuple

from moorline.base.text import one_line
from moorline.journal.commands import unfiltered
from moorline.journal.log import LogEntry, Session


class Failure(NamedTuple):
    command: str
    error: str


def subjects(log: Sequence[LogEntry], kind: str) -> list[str]:
    """Each once, the latest first."""
    return list(dict.fromkeys(entry.subject for entry in reversed(log) if entry.kind == kind))


def open_failures(log: Sequence[LogEntry]) -> list[Failure]:
    """Commands that failed the last time they ran, the latest first."""
    last: dict[str, LogEntry] = {}
    for entry in reversed(log):
        if entry.kind in ("command", "failure"):
            last.setdefault(unfiltered(entry.subject), entry)
    return [Failure(command, entry.detail) for command, entry in last.items() if entry.kind == "failure"]


def mended_failures(log: Sequence[LogEntry]) -> list[Failure]:
    """Commands that failed, then passed after an edit, and have not failed since."""
    failing: dict[str, str] = {}
    edited_since: set[str] = set()
    mended: dict[str, str] = {}
    for _, kind, typed, detail in log:
        subject = unfiltered(typed)
        if kind == "failure":
            failing.setdefault(subject, detail)
            edited_since.discard(subject)
            mended.pop(subject, None)
        elif kind == "edit":
            edited_since.update(failing)
        elif kind == "command" and subject in failing:
            error = failing.pop(subject)
            if subject in edited_since:
                mended[subject] = error
    return [Failure(*pair) for pair in mended.items()]


def summary(session: Session, log: Sequence[LogEntry]) -> str:
    """The goal, notes, open failures and files, in a few lines: the most needed first."""
    edited = subjects(log, "edit")
    commits = [f"{entry.subject[:7]} {one_line(entry.detail, 60)}" for entry in log if entry.kind == "commit"]
    lines = [
        ("Goal", one_line(session.goal, 240)),
        *(("Latest request", one_line(p, 200)) for p in subjects(log, "prompt")[:1] if p != session.goal),
        *(("Note", note) for note in subjects(log, "note")[:5]),
        *(
            ("Still failing", f"{one_line(command, 80)} ({one_line(error, 120)})")
            for command, error in open_failures(log)[:3]
        ),
        ("Edited", _some(edited, 10)),
        ("Committed", _some(commits[::-1], 3)),
        ("Read", _some([path for path in subjects(log, "read") if path not in edited], 5)),
    ]
    return "\n".join(f"{label}: {text}" for label, text in lines if text)


def _some(items: list[str], most: int) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")
