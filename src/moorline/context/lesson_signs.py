"""Finds signs in a session's log that the agent may have learned something worth saving.

Asking costs the agent a turn, and a change that went as planned seldom teaches anything.
"""

import re
from collections import Counter
from collections.abc import Sequence

from moorline.journal.log import LogEntry
from moorline.journal.summary import subjects

_GIVES_A_REASON = (
    r"(?i)\b(?:because|otherwise|the reason|turns out|on purpose|intentional(?:ly)?|deliberate(?:ly)?)\b"
)
_OBJECTS = (
    r"(?i)^(?:no|nope|wait)\b|\b(?:wrong|incorrect|revert|undo|i (?:asked|told) you"
    r"|you (?:broke|forgot|missed|should(?:n.?t| not| have))"
    r"|(?:did|does)(?:n.?t| not) work|not working|still (?:fail|get|see|not|does|brok|ha[sv]|the same)\w*)\b"
)
_UNDOES_WORK = r"\bgit (?:restore (?!--staged)|revert |reset --hard|checkout (?:\S+ )?-- )"
_MIN_TURNS_ON_ONE_FILE = 3
_MIN_FILES_READ = 10
_MIN_READ_PER_EDITED = 5


def lesson_sign(log: Sequence[LogEntry]) -> str:
    """Return the first sign that the session has, in a few words, or an empty string."""
    first_edit = next((number for number, entry in enumerate(log) if entry.kind == "edit"), len(log))
    later = log[first_edit:]
    if _any_matches(_OBJECTS, subjects(later, "prompt")):
        return "The user corrected your work"
    if _any_matches(_GIVES_A_REASON, subjects(log, "prompt")):
        return "The user gave a reason"
    if _edited_after_a_failure(later):
        return "Your first attempt failed"
    if _any_matches(_UNDOES_WORK, subjects(later, "command")):
        return "You took back a change"
    if _most_turns_on_one_file(log) >= _MIN_TURNS_ON_ONE_FILE:
        return "One file took several rounds"
    if len(subjects(log, "read")) >= max(_MIN_FILES_READ, _MIN_READ_PER_EDITED * len(subjects(log, "edit"))):
        return "A small change took a long search"
    return ""


def _any_matches(pattern: str, texts: list[str]) -> bool:
    return any(re.search(pattern, text) for text in texts)


def _edited_after_a_failure(log: Sequence[LogEntry]) -> bool:
    kinds = [entry.kind for entry in log]
    return "failure" in kinds and "edit" in kinds[kinds.index("failure") :]


def _most_turns_on_one_file(log: Sequence[LogEntry]) -> int:
    turn = 0
    edits = set()
    for entry in log:
        if entry.kind == "prompt":
            turn += 1
        elif entry.kind == "edit":
            edits.add((entry.subject, turn))
    return max(Counter(path for path, _ in edits).values(), default=0)
