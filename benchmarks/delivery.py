"""Save notes at the commit that they were written for, and count which ones an agent is given.

    python benchmarks/delivery.py NOTES CLONES [--model FOLDER] [--off-topic REPOSITORY]... [--list]

NOTES and CLONES are as for `claims.py`. For each anchored symbol, a new session reads a few of its lines, edits
one of them, or sends a prompt that names it. A memory is the symbol's own if its note has that anchor. The
off-topic prompts are the commit subjects of each REPOSITORY, or else of the other sets' repositories. Without
`--model`, search is by keywords.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from moorline.agents.registry import client_named
from moorline.base.errors import Refused
from moorline.code.values import Symbol
from moorline.memory.model import Anchor, short_id
from moorline.project import Project, open_project

SUBJECTS_PER_REPOSITORY = 60
LINES_READ = 5
OFF_TOPIC = "Off-topic prompt"


class NoteSet(NamedTuple):
    name: str
    commit: str
    notes: list[dict[str, Any]]


class Trial(NamedTuple):
    kind: str
    about: str
    own: set[str]
    arrived: set[str]


class Sessions:
    """Sends each event as the first of a new Claude Code session."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._numbers = count()

    def given(self, name: str, **fields: object) -> set[str]:
        """Return the short ids of the memories that the event brings."""
        session = {"session_id": f"s{next(self._numbers)}", "cwd": str(self._project.root)}
        event = client_named("claude").parse({"hook_event_name": name, **session, **fields})
        assert event
        context = self._project.lifecycle.handle(event).context
        return set(re.findall(r"(?m)^- \[\w+ ([0-9a-f]{10})", context))

    def prompt(self, text: str) -> set[str]:
        return self.given("UserPromptSubmit", prompt=text)

    def tool(self, name: str, tool: str, **arguments: object) -> set[str]:
        return self.given(name, tool_name=tool, tool_input=arguments)


def git(folder: Path, *arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def read_set(file: Path) -> NoteSet:
    header, *notes = map(json.loads, filter(None, file.read_text(encoding="utf-8").splitlines()))
    return NoteSet(header["repository"].rpartition("/")[2], header["old"], notes)


def save_notes(copy: Path, notes: list[dict[str, Any]]) -> dict[str, set[str]]:
    """Return the short ids of the saved notes by the ref of their anchor. A refused note counts as missed."""
    by_ref = defaultdict(set)
    with open_project(copy) as project:
        for note in notes:
            anchors = [note["anchor"]] if note.get("anchor") else []
            try:
                id = short_id(project.memory.remember(note["text"], anchors=anchors).id)
            except Refused:
                id = f"refused {note['id']}"
            for ref in anchors:
                by_ref[ref].add(id)
        project.memory.embed_backlog()
    return by_ref


def ways_to_meet(sessions: Sessions, symbol: Symbol, lines: list[str]) -> dict[str, Callable[[], set[str]]]:
    middle = (symbol.start + symbol.end) // 2
    first = max(symbol.start, middle - LINES_READ // 2)
    last = min(symbol.end, first + LINES_READ - 1)
    # The edit quotes the symbol from its start, so that it applies at one place, and changes the last quoted line.
    old = "\n".join(lines[symbol.start - 1 : middle])
    path, own_name = symbol.path, symbol.name.rpartition(".")[2]
    return {
        "Read of a few lines": lambda: sessions.tool(
            "PostToolUse", "Read", file_path=path, offset=first, limit=last - first + 1
        ),
        "`sed -n`": lambda: sessions.tool("PostToolUse", "Bash", command=f"sed -n '{first},{last}p' {path}"),
        "Edit": lambda: sessions.tool(
            "PreToolUse", "Edit", file_path=path, old_string=old, new_string=f"{old} "
        ),
        "Prompt: deprecate NAME": lambda: sessions.prompt(f"deprecate {symbol.name}"),
        "Prompt: a sentence with NAME": lambda: sessions.prompt(
            f"Add a test for {symbol.name} and tidy it up"
        ),
        "Prompt: a question with NAME": lambda: sessions.prompt(
            f"Why is {symbol.name} so slow on large inputs?"
        ),
        "Prompt: a sentence with the name alone, in backticks": lambda: sessions.prompt(
            f"Can you make `{own_name}` easier to follow?"
        ),
    }


def trials_of(notes: NoteSet, clones: Path, scratch: Path, off_topic: list[str]) -> Iterator[Trial]:
    copy = scratch / notes.name
    git(scratch, "clone", "--shared", "--no-checkout", str(clones / notes.name), str(copy))
    git(copy, "checkout", "--detach", notes.commit)
    by_ref = save_notes(copy, notes.notes)
    with open_project(copy, agent="claude") as project:
        sessions, view = Sessions(project), project.code.view()
        for ref, own in by_ref.items():
            anchor = Anchor(ref)
            symbol = next((each for each in view.symbols(anchor.path) if each.name == anchor.name), None)
            if symbol is None:
                print(f"Left out, since it is no symbol: {ref}")
                continue
            for kind, meet in ways_to_meet(
                sessions, symbol, (view.text(anchor.path) or "").split("\n")
            ).items():
                yield Trial(kind, ref, own, meet())
        for subject in off_topic:
            yield Trial(OFF_TOPIC, f"{notes.name}: {subject}", set(), sessions.prompt(subject))


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "-"


def print_table(trials: list[Trial]) -> None:
    print("| Event | The symbol's own memories that arrive | What arrives that is its own |\n|---|---|---|")
    for kind in dict.fromkeys(trial.kind for trial in trials if trial.kind != OFF_TOPIC):
        totals = Counter[str]()
        for trial in trials:
            if trial.kind == kind:
                totals.update(
                    own=len(trial.own), arrived=len(trial.arrived), both=len(trial.own & trial.arrived)
                )
        print(
            f"| {kind} | {share(totals['both'], totals['own'])} | {share(totals['both'], totals['arrived'])} |"
        )
    fired = [bool(trial.arrived) for trial in trials if trial.kind == OFF_TOPIC]
    print(f"\nOff-topic prompts that bring a memory: {share(sum(fired), len(fired))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("notes", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--model", type=Path, help="the folder of the search model")
    parser.add_argument("--off-topic", type=Path, action="append", default=[], metavar="REPOSITORY")
    parser.add_argument("--list", action="store_true", help="print each miss and each off-topic injection")
    options = parser.parse_args()
    sets = [read_set(file) for file in sorted(options.notes.glob("*.jsonl"))]
    if not sets:
        parser.error(f"{options.notes} holds no .jsonl file")
    clones = options.clones.resolve()
    log = ("log", "--no-merges", "--format=%s", f"-{SUBJECTS_PER_REPOSITORY}")
    subjects = {each.name: git(clones / each.name, *log, each.commit).splitlines() for each in sets}
    unrelated = [subject for folder in options.off_topic for subject in git(folder, *log).splitlines()]
    trials: list[Trial] = []
    with tempfile.TemporaryDirectory() as scratch:
        model = str(options.model.resolve()) if options.model else "none"
        os.environ |= {"MOORLINE_HOME": f"{scratch}/home", "MOORLINE_SEARCH_MODEL": model}
        for each in sets:
            others = [subject for name in subjects if name != each.name for subject in subjects[name]]
            trials += trials_of(each, clones, Path(scratch), unrelated or others)
    for trial in trials if options.list else ():
        if trial.own - trial.arrived or (trial.arrived and not trial.own):
            print(f"{trial.kind}: {trial.about} ({len(trial.own & trial.arrived)} of {len(trial.own)})")
    print_table(trials)


if __name__ == "__main__":
    main()
