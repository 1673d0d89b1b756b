"""Remember labelled notes at an old commit, and count the right and wrong verdicts at a later one.

    python benchmarks/claims.py NOTES CLONES [--list] [--only changed|callee|unanchored]

NOTES is a folder of `.jsonl` files. The first line of each gives `repository` (owner/name) and the commits `old`
and `new`. Every other line is a note with `id`, `text`, `kind`, `label` ("true" or "false" at `new`) and perhaps
`anchor`. The kind is "changed" if the anchored function's own code differs at `new`, and "callee" if only
something that it calls does. CLONES is a folder with a clone of each repository, under its name. It is only read.

A note that `remember` refuses, or that is stale at once, counts against Moorline whatever its label.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from moorline.base.errors import Refused
from moorline.project import open_project

GROUPS = ("changed", "callee", "unanchored")
UNSAVED = "unsaved"


class Judged(NamedTuple):
    repository: str
    id: str
    group: str
    is_true: bool
    verdict: str
    reason: str
    text: str

    @property
    def counts_as_served(self) -> bool:
        return not self.is_true if self.verdict == UNSAVED else self.verdict != "stale"

    @property
    def is_wrong(self) -> bool:
        return self.counts_as_served != self.is_true


class Row(NamedTuple):
    title: str
    group: str
    is_true: bool
    counts: Callable[[Judged], bool]


ROWS = (
    Row("Own function changed: true notes served", "changed", True, lambda note: note.counts_as_served),
    Row("Own function changed: false notes served", "changed", False, lambda note: note.counts_as_served),
    Row("No anchor: true notes served", "unanchored", True, lambda note: note.counts_as_served),
    Row("No anchor: false notes served", "unanchored", False, lambda note: note.counts_as_served),
    Row("Only a callee changed: true notes suspect", "callee", True, lambda note: note.verdict == "suspect"),
    Row("Only a callee changed: true notes withheld", "callee", True, lambda note: note.is_wrong),
    Row("Only a callee changed: false notes unmarked", "callee", False, lambda note: note.verdict == "fresh"),
)


def group_of(note: dict[str, Any]) -> str:
    return note["kind"] if note["kind"] in GROUPS else "unanchored"


def git(folder: Path, *arguments: str) -> None:
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


def judge_file(file: Path, clones: Path, scratch: Path, groups: Sequence[str]) -> Iterator[Judged]:
    header, *notes = map(json.loads, filter(None, file.read_text(encoding="utf-8").splitlines()))
    notes = [note for note in notes if group_of(note) in groups]
    name = header["repository"].rpartition("/")[2]
    copy = scratch / file.stem
    git(scratch, "clone", "--shared", "--no-checkout", str(clones.resolve() / name), str(copy))
    git(copy, "checkout", "--detach", header["old"])
    saved_ids, failures = {}, {}
    with open_project(copy) as project:
        for note in notes:
            anchors = [note["anchor"]] if note.get("anchor") else []
            try:
                saved = project.memory.remember(note["text"], anchors=anchors)
            except Refused as refusal:
                failures[note["id"]] = str(refusal)
                continue
            saved_ids[note["id"]] = saved.id
            if saved.verdict == "stale":
                failures[note["id"]] = "stale at the old commit"
    git(copy, "checkout", "--force", "--detach", header["new"])
    with open_project(copy) as project:
        verifier = project.memory.raw.verifier()
        for note in notes:
            if note["id"] in failures:
                verdict, reason = UNSAVED, failures[note["id"]]
            else:
                found = verifier.verdict(project.memory.raw.find(saved_ids[note["id"]]))
                verdict, reason = found.verdict, found.reason
            is_true = note["label"] == "true"
            yield Judged(name, note["id"], group_of(note), is_true, verdict, reason, note["text"])


def share(row: Row, notes: Sequence[Judged]) -> str:
    among = [note for note in notes if (note.group, note.is_true) == (row.group, row.is_true)]
    count = sum(map(row.counts, among))
    return f"{count} of {len(among)} ({count / len(among):.0%})" if among else "-"


def print_table(notes: Sequence[Judged], groups: Sequence[str]) -> None:
    names = list(dict.fromkeys(note.repository for note in notes))
    print("| Notes | All |", " | ".join(names), "|")
    print("|---" * (len(names) + 2) + "|")
    for row in ROWS:
        if row.group in groups:
            each = (share(row, [note for note in notes if note.repository == name]) for name in names)
            print(f"| {row.title} | {share(row, notes)} |", " | ".join(each), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("notes", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--only", choices=GROUPS, action="append", help="judge only these notes")
    parser.add_argument("--list", action="store_true", help="print each wrong verdict")
    options = parser.parse_args()
    files = sorted(options.notes.glob("*.jsonl"))
    if not files:
        parser.error(f"{options.notes} holds no .jsonl file")
    groups = options.only or GROUPS
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"MOORLINE_HOME": f"{scratch}/home", "MOORLINE_SEARCH_MODEL": "none"}
        notes = [note for file in files for note in judge_file(file, options.clones, Path(scratch), groups)]
    for note in notes if options.list else ():
        if note.is_wrong or (note.group == "callee" and note.verdict == "suspect"):
            label = "true" if note.is_true else "false"
            print(f"{note.id} is {label}, and {note.verdict}: {note.reason}\n    {note.text}")
    print_table(notes, groups)


if __name__ == "__main__":
    main()
