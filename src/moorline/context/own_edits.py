"""Which files a session changed, and which memories those changes made stale."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from moorline.code.sources import Commit, Overlay, Source, WorkingTree
from moorline.context.render import STALE
from moorline.core.workspace import TEAM_FOLDER
from moorline.memory.kinds import STANDING, WORKING
from moorline.memory.model import Memory, short_id

if TYPE_CHECKING:
    from moorline.code.index import CodeView
    from moorline.context.parts import Parts
    from moorline.core.workspace import Workspace
    from moorline.journal.log import Session

# A formatter that rewrites a whole repository must not hold up the end of a turn.
_MAX_FILES = 300
_FUNCTIONS = ("function", "method")


def shell_edits(workspace: Workspace, windows: list[tuple[float, float]], commits: list[str]) -> list[str]:
    """Changed files that were written while one of the session's shell commands ran."""
    if not windows or not workspace.is_git:
        return []
    # Left to look at every memory's file, git would take most of the hook's time.
    listing = ("--no-renames", "--", f":(exclude){TEAM_FOLDER}")
    changed = {entry[3:] for entry in workspace.git.paths("status", "--porcelain", "-uall", *listing)}
    if commits:
        arguments = ("--ignore-missing", "--name-only", "--no-show-signature", "--format=")
        changed.update(workspace.git.paths("show", *arguments, *commits[:50], *listing))
    return [path for path in sorted(changed) if path and _written_in(workspace.root / path, windows)][
        :_MAX_FILES
    ]


def _written_in(path: Path, windows: list[tuple[float, float]]) -> bool:
    # A deletion shows only in the time of the folder that is left.
    status = next(os.lstat(place) for place in (path, *path.parents) if os.path.lexists(place))
    return any(
        start <= moment <= end for moment in (status.st_mtime, status.st_ctime) for start, end in windows
    )


def made_stale(parts: Parts, session: Session, edited: list[str], first: dict[str, str]) -> dict[str, str]:
    """Hash endings and reasons. `first` holds the verdicts that memories had when the session met them."""
    edited = edited[:_MAX_FILES]
    before = _before(parts.workspace, session, edited)
    readers, intact = _compare(parts, before, edited) if before else ([], set())
    candidates = {
        found.id: found
        for path in (*edited, *readers)
        for found in parts.memory.catalog.select(path=path)
        # Judging takes a fingerprint of each function, and most of a large file's are as they were.
        if path in readers
        or short_id(found.id) in first
        or found.created >= session.started
        or not intact.issuperset(anchor.ref for anchor in found.anchors)
    }
    now, then = parts.memory.verifier(), before and parts.memory.verifier(before)
    stale = {}
    for memory in filter(_lasting_fact, candidates.values()):
        if (judged := now.verdict(memory)).verdict != STALE:
            continue
        handle = short_id(memory.id)
        refs = {anchor.ref for anchor in judged.anchors if anchor.verdict == STALE}
        touched = any(anchor.path in edited for anchor in memory.anchors if anchor.ref in refs)
        if touched and first.get(handle) == STALE:
            continue
        # One that was saved on uncommitted code does not fit the commit either, so the commit cannot tell.
        was_true = handle in first or memory.created > session.started or not then
        if (touched and was_true) or (then and then.verdict(memory).verdict != STALE):
            stale[handle] = judged.reason
    return stale


def _lasting_fact(memory: Memory) -> bool:
    return memory.tier != WORKING and memory.type not in STANDING and not memory.problem


def _before(workspace: Workspace, session: Session, edited: list[str]) -> Source | None:
    """The working tree, with the edited files as the session found them in git. A new one is empty."""
    if not session.head or not workspace.git.ask("cat-file", "-t", session.head):
        return None
    commit = Commit(workspace, session.head, edited)
    return Overlay(WorkingTree(workspace), {path: commit.read(path) or b"" for path in edited})


def _compare(parts: Parts, before: Source, edited: list[str]) -> tuple[list[str], set[str]]:
    """The files that name a constant which these edits changed, and the functions that they cannot have changed."""
    views = parts.code.view(before), parts.code.view()
    names, intact = set[str](), set[str]()
    for path in edited:
        (then, around_then), (now, around_now) = (_texts(view, path) for view in views)
        for (name, kind), text in then.items():
            same = now.get((name, kind)) == text
            if kind == "constant" and not same:
                names.add(name.rpartition(".")[2])
            elif kind in _FUNCTIONS and same and around_then == around_now:
                intact.add(f"{path}::{name}")
    if not names:
        return [], intact
    patterns = [f"-e{name}" for name in sorted(names)[:_MAX_FILES]]
    readers = parts.workspace.git.paths("grep", "-lIwF", "--untracked", *patterns, accept=(0, 1))
    return readers[:_MAX_FILES], intact


def _texts(view: CodeView, path: str) -> tuple[dict[tuple[str, str], list[str]], list[str]]:
    """Each symbol's lines by its name and kind, and the lines around the functions, where imports are."""
    symbols = view.symbols(path)
    lines = (view.text(path) or "").split("\n") if symbols else []
    inside = {at for each in symbols if each.kind in _FUNCTIONS for at in range(each.start - 1, each.end)}
    texts = {(each.name, each.kind): lines[each.start - 1 : each.end] for each in symbols}
    return texts, [line for at, line in enumerate(lines) if line.strip() and at not in inside]
