"""Lists what would be asked at the ends of real agents' turns. Read the lists to label them.

    python benchmarks/turn_ends.py checks CLONE CHECK    # each turn that edited, and the evidence for it
    python benchmarks/turn_ends.py lessons CLONE...      # each session that edited, and its sign of a lesson

The transcripts hold no exit codes, so each command is judged by its output, as it is in Codex.
"""

import sys
import tempfile
from collections import Counter

from transcripts import sessions_in

from moorline.base.text import one_line
from moorline.context.lesson_signs import lesson_sign
from moorline.journal.checks import CommandResult, outcomes
from moorline.journal.commands import only_views
from moorline.journal.log import LogEntry
from moorline.journal.signatures import error_lines


def has_edit(turn):
    return any(step.kind == "edit" for step in turn.steps)


def checks(clone, check):
    counts = Counter()
    turns = {turn.prompt + turn.reply: turn for session in sessions_in(clone) for turn in session}
    with tempfile.TemporaryDirectory() as root:
        for turn in filter(has_edit, turns.values()):
            last_edit = max(number for number, step in enumerate(turn.steps) if step.kind == "edit")
            commands = [step for step in turn.steps[last_edit:] if step.kind == "command"]
            verdict = "not run"
            for step in commands:
                found = outcomes([check], CommandResult(step.subject, step.output, None, None), root, root)
                verdict = next(iter(found.values()), verdict)
            counts[verdict] += 1
            print(f"{verdict}\t{one_line(turn.reply, 120)} … {' '.join(turn.reply.split())[-120:]}")
            for step in commands:
                print(f"\t$ {one_line(step.subject, 200)}\t{' '.join(step.output.split())[-200:]}")
    print(dict(counts))


def log_of(session):
    for turn in session:
        yield LogEntry("", "prompt", one_line(turn.prompt, 500), "")
        for step in turn.steps:
            has_failed = (
                step.kind == "command"
                and not only_views(step.subject, None)
                and error_lines(step.subject, step.output, failed=False)
            )
            yield LogEntry("", "failure" if has_failed else step.kind, step.subject, "")


def lessons(*clones):
    counts = Counter()
    for session in (session for clone in clones for session in sessions_in(clone)):
        if any(map(has_edit, session)):
            sign = lesson_sign(list(log_of(session))) or "No sign"
            counts[sign] += 1
            print(sign, " | ".join(one_line(turn.prompt, 100) for turn in session), sep="\t")
    print(dict(counts))


if __name__ == "__main__":
    {"checks": checks, "lessons": lessons}[sys.argv[1]](*sys.argv[2:])
