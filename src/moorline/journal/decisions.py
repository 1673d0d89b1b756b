"""Finds the decisions among a session's notes."""

import re
from collections.abc import Sequence

from moorline.journal.log import LogEntry
from moorline.journal.summary import subjects

DECISION_LABEL = "Decision: "
_LABEL = r"(?i)(?:decision|decided)\s*[:\u2013\u2014-]\s+"
# A note must open with the choice. One that only mentions a decision, as in "not yet decided", is no record of one.
_STATEMENT = (
    r"(?i)(?:(?:we|i|the team)(?: have|'ve| has)? )?(?:decided|agreed|chose|settled on|opted)\b(?! nothing)"
)


def decisions_in(log: Sequence[LogEntry]) -> list[str]:
    """Return the text of each note that records a decision, without its label, in the order of the log."""
    decisions = []
    for note in reversed(subjects(log, "note")):
        label = re.match(_LABEL, note)
        if label:
            decisions.append(note[label.end() :])
        elif re.match(_STATEMENT, note) and not note.endswith("?"):
            decisions.append(note)
    return decisions
