"""Carry labelled notes through a repository's history one commit at a time, and count the stale flags.

    python benchmarks/claims_replay.py NOTES CLONES [--list]

NOTES and CLONES are as for claims.py. Each flagged memory is verified at once, as a team would do, or forgotten
if its code is gone. Labels exist only for the last commit, so a false note counts as served if it was never flagged.
Only documented methods are used, so the same script measures an earlier release.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import moorline


def git(folder: Path, *arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def remember_all(project: moorline.Project, notes: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Return the notes that could be saved, by the id of their memory."""
    saved = {}
    for note in notes:
        try:
            anchors = [note["anchor"]] if note.get("anchor") else []
            saved[project.memory.remember(note["text"], anchors=anchors).id] = note
        except moorline.Refused as refusal:
            print(f"{note['id']} was refused: {refusal}")
    return saved


def settle(project: moorline.Project, id: str) -> None:
    try:
        if project.memory.verify(id).verdict != "stale":
            return
    except moorline.Refused:
        pass
    project.memory.forget(id)


def replay(file: Path, clones: Path, scratch: Path, *, lists_flags: bool) -> str:
    """Return one row of the table."""
    header, *notes = map(json.loads, filter(None, file.read_text(encoding="utf-8").splitlines()))
    name = header["repository"].rpartition("/")[2]
    copy = scratch / file.stem
    git(scratch, "clone", "--shared", "--no-checkout", str(clones.resolve() / name), str(copy))
    git(copy, "checkout", "--detach", header["old"])
    commits = git(
        copy, "rev-list", "--first-parent", "--reverse", f"{header['old']}..{header['new']}"
    ).split()
    flags = Counter[str]()
    with moorline.open(copy) as project:
        saved = remember_all(project, notes)
        for commit in commits:
            git(copy, "checkout", "--force", "--detach", commit)
            for stale in project.memory.list(verdict="stale").memories:
                flags[stale.id] += 1
                if lists_flags:
                    note = saved[stale.id]
                    print(f"{commit[:8]} {note['id']} ({note['label']}): {stale.reason}\n    {note['text']}")
                settle(project, stale.id)
    false_ids = [id for id, note in saved.items() if note["label"] == "false"]
    on_true = sum(count for id, count in flags.items() if id not in false_ids)
    never_flagged = sum(id not in flags for id in false_ids)
    per_100 = 100 * flags.total() / len(commits)
    cells = (
        name,
        len(commits),
        flags.total(),
        f"{per_100:.1f}",
        on_true,
        f"{never_flagged} of {len(false_ids)}",
    )
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("notes", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--list", action="store_true", help="print each flag")
    options = parser.parse_args()
    print(
        "| Repository | Commits | Flags | Per 100 commits | Flags on true notes | False notes never flagged |"
    )
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"MOORLINE_HOME": f"{scratch}/home", "MOORLINE_SEARCH_MODEL": "none"}
        for file in sorted(options.notes.glob("*.jsonl")):
            print(replay(file, options.clones, Path(scratch), lists_flags=options.list), flush=True)


if __name__ == "__main__":
    main()
